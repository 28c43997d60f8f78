//! Refuses to take a change of a provider's source for a change of its objects.

use std::collections::BTreeMap;

use purlin_model::{Diagnostic, Diagnostics, Path};

use super::Rows;
use crate::session::{Session, name_some};

/// A fork, another registry or a newly installed plugin may give a name another meaning. Only the
/// user knows whether that provider manages the same objects.
pub(super) fn refuse_changed(session: &Session<'_>, rows: &Rows) -> Result<(), Diagnostics> {
    let config = session.config;
    let mut sources = BTreeMap::new();
    let mut changed = BTreeMap::<_, Vec<_>>::new();
    for (address, row) in rows {
        let (Some(block), Some(current)) =
            (config.resource(&address.resource), row.generations().next())
        else {
            continue;
        };
        let (origin, provider) = (&current.origin, &block.provider);
        let was = &origin.provider.source;
        let now = (sources.entry(provider)).or_insert_with(|| config.provider_source(provider));
        // A `moved` block that changes the type has the new provider convert the object.
        let is_converted = origin.type_name != address.resource.type_name;
        // Pointing a block at another native provider, by name, asks for a replacement.
        let is_rerouted = || {
            origin.provider.address.name != provider.name && was.parts().or(now.parts()).is_none()
        };
        let is_mock = || was.mocked().or(now.mocked()).is_some();
        if was != now && !is_converted && !is_rerouted() && !is_mock() {
            changed.entry((was, now.clone())).or_default().push(address);
        }
    }
    let errors = changed.into_iter().map(|((was, now), addresses)| {
        let summary = format!("the configuration has the provider {now} where the state has {was}");
        let remedy = match was.parts().and(now.parts()) {
            Some(_) => format!("run `purlin state replace-provider {was} {now}`"),
            None => "run `purlin state rm` and import them".to_owned(),
        };
        Diagnostic::error("provider_source_changed", summary)
            .with_detail(format!("This concerns {}.", name_some(&addresses)))
            .with_help(format!(
                "If both manage the same objects, {remedy}. If not, give {was} as the source in \
                 required_providers."
            ))
            .at(config.locate(&addresses[0].resource, &Path::root()))
    });
    Diagnostics::from_iter(errors).into_result()
}
