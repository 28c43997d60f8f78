//! Brings a stored row up to date with its provider and its real object, before anything is decided.

use purlin_model::object::{Locator, Object};
use purlin_model::plan::{Choice, Drift, Question};
use purlin_model::provider::{Finding, Query};
use purlin_model::row::{Calls, Creation, Generation, Origin, Progress, ResourceRow};
use purlin_model::{Address, Diagnostic, Diagnostics, Value};

use super::decide::seen_value;
use super::{Planner, answers};
use crate::session::{Endpoint, Fallible, Fault, Session, Target};
use crate::{Answer, search};

pub(super) struct Observed {
    pub row: ResourceRow,
    pub sighting: Sighting,
}

/// What looking for the current generation's object showed.
pub(crate) enum Sighting {
    /// Nothing new, or nobody looked.
    AsRecorded,
    /// Its attributes have changed, or it no longer matches its inputs and matches these.
    Drifted {
        inputs: Option<Value>,
    },
    /// It existed, and is gone. The row now holds a create that has not begun.
    Gone {
        last_seen: Value,
    },
    /// The create never finished, and an object without our mark is in its place.
    Unmarked(Object),
    /// The block now names another provider, type or mode, so the object cannot be compared.
    Elsewhere,
    InDoubt(Question),
    /// A person has named an object for the address, so the recorded one was not read.
    Relinked(Locator),
}

impl Observed {
    pub fn drift(&self, stored: &ResourceRow) -> Option<Box<Drift>> {
        let seen = match &self.sighting {
            Sighting::Drifted { inputs } => Some(seen_value(&self.row, inputs.as_ref())),
            Sighting::Gone { .. } => None,
            _ => return None,
        };
        // A newer provider may call sensitive what an older one did not.
        let recorded =
            (seen.iter()).fold(stored.current.value(), |was, now| was.with_marks_from(now));
        Some(Box::new(Drift { recorded, seen }))
    }
}

pub(super) async fn observe(
    planner: &Planner<'_>,
    address: &Address,
    target: &Target,
    stored: &ResourceRow,
) -> Fallible<Observed> {
    let session = planner.session;
    let mut row = upgrade(session, address, stored).await?;
    let reach = |row: &ResourceRow| {
        session.endpoint(target.clone(), address, Some(row.current.instance_id))
    };
    // A rename never deletes, so one that changes the type converts the object or fails.
    if row.owes_update && !same_type(&row.current.origin, &target.origin) {
        convert(&reach(&row)?, &mut row.current, false).await?;
        row.current.origin = Origin::clone(&target.origin);
    }
    let unused = answers::settle_doubt(planner, address, &mut row, true).await?;
    let was_deleting = target.schema.traits.abandons_failed_work && call_off(&mut row);
    let linked_id = row.current.object().and_then(Object::id);
    let sighting = match unused {
        Some(Answer::Link(id)) => {
            let mut seen = row.clone();
            let own = match linked_id == Some(id) {
                true => Some(sight(session, &reach(&row)?, &mut seen, false).await?),
                false => None,
            };
            match own {
                Some(own @ (Sighting::AsRecorded | Sighting::Drifted { .. })) => {
                    row = seen;
                    own
                }
                // The same text may name nothing now, or an object in another account.
                _ => Sighting::Relinked(Locator::ImportId(id.clone())),
            }
        }
        // An answer is about the object as it is now.
        _ => {
            let trusts_row = !planner.reading.covers(address) && !was_deleting && unused.is_none();
            sight(session, &reach(&row)?, &mut row, trusts_row).await?
        }
    };
    if unused.is_some() && !matches!(sighting, Sighting::Gone { .. }) {
        answers::refuse_choice(planner, address)?;
    }
    Ok(Observed { row, sighting })
}

/// Takes back a replacement that made nothing, or a delete, and says whether it was a delete.
fn call_off(row: &mut ResourceRow) -> bool {
    row.call_off_replacement();
    let Progress::Deleting { object, .. } = row.current.progress.clone() else {
        return false;
    };
    let updated = false;
    row.current.progress = Progress::Ready { object, updated };
    true
}

