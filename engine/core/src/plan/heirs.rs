//! Keeps a plan from deleting an object that another row holds or is about to take over, and from
//! giving one object to two resources. Apply checks again before each delete.

use std::collections::BTreeMap;

use purlin_model::object::Identity;
use purlin_model::plan::{Entry, Obstacle, Reason, Work};
use purlin_model::row::Row;
use purlin_model::store::Holder;
use purlin_model::{Address, Diagnostics};

use super::{Planner, problems};
use crate::holders;

pub(super) async fn assign(
    planner: &Planner<'_>,
    mut entries: Vec<Entry>,
) -> Result<Vec<Entry>, Diagnostics> {
    let (takers, contested) = takers(planner, &entries);
    for (address, rival) in contested {
        let error = planner
            .session
            .blame(&address, holders::linked_twice(&address, &rival));
        let problem = Obstacle::Problem(planner.as_problem(error.into())?);
        if let Ok(index) = entries.binary_search_by(|entry| entry.address.cmp(&address)) {
            problems::set_aside(&mut entries[index], Work::Blocked(problem));
        }
        // The rest of the plan goes ahead, and must not delete the object in dispute.
        if let Ok(index) = entries.binary_search_by(|entry| entry.address.cmp(&rival))
            && entries[index].may_end_any()
        {
            let behind = Work::Blocked(Obstacle::Behind(address));
            problems::set_aside(&mut entries[index], behind);
        }
    }
    for index in 0..entries.len() {
        let entry = &entries[index];
        let current = planner
            .starting_row(entry)
            .and_then(|row| row.generations().next());
        let (Work::Remove { .. }, Some(identity)) =
            (&entry.work, current.and_then(|g| g.identity()))
        else {
            continue;
        };
        let here = |address: &Address| Holder {
            stage: planner.session.stage.clone(),
            address: address.clone(),
        };
        let heir = match takers.get(&identity) {
            Some(taker) => Some(here(taker)),
            None => {
                let holders = planner.session.holders(&identity).await?;
                let mut elsewhere = holders
                    .into_iter()
                    .filter(|h| h.stage != *planner.session.stage);
                let mut on_record = planner.on_record.get(&identity).into_iter().flatten();
                let keeper = on_record.find(|other| keeps(planner, &entries, other, &identity));
                keeper.map(here).or_else(|| elsewhere.next())
            }
        };
        if let Some(holder) = &heir {
            planner
                .session
                .report(holders::shared_object(&entry.address, holder));
            let entry = &mut entries[index];
            entry.work = Work::Remove { heir };
            entry.change.get_or_insert_default().reason = Some(Reason::Shared);
        }
    }
    Ok(entries)
}

/// Whether a row of this stage holds the object now, and will keep or retain it.
fn keeps(planner: &Planner<'_>, entries: &[Entry], address: &Address, identity: &Identity) -> bool {
    let entry = Entry::find(entries, address);
    let row = entry.map_or(planner.row(address), |e| planner.starting_row(e));
    row.and_then(Row::held_identity).as_ref() == Some(identity)
        && entry.is_none_or(|entry| !entry.may_end_current() || entry.retains())
}

/// The entries that link an object which their rows did not hold, by that object, and those among
/// them that have a rival for it.
fn takers(
    planner: &Planner<'_>,
    entries: &[Entry],
) -> (BTreeMap<Identity, Address>, BTreeMap<Address, Address>) {
    let mut takers = BTreeMap::new();
    let mut contested = BTreeMap::new();
    for entry in entries.iter().filter(|entry| !entry.may_end_current()) {
        let address = &entry.address;
        let had_object = planner
            .resource_row(address)
            .is_some_and(|r| r.current.object().is_some());
        let taken = entry
            .revised
            .as_ref()
            .filter(|_| !had_object || entry.reason() == Some(Reason::Given));
        let Some(identity) = taken.and_then(Row::held_identity) else {
            continue;
        };
        // Only a row that is being removed can hand over, and only its current object.
        let hands_over = |holder: &Address| {
            let current = planner
                .resource_row(holder)
                .and_then(|row| row.current.identity());
            let work = Entry::find(entries, holder).map(|entry| &entry.work);
            current.as_ref() == Some(&identity)
                && matches!(work, Some(Work::Remove { .. } | Work::Forget))
        };
        let mut holders = planner.on_record.get(&identity).into_iter().flatten();
        let rival = holders
            .find(|holder| *holder != address && !hands_over(holder))
            .cloned();
        let other_taker = takers.insert(identity, address.clone());
        contested.extend(other_taker.clone().map(|other| (other, address.clone())));
        contested.extend(rival.or(other_taker).map(|rival| (address.clone(), rival)));
    }
    (takers, contested)
}
