//! Builds the one graph of steps that an apply runs. It has no barriers.
//!
//! Dependencies are between blocks, so edges pass through a join node for each block. Two wide
//! blocks then cost the sum of their sizes, not the product.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};
use purlin_model::event::Status;
use purlin_model::plan::{Entry, Goal, Rewrite, Work};
use purlin_model::row::{Dependencies, Generation};
use purlin_model::schema::Traits;
use purlin_model::{Address, ResourceAddress};
use tracing::Instrument;

use super::report::{Cause, Hold};
use super::{Run, cycle, destroy, write};
use crate::blocks::{Block, Group};
use crate::graph::{Graph, Node, Signal, edges_in_loops};
use crate::reach::Reach;
use crate::search;
use crate::session::Fallible;

enum Step<'a> {
    Join,
    /// Something that will not happen in this run.
    Never(Hold),
    Expand(&'a Block<'a>),
    /// An `ephemeral` block.
    Open(&'a Block<'a>),
    Write(&'a Entry),
    /// A block's conditions, after its writes.
    Verify(&'a Block<'a>),
    /// The writes of a whole cycle, and its convergence.
    Cycle(&'a Group<'a>),
    /// Deletes that come before the writes.
    EarlyDestroy(&'a Entry),
    LateDestroy(&'a Entry),
}

pub(super) async fn run(run: &Run<'_>) {
    let mut builder = Builder {
        run,
        graph: Graph::new(),
        writes: HashMap::default(),
        released: HashMap::default(),
    };
    if run.plan.goal != Goal::Destroy {
        builder.add_writes();
    }
    let early = builder.add_early_destroys();
    builder.wait_for_room(&early);
    builder.add_late_destroys(&early);
    let perform = async |step: &Step<'_>, hold| perform(run, step, hold).await;
    builder.graph.run(run.session.width(), perform).await;
}

/// A step's state takes many kilobytes. Each kind is boxed, so that it costs only its own.
async fn perform(run: &Run<'_>, step: &Step<'_>, mut hold: Hold) -> Hold {
    let span = |entry: &Entry| tracing::info_span!("resource", address = %entry.address);
    if let Step::Write(entry) | Step::EarlyDestroy(entry) | Step::LateDestroy(entry) = step
        && let Some(obstacle) = run.obstacle(entry)
    {
        hold.merge(&obstacle);
        return hold;
    }
    match *step {
        Step::Join => {}
        Step::Never(ref never) => hold.merge(never),
        Step::Expand(block) if hold.cause.is_none() => return run.expand_or_hold(block),
        Step::Verify(block) if hold.cause.is_none() => return run.verify(block),
        Step::Open(block) if hold.cause.is_none() => {
            return run.hold_for(block, Box::pin(run.session.open(block)).await);
        }
        Step::Expand(_) | Step::Open(_) | Step::Verify(_) => {}
        Step::Write(entry) => {
            return Box::pin(write::step(run, entry, hold))
                .instrument(span(entry))
                .await;
        }
        Step::Cycle(group) => {
            let span = tracing::info_span!("cycle");
            return Box::pin(cycle::step(run, group, hold))
                .instrument(span)
                .await;
        }
        Step::EarlyDestroy(entry) => {
            return Box::pin(destroy::early(run, entry, hold))
                .instrument(span(entry))
                .await;
        }
        Step::LateDestroy(entry) => {
            return Box::pin(destroy::late(run, entry, hold))
                .instrument(span(entry))
                .await;
        }
    }
    hold
}

impl<'a> Run<'a> {
    pub(super) fn blocks_to_evaluate(&self) -> BTreeSet<&'a ResourceAddress> {
        let Run {
            plan,
            blocks,
            session,
            ..
        } = self;
        let changing = plan.entries.iter().filter(|entry| entry.is_evaluated());
        let outputs = plan
            .outputs
            .keys()
            .flat_map(|name| session.config.output_dependencies(name));
        let outputs: Vec<_> = outputs
            .filter_map(|b| blocks.get(&b))
            .map(Block::address)
            .chain(self.blocks_with_conditions())
            .collect();
        blocks.with_needs(changing.map(|entry| &entry.address.resource).chain(outputs))
    }

    pub(super) fn expand_or_hold(&self, block: &Block<'_>) -> Hold {
        self.hold_for(block, self.expand(block).map_err(Into::into))
    }

    /// Notes a fault of a whole block, and holds back its followers.
    pub(super) fn hold_for<T>(&self, block: &Block<'_>, result: Fallible<T>) -> Hold {
        result.map_or_else(
            |fault| {
                let cause = self.tally.borrow_mut().fault(fault);
                Hold::new(cause, &block.address().instance(None))
            },
            |_| Hold::default(),
        )
    }
}

/// Whether a declared entry has anything to do before its old generations can go.
pub(super) fn has_write_step(entry: &Entry) -> bool {
    match entry.work {
        Work::Keep(rewrite) => rewrite != Rewrite::No || entry.writes_row(),
        Work::Remove { .. } | Work::Forget | Work::Known(_) | Work::Defer => false,
        // The plan has set aside all that waits for these.
        Work::Ask(_) | Work::Blocked(_) => false,
        _ => true,
    }
}

struct Builder<'a> {
    run: &'a Run<'a>,
    graph: Graph<Step<'a>>,
    writes: HashMap<&'a Address, Node>,
    /// For each block: nothing that this run touches uses its doomed objects any more.
    released: HashMap<ResourceAddress, Node>,
}

