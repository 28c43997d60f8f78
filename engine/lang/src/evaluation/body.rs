//! Reads a body by a provider's schema.

use std::collections::BTreeMap;

use purlin_model::{Attribute, Marks, Nested, Nesting, Presence, Schema, Shape, Type, Value};

use super::nested;
use crate::eval::Scope;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::sources::Sources;
use crate::syntax::{self, Block, Body, missing_argument};

/// Keeps every fault and goes on, with an unknown in place of each faulty value.
pub(super) struct Decoder<'a> {
    pub sources: &'a Sources,
    pub destiny: Destiny,
    pub faults: Faults,
}

/// What a body's value is for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Destiny {
    /// It goes into rows or plans, less its write-only parts.
    Stored,
    Ephemeral,
    Provider,
}

/// The nested blocks of one kind.
#[derive(Default)]
pub(super) struct Blocks {
    /// Each one's label (empty unless they form a map), header and value.
    pub items: Vec<(String, Span, Value)>,
    /// Whether a `dynamic` block makes their number unknown.
    pub unknown: bool,
    pub marks: Marks,
}

impl Decoder<'_> {
    pub fn object(
        &mut self,
        scope: &Scope,
        body: &Body,
        header: Option<Span>,
        schema: &Schema,
    ) -> Value {
        let mut fields = Vec::with_capacity(schema.attributes.len() + schema.blocks.len());
        let (attributes, mut blocks) = self.settle(body, schema);
        for written in attributes {
            let name = &written.name;
            match schema.attributes.get(&name.text) {
                Some(attribute) => {
                    let value = self.attribute(scope, written, attribute);
                    let value = self
                        .faults
                        .keep(value)
                        .unwrap_or_else(|| Value::unknown(attribute.implied_type()));
                    fields.push((name.text.as_str(), value));
                }
                None if schema.blocks.contains_key(&name.text) => {
                    self.faults.push(name.is_a_block())
                }
                None => self.stranger(written, schema),
            }
        }
        let mut spelt_out: BTreeMap<&str, Vec<&Block>> = BTreeMap::new();
        let is_attribute =
            |block: &mut &Block| schema.attributes.contains_key(&block.generated_kind().text);
        for block in blocks.extract_if(.., is_attribute) {
            spelt_out
                .entry(&block.generated_kind().text)
                .or_default()
                .push(block);
        }
        for (name, written) in spelt_out {
            let attribute = &schema.attributes[name];
            let value = self.as_blocks(scope, &written, attribute, header);
            let value = (self.faults.keep(value))
                .unwrap_or_else(|| Value::unknown(attribute.implied_type()));
            if fields.iter().any(|(seen, _)| *seen == name) {
                self.faults.push(written[0].generated_kind().repeated());
            }
            fields.push((name, value));
        }
        let given = fields.len();
        for (name, attribute) in &schema.attributes {
            if fields[..given].iter().any(|(seen, _)| seen == name) {
                continue;
            }
            let required = attribute.presence == Presence::Required;
            if required && !is_misspelt(name, body, schema) {
                self.faults.push(missing_argument(name, header));
            }
            let absent = if required {
                Value::unknown
            } else {
                Value::null
            };
            fields.push((name, absent(attribute.implied_type())));
        }

        let mut groups: BTreeMap<&str, Blocks> = BTreeMap::new();
        for block in blocks {
            let kind = block.generated_kind();
            match schema.blocks.get(&kind.text) {
                Some(nested) => {
                    self.block(scope, block, nested, groups.entry(&kind.text).or_default())
                }

                None => self.faults.push(
                    kind.unknown_block(
                        schema
                            .blocks
                            .keys()
                            .map(String::as_str)
                            .chain(["lifecycle", "dynamic"]),
                    ),
                ),
            }
        }
        for (name, nested) in &schema.blocks {
            let value = assemble(
                name,
                groups.remove(name.as_str()).unwrap_or_default(),
                nested,
                header,
            );
            let unknown = || Value::unknown(nested.implied_type());
            fields.push((name, self.faults.keep(value).unwrap_or_else(unknown)));
        }
        Value::object(fields)
    }

    /// A body's arguments and blocks, once the schema has said which each JSON property is.
    fn settle<'b>(
        &mut self,
        body: &'b Body,
        schema: &Schema,
    ) -> (Vec<&'b syntax::Attribute>, Vec<&'b Block>) {
        let mut attributes: Vec<_> = body.attributes.iter().collect();
        let mut blocks: Vec<_> = body.blocks.iter().collect();
        for property in &body.undecided {
            let name = &property.name;
            let read = match schema.blocks.get(&name.text) {
                Some(nested) => (property.blocks(nested.nesting == Nesting::Map)).map(|found| {
                    if self.sources.clear(property.value_span()) {
                        self.sources.doubt_blocks(found);
                    }
                    blocks.extend(found);
                }),
                None if attributes.iter().any(|seen| seen.name.text == name.text) => {
                    Err(name.repeated().into())
                }
                None => property.argument().map(|found| attributes.push(found)),
            };
            if self.faults.keep(read).is_none() {
                self.sources.hide(property.value_span());
            }
        }
        (attributes, blocks)
    }

    fn judge_secrecy(&self, written: &syntax::Attribute, secret: bool) {
        match written.value.as_name() {
            // It may be a secret that has lost its quotes.
            Some(_) if secret => self.sources.hide(written.value.span),
            None if secret => self.sources.hide_literals(&written.value),
            _ => {}
        }
        self.sources.clear(written.value.span);
    }

    fn stranger(&mut self, written: &syntax::Attribute, schema: &Schema) {
        let settable = || {
            schema
                .attributes
                .iter()
                .filter(|(_, attribute)| attribute.presence != Presence::Computed)
        };
        let secrets = settable()
            .filter(|(_, attribute)| is_secret(attribute))
            .map(|(name, _)| name.as_str());
        self.judge_secrecy(
            written,
            purlin_model::nearest(&written.name.text, secrets).is_some(),
        );
        let known = settable().map(|(name, _)| name.as_str()).chain([
            "count",
            "depends_on",
            "for_each",
            "provider",
        ]);
        self.faults.push(
            written
                .name
                .unknown_argument(known.filter(|known| *known != written.name.text)),
        );
    }

    fn attribute(
        &mut self,
        scope: &Scope,
        written: &syntax::Attribute,
        attribute: &Attribute,
    ) -> Outcome<Value> {
        let (name, span) = (&written.name.text, written.value.span);
        let secret = is_secret(attribute);
        self.judge_secrecy(written, secret);
        let value = scope.hiding(secret).eval(&written.value)?;
        match attribute.presence {
            // An unknown may yet be null.
            Presence::Computed if !value.is_null() && !value.is_unknown() => {
                return Err(written.name.is_computed().into());
            }
            Presence::Required if value.is_null() => {
                return Err(missing_argument(name, written.span()).into());
            }
            _ => {}
        }
        if let Some(text) = attribute.deprecation.as_ref().filter(|_| !value.is_null()) {
            self.faults.push(
                Fault::new(
                    "deprecated",
                    written.name.span,
                    format!("{name:?} is deprecated: {text}"),
                )
                .warning(),
            );
        }
        let value = nested::conform(&value, attribute).map_err(|error| {
            let inside = if secret || error.path.is_root() {
                String::new()
            } else {
                format!(" at {}", error.path)
            };
            Fault::new(
                "wrong_type",
                span,
                format!("unsuitable value for {name:?}{inside}: {}", error.message),
            )
        })?;
        if !value.deep_marks().ephemeral {
            return Ok(value);
        } else if value.has_secret_key() {
            return Err(Fault::secret(span, "a key").into());
        }
        let refused = |open: &Value| match self.destiny {
            Destiny::Stored => open.deep_marks().ephemeral,
            Destiny::Ephemeral => open.holds_secret(),
            Destiny::Provider => false,
        };
        match less_write_only(&value, attribute).filter(refused) {
            Some(open) => {
                Err(Fault::ephemeral(&open, span, &format!("the argument {name:?}")).into())
            }
            None => Ok(value),
        }
    }

    pub(super) fn block(
        &mut self,
        scope: &Scope,
        block: &Block,
        nested: &Nested,
        blocks: &mut Blocks,
    ) {
        if let Some(text) = &nested.schema.deprecation {
            let kind = block.generated_kind();
            self.faults.push(
                Fault::new(
                    "deprecated",
                    kind.span,
                    format!("{:?} is deprecated: {text}", kind.text),
                )
                .warning(),
            );
        }
        if block.is_dynamic() {
            let generated = self.dynamic(scope, block, nested, blocks);
            blocks.unknown |= self.faults.keep(generated).is_none();
            return;
        }
        let label = match nested.nesting {
            Nesting::Map => block.labels(["KEY"]).map(|[key]| key.text.clone()),
            _ => block.labels([]).map(|[]| String::new()),
        };
        let label = self.faults.keep(label).unwrap_or_default();
        let value = self.object(scope, &block.body, Some(block.header()), &nested.schema);
        blocks.items.push((label, block.header(), value));
    }
}

