//! Scheduled drift checks: one check of one stage, and ListDriftChecks.

use std::sync::Arc;

use purlin_core::{Clock, Limits, PlanOptions, PlanRequest};
use purlin_model::access::Role;
use purlin_model::drift_check::DriftCheck;
use purlin_model::observation::Observation;
use purlin_model::policy::User;
use purlin_model::{Diagnostic, Diagnostics, PlanId, StageId};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::runs::{self, Run};
use super::{Engine, applying, drifting};
use crate::shared::CONSOLE;
use crate::system::System;
use crate::wire::{self, request};

/// Compares a stage with the configuration and variables that were last applied to it.
///
/// `None` if it has had none, or if a run overlapped the check: its work would look like drift.
pub async fn check(engine: &Arc<Engine>, stage: StageId) -> Result<Option<DriftCheck>, Diagnostic> {
    let store = engine.store()?;
    let history = store.history(&stage).await?;
    let mut configurations = (history.iter()).filter(|past| past.run.goal.applies_configuration());
    let (Some(latest), Some(applied)) = (history.first(), configurations.next()) else {
        return Ok(None);
    };
    if history.iter().any(|past| past.outcome.is_none()) {
        return Ok(None);
    }
    let plan = applied.run.plan;
    let survey = async move |run: &Run| survey(run, plan).await;
    // An engine that is stopping, or has no room for a run, checks later.
    let Ok(found) = runs::answer(engine, User::from(CONSOLE), survey) else {
        return Ok(None);
    };
    let found = found.await.unwrap_or_else(|error| Err(error.into()));
    // The run that applied the plan may not have left its folder yet.
    let is_in_use = |errors: &Diagnostics| errors.iter().any(|error| error.code == "plan_in_use");
    let undisturbed = !found.as_ref().is_err_and(is_in_use)
        && store.history(&stage).await?.first() == Some(latest);
    Ok(undisturbed.then(|| DriftCheck::new(stage, latest.version, System.now(), &found)))
}

async fn survey(run: &Run, plan: PlanId) -> Result<Vec<Observation>, Diagnostics> {
    let state = run.engine.state()?;
    let stored = applying::load(&run.engine, plan).await?;
    let caller = run.revisit(&stored).await?;
    let configuration = Configuration::from_plan(&caller, &stored);
    // Plans keep no ephemeral variable, so those come from the stage's environment.
    let inputs = request::variables(Vec::new(), &caller)?;
    let (variables, found) = configuration.variables_of(&stored.plan, &inputs);
    configuration.refuse_errors(found)?;

    let context = run.context(state.store.clone(), &caller, Limits::default());
    let request = PlanRequest {
        stage: stored.plan.stage.clone(),
        variables,
        options: PlanOptions::default(),
    };
    drifting::survey(&context, &configuration, request).await
}

pub async fn list(
    engine: &Engine,
    user: &User,
    request: pb::ListDriftChecksRequest,
) -> Result<Vec<pb::DriftCheck>, Diagnostic> {
    let is_wanted = |id: &StageId| {
        (request.stack.is_empty() || request.stack == id.stack)
            && (request.stage.is_empty() || request.stage == id.stage)
            && user.may(Role::Viewer, Some(id))
    };
    let all = engine.store()?.governance().drift_checks().await?;
    let wanted = all.into_values().filter(|check| is_wanted(&check.stage));
    Ok(wanted.map(wire::monitoring::drift_check).collect())
}
