//! Drives a provider in tests as the engine would: over gRPC, on a socket of its own.
//!
//! A gRPC error comes back as [`Error::no_answer`]. A broken harness panics.

use std::sync::{Arc, Mutex};

use purlin_proto::MAX_MESSAGE_BYTES;
use purlin_proto::v1::{self, TypeKind, provider_client::ProviderClient};
use purlin_proto::v1::{delete_response, invoke_response, precreate_response, reconcile_response};
use tempfile::TempDir;
use tokio::net::UnixListener;
use tonic::transport::Channel;
use tonic::{Response, Status};

use crate::calls::{convert_all, locator};
use crate::service::Service;
use crate::{
    Change, Config, Deletion, Diff, Error, Finding, Found, Path, Precreate, Provider, Read,
    Reconcile, ResolveRef, Result, State, Subject, Value,
};

/// Makes a streaming call, and keeps its notes. Each such call has an `Event` type of its own.
macro_rules! result_of {
    ($harness:ident.$call:ident($request:ident), $events:ident) => {{
        let mut stream = answer($harness.client().$call($request).await)?;
        loop {
            let message = stream.message().await.map_err(no_answer)?;
            let event = message.and_then(|message| message.event);
            match event.expect("a stream ends with a result") {
                $events::Event::Note(text) => $harness.remark(text),
                $events::Event::Result(result) => break result,
            }
        }
    }};
}

const INSTANCE: &str = "test";

/// One resource, task or data source of a running provider. Clones share the provider.
#[derive(Clone)]
pub struct Harness {
    /// Whom the calls are about.
    pub subject: Subject,
    client: ProviderClient<Channel>,
    remarks: Arc<Mutex<Vec<String>>>,
    _socket_folder: Arc<TempDir>,
}

impl Harness {
    /// Serves `provider` until the test's runtime ends, configured with `config`.
    pub async fn start<C: Config>(provider: Provider<C>, config: Value) -> Result<Self> {
        let folder = TempDir::new().expect("tests can make a temporary folder");
        let socket = folder.path().join("socket");
        let listener = UnixListener::bind(&socket).expect("a new socket is free");
        tokio::spawn(crate::serve::listen(Service::new(provider), listener));
        let channel = purlin_proto::connect(&socket).await;
        let harness = Self {
            subject: Subject {
                provider_instance: INSTANCE.into(),
                stack: "test".into(),
                stage: "default".into(),
                ..Subject::default()
            },
            client: ProviderClient::new(channel.expect("the provider is listening"))
                .max_decoding_message_size(MAX_MESSAGE_BYTES),
            remarks: Arc::default(),
            _socket_folder: Arc::new(folder),
        };
        let request = v1::ConfigureRequest {
            provider_instance: INSTANCE.into(),
            config: Some(config.into()),
        };
        let reply = answer(harness.client().configure(request).await)?;
        harness.check(reply.diagnostics, None)?;
        if !reply.missing_credentials.is_empty() {
            return Err(Error::new(
                "credentials_required",
                reply.missing_credentials,
            ));
        }
        Ok(harness)
    }

    /// The same provider, for the object `instance_id` at an `address` such as `fs_file.a`.
    pub fn at(&self, address: &str, instance_id: &str) -> Self {
        let mut other = self.clone();
        other.subject.r#type = address.split('.').next().unwrap_or_default().to_owned();
        other.subject.address = address.to_owned();
        other.subject.instance_id = instance_id.to_owned();
        other
    }

    /// For calls that have no method here.
    pub fn client(&self) -> ProviderClient<Channel> {
        self.client.clone()
    }

    /// Takes the notes so far, and the warnings, each as `CODE: SUMMARY`.
    pub fn remarks(&self) -> Vec<String> {
        std::mem::take(&mut self.remarks.lock().expect("no holder panics"))
    }

