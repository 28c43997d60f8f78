//! `serve` as a real process: this program, started again with an argument.

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};

use purlin_proto::v1::{ConfigureRequest, GetSchemaRequest, provider_client::ProviderClient};
use purlin_sdk::handshake::SOCKET_VARIABLE;
use purlin_sdk::{Config, Provider};

const AS_PROVIDER: &str = "--as-provider";

struct Broken;

impl Config for Broken {
    type Settings = ();

    async fn configure((): ()) -> purlin_sdk::Result<Self> {
        panic!("out of order")
    }
}

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == AS_PROVIDER) {
        return purlin_sdk::serve(Provider::<Broken>::new("demo", "1.2.3"));
    }
    it_greets_serves_outlives_a_panic_and_exits_when_its_input_closes();
    run_by_hand_it_says_what_it_is();
    ExitCode::SUCCESS
}

fn provider() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(AS_PROVIDER).env_remove(SOCKET_VARIABLE);
    command
}

#[tokio::main(flavor = "current_thread")]
async fn it_greets_serves_outlives_a_panic_and_exits_when_its_input_closes() {
    let folder = tempfile::TempDir::new().unwrap();
    let socket = folder.path().join("socket");
    let mut command = provider();
    command
        .env(SOCKET_VARIABLE, &socket)
        .env("RUST_BACKTRACE", "1")
        .stdin(Stdio::piped())
        .stderr(Stdio::piped())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let greeting = BufReader::new(child.stdout.take().unwrap()).lines().next();
    assert_eq!(greeting.unwrap().unwrap(), "purlin-provider 1");

    let mut client = ProviderClient::new(purlin_proto::connect(&socket).await.unwrap());
    let reply = client
        .get_schema(GetSchemaRequest::default())
        .await
        .unwrap();
    assert_eq!(reply.into_inner().provider.unwrap().version, "1.2.3");

    client
        .configure(ConfigureRequest::default())
        .await
        .unwrap_err();

    drop(child.stdin.take());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(output.stderr.ends_with(b"\nout of order\n"), "{output:?}");
    assert!(!socket.exists());
}

fn run_by_hand_it_says_what_it_is() {
    let output = provider().output().unwrap();
    assert!(!output.status.success() && output.stdout.is_empty());
    assert!(
        output
            .stderr
            .starts_with(b"purlin-provider-demo 1.2.3 is a Purlin provider")
    );
}
