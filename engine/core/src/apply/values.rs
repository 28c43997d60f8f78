//! Evaluates the configuration again during apply, now with real values.

use std::collections::BTreeSet;

use purlin_model::plan::{Entry, Work};
use purlin_model::{Address, Diagnostic, Diagnostics, Path, Value};

use super::Run;
use crate::blocks::Block;
use crate::hooks::Prepared;
use crate::session::{Target, broken_promise};
use crate::wanted::Wanted;

pub(super) fn plan_changed(address: &Address, what: impl std::fmt::Display) -> Diagnostic {
    let summary = format!("{address} no longer matches the plan: {what}");
    Diagnostic::error("plan_changed", summary).with_help("It was left as it is. Make a new plan.")
}

/// An action may be called only if the plan lists it, since policy has judged no other.
pub(super) fn hold_to_plan(entry: &Entry, action: &Prepared) -> Result<(), Diagnostic> {
    let now = &action.invocation;
    let mut listed = entry.invocations().iter();
    let planned = listed.find(|planned| planned.name == now.name && planned.writes == now.writes);
    let unknown = action.inputs.unknown_paths().into_iter().next();
    let what = match planned.map(|planned| broken_promise(&planned.inputs, &now.inputs)) {
        None => format!("it has no call of {}", now.name),
        Some(Some(path)) => format!("{path} of {} has another value", now.name),
        Some(None) => match unknown {
            Some(path) => format!("{path} of {} is still unknown", now.name),
            None => return Ok(()),
        },
    };
    Err(plan_changed(&entry.address, what))
}

impl<'a> Run<'a> {
    pub(super) async fn action_target(
        &self,
        address: &Address,
        action: &Prepared,
    ) -> Result<Target, Diagnostics> {
        let unknown = || plan_changed(address, "its provider's configuration is unknown");
        Ok((action.target(self.session, address).await?).ok_or_else(unknown)?)
    }

    pub(super) fn entries_of(&self, block: &Block<'_>) -> &'a [Entry] {
        self.entries.get(block.address()).copied().unwrap_or(&[])
    }

    pub(super) fn entry(&self, address: &Address) -> Option<&'a Entry> {
        Entry::find(self.entries.get(&address.resource)?, address)
    }

    pub(super) fn block_of(&self, entry: &Entry) -> Result<&'a Block<'a>, Diagnostic> {
        let block = self.blocks.get(&entry.address.resource);
        block.ok_or_else(|| plan_changed(&entry.address, "its block is gone"))
    }

    pub(super) async fn declared_target(&self, entry: &Entry) -> Result<Target, Diagnostics> {
        let block = self.block_of(entry)?;
        let unknown = || plan_changed(&entry.address, "its provider's configuration is unknown");
        let provider = self
            .session
            .evaluation
            .provider_of(&entry.address)?
            .ok_or_else(unknown)?;
        let target = self
            .session
            .declared_target(&provider, &block.schema, entry.origin.mode)
            .await?;
        Ok(target.ok_or_else(unknown)?)
    }

    /// Expands a block, and shows dependents the instances that need no call.
    pub(super) fn expand(&self, block: &Block<'_>) -> Result<(), Diagnostics> {
        let mut awaited: BTreeSet<&Address> = (self.entries_of(block).iter())
            .filter(|entry| entry.needs_inputs())
            .map(|entry| &entry.address)
            .collect();
        let instances = self.session.evaluation.expand_partly(block.address())?;
        for address in &instances.known {
            if !awaited.remove(address) {
                self.publish(address);
            }
        }
        match awaited.first() {
            Some(address) => Err(plan_changed(address, "it is no longer declared").into()),
            None => Ok(()),
        }
    }

    /// Shows dependents an instance as it now stands.
    pub(super) fn publish(&self, address: &Address) {
        let value = match self.entry(address).map(|entry| &entry.work) {
            // It may have been read again, for a provider.
            Some(Work::Known(_)) if self.session.evaluation.published(address).is_some() => None,
            Some(Work::Known(value)) => Some(value.clone()),
            _ => self
                .ledger
                .inspect(|rows| rows.get(address)?.finished_value()),
        };
        if let Some(value) = value {
            self.session.publish(address, value);
        }
    }

    /// A host gets the commit that was planned, or else the one that it has.
    pub(super) fn evaluate(&self, entry: &Entry) -> Result<Wanted, Diagnostics> {
        let block = self.block_of(entry)?;
        let mut wanted = Wanted::evaluate(self.session, block, &entry.address)?;
        let traits = &block.schema.traits;
        if traits.host.is_some() {
            let pinned = match entry.write() {
                Some(write) => write.inputs.clone(),
                None => self.resource_row(entry)?.current.declared.inputs.into(),
            };
            wanted.inputs = crate::hosts::pin(
                self.session,
                traits,
                &block.dependencies,
                wanted.inputs,
                &pinned,
            );
        }
        Ok(wanted)
    }

    /// Evaluates an instance, which must now be wholly known and as far as it was planned, the same.
    pub(super) fn resolve(
        &self,
        entry: &Entry,
        planned: Option<&Value>,
    ) -> Result<Wanted, Diagnostics> {
        let (block, address) = (self.block_of(entry)?, &entry.address);
        let wanted = self.evaluate(entry)?;
        let refuse = |path: Path, what: &str| {
            let error = plan_changed(address, format_args!("{path} {what}")).with_path(path);
            Err(self.session.blame(address, error).into())
        };
        if !wanted.is_known() {
            let unknown = wanted.inputs.unknown_paths().into_iter().next();
            return refuse(
                unknown.unwrap_or(Path::attribute("a binding")),
                "is still unknown",
            );
        }
        let storable = block.schema.schema.without_write_only(&wanted.inputs);
        match planned.and_then(|planned| broken_promise(planned, &storable)) {
            Some(path) => refuse(path, "has another value"),
            None => Ok(wanted),
        }
    }
}
