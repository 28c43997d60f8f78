//! The providers that live inside the engine. The rest of the core treats them like any other.

mod remote_state;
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
    let (schemas, instance): (_, Arc<dyn Instance>) = match source.as_str() {
        ProviderSource::TERRAFORM => (
            vec![terraform_data::schema(), remote_state::schema()],
            Arc::new(terraform_data::Terraform {
                backends: context.backends.clone(),
                store: context.store.clone(),
                sandbox: context.sandbox.clone(),
            }),
        ),
        ProviderSource::PURLIN => (
            vec![stack::schema()],
            Arc::new(stack::StackReader {
                store: context.store.clone(),
                backends: context.backends.clone(),
            }),
        ),
        _ => return None,
    };
    Some(Arc::new(Builtin {
        description: Description {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            config: Schema::default(),
            types: schemas.iter().map(|s| (s.kind, s.name.clone())).collect(),
        },
        schemas: schemas.into_iter().map(Arc::new).collect(),
        instance,
    }))
}

/// A provider with nothing to configure.
struct Builtin {
    description: Description,
    schemas: Vec<Arc<TypeSchema>>,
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
        let mut schemas = self.schemas.iter();
        Ok(schemas.find(|s| s.kind == kind && s.name == name).cloned())
    }

    async fn configure(&self, _config: &Value) -> Reply<Configured> {
        Reply::ok(Configured {
            instance: self.instance.clone(),
            missing_credentials: None,
        })
    }
}
