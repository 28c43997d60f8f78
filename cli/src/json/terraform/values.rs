//! The `values` of a state, and the `planned_values` of a plan.

use std::collections::BTreeMap;

use purlin_proto::v1::{ObjectName, TrackedObject, Value, object_name::Key};
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use super::{masks, mode, sparse};
use crate::json::value::{plain, type_of};
use crate::values::{Fields, hides_something};

#[derive(Serialize)]
pub struct Values<'a> {
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<&'a str, Json>,
    root_module: Module<'a>,
}

#[derive(Default, Serialize)]
struct Module<'a> {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    resources: Vec<Resource<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    address: &'a str,
    #[serde(
        skip_serializing_if = "BTreeMap::is_empty",
        serialize_with = "without_keys"
    )]
    child_modules: BTreeMap<&'a str, Module<'a>>,
}

pub struct Resource<'a> {
    name: &'a ObjectName,
    value: &'a Value,
    tainted: bool,
    dependencies: &'a [String],
}

impl<'a> Values<'a> {
    pub fn new(outputs: &'a Fields, resources: impl Iterator<Item = Resource<'a>>) -> Self {
        let mut root_module = Module::default();
        for resource in resources {
            let mut module = &mut root_module;
            for address in &resource.name.modules {
                module = module.child_modules.entry(address).or_default();
                module.address = address;
            }
            module.resources.push(resource);
        }
        let outputs = outputs.iter().map(|(name, v)| (name.as_str(), output(v)));
        Self {
            outputs: outputs.collect(),
            root_module,
        }
    }
}

impl<'a> Resource<'a> {
    pub fn planned(name: &'a ObjectName, value: &'a Value) -> Self {
        Self {
            name,
            value,
            tainted: false,
            dependencies: &[],
        }
    }

    pub fn tracked(object: &'a TrackedObject) -> Option<Self> {
        Some(Self {
            tainted: object.tainted,
            dependencies: &object.dependencies,
            ..Self::planned(object.name.as_ref()?, object.value.as_ref()?)
        })
    }
}

impl Serialize for Resource<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let optional = json!({
            "deposed_key": self.name.old_instance_id,
            "depends_on": self.dependencies,
            "tainted": self.tainted,
        });
        let mut resource = named(self.name, optional);
        resource["schema_version"] = self.name.schema_version.into();
        resource["values"] = masks::known(self.value);
        resource["sensitive_values"] = masks::sensitive(self.value);
        resource.serialize(serializer)
    }
}

/// The fields that identify an object, with whichever `optional` ones are set.
pub fn named(name: &ObjectName, optional: Json) -> Json {
    let mut fields = sparse(optional);
    fields["address"] = name.address.as_str().into();
    fields["provider_name"] = name.provider.as_str().into();
    if let Some(block) = &name.block {
        fields["mode"] = mode(block).into();
        fields["type"] = block.r#type.as_str().into();
        fields["name"] = block.name.as_str().into();
    }
    match &name.key {
        Some(Key::Index(index)) => fields["index"] = (*index).into(),
        Some(Key::Text(text)) => fields["index"] = text.as_str().into(),
        None => {}
    }
    fields
}

fn output(value: &Value) -> Json {
    let mut output = json!({ "sensitive": hides_something(value) });
    if masks::is_wholly_known(value) {
        output["type"] = type_of(value);
        output["value"] = plain(value, true);
    }
    output
}

fn without_keys<S: Serializer>(
    modules: &BTreeMap<&str, Module<'_>>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(modules.values())
}
