//! The changes to resources and outputs.

use std::collections::{BTreeMap, BTreeSet};

use purlin_proto::v1::{
    DeclaredModule, Effect, MetaArguments, ObjectChange, ObjectName, Overview, Value,
    object_name::Key,
};
use serde_json::{Value as Json, json};

use super::{Change, masks, values};
use crate::json::value::path;
use crate::values::hides_something;

pub fn resource(change: &Change, reason: Option<&str>) -> Json {
    let Change {
        facts,
        before,
        after,
    } = *change;
    let mask = |side: Option<&Value>| side.map_or(false.into(), masks::sensitive);
    let unknown = after.filter(|after| !masks::is_wholly_known(after));
    let mut details = json!({
        "actions": actions(facts.effect()),
        "before": before.map(masks::known),
        "after": after.map(masks::known),
        "after_unknown": unknown.map_or(json!({}), masks::unknown),
        "before_sensitive": mask(before),
        "after_sensitive": mask(after),
    });
    if is_replacement(facts.effect()) && !facts.replace_paths.is_empty() {
        details["replace_paths"] = facts.replace_paths.iter().map(path).collect();
    }
    if let Some(id) = &facts.import_id {
        details["importing"] = json!({ "id": id });
    }
    let name = facts.name.clone().unwrap_or_default();
    let optional = json!({
        "previous_address": facts.former_address,
        "module_address": name.modules.last(),
        "deposed": name.old_instance_id,
        "action_reason": reason,
    });
    let mut resource = values::named(&name, optional);
    resource["change"] = details;
    resource
}

pub fn deferred(change: &Change) -> Json {
    let reason = match change.facts.reason.as_str() {
        "unknown_instances" => "instance_count_unknown",
        "unknown_provider" => "provider_config_unknown",
        "waits_on_deferred" => "deferred_prereq",
        _ => "unknown",
    };
    json!({ "reason": reason, "resource_change": resource(change, None) })
}

fn actions(effect: Effect) -> &'static [&'static str] {
    match effect {
        Effect::None | Effect::Postpone => &["no-op"],
        Effect::Create => &["create"],
        Effect::Update => &["update"],
        Effect::Read => &["read"],
        Effect::CreateThenDelete => &["create", "delete"],
        Effect::DeleteThenCreate => &["delete", "create"],
        Effect::ForgetThenCreate => &["forget", "create"],
        Effect::Forget => &["forget"],
        // An effect that only a newer engine knows must not pass a policy as harmless.
        Effect::Delete | Effect::Unspecified => &["delete"],
    }
}

fn is_replacement(effect: Effect) -> bool {
    use Effect::{CreateThenDelete, DeleteThenCreate, ForgetThenCreate};
    matches!(
        effect,
        CreateThenDelete | DeleteThenCreate | ForgetThenCreate
    )
}

/// Finds Terraform's `action_reason`, which for a delete depends on what is still declared.
pub struct Reasons<'a> {
    blocks: BTreeMap<&'a str, &'a MetaArguments>,
    /// The module instances in which something stays.
    modules: BTreeSet<&'a String>,
}

impl<'a> Reasons<'a> {
    pub fn new(overview: &'a Overview, changes: &[Change<'a>]) -> Self {
        let mut blocks = BTreeMap::new();
        let mut unvisited: Vec<&DeclaredModule> = overview.root_module.iter().collect();
        while let Some(module) = unvisited.pop() {
            let declared = module.blocks.iter();
            blocks.extend(
                declared.filter_map(|b| Some((&*b.name.as_ref()?.address, b.meta.as_ref()?))),
            );
            unvisited.extend(
                module
                    .calls
                    .values()
                    .filter_map(|call| call.module.as_ref()),
            );
        }
        let staying = changes.iter().filter(|change| change.after.is_some());
        let names = staying.filter_map(|change| change.facts.name.as_ref());
        let modules = names.flat_map(|name| &name.modules).collect();
        Self { blocks, modules }
    }

    pub fn of(&self, change: &ObjectChange) -> Option<&'static str> {
        Some(match (change.effect(), change.reason.as_str()) {
            (effect, reason) if is_replacement(effect) => match reason {
                "tainted" => "replace_because_tainted",
                "requested" => "replace_by_request",
                "triggered" => "replace_by_triggers",
                _ => "replace_because_cannot_update",
            },
            (Effect::Delete | Effect::Forget, "orphan" | "removed" | "retained") => {
                self.of_orphan(change.name.as_ref()?, !change.former_address.is_empty())?
            }
            _ => return None,
        })
    }

    fn of_orphan(&self, name: &ObjectName, moved: bool) -> Option<&'static str> {
        let Some(block) = self.blocks.get(&*name.block.as_ref()?.address) else {
            return Some(match moved {
                true => "delete_because_no_move_target",
                false => "delete_because_no_resource_config",
            });
        };
        let module_stays = (name.modules.last()).is_none_or(|module| self.modules.contains(module));
        Some(match (&name.key, &block.count, &block.for_each) {
            _ if !module_stays => "delete_because_no_module",
            (Some(Key::Index(_)), Some(_), _) => "delete_because_count_index",
            (Some(Key::Text(_)), _, Some(_)) => "delete_because_each_key",
            (None, None, None) => "delete_because_enabled_false",
            _ => "delete_because_wrong_repetition",
        })
    }
}

pub fn outputs(overview: &Overview) -> BTreeMap<&str, Json> {
    let (stored, planned) = (&overview.outputs, &overview.planned_outputs);
    // A null output is not stored, but is listed.
    let declared = overview.root_module.iter().flat_map(|root| &root.outputs);
    let declared = declared.filter_map(|(name, output)| (!output.ephemeral).then_some(name));
    let names = stored.keys().chain(planned.keys()).chain(declared);
    BTreeMap::from_iter(names.map(|name| (&**name, output(stored.get(name), planned.get(name)))))
}

fn output(before: Option<&Value>, after: Option<&Value>) -> Json {
    let effect = match (before, after) {
        _ if before == after => Effect::None,
        (None, _) => Effect::Create,
        (_, None) => Effect::Delete,
        _ => Effect::Update,
    };
    let sensitive = before.into_iter().chain(after).any(hides_something);
    let unknown = after.filter(|after| !masks::is_wholly_known(after));
    let mut change = json!({
        "actions": actions(effect),
        "before": before.map(masks::known),
        "after_unknown": unknown.map_or(false.into(), masks::unknown),
        "before_sensitive": sensitive,
        "after_sensitive": sensitive,
    });
    if !after.is_some_and(masks::is_unknown) {
        change["after"] = after.map(masks::known).into();
    }
    change
}
