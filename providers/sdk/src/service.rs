//! The gRPC handlers, which convert each request and pass it to the type that it names.

use std::sync::Arc;

use purlin_proto::v1::{self, TypeKind, locator::By};
use purlin_proto::v1::{delete_response, invoke_response, precreate_response, reconcile_response};
use tokio_util::sync::DropGuard;
use tonic::{Request, Response, Status};

use crate::calls::import_id;
use crate::instances::Instances;
use crate::reply::{Outcome, Remarks, Stream, streaming, unary};
use crate::served::ServedResource;
use crate::{
    Config, Context, Delete, Deletion, Diff, Error, Finding, Move, Precreate, Provider, Read,
    Reconcile, ResolveRef, Result, State, Stored,
};

type Reply<T> = Result<Response<T>, Status>;

/// The reply to a streaming call. Each has a message and an `Event` type of its own, all alike.
macro_rules! streamed {
    ($call:ident, $response:ident, $events:ident, $result:expr) => {{
        fn message(event: $events::Event) -> v1::$response {
            v1::$response { event: Some(event) }
        }
        Ok(streaming(
            $call,
            |text| message($events::Event::Note(text)),
            |outcome| message($events::Event::Result($result(outcome))),
        ))
    }};
}

pub(crate) struct Service<C: Config>(Arc<Shared<C>>);

struct Shared<C: Config> {
    provider: Provider<C>,
    instances: Instances<C>,
}

impl<C: Config> Shared<C> {
    /// The context of a call about a resource, the guard that cancels it, and the resource's type.
    fn begin_on_resource(
        &self,
        subject: Option<v1::Subject>,
        attempt: Option<v1::Attempt>,
        remarks: Remarks,
    ) -> Result<(Context<C>, DropGuard, &dyn ServedResource<C>)> {
        let (cx, guard) = self.instances.begin(subject, attempt, remarks)?;
        let resource = self.provider.find_resource(&cx.subject.r#type)?;
        Ok((cx, guard, resource))
    }
}

impl<C: Config> Service<C> {
    pub(crate) fn new(provider: Provider<C>) -> Self {
        let instances = Instances::new();
        Self(Arc::new(Shared {
            provider,
            instances,
        }))
    }
}

#[async_trait::async_trait]
impl<C: Config> v1::provider_server::Provider for Service<C> {
    type PrecreateStream = Stream<v1::PrecreateResponse>;
    type ReconcileStream = Stream<v1::ReconcileResponse>;
    type DeleteStream = Stream<v1::DeleteResponse>;
    type InvokeStream = Stream<v1::InvokeResponse>;

    async fn get_schema(
        &self,
        request: Request<v1::GetSchemaRequest>,
    ) -> Reply<v1::GetSchemaResponse> {
        let (provider, wanted) = (&self.0.provider, request.into_inner().types);
        let outcome = unary(|_| async {
            let types = wanted
                .iter()
                .filter_map(|name| provider.describe_type(name));
            Ok(v1::GetSchemaResponse {
                provider: wanted.is_empty().then(|| provider.describe()),
                types: types.collect(),
                diagnostics: Vec::new(),
            })
        });
        Ok(Response::new(outcome.await?.value.unwrap_or_default()))
    }

    async fn validate(&self, request: Request<v1::ValidateRequest>) -> Reply<v1::ValidateResponse> {
        let (provider, request) = (&self.0.provider, request.into_inner());
        let outcome = unary(|remarks| async move {
            provider.validate(request.r#type.as_ref(), &remarks.receive(request.inputs))
        });
        let diagnostics = outcome.await?.diagnostics;
        Ok(Response::new(v1::ValidateResponse { diagnostics }))
    }

    async fn configure(
        &self,
        request: Request<v1::ConfigureRequest>,
    ) -> Reply<v1::ConfigureResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async move {
            let settings = remarks.receive(request.config);
            self.0.provider.validate(None, &settings)?;
            self.0
                .instances
                .configure(request.provider_instance, settings)
                .await
        })
        .await?;
        Ok(Response::new(v1::ConfigureResponse {
            diagnostics: outcome.diagnostics,
            missing_credentials: outcome.value.flatten().unwrap_or_default(),
        }))
    }

