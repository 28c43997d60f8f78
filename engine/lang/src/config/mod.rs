//! A loaded configuration.

mod call;
mod constraint;
mod module;
mod reads;
mod requirements;
mod rules;
mod sandbox;
mod test;
mod tree;

use std::collections::BTreeSet;
use std::time::Duration;

use purlin_model::address::AddressPrefix;
use purlin_model::{
    CallPath, Diagnostics, Mode, Path, ProviderAddress, ProviderSource, ResourceAddress,
    SourceSpan, Step,
};

pub(crate) use call::{Call, ProviderChoice, ProviderKey};
pub(crate) use constraint::Constraint;
pub(crate) use module::{
    Binding, Flag, Local, Module, Output, Provider, Repetition, Requirement, Resource, Validation,
    Variable,
};
pub(crate) use reads::{Flow, Flows, Reads, Vertex};
pub use requirements::RequiredProvider;
pub use rules::Occasion;
pub(crate) use rules::{ActionTrigger, Check, Import, Provisioner, Removal, Removed, Rules};
pub use sandbox::any_action;
pub(crate) use sandbox::{SandboxMock, action_results};
pub(crate) use test::{Checkable, Test};
pub use test::{TestCase, TestFile, TestRun};
pub use tree::ModuleCall;
pub(crate) use tree::{Node, Place, ROOT};

use crate::fault::Span;
use crate::sources::Sources;
use crate::syntax::Body;

#[derive(Default)]
pub struct Config {
    pub(crate) sources: Sources,
    /// One for each folder, however often it is called. The first is the root.
    pub(crate) modules: Vec<Module>,
    /// The root, and one for each call that could be loaded. A caller comes before what it calls.
    pub(crate) nodes: Vec<Node>,
    pub(crate) calls: Vec<ModuleCall>,
    pub(crate) resources: Vec<ResourceBlock>,
    /// Where each of those is. Every step of a run looks its block up.
    pub(crate) positions: foldhash::HashMap<ResourceAddress, usize>,
    pub(crate) providers: Vec<ProviderBlock>,
    /// What each source that a module gives stands for.
    pub(crate) meanings: std::collections::BTreeMap<ProviderSource, ProviderSource>,
    pub(crate) moves: Vec<Move>,
    /// What `removed` blocks name, and whether they delete it.
    pub(crate) removals: std::collections::BTreeMap<Removed, bool>,
    /// The `removed` blocks that have provisioners.
    pub(crate) provisioned_removals: std::collections::BTreeMap<ResourceAddress, Place>,
    /// What loading found, for [`Self::quote_again`].
    pub(crate) faults: crate::fault::Faults,
    pub(crate) flows: Flows,
    pub(crate) awaits_variables: bool,
    pub(crate) stack_name: Option<String>,
    pub(crate) engine_url: Option<String>,
    pub(crate) asks_if_gone: bool,
    pub(crate) asks_if_orphaned: bool,
    pub(crate) backend: Option<Span>,
    pub(crate) includes: Vec<String>,
    pub(crate) policies: Vec<purlin_model::policy::Rule>,
    pub(crate) has_blocks: bool,
    pub(crate) sandbox_mocks: Vec<SandboxMock>,
    /// Present when it was loaded for one run of a test.
    pub(crate) test: Option<Test>,
}

/// A `resource`, `task` or `data` block, as one call of its module has it.
pub struct ResourceBlock {
    pub address: ResourceAddress,
    /// The block that its `provider` argument, or else its type's prefix, leads to.
    pub provider: ProviderAddress,
    /// What its arguments, `count`, `for_each`, `depends_on` and provider read, and the `count`,
    /// `for_each` and `depends_on` of the calls around it, through locals, variables and outputs.
    pub dependencies: BTreeSet<ResourceAddress>,
    /// What the bindings that target it read.
    pub binding_dependencies: BTreeSet<ResourceAddress>,
    /// Without the settings that read variables, which
    /// [`Evaluation::lifecycles`](crate::Evaluation::lifecycles) adds.
    pub lifecycle: Lifecycle,
    /// Where the key is written, if its provider has `for_each`.
    pub(crate) provider_key: Option<ProviderKey>,
    /// Positions among the root module's imports.
    pub(crate) imports: Vec<usize>,
    pub(crate) keying: Keying,
    pub(crate) place: Place,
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
        self.keying
    }

    pub fn has_imports(&self) -> bool {
        !self.imports.is_empty()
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
    pub(crate) place: Place,
}

/// A `moved` block. Both ends are resources or both are modules. If neither ends in a key, they
/// stand for whole blocks.
#[derive(Clone, Debug, PartialEq)]
pub struct Move {
    /// Where it is written. The ends are relative to each instance of that module.
    pub module: CallPath,
    pub from: AddressPrefix,
    pub to: AddressPrefix,
    pub span: SourceSpan,
}

