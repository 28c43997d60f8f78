//! What the stages of one plan share.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use futures_util::{StreamExt, stream};
use purlin_model::event::Event;
use purlin_model::object::Identity;
use purlin_model::plan::{Change, Disposal, Entry, Goal, Work};
use purlin_model::row::{Origin, ResourceRow, Row};
use purlin_model::{Address, Diagnostics, Mode, ResourceAddress, Version};

use super::moves::Renames;
use super::reading::Reading;
use super::restoration::Restoration;
use super::selection::Selection;
use super::{Rows, imports, survey, triggers};
use crate::PlanOptions;
use crate::blocks::{Block, Blocks};
use crate::session::{Fallible, Session};

/// All but its last three fields is settled before the first resource is
/// planned.
pub(super) struct Planner<'a> {
    pub session: &'a Session<'a>,
    pub blocks: &'a Blocks<'a>,
    pub options: &'a PlanOptions,
    pub reading: &'a Reading,
    /// Present when the walk is only to look, and decide nothing.
    pub survey: Option<&'a survey::Findings>,
    pub selection: Selection,
    pub restoration: Restoration,
    pub renames: Renames,
    /// As they will be once the renames are done.
    pub rows: &'a Rows,
    /// The same rows. Planning looks each up a dozen times.
    pub index: HashMap<&'a Address, &'a Row>,
    /// The rows that also hold attributes which the store does not have yet.
    pub identified: BTreeSet<Address>,
    /// By the address at which each row is stored now.
    pub versions: HashMap<Address, Version>,
    pub on_record: BTreeMap<Identity, Vec<Address>>,
    /// Former addresses that moved objects still carry.
    pub still_marked: BTreeSet<Address>,
    /// The blocks that `create_before_destroy` covers.
    pub create_first: BTreeSet<ResourceAddress>,
    pub imports: imports::Imports,
    pub changes: triggers::Changes,
    /// Counts resources, for progress events alone.
    pub found: Cell<u64>,
}

impl Planner<'_> {
    pub fn row(&self, address: &Address) -> Option<&Row> {
        self.index.get(address).copied()
    }

    pub fn resource_row(&self, address: &Address) -> Option<&ResourceRow> {
        self.row(address)?.as_resource()
    }

    pub fn rows_of<'p>(
        &'p self,
        block: &'p ResourceAddress,
    ) -> impl Iterator<Item = (&'p Address, &'p Row)> {
        let from_first = self.rows.range(block.instance(None)..);
        from_first.take_while(move |(address, _)| address.resource == *block)
    }

    /// The row that apply will start from.
    pub fn starting_row<'p>(&'p self, entry: &'p Entry) -> Option<&'p Row> {
        (entry.revised.as_ref()).or_else(|| self.row(&entry.address))
    }

    pub fn entry(
        &self,
        address: &Address,
        origin: impl Into<std::sync::Arc<Origin>>,
        work: Work,
        row: Option<Row>,
        change: Option<Change>,
    ) -> Entry {
        Entry {
            address: address.clone(),
            work,
            disposal: Disposal::default(),
            origin: origin.into(),
            version: self.versions.get(address).copied(),
            revised: row
                .filter(|row| self.identified.contains(address) || self.row(address) != Some(row)),
            former_address: self.renames.former_address(address).cloned(),
            change: change.map(Box::new),
            drift: None,
        }
    }

    /// Plans many addresses side by side. One's failure does not stop the others, unless the run
    /// has passed its limits.
    pub async fn each<'i, T>(
        &self,
        addresses: &'i [Address],
        plan_one: impl AsyncFn(&'i Address) -> Fallible<T>,
    ) -> Result<Vec<T>, Diagnostics> {
        self.found.set(self.found.get() + addresses.len() as u64);
        let begin = |address: &'i Address| {
            self.session.emit(Event::ResourceStarted {
                address: address.clone(),
                total: self.found.get(),
            });
            Box::pin(plan_one(address))
        };
        let results = match addresses {
            // Most blocks have one instance, which needs no queue.
            [only] if purlin_lang::within_limits().is_ok() => vec![begin(only).await],
            _ => {
                let affordable =
                    (addresses.iter()).take_while(|_| purlin_lang::within_limits().is_ok());
                let started =
                    stream::iter(affordable).map(|address| async { begin(address).await });
                started.buffered(self.session.width()).collect().await
            }
        };
        let (mut planned, mut errors) = (Vec::with_capacity(results.len()), Diagnostics::new());
        for result in results {
            match result {
                Ok(one) => planned.push(one),
                Err(fault) => errors.extend(Diagnostics::from(fault)),
            }
        }
        // A list that was cut short must never pass for the whole.
        errors.extend(purlin_lang::within_limits().err());
        errors.into_result().map(|()| planned)
    }
}

impl PlanOptions {
    pub(super) fn mode_of(&self, block: &Block<'_>) -> Option<Mode> {
        let default = if self.dev { Mode::Local } else { Mode::Live };
        let has_variants = block.schema.traits.has_local_mode;
        has_variants.then(|| block.config.lifecycle.mode.unwrap_or(default))
    }

    /// Whether the configuration's resources are the goal.
    pub(super) fn converges(&self) -> bool {
        self.goal.applies_configuration()
    }

    /// Whether the whole configuration is evaluated, `moved` blocks included.
    pub(super) fn evaluates_outputs(&self) -> bool {
        self.converges() || self.goal == Goal::Refresh
    }
}
