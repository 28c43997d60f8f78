//! Moves a stack to another store. It is frozen here before it is read, so that it is never live in
//! both. Hashes are keyed by each store, so the receiver works them all out again.

use std::collections::{BTreeMap, HashMap};

use purlin_model::audit::AuditEntry;
use purlin_model::policy::StackRules;
use purlin_model::row::Row;
use purlin_model::secret::Secret;
use purlin_model::store::{Holder, RowChange, StoreError, StoreResult};
use purlin_model::{Address, Diagnostic, KnownValue, PlanId, StageId, Version};
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use uuid::Uuid;

use crate::backend::{View, Writes, encode};
use crate::format::{self, FORMAT_VERSION};
use crate::hash::{Hash, LinkHash};
use crate::keys::AddressText;
use crate::records::{PlanRecord, RowRecord, RunRecord, StageRecord};
use crate::store::{Host, StateStore};
use crate::updates::Update;
use crate::{error, keys, plans, queries, secrets, verify};

/// All that every future parcel promises to keep.
#[derive(Deserialize)]
struct ParcelHeader {
    format: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Parcel {
    format: u64,
    /// The same in each attempt, so that one whose reply was lost can be repeated.
    transfer: Uuid,
    stack: String,
    stages: BTreeMap<String, Stage>,
    settings: BTreeMap<String, String>,
    plans: Vec<(PlanId, PlanRecord)>,
    chunks: HashMap<Hash, ByteBuf>,
}

#[derive(Serialize, Deserialize)]
struct Stage {
    rows: Vec<(Address, Row)>,
    outputs: BTreeMap<String, KnownValue>,
    secrets: BTreeMap<String, Secret>,
    rules: Option<StackRules>,
    ended_links: Vec<LinkHash>,
    history: Vec<(RunRecord, Vec<RowChange>)>,
}

/// What stays behind of a stack's leaving.
#[derive(Serialize, Deserialize)]
pub struct Departure {
    transfer: Uuid,
    destination: String,
    /// Whether it was given out more than once.
    repeated: bool,
}

pub fn require_present(stack: &str, departure: Option<Departure>) -> StoreResult<()> {
    departure.map_or(Ok(()), |departure| Err(departure.refusal(stack)))
}

impl Departure {
    fn refusal(&self, stack: &str) -> StoreError {
        let summary = format!("the stack {stack:?} has moved to {}", self.destination);
        let detail = "This copy of its state is out of date, and only one engine may manage it.";
        let help = "Set PURLIN_ENGINE to that address. \
                    If the move was cut short, run `purlin state transfer` again.";
        let error = Diagnostic::error("stack_transferred", summary);
        StoreError::Failed(error.with_detail(detail).with_help(help))
    }
}

impl<H: Host> StateStore<H> {
    /// Freezes a stack, and gives all of it in plain text. `transfer` counts only the first time,
    /// and a repeat must name the same destination.
    pub async fn send_stack(
        &self,
        stack: &str,
        destination: String,
        transfer: Uuid,
        entry: AuditEntry,
    ) -> StoreResult<Vec<u8>> {
        let name = stack.to_owned();
        if !self.read(move |view| has_history(view, &name)).await? {
            let error = Diagnostic::error("no_state", "this folder's stack has no local state");
            let help = "There is nothing to move. Plan and apply on the shared engine.";
            return Err(StoreError::Failed(error.with_help(help)));
        }
        let name = stack.to_owned();
        let freeze = move |update: Update| {
            let earlier = update.group.record::<Departure>(&keys::departed(&name))?;
            if let Some(other) = earlier.as_ref().filter(|d| d.destination != destination) {
                return Err(other.refusal(&name));
            }
            update.claims.require_idle(&name)?;
            let departure = Departure {
                repeated: earlier.is_some(),
                transfer: earlier.map_or(transfer, |earlier| earlier.transfer),
                destination,
            };
            let mut writes = Writes::default();
            writes.put(keys::departed(&name), &departure)?;
            update
                .accept_audited(writes, entry)
                .map(|()| departure.transfer)
        };
        let (transfer, stack) = (self.0.update(freeze).await?, stack.to_owned());
        self.read(move |view| encode(&pack(view, stack, transfer)?))
            .await
    }

