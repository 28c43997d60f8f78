//! HCL's JSON syntax, turned into the tree that the native syntax gives.
//!
//! JSON does not say whether a property is an argument or some blocks. For the language's own
//! blocks a [`layout`] does. Inside a provider's block the property stays [`Undecided`] until a
//! schema is at hand.

mod layout;
mod lower;
mod parse;
mod undecided;

use std::sync::Arc;

use purlin_model::Value;

pub(crate) use undecided::Undecided;

use super::cursor::{Parser, Shift};
use super::{Body, Name};
use crate::fault::{Outcome, Span};

#[derive(Clone)]
struct Json {
    kind: Kind,
    span: Span,
}

#[derive(Clone)]
enum Kind {
    /// Null, a bool or a number.
    Scalar(Value),
    Text(Arc<Text>),
    Array(Arc<[Json]>),
    /// In the order written, with repeated keys.
    Object(Arc<[Property]>),
}

type Property = (Arc<Text>, Json);

struct Text {
    decoded: String,
    span: Span,
    /// Leads from a place in `decoded` back to the file.
    shifts: Vec<Shift>,
    /// How deep it lies, which counts against the nesting of a template in it.
    depth: usize,
}

impl Text {
    fn name(&self) -> Name {
        Name {
            text: self.decoded.clone(),
            span: self.span,
        }
    }

    fn parser(&self) -> Parser<'_> {
        Parser::embedded(self.span.file, &self.decoded, &self.shifts, self.depth)
    }

    fn is_comment(&self) -> bool {
        self.decoded == "//"
    }
}

/// Reads a configuration file.
pub(crate) fn parse_json_file(file: u32, text: &str) -> Outcome<Body> {
    lower::body(&parse::document(file, text)?, &layout::FILE)
}

pub(crate) fn parse_json_tests(file: u32, text: &str) -> Outcome<Body> {
    lower::body(&parse::document(file, text)?, &layout::TESTS)
}

/// Reads a file of variables' values, in which no string is a template.
pub(crate) fn parse_json_values(file: u32, text: &str) -> Outcome<Body> {
    let json = parse::document(file, text)?;
    let Kind::Object(properties) = &json.kind else {
        return Err(lower::misshapen(&json, "an object of variables' values"));
    };
    let mut seen = std::collections::HashMap::new();
    for (key, _) in properties.iter().filter(|(key, _)| !key.is_comment()) {
        if let Some(first) = seen.insert(&key.decoded, key.span) {
            return Err(key.name().set_twice(first, text).into());
        }
    }
    lower::body(&json, &layout::CONSTANTS)
}

/// The stretches of a text, valid JSON or not, that are neither keys nor punctuation.
pub(crate) fn json_values(file: u32, text: &str) -> impl Iterator<Item = Span> {
    let is_gap = |c: char| c.is_whitespace() || "{}[]:,".contains(c);
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let start = at + text[at..].find(|c| !is_gap(c))?;
            let (mut quoted, mut escaped) = (false, false);
            let length = text[start..].find(|c| {
                quoted ^= c == '"' && !escaped;
                escaped = c == '\\' && !escaped;
                c == '\n' || (!quoted && is_gap(c))
            });
            at = length.map_or(text.len(), |length| start + length);
            let is_key = text[start..].starts_with('"') && text[at..].trim_start().starts_with(':');
            if !is_key {
                let (start, end) = (start as u32, at as u32);
                return Some(Span { file, start, end });
            }
        }
    })
}
