//! A deferred resource may still use what is being removed, so those removals wait with it.

use std::collections::BTreeSet;

use purlin_model::ResourceAddress;
use purlin_model::plan::{Change, Entry, Reason, Work};

use super::Planner;
use crate::graph::reachable;

pub(super) fn hold_back_removals(
    planner: &Planner<'_>,
    deferred: &BTreeSet<ResourceAddress>,
    mut entries: Vec<Entry>,
) -> Vec<Entry> {
    if deferred.is_empty() {
        return entries;
    }
    let is_removal = |entry: &Entry| matches!(entry.work, Work::Remove { .. } | Work::Forget);
    let removed: BTreeSet<_> = (entries.iter().filter(|e| is_removal(e)))
        .map(|entry| entry.address.clone())
        .collect();
    let used_by = |block: &ResourceAddress| -> Vec<ResourceAddress> {
        let waiting = planner.rows_of(block);
        let waiting = waiting.filter(|(a, _)| deferred.contains(block) || removed.contains(a));
        waiting
            .flat_map(|(_, row)| row.dependencies().cloned())
            .collect()
    };
    let in_use = reachable(deferred.iter().flat_map(used_by), used_by);
    for entry in entries.iter_mut() {
        if is_removal(entry) && in_use.contains(&entry.address.resource) {
            entry.work = Work::Defer;
            entry.revised = None;
            entry.change = Some(Box::new(Change {
                reason: Some(Reason::WaitsOnDeferred),
                ..Change::default()
            }));
        }
    }
    entries
}
