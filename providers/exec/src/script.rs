//! The JSON that an `exec_resource` program reads and prints.

use std::path::Path;

use purlin_sdk::{Binding, Context, Data, Error, Mode, Result, Secrets, State, Value};
use serde_json::{Value as Json, json};

use crate::invocation::{Arguments, Invocation};
use crate::run::{Exit, run};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

pub struct Request<'a> {
    pub call: &'static str,
    pub inputs: &'a Value,
    pub old_inputs: Option<&'a Value>,
    pub state: Option<&'a State>,
    pub bindings: &'a [Binding],
}

pub struct Reply {
    exit: Exit,
    /// Such as `the answer of "./script" to read`.
    title: String,
    secrets: Secrets,
    is_sensitive: bool,
}

impl<'a> Request<'a> {
    pub fn new(call: &'static str, inputs: &'a Value) -> Self {
        Self {
            call,
            inputs,
            old_inputs: None,
            state: None,
            bindings: &[],
        }
    }

    pub async fn send(&self, cx: &Context, folder: &Path) -> Result<Reply> {
        let given: Vec<&Value> = [self.inputs]
            .into_iter()
            .chain(self.old_inputs)
            .chain(self.bindings.iter().map(|binding| &binding.data))
            .collect();
        let stored = self.state.map(|state| &state.attributes);
        // A read is not told of the bindings, one of which may have made the output sensitive.
        let is_sensitive = given.iter().any(|value| value.is_sensitive())
            || (self.call == "read" && stored.is_some_and(Value::is_sensitive));
        let secrets = Secrets::of(given.iter().copied().chain(stored));

        let program = Arguments::decode(&self.inputs["program"])?;
        let invocation = Invocation::new("program", &program, None);
        let stdin = format!("{}\n", self.to_json(cx)?).into_bytes();
        Ok(Reply {
            exit: run(cx, &invocation, folder, stdin, &secrets).await?,
            title: format!("the answer of {} to {}", invocation.name(), self.call),
            secrets: Secrets::of(given.into_iter().chain(stored.map(|stored| &stored["id"]))),
            is_sensitive,
        })
    }

    fn to_json(&self, cx: &Context) -> Result<Json> {
        let part =
            |whole: Option<&Value>, name| whole.map(|whole| whole[name].to_json()).transpose();
        let stored = self.state.map(|state| &state.attributes);
        let bindings = self
            .bindings
            .iter()
            .map(|binding| Ok(json!({"sid": binding.sid, "data": binding.data.to_json()?})));
        Ok(json!({
            "call": self.call,
            "stack": cx.subject.stack,
            "stage": cx.subject.stage,
            "address": cx.subject.address,
            "instance_id": cx.subject.instance_id,
            "idempotency_key": Some(&cx.attempt.idempotency_key).filter(|key| !key.is_empty()),
            "mode": match cx.subject.mode() {
                Mode::Unspecified => None,
                Mode::Live => Some("live"),
                Mode::Local => Some("local"),
            },
            "input": part(Some(self.inputs), "input").map_err(|error| error.at("input"))?,
            "old_input": part(self.old_inputs, "input")?,
            "id": part(stored, "id")?,
            "output": part(stored, "output")?,
            "bindings": bindings.collect::<Result<Json>>()?,
        }))
    }
}

impl Reply {
    /// Fails unless the program exited with status 0.
    pub fn success(mut self) -> Result<Self> {
        self.exit.failure.take().map_or(Ok(self), Err)
    }

    /// The result of a `reconcile` or `precreate`.
    pub fn change(self) -> Result<State> {
        let state = self.json().and_then(|json| self.state(&json));
        match (self.exit.failure, state) {
            (None, state) => state,
            (Some(failure), Ok(partial)) => Err(failure.partial(partial)),
            (Some(failure), Err(_)) => Err(failure),
        }
    }

    pub fn is_blank(&self) -> bool {
        self.text().trim_ascii().is_empty()
    }

    fn text(&self) -> &[u8] {
        let stdout = &self.exit.stdout;
        stdout.strip_prefix(BYTE_ORDER_MARK).unwrap_or(stdout)
    }

    pub fn json(&self) -> Result<Json> {
        match serde_json::from_slice(self.text()) {
            Ok(json @ Json::Object(_)) => Ok(json),
            Ok(_) => Err(self.unreadable("is not a JSON object")),
            Err(_) if self.is_blank() => Err(self.unreadable("is empty")),
            // A syntax error gives a position, and never quotes the text.
            Err(error) => Err(self.unreadable(&format!("is not JSON: {error}"))),
        }
    }

    pub fn flag(&self, json: &Json, name: &str) -> Result<bool> {
        let missing = || self.unreadable(&format!("needs \"{name}\" to be true or false"));
        json[name].as_bool().ok_or_else(missing)
    }

    pub fn state(&self, json: &Json) -> Result<State> {
        let id = json["id"].as_str().filter(|id| !id.is_empty());
        let id = id.ok_or_else(|| self.unreadable("needs \"id\" to be a non-empty string"))?;
        let id_is_secret = self.secrets.appear_in(id);
        let output = Value::from(json["output"].clone());
        Ok(State {
            attributes: Value::object([
                ("id", Value::from(id).sensitive_if(id_is_secret)),
                ("output", output.sensitive_if(self.is_sensitive)),
            ]),
            private: Vec::new(),
            physical_id: id.to_owned(),
            import_id: (!id_is_secret).then(|| id.to_owned()),
        })
    }

    /// The observed inputs, if a `read` reports an `input` that is not the `sent` one. An equal one
    /// is left out, since JSON has lost its type.
    pub fn other_input(&self, json: &Json, sent: &Value) -> Result<Option<Value>> {
        let Some(seen) = json.get("input").cloned().map(Value::from) else {
            return Ok(None);
        };
        let differs = seen != Value::from(sent.to_json()?);
        Ok(differs.then(|| Value::object([("input", seen.sensitive_if(self.is_sensitive))])))
    }

    /// The program may well have done its work, so this is no answer and not a failure.
    fn unreadable(&self, fault: &str) -> Error {
        Error::no_answer(format!("{} {fault}", self.title))
            .help("Print one JSON object on standard output, and all else on standard error.")
    }
}
