//! Rules, signatures and the audit record, through the rig.

use std::time::Duration;

use purlin_core::{Governance, PolicyDraft, Verdict};
use purlin_lang::MemoryFiles;
use purlin_model::Diagnostic;
use purlin_model::audit::AuditEntry;
use purlin_model::plan::Plan;
use purlin_model::policy::{ApprovalStatus, Effect, Standing, User};
use purlin_model::store::Store;

use super::rig::Rig;
use super::script::Script;

/// From a name and then groups, as in `bo dba net`. The group `admin` administers the engine.
pub fn user(words: &str) -> User {
    let mut words = words.split_whitespace().map(str::to_owned);
    User {
        id: words.next().unwrap(),
        administrator: words.clone().any(|group| group == "admin"),
        groups: words.collect(),
        ..User::default()
    }
}

/// A `policy` block. A hold's approvers are the group that has the rule's name.
pub fn rule(name: &str, effect: &str, condition: &str) -> String {
    let approvers = match effect {
        "hold" => format!("approvers = [\"group:{name}\"]"),
        _ => String::new(),
    };
    format!("policy {name:?} {{\neffect = {effect:?}\ncondition = {condition}\n{approvers}\n}}\n")
}

impl<S: Script> Rig<S> {
    pub fn govern<T>(&self, actor: &User, work: impl AsyncFnOnce(Governance<'_>) -> T) -> T {
        let (store, clock) = (&*self.store(), &self.link);
        self.block_on(work(Governance {
            store,
            clock,
            actor,
            release: self.release,
        }))
    }

    /// Replaces the installed rules.
    pub fn install(&self, hcl: &str, default: Effect) {
        let (rules, faults) = purlin_lang::load_policies(&MemoryFiles::of(&[("rules.hcl", hcl)]));
        assert!(faults.is_empty(), "{faults}");
        let draft = PolicyDraft {
            rules,
            default: Some(default),
            approval_ttl: None,
        };
        let pushed = self.govern(&user("root admin"), async |g| g.push(draft).await);
        pushed.unwrap();
    }

    pub fn approve(&self, plan: &Plan, by: &str) -> Result<ApprovalStatus, Diagnostic> {
        self.decide(plan, by, Verdict::Approve)
    }

    pub fn reject(&self, plan: &Plan, by: &str) -> Result<ApprovalStatus, Diagnostic> {
        self.decide(plan, by, Verdict::Reject)
    }

    fn decide(&self, plan: &Plan, by: &str, said: Verdict) -> Result<ApprovalStatus, Diagnostic> {
        self.govern(&user(by), async |g| {
            let stored = g.store.plan(plan.id).await?.unwrap();
            Ok(g.decide(&stored, &stored.digest, said, "").await?.status)
        })
    }

    /// Newest first.
    pub fn requests(&self) -> Vec<Standing> {
        let requests = self.govern(&self.user, async |g| g.requests().await);
        requests.unwrap()
    }

    /// Oldest first.
    pub fn audit(&self) -> Vec<AuditEntry> {
        let store = self.store();
        let all = self.block_on(store.governance().audit(u64::MAX, usize::MAX));
        all.unwrap().into_iter().rev().map(|a| a.entry).collect()
    }

    pub fn let_pass(&self, time: Duration) {
        self.block_on(async { tokio::time::sleep(time).await });
    }
}
