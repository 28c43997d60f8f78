//! Schemas, in the engine's terms.

use purlin_proto::v1::{self as pb, TypeKind};

use super::{Attribute, Block, Nested, Parameter, Signature, TypeSchema};
use crate::tfplugin::Nesting;
use crate::value::engine::encode_type;

pub fn name(kind: TypeKind, name: &str) -> pb::TypeName {
    pb::TypeName {
        kind: kind.into(),
        name: name.to_owned(),
    }
}

pub fn type_schema(kind: TypeKind, schema: &TypeSchema, plans_destroy: bool) -> pb::TypeSchema {
    let resource = kind == TypeKind::Resource;
    pb::TypeSchema {
        r#type: Some(name(kind, &schema.name)),
        schema: Some(block(&schema.block)),
        version: schema.version,
        lifecycle: Some(pb::Lifecycle {
            read: resource,
            diff: resource,
            diff_creates: resource,
            diff_deletes: resource && plans_destroy,
            delete_first: resource,
            create_not_repeatable: resource && !schema.known.repeatable,
            unmarked: resource,
            own_ignore_changes: resource,
            abandons_failed_work: resource,
            read_before_delete: resource,
            diffs_unconfigured: resource,
            write_only_needs_version: resource,
            tolerates_stale_fields: resource,
            own_timeouts: true,
            ..Default::default()
        }),
        dynamic_parts: schema.block.ty.dynamic_parts().as_ref().map(encode_type),
        ..Default::default()
    }
}

pub fn function(called: &str, signature: &Signature) -> pb::TypeSchema {
    let parameter = |parameter: &Parameter| pb::Parameter {
        name: parameter.name.clone(),
        r#type: Some(encode_type(&parameter.ty)),
        allow_null: parameter.allow_null,
        allow_unknown: parameter.allow_unknown,
    };
    pb::TypeSchema {
        r#type: Some(name(TypeKind::Function, called)),
        signature: Some(pb::Signature {
            parameters: signature.parameters.iter().map(parameter).collect(),
            variadic: signature.variadic.as_ref().map(parameter),
            result: Some(encode_type(&signature.result)),
            description: signature.summary.clone(),
        }),
        ..Default::default()
    }
}

/// Deprecations are left out, since providers warn of them when they validate.
pub fn block(block: &Block) -> pb::Schema {
    pb::Schema {
        attributes: (block
            .attributes
            .iter()
            .map(|(n, a)| (n.clone(), attribute(a))))
        .collect(),
        blocks: block
            .blocks
            .iter()
            .map(|(n, b)| (n.clone(), nested(b)))
            .collect(),
        description: block.description.clone(),
        ..Default::default()
    }
}

fn attribute(attribute: &Attribute) -> pb::Attribute {
    let presence = match (attribute.required, attribute.optional, attribute.computed) {
        (true, ..) => pb::Presence::Required,
        (_, true, true) => pb::Presence::OptionalComputed,
        (_, false, true) => pb::Presence::Computed,
        (_, _, false) => pb::Presence::Optional,
    };
    pb::Attribute {
        shape: Some(match &attribute.nested {
            Some(objects) => pb::attribute::Shape::Nested(nested(objects)),
            None => pb::attribute::Shape::Type(encode_type(&attribute.ty)),
        }),
        presence: presence.into(),
        sensitive: attribute.sensitive,
        write_only: attribute.write_only,
        description: attribute.description.clone(),
        ..Default::default()
    }
}

fn nested(nested: &Nested) -> pb::Nested {
    let nesting = match nested.nesting {
        Nesting::Single | Nesting::Invalid => pb::Nesting::Single,
        Nesting::Group => pb::Nesting::Group,
        Nesting::List => pb::Nesting::List,
        Nesting::Set => pb::Nesting::Set,
        Nesting::Map => pb::Nesting::Map,
    };
    pb::Nested {
        schema: Some(block(&nested.block)),
        nesting: nesting.into(),
        min_items: nested.min_items,
        max_items: nested.max_items,
    }
}
