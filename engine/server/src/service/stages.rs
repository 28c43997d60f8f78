//! Lists, makes and deletes stages. One that has no rows or outputs exists only as a setting of the store.

use std::collections::BTreeSet;

use purlin_model::access::Role;
use purlin_model::policy::User;
use purlin_model::store::Store;
use purlin_model::{Diagnostic, StageId};
use purlin_proto::v1 as pb;

use super::stacks::Purpose;
use super::{Engine, queries};
use crate::wire::request;

/// A setting's name is this and `STACK/STAGE`. Its value is `CREATED` or `DELETED`.
const SETTING: &str = "stage ";
const CREATED: &str = "created";
const DELETED: &str = "deleted";

pub async fn list(
    engine: &Engine,
    user: &User,
    scope: Option<pb::Scope>,
) -> Result<pb::ListStagesResponse, Diagnostic> {
    let store = engine.store()?;
    let with_state = BTreeSet::from_iter(store.stages().await?);
    let mut stages = &created(&**store).await? | &with_state;
    stages.retain(|id| user.may(Role::Viewer, Some(id)));
    if scope.is_some() {
        let (_, wanted) = queries::locate(engine, scope).await?;
        stages.retain(|id| id.stack == wanted.stack);
    }
    let encode = |id: StageId| pb::list_stages_response::Stage {
        has_state: with_state.contains(&id),
        stack: id.stack,
        stage: id.stage,
    };
    Ok(pb::ListStagesResponse {
        stages: stages.into_iter().map(encode).collect(),
    })
}

pub async fn create(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<pb::CreateStageResponse, Diagnostic> {
    let (state, scope) = (engine.state()?, request::scope(scope)?);
    let id = queries::stage_for(state, &scope, Purpose::Plan).await?;
    keep_listed(&*state.store, &id).await?;
    Ok(pb::CreateStageResponse {})
}

/// Until it is deleted.
pub async fn keep_listed(store: &dyn Store, id: &StageId) -> Result<(), Diagnostic> {
    Ok(store.put_setting(&setting(id), CREATED).await?)
}

pub async fn delete(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<pb::DeleteStageResponse, Diagnostic> {
    let (state, id) = queries::locate(engine, scope).await?;
    if let Some((contents, command)) = contents(&*state.store, &id).await? {
        let summary = format!("stage {:?} still has {contents}", id.stage);
        return Err(Diagnostic::error("stage_not_empty", summary)
            .with_help(format!("First run `purlin {command} -stage={}`.", id.stage)));
    }
    state.store.put_setting(&setting(&id), DELETED).await?;
    Ok(pb::DeleteStageResponse {})
}

/// Something that a stage holds, and the command that removes it.
async fn contents(
    store: &dyn Store,
    id: &StageId,
) -> Result<Option<(String, &'static str)>, Diagnostic> {
    if store.stages().await?.contains(id) {
        return Ok(Some(("resources or outputs".to_owned(), "destroy")));
    }
    let mut secrets = store.secrets(id).await?;
    secrets.retain(|_, secret| !secret.values.is_empty());
    let variables = store.hosting().environment(id).await?;
    let listed = |kind: &str, names: Vec<String>, command| {
        (!names.is_empty()).then(|| (format!("{kind}: {}", names.join(", ")), command))
    };
    let variables = variables.into_iter().map(|it| it.name).collect();
    Ok(
        listed("secrets", secrets.into_keys().collect(), "secret rm NAME").or(listed(
            "an environment",
            variables,
            "env rm NAME",
        )),
    )
}

pub async fn created(store: &dyn Store) -> Result<BTreeSet<StageId>, Diagnostic> {
    let settings = store.settings().await?;
    let created = settings.iter().filter_map(|(name, value)| {
        let (stack, stage) = name.strip_prefix(SETTING)?.split_once('/')?;
        (value == CREATED).then(|| StageId::new(stack, stage))
    });
    Ok(created.collect())
}

fn setting(id: &StageId) -> String {
    format!("{SETTING}{}/{}", id.stack, id.stage)
}
