//! The gRPC handlers. Each only starts the work, and shapes its reply. A request is read before its
//! run begins, so that a fault in it is a status and never an event.

use std::mem::take;
use std::sync::Arc;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use purlin_lang::VariableArgument;
use purlin_model::Diagnostic;
use purlin_model::policy::User;
use purlin_proto::v1 as pb;
use tonic::{Request, Response, Status};

use super::{
    Engine, Replies, Reply, applying, checking, conforming, describing, drifting, environment,
    evaluating, facts, governing, history, hosted, identity, linking, migrating, orders, planning,
    queries, reference, requirements, runs, sandbox, secrets, stages, testing, transferring,
    upkeep, watching,
};
use crate::authentication::authenticated;
use crate::locked;
use crate::wire::{self, status};

pub struct Service(Arc<Engine>);

impl Service {
    pub fn new(engine: Arc<Engine>) -> Self {
        Self(engine)
    }

    /// Answers a call that is not a run.
    async fn query<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Engine) -> Result<T, Diagnostic> + Send + 'static,
    ) -> Reply<T> {
        let (engine, _hold) = (self.0.clone(), self.0.hold()?);
        let answer = runs::on_own_thread(async move || work(&engine).await).await;
        answer.flatten().map(Response::new).map_err(status)
    }

    /// As [`Self::query`], for one that loads a configuration, and so costs as much as a run.
    async fn costly_query<T: Send + 'static>(
        &self,
        user: &User,
        work: impl AsyncFnOnce(&Engine) -> Result<T, Diagnostic> + Send + 'static,
    ) -> Reply<T> {
        let slot = self.0.slot(user)?;
        self.query(async move |engine| {
            let _slot = slot;
            work(engine).await
        })
        .await
    }
}

fn arguments(sent: Vec<pb::VariableArgument>) -> Result<Vec<VariableArgument>, Status> {
    wire::request::arguments(sent).map_err(malformed)
}

fn malformed(problem: wire::Malformed) -> Status {
    status(problem.into())
}

#[tonic::async_trait]
impl pb::engine_server::Engine for Service {
    type JoinStream = Replies<pb::JoinResponse>;
    type EvaluateStream = Replies<pb::EvaluateResponse>;
    type CreatePlanStream = Replies<pb::Events>;
    type DetectDriftStream = Replies<pb::Events>;
    type ListDriftChecksStream = Replies<pb::DriftCheck>;
    type GetPlanStream = Replies<pb::Events>;
    type ApplyStream = Replies<pb::Events>;
    type AttachStream = Replies<pb::Events>;
    type ListRunsStream = Replies<pb::RunSummary>;
    type BackupStream = Replies<pb::BackupResponse>;
    type SendStackStream = Replies<pb::StackPart>;
    type SandboxStream = Replies<pb::Events>;
    type TestStream = Replies<pb::Events>;
    type TestProviderStream = Replies<pb::Events>;
    type ListRowsStream = Replies<pb::ListRowsResponse>;
    type DescribeStateStream = Replies<pb::Facts>;
    type DescribePlanStream = Replies<pb::Facts>;
    type ExportStateStream = Replies<pb::ExportStateResponse>;
    type ListHistoryStream = Replies<pb::ListHistoryResponse>;
    type TestPolicyStream = Replies<pb::TestPolicyResponse>;
    type ListApprovalsStream = Replies<pb::Approval>;
    type ListAuditStream = Replies<pb::AuditEntry>;

    async fn join(&self, request: Request<pb::JoinRequest>) -> Reply<Self::JoinStream> {
        let (user, _) = authenticated(request)?;
        let (hold, lifetime) = (self.0.hold()?, self.0.lifetime.clone());
        let notices = take(&mut *locked(&self.0.notices));
        let welcome = pb::JoinResponse {
            version: self.0.version.to_owned(),
            notices: notices.iter().map(wire::diagnostic::encode).collect(),
            sole_user: self.0.shared.is_none(),
            principal: Some(wire::identity::principal(&user)),
        };
        let stay = stream::pending().take_until(async move {
            lifetime.terminating().await;
            drop(hold);
        });
        Ok(Response::new(
            stream::iter([Ok(welcome)]).chain(stay).boxed(),
        ))
    }

