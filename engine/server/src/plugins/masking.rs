//! Keeps the secrets that a provider was sent out of whatever it says.

use std::collections::BTreeSet;
use std::ops::Bound;
use std::sync::Mutex;

use purlin_model::{Kind, Value};
use purlin_proto::MASK;

use crate::locked;

/// Shorter secrets are masked only as whole words, or a secret "a" would blot out every message.
const MIN_FRAGMENT_BYTES: usize = 4;

#[derive(Default)]
pub struct Secrets(Mutex<BTreeSet<Box<[u8]>>>);

impl Secrets {
    /// Remembers the text of a value's marked parts.
    pub fn learn(&self, value: &Value) {
        if !value.deep_marks().is_empty() {
            collect(value, false, &mut locked(&self.0));
        }
    }

    pub fn learn_text(&self, text: &str) {
        insert(text, &mut locked(&self.0));
    }

    pub fn mask(&self, text: &str) -> String {
        let secrets = locked(&self.0);
        let mut masked = String::with_capacity(text.len());
        // Secrets may overlap, so every position is tried, even inside one that was found.
        let mut hidden_until = 0;
        for (start, character) in text.char_indices() {
            let found = longest_prefix(&secrets, &text.as_bytes()[start..])
                .filter(|&length| length >= MIN_FRAGMENT_BYTES || is_word(text, start, length));
            match (start < hidden_until, found) {
                (false, None) => masked.push(character),
                (false, Some(_)) => masked.push_str(MASK),
                (true, _) => {}
            }
            hidden_until = hidden_until.max(start + found.unwrap_or(0));
        }
        masked
    }
}

fn collect(value: &Value, inside_secret: bool, secrets: &mut BTreeSet<Box<[u8]>>) {
    let secret = inside_secret || !value.marks().is_empty();
    match value.kind() {
        _ if !secret && value.deep_marks().is_empty() => return,
        Kind::String(text) => insert(text, secrets),
        Kind::Number(number) => insert(&number.to_string(), secrets),
        Kind::Unknown(_, facts) => insert(facts.prefix().unwrap_or_default(), secrets),
        Kind::Map(_, entries) if secret => entries.keys().for_each(|key| insert(key, secrets)),
        _ => {}
    }
    for child in value.children() {
        collect(child, secret, secrets);
    }
}

/// Adds the text as it is, line by line, and as a program would quote it.
fn insert(text: &str, secrets: &mut BTreeSet<Box<[u8]>>) {
    let text = text.trim();
    if text.is_empty() || secrets.contains(text.as_bytes()) {
        return;
    }
    let lines = text.lines().map(str::trim);
    for part in (lines.filter(|line| line.len() >= MIN_FRAGMENT_BYTES)).chain([text]) {
        let rust = format!("{part:?}");
        let spellings = [part, &rust[1..rust.len() - 1], &ascii_json(part)];
        secrets.extend(spellings.map(|spelling| spelling.as_bytes().into()));
    }
}

fn ascii_json(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte @ (b'"' | b'\\' | b'\n' | b'\r' | b'\t')) => {
                quoted.extend(byte.escape_ascii().map(char::from));
            }
            Ok(byte @ b' '..=b'~') => quoted.push(byte.into()),
            _ => quoted.push_str(&format!("\\u{unit:04x}")),
        }
    }
    quoted
}

/// The length of the longest secret that `text` starts with. It costs a few look-ups, however many
/// secrets there are.
fn longest_prefix(secrets: &BTreeSet<Box<[u8]>>, mut text: &[u8]) -> Option<usize> {
    loop {
        let up_to_text = (Bound::Unbounded, Bound::Included(text));
        let closest = secrets.range::<[u8], _>(up_to_text).next_back()?;
        if text.starts_with(closest) {
            return Some(closest.len());
        }
        let shared = text.iter().zip(closest).take_while(|(a, b)| a == b).count();
        text = &text[..shared];
    }
}

fn is_word(text: &str, start: usize, length: usize) -> bool {
    !text[..start].ends_with(char::is_alphanumeric)
        && !text[start + length..].starts_with(char::is_alphanumeric)
}

#[cfg(test)]
mod tests {
    use purlin_model::{Marks, Type};

    use super::*;

    fn mask(secrets: &[&str], text: &str) -> String {
        let known = Secrets::default();
        for secret in secrets {
            known.learn(&Value::string(secret).with_marks(Marks::SENSITIVE));
        }
        known.mask(text).replace(MASK, "*")
    }

    #[test]
    fn nested_and_overlapping_secrets_leave_nothing() {
        assert_eq!(
            mask(&["pass", "password", "passwe"], "xpassword passwo"),
            "x* *wo"
        );
        assert_eq!(mask(&["abcdef", "defghi"], "<abcdefghi>"), "<*>");
    }

    #[test]
    fn a_short_secret_is_masked_only_as_a_word() {
        assert_eq!(mask(&["a", ""], "bad value a."), "bad value *.");
    }

    #[test]
    fn a_secret_is_recognised_when_quoted_or_split_into_lines() {
        assert_eq!(mask(&["é\"x\\y"], r#"é\"x\\y or \u00e9\"x\\y"#), "* or *");
        assert_eq!(
            mask(&["first\n  second\n"], "second, first\\n  second"),
            "*, *"
        );
    }

    #[test]
    fn everything_inside_a_marked_value_is_secret_and_nothing_else_is() {
        let map = Value::map(Type::Number, [("alice", 4711.into())]);
        let secrets = Secrets::default();
        secrets.learn(&Value::tuple([
            map.with_marks(Marks::EPHEMERAL),
            "public".into(),
        ]));
        assert_eq!(
            secrets.mask("public alice=4711"),
            format!("public {MASK}={MASK}")
        );
    }
}
