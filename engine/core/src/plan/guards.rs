//! The last checks on a finished plan. Each refuses a plan that would do harm or could not finish.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::plan::{Entry, Work};
use purlin_model::row::Dependencies;
use purlin_model::{Address, Diagnostic, Diagnostics, ResourceAddress, nearest};

use super::selection::stored_dependents;
use super::{Planner, deferral};
use crate::Answer;
use crate::graph::{edges_in_loops, reachable};
use crate::reach::Reach;
use crate::session::name_some;

/// Also gives the denials, where they are all that is wrong: such a plan is still worth showing.
pub(super) fn enforce(
    planner: &Planner<'_>,
    deferred: &BTreeSet<ResourceAddress>,
    mut entries: Vec<Entry>,
) -> Result<(Vec<Entry>, Diagnostics), Diagnostics> {
    let (mut denials, mut errors) = (Diagnostics::new(), Diagnostics::new());
    for entry in entries.iter_mut() {
        denials.extend(prevent_destroy(planner, entry));
    }
    errors.extend(unused_flags(planner, deferred, &entries));
    if planner.options.converges() {
        errors.extend(unsatisfied_cycles(planner, &entries));
        errors.extend(deferral::stranded_dependents(planner, &entries));
    }
    if !planner.selection.is_everything() && planner.options.converges() {
        errors.extend(unsafe_selection(planner, &entries));
    }
    if errors.has_errors() {
        denials.extend(errors);
        return Err(denials);
    }
    Ok((entries, denials))
}

/// The block decides while it is there, and after that what the row remembers of it.
fn prevent_destroy(planner: &Planner<'_>, entry: &mut Entry) -> Option<Diagnostic> {
    let row = planner.starting_row(entry)?;
    let current = row.generations().next()?;
    // Until its successor is made, an old object is the one in use.
    let awaits_successor =
        current.creation().is_some() && row.generations().skip(1).any(|old| old.object().is_some());
    let block = planner.blocks.lifecycle(&entry.address);
    let protected = block.map_or(current.protection.prevent_destroy, |b| b.prevent_destroy);
    let retained = entry.retains();
    // A create that never got anywhere leaves nothing to protect.
    if !protected || retained || (current.object().is_none() && !awaits_successor) {
        return None;
    }
    let fate = match &mut entry.work {
        Work::Replace(_) => "replaced",
        Work::Create(_) if awaits_successor => "replaced",
        Work::Remove { heir: None } => "deleted",
        Work::Create(write) | Work::Update(write) => {
            // Should it come to a replacement, apply stops and the next plan is refused.
            write.may_replace = None;
            return None;
        }
        _ => return None,
    };
    let summary = format!(
        "{} would be {fate}, but it has prevent_destroy set",
        entry.address
    );
    let help = match block {
        Some(_) => "Undo the change, or set prevent_destroy = false.",
        None => {
            "Restore the block. To delete it, apply prevent_destroy = false and then remove it."
        }
    };
    let error = Diagnostic::error("policy_denied", summary).with_help(help);
    Some(planner.session.blame(&entry.address, error))
}

fn unused_flags(
    planner: &Planner<'_>,
    deferred: &BTreeSet<ResourceAddress>,
    entries: &[Entry],
) -> Vec<Diagnostic> {
    let options = planner.options;
    let work = |address: &Address| Entry::find(entries, address).map(|entry| &entry.work);
    let replaceable = |address: &&Address| {
        use Work::*;
        matches!(
            work(address),
            Some(Create(_) | Update(_) | Replace(_) | Run { .. } | Ask(_) | Blocked(_))
        )
    };
    let is_asked_again = |address: &Address| {
        super::questions::leaves_orphan_open(planner, address)
            && !deferred.contains(&address.resource)
    };
    let answerable = |(address, answer): &(&Address, &Answer)| {
        let has_row =
            planner.resource_row(address).is_some() || planner.restoration.link(address).is_some();
        match work(address) {
            // Another answer can put off an orphan's removal. A later plan asks about it again.
            Some(Work::Defer) if has_row && is_asked_again(address) => true,
            None | Some(Work::Defer | Work::Run { .. } | Work::Known(_) | Work::Read) => false,
            Some(_) => has_row || matches!(answer, Answer::Link(_)),
        }
    };
    let replaces = options.replace.iter().filter(|a| !replaceable(a));
    let answers = options.answers.iter().filter(|a| !answerable(a));
    (replaces.map(|address| ("-replace", address)))
        .chain(answers.map(|(address, _)| ("-link or -answer", address)))
        .map(|(flag, address)| {
            let summary = format!("{flag} names {address}, which it cannot apply to in this plan");
            let given = address.to_string();
            let known = Vec::from_iter(entries.iter().map(|entry| entry.address.to_string()));
            let help = match nearest(&given, known.iter().map(String::as_str)) {
                Some(near) if near != given => format!("Did you mean {near}?"),
                _ => {
                    "Name one instance, with its key if it has one. `purlin state list` shows them."
                        .to_owned()
                }
            };
            Diagnostic::error("unknown_address", summary).with_help(help)
        })
        .collect()
}

