//! Values as one line of HCL-like text.

use std::fmt::{self, Display, Write};

use super::{Kind, Value};

/// Text as an HCL string literal, with nothing in it that a terminal would obey.
pub(super) struct Quoted<'a>(pub &'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        let mut chars = self.0.chars().peekable();
        while let Some(c) = chars.next() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                '$' | '%' if chars.peek() == Some(&'{') => write!(f, "{c}{c}")?,
                _ if c.is_control() || reorders_text(c) => write!(f, "\\u{:04x}", u32::from(c))?,
                _ => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}

fn reorders_text(c: char) -> bool {
    matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && text
            .chars()
            .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
}

pub(super) fn write_items<T: Display>(f: &mut fmt::Formatter<'_>, items: &[T]) -> fmt::Result {
    f.write_char('[')?;
    for (position, item) in items.iter().enumerate() {
        write!(f, "{}{item}", if position == 0 { "" } else { ", " })?;
    }
    f.write_char(']')
}

pub(super) fn write_fields(
    f: &mut fmt::Formatter<'_>,
    fields: impl ExactSizeIterator<Item = (impl AsRef<str>, impl Display)>,
) -> fmt::Result {
    let close = if fields.len() == 0 { "{}" } else { " }" };
    for (position, (name, value)) in fields.enumerate() {
        let name = name.as_ref();
        f.write_str(if position == 0 { "{ " } else { ", " })?;
        if is_identifier(name) {
            write!(f, "{name} = {value}")?;
        } else {
            write!(f, "{} = {value}", Quoted(name))?;
        }
    }
    f.write_str(close)
}

impl Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind() {
            _ if self.marks().sensitive => f.write_str("(sensitive value)"),
            _ if self.marks().ephemeral => f.write_str("(ephemeral value)"),
            Kind::Null(_) => f.write_str("null"),
            Kind::Unknown(..) => f.write_str("(known after apply)"),
            Kind::Bool(value) => write!(f, "{value}"),
            Kind::Number(number) => write!(f, "{number}"),
            Kind::String(text) => Quoted(text).fmt(f),
            Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => {
                write_items(f, items)
            }
            Kind::Map(_, fields) | Kind::Object(fields) => write_fields(f, fields.iter()),
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}
