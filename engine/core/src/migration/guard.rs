//! Stops a first plan from creating everything again, where the folder shows that it has state
//! which this store lacks.

use std::io;

use purlin_lang::Files;
use purlin_model::plan::{Edit, Goal};
use purlin_model::store::{Store, StoreResult};
use purlin_model::{Diagnostic, SourceSpan, StageId, imported_stages};

use super::lineage;
use crate::statefile::StateFile;
use crate::{Lockfile, Source};

const STATE_FILE: &str = "terraform.tfstate";
const WORKSPACES: &str = "terraform.tfstate.d";
const DEFAULT_STAGE: &str = "default";
const AFRESH: &str = "To start with no state on purpose, plan or apply with -start-fresh.";

/// The lockfile that a run is to use. That is the way back to the objects of a state that is missing,
/// so only a run without one is stopped by signs of such a state.
pub async fn lockfile_for(
    store: &dyn Store,
    source: Source<'_>,
    stage: &StageId,
    goal: Goal,
    start_fresh: bool,
) -> Result<Option<Lockfile>, Diagnostic> {
    lineage::refuse_retired(store, stage).await?;
    let lockfile = match goal.applies_configuration() || goal == Goal::Destroy {
        true => Lockfile::load(source.files, stage)?,
        false => None,
    };
    if lockfile.is_none() && !start_fresh {
        refuse_overlooked_state(store, source.files, stage, || source.config.backend()).await?;
    }
    Ok(lockfile)
}

/// Says nothing once the stage has state. Until then, a sign of any stage's missing state counts,
/// since the wrong stage may be selected. Commands that only read ask too, so that no script takes
/// the stage for an empty one.
pub async fn refuse_overlooked_state(
    store: &dyn Store,
    files: &dyn Files,
    stage: &StageId,
    backend: impl FnOnce() -> Option<SourceSpan>,
) -> Result<(), Diagnostic> {
    if has_state(store, stage).await? {
        return Ok(());
    }
    // Whoever imported has moved on from any state file that is still here.
    for name in own_first(imported(files)?, stage) {
        if lacks(store, stage, &name).await? {
            return Err(state_elsewhere(&name));
        }
    }
    let workspaces = files.entries(WORKSPACES).unwrap_or_default();
    let workspaces = workspaces.into_iter().map(|(name, _)| name);
    for name in own_first(workspaces.chain([DEFAULT_STAGE.to_owned()]), stage) {
        let (path, flag) = match name.as_str() {
            DEFAULT_STAGE => (STATE_FILE.to_owned(), String::new()),
            _ => (
                format!("{WORKSPACES}/{name}/{STATE_FILE}"),
                format!(" -stage={name}"),
            ),
        };
        if lacks(store, stage, &name).await? && may_hold_resources(files, &path) {
            let sign = format!("this folder has {path}");
            return Err(not_imported(
                stage,
                &sign,
                &format!("purlin state import{flag} {path}"),
            ));
        }
    }
    let Some(block) = backend() else {
        return Ok(());
    };
    let sign = "the configuration says where Terraform keeps its own";
    let command = lineage::pull_command(&stage.stage, "");
    Err(not_imported(stage, sign, &command).at(block))
}

/// A stage that was destroyed has state. One whose only import never landed has none.
async fn has_state(store: &dyn Store, stage: &StageId) -> StoreResult<bool> {
    if store.stages().await?.contains(stage) || lineage::imported(store, stage).await?.is_some() {
        return Ok(true);
    }
    let history = store.history(stage).await?;
    Ok((history.iter()).any(|entry| entry.run.goal != Goal::Edit(Edit::Import)))
}

async fn lacks(store: &dyn Store, beside: &StageId, name: &str) -> StoreResult<bool> {
    Ok(!has_state(store, &StageId::new(&beside.stack, name)).await?)
}

fn own_first(names: impl IntoIterator<Item = String>, stage: &StageId) -> Vec<String> {
    let mut names = Vec::from_iter(names);
    names.sort_by_cached_key(|name| (*name != stage.stage, name.clone()));
    names
}

fn is_absent(error: &io::Error) -> bool {
    use io::ErrorKind::{NotADirectory, NotFound};
    matches!(error.kind(), NotFound | NotADirectory)
}

fn imported(files: &dyn Files) -> Result<Vec<String>, Diagnostic> {
    let text = match files.read(imported_stages::FILE) {
        Ok(bytes) => purlin_lang::decode_text(&bytes).map_err(str::to_owned),
        Err(error) if is_absent(&error) => return Ok(Vec::new()),
        Err(error) => Err(error.to_string()),
    };
    let text = text.map_err(|cause| {
        let summary = format!("cannot read {}: {cause}", imported_stages::FILE);
        Diagnostic::error("state_elsewhere", summary).with_help(format!(
            "It lists the stages that have state. Restore it. {AFRESH}"
        ))
    })?;
    Ok(imported_stages::names(&text).map(str::to_owned).collect())
}

/// So may a file that cannot be read. Moving to a backend leaves an empty file behind.
fn may_hold_resources(files: &dyn Files, path: &str) -> bool {
    match files.read(path) {
        Ok(bytes) if bytes.trim_ascii().is_empty() => false,
        Ok(bytes) => StateFile::read(&bytes).map_or(true, |file| {
            file.managed().any(|block| !block.instances.is_empty())
        }),
        Err(error) => !is_absent(&error),
    }
}

fn not_imported(stage: &StageId, sign: &str, command: &str) -> Diagnostic {
    let summary = format!(
        "Purlin has no state for stage {:?}, but {sign}",
        stage.stage
    );
    Diagnostic::error("state_not_imported", summary)
        .with_detail("Purlin does not read that state, so it would create everything again.")
        .with_help(format!("To bring it in, run `{command}`.\n{AFRESH}"))
}

fn state_elsewhere(name: &str) -> Diagnostic {
    let file = imported_stages::FILE;
    let summary =
        format!("{file} says that stage {name:?} was imported, but its state is not here");
    Diagnostic::error("state_elsewhere", summary)
        .with_detail("This may be a fresh checkout. A plan here would create everything again.")
        .with_help(format!(
            "Set PURLIN_DATA_DIR to the folder that has the state, or run `purlin state export` \
             there and `purlin state import` here.\n{AFRESH}"
        ))
}
