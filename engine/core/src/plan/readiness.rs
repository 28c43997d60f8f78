//! What must be in place before a plan's first call about any resource.

use std::collections::BTreeSet;

use purlin_model::access::Role;
use purlin_model::plan::Goal;
use purlin_model::{Diagnostic, Diagnostics};

use super::Rows;
use super::moves::Renames;
use super::selection::Selection;
use crate::PlanOptions;
use crate::blocks::Blocks;
use crate::session::{Credentials, Session, name_some};

/// The rows of a module that is missing would look like orphans.
pub(super) fn refuse_unloaded_module(session: &Session<'_>) -> Result<(), Diagnostic> {
    let Some(module) = session.config.unloaded_module() else {
        return Ok(());
    };
    let summary = format!("{module} could not be loaded");
    Err(Diagnostic::error("module_not_loaded", summary).with_help("`purlin validate` says why."))
}

/// A truncated file or a wrong folder must not read as "delete everything".
pub(super) fn refuse_empty_configuration(
    session: &Session<'_>,
    options: &PlanOptions,
    rows: &Rows,
) -> Result<(), Diagnostic> {
    if !(options.evaluates_outputs() && session.config.is_empty()) || rows.is_empty() {
        return Ok(());
    }
    let summary = "the configuration is empty, but the stage is not";
    Err(Diagnostic::error("no_configuration", summary)
        .with_help("Restore the configuration. To delete everything, run `purlin destroy`."))
}

/// A mistyped stage would otherwise look like one that has lost everything.
pub(super) async fn note_new_stage(
    session: &Session<'_>,
    options: &PlanOptions,
    rows: &Rows,
) -> Result<(), Diagnostics> {
    let (context, stage) = (session.context, session.stage);
    if !(rows.is_empty() && options.converges()) {
        return Ok(());
    }
    let mut others = context.store.stages().await?;
    others
        .retain(|other| other.stack == stage.stack && context.actor.may(Role::Viewer, Some(other)));
    if !others.is_empty() && context.store.history(stage).await?.is_empty() {
        let summary = format!(
            "stage {:?} is new, so everything is to be created",
            stage.stage
        );
        let names = name_some(others.iter().map(|other| &other.stage));
        let help = format!("If that is not meant, check its name. The stack has {names}.");
        session.report(Diagnostic::warning("new_stage", summary).with_help(help));
    }
    Ok(())
}

/// Every stored object needs its provider, even one that this plan would leave alone.
pub(super) async fn require_providers(
    session: &Session<'_>,
    rows: &Rows,
) -> Result<(), Diagnostics> {
    let mut checked = BTreeSet::new();
    let mut errors = Diagnostics::new();
    for (address, row) in rows {
        for origin in row.generations().map(|generation| &generation.origin) {
            if checked.insert((&origin.provider.source, &origin.type_name, origin.mode)) {
                match session.stored_schema(address, origin).await {
                    Ok(schema) => session.directory.watch(&schema.traits),
                    Err(found) => errors.extend(found),
                }
            }
        }
    }
    errors.into_result()
}

/// A provider that is configured from resources, or has `for_each`, cannot be asked yet.
/// It is asked on first use.
pub(super) async fn require_credentials(
    session: &Session<'_>,
    blocks: &Blocks<'_>,
    options: &PlanOptions,
    selection: &Selection,
    renames: &Renames,
    rows: &Rows,
) -> Result<(), Diagnostics> {
    let providers = session.config.providers().iter();
    let later: BTreeSet<_> = (providers.filter(|p| {
        !p.dependencies.is_empty() || !session.evaluation.declares_provider(&p.address)
    }))
    .map(|provider| &provider.address)
    .collect();
    let mut credentials = Credentials::default();
    for block in blocks.iter() {
        let provider = &block.config.provider;
        if options.converges()
            && selection.touches(block.address())
            && !later.contains(provider)
            && let Some(target) =
                (session.declared_target(provider, &block.schema, options.mode_of(block))).await?
        {
            credentials.need(&target, &block.address().instance(None));
        }
    }
    for (address, row) in rows.iter().filter(|(a, _)| selection.covers(a)) {
        // A declared current generation is reached through its block, which is checked above.
        let declared = options.converges() && blocks.get(&address.resource).is_some();
        let retained = match renames.removal_destroys(session.config, address) {
            Some(destroys) => !destroys,
            None => row.generations().take(1).any(|g| g.protection.retain),
        };
        let is_looked_at = matches!(options.goal, Goal::Repair | Goal::Refresh);
        if (retained && !is_looked_at) || options.goal == Goal::Invoke {
            continue;
        }
        for generation in row.generations().skip(usize::from(declared)) {
            if !later.contains(&generation.origin.provider.address.with_key(None)) {
                let target = session.stored_target(address, &generation.origin).await?;
                credentials.need(&target, address);
            }
        }
    }
    Ok(credentials.demand()?)
}