impl Config {
    /// Whether the files hold no blocks at all. A file that could not be read may hold some.
    pub fn is_empty(&self) -> bool {
        !self.has_blocks && !self.root().incomplete
    }

    pub fn stack_name(&self) -> Option<&str> {
        self.stack_name.as_deref()
    }

    /// The stack's own rules.
    pub fn policies(&self) -> &[purlin_model::policy::Rule] {
        &self.policies
    }

    pub fn engine_url(&self) -> Option<&str> {
        self.engine_url.as_deref()
    }

    /// `on_gone = "ask"`. A test has nobody to ask.
    pub fn asks_if_gone(&self) -> bool {
        self.asks_if_gone && self.test.is_none()
    }

    pub fn asks_if_orphaned(&self) -> bool {
        self.asks_if_orphaned && self.test.is_none()
    }

    /// Where the root module has a `backend` or `cloud` block.
    pub fn backend(&self) -> Option<SourceSpan> {
        self.backend.map(|span| self.sources.locate(span))
    }

    /// The paths that `purlin { include }` adds to the bundle.
    pub fn includes(&self) -> &[String] {
        &self.includes
    }

    /// The resources, tasks and data blocks of all modules, in address order.
    pub fn resources(&self) -> &[ResourceBlock] {
        &self.resources
    }

    pub fn resource(&self, address: &ResourceAddress) -> Option<&ResourceBlock> {
        self.positions.get(address).map(|&at| &self.resources[at])
    }

    /// The `provider` blocks that are written out, in address order.
    pub fn providers(&self) -> &[ProviderBlock] {
        &self.providers
    }

    pub fn provider(&self, address: &ProviderAddress) -> Option<&ProviderBlock> {
        let address = address.with_key(None);
        let found = self.providers.binary_search_by(|b| b.address.cmp(&address));
        found.ok().map(|at| &self.providers[at])
    }

    pub fn provider_source(&self, provider: &ProviderAddress) -> ProviderSource {
        let source = match self.find_node(&provider.module) {
            Some(node) => self.source_in(self.module(node), &provider.name),
            None => self.meaning(ProviderSource::parse(&provider.name)),
        };
        match self.is_mocked(provider) {
            true => source.mock(),
            false => source,
        }
    }

    /// What a module's `provider_meta` block says to a provider.
    pub fn provider_meta(
        &self,
        module: &CallPath,
        source: &ProviderSource,
    ) -> Option<&purlin_model::Value> {
        let module = self.module(self.find_node(module)?);
        let mut all = module.provider_meta.iter();
        all.find_map(|(name, meta)| (self.source_in(module, name) == *source).then_some(meta))
    }

    /// The blocks that any of the root module's outputs reads.
    pub fn read_by_outputs(&self) -> BTreeSet<ResourceAddress> {
        let mut reads = Reads::new(self, ROOT, Flow::Order);
        (0..self.root().outputs.len()).for_each(|at| reads.vertex(ROOT, Vertex::Output(at)));
        reads.dependencies()
    }

    /// The blocks that one of the root module's outputs reads.
    pub fn output_dependencies(&self, name: &str) -> BTreeSet<ResourceAddress> {
        let mut reads = Reads::new(self, ROOT, Flow::Order);
        if let Some(at) = self.root().outputs.get_index_of(name) {
            reads.vertex(ROOT, Vertex::Output(at));
        }
        reads.dependencies()
    }

    /// Quotes the source again for what loading found. Until a schema has been used on a block, the
    /// values of its arguments are left out, since any of them may be sensitive.
    pub fn quote_again(&self, diagnostics: &mut Diagnostics) {
        let key = |at: &SourceSpan, message: &str| {
            (at.file.clone(), at.line, at.column, message.to_owned())
        };
        let quoted = self.faults.iter().filter_map(|fault| {
            let at = self.sources.locate(fault.span?);
            Some((key(&at, &fault.message), at))
        });
        let quoted: std::collections::HashMap<_, _> = quoted.collect();
        for diagnostic in diagnostics.iter_mut() {
            let old = diagnostic.source.as_ref();
            if let Some(new) = old.and_then(|at| quoted.get(&key(at, &diagnostic.summary))) {
                diagnostic.source = Some(new.clone());
            }
        }
    }

    pub fn moves(&self) -> &[Move] {
        &self.moves
    }

    /// Where the argument at `path` is written, or else the block's header.
    pub fn locate(&self, block: &ResourceAddress, path: &Path) -> Option<SourceSpan> {
        let block = self.declaration(self.resource(block)?.place);
        Some(
            self.sources
                .locate(find(&block.body, path.steps()).unwrap_or(block.header)),
        )
    }

    pub fn locate_provider(&self, provider: &ProviderAddress, path: &Path) -> Option<SourceSpan> {
        let Place { node, at } = self.provider(provider)?.place;
        let block = &self.module(node).providers[at];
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
    if let Some(property) = body.undecided.iter().find(|p| p.name.text == *name) {
        return Some(property.name.span.to(property.value_span()));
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
