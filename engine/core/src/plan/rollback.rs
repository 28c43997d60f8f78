//! Takes rows back to the addresses that they had at the version which a rollback returns to. That
//! version's configuration knows nothing of later renames, and would delete what they moved.

use std::collections::BTreeMap;

use purlin_model::plan::Goal;
use purlin_model::{Address, Diagnostic, Diagnostics};

use super::Rows;
use super::outline::Outline;
use super::routes::Routes;
use crate::PlanOptions;
use crate::session::{Session, name_some};

/// The earlier address of each row that is to go back, by its stored one.
pub(super) async fn way_back(
    session: &Session<'_>,
    options: &PlanOptions,
    outline: &Outline<'_>,
    rows: &Rows,
) -> Result<BTreeMap<Address, Address>, Diagnostics> {
    if options.goal != Goal::Rollback {
        return Ok(BTreeMap::new());
    }
    let (version, routes) = (
        options.rollback_version,
        Routes::of(session.config.moves())?,
    );
    let is_wanted = |then: &Address| {
        let mut way = std::iter::once(then.clone()).chain(routes.onward(then));
        way.any(|at| outline.declares(&at) != Some(false))
    };
    let moved = origins(session, version).await?.into_iter();
    let mut back = BTreeMap::from_iter(moved.filter_map(|(now, then)| Some((now, then?))));
    back.retain(|now, then| now != then && rows.contains_key(now) && is_wanted(then));

    let is_taken =
        |(_, then): &(&Address, &Address)| rows.contains_key(then) && !back.contains_key(then);
    let refusals = back.iter().filter(is_taken).map(|(now, then)| {
        let summary =
            format!("{now} was {then} in version {version}, but another object has that address");
        Diagnostic::error("invalid_rollback", summary).with_help(format!(
            "Move that one aside with `purlin state mv '{then}' NEW_ADDRESS`, and roll back again. \
             The rollback then deletes it."
        ))
    });
    Diagnostics::from_iter(refusals).into_result()?;
    if !back.is_empty() {
        let names = back.iter().map(|(now, then)| format!("{now} to {then}"));
        let summary = format!("the rollback moves {}", name_some(names));
        session.report(Diagnostic::warning("rename_undone", summary).with_help(
            "Before you apply today's files again, see that they have a moved block for each.",
        ));
    }
    Ok(back)
}

/// For each address that a later run moved a row to or from, where its row was at `version`.
/// `None` if any row there is newer.
async fn origins(
    session: &Session<'_>,
    version: u64,
) -> Result<BTreeMap<Address, Option<Address>>, Diagnostics> {
    let (store, stage) = (&session.context.store, session.stage);
    let history = store.history(stage).await?;
    let mut origins = BTreeMap::new();
    for later in history.iter().rev().filter(|entry| entry.version > version) {
        let changes = store.changes(stage, later.version).await?.into_iter();
        let moves = changes.filter_map(|change| Some((change.address, change.moved_from?)));
        let arriving = Vec::from_iter(moves.map(|(to, from)| {
            let origin = origins.insert(from.clone(), None);
            (to, origin.unwrap_or(Some(from)))
        }));
        origins.extend(arriving);
    }
    Ok(origins)
}
