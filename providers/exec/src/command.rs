//! `exec_command`: a task that runs a program.

use std::path::PathBuf;

use purlin_sdk::{Attribute, Context, Operation, Result, Schema, Type, Value, async_trait};

use crate::invocation::{Invocation, arguments_attribute, environment_attribute};
use crate::mask::Secrets;
use crate::run::run;

/// Holds the stack's folder.
pub struct ExecCommand(pub PathBuf);

#[async_trait]
impl Operation for ExecCommand {
    fn schema(&self) -> Schema {
        let input = "Sent on standard input: a string as it is, and anything else as JSON.";
        Schema::new("Runs a program, and runs it again whenever an input changes.")
            .attribute("command", arguments_attribute())
            .attribute("environment", environment_attribute())
            .attribute("input", Attribute::optional(Type::DYNAMIC, input))
            .attribute(
                "stdout",
                Attribute::computed(Type::STRING, "What it printed."),
            )
    }

    fn validate(&self, inputs: &Value) -> Result<()> {
        Invocation::new(inputs, "command").validate()
    }

    async fn invoke(&self, cx: &Context, inputs: Value) -> Result<Value> {
        let input = &inputs["input"];
        let stdin = match input.as_str() {
            Some(text) => text.to_owned(),
            None if input.is_null() => String::new(),
            None => format!("{}\n", input.to_json().map_err(|error| error.at("input"))?),
        };
        let (invocation, secrets) = (Invocation::new(&inputs, "command"), Secrets::of([&inputs]));
        let exit = run(cx, &invocation, &self.0, stdin.into_bytes(), &secrets).await?;
        if let Some(failure) = exit.failure {
            return Err(failure);
        }
        let stdout = Value::from(String::from_utf8_lossy(&exit.stdout).as_ref());
        Ok(Value::object([(
            "stdout",
            stdout.sensitive_if(inputs.is_sensitive()),
        )]))
    }
}
