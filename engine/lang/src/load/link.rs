//! Once all of a module's files are read: checks each reference and function call.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use purlin_model::{BlockKind, ResourceAddress};

use super::Loader;
use crate::config::{Keying, Module, Repetition};
use crate::fault::{Collect, Fault, Faults, Span};
use crate::functions::{self, Callee};
use crate::reference::{self, Reference, block_name};
use crate::sources::Sources;
use crate::syntax::{Access, Body, Expr, ExprKind, Visit, walk, walk_body};

impl Loader {
    pub(super) fn link(&mut self) {
        let module = &mut self.module;
        module.resources.sort_by(|a, b| a.address.cmp(&b.address));
        module.providers.sort_by(|a, b| a.address.cmp(&b.address));
        module.locals.sort_by(|a, b| a.name.cmp(&b.name));
        module.calls.sort_by(|a, b| a.name.cmp(&b.name));
        module.variables.sort_keys();
        module.outputs.sort_keys();
        self.attach_bindings();

        let (mut checker, module) = self.checker();
        checker.all(module.locals.iter().map(|local| &local.value));
        for output in module.outputs.values() {
            checker.all(output.depends_on.iter().chain([&output.value]));
            checker.conditions(&output.preconditions);
        }
        for validation in module
            .variables
            .values()
            .flat_map(|variable| &variable.validations)
        {
            checker.all([&validation.condition, &validation.message]);
        }
        for block in &module.providers {
            checker.repeated(&block.repetition, |checker| checker.body(&block.body));
        }
        for block in &module.resources {
            checker.all(block.bindings.iter().map(|binding| &binding.data));
            checker.all(block.computed_flags.iter().map(|(_, expr)| expr));
            checker.repeated(&block.repetition, |checker| {
                checker.all(block.depends_on.iter().chain(&block.provider.key));
                checker.has_self = block.address.kind == BlockKind::Action;
                checker.body(&block.body);
                checker.has_self = false;
                checker.rules(&block.rules);
            });
        }
        for check in &module.checks {
            checker.check = Some(&check.name);
            checker.conditions(&check.assertions);
        }
        checker.check = None;
        // Nothing says any more which kind of key the instances have.
        (checker.has_self, checker.has_any_key) = (true, true);
        let provisioners = module.removals.iter().flat_map(|r| &r.provisioners);
        checker.all(provisioners.flat_map(|p| p.expressions()));
        (checker.has_self, checker.has_any_key) = (false, false);
        for import in &module.imports {
            checker.repeated(&import.repetition, |checker| {
                checker.all(reference::keys(&import.to).chain([&import.locator]));
            });
        }
        for call in &module.calls {
            checker.all(call.source.iter().chain(&call.version));
            checker.repeated(&call.repetition, |checker| {
                checker.all(&call.depends_on);
                checker.all(call.providers.values().flat_map(|choice| &choice.key));
                checker.all(call.arguments.values().map(|argument| &argument.value));
            });
        }
        let Checker {
            outputs_read,
            function_providers,
            ..
        } = checker;
        self.module.outputs_read = outputs_read;
        self.module.function_providers = function_providers;
    }

    fn checker(&mut self) -> (Checker<'_>, &Module) {
        let checker = Checker {
            module: &self.module,
            sources: &self.config.sources,
            refused: &self.refused,
            faults: &mut self.faults,
            keying: Keying::Single,
            outputs_read: BTreeMap::new(),
            has_self: false,
            has_result: false,
            has_any_key: false,
            function_providers: BTreeSet::new(),
            check: None,
        };
        (checker, &self.module)
    }

    fn attach_bindings(&mut self) {
        for (target, binding) in std::mem::take(&mut self.bindings) {
            match self.module.find_block(block_name(&target)) {
                Some(at) => self.module.resources[at].bindings.push(binding),
                None => {
                    let (mut checker, _) = self.checker();
                    checker.declared(Reference::Block(block_name(&target)), binding.target);
                    checker.all([&binding.data]);
                }
            }
        }
        for block in &mut self.module.resources {
            block.bindings.sort_by(|a, b| a.key.cmp(&b.key));
        }
    }
}

/// Checks an expression that stands in no block of the module.
pub(crate) fn check_expression(module: &Module, sources: &Sources, expr: &Expr) -> Faults {
    let mut faults = Faults::new();
    let mut checker = Checker {
        outputs_read: BTreeMap::new(),
        module,
        sources,
        refused: &[],
        faults: &mut faults,
        keying: Keying::Single,
        has_self: false,
        has_result: false,
        has_any_key: false,
        function_providers: BTreeSet::new(),
        check: None,
    };
    checker.all([expr]);
    faults
}

struct Checker<'a> {
    module: &'a Module,
    sources: &'a Sources,
    refused: &'a [&'a str],
    faults: &'a mut Faults,
    /// That of the block whose body is being checked.
    keying: Keying,
    outputs_read: BTreeMap<usize, Vec<(String, Span)>>,
    function_providers: BTreeSet<String>,
    has_self: bool,
    has_result: bool,
    has_any_key: bool,
    /// The `check` block whose assertions are being checked.
    check: Option<&'a str>,
}

