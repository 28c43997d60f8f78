//! Sets aside whatever cannot go ahead while an address has a problem or an open question, so that
//! the plan shows only what apply will do.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin_model::Address;
use purlin_model::plan::{Entry, Obstacle, Order, Rewrite, Work};

use super::walk::Walked;
use super::{Planner, problems, questions};
use crate::reach::Reach;

pub(super) fn spread(planner: &Planner<'_>, walked: &Walked, entries: Vec<Entry>) -> Vec<Entry> {
    let cause = |(index, entry): (usize, &Entry)| match &entry.work {
        Work::Blocked(Obstacle::Behind(cause)) => Some((index, cause.clone())),
        _ if entry.is_held() || questions::gives_up(entry) => Some((index, entry.address.clone())),
        _ => None,
    };
    let queue = Vec::from_iter(entries.iter().enumerate().filter_map(cause));
    if queue.is_empty() {
        return entries;
    }
    let mut spread = Spread::new(planner, entries, queue);
    while let Some((index, cause)) = spread.queue.pop() {
        let entry = &spread.entries[index];
        let (address, type_name) = (entry.address.clone(), entry.origin.type_name.clone());
        let declared = planner.options.converges() && walked.declared.contains(&address);
        let has_object = planner
            .row(&address)
            .is_some_and(|row| row.linked().is_some());
        let is_given = planner.options.answers.contains_key(&address);
        let may_link = matches!(entry.work, Work::Blocked(_)) && (!has_object || is_given);
        if !questions::gives_up(entry) {
            spread.keep_what_it_uses(&address, &cause);
        }
        if declared {
            spread.stall_dependents(&address, &cause);
        }
        let rivals = match declared {
            // The object that it would have linked may be one that is being removed.
            true if may_link => spread.removals.remove(&type_name),
            true => None,
            // One that is created may be its very object, and would be deleted along with it later.
            false => spread.needing_room.remove(&type_name),
        };
        let heirs = spread.handing_over.remove(&address);
        spread.set_aside(rivals.into_iter().chain(heirs).flatten(), &cause);
    }
    spread.entries
}

/// Each index is emptied as it is used, so every edge is followed once.
struct Spread<'s> {
    planner: &'s Planner<'s>,
    entries: Vec<Entry>,
    /// The entries that will not happen, each with the address that is to blame.
    queue: Vec<(usize, Address)>,
    dependent_groups: BTreeMap<usize, Vec<usize>>,
    stalled_groups: BTreeSet<usize>,
    kept: BTreeSet<Reach>,
    /// These two are by type.
    removals: BTreeMap<Arc<str>, Vec<usize>>,
    needing_room: BTreeMap<Arc<str>, Vec<usize>>,
    /// By heir.
    handing_over: BTreeMap<Address, Vec<usize>>,
}

impl<'s> Spread<'s> {
    fn new(planner: &'s Planner<'s>, entries: Vec<Entry>, queue: Vec<(usize, Address)>) -> Self {
        let mut spread = Self {
            planner,
            entries: Vec::new(),
            queue,
            dependent_groups: BTreeMap::new(),
            stalled_groups: BTreeSet::new(),
            kept: BTreeSet::new(),
            removals: BTreeMap::new(),
            needing_room: BTreeMap::new(),
            handing_over: BTreeMap::new(),
        };
        for (index, group) in planner.blocks.groups.iter().enumerate() {
            for need in group
                .needs
                .iter()
                .copied()
                .chain(group.is_cycle.then_some(index))
            {
                spread.dependent_groups.entry(need).or_default().push(index);
            }
        }
        for (index, entry) in entries.iter().enumerate() {
            let type_name = entry.origin.type_name.clone();
            let list = match &entry.work {
                Work::Remove { heir: None } => spread.removals.entry(type_name).or_default(),
                Work::Remove { heir: Some(heir) } if heir.stage == *planner.session.stage => {
                    spread.handing_over.entry(heir.address.clone()).or_default()
                }
                _ if planner.blocks.needs_room(entry) => {
                    spread.needing_room.entry(type_name).or_default()
                }
                _ => continue,
            };
            list.push(index);
        }
        Self { entries, ..spread }
    }

    fn stall_dependents(&mut self, address: &Address, cause: &Address) {
        let blocks = self.planner.blocks;
        let mut frontier = Vec::from_iter(blocks.get(&address.resource).map(|block| block.group));
        while let Some(group) = frontier.pop() {
            for dependent in self.dependent_groups.remove(&group).into_iter().flatten() {
                if !self.stalled_groups.insert(dependent) {
                    continue;
                }
                frontier.push(dependent);
                for member in &blocks.groups[dependent].members {
                    let whole = Reach::from(&purlin_model::ModulePath::root(), member);
                    self.set_aside(self.within(&whole), cause);
                }
            }
        }
    }

    /// Its object stays, so what that uses must stay too. The old object of a replacement that
    /// creates first is left to apply, which holds back only the delete.
    fn keep_what_it_uses(&mut self, address: &Address, cause: &Address) {
        let row = self.planner.row(address);
        for block in row.into_iter().flat_map(|row| row.dependencies()) {
            let used = Reach::from(address.module(), block);
            if !self.kept.insert(used.clone()) {
                continue;
            }
            let goes = |entry: &Entry| {
                entry.is_removal()
                    || entry.deletes_first()
                    || entry.may_replace() == Some(Order::DeleteFirst)
            };
            let doomed = Vec::from_iter(self.within(&used).filter(|&at| goes(&self.entries[at])));
            self.set_aside(doomed, cause);
        }
    }

    fn within(&self, reach: &Reach) -> std::ops::Range<usize> {
        let first = reach.stand_in();
        let start = self.entries.partition_point(|entry| entry.address < first);
        start..start + self.entries[start..].partition_point(|e| reach.contains(&e.address))
    }

    fn set_aside(&mut self, indexes: impl IntoIterator<Item = usize>, cause: &Address) {
        for index in indexes {
            let entry = &mut self.entries[index];
            let acts = match entry.work {
                Work::Keep(rewrite) => {
                    rewrite == Rewrite::Link || entry.has_old_generations() || entry.is_evaluated()
                }
                _ => entry.writes_row() || entry.needs_inputs(),
            };
            if acts && !questions::gives_up(entry) {
                problems::set_aside(entry, Work::Blocked(Obstacle::Behind(cause.clone())));
                self.queue.push((index, cause.clone()));
            }
        }
    }
}
