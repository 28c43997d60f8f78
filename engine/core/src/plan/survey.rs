//! `drift`: walks the configuration as a plan does, and only reports what it sees.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use purlin_model::object::overlay;
use purlin_model::observation::{DriftStatus, Observation};
use purlin_model::plan::{Rewrite, Work};
use purlin_model::provider::{Finding, Query};
use purlin_model::row::{Generation, Origin, ResourceRow, Row};
use purlin_model::{Address, BlockKind, Diagnostic, Diagnostics, Path, Value};

use super::differences::{self, Nulls};
use super::resource::Resource;
use super::walk::{Batch, Decision, Walked};
use super::{Planner, imports, invocation, linking, observe, questions, removals, walk_then};
use crate::session::{Fallible, Fault, name_some};
use crate::wanted::Wanted;
use crate::{Context, PlanRequest, Source, search};

/// Compares every selected resource with its declaration, in address order. Writes nothing.
pub async fn survey(
    context: &Context,
    source: Source<'_>,
    request: PlanRequest,
) -> Result<Vec<Observation>, Diagnostics> {
    let findings = Findings::default();
    let conclude =
        async |planner: &Planner<'_>, walked, _| findings.complete(planner, &walked).await;
    walk_then(context, source, &request, Some(&findings), conclude, |_| ())
        .await
        .0
}

#[derive(Default)]
pub(super) struct Findings {
    observations: RefCell<BTreeMap<Address, Observation>>,
    /// Where an object differs from its block only because the block has changed.
    as_applied: RefCell<BTreeSet<Address>>,
}

/// What was seen at one address, and the value to show its dependents if that is not the row's.
struct Seen {
    status: DriftStatus,
    id: Option<String>,
    value: Option<Value>,
}

/// The members of a cycle are compared with what each last knew of the others.
pub(super) fn publish_rows(planner: &Planner<'_>, batches: &[Batch<'_>]) {
    for address in batches.iter().flat_map(|batch| &batch.addresses) {
        if let Some(value) = planner.row(address).and_then(Row::finished_value) {
            planner.session.publish(address, value);
        }
    }
}

impl Findings {
    pub async fn visit(
        &self,
        planner: &Planner<'_>,
        batch: &Batch<'_>,
        address: &Address,
    ) -> Fallible<Decision> {
        let origin = &batch.target.origin;
        let seen = match address.resource.kind {
            BlockKind::Resource => Some(look(&Resource::unobserved(planner, batch, address)).await),
            BlockKind::Data => match invocation::data(planner, batch, address, false).await {
                Ok(decision) => return Ok(decision),
                Err(fault) => Some(Err(fault)),
            },
            BlockKind::Task | BlockKind::Ephemeral | BlockKind::Action => None,
        };
        let value = match seen {
            Some(seen) => self.record(planner, address, origin, seen)?,
            None => None,
        };
        let value = value.or_else(|| planner.row(address)?.finished_value());
        Ok(Decision {
            entry: planner.entry(address, origin.clone(), Work::Keep(Rewrite::No), None, None),
            value: value
                .unwrap_or_else(|| Value::unknown(batch.block.schema.schema.implied_type())),
        })
    }

    /// Adds the orphans, and the rows of blocks that could not be evaluated.
    async fn complete(
        &self,
        planner: &Planner<'_>,
        walked: &Walked,
    ) -> Result<Vec<Observation>, Diagnostics> {
        let is_unvisited = |address: &&Address| {
            walked.deferred.contains(&address.resource) && planner.selection.covers(address)
        };
        let unvisited = Vec::from_iter(planner.rows.keys().filter(is_unvisited).cloned());
        let look_by_row = async |address: &Address| {
            if let Some(row) = planner.resource_row(address) {
                let seen = compare(planner, address, row, None).await;
                self.record(planner, address, &row.current.origin, seen)?;
            }
            Ok(())
        };
        planner.each(&unvisited, look_by_row).await?;

        let mut found = self.observations.take();
        // A pass that followed a rename to nowhere leaves observations behind.
        found.retain(|address, _| {
            walked.declared.contains(address) || unvisited.binary_search(address).is_ok()
        });
        for address in removals::addresses(planner, walked) {
            let (provider, type_name, id) = match planner.restoration.link(&address) {
                Some(link) => (&link.provider, &link.type_name, Some(link.id.clone())),
                None => match &planner.rows[&address] {
                    Row::Task(_) => continue,
                    row @ Row::Resource(resource) => {
                        let origin = &resource.current.origin;
                        (
                            &origin.provider.source,
                            &origin.type_name,
                            questions::public_id(row),
                        )
                    }
                },
            };
            let orphan = Observation {
                address: address.clone(),
                provider: provider.clone(),
                type_name: type_name.clone(),
                status: DriftStatus::Orphan,
                id,
            };
            found.insert(address, orphan);
        }
        let as_applied = self.as_applied.take();
        if !as_applied.is_empty() {
            let summary = format!(
                "the configuration has changed, and not the objects, of {}",
                name_some(as_applied)
            );
            planner.session.report(Diagnostic::warning("configuration_changed", summary).with_help(
                "Give the variables of the last apply, or apply. `drift -repair` has nothing to undo there.",
            ));
        }
        Ok(found.into_values().collect())
    }

