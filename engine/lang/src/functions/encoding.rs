//! JSON.

use std::fmt::Write;

use purlin_model::value::{Kind, Number, ParseNumberError, Type, Value};
use serde_json::Value as Json;

use super::{Function, Invocation, Parameter};
use crate::fault::{Fault, Outcome};
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::new("value", Type::Dynamic).nullable();
    vec![
        Function::new(
            "jsondecode",
            [Parameter::new("string", Type::String)],
            Type::Dynamic,
            decode,
        ),
        Function::new("jsonencode", [value], Type::String, |call| {
            to_json(call, &call.arguments[0]).map(Value::from)
        }),
    ]
}

fn decode(call: &Invocation) -> Outcome<Value> {
    match serde_json::from_str(call.text(0)?) {
        Ok(json) => from_json(json).map_err(|error| {
            Fault::new("number_out_of_range", call.span, error.to_string())
                .fatal()
                .into()
        }),
        Err(error) if error.to_string().starts_with("recursion limit") => Err(Fault::new(
            "nesting_too_deep",
            call.span,
            "JSON may nest at most 127 levels deep",
        )
        .fatal()
        .into()),
        // These messages give a position and never quote the text.
        Err(error) => Err(call.bad(0, format!("it is not JSON: {error}"))),
    }
}

pub(crate) fn from_json(json: Json) -> Result<Value, ParseNumberError> {
    Ok(match json {
        Json::Null => Value::null(Type::Dynamic),
        Json::Bool(value) => value.into(),
        Json::Number(number) => number.as_str().parse::<Number>()?.into(),
        Json::String(text) => text.into(),
        Json::Array(items) => Value::tuple(
            items
                .into_iter()
                .map(from_json)
                .collect::<Result<Vec<_>, _>>()?,
        ),
        Json::Object(fields) => {
            let fields = fields
                .into_iter()
                .map(|(key, json)| Ok((key, from_json(json)?)));
            Value::object(fields.collect::<Result<Vec<_>, _>>()?)
        }
    })
}

/// Encodes a known value byte for byte as OpenTofu does, since a difference would plan an update.
pub(super) fn to_json(call: &Invocation, value: &Value) -> Outcome<String> {
    let mut out = String::new();
    write_value(call, value, &mut out).map(|()| out)
}

fn write_value(call: &Invocation, value: &Value, out: &mut String) -> Outcome<()> {
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(..) => out.push_str("null"),
        Kind::Number(number) if number.is_infinite() => {
            return Err(call.fail("JSON has no infinity"));
        }
        Kind::Number(number) => out.push_str(&number.to_string()),
        Kind::Bool(value) => out.push_str(&value.to_string()),
        Kind::String(text) => write_string(text, out),
        _ => {
            let mut keys = value.fields().map(|fields| fields.keys());
            out.push(if keys.is_some() { '{' } else { '[' });
            for (position, child) in value.children().enumerate() {
                out.push_str(if position == 0 { "" } else { "," });
                if let Some(key) = keys.as_mut().and_then(Iterator::next) {
                    write_string(key, out);
                    out.push(':');
                }
                write_value(call, child, out)?;
            }
            out.push(if keys.is_some() { '}' } else { ']' });
        }
    }
    limits::check_string(out.len(), call.span)
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    for c in text.chars() {
        match c {
            '"' | '\\' => out.extend(['\\', c]),
            '\n' => out.push_str("\\n"),
            '\r' => out.push_str("\\r"),
            '\t' => out.push_str("\\t"),
            '\u{8}' => out.push_str("\\b"),
            '\u{c}' => out.push_str("\\f"),
            '\0'..='\u{1f}' | '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out.push('"');
}
