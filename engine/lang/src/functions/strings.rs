//! String functions.

use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::{Fault, Outcome};
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let text = |name| Parameter::new(name, Type::String);
    let strings = || Type::list(Type::String);
    vec![
        Function::new(
            "join",
            [text("separator"), Parameter::new("lists...", strings())],
            Type::String,
            join,
        )
        .at_least(2),
        Function::new("lower", [text("string")], Type::String, |call| {
            Ok(call.text(0)?.chars().map(lower).collect::<String>().into())
        }),
        Function::new(
            "replace",
            ["string", "search", "replacement"].map(text),
            Type::String,
            replace,
        ),
        Function::new("split", ["separator", "string"].map(text), strings(), split),
        Function::new("trimspace", [text("string")], Type::String, |call| {
            Ok(call.text(0)?.trim().into())
        }),
        Function::new("upper", [text("string")], Type::String, |call| {
            Ok(call.text(0)?.chars().map(upper).collect::<String>().into())
        }),
    ]
}

// OpenTofu maps one character to one, so "ß" stays as it is where Rust would make "SS".
fn upper(c: char) -> char {
    match c {
        'ᾀ'..='ᾇ' | 'ᾐ'..='ᾗ' | 'ᾠ'..='ᾧ' => char::from_u32(u32::from(c) + 8),
        'ᾳ' | 'ῃ' | 'ῳ' => char::from_u32(u32::from(c) + 9),
        _ => Some(c.to_uppercase())
            .filter(|mapped| mapped.len() == 1)
            .and_then(|mut mapped| mapped.next()),
    }
    .unwrap_or(c)
}

fn lower(c: char) -> char {
    c.to_lowercase().next().unwrap_or(c)
}

fn join(call: &Invocation) -> Outcome<Value> {
    let separator = call.text(0)?;
    let mut pieces = Vec::new();
    for at in 1..call.arguments.len() {
        for item in call.elements(at)? {
            pieces.push(
                item.as_str()
                    .ok_or_else(|| call.bad(at, "the list holds a null"))?,
            );
        }
    }
    limits::check_string(
        pieces
            .iter()
            .map(|piece| piece.len() + separator.len())
            .sum(),
        call.span,
    )?;
    Ok(pieces.join(separator).into())
}

fn split(call: &Invocation) -> Outcome<Value> {
    let (separator, text) = (call.text(0)?, call.text(1)?);
    let pieces = text
        .split(separator)
        .filter(|piece| !separator.is_empty() || !piece.is_empty());
    limits::check_elements(pieces.clone().count(), call.span)?;
    Ok(Value::list(Type::String, pieces.map(Value::string)))
}

fn replace(call: &Invocation) -> Outcome<Value> {
    let (text, search, replacement) = (call.text(0)?, call.text(1)?, call.text(2)?);
    if search.len() > 1 && search.starts_with('/') && search.ends_with('/') {
        return Err(Fault::unsupported(call.span, "a /regular expression/ in replace()").into());
    }
    let count = text.matches(search).count();
    limits::check_string(
        text.len() - count * search.len() + count * replacement.len(),
        call.span,
    )?;
    Ok(text.replace(search, replacement).into())
}
