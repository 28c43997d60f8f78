//! Which blocks an expression reads, directly and through locals, variables and outputs.
//!
//! Each of those values is a vertex of its own, so that two modules may feed each other.

use std::collections::{BTreeSet, HashSet};

use purlin_model::ResourceAddress;

use super::{Config, Place, ResourceBlock};
use crate::reference::{self, Reference};
use crate::syntax::{Access, Expr, Visit, walk, walk_body};

/// What counts as reading.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flow {
    /// Only what can end up in the value.
    Data,
    /// Also what must merely come first, such as `depends_on`.
    Order,
}

/// Something in one node that can be read, apart from its blocks.
#[derive(Clone, Copy)]
pub(crate) enum Vertex {
    /// The `count` or `for_each` of the node's call, and in the order, all else that the call
    /// waits for.
    Call,
    /// All the node's outputs, and in the order, all its blocks and modules.
    Whole,
    Variable(usize),
    Local(usize),
    Output(usize),
}

/// Positions in `Config::resources`, and numbers of vertices.
#[derive(Clone, Default)]
pub(crate) struct Edges {
    blocks: Vec<usize>,
    pub vertices: Vec<usize>,
}

/// For each vertex, what it reads, with short detours through other vertices cut out.
#[derive(Default)]
pub(crate) struct Flows {
    pub data: Vec<Edges>,
    pub order: Vec<Edges>,
}

/// Gathers what some expressions of one node read.
pub(crate) struct Reads<'a> {
    config: &'a Config,
    node: usize,
    flow: Flow,
    edges: Edges,
    /// Whether `each.value` was among them.
    pub each_value: bool,
}

impl Config {
    /// A node's vertices, in the order of their numbers.
    pub(crate) fn vertices(&self, node: usize) -> impl Iterator<Item = Vertex> + use<> {
        let module = self.module(node);
        [Vertex::Call, Vertex::Whole]
            .into_iter()
            .chain((0..module.variables.len()).map(Vertex::Variable))
            .chain((0..module.locals.len()).map(Vertex::Local))
            .chain((0..module.outputs.len()).map(Vertex::Output))
    }

    fn vertex_number(&self, node: usize, vertex: Vertex) -> usize {
        let module = self.module(node);
        let offset = match vertex {
            Vertex::Call => 0,
            Vertex::Whole => 1,
            Vertex::Variable(at) => 2 + at,
            Vertex::Local(at) => 2 + module.variables.len() + at,
            Vertex::Output(at) => 2 + module.variables.len() + module.locals.len() + at,
        };
        self.nodes[node].first_vertex + offset
    }

    /// What a vertex reads directly.
    pub(crate) fn edges(&self, node: usize, vertex: Vertex, flow: Flow) -> Edges {
        let module = self.module(node);
        let mut reads = Reads::new(self, node, flow);
        match (vertex, self.nodes[node].caller) {
            (Vertex::Local(at), _) => reads.all([&module.locals[at].value]),
            (Vertex::Output(at), _) => {
                reads.all([&module.outputs[at].value]);
                reads.waits_for(&module.outputs[at].depends_on);
                let conditions = module.outputs[at].preconditions.iter();
                reads.all(conditions.flat_map(|condition| condition.expressions()));
            }
            (_, None) => {}
            (Vertex::Whole, _) => reads.whole(),
            (Vertex::Call, Some(caller)) => {
                reads.node = caller.node;
                reads.all(self.call(caller).repetition.expr());
                reads.waits_for(&self.call(caller).depends_on);
            }
            (Vertex::Variable(at), Some(caller)) => {
                let name = module.variable(at).0;
                reads.node = caller.node;
                reads.all(self.call(caller).arguments.get(name).map(|a| &a.value));
                if reads.each_value {
                    reads.vertex(node, Vertex::Call);
                }
            }
        }
        reads.edges
    }
}

impl<'a> Reads<'a> {
    pub fn new(config: &'a Config, node: usize, flow: Flow) -> Self {
        Self {
            config,
            node,
            flow,
            edges: Edges::default(),
            each_value: false,
        }
    }