    fn record(
        &self,
        planner: &Planner<'_>,
        address: &Address,
        origin: &Origin,
        seen: Fallible<Seen>,
    ) -> Fallible<Option<Value>> {
        let Seen { status, id, value } = match seen {
            Ok(seen) => seen,
            Err(Fault::Interrupted) => return Err(Fault::Interrupted),
            Err(Fault::Failed(errors)) => Seen::of(DriftStatus::Error(errors), None),
        };
        let observation = Observation {
            address: address.clone(),
            provider: origin.provider.source.clone(),
            type_name: origin.type_name.clone(),
            status,
            id: id.or_else(|| questions::public_id(planner.row(address)?)),
        };
        self.observations
            .borrow_mut()
            .insert(address.clone(), observation);
        Ok(value)
    }
}

impl Seen {
    fn of(status: DriftStatus, id: Option<String>) -> Self {
        let value = None;
        Self { status, id, value }
    }
}

async fn look(resource: &Resource<'_>) -> Fallible<Seen> {
    let Resource {
        planner, address, ..
    } = resource;
    let wanted = resource.wanted()?;
    let row = planner.resource_row(address);
    if let Some(row) = row.filter(|row| row.generations().any(|g| g.object().is_some())) {
        let wanted = resource.pinned(&wanted).await?;
        return compare(planner, address, row, Some((resource, &wanted))).await;
    }
    let endpoint =
        resource.endpoint(row.map_or(resource.next_id, |row| row.current.instance_id))?;
    let inputs = &wanted.inputs;
    let object = if let Some(locator) = imports::locator(planner, address) {
        Some(linking::require(&endpoint, inputs, &locator).await?.0)
    } else if let Some(link) = planner.restoration.link(address) {
        match resource.find_listed(link, inputs).await? {
            Some((object, _)) => Some(object),
            None => return Ok(Seen::of(DriftStatus::Gone, Some(link.id.clone()))),
        }
    } else if search::can_search(endpoint.traits(), inputs)
        && !planner.renames.was_vacated(address, planner.rows)
        && let Finding::Found { object, .. } = search::probe(&endpoint, inputs).await?
    {
        Some(object)
    } else {
        None
    };
    let mut unlinked = resource
        .settings()
        .new_generation(resource.next_id, &wanted);
    let schema = &resource.batch.block.schema.schema;
    let mut value = schema.with_computed_unknown(&schema.without_write_only(inputs));
    if let Some(object) = object {
        value = overlay(&value, &object.attributes);
        unlinked.set_object(object);
    }
    Ok(Seen {
        status: DriftStatus::Absent,
        id: unlinked.public_id().map(str::to_owned),
        value: Some(value),
    })
}

/// Without a `declared` resource, or where that is now of another type, the row stands in for it.
async fn compare(
    planner: &Planner<'_>,
    address: &Address,
    stored: &ResourceRow,
    declared: Option<(&Resource<'_>, &Wanted)>,
) -> Fallible<Seen> {
    let row = Row::from(observe::upgrade(planner.session, address, stored).await?);
    let Some(linked) = row.linked() else {
        return Ok(Seen::of(DriftStatus::Absent, None));
    };
    let endpoint = planner.session.stored_endpoint(address, linked).await?;
    let query = Query {
        inputs: &linked.declared.inputs,
        object: linked.object(),
        locator: None,
    };
    let (object, observed_inputs) = match endpoint.read(query).await? {
        Finding::CannotTell => return Ok(Seen::of(DriftStatus::Unread, None)),
        Finding::Absent => return Ok(Seen::of(DriftStatus::Gone, None)),
        Finding::Found {
            object,
            observed_inputs,
            ..
        } => (object, observed_inputs),
    };
    let declared =
        declared.filter(|(r, _)| r.batch.target.origin.type_name == linked.origin.type_name);
    let recorded = linked.value();
    let actual = overlay(
        observed_inputs.as_ref().unwrap_or(&linked.declared.inputs),
        &object.attributes,
    );
    let actual = actual.with_marks_from(&recorded);
    let wanted = declared.map_or(&*linked.declared.inputs, |(_, wanted)| &wanted.inputs);
    let (expected, seen, nulls) = match &observed_inputs {
        Some(seen) => {
            let expected = endpoint.target.schema.schema.without_write_only(wanted);
            (expected, seen.with_marks_from(&recorded), Nulls::SayNothing)
        }
        None => (
            with_revision(&endpoint.traits().host, recorded, wanted),
            actual.clone(),
            Nulls::Count,
        ),
    };
    let expected = match declared {
        Some((resource, _)) => ignoring(resource, linked, expected, &seen),
        None => expected,
    };
    let differences = differences::between(&expected, &seen, nulls);
    let is_as_applied = || differences::between(&linked.declared.inputs, &seen, nulls).is_empty();
    if let Some(findings) = planner.survey
        && observed_inputs.is_some()
        && !differences.is_empty()
        && is_as_applied()
    {
        findings.as_applied.borrow_mut().insert(address.clone());
    }
    Ok(Seen {
        status: match differences.is_empty() {
            true => DriftStatus::Clean,
            false => DriftStatus::Drifted(differences),
        },
        id: None,
        value: Some(actual),
    })
}

/// A moved ref is drift, even for a host that reports no inputs.
fn with_revision(
    host: &Option<purlin_model::schema::Host>,
    recorded: Value,
    wanted: &Value,
) -> Value {
    let revision = host.as_ref().map(|host| Path::attribute(&host.revision));
    match revision.and_then(|path| Some((wanted.at(&path)?.clone(), path))) {
        Some((revision, path)) => recorded.with_replaced(&path, revision),
        None => recorded,
    }
}

fn ignoring(resource: &Resource<'_>, linked: &Generation, expected: Value, seen: &Value) -> Value {
    let expected = Wanted {
        inputs: expected,
        bindings: Default::default(),
    };
    let ignored = &resource.batch.block.config.lifecycle.ignore_changes;
    expected.ignoring(ignored, linked, Some(seen)).inputs
}
