//! The destroy steps. Every `delete` call that the engine makes is in this file.

use std::time::Duration;

use purlin_model::event::Status;
use purlin_model::object::{Identity, Object};
use purlin_model::plan::{Choice, Entry, Order, Work};
use purlin_model::provider::{Deletion, Finding};
use purlin_model::row::{Calls, Creation, Generation, ResourceRow};
use purlin_model::store::Holder;
use purlin_model::{Diagnostic, InstanceId, Type, Value};

use super::report::{Hold, Part};
use super::values::plan_changed;
use super::write::Job;
use super::{Halt, Run, Step, provisioners};
use crate::session::{Endpoint, Fallible, Fault};
use crate::wanted::Wanted;
use crate::{holders, search, transition};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(15);

/// What to do when a provider says that a delete is still in progress.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Patience {
    Wait,
    /// Leave the generation for the next apply.
    Defer,
}

pub(super) async fn early(run: &Run<'_>, entry: &Entry, hold: Hold) -> Hold {
    let destroy = async {
        if let Work::Replace(write) = &entry.work {
            // Dependencies have not been written yet, so only what the plan knew is known.
            let sids = entry
                .change
                .iter()
                .flat_map(|change| change.bindings.keys());
            let wanted = Wanted {
                inputs: write.inputs.clone(),
                bindings: sids
                    .map(|sid| (sid.clone(), Value::unknown(Type::Dynamic)))
                    .collect(),
            };
            let (job, row) = (
                Job::declared(run, entry, write).await?,
                run.resource_row(entry)?,
            );
            let row = job.begin_replacement(row, write.instance_id, Order::DeleteFirst, &wanted);
            run.ledger.put(entry, row.await?).await?;
        }
        destroy_planned(run, entry, Patience::Wait).await
    };
    guarded(run, entry, hold, destroy).await
}

pub(super) async fn late(run: &Run<'_>, entry: &Entry, hold: Hold) -> Hold {
    let still_to_go = run.ledger.inspect(|rows| {
        let row = rows.get(&entry.address);
        row.is_some_and(|row| entry.is_removal() || row.generations().nth(1).is_some())
    });
    // An early destroy that did not finish has been reported, and holds this step.
    if !still_to_go || (entry.deletes_first() && hold.cause.is_some()) {
        return if entry.may_end_current() || still_to_go {
            hold
        } else {
            Hold::default()
        };
    }
    guarded(
        run,
        entry,
        hold,
        destroy_planned(run, entry, Patience::Defer),
    )
    .await
}

async fn guarded(
    run: &Run<'_>,
    entry: &Entry,
    hold: Hold,
    destroy: impl Future<Output = Step>,
) -> Hold {
    let part = || {
        let row = run
            .ledger
            .resource(&entry.address)
            .filter(|_| !entry.is_removal());
        let next = row.map(|row| row.chain.first().unwrap_or(&row.current).instance_id);
        Part::Delete(next)
    };
    if hold.cause.is_some() {
        return run.skipped(entry, part(), &hold);
    }
    let result = match run.session.context.interrupt.is_stopped() {
        true => Err(Fault::Interrupted.into()),
        false => destroy.await,
    };
    result.map_or_else(|halt| run.halted(entry, part(), halt), |()| Hold::default())
}

async fn destroy_planned(run: &Run<'_>, entry: &Entry, patience: Patience) -> Step {
    let shown = (run.ledger)
        .inspect(|rows| Some(shown_id(&rows.get(&entry.address)?.as_resource()?.current)));
    let status = match (&entry.work, &shown) {
        (Work::Forget, _) => Status::Forgotten,
        // A task leaves nothing behind but its row.
        (Work::Remove { .. }, None) => Status::Deleted,
        (Work::Remove { .. }, Some(_)) => dispose_of_all(run, entry).await?,
        _ => return collect_chain(run, entry, patience).await,
    };
    if matches!(entry.work, Work::Forget) {
        run.report(entry, Part::Delete(None), Status::Forgetting, String::new());
    }
    run.ledger.remove(entry).await?;
    run.report_on(entry, None, shown.flatten(), status, String::new());
    Ok(())
}

