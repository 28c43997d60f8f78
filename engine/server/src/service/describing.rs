//! Describe: what a configuration declares.

use std::collections::BTreeSet;

use purlin_lang::{MissingVariable, ResourceBlock};
use purlin_model::{Diagnostic, ResourceAddress};
use purlin_proto::v1::{self as pb, describe_response as described};

use super::configuration::Configuration;
use crate::wire::{diagnostic, request};

pub fn describe(request: pb::DescribeRequest) -> Result<pb::DescribeResponse, Diagnostic> {
    let scope = request::scope(request.scope)?;
    let inputs = request::variables(request.variables, &scope.caller)?;
    let mut loaded = Configuration::from_disk(&scope.caller);
    let (_, found) = purlin_lang::resolve_variables(&loaded.config, &loaded.files, &inputs);
    loaded.diagnostics.extend(found);
    loaded.diagnostics.retain(|d| d.code != "missing_variable");
    let missing = purlin_lang::missing_variables(&loaded.config, &loaded.files, &inputs);
    Ok(pb::DescribeResponse {
        diagnostics: loaded.diagnostics.iter().map(diagnostic::encode).collect(),
        missing_variables: missing.into_iter().map(missing_variable).collect(),
        blocks: loaded.config.resources().iter().map(block).collect(),
    })
}

fn missing_variable(variable: MissingVariable) -> described::MissingVariable {
    described::MissingVariable {
        name: variable.name,
        description: variable.description,
        secret: variable.secret,
    }
}

fn block(block: &ResourceBlock) -> described::Block {
    let texts = |set: &BTreeSet<ResourceAddress>| set.iter().map(ToString::to_string).collect();
    described::Block {
        address: block.address.to_string(),
        dependencies: texts(&block.dependencies),
        binding_dependencies: texts(&block.binding_dependencies),
    }
}
