//! The `Store` trait, for any place where the rules can run.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::event::Outcome;
use purlin_model::hosting::HostingStore;
use purlin_model::link::Link;
use purlin_model::object::Identity;
use purlin_model::plan::Plan;
use purlin_model::policy::Clearance;
use purlin_model::secret::Secret;
use purlin_model::store::{
    GovernanceStore, HistoryEntry, Holder, PlanFiles, RowChange, Run, SecretChange, Snapshot,
    Store, StoreError, StoreResult, StoredPlan, StoredRow, Transaction,
};
use purlin_model::{Address, KnownValue, PlanId, RunId, StageId, Timestamp, Version};

use crate::backend::{Backend, View, Writes};
use crate::hash::{Hasher, LinkHash};
use crate::plans::{self, Draft};
use crate::records::PlanRecord;
use crate::updates::Update;
use crate::{MemoryStore, audit, error, keys, queries, secrets, transfer, verify};

/// Owns a backend and the claims, and decides which thread does the work.
pub trait Host: Send + Sync {
    /// Runs work that needs no claims, alongside any other.
    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&dyn Backend, &Hasher) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> + Send;

    /// Runs updates one at a time, in order of arrival, and answers once what each wrote and saw
    /// is durable. An update runs whole or not at all, whatever becomes of its future.
    fn update<T: Send + 'static>(
        &self,
        work: impl FnOnce(Update) -> StoreResult<T> + Send + 'static,
    ) -> impl Future<Output = StoreResult<T>> + Send;
}

pub struct StateStore<H>(pub(crate) H);

impl<H: Host> StateStore<H> {
    /// Reads the whole store, and fails with `store_damaged` at the first fault: a record that
    /// does not decode, an identity index that differs from the rows, an instance id used twice
    /// in a stage, a gap in history, a plan with a part missing, or a break in the audit chain.
    pub async fn verify(&self) -> StoreResult<()> {
        let work =
            |backend: &dyn Backend, hasher: &Hasher| verify::verify(&*backend.view(), hasher);
        self.0.run(work).await
    }

    /// Checks the whole audit chain. Gives its last entry's number and hash, and whether any entry
    /// has the hash `noted`.
    pub async fn verify_audit(&self, noted: String) -> StoreResult<(u64, String, bool)> {
        let work = move |backend: &dyn Backend, hasher: &Hasher| {
            let (mut count, mut last, mut found) = (0, String::new(), false);
            audit::verify(&*backend.view(), hasher, |hash| {
                (count, last) = (count + 1, hex::encode(hash.0));
                found |= last == noted;
            })?;
            Ok((count, last, found))
        };
        self.0.run(work).await
    }

    /// Does not read the plan, which may be large.
    pub async fn stage_of_plan(&self, id: PlanId) -> StoreResult<Option<StageId>> {
        let record = self.read(move |view| view.record::<PlanRecord>(&keys::plan(id)));
        Ok(record.await?.map(|record| record.stage))
    }

    async fn try_to_save(&self, plan: Arc<Plan>, files: PlanFiles) -> StoreResult<String> {
        let draft = self
            .0
            .run(move |backend, hasher| Draft::new(Some(backend), hasher, &plan, &files));
        let draft = draft.await?;
        let digest = draft.digest();
        self.0.update(|update| draft.publish(update)).await?;
        Ok(digest)
    }

    pub(crate) async fn read_stage<T: Send + 'static>(
        &self,
        stage: &StageId,
        query: impl FnOnce(&dyn View, &StageId) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        let stage = stage.clone();
        self.read(move |view| {
            transfer::require_present(&stage.stack, view.record(&keys::departed(&stage.stack))?)?;
            query(view, &stage)
        })
        .await
    }

    pub(crate) async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&dyn View) -> StoreResult<T> + Send + 'static,
    ) -> StoreResult<T> {
        self.0.run(|backend, _| query(&*backend.view())).await
    }
}

#[async_trait]
impl<H: Host> Store for StateStore<H> {
    async fn stages(&self) -> StoreResult<Vec<StageId>> {
        self.read(queries::stages).await
    }

    async fn snapshot(&self, stage: &StageId) -> StoreResult<Snapshot> {
        self.read_stage(stage, queries::snapshot).await
    }

    async fn row(&self, stage: &StageId, address: &Address) -> StoreResult<Option<StoredRow>> {
        let address = address.clone();
        self.read_stage(stage, move |view, stage| {
            queries::row(view, stage, &address)
        })
        .await
    }

    async fn outputs(&self, stage: &StageId) -> StoreResult<BTreeMap<String, KnownValue>> {
        self.read_stage(stage, queries::outputs).await
    }

