//! CSV, as strictly as OpenTofu reads it. The usual crates let a stray quote pass.

use std::collections::HashSet;

use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    vec![Function::new(
        "csvdecode",
        [Parameter::text("string")],
        Type::Dynamic,
        decode,
    )]
}

fn decode(call: &Invocation) -> Outcome<Value> {
    let text = call.text(0)?;
    let text = text
        .strip_suffix('\r')
        .unwrap_or(text)
        .replace("\r\n", "\n");
    let bad = |at: &str, reason| {
        let line = 1 + text[..text.len() - at.len()].matches('\n').count();
        call.bad(0, format!("line {line} is not valid CSV: {reason}"))
    };
    let mut rest = text.trim_start_matches('\n');
    if rest.is_empty() {
        return Err(call.bad(0, "the header line is missing"));
    }
    let names = record(&mut rest).map_err(|reason| bad(rest, reason))?;
    if names.iter().collect::<HashSet<_>>().len() < names.len() {
        return Err(call.bad(0, "two columns have the same name"));
    }
    let mut rows = Vec::new();
    while !rest.is_empty() {
        let start = rest;
        let fields = record(&mut rest).map_err(|reason| bad(rest, reason))?;
        if fields.len() != names.len() {
            return Err(bad(start, "it needs as many fields as the header"));
        }
        rows.push(Value::object(
            names
                .iter()
                .cloned()
                .zip(fields.into_iter().map(Value::from)),
        ));
        limits::check_elements(rows.len() * names.len(), call.span)?;
    }
    let columns = Value::object(names.into_iter().map(|name| (name, "".into())));
    Ok(Value::list(columns.ty(), rows))
}

/// Reads one record, and the blank lines after it.
fn record(rest: &mut &str) -> Result<Vec<String>, &'static str> {
    let mut fields = Vec::new();
    loop {
        let mut field = String::new();
        if !rest.starts_with('"') {
            let (plain, after) = rest.split_at(rest.find([',', '\n', '"']).unwrap_or(rest.len()));
            (field, *rest) = (plain.to_owned(), after);
        } else {
            // A doubled quote reads as one quoted part that ends and another that starts.
            while let Some(inside) = rest.strip_prefix('"') {
                let (part, after) = inside.split_once('"').ok_or("a quote is never closed")?;
                field.extend([part, if after.starts_with('"') { "\"" } else { "" }]);
                *rest = after;
            }
        }
        fields.push(field);
        match rest.chars().next() {
            Some(',') => *rest = &rest[1..],
            Some('\n') | None => break,
            Some(_) => return Err("a quote must enclose a whole field"),
        }
    }
    *rest = rest.trim_start_matches('\n');
    Ok(fields)
}
