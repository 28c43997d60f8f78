//! The life of a run: its thread, its cancellation, and what is released when it ends.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use futures_util::{FutureExt, StreamExt, stream};
use purlin_core::{Clock, Context, Interrupt, Limits};
use purlin_model::event::Outcome;
use purlin_model::plan::Plan;
use purlin_model::policy::User;
use purlin_model::store::Store;
use purlin_model::{Diagnostic, Diagnostics, RunId};
use purlin_proto::v1 as pb;
use purlin_store::Journal;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use tonic::{Response, Status};
use tracing::Instrument;
use uuid::Uuid;

use super::outbox::Outbox;
use super::{Engine, Replies, Reply, status, watching};
use crate::caller::Caller;
use crate::lifetime::Hold;
use crate::metering::metered;
use crate::plugins::Session;
use crate::shared::slots::Slot;
use crate::system::System;
use crate::{locked, wire};

/// Evaluation recurses as deeply as a configuration nests.
const STACK_BYTES: usize = 64 << 20;

/// An aborted run that has not ended by now is dropped where it stands. Rows survive that as they
/// survive a crash.
pub const ABORT_LIMIT: Duration = Duration::from_secs(15);

/// The runs under way.
#[derive(Default)]
pub struct Runs(Mutex<HashMap<RunId, Controls>>);

#[derive(Clone, Default)]
struct Controls {
    user: String,
    interrupt: Interrupt,
    aborted: CancellationToken,
    ended: CancellationToken,
}

pub struct Run {
    pub engine: Arc<Engine>,
    pub outbox: Arc<Outbox>,
    pub user: User,
    pub id: RunId,
    controls: Controls,
    _slot: Option<Slot>,
    providers: OnceLock<Arc<Session>>,
    hold: Hold,
}

/// The client's end of a run. Dropping it aborts the run.
struct Listener {
    outbox: Arc<Outbox>,
    controls: Controls,
    _hold: Hold,
}

impl Runs {
    /// Absent once the run has ended.
    pub fn user_of(&self, run: RunId) -> Option<String> {
        locked(&self.0)
            .get(&run)
            .map(|controls| controls.user.clone())
    }

    /// A run that has already ended needs no cancelling.
    pub fn cancel(&self, run: RunId, abort: bool) {
        match locked(&self.0).get(&run) {
            Some(controls) if abort => controls.abort(),
            Some(controls) => controls.interrupt.stop(),
            None => {}
        }
    }
}

impl Controls {
    fn abort(&self) {
        self.interrupt.abort();
        self.aborted.cancel();
    }
}

impl Run {
    fn begin(engine: &Arc<Engine>, user: User) -> Result<Self, Status> {
        let run = Self {
            _slot: engine.slot(&user)?,
            engine: engine.clone(),
            outbox: Arc::default(),
            id: Uuid::new_v4().into(),
            controls: Controls {
                user: user.id.clone(),
                ..Controls::default()
            },
            user,
            providers: OnceLock::new(),
            hold: engine.hold()?,
        };
        locked(&engine.runs.0).insert(run.id, run.controls.clone());
        Ok(run)
    }

    fn listener(&self) -> Listener {
        Listener {
            outbox: self.outbox.clone(),
            controls: self.controls.clone(),
            _hold: self.hold.clone(),
        }
    }

    /// Tells the client the run's id, and lets the user's aborted runs finish. A command that follows
    /// a killed one would otherwise meet its claims, or plan on rows that it is about to write.
    async fn announce(&self) {
        self.outbox
            .push(pb::event::Event::RunStarted(pb::RunStarted {
                run_id: self.id.to_string(),
            }));
        let others: Vec<Controls> = locked(&self.engine.runs.0).values().cloned().collect();
        let is_ending =
            |other: &&Controls| other.user == self.user.id && other.aborted.is_cancelled();
        for other in others.iter().filter(is_ending) {
            self.controls
                .aborted
                .run_until_cancelled(other.ended.cancelled())
                .await;
        }
    }

    pub fn context(&self, store: Arc<dyn Store>, caller: &Arc<Caller>, limits: Limits) -> Context {
        let providers = self
            .providers
            .get_or_init(|| self.engine.host.session(caller.clone()));
        Context {
            store,
            providers: providers.clone(),
            backends: caller.clone(),
            clock: Arc::new(System),
            random: Arc::new(System),
            events: self.outbox.clone(),
            release: self.engine.version,
            run_id: self.id,
            actor: self.user.clone(),
            limits,
            interrupt: self.controls.interrupt.clone(),
            sandbox: None,
            follows_plan: true,
            break_glass: None,
        }
    }

    /// Does the work, and then releases all that it held, however it ended.
    async fn perform<T>(&self, work: impl AsyncFnOnce(&Self) -> T) -> Result<T, Diagnostic> {
        let overdue = async {
            let terminating = self.engine.lifetime.terminating();
            self.controls.aborted.run_until_cancelled(terminating).await;
            self.controls.abort();
            tokio::time::sleep(ABORT_LIMIT).await;
        };
        let work = work(self).instrument(tracing::info_span!("run", id = %self.id));
        let result = tokio::select! {
            result = AssertUnwindSafe(work).catch_unwind() => {
                // Only a literal message is sure to hold no value.
                result.map_err(|panic| bug(panic.downcast_ref::<&str>().unwrap_or(&"")))
            }
            () = overdue => Err(Diagnostic::error("cancelled", "the run was cancelled")),
        };
        // Providers go first: a call that was given up on may still be acting on a claimed row.
        if let Some(providers) = self.providers.get() {
            providers.close().await;
        }
        if let Ok(state) = self.engine.state() {
            state.store.release(self.id).await;
        }
        result
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        locked(&self.engine.runs.0).remove(&self.id);
        self.controls.ended.cancel();
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.controls.abort();
        self.outbox.discard();
    }
}

