//! `exec_process`: a local service that outlives the run.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use purlin_sdk::{
    Attribute, Context, Delete, Deletion, Error, Finding, Found, Lifecycle, Read, Reconcile,
    Resource, Result, Schema, State, Type, Value, async_trait, blocking,
};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use crate::invocation::{Invocation, arguments_attribute, environment_attribute};
use crate::mask::Secrets;
use crate::procfs::Identity;
use crate::service::{POLL_INTERVAL, Service, check_program};

/// With no port to watch, a service counts as started once it has lived this long.
const SETTLING_TIME: Duration = Duration::from_millis(250);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct ExecProcess {
    pub folder: PathBuf,
    pub records: PathBuf,
}

#[async_trait]
impl Resource for ExecProcess {
    fn schema(&self) -> Schema {
        let ready_port = "A TCP port on this machine. Apply waits until it takes connections.";
        Schema::new("A service on this machine, which runs until it is deleted.")
            .attribute("command", arguments_attribute())
            .attribute("environment", environment_attribute())
            .attribute("ready_port", Attribute::optional(Type::NUMBER, ready_port))
            .attribute("pid", Attribute::computed(Type::NUMBER, "Its process id."))
    }

    fn lifecycle(&self) -> Lifecycle {
        Lifecycle {
            read: true,
            replace_triggers: vec!["command".into(), "environment".into()],
            // The new process will want the old one's port and files.
            delete_first: true,
            ..Lifecycle::default()
        }
    }

    fn validate(&self, inputs: &Value) -> Result<()> {
        if !cfg!(target_os = "linux") {
            return Err(Error::new(
                "unsupported_platform",
                "exec_process needs Linux",
            ));
        }
        let invocation = Invocation::new(inputs, "command");
        invocation.validate()?;
        // The shell that starts the service would drop any other variable.
        let is_identifier = |name: &str| {
            !name.starts_with(|first: char| first.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        invocation.validate_environment(is_identifier, "must be like MY_NAME_2")?;
        ready_port(inputs).map(drop)
    }

    async fn read(&self, cx: &Context, call: Read) -> Result<Finding> {
        if call.import_id.is_some() {
            return Err(
                Error::new("import_unsupported", "a running process cannot be imported")
                    .help("End it, and let apply start it."),
            );
        }
        let found = self.find(cx, call.state.as_ref()).await?;
        Ok(found.map_or(Finding::Absent, |identity| {
            Finding::Owned(Found {
                state: state(&identity),
                observed_inputs: None,
            })
        }))
    }

    async fn reconcile(&self, cx: &Context, call: Reconcile) -> Result<State> {
        let identity = match self.find(cx, call.state.as_ref()).await? {
            Some(identity) => identity,
            None => self.start(cx, &call.inputs).await?,
        };
        let ready = self.wait_until_ready(cx, &call.inputs, &identity).await;
        ready.map_err(|error| error.partial(state(&identity)))?;
        Ok(state(&identity))
    }

    async fn delete(&self, cx: &Context, call: Delete) -> Result<Deletion> {
        let (service, stored) = (self.service(cx), stored(call.state.as_ref()));
        blocking(move || service.end(stored).map_err(failure("end"))).await?;
        Ok(Deletion::Done)
    }
}

impl ExecProcess {
    fn service(&self, cx: &Context) -> Service {
        Service::new(&self.records, &cx.subject.instance_id)
    }

    async fn find(&self, cx: &Context, state: Option<&State>) -> Result<Option<Identity>> {
        let (service, stored) = (self.service(cx), stored(state));
        blocking(move || service.find(stored).map_err(failure("look for"))).await
    }

    async fn start(&self, cx: &Context, inputs: &Value) -> Result<Identity> {
        if let Some(port) = ready_port(inputs)?
            && is_listening(port).await
        {
            let summary = format!("something else listens on port {:?}", inputs["ready_port"]);
            let error = Error::new("port_in_use", summary).at("ready_port");
            return Err(error.help("End it, or choose another port."));
        }
        let (service, folder, inputs) = (self.service(cx), self.folder.clone(), inputs.clone());
        blocking(move || {
            // A call that timed out may still be here when its retry arrives.
            static STARTING: Mutex<()> = Mutex::new(());
            let _starting = STARTING.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(identity) = service.find(None).map_err(failure("look for"))? {
                return Ok(identity);
            }
            let invocation = Invocation::new(&inputs, "command");
            check_program(&invocation, &inputs, &folder).map_err(|e| invocation.cannot_start(e))?;
            service
                .start(&invocation, &folder)
                .map_err(failure("start"))
        })
        .await
    }

    async fn wait_until_ready(
        &self,
        cx: &Context,
        inputs: &Value,
        process: &Identity,
    ) -> Result<()> {
        let (port, service) = (ready_port(inputs)?, self.service(cx));
        let name = Invocation::new(inputs, "command").name();
        if port.is_some() {
            let (port, log) = (&inputs["ready_port"], service.log.display());
            cx.note(format!("waiting for port {port:?}; the log is {log}"))
                .await;
        }
        let settled = Instant::now() + SETTLING_TIME;
        loop {
            let is_ready = match port {
                Some(port) => is_listening(port).await,
                None => Instant::now() >= settled,
            };
            if !process.is_running().map_err(failure("look for"))? {
                let secrets = Secrets::of([inputs]);
                let tail = blocking(move || Ok(service.log_tail(&secrets).unwrap_or_default()));
                return Err(
                    Error::new("process_exited", format!("{name} exited as it started"))
                        .at("command")
                        .detail(tail.await?)
                        .help("A service must keep running, in the foreground."),
                );
            }
            if is_ready {
                return Ok(());
            }
            if cx.is_cancelled() {
                let summary = format!("stopped waiting for {name}, which is still running");
                return Err(Error::new("cancelled", summary));
            }
            sleep(POLL_INTERVAL).await;
        }
    }
}

fn ready_port(inputs: &Value) -> Result<Option<u16>> {
    let port = &inputs["ready_port"];
    let Some(number) = port.as_number() else {
        return Ok(None);
    };
    match number.as_i64().and_then(|whole| u16::try_from(whole).ok()) {
        None | Some(0) => {
            let summary = format!("the port {port:?} is not a whole number from 1 to 65535");
            Err(Error::new("invalid_port", summary).at("ready_port"))
        }
        port => Ok(port),
    }
}

async fn is_listening(port: u16) -> bool {
    for host in [
        IpAddr::from(Ipv4Addr::LOCALHOST),
        Ipv6Addr::LOCALHOST.into(),
    ] {
        // With nobody listening, a socket that happens to get this very port connects to itself.
        if let Ok(Ok(stream)) = timeout(CONNECT_TIMEOUT, TcpStream::connect((host, port))).await
            && stream.local_addr().is_ok_and(|own| own.port() != port)
        {
            return true;
        }
    }
    false
}

fn state(process: &Identity) -> State {
    State {
        attributes: Value::object([("pid", i64::from(process.pid).into())]),
        private: serde_json::to_vec(process).expect("an identity is JSON"),
        physical_id: process.name(),
        import_id: None,
    }
}

fn stored(state: Option<&State>) -> Option<Identity> {
    serde_json::from_slice(&state?.private).ok()
}

fn failure(verb: &'static str) -> impl Fn(io::Error) -> Error {
    move |cause| {
        Error::new(
            "process_error",
            format!("cannot {verb} the process: {cause}"),
        )
    }
}
