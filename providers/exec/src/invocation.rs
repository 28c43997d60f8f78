//! A program to run: an argument list, and the `environment` input.

use std::io;
use std::path::Path;

use purlin_sdk::{Attribute, Error, Path as InputPath, Result, Type, Value, handshake};
use tokio::process::Command;

pub struct Invocation<'a> {
    inputs: &'a Value,
    /// The input that holds the argument list.
    input: &'static str,
}

pub fn arguments_attribute() -> Attribute {
    let description = "The program and its arguments, run in the stack's folder without a shell.";
    Attribute::required(Type::list(Type::STRING), description)
}

pub fn environment_attribute() -> Attribute {
    let description = "Variables to add to the environment. A null value removes one.";
    Attribute::optional(Type::map(Type::STRING), description)
}

impl<'a> Invocation<'a> {
    pub fn new(inputs: &'a Value, input: &'static str) -> Self {
        Self { inputs, input }
    }

    pub fn validate(&self) -> Result<()> {
        let (input, list) = (self.input, &self.inputs[self.input]);
        let is_empty = |list: &[Value]| list.first().is_none_or(|name| name.as_str() == Some(""));
        if list.is_null() || list.as_list().is_some_and(is_empty) {
            return Err(
                Error::new("invalid_command", format!("`{input}` names no program"))
                    .at(input)
                    .help("Write it like [\"./script.sh\", \"argument\"]."),
            );
        }
        let holds_nul = |value: &Value| value.as_str().is_some_and(|text| text.contains('\0'));
        let is_unfit = |argument: &Value| argument.is_null() || holds_nul(argument);
        if let Some(index) = list.as_list().unwrap_or_default().iter().position(is_unfit) {
            let summary = format!("`{input}[{index}]` is null or holds a NUL character");
            return Err(
                Error::new("invalid_command", summary).at(InputPath::from(input).index(index))
            );
        }
        self.validate_environment(
            |name| !name.is_empty() && !name.contains(['=', '\0']),
            "is empty, or holds `=` or a NUL character",
        )?;
        if self.environment().any(|(_, value)| holds_nul(value)) {
            let summary = "a value in `environment` holds a NUL character";
            return Err(Error::new("invalid_environment", summary).at("environment"));
        }
        Ok(())
    }

    pub fn validate_environment(&self, is_fit: fn(&str) -> bool, fault: &str) -> Result<()> {
        let Some((name, value)) = self.environment().find(|(name, _)| !is_fit(name)) else {
            return Ok(());
        };
        let name = Value::from(name.as_str()).sensitive_if(value.is_sensitive());
        let summary = format!("the variable name {name:?} {fault}");
        Err(Error::new("invalid_environment", summary).at("environment"))
    }

    fn environment(&self) -> impl Iterator<Item = (&'a String, &'a Value)> {
        self.inputs["environment"].as_object().into_iter().flatten()
    }

    pub fn arguments(&self) -> impl Iterator<Item = &'a str> {
        let list = self.inputs[self.input].as_list().unwrap_or_default();
        list.iter().filter_map(Value::as_str)
    }

    /// The program, for messages.
    pub fn name(&self) -> String {
        let program = self.inputs[self.input].as_list().and_then(<[Value]>::first);
        format!("{:?}", program.unwrap_or(&Value::NULL))
    }

    /// A command that runs `wrapper`, if any, followed by the arguments.
    pub fn command(&self, folder: &Path, wrapper: &[&'a str]) -> Command {
        let mut arguments = wrapper.iter().copied().chain(self.arguments());
        let mut command = Command::new(arguments.next().unwrap_or_default());
        command.args(arguments).current_dir(folder);
        // The program is no provider, and may itself run one.
        command
            .env_remove(handshake::SOCKET_VARIABLE)
            .env_remove(handshake::SOURCE_VARIABLE)
            .env_remove(handshake::VERSIONS_VARIABLE);
        for (name, value) in self.environment() {
            match value.as_str() {
                Some(text) => command.env(name, text),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub fn cannot_start(&self, cause: io::Error) -> Error {
        Error::new(
            "cannot_start",
            format!("cannot start {}: {cause}", self.name()),
        )
        .at(self.input)
        .help("Check that it exists and is executable. One in the stack's folder needs `./`.")
    }
}