/// In a cycle, someone must be able to show a value before the others are done.
fn unsatisfied_cycles(planner: &Planner<'_>, entries: &[Entry]) -> Vec<Diagnostic> {
    let is_silent = |entry: &Entry| entry.is_silent(planner.starting_row(entry));
    let cycles = planner.blocks.groups.iter().filter(|group| group.is_cycle);
    let refusals = cycles.filter_map(|group| {
        let mut members = planner.blocks.members(group);
        members.retain(|block| {
            Entry::of_block(entries, block.address())
                .iter()
                .any(is_silent)
        });
        let edges = members
            .iter()
            .flat_map(|b| b.needs.iter().map(|&need| (b.address(), need)));
        let looped = edges_in_loops(&edges.collect());
        let stuck: BTreeSet<_> = looped.into_iter().map(|(from, _)| from).collect();
        let first = stuck.first()?.instance(None);
        let summary = format!("the cycle of {} cannot be started", name_some(&stuck));
        let error = Diagnostic::error("unsatisfied_cycle", summary)
            .with_detail(
                "Each needs another's value first, and none of them can precreate a placeholder.",
            )
            .with_help("Remove one of the references, or use a type that supports precreate.");
        Some(planner.session.blame(&first, error))
    });
    refusals.collect()
}

/// A partial plan must not pull an object out from under a dependent that it leaves alone.
fn unsafe_selection(planner: &Planner<'_>, entries: &[Entry]) -> Vec<Diagnostic> {
    const MOST_ERRORS: usize = 20;
    let mut stored = stored_dependents(planner.rows);
    let mut declared = BTreeMap::<_, Vec<&ResourceAddress>>::new();
    // An action has no object to strand.
    for block in
        (planner.blocks.iter()).filter(|b| b.address().kind != purlin_model::BlockKind::Action)
    {
        for &need in &block.needs {
            declared.entry(need).or_default().push(block.address());
        }
    }
    let left_out = |reach: &Reach| {
        let planned = Entry::of_block(entries, &reach.block);
        let is_deferred = planned.first().is_some_and(|e| e.work == Work::Defer);
        let rows = planner.rows.range(reach.stand_in()..).map(|(a, _)| a);
        let mut rows = rows.take_while(|address| reach.contains(address));
        let untouched =
            planner.blocks.get(&reach.block).is_some() && !planner.selection.reaches(reach);
        untouched || (!is_deferred && rows.any(|a| Entry::find(planned, a).is_none()))
    };
    // These and all their dependents are selected, so no later search need pass through them.
    let mut safe = BTreeSet::new();
    let mut checked = BTreeSet::new();
    let mut errors = Vec::new();
    for entry in entries.iter().filter(|entry| entry.writes_row()) {
        let hazard = match entry.work {
            Work::Forget => continue,
            _ if entry.may_end_any() => "may lose an object",
            _ if drops_selected_dependency(planner, entry) => "drops a dependency",
            _ => continue,
        };
        let start = Reach::of(&entry.address);
        if errors.len() == MOST_ERRORS || !checked.insert(start.clone()) {
            continue;
        }
        let mut followed = BTreeSet::new();
        let mut next = |at: &Reach| -> Vec<Reach> {
            let used = at
                .overlapping(&stored)
                .filter(|&used| followed.insert(used.clone()));
            let blocks = declared.get(&at.block).into_iter().flatten();
            (used.flat_map(|used| stored[used].iter().cloned()))
                .chain(blocks.map(|block| Reach::from(&at.within, block)))
                .filter(|dependent| !safe.contains(dependent))
                .collect()
        };
        let dependents = reachable(next(&start), next);
        let stranded = dependents.iter().filter(|dependent| left_out(dependent));
        let stranded = BTreeSet::from_iter(stranded.map(Reach::stand_in));
        if stranded.is_empty() {
            followed.iter().for_each(|used| drop(stored.remove(used)));
            safe.extend(dependents);
        } else {
            let summary = format!(
                "{} {hazard}, but the selection leaves out its dependents: {}",
                entry.address,
                name_some(stranded)
            );
            let error = Diagnostic::error("unsafe_selection", summary)
                .with_help("Select them too, or plan without -target and -exclude.");
            errors.push(error.about(&entry.address));
        }
    }
    errors
}

fn drops_selected_dependency(planner: &Planner<'_>, entry: &Entry) -> bool {
    let (Some(row), Some(block)) = (
        planner.resource_row(&entry.address),
        planner.blocks.get(&entry.address.resource),
    ) else {
        return false;
    };
    let kept: BTreeSet<_> = block.dependencies.all().collect();
    let mut stored = row.current.dependencies().flat_map(Dependencies::all);
    let selected = |used| {
        planner
            .selection
            .reaches(&Reach::from(entry.address.module(), used))
    };
    stored.any(|dependency| !kept.contains(dependency) && selected(dependency))
}
