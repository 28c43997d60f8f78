//! The provider that stands between the core and the model cloud, and acts out faults.

use std::collections::BTreeSet;
use std::future::pending;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::object::Object;
use purlin_model::provider::{
    Call, Comparison, Configured, Converted, Deletion, Description, Desired, Diff, Finding,
    Instance, Provider, Providers, Query, Reconcile, Reply, Stored, Subject,
};
use purlin_model::schema::TypeSchema;
use purlin_model::{
    BlockKind, Diagnostic, Diagnostics, Path, Presence, ProviderSource, Schema, Type, Value,
};

use super::kind::{self, Kind};
use super::rig::{Link, Shared};
use super::script::{Fault, Op, Request, Script};
use super::text;

/// The code of every error that the model makes up.
pub const INJECTED: &str = "injected";

/// What is on the machine that runs the engine.
#[derive(Clone, Debug)]
pub struct Installed {
    pub sources: Vec<&'static str>,
    pub schema_version: u64,
    pub has_credentials: bool,
    /// What the providers call their one setting.
    pub setting: &'static str,
}

impl Default for Installed {
    fn default() -> Self {
        Self {
            sources: vec!["t", "u"],
            schema_version: 1,
            has_credentials: true,
            setting: "region",
        }
    }
}

pub struct ModelProviders<S> {
    pub link: Link<S>,
    pub installed: Installed,
    pub applying: bool,
}

struct ModelProvider<S> {
    unconfigured: ModelInstance<S>,
    installed: Installed,
    description: Description,
}

struct ModelInstance<S> {
    link: Link<S>,
    applying: bool,
    source: ProviderSource,
    region: String,
}

#[async_trait]
impl<S: Script> Providers for ModelProviders<S> {
    async fn open(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>, Diagnostics> {
        if !self.installed.sources.contains(&source.as_str()) {
            let summary = format!("the provider {source} is not installed");
            return Err(Diagnostic::error("missing_provider", summary).into());
        }
        Ok(Arc::new(ModelProvider {
            unconfigured: ModelInstance {
                link: self.link.clone(),
                applying: self.applying,
                source: source.clone(),
                region: String::new(),
            },
            installed: self.installed.clone(),
            description: Description {
                version: "1.0.0".to_owned(),
                config: Schema::of([(self.installed.setting, Type::String, Presence::Optional)]),
                types: BTreeSet::new(),
            },
        }))
    }
}

#[async_trait]
impl<S: Script> Provider for ModelProvider<S> {
    fn description(&self) -> &Description {
        &self.description
    }

    async fn schema(
        &self,
        block: BlockKind,
        name: &str,
    ) -> Result<Option<Arc<TypeSchema>>, Diagnostics> {
        let schema = kind::schema(block, name, self.installed.schema_version);
        Ok(Some(Arc::new(schema)))
    }

    async fn configure(&self, config: &Value) -> Reply<Configured> {
        assert!(config.is_wholly_known(), "configured with {config}");
        Reply::ok(Configured {
            instance: Arc::new(ModelInstance {
                link: self.unconfigured.link.clone(),
                source: self.unconfigured.source.clone(),
                region: text(config, self.installed.setting).to_owned(),
                ..self.unconfigured
            }),
            missing_credentials: (!self.installed.has_credentials).then(|| "Log in.".to_owned()),
        })
    }
}

/// Reports the end of a call, even one that is cancelled.
struct InFlight<'a, S: Script> {
    link: &'a Link<S>,
    number: usize,
    succeeded: bool,
}

impl<S: Script> Drop for InFlight<'_, S> {
    fn drop(&mut self) {
        (self.link.lock().script).call_ends(self.number, self.succeeded);
    }
}

impl<S: Script> ModelInstance<S> {
    fn request(&self, op: Op, subject: Subject<'_>, inputs: &Value) -> Request {
        Request {
            op,
            applying: self.applying,
            provider: self.source.clone(),
            region: self.region.clone(),
            stage: subject.stage.clone(),
            address: subject.address.clone(),
            kind: Kind::of(subject.type_name),
            instance: subject.instance_id,
            mode: subject.mode,
            attempt: None,
            inputs: inputs.clone(),
            bindings: Default::default(),
            old_inputs: None,
            ignored: Vec::new(),
            object: None,
            locator: None,
        }
    }

    fn change(&self, op: Op, call: Call<'_>, inputs: &Value) -> Request {
        Request {
            attempt: call.attempt.map(|(_, attempt)| attempt),
            ..self.request(op, call.subject, inputs)
        }
    }

    async fn perform<T>(
        &self,
        request: Request,
        effect: impl FnOnce(&mut Shared<S>, &Request, Option<Fault>) -> Result<T, &'static str>,
    ) -> Reply<T> {
        self.link.alive().await;
        let (fate, number) = {
            let shared = &mut *self.link.lock();
            shared.calls += 1;
            let fate = shared.script.call_begins(&request, &shared.truth);
            (fate, shared.calls - 1)
        };
        let mut in_flight = InFlight {
            link: &self.link,
            number,
            succeeded: false,
        };
        let error =
            |text: &str| Diagnostic::error(INJECTED, format!("{text}: {}", request.address));
        self.link.wait(fate.latency[0]).await;
        let result = match fate.fault {
            Some(Fault::CrashBefore) => self.link.crash().await,
            Some(Fault::Hang) => pending().await,
            Some(Fault::FailBefore | Fault::LoseBefore) => Err("the cloud failed"),
            _ => {
                let shared = &mut *self.link.lock();
                let permitted = shared.script.permit(&request, &shared.truth);
                permitted.and_then(|()| effect(shared, &request, fate.fault))
            }
        };
        self.link.wait(fate.latency[1]).await;
        match (fate.fault, result) {
            (Some(Fault::CrashAfter), _) => self.link.crash().await,
            (Some(Fault::LoseBefore | Fault::LoseAfter), _) => Reply::lost(error("no reply")),
            (_, Err(cause)) => Reply::error(error(cause)),
            (Some(Fault::Partial), Ok(value)) if request.op != Op::Delete => Reply {
                value: Some(value),
                ..Reply::error(error("the cloud failed halfway"))
            },
            (Some(Fault::FailAfter | Fault::Partial), _) => Reply::error(error("the cloud failed")),
            (_, Ok(value)) => {
                in_flight.succeeded = true;
                Reply::ok(value)
            }
        }
    }

