//! `state transfer`: moves a stack from this folder's engine to a shared one.
//!
//! The local engine gives the stack up before the shared one hears of it. So at any instant at most
//! one of them manages it, and a move that is cut short is finished by running it again.

use purlin_proto::v1::{ReclaimStackRequest, SendStackRequest};
use tonic::{Code, Status};

use super::context::Context;
use crate::engine::Engine;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::remote::{self, Remote};
use crate::render::text::{escape, quote};

pub async fn transfer(context: &Context) -> Result<Exit> {
    let Some(remote) = Remote::find(&context.console)? else {
        return Err(remote::required(
            "`purlin state transfer`",
            "set PURLIN_ENGINE",
        ));
    };
    // First, so that a wrong address or token changes nothing.
    let mut shared = Engine::reach(&remote.access()?, &context.console).await?;
    let destination = remote.address.to_string();
    let local = Engine::join(Some(&context.data_dir), &context.console).await?;
    let (mut local, scope) = (local.client.clone(), Some(context.scope.clone()));

    let request = SendStackRequest {
        scope: scope.clone(),
        destination: destination.clone(),
    };
    let (mut sent, mut parts) = (local.send_stack(request).await?.into_inner(), Vec::new());
    while let Some(part) = sent.message().await? {
        parts.push(part);
    }
    let status = match shared.client.receive_stack(tokio_stream::iter(parts)).await {
        Ok(arrived) => {
            let (stack, stages) = (&arrived.get_ref().stack, &arrived.get_ref().stages);
            let done = match arrived.get_ref().already_there {
                true => "An earlier transfer had already moved",
                false => "Moved",
            };
            context.console.tell(&format!(
                "{done} the stack {} to {}, with these stages: {}.\n\
                 Put `stack = {0}` and `engine = {3}` in its purlin block, so that no \
                 checkout plans it locally. Then check it with `purlin plan`.\n",
                quote(stack),
                escape(&destination),
                escape(&stages.join(", ")),
                quote(&destination),
            ));
            return Ok(Exit::Success);
        }
        Err(status) => status,
    };
    let (unheard, failure) = (was_turned_away(&status), Failure::from(status));
    let refused_for_good = failure.diagnostics[0].code == "stack_exists";
    let request = ReclaimStackRequest {
        scope,
        refused_for_good,
    };
    context.console.diagnostics(&failure.diagnostics);
    if (unheard || refused_for_good) && local.reclaim_stack(request).await?.get_ref().reclaimed {
        context
            .console
            .tell("The stack stays with the local engine.\n");
        return Ok(Exit::Failed);
    }
    let summary = "the stack may have arrived, so the local engine no longer manages it";
    Err(Failure::new("transfer_unfinished", summary).help("run `purlin state transfer` again"))
}

/// Whether the engine itself said no, before it wrote anything.
fn was_turned_away(status: &Status) -> bool {
    Failure::in_status(status).is_some()
        && matches!(
            status.code(),
            Code::PermissionDenied | Code::Unauthenticated | Code::InvalidArgument
        )
}
