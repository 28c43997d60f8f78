//! Whether a data source or an ephemeral resource must wait for apply, although its inputs are known.

use std::cell::RefCell;
use std::collections::BTreeSet;

use foldhash::HashSet;
use purlin_model::plan::{Action, Entry, Work};
use purlin_model::{ModulePath, ResourceAddress};

use super::Planner;
use crate::blocks::Block;
use crate::reach::Reach;

/// Where resources and tasks are to change, as far as the walk has come.
#[derive(Default)]
pub(super) struct Pending(RefCell<HashSet<Reach>>);

/// The changing blocks that one block waits for.
pub(super) struct Awaited<'p> {
    pending: &'p Pending,
    blocks: Vec<&'p ResourceAddress>,
}

impl Pending {
    /// Says whether the entry changes anything, a value included.
    pub fn record(&self, entry: &Entry, owes_hooks: bool) -> bool {
        let changes = !matches!(entry.work, Work::Keep(_)) && entry.action() != Action::Noop;
        let changes = changes || owes_hooks;
        if changes && entry.work != Work::Read {
            let reaches = Reach::of(&entry.address).widened();
            self.0.borrow_mut().extend(reaches);
        }
        changes
    }

    /// As in OpenTofu, that is the resources which it names itself, and all that is behind a
    /// `depends_on` of a module. Waiting for more would make values unknown, and so replace objects.
    pub fn awaited_by<'p>(&'p self, planner: &Planner<'p>, block: &Block<'p>) -> Awaited<'p> {
        let config = planner.session.config;
        let among = |chosen: BTreeSet<ResourceAddress>| {
            (block.needs.iter().copied()).filter(move |need| chosen.contains(need))
        };
        // A change at any distance may be what makes a condition hold.
        let mut blocks =
            planner
                .blocks
                .with_needs(among(match config.has_conditions(block.config) {
                    true => block.config.dependencies.clone(),
                    false => config.awaited_indirectly(block.config),
                }));
        blocks.extend(among(config.named_by(block.config)));
        // A reference to a row of its own stack is no expression.
        blocks
            .extend((block.needs.iter()).filter(|need| !block.config.dependencies.contains(need)));
        blocks.retain(|block| self.within(&ModulePath::root(), block));
        Awaited {
            pending: self,
            blocks: Vec::from_iter(blocks),
        }
    }

    fn within(&self, module: &ModulePath, block: &ResourceAddress) -> bool {
        self.0.borrow().contains(&Reach::from(module, block))
    }
}

impl Awaited<'_> {
    pub fn holds_back(&self, module: &ModulePath) -> bool {
        (self.blocks.iter()).any(|block| self.pending.within(module, block))
    }
}
