//! Gives variables their values, from the environment, files and flags.

mod again;
mod missing;
mod testing;
mod values_file;

use std::collections::BTreeMap;

use purlin_model::{Diagnostics, Value};

pub use self::again::resolve_variables_again;
pub use self::missing::{MissingVariable, missing_variables};
pub use self::testing::{TestInputs, resolve_test_variables, unknown_test_variables};
use crate::config::{Config, Variable};
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::files::{self, Files};
use crate::sources::{Sources, unreadable};
use crate::{Evaluation, eval, syntax};

/// Not `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct VariableInputs {
    /// The `TF_VAR_` variables, without that prefix.
    pub environment: Vec<(String, String)>,
    /// The `-var` and `-var-file` flags, in order.
    pub arguments: Vec<VariableArgument>,
}

#[derive(Clone)]
pub enum VariableArgument {
    Assignment { name: String, text: String },
    File { name: String, content: Vec<u8> },
}

enum Given<'a> {
    /// From the environment or a flag, as `origin` says.
    Text { text: &'a str, origin: &'static str },
    /// From a file. Absent if it is faulty.
    Value(Option<Value>, Span),
}

struct Gathering<'a> {
    config: &'a Config,
    /// Never quoted: any value in these files may be a secret.
    sources: Sources,
    faults: Faults,
    given: BTreeMap<String, Given<'a>>,
    /// A file could not be read, so a variable that has no value may have one there.
    incomplete: bool,
}

/// Every variable as an unknown of its type.
pub fn unknown_variables(config: &Config) -> BTreeMap<String, Value> {
    config
        .root()
        .variables
        .iter()
        .map(|(name, variable)| (name.clone(), variable.unknown()))
        .collect()
}

/// Later sources win: the default, the environment, `terraform.tfvars`, `terraform.tfvars.json`,
/// the `*.auto.tfvars` files by name, and then the arguments. A variable that is missing or fails
/// is reported and left unknown.
pub fn resolve_variables(
    config: &Config,
    files: &dyn Files,
    inputs: &VariableInputs,
) -> (BTreeMap<String, Value>, Diagnostics) {
    resolve_beside(
        BTreeMap::new(),
        config,
        files,
        Gathering::from(config, files, inputs),
    )
}

/// Adds the variables that `values` lacks.
fn resolve_beside(
    mut values: BTreeMap<String, Value>,
    config: &Config,
    files: &dyn Files,
    mut gathering: Gathering,
) -> (BTreeMap<String, Value>, Diagnostics) {
    let mut declaration_faults = Faults::new();
    for (name, variable) in &config.root().variables {
        if values.contains_key(name) {
            continue;
        }
        let given = gathering.given.get(name.as_str());
        if let (Some(advice), Some(_)) = (&variable.deprecation, given) {
            declaration_faults.push(Fault::deprecated(
                variable.header,
                &format!("var.{name}"),
                advice,
            ));
        }
        let faults = match given {
            Some(Given::Value(..)) => &mut gathering.faults,
            _ => &mut declaration_faults,
        };
        let value = match given {
            None if gathering.incomplete => None,
            _ => faults.keep(resolve(name, variable, given)),
        };
        values.insert(name.clone(), value.unwrap_or_else(|| variable.unknown()));
    }
    for (name, faults) in Evaluation::before_the_run(config, files, &values).failed_validations() {
        values.insert(name.clone(), config.root().variables[&name].unknown());
        declaration_faults.extend(faults);
    }
    let mut diagnostics = gathering.sources.diagnose(gathering.faults);
    diagnostics.extend(config.sources.diagnose(declaration_faults));
    (values, diagnostics)
}

impl<'a> Gathering<'a> {
    fn from(config: &'a Config, files: &dyn Files, inputs: &'a VariableInputs) -> Self {
        let (sources, faults, given) = Default::default();
        let mut gathering = Gathering {
            config,
            sources,
            faults,
            given,
            incomplete: false,
        };
        for (name, text) in &inputs.environment {
            gathering.given.insert(
                name.clone(),
                Given::Text {
                    text,
                    origin: "the environment",
                },
            );
        }
        gathering.automatic_files(files, ".");
        inputs
            .arguments
            .iter()
            .for_each(|argument| gathering.argument(argument));
        gathering
    }

