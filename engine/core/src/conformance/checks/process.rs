//! The rules about the provider as a program: its start and its end.

use std::time::Duration;

use futures_util::future::join;
use purlin_model::BlockKind;
use purlin_model::provider::Finding;
use purlin_model::schema::TypeSchema;

use super::writing::gone;
use super::{Check, broken, one_object, require, settled};
use crate::conformance::Kit;
use crate::conformance::samples::Sample;
use crate::conformance::thing::Thing;
use crate::conformance::trial::{Change, Trial, first_attempt, next_attempt};

pub async fn starts(kit: &Kit<'_>) -> Check {
    Ok(kit.home.provider(kit.provider).await.map(drop)?)
}

pub async fn exits(kit: &Kit<'_>) -> Check {
    require(
        kit.bench.hang_up().await?,
        "it went on running, and was killed",
    )
}

pub async fn schema(kit: &Kit<'_>) -> Check {
    let provider = kit.home.provider(kit.provider).await?;
    let own_name = kit.provider.name();
    for (kind, name) in &provider.description().types {
        if name.split('_').next() != Some(own_name) {
            return broken(format!("the name {name} does not start with {own_name}_"));
        }
        let Some(schema) = provider.schema(*kind, name).await? else {
            return broken(format!("{name} is not described"));
        };
        if let Some(field) = stray_field(&schema) {
            return broken(format!(
                "the lifecycle of {name} names `{field}`, which it lacks"
            ));
        }
    }
    // A user may misspell a type.
    let absent = format!("{own_name}_no_such_type");
    Ok(provider
        .schema(BlockKind::Resource, &absent)
        .await
        .map(drop)?)
}

fn stray_field(schema: &TypeSchema) -> Option<&String> {
    let (traits, fields) = (&schema.traits, &schema.schema);
    let mut named = (traits.stable_attributes.iter()).chain(&traits.replace_triggers);
    named.find(|name| !fields.attributes.contains_key(*name) && !fields.blocks.contains_key(*name))
}

pub async fn instances<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let thing = trial.create(&sample.create).await?;
    let address = &sample.create.target.origin.provider.address;
    let provider = kit.home.provider(kit.provider).await?;
    let config = (kit.home.evaluation).provider_config(address, &provider.description().config)?;
    let second = provider.configure(&config).await;
    (trial.transcript).say("Configure a second instance, and Stop it".to_owned());
    second
        .value
        .ok_or(second.diagnostics)?
        .instance
        .stop()
        .await;
    let works = async {
        trial
            .reconcile(&thing, &trial.plan_update(&thing).await?)
            .await
    };
    let works = works.await;
    if works.is_err() {
        // A new process is configured afresh, and can clean up.
        kit.bench.kill().await;
    }
    Ok(works.map(drop)?)
}

pub async fn recovery<'a>(kit: &Kit<'a>, sample: &Sample<'a>, trial: &Trial<'a>) -> Check {
    let clock = &kit.context.clock;
    let kill = async |delay| {
        clock.sleep(delay).await;
        kit.bench.kill().await;
        trial.transcript.say("The provider is killed".to_owned());
    };

    // The worst moment: the object is made, and the reply is lost.
    let (new, change) = trial.plan_create(&sample.create).await?;
    let began = clock.now().0;
    let unheard = trial.reconcile(&new, &change).await?;
    let midway = Duration::from_millis((clock.now().0 - began).unsigned_abs()) / 2;
    kill(Duration::ZERO).await;
    let mut thing = match resume(trial, &new, &change, Some(&unheard)).await? {
        // The engine would ask a person here, and the kit has nobody to ask.
        None => unheard,
        Some(resumed) => {
            trial.remove(&resumed).await?;
            let (new, change) = trial.plan_create(&sample.create).await?;
            let (unheard, ()) = join(trial.reconcile(&new, &change), kill(midway)).await;
            let resumed = resume(trial, &new, &change, unheard.as_ref().ok()).await?;
            resumed.map_or_else(|| broken("Read cannot tell what the kill left"), Ok)?
        }
    };
    settled(trial, &thing).await?;

    if let Some(update) = &sample.update {
        let old = thing.wanting(update);
        let change = trial.plan_update(&old).await?;
        let _ = join(trial.reconcile(&old, &change), kill(midway)).await;
        thing = trial.reconcile(&old, &change.again()).await?;
        settled(trial, &thing).await?;
    }
    let attempt = first_attempt(&thing);
    let _ = join(trial.delete(&thing, attempt), kill(midway)).await;
    trial.delete(&thing, next_attempt(attempt)).await?;
    gone(trial, &thing).await
}

/// Takes up a create that got no reply, as the next run would. `None` if that would ask.
async fn resume<'a>(
    trial: &Trial<'a>,
    new: &Thing<'a>,
    change: &Change,
    unheard: Option<&Thing<'a>>,
) -> Check<Option<Thing<'a>>> {
    let is_repeatable = !new.inputs.target.schema.traits.create_not_repeatable;
    let thing = match trial.read(new).await? {
        Finding::Found { owned: false, .. } => {
            return broken("what the create left reads as someone else's");
        }
        Finding::Found { object, .. } => new.with_state(object),
        Finding::Absent if unheard.is_some() => {
            return broken("an object that was made before the kill reads as absent");
        }
        Finding::CannotTell if !is_repeatable => return Ok(None),
        Finding::Absent | Finding::CannotTell => new.clone(),
    };
    let resumed = trial.reconcile(&thing, &change.again()).await?;
    let first = unheard.and_then(Thing::object);
    one_object(&resumed, first, "the repeated create made a second object")?;
    Ok(Some(resumed))
}
