//! The failures that any backend can have.

use purlin_model::Diagnostic;
use purlin_model::store::StoreError;

pub fn damaged(detail: impl Into<String>) -> StoreError {
    StoreError::Failed(
        Diagnostic::error("store_damaged", "the state store is damaged")
            .with_detail(detail)
            .with_help("Move the state folder aside, and restore it from a backup."),
    )
}

/// The caller broke the store's contract.
pub fn misuse(summary: impl Into<String>) -> StoreError {
    StoreError::Failed(
        Diagnostic::error("store_misuse", summary)
            .with_help("Nothing was written. This is a bug in Purlin: please report it."),
    )
}
