//! A loaded configuration, with the files behind it.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_core::{Lockfile, Source};
use purlin_lang::{Config, Files, MemoryFiles, Occasion, VariableInputs};
use purlin_model::plan::{Goal, Plan};
use purlin_model::store::{PlanFiles, Store, StoredPlan};
use purlin_model::{Diagnostic, Diagnostics, Path, ProviderSource, StageId, Value};

use super::stacks::Naming;
use crate::caller::Caller;
use crate::files::DiskFiles;
use crate::plugins;
use crate::wire::request::check_name;

pub struct Configuration {
    pub config: Arc<Config>,
    pub files: DiskFiles,
    /// From loading. With an error, `config` is fit only for finding more errors.
    pub diagnostics: Diagnostics,
    working_dir: String,
}

impl Configuration {
    pub fn from_disk(caller: &Caller) -> Self {
        let files = DiskFiles::new(caller, PlanFiles::new());
        let (config, diagnostics) = load(&files, None);
        Self::new(caller, config, files, diagnostics)
    }

    /// Fit only for [`Self::require_local`], and for a name that [`Self::naming`] finds.
    pub fn of_purlin_block(caller: &Caller) -> Self {
        let files = DiskFiles::new(caller, PlanFiles::new());
        let (config, diagnostics) = purlin_lang::load_purlin_block(&files);
        Self::new(caller, Arc::new(config), files, diagnostics)
    }

    /// The configuration that a plan was made from, whatever the disk holds now.
    pub fn from_plan(caller: &Caller, stored: &StoredPlan) -> Self {
        let files = &stored.files;
        let variables = Some(&stored.plan.variables);
        let (config, diagnostics) = load(&MemoryFiles::from_iter(files.clone()), variables);
        Self::new(
            caller,
            config,
            DiskFiles::new(caller, files.clone()),
            diagnostics,
        )
    }

    /// As [`Self::from_plan`], where those files are still parsed.
    pub fn from_parsed(caller: &Caller, files: &PlanFiles, config: Arc<Config>) -> Self {
        Self::new(
            caller,
            config,
            DiskFiles::new(caller, files.clone()),
            Diagnostics::new(),
        )
    }

    fn new(
        caller: &Caller,
        config: Arc<Config>,
        files: DiskFiles,
        mut diagnostics: Diagnostics,
    ) -> Self {
        diagnostics.extend(provider_faults(&config, caller));
        if (caller.workplace()).is_some_and(|place| place.bundle.is_empty()) {
            for error in (diagnostics.iter_mut()).filter(|d| d.code == "no_configuration") {
                error.summary = "the engine was sent no configuration files".to_owned();
                error.help += " Another client sends them with OfferBundle and UploadParts, \
                               and names them in `Caller.bundle`.";
            }
        }
        Self {
            config,
            files,
            diagnostics,
            working_dir: caller.folder.to_string_lossy().into_owned(),
        }
    }

    /// Gives the variables their values, and loads the modules whose sources need them. What is
    /// wrong with the values is returned apart.
    pub fn resolve_variables(
        &mut self,
        inputs: &VariableInputs,
    ) -> (BTreeMap<String, Value>, Diagnostics) {
        let (variables, found) = purlin_lang::resolve_variables(&self.config, &self.files, inputs);
        if self.config.awaits_variables() {
            (self.config, self.diagnostics) = load(&self.files, Some(&variables));
            self.diagnostics
                .extend(provider_faults(&self.config, self.files.caller()));
        }
        (variables, found)
    }

    /// A stored plan's variables, with the ephemeral ones that it lacks, and any errors.
    pub fn variables_of(
        &self,
        plan: &Plan,
        inputs: &VariableInputs,
    ) -> (BTreeMap<String, Value>, Diagnostics) {
        purlin_lang::resolve_variables_again(&self.config, &self.files, inputs, &plan.variables)
    }

