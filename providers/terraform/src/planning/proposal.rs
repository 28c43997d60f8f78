//! The proposed state: the configuration, with what the provider computed last time filled in.

use crate::schema::{Attribute, Block, Nested};
use crate::tfplugin::Nesting;
use crate::value::{Place, Type, Value};

pub fn propose(block: &Block, prior: &Value, config: &Value) -> Value {
    if prior.is_null() {
        return config.clone();
    }
    config.map_children(|place, config| {
        let Place::Name(name) = place else {
            return config.clone();
        };
        let prior = prior.get(name);
        match (block.attributes.get(name), block.nested(name)) {
            (Some(attribute), _) if attribute.computed && config.is_null() => {
                match was_configured(attribute, prior) {
                    true => config.clone(),
                    false => prior.clone(),
                }
            }
            (_, Some(nested)) => propose_nested(nested, prior, config),
            _ => config.clone(),
        }
    })
}

fn propose_nested(nested: &Nested, prior: &Value, config: &Value) -> Value {
    let block = &nested.block;
    if nested.is_single() {
        return propose(block, prior, config);
    }
    let mut unused = Vec::from_iter(prior.items().unwrap_or_default());
    config.map_children(|place, config| {
        let partner = match nested.nesting {
            Nesting::Set => (unused
                .iter()
                .position(|prior| stems_from(block, prior, config)))
            .map(|position| unused.remove(position)),
            _ => prior.child(place),
        };
        partner.map_or_else(|| config.clone(), |prior| propose(block, prior, config))
    })
}

/// Whether nested attributes hold something that only the configuration can have put there.
fn was_configured(attribute: &Attribute, prior: &Value) -> bool {
    fn holds_input(attribute: &Attribute, value: &Value) -> bool {
        let Some(nested) = &attribute.nested else {
            return false;
        };
        nested.objects(value).into_iter().any(|object| {
            nested.block.attributes.iter().any(|(name, inner)| {
                let field = object.get(name);
                !field.is_null() && (!inner.computed || holds_input(inner, field))
            })
        })
    }
    attribute.optional && holds_input(attribute, prior)
}

/// Whether `prior` could be `config` with its computed attributes filled in.
fn stems_from(block: &Block, prior: &Value, config: &Value) -> bool {
    let field_fits = |(name, prior): (&String, &Value)| {
        let Some(config) = config.child(Place::Name(name)) else {
            return false;
        };
        match block.nested(name) {
            _ if prior == config => true,
            // The elements of two sets cannot be paired.
            _ if matches!(block.ty.field(name), Some(Type::Set(_))) => false,
            Some(nested) if nested.is_single() => stems_from(&nested.block, prior, config),
            Some(nested) => prior.children().all(|(place, prior)| {
                (config.child(place)).is_some_and(|config| stems_from(&nested.block, prior, config))
            }),
            None => config.is_null() && block.attributes.get(name).is_some_and(|a| a.computed),
        }
    };
    prior.fields().into_iter().flatten().all(field_fits)
}
