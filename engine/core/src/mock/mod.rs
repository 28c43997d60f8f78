//! Providers that make up their objects. A mock has the real provider's types, and never
//! configures it, so it needs no credentials and can change nothing.

mod existing;
mod sandbox;
mod stand_in;
mod values;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::function::Function;
use purlin_model::object::{Object, Private};
use purlin_model::provider::{
    Call, Comparison, Deletion, Diff, Instance, Lease, Planned, Provider, Providers, Reconcile,
    Reply, Subject, Verdict,
};
use purlin_model::schema::{Traits, TypeSchema};
use purlin_model::{
    BlockKind, Diagnostics, KnownValue, ProviderSource, ResourceAddress, Schema, Value,
};

pub(crate) use self::sandbox::FakeProviders;
use self::stand_in::{StandIn, real_type};
use crate::{Context, builtin};

/// For each block, an object of the computed attributes that are not to be made up.
pub type MockValues = BTreeMap<ResourceAddress, Value>;

/// Adds a mock of each provider, under [`ProviderSource::mock`], to those of a context.
pub struct MockProviders {
    real: Context,
    values: Arc<MockValues>,
}

impl MockProviders {
    pub fn around(real: &Context, values: MockValues) -> Self {
        Self {
            real: real.clone(),
            values: Arc::new(values),
        }
    }
}

#[async_trait]
impl Providers for MockProviders {
    async fn open(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let Some(source) = source.mocked() else {
            return self.real.providers.open(source).await;
        };
        let real = match builtin::open(&source, &self.real) {
            Some(provider) => provider,
            None => self.real.providers.open(&source).await?,
        };
        let mock = Arc::new(Mock {
            real: real.clone(),
            values: self.values.clone(),
        });
        Ok(Arc::new(StandIn::new(
            real,
            Schema::default(),
            mocked,
            mock,
        )))
    }

    /// A function needs no configuration and changes nothing, so it is never mocked.
    fn function(
        &self,
        source: &ProviderSource,
        name: &str,
    ) -> Result<Option<Arc<dyn Function>>, Diagnostics> {
        self.real.providers.function(source, name)
    }
}

fn mocked(real: Arc<TypeSchema>) -> Arc<TypeSchema> {
    Arc::new(TypeSchema {
        traits: Traits {
            diff: true,
            diff_creates: true,
            tolerates_stale_fields: true,
            delete_first: real.traits.delete_first,
            has_local_mode: real.traits.has_local_mode,
            action: real.traits.action.clone(),
            ..Traits::default()
        },
        ..Arc::unwrap_or_clone(real)
    })
}

struct Mock {
    real: Arc<dyn Provider>,
    values: Arc<MockValues>,
}

impl Mock {
    async fn attributes(&self, subject: Subject<'_>, inputs: &Value) -> Result<Value, Diagnostics> {
        let of_type = real_type(&*self.real, subject).await?;
        let schema = &of_type.schema;
        let whole = values::complete(
            schema,
            inputs,
            given(&self.values, subject),
            subject.address,
        )?;
        Ok(schema.without_write_only(&whole))
    }
}

fn given<'v>(values: &'v MockValues, subject: Subject<'_>) -> Option<&'v Value> {
    match subject.kind {
        BlockKind::Action => values.get(&purlin_lang::any_action(subject.type_name)),
        kind => (values.get(&subject.address.resource))
            .filter(|_| kind == subject.address.resource.kind),
    }
}

fn reply<T>(result: Result<T, Diagnostics>) -> Reply<T> {
    result.map_or_else(Reply::error, Reply::ok)
}

#[async_trait]
impl Instance for Mock {
    async fn diff(&self, subject: Subject<'_>, comparison: Comparison<'_>) -> Reply<Diff> {
        let attributes = self.attributes(subject, comparison.new.inputs).await;
        reply(attributes.map(|attributes| {
            let changed = comparison
                .object
                .filter(|o| !o.attributes.same_as(&attributes));
            Diff {
                verdict: changed.map(|_| Verdict::Update),
                planned: Some(Planned {
                    attributes,
                    private: Private::default(),
                    approximate: false,
                }),
                ..Diff::default()
            }
        }))
    }

    async fn reconcile(&self, call: Call<'_>, request: Reconcile<'_>) -> Reply<Object> {
        let attributes = self.attributes(call.subject, request.desired.inputs).await;
        reply(attributes.map(|attributes| Object::new(KnownValue::omitting_unknowns(&attributes))))
    }

    async fn delete(&self, _: Call<'_>, _: &Value, _: &Object) -> Reply<Deletion> {
        Reply::ok(Deletion::Done)
    }

    async fn invoke(&self, call: Call<'_>, inputs: &Value) -> Reply<Value> {
        reply(self.attributes(call.subject, inputs).await)
    }

    async fn open(&self, subject: Subject<'_>, inputs: &Value) -> Reply<(Value, Lease)> {
        let attributes = self.attributes(subject, inputs).await;
        reply(attributes.map(|attributes| (attributes, Lease::default())))
    }
}
