//! Loads a configuration as one `run` block of a test sees it.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::{CallPath, Diagnostics, ProviderAddress, Value};

use super::manifest::Manifest;
use super::mocks::{Mock, Overrides};
use super::test_file::Run;
use super::tree::{join, not_installed};
use super::{Loader, Root};
use crate::Files;
use crate::config::{
    Config, Flag, Module, ModuleCall, Output, Provider, ProviderBlock, ResourceBlock, Test,
    TestCase,
};
use crate::fault::{Collect, Fault, Faults, Span};
use crate::syntax::{Access, Expr, ExprKind, Visit, walk, walk_body};

/// The alias of the mock that stands behind an overridden block. No `provider` block can have it.
const OVERRIDDEN: &str = "(overridden)";

/// What a test changes in the configuration, until it has been changed.
#[derive(Default)]
pub(super) struct Changes {
    providers: Vec<Provider>,
    mocks: BTreeMap<ProviderAddress, Mock>,
    overrides: Overrides,
}

/// As [`load`](super::load), with the run's module as the root, and its providers, mocks and
/// overrides in place. Nothing in the result can take over an object that exists already.
pub fn load_test(
    files: &dyn Files,
    case: TestCase<'_>,
    variables: Option<&BTreeMap<String, Value>>,
) -> (Config, Diagnostics) {
    let mut loader = Loader::default();
    let run = loader.prepare(files, case);
    let is_sound = !loader.faults.iter().any(Fault::is_error);
    match run.filter(|_| is_sound) {
        Some(plans_only) => {
            loader.tree(files, variables);
            loader.adjust_lifecycles(case.cleaning_up);
            loader.connect();
            loader.forgive_test_names();
            loader.mock_blocks();
            loader.faults.extend(loader.idle_mocks());
            loader.drop_unused_providers();
            loader.restrict_imports(plans_only);
        }
        None => {
            loader.config.modules.push(Module::default());
            loader.add_node(CallPath::root(), 0, None);
            loader.connect();
        }
    }
    // A folder may hold nothing but tests of other modules.
    (loader.faults).retain(|fault| fault.code != "no_configuration");
    loader.finish(files)
}

impl Loader {
    /// Reads the run, and says whether it only plans.
    fn prepare(&mut self, files: &dyn Files, case: TestCase<'_>) -> Option<bool> {
        let file = self.read_test_file(files, case.file)?;
        let mut parsed = self.test_file(file, case.file);
        let Some(run) = parsed.runs.drain(..).nth(case.run) else {
            let message = format!("{} has changed while it was in use", case.file);
            self.faults.push(Fault::new("test_changed", None, message));
            return None;
        };
        if let (Some(call), Some(span)) = (&run.settings.module, run.source) {
            self.root = self.find_module(files, call.clone(), span)?;
        }
        let providers = match run.providers.is_empty() {
            true => parsed.providers,
            false => self.chosen_providers(file, case.file, &run),
        };
        let mut test = Test {
            file,
            file_variables: parsed.variables,
            run_variables: run.variables,
            assertions: run.assertions,
            expected_failures: run.expected_failures,
            ..Test::default()
        };
        let mut note = |visit| {
            if let Visit::Reference(root @ ("var" | "run"), [Access::Attribute(name), ..], _) =
                visit
            {
                test.reads.insert(format!("{root}.{}", name.text));
            }
        };
        let assertions = test.assertions.iter().flat_map(|each| each.expressions());
        assertions.for_each(|expr| walk(expr, &mut note));
        for (block, _) in &providers {
            (block.repetition.expr().into_iter()).for_each(|expr| walk(expr, &mut note));
            walk_body(&block.body, &mut note);
        }
        for (block, mock) in providers {
            if let Some(mock) = mock {
                test.mocked.insert(block.address.clone());
                self.changes.mocks.insert(block.address.clone(), mock);
            }
            self.changes.providers.push(block);
        }
        parsed.overrides.blocks.extend(run.overrides.blocks);
        parsed.overrides.modules.extend(run.overrides.modules);
        self.changes.overrides = parsed.overrides;
        self.config.test = Some(test);
        Some(run.settings.plans_only)
    }

    fn find_module(&mut self, files: &dyn Files, mut call: ModuleCall, span: Span) -> Option<Root> {
        let folder = match call.is_local() {
            true => Ok(join(".", &call.source.replace('\\', "/"))),
            false => (Manifest::read(files).folder(&call))
                .map(|folder| join(".", folder))
                .and_then(|folder| match files.list(&folder) {
                    Ok(_) => Ok(folder),
                    Err(_) => Err("its folder is gone".to_owned()),
                }),
        };
        let key_prefix = format!("{}.", call.key);
        call.folder = folder.clone().ok();
        self.config.calls.push(call);
        let folder = folder.map_err(|why| not_installed(&"this module", span, &why).into());
        Some(Root {
            folder: self.faults.keep(folder)?,
            source: Some(span),
            key_prefix,
        })
    }

