//! Which instances are declared, as far as can be told before any resource has a value.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use purlin_lang::{Evaluation, PartialExpansion, ProviderFunctions, Surroundings};
use purlin_model::{Address, ModulePath, ResourceAddress, Value};

use crate::Source;

pub(super) struct Outline<'a> {
    evaluation: Evaluation<'a>,
    /// Instances that an earlier pass of this plan found not to be declared.
    pub ruled_out: BTreeSet<Address>,
}

impl<'a> Outline<'a> {
    pub fn new(
        source: Source<'a>,
        variables: &'a BTreeMap<String, Value>,
        surroundings: &'a Surroundings,
        functions: Rc<dyn ProviderFunctions>,
    ) -> Self {
        Self {
            evaluation: Evaluation::new(source.config, source.files, variables, surroundings)
                .with_functions(functions),
            ruled_out: BTreeSet::new(),
        }
    }

    pub fn instances(&self, block: &ResourceAddress) -> PartialExpansion {
        // The walk reports any error, where it has all the values.
        self.evaluation
            .expand_partly(block)
            .unwrap_or_else(|_| PartialExpansion {
                unknown_under: vec![ModulePath::root()],
                ..PartialExpansion::default()
            })
    }

    /// `None` if it cannot be told yet.
    pub fn declares(&self, address: &Address) -> Option<bool> {
        if self.ruled_out.contains(address) {
            return Some(false);
        }
        self.evaluation.declares(address)
    }
}
