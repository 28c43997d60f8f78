//! What the test providers share. They speak the protocol with no SDK, so that they can break it.

use purlin_proto::v1::{self as pb, value::Kind};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{Response, Status};

pub type Reply<T> = Result<Response<T>, Status>;
pub type Replies<T> = tokio_stream::Iter<std::vec::IntoIter<Result<T, Status>>>;

pub fn listen() -> UnixListenerStream {
    let socket = std::env::var_os("PURLIN_PROVIDER_SOCKET").unwrap();
    UnixListenerStream::new(tokio::net::UnixListener::bind(socket).unwrap())
}

pub fn value(kind: Kind) -> pb::Value {
    pb::Value {
        kind: Some(kind),
        ..Default::default()
    }
}

/// An object of strings.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Option<pb::Value> {
    let field = |(name, text): (&str, &str)| (name.into(), value(Kind::String(text.into())));
    let attributes = fields.into_iter().map(field).collect();
    Some(value(Kind::Object(pb::Object { attributes })))
}

pub fn error_if(holds: bool, summary: &str) -> Vec<pb::Diagnostic> {
    Vec::from_iter(holds.then(|| pb::Diagnostic {
        summary: summary.into(),
        ..Default::default()
    }))
}

pub fn replies<T>(messages: impl IntoIterator<Item = T>) -> Reply<Replies<T>> {
    let messages: Vec<_> = messages.into_iter().map(Ok).collect();
    Ok(Response::new(tokio_stream::iter(messages)))
}

/// Completes an `impl Provider`: its streams, and the named calls as unimplemented. `async_trait`
/// cannot see inside a macro, so they are written as it would write them.
macro_rules! lacks {
    ($($call:ident)*) => {
        type PrecreateStream = crate::bare::Replies<pb::PrecreateResponse>;
        type ReconcileStream = crate::bare::Replies<pb::ReconcileResponse>;
        type DeleteStream = crate::bare::Replies<pb::DeleteResponse>;
        type InvokeStream = crate::bare::Replies<pb::InvokeResponse>;
        $(lacks!(@$call);)*
    };
    (@validate) => { lacks!(@validate(ValidateRequest) pb::ValidateResponse); };
    (@upgrade) => { lacks!(@upgrade(UpgradeRequest) pb::UpgradeResponse); };
    (@r#move) => { lacks!(@r#move(MoveRequest) pb::MoveResponse); };
    (@read) => { lacks!(@read(ReadRequest) pb::ReadResponse); };
    (@diff) => { lacks!(@diff(DiffRequest) pb::DiffResponse); };
    (@precreate) => { lacks!(@precreate(PrecreateRequest) Self::PrecreateStream); };
    (@invoke) => { lacks!(@invoke(InvokeRequest) Self::InvokeStream); };
    (@resolve_ref) => { lacks!(@resolve_ref(ResolveRefRequest) pb::ResolveRefResponse); };
    (@stop) => { lacks!(@stop(StopRequest) pb::StopResponse); };
    (@ephemerals) => {
        lacks!(@open_ephemeral(OpenEphemeralRequest) pb::OpenEphemeralResponse);
        lacks!(@renew_ephemeral(RenewEphemeralRequest) pb::RenewEphemeralResponse);
        lacks!(@close_ephemeral(CloseEphemeralRequest) pb::CloseEphemeralResponse);
    };
    (@$call:ident($request:ident) $response:ty) => {
        fn $call<'own: 'call, 'call>(
            &'own self,
            _: tonic::Request<pb::$request>,
        ) -> std::pin::Pin<Box<dyn Future<Output = crate::bare::Reply<$response>> + Send + 'call>> {
            Box::pin(async { Err(tonic::Status::unimplemented("")) })
        }
    };
}

pub(crate) use lacks;
