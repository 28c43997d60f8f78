//! Plans and applies that follow each other until nothing is deferred.

use std::collections::BTreeSet;

use purlin_model::plan::Plan;
use purlin_model::{Diagnostic, ResourceAddress};

use crate::PlanOptions;

#[derive(Default)]
pub struct Rounds {
    deferrals: BTreeSet<BTreeSet<ResourceAddress>>,
}

impl Rounds {
    /// Readies `options` for the round after `applied`, unless the rounds have come in a circle.
    pub fn next(&mut self, applied: &Plan, options: &mut PlanOptions) -> Result<(), Diagnostic> {
        if !self.deferrals.insert(applied.deferred.clone()) {
            let summary = "applying does not make the deferred resources known";
            let help = "Check their count, for_each and provider, and any mocks that feed those.";
            return Err(Diagnostic::error("deferral_stuck", summary).with_help(help));
        }
        // No one-off order is obeyed twice, and a plan refuses one about what it defers.
        options.force = false;
        options.replace.clear();
        options.answers.clear();
        Ok(())
    }
}
