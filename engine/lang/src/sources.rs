//! The text of the files that were read, and diagnostics that quote it without its secrets.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use purlin_model::secret::is_secret_name;
use purlin_model::{Diagnostic, Diagnostics, Kind, Severity, SourceSpan};

use crate::fault::{Fault, Faults, Outcome, Span};
use crate::syntax::{Block, Body, Expr, ExprKind, Visit, walk};
use crate::text;
use crate::{Files, MAX_FILE_BYTES};

const MASK: &str = "(sensitive value)";
/// Stands for what may be sensitive.
const ELLIPSIS: &str = "…";
/// The most bytes of a stretch that an excerpt holds.
const LONGEST_STRETCH: usize = 400;
/// With more than this around a stretch, its line is cut to `NEIGHBOURHOOD` bytes on each side.
const LONGEST_CONTEXT: usize = 160;
const NEIGHBOURHOOD: usize = 40;
const CHUNK: usize = 256;

#[derive(Default)]
pub(crate) struct Sources(Vec<Source>);

type Stretches = BTreeMap<usize, usize>;

struct Source {
    name: String,
    text: String,
    /// The end of each stretch that must not be quoted, by its start. None overlap. A schema may
    /// add one after loading.
    hidden: Mutex<Stretches>,
    /// Likewise, the values that only a provider's schema can clear for quoting.
    doubtful: Mutex<Stretches>,
    quotable: bool,
    /// The line and column at every `CHUNK`th byte.
    positions: OnceLock<Vec<(u32, u32)>>,
}

impl Sources {
    /// For files whose spans must not be taken for those of `others`.
    pub fn numbered_after(others: &Self) -> Self {
        let mut sources = Self::default();
        for _ in &others.0 {
            sources.add_text("", String::new(), false);
        }
        sources
    }

    pub fn read(&mut self, files: &dyn Files, name: &str, quotable: bool) -> Outcome<u32> {
        crate::watch::check(None)?;
        self.add(
            name,
            &files.read(name).map_err(|error| unreadable(name, &error))?,
            quotable,
        )
    }

    /// Decodes a file and gives its number. No part of a file that is not `quotable` is shown.
    pub fn add(&mut self, name: &str, content: &[u8], quotable: bool) -> Outcome<u32> {
        if content.len() > MAX_FILE_BYTES {
            return Err(unreadable(name, &io::ErrorKind::FileTooLarge.into()).into());
        }
        match text::decode(content) {
            Ok(text) => Ok(self.add_text(name, text, quotable)),
            Err(bad) => {
                let at = bad.before.len() as u32;
                let span = Span {
                    file: self.add_text(name, bad.before, false),
                    start: at,
                    end: at,
                };
                let fault = Fault::new(
                    "invalid_encoding",
                    span,
                    format!("cannot read {name:?}: {}", bad.cause),
                );
                Err(fault.help("Save the file as UTF-8.").into())
            }
        }
    }

    fn add_text(&mut self, name: &str, text: String, quotable: bool) -> u32 {
        let (hidden, doubtful, positions) = Default::default();
        self.0.push(Source {
            name: name.to_owned(),
            text,
            hidden,
            doubtful,
            quotable,
            positions,
        });
        self.0.len() as u32 - 1
    }

    pub fn text(&self, file: u32) -> &str {
        &self.0[file as usize].text
    }

    pub fn name(&self, file: u32) -> &str {
        &self.0[file as usize].name
    }

    pub fn never_quote(&mut self, file: u32) {
        self.0[file as usize].quotable = false;
    }

    pub fn hide(&self, span: Span) {
        let mut hidden = locked(&self.0[span.file as usize].hidden);
        merge(&mut hidden, span.start as usize, span.end as usize);
    }

    /// Keeps a value out of excerpts until it is [cleared](Self::clear).
    pub fn doubt(&self, span: Span) {
        locked(&self.0[span.file as usize].doubtful).insert(span.start as usize, span.end as usize);
    }

    /// Doubts each value in a body that a provider's schema will judge.
    pub fn doubt_all(&self, body: &Body) {
        (body.attributes.iter())
            .filter(|a| !only_names_secrets(&a.value))
            .for_each(|a| self.doubt(a.value.span));
        body.undecided
            .iter()
            .for_each(|p| self.doubt(p.value_span()));
        self.doubt_blocks(&body.blocks);
    }

    pub fn doubt_blocks(&self, blocks: &[Block]) {
        for block in blocks {
            match block.is_dynamic() {
                true => self.doubt_blocks(&block.body.blocks),
                false => self.doubt_all(&block.body),
            }
        }
    }

    /// Says whether the value was in doubt.
    pub fn clear(&self, span: Span) -> bool {
        let mut doubtful = locked(&self.0[span.file as usize].doubtful);
        doubtful.remove(&(span.start as usize)).is_some()
    }

    /// Hides the strings and numbers written in an expression, and leaves its references readable.
    /// So is the name of a `secret()`, and the key that it is given under.
    pub fn hide_literals(&self, expr: &Expr) {
        let mut public = HashSet::new();
        walk(expr, &mut |visit| {
            let Visit::Expression(expr) = visit else {
                return;
            };
            public.extend(secret_name(expr).map(|name| name.span));
            match &*expr.kind {
                _ if public.contains(&expr.span) => {}
                ExprKind::Object(entries) => {
                    let given = entries.iter().filter(|(_, v)| secret_name(v).is_some());
                    public.extend(given.map(|(key, _)| key.span));
                }
                ExprKind::Literal(value)
                    if matches!(value.kind(), Kind::Null(_) | Kind::Bool(_)) => {}
                ExprKind::Literal(_) | ExprKind::Template(_) => self.hide(expr.span),
                _ => {}
            }
        });
    }