    /// The blocks that `providers` passes, under their names in the module.
    fn chosen_providers(
        &mut self,
        file: u32,
        path: &str,
        run: &Run,
    ) -> Vec<(Provider, Option<Mock>)> {
        let mut chosen = Vec::new();
        for (inside, choice) in &run.providers {
            // One block may be passed under several names, and each needs a tree of its own.
            let mut blocks = self.test_file(file, path).providers.into_iter();
            match blocks.find(|(block, _)| block.address == choice.address) {
                Some(_) if choice.key.is_some() => {
                    let fault = Fault::unsupported(choice.span, "a key in a run's `providers`");
                    self.faults.push(fault.help("Pass the whole block."));
                }
                Some((block, mock)) => {
                    let address = inside.clone();
                    chosen.push((Provider { address, ..block }, mock));
                }
                None => {
                    let message = format!("this file has no provider {}", choice.address);
                    let fault = Fault::new("undeclared_reference", choice.span, message);
                    (self.faults).push(fault.help("Add a provider or mock_provider block."));
                }
            }
        }
        chosen
    }

    /// Puts the test's `provider` blocks in the place of those in the module being read.
    pub(super) fn replace_providers(&mut self) {
        let given = std::mem::take(&mut self.changes.providers);
        let own = &mut self.module.providers;
        own.retain(|own| given.iter().all(|block| block.address != own.address));
        own.extend(given);
    }

    /// The test's `provider` blocks were checked as the module's, but may read more than those.
    fn forgive_test_names(&mut self) {
        let Some(test) = &self.config.test else {
            return;
        };
        let mut forgiven = Vec::new();
        let mut note = |visit| match visit {
            Visit::Reference("var" | "run", [Access::Attribute(_), ..], span)
                if span.file == test.file =>
            {
                forgiven.push(Some(span));
            }
            _ => {}
        };
        for block in &self.config.root().providers {
            (block.repetition.expr().into_iter()).for_each(|expr| walk(expr, &mut note));
            walk_body(&block.body, &mut note);
        }
        (self.faults).retain(|f| f.code != "undeclared_reference" || !forgiven.contains(&f.span));
    }

    /// For a call that is overridden, a module that has nothing but the given outputs.
    pub(super) fn stand_in(&mut self, path: &CallPath, module: usize) -> Option<usize> {
        let (values, span) = self.changes.overrides.modules.get(path)?;
        let real = &self.config.modules[module];
        let given = values
            .fields()
            .into_iter()
            .flat_map(purlin_model::Fields::names);
        let strangers = given.filter(|name| !real.outputs.contains_key(*name));
        self.faults.extend(strangers.map(|name| {
            let message = format!("{path} has no output {name:?}, so its value is not used");
            let fault = Fault::new("undeclared_reference", *span, message).warning();
            fault.suggest(name, real.outputs.keys().map(String::as_str))
        }));
        let output = |(name, real): (&String, &Output)| {
            let unset = || Value::null(purlin_model::Type::Dynamic);
            let value = values.attribute(name).cloned().unwrap_or_else(unset);
            let output = Output {
                description: String::new(),
                deprecation: None,
                preconditions: Vec::new(),
                value: Expr::new(ExprKind::Literal(value), *span),
                depends_on: Vec::new(),
                ..*real
            };
            (name.clone(), output)
        };
        let stand_in = Module {
            folder: real.folder.clone(),
            outputs: real.outputs.iter().map(output).collect(),
            requirements: real.requirements.clone(),
            ..Module::default()
        };
        self.config.modules.push(stand_in);
        Some(self.config.modules.len() - 1)
    }

    /// Gives each overridden block a mock for a provider, and each mocked block its values.
    fn mock_blocks(&mut self) {
        self.faults.extend(self.missing_targets());
        let (
            Changes {
                mocks, overrides, ..
            },
            config,
        ) = (&self.changes, &mut self.config);
        let Some(test) = &mut config.test else {
            return;
        };
        for mock in mocks.values() {
            test.mock_values
                .extend(crate::config::action_results(&mock.defaults));
        }
        for block in &mut config.resources {
            let address = &block.address;
            let values = match overrides.blocks.get(address) {
                Some((values, _)) => {
                    block.provider.alias = Some(OVERRIDDEN.into());
                    block.provider_key = None;
                    test.mocked.insert(block.provider.clone());
                    Some(values)
                }
                None => mocks.get(&block.provider).and_then(|mock| {
                    let of_type = (address.kind, address.type_name.to_string());
                    let own = mock.overrides.blocks.get(address).map(|(values, _)| values);
                    own.or(mock.defaults.get(&of_type))
                }),
            };
            (test.mock_values).extend(values.map(|values| (address.clone(), values.clone())));
        }
    }

