//! `exec_resource`: any script as a provider.

use std::path::PathBuf;

use purlin_sdk::{
    Block, Change, Context, Data, Delete, Deletion, Diff, Error, Finding, Found, Lifecycle,
    Precreate, Read, Reconcile, Resource, Result, Schema, State, Value, Verdict, resource,
};

use crate::invocation::Arguments;
use crate::script::Request;

/// An object that a program of your own makes, changes and deletes.
#[derive(Block)]
struct Inputs {
    /// The program and its arguments, run in the stack's folder without a shell.
    program: Arguments,
    /// Any value, for the program.
    input: Value,
    /// Any value.
    #[purlin(replace)]
    triggers_replace: Value,
    /// The optional calls that the program answers: "read" for drift and adoption, and "precreate"
    /// for cycles. Without "read", an id given with `-link` is taken unchecked.
    calls: Option<Vec<String>>,
    /// Replace by deleting the old object before creating the new one.
    delete_first: Option<bool>,
}

#[derive(Block)]
struct Attributes {
    /// Equal ids mean one object among those of every `exec_resource`, so include its kind and
    /// account. An update must keep it.
    #[purlin(stable)]
    id: String,
    /// What the program returned.
    output: Value,
}

/// Holds the stack's folder.
pub struct ExecResource(pub PathBuf);

/// The program is handed values as they are, unknowns and all. The calls are declared for the
/// whole type, while `calls` is per resource: `read` and `diff` narrow them down.
#[resource]
impl Resource for ExecResource {
    type Inputs = Value;
    type Attributes = Value;

    fn schema(&self) -> Schema {
        Schema::of::<Inputs, Attributes>()
    }

    fn lifecycle(&self) -> Lifecycle {
        Lifecycle {
            diff_creates: true,
            ..Lifecycle::default()
        }
    }

    fn validate(&self, inputs: &Value) -> Result<()> {
        Inputs::check(inputs)?;
        let is_call = |call: &Value| {
            matches!(
                call.as_str(),
                Some("read" | "precreate" | "reconcile" | "delete")
            )
        };
        let calls = inputs["calls"].as_list().unwrap_or_default();
        match calls.iter().find(|call| call.is_known() && !is_call(call)) {
            Some(call) => Err(
                Error::new("invalid_value", format!("there is no call {call:?}"))
                    .at("calls")
                    .help("`calls` may hold \"read\" and \"precreate\"."),
            ),
            None => Ok(()),
        }
    }

    async fn read(&self, cx: &Context, call: Read) -> Result<Finding> {
        if !answers(&call.inputs, "read") {
            // Nothing can check an id that a person gives, so it is taken at their word.
            let Some(id) = call.import_id.filter(|id| !id.is_empty()) else {
                return Ok(Finding::CannotTell);
            };
            let summary = "this id is taken unchecked, since `calls` lacks \"read\": if it is \
                           mistyped, nothing tracks the real object";
            cx.warn("link_unchecked", summary).await;
            return Ok(Finding::Owned(unchecked(id)));
        }
        let linked = call
            .import_id
            .map(|id| State::new(Value::object([("id", id.into())])));
        let request = Request {
            state: linked.as_ref().or(call.state.as_ref()),
            ..Request::new("read", &call.inputs)
        };
        let reply = match request.send(cx, &self.0).await {
            Err(error) if call.state.is_some() => return Err(as_last_applied(error)),
            reply => reply?.success()?,
        };
        let json = reply.json()?;
        if !reply.flag(&json, "found")? {
            return Ok(Finding::Absent);
        }
        let found = Found {
            state: reply.state(&json)?,
            observed_inputs: reply.other_input(&json, &call.inputs["input"])?,
        };
        if let Some(change) = call.state.and_then(|was| change_of_id(&was, &found.state)) {
            cx.warn("id_changed", format!("a read {change}")).await;
        }
        Ok(match reply.flag(&json, "owned")? {
            true => Finding::Owned(found),
            false => Finding::Unowned(found),
        })
    }

