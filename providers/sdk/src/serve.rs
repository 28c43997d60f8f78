//! A provider's `main`: the handshake, the server and the exit.

use std::error::Error;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use purlin_proto::handshake::{GREETING, PROTOCOL_VERSION, SOCKET_VARIABLE};
use purlin_proto::v1::provider_server::{self, ProviderServer};
use purlin_proto::{CONNECTION_WINDOW_BYTES, MAX_MESSAGE_BYTES, STACK_BYTES, STREAM_WINDOW_BYTES};
use purlin_telemetry::Telemetry;
use tokio::net::UnixListener;
use tokio_stream::wrappers::UnixListenerStream;
use tonic::transport::Server;

use crate::service::Service;
use crate::{Config, Provider};

/// Calls mostly wait, and an engine runs many providers, so each takes few threads.
const WORKER_THREADS: usize = 2;
/// The engine kills a provider half a second after it lets go.
const FLUSH_LIMIT: Duration = Duration::from_millis(400);

/// Serves the engine that started this process, until standard input closes.
pub fn serve<C: Config>(provider: Provider<C>) -> ExitCode {
    let program = format!("purlin-provider-{}", provider.name);
    let Some(socket) = std::env::var_os(SOCKET_VARIABLE) else {
        let types = provider.describe().types;
        let types: Vec<&str> = types.iter().map(|of| of.name.as_str()).collect();
        eprintln!(
            "{program} {} is a Purlin provider, for {}.\n\
             It is not run by hand: `purlin` starts it when a configuration uses those types.",
            provider.version,
            types.join(", ")
        );
        return ExitCode::FAILURE;
    };
    let (socket, service) = (Path::new(&socket), Service::new(provider));
    serve_on(WORKER_THREADS, &program, socket, service, async {})
}

/// As [`serve`], for a provider that implements the gRPC service itself. `farewell` runs once the
/// engine has let go. On a small machine one thread serves every call, so none may block.
pub fn serve_protocol(
    program: &str,
    socket: &Path,
    service: impl provider_server::Provider,
    farewell: impl Future<Output = ()>,
) -> ExitCode {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = (cores / 2).clamp(1, WORKER_THREADS);
    serve_on(workers, program, socket, service, farewell)
}

fn serve_on(
    workers: usize,
    program: &str,
    socket: &Path,
    service: impl provider_server::Provider,
    farewell: impl Future<Output = ()>,
) -> ExitCode {
    end_backtraces_with_the_message();
    // The engine reports a faulty setting, once for all its providers.
    let telemetry = Telemetry::of_spans(program, None).unwrap_or_default();
    telemetry.install(Vec::new());
    let farewell = async {
        let flushed = tokio::task::spawn_blocking(|| telemetry.finish(FLUSH_LIMIT));
        let _ = tokio::join!(farewell, flushed);
    };
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(workers)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build();
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(run(service, socket, farewell));
        // Calls must survive a kill anyway, so a stuck one is not waited for.
        runtime.shutdown_background();
        outcome
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{program}: {error}");
            ExitCode::FAILURE
        }
    }
}

/// The engine shows only the last lines of standard error, which a backtrace would fill.
fn end_backtraces_with_the_message() {
    if std::env::var_os("RUST_BACKTRACE").is_some_and(|setting| setting != "0") {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            let _ = writeln!(io::stderr(), "{panic}");
        }));
    }
}

async fn run(
    service: impl provider_server::Provider,
    socket: &Path,
    farewell: impl Future<Output = ()>,
) -> Result<(), Box<dyn Error>> {
    let listener = UnixListener::bind(socket)
        .map_err(|error| format!("cannot listen on {}: {error}", socket.display()))?;
    // The engine picks the version, and says which side to upgrade if none is shared.
    writeln!(io::stdout(), "{GREETING} {PROTOCOL_VERSION}")?;
    let (mut input, mut nowhere) = (tokio::io::stdin(), tokio::io::sink());
    tokio::select! {
        served = listen(service, listener) => served?,
        _ = tokio::io::copy(&mut input, &mut nowhere) => {}
    }
    farewell.await;
    // The engine may be gone, and with it anyone else who would tidy up.
    std::fs::remove_file(socket).ok();
    Ok(())
}

pub(crate) async fn listen(
    service: impl provider_server::Provider,
    listener: UnixListener,
) -> Result<(), tonic::transport::Error> {
    let service = ProviderServer::new(service)
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .trace_fn(purlin_telemetry::server_span)
        .serve_with_incoming(service, UnixListenerStream::new(listener))
        .await
}