    /// The mocks that nothing uses, where a real provider of that name or nearly is in use.
    fn idle_mocks(&self) -> Faults {
        let config = &self.config;
        let used = BTreeSet::from_iter(config.resources.iter().map(|block| &block.provider));
        let real = (used.iter()).filter(|used| used.alias.is_none() && !config.is_mocked(used));
        let idle = config.root().providers.iter().filter(|block| {
            let address = &block.address;
            address.alias.is_none() && config.is_mocked(address) && !used.contains(address)
        });
        let report = |mock: &Provider| {
            let name = &*mock.address.name;
            let nearest = purlin_model::nearest(name, real.clone().map(|real| &*real.name))?;
            let message = format!("nothing uses this mock, and the real {nearest} is in use");
            let fault = Fault::new("unused_mock", mock.header, message);
            Some(match nearest == name {
                true => fault.help(
                    "A mock reaches a called module that has no provider block of its own, \
                     and the same source in required_providers as its caller.",
                ),
                false => fault.help("Check its name.").warning(),
            })
        };
        idle.filter_map(report).collect()
    }

    /// A file's `provider` blocks are for all of its runs, and may read a run that is yet to come.
    fn drop_unused_providers(&mut self) {
        let config = &mut self.config;
        let used = BTreeSet::from_iter(config.resources.iter().map(|block| &block.provider));
        let file = config.test.as_ref().map(|test| test.file);
        config
            .providers
            .retain(|ProviderBlock { address, place, .. }| {
                let written = &config.modules[config.nodes[place.node].module].providers[place.at];
                Some(written.header.file) != file || used.contains(address)
            });
    }

    /// A misspelt target must not leave the real thing in use.
    fn missing_targets(&self) -> Faults {
        let (config, Overrides { blocks, modules }) = (&self.config, &self.changes.overrides);
        if config.unloaded_module().is_some() || config.root().incomplete {
            return Faults::new();
        }
        let is_hidden = |path: &CallPath, depth: usize| {
            let hides = |over: &CallPath| path.names()[..depth].starts_with(over.names());
            modules.keys().any(hides)
        };
        let blocks = blocks.iter().filter(|(block, _)| {
            config.resource(block).is_none()
                && !is_hidden(&block.module, block.module.names().len())
        });
        let calls = modules.iter().filter(|(path, _)| {
            config.find_node(path).is_none() && !is_hidden(path, path.names().len() - 1)
        });
        (blocks.map(|(block, (_, span))| (block.to_string(), span)))
            .chain(calls.map(|(path, (_, span))| (path.to_string(), span)))
            .map(|(target, span)| {
                let message = format!("{target} is not declared in the module under test");
                Fault::new("undeclared_reference", *span, message)
                    .help("Correct the target. An override outside any run applies to all of them.")
            })
            .collect()
    }

    /// A test destroys all that it holds, so it must hold only what it made.
    fn adjust_lifecycles(&mut self, cleaning_up: bool) {
        for block in self
            .config
            .modules
            .iter_mut()
            .flat_map(|m| &mut m.resources)
        {
            block.lifecycle.adopt = Some(false);
            block.lifecycle.prevent_destroy &= !cleaning_up;
            block.computed_flags.retain(|(flag, _)| match flag {
                Flag::Adopt => false,
                Flag::PreventDestroy => !cleaning_up,
                Flag::CreateBeforeDestroy | Flag::Retain => true,
            });
        }
    }

    /// For the same reason it may only plan an import. A mock has nothing to import.
    fn restrict_imports(&mut self, plans_only: bool) {
        let config = &mut self.config;
        let is_mocked = |block: &ResourceBlock| config.is_mocked(&block.provider);
        let mocked = Vec::from_iter(config.resources.iter().map(is_mocked));
        for (block, mocked) in config.resources.iter_mut().zip(mocked) {
            block.imports.retain(|_| !mocked);
            let refused = block.imports.iter().filter(|_| !plans_only);
            self.faults.extend(refused.map(|&at| {
                let message = format!("a test cannot import {}", block.address);
                Fault::new(
                    "import_in_test",
                    config.modules[0].imports[at].to.span,
                    message,
                )
                .help(
                    "It would destroy that object when it ends. Use command = plan, \
                     or give the resource an override_resource or a mock_provider.",
                )
            }));
        }
    }
}