    /// Undoes the freeze after the destination refused the stack, and says whether it did. An earlier
    /// attempt may have arrived, so after a repeat only a refusal `for_good` counts.
    pub async fn reclaim_stack(
        &self,
        stack: &str,
        for_good: bool,
        entry: AuditEntry,
    ) -> StoreResult<bool> {
        let key = keys::departed(stack);
        let thaw = move |update: Update| {
            let departure = update.group.record::<Departure>(&key)?;
            if departure.is_none_or(|departure| departure.repeated && !for_good) {
                return Ok(false);
            }
            let mut writes = Writes::default();
            writes.set(key, None);
            update.accept_audited(writes, entry).map(|()| true)
        };
        self.0.update(thaw).await
    }

    /// Takes in what [`Self::send_stack`] gave, in one write, if `admit` passes each stage. Also
    /// says whether this very transfer had arrived before.
    pub async fn receive_stack(
        &self,
        parcel: Vec<u8>,
        admit: fn(&StageId) -> Result<(), Diagnostic>,
        entry: AuditEntry,
    ) -> StoreResult<(Vec<StageId>, bool)> {
        let parcel = self.read(move |_| open(&parcel)).await?;
        let stages = Vec::from_iter(parcel.stages.keys().map(|s| StageId::new(&parcel.stack, s)));
        (stages.iter().try_for_each(admit)).map_err(StoreError::Failed)?;
        let entry = entry.with("stack", &parcel.stack);
        let unpack = |update: Update| {
            if update.group.record(&keys::arrived(&parcel.stack))? == Some(parcel.transfer) {
                return Ok(true);
            }
            update.unpack(parcel, entry).map(|()| false)
        };
        Ok((stages, self.0.update(unpack).await?))
    }
}

fn open(parcel: &[u8]) -> StoreResult<Parcel> {
    let ParcelHeader { format } = rmp_serde::from_slice(parcel).map_err(|_| malformed())?;
    format::require_known("the stack that was sent", format).map_err(|newer| {
        // By this code the sender knows that nothing arrived, and takes its stack back.
        let error = Diagnostic::error("invalid_transfer", &newer.summary);
        StoreError::Failed(error.with_help("Nothing was moved. Upgrade the shared engine."))
    })?;
    rmp_serde::from_slice(parcel).map_err(|_| malformed())
}

fn has_history(view: &dyn View, stack: &str) -> StoreResult<bool> {
    view.any(&keys::within_stack(keys::STAGE, stack))
}

/// The settings of a stage have names that end in ` STACK/STAGE`.
fn is_setting_of(stack: &str, name: &str) -> bool {
    let place = name.rsplit(' ').next().and_then(|end| end.split_once('/'));
    place.is_some_and(|(owner, _)| owner == stack)
}

fn pack(view: &dyn View, stack: String, transfer: Uuid) -> StoreResult<Parcel> {
    let mut parcel = Parcel {
        format: FORMAT_VERSION,
        transfer,
        settings: queries::settings(view)?,
        stack,
        stages: BTreeMap::new(),
        plans: Vec::new(),
        chunks: HashMap::new(),
    };
    (parcel.settings).retain(|name, _| is_setting_of(&parcel.stack, name));
    // A stage may have secrets before its first apply.
    for tag in [keys::STAGE, keys::SECRET] {
        let prefix = keys::within_stack(tag, &parcel.stack);
        for key in view.keys(&prefix)? {
            let name = keys::stage_name(&key, &prefix)?;
            if !parcel.stages.contains_key(&name) {
                let stage = pack_stage(view, &StageId::new(&parcel.stack, &name))?;
                parcel.stages.insert(name, stage);
            }
        }
    }
    for (past, _) in parcel.stages.values().flat_map(|stage| &stage.history) {
        let Some(plan) = view.record::<PlanRecord>(&keys::plan(past.run.plan))? else {
            continue;
        };
        for &hash in plan.chunks() {
            let chunk = view.get(&keys::chunk(hash))?;
            let chunk = chunk.ok_or_else(|| error::damaged("a part of a plan is missing"))?;
            parcel.chunks.insert(hash, chunk.into());
        }
        parcel.plans.push((past.run.plan, plan));
    }
    Ok(parcel)
}

fn pack_stage(view: &dyn View, stage: &StageId) -> StoreResult<Stage> {
    let snapshot = queries::snapshot(view, stage)?;
    let history = view.all::<RunRecord>(&keys::within(keys::HISTORY, stage))?;
    let with_changes = |past: RunRecord| {
        queries::changes(view, stage, past.version).map(|changes| (past, changes))
    };
    Ok(Stage {
        rows: (snapshot
            .rows
            .into_iter()
            .map(|(at, stored)| (at, stored.row)))
        .collect(),
        outputs: snapshot.outputs,
        secrets: secrets::of_stage(view, stage)?,
        rules: view.record(&keys::within(keys::STACK_RULES, stage))?,
        ended_links: view.all(&keys::within(keys::ENDED_LINK, stage))?,
        history: (history.into_iter().map(with_changes)).collect::<StoreResult<_>>()?,
    })
}

impl Update<'_, '_> {
    fn unpack(self, parcel: Parcel, entry: AuditEntry) -> StoreResult<()> {
        let stack = &parcel.stack;
        if self
            .group
            .has_under(&keys::within_stack(keys::STAGE, stack))?
        {
            let summary = format!("the shared engine already has a stack named {stack:?}");
            let help = "Nothing was moved. Check that PURLIN_ENGINE names the right engine.";
            let error = Diagnostic::error("stack_exists", summary).with_help(help);
            return Err(StoreError::Failed(error));
        }
        self.claims.require_idle(stack)?;

        let mut writes = Writes::default();
        let version = self
            .group
            .record::<u64>(&[keys::LAST_VERSION])?
            .unwrap_or(0)
            + 1;
        writes.put(vec![keys::LAST_VERSION], &version)?;
        writes.put(keys::arrived(stack), &parcel.transfer)?;
        for (name, value) in (parcel.settings.iter()).filter(|(name, _)| is_setting_of(stack, name))
        {
            writes.put(keys::setting(name), value)?;
        }
        for (name, stage) in parcel.stages {
            self.unpack_stage(
                &mut writes,
                StageId::new(stack, name),
                stage,
                Version(version),
            )?;
        }
        let mut renamed = HashMap::new();
        for (theirs, chunk) in parcel.chunks {
            let ours = plans::chunk_hash(self.hasher, &chunk);
            renamed.insert(theirs, ours);
            writes.set(keys::chunk(ours), Some(chunk.into_vec()));
        }
        for (id, mut plan) in parcel.plans {
            for hash in (plan.plan.iter_mut()).chain(plan.files.values_mut().flatten()) {
                *hash = *renamed.get(hash).ok_or_else(malformed)?;
            }
            if plan.stage.stack != *stack || self.group.has(&keys::plan(id))? {
                return Err(malformed());
            }
            plan.digest = plans::digest(self.hasher, &plan.plan, &plan.files)?;
            writes.put(keys::plan(id), &plan)?;
        }
        verify::verify(&writes, self.hasher).map_err(|_| malformed())?;
        self.accept_audited(writes, entry)
    }

