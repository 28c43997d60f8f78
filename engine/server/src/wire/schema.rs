//! What a provider says about itself and its types.

use std::collections::BTreeMap;

use purlin_model::function::{Parameter, Signature};
use purlin_model::provider::Description;
use purlin_model::schema::{Host, Reference, Traits, TypeSchema};
use purlin_model::{Attribute, BlockKind, Nested, Nesting, Presence, Schema, Shape};
use purlin_proto::v1 as pb;

use super::value::{Room, decode_type};
use super::{Decoded, Malformed, enumeration, non_empty, required};

pub fn type_kind(kind: BlockKind) -> pb::TypeKind {
    match kind {
        BlockKind::Resource => pb::TypeKind::Resource,
        BlockKind::Action => pb::TypeKind::Action,
        BlockKind::Data => pb::TypeKind::Data,
        BlockKind::Task => pb::TypeKind::Task,
        BlockKind::Ephemeral => pb::TypeKind::Ephemeral,
    }
}

pub fn type_name(kind: BlockKind, name: &str) -> pb::TypeName {
    pb::TypeName {
        kind: type_kind(kind).into(),
        name: name.to_owned(),
    }
}

/// `None` for the kinds that this engine has no block for. A provider may offer those too.
fn block_type(name: pb::TypeName) -> Decoded<Option<(BlockKind, String)>> {
    let kind = match pb::TypeKind::try_from(name.kind) {
        Ok(pb::TypeKind::Resource) => BlockKind::Resource,
        Ok(pb::TypeKind::Action) => BlockKind::Action,
        Ok(pb::TypeKind::Data) => BlockKind::Data,
        Ok(pb::TypeKind::Task) => BlockKind::Task,
        Ok(pb::TypeKind::Ephemeral) => BlockKind::Ephemeral,
        Ok(pb::TypeKind::Unspecified) => return required(None, "TypeName.kind"),
        _ => return Ok(None),
    };
    let name = required(non_empty(name.name), "TypeName.name")?;
    Ok(Some((kind, name)))
}

pub fn description(provider: Option<pb::ProviderSchema>) -> Decoded<Description> {
    let provider = required(provider, "GetSchemaResponse.provider")?;
    let types = provider.types.into_iter().map(block_type);
    Ok(Description {
        version: provider.version,
        config: schema(provider.config.unwrap_or_default(), Room::FULL)
            .map_err(|problem| problem.within("the provider block"))?,
        types: types
            .filter_map(Result::transpose)
            .collect::<Decoded<_>>()?,
    })
}

