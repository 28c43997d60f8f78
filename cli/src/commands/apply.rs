//! Commands that change things: `apply`, `destroy`, `rollback` and `drift -repair`.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};
use std::path::Path;

use purlin_proto::v1::approval::Status as ApprovalStatus;
use purlin_proto::v1::{
    Approval, CreatePlanRequest, Goal, LaterRound, PlanSummary, Scope, VariableArgument,
};

use super::context::Context;
use super::plan::{finished_plan, show_holds};
use super::runs;
use super::session::Session;
use crate::args::Running;
use crate::exit::Exit;
use crate::failure::{Failure, Result, warning};
use crate::plan_file::PlanName;
use crate::run::{Operation, Report};
use crate::{json, render};

pub async fn apply(
    context: &Context,
    mut request: CreatePlanRequest,
    running: &Running,
    auto_approve: bool,
    detailed_exitcode: bool,
) -> Result<Exit> {
    if !auto_approve {
        require_prompt(running)?;
    }
    let session = context.join().await?;
    runs::check_handling(context, running)?;
    session.complete(&mut request, running).await?;
    let mut changes = false;
    loop {
        let planned = match auto_approve {
            true => session.create_plan(&request, running).await?,
            false => session.create_plan_asking(&mut request, running).await?,
        };
        let plan = finished_plan(context, &planned)?;
        if plan.problems > 0 && !plan.has_changes {
            return Ok(Exit::Failed);
        }
        changes |= plan.has_changes;
        if stops_for_approval(&session, &planned, running) {
            return Ok(planned.exit.held());
        }
        if plan.has_changes && !auto_approve {
            confirm(context, plan)?;
        }
        if running.handling.detach {
            return runs::detach(&session, &planned, plan, &request.variables, running).await;
        }
        let applied = carry_out(&session, &planned, plan, &request.variables, running).await?;
        if applied.exit != Exit::Success {
            return Ok(applied.exit);
        }
        if !plan.needs_another_round {
            show_outputs(&session, plan).await?;
            return Ok(Exit::Success.flag_changes(detailed_exitcode && changes));
        }
        let mut plan_ids = request.later_round.take().unwrap_or_default().plan_ids;
        plan_ids.push(plan.plan_id.clone());
        request.later_round = Some(LaterRound {
            plan_ids,
            answers: Vec::new(),
        });
        context.advise("\nPlanning the deferred changes.\n\n");
    }
}

pub async fn saved_plan(
    context: &Context,
    path: &Path,
    variables: &[VariableArgument],
    running: &Running,
) -> Result<Exit> {
    // The word may be part of a secret that lacks its quotes, so it is not repeated.
    if !variables.is_empty() && !path.exists() && PlanName::id_in(path).is_none() {
        return Err(Failure::new(
            "unreadable_file",
            "the argument that is not a flag names no plan file",
        )
        .help("check the file's name; a value with spaces needs quotes"));
    }
    let name = PlanName::of(path)?;
    let session = context.join().await?;
    runs::check_handling(context, running)?;
    let planned = session.get_plan(&name, Operation::Recall).await?;
    let plan = finished_plan(context, &planned)?;
    require_scope(&context.scope, plan)?;
    if running.handling.detach {
        let status = planned.approval.as_ref().map(Approval::status);
        let awaits = matches!(
            status,
            Some(ApprovalStatus::Pending | ApprovalStatus::Expired)
        );
        if awaits && stops_for_approval(&session, &planned, running) {
            return Ok(planned.exit.held());
        }
        return runs::detach(&session, &planned, plan, variables, running).await;
    }
    let exit = carry_out(&session, &planned, plan, variables, running)
        .await?
        .exit;
    if exit == Exit::Success {
        show_outputs(&session, plan).await?;
        warn_of_deferred(context, plan);
    }
    Ok(exit)
}

pub fn warn_of_deferred(context: &Context, plan: &PlanSummary) {
    if plan.needs_another_round {
        let summary = "the plan deferred some changes, which are still to be made";
        let deferred = warning("changes_deferred", summary, "plan and apply again");
        context.console.diagnostics(&[deferred]);
    }
}

