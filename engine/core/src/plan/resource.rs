//! One declared resource under planning, and the parts from which its plan entry is built.

use purlin_model::object::{Object, overlay};
use purlin_model::plan::{Change, Disposal, Reason, Rewrite, Work, Write};
use purlin_model::row::ResourceRow;
use purlin_model::{Address, Diagnostics, InstanceId, Value};

use super::Planner;
use super::observe::{self, Observed};
use super::walk::{Batch, Decision};
use crate::judge::Judgement;
use crate::session::{Endpoint, Fallible};
use crate::transition::Settings;
use crate::wanted::{Wanted, binding_actions};

/// A declared resource, with its row as observed. Deciding changes neither, so a cycle can repeat it.
pub(super) struct Resource<'r> {
    pub planner: &'r Planner<'r>,
    pub batch: &'r Batch<'r>,
    pub address: Address,
    pub observed: Option<Observed>,
    /// For a new generation, should there be one.
    pub next_id: InstanceId,
    /// An earlier round of its cycle found that it must be replaced. Later rounds know less, since
    /// a replacement makes values unknown, so they do not take that back.
    pub doomed: bool,
}

impl<'r> Resource<'r> {
    pub async fn observe(
        planner: &'r Planner<'r>,
        batch: &'r Batch<'r>,
        address: &Address,
    ) -> Fallible<Self> {
        let observed = match planner.resource_row(address) {
            Some(row) => Some(observe::observe(planner, address, &batch.target, row).await?),
            None => None,
        };
        Ok(Self {
            observed,
            ..Self::unobserved(planner, batch, address)
        })
    }

    /// For an address whose row, if it has one, is of no concern.
    pub fn unobserved(planner: &'r Planner<'r>, batch: &'r Batch<'r>, address: &Address) -> Self {
        Self {
            planner,
            batch,
            address: address.clone(),
            observed: None,
            next_id: planner.session.new_id(),
            doomed: false,
        }
    }

    pub fn is_new(&self) -> bool {
        self.observed.is_none()
    }

    pub fn stored_value(&self) -> Option<Value> {
        let current = &self.observed.as_ref()?.row.current;
        current.object().map(|_| current.value())
    }

    pub fn wanted(&self) -> Result<Wanted, Diagnostics> {
        Wanted::evaluate(self.planner.session, self.batch.block, &self.address)
    }

    /// For a host, adds the commit that its ref names.
    pub async fn pinned(&self, wanted: &Wanted) -> Fallible<Wanted> {
        let (session, dependencies) = (self.planner.session, &self.batch.block.dependencies);
        let endpoint = self.endpoint(self.next_id)?;
        Ok(Wanted {
            inputs: crate::hosts::resolve(session, &endpoint, dependencies, &wanted.inputs).await?,
            bindings: wanted.bindings.clone(),
        })
    }

    pub fn keep(
        &self,
        observed: &ResourceRow,
        wanted: &Wanted,
        seen: bool,
        change: Option<Change>,
    ) -> Decision {
        let mut row = observed.clone();
        self.settings().keep(&mut row.current, wanted, seen);
        if !self.batch.block.schema.traits.marks_objects() {
            row.forget_moves();
        }
        let rewrite = if row != *observed {
            Rewrite::Settings
        } else if self.planner.resource_row(&self.address) != Some(observed) {
            Rewrite::Observation
        } else {
            Rewrite::No
        };
        self.keeping(rewrite, row, change)
    }

    pub fn keeping(&self, rewrite: Rewrite, row: ResourceRow, change: Option<Change>) -> Decision {
        let value = row.current.value();
        let change = change.map(|change| Change {
            after: Some(value.clone()),
            ..change
        });
        self.decision(Work::Keep(rewrite), Some(row), change, value)
    }

