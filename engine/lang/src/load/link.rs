//! Once every file is read: checks each reference and call, and works out the dependencies.

use std::collections::HashSet;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};
use purlin_model::ResourceAddress;

use super::Loader;
use crate::config::{Config, Module, Move, Reads, Repetition};
use crate::fault::{Collect, Fault, Faults, Span};
use crate::functions;
use crate::reference::{self, Reference, block_name};
use crate::syntax::{Access, Body, Expr, ExprKind, Visit, walk, walk_body};

impl Loader {
    pub(super) fn link(&mut self) {
        let module = &mut self.config.root;
        module.resources.sort_by(|a, b| a.address.cmp(&b.address));
        module.providers.sort_by(|a, b| a.address.cmp(&b.address));
        module.locals.sort_by(|a, b| a.name.cmp(&b.name));
        self.attach_bindings();
        self.link_locals();
        for at in 0..self.config.root.providers.len() {
            let (mut checker, module) = self.checker();
            checker.body(&module.providers[at].body);
            self.config.root.providers[at].dependencies = checker.take_reads().dependencies(module);
        }
        (0..self.config.root.resources.len()).for_each(|at| self.link_resource(at));

        let (mut checker, module) = self.checker();
        let mut output_reads = Vec::new();
        for output in module.outputs.values() {
            checker.all(output.depends_on.iter().chain([&output.value]));
            output_reads.push(checker.take_reads());
        }
        for validation in module
            .variables
            .values()
            .flat_map(|variable| &variable.validations)
        {
            checker.all([&validation.condition, &validation.message]);
        }
        for (output, reads) in self.config.root.outputs.values_mut().zip(output_reads) {
            output.reads = reads;
        }
        let located = |(from, to, span)| Move {
            from,
            to,
            span: self.config.sources.locate(span),
        };
        self.config.root.moves = self.moves.drain(..).map(located).collect();
    }

    fn checker(&mut self) -> (Checker<'_>, &Module) {
        let Self {
            config,
            faults,
            refused,
            ..
        } = self;
        (
            Checker {
                config,
                refused,
                faults,
                repetition: &Repetition::Single,
                reads: Reads::default(),
            },
            &config.root,
        )
    }

    fn attach_bindings(&mut self) {
        for (target, binding) in std::mem::take(&mut self.bindings) {
            match self.config.position(&target) {
                Some(at) => self.config.root.resources[at].bindings.push(binding),
                None => {
                    let (mut checker, _) = self.checker();
                    checker.declared(Reference::Block(block_name(&target)), binding.target);
                    checker.all([&binding.data]);
                }
            }
        }
        for block in &mut self.config.root.resources {
            block.bindings.sort_by(|a, b| a.key.cmp(&b.key));
        }
    }

    fn link_locals(&mut self) {
        let mut graph = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self
            .config
            .root
            .locals
            .iter()
            .map(|_| graph.add_node(()))
            .collect();
        for (at, node) in nodes.iter().enumerate() {
            let (mut checker, module) = self.checker();
            checker.all([&module.locals[at].value]);
            let reads = checker.take_reads();
            graph.extend_with_edges(reads.locals.iter().map(|&read| (*node, nodes[read])));
            self.config.root.locals[at].reads = reads;
        }
        // Unlike Tarjan's, this search does not recurse. Each group comes after those that it reads.
        let module = &mut self.config.root;
        for group in kosaraju_scc(&graph) {
            let mut group: Vec<usize> = group.iter().map(|node| node.index()).collect();
            group.sort_unstable();
            let in_cycle =
                group.len() > 1 || module.locals[group[0]].reads.locals.contains(&group[0]);
            if in_cycle {
                self.faults.push(cycle(module, &group));
            }
            for at in group {
                module.locals[at].in_cycle = in_cycle;
                module.locals[at].shortcut = module.locals[at].reads.shortcut(module);
            }
        }
    }

    fn link_resource(&mut self, at: usize) {
        let (mut checker, module) = self.checker();
        let block = &module.resources[at];
        checker.all(block.bindings.iter().map(|binding| &binding.data));
        let binding_dependencies = checker.take_reads().dependencies(module);
        checker.all(block.repetition.expr());
        let repetition_reads = checker.reads.clone();
        checker.repetition = &block.repetition;
        checker.all(&block.depends_on);
        checker.body(&block.body);
        let mut dependencies = checker.take_reads().dependencies(module);
        match module.provider(&block.provider) {
            Some(provider) => dependencies.extend(provider.dependencies.iter().cloned()),
            None if block.provider.alias.is_some() && !module.incomplete => {
                let message = format!("no provider block declares {}", block.provider);
                checker.faults.push(
                    Fault::new("undeclared_reference", block.header, message)
                        .help("Add one with that alias."),
                );
            }
            None => {}
        }
        let block = &mut self.config.root.resources[at];
        block.dependencies = dependencies;
        block.binding_dependencies = binding_dependencies;
        block.repetition_reads = repetition_reads;
    }
}

