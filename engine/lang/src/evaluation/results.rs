//! Outputs, and the checks that belong to no block.

use std::collections::BTreeMap;

use purlin_model::{Diagnostics, Marks, Type, Value};

use super::Evaluation;
use crate::config::{Output, Validation};
use crate::eval::require;
use crate::fault::{Collect, Fault, Faults, Outcome};

impl Evaluation<'_> {
    /// The outputs, each sensitive one marked at its root. This also reports the faults of locals
    /// that nothing reads, and the validations of variables that needed a block or the stage.
    pub fn outputs(&self) -> Result<BTreeMap<String, Value>, Diagnostics> {
        let module = &self.config.root;
        let mut faults: Faults = self
            .failed_validations()
            .into_iter()
            .flat_map(|(_, faults)| faults)
            .collect();
        for at in 0..module.locals.len() {
            faults.keep(self.local(at));
        }
        let values = module
            .outputs
            .iter()
            .filter_map(|(name, output)| {
                Some((name.clone(), faults.keep(self.output(name, output))?))
            })
            .collect();
        faults.or(values).map_err(|faults| self.diagnose(faults))
    }

    fn output(&self, name: &str, output: &Output) -> Outcome<Value> {
        let value = self.eval(&output.value)?;
        if output.sensitive {
            Ok(value.with_marks(Marks::SENSITIVE))
        } else if value.deep_marks().sensitive {
            let fault = Fault::new(
                "sensitive_output",
                output.value.span,
                format!("the output {name:?} holds a sensitive value"),
            );
            Err(fault.help("Add sensitive = true to the output.").into())
        } else {
            Ok(value)
        }
    }

    /// The variables that fail a validation, and why. A condition that is unknown does not fail.
    pub(crate) fn failed_validations(&self) -> Vec<(String, Faults)> {
        let mut failed = Vec::new();
        for (name, variable) in &self.config.root.variables {
            let checks = variable
                .validations
                .iter()
                .map(|validation| self.validate(name, validation));
            let faults: Faults = checks.filter_map(Result::err).flatten().collect();
            if !faults.is_empty() {
                failed.push((name.clone(), faults));
            }
        }
        failed
    }

    fn validate(&self, name: &str, Validation { condition, message }: &Validation) -> Outcome<()> {
        if require(
            &self.eval(condition)?,
            &Type::Bool,
            condition.span,
            "condition",
        )?
        .as_bool()
            != Some(false)
        {
            return Ok(());
        }
        let text = require(
            &self.eval(message)?,
            &Type::String,
            message.span,
            "error message",
        )?;
        let reason = match text.as_str() {
            _ if !text.marks().is_empty() => {
                "its error message holds a sensitive value, and is not shown"
            }
            text => text.unwrap_or("its error message is not known yet").trim(),
        };
        Err(Fault::new(
            "invalid_variable",
            condition.span,
            format!("var.{name} fails its validation: {reason}"),
        )
        .into())
    }
}
