//! The lineage and serial by which `state push` judges whether a file may replace another.

use purlin_model::plan::{Edit, Goal, Lineage};
use purlin_model::store::{HistoryEntry, Store, StoreError, StoreResult};
use purlin_model::{Diagnostic, StageId};

fn setting_name(stage: &StageId) -> String {
    format!("import of {}/{}", stage.stack, stage.stage)
}

/// A setting that is not empty while the stage's objects are another tool's.
fn retirement(stage: &StageId) -> String {
    format!("retirement of {}/{}", stage.stack, stage.stage)
}

/// The settings that record an import.
pub(crate) fn settings_for(stage: &StageId, lineage: &Lineage) -> [(String, String); 2] {
    let text = serde_json::to_string(lineage).expect("a lineage always encodes");
    [
        (setting_name(stage), text),
        (retirement(stage), String::new()),
    ]
}

pub(super) async fn retire(store: &dyn Store, stage: &StageId) -> StoreResult<()> {
    store.put_setting(&retirement(stage), "exported").await
}

async fn is_retired(store: &dyn Store, stage: &StageId) -> StoreResult<bool> {
    let setting = store.settings().await?.remove(&retirement(stage));
    Ok(setting.is_some_and(|text| !text.is_empty()))
}

/// Its rows know nothing of what the other tool has done since.
pub(crate) async fn refuse_retired(store: &dyn Store, stage: &StageId) -> Result<(), Diagnostic> {
    if !is_retired(store, stage).await? {
        return Ok(());
    }
    let summary = format!(
        "stage {:?} was handed to another tool by `state export -retire`",
        stage.stage
    );
    Err(
        Diagnostic::error("stage_retired", summary).with_help(format!(
            "Use that tool. To come back, run `{}`.",
            pull_command(&stage.stage, " -force")
        )),
    )
}

/// Names the workspace on both sides, since each tool has a selection of its own.
pub(super) fn pull_command(name: &str, flags: &str) -> String {
    format!("TF_WORKSPACE={name} tofu state pull | purlin state import{flags} -stage={name} -")
}

pub(super) async fn imported(store: &dyn Store, stage: &StageId) -> StoreResult<Option<Lineage>> {
    let setting = store.settings().await?.remove(&setting_name(stage));
    setting.map(|text| decode(&text, stage)).transpose()
}

/// An import that is passed over could be made a second time.
fn decode(text: &str, stage: &StageId) -> StoreResult<Lineage> {
    serde_json::from_str(text)
        .map_err(|_| StoreError::unreadable(format!("the import into {stage}")))
}

/// The stages that keep the state of this lineage: they imported it, or it is their export.
pub(crate) async fn keepers(store: &dyn Store, id: &str) -> StoreResult<Vec<StageId>> {
    let mut keepers = Vec::new();
    for stage in store.stages().await? {
        if let Some(first) = store.history(&stage).await?.last()
            && exported(store, first).await?.id == id
            && !is_retired(store, &stage).await?
        {
            keepers.push(stage);
        }
    }
    Ok(keepers)
}

/// Two stages with one state's objects would each delete the other's.
pub(crate) async fn refuse_second_import(
    store: &dyn Store,
    stage: &StageId,
    lineage: &Lineage,
) -> Result<(), Diagnostic> {
    let keepers = keepers(store, &lineage.id).await?;
    let Some(other) = keepers.iter().find(|other| *other != stage) else {
        return Ok(());
    };
    let summary = format!(
        "this is the state of {other}, and not of stage {:?}",
        stage.stage
    );
    Err(
        Diagnostic::error("already_imported", summary).with_help(format!(
            "Name the workspace on both sides: `{}`. If the two share a lineage and no object, add \
         -shared-lineage.",
            pull_command(&stage.stage, "")
        )),
    )
}

/// Whether the stage knows more than this file: it came from a later one, or has changed since.
pub(crate) async fn is_outdated(
    store: &dyn Store,
    stage: &StageId,
    file: &Lineage,
) -> StoreResult<bool> {
    let Some(known) = imported(store, stage).await?.filter(|it| it.id == file.id) else {
        return Ok(false);
    };
    let history = store.history(stage).await?;
    let has_changed = (history.first()).is_some_and(|it| it.run.goal != Goal::Edit(Edit::Import));
    Ok(file.serial < known.serial || (file.serial == known.serial && has_changed))
}

/// What an export says, given the stage's first run.
///
/// The serial is one past the imported one, however often it is exported. A push is then refused if
/// the other tool has written since, where a higher one would have it forget what that tool made.
pub(super) async fn exported(store: &dyn Store, first: &HistoryEntry) -> StoreResult<Lineage> {
    let mut lineage = imported(store, &first.run.stage).await?.unwrap_or_default();
    if lineage.id.is_empty() {
        lineage.id = first.run.id.to_string();
    }
    lineage.serial = lineage.serial.saturating_add(1);
    Ok(lineage)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_cannot_be_read_is_not_taken_for_no_import() {
        let stage = StageId::new("stack", "stage");
        let [(_, text), _] = settings_for(&stage, &Lineage::default());
        assert_eq!(text, r#"{"id":"","serial":0,"from_opentofu":false}"#);
        assert_eq!(decode(&text, &stage), Ok(Lineage::default()));
        let error = Diagnostic::from(decode("{}", &stage).unwrap_err());
        assert_eq!(error.code, "store_damaged");
    }
}
