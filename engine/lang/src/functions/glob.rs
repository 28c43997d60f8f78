//! `fileset` and its patterns: `*`, `**`, `?`, `[…]` and `{a,b}`.

use std::collections::BTreeSet;
use std::io::ErrorKind;

use purlin_model::value::{MAX_DEPTH, Type, Value};
use regex_automata::meta::Regex;

use super::Invocation;
use super::files::unreadable;
use super::paths::clean;
use crate::fault::{Fault, Faults, Outcome};
use crate::files::PathKind;

const MOST_ALTERNATIVES: usize = 1000;
const MOST_ENTRIES: usize = 1_000_000;

enum Segment {
    Name(String),
    Pattern(Regex),
    AnyDepth,
}

pub(super) fn file_set(call: &Invocation) -> Outcome<Value> {
    let (folder, pattern) = (clean(call.text(0)?), call.text(1)?);
    let mut search = Search {
        call,
        found: BTreeSet::new(),
        visited: 0,
    };
    for alternative in alternatives(call, clean(&format!("./{pattern}")))? {
        let segments = alternative
            .split('/')
            .filter(|text| !matches!(*text, "" | "."));
        let segments: Option<Vec<_>> = segments.map(segment).collect();
        let mut segments = segments.ok_or_else(|| malformed(call))?;
        if let Some(Segment::AnyDepth) = segments.last() {
            segments.extend(segment("*"));
        }
        search.descend(&folder, ".", &segments, 0)?;
    }
    Ok(Value::set(
        Type::String,
        search.found.into_iter().map(Value::from),
    ))
}

fn malformed(call: &Invocation) -> Faults {
    call.bad(
        1,
        "the pattern has an unclosed bracket or brace, or ends in a backslash",
    )
}

fn too_many(call: &Invocation, what: &str) -> Faults {
    let fault = Fault::new(
        "value_too_large",
        call.span,
        format!("fileset() would go through {what}"),
    );
    fault
        .help("Use a narrower pattern, and look for a link that leads in a circle.")
        .fatal()
        .into()
}

/// The patterns without braces that this one stands for.
fn alternatives(call: &Invocation, pattern: String) -> Outcome<Vec<String>> {
    let (mut pending, mut plain, mut made) = (vec![pattern], Vec::new(), 0);
    while let Some(pattern) = pending.pop() {
        // The offsets of the first `{`, of its own commas, and of its `}`.
        let (mut cuts, mut depth, mut chars) = (Vec::new(), 0, pattern.char_indices());
        while let Some((at, c)) = chars.next() {
            match (c, depth) {
                ('\\', _) => drop(chars.next()),
                ('{', 0) | (',' | '}', 1) => cuts.push(at),
                _ => {}
            }
            depth += i32::from(c == '{') - i32::from(c == '}' && depth > 0);
            if depth == 0 && !cuts.is_empty() {
                break;
            }
        }
        let [first, .., last] = cuts[..] else {
            plain.push(pattern);
            if depth > 0 {
                return Err(malformed(call));
            }
            continue;
        };
        made += cuts.len() - 1;
        if depth > 0 {
            return Err(malformed(call));
        } else if made > MOST_ALTERNATIVES {
            return Err(too_many(call, "more than 1,000 alternatives"));
        }
        let choices = cuts.windows(2).map(|ends| &pattern[ends[0] + 1..ends[1]]);
        pending.extend(
            choices.map(|choice| [&pattern[..first], choice, &pattern[last + 1..]].concat()),
        );
    }
    Ok(plain)
}

fn segment(text: &str) -> Option<Segment> {
    if text == "**" {
        return Some(Segment::AnyDepth);
    } else if !text.contains(['*', '?', '[', '\\']) {
        return Some(Segment::Name(text.to_owned()));
    }
    let literal = |c: char| format!("\\x{{{:x}}}", u32::from(c));
    let (mut regex, mut chars, mut in_class) = ("(?s)^".to_owned(), text.chars().peekable(), false);
    while let Some(c) = chars.next() {
        regex += &match (c, in_class) {
            ('\\', _) => literal(chars.next()?),
            ('*', false) => ".*".to_owned(),
            ('?', false) => ".".to_owned(),
            ('[', false) => {
                in_class = true;
                chars
                    .next_if(|c| matches!(c, '!' | '^'))
                    .map_or("[", |_| "[^")
                    .to_owned()
            }
            (']', true) => {
                in_class = false;
                "]".to_owned()
            }
            ('-', true) if regex.ends_with('}') && chars.peek() != Some(&']') => "-".to_owned(),
            _ => literal(c),
        };
    }
    Regex::new(&(regex + "$")).ok().map(Segment::Pattern)
}

/// A path in `root`, without any detour that leaves `root` and comes back.
fn relative(root: &str, path: &str) -> String {
    let whole = clean(&format!("{root}/{path}"));
    let inside = whole
        .strip_prefix(root)
        .and_then(|rest| rest.strip_prefix('/'));
    inside.unwrap_or(path).to_owned()
}

struct Search<'a> {
    call: &'a Invocation<'a>,
    found: BTreeSet<String>,
    visited: usize,
}

impl Search<'_> {
    /// Matches `segments` in the folder at `inside`, which is relative to `root`.
    fn descend(
        &mut self,
        root: &str,
        inside: &str,
        segments: &[Segment],
        depth: usize,
    ) -> Outcome<()> {
        let Some((segment, rest)) = segments.split_first() else {
            return Ok(());
        };
        if depth > MAX_DEPTH {
            return Err(too_many(self.call, "more than 256 levels of folders"));
        } else if let Segment::AnyDepth = segment {
            self.descend(root, inside, rest, depth + 1)?;
        }
        for (name, kind) in self.candidates(&clean(&format!("{root}/{inside}")), segment)? {
            let path = clean(&format!("{inside}/{name}"));
            match (segment, kind) {
                (Segment::AnyDepth, PathKind::Folder) => {
                    self.descend(root, &path, segments, depth + 1)?
                }
                (_, PathKind::Folder) => self.descend(root, &path, rest, depth + 1)?,
                (_, PathKind::File) if rest.is_empty() => {
                    self.found.extend([relative(root, &path)])
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn candidates(&mut self, folder: &str, segment: &Segment) -> Outcome<Vec<(String, PathKind)>> {
        let files = self.call.files();
        let entries = match segment {
            Segment::Name(name) => files
                .kind(&clean(&format!("{folder}/{name}")))
                .map(|kind| vec![(name.clone(), kind)]),
            _ => files.entries(folder),
        };
        // A folder that cannot be read must not pass for an empty one: that could delete resources.
        let mut entries = entries.or_else(|error| match error.kind() {
            ErrorKind::NotFound | ErrorKind::NotADirectory => Ok(Vec::new()),
            _ => Err(unreadable(self.call, &error)),
        })?;
        self.visited += entries.len() + 1;
        if self.visited > MOST_ENTRIES {
            return Err(too_many(self.call, "more than 1,000,000 files and folders"));
        } else if let Segment::Pattern(pattern) = segment {
            entries.retain(|(name, _)| pattern.is_match(name));
        }
        Ok(entries)
    }
}
