//! From JSON values to bodies, blocks and expressions.

use std::collections::HashSet;

use super::layout::{Layout, Others, Strings};
use super::{Json, Kind, Property, Text, Undecided};
use crate::fault::{Collect, Fault, Faults, Outcome};
use crate::syntax::{Attribute, Block, Body, Expr, ExprKind, Name};

pub(super) fn misshapen(json: &Json, wanted: &str) -> Faults {
    let fault = Fault::new("syntax_error", json.span, format!("this must be {wanted}"));
    fault
        .help("In JSON a block is an object, nested in one more object for each label.")
        .into()
}

/// The properties of an object, or of all the objects in an array.
fn properties<'a>(json: &'a Json, wanted: &str) -> Outcome<Vec<&'a Property>> {
    let objects = match &json.kind {
        Kind::Scalar(value) if value.is_null() => &[],
        Kind::Array(items) => &items[..],
        _ => std::slice::from_ref(json),
    };
    let mut all = Vec::new();
    for object in objects {
        match &object.kind {
            Kind::Object(properties) => all.extend(properties.iter()),
            _ => return Err(misshapen(object, wanted)),
        }
    }
    Ok(all)
}

pub(super) fn body(json: &Json, layout: &Layout) -> Outcome<Body> {
    let (mut body, mut faults, mut seen) = (Body::default(), Faults::new(), HashSet::new());
    for (key, value) in properties(json, "an object of arguments and blocks")? {
        let name = key.name();
        if key.is_comment() {
            continue;
        }
        if let Some((_, labels, inner)) = layout.blocks.iter().find(|kind| kind.0 == name.text) {
            let found = faults.keep(blocks(&name, value, *labels, inner));
            body.blocks.extend(found.into_iter().flatten());
            continue;
        }
        let named = layout.arguments.iter().find(|known| known.0 == name.text);
        let strings = match (named, &layout.others) {
            (Some((_, strings)), _) | (None, Others::Arguments(strings)) => *strings,
            (None, Others::Undecided) => {
                body.undecided.push(Undecided::new(name, value));
                continue;
            }
            (None, Others::Blocks) => {
                body.blocks.push(Block::new(name, Body::default()));
                continue;
            }
        };
        if !seen.insert(&key.decoded) {
            faults.push(name.repeated());
        } else if let Some(value) = faults.keep(expression(value, strings)) {
            body.attributes.push(Attribute { name, value });
        }
    }
    faults.or(body)
}

pub(super) fn blocks(
    kind: &Name,
    json: &Json,
    labels: usize,
    layout: &Layout,
) -> Outcome<Vec<Block>> {
    let (mut found, mut faults) = (Vec::new(), Faults::new());
    if labels > 0 {
        let wanted = format!("an object whose keys are labels of `{}` blocks", kind.text);
        let labelled = properties(json, &wanted)?;
        if labelled.is_empty() {
            return Err(misshapen(json, &format!("{wanted}, with at least one key")));
        }
        for (label, inner) in labelled {
            // A block's header is its last label: the kind may be written far above.
            let (text, span) = (kind.text.clone(), label.span);
            let inside = blocks(&Name { text, span }, inner, labels - 1, layout);
            for mut block in faults.keep(inside).into_iter().flatten() {
                block.labels.insert(0, label.name());
                found.push(block);
            }
        }
        return faults.or(found);
    }
    let bodies = match &json.kind {
        Kind::Scalar(value) if value.is_null() => &[],
        Kind::Array(items) => &items[..],
        _ => std::slice::from_ref(json),
    };
    for json in bodies {
        let mut kind = kind.clone();
        if bodies.len() > 1 {
            kind.span = json.span;
            kind.span.end = json.span.start + 1;
        }
        let body = faults.keep(body(json, layout));
        found.extend(body.map(|body| Block::new(kind, body)));
    }
    faults.or(found)
}

pub(super) fn expression(json: &Json, strings: Strings) -> Outcome<Expr> {
    let kind = match &json.kind {
        Kind::Scalar(value) => ExprKind::Literal(value.clone()),
        Kind::Text(text) => return string(text, strings),
        Kind::Array(items) => {
            let items = items.iter().map(|item| expression(item, strings));
            ExprKind::Tuple(items.collect::<Outcome<_>>()?)
        }
        Kind::Object(properties) => {
            let entry = |(key, value): &Property| {
                let inner = match strings {
                    Strings::Requirement if key.decoded == "configuration_aliases" => Strings::Code,
                    _ => strings,
                };
                Ok((string(key, strings)?, expression(value, inner)?))
            };
            ExprKind::Object(properties.iter().map(entry).collect::<Outcome<_>>()?)
        }
    };
    Ok(Expr::new(kind, json.span))
}

pub(super) fn string(text: &Text, strings: Strings) -> Outcome<Expr> {
    let kind = match strings {
        Strings::Plain | Strings::Requirement => ExprKind::Literal(text.decoded.as_str().into()),
        Strings::Templates => *text.parser().whole_template()?.kind,
        // Generators often wrap a reference as if it were a value.
        Strings::Code if text.decoded.starts_with("${") => {
            match *text.parser().whole_template()?.kind {
                ExprKind::Wrapped(inner) => return Ok(inner),
                other => other,
            }
        }
        Strings::Code => return text.parser().lone_expression(),
    };
    Ok(Expr::new(kind, text.span))
}
