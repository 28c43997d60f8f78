//! A configuration as it is written, for clients.

use std::collections::BTreeMap;

use purlin_lang::declared::{Body, Expression, Meta, Module, Provider};
use purlin_model::{BlockKind, ProviderAddress, ResourceAddress, Type};
use purlin_proto::v1 as pb;

use super::text_or_empty;
use super::value::{self, Sensitive, encode_type};

pub fn module(declared: Module) -> pb::DeclaredModule {
    let blocks = declared.blocks.into_iter().map(|block| pb::DeclaredBlock {
        name: Some(block_name(&block.address)),
        local_address: block.address.instance(None).logical_id().to_string(),
        provider_key: provider_key(&block.provider),
        body: Some(body(block.body)),
        meta: Some(meta(block.meta)),
    });
    pb::DeclaredModule {
        blocks: blocks.collect(),
        calls: each(declared.calls, |call| pb::DeclaredCall {
            source: call.source,
            version_constraint: call.version.unwrap_or_default(),
            arguments: Some(body(call.arguments)),
            meta: Some(meta(call.meta)),
            module: Some(module(call.module)),
        }),
        variables: each(declared.variables, |variable| pb::DeclaredVariable {
            r#type: (variable.ty != Type::Dynamic).then(|| encode_type(&variable.ty)),
            default: (variable.default).map(|v| value::encode(&v, Sensitive::Reveal)),
            description: variable.description,
            sensitive: variable.sensitive,
            ephemeral: variable.ephemeral,
        }),
        outputs: each(declared.outputs, |output| pb::DeclaredOutput {
            value: Some(expression(output.value)),
            description: output.description,
            sensitive: output.sensitive,
            ephemeral: output.ephemeral,
            depends_on: output.depends_on,
        }),
    }
}

pub fn provider(provider: Provider) -> pb::DeclaredProvider {
    let address = &provider.address;
    pb::DeclaredProvider {
        key: provider_key(address),
        module: address.module.to_string(),
        name: address.name.to_string(),
        alias: text_or_empty(address.alias.as_ref()),
        source: provider.source.to_string(),
        version_constraint: provider.version.unwrap_or_default(),
        body: Some(body(provider.body)),
    }
}

pub fn block_name(block: &ResourceAddress) -> pb::BlockName {
    pb::BlockName {
        address: block.to_string(),
        data: block.kind == BlockKind::Data,
        ephemeral: block.kind == BlockKind::Ephemeral,
        r#type: block.type_name.to_string(),
        name: block.name.to_string(),
    }
}

fn provider_key(address: &ProviderAddress) -> String {
    let local = ProviderAddress::new(&address.name, address.alias.as_deref());
    match address.module.names() {
        [] => local.to_string(),
        _ => format!("{}:{local}", address.module),
    }
}

fn meta(meta: Meta) -> pb::MetaArguments {
    pb::MetaArguments {
        count: meta.count.map(expression),
        for_each: meta.for_each.map(expression),
        depends_on: meta.depends_on,
    }
}

fn body(declared: Body) -> pb::DeclaredBody {
    let block = |(r#type, labels, nested)| pb::declared_body::Block {
        r#type,
        labels,
        body: Some(body(nested)),
    };
    pb::DeclaredBody {
        arguments: each(declared.arguments, expression),
        blocks: declared.blocks.into_iter().map(block).collect(),
    }
}

fn expression(expression: Expression) -> pb::Expression {
    pb::Expression {
        constant: (expression.constant).map(|v| value::encode(&v, Sensitive::Reveal)),
        references: expression.references,
    }
}

fn each<T, U>(map: BTreeMap<String, T>, encode: impl Fn(T) -> U) -> BTreeMap<String, U> {
    let encoded = map.into_iter().map(|(name, item)| (name, encode(item)));
    encoded.collect()
}