    /// Dependents see the known inputs, and of the attributes only the `known` or planned ones.
    pub fn changing(
        &self,
        work: Work,
        row: Option<ResourceRow>,
        wanted: &Wanted,
        known: Option<Value>,
        mut change: Change,
    ) -> Decision {
        let schema = &self.batch.block.schema.schema;
        let inputs = schema.with_computed_unknown(&schema.without_write_only(&wanted.inputs));
        let planned = work.write().and_then(|write| write.planned.as_ref());
        let value = match known
            .as_ref()
            .or(planned.map(|planned| &planned.attributes))
        {
            Some(attributes) => overlay(&inputs, attributes),
            None => inputs,
        };
        let value = schema.mark_sensitive(&value);
        // What is about to become sensitive is not shown one last time.
        change.before = change.before.map(|before| before.with_marks_from(&value));
        change.after = Some(value.clone());
        change.secrets = wanted.inputs.secret_uses();
        self.decision(work, row, Some(change), value)
    }

    /// Leaves the row as it is stored, or drops it. Dependents see the object as it was `last_seen`.
    pub fn without_object(&self, work: Work, last_seen: Option<&Value>) -> Decision {
        let change = Change {
            reason: Some(Reason::Gone),
            before: last_seen.cloned(),
            ..Change::default()
        };
        let unknown = || Value::unknown(self.batch.block.schema.schema.implied_type());
        let value = last_seen.cloned().unwrap_or_else(unknown);
        let mut decision = self.decision(work, None, Some(change), value);
        // There is no object to retain.
        decision.entry.disposal = Disposal::default();
        decision
    }

    fn decision(
        &self,
        work: Work,
        row: Option<ResourceRow>,
        change: Option<Change>,
        value: Value,
    ) -> Decision {
        let origin = self.batch.target.origin.clone();
        let retain = change.is_some() && self.batch.block.lifecycle(&self.address).retain;
        let disposal = Disposal::of(row.as_ref(), retain);
        let mut entry =
            self.planner
                .entry(&self.address, origin, work, row.map(Into::into), change);
        entry.disposal = disposal;
        let stored = self.planner.resource_row(&self.address);
        entry.drift = (self.observed.as_ref().zip(stored)).and_then(|(o, stored)| o.drift(stored));
        Decision { entry, value }
    }

    pub fn change(&self, row: Option<&ResourceRow>, wanted: &Wanted) -> Change {
        let old = row.map(|row| Wanted::as_stored(&row.current.declared).bindings);
        Change {
            before: row.map(|row| row.current.value()),
            bindings: binding_actions(&old.unwrap_or_default(), &wanted.bindings),
            ..Change::default()
        }
    }

    pub fn write(
        &self,
        instance_id: InstanceId,
        wanted: &Wanted,
        judgement: &Judgement,
    ) -> Box<Write> {
        let schema = &self.batch.block.schema.schema;
        Box::new(Write {
            planned: judgement.planned.clone(),
            adopt: self.adopts(),
            can_precreate: judgement.can_precreate,
            create_before_destroy: self.creates_first(),
            ..Write::new(instance_id, schema.without_write_only(&wanted.inputs))
        })
    }

    fn adopts(&self) -> bool {
        let own = self.batch.block.lifecycle(&self.address).adopt;
        own.unwrap_or(self.planner.options.adopt)
    }

    /// An object on this stage's record is not foreign. `heirs` checks that its row gives it up.
    pub fn may_take(&self, object: &Object) -> bool {
        let identity = self.batch.target.origin.identity(object);
        self.adopts() || identity.is_some_and(|id| self.planner.on_record.contains_key(&id))
    }

    pub fn creates_first(&self) -> bool {
        self.planner.create_first.contains(&self.address.resource)
    }

    pub fn settings(&self) -> Settings {
        Settings::declared(
            self.batch.block,
            &self.address,
            &self.batch.target,
            self.creates_first(),
        )
    }

    pub fn endpoint(&self, instance_id: InstanceId) -> Fallible<Endpoint<'_>> {
        let target = self.batch.target.clone();
        Ok(self
            .planner
            .session
            .endpoint(target, &self.address, Some(instance_id))?)
    }
}
