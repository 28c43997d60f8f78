//! The life of a resource's object.

mod change;
mod reading;
mod stored;

use prost::bytes::Bytes;
use purlin_proto::v1::{self as pb, locator::By};

pub use self::change::Outcome;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::tfplugin as tf;
use crate::value::{Value, engine};

/// What a provider says of an object, in its present schema.
#[derive(Clone)]
struct Object {
    /// Null if there is no object.
    state: Value,
    private: Bytes,
    identity: Option<Value>,
    /// The id by which a person once found it.
    import_id: Option<String>,
}

impl Call<'_> {
    fn no_object(&self) -> Object {
        Object {
            state: self.null(),
            private: Bytes::new(),
            identity: None,
            import_id: None,
        }
    }

    fn to_engine(&self, object: Object) -> pb::ObjectState {
        let known = &self.schema.known;
        let import_id = || known.import_id(&object.state).or(object.import_id);
        let identity = object.identity.as_ref();
        let by = identity.map(|identity| By::Identity(engine::encode(identity)));
        pb::ObjectState {
            attributes: Some(engine::encode(&object.state)),
            private: object.private.to_vec(),
            physical_id: known
                .physical_id(&object.state, identity)
                .unwrap_or_default(),
            identity_version: identity
                .and(self.schema.identity.as_ref())
                .map_or(0, |s| s.version),
            locator: (by.or_else(|| import_id().map(By::ImportId)))
                .map(|by| pb::Locator { by: Some(by) }),
        }
    }

    fn encode_identity(&self, identity: Option<&Value>) -> Option<tf::Identity> {
        let value = Some(identity?.encode(&self.schema.identity.as_ref()?.ty));
        Some(tf::Identity { value })
    }

    fn decode_identity(&self, sent: Option<tf::Identity>) -> Result<Option<Value>> {
        let Some((sent, schema)) = sent.zip(self.schema.identity.as_ref()) else {
            return Ok(None);
        };
        let identity = Value::decode(sent.value.as_ref(), &schema.ty);
        let identity = identity.map_err(|problem| Failure::unreadable("an identity", problem))?;
        Ok(Some(identity.unknowns_as_null()).filter(|identity| !identity.is_null()))
    }
}
