//! What a plan tells people and rules about one address.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::action::Invocation;
use crate::secret::SecretUse;
use crate::{Mode, Path, ProviderSource, Value};

/// An entry as a person reviews it. Whether and when objects go is in its
/// [`Disposal`](super::Disposal).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    /// The first of perhaps several. Apply never acts on it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub reason: Option<Reason>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub before: Option<Value>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub after: Option<Value>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub replace_paths: Vec<Path>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub former_mode: Option<Mode>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub bindings: BTreeMap<String, Action>,
    /// The object exists, and is not yet ours.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub adopting: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub let_go: Option<LetGo>,
    /// The linked id of the object that `before` describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// Its type is known to hold no data.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub stateless: bool,
    /// The providers, other than the entry's, that the row's objects belong to.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub former_providers: BTreeSet<ProviderSource>,
    /// The hooks that may run once the object is written, in order, or an action's own call.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invocations: Vec<Invocation>,
    /// The secrets that the inputs refer to.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretUse>,
}

/// The object that a row had, before it is linked to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LetGo {
    pub id: Option<String>,
    pub value: Value,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reason {
    Resumed,
    Cleanup,
    HooksOwed,
    SecretChanged,
    Gone,
    Drifted,
    Orphan,
    Retained,
    Shared,
    Found,
    Given,
    Requested,
    Tainted,
    Moved,
    ModeChanged,
    ProviderChanged,
    DependencyReplaced,
    UnknownInstances,
    UnknownProvider,
    WaitsOnDeferred,
    Triggered,
    Removed,
    Lockfile,
    InputsChanged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Action {
    Noop,
    Create,
    Update,
    Adopt,
    Replace,
    Delete,
    Forget,
    Run,
    /// Call an action, or finish an object's hooks.
    Invoke,
    Read,
    Defer,
    Ask,
    Blocked,
}

/// How an object was found to differ from its row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Drift {
    pub recorded: Value,
    /// Absent if the object is gone.
    pub seen: Option<Value>,
}

impl Reason {
    /// A stable name, and a phrase that completes "because".
    pub fn describe(self) -> (&'static str, &'static str) {
        match self {
            Self::Resumed => ("resumed", "an earlier run did not finish it"),
            Self::Cleanup => ("cleanup", "an earlier run left old objects to delete"),
            Self::HooksOwed => ("hooks_owed", "an earlier run did not finish its hooks"),
            Self::SecretChanged => (
                "secret_changed",
                "it has yet to be given a secret's present value",
            ),
            Self::InputsChanged => ("inputs_changed", "its inputs have changed, or may"),
            Self::Gone => ("gone", "its object no longer exists"),
            Self::Drifted => ("drifted", "its object was changed outside Purlin"),
            Self::Orphan => ("orphan", "it is not in the configuration"),
            Self::Retained => ("retained", "its object is to be retained"),
            Self::Shared => ("shared", "another resource holds the same object"),
            Self::Found => ("found", "its object already exists"),
            Self::Given => ("given", "an import or -link named its object"),
            Self::Lockfile => ("lockfile", "the links lockfile names its object"),
            Self::Requested => ("requested", "-replace or -force asked for it"),
            Self::Triggered => ("triggered", "something in its replace_triggered_by changes"),
            Self::Removed => ("removed", "a removed block says to keep its object"),
            Self::Tainted => ("tainted", "it is tainted"),
            Self::Moved => ("moved", "its object must learn its new address"),
            Self::ModeChanged => ("mode_changed", "its mode changes"),
            Self::ProviderChanged => ("provider_changed", "its provider changes"),
            Self::DependencyReplaced => (
                "dependency_replaced",
                "it must go before a resource that it depends on is replaced",
            ),
            Self::UnknownInstances => (
                "unknown_instances",
                "its count or for_each is not known until apply",
            ),
            Self::UnknownProvider => (
                "unknown_provider",
                "its provider's configuration is not known until apply",
            ),
            Self::WaitsOnDeferred => ("waits_on_deferred", "it waits on a deferred resource"),
        }
    }
}

impl Change {
    /// Where `before` and `after` differ, leaf by leaf.
    pub fn changed_paths(&self) -> Vec<Path> {
        let mut paths = Vec::new();
        if let (Some(before), Some(after)) = (&self.before, &self.after) {
            collect_differences(before, after, Path::root(), &mut paths);
        }
        paths
    }
}

fn collect_differences(before: &Value, after: &Value, path: Path, paths: &mut Vec<Path>) {
    if before.same_as(after) {
        return;
    }
    // The keys inside a sensitive value are sensitive too.
    let opaque = before.marks().sensitive || after.marks().sensitive;
    let comparable = (before.fields().is_some() && after.fields().is_some())
        || (before.length().is_some() && before.length() == after.length());
    let is_set = matches!(after.kind(), crate::Kind::Set(..));
    if opaque || is_set || !comparable {
        return paths.push(path);
    }
    for (step, old) in before.steps() {
        match after.child(&step) {
            Some(new) => collect_differences(old, new, path.child(step), paths),
            None => paths.push(path.child(step)),
        }
    }
    let added = after.steps().filter(|(s, _)| before.child(s).is_none());
    paths.extend(added.map(|(step, _)| path.child(step)));
}
