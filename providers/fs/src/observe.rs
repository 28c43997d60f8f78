//! Read and Diff, which change nothing.

use purlin_sdk::{Change, Claim, Diff, Finding, Found, Read, Result, State, Value, Verdict};

use crate::change;
use crate::site::{Call, Record, Site};

/// Also gives anything to warn of.
pub fn read(call: &Call, request: Read) -> Result<(Finding, Option<String>)> {
    let (inputs, state) = match request.import_id {
        Some(path) => {
            let path = Value::from(path).sensitive_if(request.inputs["path"].is_sensitive());
            (request.inputs.with("path", path), None)
        }
        None => (request.inputs, request.state),
    };
    let site = call.site(&inputs)?;
    let finding = find(&site, state.as_ref())?;
    let warning = site.elsewhere(state.as_ref(), finding == Finding::Absent);
    Ok((finding, warning))
}

fn find(site: &Site, state: Option<&State>) -> Result<Finding> {
    let Some(occupant) = site.occupant()? else {
        return read_vacant(site, state);
    };
    let is_linked = state.is_some_and(|state| site.is_place_of(state));
    if state.is_some() && !is_linked && matches!(occupant.claim, Claim::Unmarked | Claim::Foreign) {
        // The path now leads to a stranger's object, which must not become ours by a refresh.
        return Ok(Finding::Absent);
    }
    if !site.is_right_kind(&occupant) {
        return Ok(Finding::Unowned(Found {
            state: site.state(Value::NULL, None),
            observed_inputs: Some(site.inputs.clone()),
        }));
    }
    let observed = site.call.shape.observe(site, &occupant.metadata)?;
    let inherited = match state {
        Some(state) => Record::of(state).inherited,
        None => occupant.mark.filter(|_| occupant.claim == Claim::Inherited),
    };
    let found = Found {
        state: site.state(observed.attributes, inherited),
        observed_inputs: Some(observed.inputs),
    };
    Ok(occupant.claim.finding(found))
}

/// A killed create may have left a draft. If that read as absent, and the resource were then
/// removed, no Delete would come to clear it. Its state names no place, so it vouches for nothing
/// that appears there later.
fn read_vacant(site: &Site, state: Option<&State>) -> Result<Finding> {
    let was_made = state.is_some_and(|state| !state.physical_id.is_empty());
    if was_made || change::leftovers(site)?.is_empty() {
        return Ok(Finding::Absent);
    }
    Ok(Finding::Owned(Found {
        state: State::new(Value::object([("id", site.id())])),
        observed_inputs: None,
    }))
}

pub fn diff(call: &Call, request: Diff) -> Result<Change> {
    let inputs = &request.inputs;
    let wanted = call.shape.wanted(call, inputs)?;
    let site = inputs["path"]
        .is_known()
        .then(|| call.site(inputs))
        .transpose()?;
    let mut change = Change {
        verdict: Verdict::Update,
        ..Change::default()
    };
    match (&request.old_inputs, &site) {
        (None, _) => {}
        (Some(_), None) => change.replace_paths.push("path".into()),
        (Some(old_inputs), Some(site)) => {
            let old_path = call.site(old_inputs)?.path;
            if old_path != site.path {
                change.verdict = Verdict::Replace;
                change.replace_paths.push("path".into());
                // The old object is where the new one's parent folder must go.
                change.delete_first = site.path.starts_with(old_path).then_some(true);
            } else if is_settled(site, old_inputs, request.state.as_ref(), &wanted)? {
                change.verdict = Verdict::Noop;
            }
        }
    }
    let id = match site {
        Some(site) if site.is_certain => site.id(),
        _ => Value::UNKNOWN.sensitive_if(inputs["path"].is_sensitive()),
    };
    let planned = call.shape.promised(inputs, wanted).with("id", id);
    change.planned = Some(planned).filter(|all| change.verdict != Verdict::Noop || all.is_known());
    Ok(change)
}

fn is_settled(site: &Site, old: &Value, state: Option<&State>, wanted: &Value) -> Result<bool> {
    let mut inputs = site.inputs.as_object().into_iter().flatten();
    let mut attributes = wanted.as_object().into_iter().flatten();
    // A value that has become sensitive must be stored again, with the attributes that reveal it.
    let is_same = |old: &Value, new: &Value| old == new && old.is_sensitive() >= new.is_sensitive();
    Ok(inputs.all(|(name, new)| is_same(&old[name], new))
        && state.is_some_and(|state| {
            !state.physical_id.is_empty()
                && attributes.all(|(name, value)| state.attributes[name] == *value)
        })
        && site
            .occupant()?
            .is_none_or(|occupant| occupant.claim == Claim::Ours))
}
