//! One provider for one caller: its process, its restarts, and what becomes of a failed call.

use std::error::Error;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use purlin_model::{Diagnostic, Diagnostics, Value};
use purlin_proto::v1 as pb;
use tokio::time::{sleep, timeout};
use tonic::{Code, Status};
use tracing::Instrument;

use super::discovery::Program;
use super::masking::Secrets;
use super::process::{Client, Launcher, Process};
use super::provider::Schemas;
use crate::caller::Caller;
use crate::locked;
use crate::wire::call::Encoder;
use crate::wire::{self, Malformed};

const MAX_RESTARTS: u32 = 5;
const MAX_TEXT_BYTES: usize = 16 << 10;
const MAX_DIAGNOSTICS: usize = 100;
/// How long a provider that may be stuck gets to show that it is not.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
/// A broken connection and the exit that broke it are seen in either order, within this time.
const EXIT_LAG: Duration = Duration::from_secs(1);

pub struct Plugin {
    program: Program,
    caller: Arc<Caller>,
    launcher: Arc<Launcher>,
    process: Mutex<Option<Arc<Process>>>,
    /// Held while the process is checked or replaced.
    starting: tokio::sync::Mutex<()>,
    starts: AtomicU32,
    instances: AtomicU64,
    abandoned_a_call: AtomicBool,
    secrets: Secrets,
    pub schemas: Schemas,
}

pub enum CallError {
    Unimplemented,
    /// The call may or may not have acted.
    Lost(Diagnostic),
}

