//! The one table of who may make each call. A call that has no line here is refused.

use purlin_core::Clock;
use purlin_model::access::Role::{self, Admin, Operator, Planner, Viewer};
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::policy::User;
use purlin_model::{Diagnostic, PlanId, StageId};
use purlin_proto::{decode, v1 as pb};
use tonic::Status;

use crate::service::Engine;
use crate::system::System;
use crate::wire::{Malformed, request, status};

/// Where the caller must have a role.
enum Place {
    /// In any stage at all. The handler leaves out whatever the caller may not see.
    Anywhere,
    /// By a grant that has no scope.
    Everywhere,
    Stage(StageId),
    StageOfPlan(PlanId),
}

use Place::{Anywhere, Everywhere};

/// What a call needs, going by its first message.
#[rustfmt::skip]
fn need(method: &str, m: &[u8]) -> Result<(Role, Place), Status> {
    Ok(match method {
        "Join" | "ListApprovals" | "ListAudit" => (Viewer, Anywhere),
        "ListStages" => match decode::<pb::ListStagesRequest>(m)?.scope {
            Some(scope) => (Viewer, stage(Some(scope)).map(|_| Anywhere)?),
            None => (Viewer, Anywhere),
        },
        "ListRows" => {
            let asked = decode::<pb::ListRowsRequest>(m)?;
            (reader(asked.reveal_sensitive), stage(asked.scope)?)
        }
        "GetRow" => {
            let asked = decode::<pb::GetRowRequest>(m)?;
            (reader(asked.reveal_sensitive), stage(asked.scope)?)
        }
        "GetOutputs" => {
            let asked = decode::<pb::GetOutputsRequest>(m)?;
            (reader(asked.reveal_sensitive), stage(asked.scope)?)
        }
        "GetPlan" => {
            let asked = decode::<pb::GetPlanRequest>(m)?;
            (reader(asked.reveal_sensitive), plan(&asked.plan_id)?)
        }
        "ListRuns" | "Attach" => (Viewer, Anywhere),
        "VerifyAudit" => (Viewer, Everywhere),
        "ListDriftChecks" => (Viewer, Anywhere),
        "ListHistory" => (Viewer, stage(decode::<pb::ListHistoryRequest>(m)?.scope)?),
        "ListPolicies" => (Viewer, stage(decode::<pb::ListPoliciesRequest>(m)?.scope)?),
        "ListSecrets" => (Viewer, stage(decode::<pb::ListSecretsRequest>(m)?.scope)?),
        "ListEnvironment" => (Viewer, stage(decode::<pb::ListEnvironmentRequest>(m)?.scope)?),
        "ExportLinks" => (Viewer, stage(decode::<pb::ExportLinksRequest>(m)?.scope)?),
        // The rule that holds a plan says who may sign it.
        "Decide" => (Viewer, plan(&decode::<pb::DecideRequest>(m)?.plan_id)?),

        "OfferBundle" => (Planner, stage(decode::<pb::OfferBundleRequest>(m)?.scope)?),
        "UploadParts" => (Planner, stage(decode::<pb::UploadPartsRequest>(m)?.scope)?),
        "ValidateConfiguration" => (Planner, stage(decode::<pb::ValidateConfigurationRequest>(m)?.scope)?),
        "Describe" => (Planner, stage(decode::<pb::DescribeRequest>(m)?.scope)?),
        "ListProviders" => (Planner, stage(decode::<pb::ListProvidersRequest>(m)?.scope)?),
        "CreatePlan" => (Planner, stage(decode::<pb::CreatePlanRequest>(m)?.scope)?),
        "DetectDrift" => (Planner, stage(decode::<pb::DetectDriftRequest>(m)?.scope)?),
        "Sandbox" => (Planner, stage(decode::<pb::SandboxRequest>(m)?.plan.and_then(|p| p.scope))?),
        // Of one's own plan. The handler wants an operator for any other run.
        "Cancel" => (Planner, Anywhere),
        "CreateStage" => (Planner, stage(decode::<pb::CreateStageRequest>(m)?.scope)?),
        "TestPolicy" => (Planner, plan(&decode::<pb::TestPolicyRequest>(m)?.plan_id)?),

        "Apply" => {
            let asked = decode::<pb::ApplyRequest>(m)?;
            refuse_caller(asked.caller.as_ref())?;
            (Operator, plan(&asked.plan_id)?)
        }
        "DeleteStage" => (Operator, stage(decode::<pb::DeleteStageRequest>(m)?.scope)?),
        // These four reveal sensitive values.
        "ExportState" => (Operator, stage(decode::<pb::ExportStateRequest>(m)?.scope)?),
        "DescribeState" => (Operator, stage(decode::<pb::DescribeStateRequest>(m)?.scope)?),
        "DescribePlan" => {
            let asked = decode::<pb::DescribePlanRequest>(m)?;
            refuse_caller(asked.caller.as_ref())?;
            (Operator, plan(&asked.plan_id)?)
        }
        "Evaluate" => match decode::<pb::EvaluateRequest>(m)?.request {
            Some(pb::evaluate_request::Request::Open(open)) => (Operator, stage(open.scope)?),
            _ => return Err(status(Malformed::new("`open` must come first").into())),
        },

        "SetSecret" => (Admin, stage(decode::<pb::SetSecretRequest>(m)?.scope)?),
        "RemoveSecret" => (Admin, stage(decode::<pb::RemoveSecretRequest>(m)?.scope)?),
        "Backup" | "Prune" | "ReceiveStack" => (Admin, Everywhere),
        "SetEnvironment" => (Admin, stage(decode::<pb::SetEnvironmentRequest>(m)?.scope)?),
        "RemoveEnvironment" => (Admin, stage(decode::<pb::RemoveEnvironmentRequest>(m)?.scope)?),
        "PushPolicy" => (Admin, Everywhere),
        "CreateToken" | "ListTokens" | "RevokeToken" => (Admin, Everywhere),
        "ListUsers" | "SetUserStatus" => (Admin, Everywhere),

        // Test, TestProvider, SendStack, ReclaimStack and DescribeProvider are among these.
        _ => return Err(local_only("this call")),
    })
}

