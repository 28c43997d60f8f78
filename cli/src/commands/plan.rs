//! Commands that show a plan and stop there: `plan` and `show FILE`.

use std::num::NonZeroU64;
use std::path::Path;

use purlin_proto::v1::{CreatePlanRequest, Goal, ListHistoryRequest, PlanSummary};

use super::context::Context;
use super::session::Session;
use crate::args::Running;
use crate::exit::Exit;
use crate::failure::{Failure, Result, warning};
use crate::plan_file::{PlanFile, PlanName};
use crate::render;
use crate::render::text::shell_word;
use crate::run::{Operation, Report};

pub async fn plan(
    context: &Context,
    mut request: CreatePlanRequest,
    running: &Running,
    out: Option<&Path>,
    detailed_exitcode: bool,
) -> Result<Exit> {
    let session = context.join().await?;
    request.describable = out.is_some();
    session.complete(&mut request, running).await?;
    let report = session.create_plan_asking(&mut request, running).await?;
    let plan = finished_plan(context, &report)?;
    let mut advice = render::questions::advice(&report.questions);
    if let Some(path) = out {
        PlanFile::of(plan).write(path)?;
        let path = shell_word(&path.to_string_lossy());
        let next = format!(" To carry it out, run:\n  purlin apply {path}");
        let next = report.approval.as_ref().map_or(&*next, |_| "");
        advice += &format!("\nSaved the plan.{}\n", context.next_step(next));
    }
    context.advise(&advice);
    if show_holds(&session, &report) {
        return Ok(report.exit.held());
    }
    Ok(report
        .exit
        .flag_changes(detailed_exitcode && plan.has_changes))
}

/// Says whether a new plan is held, and if so, tells its author what to do.
pub fn show_holds(session: &Session<'_>, planned: &Report) -> bool {
    let Some(request) = &planned.approval else {
        return false;
    };
    let (context, engine) = (session.context, session.engine.address.as_ref());
    context.console.print(&render::approval::holds(request));
    context.advise(&render::approval::next_steps(request, engine));
    true
}

pub async fn show(context: &Context, path: &Path) -> Result<Exit> {
    let (session, name) = find(context, path).await?;
    match version_in(path) {
        Some(_) => print(&session, &name).await?,
        None => review(&session, &name).await?,
    };
    Ok(Exit::Success)
}

/// The plan that `show` is given: by its file, by its id, or by the version that it made.
pub async fn find<'a>(context: &'a Context, argument: &Path) -> Result<(Session<'a>, PlanName)> {
    let Some(version) = version_in(argument) else {
        let name = PlanName::of(argument)?;
        return Ok((context.join().await?, name));
    };
    let session = context.join().await?;
    let request = ListHistoryRequest {
        scope: Some(context.scope.clone()),
        version: version.get(),
        ..ListHistoryRequest::default()
    };
    let mut versions = session.client().list_history(request).await?.into_inner();
    let Some(found) = versions.message().await? else {
        let summary = format!("there is no file {version}, and the stage has no such version");
        return Err(Failure::new("unknown_version", summary).help("`purlin history` lists them"));
    };
    let (id, digest) = (found.plan_id, None);
    Ok((session, PlanName { id, digest }))
}

fn version_in(argument: &Path) -> Option<NonZeroU64> {
    (argument.to_str()?.parse().ok()).filter(|_| !argument.exists())
}

/// Prints a stored plan for someone who may mean to sign or apply it.
pub async fn review(session: &Session<'_>, name: &PlanName) -> Result<PlanSummary> {
    let plan = print(session, name).await?;
    if !plan.applied_by_run.is_empty() {
        let summary = format!("run {} has already applied this plan", plan.applied_by_run);
        let help = "a plan applies only once; make another with `purlin plan -out=FILE`";
        (session.context.console).diagnostics(&[warning("plan_consumed", summary, help)]);
    }
    Ok(plan)
}

/// Prints a stored plan, with any holds.
async fn print(session: &Session<'_>, name: &PlanName) -> Result<PlanSummary> {
    let (context, report) = (
        session.context,
        session.get_plan(name, Operation::Plan).await?,
    );
    let plan = finished_plan(context, &report)?;
    // These change no object and no address, so the plan has shown nothing of them.
    if matches!(
        plan.goal(),
        Goal::Taint | Goal::Untaint | Goal::ReplaceProvider
    ) {
        let edits = session.get_plan(name, Operation::Edit).await?.edits;
        (context.console).print(&render::pending_edits(plan.goal(), &edits));
    }
    context.console.print(&render::plan_origin(plan));
    if let Some(request) = &report.approval {
        context.console.print(&render::approval::holds(request));
    }
    Ok(plan.clone())
}

/// The plan of a run that made one. The run has already shown why, if it did not.
pub fn finished_plan<'a>(context: &Context, report: &'a Report) -> Result<&'a PlanSummary> {
    match &report.plan {
        // What a problem leaves of a plan can still be applied.
        Some(plan) if !report.exit.is_error() || (plan.problems > 0 && !plan.denied) => Ok(plan),
        _ => {
            context.advise(&render::questions::advice(&report.questions));
            let exit = if report.exit == Exit::Success {
                Exit::Failed
            } else {
                report.exit
            };
            Err(Failure {
                diagnostics: Vec::new(),
                exit,
            })
        }
    }
}
