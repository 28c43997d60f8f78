//! The configuration's blocks with their schemas, and the order in which they can be evaluated.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use purlin_lang::{Config, Lifecycle, Lifecycles, ResourceBlock};
use purlin_model::plan::{Entry, Work};
use purlin_model::row::Dependencies;
use purlin_model::schema::TypeSchema;
use purlin_model::{
    Address, BlockKind, Diagnostic, Diagnostics, Path, ResourceAddress, Value, nearest,
};

use crate::session::{Session, name_some};
use crate::{builtin, graph};

pub(crate) struct Block<'a> {
    pub config: &'a ResourceBlock,
    pub schema: Arc<TypeSchema>,
    pub lifecycles: Lifecycles,
    /// Every block whose values it needs.
    pub needs: BTreeSet<&'a ResourceAddress>,
    /// The resources behind those blocks, as its rows record them.
    pub dependencies: Arc<Dependencies>,
    /// Its place in [`Blocks::groups`].
    pub group: usize,
}

/// One block, or several that depend on each other.
pub(crate) struct Group<'a> {
    pub members: Vec<&'a ResourceAddress>,
    pub is_cycle: bool,
    /// The other groups that it needs.
    pub needs: BTreeSet<usize>,
}

pub(crate) struct Blocks<'a> {
    /// In address order.
    blocks: Vec<Block<'a>>,
    positions: HashMap<&'a ResourceAddress, usize>,
    /// Each comes after those that it needs.
    pub groups: Vec<Group<'a>>,
}

impl<'a> Block<'a> {
    pub fn address(&self) -> &'a ResourceAddress {
        &self.config.address
    }

    /// As [`Session::stamp`]. A mock has no use for secrets, so a test need not have them.
    pub fn stamp(
        &self,
        session: &Session<'_>,
        address: &Address,
        inputs: Value,
    ) -> Result<Value, Diagnostic> {
        let is_mocked = || {
            session
                .config
                .provider_source(&self.config.provider)
                .mocked()
                .is_some()
        };
        match inputs.holds_secret() && !is_mocked() {
            true => session
                .stamp(&inputs)
                .map_err(|error| session.blame(address, error)),
            false => Ok(inputs),
        }
    }

    /// The settings of a declared instance.
    pub fn lifecycle(&self, instance: &Address) -> &Lifecycle {
        self.lifecycles
            .of(instance)
            .unwrap_or(&self.config.lifecycle)
    }
}

impl<'a> Blocks<'a> {
    /// Loads each block's schema and tells the evaluator its type. A block whose type cannot be
    /// found is left out, with an error.
    pub async fn load(session: &Session<'a>) -> (Self, Diagnostics) {
        let mut errors = Diagnostics::new();
        let mut blocks = Vec::with_capacity(session.config.resources().len());
        let mut types = HashMap::default();
        for config in session.config.resources() {
            match schema_of(session, config).await {
                Ok(schema) => {
                    // Each block keeps its schema alive, so no other can take its place in memory.
                    let ty = types.entry(Arc::as_ptr(&schema));
                    let ty = ty.or_insert_with(|| schema.schema.implied_type());
                    session.evaluation.set_type(&config.address, ty.clone());
                    blocks.push(Block::new(session, config, schema));
                }
                Err(found) => errors.extend(found),
            }
        }
        for block in &mut blocks {
            match session.evaluation.lifecycles(block.address()) {
                Ok(lifecycles) => block.lifecycles = lifecycles,
                Err(found) => errors.extend(found),
            }
        }
        let mut loaded = Self {
            positions: blocks.iter().map(Block::address).zip(0..).collect(),
            blocks,
            groups: Vec::new(),
        };
        loaded.form_groups();
        loaded.resolve_dependencies();
        errors.extend(loaded.misplaced_in_cycles(session.config));
        (loaded, errors)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Block<'a>> {
        self.blocks.iter()
    }

