//! Sandbox. It loads a configuration as CreatePlan does, and from there on uses only a copy.

use purlin_core::{PlanRequest, Sandbox, Submission};
use purlin_model::event::Outcome;
use purlin_model::store::Snapshot;
use purlin_model::{Diagnostic, Diagnostics};
use purlin_proto::v1::{self as pb, event::Event as Sent};

use super::orders::{self, Order, Planning, Task};
use super::runs::Run;
use super::{Engine, planning};
use crate::wire::value::{self, Sensitive};
use crate::wire::{self, Malformed};

/// How far a sandbox goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Rehearsal {
    Plan,
    Apply,
}

pub async fn admit(
    engine: &Engine,
    request: pb::SandboxRequest,
) -> Result<(Order, Planning, Rehearsal), Diagnostic> {
    let admitted = orders::admit(engine, wire::required(request.plan, "plan")?).await?;
    let (order, Task::Plan(planning)) = admitted else {
        return Err(Malformed::new("a sandbox cannot edit or import state").into());
    };
    let rehearsal = if request.apply {
        Rehearsal::Apply
    } else {
        Rehearsal::Plan
    };
    Ok((order, *planning, rehearsal))
}

pub async fn rehearse(
    run: &Run,
    sandbox: Sandbox<'_>,
    request: PlanRequest,
    rehearsal: Rehearsal,
) -> Result<Outcome, Diagnostics> {
    let show = async |submission: &Submission| show(run, submission).await;
    if rehearsal == Rehearsal::Plan {
        return Ok(planning::outcome(&*sandbox.plan(request, &show).await?));
    }
    let stage = request.stage.clone();
    let outcome = sandbox.apply(request, &show).await?;
    run.outbox.push(report(sandbox.snapshot(&stage).await?));
    Ok(outcome)
}

/// No event gives an id or a digest, since nothing could be applied or signed by them.
async fn show(run: &Run, submission: &Submission) {
    let (stored, standing) = match submission {
        Submission::Denied(plan, _) => {
            return run.outbox.push_all(wire::plan::denied_events(plan)).await;
        }
        Submission::Stored(stored, standing) => (stored, standing),
    };
    let holds = standing.as_deref().map(|standing| {
        Sent::Approval(pb::Approval {
            plan_id: String::new(),
            digest: String::new(),
            ..wire::policy::approval(standing)
        })
    });
    run.outbox
        .push_all(wire::plan::unstored_events(&stored.plan).chain(holds))
        .await;
}

fn report(Snapshot { rows, outputs }: Snapshot) -> Sent {
    let links = rows.iter().filter_map(|(address, stored)| {
        let current = stored.row.generations().next()?;
        Some(pb::rehearsed::Link {
            address: address.to_string(),
            provider: current.origin.provider.source.to_string(),
            r#type: current.origin.type_name.to_string(),
            id: (current.object().map(|_| current.public_id())?)
                .unwrap_or_default()
                .to_owned(),
        })
    });
    let outputs = (outputs.into_iter())
        .map(|(name, output)| (name, value::encode(&output, Sensitive::Withhold)));
    Sent::Rehearsed(pb::Rehearsed {
        links: links.collect(),
        outputs: outputs.collect(),
    })
}
