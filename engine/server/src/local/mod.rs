//! `purlin-engine local`: an engine that the CLI starts on demand, and that leaves by itself.

pub mod data_folder;
pub mod log;
mod on_demand;
mod owner;
pub mod server;

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use prost::Message;
use purlin_model::Diagnostic;
use purlin_store::{KeySource, RocksStore};
use tracing::Level;

use self::data_folder::{Lock, Turn};
use self::server::Server;
use crate::files::missing_configuration;
use crate::lifetime::Lifetime;
use crate::service::{Engine, State};
use crate::startup::{failed_to, with_host};
use crate::wire;

const MAX_WORKER_THREADS: usize = 4;
const FLUSH_LIMIT: Duration = Duration::from_secs(2);

pub fn run(version: &'static str, data: Option<&Path>, level: Option<Level>) -> ExitCode {
    let served = log::start(version, level).and_then(|telemetry| {
        start(version, data)?;
        // The data folder is free by now, so no command waits for this.
        telemetry.finish(FLUSH_LIMIT);
        Ok(())
    });
    match served {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            tracing::error!(code = error.code, "could not start");
            let failure = wire::diagnostic::failure(&error.into());
            greet("failed", hex::encode(failure.encode_to_vec()).as_bytes());
            ExitCode::FAILURE
        }
    }
}

fn greet(word: &str, rest: &[u8]) {
    // If whoever started the engine has gone, its closed input ends the engine.
    let _ = io::stdout().write_all(&[word.as_bytes(), b" ", rest, b"\n"].concat());
}

fn start(version: &'static str, data: Option<&Path>) -> Result<(), Diagnostic> {
    let Some(data) = data else {
        let stateless =
            Diagnostic::error("no_store", "this engine has no state, and only validates")
                .with_help("Start it with --data.");
        return serve(version, Err(stateless));
    };
    if data.symlink_metadata().is_err()
        && let Some(nothing_here) = missing_configuration(Path::new("."))
    {
        return serve(version, Err(nothing_here));
    }
    match data_folder::take_turn(data)? {
        Turn::Theirs(socket) => {
            greet("ready", socket.as_os_str().as_bytes());
            Ok(())
        }
        Turn::Ours(lock) => serve(version, Ok(&lock)),
    }
}

/// `data` is the data folder, or why this engine has none.
fn serve(version: &'static str, data: Result<&Lock, Diagnostic>) -> Result<(), Diagnostic> {
    let lock = data.as_ref().ok().copied();
    // A run has a thread of its own. With more than the cores can serve, they mostly wake each other.
    let workers = |cores: usize| (cores - 1).clamp(1, MAX_WORKER_THREADS);
    let engine = with_host(lock, workers, async |host, sockets| {
        // Here, so as to wait for the disk while the reaper starts.
        let (state, notices) = match data {
            Ok(Lock { folder, .. }) => {
                let opened =
                    RocksStore::open(&folder.join("state"), &KeySource::from_environment())?;
                let state = State::new(Arc::new(opened.store), folder.clone());
                (Ok(state), opened.notices)
            }
            Err(reason) => (Err(reason), Vec::new()),
        };
        let socket = sockets.join("engine");
        let (lifetime, hold) = Lifetime::begin();
        let engine = Arc::new(Engine::new(version, state, host, lifetime, notices));
        let server = Server::bind(&socket).map_err(failed_to("listen on its socket"))?;
        lock.map_or(Ok(()), |lock| lock.announce(&socket))?;
        greet("ready", socket.as_os_str().as_bytes());
        server.serve(engine.clone(), hold).await;
        Ok(engine)
    })?;
    // Ours is the last reference, so the store closes here, before the lock is given up.
    drop(engine);
    Ok(())
}
