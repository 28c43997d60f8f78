//! The canonical order of a set's elements, which is also the order in which OpenTofu lists them.

use std::fmt::Write;
use std::sync::Arc;

use super::{Kind, Marks, Number, Value};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum SortKey {
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    Structure(String),
    Unknown,
    Null,
}

/// Sorts and deduplicates elements, and takes their marks off.
pub(super) fn canonical(items: impl IntoIterator<Item = Value>) -> (Arc<[Value]>, Marks) {
    let mut marks = Marks::NONE;
    let mut keyed = Vec::new();
    for item in items {
        marks = marks.union(item.deep_marks());
        keyed.push((sort_key(&item), item.unmarked_deep()));
    }
    keyed.sort_by(|a, b| a.0.cmp(&b.0));
    // Two unknowns may turn out to differ, so both stay.
    keyed.dedup_by(|a, b| a.0 == b.0 && a.1.is_wholly_known());
    (keyed.into_iter().map(|(_, item)| item).collect(), marks)
}

impl Value {
    /// A text that tells apart the known values of one type. It shows marked parts too.
    pub fn fingerprint(&self) -> String {
        let mut text = String::new();
        spell(self, &mut text);
        text
    }
}

fn sort_key(value: &Value) -> SortKey {
    match value.kind() {
        Kind::Null(_) => SortKey::Null,
        Kind::Unknown(..) => SortKey::Unknown,
        Kind::Bool(value) => SortKey::Bool(*value),
        Kind::Number(number) => SortKey::Number(number.clone()),
        Kind::String(text) => SortKey::String(text.clone()),
        _ => SortKey::Structure(value.fingerprint()),
    }
}

/// Writes a text that only equal values share, and that sorts as OpenTofu sorts structures.
fn spell(value: &Value, out: &mut String) {
    let (open, close) = match value.kind() {
        Kind::Null(_) => return out.push('~'),
        Kind::Unknown(..) => return out.push('?'),
        Kind::Bool(value) => return out.push(if *value { 'T' } else { 'F' }),
        Kind::Number(number) => return out.push_str(&number.to_string()),
        Kind::String(text) => return out.push_str(&format!("{text:?}")),
        Kind::List(..) | Kind::Set(..) => ('[', ']'),
        Kind::Map(..) => ('{', '}'),
        Kind::Object(_) | Kind::Tuple(_) => ('<', '>'),
    };
    out.push(open);
    let mut keys = value.fields().into_iter().flat_map(|fields| fields.keys());
    for child in value.children() {
        if let Some(key) = keys.next() {
            let _ = write!(out, "{key:?}:");
        }
        spell(child, out);
        out.push(';');
    }
    out.push(close);
}
