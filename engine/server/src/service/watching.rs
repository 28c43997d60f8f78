//! ListRuns, Attach and Cancel.

use futures_util::{StreamExt, TryStreamExt};
use purlin_model::access::Role;
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::event::Outcome;
use purlin_model::policy::User;
use purlin_model::{Diagnostic, RunId, StageId};
use purlin_proto::v1 as pb;
use purlin_store::Journal;

use super::journal::{self, Pages};
use super::{Engine, Replies, governing, status};
use crate::lifetime::Hold;
use crate::wire::{self, request};

pub async fn list(
    engine: &Engine,
    user: &User,
    filter: pb::ListRunsRequest,
) -> Result<Vec<pb::RunSummary>, Diagnostic> {
    require_shared(engine)?;
    let store = &engine.state()?.disk;
    let journals = match filter.run_id.as_str() {
        "" => store.journals().await?,
        id => Vec::from_iter(store.journal(request::id(id, "run")?).await?),
    };
    let is = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
    let wanted = |run: &Journal| {
        is(&filter.stack, &run.stage.stack)
            && is(&filter.stage, &run.stage.stage)
            && user.may(Role::Viewer, Some(&run.stage))
            && !(filter.active && engine.journals.stage_of(run.run).is_none())
    };
    let limit = usize::try_from(filter.limit).ok().filter(|most| *most > 0);
    let mut runs = Vec::new();
    for journal in (journals.into_iter().filter(wanted)).take(limit.unwrap_or(usize::MAX)) {
        let (journal, outcome) = engine.journals.standing(store, journal).await?;
        if outcome.is_none() || !filter.active {
            let refused_with = journal::refusal(store, &journal).await?;
            runs.push(summary(journal, outcome, refused_with));
        }
    }
    Ok(runs)
}

fn summary(journal: Journal, outcome: Option<Outcome>, refused_with: String) -> pb::RunSummary {
    pb::RunSummary {
        run_id: journal.run.to_string(),
        stack: journal.stage.stack,
        stage: journal.stage.stage,
        plan_id: journal.plan.to_string(),
        goal: wire::plan::goal(journal.goal).into(),
        actor: journal.actor,
        started_at_unix_ms: journal.started_at.0,
        ended_at_unix_ms: journal.ended.map_or(0, |end| end.at.0),
        outcome: (outcome.map_or(pb::Outcome::Running, wire::event::outcome)).into(),
        refused_with,
    }
}

/// A run in a stage that the user may not see is as absent as it is from the list.
pub async fn attach(engine: &Engine, user: &User, run: &str) -> Result<Pages, Diagnostic> {
    require_shared(engine)?;
    let (store, run) = (&engine.state()?.disk, request::id(run, "run")?);
    let found = store.journal(run).await?;
    let found = found.ok_or_else(|| journal::not_found(run))?;
    if !user.may(Role::Viewer, Some(&found.stage)) {
        let (governance, error) = (governing::of(engine, user)?, journal::not_found(run));
        let entry = about_run(governance.entry(Act::Refused), run, Some(found.stage));
        return Err(governance.refuse(entry, "Attach", error).await);
    }
    engine.journals.replay(store, found).await
}

/// An engine that is shutting down waits for its watchers to hear how their runs ended.
pub fn replies(pages: Pages, hold: Hold) -> Replies<pb::Events> {
    let held = move |error| {
        let _hold = &hold;
        status(error)
    };
    pages.map_err(held).boxed()
}

/// A plan is its user's to cancel. An apply takes an operator of its stage, whoever began it: all the
/// CI jobs of a repository are one user, with different roles.
pub async fn cancel(
    engine: &Engine,
    user: &User,
    request: pb::CancelRequest,
) -> Result<pb::CancelResponse, Diagnostic> {
    let run: RunId = request::id(&request.run_id, "run")?;
    let Some(owner) = engine.runs.user_of(run) else {
        return Ok(pb::CancelResponse { was_running: false });
    };
    let stage = engine.journals.stage_of(run);
    let is_own_plan = owner == user.id && stage.is_none();
    if !is_own_plan && !user.may(Role::Operator, stage.as_ref()) {
        let summary = format!("{} may not cancel that run", user.id);
        let error = Diagnostic::error("permission_denied", summary)
            .with_help("Ask an operator of its stage.");
        let governance = governing::of(engine, user)?;
        let entry = about_run(governance.entry(Act::Refused), run, stage);
        return Err(governance.refuse(entry, "Cancel", error).await);
    }
    // First, since a store that has failed must not keep a run going.
    engine.runs.cancel(run, request.abort);
    if stage.is_some() {
        let governance = governing::of(engine, user)?;
        let entry = about_run(governance.entry(Act::Cancelled), run, stage);
        let entry = entry.with("abort", request.abort);
        governance.store.governance().record(entry).await?;
    }
    Ok(pb::CancelResponse { was_running: true })
}

fn about_run(entry: AuditEntry, run: RunId, stage: Option<StageId>) -> AuditEntry {
    AuditEntry {
        run: Some(run),
        stage,
        ..entry
    }
}

fn require_shared(engine: &Engine) -> Result<(), Diagnostic> {
    let instead = "Set PURLIN_ENGINE, or see this stage's applies with `purlin history`.";
    engine.require_shared("runs", instead).map(drop)
}
