//! DetectDrift.

use purlin_core::{Context, PlanOptions, PlanRequest};
use purlin_model::event::Outcome;
use purlin_model::hosting::Phase;
use purlin_model::observation::{DriftStatus, Observation};
use purlin_model::plan::Goal;
use purlin_model::{Diagnostic, Diagnostics};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::orders::Order;
use super::runs::Run;
use super::{Engine, queries};
use crate::wire::{self, request};

pub async fn admit(
    engine: &Engine,
    sent: pb::DetectDriftRequest,
) -> Result<(Order, PlanOptions), Diagnostic> {
    let order = Order {
        variables: request::arguments(sent.variables)?,
        limits: request::limits(sent.limits, 0),
        scope: engine.admit(sent.scope).await?,
    };
    let selection = PlanOptions {
        targets: sent.targets,
        excludes: sent.excludes,
        ..PlanOptions::default()
    };
    Ok((order, selection))
}

pub async fn detect(
    run: &Run,
    order: Order,
    selection: PlanOptions,
) -> Result<Outcome, Diagnostics> {
    let scope = run.enter(order.scope, Some(Phase::Plan)).await?;
    let state = run.engine.state()?;
    let context = run.context(state.store.clone(), &scope.caller, order.limits);
    let inputs = request::inputs(order.variables, &scope.caller)?;
    let (configuration, variables) = Configuration::load_strictly(&scope.caller, &inputs)?;

    let stage = queries::stage(state, &scope).await?;
    let lockfile = configuration.lockfile_for(&*state.store, &stage, Goal::Converge, false);
    let lockfile = lockfile.await?;
    let request = PlanRequest {
        stage,
        variables,
        options: PlanOptions {
            lockfile,
            ..selection
        },
    };
    let observations = survey(&context, &configuration, request).await?;
    run.outbox
        .push_all(observations.iter().flat_map(wire::links::observation))
        .await;
    let is_unreadable = |seen: &Observation| matches!(seen.status, DriftStatus::Error(_));
    Ok(match observations.iter().any(is_unreadable) {
        true => Outcome::Failed,
        false => Outcome::Succeeded,
    })
}

/// What is at each address, in the order of a listing.
pub async fn survey(
    context: &Context,
    configuration: &Configuration,
    request: PlanRequest,
) -> Result<Vec<Observation>, Diagnostics> {
    let mut observations = purlin_core::survey(context, configuration.source(), request).await?;
    observations.sort_by(|a, b| a.address.listing_order(&b.address));
    Ok(observations)
}