    pub fn get(&self, address: &ResourceAddress) -> Option<&Block<'a>> {
        self.position(address).map(|index| &self.blocks[index])
    }

    /// What the configuration says about a row, if it still says anything.
    pub fn lifecycle(&self, address: &Address) -> Option<&Lifecycle> {
        self.get(&address.resource)?.lifecycles.of(address)
    }

    /// Whether the entry makes an object that only the order of calls can keep apart from one of its
    /// type that is removed.
    pub fn needs_room(&self, entry: &Entry) -> bool {
        let traits = self.get(&entry.address.resource).map(|b| &b.schema.traits);
        matches!(entry.work, Work::Create(_) | Work::Replace(_))
            && traits.is_some_and(|traits| traits.unmarked && traits.delete_first)
    }

    pub fn members(&self, group: &Group<'a>) -> Vec<&Block<'a>> {
        group.members.iter().filter_map(|m| self.get(m)).collect()
    }

    /// The given blocks and all that they need, at any distance.
    pub fn with_needs(
        &self,
        start: impl IntoIterator<Item = &'a ResourceAddress>,
    ) -> BTreeSet<&'a ResourceAddress> {
        graph::reachable(start, |address| {
            self.get(address)
                .into_iter()
                .flat_map(|b| b.needs.iter().copied())
        })
    }

    /// The blocks that `provider` blocks are configured from.
    pub fn feeding_providers(&self, config: &'a Config) -> BTreeSet<&'a ResourceAddress> {
        self.with_needs(config.providers().iter().flat_map(|p| &p.dependencies))
    }

    /// The blocks that have hooks, and all that those need.
    pub fn feeding_hooks(&self, config: &'a Config) -> BTreeSet<&'a ResourceAddress> {
        let hooked = self.iter().filter(|block| config.has_hooks(block.config));
        self.with_needs(hooked.map(Block::address))
    }

    pub fn has_ephemeral(&self) -> bool {
        self.iter().any(|block| is_ephemeral(block.address()))
    }

    /// The ephemeral blocks among those that are `read`, and those that it takes to open them.
    pub fn to_open<'r>(
        &self,
        read: impl IntoIterator<Item = &'r ResourceAddress>,
    ) -> BTreeSet<&'a ResourceAddress> {
        let start = read.into_iter().filter(|address| is_ephemeral(address));
        graph::reachable(
            start.filter_map(|a| Some(self.get(a)?.address())),
            |address| {
                let needs = self.get(address).into_iter().flat_map(|b| b.needs.clone());
                needs.filter(|need| is_ephemeral(need))
            },
        )
    }

    fn position(&self, address: &ResourceAddress) -> Option<usize> {
        self.positions.get(address).copied()
    }

    fn form_groups(&mut self) {
        let needs: Vec<Vec<usize>> = (self.iter())
            .map(|block| {
                block
                    .needs
                    .iter()
                    .filter_map(|n| self.position(n))
                    .collect()
            })
            .collect();
        let edges = (needs.iter().enumerate())
            .flat_map(|(from, needs)| needs.iter().map(move |&to| (from, to)));
        for members in graph::components(self.blocks.len(), edges) {
            let group = self.groups.len();
            for &member in &members {
                self.blocks[member].group = group;
            }
            let needed = members.iter().flat_map(|&member| &needs[member]);
            let mut needs: BTreeSet<usize> = needed.map(|&n| self.blocks[n].group).collect();
            self.groups.push(Group {
                is_cycle: needs.remove(&group),
                members: members.iter().map(|&m| self.blocks[m].address()).collect(),
                needs,
            });
        }
    }

    /// Data sources and tasks own no object, so a row records the resources behind them instead.
    fn resolve_dependencies(&mut self) {
        let mut in_order: Vec<usize> = (0..self.blocks.len()).collect();
        in_order.sort_by_key(|&index| self.blocks[index].group);
        for index in in_order {
            let block = &self.blocks[index];
            let config = block.config;
            let only_bound = |address: &&ResourceAddress| {
                config.binding_dependencies.contains(address)
                    && !config.dependencies.contains(address)
            };
            let (bound, direct): (Vec<_>, Vec<_>) =
                block.needs.iter().copied().partition(only_bound);
            let direct = self.resources_behind(direct);
            let bound = &self.resources_behind(bound) - &direct;
            self.blocks[index].dependencies = Arc::new(Dependencies { direct, bound });
        }
    }

    pub fn resources_behind<'r>(
        &self,
        blocks: impl IntoIterator<Item = &'r ResourceAddress>,
    ) -> BTreeSet<ResourceAddress> {
        let mut resources = BTreeSet::new();
        for address in blocks {
            if address.kind == BlockKind::Resource {
                resources.insert(address.clone());
            } else if let Some(block) = self.get(address) {
                resources.extend(block.dependencies.all().cloned());
            }
        }
        resources
    }

    fn misplaced_in_cycles(&self, config: &Config) -> Vec<Diagnostic> {
        let cycles = self.groups.iter().filter(|group| group.is_cycle);
        cycles
            .filter_map(|group| {
                let mut members = group.members.iter();
                let misplaced = members.find(|m| m.kind != BlockKind::Resource)?;
                let summary = format!("the {} {misplaced} is in a cycle", misplaced.kind.noun());
                let error = Diagnostic::error("invalid_cycle", summary)
                    .with_detail(format!("The cycle is {}.", name_some(&group.members)))
                    .with_help("Only resources may depend on each other. Remove a reference.");
                Some(error.at(config.locate(misplaced, &Path::root())))
            })
            .collect()
    }
}

