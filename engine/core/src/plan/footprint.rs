//! Records the rows that a plan rests on, so that apply can claim them and notice if they changed.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use purlin_model::plan::{Entry, Footprint, OutputChange};
use purlin_model::row::Row;
use purlin_model::{Address, BlockKind};

use super::Planner;

pub(super) fn of(
    planner: &Planner<'_>,
    entries: &[Entry],
    relocations: &BTreeMap<Address, Option<Row>>,
    outputs: &BTreeMap<String, OutputChange>,
) -> Footprint {
    let as_seen = |address: &Address| (address.clone(), planner.versions.get(address).copied());
    let writing = entries.iter().filter(|entry| entry.writes_row());
    let written = writing
        .map(|entry| &entry.address)
        .chain(relocations.keys());
    let writes: BTreeMap<_, _> = written.map(as_seen).collect();

    let deleting = entries.iter().filter(|entry| entry.may_end_any());
    let deletes_from: BTreeSet<_> = deleting.map(|e| e.address.resource.clone()).collect();

    let evaluated = (entries.iter())
        .filter(|entry| entry.is_evaluated())
        .map(|entry| &entry.address.resource);
    let evaluated = HashSet::from_iter(evaluated)
        .into_iter()
        .filter_map(|b| planner.blocks.get(b));
    let mut feeding: HashSet<_> = evaluated
        .flat_map(|b| b.needs.iter().copied().cloned())
        .collect();
    for name in outputs
        .keys()
        .filter(|_| planner.options.evaluates_outputs())
    {
        feeding.extend(planner.session.config.output_dependencies(name));
    }
    let indirect = feeding.iter().filter(|b| b.kind != BlockKind::Resource);
    feeding.extend(planner.blocks.resources_behind(indirect));

    let read = planner.rows.iter().filter(|(address, row)| {
        !writes.contains_key(address)
            && (feeding.contains(&address.resource)
                || row.dependencies().any(|block| deletes_from.contains(block)))
    });
    Footprint {
        reads: read.map(|(address, _)| as_seen(address)).collect(),
        writes,
        deletes_from,
    }
}
