//! Keeps a fault of one resource from failing the whole plan.

use std::sync::Arc;

use purlin_model::plan::{Disposal, Entry, Goal, Obstacle, Work};
use purlin_model::row::{Origin, Row};
use purlin_model::{Address, Diagnostic, Diagnostics, Value};

use super::Planner;
use super::walk::{Batch, Decision};
use crate::session::{Fallible, Fault};

impl Planner<'_> {
    /// The errors of a fault, if they are all problems and this plan can go on past those.
    pub(super) fn as_problem(&self, fault: Fault) -> Fallible<Diagnostics> {
        let options = self.options;
        let goes_on = (options.converges() || options.goal == Goal::Destroy)
            && !options.link_only
            && !self.session.context.interrupt.is_stopped();
        match fault {
            Fault::Failed(errors) if goes_on && errors.iter().all(|e| e.is_problem) => Ok(errors),
            fault => Err(fault),
        }
    }

    pub(super) fn blocked(
        &self,
        address: &Address,
        origin: impl Into<Arc<Origin>>,
        obstacle: Obstacle,
    ) -> Entry {
        self.entry(address, origin, Work::Blocked(obstacle), None, None)
    }
}

/// Turns a failure to plan a declared instance into its entry, where it can.
pub(super) fn confine(
    planner: &Planner<'_>,
    batch: &Batch<'_>,
    address: &Address,
    fault: Fault,
) -> Fallible<Decision> {
    // Whatever a destroy reads, it needs in order to reach its providers.
    let errors = match planner.options.converges() {
        true => planner.as_problem(fault)?,
        false => return Err(fault),
    };
    Ok(held(planner, batch, address, Obstacle::Problem(errors)))
}

/// The members of a cycle stand or fall together.
pub(super) fn confine_to_cycle(
    planner: &Planner<'_>,
    batches: &[Batch<'_>],
    errors: Diagnostics,
) -> Result<Vec<Decision>, Diagnostics> {
    let errors = planner.as_problem(errors.into())?;
    let members = || (batches.iter()).flat_map(|b| b.addresses.iter().map(move |a| (b, a)));
    let is_about_a_member = |e: &Diagnostic| members().any(|(_, a)| e.address.as_ref() == Some(a));
    let culprit = errors.first().and_then(|error| error.address.clone());
    let Some(culprit) = culprit.filter(|_| errors.iter().all(is_about_a_member)) else {
        return Err(errors);
    };
    let decide = |(batch, address)| {
        let own = errors
            .iter()
            .filter(|e| e.address.as_ref() == Some(address));
        let obstacle = match Diagnostics::from_iter(own.cloned()) {
            own if own.is_empty() => Obstacle::Behind(culprit.clone()),
            own => Obstacle::Problem(own),
        };
        held(planner, batch, address, obstacle)
    };
    Ok(members().map(decide).collect())
}

/// Dependents are planned against the row, only to find out which of them have anything to wait with.
fn held(planner: &Planner<'_>, batch: &Batch<'_>, address: &Address, why: Obstacle) -> Decision {
    let stored = planner.row(address).and_then(Row::finished_value);
    Decision {
        entry: planner.blocked(address, batch.target.origin.clone(), why),
        value: stored.unwrap_or_else(|| Value::unknown(batch.block.schema.schema.implied_type())),
    }
}

/// Takes back whatever was planned for an entry.
pub(super) fn set_aside(entry: &mut Entry, work: Work) {
    entry.work = work;
    entry.disposal = Disposal::default();
    entry.revised = None;
    entry.change = None;
}

pub(super) fn read_only(planner: &Planner<'_>, address: &Address, need: &str) -> Diagnostic {
    let summary = format!("{address} is of a read-only type, but its object {need}");
    let error = Diagnostic::problem("read_only", summary).with_help(
        "Change the object by other means, or the configuration to match it. To stop tracking it, \
         remove its block.",
    );
    planner.session.blame(address, error)
}
