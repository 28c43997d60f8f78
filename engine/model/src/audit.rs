//! The audit record: who did what, and when. No entry holds a resource's or a variable's value.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::plan::{Action, Plan};
use crate::policy::Hold;
use crate::store::Run;
use crate::{PlanId, RunId, StageId, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Act {
    Planned,
    /// Policy refused a plan, when it was made or when it was to be applied.
    Denied,
    /// Holds were added to a plan after it was made.
    Held,
    Approved,
    Rejected,
    /// Someone tried what they had no right to, or an apply failed before it consumed its plan.
    Refused,
    RunStarted,
    RunEnded,
    /// A scheduled check found something other than the one before it did.
    DriftChanged,
    PolicyPushed,
    TokenCreated,
    TokenRevoked,
    UserDisabled,
    UserEnabled,
    /// A shared engine began to serve, with the settings that the entry has.
    EngineStarted,
    SecretSet,
    SecretRemoved,
    /// An administrator ran a held plan without its signatures.
    BrokeGlass,
    Cancelled,
    BackedUp,
    Restored,
    KeyRotated,
    Pruned,
    /// A stack left for another engine, came from one, or was taken back.
    Transferred,
    /// A stage was read with the engine stopped.
    Exported,
    EnvSet,
    EnvRemoved,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AuditEntry {
    pub act: Act,
    pub actor: String,
    pub at: Timestamp,
    pub stage: Option<StageId>,
    pub plan: Option<PlanId>,
    /// The plan's. The store fills it in.
    pub digest: Option<String>,
    pub run: Option<RunId>,
    pub details: BTreeMap<String, String>,
}

/// An entry in its place in the chain.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Audited {
    /// From 1.
    pub number: u64,
    /// Of this entry and all before it, in hex.
    pub hash: String,
    pub entry: AuditEntry,
}

impl Act {
    pub const NAMES: [(Self, &str); 27] = [
        (Self::Planned, "planned"),
        (Self::Denied, "denied"),
        (Self::Held, "held"),
        (Self::Approved, "approved"),
        (Self::Rejected, "rejected"),
        (Self::Refused, "refused"),
        (Self::RunStarted, "run_started"),
        (Self::RunEnded, "run_ended"),
        (Self::DriftChanged, "drift_changed"),
        (Self::PolicyPushed, "policy_pushed"),
        (Self::TokenCreated, "token_created"),
        (Self::TokenRevoked, "token_revoked"),
        (Self::UserDisabled, "user_disabled"),
        (Self::UserEnabled, "user_enabled"),
        (Self::EngineStarted, "engine_started"),
        (Self::SecretSet, "secret_set"),
        (Self::SecretRemoved, "secret_removed"),
        (Self::BrokeGlass, "broke_glass"),
        (Self::Cancelled, "cancelled"),
        (Self::BackedUp, "backed_up"),
        (Self::Restored, "restored"),
        (Self::KeyRotated, "key_rotated"),
        (Self::Pruned, "pruned"),
        (Self::Transferred, "transferred"),
        (Self::Exported, "exported"),
        (Self::EnvSet, "env_set"),
        (Self::EnvRemoved, "env_removed"),
    ];

    pub fn name(self) -> &'static str {
        let named = Self::NAMES.iter().find(|(act, _)| *act == self);
        named.expect("every act is listed").1
    }
}

impl AuditEntry {
    pub fn new(act: Act, actor: &str, at: Timestamp) -> Self {
        Self {
            act,
            actor: actor.to_owned(),
            at,
            stage: None,
            plan: None,
            digest: None,
            run: None,
            details: BTreeMap::new(),
        }
    }

    /// The making of a plan.
    pub fn of_plan(act: Act, plan: &Plan) -> Self {
        let changes = plan.entries.iter().filter(|e| e.action() != Action::Noop);
        Self::new(act, &plan.author.id, plan.created_at)
            .about(&plan.stage, plan.id)
            .with("goal", plan.goal.name())
            .with("changes", changes.count())
            .with(
                "triggered_by",
                plan.author.triggered_by().unwrap_or_default(),
            )
            .with("altered_rules", plan.review.altered_rules.join(", "))
            .with_holds(&plan.review.holds)
    }

    pub fn of_run(act: Act, run: &Run, at: Timestamp) -> Self {
        Self {
            run: Some(run.id),
            ..Self::new(act, &run.actor, at).about(&run.stage, run.plan)
        }
    }

    #[must_use]
    pub fn about(mut self, stage: &StageId, plan: PlanId) -> Self {
        (self.stage, self.plan) = (Some(stage.clone()), Some(plan));
        self
    }

    /// Adds a detail, unless it is empty.
    #[must_use]
    pub fn with(mut self, name: &str, detail: impl ToString) -> Self {
        let detail = detail.to_string();
        (self.details).extend((!detail.is_empty()).then(|| (name.to_owned(), detail)));
        self
    }

    #[must_use]
    pub fn with_holds<'h>(self, holds: impl IntoIterator<Item = &'h Hold>) -> Self {
        let rules = Vec::from_iter(holds.into_iter().map(|hold| hold.rule.as_str()));
        self.with("holds", rules.join(", "))
    }
}
