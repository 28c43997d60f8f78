//! Carries out each command through the engine.

mod access;
mod apply;
mod approvals;
mod changing;
mod console;
mod context;
mod describe;
mod drift;
mod drift_checks;
mod edit;
mod env;
mod fmt;
mod graph;
mod init;
mod inspect;
mod links;
mod migration;
mod output;
mod plan;
mod policy;
mod prompts;
mod provider;
mod providers;
mod runs;
mod sandbox;
mod secrets;
mod session;
mod test;
mod transfer;
mod upkeep;
mod validate;
mod workspace;

use std::sync::Arc;

use purlin_proto::v1::Goal;
use purlin_proto::v1::decide_request::Verdict;

use self::context::Context;
use crate::args::{Arguments, AuditCommand, Command, LinksCommand, StateCommand};
use crate::console::Console;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::remote;

pub async fn run(arguments: Arguments, console: &Arc<Console>) -> Result<Exit> {
    let stage = arguments.stage;
    if let (Some(_), Some(instead)) = (&stage, arguments.command.instead_of_a_stage()) {
        let summary = "this command acts on every stage, so it takes no -stage";
        return Err(Failure::new("usage", summary).help(instead));
    }
    let (chdir, is_local) = (arguments.chdir.as_deref(), arguments.command.is_local());
    let context = &Context::new(chdir, stage.clone(), is_local, console)?;
    let mut result = dispatch(context, arguments.command, stage).await;
    if let Err(failure) = &mut result
        && !is_local
        && context.remote.is_none()
    {
        point_to_shared_engine(failure);
    }
    result
}

/// These are what a local engine says to a command that was meant for a shared one.
fn point_to_shared_engine(failure: &mut Failure) {
    if let [error] = &mut failure.diagnostics[..]
        && matches!(error.code.as_str(), "no_configuration" | "plan_not_found")
        && let Some(advice) = remote::how_to_choose()
    {
        error.help = format!("{} {advice}", error.help);
    }
}

/// `stage` is the one named by a flag.
async fn dispatch(context: &Context, command: Command, stage: Option<String>) -> Result<Exit> {
    match command {
        Command::Init(init) => init::init(context, init).await,
        Command::Providers(arguments) => providers::run(context, arguments).await,
        Command::Provider(command) => provider::run(context, command).await,
        Command::Get(get) => init::get(context, get).await,
        Command::Console { variables, .. } => console::console(context, variables).await,
        Command::Validate {
            json,
            no_tests,
            tests,
        } => validate::validate(context, json, (!no_tests).then(|| tests.files())).await,
        Command::Test(testing) => test::test(context, testing).await,
        Command::Fmt(flags) => fmt::fmt(&context.console, &flags),
        Command::Plan(flags) => changing::plan(context, flags).await,
        Command::Apply(flags) => changing::apply(context, flags).await,
        Command::Destroy(flags) => changing::destroy(context, flags).await,
        Command::Refresh(flags) => changing::refresh(context, flags).await,
        Command::Drift(flags) => changing::drift(context, flags, stage).await,
        Command::Rollback(flags) => changing::rollback(context, flags).await,
        Command::Import(import) => {
            let (request, running) = import.request()?;
            apply::apply(context, request, &running, true, false).await
        }
        Command::Taint(taint) => edit::run(context, taint.edit(Goal::Taint)).await,
        Command::Untaint(taint) => edit::run(context, taint.edit(Goal::Untaint)).await,
        Command::State(StateCommand::Mv(moving)) => edit::run(context, moving.edit()).await,
        Command::State(StateCommand::Rm(removal)) => edit::run(context, removal.edit()).await,
        Command::State(StateCommand::Import(flags)) => migration::import(context, flags).await,
        Command::State(StateCommand::Export(flags)) => migration::export(context, flags).await,
        Command::State(StateCommand::ReplaceProvider(flags)) => {
            migration::replace_provider(context, flags).await
        }
        Command::Links(LinksCommand::Export { force }) => links::export(context, force).await,
        Command::Show { file, json: true } => describe::show(context, file.as_deref()).await,
        Command::Show {
            file: Some(file), ..
        } => plan::show(context, &file).await,
        Command::Show { file: None, .. } => inspect::show(context).await,
        Command::Output { name, json, raw } => output::output(context, name, json, raw).await,
        Command::State(StateCommand::List { addresses }) => inspect::list(context, addresses).await,
        Command::State(StateCommand::Show { address }) => inspect::show_row(context, address).await,
        Command::History { json, limit } => inspect::history(context, json, limit).await,
        Command::Policy(command) => policy::run(context, command).await,
        Command::Approvals(flags) => approvals::list(context, flags, stage).await,
        Command::Approve(flags) => approvals::decide(context, flags, Verdict::Approve).await,
        Command::Reject(flags) => approvals::decide(context, flags, Verdict::Reject).await,
        Command::Audit(mut flags) => match flags.command.take() {
            Some(AuditCommand::Verify { hash }) => upkeep::verify_audit(context, hash).await,
            None => approvals::audit(context, flags, stage).await,
        },
        Command::Runs(flags) => runs::list(context, flags, stage).await,
        Command::Attach { run, .. } => runs::attach(context, run).await,
        Command::Cancel { run, abort } => runs::cancel(context, run, abort).await,
        Command::Backup { file } => upkeep::backup(context, &file).await,
        Command::Prune(flags) => upkeep::prune(context, flags).await,
        Command::State(StateCommand::Transfer) => transfer::transfer(context).await,
        Command::Env(command) => env::run(context, command).await,
        Command::Secret(command) => secrets::run(context, command).await,
        Command::Login { url } => access::login(context, url).await,
        Command::Logout { url } => access::logout(context, url),
        Command::Whoami => access::whoami(context).await,
        Command::Token(command) => access::token(context, command).await,
        Command::User(command) => access::user(context, command).await,
        Command::Workspace(command) => workspace::run(context, command).await,
        Command::Graph { variables } => graph::graph(context, variables).await,
        Command::Version { .. } | Command::Completions { .. } => {
            unreachable!("parsing answers these")
        }
    }
}
