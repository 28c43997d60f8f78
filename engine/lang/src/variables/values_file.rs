//! Reads `.tfvars` and `.tfvars.json` files.

use purlin_model::Value;

use crate::eval;
use crate::fault::{Collect, Fault, Faults, Outcome};
use crate::load::repeated_keys;
use crate::syntax::{self, Body, Name, Visit, walk};

/// Each name with its value. A faulty value is absent, and its fault is added to the others.
type Entries = Vec<(Name, Option<Value>)>;

pub(super) fn entries(body: Body, faults: &mut Faults) -> Outcome<Entries> {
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
