//! Reads `.tfvars` and `.tfvars.json` files.

use std::collections::HashMap;

use purlin_model::Value;
use serde_json::Value as Json;

use crate::eval;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::functions::from_json;
use crate::load::repeated_keys;
use crate::syntax::{self, Name, Visit, walk};

/// Each name with its value. A faulty value is absent, and its fault is added to the others.
type Entries = Vec<(Name, Option<Value>)>;

pub(super) fn native(file: u32, text: &str, faults: &mut Faults) -> Outcome<Entries> {
    let body = syntax::parse_file(file, text)?;
    let blocks = body.blocks.iter().map(|block| {
        Fault::new(
            "unknown_block",
            block.kind.span,
            "a variables file holds values, not blocks",
        )
        .help("Write NAME = VALUE.")
    });
    blocks.collect::<Faults>().or(())?;
    let entry = |attribute: syntax::Attribute| {
        walk(&attribute.value, &mut |visit| {
            if let Visit::Expression(expr) = visit {
                faults.extend(repeated_keys(expr));
            }
        });
        (
            attribute.name,
            faults.keep(eval::constant(&attribute.value, true)),
        )
    };
    Ok(body.attributes.into_iter().map(entry).collect())
}

pub(super) fn json(file: u32, text: &str, faults: &mut Faults) -> Outcome<Entries> {
    let at = |offset: usize| {
        let offset = text.floor_char_boundary(offset) as u32;
        Span {
            file,
            start: offset,
            end: offset,
        }
    };
    let mut fields = match serde_json::from_str(text) {
        Ok(Json::Object(fields)) => fields,
        Ok(_) => {
            return Err(Fault::new(
                "syntax_error",
                at(0),
                "a variables file in JSON must hold one object",
            )
            .into());
        }
        Err(error) => {
            let line: usize = text
                .split_inclusive('\n')
                .take(error.line().saturating_sub(1))
                .map(str::len)
                .sum();
            let offset = text.floor_char_boundary(line + error.column().saturating_sub(1));
            let fault = Fault::new(
                "syntax_error",
                at(offset),
                format!("this is not JSON: {error}"),
            );
            return Err(syntax::curly_quote(text, at(offset))
                .unwrap_or(fault)
                .into());
        }
    };
    let (mut entries, mut seen) = (Entries::new(), HashMap::new());
    for (name, offset) in top_level_keys(text) {
        let name = Name {
            text: name,
            span: at(offset),
        };
        if let Some(first) = seen.insert(name.text.clone(), name.span) {
            return Err(name.set_twice(first, text).into());
        }
        let value = from_json(fields.remove(&name.text).unwrap_or_default());
        let value = value.map_err(|error| {
            Fault::new("number_out_of_range", name.span, error.to_string()).into()
        });
        entries.push((name, faults.keep(value)));
    }
    Ok(entries)
}

/// The keys of a valid JSON object and their offsets, which `serde_json` does not keep.
fn top_level_keys(text: &str) -> Vec<(String, usize)> {
    let mut keys = Vec::new();
    let mut rest = &text.trim_start()[1..];
    // Reads one value, and moves past the `:`, `,` or `}` that follows it.
    fn next<'a, T: serde::Deserialize<'a>>(rest: &mut &'a str) -> Option<T> {
        let mut values = serde_json::Deserializer::from_str(rest).into_iter();
        let value = values.next()?.ok()?;
        *rest = rest[values.byte_offset()..]
            .trim_start()
            .get(1..)?
            .trim_start();
        Some(value)
    }
    loop {
        let offset = text.len() - rest.trim_start().len();
        match (next(&mut rest), next(&mut rest)) {
            (Some(key), Some(serde::de::IgnoredAny)) => keys.push((key, offset)),
            _ => return keys,
        }
    }
}
