//! The Engine service: what its calls share. `handlers` passes each call to the module that does it.

mod applying;
pub mod checking;
mod configuration;
mod conforming;
mod describing;
mod drifting;
mod environment;
mod evaluating;
mod facts;
mod governing;
mod handlers;
mod history;
mod hosted;
mod identity;
mod journal;
mod linking;
mod migrating;
mod orders;
mod outbox;
mod planning;
mod queries;
mod reference;
mod requirements;
mod rollback;
mod runs;
mod sandbox;
mod secrets;
mod sensitivity;
mod stacks;
mod stages;
mod testing;
mod transferring;
mod upkeep;
mod watching;

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use futures_util::stream::BoxStream;
use purlin_model::policy::User;
use purlin_model::store::Store;
use purlin_model::{Diagnostic, PlanId, StageId};
use purlin_store::RocksStore;
use tonic::{Response, Status};

use self::applying::RecentPlan;
pub use self::handlers::Service;
pub use self::migrating::export_whole;
pub use self::runs::ABORT_LIMIT;
use self::runs::Runs;
use self::stacks::Stacks;
pub use self::upkeep::{Keeping, prune_regularly};
use crate::lifetime::{Hold, Lifetime};
use crate::plugins::Host;
use crate::shared::Shared;
use crate::shared::slots::Slot;
use crate::wire::status;

/// What a message of many events or rows is filled to.
const BATCH_BYTES: usize = 512 << 10;

type Reply<T> = Result<Response<T>, Status>;
type Replies<T> = BoxStream<'static, Result<T, Status>>;

pub struct Engine {
    version: &'static str,
    /// Or why there is none.
    state: Result<State, Diagnostic>,
    host: Arc<Host>,
    pub lifetime: Lifetime,
    /// Absent on a local engine.
    pub shared: Option<Arc<Shared>>,
    notices: Mutex<Vec<Diagnostic>>,
    runs: Runs,
    journals: journal::Journals,
    test_stages: testing::TestStages,
    recent_plan: Mutex<Option<RecentPlan>>,
}

pub struct State {
    store: Arc<dyn Store>,
    /// The same store, for what the core has no use for.
    disk: Arc<RocksStore>,
    stacks: Stacks,
}

impl State {
    pub fn new(store: Arc<RocksStore>, data_folder: PathBuf) -> Self {
        Self {
            stacks: Stacks::new(store.clone(), data_folder),
            disk: store.clone(),
            store,
        }
    }
}

impl Engine {
    pub fn new(
        version: &'static str,
        state: Result<State, Diagnostic>,
        host: Arc<Host>,
        lifetime: Lifetime,
        notices: Vec<Diagnostic>,
    ) -> Self {
        Self {
            version,
            state,
            host,
            lifetime,
            shared: None,
            notices: Mutex::new(notices),
            runs: Runs::default(),
            journals: Default::default(),
            test_stages: Default::default(),
            recent_plan: Mutex::default(),
        }
    }

    pub fn shared_as(mut self, shared: Arc<Shared>) -> Self {
        self.shared = Some(shared);
        self
    }

    pub fn store(&self) -> Result<&Arc<dyn Store>, Diagnostic> {
        Ok(&self.state()?.store)
    }

    pub async fn stage_of_plan(&self, id: PlanId) -> Result<Option<StageId>, Diagnostic> {
        Ok(self.state()?.disk.stage_of_plan(id).await?)
    }

    /// `subject` is what only a shared engine keeps, and `instead` what to do on a local one.
    fn require_shared(&self, subject: &str, instead: &str) -> Result<&Shared, Diagnostic> {
        self.shared.as_deref().ok_or_else(|| {
            let summary = format!("only a shared engine keeps {subject}");
            Diagnostic::error("shared_engine_required", summary).with_help(instead)
        })
    }

    fn state(&self) -> Result<&State, Diagnostic> {
        self.state.as_ref().map_err(Diagnostic::clone)
    }

    fn hold(&self) -> Result<Hold, Status> {
        let leaving = || Status::unavailable("the engine is shutting down");
        self.lifetime.hold().ok_or_else(leaving)
    }

    /// A place among a shared engine's runs.
    fn slot(&self, user: &User) -> Result<Option<Slot>, Status> {
        let Some(shared) = &self.shared else {
            return Ok(None);
        };
        // First, so that a stopping engine which finds no slot taken has no run coming.
        let slot = shared.run_slots.take(&user.id).map_err(status)?;
        if self.lifetime.is_draining() {
            let error = Diagnostic::error("engine_stopping", "the engine is shutting down");
            return Err(status(error.with_help("Try again once it is back.")));
        }
        Ok(Some(slot))
    }
}