    pub async fn read(&self, call: Read) -> Result<Finding> {
        let request = v1::ReadRequest {
            subject: Some(self.subject.clone()),
            inputs: Some(call.inputs.into()),
            state: call.state.map(Into::into),
            locator: call.import_id.map(locator),
        };
        let reply = answer(self.client().read(request).await)?;
        let finding = reply.finding();
        self.check(reply.diagnostics, None)?;
        let found = Found {
            state: reply.state.unwrap_or_default().into(),
            observed_inputs: reply.observed_inputs.map(Into::into),
        };
        Ok(match finding {
            v1::Finding::CannotTell => Finding::CannotTell,
            v1::Finding::Absent => Finding::Absent,
            v1::Finding::Owned => Finding::Owned(found),
            v1::Finding::Unowned => Finding::Unowned(found),
        })
    }

    pub async fn diff(&self, call: Diff) -> Result<Change> {
        let request = v1::DiffRequest {
            subject: Some(self.subject.clone()),
            old_inputs: call.old_inputs.map(Into::into),
            old_bindings: convert_all(call.old_bindings),
            new_inputs: Some(call.inputs.into()),
            new_bindings: convert_all(call.bindings),
            state: call.state.map(Into::into),
            partly_created: call.partly_created,
            ignored: Vec::new(),
        };
        let reply = answer(self.client().diff(request).await)?;
        let verdict = reply.verdict();
        self.check(reply.diagnostics, None)?;
        Ok(Change {
            verdict,
            replace_paths: reply.replace_paths.into_iter().map(Path).collect(),
            delete_first: reply.delete_first,
            stable_attributes: reply.stable_attributes.map(|list| list.names),
            planned: reply.planned.map(|planned| planned.attributes.into()),
            cannot_precreate: reply.cannot_precreate,
        })
    }

    pub async fn precreate(&self, call: Precreate) -> Result<State> {
        let request = v1::PrecreateRequest {
            subject: Some(self.subject.clone()),
            attempt: Some(self.attempt()),
            inputs: Some(call.inputs.into()),
            bindings: convert_all(call.bindings),
        };
        let result = result_of!(self.precreate(request), precreate_response);
        self.changed(result)
    }

    pub async fn reconcile(&self, call: Reconcile) -> Result<State> {
        let request = v1::ReconcileRequest {
            subject: Some(self.subject.clone()),
            attempt: Some(self.attempt()),
            inputs: Some(call.inputs.into()),
            bindings: convert_all(call.bindings),
            old_inputs: call.old_inputs.map(Into::into),
            state: call.state.map(Into::into),
            planned: call.planned.map(|attributes| v1::PlannedState {
                attributes: Some(attributes.into()),
                ..Default::default()
            }),
            ignored: Vec::new(),
        };
        let result = result_of!(self.reconcile(request), reconcile_response);
        self.changed(result)
    }

    /// `reconcile` with inputs alone.
    pub async fn create(&self, inputs: &Value) -> Result<State> {
        let call = Reconcile {
            inputs: inputs.clone(),
            ..Reconcile::default()
        };
        self.reconcile(call).await
    }

    /// `reconcile` from `old` inputs and `state` to `new` inputs.
    pub async fn update(&self, old: &Value, state: &State, new: &Value) -> Result<State> {
        let call = Reconcile {
            inputs: new.clone(),
            old_inputs: Some(old.clone()),
            state: Some(state.clone()),
            ..Reconcile::default()
        };
        self.reconcile(call).await
    }

    pub async fn delete(&self, inputs: &Value, state: &State) -> Result<Deletion> {
        let request = v1::DeleteRequest {
            subject: Some(self.subject.clone()),
            attempt: Some(self.attempt()),
            inputs: Some(inputs.clone().into()),
            state: Some(state.clone().into()),
        };
        let result = result_of!(self.delete(request), delete_response);
        self.check(result.diagnostics, None)?;
        Ok(match result.in_progress {
            true => Deletion::InProgress,
            false => Deletion::Done,
        })
    }

    pub async fn run_task(&self, inputs: &Value) -> Result<Value> {
        self.invoke(TypeKind::Task, inputs).await
    }

    pub async fn read_data_source(&self, inputs: &Value) -> Result<Value> {
        self.invoke(TypeKind::Data, inputs).await
    }

    pub async fn run_action(&self, inputs: &Value) -> Result<Value> {
        self.invoke(TypeKind::Action, inputs).await
    }

