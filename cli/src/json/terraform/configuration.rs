//! The `configuration` of a plan.

use std::collections::BTreeMap;

use purlin_proto::v1::{
    DeclaredBlock, DeclaredBody, DeclaredModule, DeclaredVariable, Expression, MetaArguments,
    ObjectChange, Overview,
};
use serde_json::{Map, Value as Json, json};

use super::{mode, sparse};
use crate::json::value::{plain, type_name};

/// Schema versions, by the address of a block.
type Versions<'a> = BTreeMap<&'a str, u64>;

pub fn of(overview: &Overview, changes: &[ObjectChange]) -> Json {
    let names = changes.iter().filter_map(|change| change.name.as_ref());
    let versions = names.filter_map(|n| Some((&*n.block.as_ref()?.address, n.schema_version)));
    let providers = overview.providers.iter().map(|provider| {
        let fields = json!({
            "name": provider.name,
            "full_name": provider.source,
            "alias": provider.alias,
            "version_constraint": provider.version_constraint,
            "module_address": provider.module,
            "expressions": provider.body.as_ref().map(body),
        });
        (&provider.key, sparse(fields))
    });
    let mut configuration = sparse(json!({ "provider_config": providers.collect::<Json>() }));
    let root = overview.root_module.as_ref();
    configuration["root_module"] = root.map(|root| module(root, &versions.collect())).into();
    configuration
}

fn module(declared: &DeclaredModule, versions: &Versions) -> Json {
    let outputs = declared.outputs.iter().map(|(name, output)| {
        let mut fields = sparse(json!({
            "sensitive": output.sensitive,
            "ephemeral": output.ephemeral,
            "description": output.description,
            "depends_on": output.depends_on,
        }));
        fields["expression"] = output.value.as_ref().map(expression).into();
        (name, fields)
    });
    let calls = declared.calls.iter().map(|(name, call)| {
        let optional = json!({
            "source": call.source,
            "version_constraint": call.version_constraint,
            "expressions": call.arguments.as_ref().map(body),
        });
        let mut fields = with_meta(optional, call.meta.as_ref());
        fields["module"] = call.module.as_ref().map(|m| module(m, versions)).into();
        (name, fields)
    });
    let variables = declared.variables.iter();
    let fields = [
        ("outputs", outputs.collect::<Json>()),
        (
            "resources",
            declared.blocks.iter().map(|b| block(b, versions)).collect(),
        ),
        ("module_calls", calls.collect()),
        (
            "variables",
            variables.map(|(name, v)| (name, variable(v))).collect(),
        ),
    ];
    sparse(Json::from_iter(fields))
}

fn block(block: &DeclaredBlock, versions: &Versions) -> Json {
    let name = block.name.clone().unwrap_or_default();
    let fields = json!({
        "address": block.local_address,
        "mode": mode(&name),
        "type": name.r#type,
        "name": name.name,
        "provider_config_key": block.provider_key,
        "expressions": block.body.as_ref().map(body),
        "schema_version": versions.get(&*name.address).unwrap_or(&0),
    });
    with_meta(fields, block.meta.as_ref())
}

fn with_meta(mut fields: Json, meta: Option<&MetaArguments>) -> Json {
    let Some(meta) = meta else {
        return sparse(fields);
    };
    fields["count_expression"] = meta.count.as_ref().map(expression).into();
    fields["for_each_expression"] = meta.for_each.as_ref().map(expression).into();
    fields["depends_on"] = meta.depends_on.clone().into();
    sparse(fields)
}

fn variable(variable: &DeclaredVariable) -> Json {
    let mut fields = sparse(json!({
        "type": variable.r#type.as_ref().map(type_name),
        "description": variable.description,
        "sensitive": variable.sensitive,
        "ephemeral": variable.ephemeral,
        "required": variable.default.is_none(),
    }));
    if let Some(default) = &variable.default {
        fields["default"] = plain(default, true);
    }
    fields
}

/// Nested blocks of one type make a list or, if they have labels, an object.
fn body(declared: &DeclaredBody) -> Json {
    let arguments = declared.arguments.iter();
    let mut fields: Map<_, _> = arguments.map(|(n, e)| (n.clone(), expression(e))).collect();
    for block in &declared.blocks {
        let (nested, label) = (block.body.as_ref().map(body).into(), block.labels.first());
        let empty = label.map_or(json!([]), |_| json!({}));
        match (fields.entry(&block.r#type).or_insert(empty), label) {
            (Json::Object(by_label), Some(label)) => drop(by_label.insert(label.clone(), nested)),
            (Json::Array(all), _) => all.push(nested),
            _ => {}
        }
    }
    fields.into()
}

fn expression(expression: &Expression) -> Json {
    let mut fields = sparse(json!({ "references": expression.references }));
    if let Some(constant) = &expression.constant {
        fields["constant_value"] = plain(constant, true);
    }
    fields
}
