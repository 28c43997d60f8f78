//! What the engine needs of a state store.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::access::{Directory, DirectoryChange};
use crate::audit::{AuditEntry, Audited};
use crate::drift_check::DriftCheck;
use crate::event::Outcome;
use crate::hosting::HostingStore;
use crate::link::Link;
use crate::object::Identity;
use crate::plan::{Action, Goal, Plan};
use crate::policy::{ApprovalRequest, Clearance, Grounds, PolicySet, StackRules};
use crate::row::{Row, RowStatus};
use crate::secret::{Secret, SecretText};
use crate::{Address, Diagnostic, KnownValue, PlanId, RunId, StageId, Timestamp, Version};

/// Every method that writes returns only once the write is durable.
#[async_trait]
pub trait Store: Send + Sync {
    /// The stages that have a row or an output.
    async fn stages(&self) -> StoreResult<Vec<StageId>>;

    /// A stage at one instant. A stage never written is empty.
    async fn snapshot(&self, stage: &StageId) -> StoreResult<Snapshot>;

    async fn row(&self, stage: &StageId, address: &Address) -> StoreResult<Option<StoredRow>>;

    async fn outputs(&self, stage: &StageId) -> StoreResult<BTreeMap<String, KnownValue>>;

    /// The rows, in any stage, whose [`Row::held_identity`] is this.
    async fn holders(&self, identity: &Identity) -> StoreResult<Vec<Holder>>;

    /// Whether each of these links has ever ended: a row had it and lost it, or a transaction said so.
    async fn ended(&self, stage: &StageId, links: Vec<(Address, Link)>) -> StoreResult<Vec<bool>>;

    /// Keeps a plan with the files that it was made from. Returns its digest, in hex.
    /// The same write audits it, and opens a request for any holds that it has.
    async fn save_plan(&self, plan: Arc<Plan>, files: PlanFiles) -> StoreResult<String>;

    async fn plan(&self, id: PlanId) -> StoreResult<Option<StoredPlan>>;

    /// Claims the plan and its footprint for `run`: reads shared, writes exclusive. Takes all or
    /// nothing. Fails with `PlanConsumed` if another run has claimed or applied this plan, and
    /// otherwise with `Claimed`. Claims last until `release`, or until the store closes.
    async fn claim(&self, run: &Run, plan: &Plan) -> StoreResult<()>;

    /// Consumes the claimed plan and opens the stage's next history version, in one write.
    /// Fails with `Outdated` unless the clearance's grounds still hold.
    async fn begin_run(&self, run: &Run, clearance: Clearance) -> StoreResult<()>;

    /// Applies a begun run's transaction and appends it to history, all or nothing. Returns the
    /// version that each written row now has. Fails with `Conflict` if a row is not at its
    /// expected version, and with `Claimed` if another run has any claim on one.
    async fn commit(&self, run: RunId, transaction: Transaction) -> StoreResult<Version>;

    /// Records how a begun run ended.
    async fn end_run(&self, run: RunId, outcome: Outcome, at: Timestamp) -> StoreResult<()>;

    /// Ends a run's claims. If it began and did not end, history shows it as interrupted.
    async fn release(&self, run: RunId);

    /// A stage's runs, newest first, without their changes.
    async fn history(&self, stage: &StageId) -> StoreResult<Vec<HistoryEntry>>;

    /// Where the run of a history version left each row that it wrote, in address order.
    async fn changes(&self, stage: &StageId, version: u64) -> StoreResult<Vec<RowChange>>;

    /// A stage's secrets by name, removed ones included.
    async fn secrets(&self, stage: &StageId) -> StoreResult<BTreeMap<String, Secret>>;

    /// Sets or removes a secret, and audits that in the same write. Returns its version, or `None` if
    /// there was nothing to remove.
    async fn change_secret(&self, change: SecretChange) -> StoreResult<Option<u64>>;

    /// A copy in memory, for a rehearsal. It has no plans, no claims, no credential and no secret's
    /// value.
    async fn fork(&self) -> StoreResult<Arc<dyn Store>>;

    /// Small facts about the store itself, such as the name given to an unnamed stack.
    async fn settings(&self) -> StoreResult<BTreeMap<String, String>>;

    async fn put_setting(&self, name: &str, value: &str) -> StoreResult<()>;

    fn governance(&self) -> &dyn GovernanceStore;

    fn hosting(&self) -> &dyn HostingStore;
}

/// The part of a store that keeps rules, approvals and the audit record. A method that takes an
/// entry appends it to that record, in the same write as the change itself.
#[async_trait]
pub trait GovernanceStore: Send + Sync {
    async fn policy(&self) -> StoreResult<PolicySet>;

    /// Fails with `Outdated` unless its version is the next.
    async fn put_policy(&self, policy: PolicySet, entry: AuditEntry) -> StoreResult<()>;

    async fn stack_rules(&self, stage: &StageId) -> StoreResult<Option<StackRules>>;

    /// All read at one instant.
    async fn grounds(&self, stage: &StageId, plan: PlanId) -> StoreResult<Grounds>;

    /// Every request, with the run that has applied its plan.
    async fn requests(&self) -> StoreResult<Vec<(ApprovalRequest, Option<RunId>)>>;

    /// Fails with `PlanConsumed`, or with `Outdated` unless the stored request is `expected`.
    async fn put_request(
        &self,
        expected: Option<ApprovalRequest>,
        request: ApprovalRequest,
        entry: AuditEntry,
    ) -> StoreResult<()>;

