//! A test's assertions, and the names that only a test file has.

use std::collections::BTreeMap;

use purlin_model::{Diagnostic, Diagnostics, Severity, Type, Value};

use super::Evaluation;
use super::frames::ROOT_FRAME;
use super::memo::{Cell, Reader};
use crate::config::Validation;
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::load::check_expression;
use crate::syntax::{Access, Expr, Visit, walk};

/// The most that a failed assertion shows of one value.
const MAX_SHOWN_BYTES: usize = 2000;

/// How a run's assertions came out.
#[derive(Default)]
pub struct Assertions {
    /// One for each that is false.
    pub failed: Diagnostics,
    /// About those that could not be judged.
    pub errors: Diagnostics,
}

impl Reader<'_> {
    /// `var.NAME`, `run.NAME` or `output.NAME`, if this is one and is written in the test file.
    pub(super) fn test_name<'e>(
        &self,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Option<Outcome<(Value, &'e [Access])>> {
        let Evaluation {
            config, variables, ..
        } = self.evaluation;
        (config.test.as_ref()).filter(|test| test.file == span.file)?;
        let [Access::Attribute(name), rest @ ..] = accesses else {
            return None;
        };
        let whole = format!("{root}.{}", name.text);
        let (found, help) = match root {
            "var" => (variables.get(&whole).cloned().map(Ok), "Declare or set it."),
            "run" => (
                variables.get(&whole).cloned().map(Ok),
                "Name an earlier run.",
            ),
            "output" => {
                let at = config.root().outputs.get_index_of(&name.text);
                let value = at.map(|at| self.value(ROOT_FRAME, Cell::Output(at)));
                (value, "Name an output of the module under test.")
            }
            _ => return None,
        };
        let missing = || {
            let fault = Fault::new("undeclared_reference", span, format!("there is no {whole}"));
            Err(fault.help(help).fatal().into())
        };
        Some(found.unwrap_or_else(missing).map(|value| (value, rest)))
    }
}

impl Evaluation<'_> {
    /// An object of the root module's outputs, without those that fail.
    pub fn available_outputs(&self) -> Value {
        let names = self.config.root().outputs.keys().enumerate();
        Value::object(names.filter_map(|(at, name)| {
            let value = self.reader().outcome(ROOT_FRAME, Cell::Output(at));
            Some((name.clone(), value.ok()?))
        }))
    }

    /// The failures of `check` blocks, as errors.
    pub fn failed_checks_of_test(&self) -> Diagnostics {
        let mut failed = self.failed_checks();
        failed.iter_mut().for_each(|d| d.severity = Severity::Error);
        failed
    }

    pub fn judge_assertions(&self) -> Assertions {
        let mut judged = Assertions::default();
        for assertion in self.config.test.iter().flat_map(|test| &test.assertions) {
            let read = self.values_read(&assertion.condition);
            let is_secret = read.values().any(|value| value.deep_marks().sensitive);
            if is_secret {
                // What a secret is compared with is as good as the secret.
                self.config.sources.hide_literals(&assertion.condition);
            }
            match self.failure_of(assertion) {
                Ok(None) => {}
                Ok(Some(message)) => {
                    let shown = read.iter().filter(|_| !is_secret).map(describe);
                    let lines = Vec::from_iter([message].into_iter().chain(shown));
                    let failure = Diagnostic::error("assertion_failed", "test assertion failed")
                        .with_detail(lines.join("\n"))
                        .at(self.config.sources.locate(assertion.condition.span));
                    judged.failed.push(failure);
                }
                Err(faults) => judged.errors.extend(self.diagnose(faults)),
            }
        }
        judged
    }

    /// The message of an assertion that is false.
    fn failure_of(&self, assertion: &Validation) -> Outcome<Option<String>> {
        let Validation { condition, message } = assertion;
        let faults = assertion.expressions().into_iter();
        let faults = Faults::from_iter(faults.flat_map(|expr| self.faults_in_assertion(expr)));
        if !faults.is_empty() {
            return Err(faults);
        }
        let names = super::names::Names::new(self.reader(), ROOT_FRAME);
        let holds = names.with(|scope| scope.eval_as(condition, &Type::Bool, "condition"))?;
        match holds.as_bool() {
            Some(true) => Ok(None),
            Some(false) => {
                let text = names.with(|s| s.eval_as(message, &Type::String, "error message"))?;
                Ok(Some(super::conditions::reason(&text).to_owned()))
            }
            None => {
                let message = "this condition is not known";
                let help = "Use command = apply, or give what it reads a mock or an override.";
                Err(Fault::new("unknown_condition", condition.span, message)
                    .help(help)
                    .into())
            }
        }
    }

    /// What the loader would say of the expression in the module, apart from a test's own names.
    fn faults_in_assertion(&self, expr: &Expr) -> Faults {
        let mut faults = check_expression(self.config.root(), &self.config.sources, expr);
        walk(expr, &mut |visit| {
            if let Visit::Reference(root, accesses, span) = visit
                && let Some(found) = self.reader().test_name(root, accesses, span)
            {
                faults.retain(|fault| fault.span != Some(span));
                let undeclared = |fault: &Fault| fault.span == Some(span);
                faults.extend(found.err().into_iter().flatten().filter(undeclared));
            }
        });
        faults.retain(Fault::is_error);
        faults
    }

    /// The value of each reference, as far as its keys are constants, by its text.
    fn values_read(&self, expr: &Expr) -> BTreeMap<String, Value> {
        let mut read = BTreeMap::new();
        let names = super::names::Names::new(self.reader(), ROOT_FRAME);
        walk(expr, &mut |visit| {
            let Visit::Reference(root, accesses, span) = visit else {
                return;
            };
            let mut text = root.to_owned();
            let mut longest = None;
            for access in accesses {
                match access {
                    Access::Attribute(name) => text += &format!(".{}", name.text),
                    Access::Index(key) if let Some(key) = key.as_literal() => {
                        text += &format!("[{key}]");
                    }
                    _ => break,
                }
                let part = crate::syntax::quoted_traversal(&text, span);
                if let Some(Ok(value)) = part.map(|part| names.with(|scope| scope.eval(&part))) {
                    longest = Some((text.clone(), value));
                }
            }
            read.extend(longest);
        });
        read
    }
}

fn describe((name, value): (&String, &Value)) -> String {
    let text = value.to_string();
    let end = text.floor_char_boundary(MAX_SHOWN_BYTES);
    let cut = if end < text.len() { "…" } else { "" };
    format!("{name} is {}{cut}", &text[..end])
}
