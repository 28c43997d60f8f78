//! What must hold before a plan is consumed and the first row written.

use std::time::Duration;

use purlin_model::plan::{Edit, Entry, Goal, Plan};
use purlin_model::row::Row;
use purlin_model::store::{self, Snapshot, StoreError};
use purlin_model::{Diagnostic, KnownValue};

use super::Run;
use crate::Context;
use crate::session::{Credentials, Fallible, Fault, Session, name_some};

const CLAIM_RETRY: Duration = Duration::from_millis(50);

/// Another release may evaluate the saved files otherwise, or rely on terms that this plan lacks.
pub(crate) fn check_release(release: &str, plan: &Plan) -> Result<(), Diagnostic> {
    if plan.made_by == release {
        return Ok(());
    }
    let summary = format!(
        "the plan is stale: Purlin {} made it, and this is {release}",
        plan.made_by
    );
    Err(Diagnostic::error("plan_stale", summary).with_help("Make a new plan."))
}

/// An edit may go ahead, since an import is the way back.
pub(super) async fn refuse_retired(context: &Context, plan: &Plan) -> Result<(), Diagnostic> {
    match plan.goal {
        Goal::Edit(_) => Ok(()),
        _ => crate::migration::refuse_retired(&*context.store, &plan.stage).await,
    }
}

pub(super) async fn claim(context: &Context, run: &store::Run, plan: &Plan) -> Fallible<()> {
    let mut patience = context.limits.lock_timeout;
    loop {
        if context.interrupt.is_stopped() {
            return Err(Fault::Interrupted);
        }
        match context.store.claim(run, plan).await {
            Err(StoreError::Claimed { .. } | StoreError::OutputClaimed(..))
                if !patience.is_zero() =>
            {
                context.clock.sleep(CLAIM_RETRY.min(patience)).await;
                patience = patience.saturating_sub(CLAIM_RETRY);
            }
            result => return Ok(result?),
        }
    }
}

pub(crate) fn check_fresh(plan: &Plan, stored: &Snapshot) -> Result<(), Diagnostic> {
    let footprint = &plan.footprint;
    let changed = (footprint.writes.iter().chain(&footprint.reads))
        .filter(|(address, seen)| stored.rows.get(address).map(|row| row.version) != **seen)
        .map(|(address, _)| address);
    // An import speaks for the whole stage.
    let whole = plan.goal == Goal::Edit(Edit::Import);
    let new_dependents = stored.rows.iter().filter(|(address, stored)| {
        !footprint.writes.contains_key(address)
            && !footprint.reads.contains_key(address)
            && (whole || (stored.row.dependencies()).any(|b| footprint.deletes_from.contains(b)))
    });
    let stale: Vec<_> = changed
        .chain(new_dependents.map(|(address, _)| address))
        .map(ToString::to_string)
        .chain(overtaken_outputs(plan, stored))
        .collect();
    if stale.is_empty() {
        return Ok(());
    }
    let summary = format!(
        "the plan is stale: another run has changed {}",
        name_some(stale)
    );
    Err(Diagnostic::error("plan_stale", summary).with_help("Make a new plan."))
}

/// The outputs that the plan would put back, or set over another run's value. One that is still
/// unknown comes from rows, which have their own check.
fn overtaken_outputs(plan: &Plan, stored: &Snapshot) -> impl Iterator<Item = String> {
    let overtaken = plan.outputs.iter().filter(|(name, change)| {
        let now = stored.outputs.get(*name).map(|known| &**known);
        let is_known = (change.after.clone()).is_none_or(|v| KnownValue::try_from(v).is_ok());
        is_known && now != change.before.as_ref() && now != change.after.as_ref()
    });
    overtaken.map(|(name, _)| format!("output.{name}"))
}

/// A write that failed for a rotated secret could come after its old object was deleted.
pub(super) fn check_secrets(session: &Session<'_>, plan: &Plan) -> Result<(), Diagnostic> {
    for entry in &plan.entries {
        // A mock is never given one.
        let change = entry
            .change
            .iter()
            .filter(|_| entry.origin.provider.source.mocked().is_none());
        for used in change.flat_map(|change| &change.secrets) {
            let usable = session.secrets().check(&used.name, &plan.stage);
            usable.map_err(|error| {
                session.blame(&entry.address, error.with_path(used.path.clone()))
            })?;
        }
    }
    Ok(())
}

/// Configures every provider that the run will call, so that none can stop it halfway.
pub(super) async fn check_providers(run: &Run<'_>) -> Fallible<()> {
    run.feed_providers().await?;
    let mut credentials = Credentials::default();
    for entry in &run.plan.entries {
        let calls = entry.needs_inputs();
        if calls && run.plan.goal != Goal::Repair {
            let target = run.declared_target(entry).await?;
            if target.origin.provider.version != entry.origin.provider.version
                || target.origin.schema_version != entry.origin.schema_version
            {
                return Err(provider_changed(entry).into());
            }
            credentials.need(&target, &entry.address);
        }
        if !entry.invocations().is_empty() {
            super::hooks::need_credentials(run, entry, &mut credentials).await?;
        }
        let repairs = calls && run.plan.goal == Goal::Repair;
        if repairs || entry.may_delete() {
            let row = run.ledger.row(&entry.address);
            let repaired = row.iter().flat_map(Row::generations).take(repairs.into());
            for generation in repaired.chain(row.iter().flat_map(|row| entry.doomed(row))) {
                let target = run
                    .session
                    .stored_target(&entry.address, &generation.origin)
                    .await?;
                // Only planning upgrades a row.
                if target.schema.version != generation.origin.schema_version {
                    return Err(provider_changed(entry).into());
                }
                (run.session).require_fit(&entry.address, &target.schema, generation)?;
                credentials.need(&target, &entry.address);
            }
        }
    }
    Ok(credentials.demand()?)
}

fn provider_changed(entry: &Entry) -> Diagnostic {
    let provider = &entry.origin.provider;
    let summary = format!(
        "the plan is stale: it was made with version {} of provider {}",
        provider.version, provider.source
    );
    Diagnostic::error("plan_stale", summary).with_help("Make a new plan.")
}
