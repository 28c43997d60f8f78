//! The rules for changing the store. Updates run one at a time.

use std::collections::HashSet;

use purlin_model::audit::{Act, AuditEntry};
use purlin_model::event::Outcome;
use purlin_model::plan::Footprint;
use purlin_model::policy::Clearance;
use purlin_model::row::Row;
use purlin_model::store::{Holder, RowChange, RowWrite, Run, StoreError, StoreResult, Transaction};
use purlin_model::{RunId, StageId, Timestamp, Version};

use crate::backend::{Group, Writes};
use crate::claims::{Claims, Outputs, Phase};
use crate::hash::{Hasher, LinkHash};
use crate::keys::AddressText;
use crate::records::{RowHeader, RowRecord, RunRecord, StageRecord};
use crate::{error, keys, transfer};

pub struct Update<'a, 'b> {
    pub group: &'a mut Group<'b>,
    pub claims: &'a mut Claims,
    pub hasher: &'a Hasher,
}

impl Update<'_, '_> {
    pub fn claim(self, run: Run, footprint: Footprint, outputs: Outputs) -> StoreResult<()> {
        self.refuse_frozen(&run.stage)?;
        match self.group.record(&keys::applied(run.plan))? {
            Some(applied_by) => Err(StoreError::PlanConsumed(applied_by)),
            None => self.claims.add(run, footprint, outputs),
        }
    }

    pub fn refuse_frozen(&self, stage: &StageId) -> StoreResult<()> {
        transfer::require_present(
            &stage.stack,
            self.group.record(&keys::departed(&stage.stack))?,
        )
    }

    pub fn begin_run(self, run: Run, clearance: Clearance) -> StoreResult<()> {
        if let Some(applied_by) = self.group.record(&keys::applied(run.plan))? {
            return Err(StoreError::PlanConsumed(applied_by));
        }
        let mut writes = Writes::default();
        self.honour(&mut writes, &run, clearance)?;
        let claim = self.claims.of(run.id)?;
        if (claim.run.plan, &claim.run.stage) != (run.plan, &run.stage) {
            let summary = format!("run {} began a plan that it did not claim", run.id);
            return Err(error::misuse(summary));
        }
        let stage_key = keys::within(keys::STAGE, &run.stage);
        let stage = self.group.record::<StageRecord>(&stage_key)?;
        let version = stage.map_or(0, |stage| stage.runs) + 1;
        let stage = StageRecord {
            stage: run.stage.clone(),
            runs: version,
        };

        writes.put(stage_key, &stage)?;
        writes.put(keys::applied(run.plan), &run.id)?;
        put_run(&mut writes, &run, version, None)?;
        self.group.accept(writes);
        claim.run = run;
        claim.phase = Phase::Begun {
            history_version: version,
        };
        Ok(())
    }

    pub fn commit(self, run: RunId, transaction: Transaction) -> StoreResult<Version> {
        let (run, history_version) = self.claims.begun(run)?;
        let last = self.group.record::<u64>(&[keys::LAST_VERSION])?;
        let version = Version(last.unwrap_or(0) + 1);

        let mut writes = Writes::default();
        writes.put(vec![keys::LAST_VERSION], &version.0)?;
        let mut seen = HashSet::new();
        for write in &transaction.rows {
            let address = &write.address;
            if !seen.insert(address) {
                return Err(error::misuse(format!("a commit writes {address} twice")));
            }
            let text = AddressText::new(address).ok_or_else(|| {
                error::misuse(format!("{:?} is not an address", address.to_string()))
            })?;
            self.write_row(&mut writes, run, write, &text, version)?;
            let change = RowChange {
                address: address.clone(),
                action: write.action,
                delete_first: write.delete_first,
                moved_from: write.moved_from.clone(),
                status: write.row.as_ref().map(Row::status),
            };
            writes.put(keys::change(&run.stage, history_version, &text), &change)?;
        }
        for (name, value) in &transaction.outputs {
            let key = keys::output(&run.stage, name);
            match value {
                Some(value) => writes.put(key, value)?,
                None => writes.set(key, None),
            }
        }
        for (name, value) in &transaction.settings {
            writes.put(keys::setting(name), value)?;
        }
        for (address, link) in &transaction.ended_links {
            self.end_link(&mut writes, &run.stage, LinkHash::new(address, link))?;
        }
        self.group.accept(writes);
        Ok(version)
    }

    fn write_row(
        &self,
        writes: &mut Writes,
        run: &Run,
        write: &RowWrite,
        address: &AddressText,
        version: Version,
    ) -> StoreResult<()> {
        let key = keys::row(&run.stage, address);
        let former = self.group.record::<RowHeader>(&key)?;
        if former.as_ref().map(|former| former.version) != write.expected {
            return Err(StoreError::Conflict(write.address.clone()));
        }
        self.claims.allow_write(run, &write.address)?;

        let link = (write.row.as_ref()).and_then(|row| LinkHash::of_row(&write.address, row));
        let former_link = former.as_ref().and_then(|former| former.link);
        if let Some(ended) = former_link.filter(|_| former_link != link) {
            self.end_link(writes, &run.stage, ended)?;
        }

        let identity = write.row.as_ref().and_then(Row::held_identity);
        let held = identity.map(|identity| self.hasher.identity(&identity));
        let formerly_held = former.and_then(|former| former.held);
        if held != formerly_held {
            if let Some(identity) = formerly_held {
                writes.set(keys::holder(identity, &run.stage, address), None);
            }
            if let Some(identity) = held {
                let holder = Holder {
                    stage: run.stage.clone(),
                    address: write.address.clone(),
                };
                writes.put(keys::holder(identity, &run.stage, address), &holder)?;
            }
        }
        match &write.row {
            Some(row) => writes.put(
                key,
                &RowRecord {
                    version,
                    held,
                    link,
                    row,
                },
            )?,
            None => writes.set(key, None),
        }
        Ok(())
    }

    pub fn end_link(
        &self,
        writes: &mut Writes,
        stage: &StageId,
        link: LinkHash,
    ) -> StoreResult<()> {
        writes.put(keys::ended_link(stage, self.hasher.link(link)), &link)
    }

    pub fn end_run(self, id: RunId, outcome: Outcome, at: Timestamp) -> StoreResult<()> {
        let (run, history_version) = self.claims.begun(id)?;
        let mut writes = Writes::default();
        put_run(&mut writes, run, history_version, Some(outcome))?;
        let entry = AuditEntry::of_run(Act::RunEnded, run, at);
        self.audit(&mut writes, entry.with("outcome", outcome.name()))?;
        self.claims.of(id)?.phase = Phase::Ended;
        self.group.accept(writes);
        Ok(())
    }

    /// How a run stands that had no outcome a moment ago. It may have ended since, so its record
    /// is read again here, where it cannot change while the claims are consulted.
    pub fn outcome(&self, stage: &StageId, version: u64) -> StoreResult<Option<Outcome>> {
        let key = keys::history(stage, version);
        Ok(match self.group.record::<RunRecord>(&key)? {
            Some(record) if record.outcome.is_some() => record.outcome,
            Some(record) if self.claims.has(record.run.id) => None,
            _ => Some(Outcome::Interrupted),
        })
    }
}

fn put_run(
    writes: &mut Writes,
    run: &Run,
    version: u64,
    outcome: Option<Outcome>,
) -> StoreResult<()> {
    let record = RunRecord {
        version,
        run: run.clone(),
        outcome,
    };
    writes.put(keys::history(&run.stage, version), &record)
}