/// The answer to a question about an old create may be "forget", which can also let go of a whole
/// orphan. So the row's known objects all go before that is asked.
async fn dispose_of_all(run: &Run<'_>, entry: &Entry) -> Step<Status> {
    loop {
        let question = match collect_chain(run, entry, Patience::Wait).await {
            Err(Halt::Asked(question)) => Some(question),
            collected => collected.map(|()| None)?,
        };
        let current = run.resource_row(entry)?.current;
        let disposed = dispose(run, entry, current.instance_id, Patience::Wait).await;
        let status = match (disposed, question) {
            (disposed, None) => return disposed,
            // An answer settles an old generation's doubt before the current one's.
            (Err(Halt::Asked(_)), Some(question)) => return Err(Halt::Asked(question)),
            (disposed, Some(_)) => disposed?,
        };
        let mut row = run.resource_row(entry)?;
        row.drop_current();
        run.ledger.put(entry, row).await?;
        run.report_on(entry, None, shown_id(&current), status, String::new());
    }
}

/// Takes old generations off the record, newest first, each as soon as it is gone. One that must
/// wait, or be asked about, holds up no other.
pub(super) async fn collect_chain(run: &Run<'_>, entry: &Entry, patience: Patience) -> Step {
    let mut result = Ok(());
    for generation in run.resource_row(entry)?.chain.iter() {
        let old = generation.instance_id;
        let disposed = match entry.retains() {
            true => Ok(Status::Forgotten),
            false => dispose(run, entry, old, patience).await,
        };
        match disposed {
            Ok(status) => {
                let mut row = run.resource_row(entry)?;
                row.drop_old(old);
                run.ledger.put(entry, row).await?;
                run.report_on(
                    entry,
                    Some(old),
                    shown_id(generation),
                    status,
                    String::new(),
                );
            }
            Err(halt @ Halt::Fault(_)) => return Err(halt),
            Err(_) if matches!(result, Err(Halt::Asked(_))) => {}
            Err(halt) => result = Err(halt),
        }
    }
    result
}

fn shown_id(generation: &Generation) -> Option<String> {
    generation.public_id().map(str::to_owned)
}

/// Sees to it that one generation's object is gone or is someone else's. The caller then drops it.
async fn dispose(run: &Run<'_>, entry: &Entry, id: InstanceId, patience: Patience) -> Step<Status> {
    let row = run.resource_row(entry)?;
    let Some(generation) = row.generations().find(|g| g.instance_id == id) else {
        return Ok(Status::Deleted);
    };
    let is_old = id != row.current.instance_id;
    // It made no object, so whatever a search found would be its successor's.
    let never_made = |c: &Creation| c.partial.is_none() && c.calls == Calls::None;
    if is_old && generation.creation().is_some_and(never_made) {
        return Ok(Status::Deleted);
    }
    let endpoint = run
        .session
        .stored_endpoint(&entry.address, generation)
        .await?;
    if endpoint.traits().read_only {
        return Ok(Status::Forgotten);
    }
    let object = match generation.object() {
        Some(object) => object.clone(),
        None => match find_object(run, &endpoint, &row, generation).await? {
            Ok(object) => object,
            Err(status) => return Ok(status),
        },
    };
    let identity = generation.origin.identity(&object);
    if is_old && identity.is_some() && identity == row.current.identity() {
        return Ok(Status::Forgotten);
    }

    let mut turn = match &identity {
        Some(identity) => Some(run.contests.turn(identity).await),
        None => None,
    };
    let hands_over = !is_old && matches!(entry.work, Work::Remove { heir: Some(_) });
    if !hands_over
        && provisioners::precede_delete(run, entry, generation)
        && other_holder(run, entry, identity.as_ref()).await?.is_none()
    {
        provisioners::before_delete(run, entry, generation).await?;
    }
    let clock = &run.session.context.clock;
    let (started, mut backoff) = (clock.now(), FIRST_BACKOFF);
    let part = Part::Delete(is_old.then_some(id));
    let mut row = row.clone();
    loop {
        let slot = endpoint.slot().await?;
        let Some(doomed) = row.generations_mut().find(|g| g.instance_id == id) else {
            return Ok(Status::Deleted);
        };
        let attempt = transition::begin_delete(doomed, object.clone(), run.session.new_id());
        let doomed = doomed.clone();
        run.ledger.put(entry, row.clone()).await?;
        // Only now: of two rows that give up one object at once, at least one sees no other holder.
        let holder = other_holder(run, entry, identity.as_ref()).await?;
        if hands_over {
            // The plan allowed no delete, and forgetting an object that nobody holds would lose it.
            let unheld = || plan_changed(&entry.address, "no other resource holds its object now");
            return Ok(holder.map(|_| Status::Forgotten).ok_or_else(unheld)?);
        }
        if let Some(holder) = holder {
            run.session
                .report(holders::shared_object(&entry.address, &holder));
            return Ok(Status::Forgotten);
        }
        if backoff == FIRST_BACKOFF {
            run.report(entry, part, Status::Deleting, String::new());
        }
        let deletion = endpoint.delete(slot, attempt, &doomed, &object).await;
        if let Some(turn) = &mut turn {
            turn.note_delete();
        }
        if deletion? == Deletion::Done {
            return Ok(Status::Deleted);
        }
        if patience == Patience::Defer {
            run.session.note(
                &entry.address,
                "an old object is still being deleted; the next apply checks on it",
            );
            return Err(Halt::Deferred);
        }
        let waited = u64::try_from(clock.now().0 - started.0).unwrap_or_default();
        let left = endpoint
            .patience()
            .saturating_sub(Duration::from_millis(waited));
        if left.is_zero() {
            return Err(still_in_progress(&endpoint).into());
        }
        let stopped = &run.session.context.interrupt.stopped;
        stopped
            .run_until_cancelled(clock.sleep(backoff.min(left)))
            .await;
        backoff = LONGEST_BACKOFF.min(backoff * 2);
    }
}

