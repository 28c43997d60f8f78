//! Turns `count` and `for_each` into instance keys.

use purlin_model::{InstanceKey, Kind, Number, Type, Value};

use super::Evaluation;
use super::instances::Keys;
use crate::config::Repetition;
use crate::eval::{noun, require};
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::limits::MAX_INSTANCES;
use crate::reference::instance_key;

impl Evaluation<'_> {
    /// The block's keys, if they are known.
    pub(super) fn keys(&self, at: usize) -> Outcome<Option<Keys>> {
        let block = &self.config.resources()[at];
        let keys = match &block.repetition {
            Repetition::Single => Some(vec![None]),
            Repetition::Count(expr) => count(&self.repetition(at)?, expr.span)?,
            Repetition::ForEach(expr) => for_each(&self.repetition(at)?, expr.span)?,
        };
        let absent = |key: &Option<InstanceKey>| {
            key.is_some()
                && keys
                    .as_ref()
                    .is_some_and(|keys| keys.binary_search(key).is_err())
        };
        let strays = block
            .bindings
            .iter()
            .filter(|binding| absent(&binding.key))
            .map(|binding| {
                let message = format!(
                    "{} does not exist",
                    block.address.instance(binding.key.clone())
                );
                Fault::new("undeclared_reference", binding.target, message)
                    .help("Correct the key, or drop it to bind every instance.")
            });
        strays.collect::<Faults>().or(keys)
    }
}

fn too_many(span: Span) -> Faults {
    Fault::new(
        "too_many_instances",
        span,
        "this gives more than 1,000,000 instances",
    )
    .help("Split the stack.")
    .into()
}

fn count(value: &Value, span: Span) -> Outcome<Option<Keys>> {
    let value = require(value, &Type::Number, span, "count")?;
    let Some(number) = value.as_number() else {
        return Ok(None);
    };
    if *number > Number::from(MAX_INSTANCES as i64) {
        return Err(too_many(span));
    }
    let count = number.as_i64().and_then(|count| u64::try_from(count).ok());
    let count = count.ok_or_else(|| {
        Fault::new(
            "invalid_count",
            span,
            "count must be a whole number, zero or more",
        )
    })?;
    Ok(Some(
        (0..count)
            .map(|index| Some(InstanceKey::Index(index)))
            .collect(),
    ))
}

fn for_each(value: &Value, span: Span) -> Outcome<Option<Keys>> {
    let invalid = |message: String, help: &str| {
        Faults::from(Fault::new("invalid_for_each", span, message).help(help))
    };
    if !value.marks().is_empty() {
        let help =
            "Its keys would appear in addresses. Use keys that are not secret, or nonsensitive().";
        return Err(invalid(
            "for_each cannot be a sensitive value".to_owned(),
            help,
        ));
    } else if value.length().is_some_and(|length| length > MAX_INSTANCES) {
        return Err(too_many(span));
    }
    match value.kind() {
        Kind::Unknown(Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_), _) => Ok(None),
        Kind::Set(Type::String | Type::Dynamic, _) if !value.is_wholly_known() => Ok(None),
        Kind::Set(_, items) => {
            let keys = items.iter().map(|item| match item.as_str() {
                Some(_) => Ok(instance_key(item)),
                None => Err(invalid(
                    format!("a set in for_each must hold strings, not {}", noun(item)),
                    "Convert its elements, or use a map.",
                )),
            });
            keys.collect::<Outcome<_>>().map(Some)
        }
        Kind::Map(_, fields) | Kind::Object(fields) => Ok(Some(
            fields
                .keys()
                .map(|key| Some(InstanceKey::Key(key.as_str().into())))
                .collect(),
        )),
        _ => {
            let message = format!(
                "for_each must be a map or a set of strings, not {}",
                noun(value)
            );
            Err(invalid(
                message,
                "Use toset() on a list of strings, and {} for no instances.",
            ))
        }
    }
}
