//! The number of the stored format, which a store, its backups and its parcels share.

#[cfg(test)]
pub mod specimens;
#[cfg(test)]
mod tests;

use purlin_model::Diagnostic;

/// Any change to what is written raises it, even a new field: an older Purlin would read past that
/// field, and write the record back without it. `docs/stability.md` has the steps.
pub const FORMAT_VERSION: u64 = 1;

pub fn require_known(what: impl std::fmt::Display, format: u64) -> Result<(), Diagnostic> {
    if format <= FORMAT_VERSION {
        return Ok(());
    }
    let summary =
        format!("{what} has format {format}, and this Purlin reads up to format {FORMAT_VERSION}");
    Err(Diagnostic::error("store_format_newer", summary).with_help_to_upgrade())
}
