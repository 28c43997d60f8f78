//! What the store keeps for one address.
//!
//! A row's status is never stored. It follows from the current generation's [`Progress`] and from
//! whether old generations remain, so it cannot contradict them. Each kind of progress holds
//! exactly the data that it needs, and [`KnownValue`] keeps unknowns out.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::action::OwedHooks;
use crate::ids::IdempotencyKey;
use crate::object::{Identity, Object, overlay};
use crate::schema::TypeSchema;
use crate::secret::SecretUse;
use crate::{
    Address, InstanceId, KnownValue, Path, ProviderAddress, ProviderSource, ResourceAddress, Type,
    Value,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Row {
    Resource(Box<ResourceRow>),
    Task(Box<TaskRow>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowStatus {
    Creating,
    Created,
    Updating,
    Updated,
    Replacing,
    Replaced,
    Deleting,
    Running,
    Ran,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ResourceRow {
    pub current: Generation,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub chain: Chain,
    /// A renamed object once lived at this address, and a search by inputs might find it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub no_probe: bool,
    /// The row has moved or was only linked, so its object is not marked with this address yet.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub owes_update: bool,
    /// The addresses that it has had since that object was last marked.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub former_addresses: Vec<Address>,
}

/// The generations that await deletion, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Chain {
    generations: Vec<Generation>,
    delete_first: bool,
}

/// One physical object's life at an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Generation {
    pub instance_id: InstanceId,
    pub origin: Origin,
    /// The latest attempt, whether or not it finished.
    pub declared: Declared,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub protection: Protection,
    pub progress: Progress,
    /// Its object is not to be trusted, so the next plan replaces it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub tainted: bool,
    /// Set from the first call that may make a new object, until that object's hooks have finished.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<OwedHooks>,
}

/// Everything needed to reach an object once its configuration is gone.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    pub provider: Arc<ProviderRecord>,
    pub type_name: Arc<str>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub schema_version: u64,
    /// As that version's [`Traits::dynamic_parts`](crate::schema::Traits::dynamic_parts).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dynamic_parts: Option<Type>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub mode: Option<Mode>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ProviderRecord {
    pub source: ProviderSource,
    pub version: String,
    pub address: ProviderAddress,
    /// Null from an import until the next apply, since a state file does not hold it. Also null if
    /// any part of it is ephemeral, other than references to secrets, which it keeps.
    pub config: KnownValue,
}

/// Which variant of a type manages an object. A type with one variant has no mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Mode {
    Live,
    Local,
}

/// What the configuration asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declared {
    pub inputs: KnownValue,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub bindings: BTreeMap<String, KnownValue>,
    pub dependencies: Arc<Dependencies>,
    /// The secrets that its write-only inputs were given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub secrets: Vec<SecretUse>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dependencies {
    /// Referred to by inputs or `depends_on`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub direct: BTreeSet<ResourceAddress>,
    /// Referred to by bindings alone. Inside a cycle these impose no order on deletes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub bound: BTreeSet<ResourceAddress>,
}

/// The `lifecycle` settings that must outlast their block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protection {
    pub retain: bool,
    pub create_before_destroy: bool,
    pub prevent_destroy: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Progress {
    Creating(Creation),
    Ready {
        object: Object,
        updated: bool,
    },
    Updating {
        object: Object,
        /// What was last settled. An adoption has nothing.
        prior: Option<Declared>,
        /// Absent until the first call.
        attempt: Option<Attempt>,
    },
    Deleting {
        object: Object,
        attempt: Attempt,
    },
}

/// A create that has not finished.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Creation {
    /// From a placeholder, a probe or a failed call.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub partial: Option<Object>,
    pub calls: Calls,
    /// The inputs that were unknown when this was written, and are stored as null.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub omitted_inputs: Vec<Path>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub omitted_bindings: Vec<String>,
    /// What `attempt` asked for.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub extent: Extent,
    /// Where the row was before it moved. The object, if it exists, is marked with one of these.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub former_addresses: Vec<Address>,
    pub attempt: Option<Attempt>,
}

/// How much of an object one call is to make. Calls of different extent never share a key.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Extent {
    #[default]
    Whole,
    Placeholder,
    WithoutBindings,
}