impl<'a> Builder<'a> {
    /// A write waits for the writes of everything that it depends on.
    fn add_writes(&mut self) {
        let run = self.run;
        let needed = run.blocks_to_evaluate();
        let to_open = run.to_open(&needed);
        let mut written: Vec<Node> = Vec::new();
        for group in &run.blocks.groups {
            let members = run.blocks.members(group);
            let entries = || members.iter().flat_map(|block| run.entries_of(block));
            let deferred = group.members.iter().find(|m| run.plan.deferred.contains(m));
            let evaluated = needed.contains(group.members[0]);
            let start = self.graph.add(match deferred {
                Some(block) => Step::Never(Hold::new(Cause::Deferred, &block.instance(None))),
                None if to_open.contains(group.members[0]) => Step::Open(members[0]),
                None if evaluated && !group.is_cycle => Step::Expand(members[0]),
                None if evaluated => Step::Cycle(group),
                None => Step::Join,
            });
            let end = self.graph.add(Step::Join);
            self.graph.order(start, end);
            for &need in &group.needs {
                self.graph.order(written[need], start);
            }
            let mut verified = end;
            for &block in members.iter().filter(|block| run.verifies(block)) {
                let node = self.graph.add(Step::Verify(block));
                self.graph.order(verified, node);
                self.release(node, block.address());
                verified = node;
            }
            written.push(verified);
            let converges = evaluated && group.is_cycle && deferred.is_none();
            for entry in entries().filter(|entry| has_write_step(entry)) {
                if entry.needs_inputs() && (group.is_cycle || !group.needs.is_empty()) {
                    run.status(entry, Status::Pending);
                }
                let node = if converges {
                    start
                } else {
                    self.graph.add(Step::Write(entry))
                };
                if !converges {
                    self.graph.order(start, node);
                    self.graph.order(node, end);
                }
                self.writes.insert(&entry.address, node);
            }
            for dependency in members.iter().flat_map(|block| block.dependencies.all()) {
                self.release(end, dependency);
            }
        }
    }

