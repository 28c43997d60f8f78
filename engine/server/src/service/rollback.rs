//! Finds and loads the earlier configuration that a rollback plans.

use purlin_lang::VariableArgument;
use purlin_model::hosting::Phase;
use purlin_model::plan::Goal;
use purlin_model::store::{PlanFiles, Store, StoredPlan};
use purlin_model::{Diagnostic, StageId};

use super::configuration::Configuration;
use super::planning::Loaded;
use super::queries;
use super::runs::Run;
use crate::wire::request::{self, Scope};

/// Where a rollback's files say which version it goes back to. No real file has a NUL in its name.
const VERSION_NOTE: &str = "\0rollback/version";

pub fn note_version(files: &mut PlanFiles, version: u64) {
    files.insert(
        VERSION_NOTE.to_owned(),
        version.to_string().as_bytes().into(),
    );
}

/// 0 for any plan but a rollback.
pub fn version_of(stored: &StoredPlan) -> u64 {
    let note = stored.files.get(VERSION_NOTE);
    let version = note.and_then(|note| str::from_utf8(note).ok()?.parse().ok());
    version.unwrap_or_default()
}

/// Also moves `scope` among the files of that version.
pub async fn load(
    run: &Run,
    scope: &mut Scope,
    phase: Option<Phase>,
    version: u64,
    variables: Vec<VariableArgument>,
) -> Result<Loaded, Diagnostic> {
    let state = run.engine.state()?;
    let stage = queries::stage(state, scope).await?;
    let earlier = plan_of_version(&*state.store, &stage, version).await?;
    let today = Configuration::from_disk(&scope.caller);
    scope.caller = run.enter_earlier(&earlier, &scope.caller, phase).await?;

    let inputs = request::inputs(variables, &scope.caller)?;
    let mut configuration = Configuration::from_plan(&scope.caller, &earlier);
    let (variables, found) = configuration.variables_of(&earlier.plan, &inputs);
    configuration.diagnostics.extend(found);
    Ok(Loaded {
        configuration,
        variables,
        today: Some(today),
    })
}

async fn plan_of_version(
    store: &dyn Store,
    stage: &StageId,
    version: u64,
) -> Result<StoredPlan, Diagnostic> {
    let see_history = "`purlin history` lists the versions.";
    let history = store.history(stage).await?;
    let Some(entry) = history.iter().find(|entry| entry.version == version) else {
        let summary = format!("stage {:?} has no version {version}", stage.stage);
        return Err(Diagnostic::error("unknown_version", summary).with_help(see_history));
    };
    let refusal = match (entry.run.goal, store.plan(entry.run.plan).await?) {
        (goal, Some(stored)) if goal.applies_configuration() => return Ok(stored),
        (Goal::Destroy, _) => "was a destroy, which applied no configuration",
        (Goal::Repair, _) => "was a repair, which applied no configuration",
        (Goal::Invoke, _) => "called an action, and applied no configuration",
        (Goal::Refresh, _) => "was a refresh, which changed no object",
        (Goal::Edit(_), _) => "was an edit of the state, which applied no configuration",
        _ => "no longer has its plan",
    };
    Err(
        Diagnostic::error("invalid_rollback", format!("version {version} {refusal}"))
            .with_help(format!("Choose another version. {see_history}")),
    )
}
