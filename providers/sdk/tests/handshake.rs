//! `serve` as a real process: this program, started again with an argument.

use std::io::{BufRead, BufReader};
use std::process::{Command, ExitCode, Stdio};

use purlin_proto::v1::{GetSchemaRequest, provider_client::ProviderClient};
use purlin_sdk::Provider;
use purlin_sdk::handshake::SOCKET_VARIABLE;

const AS_PROVIDER: &str = "--as-provider";

fn main() -> ExitCode {
    if std::env::args().any(|argument| argument == AS_PROVIDER) {
        return purlin_sdk::serve(Provider::<()>::new("demo", "1.2.3"));
    }
    it_greets_serves_and_exits_when_its_input_closes();
    run_by_hand_it_says_what_it_is();
    ExitCode::SUCCESS
}

fn provider() -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg(AS_PROVIDER).env_remove(SOCKET_VARIABLE);
    command
}

#[tokio::main(flavor = "current_thread")]
async fn it_greets_serves_and_exits_when_its_input_closes() {
    let folder = tempfile::TempDir::new().unwrap();
    let socket = folder.path().join("socket");
    let mut command = provider();
    command
        .env(SOCKET_VARIABLE, &socket)
        .stdin(Stdio::piped())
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

    drop(child.stdin.take());
    assert!(child.wait().unwrap().success());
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
