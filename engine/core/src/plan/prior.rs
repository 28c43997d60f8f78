//! Lists the objects as planning found them, for a plan that must be described later.

use std::collections::BTreeMap;

use purlin_model::KnownValue;
use purlin_model::inventory::{Inventory, Item};
use purlin_model::plan::Entry;

use super::Planner;

pub(super) fn of(
    planner: &Planner<'_>,
    entries: &[Entry],
    outputs: &BTreeMap<String, KnownValue>,
) -> Inventory {
    let mut items = Vec::new();
    for (address, row) in planner.rows {
        let drift = Entry::find(entries, address).and_then(|entry| entry.drift.as_ref());
        for mut item in Item::all_of(address, row) {
            match drift.filter(|_| item.old.is_none()).map(|d| &d.seen) {
                Some(None) => continue,
                Some(Some(seen)) => item.value = seen.clone(),
                None => {}
            }
            items.push(item);
        }
    }
    Inventory {
        items,
        outputs: outputs.clone(),
    }
}
