//! `provider docs`. The engine asks the provider, and needs no state to.

use std::path::Path;

use purlin_packages::{EXECUTABLE_PREFIX, MANIFEST_FILE, Manifest};
use purlin_proto::v1::DescribeProviderRequest;

use crate::commands::context::Context;
use crate::engine::Engine;
use crate::exit::Exit;
use crate::failure::{Result, is_error};
use crate::render::reference;

pub async fn docs(context: &Context, name: String, types: Vec<String>) -> Result<Exit> {
    let (caller, whole) = (context.scope.caller.clone(), types.is_empty());
    let (name, program) = match provider_at(&name)? {
        Some(own_name) => (own_name, name.into_bytes()),
        None => (name, Vec::new()),
    };
    let request = DescribeProviderRequest {
        caller,
        name,
        types,
        program,
    };
    let mut engine = Engine::join(None, &context.console).await?;
    let described = engine.client.describe_provider(request).await?.into_inner();
    context.console.diagnostics(&described.diagnostics);
    if described.diagnostics.iter().any(is_error) {
        return Ok(Exit::Failed);
    }
    context.console.data(&reference::page(&described, whole));
    Ok(Exit::Success)
}

/// The provider's name, if `given` is the path of one. A bare word is always a name.
fn provider_at(given: &str) -> Result<Option<String>> {
    let Some((_, file)) = given.rsplit_once('/') else {
        return Ok(None);
    };
    let path = Path::new(given);
    if path.join(MANIFEST_FILE).is_file() {
        return Ok(Some(Manifest::read(path)?.name));
    }
    let name = file.strip_prefix(EXECUTABLE_PREFIX);
    Ok(name.or(path.is_file().then_some(file)).map(str::to_owned))
}