    pub fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        for expr in exprs {
            walk(expr, &mut |visit| self.visit(visit));
        }
    }

    /// Takes note of a `depends_on`, and of what the node's own call waits for.
    pub fn waits_for(&mut self, depends_on: &[Expr]) {
        if self.flow == Flow::Order {
            self.all(depends_on);
            self.vertex(self.node, Vertex::Call);
        }
    }

    pub fn vertex(&mut self, node: usize, vertex: Vertex) {
        let number = self.config.vertex_number(node, vertex);
        self.edges.vertices.push(number);
    }

    /// Takes note of a reference, if it is to something that exists.
    pub fn visit(&mut self, visit: Visit) {
        let Visit::Reference(root, accesses, span) = visit else {
            return;
        };
        let Ok((reference, rest)) = reference::parse(root, accesses, span) else {
            return;
        };
        let module = self.config.module(self.node);
        let vertex = match reference {
            Reference::Block(name) => return self.blocks(module.find_block(name)),
            Reference::Module(name) => {
                let read = module.find_call(name).and_then(|at| self.call(at, rest));
                return read.into_iter().for_each(|(node, v)| self.vertex(node, v));
            }
            Reference::Local(name) => module.find_local(name).map(Vertex::Local),
            Reference::Variable(name) => module.variables.get_index_of(name).map(Vertex::Variable),
            Reference::EachValue => return self.each_value = true,
            _ => None,
        };
        if let Some(vertex) = vertex {
            self.vertex(self.node, vertex);
        }
    }

    fn blocks(&mut self, positions: impl IntoIterator<Item = usize>) {
        let first = self.config.nodes[self.node].first_block;
        let numbers = positions.into_iter().map(|at| first + at);
        self.edges.blocks.extend(numbers);
    }

    fn call(&self, at: usize, accesses: &[Access]) -> Option<(usize, Vertex)> {
        let node = self.node;
        let child = self.config.child(Place { node, at })?;
        let outputs = &self.config.module(child).outputs;
        let vertex = match self.config.module(node).calls[at].selected_output(accesses) {
            Some(name) => Vertex::Output(outputs.get_index_of(name)?),
            None => Vertex::Whole,
        };
        Some((child, vertex))
    }

    fn whole(&mut self) {
        let (config, node) = (self.config, self.node);
        let module = config.module(node);
        (0..module.outputs.len()).for_each(|at| self.vertex(node, Vertex::Output(at)));
        if self.flow == Flow::Order {
            self.waits_for(&[]);
            self.blocks(0..module.resources.len());
            for &child in config.nodes[node].children.iter().flatten() {
                self.vertex(child, Vertex::Whole);
            }
        }
    }

    /// Every block that is read, through any number of vertices.
    pub fn dependencies(self) -> BTreeSet<ResourceAddress> {
        let shortcuts = match self.flow {
            Flow::Data => &self.config.flows.data,
            Flow::Order => &self.config.flows.order,
        };
        let (mut edges, mut seen) = (self.edges, HashSet::new());
        while let Some(vertex) = edges.vertices.pop() {
            if seen.insert(vertex) {
                edges.extend(&shortcuts[vertex]);
            }
        }
        let address = |&block: &usize| self.config.resources[block].address.clone();
        edges.blocks.iter().map(address).collect()
    }
}

impl Edges {
    fn extend(&mut self, other: &Edges) {
        self.blocks.extend(&other.blocks);
        self.vertices.extend(&other.vertices);
    }

    /// Replaces each vertex by its own edges, where those are few. Storing every vertex's full set
    /// of blocks would be quadratic in a long chain, and so would walking the chain for each of
    /// its readers.
    pub fn shortcut(&self, all: &[Edges]) -> Edges {
        const FEW: usize = 32;
        let mut short = Edges {
            blocks: self.blocks.clone(),
            vertices: Vec::new(),
        };
        for &vertex in &self.vertices {
            match &all[vertex] {
                inner if inner.blocks.len() + inner.vertices.len() <= FEW => short.extend(inner),
                _ => short.vertices.push(vertex),
            }
        }
        for numbers in [&mut short.blocks, &mut short.vertices] {
            numbers.sort_unstable();
            numbers.dedup();
        }
        short
    }
}

impl Config {
    /// A block's dependencies, less those of its provider, its bindings and its imports.
    pub fn own_dependencies(&self, block: &ResourceBlock) -> BTreeSet<ResourceAddress> {
        let (place, written) = (block.place, self.declaration(block.place));
        let mut reads = Reads::new(self, place.node, Flow::Order);
        reads.all(written.repetition.expr());
        reads.waits_for(&written.depends_on);
        walk_body(&written.body, &mut |visit| reads.visit(visit));
        let mut dependencies = reads.dependencies();
        if let Some(key) = &block.provider_key {
            let (node, expr) = self.provider_key(place, key);
            let mut reads = Reads::new(self, node, Flow::Order);
            reads.all([expr]);
            dependencies.extend(reads.dependencies());
        }
        // A provisioner may name its own block, which is no cycle.
        let mut reads = Reads::new(self, place.node, Flow::Order);
        reads.all(written.rules.expressions());
        let read = reads.dependencies().into_iter();
        dependencies.extend(read.filter(|read| *read != block.address));
        dependencies
    }

    /// The blocks that a block's own text refers to, with no local, variable or output between.
    pub fn named_by(&self, block: &ResourceBlock) -> BTreeSet<ResourceAddress> {
        let written = self.declaration(block.place);
        let mut reads = Reads::new(self, block.place.node, Flow::Order);
        reads.all(written.depends_on.iter().chain(written.repetition.expr()));
        walk_body(&written.body, &mut |visit| reads.visit(visit));
        reads.edges.vertices.clear();
        reads.dependencies()
    }

    /// The blocks behind the modules and values in a block's `depends_on`, and behind the
    /// `depends_on` of the calls around it.
    pub fn awaited_indirectly(&self, block: &ResourceBlock) -> BTreeSet<ResourceAddress> {
        let mut reads = Reads::new(self, block.place.node, Flow::Order);
        reads.all(&self.declaration(block.place).depends_on);
        reads.edges.blocks.clear();
        for caller in self.callers(block.place.node) {
            reads.node = caller.node;
            reads.all(&self.call(caller).depends_on);
        }
        reads.dependencies()
    }

    /// The blocks that decide which instances a block has.
    pub fn expansion_dependencies(&self, block: &ResourceBlock) -> BTreeSet<ResourceAddress> {
        let mut reads = Reads::new(self, block.place.node, Flow::Order);
        reads.all(self.declaration(block.place).repetition.expr());
        reads.waits_for(&[]);
        reads.dependencies()
    }
}
