//! Plans one action that a person asks for. It is evaluated against the rows as they stand.

use purlin_model::plan::{Change, Entry, Goal, Work};
use purlin_model::{Address, BlockKind, Diagnostic, Diagnostics, Type, Value, nearest};

use super::Planner;
use super::walk::{Batch, Decision};
use crate::PlanOptions;
use crate::hooks::Prepared;
use crate::managed;
use crate::session::{Fallible, Session};

/// Refuses a request that names no action, or that asks for more than one call.
pub(super) fn check_request(
    session: &Session<'_>,
    options: &PlanOptions,
) -> Result<(), Diagnostic> {
    let steers = !(options.targets.is_empty()
        && options.excludes.is_empty()
        && options.replace.is_empty()
        && options.answers.is_empty())
        || options.force
        || options.adopt;
    let address = match (&options.invoke, options.goal == Goal::Invoke) {
        (None, false) => return Ok(()),
        (Some(address), true) if !steers => address,
        _ => {
            let summary = "-invoke plans one action, and takes no option that is about resources";
            return Err(Diagnostic::error("incompatible_options", summary)
                .with_help("Remove the other options."));
        }
    };
    let block = session.config.resource(&address.resource);
    let Some(block) = block.filter(|block| block.address.kind == BlockKind::Action) else {
        return Err(no_such_action(session, address));
    };
    match session.config.use_of_self(block) {
        None => Ok(()),
        Some(place) => {
            let summary = format!("{address} reads `self`, so it can run only as a hook");
            let help = "To call it on request, refer to the resource by its address.";
            Err(Diagnostic::error("invalid_reference", summary)
                .with_help(help)
                .at(place))
        }
    }
}

fn no_such_action(session: &Session<'_>, address: &Address) -> Diagnostic {
    let blocks = session
        .config
        .resources()
        .iter()
        .map(|block| &block.address);
    let actions = blocks.filter(|block| block.kind == BlockKind::Action);
    let actions = Vec::from_iter(actions.map(ToString::to_string));
    let text = address.to_string();
    let help = match nearest(&text, actions.iter().map(String::as_str))
        .filter(|near| **near != address.resource.to_string())
    {
        Some(near) => format!("Did you mean {near}?"),
        None => {
            "Name one instance of an action block, as action.TYPE.NAME with any key.".to_owned()
        }
    };
    Diagnostic::error(
        "unknown_address",
        format!("-invoke names {address}, which is not a declared action"),
    )
    .with_help(help)
}

pub(super) async fn action(
    planner: &Planner<'_>,
    batch: &Batch<'_>,
    address: &Address,
) -> Fallible<Decision> {
    let session = planner.session;
    let action = Prepared::declared(
        session,
        planner.blocks,
        address,
        &Value::null(Type::Dynamic),
    )?;
    if let Some(path) = action.inputs.unknown_paths().into_iter().next() {
        return Err(session
            .blame(address, not_known(address).with_path(path))
            .into());
    }
    batch.target.require_secrets(address)?;
    managed::refuse_linked_target(session, address, &action).await?;
    let value = action.invocation.inputs.clone();
    let change = Change {
        after: Some(value.clone()),
        secrets: action.inputs.secret_uses(),
        invocations: vec![action.invocation],
        ..Change::default()
    };
    let (origin, work) = (batch.target.origin.clone(), Work::Invoke(session.new_id()));
    let entry = planner.entry(address, origin, work, None, Some(change));
    Ok(Decision { entry, value })
}

/// The walk passes over an instance that does not exist, or whose provider is not known.
pub(super) fn require_entry(planner: &Planner<'_>, entries: &[Entry]) -> Result<(), Diagnostics> {
    let planned = |address: &&Address| entries.iter().any(|entry| entry.address == **address);
    let Some(address) = planner.options.invoke.as_ref().filter(|at| !planned(at)) else {
        return Ok(());
    };
    Err(match planner.session.evaluation.declares(address) {
        Some(false) => no_such_action(planner.session, address),
        _ => planner.session.blame(address, not_known(address)),
    }
    .into())
}

fn not_known(address: &Address) -> Diagnostic {
    Diagnostic::error("unknown_value", format!("{address} needs a value that is not known yet"))
        .with_help("An action reads resources from the state, so apply first. It cannot use timestamp() or uuid().")
}