/// What became of the calls that tried to create an object.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Calls {
    /// None was made, or the object is known not to exist.
    #[default]
    None,
    /// Each ended in an error, or a person has settled the matter.
    Answered,
    /// One got no reply, so the object may exist.
    Unanswered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attempt {
    pub key: IdempotencyKey,
    /// From 1.
    pub number: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskRow {
    pub origin: Origin,
    pub inputs: KnownValue,
    /// Identifies the inputs, write-only ones included.
    #[serde(with = "serde_bytes")]
    pub input_hash: [u8; 32],
    pub progress: TaskProgress,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum TaskProgress {
    Running { attempt: Attempt },
    Ran { output: KnownValue },
}

impl Row {
    pub fn status(&self) -> RowStatus {
        match self {
            Self::Resource(row) => row.status(),
            Self::Task(task) => match task.progress {
                TaskProgress::Running { .. } => RowStatus::Running,
                TaskProgress::Ran { .. } => RowStatus::Ran,
            },
        }
    }

    pub fn as_resource(&self) -> Option<&ResourceRow> {
        match self {
            Self::Resource(row) => Some(row),
            Self::Task(_) => None,
        }
    }

    pub fn as_task(&self) -> Option<&TaskRow> {
        match self {
            Self::Resource(_) => None,
            Self::Task(task) => Some(task),
        }
    }

    /// The current generation's, or the task's.
    pub fn origin(&self) -> &Origin {
        match self {
            Self::Resource(row) => &row.current.origin,
            Self::Task(task) => &task.origin,
        }
    }

    /// The current generation, then the old ones. A task has none.
    pub fn generations(&self) -> impl Iterator<Item = &Generation> {
        self.as_resource().into_iter().flat_map(|r| r.generations())
    }

    /// Every block that one of this row's objects may depend on. A block may come up twice.
    pub fn dependencies(&self) -> impl Iterator<Item = &ResourceAddress> {
        let recorded = self.generations().flat_map(Generation::dependencies);
        recorded.flat_map(Dependencies::all)
    }

    /// The object that this row lays claim to, which no other row may delete.
    pub fn held_identity(&self) -> Option<Identity> {
        let current = &self.as_resource()?.current;
        match current.progress {
            Progress::Deleting { .. } => None,
            _ => current.identity(),
        }
    }

    /// Inputs and attributes together, as other resources see them.
    pub fn value(&self) -> Value {
        match self {
            Self::Resource(row) => row.current.value(),
            Self::Task(task) => match &task.progress {
                TaskProgress::Running { .. } => task.inputs.clone().into(),
                TaskProgress::Ran { output } => overlay(&task.inputs, output),
            },
        }
    }

    /// Absent while a create or a task is unfinished: what it lacks is unknown, not null.
    pub fn finished_value(&self) -> Option<Value> {
        use RowStatus::{Creating, Replacing, Running};
        (!matches!(self.status(), Creating | Replacing | Running)).then(|| self.value())
    }
}

impl From<ResourceRow> for Row {
    fn from(row: ResourceRow) -> Self {
        Self::Resource(Box::new(row))
    }
}

impl From<TaskRow> for Row {
    fn from(row: TaskRow) -> Self {
        Self::Task(Box::new(row))
    }
}

impl ResourceRow {
    pub fn new(current: Generation) -> Self {
        Self {
            current,
            chain: Chain::default(),
            no_probe: false,
            owes_update: false,
            former_addresses: Vec::new(),
        }
    }

    pub fn status(&self) -> RowStatus {
        match (&self.current.progress, self.chain.is_empty()) {
            (Progress::Creating(_), true) => RowStatus::Creating,
            (Progress::Creating(_), false) => RowStatus::Replacing,
            (Progress::Ready { updated: false, .. }, true) => RowStatus::Created,
            (Progress::Ready { updated: true, .. }, true) => RowStatus::Updated,
            (Progress::Updating { .. }, true) => RowStatus::Updating,
            (Progress::Ready { .. } | Progress::Updating { .. }, false) => RowStatus::Replaced,
            (Progress::Deleting { .. }, _) => RowStatus::Deleting,
        }
    }

    /// Makes `successor` current. The generation that it succeeds stays on record until deleted.
    pub fn replace_with(&mut self, successor: Generation, delete_first: bool) {
        let former = std::mem::replace(&mut self.current, successor);
        self.chain.generations.insert(0, former);
        self.chain.delete_first = delete_first;
        self.forget_moves();
    }

    /// Goes back to the old object, if a replacement has made nothing to take its place.
    pub fn call_off_replacement(&mut self) {
        // An imported row may have an old object and no successor, without ever having tried.
        let deleted_first = self.chain.delete_first;
        let made_nothing = |c: &Creation| {
            (deleted_first || c.attempt.is_some()) && c.partial.is_none() && !c.is_in_doubt()
        };
        while !self.chain.is_empty() && self.current.creation().is_some_and(made_nothing) {
            self.drop_current();
        }
    }

    /// Lets the newest old generation take the current one's place, if there is one.
    pub fn drop_current(&mut self) {
        if !self.chain.is_empty() {
            self.current = self.chain.generations.remove(0);
            self.chain.delete_first &= !self.chain.is_empty();
        }
    }

    /// Records that the current object carries this row's address.
    pub fn forget_moves(&mut self) {
        self.owes_update = false;
        self.former_addresses.clear();
    }

    /// Takes an old generation off the record. With the last one gone, the replacement is over.
    pub fn drop_old(&mut self, instance_id: InstanceId) {
        let chain = &mut self.chain;
        chain.generations.retain(|g| g.instance_id != instance_id);
        if chain.is_empty() {
            chain.delete_first = false;
            if let Progress::Ready { updated, .. } = &mut self.current.progress {
                *updated = false;
            }
        }
    }

    /// The current generation, then the old ones.
    pub fn generations(&self) -> impl Iterator<Item = &Generation> {
        std::iter::once(&self.current).chain(self.chain.iter())
    }

    pub fn generations_mut(&mut self) -> impl Iterator<Item = &mut Generation> {
        std::iter::once(&mut self.current).chain(&mut self.chain.generations)
    }
}

impl Chain {
    /// Whether the replacement under way deletes these before it creates their successor.
    pub fn delete_first(&self) -> bool {
        self.delete_first
    }
}

impl std::ops::Deref for Chain {
    type Target = [Generation];

    fn deref(&self) -> &[Generation] {
        &self.generations
    }
}

impl Generation {
    pub fn object(&self) -> Option<&Object> {
        match &self.progress {
            Progress::Creating(creation) => creation.partial.as_ref(),
            Progress::Ready { object, .. }
            | Progress::Updating { object, .. }
            | Progress::Deleting { object, .. } => Some(object),
        }
    }

    /// Records newer knowledge of the object, whatever is under way.
    pub fn set_object(&mut self, seen: Object) {
        match &mut self.progress {
            Progress::Creating(creation) => creation.partial = Some(seen),
            Progress::Ready { object, .. }
            | Progress::Updating { object, .. }
            | Progress::Deleting { object, .. } => *object = seen,
        }
    }

    pub fn creation(&self) -> Option<&Creation> {
        match &self.progress {
            Progress::Creating(creation) => Some(creation),
            _ => None,
        }
    }

    pub fn creation_mut(&mut self) -> Option<&mut Creation> {
        match &mut self.progress {
            Progress::Creating(creation) => Some(creation),
            _ => None,
        }
    }

    pub fn prior(&self) -> Option<&Declared> {
        match &self.progress {
            Progress::Updating { prior, .. } => prior.as_ref(),
            _ => None,
        }
    }

    pub fn identity(&self) -> Option<Identity> {
        self.origin.identity(self.object()?)
    }

    /// What the real object may depend on: an unfinished update may not have let go of the old.
    pub fn dependencies(&self) -> impl Iterator<Item = &Dependencies> {
        let declared = std::iter::once(&self.declared).chain(self.prior());
        declared.map(|declared| &*declared.dependencies)
    }

    /// Inputs and attributes together, as other resources see them.
    pub fn value(&self) -> Value {
        let value = match self.object() {
            Some(object) => overlay(&self.declared.inputs, &object.attributes),
            None => self.declared.inputs.clone().into(),
        };
        // Until an update has finished, the object may still hold a secret of its former inputs.
        match self.prior() {
            Some(prior) => value.with_marks_from(&prior.inputs),
            None => value,
        }
    }
}

impl Progress {
    /// Whether the object was made whole, and no delete has reached it.
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Ready { .. } | Self::Updating { .. })
    }
}

