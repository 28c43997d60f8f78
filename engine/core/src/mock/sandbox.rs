//! The providers of a sandbox. Each has the real one's types and traits, takes the rows for the
//! truth, and makes up the rest. The real one is asked only what it can tell unconfigured.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use async_trait::async_trait;
use purlin_model::function::Function;
use purlin_model::object::{Locator, Object, overlay};
use purlin_model::provider::{
    Call, Comparison, Converted, Deletion, Desired, Diff, Finding, Instance, Lease, Provider,
    Providers, Query, Reconcile, Reply, Stored, Subject, Verdict,
};
use purlin_model::schema::TypeSchema;
use purlin_model::store::Store;
use purlin_model::{
    Diagnostic, Diagnostics, KnownValue, Path, Presence, ProviderSource, Type, Value,
};

use super::existing::Existing;
use super::stand_in::{StandIn, real_type};
use super::{MockValues, given, reply, values};
use crate::ignoring::keep;

/// An attribute of every host.
const HEALTHY: &str = "healthy";

pub(crate) struct FakeProviders {
    pub real: Arc<dyn Providers>,
    /// The sandbox's copy.
    pub store: Arc<dyn Store>,
    pub values: Arc<MockValues>,
}

#[async_trait]
impl Providers for FakeProviders {
    async fn open(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        let real = self.real.open(source).await?;
        let mut config = real.description().config.clone();
        // What is required may be a credential, which would have come from the environment.
        for setting in config
            .attributes
            .values_mut()
            .filter(|a| a.presence == Presence::Required)
        {
            setting.presence = Presence::Optional;
        }
        let fake = Arc::new(Fake {
            real: real.clone(),
            values: self.values.clone(),
            cannot_diff: Mutex::default(),
            existing: Existing::new(self.store.clone(), source.clone()),
        });
        Ok(Arc::new(StandIn::new(real, config, |same| same, fake)))
    }

    fn function(
        &self,
        source: &ProviderSource,
        name: &str,
    ) -> Result<Option<Arc<dyn Function>>, Diagnostics> {
        self.real.function(source, name)
    }
}

struct Fake {
    real: Arc<dyn Provider>,
    values: Arc<MockValues>,
    existing: Existing,
    /// The types that turned out to need a configured provider. Asking again could crash it again.
    cannot_diff: Mutex<BTreeSet<String>>,
}

impl Fake {
    async fn type_of(&self, subject: Subject<'_>) -> Result<Arc<TypeSchema>, Diagnostics> {
        real_type(&*self.real, subject).await
    }

    /// The inputs, with the computed attributes of the object `before`, or else of a mock, or else
    /// made up.
    async fn attributes(
        &self,
        subject: Subject<'_>,
        inputs: &Value,
        before: Option<&Object>,
    ) -> Result<Value, Diagnostics> {
        let of_type = self.type_of(subject).await?;
        let schema = &of_type.schema;
        let inputs = KnownValue::omitting_unknowns(&schema.without_write_only(inputs));
        let given = given(&self.values, subject);
        let mut whole = values::complete(schema, &inputs, given, subject.address)?;
        let says = |values: &Value| values.attribute(HEALTHY).is_some();
        if of_type.traits.host.is_some() && says(&whole) && !given.is_some_and(says) {
            whole = whole.with_replaced(&Path::attribute(HEALTHY), true.into());
        }
        let is_left_to_provider = |name: &str| {
            let computed = schema
                .attributes
                .get(name)
                .is_some_and(|a| a.presence.is_computed());
            computed && inputs.attribute(name).is_none_or(Value::is_null)
        };
        let stored = before
            .and_then(|object| object.attributes.fields())
            .into_iter()
            .flatten();
        let kept = stored.filter(|(name, _)| is_left_to_provider(name));
        Ok(overlay(
            &whole,
            &Value::object(kept.map(|(name, value)| (name.clone(), value.clone()))),
        ))
    }

