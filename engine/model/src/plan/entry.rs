//! What a plan has apply do at one address.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Action, Change, Drift, Question, Reason};
use crate::action::Invocation;
use crate::ids::IdempotencyKey;
use crate::provider::Planned;
use crate::row::{Generation, Origin, ResourceRow, Row};
use crate::store::Holder;
use crate::{Address, Diagnostics, InstanceId, Path, ResourceAddress, Value, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub address: Address,
    pub work: Work,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub disposal: Disposal,
    pub origin: Arc<Origin>,
    /// The version of the row that is stored at this address.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub version: Option<Version>,
    /// The row as planning came to know it, where that differs from the stored one. Apply starts
    /// from it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub revised: Option<Row>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub former_address: Option<Address>,
    /// Absent where nothing changes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub change: Option<Box<Change>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<Box<Drift>>,
}

/// What apply does at one address. Whatever it is, the row's old generations are deleted too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Work {
    /// Make no call.
    Keep(Rewrite),
    /// Begin or resume the current generation's create.
    Create(Box<Write>),
    /// Update or adopt the current generation.
    Update(Box<Write>),
    /// Begin a new generation.
    Replace(Box<Write>),
    /// Delete the objects, then the row.
    Remove {
        /// Another row holds the current object, or is about to. It is left to that row.
        heir: Option<Holder>,
    },
    /// Drop the row and keep its objects.
    Forget,
    /// Run a task. Unless forced, skip it if its inputs turn out unchanged.
    Run { forced: bool, inputs: Value },
    /// Call an action on request. Having no row, it keeps its key here.
    Invoke(IdempotencyKey),
    /// A data source, already read.
    Known(Value),
    /// A data source to read during apply.
    Read,
    /// A whole block, or the removal of one row, waits for a later plan.
    Defer,
    /// Nothing happens here, or to dependents, until a person answers.
    Ask(Question),
    /// Nothing happens here, or to dependents. The rest of the plan goes ahead.
    Blocked(Obstacle),
}

/// The terms on which apply takes the row's generations off the record.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Disposal {
    /// The old generations that earlier runs left, newest first.
    pub old_objects: Vec<OldObject>,
    /// The deletes come before the entry's own write and before those of its dependencies.
    pub delete_first: bool,
    /// Generations are dropped without a call.
    pub retain: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OldObject {
    pub instance_id: InstanceId,
    pub value: Value,
}

/// Why a row that needs no call is written anyway.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rewrite {
    No,
    /// Refreshing found something new. The write is skipped if another run gets there first.
    Observation,
    /// Settings such as `retain` changed.
    Settings,
    /// An existing object is linked as it is, since matching the configuration would replace it.
    Link,
}

/// The terms on which apply may call `reconcile`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Write {
    /// Of the generation that will be current.
    pub instance_id: InstanceId,
    /// As evaluated, with any unknowns. Whatever is known must be the same at apply.
    pub inputs: Value,
    /// How the object's inputs were seen to have drifted.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub observed_inputs: Option<Value>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub planned: Option<Planned>,
    /// Some inputs or bindings were unknown, so apply asks for the verdict again.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub provisional: bool,
    /// That second verdict may be a replacement, in this order.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub may_replace: Option<Order>,
    /// A dependent is removed, or is or may be replaced. It would have to go before a delete-first
    /// replacement.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub has_replaced_dependent: bool,
    /// The verdict is at least an update, whatever the provider says.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub forced: bool,
    /// A `replace_triggered_by` asks for this replacement of a sound object.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub triggered: bool,
    /// For a repair: the paths that a type with `own_ignore_changes` is to leave as they are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spared: Vec<Path>,
    /// An object that exists without our mark may be taken over.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub adopt: bool,
    /// Planning already found that no object exists.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub probed: bool,
    /// For a new row: see [`ResourceRow::no_probe`](crate::row::ResourceRow::no_probe).
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub no_probe: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub can_precreate: bool,
    /// Set by the block, or by a block that depends on it.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub create_before_destroy: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Order {
    CreateFirst,
    DeleteFirst,
}

