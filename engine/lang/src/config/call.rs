//! A `module` block.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_model::ProviderAddress;

use super::{Config, Keying, Place, Repetition};
use crate::fault::Span;
use crate::syntax::{Access, Attribute, Expr};

pub(crate) struct Call {
    pub name: Arc<str>,
    pub header: Span,
    /// Absent only if that has been reported.
    pub source: Option<Expr>,
    pub version: Option<Expr>,
    pub repetition: Repetition,
    pub depends_on: Vec<Expr>,
    /// The caller's providers, by their names in the called module.
    pub providers: BTreeMap<ProviderAddress, ProviderChoice>,
    /// The values of the module's variables, by name.
    pub arguments: BTreeMap<String, Attribute>,
}

/// A provider as a module names it: `aws`, `aws.west` or `aws.by_region[each.key]`.
pub(crate) struct ProviderChoice {
    pub address: ProviderAddress,
    pub key: Option<Expr>,
    pub span: Span,
}

/// Where the key that picks an instance of a provider is written.
pub(crate) enum ProviderKey {
    /// In the resource's own `provider` argument.
    Own,
    /// In the `providers` of a call around it, under this name.
    Passed(Place, ProviderAddress),
}

impl Config {
    /// The key's expression, and the node that it is written in.
    pub(crate) fn provider_key(&self, resource: Place, key: &ProviderKey) -> (usize, &Expr) {
        let (node, choice) = match key {
            ProviderKey::Own => (resource.node, &self.declaration(resource).provider),
            ProviderKey::Passed(call, name) => (call.node, &self.call(*call).providers[name]),
        };
        (
            node,
            choice
                .key
                .as_ref()
                .expect("a provider key is made only for a choice with one"),
        )
    }
}

impl Call {
    /// The one output that `module.NAME` followed by these accesses reads, if it reads only one.
    pub fn selected_output<'e>(&self, accesses: &'e [Access]) -> Option<&'e str> {
        let within_instance = match (self.repetition.keying(), accesses) {
            (Keying::Single | Keying::Count, [Access::Splat(_, each), ..]) => each,
            (Keying::Single, _) => accesses,
            (_, [Access::Index(_), rest @ ..])
            | (Keying::ForEach, [Access::Attribute(_), rest @ ..]) => rest,
            _ => return None,
        };
        match within_instance.first()? {
            Access::Attribute(name) => Some(&name.text),
            Access::Index(key) => key.as_literal()?.as_str(),
            Access::Splat(..) => None,
        }
    }
}
