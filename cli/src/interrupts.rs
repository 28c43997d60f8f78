//! Turns Ctrl-C and SIGTERM into cancellation of the run under way.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use purlin_proto::v1::CancelRequest;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;

use crate::console::Console;
use crate::engine::Client;
use crate::exit::Exit;
use crate::failure::{Failure, Result};

/// How long a last word may wait for a blocked output stream.
const FAREWELL: Duration = Duration::from_secs(1);

#[derive(Clone)]
enum Run {
    None,
    /// Asked for, but its id has not arrived.
    Requested,
    Started(Box<Client>, String),
}

#[derive(Clone)]
pub struct Interrupts {
    run: watch::Sender<Run>,
    signalled: Arc<AtomicBool>,
}

/// While this lives, a signal cancels the run. Otherwise it ends the process.
pub struct RunGuard(watch::Sender<Run>);

impl Interrupts {
    pub fn listen(console: Arc<Console>) -> Result<Self> {
        let listen = |kind| {
            signal(kind).map_err(|error| {
                Failure::new(
                    "system_limit",
                    format!("cannot listen for signals: {error}"),
                )
            })
        };
        let mut interrupt = listen(SignalKind::interrupt())?;
        let mut terminate = listen(SignalKind::terminate())?;
        let interrupts = Self {
            run: watch::Sender::new(Run::None),
            signalled: Arc::default(),
        };
        let listener = interrupts.clone();
        tokio::spawn(async move {
            let mut level = 0;
            loop {
                level = tokio::select! {
                    Some(()) = interrupt.recv() => level + 1,
                    // Supervisors repeat SIGTERM without meaning more by it.
                    Some(()) = terminate.recv(), if level == 0 => 1,
                    else => return,
                };
                listener.respond(level, console.clone()).await;
            }
        });
        Ok(interrupts)
    }

    /// Refuses after a signal, even if the run that it was meant for finished anyway.
    pub fn begin_run(&self) -> Result<RunGuard> {
        self.run.send_replace(Run::Requested);
        let guard = RunGuard(self.run.clone());
        self.check()?;
        Ok(guard)
    }

    pub fn check(&self) -> Result<()> {
        if self.signalled.load(Ordering::SeqCst) {
            return Err(Failure::interrupted());
        }
        Ok(())
    }

    /// Output may be blocked, so all that is said here is said from another thread.
    async fn respond(&self, level: u32, console: Arc<Console>) {
        self.signalled.store(true, Ordering::SeqCst);
        if level >= 3 || matches!(*self.run.borrow(), Run::None) {
            tokio::task::spawn_blocking(move || {
                console.tell("\nInterrupted.\n");
                std::process::exit(console.finish(Exit::Interrupted).code().into())
            });
            tokio::time::sleep(FAREWELL).await;
            std::process::exit(Exit::Interrupted.code().into());
        }
        let abort = level == 2;
        tokio::spawn(cancel(self.run.subscribe(), abort));
        tokio::task::spawn_blocking(move || {
            console.tell(if abort {
                "\nCancelling the running steps. Press Ctrl-C again to exit at once.\n"
            } else {
                "\nStopping: running steps will finish, and no new ones will start. \
                 Press Ctrl-C again to cancel them.\n"
            });
        });
    }
}

async fn cancel(mut runs: watch::Receiver<Run>, abort: bool) {
    let settled = runs.wait_for(|run| !matches!(run, Run::Requested));
    let run = settled.await.map(|run| run.clone());
    if let Ok(Run::Started(mut client, run_id)) = run {
        // If this fails the run is over or the engine is gone, and its stream will say which.
        drop(client.cancel(CancelRequest { run_id, abort }).await);
    }
}

impl RunGuard {
    pub fn started(&self, client: &Client, run_id: &str) {
        self.0
            .send_replace(Run::Started(client.clone().into(), run_id.to_owned()));
    }
}

impl Drop for RunGuard {
    fn drop(&mut self) {
        self.0.send_replace(Run::None);
    }
}