    /// As [`Self::from_disk`] with its variables resolved, where any error ends the call. Warnings
    /// are left to the next plan.
    pub fn load_strictly(
        caller: &Caller,
        inputs: &VariableInputs,
    ) -> Result<(Self, BTreeMap<String, Value>), Diagnostics> {
        let mut loaded = Self::from_disk(caller);
        let (variables, found) = loaded.resolve_variables(inputs);
        loaded.refuse_errors(found)?;
        Ok((loaded, variables))
    }

    /// Fails with the errors from loading, and those among `more`.
    pub fn refuse_errors(&self, more: Diagnostics) -> Result<(), Diagnostics> {
        let all = self.diagnostics.iter().cloned().chain(more);
        Diagnostics::from_iter(all.filter(Diagnostic::is_error)).into_result()
    }

    pub fn source(&self) -> Source<'_> {
        Source {
            config: &self.config,
            files: &self.files,
            working_dir: &self.working_dir,
        }
    }

    /// As [`purlin_core::lockfile_for`], with the state files that a bundle leaves out.
    pub async fn lockfile_for(
        &self,
        store: &dyn Store,
        stage: &StageId,
        goal: Goal,
        start_fresh: bool,
    ) -> Result<Option<Lockfile>, Diagnostic> {
        let caller = self.files.caller();
        let seen = (caller.workplace())
            .map(|place| DiskFiles::with_state_files(caller, &place.terraform_stages));
        let source = Source {
            files: seen.as_ref().unwrap_or(&self.files),
            ..self.source()
        };
        purlin_core::lockfile_for(store, source, stage, goal, start_fresh).await
    }

    pub fn naming(&self) -> Naming {
        match (self.config.stack_name(), self.diagnostics.first_error()) {
            (Some(name), _) if check_name("stack", name).is_ok() => Naming::Named(name.to_owned()),
            (_, Some(error)) => Naming::Unreadable(error.clone()),
            (_, None) => Naming::Unnamed,
        }
    }

    /// Local state says nothing about a stack that lives on another engine.
    pub fn require_local(&self) -> Result<(), Diagnostic> {
        require_local(&self.config)
    }
}

/// A provisioner that could not run would otherwise come to light only once its object exists.
fn provider_faults(config: &Config, caller: &Caller) -> Vec<Diagnostic> {
    let Some(place) = caller.workplace() else {
        return plugins::override_warnings(config, caller);
    };
    let Err(refusal) = place
        .hosting
        .providers
        .require_allowed(&ProviderSource::parse("exec"))
    else {
        return Vec::new();
    };
    let runs_commands = |block| {
        [Occasion::Create, Occasion::Destroy]
            .into_iter()
            .any(|when| config.has_provisioners(block, when))
    };
    let refuse = |block| {
        let mut error = refusal.clone();
        error.summary = format!("{block} has a provisioner, but {}", error.summary);
        error.source = config.locate(block, &Path::default());
        error
    };
    let blocks = config.resources().iter().map(|block| &block.address);
    blocks
        .filter(|block| runs_commands(*block))
        .map(refuse)
        .collect()
}

fn load(
    files: &dyn Files,
    variables: Option<&BTreeMap<String, Value>>,
) -> (Arc<Config>, Diagnostics) {
    let (config, mut diagnostics) = match variables {
        Some(variables) => purlin_lang::load_with_variables(files, variables),
        None => purlin_lang::load(files),
    };
    diagnostics.extend(
        config
            .stack_name()
            .and_then(|name| check_name("stack", name).err()),
    );
    (Arc::new(config), diagnostics)
}

fn require_local(config: &Config) -> Result<(), Diagnostic> {
    if config.engine_url().is_none() {
        return Ok(());
    }
    let summary = "the purlin block sets `engine`, so this stack's state is not here";
    Err(Diagnostic::error("wrong_engine", summary)
        .with_help("Call that engine, or remove the setting to use this folder's state."))
}