    async fn holders(&self, identity: &Identity) -> StoreResult<Vec<Holder>> {
        let identity = identity.clone();
        let find = move |backend: &dyn Backend, hasher: &Hasher| {
            let prefix = keys::holders(hasher.identity(&identity));
            backend.view().all::<Holder>(&prefix)
        };
        let mut holders = self.0.run(find).await?;
        holders.sort();
        Ok(holders)
    }

    async fn ended(&self, stage: &StageId, links: Vec<(Address, Link)>) -> StoreResult<Vec<bool>> {
        let stage = stage.clone();
        let find = move |backend: &dyn Backend, hasher: &Hasher| {
            let view = backend.view();
            let hashes = links
                .iter()
                .map(|(at, link)| hasher.link(LinkHash::new(at, link)));
            (hashes.map(|link| Ok(view.get(&keys::ended_link(&stage, link))?.is_some()))).collect()
        };
        self.0.run(find).await
    }

    async fn save_plan(&self, plan: Arc<Plan>, files: PlanFiles) -> StoreResult<String> {
        // Pruning takes chunks in one write, so a second draft does not meet it again.
        match self.try_to_save(plan.clone(), files.clone()).await {
            Err(StoreError::Outdated) => self.try_to_save(plan, files).await,
            saved => saved,
        }
    }

    async fn plan(&self, id: PlanId) -> StoreResult<Option<StoredPlan>> {
        self.read(move |view| plans::load(view, id)).await
    }

    async fn claim(&self, run: &Run, plan: &Plan) -> StoreResult<()> {
        if (run.plan, &run.stage) != (plan.id, &plan.stage) {
            let summary = format!("run {} is not a run of plan {}", run.id, plan.id);
            return Err(error::misuse(summary));
        }
        let (run, footprint, outputs) = (run.clone(), plan.footprint.clone(), plan.outputs.clone());
        self.0
            .update(|update| update.claim(run, footprint, outputs))
            .await
    }

    async fn begin_run(&self, run: &Run, clearance: Clearance) -> StoreResult<()> {
        let run = run.clone();
        self.0
            .update(|update| update.begin_run(run, clearance))
            .await
    }

    async fn commit(&self, run: RunId, transaction: Transaction) -> StoreResult<Version> {
        self.0
            .update(move |update| update.commit(run, transaction))
            .await
    }

    async fn end_run(&self, run: RunId, outcome: Outcome, at: Timestamp) -> StoreResult<()> {
        self.0
            .update(move |update| update.end_run(run, outcome, at))
            .await
    }

    async fn release(&self, run: RunId) {
        let release = move |update: Update| {
            update.claims.remove(run);
            Ok(())
        };
        // This writes nothing, so an error belongs to some other update, which reports it.
        let _ = self.0.update(release).await;
    }

    async fn history(&self, stage: &StageId) -> StoreResult<Vec<HistoryEntry>> {
        let stage = stage.clone();
        let mut entries = self
            .read(move |view| queries::history(view, &stage))
            .await?;
        let settle = |update: Update| {
            for entry in entries.iter_mut().filter(|entry| entry.outcome.is_none()) {
                entry.outcome = update.outcome(&entry.run.stage, entry.version)?;
            }
            Ok(entries)
        };
        self.0.update(settle).await
    }

    async fn changes(&self, stage: &StageId, version: u64) -> StoreResult<Vec<RowChange>> {
        let stage = stage.clone();
        self.read(move |view| queries::changes(view, &stage, version))
            .await
    }

    async fn secrets(&self, stage: &StageId) -> StoreResult<BTreeMap<String, Secret>> {
        let stage = stage.clone();
        self.read(move |view| secrets::of_stage(view, &stage)).await
    }

    async fn change_secret(&self, change: SecretChange) -> StoreResult<Option<u64>> {
        self.0
            .update(|update| secrets::change(update, change))
            .await
    }

    async fn fork(&self) -> StoreResult<Arc<dyn Store>> {
        let copy =
            |backend: &dyn Backend, hasher: &Hasher| MemoryStore::fork_of(&*backend.view(), hasher);
        Ok(Arc::new(self.0.run(copy).await?))
    }

    async fn settings(&self) -> StoreResult<BTreeMap<String, String>> {
        self.read(queries::settings).await
    }

    async fn put_setting(&self, name: &str, value: &str) -> StoreResult<()> {
        let mut writes = Writes::default();
        writes.put(keys::setting(name), &value)?;
        let put = |update: Update| {
            update.group.accept(writes);
            Ok(())
        };
        self.0.update(put).await
    }

    fn governance(&self) -> &dyn GovernanceStore {
        self
    }

    fn hosting(&self) -> &dyn HostingStore {
        self
    }
}
