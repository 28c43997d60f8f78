//! What a mock and a sandbox's fake share: a real provider's types, without its objects.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::provider::{Configured, Description, Instance, Provider, Reply, Subject};
use purlin_model::schema::TypeSchema;
use purlin_model::{BlockKind, Diagnostics, Schema, Value};

/// Never configures the real provider.
pub(super) struct StandIn {
    real: Arc<dyn Provider>,
    description: Description,
    adapt: Adapt,
    instance: Arc<dyn Instance>,
}

/// Turns one of the real types into the stand-in's.
type Adapt = fn(Arc<TypeSchema>) -> Arc<TypeSchema>;

impl StandIn {
    /// It takes the settings of `config`, and whatever they are, `instance` serves its calls.
    pub fn new(
        real: Arc<dyn Provider>,
        config: Schema,
        adapt: Adapt,
        instance: Arc<dyn Instance>,
    ) -> Self {
        let description = Description {
            version: real.description().version.clone(),
            types: real.description().types.clone(),
            config,
        };
        Self {
            real,
            description,
            adapt,
            instance,
        }
    }
}

#[async_trait]
impl Provider for StandIn {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn schema(
        &self,
        kind: BlockKind,
        name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Diagnostics> {
        Ok(self.real.schema(kind, name).await?.map(self.adapt))
    }

    async fn validate(&self, of: Option<&TypeSchema>, inputs: &Value) -> Diagnostics {
        match of {
            Some(_) => self.real.validate(of, inputs).await,
            None => Diagnostics::new(),
        }
    }

    async fn configure(&self, _config: &Value) -> Reply<Configured> {
        Reply::ok(Configured {
            instance: self.instance.clone(),
            missing_credentials: None,
        })
    }
}

pub(super) async fn real_type(
    real: &dyn Provider,
    subject: Subject<'_>,
) -> Result<Arc<TypeSchema>, Diagnostics> {
    let of_type = real.schema(subject.kind, subject.type_name).await?;
    Ok(of_type.expect("only a type with a schema is called"))
}
