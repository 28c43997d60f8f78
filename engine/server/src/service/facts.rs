//! DescribeState and DescribePlan.

use futures_util::stream::{BoxStream, StreamExt};
use purlin_model::Diagnostic;
use purlin_model::inventory::Item;
use purlin_proto::v1::{self as pb, fact::Fact};

use super::configuration::Configuration;
use super::{Engine, applying, queries, sensitivity};
use crate::wire::{description, request};

type Pages = BoxStream<'static, pb::Facts>;

pub async fn state(
    engine: &Engine,
    request: pb::DescribeStateRequest,
) -> Result<Pages, Diagnostic> {
    let (state, stage) = queries::locate_state(engine, request.scope.clone()).await?;
    let mut snapshot = state.store.snapshot(&stage).await?;
    let rows = Vec::from_iter(snapshot.rows.values_mut().map(|stored| &mut stored.row));
    sensitivity::mark(engine, request.scope, rows).await?;
    let items = (snapshot.rows.into_iter()).flat_map(|(at, stored)| Item::all_of(&at, &stored.row));
    let overview = description::state_overview(&snapshot.outputs);
    Ok(pages(
        overview,
        items.map(|item| description::object(&item)),
    ))
}

/// Uses only what the plan keeps, so the answer never changes and needs no provider.
pub async fn plan(engine: &Engine, request: pb::DescribePlanRequest) -> Result<Pages, Diagnostic> {
    let caller = request::caller(request.caller)?;
    let stored = applying::load_named(engine, &request.plan_id).await?;
    applying::check_digest(&stored, &request.digest)?;
    let Some(prior) = &stored.plan.prior else {
        let summary = "the plan does not keep the state that it was made from";
        return Err(Diagnostic::error("plan_not_describable", summary)
            .with_help("Make it again with `purlin plan -out=FILE`."));
    };
    let configuration = Configuration::from_plan(&caller, &stored);
    if let Some(error) = configuration.diagnostics.first_error() {
        return Err(error.clone());
    }
    let overview = description::plan_overview(&stored.plan, prior, &configuration.config);
    let (objects, entries) = (0..prior.items.len(), 0..stored.plan.entries.len());
    let (plan, same_plan) = (stored.plan.clone(), stored.plan);
    let objects =
        objects.filter_map(move |at| Some(description::object(&plan.prior.as_ref()?.items[at])));
    let entries =
        entries.flat_map(move |at| description::entry(same_plan.goal, &same_plan.entries[at]));
    Ok(pages(overview, objects.chain(entries)))
}

fn pages(overview: pb::Overview, rest: impl Iterator<Item = Fact> + Send + 'static) -> Pages {
    let facts = std::iter::once(Fact::Overview(overview)).chain(rest);
    let pages = queries::pages(facts.map(|fact| pb::Fact { fact: Some(fact) }));
    pages.map(|facts| pb::Facts { facts }).boxed()
}