impl Plugin {
    pub fn new(program: Program, caller: Arc<Caller>, launcher: Arc<Launcher>) -> Self {
        Self {
            program,
            caller,
            launcher,
            process: Mutex::default(),
            starting: tokio::sync::Mutex::default(),
            starts: AtomicU32::new(0),
            instances: AtomicU64::new(0),
            abandoned_a_call: AtomicBool::new(false),
            secrets: Secrets::default(),
            schemas: Schemas::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.program.name
    }

    /// A package's version, which is the one that was pinned, whatever its program says.
    pub fn packaged_version(&self) -> Option<&str> {
        Some(&self.program.packaged.as_ref()?.version)
    }

    pub fn new_instance_name(&self) -> String {
        (self.instances.fetch_add(1, Relaxed) + 1).to_string()
    }

    /// Whether a later request had better start afresh.
    pub fn is_worn(&self) -> bool {
        self.abandoned_a_call.load(Relaxed) || self.starts.load(Relaxed) > 1
    }

    /// For a process that is about to be ended on purpose.
    pub fn forgive_restarts(&self) {
        self.starts.store(0, Relaxed);
    }

    pub async fn close(&self) {
        if let Some(process) = self.latest() {
            process.life.close().await;
        }
    }

    /// The last process to start, which may have ended since.
    pub fn latest(&self) -> Option<Arc<Process>> {
        locked(&self.process).clone()
    }

    /// A live process. A new one starts only once the last one's whole group is dead.
    pub async fn process(&self) -> Result<Arc<Process>, Diagnostic> {
        let _starting = self.starting.lock().await;
        let last = self.latest();
        if let Some(process) = &last {
            if process.suspect.load(Relaxed) {
                kill_unless_responsive(process).await;
            }
            if !process.life.has_ended() {
                return Ok(process.clone());
            }
        }
        if let Some(reason) = self.reason_not_to_start() {
            let summary = format!("the provider {:?} is not running: {reason}", self.name());
            let failure = Diagnostic::error("provider_unavailable", summary)
                .with_help("Run the command again. It goes on from where this run stopped.");
            return Err(match &last {
                Some(last) => last.life.with_output(failure, &self.secrets),
                None => failure,
            });
        }
        self.starts.fetch_add(1, Relaxed);
        let started = (self.launcher).start(&self.program, &self.caller, &self.secrets);
        let process = Arc::new(started.await?);
        *locked(&self.process) = Some(process.clone());
        Ok(process)
    }

    fn reason_not_to_start(&self) -> Option<String> {
        if self.starts.load(Relaxed) > MAX_RESTARTS {
            return Some(format!("it failed again after {MAX_RESTARTS} restarts"));
        }
        // Another build may not match the schemas that this run is using.
        (!self.program.is_unchanged()).then(|| "its executable has changed".to_owned())
    }

    /// Makes one call. `limit` is for the calls that the core does not time.
    pub async fn call<T, F: Future<Output = Result<T, Status>>>(
        &self,
        process: &Process,
        rpc: &'static str,
        limit: Option<Duration>,
        send: impl FnOnce(Client) -> F,
    ) -> Result<T, CallError> {
        let mut pending = Pending(Some((self, process)));
        let span = tracing::info_span!(
            "plugin_call",
            otel.name = rpc,
            otel.kind = "client",
            provider = self.name()
        );
        // A child that left the process group may keep the connection open.
        let dead = async {
            let ending = process.life.ended().await;
            sleep(EXIT_LAG).await;
            ending
        };
        let limit = limit.unwrap_or(Duration::MAX);
        let failure = tokio::select! {
            biased;
            result = send(process.client.clone()).instrument(span) => {
                pending.0 = None;
                match result {
                    Ok(reply) => return Ok(reply),
                    Err(status) if status.code() == Code::Unimplemented => {
                        return Err(CallError::Unimplemented);
                    }
                    Err(status) => self.explain(process, rpc, &status).await,
                }
            }
            ending = dead => self.crashed(rpc, &ending),
            () = sleep(limit) => {
                let problem = format!("did not answer {rpc} in {} seconds", limit.as_secs());
                self.fault("provider_timeout", &problem)
            }
        };
        let failure = process.life.with_output(failure, &self.secrets);
        Err(CallError::Lost(failure))
    }

    async fn explain(&self, process: &Process, rpc: &str, status: &Status) -> Diagnostic {
        // A status that the provider sent has no source. One that has comes from the connection.
        if status.source().is_some() {
            kill_unless_responsive(process).await;
        }
        if process.life.has_ended() {
            return self.crashed(rpc, &process.life.ended().await);
        }
        let problem = match status.code() {
            // How a provider says that it was stopped, or lost touch, before it knew the outcome.
            Code::Aborted => {
                format!("was cut short in {rpc}, which may or may not have taken effect")
            }
            code => format!("failed {rpc} with the gRPC status {code:?}"),
        };
        self.fault("provider_call_failed", &problem)
            .with_detail(self.clean(status.message()))
    }

    fn crashed(&self, rpc: &str, ending: &str) -> Diagnostic {
        self.fault("provider_crashed", &format!("{ending} during {rpc}"))
    }

    pub fn invalid_reply(&self, rpc: &str, problem: &Malformed) -> Diagnostic {
        let summary = format!("sent an invalid reply to {rpc}");
        self.fault("provider_invalid_reply", &summary)
            .with_detail(self.clean(&problem.to_string()))
    }

    fn fault(&self, code: &str, problem: &str) -> Diagnostic {
        Diagnostic::error(code, format!("the provider {:?} {problem}", self.name())).with_help(
            "Run the command again. If this keeps happening, report it to the provider's authors.",
        )
    }

    /// Builds a request, and remembers the secrets in it.
    pub fn encode<R>(&self, build: impl FnOnce(&Encoder<'_>) -> R) -> R {
        build(&Encoder {
            observe: &|value| self.secrets.learn(value),
        })
    }

    /// The provider's own words, without secrets and at a bounded length.
    pub fn clean(&self, text: &str) -> String {
        // Cutting first could split a secret, and leave its start unrecognised.
        let mut text = self.secrets.mask(text);
        if text.len() > MAX_TEXT_BYTES {
            text.truncate(text.floor_char_boundary(MAX_TEXT_BYTES));
            text.push('…');
        }
        text
    }

    /// Reads the diagnostics of a reply to a call about `inputs`.
    pub fn diagnostics(&self, mut sent: Vec<pb::Diagnostic>, inputs: &Value) -> Diagnostics {
        if sent.len() > MAX_DIAGNOSTICS {
            sent.sort_by_key(|diagnostic| diagnostic.severity() == pb::Severity::Warning);
            sent.truncate(MAX_DIAGNOSTICS);
        }
        let decode = |sent| {
            let mut diagnostic = wire::diagnostic::decode(sent, |text| self.clean(text));
            diagnostic.path = (diagnostic.path.take()).map(|path| path.outside_sensitive(inputs));
            diagnostic
        };
        sent.into_iter().map(decode).collect()
    }

    pub fn recent_output(&self) -> String {
        let output = self.latest().map(|p| p.life.recent_output(&self.secrets));
        output.unwrap_or_default()
    }
}

/// Tells a provider with one slow or broken call from one that answers nothing.
async fn kill_unless_responsive(process: &Process) {
    let mut client = process.client.clone();
    let probe = client.get_schema(pb::GetSchemaRequest::default());
    let grace = match timeout(PROBE_LIMIT, probe).await {
        Ok(Ok(_)) => return process.suspect.store(false, Relaxed),
        Ok(Err(_)) => EXIT_LAG,
        Err(_) => Duration::ZERO,
    };
    process.life.end_after(grace).await;
}

/// Notices that a call was dropped, or timed out, before its reply.
struct Pending<'a>(Option<(&'a Plugin, &'a Process)>);

impl Drop for Pending<'_> {
    fn drop(&mut self) {
        if let Some((plugin, process)) = self.0 {
            plugin.abandoned_a_call.store(true, Relaxed);
            process.suspect.store(true, Relaxed);
        }
    }
}
