//! Plans tasks and data sources, which have inputs and a result but no object.

use purlin_model::object::overlay;
use purlin_model::plan::{Change, Reason, Rewrite, Work};
use purlin_model::row::{Row, TaskProgress, TaskRow};
use purlin_model::{Address, Value};

use super::Planner;
use super::walk::{Batch, Decision};
use crate::session::Fallible;
use crate::tasks::{has_run_with, remarked};
use crate::wanted::Wanted;

pub(super) fn task(
    planner: &Planner<'_>,
    batch: &Batch<'_>,
    address: &Address,
) -> Fallible<Decision> {
    let inputs = Wanted::evaluate(planner.session, batch.block, address)?.inputs;
    batch.target.require_secrets(address)?;
    let forced = planner.options.force || planner.options.replace.contains(address);
    let row = planner.row(address);
    if let Some(row) = row.filter(|row| !forced && has_run_with(row, &inputs)) {
        let kept = remarked(row, &batch.block.schema.schema.without_write_only(&inputs));
        let rewrite = if kept == *row {
            Rewrite::No
        } else {
            Rewrite::Settings
        };
        let (value, origin) = (kept.value(), batch.target.origin.clone());
        let entry = planner.entry(address, origin, Work::Keep(rewrite), Some(kept), None);
        return Ok(Decision { entry, value });
    }
    let secrets = inputs.secret_uses();
    let inputs = batch.block.schema.schema.without_write_only(&inputs);
    let why_again = |last: &TaskRow| match last.progress {
        _ if forced => Reason::Requested,
        TaskProgress::Running { .. } => Reason::Resumed,
        _ if !secrets.is_empty() && last.inputs.same_as(&inputs) => Reason::SecretChanged,
        _ => Reason::InputsChanged,
    };
    let change = Change {
        reason: row.and_then(Row::as_task).map(why_again),
        secrets,
        before: row.map(|row| remarked(row, &inputs).value()),
        ..Change::default()
    };
    let value = batch.block.schema.schema.with_computed_unknown(&inputs);
    Ok(decision(
        planner,
        batch,
        address,
        Work::Run { forced, inputs },
        value,
        Some(change),
    ))
}

/// A data source is read now, unless its inputs are unknown or it waits for a change.
pub(super) async fn data(
    planner: &Planner<'_>,
    batch: &Batch<'_>,
    address: &Address,
    held_back: bool,
) -> Fallible<Decision> {
    let session = planner.session;
    let schema = &batch.block.schema.schema;
    let inputs = Wanted::evaluate(session, batch.block, address)?.inputs;
    let storable = schema.without_write_only(&inputs);
    if !held_back && inputs.is_wholly_known() {
        let read = async {
            let endpoint = session.endpoint(batch.target.clone(), address, None)?;
            endpoint.invoke(session.slot().await?, None, &inputs).await
        };
        let value = match crate::checks::tolerate(session, batch.block, read.await)? {
            Some(found) => overlay(&storable, &found),
            None => schema.with_computed_unknown(&storable),
        };
        return Ok(decision(
            planner,
            batch,
            address,
            Work::Known(value.clone()),
            value,
            None,
        ));
    }
    let value = schema.with_computed_unknown(&storable);
    Ok(decision(
        planner,
        batch,
        address,
        Work::Read,
        value,
        Some(Change::default()),
    ))
}

fn decision(
    planner: &Planner<'_>,
    batch: &Batch<'_>,
    address: &Address,
    work: Work,
    value: Value,
    change: Option<Change>,
) -> Decision {
    let change = change.map(|change| Change {
        after: Some(value.clone()),
        ..change
    });
    let entry = planner.entry(address, batch.target.origin.clone(), work, None, change);
    Decision { entry, value }
}
