//! Once every module is read: lists the blocks of all of them, and works out their dependencies.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Loader;
use crate::config::{Config, Flow, Move, Place, ProviderBlock, Reads, ResourceBlock, Vertex};
use crate::fault::{Collect, Fault, Span};
use crate::syntax::walk_body;

impl Loader {
    pub(super) fn connect(&mut self) {
        let mut nodes = Vec::from_iter(0..self.config.nodes.len());
        nodes.sort_by_key(|&node| &self.config.nodes[node].path);
        let mut vertices = Vec::new();
        for node in nodes {
            self.config.nodes[node].first_vertex = vertices.len();
            vertices.extend(self.config.vertices(node).map(|vertex| (node, vertex)));
            self.list_blocks(node);
        }
        self.trace(&vertices);

        let config = &mut self.config;
        for at in 0..config.providers.len() {
            let place = config.providers[at].place;
            let block = &config.module(place.node).providers[place.at];
            let mut reads = Reads::new(config, place.node, Flow::Order);
            reads.all(block.repetition.expr());
            walk_body(&block.body, &mut |visit| reads.visit(visit));
            config.providers[at].dependencies = reads.dependencies();
        }
        (0..config.resources.len()).for_each(|at| link_resource(config, at));
        (0..config.resources.len()).for_each(|at| link_hooks(config, at));
        self.connect_imports();
        (0..self.config.nodes.len()).for_each(|node| self.connect_removals(node));
    }

    fn list_blocks(&mut self, node: usize) {
        let config = &self.config;
        let (module, path) = (config.module(node), &config.nodes[node].path);
        self.faults.extend(config.check_providers(node));
        let resource = |at: usize| {
            let block = &module.resources[at];
            let provider = self
                .faults
                .keep(config.resolve_provider(node, &block.provider));
            let (provider, provider_key) = provider.unzip();
            ResourceBlock {
                provider_key: provider_key.flatten(),
                address: block.address.in_module(path.clone()),
                provider: provider
                    .unwrap_or_else(|| config.provider_in(node, &block.provider.address)),
                dependencies: Default::default(),
                binding_dependencies: Default::default(),
                lifecycle: block.lifecycle.clone(),
                imports: Vec::new(),
                keying: block.repetition.keying(),
                place: Place { node, at },
            }
        };
        let resources = Vec::from_iter((0..module.resources.len()).map(resource));
        let places = (0..module.providers.len()).map(|at| Place { node, at });
        let in_effect = places.filter(|&place| config.is_in_effect(place));
        let providers = Vec::from_iter(in_effect.map(|place| ProviderBlock {
            address: config.provider_in(node, &module.providers[place.at].address),
            dependencies: Default::default(),
            place,
        }));
        let moves = Vec::from_iter(module.moves.iter().map(|(from, to, span)| Move {
            module: path.clone(),
            from: from.clone(),
            to: to.clone(),
            span: config.sources.locate(*span),
        }));
        self.config.nodes[node].first_block = self.config.resources.len();
        let addresses = resources.iter().map(|block| block.address.clone());
        (self.config.positions).extend(addresses.zip(self.config.resources.len()..));
        self.config.resources.extend(resources);
        self.config.providers.extend(providers);
        self.config.moves.extend(moves);
    }

    /// Works out both flows, and reports the values that need themselves.
    fn trace(&mut self, vertices: &[(usize, Vertex)]) {
        let config = &mut self.config;
        let [mut data, mut order] = [Flow::Data, Flow::Order].map(|flow| {
            let edges = |&(node, vertex): &(usize, Vertex)| config.edges(node, vertex, flow);
            Vec::from_iter(vertices.iter().map(edges))
        });
        let mut graph = DiGraph::<(), ()>::new();
        let numbers: Vec<NodeIndex> = vertices.iter().map(|_| graph.add_node(())).collect();
        for (from, edges) in numbers.iter().zip(&order) {
            graph.extend_with_edges(edges.vertices.iter().map(|&to| (*from, numbers[to])));
        }
        // Unlike Tarjan's, this search does not recurse. Each group comes after those that it reads.
        for group in kosaraju_scc(&graph) {
            let mut group: Vec<usize> = group.iter().map(|vertex| vertex.index()).collect();
            group.sort_unstable();
            if group.len() > 1 || order[group[0]].vertices.contains(&group[0]) {
                let members = Vec::from_iter(group.iter().map(|&number| vertices[number]));
                self.faults.push(cycle(config, &members));
            }
            for number in group {
                data[number] = data[number].shortcut(&data);
                order[number] = order[number].shortcut(&order);
            }
        }
        (config.flows.data, config.flows.order) = (data, order);
    }
}

fn link_resource(config: &mut Config, at: usize) {
    let place = config.resources[at].place;
    let block = config.declaration(place);
    let mut reads = Reads::new(config, place.node, Flow::Order);
    reads.all(block.bindings.iter().map(|binding| &binding.data));
    let binding_dependencies = reads.dependencies();
    let mut dependencies = config.own_dependencies(&config.resources[at]);
    if let Some(provider) = config.provider(&config.resources[at].provider) {
        dependencies.extend(provider.dependencies.iter().cloned());
    }
    let block = &mut config.resources[at];
    block.dependencies = dependencies;
    block.binding_dependencies = binding_dependencies;
}

/// A resource waits for all that its hooks read, apart from itself.
fn link_hooks(config: &mut Config, at: usize) {
    let block = &config.resources[at];
    let read = config
        .hooked_actions(block)
        .flat_map(|action| &action.dependencies);
    let read = Vec::from_iter(read.filter(|read| **read != block.address).cloned());
    config.resources[at].dependencies.extend(read);
}

/// A vertex's name, and where it is written.
fn describe(config: &Config, (node, vertex): (usize, Vertex)) -> (String, Option<Span>) {
    let (module, path) = (config.module(node), &config.nodes[node].path);
    let call = config.nodes[node].caller.map(|caller| config.call(caller));
    let (name, span) = match vertex {
        Vertex::Call => return (format!("the call of {path}"), call.map(|call| call.header)),
        Vertex::Whole => return (format!("all of {path}"), call.map(|call| call.header)),
        Vertex::Variable(at) => {
            let name = module.variable(at).0;
            let argument = call.and_then(|call| call.arguments.get(name));
            (format!("var.{name}"), argument.map(|a| a.name.span))
        }
        Vertex::Local(at) => (
            format!("local.{}", module.locals[at].name),
            Some(module.locals[at].span),
        ),
        Vertex::Output(at) => (
            format!("output.{}", &module.outputs.keys()[at]),
            Some(module.outputs[at].value.span),
        ),
    };
    (path.prefix() + &name, span)
}

fn cycle(config: &Config, group: &[(usize, Vertex)]) -> Fault {
    const MOST_NAMED: usize = 10;
    let named = group.iter().take(MOST_NAMED);
    let (names, spans): (Vec<_>, Vec<_>) = named.map(|&member| describe(config, member)).unzip();
    let message = match group.len() {
        1 => format!("{} refers to itself", names[0]),
        2..=MOST_NAMED => format!("{} refer to each other", names.join(", ")),
        count => format!(
            "{} and {} more refer to each other",
            names.join(", "),
            count - MOST_NAMED
        ),
    };
    Fault::new("value_cycle", spans[0], message).help("Remove one of the references.")
}
