//! gRPC over a Unix socket.

use std::io;
use std::path::{Path, PathBuf};
use std::task::{Context, Poll};

use hyper_util::rt::TokioIo;
use tokio::net::UnixStream;
use tonic::codegen::{BoxFuture, Service};
use tonic::transport::{Channel, Endpoint, Error, Uri};

/// The HTTP/2 window of one call. The default, 64 KiB, would stall large messages.
pub const STREAM_WINDOW_BYTES: u32 = 16 << 20;

/// The HTTP/2 window that a connection's calls share.
pub const CONNECTION_WINDOW_BYTES: u32 = 256 << 20;

/// Connects to the gRPC server that listens on `socket`.
pub async fn connect(socket: &Path) -> Result<Channel, Error> {
    connect_with(socket, |endpoint| endpoint).await
}

/// As [`connect`], with further settings.
pub async fn connect_with(
    socket: &Path,
    settings: impl FnOnce(Endpoint) -> Endpoint,
) -> Result<Channel, Error> {
    settings(Endpoint::from_static("http://localhost"))
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .connect_with_connector(Connector(socket.to_owned()))
        .await
}

/// Tonic's own `unix:` endpoints cannot name a path that is not UTF-8.
struct Connector(PathBuf);

impl Service<Uri> for Connector {
    type Response = TokioIo<UnixStream>;
    type Error = io::Error;
    type Future = BoxFuture<Self::Response, io::Error>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, _: Uri) -> Self::Future {
        let socket = self.0.clone();
        Box::pin(async move { UnixStream::connect(socket).await.map(TokioIo::new) })
    }
}
