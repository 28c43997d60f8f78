//! What a configuration keeps of the `run` block that it was loaded for.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::{
    Address, BlockKind, Diagnostic, Diagnostics, ProviderAddress, ResourceAddress, Severity, Value,
};

use super::{Config, ModuleCall, Validation};
use crate::fault::{Fault, Span};
use crate::syntax::Attribute;

/// A test file's runs, in order.
pub struct TestFile {
    pub path: String,
    pub runs: Vec<TestRun>,
}

/// What a `run` block asks of the planner.
#[derive(Clone, Default)]
pub struct TestRun {
    pub name: String,
    /// `command = plan`.
    pub plans_only: bool,
    pub refresh_only: bool,
    pub skip_refresh: bool,
    pub replace: Vec<Address>,
    pub targets: Vec<String>,
    /// The module that takes the place of the root. Its `folder` is not filled in.
    pub module: Option<ModuleCall>,
}

/// Which run to load a configuration for.
#[derive(Clone, Copy)]
pub struct TestCase<'a> {
    pub file: &'a str,
    /// Its position in the file.
    pub run: usize,
    /// To destroy what the run made, which `prevent_destroy` does not protect.
    pub cleaning_up: bool,
}

#[derive(Default)]
pub(crate) struct Test {
    /// The test file's number. Names there have more meanings than in the configuration.
    pub file: u32,
    pub file_variables: Vec<Attribute>,
    pub run_variables: Vec<Attribute>,
    pub assertions: Vec<Validation>,
    pub expected_failures: Vec<(Checkable, Span)>,
    /// The `var.NAME` and `run.NAME` that the assertions and `provider` blocks read.
    pub reads: BTreeSet<String>,
    pub mocked: BTreeSet<ProviderAddress>,
    pub mock_values: BTreeMap<ResourceAddress, Value>,
}

/// Something in the root module that has conditions.
pub(crate) enum Checkable {
    Variable(String),
    Output(String),
    Check(String),
    /// Without a key, any of the block's instances.
    Resource(Address),
}

impl Config {
    /// For each mocked block, the attributes that the test gives it.
    pub fn mock_values(&self) -> BTreeMap<ResourceAddress, Value> {
        let values = self.test.iter().flat_map(|test| test.mock_values.clone());
        values.collect()
    }

    pub(crate) fn is_mocked(&self, provider: &ProviderAddress) -> bool {
        (self.test.as_ref()).is_some_and(|test| test.mocked.contains(&provider.with_key(None)))
    }

    /// Whether this reports a failure that `expect_failures` lists.
    pub fn expects(&self, found: &Diagnostic) -> bool {
        let mut expected = self.test.iter().flat_map(|test| &test.expected_failures);
        expected.any(|(checkable, _)| self.is_failure_of(checkable, found))
    }

    /// Whether this is the warning that a data source in a `check` block gives in place of an error.
    pub fn is_from_check_data(&self, found: &Diagnostic) -> bool {
        self.check_around(found).is_some()
    }

    /// Drops the expected failures, and adds an error for each that did not happen. In a test,
    /// a `check` block fails like any other.
    pub fn without_expected_failures(&self, mut found: Diagnostics) -> Diagnostics {
        let expected = self.test.iter().flat_map(|test| &test.expected_failures);
        let missing = expected
            .filter(|(checkable, _)| !found.iter().any(|d| self.is_failure_of(checkable, d)))
            .map(|(_, span)| {
                let message = "this was expected to fail, and did not";
                Fault::new("missing_expected_failure", *span, message)
                    .help("Only its own conditions count, and only those that are known.")
            });
        let missing = self.sources.diagnose(missing.collect());
        found.retain(|d| !self.expects(d));
        for failure in found.iter_mut().filter(|d| self.is_from_check_data(d)) {
            failure.severity = Severity::Error;
        }
        found.extend(missing);
        found
    }

    fn check_around(&self, found: &Diagnostic) -> Option<&str> {
        let block = &found.address.as_ref()?.resource;
        let counts = block.kind == BlockKind::Data && found.code != "deprecated";
        let block = self.resource(block).filter(|_| counts)?;
        self.rules(block).check.as_deref()
    }

    fn is_failure_of(&self, checkable: &Checkable, found: &Diagnostic) -> bool {
        let root = self.root();
        let is_one_of = |code: &str, conditions: Option<&Vec<Validation>>| {
            let is_here = |each: &Validation| {
                let at = self.sources.locate(each.condition.span);
                (found.source.as_ref())
                    .is_some_and(|s| (&s.file, s.line, s.column) == (&at.file, at.line, at.column))
            };
            found.code == code && conditions.into_iter().flatten().any(is_here)
        };
        let in_root = (found.address.as_ref()).filter(|at| at.module().steps().is_empty());
        match checkable {
            Checkable::Variable(name) => {
                let variable = root.variables.get(name);
                is_one_of("invalid_variable", variable.map(|v| &v.validations))
            }
            Checkable::Output(name) => {
                let output = root.outputs.get(name);
                is_one_of("precondition_failed", output.map(|o| &o.preconditions))
            }
            Checkable::Check(name) => {
                let check = root.checks.iter().find(|check| check.name == *name);
                is_one_of("check_failed", check.map(|check| &check.assertions))
                    || (in_root.is_some() && self.check_around(found) == Some(name))
            }
            Checkable::Resource(wanted) => {
                matches!(&*found.code, "precondition_failed" | "postcondition_failed")
                    && in_root.is_some_and(|at| at == wanted || at.with_key(None) == *wanted)
            }
        }
    }
}
