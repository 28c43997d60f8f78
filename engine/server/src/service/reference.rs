//! DescribeProvider: a provider's schemas, for people to read.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use purlin_model::{Diagnostic, Diagnostics, ProviderSource, nearest};
use purlin_packages::LockFile;
use purlin_proto::v1 as pb;

use super::Engine;
use crate::caller::Caller;
use crate::plugins::{Session, is_native};
use crate::wire::{diagnostic, request};

pub async fn describe(
    engine: &Engine,
    request: pb::DescribeProviderRequest,
) -> Result<pb::ProviderReference, Diagnostic> {
    let caller = request::caller(request.caller)?;
    let given = !request.program.is_empty();
    let program = given.then(|| caller.folder.join(OsStr::from_bytes(&request.program)));
    let source = match given {
        true => ProviderSource::parse(&request.name),
        false => resolve(&request.name, &caller)?,
    };
    let session = engine.host.session(caller);
    let described = schemas(&session, &source, program.as_deref(), &request.types).await;
    session.close().await;
    Ok(described.unwrap_or_else(|errors| pb::ProviderReference {
        diagnostics: errors.iter().map(diagnostic::encode).collect(),
        ..Default::default()
    }))
}

/// A bare name that no native provider has is the last part of a source in the lock file.
fn resolve(name: &str, caller: &Caller) -> Result<ProviderSource, Diagnostic> {
    let given = ProviderSource::parse(name);
    if given.is_built_in() {
        let summary = format!("{name:?} is built into the engine, and has no reference to print");
        return Err(Diagnostic::error("built_in_provider", summary));
    }
    let Some(implied) = given.implied().filter(|_| !is_native(&given, caller)) else {
        return Ok(given);
    };
    let locked = LockFile::read(&caller.folder)?.providers.into_keys();
    let mut namesakes = locked.filter(|source| source.name() == given.name());
    match (namesakes.next(), namesakes.next()) {
        (Some(first), Some(second)) => {
            let summary = format!("{name:?} could be {first} or {second}");
            Err(Diagnostic::error("ambiguous_provider", summary)
                .with_help("Give the whole source."))
        }
        (only, _) => Ok(only.unwrap_or(implied)),
    }
}

async fn schemas(
    session: &Session,
    source: &ProviderSource,
    program: Option<&Path>,
    wanted: &[String],
) -> Result<pb::ProviderReference, Diagnostics> {
    let provider = session
        .raw_schemas(source, program, Vec::new())
        .await?
        .provider;
    let mut names = provider
        .iter()
        .flat_map(|it| it.types.clone())
        .collect::<Vec<_>>();
    if let Some(unknown) = wanted
        .iter()
        .find(|it| names.iter().all(|of| of.name != **it))
    {
        let help = match nearest(unknown, names.iter().map(|of| of.name.as_str())) {
            Some(similar) => format!("Did you mean {similar:?}?"),
            None => "Name no type to see them all.".to_owned(),
        };
        let summary = format!("the provider {source} has no type {unknown:?}");
        return Err(Diagnostic::error("unknown_type", summary)
            .with_help(help)
            .into());
    }
    names.retain(|of| wanted.is_empty() || wanted.contains(&of.name));
    let mut types = session.raw_schemas(source, program, names).await?.types;
    // A provider may send more than it was asked for.
    let key = |of: &pb::TypeSchema| of.r#type.clone().map(|of| (of.kind, of.name));
    types.retain(|of| key(of).is_some_and(|(_, name)| wanted.is_empty() || wanted.contains(&name)));
    types.sort_by_cached_key(key);
    Ok(pb::ProviderReference {
        diagnostics: Vec::new(),
        source: source.to_string(),
        provider,
        types,
    })
}
