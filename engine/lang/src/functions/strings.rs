//! String functions.

use purlin_model::value::{Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::{Function, Invocation, Parameter};
use crate::eval::pending;
use crate::fault::Outcome;
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let (text, number) = (Parameter::text, Parameter::number);
    let strings = || Type::list(Type::String);
    let unary = |name, body| Function::on_text(name, ["string"], body);
    let test = |name, part, body| Function::new(name, ["string", part].map(text), Type::Bool, body);
    vec![
        unary("chomp", |call| {
            Ok(call.text(0)?.trim_end_matches(['\r', '\n']).into())
        }),
        test("endswith", "suffix", |call| {
            Ok(call.text(0)?.ends_with(call.text(1)?).into())
        }),
        Function::new(
            "indent",
            [number("spaces"), text("string")],
            Type::String,
            indent,
        ),
        Function::new(
            "join",
            [text("separator"), Parameter::new("lists...", strings())],
            Type::String,
            join,
        )
        .at_least(2),
        unary("lower", |call| {
            Ok(call.text(0)?.chars().map(lower).collect::<String>().into())
        }),
        Function::new("split", ["separator", "string"].map(text), strings(), split),
        Function::new(
            "startswith",
            [text("string").or_unknown(), text("prefix")],
            Type::Bool,
            starts_with,
        ),
        test("strcontains", "part", |call| {
            Ok(call.text(0)?.contains(call.text(1)?).into())
        })
        .maybe_null(),
        unary("strrev", |call| {
            Ok(call
                .text(0)?
                .graphemes(true)
                .rev()
                .collect::<String>()
                .into())
        }),
        Function::new(
            "substr",
            [text("string"), number("offset"), number("length")],
            Type::String,
            substring,
        ),
        unary("title", title),
        Function::on_text("trim", ["string", "characters"], |call| {
            let characters = call.text(1)?;
            Ok(call
                .text(0)?
                .trim_matches(|c| characters.contains(c))
                .into())
        }),
        Function::on_text("trimprefix", ["string", "prefix"], |call| {
            let text = call.text(0)?;
            Ok(text.strip_prefix(call.text(1)?).unwrap_or(text).into())
        }),
        unary("trimspace", |call| Ok(call.text(0)?.trim().into())),
        Function::on_text("trimsuffix", ["string", "suffix"], |call| {
            let text = call.text(0)?;
            Ok(text.strip_suffix(call.text(1)?).unwrap_or(text).into())
        }),
        unary("upper", |call| {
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

fn title(call: &Invocation) -> Outcome<Value> {
    let mut starts_word = true;
    let titled = call.text(0)?.chars().map(|c| {
        let separates =
            c.is_whitespace() || (c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_');
        match c {
            _ if !std::mem::replace(&mut starts_word, separates) => c,
            // Digraphs have a title form of their own, and Georgian has none.
            'Ǆ'..='ǆ' => 'ǅ',
            'Ǉ'..='ǉ' => 'ǈ',
            'Ǌ'..='ǌ' => 'ǋ',
            'Ǳ'..='ǳ' => 'ǲ',
            'ა'..='ჿ' => c,
            _ => upper(c),
        }
    });
    Ok(titled.collect::<String>().into())
}

fn indent(call: &Invocation) -> Outcome<Value> {
    let (spaces, text) = (call.size(0)?, call.text(1)?);
    let breaks = text.matches('\n').count();
    call.room_for(spaces.saturating_mul(breaks).saturating_add(text.len()))?;
    Ok(match breaks {
        0 => text.into(),
        _ => text
            .replace('\n', &format!("\n{}", " ".repeat(spaces)))
            .into(),
    })
}

fn join(call: &Invocation) -> Outcome<Value> {
    let separator = call.text(0)?;
    let mut pieces = Vec::new();
    for at in 1..call.arguments.len() {
        pieces.extend(call.texts(at)?);
    }
    call.room_for(
        pieces
            .iter()
            .map(|piece| piece.len() + separator.len())
            .sum(),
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

fn starts_with(call: &Invocation) -> Outcome<Value> {
    let (known, prefix) = (call.arguments[0].known_prefix(), call.text(1)?);
    if call.arguments[0].is_unknown() && known.len() < prefix.len() {
        return Ok(pending(Type::Bool));
    }
    Ok(known.starts_with(prefix).into())
}

fn substring(call: &Invocation) -> Outcome<Value> {
    let (graphemes, offset, length) = (
        call.text(0)?.graphemes(true),
        call.whole(1)?,
        call.whole(2)?,
    );
    let start = match usize::try_from(offset) {
        Ok(start) => start,
        Err(_) => graphemes
            .clone()
            .count()
            .saturating_sub(offset.unsigned_abs() as usize),
    };
    let length = match length {
        // OpenTofu reads a zero as "the rest" after a negative offset.
        0 if offset < 0 => usize::MAX,
        _ => usize::try_from(length).unwrap_or(usize::MAX),
    };
    Ok(graphemes
        .skip(start)
        .take(length)
        .collect::<String>()
        .into())
}
