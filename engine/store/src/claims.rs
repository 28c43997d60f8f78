//! Which runs are under way, and what they have claimed. None of this outlives the process.

use std::collections::BTreeMap;

use purlin_model::plan::Footprint;
use purlin_model::store::{Run, StoreError, StoreResult};
use purlin_model::{Address, PlanId, RunId, StageId};

use crate::error;

#[derive(Default)]
pub struct Claims(BTreeMap<RunId, Claim>);

pub struct Claim {
    pub run: Run,
    pub footprint: Footprint,
    pub phase: Phase,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    Claimed,
    Begun { history_version: u64 },
    Ended,
}

impl Claims {
    pub fn add(&mut self, run: Run, footprint: Footprint) -> StoreResult<()> {
        if self.0.contains_key(&run.id) {
            return Err(error::misuse(format!("run {} claimed twice", run.id)));
        }
        if let Some(holder) = self.holder_of(run.plan) {
            return Err(StoreError::PlanConsumed(holder));
        }
        for other in self.others(run.id, &run.stage) {
            let written = footprint.writes.keys().filter(|a| other.covers(a));
            let read = footprint.reads.keys().filter(|a| other.writes(a));
            if let Some(address) = written.chain(read).next() {
                return Err(other.refuse(address));
            }
        }
        let claim = Claim {
            run,
            footprint,
            phase: Phase::Claimed,
        };
        self.0.insert(claim.run.id, claim);
        Ok(())
    }

    pub fn remove(&mut self, run: RunId) {
        self.0.remove(&run);
    }

    pub fn has(&self, run: RunId) -> bool {
        self.0.contains_key(&run)
    }

    pub fn of(&mut self, run: RunId) -> StoreResult<&mut Claim> {
        let claim = self.0.get_mut(&run);
        claim.ok_or_else(|| error::misuse(format!("run {run} holds no claim")))
    }

    /// A run that has begun and not ended, with its history version.
    pub fn begun(&self, run: RunId) -> StoreResult<(&Run, u64)> {
        match self.0.get(&run).map(|claim| (&claim.run, claim.phase)) {
            Some((run, Phase::Begun { history_version })) => Ok((run, history_version)),
            _ => Err(error::misuse(format!("run {run} is not under way"))),
        }
    }

    pub fn allow_write(&self, run: &Run, address: &Address) -> StoreResult<()> {
        let mut others = self.others(run.id, &run.stage);
        let holder = others.find(|other| other.covers(address));
        holder.map_or(Ok(()), |holder| Err(holder.refuse(address)))
    }

    fn holder_of(&self, plan: PlanId) -> Option<RunId> {
        let mut runs = self.0.values().map(|claim| &claim.run);
        runs.find(|run| run.plan == plan).map(|run| run.id)
    }

    fn others(&self, run: RunId, stage: &StageId) -> impl Iterator<Item = &Claim> {
        let claims = self.0.values();
        claims.filter(move |claim| claim.run.id != run && claim.run.stage == *stage)
    }
}

impl Claim {
    fn writes(&self, address: &Address) -> bool {
        self.footprint.writes.contains_key(address)
    }

    fn covers(&self, address: &Address) -> bool {
        self.writes(address) || self.footprint.reads.contains_key(address)
    }

    fn refuse(&self, address: &Address) -> StoreError {
        StoreError::Claimed {
            address: address.clone(),
            holder: Box::new(self.run.clone()),
        }
    }
}