    async fn validate_configuration(
        &self,
        request: Request<pb::ValidateConfigurationRequest>,
    ) -> Reply<pb::ValidateConfigurationResponse> {
        let (user, request) = authenticated(request)?;
        let variables = arguments(request.variables)?;
        let validated = runs::answer(&self.0, user, async move |run| {
            let scope = run.engine.enter(request.scope).await?;
            Ok(planning::validate(run, scope, variables, request.tests).await)
        });
        validated?
            .await
            .flatten()
            .map(Response::new)
            .map_err(status)
    }

    async fn create_plan(
        &self,
        request: Request<pb::CreatePlanRequest>,
    ) -> Reply<Replies<pb::Events>> {
        let (user, request) = authenticated(request)?;
        let (order, task) = orders::admit(&self.0, request).await.map_err(status)?;
        runs::stream(&self.0, user, async move |run| {
            planning::create_plan(run, order, task).await
        })
    }

    async fn detect_drift(
        &self,
        request: Request<pb::DetectDriftRequest>,
    ) -> Reply<Replies<pb::Events>> {
        let (user, request) = authenticated(request)?;
        let (order, selection) = drifting::admit(&self.0, request).await.map_err(status)?;
        runs::stream(&self.0, user, async move |run| {
            drifting::detect(run, order, selection).await
        })
    }

    async fn list_drift_checks(
        &self,
        request: Request<pb::ListDriftChecksRequest>,
    ) -> Reply<Self::ListDriftChecksStream> {
        let (user, request) = authenticated(request)?;
        let all = self.query(async move |engine| checking::list(engine, &user, request).await);
        Ok(all.await?.map(|all| stream::iter(all).map(Ok).boxed()))
    }

    async fn export_links(
        &self,
        request: Request<pb::ExportLinksRequest>,
    ) -> Reply<pb::ExportLinksResponse> {
        let request = request.into_inner();
        self.query(async |engine| linking::export(engine, request).await)
            .await
    }

    async fn get_plan(&self, request: Request<pb::GetPlanRequest>) -> Reply<Replies<pb::Events>> {
        let (user, request) = authenticated(request)?;
        applying::get_plan(&self.0, user, request).await
    }

    async fn apply(&self, request: Request<pb::ApplyRequest>) -> Reply<Replies<pb::Events>> {
        let (user, request) = authenticated(request)?;
        applying::start(&self.0, user, request).await
    }

    async fn sandbox(&self, request: Request<pb::SandboxRequest>) -> Reply<Replies<pb::Events>> {
        let (user, request) = authenticated(request)?;
        let admitted = sandbox::admit(&self.0, request).await;
        let (order, planning, rehearsal) = admitted.map_err(status)?;
        runs::stream(&self.0, user, async move |run| {
            planning::plan(run, order, planning, Some(rehearsal)).await
        })
    }

