//! Looks at an object: one that is stored, one that a person names, or one that inputs suggest.

use purlin_proto::v1::{self as pb, Finding, locator::By};

use super::Object;
use crate::call::Call;
use crate::failure::{Failure, Result};
use crate::host::ABILITIES;
use crate::process::Method;
use crate::tfplugin as tf;
use crate::value::engine;

pub(super) const WRONG_ACCOUNT: &str = "wrong_account";

impl Call<'_> {
    pub async fn read(&self, request: pb::ReadRequest) -> Result<pb::ReadResponse> {
        let reply = |finding: Finding, state, observed_inputs| pb::ReadResponse {
            diagnostics: Vec::new(),
            finding: finding.into(),
            state,
            observed_inputs,
        };
        if let Some(by) = request.locator.and_then(|locator| locator.by) {
            let Some(object) = self.import(by).await? else {
                return Ok(reply(Finding::Absent, None, None));
            };
            let inputs = engine::encode(&self.schema.block.config_of(&object.state));
            return Ok(reply(
                Finding::Unowned,
                Some(self.to_engine(object)),
                Some(inputs),
            ));
        }
        if request.state.is_some() {
            return Ok(match self.refresh(self.load(request.state).await?).await? {
                Some(object) => reply(Finding::Owned, Some(self.to_engine(object)), None),
                None => reply(Finding::Absent, None, None),
            });
        }
        Ok(
            match self.guess(request.inputs.unwrap_or_default()).await? {
                Some(state) => reply(Finding::Unowned, Some(state), None),
                // A service may not show a new object for a while, so not finding it proves nothing.
                None => reply(Finding::CannotTell, None, None),
            },
        )
    }

    /// The object that a create with these inputs would have made, with the id that found it.
    async fn guess(&self, inputs: pb::Value) -> Result<Option<pb::ObjectState>> {
        // The id is going to be shown.
        let public = self.inputs(Some(&secrets_as_unknown(inputs)))?;
        let Some(id) = self.schema.known.import_id(&public) else {
            return Ok(None);
        };
        let by = By::ImportId(id);
        Ok(self
            .import(by.clone())
            .await?
            .map(|object| pb::ObjectState {
                locator: Some(pb::Locator { by: Some(by) }),
                ..self.to_engine(object)
            }))
    }

    /// `None` if it is gone.
    pub(super) async fn refresh(&self, object: Object) -> Result<Option<Object>> {
        let request = tf::ReadRequest {
            r#type: self.name(),
            state: self.encode(&object.state),
            private: object.private,
            provider_meta: self.provider_meta.clone(),
            abilities: ABILITIES,
            identity: self.encode_identity(object.identity.as_ref()),
        };
        let reply: tf::ReadReply = self.send(Method::Read, request).await?;
        self.accept(reply.diagnostics, reply.deferred)?;
        if reply.state.is_none() {
            let summary = format!(
                "the provider did not say whether this {} exists",
                self.name()
            );
            return Err(Failure::bug("provider_invalid_reply", summary));
        }
        let state = self.decode_known(reply.state)?;
        if state.is_null() {
            return Ok(None);
        }
        if let Some([was, now]) = self.schema.known.other_account(&object.state, &state) {
            let summary = format!(
                "this {} is in account {was}, but {now} answered",
                self.name()
            );
            return Err(Failure::new(WRONG_ACCOUNT, summary)
                .help("Use the credentials of its own account. The object found was left alone."));
        }
        if let Some(instance) = &self.instance {
            instance.note_fresh(&self.schema.name, &state);
        }
        Ok(Some(Object {
            state,
            private: reply.private,
            identity: self.decode_identity(reply.identity)?,
            import_id: object.import_id,
        }))
    }

    async fn import(&self, by: By) -> Result<Option<Object>> {
        let (import_id, identity) = match by {
            By::ImportId(id) => (Some(id), None),
            By::Identity(identity) => (None, self.identity_to_import(&identity)?),
        };
        let request = tf::ImportRequest {
            r#type: self.name(),
            id: import_id.clone().unwrap_or_default(),
            abilities: ABILITIES,
            identity,
        };
        let mut reply: tf::ImportReply = self.send(Method::Import, request).await?;
        self.accept(reply.diagnostics, reply.deferred)?;
        if reply.objects.is_empty() {
            return Ok(None);
        }
        reply.objects.retain(|stub| stub.r#type == self.schema.name);
        let [stub] = <[_; 1]>::try_from(reply.objects).map_err(|stubs| {
            let summary = format!(
                "the id names {} objects of type {}",
                stubs.len(),
                self.name()
            );
            Failure::new("link_failed", summary).help("Give an id that names exactly one.")
        })?;
        let stub = Object {
            state: self.decode(stub.state)?.unknowns_as_null(),
            private: stub.private,
            identity: self.decode_identity(stub.identity)?,
            import_id,
        };
        match stub.state.is_null() {
            true => Ok(None),
            false => self.refresh(stub).await,
        }
    }

    fn identity_to_import(&self, sent: &pb::Value) -> Result<Option<tf::Identity>> {
        let refuse = |problem: &str| {
            let summary = format!(
                "cannot import a {} by that identity: {problem}",
                self.name()
            );
            Failure::new("link_failed", summary)
                .help("The provider's documentation says how to import this type.")
        };
        let schema = self.schema.identity.as_ref();
        let ty = &schema.ok_or_else(|| refuse("the type has only ids"))?.ty;
        let identity =
            engine::decode_written(sent, ty).map_err(|problem| refuse(&problem.to_string()))?;
        Ok(self.encode_identity(Some(&identity)))
    }
}

fn secrets_as_unknown(mut inputs: pb::Value) -> pb::Value {
    if let Some(pb::value::Kind::Object(object)) = &mut inputs.kind {
        for input in object.attributes.values_mut() {
            if inputs.sensitive || input.sensitive {
                input.kind = Some(pb::value::Kind::Unknown(Default::default()));
            }
        }
    }
    inputs
}
