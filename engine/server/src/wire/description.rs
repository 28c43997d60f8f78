//! A state or a plan, object by object. Sensitive values are revealed.

use std::collections::BTreeMap;

use purlin_lang::Config;
use purlin_model::check::{Check, CheckStatus, Checked, CheckedInstance};
use purlin_model::inventory::{Inventory, Item};
use purlin_model::object::Locator;
use purlin_model::plan::{Action, Change, Entry, Goal, Order, Plan, Work};
use purlin_model::{InstanceKey, KnownValue, Value};
use purlin_proto::v1::{self as pb, Effect, fact::Fact};

use super::value::{self, Sensitive, encode_path};
use super::{declared, text_or_empty};

pub fn state_overview(outputs: &BTreeMap<String, KnownValue>) -> pb::Overview {
    let outputs = outputs.iter().map(|(name, v)| (name.clone(), encode(v)));
    pb::Overview {
        language_version: purlin_lang::language_version(),
        outputs: outputs.collect(),
        ..Default::default()
    }
}

pub fn plan_overview(plan: &Plan, prior: &Inventory, config: &Config) -> pb::Overview {
    let stored = state_overview(&prior.outputs);
    let mut planned_outputs = stored.outputs.clone();
    for (name, change) in &plan.outputs {
        match &change.after {
            Some(after) => planned_outputs.insert(name.clone(), encode(after)),
            None => planned_outputs.remove(name),
        };
    }
    let variables = plan.variables.iter();
    let providers = config.declared_providers().into_iter();
    pb::Overview {
        planned_outputs,
        checks: plan.checks.iter().map(check).collect(),
        variables: variables
            .map(|(name, v)| (name.clone(), encode(v)))
            .collect(),
        created_at_unix_ms: plan.created_at.0,
        providers: providers.map(declared::provider).collect(),
        root_module: Some(declared::module(config.declared_root())),
        ..stored
    }
}

fn check(check: &Check) -> pb::Check {
    let status = |status| match status {
        CheckStatus::Pass => pb::CheckStatus::Pass,
        CheckStatus::Unknown => pb::CheckStatus::Unknown,
        CheckStatus::Fail => pb::CheckStatus::Fail,
        CheckStatus::Error => pb::CheckStatus::Error,
    };
    let instance = |instance: &CheckedInstance| pb::check::Instance {
        address: instance.address.clone(),
        module: instance.module.clone(),
        key: instance.key.as_ref().map(encode),
        status: status(instance.status).into(),
        problems: instance.problems.clone(),
    };
    let subject = match &check.subject {
        Checked::Block(block) => pb::check::Subject::Block(declared::block_name(block)),
        Checked::Check(name) => pb::check::Subject::Check(name.clone()),
        Checked::Output(name) => pb::check::Subject::Output(name.clone()),
        Checked::Variable(name) => pb::check::Subject::Variable(name.clone()),
    };
    pb::Check {
        address: check.address(),
        module: check.module.to_string(),
        subject: Some(subject),
        status: status(check.status).into(),
        instances: check.instances.iter().map(instance).collect(),
    }
}

pub fn object(item: &Item) -> Fact {
    Fact::Object(pb::TrackedObject {
        name: Some(name(item)),
        value: Some(encode(&item.value)),
        tainted: item.tainted,
        dependencies: item.dependencies.all().map(ToString::to_string).collect(),
    })
}