    async fn object(
        &self,
        subject: Subject<'_>,
        request: Reconcile<'_>,
    ) -> Result<Object, Diagnostics> {
        let mut attributes = self
            .attributes(subject, request.desired.inputs, request.object)
            .await?;
        if let Some(planned) = request.planned {
            let planned = values::resolve(
                &planned.attributes,
                Some(&attributes),
                subject.address,
                &Path::root(),
            );
            attributes = overlay(&attributes, &planned);
        }
        let attributes = KnownValue::omitting_unknowns(&attributes);
        if let Some(object) = request.object {
            return Ok(Object {
                attributes,
                ..object.clone()
            });
        }
        Ok(identified(subject, attributes))
    }

    async fn made_up(&self, subject: Subject<'_>, inputs: &Value) -> Result<Object, Diagnostics> {
        let attributes = self.attributes(subject, inputs, None).await?;
        Ok(identified(
            subject,
            KnownValue::omitting_unknowns(&attributes),
        ))
    }

    /// An object that is asked for by its id is taken to exist, and to match the inputs.
    async fn find(&self, subject: Subject<'_>, query: Query<'_>) -> Result<Finding, Diagnostics> {
        let object = match (query.locator, query.object) {
            (None, None) => {
                let of_type = self.type_of(subject).await?;
                match self.existing.find(subject, &of_type, query.inputs).await? {
                    // Nothing here could have made one, so it is taken to be there.
                    Finding::Absent if of_type.traits.read_only => {
                        self.made_up(subject, query.inputs).await?
                    }
                    finding => return Ok(finding),
                }
            }
            (None, Some(object)) => object.clone(),
            (Some(locator), _) => {
                let mut attributes = self.attributes(subject, query.inputs, None).await?;
                let has_id = attributes
                    .attribute("id")
                    .is_some_and(|id| id.as_str().is_some());
                if let (Locator::ImportId(id), true) = (locator, has_id) {
                    attributes =
                        attributes.with_replaced(&Path::attribute("id"), id.as_str().into());
                }
                Object {
                    locator: Some(locator.clone()),
                    ..Object::new(KnownValue::omitting_unknowns(&attributes))
                }
            }
        };
        Ok(Finding::Found {
            object,
            owned: true,
            observed_inputs: None,
        })
    }

    /// What the present schema can hold of a stored object.
    async fn refit(
        &self,
        subject: Subject<'_>,
        stored: Stored<'_>,
    ) -> Result<Converted, Diagnostics> {
        let Type::Object(types) = self.type_of(subject).await?.schema.implied_type() else {
            return Ok(Converted::default());
        };
        let fitting = |value: &Value| {
            let fields = value.fields().into_iter().flatten();
            Value::object(fields.filter_map(|(name, field)| {
                Some((name.clone(), field.convert(types.get(name.as_str())?).ok()?))
            }))
        };
        let object = stored.object.map(|object| Object {
            attributes: KnownValue::omitting_unknowns(&fitting(&object.attributes)),
            ..object.clone()
        });
        Ok(Converted {
            inputs: Some(fitting(stored.inputs)),
            object,
        })
    }

    fn cannot_diff(&self) -> std::sync::MutexGuard<'_, BTreeSet<String>> {
        (self.cannot_diff.lock()).unwrap_or_else(PoisonError::into_inner)
    }
}

/// A new object, with an id even if its type has no such attribute.
fn identified(subject: Subject<'_>, attributes: KnownValue) -> Object {
    let mut object = Object::new(attributes);
    if object.id().is_none() {
        let id = values::made_up(&Type::String, subject.address, &Path::attribute("id"));
        object.locator = id.as_str().map(|id| Locator::ImportId(id.to_owned()));
    }
    object
}

