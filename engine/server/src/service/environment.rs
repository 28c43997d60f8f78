//! SetEnvironment, RemoveEnvironment and ListEnvironment.

use purlin_core::Clock;
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::hosting::{Phase, Variable};
use purlin_model::policy::User;
use purlin_model::secret::{MAX_SECRET_BYTES, SecretText};
use purlin_model::{Diagnostic, StageId};
use purlin_proto::v1 as pb;

use super::{Engine, queries, stages};
use crate::hosting::environment::check_name;
use crate::system::{System, random_suffix};
use crate::wire;

/// Well within what any system lets a process start with.
const MAX_STAGE_BYTES: usize = 256 << 10;

pub async fn set(
    engine: &Engine,
    user: &User,
    request: pb::SetEnvironmentRequest,
) -> Result<pb::SetEnvironmentResponse, Diagnostic> {
    engine.hosting()?;
    let (state, stage) = queries::locate(engine, request.scope).await?;
    let (store, name, at) = (state.store.hosting(), request.name, System.now());
    check_name(&name)?;
    let phase = decode_phase(request.phase)?;
    let value = text(&wire::required(request.value, "value")?)?;
    let mut others = store.environment(&stage).await?;
    others.retain(|other| (&other.name, other.phase) != (&name, phase));
    let sizes = others.iter().map(|it| it.name.len() + it.value.0.len());
    if sizes.sum::<usize>() + name.len() + value.len() > MAX_STAGE_BYTES {
        let summary = "a stage's environment may hold 256 KiB in all";
        return Err(Diagnostic::error("limit_exceeded", summary).with_help("Remove a variable."));
    }
    let variable = Variable {
        name: name.clone(),
        phase,
        value: SecretText(value),
        revision: random_suffix(),
        changed_by: user.id.clone(),
        changed_at: at,
    };
    let entry = entry(Act::EnvSet, user, &stage, &name, phase);
    store.set_variable(&stage, variable, entry).await?;
    stages::keep_listed(&*state.store, &stage).await?;
    Ok(pb::SetEnvironmentResponse {})
}

pub async fn remove(
    engine: &Engine,
    user: &User,
    request: pb::RemoveEnvironmentRequest,
) -> Result<pb::RemoveEnvironmentResponse, Diagnostic> {
    engine.hosting()?;
    let (state, stage) = queries::locate(engine, request.scope).await?;
    let (store, name) = (state.store.hosting(), request.name);
    check_name(&name)?;
    let phase = decode_phase(request.phase)?;
    let entry = entry(Act::EnvRemoved, user, &stage, &name, phase);
    if store.remove_variable(&stage, &name, phase, entry).await? {
        return Ok(pb::RemoveEnvironmentResponse {});
    }
    let summary = format!("{name} is not set for that phase");
    Err(Diagnostic::error("environment_variable_not_found", summary)
        .with_help("`purlin env list` shows each variable, and any -phase that it has."))
}

fn decode_phase(number: i32) -> wire::Decoded<Option<Phase>> {
    Ok(match wire::enumeration(number, "RunPhase")? {
        pb::RunPhase::Unspecified => None,
        pb::RunPhase::Plan => Some(Phase::Plan),
        pb::RunPhase::Apply => Some(Phase::Apply),
    })
}

fn entry(act: Act, user: &User, stage: &StageId, name: &str, phase: Option<Phase>) -> AuditEntry {
    let mut entry = AuditEntry::new(act, &user.id, System.now()).with("name", name);
    entry.stage = Some(stage.clone());
    entry.with("phase", phase.map_or("", Phase::name))
}

fn text(sent: &[u8]) -> Result<String, Diagnostic> {
    let text = purlin_lang::decode_text(sent).ok();
    let text = text.filter(|text| text.len() <= MAX_SECRET_BYTES && !text.contains('\0'));
    let text = text.ok_or_else(|| {
        Diagnostic::error(
            "invalid_environment",
            "a value must be text of up to 64 KiB, with no NUL",
        )
        .with_help("Encode other values, for example in base64.")
    })?;
    let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
    Ok(line.unwrap_or(&text).to_owned())
}

pub async fn list(
    engine: &Engine,
    scope: Option<pb::Scope>,
) -> Result<pb::ListEnvironmentResponse, Diagnostic> {
    engine.hosting()?;
    let (state, stage) = queries::locate(engine, scope).await?;
    let encode = |variable: Variable| pb::list_environment_response::Variable {
        name: variable.name,
        phase: i32::from(match variable.phase {
            None => pb::RunPhase::Unspecified,
            Some(Phase::Plan) => pb::RunPhase::Plan,
            Some(Phase::Apply) => pb::RunPhase::Apply,
        }),
        changed_by: variable.changed_by,
        changed_at_unix_ms: variable.changed_at.0,
    };
    let all = state.store.hosting().environment(&stage).await?;
    Ok(pb::ListEnvironmentResponse {
        variables: all.into_iter().map(encode).collect(),
    })
}
