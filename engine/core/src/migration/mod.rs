//! Moving a stage in from Terraform's state, and back out. `plan/state_import.rs` plans the import.

mod export;
mod guard;
mod lineage;
pub(crate) mod objects;
pub(crate) mod providers;

pub use self::export::{Export, ExportOptions, Reader, export};
pub use self::guard::{lockfile_for, refuse_overlooked_state};
pub(crate) use self::lineage::{
    holders, is_imported, is_outdated, refuse_retired, refuse_second_import, settings_for,
};
pub(crate) use providers::only_provider;
