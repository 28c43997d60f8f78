//! The variables to ask the user for.

use super::{Gathering, VariableInputs};
use crate::{Config, Files};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MissingVariable {
    pub name: String,
    pub description: String,
    /// Its value must not be shown.
    pub secret: bool,
}

/// The root module's variables that have no default and that nothing sets, by name.
pub fn missing_variables(
    config: &Config,
    files: &dyn Files,
    inputs: &VariableInputs,
) -> Vec<MissingVariable> {
    let given = Gathering::from(config, files, inputs).given;
    (config.root().variables.iter())
        .filter(|(name, variable)| variable.default.is_none() && !given.contains_key(name.as_str()))
        .map(|(name, variable)| MissingVariable {
            name: name.clone(),
            description: variable.description.clone(),
            secret: variable.sensitive || variable.ephemeral,
        })
        .collect()
}
