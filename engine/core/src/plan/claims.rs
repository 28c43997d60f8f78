//! Keeps a plan from deleting an object that a declared resource's natural key finds, whether or not
//! that resource is part of the plan.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::{StreamExt, stream};
use purlin_model::object::Identity;
use purlin_model::plan::{Entry, Obstacle, Reason, Work};
use purlin_model::provider::Finding;
use purlin_model::row::Generation;
use purlin_model::store::Holder;
use purlin_model::{Address, Diagnostic, Diagnostics, Value};

use super::walk::Walked;
use super::{Planner, problems};
use crate::blocks::Block;
use crate::session::Fallible;
use crate::wanted::Wanted;
use crate::{holders, search};

pub(super) async fn honour(
    planner: &Planner<'_>,
    walked: &Walked,
    mut entries: Vec<Entry>,
) -> Result<Vec<Entry>, Diagnostics> {
    let mut doomed = BTreeMap::<Identity, Vec<usize>>::new();
    for (index, entry) in entries.iter().enumerate() {
        for identity in deleted_by(planner, entry) {
            doomed.entry(identity).or_default().push(index);
        }
    }
    let types = BTreeSet::from_iter(doomed.keys().map(|identity| identity.type_name.clone()));
    if types.is_empty() || !planner.options.converges() {
        return Ok(entries);
    }
    let removals = entries.iter().filter(|e| is_plain_removal(e));
    let removed_types = BTreeSet::from_iter(removals.map(|e| e.origin.type_name.clone()));
    let declared = BTreeSet::from_iter(&walked.declared).into_iter();
    let seekers = declared.filter_map(|address| {
        let block = planner.blocks.get(&address.resource)?;
        let has_searched = Entry::find(&entries, address).is_some_and(|entry| match &entry.work {
            Work::Create(write) => write.probed,
            Work::Keep(_) | Work::Update(_) => true,
            _ => false,
        });
        let is_keyed = !block.schema.traits.natural_key.is_empty();
        // Apply keeps two selected replacements from each other's objects.
        let at_risk = match Entry::find(&entries, address) {
            Some(_) => &removed_types,
            None => &types,
        };
        (is_keyed && !has_searched && at_risk.contains(block.schema.name.as_str()))
            .then_some((block, address))
    });
    let found = stream::iter(seekers)
        .map(async |(block, address)| (block, address, seek(planner, block, address).await))
        .buffered(planner.session.width());
    for (block, seeker, found) in found.collect::<Vec<_>>().await {
        match found {
            Ok(None) => {}
            Ok(Some(identity)) => {
                let is_planned = Entry::find(&entries, seeker).is_some();
                for index in doomed.get(&identity).into_iter().flatten() {
                    spare(planner, &mut entries[*index], &identity, seeker, is_planned);
                }
            }
            Err(fault) => {
                let errors = planner.as_problem(fault)?;
                let at_risk = doomed.extract_if(.., |id, _| *id.type_name == block.schema.name);
                for index in at_risk.flat_map(|(_, indexes)| indexes) {
                    let doubt = in_doubt(&entries[index].address, seeker, &errors).into();
                    problems::set_aside(
                        &mut entries[index],
                        Work::Blocked(Obstacle::Problem(doubt)),
                    );
                }
            }
        }
    }
    Ok(entries)
}

fn is_plain_removal(entry: &Entry) -> bool {
    entry.work == Work::Remove { heir: None }
}

fn deleted_by<'e>(
    planner: &'e Planner<'_>,
    entry: &'e Entry,
) -> impl Iterator<Item = Identity> + 'e {
    let row = planner.starting_row(entry).filter(|_| entry.may_delete());
    let hands_over = matches!(entry.work, Work::Remove { heir: Some(_) });
    (row.into_iter().flat_map(|row| entry.doomed(row)))
        .skip(usize::from(hands_over))
        .filter_map(Generation::identity)
}

/// The object that an instance's key finds, unless that is the key of its own object.
async fn seek(
    planner: &Planner<'_>,
    block: &Block<'_>,
    address: &Address,
) -> Fallible<Option<Identity>> {
    let (session, traits) = (planner.session, &block.schema.traits);
    // What is wrong with a resource that the plan leaves out is for another plan to report.
    let (Ok(Wanted { inputs, .. }), Ok(Some(provider))) = (
        Wanted::evaluate(session, block, address),
        session.evaluation.provider_of(address),
    ) else {
        return Ok(None);
    };
    let has_key = |stored: &Value| {
        let same = |name: &String| stored.attribute(name).zip(inputs.attribute(name));
        (traits.natural_key.iter()).all(|name| same(name).is_some_and(|(a, b)| a.same_as(b)))
    };
    let own = planner.row(address).and_then(|row| row.linked());
    if !search::can_search(traits, &inputs) || own.is_some_and(|g| has_key(&g.declared.inputs)) {
        return Ok(None);
    }
    let target = session.declared_target(&provider, &block.schema, planner.options.mode_of(block));
    let Some(target) = target.await? else {
        return Ok(None);
    };
    let endpoint = session.endpoint(target, address, Some(session.new_id()))?;
    Ok(match search::probe(&endpoint, &inputs).await? {
        Finding::Found { object, .. } => endpoint.target.origin.identity(&object),
        _ => None,
    })
}

fn spare(
    planner: &Planner<'_>,
    entry: &mut Entry,
    object: &Identity,
    seeker: &Address,
    is_planned: bool,
) {
    let address = &entry.address;
    let current = (planner.starting_row(entry)).and_then(|row| row.generations().next());
    let can_hand_over =
        is_plain_removal(entry) && current.and_then(Generation::identity).as_ref() == Some(object);
    let has_heir = entry.is_removal() && !is_plain_removal(entry) && !entry.has_old_generations();
    if entry.is_held() || has_heir || (is_planned && !can_hand_over) {
        return;
    }
    if !is_planned && (entry.has_old_generations() || !can_hand_over) {
        let summary = format!("{seeker} describes the object of {address}, but is not selected");
        let error = Diagnostic::problem("unsafe_selection", summary).with_help("Select it too.");
        let problem = Obstacle::Problem(error.about(address).into());
        return problems::set_aside(entry, Work::Blocked(problem));
    }
    let heir = Holder {
        stage: planner.session.stage.clone(),
        address: seeker.clone(),
    };
    let warning = holders::shared_object(address, &heir);
    (planner.session).report(warning.with_detail(format!("{seeker} describes it.")));
    entry.work = match is_planned {
        true => Work::Remove { heir: Some(heir) },
        false => Work::Forget,
    };
    entry.change.get_or_insert_default().reason = Some(Reason::Shared);
}

fn in_doubt(address: &Address, seeker: &Address, errors: &Diagnostics) -> Diagnostic {
    let summary = format!("cannot tell whether {seeker} describes the object of {address}");
    let cause = errors.first_error().map(|error| error.summary.clone());
    Diagnostic::problem("probe_failed", summary)
        .with_detail(cause.unwrap_or_default())
        .with_help("It is not deleted until that is known. Mend the cause, and plan again.")
        .about(address)
}