    pub async fn call_function(&self, name: &str, arguments: &[Value]) -> Result<Value> {
        let mut function = self.clone();
        function.subject = Subject {
            r#type: name.to_owned(),
            ..Subject::default()
        };
        let arguments = Value::list(arguments.iter().cloned());
        function.invoke(TypeKind::Function, &arguments).await
    }

    pub async fn resolve_ref(&self, call: ResolveRef) -> Result<String> {
        let request = v1::ResolveRefRequest {
            subject: Some(self.subject.clone()),
            clone_url: call.clone_url,
            r#ref: call.r#ref.unwrap_or_default(),
        };
        let reply = answer(self.client().resolve_ref(request).await)?;
        self.check(reply.diagnostics, None)?;
        Ok(reply.revision)
    }

    /// `read` with stored inputs and state, as a plan does. Without state, a search by inputs.
    pub async fn look(&self, inputs: &Value, state: Option<&State>) -> Result<Finding> {
        let call = Read {
            inputs: inputs.clone(),
            state: state.cloned(),
            import_id: None,
        };
        self.read(call).await
    }

    /// `read` with an id that a user gave.
    pub async fn import(&self, inputs: &Value, id: &str) -> Result<Finding> {
        let call = Read {
            inputs: inputs.clone(),
            state: None,
            import_id: Some(id.to_owned()),
        };
        self.read(call).await
    }

    /// `reconcile` with the state of an object that was found, to take it over.
    pub async fn adopt(&self, inputs: &Value, state: &State) -> Result<State> {
        let call = Reconcile {
            inputs: inputs.clone(),
            state: Some(state.clone()),
            ..Reconcile::default()
        };
        self.reconcile(call).await
    }

    /// Ends the provider instance, which cancels its calls.
    pub async fn stop(&self) -> Result<()> {
        let provider_instance = INSTANCE.into();
        answer(
            self.client()
                .stop(v1::StopRequest { provider_instance })
                .await,
        )
        .map(drop)
    }

    async fn invoke(&self, kind: TypeKind, inputs: &Value) -> Result<Value> {
        let request = v1::InvokeRequest {
            subject: Some(self.subject.clone()),
            kind: kind.into(),
            attempt: Some(self.attempt()),
            inputs: Some(inputs.clone().into()),
        };
        let result = result_of!(self.invoke(request), invoke_response);
        self.check(result.diagnostics, None)?;
        Ok(result.output.into())
    }

    fn attempt(&self) -> v1::Attempt {
        v1::Attempt {
            run_id: "test".into(),
            idempotency_key: format!("key-{}", self.subject.instance_id),
            number: 1,
        }
    }

    fn remark(&self, text: String) {
        self.remarks.lock().expect("no holder panics").push(text);
    }

    fn changed(&self, result: v1::ChangeResult) -> Result<State> {
        let state = result.state.map(State::from);
        self.check(result.diagnostics, state.as_ref())?;
        Ok(state.expect("a successful change has a state"))
    }

    fn check(&self, diagnostics: Vec<v1::Diagnostic>, partial: Option<&State>) -> Result<()> {
        for diagnostic in diagnostics {
            if diagnostic.severity() != v1::Severity::Warning {
                return Err(Error::from_reply(diagnostic, partial.cloned()));
            }
            self.remark(format!("{}: {}", diagnostic.code, diagnostic.summary));
        }
        Ok(())
    }
}

/// What a read found. Panics unless it is ours.
#[track_caller]
pub fn owned(finding: Result<Finding>) -> Found {
    match finding.unwrap() {
        Finding::Owned(found) => found,
        other => panic!("not owned: {other:?}"),
    }
}

/// What a read found. Panics unless it is not ours.
#[track_caller]
pub fn unowned(finding: Result<Finding>) -> Found {
    match finding.unwrap() {
        Finding::Unowned(found) => found,
        other => panic!("not unowned: {other:?}"),
    }
}

/// The code of a call's error. Panics if it succeeded.
#[track_caller]
pub fn code<T: std::fmt::Debug>(result: Result<T>) -> String {
    result.unwrap_err().code().to_owned()
}

fn answer<T>(reply: Result<Response<T>, Status>) -> Result<T> {
    reply.map(Response::into_inner).map_err(no_answer)
}

fn no_answer(status: Status) -> Error {
    Error::no_answer(status.message())
}
