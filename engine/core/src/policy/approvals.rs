//! Who may sign a held plan, and what its signatures add up to.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use purlin_model::audit::Act;
use purlin_model::plan::Plan;
use purlin_model::policy::{
    ApprovalRequest, ApprovalStatus, Decision, Grounds, Hold, PolicySet, Signature, Standing, User,
};
use purlin_model::store::{PlanFiles, Snapshot, StoreError, StoredPlan};
use purlin_model::{Diagnostic, StageId, Timestamp};

use super::{ATTEMPTS, Governance};
use crate::apply::{check_fresh, check_release};
use crate::environment;

pub(super) const MAX_COMMENT_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Approve,
    Reject,
}

impl Governance<'_> {
    /// Signs every hold that the user qualifies for, or rejects the plan for good.
    pub async fn decide(
        self,
        stored: &StoredPlan,
        digest: &str,
        verdict: Verdict,
        comment: &str,
    ) -> Result<Standing, Diagnostic> {
        let (plan, store) = (&stored.plan, self.store.governance());
        check_terms(stored, digest, comment)?;
        let (act, command) = match verdict {
            Verdict::Approve => (Act::Approved, "approve"),
            Verdict::Reject => (Act::Rejected, "reject"),
        };
        let entry = |act| self.entry(act).about(&plan.stage, plan.id);
        for _ in 0..ATTEMPTS {
            let grounds = store.grounds(&plan.stage, plan.id).await?;
            require_open(&grounds)?;
            let mut request = grounds.request.clone().ok_or_else(not_held)?;
            let holds = match holds_for(self.actor, &plan.author, &request) {
                Ok(holds) => holds,
                Err(error) => return Err(self.refuse(entry(Act::Refused), command, error).await),
            };
            if verdict == Verdict::Approve {
                self.require_fresh(plan, &stored.files).await?;
            }
            let entry = (entry(act).with_holds(holds.iter().copied())).with("comment", comment);
            let decision = Decision {
                by: self.actor.id.clone(),
                at: entry.at,
                approves: verdict == Verdict::Approve,
                covers: holds.iter().map(|hold| hold.key.clone()).collect(),
                comment: comment.to_owned(),
            };
            request.decisions.retain(|other| other.by != decision.by);
            request.decisions.push(decision);
            match store.put_request(grounds.request, request, entry).await {
                Err(StoreError::Outdated) => continue,
                result => result?,
            }
            return self.standing_of(stored).await?.ok_or_else(not_held);
        }
        Err(StoreError::Outdated.into())
    }

    /// Absent if the plan has no hold.
    pub async fn standing_of(self, stored: &StoredPlan) -> Result<Option<Standing>, Diagnostic> {
        let plan = &stored.plan;
        let grounds = (self.store.governance().grounds(&plan.stage, plan.id)).await?;
        let Some(request) = grounds.request else {
            return Ok(None);
        };
        let mut standing = standing(request, &grounds.policy, self.clock.now());
        if grounds.applied_by.is_some() {
            standing.status = ApprovalStatus::Applied;
        } else if standing.status != ApprovalStatus::Rejected {
            let present = self.present(&plan.stage).await?;
            if present.check(plan, &stored.files).is_err() {
                standing.status = ApprovalStatus::Stale;
            }
        }
        Ok(Some(standing))
    }

    /// Fails for a plan that has been applied or rejected.
    pub async fn require_open(self, plan: &Plan) -> Result<(), Diagnostic> {
        require_open(&(self.store.governance().grounds(&plan.stage, plan.id)).await?)
    }

    pub(super) async fn require_fresh(
        self,
        plan: &Plan,
        files: &PlanFiles,
    ) -> Result<(), Diagnostic> {
        self.present(&plan.stage).await?.check(plan, files)
    }

    async fn present(self, stage: &StageId) -> Result<Present, Diagnostic> {
        Ok(Present {
            release: self.release,
            environment: environment::revision(&self.store.hosting().environment(stage).await?),
            state: self.store.snapshot(stage).await?,
        })
    }

    /// Every stack's requests, newest first.
    pub async fn requests(self) -> Result<Vec<Standing>, Diagnostic> {
        self.requests_where(|_| true).await
    }

    /// Reads the plans and stages of only the requests that are `wanted`.
    pub async fn requests_where(
        self,
        wanted: impl Fn(&ApprovalRequest) -> bool,
    ) -> Result<Vec<Standing>, Diagnostic> {
        let store = self.store.governance();
        let (policy, now) = (store.policy().await?, self.clock.now());
        let (mut all, mut stages) = (Vec::new(), BTreeMap::new());
        for (request, applied_by) in store
            .requests()
            .await?
            .into_iter()
            .filter(|(it, _)| wanted(it))
        {
            let mut standing = standing(request, &policy, now);
            if applied_by.is_some() {
                standing.status = ApprovalStatus::Applied;
            } else if standing.status != ApprovalStatus::Rejected
                && let Some(StoredPlan { plan, files, .. }) =
                    self.store.plan(standing.request.plan).await?
            {
                if !stages.contains_key(&plan.stage) {
                    stages.insert(plan.stage.clone(), self.present(&plan.stage).await?);
                }
                if stages[&plan.stage].check(&plan, &files).is_err() {
                    standing.status = ApprovalStatus::Stale;
                }
            }
            all.push(standing);
        }
        all.sort_by_key(|standing| Reverse(standing.request.created_at));
        Ok(all)
    }
}

