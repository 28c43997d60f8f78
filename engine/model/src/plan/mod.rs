//! A plan: every decision of a run, made before anything changes.

mod change;
mod counts;
mod entry;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::change::{Action, Change, Drift, LetGo, Reason};
pub use self::counts::PlanCounts;
pub use self::entry::{Disposal, Entry, Obstacle, OldObject, Order, Rewrite, Work, Write};
use crate::check::Check;
use crate::inventory::Inventory;
use crate::link::{Link, Relink};
use crate::policy::{Review, User};
pub use crate::question::{Choice, Question};
use crate::row::Row;
use crate::{Address, Diagnostic, PlanId, ResourceAddress, StageId, Timestamp, Value, Version};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: PlanId,
    pub stage: StageId,
    pub goal: Goal,
    pub author: User,
    pub created_at: Timestamp,
    /// The release of Purlin. Any other may show the plan, but not apply it.
    pub made_by: String,
    /// Without the ephemeral ones.
    pub variables: BTreeMap<String, Value>,
    /// The version of each of the stage's secrets. Apply uses no other.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<String, u64>,
    /// The rows that renames, a refresh or an edit rewrite or remove, in one write before any
    /// other step.
    pub relocations: BTreeMap<Address, Option<Row>>,
    /// Where each row that moves comes from, by its new address. Not all have an entry.
    pub moves: BTreeMap<Address, Address>,
    /// In address order. What a selection leaves out has no entry.
    pub entries: Vec<Entry>,
    /// Only those that change.
    pub outputs: BTreeMap<String, OutputChange>,
    /// The blocks that wait for a later plan. Each has one entry, under its own address.
    pub deferred: BTreeSet<ResourceAddress>,
    /// Nothing was left out, deferred or held back, so a destroy must leave the stage empty.
    pub complete: bool,
    pub footprint: Footprint,
    /// Empty until the plan is submitted.
    pub review: Review,
    /// The stage as planning found it. Apply has no use for it, so it is kept only on request.
    pub prior: Option<Inventory>,
    /// Kept on the same request.
    pub checks: Vec<Check>,
    /// For an import, to be recorded with the rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lineage: Option<Lineage>,
    /// Its objects were read, so a later apply checks that they are still as it expects.
    pub refreshed: bool,
    /// Where the links lockfile differs from the state.
    pub relinks: Vec<Relink>,
    /// Links that only the lockfile has, and that end with the first write.
    pub ended_links: Vec<(Address, Link)>,
}

/// Which version of which Terraform state a file is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage {
    pub id: String,
    pub serial: u64,
    /// It names providers in OpenTofu's registry.
    pub from_opentofu: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Goal {
    /// Make the stage match the configuration.
    #[default]
    Converge,
    Destroy,
    /// Make the objects match the rows again.
    Repair,
    /// Converge on the configuration and variables of an earlier run.
    Rollback,
    /// Make the rows and outputs match the objects.
    Refresh,
    /// Call one action, and change no row.
    Invoke,
    /// Change the rows as a person says. Applying that needs no configuration and no provider.
    Edit(Edit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edit {
    Taint,
    Untaint,
    Move,
    Forget,
    Import,
    ReplaceProvider,
}

impl Goal {
    /// As rules and the audit record spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Converge => "converge",
            Self::Destroy => "destroy",
            Self::Repair => "repair",
            Self::Rollback => "rollback",
            Self::Refresh => "refresh",
            Self::Invoke => "invoke",
            Self::Edit(Edit::Taint) => "taint",
            Self::Edit(Edit::Untaint) => "untaint",
            Self::Edit(Edit::Move) => "move",
            Self::Edit(Edit::Forget) => "forget",
            Self::Edit(Edit::Import) => "import",
            Self::Edit(Edit::ReplaceProvider) => "replace_provider",
        }
    }

    /// Whether the run brings the stage to the resources of a configuration.
    pub fn applies_configuration(self) -> bool {
        matches!(self, Self::Converge | Self::Rollback)
    }

    /// Whether the whole apply is one write to the store, and touches no object.
    pub fn only_records(self) -> bool {
        matches!(self, Self::Refresh | Self::Edit(_))
    }
}

/// The rows that a plan rests on, as it saw them. `None` means that there was no row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Footprint {
    pub reads: BTreeMap<Address, Option<Version>>,
    pub writes: BTreeMap<Address, Option<Version>>,
    /// The blocks that may lose an object. A dependent that the plan never saw makes it stale.
    pub deletes_from: BTreeSet<ResourceAddress>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutputChange {
    pub before: Option<Value>,
    pub after: Option<Value>,
}

impl Plan {
    /// One that does nothing yet.
    pub fn new(
        id: PlanId,
        stage: StageId,
        goal: Goal,
        author: User,
        created_at: Timestamp,
        made_by: &str,
    ) -> Self {
        Self {
            id,
            stage,
            goal,
            author,
            created_at,
            made_by: made_by.to_owned(),
            variables: BTreeMap::new(),
            secrets: BTreeMap::new(),
            relocations: BTreeMap::new(),
            moves: BTreeMap::new(),
            entries: Vec::new(),
            outputs: BTreeMap::new(),
            deferred: BTreeSet::new(),
            complete: false,
            footprint: Footprint::default(),
            review: Review::default(),
            prior: None,
            checks: Vec::new(),
            lineage: None,
            refreshed: false,
            relinks: Vec::new(),
            ended_links: Vec::new(),
        }
    }

    /// Whether an object, an address or an output would change.
    pub fn has_changes(&self) -> bool {
        // A refresh also saves what nobody can see, such as a provider's private data.
        let rewrites = match self.goal {
            Goal::Refresh => {
                (self.entries.iter()).any(|e| e.drift.is_some() || e.former_address.is_some())
            }
            _ => !self.relocations.is_empty(),
        };
        !self.outputs.is_empty()
            || rewrites
            || self.lineage.is_some()
            || (self.entries.iter()).any(|e| !matches!(e.action(), Action::Noop | Action::Blocked))
    }

    /// Whether a successful apply leaves work for a further plan.
    pub fn needs_another_round(&self) -> bool {
        !self.deferred.is_empty()
    }

    pub fn problems(&self) -> impl Iterator<Item = &Diagnostic> {
        self.entries
            .iter()
            .filter_map(Entry::problem)
            .flat_map(|errors| errors.iter())
    }

    pub fn questions(&self) -> impl Iterator<Item = &Question> {
        self.entries.iter().filter_map(|entry| match &entry.work {
            Work::Ask(question) => Some(question),
            _ => None,
        })
    }

    pub fn entry(&self, address: &Address) -> Option<&Entry> {
        Entry::find(&self.entries, address)
    }
}
