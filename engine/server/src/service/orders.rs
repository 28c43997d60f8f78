//! Reads a CreatePlanRequest, and refuses a faulty one before any run begins.

use purlin_core::{Limits, PlanOptions, Rounds, StateEdit};
use purlin_lang::VariableArgument;
use purlin_model::Diagnostic;
use purlin_proto::v1 as pb;

use super::{Engine, applying};
use crate::wire::request::{self, Scope};

/// What every kind of plan is given.
pub struct Order {
    pub scope: Scope,
    pub variables: Vec<VariableArgument>,
    pub limits: Limits,
}

pub enum Task {
    Plan(Box<Planning>),
    Edit(StateEdit),
    Import(pb::StateImport),
}

pub struct Planning {
    pub options: PlanOptions,
    pub start_fresh: bool,
    pub stop_at_questions: bool,
}

pub async fn admit(
    engine: &Engine,
    mut sent: pb::CreatePlanRequest,
) -> Result<(Order, Task), Diagnostic> {
    // First, since it takes no variables.
    let edit = sent.edit.is_some().then(|| request::state_edit(&sent));
    let edit = edit.transpose()?;
    let order = Order {
        variables: request::arguments(std::mem::take(&mut sent.variables))?,
        limits: request::limits(sent.limits, 0),
        scope: engine.admit(sent.scope.clone()).await?,
    };
    if let Some(edit) = edit {
        return Ok((order, Task::Edit(edit)));
    } else if sent.state_import.is_some() {
        return Ok((order, Task::Import(request::state_import(&mut sent)?)));
    }
    let mut options = request::plan_options(&sent)?;
    if let Some(round) = &sent.later_round {
        follow_rounds(engine, &order.scope, round, &mut options).await?;
    }
    let planning = Planning {
        options,
        start_fresh: sent.start_fresh,
        stop_at_questions: sent.stop_at_questions,
    };
    Ok((order, Task::Plan(planning.into())))
}

async fn follow_rounds(
    engine: &Engine,
    scope: &Scope,
    round: &pb::LaterRound,
    options: &mut PlanOptions,
) -> Result<(), Diagnostic> {
    crate::wire::required(round.plan_ids.first(), "later_round.plan_ids")?;
    let mut rounds = Rounds::default();
    for id in &round.plan_ids {
        let plan = applying::load_named(engine, id).await?.plan;
        // The caller's role was checked only for the scope's stage.
        let is_other_stack = (scope.stack.as_ref()).is_some_and(|name| *name != plan.stage.stack);
        if is_other_stack || plan.stage.stage != scope.stage {
            return Err(applying::not_found(engine, plan.id));
        }
        rounds.next(&plan, options)?;
    }
    options.answers = request::answers(&round.answers)?;
    Ok(())
}
