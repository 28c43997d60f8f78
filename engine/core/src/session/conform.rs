//! Holds a provider's replies to its own schema and promises. No message shows a value.

use std::collections::BTreeSet;

use purlin_model::object::{Object, overlay};
use purlin_model::provider::{Converted, Planned, Stored};
use purlin_model::schema::TypeSchema;
use purlin_model::{Diagnostic, Diagnostics, Kind, KnownValue, Path, Schema, Step, Type, Value};

use super::restating::Secrecy;
use super::{Types, misfit};

pub(super) fn invalid_reply(schema: &TypeSchema, problem: impl Into<String>) -> Diagnostic {
    let summary = format!("the provider of {} sent an invalid reply", schema.name);
    Diagnostic::problem("provider_invalid_reply", summary)
        .with_detail(problem)
        .with_help("This is a bug in the provider. Report it to its authors.")
}

pub(super) fn field_type(schema: &Schema, name: &str) -> Option<Type> {
    match schema.attributes.get(name) {
        Some(attribute) => Some(attribute.implied_type()),
        None => schema.blocks.get(name).map(|block| block.implied_type()),
    }
}

/// The attributes that fit the schema, converted and marked. Each that does not is an error, and
/// the rest are kept, since they may be the only record of an object.
pub(super) fn attributes(schema: &TypeSchema, sent: &Value, errors: &mut Diagnostics) -> Value {
    let Some(fields) = sent.fields() else {
        errors.push(invalid_reply(schema, "The attributes are not an object."));
        return Value::empty_object();
    };
    let fitting = fields.iter().filter_map(|(name, value)| {
        let converted = match field_type(&schema.schema, name) {
            Some(ty) => value.convert(&ty).map_err(|error| error.message),
            None => Err("the schema has no such attribute".to_owned()),
        };
        converted
            .map(|value| (name.clone(), value.with_marks(sent.marks())))
            .map_err(|why| errors.push(invalid_reply(schema, format!("{name:?}: {why}."))))
            .ok()
    });
    let marked = schema.schema.mark_sensitive(&Value::object(fitting));
    schema.schema.without_write_only(&marked)
}

/// As [`attributes`], for a reply that must hold no unknowns.
pub(super) fn known(schema: &TypeSchema, sent: &Value, errors: &mut Diagnostics) -> KnownValue {
    if !sent.is_wholly_known() {
        errors.push(invalid_reply(schema, "An attribute is still unknown."));
    }
    KnownValue::omitting_unknowns(&attributes(schema, sent, errors))
}

pub(super) fn object(schema: &TypeSchema, sent: Object, errors: &mut Diagnostics) -> Object {
    Object {
        attributes: known(schema, &sent.attributes, errors),
        ..sent
    }
}

/// As [`object`], for the result of a change. An attribute that does not fit stays as it was
/// `before`, or the object might never be found again.
pub(super) fn changed(
    schema: &TypeSchema,
    sent: Object,
    before: Option<&Object>,
    errors: &mut Diagnostics,
) -> Object {
    let offered = sent.attributes.clone();
    let mut result = object(schema, sent, errors);
    if let Some(before) = before.filter(|_| errors.has_errors()) {
        let former = before.attributes.fields().into_iter().flatten();
        let former = former.filter(|(name, _)| {
            offered.attribute(name).is_some() && result.attributes.attribute(name).is_none()
        });
        let former = Value::object(former.map(|(name, value)| (name.clone(), value.clone())));
        result.attributes = KnownValue::omitting_unknowns(&overlay(&former, &result.attributes));
    }
    result
}