    async fn upgrade(&self, request: Request<v1::UpgradeRequest>) -> Reply<v1::UpgradeResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard, resource) =
                self.0.begin_on_resource(request.subject, None, remarks)?;
            let stored = stored(&cx.remarks, request.inputs, request.state);
            resource.upgrade(&cx, request.stored_version, stored).await
        })
        .await?;
        let (inputs, state) = stored_parts(outcome.value);
        Ok(Response::new(v1::UpgradeResponse {
            diagnostics: outcome.diagnostics,
            inputs,
            state,
        }))
    }

    async fn r#move(&self, request: Request<v1::MoveRequest>) -> Reply<v1::MoveResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard, resource) =
                self.0.begin_on_resource(request.subject, None, remarks)?;
            let call = Move {
                former_provider: request.former_provider,
                former_type: request.former_type,
                stored_version: request.stored_version,
                stored: stored(&cx.remarks, request.inputs, request.state),
            };
            resource.move_from(&cx, call).await
        })
        .await?;
        let (inputs, state) = stored_parts(outcome.value);
        Ok(Response::new(v1::MoveResponse {
            diagnostics: outcome.diagnostics,
            inputs,
            state,
        }))
    }

    async fn read(&self, request: Request<v1::ReadRequest>) -> Reply<v1::ReadResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard, resource) =
                self.0.begin_on_resource(request.subject, None, remarks)?;
            if let Some(v1::Locator {
                by: Some(By::Identity(_)),
            }) = request.locator
            {
                let summary = format!("{} cannot be found by `identity`", cx.subject.r#type);
                return Err(Error::new("identity_unsupported", summary).help("Give an `id`."));
            }
            let call = Read {
                inputs: cx.remarks.receive(request.inputs),
                state: cx.remarks.receive_state(request.state),
                import_id: import_id(request.locator),
            };
            resource.read(&cx, call).await
        })
        .await?;
        let (finding, found) = match outcome.value {
            None | Some(Finding::CannotTell) => (v1::Finding::CannotTell, None),
            Some(Finding::Absent) => (v1::Finding::Absent, None),
            Some(Finding::Owned(found)) => (v1::Finding::Owned, Some(found)),
            Some(Finding::Unowned(found)) => (v1::Finding::Unowned, Some(found)),
        };
        let (state, observed) = found.map(|f| (f.state.into(), f.observed_inputs)).unzip();
        Ok(Response::new(v1::ReadResponse {
            diagnostics: outcome.diagnostics,
            finding: finding.into(),
            state,
            observed_inputs: observed.flatten().map(Into::into),
        }))
    }

    async fn diff(&self, request: Request<v1::DiffRequest>) -> Reply<v1::DiffResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard, resource) =
                self.0.begin_on_resource(request.subject, None, remarks)?;
            let call = Diff {
                old_inputs: request.old_inputs.map(|old| cx.remarks.receive(old)),
                old_bindings: cx.remarks.receive_bindings(request.old_bindings),
                inputs: cx.remarks.receive(request.new_inputs),
                bindings: cx.remarks.receive_bindings(request.new_bindings),
                state: cx.remarks.receive_state(request.state),
                partly_created: request.partly_created,
            };
            resource.diff(&cx, call).await
        })
        .await?;
        let change = outcome.value.unwrap_or_default();
        Ok(Response::new(v1::DiffResponse {
            diagnostics: outcome.diagnostics,
            verdict: change.verdict.into(),
            replace_paths: change.replace_paths.into_iter().map(|p| p.0).collect(),
            delete_first: change.delete_first,
            stable_attributes: change
                .stable_attributes
                .map(|names| v1::AttributeNames { names }),
            planned: change.planned.map(|attributes| v1::PlannedState {
                attributes: Some(attributes.into()),
                ..Default::default()
            }),
            cannot_precreate: change.cannot_precreate,
        }))
    }

    async fn precreate(
        &self,
        request: Request<v1::PrecreateRequest>,
    ) -> Reply<Self::PrecreateStream> {
        let (shared, request) = (self.0.clone(), request.into_inner());
        let call = |remarks| async move {
            let (cx, _guard, resource) =
                shared.begin_on_resource(request.subject, request.attempt, remarks)?;
            let call = Precreate {
                inputs: cx.remarks.receive(request.inputs),
                bindings: cx.remarks.receive_bindings(request.bindings),
            };
            resource.precreate(&cx, call).await
        };
        streamed!(call, PrecreateResponse, precreate_response, change_result)
    }

    async fn reconcile(
        &self,
        request: Request<v1::ReconcileRequest>,
    ) -> Reply<Self::ReconcileStream> {
        let (shared, request) = (self.0.clone(), request.into_inner());
        let call = |remarks| async move {
            let (cx, _guard, resource) =
                shared.begin_on_resource(request.subject, request.attempt, remarks)?;
            let call = Reconcile {
                inputs: cx.remarks.receive(request.inputs),
                bindings: cx.remarks.receive_bindings(request.bindings),
                old_inputs: request.old_inputs.map(|old| cx.remarks.receive(old)),
                state: cx.remarks.receive_state(request.state),
                planned: request.planned.map(|planned| planned.attributes.into()),
            };
            resource.reconcile(&cx, call).await
        };
        streamed!(call, ReconcileResponse, reconcile_response, change_result)
    }

    async fn delete(&self, request: Request<v1::DeleteRequest>) -> Reply<Self::DeleteStream> {
        let (shared, request) = (self.0.clone(), request.into_inner());
        let call = |remarks| async move {
            let (cx, _guard, resource) =
                shared.begin_on_resource(request.subject, request.attempt, remarks)?;
            let call = Delete {
                inputs: cx.remarks.receive(request.inputs),
                state: cx.remarks.receive_state(request.state),
            };
            resource.delete(&cx, call).await
        };
        streamed!(call, DeleteResponse, delete_response, |outcome: Outcome<
            Deletion,
        >| {
            v1::DeleteResult {
                diagnostics: outcome.diagnostics,
                in_progress: outcome.value == Some(Deletion::InProgress),
            }
        })
    }

    async fn invoke(&self, request: Request<v1::InvokeRequest>) -> Reply<Self::InvokeStream> {
        let (shared, request) = (self.0.clone(), request.into_inner());
        let kind = request.kind();
        let call = move |remarks: Remarks| async move {
            let inputs = remarks.receive(request.inputs);
            if kind == TypeKind::Function {
                let name = request.subject.unwrap_or_default().r#type;
                let function = shared.provider.find_function(&name)?;
                return function.call(inputs.as_list().unwrap_or_default());
            }
            let (cx, _guard) = shared
                .instances
                .begin(request.subject, request.attempt, remarks)?;
            let operation = shared.provider.find_operation(kind, &cx.subject.r#type)?;
            operation.invoke(&cx, inputs).await
        };
        streamed!(call, InvokeResponse, invoke_response, |outcome: Outcome<
            crate::Value,
        >| {
            v1::InvokeResult {
                diagnostics: outcome.diagnostics,
                output: outcome.value.map(Into::into),
            }
        })
    }

    async fn resolve_ref(
        &self,
        request: Request<v1::ResolveRefRequest>,
    ) -> Reply<v1::ResolveRefResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard, resource) =
                self.0.begin_on_resource(request.subject, None, remarks)?;
            let call = ResolveRef {
                clone_url: request.clone_url,
                r#ref: Some(request.r#ref).filter(|name| !name.is_empty()),
            };
            resource.resolve_ref(&cx, call).await
        })
        .await?;
        Ok(Response::new(v1::ResolveRefResponse {
            diagnostics: outcome.diagnostics,
            revision: outcome.value.unwrap_or_default(),
        }))
    }

    async fn open_ephemeral(
        &self,
        request: Request<v1::OpenEphemeralRequest>,
    ) -> Reply<v1::OpenEphemeralResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard) = self.0.instances.begin(request.subject, None, remarks)?;
            let ephemeral = self.0.provider.find_ephemeral(&cx.subject.r#type)?;
            ephemeral
                .open(&cx, cx.remarks.receive(request.inputs))
                .await
        })
        .await?;
        let (attributes, lease) = outcome.value.unzip();
        Ok(Response::new(v1::OpenEphemeralResponse {
            diagnostics: outcome.diagnostics,
            attributes: attributes.map(Into::into),
            lease: lease.map(Into::into),
        }))
    }

    async fn renew_ephemeral(
        &self,
        request: Request<v1::RenewEphemeralRequest>,
    ) -> Reply<v1::RenewEphemeralResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard) = self.0.instances.begin(request.subject, None, remarks)?;
            let ephemeral = self.0.provider.find_ephemeral(&cx.subject.r#type)?;
            ephemeral.renew(&cx, request.private).await
        })
        .await?;
        Ok(Response::new(v1::RenewEphemeralResponse {
            diagnostics: outcome.diagnostics,
            lease: outcome.value.map(Into::into),
        }))
    }

    async fn close_ephemeral(
        &self,
        request: Request<v1::CloseEphemeralRequest>,
    ) -> Reply<v1::CloseEphemeralResponse> {
        let request = request.into_inner();
        let outcome = unary(|remarks| async {
            let (cx, _guard) = self.0.instances.begin(request.subject, None, remarks)?;
            let ephemeral = self.0.provider.find_ephemeral(&cx.subject.r#type)?;
            ephemeral.close(&cx, request.private).await
        })
        .await?;
        Ok(Response::new(v1::CloseEphemeralResponse {
            diagnostics: outcome.diagnostics,
        }))
    }

    async fn stop(&self, request: Request<v1::StopRequest>) -> Reply<v1::StopResponse> {
        self.0.instances.stop(&request.get_ref().provider_instance);
        Ok(Response::new(v1::StopResponse {}))
    }
}

fn change_result(outcome: Outcome<State>) -> v1::ChangeResult {
    v1::ChangeResult {
        diagnostics: outcome.diagnostics,
        state: outcome.value.or(outcome.partial).map(Into::into),
    }
}

fn stored(remarks: &Remarks, inputs: Option<v1::Value>, state: Option<v1::ObjectState>) -> Stored {
    Stored {
        inputs: remarks.receive(inputs),
        state: remarks.receive_state(state),
    }
}

fn stored_parts(stored: Option<Stored>) -> (Option<v1::Value>, Option<v1::ObjectState>) {
    stored.map_or((None, None), |stored| {
        (Some(stored.inputs.into()), stored.state.map(Into::into))
    })
}
