//! Stands between a plan and its run: judges the plan again, and checks its signatures.

use std::collections::BTreeSet;
use std::time::Duration;

use purlin_model::Diagnostic;
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::event::Event;
use purlin_model::plan::Plan;
use purlin_model::policy::{
    ApprovalRequest, ApprovalStatus, Clearance, Grounds, Hold, StackRules, Standing,
};
use purlin_model::store::{self, PlanFiles, StoreError};

use super::ruling::Ruling;
use super::{ATTEMPTS, Governance, approvals, submission};
use crate::Context;
use crate::session::{Fallible, Fault};

const POLL: Duration = Duration::from_millis(250);
/// Finding out whether a plan is stale reads the whole stage, so only one poll in this many does.
const POLLS_PER_CHECK: u64 = 20;

pub(crate) struct Gate<'a> {
    context: &'a Context,
    plan: &'a Plan,
    /// The rules that the plan was last judged by. The same ones would say the same again.
    judged_by: Option<(u64, Option<StackRules>)>,
}

enum Passage {
    Open(Grounds),
    Closed(Box<Standing>, Grounds),
}

impl<'a> Gate<'a> {
    pub fn new(context: &'a Context, plan: &'a Plan) -> Self {
        Self {
            context,
            plan,
            judged_by: None,
        }
    }

    /// Waits for approval as long as the run's limits say, holding nothing. False if none came.
    pub async fn wait(&mut self) -> Fallible<bool> {
        let context = self.context;
        if let Some(reason) = &context.break_glass {
            self.allow_breaking_glass(reason).await?;
            // A denial or a rejection is an error here as ever.
            return self.inspect().await.map(|_| true);
        }
        let (mut patience, mut told) = (context.limits.approval_wait, None);
        let (mut files, mut polls) = (PlanFiles::new(), 0);
        while let Passage::Closed(standing, _) = self.inspect().await? {
            if polls == 0 {
                let stored = context.store.plan(self.plan.id).await?;
                files = stored.map(|stored| stored.files).unwrap_or_default();
            }
            let is_news = told.as_ref() != Some(&standing);
            // Nobody should be asked to sign what can never run, and nobody can sign it.
            if is_news || polls % POLLS_PER_CHECK == 0 {
                self.governance().require_fresh(self.plan, &files).await?;
            }
            if is_news {
                self.tell(&standing);
            }
            polls += 1;
            if patience.is_zero() {
                return give_up(&standing);
            }
            let nap = context.clock.sleep(POLL.min(patience));
            let woke = context.interrupt.stopped.run_until_cancelled(nap).await;
            woke.ok_or(Fault::Interrupted)?;
            (patience, told) = (patience.saturating_sub(POLL), Some(standing));
        }
        Ok(true)
    }

    /// Consumes the claimed plan, in a write that fails if a rule or a decision has come in since
    /// they were checked. False if the plan is held after all.
    pub async fn begin(&mut self, run: &store::Run) -> Fallible<bool> {
        for _ in 0..ATTEMPTS {
            let grounds = match self.inspect().await? {
                Passage::Open(grounds) => grounds,
                Passage::Closed(standing, grounds) => {
                    let Some(reason) = &self.context.break_glass else {
                        self.tell(&standing);
                        return give_up(&standing);
                    };
                    self.break_glass(run, &standing, reason).await?;
                    grounds
                }
            };
            let clearance = Clearance {
                remember: submission::to_remember(self.plan, grounds.remembered.as_ref()),
                grounds,
            };
            match self.context.store.begin_run(run, clearance).await {
                Err(StoreError::Outdated) => {}
                result => return Ok(result.map(|()| true)?),
            }
        }
        Err(StoreError::Outdated.into())
    }

