//! What an apply obtains anew, since the plan has not kept it or it may have expired.

use std::collections::BTreeSet;

use purlin_model::plan::{Goal, Work};
use purlin_model::{BlockKind, ResourceAddress};

use super::{Run, invocation};
use crate::blocks::{Block, is_ephemeral};
use crate::graph::reachable;
use crate::session::Fallible;

type Addresses<'a> = BTreeSet<&'a ResourceAddress>;

impl<'a> Run<'a> {
    /// The ephemeral blocks that the writes, conditions and outputs need, given the blocks that
    /// are `expanded`.
    pub(super) fn to_open(&self, expanded: &Addresses<'a>) -> Addresses<'a> {
        let (config, blocks) = (self.session.config, self.blocks);
        let goal = self.plan.goal;
        if !blocks.has_ephemeral() || !(goal.applies_configuration() || goal == Goal::Invoke) {
            return BTreeSet::new();
        }
        let mut read = BTreeSet::new();
        for block in expanded.iter().filter_map(|block| blocks.get(block)) {
            let evaluated = self.entries_of(block).iter().any(|e| e.is_evaluated())
                || self.verifies(block)
                || config.is_in_check(block.config)
                || blocks.groups[block.group].is_cycle;
            match evaluated {
                true => read.extend(block.needs.iter().copied().cloned()),
                false => read.extend(config.expansion_dependencies(block.config)),
            }
        }
        read.extend((self.plan.outputs.keys()).flat_map(|name| config.output_dependencies(name)));
        read.extend(config.read_by_final_conditions().into_iter().flatten());
        blocks.to_open(&read)
    }

    /// Gives `provider` blocks the values that they had at plan. For the providers that the run
    /// will call, it opens ephemeral blocks, and reads again the data that feeds nothing else.
    pub(super) async fn feed_providers(&self) -> Fallible<()> {
        let feeding = self.blocks.feeding_providers(self.session.config);
        if feeding.is_empty() {
            return Ok(());
        }
        let fresh = &self.behind_called_providers() - &self.planned_data(&feeding);
        let mut blocks = Vec::from_iter(feeding.iter().filter_map(|b| self.blocks.get(b)));
        blocks.sort_by_key(|block| block.group);
        for block in blocks {
            self.publish_planned(block);
            if !fresh.contains(block.address()) {
                continue;
            }
            if is_ephemeral(block.address()) {
                self.session.open(block).await?;
            }
            for entry in self.entries_of(block) {
                if matches!(entry.work, Work::Known(_)) {
                    invocation::read(self, entry).await?;
                }
            }
        }
        Ok(())
    }

    fn publish_planned(&self, block: &Block<'_>) {
        let evaluation = &self.session.evaluation;
        for address in evaluation
            .expand_partly(block.address())
            .unwrap_or_default()
            .known
        {
            let change = self.entry(&address).and_then(|e| e.change.as_ref());
            match change.and_then(|change| change.after.clone()) {
                Some(planned) => self.session.publish(&address, planned),
                None => self.publish(&address),
            }
        }
    }

    /// What those providers are configured from, as far as the first blocks that have rows.
    fn behind_called_providers(&self) -> Addresses<'a> {
        let config = self.session.config;
        let mut called = BTreeSet::new();
        for entry in &self.plan.entries {
            let deletes = entry.may_delete();
            if entry.is_evaluated() {
                called.insert(entry.origin.provider.address.clone());
            }
            for row in deletes
                .then(|| self.ledger.row(&entry.address))
                .iter()
                .flatten()
            {
                called.extend(row.generations().map(|g| g.origin.provider.address.clone()));
            }
        }
        let opened = self.to_open(&self.blocks_to_evaluate()).into_iter();
        called.extend(opened.filter_map(|b| Some(config.resource(b)?.provider.clone())));
        let providers = called.iter().filter_map(|p| config.provider(p));
        reachable(providers.flat_map(|p| &p.dependencies), |address| {
            let block = self.blocks.get(address).filter(|_| !has_rows(address));
            block.into_iter().flat_map(|block| block.needs.clone())
        })
    }

    /// The data sources whose planned values something other than a provider has used.
    fn planned_data(&self, feeding: &Addresses<'a>) -> Addresses<'a> {
        let config = self.session.config;
        let read_by = |address: &ResourceAddress| {
            let block = config.resource(address).into_iter();
            let read = block.flat_map(|b| &config.own_dependencies(b) | &b.binding_dependencies);
            Vec::from_iter(read)
        };
        let all = self.blocks.iter().map(Block::address);
        let users = all.filter(|block| has_rows(block) || !feeding.contains(block));
        let used = reachable(users.cloned().chain(config.read_by_outputs()), read_by);
        let data = feeding.iter().filter(|block| block.kind == BlockKind::Data);
        data.copied().filter(|block| used.contains(block)).collect()
    }
}

fn has_rows(block: &ResourceAddress) -> bool {
    matches!(block.kind, BlockKind::Resource | BlockKind::Task)
}
