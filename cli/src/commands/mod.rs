//! Carries out each command through the engine.

mod apply;
mod inspect;
mod output;
mod plan;
mod session;
mod validate;

use std::sync::Arc;

use purlin_proto::v1::{CreatePlanRequest, Goal};

use self::session::Context;
use crate::args::{Arguments, Command, Planning, StateCommand};
use crate::console::Console;
use crate::exit::Exit;
use crate::failure::Result;

pub async fn run(arguments: Arguments, console: &Arc<Console>) -> Result<Exit> {
    let context = &Context::new(arguments.chdir.as_deref(), arguments.stage, console)?;
    match arguments.command {
        Command::Init { .. } => validate::init(context).await,
        Command::Validate { json } => validate::validate(context, json).await,
        Command::Plan {
            out,
            detailed_exitcode,
            destroy,
            planning,
            running,
        } => {
            let request = request(planning, destroy)?;
            plan::plan(
                context,
                request,
                &running,
                out.as_deref(),
                detailed_exitcode,
            )
            .await
        }
        Command::Apply {
            file: Some(file),
            running,
            ..
        } => apply::saved_plan(context, &file, &running).await,
        Command::Apply {
            file: None,
            auto_approve,
            destroy,
            planning,
            running,
        } => {
            apply::apply(
                context,
                request(planning, destroy)?,
                &running,
                auto_approve,
                false,
            )
            .await
        }
        Command::Destroy {
            auto_approve,
            planning,
            running,
        } => {
            apply::apply(
                context,
                request(planning, true)?,
                &running,
                auto_approve,
                false,
            )
            .await
        }
        Command::Drift {
            repair,
            auto_approve,
            detailed_exitcode,
            selection,
            running,
        } => {
            let mut request = selection.request();
            request.set_goal(Goal::Repair);
            if repair {
                apply::apply(context, request, &running, auto_approve, detailed_exitcode).await
            } else {
                plan::plan(context, request, &running, None, detailed_exitcode).await
            }
        }
        Command::Rollback {
            to,
            auto_approve,
            steering,
            running,
        } => {
            let mut request = steering.request();
            request.set_goal(Goal::Rollback);
            request.rollback_version = to;
            apply::apply(context, request, &running, auto_approve, false).await
        }
        Command::Show { file: Some(file) } => plan::show(context, &file).await,
        Command::Show { file: None } => inspect::show(context).await,
        Command::Output { name, json, raw } => output::output(context, name, json, raw).await,
        Command::State(StateCommand::List { addresses }) => inspect::list(context, addresses).await,
        Command::State(StateCommand::Show { address }) => inspect::show_row(context, address).await,
        Command::History { json, limit } => inspect::history(context, json, limit).await,
        Command::Version => unreachable!("parsing answers `version` itself"),
    }
}

fn request(planning: Planning, destroy: bool) -> Result<CreatePlanRequest> {
    let mut request = planning.request()?;
    request.set_goal(if destroy {
        Goal::Destroy
    } else {
        Goal::Converge
    });
    Ok(request)
}