async fn sight(
    session: &Session<'_>,
    endpoint: &Endpoint<'_>,
    row: &mut ResourceRow,
    trusts_row: bool,
) -> Fallible<Sighting> {
    let (stored, declared) = (&row.current.origin, &endpoint.target.origin);
    let comparable =
        same_type(stored, declared) && stored.effective_mode() == declared.effective_mode();
    // Other provider settings may reach another account, where this row's object is not.
    let (was, now) = (&stored.provider, &declared.provider);
    let (forgotten, differs) = (was.config.is_null(), !was.config.same_as(&now.config));
    let rerouted = was.address != now.address && (forgotten || differs);
    let reconfigured = rerouted || (differs && !forgotten);
    let attempted = row
        .current
        .creation()
        .is_some_and(|c| c.calls != Calls::None);
    match row.current.object() {
        _ if !comparable => Ok(Sighting::Elsewhere),
        None if rerouted && attempted => Ok(Sighting::Elsewhere),
        Some(_) if trusts_row && !rerouted => Ok(Sighting::AsRecorded),
        Some(_) if reconfigured => {
            refresh_in_both_places(session, endpoint, &mut row.current).await
        }
        Some(_) => refresh(endpoint, &mut row.current).await,
        None => recover(session, endpoint, row).await,
    }
}

fn same_type(a: &Origin, b: &Origin) -> bool {
    a.provider.source == b.provider.source && a.type_name == b.type_name
}

/// Restates every generation in its type's present schema and name.
pub(super) async fn upgrade(
    session: &Session<'_>,
    address: &Address,
    stored: &ResourceRow,
) -> Fallible<ResourceRow> {
    let mut row = stored.clone();
    for generation in row.generations_mut() {
        let origin = &generation.origin;
        let schema = session.stored_schema(address, origin).await?;
        if origin.schema_version > schema.version {
            let summary = format!(
                "{address} was written by version {} of provider {}, with a newer schema",
                origin.provider.version, origin.provider.source
            );
            let error = Diagnostic::error("provider_too_old", summary)
                .with_help("Install that version of the provider, or a later one.");
            return Err(session.blame(address, error).into());
        }
        if origin.schema_version < schema.version {
            convert(
                &session.stored_endpoint(address, generation).await?,
                generation,
                true,
            )
            .await?;
        }
        session.require_fit(address, &schema, generation)?;
        generation.origin.schema_version = schema.version;
        generation.origin.dynamic_parts = schema.traits.dynamic_parts.clone();
        if *generation.origin.type_name != schema.name {
            generation.origin.type_name = schema.name.as_str().into();
        }
    }
    Ok(row)
}

async fn convert(
    endpoint: &Endpoint<'_>,
    generation: &mut Generation,
    same_type: bool,
) -> Fallible<()> {
    let (from, object) = (generation.origin.clone(), generation.object().cloned());
    let convert = |inputs| endpoint.convert(&from, inputs, object.as_ref(), same_type);
    let stored = generation.clone();
    let (inputs, converted) = convert(&stored.declared.inputs).await?;
    generation.declared.inputs = inputs;
    if let (
        Some(old),
        Progress::Updating {
            prior: Some(prior), ..
        },
    ) = (stored.prior(), &mut generation.progress)
    {
        prior.inputs = convert(&old.inputs).await?.0;
    }
    if let Some(converted) = converted {
        generation.set_object(converted);
    }
    Ok(())
}

/// Reads an object that the generation has attributes of. A failure to read is never "gone".
pub(crate) async fn refresh(
    endpoint: &Endpoint<'_>,
    generation: &mut Generation,
) -> Fallible<Sighting> {
    let query = Query {
        inputs: &generation.declared.inputs,
        object: generation.object(),
        locator: None,
    };
    Ok(match endpoint.read(query).await? {
        Finding::CannotTell => Sighting::AsRecorded,
        Finding::Absent => {
            let last_seen = generation.value();
            generation.progress = Progress::Creating(Creation::default());
            generation.tainted = false;
            Sighting::Gone { last_seen }
        }
        Finding::Found {
            object,
            observed_inputs,
            ..
        } => {
            let inputs = observed_inputs.filter(|seen| !seen.same_as(&generation.declared.inputs));
            let recorded = generation.object().map(|object| &object.attributes);
            let drifted =
                inputs.is_some() || !recorded.is_some_and(|r| r.same_as(&object.attributes));
            // A provider that sees only the object cannot know what was sensitive about it.
            let attributes = match recorded {
                Some(recorded) => object.attributes.with_marks_from(recorded),
                None => object.attributes.clone().into(),
            };
            generation.set_object(Object {
                attributes: purlin_model::KnownValue::omitting_unknowns(&attributes),
                ..object
            });
            match drifted {
                true => Sighting::Drifted { inputs },
                false => Sighting::AsRecorded,
            }
        }
    })
}

