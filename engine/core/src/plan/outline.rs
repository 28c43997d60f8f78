//! Which instances are declared, as far as can be told before any resource has a value.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use purlin_lang::{Config, Evaluation, Expansion, Keying, Surroundings};
use purlin_model::{Address, InstanceKey, ResourceAddress, Value};

use crate::Source;

pub(super) struct Outline<'a> {
    config: &'a Config,
    evaluation: Evaluation<'a>,
    expanded: RefCell<BTreeMap<ResourceAddress, Option<Rc<BTreeSet<Address>>>>>,
}

impl<'a> Outline<'a> {
    pub fn new(
        source: Source<'a>,
        variables: &'a BTreeMap<String, Value>,
        surroundings: &'a Surroundings,
    ) -> Self {
        Self {
            config: source.config,
            evaluation: Evaluation::new(source.config, source.files, variables, surroundings),
            expanded: RefCell::default(),
        }
    }

    /// `None` if the block's instances depend on other resources.
    pub fn instances(&self, block: &ResourceAddress) -> Option<Rc<BTreeSet<Address>>> {
        let expand = || match self.evaluation.expand(block) {
            Ok(Expansion::Known(instances)) => Some(Rc::new(instances.into_iter().collect())),
            // The walk reports any error, where it has all the values.
            Ok(Expansion::Unknown) | Err(_) => None,
        };
        let mut expanded = self.expanded.borrow_mut();
        expanded.entry(block.clone()).or_insert_with(expand).clone()
    }

    /// `None` if it cannot be told yet.
    pub fn declares(&self, address: &Address) -> Option<bool> {
        let block = self.config.resource(&address.resource);
        match (block.map(|block| block.keying()), &address.key) {
            (Some(Keying::Single), None) => Some(true),
            (Some(Keying::Count), Some(InstanceKey::Index(_)))
            | (Some(Keying::ForEach), Some(InstanceKey::Key(_))) => {
                Some(self.instances(&address.resource)?.contains(address))
            }
            _ => Some(false),
        }
    }
}