/// All that an entry says: what was found at its address, and what may happen to each object there.
pub fn entry(goal: Goal, entry: &Entry) -> Vec<Fact> {
    let item = |value: &Value| Item::new(&entry.address, &entry.origin, value.clone());
    if let Work::Known(value) = &entry.work {
        return vec![object(&item(value))];
    } else if matches!(entry.work, Work::Invoke(_)) {
        return Vec::new();
    }
    let name = name(&item(&Value::empty_object()));
    let unchanged = pb::ObjectChange {
        name: Some(name.clone()),
        effect: Effect::None.into(),
        former_address: text_or_empty(entry.former_address.as_ref()),
        ..Default::default()
    };
    let mut facts = Vec::from_iter(entry.drift.as_ref().map(|drift| {
        let effect = (drift.seen.as_ref()).map_or(Effect::Delete, |_| Effect::Update);
        Fact::Drift(pb::ObjectChange {
            effect: effect.into(),
            before: Some(encode(&drift.recorded)),
            after: drift.seen.as_ref().map(encode),
            ..unchanged.clone()
        })
    }));
    if goal == Goal::Refresh {
        let only_moved = facts.is_empty() && entry.former_address.is_some();
        facts.extend(only_moved.then_some(Fact::Drift(unchanged)));
        return facts;
    }
    let Some(change) = &entry.change else {
        facts.push(Fact::Change(unchanged));
        return facts;
    };
    let effect = effect(entry, change);
    // A create that resumes a replacement shows an old generation as its `before`.
    let before = change.before.as_ref().filter(|_| effect != Effect::Create);
    facts.push(Fact::Change(pb::ObjectChange {
        effect: effect.into(),
        reason: text_or_empty(change.reason.map(|reason| reason.describe().0)),
        before: before.map(encode),
        after: change.after.as_ref().map(encode),
        replace_paths: change.replace_paths.iter().map(encode_path).collect(),
        import_id: change
            .adopting
            .then(|| import_id(entry).unwrap_or_default()),
        ..unchanged
    }));
    let doomed = (entry.disposal.old_objects.iter()).filter(|_| entry.may_end_any());
    let fate = if entry.retains() {
        Effect::Forget
    } else {
        Effect::Delete
    };
    facts.extend(doomed.map(|old| {
        Fact::Change(pb::ObjectChange {
            name: Some(pb::ObjectName {
                old_instance_id: old.instance_id.to_string(),
                ..name.clone()
            }),
            effect: fate.into(),
            before: Some(encode(&old.value)),
            ..Default::default()
        })
    }));
    facts
}

/// The worst that may befall the current object, since a policy must see every possible delete.
fn effect(entry: &Entry, change: &Change) -> Effect {
    match (entry.replacement_order(), &entry.work) {
        (Some(_), _) if entry.retains() => Effect::ForgetThenCreate,
        (Some(Order::DeleteFirst), _) => Effect::DeleteThenCreate,
        (Some(Order::CreateFirst), _) | (_, Work::Replace(_)) => Effect::CreateThenDelete,
        (_, Work::Remove { heir: None }) => Effect::Delete,
        (_, Work::Remove { heir: Some(_) } | Work::Forget) => Effect::Forget,
        (_, Work::Create(_)) => Effect::Create,
        (_, Work::Run { .. }) if change.before.is_none() => Effect::Create,
        (_, Work::Update(_)) if change.adopting && changes_nothing(change) => Effect::None,
        (_, Work::Update(_) | Work::Run { .. }) => Effect::Update,
        (_, Work::Read) => Effect::Read,
        (_, Work::Defer | Work::Ask(_) | Work::Blocked(_)) => Effect::Postpone,
        (_, Work::Keep(_) | Work::Known(_) | Work::Invoke(_)) => Effect::None,
    }
}

fn changes_nothing(change: &Change) -> bool {
    change.changed_paths().is_empty() && change.bindings.values().all(|it| *it == Action::Noop)
}

fn import_id(entry: &Entry) -> Option<String> {
    let object = entry.revised.as_ref()?.as_resource()?.current.object()?;
    match &object.locator {
        Some(Locator::ImportId(id)) => Some(id.clone()),
        _ => object.physical_id.clone(),
    }
}

fn name(item: &Item) -> pb::ObjectName {
    let (address, module) = (&item.address, item.address.module());
    let depths = 1..=module.steps().len();
    pb::ObjectName {
        address: address.to_string(),
        modules: depths.map(|d| module.truncated(d).to_string()).collect(),
        block: Some(declared::block_name(&address.resource)),
        key: address.key.as_ref().map(|key| match key {
            InstanceKey::Index(index) => pb::object_name::Key::Index(*index),
            InstanceKey::Key(text) => pb::object_name::Key::Text(text.to_string()),
        }),
        old_instance_id: text_or_empty(item.old),
        provider: item.provider.to_string(),
        schema_version: item.schema_version,
    }
}

fn encode(value: &Value) -> pb::Value {
    value::encode(value, Sensitive::Reveal)
}