/// Shows the holds, if they end the command.
fn stops_for_approval(session: &Session<'_>, planned: &Report, running: &Running) -> bool {
    session.approval_wait_ms(running) == 0
        && running.handling.break_glass.is_none()
        && show_holds(session, planned)
}

async fn carry_out(
    session: &Session<'_>,
    planned: &Report,
    plan: &PlanSummary,
    variables: &[VariableArgument],
    running: &Running,
) -> Result<Report> {
    let context = session.context;
    if plan.has_changes {
        context.advise("\n");
    }
    let mut applied = session.apply(plan, variables, running).await?;
    if applied.exit == Exit::Held {
        applied.exit = planned.exit.held();
        return Ok(applied);
    }
    if applied.exit == Exit::Success {
        // A question stays open whether or not the apply repeats it.
        applied.exit = planned.exit;
    }
    let asked = planned.questions.iter().chain(&applied.questions);
    let questions: BTreeMap<_, _> = asked.map(|q| ((&q.address, &q.instance_id), q)).collect();
    context.advise(&render::questions::advice(questions.into_values()));
    context.console.print(&render::apply_summary(
        plan.goal(),
        applied.exit,
        &applied.steps,
    ));
    context
        .console
        .event(|| json::events::applied(plan, applied.exit, &applied.steps));
    Ok(applied)
}

async fn show_outputs(session: &Session<'_>, plan: &PlanSummary) -> Result<()> {
    if matches!(plan.goal(), Goal::Destroy | Goal::Invoke) {
        return Ok(());
    }
    let context = session.context;
    let outputs = session.outputs(context.scope_of(plan), false).await?;
    context.console.print(&render::outputs_section(&outputs));
    context.console.event(|| json::events::outputs(&outputs));
    Ok(())
}

pub fn require_prompt(running: &Running) -> Result<()> {
    let cause = match running.forbids_prompt() {
        Some(flag) => format!("{flag} rules out a prompt"),
        None if io::stdin().is_terminal() => return Ok(()),
        None => "there is no terminal to ask on".to_owned(),
    };
    Err(Failure::new(
        "confirmation_required",
        format!("changes need your confirmation, but {cause}"),
    )
    .help("add -auto-approve, or apply a plan saved with `purlin plan -out=FILE`"))
}

pub fn confirm(context: &Context, plan: &PlanSummary) -> Result<()> {
    context.console.tell(&render::prompt(plan));
    if hears_yes() {
        return Ok(());
    }
    Err(Failure::new(
        "not_confirmed",
        "the plan was not confirmed, so it was not applied",
    ))
}

pub fn hears_yes() -> bool {
    let mut reply = String::new();
    io::stdin().read_line(&mut reply).is_ok() && reply.trim() == "yes"
}

/// Someone who names a stage must never change another one.
fn require_scope(scope: &Scope, plan: &PlanSummary) -> Result<()> {
    for (what, chosen, planned, setting) in [
        ("stack", &scope.stack, &plan.stack, "PURLIN_STACK"),
        (
            "stage",
            &scope.stage,
            &plan.stage,
            "the workspace, -stage or PURLIN_STAGE",
        ),
    ] {
        if !chosen.is_empty() && chosen != planned {
            let summary = format!("the plan is for {what} \"{planned}\", not \"{chosen}\"");
            return Err(Failure::new("plan_scope_mismatch", summary)
                .help(format!("change {setting} to match, or plan again")));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::summary;

    #[test]
    fn a_saved_plan_is_refused_for_another_stage() {
        let scope = |stage: &str| Scope {
            stage: stage.into(),
            ..Scope::default()
        };
        assert!(require_scope(&scope(""), &summary()).is_ok());
        assert!(require_scope(&scope("prod"), &summary()).is_ok());
        let failure = require_scope(&scope("test"), &summary()).unwrap_err();
        assert_eq!(failure.diagnostics[0].code, "plan_scope_mismatch");
    }
}