async fn other_holder(
    run: &Run<'_>,
    entry: &Entry,
    identity: Option<&Identity>,
) -> Fallible<Option<Holder>> {
    let Some(identity) = identity else {
        return Ok(None);
    };
    // A row that retains the object still speaks for it after this run has forgotten that row.
    let mut on_record = run.on_record.get(identity).into_iter().flatten();
    if let Some(address) = on_record.find(|a| run.entry(a).is_some_and(Entry::retains)) {
        return Ok(Some(Holder {
            stage: run.plan.stage.clone(),
            address: address.clone(),
        }));
    }
    let is_other = |other: &Holder| other.address != entry.address || other.stage != run.plan.stage;
    let holding = run.session.holders(identity).await?;
    Ok(holding.into_iter().find(is_other))
}

/// The object of a create that never finished, or else the status with which to drop it.
async fn find_object(
    run: &Run<'_>,
    endpoint: &Endpoint<'_>,
    row: &ResourceRow,
    generation: &Generation,
) -> Step<Result<Object, Status>> {
    let address = endpoint.address;
    let calls = generation
        .creation()
        .map_or(Calls::None, |creation| creation.calls);
    Ok(
        match (search::locate(endpoint, row, generation).await?, calls) {
            (
                Finding::Found {
                    object,
                    owned: true,
                    ..
                },
                _,
            ) => Ok(object),
            (Finding::Found { .. }, _) => {
                run.session.note(
                    address,
                    "an object is in its place, but is not marked as ours and was left alone",
                );
                Err(Status::Forgotten)
            }
            (Finding::Absent, _) | (Finding::CannotTell, Calls::None) => Err(Status::Deleted),
            (Finding::CannotTell, Calls::Answered) => {
                let summary =
                    format!("{address} was never finished, and may have left an object behind");
                let warning = Diagnostic::warning("manual_cleanup", summary)
                    .with_detail(format!("Its instance id was {}.", generation.instance_id))
                    .with_help(
                        "Its provider cannot look for the object. If it exists, delete it by hand.",
                    );
                run.session.report(warning.about(address));
                Err(Status::Forgotten)
            }
            (Finding::CannotTell, Calls::Unanswered) => {
                let question = search::question(endpoint, row, generation, Choice::Forget);
                return Err(Halt::Asked(question.await?));
            }
        },
    )
}

fn still_in_progress(endpoint: &Endpoint<'_>) -> Diagnostic {
    let summary = format!(
        "the delete of {} was still in progress after {:?}",
        endpoint.address,
        endpoint.patience()
    );
    let error = Diagnostic::error("call_timeout", summary);
    endpoint.error(error.with_help("Run the command again, or allow more time with -call-timeout."))
}
