//! A loaded configuration.

mod constraint;
mod module;
mod reads;

use std::collections::BTreeSet;
use std::time::Duration;

use purlin_model::{
    Address, Mode, Path, ProviderAddress, ProviderSource, ResourceAddress, SourceSpan, Step,
};

pub(crate) use constraint::Constraint;
pub(crate) use module::{
    Binding, Local, Module, Output, Repetition, Requirement, Validation, Variable,
};
pub(crate) use reads::Reads;

use crate::fault::Span;
use crate::reference::block_name;
use crate::sources::Sources;
use crate::syntax::{Body, Expr};

#[derive(Default)]
pub struct Config {
    pub(crate) sources: Sources,
    pub(crate) root: Module,
    pub(crate) stack_name: Option<String>,
    pub(crate) engine_url: Option<String>,
    pub(crate) includes: Vec<String>,
    pub(crate) has_blocks: bool,
}

/// A `resource`, `task` or `data` block.
pub struct ResourceBlock {
    pub address: ResourceAddress,
    /// The `provider` argument, or else the type's prefix.
    pub provider: ProviderAddress,
    /// What its arguments, `count`, `for_each`, `depends_on` and provider read, through locals.
    pub dependencies: BTreeSet<ResourceAddress>,
    /// What the bindings that target it read.
    pub binding_dependencies: BTreeSet<ResourceAddress>,
    pub lifecycle: Lifecycle,
    pub(crate) header: Span,
    /// Without the meta-arguments.
    pub(crate) body: Body,
    pub(crate) repetition: Repetition,
    pub(crate) repetition_reads: Reads,
    pub(crate) depends_on: Vec<Expr>,
    /// Where each of the `ignore_changes` paths is written.
    pub(crate) ignored_at: Vec<Span>,
    /// Sorted by key, and then in the order declared.
    pub(crate) bindings: Vec<Binding>,
}

/// How a block's instances are told apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keying {
    Single,
    Count,
    ForEach,
}

impl ResourceBlock {
    pub fn keying(&self) -> Keying {
        match self.repetition {
            Repetition::Single => Keying::Single,
            Repetition::Count(_) => Keying::Count,
            Repetition::ForEach(_) => Keying::ForEach,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
    pub retain: bool,
    pub adopt: Option<bool>,
    pub mode: Option<Mode>,
    pub timeout: Option<Duration>,
    pub ignore_changes: IgnoreChanges,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IgnoreChanges {
    All,
    /// As written: `tags.name` is two attribute steps even if `tags` is a map.
    Paths(Vec<Path>),
}

impl Default for IgnoreChanges {
    fn default() -> Self {
        Self::Paths(Vec::new())
    }
}

pub struct ProviderBlock {
    pub address: ProviderAddress,
    pub dependencies: BTreeSet<ResourceAddress>,
    pub(crate) header: Span,
    pub(crate) body: Body,
}

/// A `moved` block. An address without a key may stand for the whole block.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    pub from: Address,
    pub to: Address,
    pub span: SourceSpan,
}

impl Config {
    /// Whether the files hold no blocks at all. A file that could not be read may hold some.
    pub fn is_empty(&self) -> bool {
        !self.has_blocks && !self.root.incomplete
    }

    pub fn stack_name(&self) -> Option<&str> {
        self.stack_name.as_deref()
    }

    pub fn engine_url(&self) -> Option<&str> {
        self.engine_url.as_deref()
    }

    /// The paths that `purlin { include }` adds to the bundle.
    pub fn includes(&self) -> &[String] {
        &self.includes
    }

    /// Resources, tasks and data blocks, in address order.
    pub fn resources(&self) -> &[ResourceBlock] {
        &self.root.resources
    }

    pub fn resource(&self, address: &ResourceAddress) -> Option<&ResourceBlock> {
        self.position(address).map(|at| &self.root.resources[at])
    }

    pub(crate) fn position(&self, address: &ResourceAddress) -> Option<usize> {
        self.root
            .find_block(block_name(address))
            .filter(|_| address.module.steps().is_empty())
    }

    /// The `provider` blocks that are written out, in address order.
    pub fn providers(&self) -> &[ProviderBlock] {
        &self.root.providers
    }

    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        let required = self.root.requirements.get(local_name);
        ProviderSource::parse(
            required
                .and_then(|required| required.source.as_deref())
                .unwrap_or(local_name),
        )
    }

    /// The version constraint in `required_providers`. Only its syntax has been checked.
    pub fn provider_version(&self, local_name: &str) -> Option<&str> {
        self.root.requirements.get(local_name)?.version.as_deref()
    }

    /// The blocks that an output reads, through locals.
    pub fn output_dependencies(&self, name: &str) -> BTreeSet<ResourceAddress> {
        let reads = self
            .root
            .outputs
            .get(name)
            .map(|output| output.reads.clone());
        reads.unwrap_or_default().dependencies(&self.root)
    }

    pub fn moves(&self) -> &[Move] {
        &self.root.moves
    }

    /// Where the argument at `path` is written, or else the block's header.
    pub fn locate(&self, block: &ResourceAddress, path: &Path) -> Option<SourceSpan> {
        let block = self.resource(block)?;
        Some(
            self.sources
                .locate(find(&block.body, path.steps()).unwrap_or(block.header)),
        )
    }

    pub fn locate_provider(&self, provider: &ProviderAddress, path: &Path) -> Option<SourceSpan> {
        let block = self.root.provider(provider)?;
        Some(
            self.sources
                .locate(find(&block.body, path.steps()).unwrap_or(block.header)),
        )
    }
}

/// The innermost attribute or nested block that the steps lead to.
fn find(body: &Body, steps: &[Step]) -> Option<Span> {
    let (Step::Attribute(name) | Step::Key(name), rest) = steps.split_first()? else {
        return None;
    };
    if let Some(attribute) = body.attribute(name) {
        return Some(attribute.span());
    }
    let mut blocks = body
        .blocks
        .iter()
        .filter(|block| block.generated_kind().text == *name);
    if let Some(dynamic) = blocks.clone().find(|block| block.is_dynamic()) {
        return Some(dynamic.header());
    }
    let (block, rest) = match rest {
        [Step::Index(index), rest @ ..] => (blocks.nth(usize::try_from(*index).ok()?), rest),
        [Step::Key(key), rest @ ..] => (
            blocks.find(|block| block.labels.iter().any(|label| label.text == *key)),
            rest,
        ),
        _ => (blocks.next(), rest),
    };
    block.map(|block| find(&block.body, rest).unwrap_or(block.header()))
}
