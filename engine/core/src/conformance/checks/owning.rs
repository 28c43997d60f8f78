//! The rules about whose an object is.

use purlin_model::Address;
use purlin_model::provider::Finding;

use super::reading::locator_of;
use super::{Check, NO_READ, Unmet, applies_if, broken, look, one_object, require};
use crate::conformance::Kit;
use crate::conformance::samples::Sample;
use crate::conformance::thing::Thing;
use crate::conformance::trial::{Change, Trial, first_attempt, next_attempt};

fn renamed(address: &Address) -> Address {
    let block = &address.resource;
    block.named(&format!("{}_other", block.name)).instance(None)
}

async fn create_marked<'a>(sample: &Sample<'a>, trial: &Trial<'a>) -> Check<Thing<'a>> {
    let is_marked = !sample.create.target.schema.traits.unmarked;
    applies_if(is_marked, "the type is unmarked")?;
    let thing = trial.create(&sample.create).await?;
    applies_if(look(trial, &thing).await?.is_some(), NO_READ)?;
    Ok(thing)
}

/// All that `asker` is told when it looks for the thing, by inputs and by locator.
async fn seek<'a>(trial: &Trial<'a>, asker: &Thing<'a>, thing: &Thing<'a>) -> Check<Vec<Finding>> {
    let mut findings = vec![trial.read(&asker.without_state()).await?];
    if let Some(locator) = locator_of(thing) {
        // Another rule says whether it must answer.
        findings.extend(trial.locate(asker, &locator).await);
    }
    findings.retain(|finding| matches!(finding, Finding::Found { .. }));
    Ok(findings)
}

fn is_owned(finding: &Finding) -> bool {
    matches!(finding, Finding::Found { owned: true, .. })
}

const OUT_OF_SIGHT: &str = "no other owner can find the object";

pub async fn ownership<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let thing = create_marked(sample, trial).await?;
    let address = &thing.inputs.address;
    let mut was_found = false;
    for (part, stranger) in [
        ("stack", thing.stranger(kit.other_stack, address)),
        ("stage", thing.stranger(kit.other_stage, address)),
        ("address", thing.stranger(kit.home, &renamed(address))),
    ] {
        let findings = seek(trial, &stranger, &thing).await?;
        if findings.iter().any(is_owned) {
            return broken(format!("another {part} is told that it owns the object"));
        }
        was_found |= !findings.is_empty();
    }
    applies_if(was_found, OUT_OF_SIGHT)
}

/// A new thing as its first owner knows it, and as the stack does that has since adopted it.
async fn create_and_adopt<'a>(
    kit: &Kit<'a>,
    sample: &Sample<'a>,
    trial: &Trial<'a>,
) -> Check<(Thing<'a>, Thing<'a>)> {
    let first = create_marked(sample, trial).await?;
    let adopter = first.stranger(kit.other_stack, &first.inputs.address);
    let Some(Finding::Found { object, .. }) = seek(trial, &adopter, &first).await?.pop() else {
        return Err(Unmet::NotApplicable(OUT_OF_SIGHT));
    };
    let adopter = adopter.with_state(object);
    let adopted = hand_over(trial, &first, &adopter, false).await?;
    Ok((first, adopted))
}

pub async fn adoption<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let (first, adopted) = create_and_adopt(kit, sample, trial).await?;
    let mut moved = adopted.clone();
    moved.inputs.address = renamed(&first.inputs.address);
    hand_over(trial, &adopted, &moved, true).await.map(drop)
}

/// The engine sends no Read before a Delete, so only the provider can see that the owner changed.
pub async fn former_owner<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let (first, adopted) = create_and_adopt(kit, sample, trial).await?;
    // A type may mark only some of its objects. Without its state, only a marked one reads as owned.
    let is_marked = seek(trial, &adopted, &adopted).await?.iter().any(is_owned);
    applies_if(is_marked, "the object bears no mark")?;
    trial.delete(&first, first_attempt(&first)).await?;
    require(
        is_owned(&trial.read(&adopted).await?),
        "the former owner's Delete took the object from its new owner",
    )
}

/// An adoption, or with `is_update` a rename.
async fn hand_over<'a>(
    trial: &Trial<'a>,
    from: &Thing<'a>,
    to: &Thing<'a>,
    is_update: bool,
) -> Check<Thing<'a>> {
    let taken = trial
        .reconcile(to, &Change::new(to, is_update, None))
        .await?;
    one_object(from, taken.object(), "Reconcile made another object")?;
    look(trial, &taken).await?;
    // The instance id goes with a rename, so whatever takes the old address has a new one.
    require(
        !seek(trial, &Thing::new(&from.inputs), &taken)
            .await?
            .iter()
            .any(is_owned),
        "the former owner is still told that it owns the object",
    )?;
    Ok(taken)
}

pub async fn precreate<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let has_precreate = sample.create.target.schema.traits.precreate;
    applies_if(has_precreate, "the type has no Precreate")?;
    let (new, change) = trial.plan_create(&sample.create).await?;
    let is_allowed = trial.foresee(&new).await?.can_precreate;
    applies_if(is_allowed, "Diff rules out Precreate for these inputs")?;
    let attempt = first_attempt(&new);
    let stub = trial.precreate(&new, attempt).await?;
    let again = trial.precreate(&new, next_attempt(attempt)).await?;
    one_object(&stub, again.object(), "Precreate made a second object")?;
    let whole = trial.reconcile(&again, &change).await?;
    one_object(&stub, whole.object(), "Reconcile made a second object")?;
    look(trial, &whole).await?;

    let stranger = whole.stranger(kit.other_stack, &whole.inputs.address);
    match trial.precreate(&stranger, first_attempt(&stranger)).await {
        Ok(taken) if taken.is_same_object(&whole) => {
            broken("Precreate accepted an object that another stack owns")
        }
        _ => look(trial, &whole).await.map(drop),
    }
}
