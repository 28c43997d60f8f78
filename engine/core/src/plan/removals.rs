//! Plans the rows that are no longer declared, or in a destroy, all of them.

use purlin_model::plan::{Change, Entry, Goal, Reason, Work};
use purlin_model::row::{Creation, Generation, Row};
use purlin_model::{Address, Diagnostic, Diagnostics};

use super::walk::Walked;
use super::{Planner, answers, observe, pending_deletions};
use crate::session::Fallible;

pub(super) async fn entries(
    planner: &Planner<'_>,
    walked: &Walked,
) -> Result<Vec<Entry>, Diagnostics> {
    let removed = |address: &&Address| match planner.options.goal {
        Goal::Destroy => planner.selection.covers(address),
        _ => walked.is_orphan(address) && planner.selection.covers_orphan(address),
    };
    let addresses: Vec<Address> = planner.rows.keys().filter(removed).cloned().collect();
    planner
        .each(&addresses, async |address| remove(planner, address).await)
        .await
}

async fn remove(planner: &Planner<'_>, address: &Address) -> Fallible<Entry> {
    let stored = &planner.rows[address];
    let mut change = Change {
        reason: planner.options.converges().then_some(Reason::Orphan),
        before: Some(stored.value()),
        ..Change::default()
    };
    let mut work = Work::Remove { heir: None };
    let resource = match stored {
        Row::Task(task) => {
            return Ok(planner.entry(address, task.origin.clone(), work, None, Some(change)));
        }
        Row::Resource(resource) => resource,
    };
    change.pending_deletions = pending_deletions(resource);
    // A `retain` that is written but not yet applied counts too.
    let block = planner.blocks.lifecycle(address);
    change.retain = resource.current.protection.retain || block.is_some_and(|b| b.retain);
    let destroys = planner.session.config.removal_destroys(&address.resource);
    change.retain = destroys.map_or(change.retain, |destroys| !destroys);
    let mut revised = None;
    if change.retain {
        work = Work::Forget;
        change.reason = Some(destroys.map_or(Reason::Retained, |_| Reason::Removed));
    } else {
        let mut row = observe::upgrade(planner.session, address, resource).await?;
        answers::apply(planner, address, &mut row, false).await?;
        if !planner.options.skip_refresh {
            freshen(planner, address, &mut row.current).await?;
            change.before = Some(row.current.value());
        }
        if (row.generations()).any(|g| g.creation().is_some_and(Creation::is_in_doubt)) {
            planner.session.report(unknown_outcome(address));
        }
        revised = Some(row.into());
    }
    Ok(planner.entry(
        address,
        resource.current.origin.clone(),
        work,
        revised,
        Some(change),
    ))
}

/// Some types can delete only with their latest attributes, such as a version token. An object that
/// is gone stays on record, and its delete has nothing to do.
async fn freshen(
    planner: &Planner<'_>,
    address: &Address,
    doomed: &mut Generation,
) -> Fallible<()> {
    let schema = planner
        .session
        .stored_schema(address, &doomed.origin)
        .await?;
    if schema.traits.read_before_delete && doomed.object().is_some() {
        let endpoint = planner.session.stored_endpoint(address, doomed).await?;
        let mut seen = doomed.clone();
        observe::refresh(&endpoint, &mut seen).await?;
        if seen.object().is_some() {
            *doomed = seen;
        }
    }
    Ok(())
}

fn unknown_outcome(address: &Address) -> Diagnostic {
    let summary = format!("a create of {address} got no reply, so its object may or may not exist");
    Diagnostic::warning("unknown_outcome", summary)
        .with_detail("Apply will look for it, and will ask you if its provider cannot tell.")
        .about(address)
}