    fn governance(&self) -> Governance<'a> {
        Governance {
            store: &*self.context.store,
            clock: &*self.context.clock,
            actor: &self.context.actor,
            release: self.context.release,
        }
    }

    async fn allow_breaking_glass(&self, reason: &str) -> Result<(), Diagnostic> {
        self.governance()
            .require_administrator("apply -break-glass")
            .await?;
        if reason.trim().is_empty() || reason.len() > approvals::MAX_COMMENT_BYTES {
            let most = approvals::MAX_COMMENT_BYTES;
            let summary = format!("-break-glass needs a reason, of up to {most} bytes");
            return Err(Diagnostic::error("invalid_reason", summary)
                .with_help("Say why this cannot wait. It goes into the audit record."));
        }
        Ok(())
    }

    /// On record before the run begins, so that no crash leaves a run without it.
    async fn break_glass(
        &self,
        run: &store::Run,
        standing: &Standing,
        reason: &str,
    ) -> Fallible<()> {
        let holds = standing.request.holds.iter().zip(&standing.signatures);
        let unsigned = holds.filter(|(_, signed)| signed.as_ref().is_none_or(|s| s.expired));
        let entry = AuditEntry::of_run(Act::BrokeGlass, run, self.context.clock.now())
            .with_holds(unsigned.map(|(hold, _)| hold))
            .with("reason", reason);
        self.context.store.governance().record(entry).await?;
        let summary = "this plan runs without approval, and the audit record says so";
        let warning = Diagnostic::warning("broke_glass", summary);
        self.context.events.emit(Event::Diagnostic(warning));
        Ok(())
    }

    fn tell(&self, standing: &Standing) {
        (self.context.events).emit(Event::Approval(Box::new(standing.clone())));
    }

    async fn inspect(&mut self) -> Fallible<Passage> {
        let (plan, store) = (self.plan, self.context.store.governance());
        for _ in 0..ATTEMPTS {
            let grounds = store.grounds(&plan.stage, plan.id).await?;
            approvals::require_open(&grounds)?;
            let rules = Some((grounds.policy.version, grounds.remembered.clone()));
            if self.judged_by != rules {
                if !self.judge(&grounds).await? {
                    continue;
                }
                self.judged_by = rules;
            }
            let now = self.context.clock.now();
            let request = grounds.request.clone();
            let standing = request.map(|r| approvals::standing(r, &grounds.policy, now));
            let unapproved = standing.filter(|s| s.status != ApprovalStatus::Approved);
            // A sandbox has reported its holds, and nobody can sign a plan that only it has.
            let unapproved = unapproved.filter(|_| self.context.sandbox.is_none());
            return Ok(match unapproved {
                Some(standing) => Passage::Closed(Box::new(standing), grounds),
                None => Passage::Open(grounds),
            });
        }
        Err(StoreError::Outdated.into())
    }

    /// Fails on a denial. False if the request lacked a hold, and must be read again.
    async fn judge(&self, grounds: &Grounds) -> Fallible<bool> {
        let (context, plan) = (self.context, self.plan);
        let store = context.store.governance();
        let entry = |act| {
            AuditEntry::new(act, &context.actor.id, context.clock.now()).about(&plan.stage, plan.id)
        };
        let ruling = Ruling::on(plan, grounds);
        if !ruling.denials.is_empty() {
            store.record(ruling.noted_in(entry(Act::Denied))).await?;
            return Err(ruling.denials.into());
        }
        let known = grounds.request.iter().flat_map(|request| &request.holds);
        let known = BTreeSet::from_iter(known.map(|hold| &hold.key));
        let new: Vec<Hold> =
            (ruling.holds.into_iter().filter(|h| !known.contains(&h.key))).collect();
        if new.is_empty() {
            return Ok(true);
        }
        let mut request = match &grounds.request {
            Some(request) => request.clone(),
            None => {
                let stored = context.store.plan(plan.id).await?;
                let unstored = || Diagnostic::error("plan_not_found", "the plan was never stored");
                ApprovalRequest::of(plan, stored.ok_or_else(unstored)?.digest)
            }
        };
        let entry = entry(Act::Held).with_holds(&new);
        request.holds.extend(new);
        match (store.put_request(grounds.request.clone(), request, entry)).await {
            Ok(()) | Err(StoreError::Outdated) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }
}

fn give_up(standing: &Standing) -> Fallible<bool> {
    if standing.status != ApprovalStatus::Expired {
        return Ok(false);
    }
    let lapsed = standing.signatures.iter().flatten().filter(|s| s.expired);
    let signers = crate::session::name_some(BTreeSet::from_iter(lapsed.map(|s| &s.by)));
    let summary = format!("the approval by {signers} has expired");
    let help = "Have the plan signed again, and then apply it.";
    Err((Diagnostic::error("approval_expired", summary).with_help(help)).into())
}
