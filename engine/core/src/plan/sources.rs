//! A changed provider source is an error, never a reason to replace objects.

use std::collections::BTreeMap;

use purlin_model::{Diagnostic, Diagnostics, Path, ProviderSource};

use super::Rows;
use crate::session::Session;

/// Whether it is a Terraform provider from a registry, and not a native or built-in one.
pub(super) fn is_registered(source: &ProviderSource) -> bool {
    source.as_str().contains('/') && source.as_str() != ProviderSource::TERRAFORM
}

pub(super) fn refuse_changed(session: &Session<'_>, rows: &Rows) -> Result<(), Diagnostics> {
    let config = session.config;
    let mut checked = BTreeMap::new();
    for (address, row) in rows {
        // A row that has just moved here may be converted from another provider's type.
        let stayed = row.as_resource().filter(|row| !row.owes_update);
        let stored = stayed.map(|row| &row.current.origin.provider.source);
        if let Some(stored) = stored.filter(|source| is_registered(source)) {
            checked
                .entry((&address.resource, stored))
                .or_insert(address);
        }
    }
    let mut changes = BTreeMap::new();
    for ((block, stored), address) in checked {
        let declared = config.resource(block);
        let declared = declared.map(|block| config.provider_source(&block.provider));
        if let Some(declared) = declared.filter(|now| now != stored && is_registered(now)) {
            changes.entry((stored, declared)).or_insert(address);
        }
    }
    let errors = changes.into_iter().map(|((stored, declared), address)| {
        let summary =
            format!("{address} belongs to provider {stored}, but its block now has {declared}");
        Diagnostic::error("provider_source_changed", summary)
            .with_help(format!(
                "If the new provider manages the same objects, run \
                 `purlin state replace-provider {stored} {declared}`. Otherwise restore the source."
            ))
            .at(config.locate(&address.resource, &Path::root()))
    });
    Diagnostics::from_iter(errors).into_result()
}
