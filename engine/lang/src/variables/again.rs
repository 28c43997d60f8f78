//! The variables of a stored plan, which lacks the ephemeral ones.

use std::collections::BTreeMap;

use purlin_model::{Diagnostics, Value};

use super::{Gathering, VariableInputs, resolve, resolve_beside};
use crate::fault::Fault;
use crate::{Config, Files, MemoryFiles};

/// The `planned` values, and the ephemeral variables from all the usual sources. An argument may
/// repeat a planned value but not change it. Only errors are reported, since the plan has warned.
pub fn resolve_variables_again(
    config: &Config,
    files: &dyn Files,
    inputs: &VariableInputs,
    planned: &BTreeMap<String, Value>,
) -> (BTreeMap<String, Value>, Diagnostics) {
    let mut found = contradictions(config, inputs, planned);
    let mut values = planned.clone();
    if config
        .root()
        .variables
        .values()
        .any(|variable| variable.ephemeral)
    {
        let gathering = Gathering::from(config, files, inputs);
        let (all, more) = resolve_beside(values, config, files, gathering);
        values = all;
        found.extend(more);
    }
    found.retain(|diagnostic| diagnostic.is_error());
    (values, found.distinct())
}

fn contradictions(
    config: &Config,
    inputs: &VariableInputs,
    planned: &BTreeMap<String, Value>,
) -> Diagnostics {
    let arguments = VariableInputs {
        environment: Vec::new(),
        arguments: inputs.arguments.clone(),
    };
    let gathering = Gathering::from(config, &MemoryFiles::default(), &arguments);
    let changed = gathering.given.iter().filter_map(|(name, given)| {
        let (variable, planned) = (config.root().variables.get(name)?, planned.get(name)?);
        if resolve(name, variable, Some(given)).is_ok_and(|value| value.same_as(planned)) {
            return None;
        }
        let message = format!("var.{name} is given another value than the plan has");
        let fault = Fault::new("variable_changed", variable.header, message);
        Some(fault.help("Only ephemeral variables may differ. Leave it out, or make a new plan."))
    });
    let mut found = config.sources.diagnose(changed.collect());
    found.extend(gathering.sources.diagnose(gathering.faults));
    found
}
