//! Starts a local engine, joins the one that already serves the data folder, or reaches a shared one.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use prost::Message;
use purlin_proto::MAX_MESSAGE_BYTES;
use purlin_proto::v1::engine_client::EngineClient;
use purlin_proto::v1::{JoinRequest, JoinResponse, Principal};
use purlin_telemetry::Carrier;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, Command};
use tonic::service::interceptor::InterceptedService;
use tonic::transport::Channel;
use tonic::{Status, Streaming};

use crate::console::Console;
use crate::environment::Log;
use crate::failure::{Failure, Result};
use crate::remote::{Access, Address, Credentials};
use crate::render;

const PROGRAM: &str = "purlin-engine";
const ATTEMPTS: u32 = 10;
const RETRY_STEP: Duration = Duration::from_millis(20);
const MAX_GREETING_BYTES: u64 = 1 << 20;
const MAX_STDERR_BYTES: u64 = 4096;

pub type Client =
    EngineClient<InterceptedService<InterceptedService<Channel, Carrier>, Credentials>>;

pub struct Engine {
    pub client: Client,
    /// It has no other user, who could approve a plan.
    pub sole_user: bool,
    pub principal: Principal,
    /// Absent for a local one.
    pub address: Option<Address>,
    /// The engine runs for as long as this is open.
    _membership: Streaming<JoinResponse>,
}

impl Engine {
    /// With no data folder, the engine has no state and serves this command alone.
    pub async fn join(data_dir: Option<&Path>, console: &Console) -> Result<Self> {
        let log = Log::from_environment(console)?;
        let mut cause = String::new();
        for attempt in 0..ATTEMPTS {
            if attempt > 0 {
                tokio::time::sleep(RETRY_STEP * attempt).await;
            }
            // Dropping the child closes its input, after which only clients keep it running.
            let (_child, socket) = spawn(data_dir, log.as_ref()).await?;
            match Self::connect(&socket, console).await {
                Ok(engine) => return Ok(engine),
                // The engine that we were pointed to was just leaving.
                Err(error) => cause = error.to_string(),
            }
        }
        Err(
            Failure::new("engine_unreachable", "cannot connect to the local engine")
                .detail(format!(
                    "The last of {ATTEMPTS} attempts failed with: {cause}"
                ))
                .help("run the command again"),
        )
    }

    async fn connect(socket: &Path, console: &Console) -> Result<Self, Box<dyn std::error::Error>> {
        let channel = purlin_proto::connect(socket).await?;
        Ok(Self::greet(channel, Credentials::default(), console).await?)
    }

    pub async fn reach(access: &Access, console: &Console) -> Result<Self> {
        let greeted = Self::greet(access.channel().await?, access.credentials.clone(), console);
        let mut engine = (greeted.await).map_err(|status| {
            Failure::in_status(&status).unwrap_or_else(|| access.unreachable(&status))
        })?;
        engine.address = Some(access.address.clone());
        Ok(engine)
    }

    async fn greet(
        channel: Channel,
        credentials: Credentials,
        console: &Console,
    ) -> Result<Self, Status> {
        let channel = InterceptedService::new(channel, Carrier::of_command());
        let mut client = EngineClient::new(InterceptedService::new(channel, credentials))
            .max_decoding_message_size(MAX_MESSAGE_BYTES)
            .max_encoding_message_size(MAX_MESSAGE_BYTES);
        let mut membership = client.join(JoinRequest {}).await?.into_inner();
        let welcome = membership
            .message()
            .await?
            .ok_or_else(|| Status::unavailable("the engine hung up"))?;
        for notice in &welcome.notices {
            console.tell(&render::diagnostic(notice));
        }
        Ok(Self {
            client,
            sole_user: welcome.sole_user,
            principal: welcome.principal.unwrap_or_default(),
            address: None,
            _membership: membership,
        })
    }
}

async fn spawn(data_dir: Option<&Path>, log: Option<&Log>) -> Result<(Child, PathBuf)> {
    let program = program();
    // A file, because the engine may outlive us and any pipe of ours.
    let stderr = tempfile::tempfile().ok();
    let sink = log.map(|log| &log.sink).or(stderr.as_ref());
    let stderr_for_child = sink.and_then(|file| file.try_clone().ok());
    let mut command = Command::new(&program);
    command.arg("local");
    if let Some(data_dir) = data_dir {
        command.arg("--data").arg(data_dir);
    }
    command.args(log.map(|log| format!("--log={}", log.level)));
    let mut child = command
        // Out of reach of the terminal's Ctrl-C, which we turn into an orderly Cancel.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(stderr_for_child.map_or_else(Stdio::null, Stdio::from))
        .spawn()
        .map_err(|error| cannot_start(&program, &error))?;

    let stdout = child.stdout.take().expect("the child's output is piped");
    let mut line = Vec::new();
    BufReader::new(stdout.take(MAX_GREETING_BYTES))
        .read_until(b'\n', &mut line)
        .await
        .map_err(|error| cannot_start(&program, &error))?;
    match greeting(&line) {
        Some(socket) => Ok((child, socket?)),
        None => {
            let summary = format!("{} did not report that it was ready", program.display());
            Err(Failure::new("engine_failed", summary)
                .detail(stderr.and_then(first_words).unwrap_or_default())
                .help("run the command again; if it fails again, reinstall Purlin"))
        }
    }
}

/// The engine that was installed with us, or else the one on PATH.
pub fn program() -> PathBuf {
    std::env::current_exe()
        .and_then(std::fs::canonicalize)
        .ok()
        .map(|own_path| own_path.with_file_name(PROGRAM))
        .filter(|sibling| sibling.is_file())
        .unwrap_or_else(|| PROGRAM.into())
}

fn greeting(line: &[u8]) -> Option<Result<PathBuf>> {
    let line = line.strip_suffix(b"\n")?;
    if let Some(socket) = line.strip_prefix(b"ready ") {
        return Some(Ok(OsStr::from_bytes(socket).into()));
    }
    let bytes = hex::decode(line.strip_prefix(b"failed ")?).ok()?;
    Failure::sent(Message::decode(&bytes[..]).ok()?).map(Err)
}

fn cannot_start(program: &Path, error: &io::Error) -> Failure {
    let code = match error.kind() {
        io::ErrorKind::NotFound => "engine_not_found",
        _ => "engine_failed",
    };
    Failure::new(code, format!("cannot start {}: {error}", program.display()))
        .help(format!("install {PROGRAM} beside purlin, or on PATH"))
}

fn first_words(mut stderr: File) -> Option<String> {
    let mut bytes = Vec::new();
    stderr.rewind().ok()?;
    stderr.take(MAX_STDERR_BYTES).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ready_line_names_the_socket_in_any_bytes() {
        let socket = greeting(b"ready /a b/\xff.sock\n").unwrap().unwrap();
        assert_eq!(socket.as_os_str().as_bytes(), b"/a b/\xff.sock");
    }

    #[test]
    fn a_failed_line_carries_diagnostics() {
        let diagnostics = Failure::new("wrong_key", "no").diagnostics;
        let bytes = purlin_proto::v1::Failure { diagnostics }.encode_to_vec();
        let line = format!("failed {}\n", hex::encode(bytes));
        let failure = greeting(line.as_bytes()).unwrap().unwrap_err();
        assert_eq!(failure.diagnostics[0].code, "wrong_key");
    }

    #[test]
    fn a_cut_or_foreign_line_is_no_greeting() {
        for line in ["", "ready /tmp/so", "failed zz\n", "failed \n", "hello\n"] {
            assert!(greeting(line.as_bytes()).is_none(), "{line:?}");
        }
    }
}
