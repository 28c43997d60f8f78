//! Looks for an object of which a row holds no attributes.

use std::collections::BTreeSet;

use purlin_model::access::Role;
use purlin_model::object::{Locator, Object};
use purlin_model::plan::{Choice, Question};
use purlin_model::provider::{Finding, Query};
use purlin_model::question::Matter;
use purlin_model::row::{Generation, ResourceRow};
use purlin_model::schema::Traits;
use purlin_model::{Diagnostic, KnownValue, Value};

use crate::session::{Endpoint, Fallible, Fault, Session};

/// Whether enough of the inputs is known to search by.
pub(crate) fn can_search(traits: &Traits, inputs: &Value) -> bool {
    let is_known = |name: &String| inputs.attribute(name).is_some_and(Value::is_wholly_known);
    inputs.is_wholly_known()
        || (!traits.natural_key.is_empty() && traits.natural_key.iter().all(is_known))
}

/// Asks whether an object with these inputs, or this instance id, exists.
pub(crate) async fn probe(endpoint: &Endpoint<'_>, inputs: &Value) -> Fallible<Finding> {
    match endpoint.traits().unmarked {
        true => Ok(Finding::CannotTell),
        false if inputs.is_wholly_known() => read_by_inputs(endpoint, inputs).await,
        false => read_by_inputs(endpoint, &KnownValue::omitting_unknowns(inputs)).await,
    }
}

async fn read_by_inputs(endpoint: &Endpoint<'_>, inputs: &Value) -> Fallible<Finding> {
    let query = Query {
        inputs,
        object: None,
        locator: None,
    };
    endpoint.read(query).await
}

/// What to ask about a create that got no reply. Where objects bear no mark, a match is only
/// offered. It is not even that beside another generation, whose object it may well be.
pub(crate) async fn question(
    endpoint: &Endpoint<'_>,
    row: &ResourceRow,
    generation: &Generation,
    choice: Choice,
) -> Fallible<Question> {
    let searchable = endpoint.traits().unmarked && row.chain.is_empty() && !row.no_probe;
    let finding = match searchable {
        true => read_by_inputs(endpoint, &generation.declared.inputs).await,
        false => Ok(Finding::CannotTell),
    };
    let candidate = match finding {
        Ok(Finding::Found { object, .. }) => match object.locator {
            Some(Locator::ImportId(id)) => Some(id),
            _ => None,
        },
        Err(Fault::Interrupted) => return Err(Fault::Interrupted),
        // Many providers report a missing object as an error. The question stands either way.
        Ok(_) | Err(Fault::Failed(_)) => None,
    };
    Ok(Question {
        address: endpoint.address.clone(),
        matter: Matter::UnknownOutcome(generation.instance_id),
        choices: vec![choice],
        id: candidate,
        from_lockfile: false,
    })
}

/// Probes for an unfinished generation, unless the search could find the wrong object.
pub(crate) async fn locate(
    endpoint: &Endpoint<'_>,
    row: &ResourceRow,
    generation: &Generation,
) -> Fallible<Finding> {
    let creation = generation.creation();
    if row.no_probe || creation.is_some_and(|c| c.is_incomplete()) {
        return Ok(Finding::CannotTell);
    }
    let inputs = &generation.declared.inputs;
    let finding = probe(endpoint, inputs).await?;
    if matches!(finding, Finding::Found { owned: false, .. })
        && let Some(as_former) = under_former_addresses(endpoint, inputs, [generation]).await?
    {
        return Ok(as_former);
    }
    Ok(finding)
}

/// An object that an unfinished create made before its row moved is marked with a former address.
pub(crate) async fn under_former_addresses<'g>(
    endpoint: &Endpoint<'_>,
    inputs: &Value,
    generations: impl IntoIterator<Item = &'g Generation>,
) -> Fallible<Option<Finding>> {
    let creations = generations.into_iter().filter_map(Generation::creation);
    for former in BTreeSet::from_iter(creations.flat_map(|c| &c.former_addresses)) {
        let finding = probe(&endpoint.under(former), inputs).await?;
        if matches!(finding, Finding::Found { owned: true, .. }) {
            return Ok(Some(finding));
        }
    }
    Ok(None)
}

/// The refusal of an `object` that a search by `inputs` found.
pub(crate) async fn owned_by_someone_else(
    session: &Session<'_>,
    endpoint: &Endpoint<'_>,
    object: &Object,
    inputs: &Value,
) -> Fault {
    let holders = match endpoint.target.origin.identity(object) {
        Some(identity) => session.holders(&identity).await,
        None => Ok(Vec::new()),
    };
    let holder = match holders {
        Ok(all) => all.into_iter().find(|other| other.stage != *session.stage),
        Err(error) => return error.into(),
    };
    let id = object.public_id(inputs).map(|id| format!(" ({id})"));
    let described = format!(
        "the object that {} describes{}",
        endpoint.address,
        id.unwrap_or_default()
    );
    let summary = match &holder {
        Some(it) if session.context.actor.may(Role::Viewer, Some(&it.stage)) => {
            format!("{described} belongs to {} in {}", it.address, it.stage)
        }
        Some(_) => format!("{described} belongs to another stage"),
        None => format!("{described} already exists, and is not marked as its own"),
    };
    let help = match holder {
        _ if crate::is_test_stage(session.stage) => format!(
            "A test never adopts, so give it names of its own. Here terraform.workspace is {:?}, \
             which `purlin test -stage=NAME` changes.",
            session.stage.stage
        ),
        Some(_) => {
            "Give each stage objects of its own, as with terraform.workspace in their names. \
             To hand this one over, run `purlin state rm` there, and then use -adopt here."
                .to_owned()
        }
        None => "To take it over, use -adopt or lifecycle { adopt = true }. Otherwise describe a \
             different object."
            .to_owned(),
    };
    let error = Diagnostic::error("owned_by_someone_else", summary).with_help(help);
    endpoint.error(error).into()
}