    async fn diff(&self, _: &Context, call: Diff) -> Result<Change> {
        let (inputs, delete_first) = (&call.inputs, &call.inputs["delete_first"]);
        let mut change = Change {
            // Until it is known, plan for the more severe order.
            delete_first: Some(delete_first.as_bool().unwrap_or(!delete_first.is_known())),
            cannot_precreate: !can_precreate(inputs),
            ..Change::default()
        };
        let Some(old) = &call.old_inputs else {
            return Ok(change);
        };
        let triggers = &inputs["triggers_replace"];
        if *triggers != old["triggers_replace"] {
            change.replace_paths.push("triggers_replace".into());
            change.verdict = match triggers.is_known() {
                true => Verdict::Replace,
                false => Verdict::Update,
            };
        } else if inputs != old
            || call.bindings != call.old_bindings
            || (inputs.is_sensitive() && !old.is_sensitive())
        {
            change.verdict = Verdict::Update;
        }
        // Otherwise it has no opinion: only the program knows what a drifted output means.
        Ok(change)
    }

    async fn precreate(&self, cx: &Context, call: Precreate) -> Result<State> {
        if !can_precreate(&call.inputs) {
            let summary = "a cycle needs a known `program`, and \"precreate\" in `calls`";
            return Err(Error::new("cannot_precreate", summary).at("calls"));
        }
        let request = Request {
            bindings: &call.bindings,
            ..Request::new("precreate", &call.inputs)
        };
        request.send(cx, &self.0).await?.change()
    }

    async fn reconcile(&self, cx: &Context, call: Reconcile) -> Result<State> {
        let request = Request {
            old_inputs: call.old_inputs.as_ref(),
            state: call.state.as_ref(),
            bindings: &call.bindings,
            ..Request::new("reconcile", &call.inputs)
        };
        let result = request.send(cx, &self.0).await?.change();
        let made = result.as_ref().map_or_else(Error::partial_state, Some);
        let updated = call.state.as_ref().filter(|_| call.old_inputs.is_some());
        let Some(change) = updated
            .zip(made)
            .and_then(|(was, now)| change_of_id(was, now))
        else {
            return result;
        };
        // The old object is not deleted: the program may have renamed it, or find it by other means.
        let summary = format!("an update {change}");
        if result.is_err() {
            cx.warn("id_changed", &summary).await;
        }
        let help = "If the old object still exists, delete it by hand. Put whatever decides the id \
                    in `triggers_replace`, so that a change replaces the object.";
        Err(Error::new("id_changed", summary)
            .help(help)
            .partial(result?))
    }

    async fn delete(&self, cx: &Context, call: Delete) -> Result<Deletion> {
        let request = Request {
            state: call.state.as_ref(),
            ..Request::new("delete", &call.inputs)
        };
        let reply = request.send(cx, &self.0).await.map_err(as_last_applied)?;
        let reply = reply.success()?;
        if reply.is_blank() {
            return Ok(Deletion::Done);
        }
        let json = reply.json()?;
        let in_progress = !json["in_progress"].is_null() && reply.flag(&json, "in_progress")?;
        Ok(if in_progress {
            Deletion::InProgress
        } else {
            Deletion::Done
        })
    }
}

fn change_of_id(was: &State, now: &State) -> Option<String> {
    let (old, new) = (&was.attributes["id"], &now.attributes["id"]);
    (was.physical_id != now.physical_id)
        .then(|| format!("returned the id {new:?}, so nothing tracks {old:?} any more"))
}

/// For a call that runs the stored `program`, which need not be the one in the block.
fn as_last_applied(error: Error) -> Error {
    if error.code() != "cannot_start" {
        return error;
    }
    Error::new("cannot_start", error.to_string())
        .detail("This is the program that was last applied, whatever the block says now.")
        .help(
            "Put it back, or if the block names another, first run `purlin apply -refresh=false`.",
        )
}

fn unchecked(id: String) -> Found {
    let attributes = Value::object([("id", id.as_str().into()), ("output", Value::NULL)]);
    Found {
        state: State {
            physical_id: id.clone(),
            import_id: Some(id),
            ..State::new(attributes)
        },
        observed_inputs: None,
    }
}

fn answers(inputs: &Value, call: &str) -> bool {
    let calls = inputs["calls"].as_list().unwrap_or_default();
    calls.iter().any(|listed| listed.as_str() == Some(call))
}

fn can_precreate(inputs: &Value) -> bool {
    answers(inputs, "precreate") && inputs["program"].is_known()
}
