//! Serves the engine on a Unix socket, until nothing holds it.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use purlin_proto::v1::engine_server::{EngineServer, SERVICE_NAME};
use purlin_proto::{CONNECTION_WINDOW_BYTES, DESCRIPTORS, MAX_MESSAGE_BYTES, STREAM_WINDOW_BYTES};
use tokio::net::UnixListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic_health::server::HealthReporter;

use super::on_demand::OnDemand;
use super::owner::Owner;
use crate::lifetime::Hold;
use crate::service::{ABORT_LIMIT, Engine, Service};

/// How long idle connections get to take their last bytes and close.
const FAREWELL: Duration = Duration::from_millis(250);

pub struct Server {
    socket: PathBuf,
    listener: UnixListener,
    signals: [Signal; 3],
    input_closed: oneshot::Receiver<()>,
}

impl Server {
    pub fn bind(socket: &Path) -> io::Result<Self> {
        let (open, input_closed) = oneshot::channel();
        // Not one of the runtime's threads, which it would wait for at the end.
        std::thread::Builder::new().spawn(move || {
            let _ = io::copy(&mut io::stdin(), &mut io::sink());
            drop(open);
        })?;
        Ok(Self {
            socket: socket.to_owned(),
            listener: UnixListener::bind(socket)?,
            signals: [
                signal(SignalKind::terminate())?,
                signal(SignalKind::interrupt())?,
                signal(SignalKind::hangup())?,
            ],
            input_closed,
        })
    }

    /// `hold` is given up when standard input closes.
    pub async fn serve(mut self, engine: Arc<Engine>, hold: Hold) {
        let lifetime = engine.lifetime.clone();
        let (stop, stopped) = oneshot::channel::<()>();
        let server = tonic::transport::Server::builder()
            .initial_stream_window_size(STREAM_WINDOW_BYTES)
            .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
            .trace_fn(purlin_telemetry::server_span)
            .add_routes(routes(engine).await)
            .serve_with_incoming_shutdown(UnixListenerStream::new(self.listener), async {
                let _ = stopped.await;
            });
        let server = tokio::spawn(server);

        let released = async {
            tokio::select! {
                _ = self.input_closed => {}
                () = lifetime.terminating() => {}
            }
            drop(hold);
            lifetime.released().await;
        };
        let terminated = async {
            let signals = self.signals.iter_mut().map(|s| Box::pin(s.recv()));
            futures_util::future::select_all(signals).await;
            tracing::info!("terminating");
            lifetime.terminate();
            sleep(ABORT_LIMIT + Duration::from_secs(5)).await;
        };
        tokio::select! {
            () = released => {}
            () = terminated => {}
        }

        // From here on, an engine that is starting waits for the lock instead of pointing to us.
        let _ = std::fs::remove_file(&self.socket);
        drop(stop);
        let _ = timeout(FAREWELL, server).await;
    }
}

async fn routes(engine: Arc<Engine>) -> Routes {
    let engine = EngineServer::new(Service::new(engine))
        .max_decoding_message_size(MAX_MESSAGE_BYTES)
        .max_encoding_message_size(MAX_MESSAGE_BYTES);
    (open_routes().await.0).add_service(InterceptedService::new(engine, Owner::default()))
}

/// Health checks and reflection, which anyone may call.
pub async fn open_routes() -> (Routes, HealthReporter) {
    let (reporter, health) = tonic_health::server::health_reporter();
    reporter.set_serving::<EngineServer<Service>>().await;
    /// The descriptors also have the service that providers serve, which is not to be listed.
    fn reflection(version: &str) -> tonic_reflection::server::Builder<'static> {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
            .with_service_name(SERVICE_NAME)
            .with_service_name(tonic_health::pb::health_server::SERVICE_NAME)
            .with_service_name(format!("grpc.reflection.{version}.ServerReflection"))
    }
    const COMPILED_IN: &str = "the descriptors were generated at build time";
    let routes = Routes::new(health)
        .add_service(OnDemand::new(|| {
            reflection("v1").build_v1().expect(COMPILED_IN)
        }))
        .add_service(OnDemand::new(|| {
            reflection("v1alpha").build_v1alpha().expect(COMPILED_IN)
        }));
    (routes, reporter)
}
