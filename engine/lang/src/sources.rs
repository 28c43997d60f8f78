//! The text of the files that were read, and diagnostics that quote it without its secrets.

use std::collections::BTreeMap;
use std::io;
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use purlin_model::{Diagnostic, Diagnostics, Kind, Severity, SourceSpan};

use crate::fault::{Fault, Faults, Outcome, Span};
use crate::syntax::{Expr, ExprKind, Visit, walk};
use crate::text;
use crate::{Files, MAX_FILE_BYTES};

const MASK: &str = "(sensitive value)";
/// An excerpt holds at most this many bytes on each side of the stretch, and of the stretch.
const EXCERPT_REACH: usize = 400;
const CHUNK: usize = 256;

#[derive(Default)]
pub(crate) struct Sources(Vec<Source>);

struct Source {
    name: String,
    text: String,
    /// The end of each stretch that must not be quoted, by its start. None overlap. A schema may
    /// add one after loading.
    hidden: Mutex<BTreeMap<usize, usize>>,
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
        let (hidden, positions) = Default::default();
        self.0.push(Source {
            name: name.to_owned(),
            text,
            hidden,
            quotable,
            positions,
        });
        self.0.len() as u32 - 1
    }

    pub fn text(&self, file: u32) -> &str {
        &self.0[file as usize].text
    }

    pub fn never_quote(&mut self, file: u32) {
        self.0[file as usize].quotable = false;
    }

    pub fn hide(&self, span: Span) {
        let mut hidden = self.0[span.file as usize].hidden();
        let (mut start, mut end) = (span.start as usize, span.end as usize);
        while let Some((&from, &to)) = hidden
            .range(..=end)
            .next_back()
            .filter(|(_, to)| **to >= start)
        {
            hidden.remove(&from);
            (start, end) = (start.min(from), end.max(to));
        }
        hidden.insert(start, end);
    }

    /// Hides the strings and numbers written in an expression, and leaves its references readable.
    pub fn hide_literals(&self, expr: &Expr) {
        walk(expr, &mut |visit| {
            let Visit::Expression(expr) = visit else {
                return;
            };
            match &*expr.kind {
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

impl Source {
    fn hidden(&self) -> MutexGuard<'_, BTreeMap<usize, usize>> {
        self.hidden.lock().unwrap_or_else(PoisonError::into_inner)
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
        let end = text.floor_char_boundary(end.min(start + EXCERPT_REACH));
        let before = &text[text.ceil_char_boundary(start.saturating_sub(EXCERPT_REACH))..start];
        let after = &text[end..text.floor_char_boundary(end + EXCERPT_REACH)];
        let from = start - before.rsplit('\n').next().map_or(0, str::len);
        let to = end + after.split(['\r', '\n']).next().map_or(0, str::len);

        let hidden = self.hidden();
        let mut masks: Vec<_> = hidden
            .range(..to)
            .rev()
            .take_while(|(_, end)| **end > from)
            .collect();
        masks.reverse();
        // The excerpt up to `limit`. A mask that `limit` falls inside counts only if `partial`.
        let quote = |limit: usize, partial: bool| {
            let (mut quoted, mut at) = (String::new(), from);
            for (start, end) in masks.iter().filter(|(start, _)| **start < limit) {
                quoted.push_str(&text[at..at.max(**start)]);
                quoted.push_str(if partial || **end <= limit { MASK } else { "" });
                at = **end;
            }
            quoted + &text[at.min(limit)..limit]
        };
        (
            quote(to, true),
            quote(start, false).len().min(quote(end, true).len())..quote(end, true).len(),
        )
    }
}