/// Reads an object through new provider settings. If they do not lead to it, the old ones say
/// whether it is gone or only out of their reach.
async fn refresh_in_both_places(
    session: &Session<'_>,
    endpoint: &Endpoint<'_>,
    generation: &mut Generation,
) -> Fallible<Sighting> {
    let (address, recorded) = (endpoint.address, generation.clone());
    let sighting = refresh(endpoint, generation).await?;
    let is_another =
        matches!((recorded.identity(), generation.identity()), (Some(a), Some(b)) if a != b);
    if !is_another && !matches!(sighting, Sighting::Gone { .. }) {
        return Ok(sighting);
    }
    let exists_through = async |former: Result<Endpoint<'_>, Diagnostics>| -> Fallible<bool> {
        let seen = refresh(&former?, &mut recorded.clone()).await?;
        Ok(!matches!(seen, Sighting::Gone { .. }))
    };
    let provider = &recorded.origin.provider.address;
    if *provider != endpoint.target.origin.provider.address {
        if !exists_through(session.stored_endpoint(address, &recorded).await).await? {
            return Ok(sighting);
        }
        *generation = recorded;
        return Ok(Sighting::Elsewhere);
    }
    // The old settings may well have stopped working, which is no reason to refuse the new.
    match exists_through(session.remembered_endpoint(address, &recorded).await).await {
        Err(Fault::Interrupted) => Err(Fault::Interrupted),
        Ok(false) | Err(Fault::Failed(_)) => Ok(sighting),
        Ok(true) => {
            let summary = format!("the new settings of provider {provider} do not reach {address}");
            let error = Diagnostic::error("provider_moved", summary)
                .with_detail("Its object still exists under the old settings, and would be lost.")
                .with_help(
                    "Undo the change, and put the new settings in a provider block with an alias. \
                     To leave the object behind, use `purlin state rm`.",
                );
            Err(endpoint.error(error).into())
        }
    }
}

/// Finds out what an interrupted create left behind.
async fn recover(
    session: &Session<'_>,
    endpoint: &Endpoint<'_>,
    row: &mut ResourceRow,
) -> Fallible<Sighting> {
    let risky = endpoint.traits().create_not_repeatable
        && row.current.creation().is_some_and(Creation::is_in_doubt);
    // A search by inputs may find an old generation's object, so a replacement is searched for
    // only when it must be, and only absence counts.
    let replacing = !row.chain.is_empty();
    if replacing && !risky {
        return Ok(Sighting::AsRecorded);
    }
    let finding = match search::locate(endpoint, row, &row.current).await {
        Ok(finding) => finding,
        Err(Fault::Interrupted) => return Err(Fault::Interrupted),
        Err(Fault::Failed(errors)) => {
            let summary = format!("could not check whether {} was created", endpoint.address);
            let cause = errors.first_error().map(|e| e.summary.clone());
            let warning = Diagnostic::warning("probe_failed", summary);
            session.report(endpoint.error(warning.with_detail(cause.unwrap_or_default())));
            Finding::CannotTell
        }
    };
    match (finding, row.current.creation_mut()) {
        (Finding::Absent, Some(creation)) => creation.calls = Calls::None,
        (Finding::Found { object, owned, .. }, Some(creation)) if !replacing => match owned {
            true => creation.partial = Some(object),
            false => return Ok(Sighting::Unmarked(object)),
        },
        _ if risky => {
            let question = search::question(endpoint, row, &row.current, Choice::Recreate);
            return Ok(Sighting::InDoubt(question.await?));
        }
        _ => {}
    }
    Ok(Sighting::AsRecorded)
}