/// Why nothing can be done at an address.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Obstacle {
    Problem(Diagnostics),
    /// It waits for an address that has a problem or a question, or is being forgotten.
    Behind(Address),
}

impl Entry {
    /// Looks among entries that are in address order.
    pub fn find<'e>(entries: &'e [Self], address: &Address) -> Option<&'e Self> {
        let found = entries.binary_search_by(|entry| entry.address.cmp(address));
        found.ok().map(|index| &entries[index])
    }

    /// The entries of one block, among entries that are in address order.
    pub fn of_block<'e>(entries: &'e [Self], block: &ResourceAddress) -> &'e [Self] {
        let start = entries.partition_point(|entry| entry.address.resource < *block);
        let rest = &entries[start..];
        let is_own = |entry: &Self| entry.address.resource == *block;
        // Most blocks have few instances, so the end is sought from the start.
        let mut reach = 1;
        while rest.get(reach).is_some_and(is_own) {
            reach *= 2;
        }
        &rest[..rest[..reach.min(rest.len())].partition_point(is_own)]
    }

    /// Whether apply evaluates this entry's inputs and sends them to its provider.
    pub fn needs_inputs(&self) -> bool {
        self.write().is_some()
            || matches!(self.work, Work::Run { .. } | Work::Read | Work::Invoke(_))
    }

    /// Whether apply evaluates anything for this entry: its inputs, or those of its hooks.
    pub fn is_evaluated(&self) -> bool {
        self.needs_inputs() || !self.invocations().is_empty()
    }

    pub fn invocations(&self) -> &[Invocation] {
        self.change
            .as_ref()
            .map_or(&[], |change| &change.invocations)
    }

    /// Whether a question or an obstacle leaves the address as it is.
    pub fn is_held(&self) -> bool {
        matches!(self.work, Work::Ask(_) | Work::Blocked(_))
    }

    pub fn is_removal(&self) -> bool {
        matches!(self.work, Work::Remove { .. } | Work::Forget)
    }

    pub fn problem(&self) -> Option<&Diagnostics> {
        match &self.work {
            Work::Blocked(Obstacle::Problem(errors)) => Some(errors),
            _ => None,
        }
    }

    pub fn reason(&self) -> Option<Reason> {
        self.change.as_ref()?.reason
    }

    /// Whether apply must write this entry's row.
    pub fn writes_row(&self) -> bool {
        match self.work {
            Work::Keep(Rewrite::No | Rewrite::Observation) => {
                self.has_old_generations() || self.is_evaluated()
            }
            Work::Invoke(_) => false,
            Work::Known(_) | Work::Read | Work::Defer | Work::Ask(_) | Work::Blocked(_) => false,
            _ => true,
        }
    }

    pub fn action(&self) -> Action {
        let adopting = self.change.as_ref().is_some_and(|change| change.adopting);
        match &self.work {
            Work::Keep(_) | Work::Create(_) if self.has_old_generations() => Action::Replace,
            Work::Keep(Rewrite::Link) => Action::Adopt,
            Work::Keep(_) if self.is_evaluated() => Action::Invoke,
            Work::Invoke(_) => Action::Invoke,
            Work::Keep(_) | Work::Known(_) => Action::Noop,
            Work::Create(_) => Action::Create,
            Work::Update(_) if adopting => Action::Adopt,
            Work::Update(_) => Action::Update,
            Work::Replace(_) => Action::Replace,
            Work::Remove { heir: Some(_) } | Work::Forget => Action::Forget,
            Work::Remove { heir: None } => Action::Delete,
            Work::Run { .. } => Action::Run,
            Work::Read => Action::Read,
            Work::Defer => Action::Defer,
            Work::Ask(_) => Action::Ask,
            Work::Blocked(_) => Action::Blocked,
        }
    }

    pub fn write(&self) -> Option<&Write> {
        self.work.write()
    }

    pub fn write_mut(&mut self) -> Option<&mut Write> {
        match &mut self.work {
            Work::Create(write) | Work::Update(write) | Work::Replace(write) => Some(write),
            _ => None,
        }
    }

    pub fn may_replace(&self) -> Option<Order> {
        self.write()?.may_replace
    }

    /// The most severe replacement that apply may carry out.
    pub fn replacement_order(&self) -> Option<Order> {
        match self.work {
            Work::Replace(_) if self.deletes_first() => Some(Order::DeleteFirst),
            Work::Replace(_) => Some(Order::CreateFirst),
            _ => self.may_replace(),
        }
    }

    /// Whether apply starts a generation here that has no object yet for a cycle's peers to use.
    pub fn lacks_object(&self, row: Option<&Row>) -> bool {
        let current = row.and_then(|row| row.generations().next());
        match self.work {
            Work::Replace(_) => true,
            Work::Create(_) => current.is_none_or(|current| current.object().is_none()),
            _ => false,
        }
    }

    /// Whether a cycle's peers can learn nothing of the object until it is wholly made.
    pub fn is_silent(&self, row: Option<&Row>) -> bool {
        self.lacks_object(row) && self.write().is_some_and(|write| !write.can_precreate)
    }

    pub fn is_triggered(&self) -> bool {
        self.write().is_some_and(|write| write.triggered)
    }

    /// Whether generations that go are dropped without a call.
    pub fn retains(&self) -> bool {
        self.disposal.retain
    }

    pub fn deletes_first(&self) -> bool {
        self.disposal.delete_first
    }

    pub fn has_old_generations(&self) -> bool {
        !self.disposal.old_objects.is_empty()
    }

    /// Whether apply may take the current generation off the record.
    pub fn may_end_current(&self) -> bool {
        matches!(
            self.work,
            Work::Replace(_) | Work::Remove { .. } | Work::Forget
        ) || self.may_replace().is_some()
    }

    /// Whether apply may take any generation off the record.
    pub fn may_end_any(&self) -> bool {
        let held_back = self.is_held() || self.work == Work::Defer;
        !held_back && (self.may_end_current() || self.has_old_generations())
    }

    /// Whether a generation may go otherwise than by being forgotten.
    pub fn may_delete(&self) -> bool {
        self.may_end_any() && !self.retains() && self.work != Work::Forget
    }

    /// The generations of its row that go, if [any does](Self::may_end_any).
    pub fn doomed<'r>(&self, row: &'r Row) -> impl Iterator<Item = &'r Generation> + use<'r> {
        row.generations().skip(usize::from(!self.may_end_current()))
    }
}

impl Disposal {
    pub fn of(row: Option<&ResourceRow>, retain: bool) -> Self {
        let old = row.into_iter().flat_map(|row| row.chain.iter());
        Self {
            old_objects: Vec::from_iter(old.map(|generation| OldObject {
                instance_id: generation.instance_id,
                value: generation.value(),
            })),
            delete_first: false,
            retain,
        }
    }
}

impl Work {
    pub fn write(&self) -> Option<&Write> {
        match self {
            Self::Create(write) | Self::Update(write) | Self::Replace(write) => Some(write),
            _ => None,
        }
    }
}

impl Write {
    /// The narrowest terms: these inputs, and no further latitude.
    pub fn new(instance_id: InstanceId, inputs: Value) -> Self {
        Self {
            instance_id,
            inputs,
            observed_inputs: None,
            planned: None,
            provisional: false,
            may_replace: None,
            has_replaced_dependent: false,
            forced: false,
            triggered: false,
            spared: Vec::new(),
            adopt: false,
            probed: false,
            no_probe: false,
            can_precreate: false,
            create_before_destroy: false,
        }
    }
}
