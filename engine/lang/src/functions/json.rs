//! JSON.

use std::collections::BTreeMap;
use std::fmt::Write;

use purlin_model::value::{Kind, MAX_DEPTH, Number, Refinement, Type, Value};

use super::{Function, Invocation, Parameter};
use crate::eval::pending;
use crate::fault::{Fault, Faults, Outcome};
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let value = Parameter::any("value").nullable().or_unknown().or_untyped();
    vec![
        Function::generic("jsondecode", [Parameter::text("string")], forecast, decode).maybe_null(),
        Function::new("jsonencode", [value], Type::String, encode),
    ]
}

fn forecast(call: &Invocation) -> Outcome<Type> {
    match call.arguments[0].known_prefix().trim().chars().next() {
        None | Some('{' | '[' | 'n') => Ok(Type::Dynamic),
        Some('"') => Ok(Type::String),
        Some('t' | 'f') => Ok(Type::Bool),
        Some('-' | '.' | '0'..='9') => Ok(Type::Number),
        Some(_) => Err(call.bad(0, "it does not start as JSON does")),
    }
}

fn encode(call: &Invocation) -> Outcome<Value> {
    let value = &call.arguments[0];
    if value.is_wholly_known() {
        return to_json(call, value).map(Value::from);
    }
    let start = match value.ty() {
        _ if !value.is_never_null() => return Ok(pending(Type::String)),
        Type::String => "\"",
        ty if ty.is_mapping() => "{",
        ty if ty.is_sequence() => "[",
        _ => "",
    };
    Ok(Value::refined(
        Type::String,
        Refinement::new(true, Some(start.into()), None, None),
    ))
}

fn decode(call: &Invocation) -> Outcome<Value> {
    let text = call.text(0)?;
    let mut reader = Reader {
        call,
        text,
        rest: text,
    };
    let value = reader.value(0)?;
    reader.skip_space();
    match reader.rest {
        "" => Ok(value),
        _ => Err(reader.expected("the end")),
    }
}

struct Reader<'a> {
    call: &'a Invocation<'a>,
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn expected(&self, what: &str) -> Faults {
        let line = 1 + self.text[..self.text.len() - self.rest.len()]
            .matches('\n')
            .count();
        self.call
            .bad(0, format!("it is not JSON: expected {what} on line {line}"))
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_start_matches([' ', '\t', '\r', '\n']);
    }

    fn eat(&mut self, token: &str) -> bool {
        self.skip_space();
        self.rest
            .strip_prefix(token)
            .map(|rest| self.rest = rest)
            .is_some()
    }

    fn value(&mut self, depth: usize) -> Outcome<Value> {
        let (mut items, mut fields) = (Vec::new(), BTreeMap::new());
        let close = match () {
            () if self.eat("[") => "]",
            () if self.eat("{") => "}",
            () => return self.scalar(),
        };
        if depth == MAX_DEPTH {
            return Err(Fault::too_deep(self.call.span).into());
        }
        while !self.eat(close) {
            if (!items.is_empty() || !fields.is_empty()) && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{close}`")));
            } else if close == "]" {
                items.push(self.value(depth + 1)?);
                limits::check_elements(items.len(), self.call.span)?;
                continue;
            }
            let key = self.string()?;
            if !self.eat(":") {
                return Err(self.expected("`:`"));
            }
            let value = self.value(depth + 1)?;
            if fields
                .insert(key, value.clone())
                .is_some_and(|old: Value| old.ty() != value.ty())
            {
                return Err(self.expected("a repeated key to keep its type"));
            }
        }
        Ok(if close == "]" {
            Value::tuple(items)
        } else {
            Value::object(fields)
        })
    }

    fn scalar(&mut self) -> Outcome<Value> {
        match () {
            () if self.eat("null") => Ok(Value::null(Type::Dynamic)),
            () if self.eat("true") => Ok(true.into()),
            () if self.eat("false") => Ok(false.into()),
            () if self.rest.starts_with('"') => self.string().map(Value::from),
            () => self.number(),
        }
    }

    fn number(&mut self) -> Outcome<Value> {
        let rest = self
            .rest
            .trim_start_matches(|c: char| c.is_ascii_digit() || "+-.eE".contains(c));
        let digits = &self.rest[..self.rest.len() - rest.len()];
        if digits.parse::<serde_json::Number>().is_err() {
            return Err(self.expected("a value"));
        }
        self.rest = rest;
        digits.parse::<Number>().map(Value::from).map_err(|error| {
            let fault = Fault::new("number_out_of_range", self.call.span, error.to_string());
            fault.fatal().into()
        })
    }

    fn string(&mut self) -> Outcome<String> {
        if !self.eat("\"") {
            return Err(self.expected("a string"));
        }
        // UTF-16, since an escape may be half of a character.
        let (mut units, mut chars) = (Vec::new(), self.rest.chars());
        loop {
            let c = match chars.next() {
                Some('"') => break,
                Some('\\') => match chars.next() {
                    Some(c @ ('"' | '\\' | '/')) => c,
                    Some('b') => '\u{8}',
                    Some('f') => '\u{c}',
                    Some('n') => '\n',
                    Some('r') => '\r',
                    Some('t') => '\t',
                    Some('u') => {
                        let unit = (0..4)
                            .try_fold(0, |unit, _| Some(unit << 4 | chars.next()?.to_digit(16)?));
                        units.push(unit.ok_or_else(|| self.expected("four hex digits"))? as u16);
                        continue;
                    }
                    _ => return Err(self.expected("a valid escape")),
                },
                Some(c) if c >= ' ' => c,
                _ => return Err(self.expected("a closing quote")),
            };
            units.extend(&*c.encode_utf16(&mut [0; 2]));
        }
        self.rest = chars.as_str();
        Ok(String::from_utf16_lossy(&units))
    }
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
