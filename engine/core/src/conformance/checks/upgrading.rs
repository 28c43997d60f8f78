//! The rule about a provider's releases.

use purlin_model::row::Origin;
use purlin_model::schema::TypeSchema;
use purlin_model::{BlockKind, Diagnostics, Type, Value};

use super::{Check, Unmet, applies_if, broken, look, one_object, require, settled};
use crate::blocks::Blocks;
use crate::conformance::Kit;
use crate::conformance::samples::{Inputs, Sample};
use crate::conformance::transcript::{self, reply};
use crate::conformance::trial::Trial;
use crate::session::{Session, Types, misfit};

pub async fn upgrade<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let present = &sample.create.target;
    let Some(previous) = kit.previous else {
        applies_if(
            present.schema.version > 0,
            "the schema's version is still 0",
        )?;
        return Err(Unmet::NotChecked(
            "give an earlier release with -previous".into(),
        ));
    };
    let provider = previous.provider(kit.provider).await?;
    let earlier = provider
        .schema(BlockKind::Resource, &present.schema.name)
        .await?;
    let earlier = earlier.ok_or(Unmet::NotApplicable("the previous release lacks the type"))?;
    versioned(&earlier, &present.schema)?;
    let old = trial
        .create(&earlier_inputs(previous, sample).await?)
        .await?;
    let (origin, stored) = (&old.generation.origin, &old.generation.declared.inputs);
    let mut new = old.wanting(&sample.create);
    new.generation.origin = Origin::clone(&present.origin);
    if origin.schema_version < present.schema.version {
        let converted = (new.endpoint()?)
            .convert(origin, stored, old.object(), true)
            .await;
        let said = reply(&converted, |(inputs, object)| {
            let object = object.iter().map(|object| transcript::object(&new, object));
            let inputs = transcript::fields(&new, inputs);
            format!("inputs {inputs}, state {}", String::from_iter(object))
        });
        let from = format!(", from version {}", origin.schema_version);
        trial.transcript.call("Upgrade", &new, &from, &said);
        let (inputs, object) = converted?;
        new.generation.declared.inputs = inputs;
        object
            .into_iter()
            .for_each(|object| new.generation.set_object(object));
    }
    // A release may add attributes, which the first read fills in.
    if let Some(seen) = look(trial, &new).await? {
        one_object(&old, Some(&seen.object), "Read found another object")?;
        new = new.with_state(seen.object);
    }
    settled(trial, &new).await?;
    trial.remove(&new).await?;
    trial.forget(&old);
    Ok(())
}

/// Compares the schemas whole, since a sample need not set every field.
fn versioned(earlier: &TypeSchema, present: &TypeSchema) -> Check {
    require(
        earlier.version <= present.version,
        "the previous release has a newer schema",
    )?;
    if earlier.version < present.version || present.traits.tolerates_stale_fields {
        return Ok(());
    }
    let fullest = (earlier.schema).without_write_only(&specimen(&earlier.schema.implied_type()));
    match misfit(&present.schema, &fullest, Types::MustMatch) {
        Some(name) => broken(format!(
            "`{name}` was renamed, removed or reshaped, and the schema's version is still {}",
            present.version
        )),
        None => Ok(()),
    }
}

/// A value in which nothing is null or empty.
fn specimen(ty: &Type) -> Value {
    match ty {
        Type::Bool => true.into(),
        Type::Number => 1.into(),
        Type::String | Type::Dynamic => "a".into(),
        Type::List(element) | Type::Set(element) => Value::tuple([specimen(element)]),
        Type::Tuple(elements) => Value::tuple(elements.iter().map(specimen)),
        Type::Map(element) => Value::object([("a", specimen(element))]),
        Type::Object(fields) => {
            Value::object(fields.iter().map(|(name, ty)| (name.clone(), specimen(ty))))
        }
    }
}

/// The create sample, as the previous release reads it.
async fn earlier_inputs<'a>(previous: &'a Session<'a>, sample: &Sample<'a>) -> Check<Inputs<'a>> {
    let address = &sample.create.address.resource;
    if previous.config.resource(address).is_none() {
        let reason = format!("the previous samples lack {address}");
        return Err(Unmet::NotChecked(reason));
    }
    let unusable = |errors: Diagnostics| {
        let cause = errors.first_error().map(|error| error.summary.as_str());
        Unmet::Broken(format!(
            "the previous release cannot use the sample: {}\n\
             Give it samples of its own with -previous-samples",
            cause.unwrap_or_default()
        ))
    };
    let (blocks, errors) = Blocks::load(previous).await;
    let block = blocks.get(address).ok_or(errors)?;
    Inputs::of(previous, block).await.map_err(unusable)
}