    async fn set_secret(
        &self,
        request: Request<pb::SetSecretRequest>,
    ) -> Reply<pb::SetSecretResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| secrets::set(engine, &user, request).await)
            .await
    }

    async fn list_secrets(
        &self,
        request: Request<pb::ListSecretsRequest>,
    ) -> Reply<pb::ListSecretsResponse> {
        let scope = request.into_inner().scope;
        self.query(async |engine| secrets::list(engine, scope).await)
            .await
    }

    async fn remove_secret(
        &self,
        request: Request<pb::RemoveSecretRequest>,
    ) -> Reply<pb::RemoveSecretResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| secrets::remove(engine, &user, request).await)
            .await
    }

    async fn offer_bundle(
        &self,
        request: Request<pb::OfferBundleRequest>,
    ) -> Reply<pb::OfferBundleResponse> {
        let request = request.into_inner();
        self.query(async |engine| hosted::offer(engine, request).await)
            .await
    }

    async fn upload_parts(
        &self,
        request: Request<pb::UploadPartsRequest>,
    ) -> Reply<pb::UploadPartsResponse> {
        let request = request.into_inner();
        self.query(async |engine| hosted::upload(engine, request).await)
            .await
    }

    async fn set_environment(
        &self,
        request: Request<pb::SetEnvironmentRequest>,
    ) -> Reply<pb::SetEnvironmentResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| environment::set(engine, &user, request).await)
            .await
    }

    async fn remove_environment(
        &self,
        request: Request<pb::RemoveEnvironmentRequest>,
    ) -> Reply<pb::RemoveEnvironmentResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| environment::remove(engine, &user, request).await)
            .await
    }

    async fn list_environment(
        &self,
        request: Request<pb::ListEnvironmentRequest>,
    ) -> Reply<pb::ListEnvironmentResponse> {
        let scope = request.into_inner().scope;
        self.query(async |engine| environment::list(engine, scope).await)
            .await
    }

    async fn test(&self, request: Request<pb::TestRequest>) -> Reply<Replies<pb::Events>> {
        let (user, mut request) = authenticated(request)?;
        let variables = arguments(take(&mut request.variables))?;
        let scope = self.0.admit(request.scope.take()).await.map_err(status)?;
        runs::stream(&self.0, user, async move |run| {
            testing::test(run, scope, variables, request).await
        })
    }

    async fn test_provider(
        &self,
        request: Request<pb::TestProviderRequest>,
    ) -> Reply<Replies<pb::Events>> {
        let (user, mut request) = authenticated(request)?;
        let variables = arguments(take(&mut request.variables))?;
        let caller = wire::request::caller(request.caller.take()).map_err(malformed)?;
        runs::stream(&self.0, user, async move |run| {
            conforming::test(run, caller, variables, request).await
        })
    }

    async fn cancel(&self, request: Request<pb::CancelRequest>) -> Reply<pb::CancelResponse> {
        let (user, request) = authenticated(request)?;
        let cancelled = watching::cancel(&self.0, &user, request).await;
        cancelled.map(Response::new).map_err(status)
    }

    async fn list_runs(
        &self,
        request: Request<pb::ListRunsRequest>,
    ) -> Reply<Self::ListRunsStream> {
        let (user, request) = authenticated(request)?;
        let all = self.query(async move |engine| watching::list(engine, &user, request).await);
        Ok(all.await?.map(|all| stream::iter(all).map(Ok).boxed()))
    }

    async fn attach(&self, request: Request<pb::AttachRequest>) -> Reply<Self::AttachStream> {
        let ((user, request), hold) = (authenticated(request)?, self.0.hold()?);
        let pages = watching::attach(&self.0, &user, &request.run_id).await;
        Ok(Response::new(watching::replies(
            pages.map_err(status)?,
            hold,
        )))
    }

    async fn backup(&self, request: Request<pb::BackupRequest>) -> Reply<Self::BackupStream> {
        let (user, _) = authenticated(request)?;
        self.query(async move |engine| upkeep::backup(engine, &user).await)
            .await
    }

    async fn verify_audit(
        &self,
        request: Request<pb::VerifyAuditRequest>,
    ) -> Reply<pb::VerifyAuditResponse> {
        let request = request.into_inner();
        self.query(async |engine| upkeep::verify_audit(engine, request).await)
            .await
    }

    async fn prune(&self, request: Request<pb::PruneRequest>) -> Reply<pb::PruneResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| upkeep::prune(engine, &user, request).await)
            .await
    }

    async fn send_stack(
        &self,
        request: Request<pb::SendStackRequest>,
    ) -> Reply<Self::SendStackStream> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| transferring::send(engine, &user, request).await)
            .await
    }

    async fn receive_stack(
        &self,
        request: Request<tonic::Streaming<pb::StackPart>>,
    ) -> Reply<pb::ReceiveStackResponse> {
        let (user, parts) = authenticated(request)?;
        self.query(async move |engine| transferring::receive(engine, &user, parts).await)
            .await
    }

    async fn reclaim_stack(
        &self,
        request: Request<pb::ReclaimStackRequest>,
    ) -> Reply<pb::ReclaimStackResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| transferring::reclaim(engine, &user, request).await)
            .await
    }

    async fn push_policy(
        &self,
        request: Request<pb::PushPolicyRequest>,
    ) -> Reply<pb::PushPolicyResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| governing::push(engine, &user, request).await)
            .await
    }

    async fn list_policies(
        &self,
        request: Request<pb::ListPoliciesRequest>,
    ) -> Reply<pb::Policies> {
        let (user, request) = authenticated(request)?;
        self.costly_query(&user.clone(), async move |engine| {
            governing::list(engine, &user, request).await
        })
        .await
    }

    async fn test_policy(
        &self,
        request: Request<pb::TestPolicyRequest>,
    ) -> Reply<Self::TestPolicyStream> {
        let (user, request) = authenticated(request)?;
        let pages = self.query(async move |engine| governing::test(engine, &user, request).await);
        Ok(pages.await?.map(|pages| pages.map(Ok).boxed()))
    }

    async fn list_approvals(
        &self,
        request: Request<pb::ListApprovalsRequest>,
    ) -> Reply<Self::ListApprovalsStream> {
        let (user, request) = authenticated(request)?;
        let all =
            self.query(async move |engine| governing::approvals(engine, &user, request).await);
        Ok(all.await?.map(|all| stream::iter(all).map(Ok).boxed()))
    }

    async fn decide(&self, request: Request<pb::DecideRequest>) -> Reply<pb::Approval> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| governing::decide(engine, &user, request).await)
            .await
    }

    async fn list_audit(
        &self,
        request: Request<pb::ListAuditRequest>,
    ) -> Reply<Self::ListAuditStream> {
        let (user, request) = authenticated(request)?;
        let entries = self.query(async |engine| governing::audit(engine, user, request));
        Ok(entries.await?.map(|all| all.map_err(status).boxed()))
    }

    async fn create_token(
        &self,
        request: Request<pb::CreateTokenRequest>,
    ) -> Reply<pb::CreateTokenResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| identity::create_token(engine, &user, request).await)
            .await
    }

    async fn list_tokens(
        &self,
        request: Request<pb::ListTokensRequest>,
    ) -> Reply<pb::ListTokensResponse> {
        let request = request.into_inner();
        self.query(async |engine| identity::list_tokens(engine, request))
            .await
    }

    async fn revoke_token(
        &self,
        request: Request<pb::RevokeTokenRequest>,
    ) -> Reply<pb::RevokeTokenResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| identity::revoke_token(engine, &user, request).await)
            .await
    }

    async fn list_users(&self, _: Request<pb::ListUsersRequest>) -> Reply<pb::ListUsersResponse> {
        self.query(async |engine| identity::list_users(engine))
            .await
    }

    async fn set_user_status(
        &self,
        request: Request<pb::SetUserStatusRequest>,
    ) -> Reply<pb::SetUserStatusResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| identity::set_user_status(engine, &user, request).await)
            .await
    }

    async fn list_stages(
        &self,
        request: Request<pb::ListStagesRequest>,
    ) -> Reply<pb::ListStagesResponse> {
        let (user, request) = authenticated(request)?;
        self.query(async move |engine| stages::list(engine, &user, request.scope).await)
            .await
    }

    async fn create_stage(
        &self,
        request: Request<pb::CreateStageRequest>,
    ) -> Reply<pb::CreateStageResponse> {
        let scope = request.into_inner().scope;
        self.query(async |engine| stages::create(engine, scope).await)
            .await
    }

    async fn delete_stage(
        &self,
        request: Request<pb::DeleteStageRequest>,
    ) -> Reply<pb::DeleteStageResponse> {
        let scope = request.into_inner().scope;
        self.query(async |engine| stages::delete(engine, scope).await)
            .await
    }

    async fn evaluate(
        &self,
        request: Request<tonic::Streaming<pb::EvaluateRequest>>,
    ) -> Reply<Self::EvaluateStream> {
        let (user, requests) = authenticated(request)?;
        evaluating::serve(&self.0, self.0.slot(&user)?, requests).map(Response::new)
    }

    async fn describe(&self, request: Request<pb::DescribeRequest>) -> Reply<pb::DescribeResponse> {
        let (user, request) = authenticated(request)?;
        self.costly_query(&user, async |engine| {
            describing::describe(engine, request).await
        })
        .await
    }

    async fn list_providers(
        &self,
        request: Request<pb::ListProvidersRequest>,
    ) -> Reply<pb::ListProvidersResponse> {
        let (user, request) = authenticated(request)?;
        self.costly_query(&user, async |engine| {
            requirements::list(engine, request).await
        })
        .await
    }

    async fn describe_provider(
        &self,
        request: Request<pb::DescribeProviderRequest>,
    ) -> Reply<pb::ProviderReference> {
        let request = request.into_inner();
        self.query(async |engine| reference::describe(engine, request).await)
            .await
    }

    async fn list_rows(
        &self,
        request: Request<pb::ListRowsRequest>,
    ) -> Reply<Self::ListRowsStream> {
        let request = request.into_inner();
        let pages = self.query(async |engine| queries::list_rows(engine, request).await);
        Ok(pages.await?.map(|pages| pages.map(Ok).boxed()))
    }

    async fn get_row(&self, request: Request<pb::GetRowRequest>) -> Reply<pb::GetRowResponse> {
        let request = request.into_inner();
        self.query(async |engine| queries::get_row(engine, request).await)
            .await
    }

    async fn get_outputs(
        &self,
        request: Request<pb::GetOutputsRequest>,
    ) -> Reply<pb::GetOutputsResponse> {
        let request = request.into_inner();
        self.query(async |engine| queries::get_outputs(engine, request).await)
            .await
    }

    async fn describe_state(
        &self,
        request: Request<pb::DescribeStateRequest>,
    ) -> Reply<Replies<pb::Facts>> {
        let request = request.into_inner();
        let pages = self.query(async |engine| facts::state(engine, request).await);
        Ok(pages.await?.map(|pages| pages.map(Ok).boxed()))
    }

    async fn describe_plan(
        &self,
        request: Request<pb::DescribePlanRequest>,
    ) -> Reply<Replies<pb::Facts>> {
        let request = request.into_inner();
        let pages = self.query(async |engine| facts::plan(engine, request).await);
        Ok(pages.await?.map(|pages| pages.map(Ok).boxed()))
    }

    async fn export_state(
        &self,
        request: Request<pb::ExportStateRequest>,
    ) -> Reply<Self::ExportStateStream> {
        let (user, request) = authenticated(request)?;
        let admitted = migrating::admit_export(&self.0, request).await;
        let (scope, options) = admitted.map_err(status)?;
        let parts = runs::answer(&self.0, user, async move |run| {
            migrating::export(run, scope, options).await
        });
        let parts = parts?.await.map_err(status)?;
        Ok(Response::new(stream::iter(parts).map(Ok).boxed()))
    }

    async fn list_history(
        &self,
        request: Request<pb::ListHistoryRequest>,
    ) -> Reply<Self::ListHistoryStream> {
        let request = request.into_inner();
        let versions = self.query(async |engine| history::list(engine, request).await);
        Ok(versions
            .await?
            .map(|versions| versions.map_err(status).boxed()))
    }
}
