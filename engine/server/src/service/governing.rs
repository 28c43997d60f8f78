//! The calls about rules, approvals and the audit record.

use std::time::Duration;

use futures_util::stream::{self, BoxStream, StreamExt, TryStreamExt};
use purlin_core::{Governance, PolicyDraft, Verdict};
use purlin_model::access::Role;
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::policy::{ApprovalStatus, Rule, RuleSource, User};
use purlin_model::{Diagnostic, Diagnostics};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::{Engine, applying, queries};
use crate::caller::Caller;
use crate::system::System;
use crate::wire::{self, diagnostic, policy};

/// Every plan reads the installed rules.
const MAX_POLICY_MIB: usize = 4;
const AUDIT_PAGE: usize = 1024;

pub fn of<'a>(engine: &'a Engine, actor: &'a User) -> Result<Governance<'a>, Diagnostic> {
    Ok(Governance {
        store: &*engine.state()?.store,
        clock: &System,
        actor,
        release: engine.version,
    })
}

/// As many of the folder's rules as can be read. The stage remembers those that it was applied with.
pub fn declared_rules(caller: &Caller) -> Vec<Rule> {
    Configuration::from_disk(caller).config.policies().to_vec()
}

pub async fn push(
    engine: &Engine,
    user: &User,
    request: pb::PushPolicyRequest,
) -> Result<pb::PushPolicyResponse, Diagnostic> {
    let (mut draft, diagnostics) = load(request.draft)?;
    let mut response = pb::PushPolicyResponse {
        diagnostics: diagnostics.iter().map(diagnostic::encode).collect(),
        ..Default::default()
    };
    if !diagnostics.has_errors() {
        let lifetime = Duration::from_millis(request.approval_ttl_ms);
        draft.approval_ttl = (!lifetime.is_zero()).then_some(lifetime);
        let (installed, removed) = of(engine, user)?.push(draft).await?;
        let rules = installed.rules.iter().map(|r| (RuleSource::Installed, r));
        response.installed = Some(policy::policies(&installed, rules));
        response.removed = removed;
    }
    Ok(response)
}

fn load(sent: Option<pb::PolicyDraft>) -> Result<(PolicyDraft, Diagnostics), Diagnostic> {
    let sent = wire::required(sent, "draft")?;
    if sent.files.values().map(Vec::len).sum::<usize>() > MAX_POLICY_MIB << 20 {
        let summary = format!("policy files may hold up to {MAX_POLICY_MIB} MiB in all");
        return Err(Diagnostic::error("limit_exceeded", summary).with_help("Use fewer rules."));
    }
    if (sent.files.keys()).any(|name| name.contains('/') || !purlin_lang::is_policy_file(name)) {
        return Err(wire::Malformed::new("`files` has a name that no policy file has").into());
    }
    let files = sent
        .files
        .into_iter()
        .map(|(name, text)| (name, text.into()));
    let (rules, diagnostics) = purlin_lang::load_policies(&files.collect());
    let draft = PolicyDraft {
        rules,
        default: policy::decode_effect(sent.default_effect)?,
        approval_ttl: None,
    };
    Ok((draft, diagnostics))
}

pub async fn list(
    engine: &Engine,
    user: &User,
    request: pb::ListPoliciesRequest,
) -> Result<pb::Policies, Diagnostic> {
    let scope = engine.enter(request.scope).await?;
    let stage = queries::stage(engine.state()?, &scope).await?;
    let declared = declared_rules(&scope.caller);
    let (installed, all) = of(engine, user)?.rules(&stage, &declared).await?;
    let all = all.iter().map(|(source, rule)| (*source, rule));
    Ok(policy::policies(&installed, all))
}

