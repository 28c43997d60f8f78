//! An attribute that is a list or set of objects may be written as blocks, as older providers
//! expect. No blocks leave it null, and only `NAME = []` makes it empty.

use purlin_model::{Attribute, Nested, Nesting, Presence, Schema, Shape, Type, Value};

use super::body::{Blocks, Decoder, assemble};
use crate::eval::Scope;
use crate::fault::{Fault, Outcome, Span};
use crate::syntax::{Block, missing_argument};

/// The blocks that may stand for an attribute. Each of their arguments is optional.
fn schema(attribute: &Attribute) -> Option<Nested> {
    let (nesting, element) = match &attribute.shape {
        Shape::Typed(Type::List(element)) => (Nesting::List, element),
        Shape::Typed(Type::Set(element)) => (Nesting::Set, element),
        _ => return None,
    };
    let Type::Object(fields) = &**element else {
        return None;
    };
    let field = |(name, ty): (&String, &Type)| {
        let field = Attribute {
            sensitive: attribute.sensitive,
            write_only: attribute.write_only,
            ..Attribute::new(ty.clone(), Presence::Optional)
        };
        (name.clone(), field)
    };
    let schema = Schema {
        attributes: fields.iter().map(field).collect(),
        deprecation: attribute.deprecation.clone(),
        ..Schema::default()
    };
    Some(Nested {
        schema,
        nesting,
        min_items: 0,
        max_items: None,
    })
}

impl Decoder<'_> {
    /// The value of an attribute that is written as these blocks, of which there is at least one.
    pub(super) fn as_blocks(
        &mut self,
        scope: &Scope,
        written: &[&Block],
        attribute: &Attribute,
        parent: Option<Span>,
    ) -> Outcome<Value> {
        let kind = written[0].generated_kind();
        let Some(nested) = schema(attribute) else {
            return Err(kind.is_an_argument().into());
        };
        if attribute.presence == Presence::Computed {
            return Err(kind.is_computed().into());
        }
        let mut blocks = Blocks::default();
        for block in written {
            self.block(scope, block, &nested, &mut blocks);
        }
        if blocks.unknown || !blocks.items.is_empty() {
            let value = assemble(&kind.text, blocks, &nested, parent)?;
            let wrong = |error: purlin_model::ConvertError| {
                let message = format!("unsuitable {:?} blocks: {}", kind.text, error.message);
                Fault::new("wrong_type", kind.span, message).into()
            };
            value.convert(&attribute.implied_type()).map_err(wrong)
        } else if attribute.presence == Presence::Required {
            Err(missing_argument(&kind.text, parent).into())
        } else {
            Ok(Value::null(attribute.implied_type()))
        }
    }
}