    async fn directory(&self) -> StoreResult<Directory>;

    async fn change_directory(&self, change: DirectoryChange, entry: AuditEntry)
    -> StoreResult<()>;

    /// Audits something that changed nothing else.
    async fn record(&self, entry: AuditEntry) -> StoreResult<()>;

    /// The last scheduled check of each stage.
    async fn drift_checks(&self) -> StoreResult<BTreeMap<StageId, DriftCheck>>;

    async fn put_drift_check(
        &self,
        check: DriftCheck,
        entry: Option<AuditEntry>,
    ) -> StoreResult<()>;

    async fn drop_drift_check(&self, stage: &StageId) -> StoreResult<()>;

    /// The digest that a plan has or would have. Stores nothing.
    async fn digest(&self, plan: Arc<Plan>, files: PlanFiles) -> StoreResult<String>;

    /// Up to `limit` entries with numbers below `before`, newest first.
    async fn audit(&self, before: u64, limit: usize) -> StoreResult<Vec<Audited>>;
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    pub rows: BTreeMap<Address, StoredRow>,
    pub outputs: BTreeMap<String, KnownValue>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StoredRow {
    pub row: Row,
    pub version: Version,
}

/// A row that holds an object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Holder {
    pub stage: StageId,
    pub address: Address,
}

#[derive(Clone, Debug)]
pub struct SecretChange {
    pub stage: StageId,
    pub name: String,
    /// `None` removes the secret.
    pub value: Option<SecretText>,
    pub actor: String,
    pub at: Timestamp,
}

/// File contents by path.
pub type PlanFiles = BTreeMap<String, Arc<[u8]>>;

#[derive(Clone, Debug, PartialEq)]
pub struct StoredPlan {
    pub plan: Arc<Plan>,
    pub files: PlanFiles,
    pub digest: String,
    pub applied_by: Option<RunId>,
}

/// One apply.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Run {
    pub id: RunId,
    pub stage: StageId,
    pub plan: PlanId,
    pub goal: Goal,
    pub actor: String,
    pub started_at: Timestamp,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Transaction {
    /// At most one for each address.
    pub rows: Vec<RowWrite>,
    /// `None` removes the output.
    pub outputs: BTreeMap<String, Option<KnownValue>>,
    /// As for [`Store::put_setting`].
    pub settings: BTreeMap<String, String>,
    /// Links that no row has, to record as ended.
    pub ended_links: Vec<(Address, Link)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RowWrite {
    pub address: Address,
    /// `None` means that there must be no row.
    pub expected: Option<Version>,
    /// `None` removes the row.
    pub row: Option<Row>,
    /// What the plan means to do here, for history.
    pub action: Action,
    pub delete_first: bool,
    pub moved_from: Option<Address>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HistoryEntry {
    /// From 1 in each stage.
    pub version: u64,
    pub run: Run,
    /// `None` while it runs.
    pub outcome: Option<Outcome>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowChange {
    pub address: Address,
    pub action: Action,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delete_first: bool,
    /// Kept here, and not only in the plan, since a rollback needs it after that is pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<Address>,
    /// `None` if the row is gone.
    pub status: Option<RowStatus>,
}

pub type StoreResult<T> = Result<T, StoreError>;

#[derive(Clone, Debug, PartialEq)]
pub enum StoreError {
    Conflict(Address),
    Claimed {
        address: Address,
        holder: Box<Run>,
    },
    /// Another run is giving the named output another value.
    OutputClaimed(String, Box<Run>),
    PlanConsumed(RunId),
    /// A rule or an approval has changed since it was read.
    Outdated,
    /// The store cannot be used: it is damaged, its disk is full, or the like.
    Failed(Diagnostic),
}

impl StoreError {
    /// For something that the core keeps in the store in a form of its own.
    pub fn unreadable(record_of: impl std::fmt::Display) -> Self {
        let summary = format!("the record of {record_of} cannot be read");
        let error = Diagnostic::error("store_damaged", summary);
        Self::Failed(error.with_help("Restore the state from a backup."))
    }
}

fn in_use(what: impl std::fmt::Display, holder: &Run) -> Diagnostic {
    let summary = format!("{what} is in use by {}, in run {}", holder.actor, holder.id);
    Diagnostic::error("state_locked", summary)
        .with_help("Try again when that run ends, or wait for it with -lock-timeout=5m.")
}

impl From<StoreError> for Diagnostic {
    fn from(error: StoreError) -> Self {
        match error {
            StoreError::Conflict(address) => {
                Self::error("plan_stale", format!("another run has changed {address}"))
                    .with_help("Make a new plan.")
            }
            StoreError::Claimed { address, holder } => in_use(address, &holder),
            StoreError::OutputClaimed(name, holder) => in_use(format!("output.{name}"), &holder),
            StoreError::PlanConsumed(run) => Self::error(
                "plan_consumed",
                format!("this plan was already applied, by run {run}"),
            )
            .with_help("A plan applies at most once, even if it fails. Make a new plan."),
            StoreError::Outdated => {
                Self::error("policy_changed", "rules or approvals changed meanwhile")
                    .with_help("Nothing was done. Run the command again.")
            }
            StoreError::Failed(diagnostic) => diagnostic,
        }
    }
}

impl From<StoreError> for crate::Diagnostics {
    fn from(error: StoreError) -> Self {
        Diagnostic::from(error).into()
    }
}
