//! One run's dealings with its configuration and its providers, shared by plan and apply.

mod calling;
mod conform;
mod connections;
mod endpoint;
mod ephemeral;
mod fit;
mod restating;
mod secrets;
mod sensitivity;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use purlin_lang::{Config, Evaluation, ProviderFunctions, Surroundings};
use purlin_model::event::Event;
use purlin_model::object::Identity;
use purlin_model::provider::Provider;
use purlin_model::store::{Holder, StoreError, StoreResult};
use purlin_model::{Address, Diagnostic, Diagnostics, Path, ProviderSource, StageId, Value};
use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use uuid::Uuid;

pub(crate) use conform::{broken_attribute, broken_promise, refit};
pub(crate) use connections::{Credentials, Target};
pub(crate) use endpoint::{Changed, Endpoint};
pub(crate) use fit::{Types, misfit};
pub(crate) use secrets::{restored, withheld};

use crate::references::Directory;
use crate::{Context, Source, builtin};

/// Why a piece of work did not finish.
#[derive(Clone, Debug)]
pub(crate) enum Fault {
    Failed(Diagnostics),
    /// The run was stopped before the work's next call.
    Interrupted,
}

pub(crate) type Fallible<T> = Result<T, Fault>;

/// The right to make one provider call.
pub(crate) struct Slot<'a> {
    _permit: Option<SemaphorePermit<'a>>,
}

/// Computed by whoever asks first, while the others wait.
type Shared<T> = Rc<OnceCell<Result<T, Diagnostics>>>;

pub(crate) struct Session<'a> {
    pub context: &'a Context,
    pub config: &'a Config,
    pub stage: &'a StageId,
    pub evaluation: Evaluation<'a>,
    pub directory: Directory,

    leases: ephemeral::Leases,
    providers: RefCell<BTreeMap<ProviderSource, Shared<Arc<dyn Provider>>>>,
    connections: connections::Connections,
    secrets: std::cell::OnceCell<secrets::Secrets>,
    sensitive: sensitivity::SensitiveObjects,
    slots: Semaphore,
}

impl Source<'_> {
    pub(crate) fn surroundings(&self, stage: &StageId) -> Surroundings {
        Surroundings {
            stage: stage.stage.clone(),
            working_dir: self.working_dir.to_owned(),
            ..Surroundings::default()
        }
    }
}

impl<'a> Session<'a> {
    pub fn new(
        context: &'a Context,
        source: Source<'a>,
        stage: &'a StageId,
        variables: &'a BTreeMap<String, Value>,
        surroundings: &'a Surroundings,
    ) -> Self {
        let functions = crate::provider_functions(context.providers.clone());
        Self {
            context,
            config: source.config,
            stage,
            evaluation: Evaluation::new(source.config, source.files, variables, surroundings)
                .with_functions(functions),
            directory: Directory::default(),
            leases: Default::default(),
            providers: RefCell::default(),
            connections: Default::default(),
            secrets: Default::default(),
            sensitive: Default::default(),
            slots: Semaphore::new(context.limits.parallelism.get()),
        }
    }

    /// Shares the results of providers' functions with the rest of a run.
    pub fn with_functions(self, functions: Rc<dyn ProviderFunctions>) -> Self {
        Self {
            evaluation: self.evaluation.with_functions(functions),
            ..self
        }
    }

    pub async fn provider(
        &self,
        source: &ProviderSource,
    ) -> Result<Arc<dyn Provider>, Diagnostics> {
        let cell = Rc::clone(
            self.providers
                .borrow_mut()
                .entry(source.clone())
                .or_default(),
        );
        let open = async || match builtin::open(source, self.context) {
            Some(provider) => Ok(provider),
            None => self.context.providers.open(source).await,
        };
        cell.get_or_init(open).await.clone()
    }

    /// Waits for a turn to call a provider. A stopped run gives no more turns.
    pub async fn slot(&self) -> Fallible<Slot<'_>> {
        let stopped = &self.context.interrupt.stopped;
        match stopped.run_until_cancelled(self.slots.acquire()).await {
            Some(Ok(permit)) => self.grant(Some(permit)),
            _ => Err(Fault::Interrupted),
        }
    }

    fn grant<'s>(&self, permit: Option<SemaphorePermit<'s>>) -> Fallible<Slot<'s>> {
        match self.context.interrupt.is_stopped() {
            true => Err(Fault::Interrupted),
            false => Ok(Slot { _permit: permit }),
        }
    }

    /// How many steps to keep in memory at once: enough to fill the slots while others wait for the
    /// store.
    pub fn width(&self) -> usize {
        self.context.limits.parallelism.get().saturating_mul(2) + 256
    }

    /// The rows, in any stage, whose claim on an object this stage must respect.
    pub async fn holders(&self, identity: &Identity) -> StoreResult<Vec<Holder>> {
        crate::migration::holders(&*self.context.store, self.stage, identity).await
    }

    pub fn new_id<T: From<Uuid>>(&self) -> T {
        self.context.random.uuid().into()
    }

    /// Shows an instance to whatever depends on it.
    pub fn publish(&self, address: &Address, value: Value) {
        self.directory.record(address, &value);
        self.evaluation.publish(address, value);
    }

    pub fn emit(&self, event: Event) {
        self.context.events.emit(event);
    }

    pub fn report(&self, diagnostics: impl Into<Diagnostics>) {
        for diagnostic in diagnostics.into() {
            self.emit(Event::Diagnostic(diagnostic));
        }
    }

    pub fn note(&self, address: &Address, text: impl Into<String>) {
        self.emit(Event::Note {
            address: address.clone(),
            text: text.into(),
        });
    }

    /// Points a diagnostic at a resource, and at its source line while it has one.
    pub fn blame(&self, address: &Address, mut diagnostic: Diagnostic) -> Diagnostic {
        if diagnostic.source.is_none() {
            let path = diagnostic.path.clone().unwrap_or_else(Path::root);
            diagnostic.source = self.config.locate(&address.resource, &path);
        }
        diagnostic.about(address)
    }
}

pub(crate) fn interrupted() -> Diagnostic {
    Diagnostic::error("interrupted", "the run was interrupted")
        .with_help("Run the command again. It takes up whatever is unfinished.")
}

impl From<Diagnostics> for Fault {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Failed(diagnostics)
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Failed(diagnostic.into())
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Failed(error.into())
    }
}

impl From<Fault> for Diagnostics {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Failed(diagnostics) => diagnostics,
            Fault::Interrupted => interrupted().into(),
        }
    }
}

/// The first few of many names, for a message.
pub(crate) fn name_some<T: std::fmt::Display>(names: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 20;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(SHOWN).map(|n| n.to_string()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