/// All that can make a stage's plans stale, as it is now.
struct Present {
    release: &'static str,
    environment: String,
    state: Snapshot,
}

impl Present {
    fn check(&self, plan: &Plan, files: &PlanFiles) -> Result<(), Diagnostic> {
        check_release(self.release, plan)?;
        environment::check(files, &self.environment)?;
        check_fresh(plan, &self.state)
    }
}

/// What the decisions alone add up to.
pub(super) fn standing(request: ApprovalRequest, policy: &PolicySet, now: Timestamp) -> Standing {
    let lifetime = i64::try_from(policy.approval_ttl.as_millis()).unwrap_or(i64::MAX);
    let signature = |hold: &Hold| {
        let signs = |decision: &&Decision| decision.approves && decision.covers.contains(&hold.key);
        let latest = request.decisions.iter().rfind(signs)?;
        let expires_at = Timestamp(latest.at.0.saturating_add(lifetime));
        Some(Signature {
            by: latest.by.clone(),
            expires_at,
            expired: now > expires_at,
        })
    };
    let signatures = Vec::from_iter(request.holds.iter().map(signature));
    let status = if rejection(&request).is_some() {
        ApprovalStatus::Rejected
    } else if signatures.contains(&None) {
        ApprovalStatus::Pending
    } else if signatures.iter().flatten().any(|signed| signed.expired) {
        ApprovalStatus::Expired
    } else {
        ApprovalStatus::Approved
    };
    Standing {
        request,
        status,
        signatures,
    }
}

/// Fails for a plan that nothing can bring to run any more.
pub(super) fn require_open(grounds: &Grounds) -> Result<(), Diagnostic> {
    if let Some(run) = grounds.applied_by {
        return Err(StoreError::PlanConsumed(run).into());
    }
    let Some(Decision { by, comment, .. }) = grounds.request.as_ref().and_then(rejection) else {
        return Ok(());
    };
    let error = Diagnostic::error("plan_rejected", format!("{by} has rejected this plan"));
    Err((error.with_detail(comment)).with_help("A rejection is final. Make a new plan."))
}

fn rejection(request: &ApprovalRequest) -> Option<&Decision> {
    request.decisions.iter().find(|decision| !decision.approves)
}

fn check_terms(stored: &StoredPlan, digest: &str, comment: &str) -> Result<(), Diagnostic> {
    let id = stored.plan.id;
    if digest != stored.digest {
        let summary = format!("the digest is not that of plan {id}");
        let help = format!("Review the plan with `purlin show {id}`, and give the digest shown.");
        return Err(Diagnostic::error("digest_mismatch", summary).with_help(help));
    }
    if comment.len() > MAX_COMMENT_BYTES {
        let summary = format!("a comment may be up to {MAX_COMMENT_BYTES} bytes");
        return Err(Diagnostic::error("limit_exceeded", summary).with_help("Shorten it."));
    }
    Ok(())
}

/// The holds that a user may decide on. There is at least one.
fn holds_for<'r>(
    user: &User,
    author: &User,
    request: &'r ApprovalRequest,
) -> Result<Vec<&'r Hold>, Diagnostic> {
    let qualifies = |hold: &&Hold| hold.approvers.iter().any(|one| one.includes(user));
    let holds = Vec::from_iter(request.holds.iter().filter(qualifies));
    // Code hosts ignore the case of names.
    let triggered = (author.triggered_by()).is_some_and(|by| by.eq_ignore_ascii_case(&user.id));
    let (code, problem) = match (user.id == request.author, holds.is_empty()) {
        _ if triggered => (
            "self_approval",
            "triggered the job that made this plan, and so cannot decide on it",
        ),
        (true, _) => (
            "self_approval",
            "made this plan, and so cannot decide on it",
        ),
        (_, true) => ("not_approver", "is not an approver of this plan"),
        _ if user.source.is_some() => ("not_approver", "is a CI job, and only people decide"),
        _ => return Ok(holds),
    };
    let approvers = BTreeSet::from_iter(request.holds.iter().flat_map(|hold| &hold.approvers));
    let approvers = Vec::from_iter(approvers.iter().map(ToString::to_string));
    let help = format!("Ask someone else among {}.", approvers.join(", "));
    Err(Diagnostic::error(code, format!("{} {problem}", user.id)).with_help(help))
}

fn not_held() -> Diagnostic {
    Diagnostic::error("plan_not_held", "no rule holds this plan")
        .with_help("It needs no approval. `purlin approvals` lists the plans that do.")
}