pub fn type_schemas(sent: Vec<pb::TypeSchema>) -> Decoded<Vec<TypeSchema>> {
    let mut schemas = BTreeMap::new();
    for sent in sent {
        let Some((kind, name)) = block_type(required(sent.r#type, "TypeSchema.type")?)? else {
            continue;
        };
        let decoded = TypeSchema {
            kind,
            schema: required(sent.schema, "TypeSchema.schema")
                .and_then(|sent| schema(sent, Room::FULL))
                .map_err(|problem| problem.within(&name))?,
            version: sent.version,
            traits: Traits {
                action: super::action::scope(sent.action.unwrap_or_default()),
                dynamic_parts: (sent.dynamic_parts)
                    .map(|sent| decode_type(sent, Room::FULL))
                    .transpose()?,
                ..traits(sent.lifecycle.unwrap_or_default())
            },
            name: name.clone(),
        };
        super::action::check_target(&decoded).map_err(|problem| problem.within(&name))?;
        check_names(&decoded).map_err(|problem| problem.within(&name))?;
        if let Some(first) = schemas.insert((kind, name), decoded) {
            return Err(Malformed(format!("{} is described twice", first.name)));
        }
    }
    Ok(schemas.into_values().collect())
}

pub fn signature(sent: Option<pb::Signature>) -> Decoded<Signature> {
    let sent = required(sent, "TypeSchema.signature")?;
    let ty = |sent, field| decode_type(required(sent, field)?, Room::FULL);
    let parameter = |sent: pb::Parameter| {
        Ok(Parameter {
            ty: ty(sent.r#type, "Parameter.type")?,
            name: sent.name,
            allow_null: sent.allow_null,
            allow_unknown: sent.allow_unknown,
        })
    };
    Ok(Signature {
        parameters: sent
            .parameters
            .into_iter()
            .map(parameter)
            .collect::<Decoded<_>>()?,
        variadic: sent.variadic.map(parameter).transpose()?,
        result: ty(sent.result, "Signature.result")?,
    })
}

fn traits(lifecycle: pb::Lifecycle) -> Traits {
    Traits {
        read: lifecycle.read,
        read_by_locator: false,
        instant: false,
        diff: lifecycle.diff,
        precreate: lifecycle.precreate,
        diff_creates: lifecycle.diff_creates,
        diff_deletes: lifecycle.diff_deletes,
        stable_attributes: lifecycle.stable_attributes.into_iter().collect(),
        replace_triggers: lifecycle.replace_triggers.into_iter().collect(),
        delete_first: lifecycle.delete_first,
        create_not_repeatable: lifecycle.create_not_repeatable,
        has_local_mode: lifecycle.has_local_mode,
        aliases: lifecycle.aliases.into_iter().collect(),
        own_timeouts: lifecycle.own_timeouts,
        unmarked: lifecycle.unmarked,
        own_ignore_changes: lifecycle.own_ignore_changes,
        abandons_failed_work: lifecycle.abandons_failed_work,
        read_before_delete: lifecycle.read_before_delete,
        tolerates_stale_fields: lifecycle.tolerates_stale_fields,
        hooks: lifecycle
            .hooks
            .into_iter()
            .map(super::action::hook)
            .collect(),
        diffs_unconfigured: lifecycle.diffs_unconfigured,
        write_only_needs_version: lifecycle.write_only_needs_version,
        dynamic_parts: None,
        action: Default::default(),
        natural_key: lifecycle.natural_key.into_iter().collect(),
        stateless: lifecycle.stateless,
        read_only: lifecycle.read_only,
        references: Vec::from_iter(lifecycle.references.into_iter().map(|sent| Reference {
            input: sent.input,
            target_type: sent.target_type,
            spellings: sent.spellings.into_iter().collect(),
        })),
        host: lifecycle.host.map(|sent| Host {
            source: sent.source,
            git_ref: sent.r#ref,
            clone_url: sent.clone_url,
            revision: sent.revision,
        }),
    }
}

/// A misspelt key would never match, and so would never keep an object from being deleted.
fn check_names(TypeSchema { schema, traits, .. }: &TypeSchema) -> Decoded<()> {
    let of_host =
        (traits.host.iter()).flat_map(|h| [&h.source, &h.git_ref, &h.clone_url, &h.revision]);
    let mut named = (traits.natural_key.iter())
        .chain(traits.references.iter().map(|reference| &reference.input))
        .chain(of_host);
    match named.find(|name| !schema.attributes.contains_key(*name)) {
        Some(name) => Err(Malformed(format!(
            "its lifecycle names {name:?}, which is no attribute"
        ))),
        None => Ok(()),
    }
}

fn schema(sent: pb::Schema, room: Room) -> Decoded<Schema> {
    let room = room.deeper()?;
    let mut schema = Schema {
        deprecation: non_empty(sent.deprecation),
        ..Schema::default()
    };
    for (name, sent) in sent.attributes {
        let attribute = attribute(sent, room).map_err(|problem| problem.within(&name))?;
        schema.attributes.insert(name, attribute);
    }
    for (name, sent) in sent.blocks {
        if schema.attributes.contains_key(&name) {
            return Err(Malformed(format!("{name} is an attribute and a block")));
        }
        let block = nested(sent, room).map_err(|problem| problem.within(&name))?;
        schema.blocks.insert(name, block);
    }
    Ok(schema)
}

fn attribute(sent: pb::Attribute, room: Room) -> Decoded<Attribute> {
    // One that a later version added reads as optional, and Validate has the last word.
    let presence = sent.presence();
    Ok(Attribute {
        shape: match required(sent.shape, "Attribute.shape")? {
            pb::attribute::Shape::Type(ty) => Shape::Typed(decode_type(ty, room)?),
            pb::attribute::Shape::Nested(sent) => Shape::Nested(nested(sent, room)?),
        },
        presence: match presence {
            pb::Presence::Required => Presence::Required,
            pb::Presence::Optional | pb::Presence::Unspecified => Presence::Optional,
            pb::Presence::Computed => Presence::Computed,
            pb::Presence::OptionalComputed => Presence::OptionalComputed,
        },
        sensitive: sent.sensitive,
        write_only: sent.write_only,
        deprecation: non_empty(sent.deprecation),
    })
}

fn nested(sent: pb::Nested, room: Room) -> Decoded<Nested> {
    let max_items = (sent.max_items > 0).then_some(sent.max_items);
    if max_items.is_some_and(|max| max < sent.min_items) {
        return Err(Malformed::new("`min_items` is above `max_items`"));
    }
    Ok(Nested {
        schema: schema(sent.schema.unwrap_or_default(), room)?,
        nesting: match enumeration(sent.nesting, "Nesting")? {
            pb::Nesting::Single | pb::Nesting::Unspecified => Nesting::Single,
            pb::Nesting::Group => Nesting::Group,
            pb::Nesting::List => Nesting::List,
            pb::Nesting::Set => Nesting::Set,
            pb::Nesting::Map => Nesting::Map,
        },
        min_items: sent.min_items,
        max_items,
    })
}

#[cfg(test)]
mod tests {
    use purlin_model::Type;

    use super::*;

    fn resource(size: pb::Attribute) -> pb::TypeSchema {
        pb::TypeSchema {
            r#type: Some(type_name(BlockKind::Resource, "t_disk")),
            schema: Some(pb::Schema {
                attributes: [("size".into(), size)].into(),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    fn any(presence: i32) -> pb::Attribute {
        pb::Attribute {
            shape: Some(pb::attribute::Shape::Type(pb::Type::default())),
            presence,
            ..Default::default()
        }
    }

    #[test]
    fn defaults_apply_and_other_kinds_of_type_are_skipped() {
        let function = pb::TypeSchema {
            r#type: Some(pb::TypeName {
                kind: pb::TypeKind::Function.into(),
                name: "f".into(),
            }),
            ..Default::default()
        };
        let schemas = type_schemas(vec![function, resource(any(9))]).unwrap();
        let schemas: Vec<_> = schemas.into_iter().map(|s| s.schema).collect();
        assert_eq!(
            schemas,
            [Schema::of([("size", Type::Dynamic, Presence::Optional)])]
        );
    }

    #[test]
    fn a_faulty_schema_is_refused_with_the_place_of_the_fault() {
        let problem = |sent| type_schemas(sent).unwrap_err().to_string();
        assert_eq!(
            problem(vec![resource(pb::Attribute::default())]),
            "t_disk: size: `Attribute.shape` is missing"
        );
        assert_eq!(
            problem(vec![resource(any(0)); 2]),
            "t_disk is described twice"
        );
        assert!(description(None).is_err());
    }
}
