//! Values as Terraform writes them: the known parts, and beside them trees of the same shape that
//! say what is unknown and what is sensitive.

use purlin_proto::v1::{Value, r#type, value::Kind};
use serde_json::{Value as Json, json};

use crate::json::value::plain;
use crate::values::Shape;

pub fn is_unknown(value: &Value) -> bool {
    matches!(Shape::revealing(value), Shape::Unknown)
}

pub fn is_wholly_known(value: &Value) -> bool {
    match Shape::revealing(value) {
        Shape::Unknown => false,
        Shape::Items(items) => items.iter().all(is_wholly_known),
        Shape::Fields(fields) => fields.values().all(is_wholly_known),
        _ => true,
    }
}

/// An unknown field is left out, and an unknown element is null.
pub fn known(value: &Value) -> Json {
    match Shape::revealing(value) {
        Shape::Items(items) => items.iter().map(known).collect(),
        Shape::Fields(fields) => (fields.iter().filter(|(_, field)| !is_unknown(field)))
            .map(|(name, field)| (name, known(field)))
            .collect(),
        _ => plain(value, true),
    }
}

pub fn unknown(value: &Value) -> Json {
    within(value, unknown).unwrap_or_else(|| is_unknown(value).into())
}

pub fn sensitive(value: &Value) -> Json {
    use r#type::Kind::{List, Map, Object, Set, Tuple};
    match &value.kind {
        _ if value.sensitive => true.into(),
        Some(Kind::Unknown(unknown)) => match unknown.r#type.as_ref().and_then(|t| t.kind.as_ref())
        {
            Some(List(_) | Set(_) | Tuple(_)) => json!([]),
            Some(Map(_) | Object(_)) => json!({}),
            _ => false.into(),
        },
        _ => within(value, sensitive).unwrap_or(false.into()),
    }
}

/// The mask of each part of a collection, less the fields for which it is false.
fn within(value: &Value, mask: fn(&Value) -> Json) -> Option<Json> {
    match Shape::revealing(value) {
        Shape::Items(items) => Some(items.iter().map(mask).collect()),
        Shape::Fields(fields) => {
            let masks = fields.iter().map(|(name, field)| (name, mask(field)));
            Some(masks.filter(|(_, mask)| *mask != false).collect())
        }
        _ => None,
    }
}
