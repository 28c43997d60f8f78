//! Conditions, triggers, provisioners, and the `check`, `import` and `removed` blocks.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::action::Polling;
use purlin_model::{CallPath, ResourceAddress};

use super::{Config, Flow, Place, ProviderChoice, Reads, Repetition, ResourceBlock, Validation};
use crate::fault::Span;
use crate::syntax::{Expr, Visit, walk_body};

/// What a `resource`, `data` or `task` block asks for beyond its object.
#[derive(Default)]
pub(crate) struct Rules {
    pub preconditions: Vec<Validation>,
    pub postconditions: Vec<Validation>,
    /// `replace_triggered_by`.
    pub triggers: Vec<Expr>,
    pub provisioners: Vec<Provisioner>,
    pub hooks: Vec<ActionTrigger>,
    /// The `check` block that holds this data source.
    pub check: Option<String>,
}

impl Rules {
    /// What must be known before the block's instances are made.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let conditions = self.preconditions.iter().chain(&self.postconditions);
        conditions
            .flat_map(Validation::expressions)
            .chain(&self.triggers)
            .chain(self.provisioners.iter().flat_map(Provisioner::expressions))
            .chain(self.hooks.iter().flat_map(ActionTrigger::expressions))
    }
}

impl Validation {
    pub fn expressions(&self) -> [&Expr; 2] {
        [&self.condition, &self.message]
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Create,
    Destroy,
}

/// A `local-exec` provisioner.
pub(crate) struct Provisioner {
    pub header: Span,
    pub when: Occasion,
    pub continues: bool,
    pub arguments: BTreeMap<&'static str, Expr>,
}

impl Provisioner {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.values()
    }
}

pub(crate) struct ActionTrigger {
    /// Each block, relative to the module, and the reference to it, which may have a key.
    pub actions: Vec<(ResourceAddress, Expr)>,
    pub until: Option<(Expr, Polling)>,
}

impl ActionTrigger {
    pub fn keys(&self) -> impl Iterator<Item = &Expr> {
        self.actions
            .iter()
            .flat_map(|(_, expr)| crate::reference::keys(expr))
    }

    /// Without the actions themselves: they may read the resource, and that is no cycle.
    fn expressions(&self) -> impl Iterator<Item = &Expr> {
        self.keys().chain(self.until.iter().map(|(until, _)| until))
    }
}

pub(crate) struct Check {
    pub name: String,
    pub assertions: Vec<Validation>,
}

pub(crate) struct Import {
    pub to: Expr,
    /// The `id`, or else the `identity`.
    pub locator: Expr,
    pub by_identity: bool,
    pub repetition: Repetition,
    pub provider: Option<ProviderChoice>,
}

pub(crate) struct Removal {
    pub from: Removed,
    pub span: Span,
    pub destroys: bool,
    pub provisioners: Vec<Provisioner>,
}

/// What a `removed` block names.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Removed {
    Module(CallPath),
    Resource(ResourceAddress),
}

impl Config {
    pub(crate) fn rules(&self, block: &ResourceBlock) -> &Rules {
        &self.declaration(block.place).rules
    }

    pub fn has_conditions(&self, block: &ResourceBlock) -> bool {
        let rules = self.rules(block);
        !(rules.preconditions.is_empty() && rules.postconditions.is_empty())
    }

    pub fn has_hooks(&self, block: &ResourceBlock) -> bool {
        !self.rules(block).hooks.is_empty()
    }

    /// The `action` blocks that a block's triggers name.
    pub fn hooked_actions(&self, block: &ResourceBlock) -> impl Iterator<Item = &ResourceBlock> {
        let named = self
            .rules(block)
            .hooks
            .iter()
            .flat_map(|hook| &hook.actions);
        named.filter_map(|(action, _)| {
            self.resource(&action.in_module(block.address.module.clone()))
        })
    }

    /// Where a block's arguments first read `self`.
    pub fn use_of_self(&self, block: &ResourceBlock) -> Option<purlin_model::SourceSpan> {
        let mut found = None;
        walk_body(&self.declaration(block.place).body, &mut |visit| {
            if let Visit::Reference("self", _, span) = visit {
                found.get_or_insert(span);
            }
        });
        found.map(|span| self.sources.locate(span))
    }

    pub fn has_provisioners(&self, block: &ResourceAddress, when: Occasion) -> bool {
        let mut provisioners = self
            .provisioners(block)
            .into_iter()
            .flat_map(|(_, all)| all);
        provisioners.any(|p| p.when == when)
    }

    /// The provisioners in a resource's block, or in its `removed` block, and the node of that.
    pub(crate) fn provisioners(&self, block: &ResourceAddress) -> Option<(usize, &[Provisioner])> {
        if let Some(block) = self.resource(block) {
            return Some((block.place.node, &self.rules(block).provisioners));
        }
        let &Place { node, at } = self.provisioned_removals.get(block)?;
        Some((node, &self.module(node).removals[at].provisioners))
    }

    /// Whether this is a data source inside a `check` block, whose failure is only a warning.
    pub fn is_in_check(&self, block: &ResourceBlock) -> bool {
        self.rules(block).check.is_some()
    }

    /// The blocks that `check` blocks and the preconditions of outputs read. Absent if there are
    /// no such conditions.
    pub fn read_by_final_conditions(&self) -> Option<BTreeSet<ResourceAddress>> {
        let mut read: Option<BTreeSet<_>> = None;
        for node in 0..self.nodes.len() {
            let module = self.module(node);
            let assertions = module.checks.iter().flat_map(|check| &check.assertions);
            let of_outputs = module.outputs.values().flat_map(|o| &o.preconditions);
            for condition in assertions.chain(of_outputs) {
                let mut reads = Reads::new(self, node, Flow::Order);
                reads.waits_for(&[]);
                reads.all(condition.expressions());
                read.get_or_insert_default().extend(reads.dependencies());
            }
        }
        read
    }

    /// Whether the `removed` blocks that cover this one delete its objects. Where they disagree,
    /// the objects stay.
    pub fn removal_destroys(&self, block: &ResourceAddress) -> Option<bool> {
        if self.removals.is_empty() {
            return None;
        }
        let names = block.module.names().iter();
        let modules = names.scan(CallPath::root(), |path, name| {
            *path = path.child(name);
            Some(Removed::Module(path.clone()))
        });
        let covering = modules.chain([Removed::Resource(block.clone())]);
        covering
            .filter_map(|key| self.removals.get(&key).copied())
            .min()
    }
}