/// Starts a run that reports through events, from `run_started` to `done`. Whatever engine.proto
/// says is refused with a status must have been checked before.
pub fn stream(
    engine: &Arc<Engine>,
    user: User,
    work: impl AsyncFnOnce(&Run) -> Result<Outcome, Diagnostics> + Send + 'static,
) -> Reply<Replies<pb::Events>> {
    unannounced(engine, user, async move |run| {
        run.announce().await;
        work(run).await
    })
}

/// As [`stream`] with no `run_started`, for one that only repeats what is stored.
pub fn unannounced(
    engine: &Arc<Engine>,
    user: User,
    work: impl AsyncFnOnce(&Run) -> Result<Outcome, Diagnostics> + Send + 'static,
) -> Reply<Replies<pb::Events>> {
    let run = Run::begin(engine, user)?;
    let listener = run.listener();
    launch(run, work);
    let batches = stream::unfold(listener, |listener| async {
        let batch = listener.outbox.next_batch().await?;
        Some((Ok(batch), listener))
    });
    Ok(Response::new(batches.boxed()))
}

/// As [`stream`], for an apply that belongs to the engine: it goes on if the stream is dropped, and
/// its events are kept.
pub fn journaled(
    engine: &Arc<Engine>,
    user: User,
    plan: &Plan,
    work: impl AsyncFnOnce(&Run) -> Result<Outcome, Diagnostics> + Send + 'static,
) -> Reply<Replies<pb::Events>> {
    let store = engine.state().map_err(status)?.disk.clone();
    let run = Run::begin(engine, user)?;
    let journal = Journal {
        run: run.id,
        stage: plan.stage.clone(),
        plan: plan.id,
        goal: plan.goal,
        actor: run.user.id.clone(),
        started_at: System.now(),
        ended: None,
        pages: 0,
    };
    let (scribe, pages) = engine.journals.open(&store, journal.clone());
    let (outbox, hold) = (run.outbox.clone(), run.hold.clone());
    let replies = watching::replies(pages, hold.clone());
    tokio::spawn(async move {
        scribe.write_down(&outbox).await;
        drop(hold);
    });
    launch(run, async move |run| {
        // No crash may leave a run in history that the list lacks.
        store.put_journal(&journal, None).await?;
        run.announce().await;
        work(run).await
    });
    Ok(Response::new(replies))
}

fn launch(run: Run, work: impl AsyncFnOnce(&Run) -> Result<Outcome, Diagnostics> + Send + 'static) {
    let (outbox, interrupt) = (run.outbox.clone(), run.controls.interrupt.clone());
    let result = on_own_thread(async move || run.perform(work).await);
    tokio::spawn(async move {
        let result = result
            .await
            .flatten()
            .unwrap_or_else(|error| Err(error.into()));
        let outcome = result.unwrap_or_else(|mut errors| {
            purlin_lang::Excess::tell_once(&mut errors);
            outbox.report(errors);
            match interrupt.is_stopped() {
                true => Outcome::Interrupted,
                false => Outcome::Failed,
            }
        });
        outbox.finish(wire::event::outcome(outcome));
    });
}

/// Starts a run that has one answer, and no events.
pub fn answer<T: Send + 'static>(
    engine: &Arc<Engine>,
    user: User,
    work: impl AsyncFnOnce(&Run) -> T + Send + 'static,
) -> Result<impl Future<Output = Result<T, Diagnostic>> + Send, Status> {
    let run = Run::begin(engine, user)?;
    let listener = run.listener();
    listener.outbox.discard();
    let result = on_own_thread(async move || run.perform(work).await);
    Ok(async move {
        let _listener = listener;
        result.await.flatten()
    })
}

/// Starts work whose future is not `Send`, and which may block or recurse deeply.
pub fn on_own_thread<T: Send + 'static, W: AsyncFnOnce() -> T + Send + 'static>(
    work: W,
) -> impl Future<Output = Result<T, Diagnostic>> + Send + use<T, W> {
    let (runtime, span) = (Handle::current(), tracing::Span::current());
    let (reply, result) = oneshot::channel();
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES);
    let started = thread.spawn(move || {
        let _ = reply.send(runtime.block_on(metered(work().instrument(span))));
    });
    async move {
        started.map_err(|error| {
            Diagnostic::error("engine_failed", format!("cannot start a thread: {error}"))
                .with_help("Check this machine's limits on processes and memory.")
        })?;
        result.await.map_err(|_| bug(""))
    }
}

fn bug(detail: &str) -> Diagnostic {
    Diagnostic::error("internal_error", "the engine met a bug of its own")
        .with_detail(detail)
        .with_help(
            "State is intact, and the next apply resumes any unfinished work. Please report this.",
        )
}
