//! The `purlin` command: arguments, prompts and rendering around the engine's gRPC API.
//!
//! It knows nothing of the store or the lifecycle's rules, and evaluates no configuration. It uses the
//! language only to format, to find the engine that a `purlin` block names, and to read names,
//! versions, durations and text as the engine does.

mod args;
mod bundle;
mod commands;
mod console;
mod engine;
mod environment;
mod exit;
mod failure;
mod files;
#[cfg(test)]
mod fixtures;
mod interrupts;
mod json;
mod plan_file;
mod progress;
mod remote;
mod render;
mod run;
mod selection;
mod tally;
mod trace;
mod values;

use std::process::ExitCode;
use std::sync::Arc;

use purlin_proto::STACK_BYTES;

use crate::args::{Arguments, Request};
use crate::console::Console;
use crate::exit::Exit;
use crate::failure::{Failure, Result};

/// Runs the command that the process's arguments name.
pub fn main(version: &'static str) -> ExitCode {
    let invocation = args::parse(std::env::args_os().skip(1), environment::setting);
    let console = Arc::new(Console::new(
        invocation.no_color,
        invocation.stream,
        invocation.brevity,
    ));
    console.event(|| json::events::version(version));
    let result = invocation.request.and_then(|request| match request {
        Request::Help(text) => {
            console.print(&text);
            Ok(Exit::Success)
        }
        Request::Version => {
            console.print(&format!("purlin {version}\n"));
            Ok(Exit::Success)
        }
        Request::VersionDocument(folder) => {
            let locked = purlin_packages::LockFile::read(&folder)?;
            console.data(&json::pretty(&json::version(version, &locked)));
            Ok(Exit::Success)
        }
        Request::Completions(script) => {
            console.data(&script);
            Ok(Exit::Success)
        }
        Request::Run(arguments) => trace::command(&invocation.command, version, &console, || {
            run_on_deep_stack(*arguments, &console)
        }),
    });
    let exit = result.unwrap_or_else(|failure| {
        console.diagnostics(&failure.diagnostics);
        failure.exit
    });
    ExitCode::from(console.finish(exit).code())
}

/// Why a command line would be refused as a usage error, if it would. Runs nothing.
pub fn usage_fault(words: &[String]) -> Option<String> {
    let invocation = args::parse(words.iter().map(Into::into), |_| None);
    let fault = invocation.request.err()?.diagnostics.into_iter().next()?;
    Some(fault.summary)
}

/// Decoding and rendering recurse through values, deeper than a default stack allows.
fn run_on_deep_stack(arguments: Arguments, console: &Arc<Console>) -> Result<Exit> {
    let no_thread = |error| Failure::new("system_limit", format!("cannot start a thread: {error}"));
    // The worker keeps signals and the connection alive while the command blocks on a stream.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(1)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(no_thread)?;
    let span = tracing::Span::current();
    std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(STACK_BYTES)
            .spawn_scoped(scope, || {
                span.in_scope(|| runtime.block_on(commands::run(arguments, console)))
            })
            .map_err(no_thread)?
            .join()
            .unwrap_or_else(|_| {
                Err(Failure::new("internal_error", "the command crashed")
                    .help("this is a bug in Purlin; please report it"))
            })
    })
}
