//! Stores a run's outputs, and says which ones a partial run leaves behind.

use std::collections::BTreeMap;

use purlin_model::plan::{Action, Entry, Goal, Work};
use purlin_model::{Diagnostic, KnownValue};

use super::Run;
use crate::session::{Fallible, name_some};

impl Run<'_> {
    pub(super) fn planned_outputs(&self) -> BTreeMap<String, Option<KnownValue>> {
        let changes = self.plan.outputs.iter();
        changes
            .map(|(name, c)| {
                (
                    name.clone(),
                    c.after.as_ref().map(KnownValue::omitting_unknowns),
                )
            })
            .collect()
    }

    /// Writes only the outputs that the plan changes, so as not to undo another run's.
    pub(super) async fn save_outputs(&self) -> Fallible<()> {
        let changes = &self.plan.outputs;
        let mut values = match changes.values().any(|change| change.after.is_some()) {
            true => self.session.evaluation.outputs()?,
            false => BTreeMap::new(),
        };
        let mut outputs = BTreeMap::new();
        for name in changes.keys() {
            let value = values.remove(name).filter(|value| !value.is_null());
            let known = value.map(KnownValue::try_from).transpose().map_err(|_| {
                let summary = format!("the output {name:?} is still unknown");
                Diagnostic::error("unknown_value", summary).with_help("Apply again.")
            })?;
            outputs.insert(name.clone(), known);
        }
        self.ledger.put_outputs(outputs).await
    }

    pub(super) fn warn_of_stale_outputs(&self) {
        let (plan, config) = (self.plan, self.session.config);
        let repairs = plan.goal == Goal::Repair;
        // What is deferred gets a further round, which stores them.
        if !repairs && (plan.complete || !plan.deferred.is_empty()) {
            return;
        }
        let changes = |entry: &Entry| match entry.work {
            Work::Create(_) => true,
            // A repair gives an object back the values that the outputs have.
            _ => !(repairs || entry.is_held() || entry.action() == Action::Noop),
        };
        let is_stale = |name: &&String| {
            let read = config.output_dependencies(name);
            (read.iter()).any(|block| {
                self.entries
                    .get(block)
                    .is_some_and(|all| all.iter().any(changes))
            })
        };
        let stale = Vec::from_iter(self.stored_outputs.iter().filter(is_stale));
        if !stale.is_empty() {
            let summary = format!("these outputs may be out of date: {}", name_some(stale));
            let warning = Diagnostic::warning("outputs_stale", summary)
                .with_detail("They read what this run changed, but only a run of the whole stage stores outputs.")
                .with_help("`purlin refresh` stores them, and changes no object.");
            self.session.report(warning);
        }
    }
}
