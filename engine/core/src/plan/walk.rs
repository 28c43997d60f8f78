//! Visits the declared blocks in dependency order, planning each instance and telling the
//! evaluator what its dependents may know of it.

use std::cell::{LazyCell, RefCell};
use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use purlin_model::plan::{Change, Entry, Goal, Reason, Work};
use purlin_model::row::{Origin, ProviderRecord, Row};
use purlin_model::{
    Address, BlockKind, Diagnostic, Diagnostics, KnownValue, ModulePath, Path, ResourceAddress,
    Value,
};

use super::pending::Pending;
use super::resource::Resource;
use super::{Planner, cycle, invocation, problems, refresh, survey};
use crate::blocks::{Block, Group, is_ephemeral};
use crate::graph::{Graph, Signal};
use crate::reach::Reach;
use crate::session::Target;

#[derive(Default)]
pub(super) struct Walked {
    pub entries: Vec<Entry>,
    /// Every instance, selected or not, of the blocks that could be expanded.
    pub declared: IndexSet<Address, RandomState>,
    /// Where the instances are not known. The rows there are never orphans.
    pub unexpanded: BTreeSet<Reach>,
    /// The selected blocks that wait for a later plan.
    pub deferred: BTreeSet<ResourceAddress>,
}

impl Walked {
    pub fn is_orphan(&self, address: &Address) -> bool {
        !self.declared.contains(address)
            && !(Reach::of(address).widened()).any(|reach| self.unexpanded.contains(&reach))
    }
}

/// One instance's entry, and its value as dependents may know it.
pub(super) struct Decision {
    pub entry: Entry,
    pub value: Value,
}

/// The selected instances of one block that use one provider instance.
pub(super) struct Batch<'b> {
    pub block: &'b Block<'b>,
    pub target: Target,
    pub addresses: Vec<Address>,
}

/// The worst that is true of the blocks that a group depends on.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Upstream {
    #[default]
    Unchanged,
    Changing,
    Deferred,
    Failed,
}

impl Signal for Upstream {
    fn merge(&mut self, other: &Self) {
        *self = (*self).max(*other);
    }
}

struct Walk<'w> {
    planner: &'w Planner<'w>,
    to_open: BTreeSet<&'w ResourceAddress>,
    pending: Pending,
    walked: RefCell<Walked>,
}

pub(super) async fn declared<'w>(planner: &'w Planner<'w>) -> Result<Walked, Diagnostics> {
    let blocks = planner.blocks;
    // Destroy and repair need no values, apart from those for providers and actions.
    let needed = (!planner.options.evaluates_outputs()).then(|| {
        let (config, options) = (planner.session.config, planner.options);
        let invoked = options
            .invoke
            .iter()
            .filter_map(|at| blocks.get(&at.resource));
        let for_actions = match options.goal {
            Goal::Repair => blocks.feeding_hooks(config),
            _ => blocks.with_needs(invoked.map(Block::address)),
        };
        &blocks.feeding_providers(config) | &for_actions
    });
    let mut graph = Graph::new();
    for group in &blocks.groups {
        let node = graph.add(group);
        for &need in &group.needs {
            graph.order(need, node);
        }
    }
    let walk = Walk {
        planner,
        to_open: super::ephemeral::needed(planner, needed.as_ref()),
        pending: Pending::default(),
        walked: RefCell::default(),
    };
    let errors = RefCell::new(Diagnostics::new());
    let visit = async |group: &&Group<'w>, upstream| {
        let wanted = needed.as_ref().is_none_or(|n| n.contains(group.members[0]));
        if upstream == Upstream::Failed || !wanted {
            return upstream;
        }
        Box::pin(walk.visit(group, upstream))
            .await
            .unwrap_or_else(|found| {
                errors.borrow_mut().extend(found);
                Upstream::Failed
            })
    };
    graph.run(planner.session.width(), visit).await;
    errors.take().into_result().map(|()| walk.walked.take())
}

