//! Plans the rows that are no longer declared, or in a destroy, all of them.

use purlin_model::plan::{Change, Choice, Disposal, Entry, Goal, Obstacle, Reason, Work};
use purlin_model::row::{Creation, Generation, ResourceRow, Row};
use purlin_model::{Address, Diagnostic, Diagnostics};

use super::walk::Walked;
use super::{Planner, answers, observe, problems, questions, restoration};
use crate::Answer;
use crate::session::Fallible;

pub(super) async fn entries(
    planner: &Planner<'_>,
    walked: &Walked,
) -> Result<Vec<Entry>, Diagnostics> {
    let addresses = addresses(planner, walked);
    let remove = async |address: &Address| match planner.restoration.link(address) {
        Some(link) => restoration::remove(planner, address, link).await,
        None => remove(planner, address).await,
    };
    planner.each(&addresses, remove).await
}

pub(super) fn addresses(planner: &Planner<'_>, walked: &Walked) -> Vec<Address> {
    let removed = |address: &&Address| match planner.options.goal {
        Goal::Destroy => planner.selection.covers(address),
        _ => walked.is_orphan(address) && planner.selection.covers_orphan(address),
    };
    let linked = planner.rows.keys().chain(planner.restoration.addresses());
    linked.filter(removed).cloned().collect()
}

async fn remove(planner: &Planner<'_>, address: &Address) -> Fallible<Entry> {
    let mut change = Change {
        reason: planner.options.converges().then_some(Reason::Orphan),
        ..Change::default()
    };
    let stored = planner.index[address];
    let (origin, planned) = match stored {
        Row::Task(task) => (&task.origin, Ok((Work::Remove { heir: None }, None))),
        Row::Resource(row) => (
            &row.current.origin,
            fate(planner, address, row, &mut change).await,
        ),
    };
    match planned {
        Ok((work, revised)) => {
            let before = revised.as_ref().unwrap_or(stored).value();
            // A newer provider may call sensitive what an older one did not.
            change.before = Some(match planner.session.stored_schema(address, origin).await {
                Ok(schema) if stored.as_resource().is_some() => schema.schema.mark_stored(&before),
                _ => before,
            });
            Ok(Entry {
                disposal: Disposal::of(stored.as_resource(), work == Work::Forget),
                ..planner.entry(address, origin.clone(), work, revised, Some(change))
            })
        }
        Err(fault) => {
            let problem = Obstacle::Problem(planner.as_problem(fault)?);
            Ok(planner.blocked(address, origin.clone(), problem))
        }
    }
}

/// The work, and the row that it starts from.
async fn fate(
    planner: &Planner<'_>,
    address: &Address,
    stored: &ResourceRow,
    change: &mut Change,
) -> Fallible<(Work, Option<Row>)> {
    let session = planner.session;
    let schema = session
        .stored_schema(address, &stored.current.origin)
        .await?;
    let chosen = questions::chosen(planner, address);
    let by_block = planner.renames.removal_destroys(session.config, address);
    // A `retain` that is written but not yet applied counts too.
    let retained = stored.current.protection.retain
        || planner
            .blocks
            .lifecycle(address)
            .is_some_and(|block| block.retain);
    let kept_because = match (chosen, by_block) {
        (Some(Choice::Delete), _) | (_, Some(true)) => None,
        (_, Some(false)) => Some(Reason::Removed),
        (_, None) if retained => Some(Reason::Retained),
        (_, None) if schema.traits.read_only => Some(Reason::Orphan),
        (_, None) => None,
    };
    let choices = questions::orphan_choices(&schema.traits);
    if chosen == Some(Choice::Recreate) {
        let state = "is being removed";
        return Err(answers::unfitting(planner, address, state, Choice::Recreate, &choices).into());
    }
    // Where the stack asks about orphans, that is the question which "forget" answers.
    let is_let_go =
        chosen == Some(Choice::Forget) && questions::leaves_orphan_open(planner, address);
    if kept_because.is_some() || is_let_go {
        change.reason = kept_because.or(change.reason);
        return Ok((Work::Forget, None));
    }

    let mut row = observe::upgrade(session, address, stored).await?;
    match answers::settle_doubt(planner, address, &mut row, false).await? {
        Some(Answer::Choice(Choice::Forget)) => return Ok((Work::Forget, None)),
        Some(Answer::Link(_)) => return Err(answers::no_question(planner, address).into()),
        _ if schema.traits.read_only => {
            return Err(problems::read_only(planner, address, "would be deleted").into());
        }
        _ => {}
    }
    if chosen == Some(Choice::Forget) && row.current.object().is_some() {
        session.report(forgets_only_the_doubt(address));
    }
    if schema.traits.read_before_delete && planner.options.refresh != crate::Refresh::None {
        freshen(planner, address, &mut row.current).await?;
    }
    if (row.generations()).any(|g| g.creation().is_some_and(Creation::is_in_doubt)) {
        session.report(unknown_outcome(address));
    }
    Ok((Work::Remove { heir: None }, Some(row.into())))
}

/// Some types can delete only with their latest attributes, such as a version token. An object that
/// is gone stays on record, and its delete has nothing to do.
///
/// An old generation is never read: what that found could be its successor's, and be deleted.
async fn freshen(
    planner: &Planner<'_>,
    address: &Address,
    doomed: &mut Generation,
) -> Fallible<()> {
    if doomed.object().is_some() {
        let endpoint = planner.session.stored_endpoint(address, doomed).await?;
        let mut seen = doomed.clone();
        observe::refresh(&endpoint, &mut seen).await?;
        if seen.object().is_some() {
            *doomed = seen;
        }
    }
    Ok(())
}

fn forgets_only_the_doubt(address: &Address) -> Diagnostic {
    let summary = format!("the present object of {address} is still deleted");
    Diagnostic::warning("answer_covers_doubt", summary)
        .with_detail("\"forget\" answers the open question, which is about an earlier create.")
        .with_help("To keep the object, use `purlin state rm` or a removed block.")
        .about(address)
}

fn unknown_outcome(address: &Address) -> Diagnostic {
    let summary = format!("a create of {address} got no reply, so its object may or may not exist");
    Diagnostic::warning("unknown_outcome", summary)
        .with_detail("Apply will look for it, and will ask you if its provider cannot tell.")
        .about(address)
}
