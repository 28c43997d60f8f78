//! Serves gRPC as a Terraform plugin does, without TLS.

use std::convert::Infallible;
use std::task::{Context, Poll};

use prost::Message;
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::body::Body;
use tonic::codegen::http::{Request, Response};
use tonic::codegen::{BoxFuture, Service};
use tonic::server::{Grpc, UnaryService};
use tonic_prost::ProstCodec;

#[tokio::main(flavor = "current_thread")]
pub async fn serve() {
    // Like a real provider, it outlives an interrupt and its host's connection.
    let _interrupts = signal(SignalKind::interrupt()).unwrap();
    // The oldest providers know only the folder for temporary files.
    let folder = std::env::var_os("PLUGIN_UNIX_SOCKET_DIR").filter(|_| !crate::schema::is_old());
    let folder = folder.map_or_else(std::env::temp_dir, Into::into);
    let socket = folder.join(format!("plugin{}", std::process::id()));
    let listener = tokio::net::UnixListener::bind(&socket).unwrap();
    println!("1|6|unix|{}|grpc|", socket.display());
    let server = tonic::transport::Server::builder();
    server
        .serve_with_incoming(Router, UnixListenerStream::new(listener))
        .await
        .unwrap();
}

#[derive(Clone)]
struct Router;

impl Service<Request<Body>> for Router {
    type Response = Response<Body>;
    type Error = Infallible;
    type Future = BoxFuture<Self::Response, Infallible>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Infallible>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        Box::pin(async { Ok(crate::route(request).await) })
    }
}

struct Handler<Q, R>(fn(Q) -> R);

impl<Q: Send + 'static, R: Send + 'static> UnaryService<Q> for Handler<Q, R> {
    type Response = R;
    type Future = BoxFuture<tonic::Response<R>, tonic::Status>;

    fn call(&mut self, request: tonic::Request<Q>) -> Self::Future {
        let handle = self.0;
        let reply = tokio::task::spawn_blocking(move || handle(request.into_inner()));
        // A panic ends the process, as it does in Go.
        Box::pin(async { Ok(reply.await.unwrap_or_else(|_| std::process::exit(2)).into()) })
    }
}

pub async fn unary<Q: Message + Default + 'static, R: Message + 'static>(
    request: Request<Body>,
    handle: fn(Q) -> R,
) -> Response<Body> {
    Grpc::new(ProstCodec::default())
        .unary(Handler(handle), request)
        .await
}
