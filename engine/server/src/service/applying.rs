//! GetPlan and Apply: the calls about a stored plan.

use std::sync::Arc;
use std::time::Duration;

use purlin_core::Limits;
use purlin_lang::{Config, VariableArgument};
use purlin_model::audit::Act;
use purlin_model::event::Outcome;
use purlin_model::plan::{Goal, Plan};
use purlin_model::policy::{Standing, User};
use purlin_model::store::StoredPlan;
use purlin_model::{Diagnostic, Diagnostics, PlanId};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::runs::{self, Run};
use super::{Engine, Replies, Reply, State, governing, planning, queries, status};

use crate::caller::{Caller, Place};
use crate::locked;
use crate::wire::request::{self, Scope};
use crate::wire::value::Sensitive;

/// What the audit record calls a refused apply.
const ATTEMPT: &str = "apply";

/// The last plan made, which is most often the next one applied.
pub struct RecentPlan {
    pub stored: StoredPlan,
    pub config: Arc<Config>,
    pub caller: Arc<Caller>,
    /// As the request named it.
    pub stack: Option<String>,
}

/// An Apply that was not refused.
struct Admitted {
    stored: StoredPlan,
    /// Still parsed, if the plan is the one just made.
    config: Option<Arc<Config>>,
    caller: Arc<Caller>,
    stack: Option<String>,
    variables: Vec<VariableArgument>,
    limits: Limits,
    break_glass: Option<String>,
}

pub async fn get_plan(
    engine: &Arc<Engine>,
    user: User,
    request: pb::GetPlanRequest,
) -> Reply<Replies<pb::Events>> {
    let found = find(engine, &user, &request).await;
    let (stored, standing) = found.map_err(status)?;
    let sensitive = Sensitive::revealed_if(request.reveal_sensitive);
    runs::unannounced(engine, user, async move |run| {
        Ok(planning::show(run, &stored, standing, sensitive).await)
    })
}

async fn find(
    engine: &Engine,
    user: &User,
    request: &pb::GetPlanRequest,
) -> Result<(StoredPlan, Option<Standing>), Diagnostic> {
    let stored = load_named(engine, &request.plan_id).await?;
    if let Some(digest) = &request.digest {
        check_digest(&stored, digest)?;
    }
    let standing = governing::of(engine, user)?.standing_of(&stored).await?;
    Ok((stored, standing))
}

/// On a shared engine, the run is the engine's own.
pub async fn start(
    engine: &Arc<Engine>,
    user: User,
    request: pb::ApplyRequest,
) -> Reply<Replies<pb::Events>> {
    let order = admit(engine, &user, request).await.map_err(status)?;
    let plan = order.stored.plan.clone();
    match engine.shared {
        None => runs::stream(engine, user, async move |run| apply(run, order).await),
        Some(_) => runs::journaled(engine, user, &plan, async move |run| {
            apply(run, order).await
        }),
    }
}

async fn admit(
    engine: &Engine,
    user: &User,
    request: pb::ApplyRequest,
) -> Result<Admitted, Diagnostic> {
    let id: PlanId = request::id(&request.plan_id, "plan")?;
    let caller = request::caller(request.caller)?;
    engine.is_remote(&caller)?;
    let variables = request::arguments(request.variables)?;
    let stack = Some(request.stack).filter(|name| !name.is_empty());
    let just_made = |recent: &mut RecentPlan| {
        recent.stored.plan.id == id && recent.caller == caller && recent.stack == stack
    };
    let recent = locked(&engine.recent_plan).take_if(just_made);
    let (stored, config) = match recent {
        Some(RecentPlan { stored, config, .. }) => (stored, Some(config)),
        None => (load(engine, id).await?, None),
    };
    let governance = governing::of(engine, user)?;
    let allowed = async {
        check_digest(&stored, &request.digest)?;
        governance.require_open(&stored.plan).await?;
        break_glass(engine, request.break_glass)
    };
    let break_glass = match allowed.await {
        Ok(reason) => reason,
        Err(error) => {
            let entry = (governance.entry(Act::Refused)).about(&stored.plan.stage, id);
            return Err(governance.refuse(entry, ATTEMPT, error).await);
        }
    };
    Ok(Admitted {
        stored,
        config,
        caller,
        stack,
        variables,
        limits: Limits {
            approval_wait: Duration::from_millis(request.approval_wait_ms),
            ..request::limits(request.limits, request.lock_timeout_ms)
        },
        break_glass,
    })
}

async fn apply(run: &Run, order: Admitted) -> Result<Outcome, Diagnostics> {
    let plan = order.stored.plan.clone();
    let result = carry_out(run, order).await;
    let code = match &result {
        Ok(Outcome::Failed) => run.outbox.first_error(),
        Ok(_) => None,
        Err(errors) => errors.first_error().map(|error| error.code.as_str()),
    };
    if let Some(code) = code {
        // Only a store that has failed fails here, and the run's own errors come first.
        drop(note_if_refused(run, &plan, code).await);
    }
    result
}