impl Origin {
    /// Of an object that is written under this schema.
    pub fn new(provider: Arc<ProviderRecord>, schema: &TypeSchema, mode: Option<Mode>) -> Self {
        Self {
            provider,
            type_name: schema.name.as_str().into(),
            schema_version: schema.version,
            dynamic_parts: schema.traits.dynamic_parts.clone(),
            mode,
        }
    }

    /// Names a type whose schema has yet to be looked up.
    pub fn of_type(provider: Arc<ProviderRecord>, type_name: Arc<str>) -> Self {
        Self {
            provider,
            type_name,
            schema_version: 0,
            dynamic_parts: None,
            mode: None,
        }
    }

    /// Objects made before their type had variants count as live.
    pub fn effective_mode(&self) -> Mode {
        self.mode.unwrap_or(Mode::Live)
    }

    pub fn identity(&self, object: &Object) -> Option<Identity> {
        Some(Identity {
            provider: self.provider.source.canonical(),
            type_name: self.type_name.clone(),
            mode: self.effective_mode(),
            physical_id: object.physical_id.clone()?,
        })
    }
}

impl Dependencies {
    pub fn all(&self) -> impl Iterator<Item = &ResourceAddress> {
        self.direct.iter().chain(&self.bound)
    }
}

impl Creation {
    /// Some of the stored inputs or bindings are only placeholders.
    pub fn is_incomplete(&self) -> bool {
        !(self.omitted_inputs.is_empty() && self.omitted_bindings.is_empty())
    }

    /// The object may exist, and nothing on record says where.
    pub fn is_in_doubt(&self) -> bool {
        self.partial.is_none() && self.calls == Calls::Unanswered
    }
}
