//! Compares what a resource should be with what it was. Plan asks this, and apply asks it again
//! once unknowns are known.

use std::collections::BTreeSet;

use purlin_model::object::Object;
use purlin_model::plan::Order;
use purlin_model::provider::{Comparison, Diff, Planned, Verdict};
use purlin_model::row::{Generation, Progress, ResourceRow};
use purlin_model::schema::Traits;
use purlin_model::{Path, Value};

use crate::ignoring::transplant;
use crate::session::{Endpoint, Fallible};
use crate::wanted::{Wanted, gains_marks};

pub(crate) struct Judgement {
    pub verdict: Verdict,
    /// The inputs that force a replacement, or without one, the unknowns that may.
    pub replace_paths: Vec<Path>,
    pub stable_attributes: BTreeSet<String>,
    pub planned: Option<Planned>,
    pub can_precreate: bool,
    /// The provider gave no verdict, so this is the engine's, from the inputs alone.
    pub by_inputs: bool,
    delete_first: Option<bool>,
}

/// What a verdict means for a generation, given how far it had come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Course {
    Keep,
    Create,
    Update,
    Replace,
}

impl Course {
    /// The recovery table: unfinished work is resumed, unless its object must be replaced anyway.
    pub fn of(verdict: Verdict, progress: &Progress) -> Self {
        match (verdict, progress) {
            (Verdict::Replace, _) => Self::Replace,
            (_, Progress::Creating(_) | Progress::Deleting { .. }) => Self::Create,
            (_, Progress::Updating { .. }) | (Verdict::Update, _) => Self::Update,
            (Verdict::Noop, Progress::Ready { .. }) => Self::Keep,
        }
    }
}

impl Judgement {
    fn new(verdict: Verdict, diff: Diff, traits: &Traits) -> Self {
        Self {
            verdict,
            by_inputs: diff.verdict.is_none(),
            replace_paths: diff.replace_paths,
            stable_attributes: (diff.stable_attributes)
                .unwrap_or_else(|| traits.stable_attributes.clone()),
            planned: diff.planned,
            can_precreate: traits.precreate && !diff.cannot_precreate,
            delete_first: diff.delete_first,
        }
    }

    /// Forcing turns a noop into an update, and nothing into a replacement.
    pub fn verdict_if(&self, forced: bool) -> Verdict {
        match self.verdict {
            Verdict::Noop if forced => Verdict::Update,
            verdict => verdict,
        }
    }

    pub fn may_replace(&self) -> bool {
        self.verdict != Verdict::Replace && !self.replace_paths.is_empty()
    }

    /// The attributes that are certain to hold after an update.
    pub fn known_attributes(&self, object: &Object) -> Value {
        if let Some(planned) = &self.planned {
            return planned.attributes.clone();
        }
        let kept = |name: &String| Some((name.clone(), object.attributes.attribute(name)?.clone()));
        Value::object(self.stable_attributes.iter().filter_map(kept))
    }

    /// The order in which this row would be replaced.
    pub fn order(&self, row: &ResourceRow, traits: &Traits, create_before_destroy: bool) -> Order {
        let under_way = (!row.chain.is_empty()).then(|| row.chain.delete_first());
        let delete_first = self
            .delete_first
            .or(under_way)
            .unwrap_or(traits.delete_first);
        match delete_first && !create_before_destroy {
            true => Order::DeleteFirst,
            false => Order::CreateFirst,
        }
    }
}

/// Asks what a new object would be like, of a type that wants to be asked.
pub(crate) async fn foresee(endpoint: &Endpoint<'_>, wanted: &Wanted) -> Fallible<Judgement> {
    let comparison = Comparison {
        old: None,
        new: wanted.desired(),
        object: None,
        partly_created: false,
        ignored: &[],
    };
    let diff = match endpoint.traits().diff_creates {
        true => endpoint.diff(comparison).await?,
        false => Diff::default(),
    };
    Ok(Judgement::new(Verdict::Replace, diff, endpoint.traits()))
}

