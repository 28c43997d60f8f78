//! Replaces what differs from run to run, so that output can be compared with a snapshot.

use std::path::Path;

/// In a shape, `x` is a hex digit and `9` a decimal one.
const SHAPES: [(&str, &str); 3] = [
    ("xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx", "[ID]"),
    ("9999-99-99", "[DATE]"),
    ("99:99:99", "[TIME]"),
];

pub(super) fn mask(text: &str, root: &Path) -> String {
    let text = text.replace(root.to_str().unwrap(), "[ROOT]");
    let mut masked = String::new();
    let mut rest = text.as_str();
    while let Some(next) = rest.chars().next() {
        let starts_word = !masked.ends_with(|last: char| last.is_alphanumeric());
        match shaped(rest).or_else(|| starts_word.then(|| word(rest))?) {
            Some((length, name)) => {
                masked.push_str(name);
                rest = &rest[length..];
            }
            None => {
                masked.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    masked
}

fn shaped(text: &str) -> Option<(usize, &'static str)> {
    let fits = |(wanted, byte): (u8, u8)| match wanted {
        b'x' => byte.is_ascii_hexdigit(),
        b'9' => byte.is_ascii_digit(),
        _ => byte == wanted,
    };
    SHAPES
        .into_iter()
        .find(|(shape, _)| text.len() >= shape.len() && shape.bytes().zip(text.bytes()).all(fits))
        .map(|(shape, name)| (shape.len(), name))
}

/// A hex id, or a duration such as `12ms` or `1m2.5s`. Content hashes are longer, and stay.
fn word(text: &str) -> Option<(usize, &'static str)> {
    let mut parts = text.split(|c: char| !c.is_alphanumeric() && c != '.');
    let word = parts.next()?.trim_end_matches('.');
    let is_id = (12..=32).contains(&word.len()) && word.bytes().all(|b| b.is_ascii_hexdigit());
    let is_duration = word.starts_with(|c: char| c.is_ascii_digit())
        && word.ends_with('s')
        && word
            .chars()
            .all(|c| c.is_ascii_digit() || ".ms".contains(c));
    match (is_id, is_duration) {
        (true, _) => Some((word.len(), "[ID]")),
        (_, true) => Some((word.len(), "[DURATION]")),
        _ => None,
    }
}
