//! What a run is given: its surroundings, its configuration and its options.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use purlin_lang::{Config, Files};
use purlin_model::address::AddressPrefix;
use purlin_model::event::Events;
use purlin_model::plan::{Choice, Goal, Plan};
use purlin_model::policy::User;
use purlin_model::provider::Providers;
use purlin_model::store::Store;
use purlin_model::{Address, Diagnostic, ProviderSource, RunId, StageId, Timestamp, Value};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Lockfile;

/// Everything outside the core that one run touches.
#[derive(Clone)]
pub struct Context {
    pub store: Arc<dyn Store>,
    pub providers: Arc<dyn Providers>,
    pub backends: Arc<dyn Backends>,
    pub clock: Arc<dyn Clock>,
    pub random: Arc<dyn Random>,
    pub events: Arc<dyn Events>,
    /// Of Purlin. Only the release that made a plan applies it.
    pub release: &'static str,
    pub run_id: RunId,
    pub actor: User,
    pub limits: Limits,
    pub interrupt: Interrupt,
    /// Set in a sandbox, whose store is a copy and whose providers and secrets are fakes.
    pub sandbox: Option<Arc<crate::MockValues>>,
    /// An apply comes straight from the command that made its plan.
    pub follows_plan: bool,
    /// Why an apply may pass holds that nobody has signed. Only an administrator may give it.
    pub break_glass: Option<String>,
}

impl Context {
    /// An empty plan by this run's user.
    pub(crate) fn new_plan(&self, stage: &StageId, goal: Goal, at: Timestamp) -> Plan {
        let (id, author) = (self.random.uuid().into(), self.actor.clone());
        Plan::new(id, stage.clone(), goal, author, at, self.release)
    }
}

/// The way to other stacks' state: Terraform's backends, and other stages of this engine.
#[async_trait]
pub trait Backends: Send + Sync {
    /// A workspace's state file, or `None` if it has none.
    async fn fetch(
        &self,
        backend: &str,
        config: &Value,
        workspace: Option<&str>,
    ) -> Result<Option<Vec<u8>>, Diagnostic>;

    /// Whether `purlin_stack` may read a stage other than the run's own.
    fn require_shared(&self, _stage: &StageId) -> Result<(), Diagnostic> {
        Ok(())
    }
}

#[async_trait]
pub trait Clock: Send + Sync {
    fn now(&self) -> Timestamp;
    async fn sleep(&self, duration: Duration);
}

pub trait Random: Send + Sync {
    fn uuid(&self) -> Uuid;
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The most provider calls at once.
    pub parallelism: NonZeroUsize,
    /// Replaces the default for every call. A block's own `timeout` still wins.
    pub call_timeout: Option<Duration>,
    /// How long apply waits for another run that holds its rows.
    pub lock_timeout: Duration,
    /// How long apply waits for its plan to be approved.
    pub approval_wait: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            parallelism: const { NonZeroUsize::new(10).unwrap() },
            call_timeout: None,
            lock_timeout: Duration::ZERO,
            approval_wait: Duration::ZERO,
        }
    }
}

/// Ends a run early. Clones share their state.
#[derive(Clone, Debug)]
pub struct Interrupt {
    pub(crate) stopped: CancellationToken,
    pub(crate) aborted: CancellationToken,
}

impl Default for Interrupt {
    fn default() -> Self {
        let aborted = CancellationToken::new();
        Self {
            stopped: aborted.child_token(),
            aborted,
        }
    }
}

impl Interrupt {
    /// Starts no more steps, and lets running ones finish.
    pub fn stop(&self) {
        self.stopped.cancel();
    }

    /// Cancels running calls too.
    pub fn abort(&self) {
        self.aborted.cancel();
    }

    /// For work that must go on after a stop, and that only an abort ends.
    pub(crate) fn only_abort(&self) -> Self {
        Self {
            stopped: self.aborted.child_token(),
            aborted: self.aborted.clone(),
        }
    }

    pub fn is_stopped(&self) -> bool {
        self.stopped.is_cancelled()
    }
}

/// A loaded configuration, and where it came from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub config: &'a Config,
    pub files: &'a dyn Files,
    pub working_dir: &'a str,
}

#[derive(Clone, Debug)]
pub struct PlanRequest {
    pub stage: StageId,
    pub variables: BTreeMap<String, Value>,
    pub options: PlanOptions,
}

#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    pub goal: Goal,
    pub refresh: Refresh,
    pub targets: Vec<String>,
    pub excludes: Vec<String>,
    pub replace: Vec<Address>,
    pub force: bool,
    pub adopt: bool,
    /// Use local variants, where a block does not say otherwise.
    pub dev: bool,
    pub answers: BTreeMap<Address, Answer>,
    /// Keep the prior state with the plan.
    pub describable: bool,
    /// Link the ids in `answers`, and change nothing else.
    pub link_only: bool,
    /// For [`Goal::Rollback`]: the version whose configuration is planned.
    pub rollback_version: u64,
    /// For [`Goal::Invoke`].
    pub invoke: Option<Address>,
    pub lockfile: Option<Lockfile>,
}

/// Which objects a plan reads. It trusts the rows of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Refresh {
    #[default]
    All,
    /// Those of the resources that it changes, and of all that they depend on.
    Changed,
    None,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// Link the object that this import id finds.
    Link(String),
    Choice(Choice),
}

/// A change that a person makes to the rows by hand.
#[derive(Clone, Debug)]
pub enum StateEdit {
    Taint {
        address: Address,
        /// False takes the mark away.
        tainted: bool,
        allow_missing: bool,
    },
    Move {
        from: AddressPrefix,
        to: AddressPrefix,
    },
    /// Drop the rows, and keep their objects.
    Forget(Vec<AddressPrefix>),
    /// Hand one provider's objects to another, such as a fork of it.
    ReplaceProvider {
        from: ProviderSource,
        to: ProviderSource,
    },
}