fn less_write_only(value: &Value, attribute: &Attribute) -> Option<Value> {
    match &attribute.shape {
        _ if attribute.write_only => None,
        Shape::Typed(_) => Some(value.clone()),
        Shape::Nested(nested) => Some(nested.without_write_only(value)),
    }
}

fn is_secret(attribute: &Attribute) -> bool {
    attribute.sensitive
        || attribute.write_only
        || matches!(&attribute.shape, Shape::Nested(nested) if nested.schema.attributes.values().any(is_secret))
}

/// Whether a name that is already reported as unknown was meant to be `name`.
fn is_misspelt(name: &str, body: &Body, schema: &Schema) -> bool {
    let known = |written: &str| {
        schema.attributes.contains_key(written) || schema.blocks.contains_key(written)
    };
    body.names().any(|written| {
        written == name || (!known(written) && purlin_model::nearest(written, [name]).is_some())
    })
}

/// Makes one value of all the nested blocks of one kind.
pub(super) fn assemble(
    name: &str,
    blocks: Blocks,
    nested: &Nested,
    parent: Option<Span>,
) -> Outcome<Value> {
    let Blocks {
        mut items,
        unknown,
        marks,
    } = blocks;
    if unknown {
        let marks = items
            .iter()
            .map(|(.., value)| nested.schema.without_write_only(value).deep_marks())
            .fold(marks, Marks::union);
        return Ok(Value::unknown(nested.implied_type()).with_marks(marks));
    }
    let single = matches!(nested.nesting, Nesting::Single | Nesting::Group);
    let most = if single { Some(1) } else { nested.max_items };
    if let Some((most, (_, span, _))) =
        most.and_then(|most| Some((most, items.get(usize::try_from(most).ok()?)?)))
    {
        return Err(Fault::new(
            "too_many_blocks",
            *span,
            format!("there may be at most {most} of the block {name:?}"),
        )
        .into());
    } else if (items.len() as u64) < nested.min_items {
        let message = format!(
            "there must be at least {} of the block {name:?}",
            nested.min_items
        );
        return Err(Fault::new("missing_block", parent, message).into());
    }
    let value = match nested.nesting {
        Nesting::Single | Nesting::Group => items
            .pop()
            .map_or_else(|| absent(nested), |(.., value)| value),
        Nesting::List | Nesting::Set => Value::tuple(items.into_iter().map(|(.., value)| value)),
        Nesting::Map => {
            let mut entries = BTreeMap::new();
            for (label, span, value) in items {
                if entries.insert(label, value).is_some() {
                    return Err(Fault::new(
                        "duplicate_declaration",
                        span,
                        format!("an earlier {name:?} block has the same label"),
                    )
                    .into());
                }
            }
            Value::object(entries)
        }
    };
    let mixed = |error: purlin_model::ConvertError| {
        Fault::new(
            "wrong_type",
            parent,
            format!("the {name:?} blocks do not fit together: {}", error.message),
        )
    };
    Ok(value
        .convert(&nested.implied_type())
        .map_err(mixed)?
        .with_marks(marks))
}

/// The value of a kind of block that is left out.
fn absent(nested: &Nested) -> Value {
    match nested.nesting {
        Nesting::Single => Value::null(nested.implied_type()),
        Nesting::List | Nesting::Set => Value::tuple([]),
        Nesting::Map => Value::empty_object(),
        Nesting::Group => {
            let attributes = nested
                .schema
                .attributes
                .keys()
                .map(|name| (name.clone(), Value::null(Type::Dynamic)));
            let blocks = nested
                .schema
                .blocks
                .iter()
                .map(|(name, inner)| (name.clone(), absent(inner)));
            Value::object(attributes.chain(blocks))
        }
    }
}