impl<'a> Block<'a> {
    fn new(session: &Session<'a>, config: &'a ResourceBlock, schema: Arc<TypeSchema>) -> Self {
        let evaluation = &session.evaluation;
        session.directory.watch(&schema.traits);
        let inputs = || evaluation.check_block(&config.address, &schema.schema).0;
        let read_back = builtin::reference_within(session.stage, &schema, inputs)
            .and_then(|address| session.config.resource(&address.resource));
        let needs = (config.dependencies.iter())
            .chain(&config.binding_dependencies)
            .chain(read_back.map(|block| &block.address));
        Self {
            config,
            needs: needs.collect(),
            schema,
            lifecycles: Lifecycles::default(),
            dependencies: Arc::default(),
            group: 0,
        }
    }
}

pub(crate) fn is_ephemeral(block: &ResourceAddress) -> bool {
    block.kind == BlockKind::Ephemeral
}

async fn schema_of(
    session: &Session<'_>,
    block: &ResourceBlock,
) -> Result<Arc<TypeSchema>, Diagnostics> {
    let (kind, type_name) = (&block.address.kind, &block.address.type_name);
    let located =
        |error: Diagnostic| error.at(session.config.locate(&block.address, &Path::root()));
    let source = session.config.provider_source(&block.provider);
    let provider = (session.provider(&source).await)
        .map_err(|errors| Diagnostics::from_iter(errors.into_iter().map(located)))?;
    if let Some(schema) = provider.schema(*kind, type_name).await? {
        return Ok(schema);
    }
    let types = &provider.description().types;
    let of_kind = || (types.iter().filter(|(k, _)| k == kind)).map(|(_, name)| name.as_str());
    let other_kinds = types.iter().filter(|(_, name)| **name == **type_name);
    let other_kinds = other_kinds.map(|(other, _)| other.with_article());
    let other_kinds = other_kinds.reduce(|all, next| format!("{all} and {next}"));
    let help = match (other_kinds, nearest(type_name, of_kind())) {
        (Some(others), _) => format!("{type_name} is {others} type."),
        (None, Some(near)) => format!("Did you mean {near:?}?"),
        (None, None) if of_kind().next().is_none() => format!("It has no {} types.", kind.noun()),
        (None, None) => format!("It has {}.", name_some(of_kind())),
    };
    let summary = format!(
        "provider {source} has no {} type {type_name:?}",
        kind.noun()
    );
    Err(located(Diagnostic::error("unknown_type", summary).with_help(help)).into())
}