/// Leaves the verdict to the engine's own comparison, but for what the provider would ignore.
fn guess(comparison: Comparison<'_>, of_type: &TypeSchema) -> Diff {
    let is_unchanged = |old: &Desired<'_>| {
        let new = of_type.schema.without_write_only(comparison.new.inputs);
        let kept = comparison
            .ignored
            .iter()
            .fold(new, |new, path| match path.is_root() {
                true => old.inputs.clone(),
                false => keep(&new, old.inputs, path),
            });
        !comparison.ignored.is_empty() && kept.same_as(old.inputs)
    };
    let declares_none = of_type.traits.stable_attributes.is_empty();
    Diff {
        verdict: comparison.old.filter(is_unchanged).map(|_| Verdict::Noop),
        stable_attributes: declares_none.then(|| ["id".to_owned()].into()),
        ..Diff::default()
    }
}

#[async_trait]
impl Instance for Fake {
    async fn upgrade(&self, subject: Subject<'_>, stored: Stored<'_>) -> Reply<Converted> {
        reply(self.refit(subject, stored).await)
    }

    async fn move_from(
        &self,
        subject: Subject<'_>,
        _: (&ProviderSource, &str),
        stored: Stored<'_>,
    ) -> Reply<Converted> {
        reply(self.refit(subject, stored).await)
    }

    async fn read(&self, subject: Subject<'_>, query: Query<'_>) -> Reply<Finding> {
        reply(self.find(subject, query).await)
    }

    async fn diff(&self, subject: Subject<'_>, comparison: Comparison<'_>) -> Reply<Diff> {
        let of_type = match self.type_of(subject).await {
            Ok(of_type) => of_type,
            Err(errors) => return Reply::error(errors),
        };
        let mut guessed = Reply::ok(guess(comparison, &of_type));
        if !of_type.traits.diffs_unconfigured || self.cannot_diff().contains(subject.type_name) {
            return guessed;
        }
        let told = self.real.diff_unconfigured(subject, comparison).await;
        let Some(cause) = told.diagnostics.first_error() else {
            return told;
        };
        if self.cannot_diff().insert(subject.type_name.to_owned()) {
            let summary = format!(
                "the provider cannot plan {} in a sandbox",
                subject.type_name
            );
            let warning = Diagnostic::warning("sandbox_guessed", summary)
                .with_detail(format!("It is not configured, and said: {}", cause.summary))
                .with_help(
                    "Changes to this type are shown as updates. A real plan may replace objects.",
                );
            guessed.diagnostics.push(warning);
        }
        guessed
    }

    async fn precreate(&self, call: Call<'_>, desired: Desired<'_>) -> Reply<Object> {
        let request = Reconcile {
            desired,
            old_inputs: None,
            object: None,
            planned: None,
            ignored: &[],
        };
        self.reconcile(call, request).await
    }

    async fn reconcile(&self, call: Call<'_>, request: Reconcile<'_>) -> Reply<Object> {
        reply(self.object(call.subject, request).await)
    }

    async fn delete(&self, call: Call<'_>, _: &Value, _: &Object) -> Reply<Deletion> {
        self.existing.remove(call.subject);
        Reply::ok(Deletion::Done)
    }

    async fn resolve_ref(
        &self,
        subject: Subject<'_>,
        clone_url: &Value,
        git_ref: Option<&str>,
    ) -> Reply<String> {
        let resolve = async {
            let of_type = self.type_of(subject).await?;
            self.existing
                .revision(subject, &of_type, clone_url, git_ref)
                .await
        };
        reply(resolve.await)
    }

    async fn invoke(&self, call: Call<'_>, inputs: &Value) -> Reply<Value> {
        reply(self.attributes(call.subject, inputs, None).await)
    }

    async fn open(&self, subject: Subject<'_>, inputs: &Value) -> Reply<(Value, Lease)> {
        let attributes = self.attributes(subject, inputs, None).await;
        reply(attributes.map(|attributes| (attributes, Lease::default())))
    }
}
