//! What two tools' `show -json` must agree on: addresses, actions, known values and unknowns.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

/// Each resource and output, by its address.
pub struct Outline(BTreeMap<String, Planned>);

struct Planned {
    actions: Value,
    /// Each leaf of the planned value, by its path.
    leaves: BTreeMap<String, Value>,
}

impl Outline {
    pub fn of(plan: &Value) -> Self {
        let resources = plan["resource_changes"].as_array().into_iter().flatten();
        let resources =
            resources.map(|r| (r["address"].as_str().unwrap().to_owned(), &r["change"]));
        let outputs = plan["output_changes"].as_object().into_iter().flatten();
        let outputs = outputs.map(|(name, change)| (format!("output.{name}"), change));
        let planned = |(address, change): (String, &Value)| {
            let mut leaves = BTreeMap::new();
            flatten("", &change["after"], &change["after_unknown"], &mut leaves);
            let actions = change["actions"].clone();
            (address, Planned { actions, leaves })
        };
        Self(resources.chain(outputs).map(planned).collect())
    }

    /// Of whatever changes.
    pub fn actions(&self) -> BTreeMap<&str, &Value> {
        let all = self
            .0
            .iter()
            .map(|(address, p)| (address.as_str(), &p.actions));
        all.filter(|(_, actions)| **actions != json!(["no-op"]))
            .collect()
    }

    /// The resources whose objects exist.
    pub fn surviving(&self) -> Vec<String> {
        let is_new = |p: &Planned| p.actions == json!(["create"]) || p.actions == json!(["read"]);
        let found =
            (self.0.iter()).filter(|(address, p)| !address.starts_with("output.") && !is_new(p));
        found.map(|(address, _)| address.clone()).collect()
    }

    #[track_caller]
    pub fn assert_agrees_with(&self, peer: &Self) {
        assert_eq!(self.actions(), peer.actions());
        assert_eq!(Vec::from_iter(self.0.keys()), Vec::from_iter(peer.0.keys()));
        let mut differences = String::new();
        for ((address, ours), theirs) in self.0.iter().zip(peer.0.values()) {
            for path in BTreeSet::from_iter(ours.leaves.keys().chain(theirs.leaves.keys())) {
                let (ours, theirs) = (ours.leaves.get(path), theirs.leaves.get(path));
                if ours != theirs {
                    differences += &format!("{address}{path}: {ours:?}, not {theirs:?}\n");
                }
            }
        }
        assert!(differences.is_empty(), "{differences}");
    }
}

fn flatten(path: &str, value: &Value, unknown: &Value, leaves: &mut BTreeMap<String, Value>) {
    let names = [value, unknown].map(Value::as_object);
    let names = BTreeSet::from_iter(names.into_iter().flatten().flat_map(|o| o.keys()));
    match value {
        _ if *unknown == json!(true) => drop(leaves.insert(path.into(), json!({"unknown": true}))),
        Value::Object(_) if !names.is_empty() => {
            for name in names {
                flatten(
                    &format!("{path}.{name}"),
                    &value[name],
                    &unknown[name],
                    leaves,
                );
            }
        }
        Value::Array(items) if !items.is_empty() => {
            for (at, item) in items.iter().enumerate() {
                flatten(&format!("{path}[{at}]"), item, &unknown[at], leaves);
            }
        }
        leaf => drop(leaves.insert(path.into(), leaf.clone())),
    }
}
