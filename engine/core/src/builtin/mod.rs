//! The providers that live inside the engine. The rest of the core treats them like any other.

mod stack;
mod terraform_data;

use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::provider::{Configured, Description, Instance, Provider, Reply};
use purlin_model::schema::TypeSchema;
use purlin_model::{BlockKind, Diagnostics, ProviderSource, Schema, Value};

pub(crate) use stack::reference_within;
pub(crate) use terraform_data::mark_echoes;

use crate::Context;

pub(crate) fn open(source: &ProviderSource, context: &Context) -> Option<Arc<dyn Provider>> {
    let (schema, instance): (_, Arc<dyn Instance>) = match source.as_str() {
        ProviderSource::TERRAFORM => (
            terraform_data::schema(),
            Arc::new(terraform_data::TerraformData),
        ),
        ProviderSource::PURLIN => (
            stack::schema(),
            Arc::new(stack::StackReader(context.store.clone())),
        ),
        _ => return None,
    };
    Some(Arc::new(Builtin {
        description: Description {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            config: Schema::default(),
            types: [(schema.kind, schema.name.clone())].into(),
        },
        schema: Arc::new(schema),
        instance,
    }))
}

/// A provider of one type, with nothing to configure.
struct Builtin {
    description: Description,
    schema: Arc<TypeSchema>,
    instance: Arc<dyn Instance>,
}

#[async_trait]
impl Provider for Builtin {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn schema(
        &self,
        kind: BlockKind,
        name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Diagnostics> {
        Ok((self.schema.kind == kind && self.schema.name == name).then(|| self.schema.clone()))
    }

    async fn configure(&self, _config: &Value) -> Reply<Configured> {
        Reply::ok(Configured {
            instance: self.instance.clone(),
            missing_credentials: None,
        })
    }
}
