//! A stage as a flat list of objects, which is how other tools think of state.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::row::{Dependencies, Origin, Row};
use crate::{Address, InstanceId, KnownValue, ProviderSource, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inventory {
    /// In address order.
    pub items: Vec<Item>,
    pub outputs: BTreeMap<String, KnownValue>,
}

/// One object, or one task's result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub address: Address,
    /// Set for an old generation.
    pub old: Option<InstanceId>,
    pub provider: ProviderSource,
    pub schema_version: u64,
    pub value: Value,
    pub tainted: bool,
    pub dependencies: Arc<Dependencies>,
}

impl Item {
    pub fn new(address: &Address, origin: &Origin, value: Value) -> Self {
        Self {
            address: address.clone(),
            old: None,
            provider: origin.provider.source.clone(),
            schema_version: origin.schema_version,
            value,
            tainted: false,
            dependencies: Arc::default(),
        }
    }

    /// The current one first. A create that has no object yet is left out.
    pub fn all_of(address: &Address, row: &Row) -> Vec<Self> {
        if let Row::Task(task) = row {
            return vec![Self::new(address, &task.origin, row.value())];
        }
        let generations = row.generations().enumerate();
        generations
            .filter(|(_, generation)| generation.object().is_some())
            .map(|(age, generation)| Self {
                old: (age > 0).then_some(generation.instance_id),
                tainted: generation.tainted,
                dependencies: generation.declared.dependencies.clone(),
                ..Self::new(address, &generation.origin, generation.value())
            })
            .collect()
    }
}