fn reader(of_sensitive_values: bool) -> Role {
    if of_sensitive_values {
        Operator
    } else {
        Viewer
    }
}

fn stage(scope: Option<pb::Scope>) -> Result<Place, Status> {
    let scope = scope.unwrap_or_default();
    refuse_caller(scope.caller.as_ref())?;
    if scope.stack.is_empty() {
        let error = Diagnostic::error("stack_required", "a shared engine needs the stack's name");
        let help = "Write `purlin { stack = \"NAME\" }`, or set PURLIN_STACK.";
        return Err(status(error.with_help(help)));
    }
    let stage = Some(&*scope.stage).filter(|name| !name.is_empty());
    let id = StageId::new(&scope.stack, stage.unwrap_or("default"));
    request::check_name("stack", &id.stack).map_err(status)?;
    request::check_name("stage", &id.stage).map_err(status)?;
    Ok(Place::Stage(id))
}

fn plan(id: &str) -> Result<Place, Status> {
    let id = request::id(id, "plan").map_err(status)?;
    Ok(Place::StageOfPlan(id))
}

/// It would name a folder and an environment on the engine's own machine.
fn refuse_caller(caller: Option<&pb::Caller>) -> Result<(), Status> {
    let folder = caller.filter(|caller| !caller.working_dir.is_empty());
    folder.map_or(Ok(()), |_| Err(local_only("a call that names a folder")))
}

fn local_only(what: &str) -> Status {
    let summary = format!("a shared engine does not take {what}");
    status(Diagnostic::error("local_only", summary).with_help("Use a local engine for it."))
}

pub async fn check(
    engine: &Engine,
    user: &User,
    method: &str,
    message: &[u8],
) -> Result<(), Status> {
    let (role, place) = need(method, message)?;
    judge(engine, user, method, role, place)
        .await
        .map_err(status)
}

async fn judge(
    engine: &Engine,
    user: &User,
    method: &str,
    role: Role,
    place: Place,
) -> Result<(), Diagnostic> {
    if user.may(role, None) {
        return Ok(());
    }
    let store = engine.store()?;
    let somewhere = user.grants.iter().any(|grant| grant.role >= role);
    let (stage, needed) = match place {
        Anywhere if somewhere => return Ok(()),
        Anywhere => (None, String::new()),
        Everywhere => (None, " with no scope".to_owned()),
        Place::Stage(id) => (Some(id.clone()), format!(" in {}/{}", id.stack, id.stage)),
        // The answer is the same for a plan that does not exist, and names no stage.
        Place::StageOfPlan(id) => {
            let stage = engine.stage_of_plan(id).await?;
            (stage, " in the plan's stage".to_owned())
        }
    };
    if user.may(role, stage.as_ref()) {
        return Ok(());
    }
    let mut entry = AuditEntry::new(Act::Refused, &user.id, System.now());
    entry.stage = stage;
    let entry = (entry.with("attempt", method)).with("error", "permission_denied");
    store.governance().record(entry).await?;

    let grants = Vec::from_iter(user.grants.iter().map(ToString::to_string));
    let summary = format!("this needs the role {}{needed}", role.name());
    Err(Diagnostic::error("permission_denied", summary)
        .with_detail(format!("{} is {}.", user.id, grants.join(", and ")))
        .with_help("Ask an admin for a token with that role."))
}
