//! `provider test`. The engine tries the rules, and this shows the results as they come.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use purlin_proto::v1::conformance_event::Event as Conformance;
use purlin_proto::v1::{CallLimits, Outcome, TestProviderRequest, event::Event};
use tempfile::TempDir;

use crate::args::ProviderTest;
use crate::commands::context::Context;
use crate::engine::Engine;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::json;
use crate::render::conformance::Results;

pub async fn test(context: &Context, arguments: ProviderTest) -> Result<Exit> {
    let (console, mut scratch) = (&context.console, scratch()?);
    let bytes = |path: &Path| path.as_os_str().as_bytes().to_vec();
    let request = TestProviderRequest {
        caller: context.scope.caller.clone(),
        program: bytes(&arguments.program),
        previous: arguments.previous.as_deref().map(bytes).unwrap_or_default(),
        samples: bytes(&arguments.samples),
        previous_samples: (arguments.previous_samples.as_deref().map(bytes)).unwrap_or_default(),
        scratch: bytes(scratch.path()),
        variables: arguments.variables.load()?,
        limits: Some(CallLimits {
            call_timeout_ms: arguments.call_timeout.unwrap_or_default(),
            ..CallLimits::default()
        }),
    };
    let mut engine = Engine::join(None, console).await?;
    let run = context.interrupts.begin_run()?;
    let mut stream = engine.client.test_provider(request).await?.into_inner();
    let mut results = Results::default();
    loop {
        let batch = stream.message().await?.ok_or_else(Failure::engine_lost)?;
        for event in batch.events.into_iter().filter_map(|event| event.event) {
            match event {
                Event::RunStarted(started) => run.started(&engine.client, &started.run_id),
                Event::Diagnostic(found) => console.diagnostics(&[found]),
                Event::Conformance(sent) => match sent.event {
                    Some(Conformance::Result(result)) => {
                        console.print(&results.result(&result));
                        console.event(|| json::conformance::result(&result));
                    }
                    Some(Conformance::Leftover(left)) => {
                        // It may hold the only record of that object.
                        scratch.disable_cleanup(true);
                        console.print(&results.leftover(&left));
                        console.event(|| json::conformance::leftover(&left));
                    }
                    None => {}
                },
                Event::Done(done) => {
                    console.print(&results.conclusion(done.outcome(), scratch.path()));
                    console.event(|| json::conformance::summary(&results, scratch.path()));
                    return Ok(match done.outcome() {
                        Outcome::Succeeded => Exit::Success,
                        Outcome::Interrupted => Exit::Interrupted,
                        _ => Exit::Failed,
                    });
                }
                _ => {}
            }
        }
    }
}

fn scratch() -> Result<TempDir> {
    let made = TempDir::with_prefix("purlin-test-")
        .and_then(|made| std::fs::create_dir(made.path().join("scratch")).map(|()| made));
    made.map_err(|error| {
        Failure::new(
            "no_scratch",
            format!("cannot make a scratch folder: {error}"),
        )
        .help("set TMPDIR to a writable folder")
    })
}
