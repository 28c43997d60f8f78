//! A property of a provider's block, which is an argument or some blocks as the schema says.

use std::sync::OnceLock;

use super::layout::{NESTED, Strings};
use super::{Json, Kind, lower};
use crate::fault::{Faults, Outcome, Span};
use crate::syntax::{Attribute, Block, Body, Name};

/// Each reading is made when it is first asked for, and kept.
pub(crate) struct Undecided {
    pub name: Name,
    json: Json,
    argument: OnceLock<Outcome<Attribute>>,
    /// With no label, and with one.
    blocks: [OnceLock<Outcome<Vec<Block>>>; 2],
    outline: OnceLock<Body>,
}

impl Undecided {
    pub(super) fn new(name: Name, json: &Json) -> Self {
        let (argument, blocks, outline) = Default::default();
        Self {
            name,
            json: json.clone(),
            argument,
            blocks,
            outline,
        }
    }

    pub fn value_span(&self) -> Span {
        self.json.span
    }

    pub fn argument(&self) -> Outcome<&Attribute> {
        let read = self.argument.get_or_init(|| {
            Ok(Attribute {
                name: self.name.clone(),
                value: lower::expression(&self.json, Strings::Templates)?,
            })
        });
        read.as_ref().map_err(Faults::clone)
    }

    pub fn blocks(&self, labelled: bool) -> Outcome<&[Block]> {
        let labels = usize::from(labelled);
        let read = self.blocks[labels]
            .get_or_init(|| lower::blocks(&self.name, &self.json, labels, &NESTED));
        read.as_deref().map_err(Faults::clone)
    }

    /// A body that makes the references of either reading. Faults are left for the real reading.
    pub fn outline(&self) -> &Body {
        self.outline.get_or_init(|| {
            let mut body = Body::default();
            self.gather(&self.json, &mut body);
            body
        })
    }

    fn gather(&self, json: &Json, body: &mut Body) {
        let template = |text, body: &mut Body| {
            let expr = lower::string(text, Strings::Templates).ok();
            let computed = expr.filter(|expr| expr.as_literal().is_none());
            body.attributes.extend(computed.map(|value| Attribute {
                name: self.name.clone(),
                value,
            }));
        };
        match &json.kind {
            Kind::Scalar(_) => {}
            Kind::Text(text) => template(text, body),
            Kind::Array(items) => items.iter().for_each(|item| self.gather(item, body)),
            Kind::Object(properties) => {
                for (key, value) in properties.iter().filter(|(key, _)| !key.is_comment()) {
                    template(key, body);
                    match dynamic_blocks(&key.name(), value) {
                        Some(blocks) => body.blocks.extend(blocks),
                        None => self.gather(value, body),
                    }
                }
            }
        }
    }
}

/// The property as `dynamic` blocks, if it has their whole shape. They bind their iterators.
fn dynamic_blocks(name: &Name, json: &Json) -> Option<Vec<Block>> {
    let (kind, labels, layout) = NESTED.blocks[0];
    if name.text != kind {
        return None;
    }
    let blocks = lower::blocks(name, json, labels, layout).ok()?;
    let whole = |Block { body, .. }: &Block| {
        body.attribute("for_each").is_some() && !body.blocks.is_empty()
    };
    blocks.iter().all(whole).then_some(blocks)
}