impl<'w> Walk<'w> {
    async fn visit(&self, group: &Group<'w>, upstream: Upstream) -> Result<Upstream, Diagnostics> {
        let members = self.planner.blocks.members(group);
        // As a hook, an action is planned with its resource.
        let invoked = self.planner.options.invoke.as_ref().map(|at| &at.resource);
        if group.members[0].kind == BlockKind::Action && invoked != Some(group.members[0]) {
            return Ok(upstream);
        }
        // As with a data source, what it reads must not be about to change.
        if is_ephemeral(group.members[0]) {
            let awaited = self.pending.awaited_by(self.planner, members[0]);
            let is_ready =
                upstream != Upstream::Deferred && !awaited.holds_back(&ModulePath::root());
            if is_ready && self.to_open.contains(group.members[0]) {
                self.planner.session.open(members[0]).await?;
            }
            return Ok(upstream);
        }
        if upstream == Upstream::Deferred {
            return self.defer(&members, Reason::WaitsOnDeferred);
        }
        let mut batches = Vec::new();
        for &block in &members {
            let Some(addresses) = self.expand(block)? else {
                return self.unknown(&members, block, upstream, Reason::UnknownInstances);
            };
            let Some(own) = self.batches(block, addresses).await? else {
                return self.unknown(&members, block, upstream, Reason::UnknownProvider);
            };
            batches.extend(own);
        }
        // Reading an object needs nothing from the rest of its cycle.
        let only_reads =
            self.planner.options.goal == Goal::Refresh || self.planner.survey.is_some();
        if group.is_cycle && self.planner.survey.is_some() {
            survey::publish_rows(self.planner, &batches);
        }
        let decisions = match group.is_cycle && !only_reads {
            false => {
                let mut decisions = Vec::new();
                for batch in &batches {
                    decisions.extend(self.plan_batch(batch).await?);
                }
                decisions
            }
            true => (cycle::plan(self.planner, &batches).await)
                .or_else(|errors| problems::confine_to_cycle(self.planner, &batches, errors))?,
        };
        let (mut outcome, first) = (upstream, self.walked.borrow().entries.len());
        for Decision { entry, value } in decisions {
            self.planner.session.publish(&entry.address, value);
            if let (
                Work::Update(_),
                Some(Change {
                    before: Some(present),
                    ..
                }),
            ) = (&entry.work, entry.change.as_deref())
            {
                self.planner
                    .session
                    .directory
                    .record_present(&entry.address, present);
            }
            if self
                .pending
                .record(&entry, super::hooks::are_owed(self.planner, &entry))
            {
                outcome = Upstream::Changing;
            }
            self.planner.changes.record(&entry);
            self.walked.borrow_mut().entries.push(entry);
        }
        self.verify(&self.walked.borrow().entries[first..])?;
        Ok(outcome)
    }

