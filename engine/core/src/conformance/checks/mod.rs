//! How each rule is tried.

mod owning;
mod planning;
mod process;
mod reading;
mod upgrading;
mod writing;

use purlin_model::object::Object;
use purlin_model::provider::{Finding, Verdict};
use purlin_model::{Diagnostics, Value};

pub(super) use self::process::{exits, schema, starts};
use super::samples::{Inputs, Sample};
use super::thing::{Thing, are_one};
use super::trial::Trial;
use super::{Kit, Rule, RuleStatus, transcript};
use crate::session::{Fault, name_some};

pub(super) type Check<T = ()> = Result<T, Unmet>;

/// Why a rule did not pass.
pub(super) enum Unmet {
    Broken(String),
    CallFailed(Fault),
    NotApplicable(&'static str),
    NotChecked(String),
}

impl Unmet {
    pub fn explain(self) -> (RuleStatus, String) {
        match self {
            Self::Broken(reason) => (RuleStatus::Failed, reason),
            Self::CallFailed(fault) => (RuleStatus::Failed, transcript::fault(&fault)),
            Self::NotApplicable(reason) => (RuleStatus::NotApplicable, reason.to_owned()),
            Self::NotChecked(reason) => (RuleStatus::NotChecked, reason),
        }
    }

    pub fn is_invalid_reply(&self) -> bool {
        matches!(self, Self::CallFailed(Fault::Failed(errors))
            if errors.iter().any(|error| error.code == "provider_invalid_reply"))
    }
}

impl From<Fault> for Unmet {
    fn from(fault: Fault) -> Self {
        Self::CallFailed(fault)
    }
}

impl From<Diagnostics> for Unmet {
    fn from(errors: Diagnostics) -> Self {
        Self::CallFailed(errors.into())
    }
}

pub(super) fn broken<T>(reason: impl Into<String>) -> Check<T> {
    Err(Unmet::Broken(reason.into()))
}

fn require(holds: bool, otherwise: &str) -> Check {
    if holds { Ok(()) } else { broken(otherwise) }
}

fn applies_if(holds: bool, otherwise: &'static str) -> Check {
    holds.then_some(()).ok_or(Unmet::NotApplicable(otherwise))
}

const NO_READ: &str = "the type has no Read, or it cannot tell";

pub(super) async fn of_sample<'a>(
    rule: Rule,
    kit: &Kit<'a>,
    sample: &Sample<'a>,
    trial: &Trial<'a>,
) -> Check {
    match rule {
        Rule::ValidateUnknowns => planning::validate_unknowns(kit, sample, trial).await,
        Rule::Create => trial.create(&sample.create).await.map(drop),
        Rule::Delete => writing::delete(sample, trial).await,
        Rule::RepeatedDelete => writing::repeated_delete(sample, trial).await,
        Rule::ReadAfterWrite => reading::read_after_write(sample, trial).await,
        Rule::EmptyPlan => settled(trial, &trial.create(&sample.create).await?).await,
        Rule::Search => reading::search(sample, trial).await,
        Rule::Locator => reading::locator(sample, trial).await,
        Rule::RepeatedReconcile => writing::repeated_reconcile(sample, trial).await,
        Rule::ReconcileMissing => writing::reconcile_missing(sample, trial).await,
        Rule::Ownership => owning::ownership(kit, sample, trial).await,
        Rule::Adoption => owning::adoption(kit, sample, trial).await,
        Rule::FormerOwner => owning::former_owner(kit, sample, trial).await,
        Rule::Update => writing::update(sample, trial).await,
        Rule::StableAttributes => planning::stable_attributes(sample, trial).await,
        Rule::PlannedAttributes => planning::planned_attributes(sample, trial).await,
        Rule::PhysicalId => reading::physical_id(sample, trial).await,
        Rule::Replace => writing::replace(sample, trial).await,
        Rule::DiffUnknowns => planning::diff_unknowns(sample, trial).await,
        Rule::Precreate => owning::precreate(kit, sample, trial).await,
        Rule::WriteOnly => reading::write_only(sample, trial).await,
        Rule::Instances => process::instances(kit, sample, trial).await,
        Rule::Recovery => process::recovery(kit, sample, trial).await,
        Rule::Upgrade => upgrading::upgrade(kit, sample, trial).await,
        Rule::Starts | Rule::Schema | Rule::Exits | Rule::Invoke | Rule::Replies => {
            Err(Unmet::NotApplicable("it is not about one sample"))
        }
    }
}

fn variant<'s, 'a>(inputs: &'s Option<Inputs<'a>>, role: &str) -> Check<&'s Inputs<'a>> {
    let missing = || Unmet::NotChecked(format!("there is no `{role}` sample"));
    inputs.as_ref().ok_or_else(missing)
}

/// What Read says of a thing that should exist.
struct Seen {
    object: Object,
    inputs: Option<Value>,
}

/// `None` if Read cannot tell.
async fn look<'a>(trial: &Trial<'a>, thing: &Thing<'a>) -> Check<Option<Seen>> {
    match trial.read(thing).await? {
        Finding::CannotTell => Ok(None),
        Finding::Absent => broken("Read says that the object is absent"),
        Finding::Found { owned: false, .. } => broken("Read says that the object is unowned"),
        Finding::Found {
            object,
            observed_inputs: inputs,
            ..
        } => Ok(Some(Seen { object, inputs })),
    }
}

/// Requires that a plan would show neither drift nor a change.
async fn settled<'a>(trial: &Trial<'a>, thing: &Thing<'a>) -> Check {
    let seen = look(trial, thing).await?;
    seen.iter().try_for_each(|seen| undrifted(thing, seen))?;
    let observed = seen.and_then(|seen| seen.inputs);
    require(
        trial.diff(thing, observed.as_ref()).await?.verdict == Verdict::Noop,
        "a plan with the same inputs would not be empty",
    )
}

fn undrifted(thing: &Thing<'_>, seen: &Seen) -> Check {
    let Some(recorded) = thing.object() else {
        return Ok(());
    };
    match differing(&recorded.attributes, &seen.object.attributes)[..] {
        [] => Ok(()),
        ref names => broken(format!(
            "Read differs from the stored attributes in {}",
            name_some(names)
        )),
    }
}

/// The names of the fields that are not the same in both objects.
fn differing<'v>(a: &'v Value, b: &'v Value) -> Vec<&'v str> {
    let names = [a, b].into_iter().flat_map(Value::fields).flatten();
    let names = std::collections::BTreeSet::from_iter(names.map(|(name, _)| name.as_str()));
    let is_same =
        |name| (a.attribute(name).zip(b.attribute(name))).is_some_and(|(a, b)| a.same_as(b));
    names.into_iter().filter(|name| !is_same(name)).collect()
}

fn one_object(thing: &Thing<'_>, other: Option<&Object>, otherwise: &str) -> Check {
    let both = thing.object().zip(other);
    require(
        both.and_then(|(a, b)| are_one(a, b)) != Some(false),
        otherwise,
    )
}
