//! The lineage and serial by which `state push` judges whether a file may replace another.

use purlin_model::plan::Lineage;
use purlin_model::store::{HistoryEntry, Store, StoreError, StoreResult};
use purlin_model::{Diagnostic, StageId};

fn setting_name(stage: &StageId) -> String {
    format!("import of {}/{}", stage.stack, stage.stage)
}

/// The setting that records an import.
pub(crate) fn setting_for(stage: &StageId, lineage: &Lineage) -> (String, String) {
    let text = serde_json::to_string(lineage).expect("a lineage always encodes");
    (setting_name(stage), text)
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

/// Two stages with one state's objects would each delete the other's.
pub(crate) async fn refuse_second_import(
    store: &dyn Store,
    stage: &StageId,
    lineage: &Lineage,
) -> Result<(), Diagnostic> {
    for other in store.stages().await?.iter().filter(|other| *other != stage) {
        let theirs = imported(store, other).await?;
        if !lineage.id.is_empty() && theirs.is_some_and(|theirs| theirs.id == lineage.id) {
            let summary = format!("this state is already in stage {:?}", other.stage);
            return Err(Diagnostic::error("already_imported", summary).with_help(
                "Set TF_WORKSPACE for `tofu state pull`. If the two share a lineage and no \
                 object, add -force.",
            ));
        }
    }
    Ok(())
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
        let (_, text) = setting_for(&stage, &Lineage::default());
        assert_eq!(text, r#"{"id":"","serial":0,"from_opentofu":false}"#);
        assert_eq!(decode(&text, &stage), Ok(Lineage::default()));
        let error = Diagnostic::from(decode("{}", &stage).unwrap_err());
        assert_eq!(error.code, "store_damaged");
    }
}
