//! ValidateConfiguration and CreatePlan.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::{
    Context, Limits, PlanRequest, Proposal, Sandbox, StateEdit, Submission, Validation,
};
use purlin_lang::VariableArgument;
use purlin_model::event::Outcome;
use purlin_model::hosting::Phase;
use purlin_model::plan::{Goal, Plan};
use purlin_model::policy::{Rule, Standing};
use purlin_model::store::{PlanFiles, StoredPlan};
use purlin_model::{Diagnostic, Diagnostics, StageId, Value};
use purlin_proto::v1 as pb;
use purlin_store::MemoryStore;

use super::applying::RecentPlan;
use super::configuration::Configuration;
use super::orders::{Order, Planning, Task};
use super::runs::Run;
use super::sandbox::{self, Rehearsal};
use super::stacks::Purpose;
use super::{State, governing, queries, rollback, testing};
use crate::locked;
use crate::wire::request::{self, Scope};
use crate::wire::value::Sensitive;
use crate::wire::{self, diagnostic};

type Variables = BTreeMap<String, Value>;

pub async fn validate(
    run: &Run,
    scope: Scope,
    variables: Vec<VariableArgument>,
    tests: Option<pb::TestFiles>,
) -> pb::ValidateConfigurationResponse {
    let context = run.context(
        Arc::new(MemoryStore::default()),
        &scope.caller,
        Limits::default(),
    );
    let mut configuration = Configuration::from_disk(&scope.caller);
    // The sources of modules may need values. Nothing else does, so missing ones are no fault.
    let inputs = request::inputs(variables, &scope.caller);
    configuration.resolve_variables(&inputs.unwrap_or_default());
    let variables = purlin_lang::unknown_variables(&configuration.config);
    let of_tests = testing::validate(
        &context,
        configuration.source(),
        &scope.stage,
        tests.as_ref(),
    );
    let of_tests = of_tests.await;
    configuration.diagnostics.extend(of_tests);
    let found = check(&context, &configuration, &scope.stage, &variables).await;
    let provider = |(source, version): (purlin_model::ProviderSource, _)| pb::ProviderInUse {
        source: source.to_string(),
        version,
    };
    pb::ValidateConfigurationResponse {
        diagnostics: found.diagnostics.iter().map(diagnostic::encode).collect(),
        providers: found.providers.into_iter().map(provider).collect(),
    }
}

/// What loading found and what the core finds, each once, in the order of the source.
async fn check(
    context: &Context,
    configuration: &Configuration,
    stage: &str,
    variables: &Variables,
) -> Validation {
    let found = purlin_core::validate(context, configuration.source(), stage, variables).await;
    let mut all = configuration.diagnostics.clone();
    configuration.config.quote_again(&mut all);
    all.extend(found.diagnostics);
    all.sort_by_cached_key(|d| d.source.as_ref().map(|at| (at.file.clone(), at.line)));
    Validation {
        diagnostics: all.distinct(),
        ..found
    }
}

/// What to plan from. The errors of loading it are among the configuration's diagnostics.
pub struct Loaded {
    pub configuration: Configuration,
    pub variables: Variables,
    /// The present configuration, if that is another. A rollback goes by its rules and links.
    pub today: Option<Configuration>,
}

fn load(scope: &Scope, sent: Vec<VariableArgument>) -> Result<Loaded, Diagnostic> {
    let inputs = request::inputs(sent, &scope.caller)?;
    let mut configuration = Configuration::from_disk(&scope.caller);
    let (variables, found) = configuration.resolve_variables(&inputs);
    configuration.diagnostics.extend(found);
    Ok(Loaded {
        configuration,
        variables,
        today: None,
    })
}

/// The scope's stage, in the stack that the scope names, or else the configuration.
async fn stage_named_by(
    state: &State,
    scope: &Scope,
    configuration: &Configuration,
    purpose: Purpose,
) -> Result<StageId, Diagnostic> {
    if scope.stack.is_some() {
        return queries::stage(state, scope).await;
    }
    configuration.require_local()?;
    let stack = (state.stacks).resolve(&scope.caller.folder, configuration.naming(), purpose);
    Ok(StageId::new(stack.await?, &scope.stage))
}

pub async fn create_plan(run: &Run, order: Order, task: Task) -> Result<Outcome, Diagnostics> {
    match task {
        Task::Plan(planning) => plan(run, order, *planning, None).await,
        Task::Edit(edit) => create_edit(run, order.scope, edit).await,
        Task::Import(import) => super::migrating::plan_import(run, order, import).await,
    }
}