    /// One for each provider instance in use. Absent while any of those is unknown.
    async fn batches<'b>(
        &self,
        block: &'b Block<'b>,
        addresses: Vec<Address>,
    ) -> Result<Option<Vec<Batch<'b>>>, Diagnostics> {
        let (session, mode) = (self.planner.session, self.planner.options.mode_of(block));
        let mut by_provider = BTreeMap::<_, Vec<_>>::new();
        for address in addresses {
            let Some(provider) = session.evaluation.provider_of(&address)? else {
                return Ok(None);
            };
            by_provider.entry(provider).or_default().push(address);
        }
        let mut batches = Vec::new();
        for (provider, addresses) in by_provider {
            let Some(target) = session
                .declared_target(&provider, &block.schema, mode)
                .await?
            else {
                return Ok(None);
            };
            batches.push(Batch {
                block,
                target,
                addresses,
            });
        }
        Ok(Some(batches))
    }

    /// Judges the conditions that are known. Apply judges them all again.
    fn verify(&self, entries: &[Entry]) -> Result<(), Diagnostics> {
        let Planner {
            session,
            blocks,
            options,
            ..
        } = self.planner;
        let settled = entries.iter().filter(|e| !e.is_held() && !e.is_removal());
        let failed = settled.filter_map(|Entry { address, .. }| {
            let block = blocks.get(&address.resource)?;
            let judged = options.converges() && !options.link_only && self.planner.survey.is_none();
            let judged = judged && session.config.has_conditions(block.config);
            let own = judged.then(|| session.evaluation.published(address))??;
            let verdict = session.evaluation.verify_conditions(address, &own);
            crate::checks::tolerate(session, block, verdict.map_err(Into::into)).err()
        });
        Diagnostics::from_iter(failed.flat_map(Diagnostics::from)).into_result()
    }

    async fn plan_batch(&self, batch: &Batch<'_>) -> Result<Vec<Decision>, Diagnostics> {
        let planner = self.planner;
        let awaited = LazyCell::new(|| self.pending.awaited_by(planner, batch.block));
        let plan_one = async |address: &Address| match address.resource.kind {
            _ if refresh::reads(planner, address) => refresh::examine(planner, address).await,
            BlockKind::Resource => {
                let resource = Resource::observe(planner, batch, address).await?;
                resource.decide(&resource.wanted()?, true).await
            }
            BlockKind::Ephemeral => unreachable!("it has no entry to plan"),
            BlockKind::Action => super::invoke::action(planner, batch, address).await,
            BlockKind::Task => invocation::task(planner, batch, address),
            BlockKind::Data => {
                invocation::data(
                    planner,
                    batch,
                    address,
                    awaited.holds_back(address.module()),
                )
                .await
            }
        };
        let plan_or_block = async |address: &Address| match planner.survey {
            Some(findings) => findings.visit(planner, batch, address).await,
            None => (plan_one(address).await)
                .or_else(|fault| problems::confine(planner, batch, address, fault)),
        };
        planner.each(&batch.addresses, plan_or_block).await
    }

    /// The block's selected instances. The others keep their stored values.
    fn expand(&self, block: &Block<'_>) -> Result<Option<Vec<Address>>, Diagnostics> {
        let evaluation = &self.planner.session.evaluation;
        let expansion = evaluation.expand_partly(block.address())?;
        let unknown = expansion.unknown_under.iter();
        let unknown = Vec::from_iter(unknown.map(|module| Reach::from(module, block.address())));
        // What is unknown in a module instance that is left out must not hold up the others.
        let matters =
            |reach: &Reach| !self.is_selected(block) || self.planner.selection.reaches(reach);
        if unknown.iter().any(matters) {
            return Ok(None);
        }
        let mut instances = expansion.known;
        let mut walked = self.walked.borrow_mut();
        walked.unexpanded.extend(unknown);
        walked.declared.extend(instances.iter().cloned());
        if walked.declared.len() > purlin_lang::MAX_INSTANCES {
            let summary = format!(
                "a stage holds at most {} instances",
                purlin_lang::MAX_INSTANCES
            );
            let error = Diagnostic::error("limit_exceeded", summary).with_help("Split the stack.");
            return Err(self.located(block, error).into());
        }
        let options = self.planner.options;
        if options.converges() && self.is_selected(block) {
            super::imports::gather(self.planner, block, &instances)?;
        }
        instances.retain(|address| {
            let selected = match self.planner.options.converges() {
                true if options.link_only && address.resource.kind != BlockKind::Data => {
                    options.answers.contains_key(address)
                }
                true => self.planner.selection.covers(address),
                false => {
                    address.resource.kind == BlockKind::Data
                        || refresh::reads(self.planner, address)
                        || options.invoke.as_ref() == Some(address)
                }
            };
            let row = self.planner.row(address).filter(|_| !selected);
            if let Some(value) = row.and_then(Row::finished_value) {
                self.planner.session.publish(address, value);
            }
            selected
        });
        Ok(Some(instances))
    }

    fn is_selected(&self, block: &Block<'_>) -> bool {
        self.planner.options.converges() && self.planner.selection.touches(block.address())
    }

    /// Deferring helps only if this apply will make something known.
    fn unknown(
        &self,
        members: &[&Block<'_>],
        block: &Block<'_>,
        upstream: Upstream,
        reason: Reason,
    ) -> Result<Upstream, Diagnostics> {
        if upstream == Upstream::Changing
            || !self.is_selected(block)
            || self.planner.survey.is_some()
        {
            return self.defer(members, reason);
        }
        let summary = format!(
            "{} cannot be planned: {}",
            block.address(),
            reason.describe().1
        );
        let error = Diagnostic::error("unknown_value", summary)
            .with_help("No apply will make it known. It must not depend on its own cycle.");
        Err(self.located(block, error).into())
    }

    fn defer(&self, members: &[&Block<'_>], reason: Reason) -> Result<Upstream, Diagnostics> {
        let mut walked = self.walked.borrow_mut();
        for &block in members {
            walked
                .unexpanded
                .insert(Reach::from(&ModulePath::root(), block.address()));
            if !self.is_selected(block) {
                continue;
            }
            walked.deferred.insert(block.address().clone());
            let change = Change {
                reason: Some(reason),
                ..Change::default()
            };
            let (address, origin) = (block.address().instance(None), self.unconfigured(block));
            let entry = self
                .planner
                .entry(&address, origin, Work::Defer, None, Some(change));
            walked.entries.push(entry);
        }
        Ok(Upstream::Deferred)
    }

    /// Names a block's type and provider without starting to use them.
    fn unconfigured(&self, block: &Block<'_>) -> Origin {
        let address = &block.config.provider;
        let provider = ProviderRecord {
            source: self.planner.session.config.provider_source(address),
            version: String::new(),
            address: address.clone(),
            config: KnownValue::omitting_unknowns(&Value::empty_object()),
        };
        Origin::new(
            provider.into(),
            &block.schema,
            self.planner.options.mode_of(block),
        )
    }

    fn located(&self, block: &Block<'_>, error: Diagnostic) -> Diagnostic {
        error.at(self
            .planner
            .session
            .config
            .locate(block.address(), &Path::root()))
    }
}