/// The verdict on `generation`, whose inputs were last seen as `observed`. Its provider applies
/// `ignored`.
pub(crate) async fn judge(
    endpoint: &Endpoint<'_>,
    generation: &Generation,
    observed: Option<&Value>,
    wanted: &Wanted,
    ignored: &[Path],
) -> Fallible<Judgement> {
    let traits = endpoint.traits();
    let old = old_side(generation, observed, wanted);
    let comparison = Comparison {
        old: Some(old.desired()),
        new: wanted.desired(),
        object: generation.object(),
        partly_created: generation.creation().is_some(),
        ignored,
    };
    let mut diff = match traits.diff && old.is_known() {
        true => endpoint.diff(comparison).await?,
        false => Diff::default(),
    };
    let storable = endpoint
        .target
        .schema
        .schema
        .without_write_only(&wanted.inputs);
    let (differing, unknown): (Vec<_>, Vec<_>) =
        changed_inputs(&old.inputs, &storable).partition(|(_, value)| value.is_wholly_known());
    let triggers = |inputs: &[(&str, &Value)]| -> Vec<Path> {
        let names = inputs.iter().map(|(name, _)| *name);
        let triggers = names.filter(|name| traits.replace_triggers.contains(*name));
        triggers.map(Path::attribute).collect()
    };
    // The provider must hear of a newly sensitive input, to mark the attributes that reveal it.
    let unchanged = differing.is_empty()
        && unknown.is_empty()
        && wanted.same_bindings_as(&old)
        && !gains_marks(&old.inputs, &storable);
    let verdict = diff.verdict.unwrap_or(match triggers(&differing) {
        _ if unchanged => Verdict::Noop,
        forcing if forcing.is_empty() => Verdict::Update,
        _ => Verdict::Replace,
    });
    // No provider can tell, since the old value of a write-only input is not kept.
    let verdict = match wanted.has_new_secret(&generation.declared, ignored) {
        true => verdict.max(Verdict::Update),
        false => verdict,
    };
    match verdict {
        Verdict::Replace if diff.replace_paths.is_empty() => {
            diff.replace_paths = triggers(&differing);
        }
        Verdict::Replace => {}
        Verdict::Update if !wanted.is_known() => {
            diff.replace_paths.extend(triggers(&unknown));
            diff.replace_paths.sort();
            diff.replace_paths.dedup();
        }
        Verdict::Update | Verdict::Noop => diff.replace_paths.clear(),
    }
    Ok(Judgement::new(verdict, diff, traits))
}

/// What was last attempted. Whatever was unknown then is taken to be what is wanted now, so that
/// it never causes a replacement.
fn old_side(generation: &Generation, observed: Option<&Value>, wanted: &Wanted) -> Wanted {
    let mut old = Wanted::as_stored(&generation.declared);
    if let Some(observed) = observed {
        old.inputs = observed.clone();
    }
    if let Some(creation) = generation.creation() {
        for path in &creation.omitted_inputs {
            old.inputs = transplant(&old.inputs, &wanted.inputs, path);
        }
        let omitted = |(sid, _): &(String, Value)| creation.omitted_bindings.contains(sid);
        (old.bindings).extend(wanted.bindings.clone().into_iter().filter(omitted));
    }
    old
}

/// The new inputs that are not the old ones. An input that a newer schema added was null before.
fn changed_inputs<'v>(
    old: &'v Value,
    new: &'v Value,
) -> impl Iterator<Item = (&'v str, &'v Value)> {
    let fields = new.fields().into_iter().flatten();
    let fields = fields.map(|(name, value)| (name.as_str(), value));
    fields.filter(|(name, new)| match old.attribute(name) {
        Some(old) => !(old.same_as(new) || old == *new),
        None => !new.is_null(),
    })
}
