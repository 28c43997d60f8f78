//! SendStack, ReceiveStack and ReclaimStack: the two ends of `state transfer`.

use futures_util::stream::{self, StreamExt};
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::policy::User;
use purlin_model::{Diagnostic, StageId};
use purlin_proto::v1 as pb;
use tonic::Streaming;
use uuid::Uuid;

use super::configuration::Configuration;
use super::stacks::Purpose;
use super::{BATCH_BYTES, Engine, Replies, governing};
use crate::wire::{self, request};

const MAX_STACK_MIB: usize = 1024;

pub async fn send(
    engine: &Engine,
    user: &User,
    sent: pb::SendStackRequest,
) -> Result<Replies<pb::StackPart>, Diagnostic> {
    let destination = Some(sent.destination).filter(|address| !address.is_empty());
    let destination = wire::required(destination, "destination")?;
    let stack = local_stack(engine, sent.scope).await?;
    let entry = entry(engine, user, "left").await?.with("stack", &stack);
    let entry = entry.with("destination", &destination);
    let store = &engine.state()?.disk;
    let parcel = (store.send_stack(&stack, destination, Uuid::new_v4(), entry)).await?;
    let length = parcel.len();
    let part = move |start| {
        let part = parcel[start..length.min(start + BATCH_BYTES)].to_vec();
        Ok(pb::StackPart { part })
    };
    Ok(stream::iter((0..length).step_by(BATCH_BYTES).map(part)).boxed())
}

pub async fn reclaim(
    engine: &Engine,
    user: &User,
    sent: pb::ReclaimStackRequest,
) -> Result<pb::ReclaimStackResponse, Diagnostic> {
    let stack = local_stack(engine, sent.scope).await?;
    let entry = entry(engine, user, "reclaimed")
        .await?
        .with("stack", &stack);
    let store = &engine.state()?.disk;
    let reclaimed = (store.reclaim_stack(&stack, sent.refused_for_good, entry)).await?;
    Ok(pb::ReclaimStackResponse { reclaimed })
}

pub async fn receive(
    engine: &Engine,
    user: &User,
    mut parts: Streaming<pb::StackPart>,
) -> Result<pb::ReceiveStackResponse, Diagnostic> {
    if engine.shared.is_none() {
        return Err(wrong_way());
    }
    let (entry, mut parcel) = (entry(engine, user, "arrived").await?, Vec::new());
    let invalid = |summary: &str| Diagnostic::error("invalid_transfer", summary);
    while let Some(sent) = parts.next().await {
        parcel.extend(sent.map_err(|_| invalid("the stack was cut short"))?.part);
        if parcel.len() > MAX_STACK_MIB << 20 {
            let summary = format!("a stack of more than {MAX_STACK_MIB} MiB cannot be moved");
            return Err(invalid(&summary).with_help("Drop its old plans with `purlin prune`."));
        }
    }
    let store = &engine.state()?.disk;
    let (stages, already_there) = store.receive_stack(parcel, admit, entry).await?;
    Ok(pb::ReceiveStackResponse {
        stack: (stages.first().map(|id| id.stack.clone())).unwrap_or_default(),
        stages: stages.into_iter().map(|id| id.stage).collect(),
        already_there,
    })
}

fn admit(id: &StageId) -> Result<(), Diagnostic> {
    request::check_name("stack", &id.stack)?;
    request::check_name("stage", &id.stage)?;
    purlin_core::refuse_test_stage(id)
}

/// State that arrives has passed no rule, so only an administrator moves it.
async fn entry(engine: &Engine, user: &User, way: &str) -> Result<AuditEntry, Diagnostic> {
    let governance = governing::of(engine, user)?;
    governance.require_administrator("state transfer").await?;
    Ok(governance.entry(Act::Transferred).with("way", way))
}

/// The configuration may already name the shared engine, which other calls would refuse.
async fn local_stack(engine: &Engine, scope: Option<pb::Scope>) -> Result<String, Diagnostic> {
    if engine.shared.is_some() {
        return Err(wrong_way());
    }
    let scope = request::scope(scope)?;
    if let Some(stack) = scope.stack {
        return Ok(stack);
    }
    let naming = Configuration::from_disk(&scope.caller).naming();
    let stacks = &engine.state()?.stacks;
    stacks
        .resolve(&scope.caller.folder, naming, Purpose::Look)
        .await
}

fn wrong_way() -> Diagnostic {
    Diagnostic::error(
        "unsupported",
        "a stack moves only from a local engine to a shared one",
    )
    .with_help("To move a whole shared engine, use `purlin backup`.")
}