    async fn write(&self, request: Request) -> Reply<Object> {
        let effect = |shared: &mut Shared<S>, request: &Request, fault| {
            let mut object = (shared.truth.cloud).write(request, request.op == Op::Precreate)?;
            (shared.script).wrote(request, text(&object.attributes, "id"), fault);
            let out = match fault {
                Some(Fault::Malformed) => Value::empty_object(),
                Some(Fault::Surprising) => "surprise".into(),
                _ => return Ok(object),
            };
            let attributes = object
                .attributes
                .with_replaced(&Path::attribute("out"), out);
            object.attributes = attributes.try_into().unwrap();
            Ok(object)
        };
        self.perform(request, effect).await
    }
}

#[async_trait]
impl<S: Script> Instance for ModelInstance<S> {
    async fn upgrade(&self, subject: Subject<'_>, stored: Stored<'_>) -> Reply<Converted> {
        let mut object = stored.object.cloned();
        if let Some(object) = &mut object {
            object.private.0 = format!("upgraded from {}", stored.schema_version).into_bytes();
        }
        let converted = Converted {
            inputs: None,
            object,
        };
        let request = self.request(Op::Upgrade, subject, stored.inputs);
        self.perform(request, |_, _, _| Ok(converted)).await
    }

    async fn read(&self, subject: Subject<'_>, query: Query<'_>) -> Reply<Finding> {
        let request = Request {
            object: query.object.cloned(),
            locator: query.locator.cloned(),
            ..self.request(Op::Read, subject, query.inputs)
        };
        assert!(request.kind.read, "{} has no read", request.address);
        assert!(query.inputs.is_wholly_known(), "read with unknowns");
        self.perform(request, |shared, request, _| {
            Ok(shared.truth.cloud.read(request))
        })
        .await
    }

    async fn diff(&self, subject: Subject<'_>, comparison: Comparison<'_>) -> Reply<Diff> {
        let request = Request {
            old_inputs: comparison.old.map(|old| old.inputs.clone()),
            ..self.request(Op::Diff, subject, comparison.new.inputs)
        };
        assert!(!request.kind.nodiff, "{} has no diff", request.address);
        self.perform(request, |_, request, _| Ok(request.kind.diff(comparison)))
            .await
    }

    async fn diff_delete(&self, subject: Subject<'_>, inputs: &Value, _: &Object) -> Reply<()> {
        let request = self.request(Op::Diff, subject, inputs);
        self.perform(request, |_, _, _| match text(inputs, "v") {
            "keep" => Err("it is protected"),
            _ => Ok(()),
        })
        .await
    }

    async fn resolve_ref(&self, _: Subject<'_>, _: &Value, branch: Option<&str>) -> Reply<String> {
        match self
            .link
            .lock()
            .truth
            .cloud
            .branches
            .get(branch.unwrap_or("HEAD"))
        {
            Some(commit) => Reply::ok(commit.clone()),
            None => Reply::error(Diagnostic::error(INJECTED, "no such branch")),
        }
    }

    async fn precreate(&self, call: Call<'_>, desired: Desired<'_>) -> Reply<Object> {
        let request = self.change(Op::Precreate, call, desired.inputs);
        assert!(request.kind.pre, "{} has no precreate", request.address);
        self.write(request).await
    }

    async fn reconcile(&self, call: Call<'_>, reconcile: Reconcile<'_>) -> Reply<Object> {
        let Desired { inputs, bindings } = reconcile.desired;
        let mut values = bindings.values().chain([inputs]);
        assert!(
            values.all(Value::is_wholly_known),
            "reconcile with unknowns"
        );
        self.write(Request {
            bindings: bindings.clone(),
            old_inputs: reconcile.old_inputs.cloned(),
            ignored: reconcile.ignored.to_vec(),
            object: reconcile.object.cloned(),
            ..self.change(Op::Reconcile, call, inputs)
        })
        .await
    }

    async fn delete(&self, call: Call<'_>, inputs: &Value, object: &Object) -> Reply<Deletion> {
        let request = Request {
            object: Some(object.clone()),
            ..self.change(Op::Delete, call, inputs)
        };
        self.perform(request, |shared, request, fault| {
            if fault == Some(Fault::InProgress) {
                return Ok(Deletion::InProgress);
            }
            shared.truth.cloud.delete(request);
            Ok(Deletion::Done)
        })
        .await
    }

    async fn invoke(&self, call: Call<'_>, inputs: &Value) -> Reply<Value> {
        let output = [("id", "invoked"), ("out", text(inputs, "v"))];
        let output = Value::object(output.map(|(name, text)| (name.to_owned(), text.into())));
        let request = self.change(Op::Invoke, call, inputs);
        self.perform(request, |_, _, _| Ok(output)).await
    }
}
