//! What a test learns from the values that a plan or apply ended with.

use purlin_lang::Assertions;
use purlin_model::plan::{Plan, Work};
use purlin_model::{Diagnostics, Value};

use crate::blocks::Blocks;
use crate::session::Session;

pub(super) struct Findings {
    /// Those of checks and outputs, which a run that fails earlier never comes to.
    pub failed_conditions: Diagnostics,
    pub assertions: Assertions,
    pub outputs: Value,
}

pub(super) fn look(session: &Session<'_>) -> Findings {
    let evaluation = &session.evaluation;
    let mut failed_conditions = evaluation.failed_checks_of_test();
    let of_outputs = evaluation.outputs().err().into_iter().flatten();
    failed_conditions.extend(of_outputs.filter(|d| d.code == "precondition_failed"));
    Findings {
        failed_conditions,
        assertions: evaluation.judge_assertions(),
        outputs: evaluation.available_outputs(),
    }
}

/// An apply evaluates only the blocks that it needs, and an assertion may read any. What cannot be
/// had here stays unknown, which an assertion reports.
pub(super) async fn publish_all(session: &Session<'_>, plan: &Plan) {
    let evaluation = &session.evaluation;
    let Ok(stored) = session.context.store.snapshot(&plan.stage).await else {
        return;
    };
    let (blocks, _) = Blocks::load(session).await;
    for block in blocks.groups.iter().flat_map(|group| &group.members) {
        for address in evaluation.expand_partly(block).unwrap_or_default().known {
            let value = match plan.entry(&address).map(|entry| &entry.work) {
                Some(Work::Known(read)) => evaluation.published(&address).or(Some(read.clone())),
                _ => stored.rows.get(&address).map(|stored| stored.row.value()),
            };
            if let Some(value) = value {
                evaluation.publish(&address, value);
            }
        }
    }
}