    /// `main.tf:3`.
    pub fn place(&self, span: Span) -> String {
        let source = &self.0[span.file as usize];
        format!("{}:{}", source.name, source.position(span.start as usize).0)
    }

    pub fn locate(&self, span: Span) -> SourceSpan {
        let source = &self.0[span.file as usize];
        let (line, column) = source.position(span.start as usize);
        let (excerpt, highlight) = match source.quotable {
            true => source.excerpt(span.start as usize, span.end as usize),
            false => Default::default(),
        };
        SourceSpan {
            file: source.name.clone(),
            line,
            column,
            excerpt,
            highlight,
        }
    }

    pub fn diagnose(&self, faults: Faults) -> Diagnostics {
        let diagnose = |fault: Fault| {
            let severity = if fault.is_error() {
                Severity::Error
            } else {
                Severity::Warning
            };
            Diagnostic::new(severity, fault.code, fault.message)
                .with_help(fault.help.unwrap_or_default())
                .at(fault.span.map(|span| self.locate(span)))
        };
        faults
            .into_iter()
            .map(diagnose)
            .collect::<Diagnostics>()
            .distinct()
    }
}

/// The argument of `secret("NAME")`, which plans show anyway.
fn secret_name(expr: &Expr) -> Option<&Expr> {
    let ExprKind::Call(call) = &*expr.kind else {
        return None;
    };
    match &call.arguments[..] {
        [name] if call.name.text == "secret" => {
            is_secret_name(name.as_literal()?.as_str()?).then_some(name)
        }
        _ => None,
    }
}

fn only_names_secrets(expr: &Expr) -> bool {
    match &*expr.kind {
        ExprKind::Object(entries) => entries
            .iter()
            .all(|(_, value)| secret_name(value).is_some()),
        _ => secret_name(expr).is_some(),
    }
}

pub(crate) fn unreadable(name: &str, error: &io::Error) -> Fault {
    match error.kind() {
        io::ErrorKind::FileTooLarge => Fault::new(
            "file_too_large",
            None,
            format!("{name:?} is larger than 64 MiB"),
        )
        .help("Split it into several files."),
        _ => Fault::new(
            "unreadable_file",
            None,
            format!("cannot read {name:?}: {error}"),
        )
        .help("Check that it exists and that you may read it."),
    }
}

fn advance((line, column): (u32, u32), byte: &u8) -> (u32, u32) {
    match byte {
        b'\n' => (line + 1, 1),
        0x80..0xC0 => (line, column),
        _ => (line, column + 1),
    }
}

fn locked(stretches: &Mutex<Stretches>) -> MutexGuard<'_, Stretches> {
    stretches.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Adds a stretch, joined with those that it touches.
fn merge(all: &mut Stretches, mut start: usize, mut end: usize) {
    while let Some((&from, &to)) = all
        .range(..=end)
        .next_back()
        .filter(|(_, to)| **to >= start)
    {
        all.remove(&from);
        (start, end) = (start.min(from), end.max(to));
    }
    all.insert(start, end);
}

impl Source {
    /// What must not be quoted of a range, in order, each with what stands for it.
    fn masks(&self, from: usize, to: usize) -> Vec<(usize, usize, &'static str)> {
        let (hidden, doubtful) = (locked(&self.hidden), locked(&self.doubtful));
        let mut all = Stretches::new();
        for stretches in [&hidden, &doubtful] {
            let inside = stretches.range(..to).rev();
            for (&start, &end) in inside.take_while(|(_, end)| **end > from) {
                merge(&mut all, start, end);
            }
        }
        let mask = |(start, end)| match hidden.get(&start) == Some(&end) {
            true => (start, end, MASK),
            false => (start, end, ELLIPSIS),
        };
        all.into_iter().map(mask).collect()
    }

    fn position(&self, at: usize) -> (u32, u32) {
        let bytes = self.text.as_bytes();
        let positions = self.positions.get_or_init(|| {
            let mut positions = vec![(1, 1)];
            for (number, chunk) in bytes.chunks(CHUNK).enumerate() {
                positions.push(chunk.iter().fold(positions[number], advance));
            }
            positions
        });
        bytes[at - at % CHUNK..at]
            .iter()
            .fold(positions[at / CHUNK], advance)
    }

    fn excerpt(&self, start: usize, end: usize) -> (String, Range<usize>) {
        let text = &self.text;
        let end = text.floor_char_boundary(end.min(start + LONGEST_STRETCH));
        let around = |reach: usize| {
            let before = &text[text.ceil_char_boundary(start.saturating_sub(reach))..start];
            let after = &text[end..text.floor_char_boundary(end + reach)];
            (
                start - before.rsplit('\n').next().map_or(0, str::len),
                end + after.split(['\r', '\n']).next().map_or(0, str::len),
            )
        };
        let (from, to) = match around(2 * LONGEST_CONTEXT) {
            (from, to) if (start - from) + (to - end) > LONGEST_CONTEXT => around(NEIGHBOURHOOD),
            whole_lines => whole_lines,
        };
        let masks = self.masks(from, to);
        // The excerpt up to `limit`. A mask that `limit` falls inside counts only if `partial`.
        let quote = |limit: usize, partial: bool| {
            let (mut quoted, mut at) = (String::new(), from);
            for &(start, end, mask) in masks.iter().filter(|(start, ..)| *start < limit) {
                quoted.push_str(&text[at..at.max(start)]);
                quoted.push_str(if partial || end <= limit { mask } else { "" });
                at = end;
            }
            quoted + &text[at.min(limit)..limit]
        };
        (
            quote(to, true),
            quote(start, false).len().min(quote(end, true).len())..quote(end, true).len(),
        )
    }
}