impl Checker<'_> {
    fn all<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        exprs
            .into_iter()
            .for_each(|expr| walk(expr, &mut |visit| self.visit(visit)));
    }

    fn conditions(&mut self, conditions: &[crate::config::Validation]) {
        self.all(conditions.iter().flat_map(|each| each.expressions()));
    }

    fn rules(&mut self, rules: &crate::config::Rules) {
        self.conditions(&rules.preconditions);
        self.all(&rules.triggers);
        self.has_self = true;
        self.conditions(&rules.postconditions);
        self.all(rules.provisioners.iter().flat_map(|p| p.expressions()));
        self.has_result = true;
        self.all(
            rules
                .hooks
                .iter()
                .flat_map(|hook| &hook.until)
                .map(|(until, _)| until),
        );
        (self.has_self, self.has_result) = (false, false);
        for hook in &rules.hooks {
            self.all(hook.keys());
            for (action, expr) in &hook.actions {
                self.declared(Reference::Block(block_name(action)), expr.span);
            }
        }
    }

    fn body(&mut self, body: &Body) {
        walk_body(body, &mut |visit| self.visit(visit));
    }

    /// Checks a block's `count` or `for_each`, and then the parts that may read its key.
    fn repeated(&mut self, repetition: &Repetition, parts: impl FnOnce(&mut Self)) {
        self.all(repetition.expr());
        self.keying = repetition.keying();
        parts(self);
        self.keying = Keying::Single;
    }

    fn visit(&mut self, visit: Visit) {
        match visit {
            Visit::Reference(root, accesses, span) => self.reference(root, accesses, span),
            Visit::Expression(expr) => {
                self.faults.extend(repeated_keys(expr));
                if let ExprKind::Call(call) = &*expr.kind {
                    if let Some(Callee::Provided([provider, _])) =
                        self.faults.keep(functions::check_call(call))
                    {
                        self.function_providers.insert(provider.to_owned());
                    }
                    if call.name.text.trim_start_matches("core::") == "sensitive" {
                        self.sources.hide_literals(expr);
                    }
                }
            }
        }
    }

    fn reference(&mut self, root: &str, accesses: &[Access], span: Span) {
        let is_bound = (root == "self" && self.has_self) || (root == "result" && self.has_result);
        if self.refused.contains(&root) || is_bound {
            return;
        }
        let Some((reference, rest)) = self.faults.keep(reference::parse(root, accesses, span))
        else {
            return;
        };
        if let Reference::Module(name) = reference
            && let Some(at) = self.module.find_call(name)
            && let Some(output) = self.module.calls[at].selected_output(rest)
        {
            self.outputs_read
                .entry(at)
                .or_default()
                .push((output.to_owned(), span));
        }
        let needs = match reference {
            Reference::Block((BlockKind::Action, ..)) => {
                let fault = Fault::new("invalid_reference", span, "an action has no value");
                let help =
                    "Name it in an action_trigger's actions. For a result to use, write a task.";
                return self.faults.push(fault.help(help));
            }
            Reference::CountIndex | Reference::EachKey if self.has_any_key => return,
            Reference::CountIndex if self.keying != Keying::Count => "count",
            Reference::EachKey | Reference::EachValue if self.keying != Keying::ForEach => {
                "for_each"
            }
            _ => return self.declared(reference, span),
        };
        let message = format!("`{root}` exists only in the arguments of a block that has {needs}");
        self.faults
            .push(Fault::new("invalid_reference", span, message));
    }

    fn declared(&mut self, reference: Reference, span: Span) {
        let module = self.module;
        let fault = |what: String| {
            Fault::new(
                "undeclared_reference",
                span,
                format!("{what} is not declared"),
            )
        };
        self.faults.push(match reference {
            _ if module.incomplete => return,
            Reference::Block(name)
                if let Some(at) = module.find_block(name)
                    && let Some(check) = module.resources[at].rules.check.as_deref()
                    && self.check != Some(check) =>
            {
                let message = format!("only the assertions of check.{check} may read this");
                Fault::new("invalid_reference", span, message)
                    .help("Move the data block out of the check.")
            }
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
            Reference::Module(name) if module.find_call(name).is_none() => {
                fault(format!("module.{name}"))
                    .help("Declare it with a module block.")
                    .suggest(name, module.calls.iter().map(|call| &*call.name))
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
                let fault = fault(ResourceAddress::new(kind, type_name, name).to_string());
                match nearby().find(|other| (other.1, other.2) == (type_name, name)) {
                    Some((kind, ..)) => {
                        let other = ResourceAddress::new(kind, type_name, name);
                        fault.help(format!("Did you mean {other}?"))
                    }
                    None => fault
                        .help(format!(
                            "Declare the {}, or correct the reference.",
                            kind.noun()
                        ))
                        .suggest(type_name, types.chain(["var", "local"]))
                        .suggest(name, names),
                }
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
