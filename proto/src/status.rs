//! A `Failure` in a gRPC status. Other libraries reject details that are no `google.rpc.Status`.

use prost::Message;
use prost_types::Any;
use tonic::{Code, Status};

use crate::v1::Failure;

const FAILURE_TYPE: &str = "type.googleapis.com/purlin.v1.Failure";

/// `google.rpc.Status`.
#[derive(Message)]
struct Details {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
    #[prost(message, repeated, tag = "3")]
    details: Vec<Any>,
}

impl Failure {
    /// The status's message is the code of the first diagnostic.
    pub fn into_status(self, code: Code) -> Status {
        let first = self.diagnostics.first();
        let details = Details {
            code: code.into(),
            message: first.map(|found| found.code.clone()).unwrap_or_default(),
            details: vec![Any {
                type_url: FAILURE_TYPE.to_owned(),
                value: self.encode_to_vec(),
            }],
        };
        let encoded = details.encode_to_vec();
        Status::with_details(code, details.message, encoded.into())
    }

    pub fn from_status(status: &Status) -> Option<Self> {
        let details = Details::decode(status.details()).ok()?.details;
        let ours = details.iter().find(|any| any.type_url == FAILURE_TYPE)?;
        Self::decode(&ours.value[..]).ok()
    }
}
