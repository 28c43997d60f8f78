//! The lineage and serial by which `state push` judges whether a file may replace another.

use purlin_model::StageId;
use purlin_model::plan::Lineage;
use purlin_model::store::{HistoryEntry, Store, StoreResult};
use serde::{Deserialize, Serialize};

/// Each setting's name is one of these and `STACK/STAGE`. Its value is JSON.
const IMPORTED: &str = "import of ";
const EXPORTED: &str = "export of ";

#[derive(Serialize, Deserialize)]
struct LastExport {
    lineage: Lineage,
    /// The stage's newest history version then.
    version: u64,
}

fn name(kind: &str, stage: &StageId) -> String {
    format!("{kind}{}/{}", stage.stack, stage.stage)
}

fn text(record: &impl Serialize) -> String {
    serde_json::to_string(record).expect("a lineage always encodes")
}

/// The setting that records an import.
pub(crate) fn setting_for(stage: &StageId, lineage: &Lineage) -> (String, String) {
    (name(IMPORTED, stage), text(lineage))
}

async fn read<T: serde::de::DeserializeOwned>(
    store: &dyn Store,
    kind: &str,
    stage: &StageId,
) -> StoreResult<Option<T>> {
    let setting = store.settings().await?.remove(&name(kind, stage));
    Ok(setting.and_then(|text| serde_json::from_str(&text).ok()))
}

pub(super) async fn imported(store: &dyn Store, stage: &StageId) -> StoreResult<Option<Lineage>> {
    read(store, IMPORTED, stage).await
}

/// Takes the serial for an export, given the stage's first and last runs.
///
/// It rises as little as it can. A push is then refused if the other tool has written since,
/// where a generous serial would have it forget whatever that tool made.
pub(super) async fn next(
    store: &dyn Store,
    first: &HistoryEntry,
    last: &HistoryEntry,
) -> StoreResult<Lineage> {
    let stage = &last.run.stage;
    let mut lineage = imported(store, stage).await?.unwrap_or_default();
    if lineage.id.is_empty() {
        lineage.id = first.run.id.to_string();
    }
    let earlier = read::<LastExport>(store, EXPORTED, stage).await?;
    lineage.serial = match earlier {
        Some(earlier)
            if earlier.lineage.id == lineage.id && earlier.lineage.serial > lineage.serial =>
        {
            // Pushing the earlier export may have raised its serial by two.
            let step = if earlier.version == last.version {
                0
            } else {
                3
            };
            earlier.lineage.serial.saturating_add(step)
        }
        _ => lineage.serial.saturating_add(1),
    };
    let record = LastExport {
        lineage,
        version: last.version,
    };
    (store.put_setting(&name(EXPORTED, stage), &text(&record))).await?;
    Ok(record.lineage)
}
