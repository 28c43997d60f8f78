//! Gives variables their values for one run of a test.

use std::collections::BTreeMap;

use purlin_model::{Diagnostics, Value};

use super::{Gathering, Given, VariableInputs, resolve};
use crate::config::Config;
use crate::eval::{Environment, Scope};
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::syntax::{Access, Attribute};
use crate::{Evaluation, Files, Surroundings};

/// What a run's variables may come from, besides its file.
#[derive(Clone, Copy)]
pub struct TestInputs<'a> {
    pub given: &'a VariableInputs,
    /// The folder of tests, whose `.tfvars` files come after everything in `given`.
    pub folder: &'a str,
    /// An object of outputs for each earlier run, by its name.
    pub runs: &'a BTreeMap<String, Value>,
    pub surroundings: &'a Surroundings,
}

/// As [`resolve_variables`](super::resolve_variables), with the file's `variables` and then the
/// run's on top. What the test itself reads is there too, under `var.NAME` and `run.NAME`, so
/// these values and the files are all that it takes to evaluate the run again.
pub fn resolve_test_variables(
    config: &Config,
    files: &dyn Files,
    inputs: TestInputs<'_>,
) -> (BTreeMap<String, Value>, Diagnostics) {
    let mut values = BTreeMap::new();
    let Some(test) = &config.test else {
        return (values, Diagnostics::new());
    };
    let mut gathering = Gathering::from(config, files, inputs.given);
    if inputs.folder != "." && files.list(inputs.folder).is_ok() {
        gathering.automatic_files(files, inputs.folder);
    }
    // The values are shared by modules that each declare only some.
    (gathering.faults).retain(|fault| fault.code != "undeclared_variable");
    let outer = Outer {
        config,
        files,
        inputs,
        given: &gathering.given,
    };
    let written = test.file_variables.iter().chain(&test.run_variables);
    let written = BTreeMap::from_iter(written.map(|each| (each.name.text.as_str(), each)));
    let evaluate = |Attribute { name, value }: &Attribute| {
        let variable = config.root().variables.get(&name.text);
        let secret = variable.is_none_or(|variable| variable.sensitive);
        Scope::with(&outer, |scope| scope.hiding(secret).eval(value))
    };
    let (mut faults, mut of_files) = (Faults::new(), Faults::new());
    for (name, variable) in &config.root().variables {
        let own = written.get(name.as_str()).map(|each| {
            let value = faults.keep(evaluate(each));
            Given::Value(value, each.value.span)
        });
        let (given, faults) = match (&own, gathering.given.get(name)) {
            (None, given @ Some(Given::Value(..))) => (given, &mut of_files),
            (own, given) => (own.as_ref().or(given), &mut faults),
        };
        let value = faults.keep(resolve(name, variable, given));
        let value = value.unwrap_or_else(|| variable.unknown());
        if test.reads.contains(&format!("var.{name}")) {
            // As in OpenTofu, a test sees what was written, not what its type makes of it.
            let seen = match given {
                Some(Given::Value(Some(raw), _)) if !raw.is_null() => variable.unconverted(raw),
                _ => value.clone(),
            };
            values.insert(format!("var.{name}"), seen);
        }
        values.insert(name.clone(), value);
    }
    for read in &test.reads {
        let value = match read.split_once('.') {
            _ if values.contains_key(read) => continue,
            Some(("run", name)) => inputs.runs.get(name).cloned(),
            Some((_, name)) => match written.get(name) {
                Some(each) => faults.keep(evaluate(each)),
                None => outer.variable(name),
            },
            None => None,
        };
        values.extend(value.map(|value| (read.clone(), value)));
    }
    for (name, failed) in Evaluation::before_the_run(config, files, &values).failed_validations() {
        values.insert(name.clone(), config.root().variables[&name].unknown());
        faults.extend(failed);
    }
    gathering.faults.extend(of_files);
    let mut diagnostics = gathering.sources.diagnose(gathering.faults);
    diagnostics.extend(config.sources.diagnose(faults));
    (values, diagnostics)
}

/// As [`unknown_variables`](super::unknown_variables), with what the test itself reads.
pub fn unknown_test_variables(config: &Config) -> BTreeMap<String, Value> {
    let reads = config.test.iter().flat_map(|test| &test.reads);
    let reads = reads.map(|read| (read.clone(), crate::eval::undecided()));
    reads.chain(super::unknown_variables(config)).collect()
}

/// What a `variables` block may read: nothing that such a block sets.
struct Outer<'a> {
    config: &'a Config,
    files: &'a dyn Files,
    inputs: TestInputs<'a>,
    given: &'a BTreeMap<String, Given<'a>>,
}

impl Outer<'_> {
    fn variable(&self, name: &str) -> Option<Value> {
        match (self.config.root().variables.get(name), self.given.get(name)) {
            (Some(variable), given) => resolve(name, variable, given).ok(),
            (None, Some(Given::Text { text, .. })) => Some(Value::string(text)),
            (None, Some(Given::Value(value, _))) => value.clone(),
            (None, None) => None,
        }
    }
}

impl Environment for Outer<'_> {
    fn resolve<'e>(
        &self,
        _: &Scope,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        let (found, rest) = match (root, accesses) {
            ("var", [Access::Attribute(name), rest @ ..]) => (self.variable(&name.text), rest),
            ("run", [Access::Attribute(name), rest @ ..]) => {
                (self.inputs.runs.get(&name.text).cloned(), rest)
            }
            _ => (None, accesses),
        };
        let missing = || {
            Fault::new("undeclared_reference", span, "this has no value here").help(
                "A variables block may read run.NAME.OUTPUT of an earlier run, and var.NAME from \
                 a flag, the environment, a .tfvars file or a default.",
            )
        };
        Ok((found.ok_or_else(missing)?, rest))
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(self.files)
    }

    fn surroundings(&self) -> Option<&Surroundings> {
        Some(self.inputs.surroundings)
    }
}