    fn unpack_stage(
        &self,
        writes: &mut Writes,
        stage: StageId,
        content: Stage,
        version: Version,
    ) -> StoreResult<()> {
        let text = |address: &Address| AddressText::new(address).ok_or_else(malformed);
        for (address, row) in content.rows {
            let (text, link) = (text(&address)?, LinkHash::of_row(&address, &row));
            let held = row.held_identity().map(|held| self.hasher.identity(&held));
            if let Some(identity) = held {
                let (key, stage) = (keys::holder(identity, &stage, &text), stage.clone());
                writes.put(key, &Holder { stage, address })?;
            }
            let record = RowRecord {
                version,
                held,
                link,
                row,
            };
            writes.put(keys::row(&stage, &text), &record)?;
        }
        for (name, value) in &content.outputs {
            writes.put(keys::output(&stage, name), value)?;
        }
        for (name, arriving) in content.secrets {
            let key = keys::secret(&stage, &name);
            let secret = secrets::merged(self.group.record(&key)?, arriving);
            writes.put(key, &secret)?;
        }
        if let Some(rules) = &content.rules {
            writes.put(keys::within(keys::STACK_RULES, &stage), rules)?;
        }
        for link in content.ended_links {
            self.end_link(writes, &stage, link)?;
        }
        for (past, changes) in &content.history {
            if past.run.stage != stage {
                return Err(malformed());
            }
            writes.put(keys::history(&stage, past.version), past)?;
            writes.put(keys::applied(past.run.plan), &past.run.id)?;
            for change in changes {
                let key = keys::change(&stage, past.version, &text(&change.address)?);
                writes.put(key, change)?;
            }
        }
        let (key, runs) = (
            keys::within(keys::STAGE, &stage),
            content.history.len() as u64,
        );
        writes.put(key, &StageRecord { stage, runs })
    }
}

fn malformed() -> StoreError {
    let error = Diagnostic::error(
        "invalid_transfer",
        "the engine cannot read the stack that it was sent",
    );
    let help = "Nothing was moved. Use the same release of Purlin on both sides.";
    StoreError::Failed(error.with_help(help))
}
