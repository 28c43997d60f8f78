//! The lineage and serial by which `state push` judges whether a file may replace another.

use std::collections::BTreeMap;

use purlin_model::object::Identity;
use purlin_model::plan::{Edit, Goal, Lineage};
use purlin_model::store::{HistoryEntry, Holder, Store, StoreError, StoreResult};
use purlin_model::{Diagnostic, StageId};

type Settings = BTreeMap<String, String>;

fn setting_name(stage: &StageId) -> String {
    format!("import of {}/{}", stage.stack, stage.stage)
}

/// A setting that is the lineage of the stage's export while its objects are another tool's, and
/// otherwise empty.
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

pub(super) async fn retire(store: &dyn Store, stage: &StageId, lineage: &str) -> StoreResult<()> {
    store.put_setting(&retirement(stage), lineage).await
}

fn is_retired(settings: &Settings, stage: &StageId) -> bool {
    (settings.get(&retirement(stage))).is_some_and(|text| !text.is_empty())
}

/// The rows that hold an object, apart from those of a retired stage whose state `stage` has taken
/// over. Any other retired stage still speaks for the tool that it was handed to.
pub(crate) async fn holders(
    store: &dyn Store,
    stage: &StageId,
    identity: &Identity,
) -> StoreResult<Vec<Holder>> {
    let mut holders = store.holders(identity).await?;
    if holders.iter().any(|holder| holder.stage != *stage) {
        let settings = store.settings().await?;
        if let Some(own) = imported_in(&settings, stage)?.filter(|own| !own.id.is_empty()) {
            holders.retain(|holder| settings.get(&retirement(&holder.stage)) != Some(&own.id));
        }
    }
    Ok(holders)
}

/// Its rows know nothing of what the other tool has done since.
pub(crate) async fn refuse_retired(store: &dyn Store, stage: &StageId) -> Result<(), Diagnostic> {
    if !is_retired(&store.settings().await?, stage) {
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
    imported_in(&store.settings().await?, stage)
}

fn imported_in(settings: &Settings, stage: &StageId) -> StoreResult<Option<Lineage>> {
    let setting = settings.get(&setting_name(stage));
    setting.map(|text| decode(text, stage)).transpose()
}

/// An import that is passed over could be made a second time.
fn decode(text: &str, stage: &StageId) -> StoreResult<Lineage> {
    serde_json::from_str(text)
        .map_err(|_| StoreError::unreadable(format!("the import into {stage}")))
}

/// The stages that keep the state of this lineage: they imported it, or it is their export.
async fn keepers(store: &dyn Store, id: &str) -> StoreResult<Vec<StageId>> {
    let (settings, mut keepers) = (store.settings().await?, Vec::new());
    for stage in store.stages().await? {
        let own = match imported_in(&settings, &stage)? {
            _ if is_retired(&settings, &stage) => continue,
            Some(imported) if !imported.id.is_empty() => Some(imported.id),
            _ => store.history(&stage).await?.last().map(own_lineage),
        };
        keepers.extend((own.as_deref() == Some(id)).then_some(stage));
    }
    Ok(keepers)
}

/// Whether a stage that is not retired has imported the state of this lineage.
pub(crate) async fn is_imported(store: &dyn Store, id: &str) -> StoreResult<bool> {
    let settings = store.settings().await?;
    for stage in store.stages().await? {
        if !is_retired(&settings, &stage)
            && imported_in(&settings, &stage)?.is_some_and(|it| !id.is_empty() && it.id == id)
        {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Of a stage that was never imported, given its first run.
fn own_lineage(first: &HistoryEntry) -> String {
    first.run.id.to_string()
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
         -allow-same-lineage.",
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
        lineage.id = own_lineage(first);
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
