//! Ties a plan to its stage's environment on a shared engine. Another region or account would make
//! the same steps mean something else.

use purlin_model::Diagnostic;
use purlin_model::hosting::Variable;
use purlin_model::store::PlanFiles;
use sha2::{Digest, Sha256};

/// Where a plan's files keep the revision that it was made with.
pub const NOTE: &str = "\0hosted/environment";

/// Of a stage's whole environment.
pub fn revision(all: &[Variable]) -> String {
    let sum = Sha256::digest(String::from_iter(all.iter().map(|it| it.revision.as_str())));
    sum.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn check(files: &PlanFiles, revision: &str) -> Result<(), Diagnostic> {
    if (files.get(NOTE)).is_none_or(|planned| **planned == *revision.as_bytes()) {
        return Ok(());
    }
    let summary = "the plan is stale: the stage's environment has changed";
    Err(Diagnostic::error("plan_stale", summary).with_help("Make a new plan."))
}
