//! One call from the engine about one type, which may take several calls to the provider.

use std::sync::Arc;

use prost::Message;
use purlin_proto::v1::{self as pb, TypeKind};

use crate::failure::{Failure, Remarks, Result};
use crate::host::{self, ABILITIES, Host, Instance};
use crate::process::{Method, Process};
use crate::schema::{Block, Catalog, TypeSchema};
use crate::tfplugin as tf;
use crate::value::{Type, Value, engine};

pub struct Call<'a> {
    pub catalog: &'a Catalog,
    pub schema: Arc<TypeSchema>,
    pub remarks: &'a Remarks,
    kind: TypeKind,
    pub instance: Option<Arc<Instance>>,
    pub process: Arc<Process>,
}

impl<'a> Call<'a> {
    pub async fn about(
        host: &'a Host,
        kind: TypeKind,
        subject: Option<pb::Subject>,
        remarks: &'a Remarks,
    ) -> Result<Self> {
        let subject = subject.unwrap_or_default();
        let catalog = host.catalog().await?;
        let schema = catalog.get(kind, &subject.r#type)?;
        let (instance, process) = host.instance(&subject.provider_instance).await?;
        Ok(Self {
            catalog,
            schema,
            remarks,
            kind,
            instance: Some(instance),
            process,
        })
    }

    pub async fn unconfigured(
        host: &'a Host,
        of: &pb::TypeName,
        remarks: &'a Remarks,
    ) -> Result<Self> {
        let catalog = host.catalog().await?;
        Ok(Self {
            catalog,
            schema: catalog.get(of.kind(), &of.name)?,
            remarks,
            kind: of.kind(),
            instance: None,
            process: host.any_process().await?,
        })
    }

    pub fn name(&self) -> String {
        self.schema.name.clone()
    }

    pub fn is_stopped(&self) -> bool {
        self.instance.as_deref().is_some_and(Instance::is_stopped)
    }

    pub async fn send<R: Message + Default + 'static>(
        &self,
        method: Method,
        request: impl Message + 'static,
    ) -> Result<R> {
        match self.is_stopped() {
            true => Err(host::stopped()),
            false => self.process.call(method, request).await,
        }
    }

    /// Takes a reply's diagnostics. We never let a provider put work off, so that is an error too.
    pub fn accept(
        &self,
        diagnostics: Vec<tf::Diagnostic>,
        deferred: Option<tf::Empty>,
    ) -> Result<()> {
        self.remarks.take(diagnostics)?;
        match deferred {
            None => Ok(()),
            Some(_) => {
                let summary = format!("the provider put off its work on {} unasked", self.name());
                Err(Failure::bug("provider_invalid_reply", summary))
            }
        }
    }

    pub fn inputs(&self, sent: Option<&pb::Value>) -> Result<Value> {
        inputs(&self.schema.block, sent)
    }

    pub fn null(&self) -> Value {
        Value::null(&self.schema.block.ty)
    }

    pub fn encode(&self, value: &Value) -> Option<tf::Encoded> {
        Some(value.encode(&self.schema.block.ty))
    }

    pub fn decode(&self, sent: Option<tf::Encoded>) -> Result<Value> {
        let block = &self.schema.block;
        match Value::decode(sent.as_ref(), &block.ty) {
            Ok(value) => Ok(block.normalize(&value)),
            Err(problem) => Err(Failure::unreadable(
                "a value",
                problem.within(&self.schema.name),
            )),
        }
    }

    /// As [`Self::decode`], for a reply that can only be about what exists.
    pub fn decode_known(&self, sent: Option<tf::Encoded>) -> Result<Value> {
        let value = self.decode(sent)?;
        match value.is_known() {
            true => Ok(value),
            false => Err(self.left_unknown()),
        }
    }

    pub fn left_unknown(&self) -> Failure {
        let summary = format!("the provider left an attribute of {} unknown", self.name());
        Failure::bug("provider_invalid_reply", summary)
    }

    /// A provider with a `provider_meta` schema expects a value, if only null.
    pub fn provider_meta(&self) -> Option<tf::Encoded> {
        let null = || Value::null(&Type::Dynamic).encode(&Type::Dynamic);
        self.catalog.takes_provider_meta().then(null)
    }

    pub async fn validate(&self, config: &Value) -> Result<()> {
        let (method, abilities) = match self.kind {
            TypeKind::Resource => (Method::ValidateResource, ABILITIES),
            TypeKind::Ephemeral => (Method::ValidateEphemeral, None),
            _ => (Method::ValidateData, None),
        };
        let request = tf::ValidateRequest {
            r#type: self.name(),
            config: self.encode(config),
            abilities,
        };
        let reply: tf::Diagnostics = self.send(method, request).await?;
        self.remarks.take(reply.diagnostics)
    }
}

/// The contents of a block, as the engine sent them.
pub fn inputs(block: &Block, sent: Option<&pb::Value>) -> Result<Value> {
    match sent.map(|sent| engine::decode(sent, &block.ty)) {
        None => Ok(block.empty()),
        Some(Ok(value)) => Ok(block.normalize(&value)),
        Some(Err(problem)) => Err(Failure::new(
            "invalid_inputs",
            "the inputs do not fit the provider's schema",
        )
        .detail(problem.to_string())),
    }
}