    fn automatic_files(&mut self, files: &dyn Files, folder: &str) {
        let names = self
            .faults
            .keep(files::visible(files, folder).map_err(|error| unreadable(folder, &error).into()));
        let rank = |name: &String| match name.strip_suffix(".json").unwrap_or(name) {
            "terraform.tfvars" => Some(0),
            name => name.ends_with(".auto.tfvars").then_some(1),
        };
        let mut names: Vec<_> = names
            .into_iter()
            .flatten()
            .filter(|name| rank(name).is_some())
            .collect();
        names.sort_by_key(rank);
        // A plan keeps the values that may be kept, and so has no need of these files.
        let files = files.off_the_record().unwrap_or(files);
        for name in names {
            let name = crate::load::join(folder, &name);
            let file = self.sources.read(files, &name, false);
            self.file(&name, file);
        }
    }

    fn argument(&mut self, argument: &'a VariableArgument) {
        match argument {
            VariableArgument::File { name, content } => {
                let file = self.sources.add(name, content, false);
                self.file(name, file);
            }
            VariableArgument::Assignment { name, text } => {
                self.given.insert(
                    name.clone(),
                    Given::Text {
                        text,
                        origin: "-var",
                    },
                );
                self.faults.extend(self.undeclared(name, None));
            }
        }
    }

    fn file(&mut self, name: &str, file: Outcome<u32>) {
        let parse = if name.ends_with(".json") {
            syntax::parse_json_values
        } else {
            syntax::parse_file
        };
        let body = file.and_then(|file| parse(file, self.sources.text(file)));
        let entries = body.and_then(|body| values_file::entries(body, &mut self.faults));
        let entries = self.faults.keep(entries);
        self.incomplete |= entries.is_none();
        for (name, value) in entries.into_iter().flatten() {
            self.faults.extend(
                self.undeclared(&name.text, Some(name.span))
                    .map(Fault::warning),
            );
            self.given.insert(name.text, Given::Value(value, name.span));
        }
    }

    fn undeclared(&self, name: &str, span: Option<Span>) -> Option<Fault> {
        let module = self.config.root();
        (!module.variables.contains_key(name) && !module.incomplete).then(|| {
            Fault::new(
                "undeclared_variable",
                span,
                format!("a value is given for {name:?}, but no such variable is declared"),
            )
            .help("Declare the variable, or remove the value.")
            .suggest(name, module.variables.keys().map(String::as_str))
        })
    }
}

fn resolve(name: &str, variable: &Variable, given: Option<&Given>) -> Outcome<Value> {
    let (span, origin) = match given {
        Some(Given::Value(_, span)) => (*span, String::new()),
        Some(Given::Text { origin, .. }) => (variable.header, format!(" from {origin}")),
        None => (variable.header, String::new()),
    };
    let invalid = |reason: &dyn std::fmt::Display| {
        Fault::new(
            "invalid_variable",
            span,
            format!("unsuitable value for var.{name}{origin}: {reason}"),
        )
    };
    let takes_text = variable
        .constraint
        .as_ref()
        .is_none_or(|constraint| constraint.ty.is_primitive());
    let value = match given {
        Some(Given::Value(value, _)) => value.clone().unwrap_or_else(eval::undecided),
        Some(Given::Text { text, .. }) if takes_text => Value::string(text),
        Some(Given::Text { text, .. }) => {
            let value =
                syntax::parse_expression(0, text).and_then(|expr| eval::constant(&expr, true));
            let help = r#"Write it as in a configuration, such as ["a", "b"], and keep the shell from removing the quotes."#;
            // Those faults point into the text, which is no file.
            value.map_err(|faults| {
                faults
                    .iter()
                    .map(|fault| invalid(&fault.message).help(help))
                    .collect::<Faults>()
            })?
        }
        None => {
            return variable
                .default
                .clone()
                .ok_or_else(|| missing(name, span).into());
        }
    };
    variable.accept(value).map_err(|why| invalid(&why).into())
}

fn missing(name: &str, span: Span) -> Fault {
    Fault::new("missing_variable", span, format!("var.{name} has no value")).help(format!(
        "Set it with -var {name}=…, TF_VAR_{name} or a .tfvars file, or give it a default."
    ))
}
