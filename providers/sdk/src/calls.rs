//! What each call receives and returns.

use std::fmt;

use purlin_proto::v1::{self, Verdict, locator::By};

use crate::{Path, Value};

/// What the engine stores about a real object, and hands back on later calls.
#[derive(Clone, Default, PartialEq)]
pub struct State {
    /// An object with no unknowns. For an attribute left out, others see the input of that name.
    pub attributes: Value,
    /// Anything else that the provider wants back. Never shown.
    pub private: Vec<u8>,
    /// Names the object among all of its type. The engine never deletes an object whose physical
    /// id a live resource has too. Empty matches nothing.
    pub physical_id: String,
    /// What `read` needs to find the object with no stored state.
    pub import_id: Option<String>,
}

impl State {
    pub fn new(attributes: Value) -> Self {
        Self {
            attributes,
            ..Self::default()
        }
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("State")
            .field("attributes", &self.attributes)
            .finish_non_exhaustive()
    }
}

/// Data that another part of the configuration attached to a resource.
#[derive(Clone, Debug, PartialEq)]
pub struct Binding {
    pub sid: String,
    pub data: Value,
}

/// Find the object by `import_id` if set, else by `state` if set, else by the inputs and instance id.
#[derive(Clone, Debug, Default)]
pub struct Read {
    pub inputs: Value,
    pub state: Option<State>,
    pub import_id: Option<String>,
}

/// What `read` saw. Failing to look is an error, and never `Absent`.
#[derive(Clone, Debug, PartialEq)]
pub enum Finding {
    CannotTell,
    Absent,
    /// It is marked with this stack, stage and address.
    Owned(Found),
    /// It exists, with another mark or none.
    Unowned(Found),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    pub state: State,
    /// The inputs that would describe the object as it is. `diff` gets them as the old inputs.
    pub observed_inputs: Option<Value>,
}

/// The new inputs and bindings may hold unknowns.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// `None` for a create.
    pub old_inputs: Option<Value>,
    pub old_bindings: Vec<Binding>,
    pub inputs: Value,
    pub bindings: Vec<Binding>,
    pub state: Option<State>,
    /// The object's create began and did not finish.
    pub partly_created: bool,
}

/// What new inputs would take. The default has no opinion.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Change {
    pub verdict: Verdict,
    /// The inputs that force a replacement. With an update: the unknown ones that may turn out to.
    pub replace_paths: Vec<Path>,
    /// Overrides the type's `delete_first`.
    pub delete_first: Option<bool>,
    /// Overrides the type's `stable_attributes`.
    pub stable_attributes: Option<Vec<String>>,
    /// The attributes to come. Each known value is a promise, which the engine checks.
    pub planned: Option<Value>,
    /// The type has `precreate`, but these inputs rule it out.
    pub cannot_precreate: bool,
}

/// The inputs and bindings may hold unknowns.
#[derive(Clone, Debug, Default)]
pub struct Precreate {
    pub inputs: Value,
    pub bindings: Vec<Binding>,
}

/// With no `state`, create. With `state` and no `old_inputs`, finish a create or take an object
/// over. With both, update.
#[derive(Clone, Debug, Default)]
pub struct Reconcile {
    pub inputs: Value,
    pub bindings: Vec<Binding>,
    pub old_inputs: Option<Value>,
    pub state: Option<State>,
    /// As `diff` returned it.
    pub planned: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub struct Delete {
    /// What this object was made with. The configuration may have moved on.
    pub inputs: Value,
    pub state: Option<State>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    Done,
    /// The object is on its way out. The engine will call again.
    InProgress,
}

/// What the engine holds for one object.
#[derive(Clone, Debug)]
pub struct Stored {
    pub inputs: Value,
    /// `None` if the object's create never finished.
    pub state: Option<State>,
}

/// An object that a `moved` block brings from another type.
#[derive(Clone, Debug)]
pub struct Move {
    pub former_provider: String,
    pub former_type: String,
    pub stored_version: u64,
    pub stored: Stored,
}

pub(crate) fn import_id(locator: Option<v1::Locator>) -> Option<String> {
    match locator?.by? {
        By::ImportId(id) => Some(id),
        By::Identity(_) => None,
    }
}

pub(crate) fn locator(import_id: String) -> v1::Locator {
    v1::Locator {
        by: Some(By::ImportId(import_id)),
    }
}

pub(crate) fn convert_all<T: Into<U>, U>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(Into::into).collect()
}

impl From<v1::ObjectState> for State {
    fn from(state: v1::ObjectState) -> Self {
        Self {
            attributes: state.attributes.into(),
            private: state.private,
            physical_id: state.physical_id,
            import_id: import_id(state.locator),
        }
    }
}

impl From<State> for v1::ObjectState {
    fn from(state: State) -> Self {
        Self {
            attributes: Some(state.attributes.into()),
            private: state.private,
            physical_id: state.physical_id,
            locator: state.import_id.map(locator),
            identity_version: 0,
        }
    }
}

impl From<v1::Binding> for Binding {
    fn from(binding: v1::Binding) -> Self {
        Self {
            sid: binding.sid,
            data: binding.data.into(),
        }
    }
}

impl From<Binding> for v1::Binding {
    fn from(binding: Binding) -> Self {
        Self {
            sid: binding.sid,
            data: Some(binding.data.into()),
        }
    }
}