/// The inputs and object that an upgrade or a move made of `stored`.
pub(super) fn converted(
    schema: &TypeSchema,
    stored: Stored<'_>,
    sent: Converted,
    errors: &mut Diagnostics,
) -> (KnownValue, Option<Object>) {
    let inputs = sent.inputs.as_ref().unwrap_or(stored.inputs);
    let object = sent.object.or_else(|| stored.object.cloned());
    let attributes_of = |object: Option<&Object>| {
        object.map_or_else(Value::empty_object, |object| {
            object.attributes.clone().into()
        })
    };
    let attributes = attributes_of(object.as_ref());
    let mut sides = [inputs, &attributes].into_iter();
    if let Some(name) = sides.find_map(|side| misfit(&schema.schema, side, Types::MayDiffer)) {
        let problem = format!("It did not convert `{name}`, for which the schema has no place.");
        errors.push(invalid_reply(schema, problem));
    }
    let former = attributes_of(stored.object).with_marks_from(stored.inputs);
    let inputs = refit(&schema.schema, &inputs.with_marks_from(stored.inputs));
    let inputs = known(schema, &inputs, errors);
    let attributes = known(schema, &attributes.with_marks_from(&former), errors);
    let secrecy = Secrecy::of(
        &[(stored.inputs, &*inputs), (&former, &*attributes)],
        schema.traits.tolerates_stale_fields,
    );
    let marked = |value: &Value| KnownValue::omitting_unknowns(&secrecy.mark(value));
    let object = object.map(|object| Object {
        attributes: marked(&attributes),
        ..object
    });
    (marked(&inputs), object)
}

/// Gives stored inputs exactly the schema's fields: a newer provider may have added or dropped some.
pub(crate) fn refit(schema: &Schema, stored: &Value) -> Value {
    let names = schema.attributes.keys().chain(schema.blocks.keys());
    Value::object(names.map(|name| {
        let unset = || Value::null(field_type(schema, name).unwrap_or(Type::Dynamic));
        let value = stored.attribute(name).cloned().unwrap_or_else(unset);
        (name.clone(), value)
    }))
}

/// The first attribute of a result that is not what was planned for it.
pub(crate) fn broken_attribute<'p>(
    planned: Option<&'p Planned>,
    result: &Value,
) -> Option<&'p str> {
    let promised = planned.filter(|planned| !planned.approximate)?;
    let broken = promised
        .attributes
        .fields()?
        .iter()
        .find(|(name, promised)| {
            (result.attribute(name)).is_none_or(|actual| broken_promise(promised, actual).is_some())
        });
    broken.map(|(name, _)| name.as_str())
}

/// The first place where `actual` is not what `promised` already knew.
pub(crate) fn broken_promise(promised: &Value, actual: &Value) -> Option<Path> {
    let mut steps = steps_to_difference(promised, actual)?;
    steps.reverse();
    Some(steps.into_iter().collect())
}

/// Innermost first.
fn steps_to_difference(promised: &Value, actual: &Value) -> Option<Vec<Step>> {
    if promised.is_unknown() || promised.same_as(actual) {
        return None;
    }
    if let Kind::Set(_, elements) = promised.kind()
        && !promised.is_wholly_known()
    {
        return (!could_become(elements, actual)).then(Vec::new);
    }
    if promised.length().is_none() || promised.length() != actual.length() {
        return Some(Vec::new());
    }
    promised.steps().find_map(|(step, part)| {
        let mut steps = match actual.child(&step) {
            Some(actual) => steps_to_difference(part, actual)?,
            None => Vec::new(),
        };
        steps.push(step);
        // The keys inside a sensitive value are sensitive too.
        let hidden = promised.marks().sensitive || actual.marks().sensitive;
        Some(if hidden { Vec::new() } else { steps })
    })
}

/// Until its elements are known a set has no order, and it shrinks if two turn out to be equal.
fn could_become(promised: &[Value], actual: &Value) -> bool {
    let Some(elements) = actual.elements() else {
        return actual.is_unknown();
    };
    let held = BTreeSet::from_iter(elements.iter().map(Value::fingerprint));
    let mut known = promised.iter().filter(|element| element.is_wholly_known());
    elements.len() <= promised.len()
        && (!actual.is_wholly_known() || known.all(|element| held.contains(&element.fingerprint())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_set_with_an_unknown_still_promises_its_other_elements_and_its_greatest_length() {
        let set = |texts: &[&str]| Value::set(Type::String, texts.iter().map(|&text| text.into()));
        let promised = Value::set(Type::String, ["a".into(), Value::unknown(Type::String)]);
        for (actual, is_kept) in [
            (set(&["a"]), true),
            (set(&["a", "b"]), true),
            (promised.clone(), true),
            (set(&["b"]), false),
            (set(&["a", "b", "c"]), false),
            (Value::null(promised.ty()), false),
        ] {
            assert_eq!(
                broken_promise(&promised, &actual).is_none(),
                is_kept,
                "{actual}"
            );
        }
    }
}
