//! SetSecret, ListSecrets and RemoveSecret.

use purlin_model::Diagnostic;
use purlin_model::policy::User;
use purlin_proto::v1 as pb;

use super::stacks::Purpose;
use super::{Engine, governing, queries, stages};
use crate::wire::request;

pub async fn set(
    engine: &Engine,
    user: &User,
    request: pb::SetSecretRequest,
) -> Result<pb::SetSecretResponse, Diagnostic> {
    // A stack with no name must keep the one that its secret is stored under.
    let scope = request::scope(request.scope)?;
    let stage = queries::stage_for(engine.state()?, &scope, Purpose::Plan).await?;
    let set = governing::of(engine, user)?.set_secret(stage.clone(), request.name, &request.value);
    let version = set.await?;
    stages::keep_listed(&**engine.store()?, &stage).await?;
    Ok(pb::SetSecretResponse { version })
}

pub async fn list(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<pb::ListSecretsResponse, Diagnostic> {
    let (state, stage) = queries::locate(engine, scope).await?;
    let all = state.store.secrets(&stage).await?.into_iter();
    let secrets = all
        .filter(|(_, secret)| !secret.values.is_empty())
        .map(|(name, secret)| pb::SecretSummary {
            name,
            version: secret.version,
            changed_by: secret.changed_by,
            changed_at_unix_ms: secret.changed_at.0,
        });
    Ok(pb::ListSecretsResponse {
        secrets: secrets.collect(),
    })
}

pub async fn remove(
    engine: &Engine,
    user: &User,
    request: pb::RemoveSecretRequest,
) -> Result<pb::RemoveSecretResponse, Diagnostic> {
    let (_, stage) = queries::locate(engine, request.scope).await?;
    governing::of(engine, user)?
        .remove_secret(stage, request.name)
        .await?;
    Ok(pb::RemoveSecretResponse {})
}