pub async fn test(
    engine: &Engine,
    user: &User,
    request: pb::TestPolicyRequest,
) -> Result<BoxStream<'static, pb::TestPolicyResponse>, Diagnostic> {
    let (draft, diagnostics) = load(request.draft)?;
    let stored = applying::load_named(engine, &request.plan_id).await?;
    applying::check_digest(&stored, &request.digest)?;
    let judged = match diagnostics.has_errors() {
        true => Vec::new(),
        false => of(engine, user)?.try_draft(draft, &stored.plan).await?,
    };
    let first = pb::TestPolicyResponse {
        diagnostics: diagnostics.iter().map(diagnostic::encode).collect(),
        changes: Vec::new(),
    };
    let pages = queries::pages(judged.into_iter().map(policy::judged));
    let pages = pages.map(|changes| pb::TestPolicyResponse {
        diagnostics: Vec::new(),
        changes,
    });
    Ok(stream::iter([first]).chain(pages).boxed())
}

pub async fn approvals(
    engine: &Engine,
    user: &User,
    request: pb::ListApprovalsRequest,
) -> Result<Vec<pb::Approval>, Diagnostic> {
    use ApprovalStatus::{Approved, Expired, Pending};
    let mut all = of(engine, user)?.requests().await?;
    all.retain(|one| user.may(Role::Viewer, Some(&one.request.stage)));
    let is = |wanted: &str, found: &str| wanted.is_empty() || wanted == found;
    all.retain(|one| is(&request.stack, &one.request.stage.stack));
    all.retain(|one| is(&request.stage, &one.request.stage.stage));
    all.retain(|one| request.all || matches!(one.status, Pending | Approved | Expired));
    Ok(all.iter().map(policy::approval).collect())
}

pub async fn decide(
    engine: &Engine,
    user: &User,
    request: pb::DecideRequest,
) -> Result<pb::Approval, Diagnostic> {
    use pb::decide_request::Verdict as Sent;
    let verdict = match wire::enumeration(request.verdict, "Verdict")? {
        Sent::Approve => Verdict::Approve,
        Sent::Reject => Verdict::Reject,
        Sent::Unspecified => wire::required(None, "verdict")?,
    };
    let stored = applying::load_named(engine, &request.plan_id).await?;
    let digest = wire::request::digest(&request.digest)?;
    let decided = of(engine, user)?.decide(&stored, digest, verdict, &request.comment);
    Ok(policy::approval(&decided.await?))
}

pub fn audit(
    engine: &Engine,
    user: User,
    filter: pb::ListAuditRequest,
) -> Result<BoxStream<'static, Result<pb::AuditEntry, Diagnostic>>, Diagnostic> {
    let events = Act::NAMES.map(|(_, name)| name);
    if (filter.events.iter()).any(|event| !events.contains(&event.as_str())) {
        let error = Diagnostic::error("invalid_event", "the audit record has no such event");
        return Err(error.with_help(format!("Choose among {}.", events.join(", "))));
    }
    let store = engine.state()?.store.clone();
    let pages = stream::try_unfold(u64::MAX, move |before| {
        let store = store.clone();
        async move {
            let page = store.governance().audit(before, AUDIT_PAGE).await?;
            let oldest = page.last().map(|found| found.number);
            let page = stream::iter(page).map(Ok);
            Ok::<_, Diagnostic>(oldest.map(|oldest| (page, oldest)))
        }
    });
    let limit = usize::try_from(filter.limit).ok().filter(|most| *most > 0);
    let kept = pages.try_flatten().try_filter(move |found| {
        let may_see = user.may(Role::Viewer, found.entry.stage.as_ref());
        std::future::ready(may_see && passes(&filter, &found.entry))
    });
    let kept = kept.take(limit.unwrap_or(usize::MAX));
    Ok(kept.map_ok(policy::audited).boxed())
}

fn passes(filter: &pb::ListAuditRequest, entry: &AuditEntry) -> bool {
    let is = |wanted: &str, found: Option<&String>| {
        wanted.is_empty() || found.is_some_and(|found| found == wanted)
    };
    let (stage, plan) = (entry.stage.as_ref(), entry.plan.map(|id| id.to_string()));
    is(&filter.actor, Some(&entry.actor))
        && is(&filter.stack, stage.map(|id| &id.stack))
        && is(&filter.stage, stage.map(|id| &id.stage))
        && is(&filter.plan_id, plan.as_ref())
        && (filter.events.is_empty() || filter.events.iter().any(|e| e == entry.act.name()))
        && entry.at.0 >= filter.since_unix_ms
}