fn cycle(module: &Module, group: &[usize]) -> Fault {
    const MOST_NAMED: usize = 10;
    let names: Vec<_> = group
        .iter()
        .take(MOST_NAMED)
        .map(|&at| format!("local.{}", module.locals[at].name))
        .collect();
    let message = match group.len() {
        1 => format!("{} refers to itself", names[0]),
        2..=MOST_NAMED => format!("{} refer to each other", names.join(", ")),
        count => format!(
            "{} and {} more refer to each other",
            names.join(", "),
            count - MOST_NAMED
        ),
    };
    Fault::new("local_cycle", module.locals[group[0]].span, message)
        .help("Remove one of the references.")
}

struct Checker<'a> {
    config: &'a Config,
    refused: &'a [&'a str],
    faults: &'a mut Faults,
    /// That of the block whose body is being checked.
    repetition: &'a Repetition,
    reads: Reads,
}

impl Checker<'_> {
    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs
            .into_iter()
            .for_each(|expr| walk(expr, &mut |visit| self.visit(visit)));
    }

    fn body(&mut self, body: &Body) {
        walk_body(body, &mut |visit| self.visit(visit));
    }

    fn take_reads(&mut self) -> Reads {
        std::mem::take(&mut self.reads)
    }

    fn visit(&mut self, visit: Visit) {
        match visit {
            Visit::Reference(root, accesses, span) => self.reference(root, accesses, span),
            Visit::Expression(expr) => {
                self.faults.extend(repeated_keys(expr));
                if let ExprKind::Call(call) = &*expr.kind {
                    self.faults.keep(functions::check_call(call));
                    if call.name.text.trim_start_matches("core::") == "sensitive" {
                        self.config.sources.hide_literals(expr);
                    }
                }
            }
        }
    }

    fn reference(&mut self, root: &str, accesses: &[Access], span: Span) {
        if self.refused.contains(&root) {
            return;
        }
        let Some((reference, _)) = self.faults.keep(reference::parse(root, accesses, span)) else {
            return;
        };
        let needs = match (reference, self.repetition) {
            (Reference::CountIndex, Repetition::Single | Repetition::ForEach(_)) => "count",
            (
                Reference::EachKey | Reference::EachValue,
                Repetition::Single | Repetition::Count(_),
            ) => "for_each",
            _ => {
                self.reads.add(&self.config.root, reference);
                return self.declared(reference, span);
            }
        };
        let message = format!("`{root}` exists only in the arguments of a block that has {needs}");
        self.faults
            .push(Fault::new("invalid_reference", span, message));
    }

    fn declared(&mut self, reference: Reference, span: Span) {
        let module = &self.config.root;
        let fault = |what: String| {
            Fault::new(
                "undeclared_reference",
                span,
                format!("{what} is not declared"),
            )
        };
        self.faults.push(match reference {
            _ if module.incomplete => return,
            Reference::Variable(name) if !module.variables.contains_key(name) => {
                fault(format!("var.{name}"))
                    .help(format!("Declare it with variable {name:?} {{}}."))
                    .suggest(name, module.variables.keys().map(String::as_str))
            }
            Reference::Local(name) if module.find_local(name).is_none() => {
                fault(format!("local.{name}"))
                    .help("Declare it in a locals block.")
                    .suggest(name, module.locals.iter().map(|local| local.name.as_str()))
            }
            Reference::Block(wanted @ (kind, type_name, name))
                if module.find_block(wanted).is_none() =>
            {
                let nearby = || {
                    module
                        .resources
                        .iter()
                        .take(Fault::MOST_CANDIDATES)
                        .map(|block| block_name(&block.address))
                };
                let types = nearby()
                    .filter(|other| other.2 == name)
                    .map(|other| other.1)
                    .filter(|other| *other != type_name);
                let names = nearby()
                    .filter(|other| (other.0, other.1) == (kind, type_name))
                    .map(|other| other.2);
                fault(ResourceAddress::new(kind, type_name, name).to_string())
                    .help(format!(
                        "Declare the {}, or correct the reference.",
                        kind.noun()
                    ))
                    .suggest(type_name, types.chain(["var", "local"]))
                    .suggest(name, names)
            }
            _ => return,
        });
    }
}

/// Warnings for the keys that an object repeats. They do not name the key, which may be a secret.
pub(crate) fn repeated_keys(expr: &Expr) -> Faults {
    let ExprKind::Object(entries) = &*expr.kind else {
        return Faults::new();
    };
    let mut seen = HashSet::new();
    let repeated = entries.iter().filter(|(key, _)| {
        key.as_literal()
            .and_then(|key| key.as_str())
            .is_some_and(|key| !seen.insert(key))
    });
    let warn = |(key, _): &(Expr, Expr)| {
        Fault::new(
            "duplicate_key",
            key.span,
            "this key is repeated, and the last value wins",
        )
        .help("Remove the earlier entry.")
        .warning()
    };
    repeated.map(warn).collect()
}
