//! Policy and approvals.
//!
//! [`submit`] is the way from a proposal to a stored plan, and judges it. Apply passes a [`Gate`],
//! which judges it again and checks its signatures, so a plan stored in any other way gains nothing.

mod approvals;
mod changes;
mod gate;
mod rules;
mod ruling;
mod secrets;
mod submission;

use purlin_model::audit::{Act, AuditEntry};
use purlin_model::policy::{Effect, PolicySet, Rule, RuleSource, User};
use purlin_model::store::Store;
use purlin_model::{Diagnostic, StageId};

pub use self::approvals::Verdict;
pub(crate) use self::gate::Gate;
use self::rules::Rules;
pub use self::rules::{Judged, Match};
pub use self::submission::{Submission, submit};
use crate::Clock;

/// How often a write is tried while others change what it rests on.
const ATTEMPTS: usize = 16;

/// What a user may do about rules and approvals outside a run.
#[derive(Clone, Copy)]
pub struct Governance<'a> {
    pub store: &'a dyn Store,
    pub clock: &'a dyn Clock,
    pub actor: &'a User,
    /// As in [`Context`](crate::Context).
    pub release: &'static str,
}

/// Rules to install or to try. A setting that is absent stays as it is installed.
#[derive(Clone, Default)]
pub struct PolicyDraft {
    pub rules: Vec<Rule>,
    pub default: Option<Effect>,
    pub approval_ttl: Option<std::time::Duration>,
}

impl PolicyDraft {
    fn succeeding(self, installed: &PolicySet) -> PolicySet {
        PolicySet {
            version: installed.version + 1,
            rules: self.rules,
            default: self.default.unwrap_or(installed.default),
            approval_ttl: self.approval_ttl.unwrap_or(installed.approval_ttl),
        }
    }
}

impl Governance<'_> {
    /// Replaces the installed rules. Also gives the names of those that are gone.
    pub async fn push(self, draft: PolicyDraft) -> Result<(PolicySet, Vec<String>), Diagnostic> {
        self.require_administrator("policy push").await?;
        let store = self.store.governance();
        let before = store.policy().await?;
        let after = draft.succeeding(&before);
        let only_in = |this: &PolicySet, that: &PolicySet, alike: fn(&Rule, &Rule) -> bool| {
            let has =
                |rule: &Rule| (that.rules.iter()).any(|r| r.name == rule.name && alike(r, rule));
            let lacking = this.rules.iter().filter(|rule| !has(rule));
            Vec::from_iter(lacking.map(|rule| rule.name.clone()))
        };
        let removed = only_in(&before, &after, |_, _| true);
        let entry = (self.entry(Act::PolicyPushed))
            .with("version", after.version)
            .with("default", after.default.name())
            .with("approval_ttl", format!("{:?}", after.approval_ttl))
            .with("rules", after.rules.len())
            .with(
                "new_or_changed",
                only_in(&after, &before, Rule::acts_like).join(", "),
            )
            .with("removed", removed.join(", "));
        store.put_policy(after.clone(), entry).await?;
        Ok((after, removed))
    }

    /// What is installed, and all the rules that a plan made now would meet.
    pub async fn rules(
        self,
        stage: &StageId,
        declared: &[Rule],
    ) -> Result<(PolicySet, Vec<(RuleSource, Rule)>), Diagnostic> {
        let store = self.store.governance();
        let (policy, remembered) = (store.policy().await?, store.stack_rules(stage).await?);
        let all = rules::in_force(&policy, declared, remembered.as_ref(), self.clock.now());
        let all = all.map(|(source, rule)| (source, rule.clone())).collect();
        Ok((policy, all))
    }

    /// Judges each of a plan's changes by a draft alone.
    pub async fn try_draft(
        self,
        draft: PolicyDraft,
        plan: &purlin_model::plan::Plan,
    ) -> Result<Vec<Judged>, Diagnostic> {
        let policy = draft.succeeding(&self.store.governance().policy().await?);
        let all = rules::in_force(&policy, &[], None, plan.created_at);
        Ok(Rules::new(all, policy.default).judge(plan).collect())
    }

    /// `attempt` names the command, for the message and the audit record.
    pub async fn require_administrator(self, attempt: &str) -> Result<(), Diagnostic> {
        if self.actor.administrator {
            return Ok(());
        }
        let summary = format!("{} is not an administrator of this engine", self.actor.id);
        let error = Diagnostic::error("not_administrator", summary)
            .with_help(format!("Ask one to run `purlin {attempt}`."));
        Err(self.refuse(self.entry(Act::Refused), attempt, error).await)
    }

    /// An audit entry for something that the user does now.
    pub fn entry(self, act: Act) -> AuditEntry {
        AuditEntry::new(act, &self.actor.id, self.clock.now())
    }

    /// Puts a refusal on record, and gives the error to answer with.
    pub async fn refuse(self, entry: AuditEntry, attempt: &str, error: Diagnostic) -> Diagnostic {
        let entry = entry.with("attempt", attempt).with("error", &error.code);
        let recorded = self.store.governance().record(entry).await;
        recorded.map_or_else(Diagnostic::from, |()| error)
    }
}