/// History has no trace of a run that failed before it consumed its plan.
async fn note_if_refused(run: &Run, plan: &Plan, code: &str) -> Result<(), Diagnostic> {
    let governance = governing::of(&run.engine, &run.user)?;
    let store = governance.store.governance();
    if store.grounds(&plan.stage, plan.id).await?.applied_by == Some(run.id) {
        return Ok(());
    }
    run.outbox.mark_refused(code);
    // The core has put these on record.
    if matches!(code, "policy_denied" | "not_administrator") {
        return Ok(());
    }
    let mut entry = governance.entry(Act::Refused).about(&plan.stage, plan.id);
    entry.run = Some(run.id);
    Ok((store.record(entry.with("attempt", ATTEMPT).with("error", code))).await?)
}

async fn carry_out(run: &Run, order: Admitted) -> Result<Outcome, Diagnostics> {
    let (state, stored, mut caller) = (run.engine.state()?, &order.stored, order.caller);
    let is_recent = order.config.is_some();
    let configuration = match order.config {
        Some(config) => Configuration::from_parsed(&caller, &stored.files, config),
        None => {
            if caller.place == Place::Disk {
                check_stack(state, stored, order.stack, &caller).await?;
            }
            caller = run.enter_plan(stored, caller).await?;
            Configuration::from_plan(&caller, stored)
        }
    };
    // An edit keeps no files, which for any other plan is an error.
    if configuration.diagnostics.has_errors() && !matches!(stored.plan.goal, Goal::Edit(_)) {
        return Err(configuration.diagnostics);
    }
    let inputs = request::inputs(order.variables, &caller)?;
    let (variables, errors) = configuration.variables_of(&stored.plan, &inputs);
    errors.into_result()?;
    let mut context = run.context(state.store.clone(), &caller, order.limits);
    context.follows_plan = is_recent;
    context.break_glass = order.break_glass;
    let outcome =
        purlin_core::apply(&context, configuration.source(), &stored.plan, &variables).await;
    let written = caller.workplace().and_then(|place| place.written().ok());
    run.outbox
        .report(written.iter().filter_map(|all| all.warning()).collect());
    Ok(outcome)
}

/// The core checks who asks, and puts it on record.
fn break_glass(engine: &Engine, reason: String) -> Result<Option<String>, Diagnostic> {
    if reason.is_empty()
        || (engine.shared.as_ref()).is_some_and(|shared| shared.settings.allow_break_glass)
    {
        return Ok((!reason.is_empty()).then_some(reason));
    }
    let error = Diagnostic::error(
        "break_glass_disabled",
        "this engine does not allow -break-glass",
    );
    Err(error.with_help(
        "A shared engine allows it with `allow_break_glass = true` in purlin-engine.hcl.",
    ))
}

/// The plan that a request's `plan_id` names.
pub async fn load_named(engine: &Engine, text: &str) -> Result<StoredPlan, Diagnostic> {
    load(engine, request::id(text, "plan")?).await
}

pub async fn load(engine: &Engine, id: PlanId) -> Result<StoredPlan, Diagnostic> {
    let stored = engine.store()?.plan(id).await?;
    stored.ok_or_else(|| not_found(engine, id))
}

pub fn not_found(engine: &Engine, id: PlanId) -> Diagnostic {
    let (keeper, help) = match engine.shared {
        Some(_) => (
            "the engine",
            "Check the id and the engine's address, or make a new plan.",
        ),
        None => (
            "this folder's state",
            "Use it where it was made, or make a new plan.",
        ),
    };
    Diagnostic::error("plan_not_found", format!("{keeper} has no plan {id}"))
        .with_detail("A plan is kept with the state that it was made from, until it is pruned.")
        .with_help(help)
}

pub fn check_digest(stored: &StoredPlan, digest: &str) -> Result<(), Diagnostic> {
    if stored.digest == request::digest(digest)? {
        return Ok(());
    }
    let summary = format!("the digest is not that of plan {}", stored.plan.id);
    Err(Diagnostic::error("digest_mismatch", summary).with_help(
        "Give the digest that came with the plan. If a plan file has this one, make a new plan.",
    ))
}

/// Providers act in the caller's folder, so another folder's plan would touch the wrong objects.
async fn check_stack(
    state: &State,
    stored: &StoredPlan,
    stack: Option<String>,
    caller: &Arc<Caller>,
) -> Result<(), Diagnostic> {
    let planned = &stored.plan.stage;
    let scope = Scope {
        stack,
        stage: planned.stage.clone(),
        caller: caller.clone(),
        bundle: String::new(),
    };
    if queries::stage(state, &scope).await? == *planned {
        return Ok(());
    }
    let summary = format!(
        "the plan is for the stack {:?}, which is not this folder's",
        planned.stack
    );
    Err(Diagnostic::error("wrong_stack", summary)
        .with_help("Apply it in the folder where it was made, with the same PURLIN_STACK."))
}