    /// An early destroy waits for those of its dependents, and never for a write.
    fn add_early_destroys(&mut self) -> BTreeMap<&'a Address, Node> {
        let entries = &self.run.plan.entries;
        let early: Vec<_> = entries
            .iter()
            .filter(|entry| entry.deletes_first())
            .collect();
        if early.is_empty() {
            return BTreeMap::new();
        }
        let waiting = self.blocks_behind_obstacles();
        let mut cleared = BTreeMap::new();
        let mut nodes = BTreeMap::new();
        for (entry, uses) in self.destroy_order(early) {
            let node = self.graph.add(Step::EarlyDestroy(entry));
            let mut join = |graph: &mut Graph<_>, block: &ResourceAddress| {
                *cleared
                    .entry(block.clone())
                    .or_insert_with(|| graph.add(Step::Join))
            };
            let own = join(&mut self.graph, &entry.address.resource);
            self.graph.order(own, node);
            for block in &uses {
                let used = join(&mut self.graph, block);
                self.graph.order(node, used);
            }
            if let Some(&write) = self.writes.get(&entry.address) {
                self.graph.order(node, write);
            }
            // Its successor cannot be made in this run, so the object stays.
            if let Some(hold) = waiting.get(&entry.address.resource) {
                let never = self.graph.add(Step::Never(hold.clone()));
                self.graph.order(never, node);
            }
            nodes.insert(&entry.address, node);
        }
        nodes
    }

    /// The creates that need room wait for the early removals of their type.
    fn wait_for_room(&mut self, early: &BTreeMap<&'a Address, Node>) {
        if early.is_empty() {
            return;
        }
        let entries = &self.run.plan.entries;
        let mut removed = BTreeMap::new();
        for entry in entries.iter().filter(|entry| entry.is_removal()) {
            if let Some(&node) = early.get(&entry.address) {
                let all = removed.entry(&entry.origin.type_name);
                let all = *all.or_insert_with(|| self.graph.add(Step::Join));
                self.graph.order(node, all);
            }
        }
        for entry in entries.iter().filter(|e| self.run.blocks.needs_room(e)) {
            let write = self.writes.get(&entry.address);
            if let Some((&all, &write)) = removed.get(&entry.origin.type_name).zip(write) {
                self.graph.order(all, write);
            }
        }
    }

    fn blocks_behind_obstacles(&self) -> BTreeMap<&'a ResourceAddress, Hold> {
        let run = self.run;
        let mut behind = BTreeMap::new();
        let mut by_group: Vec<Option<Hold>> = Vec::new();
        for group in &run.blocks.groups {
            let members = run.blocks.members(group);
            let mut entries = members.iter().flat_map(|block| run.entries_of(block));
            let own =
                entries.find_map(|entry| run.obstacle(entry).filter(|_| has_write_step(entry)));
            let inherited = group.needs.iter().find_map(|&need| by_group[need].clone());
            if let Some(hold) = inherited
                .as_ref()
                .or(own.as_ref().filter(|_| group.is_cycle))
            {
                behind.extend(group.members.iter().map(|&member| (member, hold.clone())));
            }
            by_group.push(inherited.or(own));
        }
        behind
    }

    /// A late destroy waits for its own write, for the writes of whatever depends or depended on
    /// it, and for the destroys of whatever depended on it.
    fn add_late_destroys(&mut self, early: &BTreeMap<&'a Address, Node>) {
        let run = self.run;
        let doomed = Vec::from_iter(run.plan.entries.iter().filter(|entry| entry.may_end_any()));
        if doomed.is_empty() {
            return;
        }
        let at_risk = BTreeMap::from_iter(doomed.iter().map(|e| (Reach::of(&e.address), ())));
        let sought = self.add_unknown_keys();
        for (entry, uses) in self.destroy_order(doomed) {
            let node = self.graph.add(Step::LateDestroy(entry));
            let released = self.released(&entry.address.resource);
            let heir = match &entry.work {
                Work::Remove { heir: Some(heir) } if heir.stage == run.plan.stage => {
                    self.writes.get(&heir.address)
                }
                _ => None,
            };
            let own = [
                self.writes.get(&entry.address),
                early.get(&entry.address),
                heir,
                sought
                    .get(&*entry.origin.type_name)
                    .filter(|_| entry.is_removal()),
            ];
            for &first in own.into_iter().flatten().chain([&released]) {
                self.graph.order(first, node);
            }
            for block in &uses {
                self.release(node, block);
            }
        }
        run.ledger.inspect(|rows| {
            for (address, row) in rows {
                let planned = run.entry(address).filter(|entry| entry.work != Work::Defer);
                // An object that is only linked goes on using whatever it used.
                let is_unchanged = |entry: &Entry| entry.work == Work::Keep(Rewrite::Link);
                let mut never = |hold| self.graph.add(Step::Never(hold));
                let user = if planned.is_none_or(is_unchanged) {
                    never(Hold::new(Cause::Deferred, address))
                } else if let Some(&write) = self.writes.get(address) {
                    write
                } else if let Some(hold) = planned.and_then(|entry| run.obstacle(entry)) {
                    never(hold)
                } else {
                    continue;
                };
                for block in BTreeSet::from_iter(row.dependencies()) {
                    // A row in one module instance has no hold on objects in the others.
                    let used = Reach::from(address.module(), block);
                    if used.overlapping(&at_risk).next().is_some() {
                        self.release(user, block);
                    }
                }
            }
        });
    }

    /// For each type, the end of the creates whose natural key the plan did not know. Any of them may
    /// turn out to name an object that is being removed.
    fn add_unknown_keys(&mut self) -> BTreeMap<&'a str, Node> {
        let mut sought = BTreeMap::new();
        for entry in &self.run.plan.entries {
            let (Work::Create(write) | Work::Replace(write)) = &entry.work else {
                continue;
            };
            let traits = (self.run.blocks.get(&entry.address.resource)).map(|b| &b.schema.traits);
            let is_unknown = |traits: &Traits| {
                !traits.natural_key.is_empty() && !search::can_search(traits, &write.inputs)
            };
            if let Some(&node) = self
                .writes
                .get(&entry.address)
                .filter(|_| traits.is_some_and(is_unknown))
            {
                let all = sought.entry(&*entry.origin.type_name);
                let all = *all.or_insert_with(|| self.graph.add(Step::Join));
                self.graph.order(node, all);
            }
        }
        sought
    }

    /// The blocks that each entry's doomed objects use, less any edge that would close a loop.
    /// Binding edges give way first.
    fn destroy_order(&self, entries: Vec<&'a Entry>) -> Vec<(&'a Entry, Vec<ResourceAddress>)> {
        let used: Vec<Dependencies> = entries.iter().map(|e| self.doomed_uses(e)).collect();
        let edges = |of: fn(&Dependencies) -> &BTreeSet<ResourceAddress>| -> BTreeSet<_> {
            let per_entry = entries.iter().zip(&used);
            (per_entry.flat_map(|(e, used)| of(used).iter().map(|to| (&e.address.resource, to))))
                .collect()
        };
        let (direct, bound) = (edges(|used| &used.direct), edges(|used| &used.bound));
        let all = &direct | &bound;
        let looped = edges_in_loops(&all);
        let firm = looped.iter().filter(|edge| direct.contains(edge));
        let still_looped = edges_in_loops(&firm.copied().collect());
        let dropped = looped.iter().filter(|edge| !direct.contains(edge));
        let dropped = HashSet::from_iter(dropped.chain(&still_looped));
        let ordered = entries.iter().zip(&used).map(|(&entry, used)| {
            let counts = |to: &&ResourceAddress| !dropped.contains(&(&entry.address.resource, *to));
            (entry, used.all().filter(counts).cloned().collect())
        });
        ordered.collect()
    }

    fn doomed_uses(&self, entry: &Entry) -> Dependencies {
        let mut used = Dependencies::default();
        self.run.ledger.inspect(|rows| {
            let row = rows.get(&entry.address).into_iter();
            let doomed = row.flat_map(|row| entry.doomed(row));
            for dependencies in doomed.flat_map(Generation::dependencies) {
                used.direct.extend(dependencies.direct.iter().cloned());
                used.bound.extend(dependencies.bound.iter().cloned());
            }
        });
        used
    }

    fn released(&mut self, block: &ResourceAddress) -> Node {
        *self
            .released
            .entry(block.clone())
            .or_insert_with(|| self.graph.add(Step::Join))
    }

    fn release(&mut self, user: Node, block: &ResourceAddress) {
        let released = self.released(block);
        self.graph.order(user, released);
    }
}
