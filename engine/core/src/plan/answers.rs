//! Settles creates of unknown outcome with what a person said through `-link` or `-answer`.

use purlin_model::plan::Choice;
use purlin_model::provider::{Finding, Query};
use purlin_model::row::{Calls, Creation, Generation, Locator, Object, ResourceRow};
use purlin_model::{Address, Diagnostic, Value};

use super::Planner;
use crate::session::{Endpoint, Fallible, Fault};
use crate::{Answer, search};

/// An answer settles one generation: the first that would be asked about.
pub(super) async fn apply(
    planner: &Planner<'_>,
    address: &Address,
    row: &mut ResourceRow,
    declared: bool,
) -> Fallible<()> {
    let session = planner.session;
    let Some(answer) = planner.options.answers.get(address) else {
        return Ok(());
    };
    let stored = row.clone();
    let schema = session
        .stored_schema(address, &stored.current.origin)
        .await?;
    let mut in_order: Vec<&Generation> = stored.generations().collect();
    if !(declared && schema.traits.create_not_repeatable) {
        in_order.rotate_left(1);
    }
    for generation in in_order {
        if !generation.creation().is_some_and(Creation::is_in_doubt) {
            continue;
        }
        let stays = declared && generation.instance_id == stored.current.instance_id;
        let endpoint = session.stored_endpoint(address, generation).await?;
        match search::locate(&endpoint, &stored, generation).await {
            Ok(Finding::CannotTell) | Err(Fault::Failed(_)) => {}
            Ok(Finding::Found { .. }) if stays && !stored.chain.is_empty() => {}
            Ok(_) => continue,
            Err(Fault::Interrupted) => return Err(Fault::Interrupted),
        }
        let found = match answer {
            Answer::Link(id) => {
                let locator = Locator::ImportId(id.clone());
                Some(
                    link(&endpoint, &generation.declared.inputs, &locator)
                        .await?
                        .0,
                )
            }
            Answer::Choice(choice) if (*choice == Choice::Recreate) == stays => None,
            Answer::Choice(_) => return Err(wrong_choice(&endpoint, stays).into()),
        };
        let answered = row
            .generations_mut()
            .find(|g| g.instance_id == generation.instance_id);
        if let Some(creation) = answered.and_then(Generation::creation_mut) {
            creation.calls = Calls::Answered;
            creation.partial = found;
        }
        return Ok(());
    }
    let summary = format!("{address} has no open question to answer");
    let error = Diagnostic::error("invalid_answer", summary)
        .with_help("Run the command again without its -link or -answer.");
    Err(session.blame(address, error).into())
}

/// The object that an import id names, and the inputs that it was seen to have.
pub(super) async fn link(
    endpoint: &Endpoint<'_>,
    inputs: &Value,
    locator: &Locator,
) -> Fallible<(Object, Option<Value>)> {
    let query = Query {
        inputs,
        object: None,
        locator: Some(locator),
    };
    let problem = match endpoint.read(query).await? {
        Finding::Found {
            object,
            observed_inputs,
            ..
        } => return Ok((object, observed_inputs)),
        Finding::Absent => match locator {
            Locator::ImportId(id) => format!("no object has the id {id:?}"),
            Locator::Identity(_) => "no object has that identity".to_owned(),
        },
        Finding::CannotTell => "its provider cannot look objects up".to_owned(),
    };
    let summary = format!("cannot link {}: {problem}", endpoint.address);
    let error = Diagnostic::error("link_failed", summary)
        .with_help("Check the id. If the object does not exist, remove the import, or use -answer in place of -link.");
    Err(endpoint.error(error).into())
}

fn wrong_choice(endpoint: &Endpoint<'_>, stays: bool) -> Diagnostic {
    let (state, choice) = match stays {
        true => ("is still wanted", "recreate"),
        false => ("is being removed", "forget"),
    };
    let summary = format!("the object in question at {} {state}", endpoint.address);
    let help = format!("Answer {choice:?}, or give the object's id with -link.");
    endpoint.error(Diagnostic::error("invalid_answer", summary).with_help(help))
}