pub async fn plan(
    run: &Run,
    order: Order,
    planning: Planning,
    rehearsal: Option<Rehearsal>,
) -> Result<Outcome, Diagnostics> {
    let phase = rehearsal.is_none().then_some(Phase::Plan);
    let mut scope = run.enter(order.scope, phase).await?;
    let (state, mut options) = (run.engine.state()?, planning.options);
    let (version, sent) = (options.rollback_version, order.variables);
    let Loaded {
        configuration,
        variables,
        today,
    } = match options.goal {
        Goal::Rollback => rollback::load(run, &mut scope, phase, version, sent).await?,
        _ => load(&scope, sent)?,
    };
    let context = run.context(state.store.clone(), &scope.caller, order.limits);
    if configuration.diagnostics.has_errors() {
        return Err(check(&context, &configuration, &scope.stage, &variables)
            .await
            .diagnostics);
    }
    run.outbox.report(configuration.diagnostics.clone());

    let purpose = rehearsal.map_or(Purpose::Plan, |_| Purpose::Look);
    let stage = match options.goal {
        // The name that an earlier configuration gave has no say.
        Goal::Rollback => queries::stage(state, &scope).await?,
        _ => stage_named_by(state, &scope, &configuration, purpose).await?,
    };
    purlin_core::refuse_test_stage(&stage)?;
    let today = today.as_ref().unwrap_or(&configuration);
    let rules = today.config.policies().to_vec();
    let links = today.lockfile_for(&*state.store, &stage, options.goal, planning.start_fresh);
    options.lockfile = links.await?;
    let request = PlanRequest {
        stage,
        variables,
        options,
    };
    if let Some(rehearsal) = rehearsal {
        let copy = Sandbox::new(&context, configuration.source(), &rules).await?;
        return sandbox::rehearse(run, copy, request, rehearsal).await;
    }
    let proposal = purlin_core::propose(&context, configuration.source(), request).await?;
    let (Proposal::Allowed(plan) | Proposal::Denied(plan, _)) = &proposal;
    if planning.stop_at_questions && plan.questions().next().is_some() {
        run.outbox
            .push_all(plan.questions().map(wire::event::question))
            .await;
        return Ok(Outcome::Unanswered);
    }
    let mut files = run.note_workplace(&scope.caller, configuration.files.kept())?;
    if plan.goal == Goal::Rollback {
        rollback::note_version(&mut files, version);
    }
    let (stored, standing) = keep(run, &context, proposal, files, &rules).await?;
    if scope.caller.workplace().is_none() {
        *locked(&run.engine.recent_plan) = Some(RecentPlan {
            stored: stored.clone(),
            config: configuration.config,
            caller: scope.caller,
            stack: scope.stack,
        });
    }
    Ok(show(run, &stored, standing, Sensitive::Withhold).await)
}

/// Submits a plan. One that is denied is shown before its errors.
async fn keep(
    run: &Run,
    context: &Context,
    proposal: Proposal,
    files: PlanFiles,
    rules: &[Rule],
) -> Result<(StoredPlan, Option<Standing>), Diagnostics> {
    // Past its limits a run evaluates nothing rightly, whether or not that has shown.
    purlin_lang::within_limits()?;
    match purlin_core::submit(context, proposal, files, rules).await? {
        Submission::Stored(stored, standing) => Ok((stored, standing.map(|boxed| *boxed))),
        Submission::Denied(plan, denials) => {
            run.outbox.push_all(wire::plan::denied_events(&plan)).await;
            Err(denials)
        }
    }
}

async fn create_edit(run: &Run, scope: Scope, edit: StateEdit) -> Result<Outcome, Diagnostics> {
    let scope = run.enter(scope, None).await?;
    let state = run.engine.state()?;
    let context = run.context(state.store.clone(), &scope.caller, Limits::default());
    let stage = queries::stage(state, &scope).await?;
    let plan = purlin_core::plan_edit(&context, stage, &edit).await?;
    keep_edit(
        run,
        &context,
        plan,
        &governing::declared_rules(&scope.caller),
    )
    .await
}

/// The plan keeps no files, so applying it loads no configuration.
pub async fn keep_edit(
    run: &Run,
    context: &Context,
    plan: Plan,
    rules: &[Rule],
) -> Result<Outcome, Diagnostics> {
    let proposal = Proposal::Allowed(plan);
    let (stored, standing) = keep(run, context, proposal, PlanFiles::new(), rules).await?;
    Ok(show(run, &stored, standing, Sensitive::Withhold).await)
}

pub async fn show(
    run: &Run,
    stored: &StoredPlan,
    standing: Option<Standing>,
    sensitive: Sensitive,
) -> Outcome {
    let approval = standing.as_ref().map(wire::policy::approval);
    let approval = approval.map(pb::event::Event::Approval);
    let events = wire::plan::events(stored, rollback::version_of(stored), sensitive);
    run.outbox.push_all(events.chain(approval)).await;
    outcome(&stored.plan)
}

/// How a run that only makes or shows this plan ends.
pub fn outcome(plan: &Plan) -> Outcome {
    match (plan.problems().next(), plan.questions().next()) {
        (Some(_), _) => Outcome::Failed,
        (None, Some(_)) => Outcome::Unanswered,
        (None, None) => Outcome::Succeeded,
    }
}
