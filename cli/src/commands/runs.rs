//! `runs`, `attach`, `cancel` and `apply -detach`: runs that outlive the command that began them.

use purlin_proto::v1::event::Event;
use purlin_proto::v1::{
    AttachRequest, CancelRequest, ListRunsRequest, PlanSummary, VariableArgument,
};

use super::context::Context;
use super::session::Session;
use crate::args::{RunListing, Running};
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::render::text::escape;
use crate::run::{Operation, Report, follow};
use crate::{json, render};

/// `stage` is the one named by a flag. The selected workspace hides nothing.
pub async fn list(context: &Context, flags: RunListing, stage: Option<String>) -> Result<Exit> {
    let request = ListRunsRequest {
        stack: flags.stack.unwrap_or_default(),
        stage: stage.unwrap_or_default(),
        active: flags.active,
        limit: flags.limit,
        run_id: String::new(),
    };
    let (session, console) = (context.join().await?, &context.console);
    let mut runs = session.client().list_runs(request).await?.into_inner();
    let mut is_empty = true;
    while let Some(run) = runs.message().await? {
        match flags.json {
            true => console.data(&json::line(&json::run(&run))),
            false => console.print(&render::runs::listed(&run)),
        }
        is_empty = false;
    }
    if is_empty {
        console.tell("There is no such run.\n");
    }
    Ok(Exit::Success)
}

pub async fn attach(context: &Context, run_id: String) -> Result<Exit> {
    let (session, console) = (context.join().await?, &context.console);
    let listing = ListRunsRequest {
        run_id: run_id.clone(),
        ..Default::default()
    };
    let stream = session.client().attach(AttachRequest { run_id }).await?;
    let mut found = session.client().list_runs(listing).await?.into_inner();
    let run = found.message().await?.unwrap_or_default();
    context.advise(&render::runs::listed(&run));

    let report = follow(
        stream.into_inner(),
        Operation::Apply,
        console,
        session.engine.address.as_ref(),
        |_| {},
    )
    .await;
    point_to_unfinished(&session, &report);
    if report.unfinished.is_none() {
        let goal = run.goal();
        let plan = PlanSummary {
            plan_id: run.plan_id,
            ..Default::default()
        };
        context.advise(&render::questions::advice(report.questions.iter()));
        console.print(&render::apply_summary(goal, report.exit, &report.steps));
        console.event(|| json::events::applied(&plan, report.exit, &report.steps));
    }
    Ok(report.exit)
}

pub async fn cancel(context: &Context, run_id: String, abort: bool) -> Result<Exit> {
    let session = context.join().await?;
    let request = CancelRequest { run_id, abort };
    if !session
        .client()
        .cancel(request)
        .await?
        .get_ref()
        .was_running
    {
        return Err(
            Failure::new("run_not_active", "no run with that id is under way")
                .help("`purlin runs -active` lists those that are"),
        );
    }
    context.console.tell(match abort {
        true => "Cancelling the run, and its running steps.\n",
        false => "Stopping the run: running steps will finish, and no new ones will start.\n",
    });
    Ok(Exit::Success)
}

/// Refuses, before anything is planned, what only a shared engine can do.
pub fn check_handling(context: &Context, running: &Running) -> Result<()> {
    let instead = "leave the flag out, since a local run ends with the command that began it";
    match running.handling.detach {
        true => context.require_shared("-detach", instead),
        false => Ok(()),
    }
}

pub async fn detach(
    session: &Session<'_>,
    planned: &Report,
    plan: &PlanSummary,
    variables: &[VariableArgument],
    running: &Running,
) -> Result<Exit> {
    let (context, console) = (session.context, &session.context.console);
    let request = session.apply_request(plan, variables, running);
    let mut stream = session.client().apply(request).await?.into_inner();
    let batch = stream.message().await?.ok_or_else(Failure::engine_lost)?;
    let run_id = match batch.events.into_iter().find_map(|event| event.event) {
        Some(Event::RunStarted(run)) => run.run_id,
        Some(Event::Diagnostic(refusal)) => {
            console.diagnostics(&[refusal]);
            return Ok(Exit::Failed);
        }
        _ => return Err(Failure::engine_lost()),
    };
    super::apply::warn_of_deferred(context, plan);
    super::links::warn_if_left_behind(context, plan);
    let id = escape(&run_id);
    context.advise(&format!(
        "\nThe engine has the run. Follow it with `purlin attach {id}`.\n"
    ));
    console.print(&format!("{id}\n"));
    console.event(|| json::events::detached(&run_id));
    Ok(planned.exit)
}

pub fn point_to_unfinished(session: &Session<'_>, report: &Report) {
    if let Some(id) = report
        .unfinished
        .as_ref()
        .filter(|_| session.context.remote.is_some())
    {
        session.context.advise(&format!(
            "If only the connection broke, the run goes on. `purlin attach {}` will tell.\n",
            escape(id)
        ));
    }
}
