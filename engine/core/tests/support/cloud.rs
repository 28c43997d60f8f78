//! The model cloud: the objects that really exist, and what each provider call does to them.

use std::collections::BTreeMap;

use purlin_model::object::{Locator, Object};
use purlin_model::provider::{Bindings, Finding};
use purlin_model::{Address, InstanceId, KnownValue, Mode, Path, StageId, Type, Value};

use super::script::Request;
use super::text;

#[derive(Clone, Debug, Default)]
pub struct Cloud {
    pub objects: BTreeMap<String, Remote>,
    /// The commit of each branch, in every repository.
    pub branches: BTreeMap<String, String>,
    drawn: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Remote {
    /// Whose it says it is.
    pub mark: Option<(StageId, Address)>,
    /// The generation that last wrote it.
    pub writer: Option<InstanceId>,
    pub inputs: Value,
    pub bindings: Bindings,
    pub out: String,
    /// A read through any other finds nothing.
    pub region: String,
}

impl Cloud {
    /// Adds an object that no stack made.
    pub fn add_foreign(&mut self, name: &str) {
        let unset = ["v", "ref", "k", "secret"].map(|n| (n.to_owned(), Value::null(Type::String)));
        let remote = Remote {
            mark: None,
            writer: None,
            inputs: Value::object(unset.into_iter().chain([("name".to_owned(), name.into())])),
            bindings: Bindings::new(),
            out: String::new(),
            region: String::new(),
        };
        self.objects.insert(name.to_owned(), remote);
    }

    /// Changes an object's `v` behind the engine's back.
    pub fn alter(&mut self, id: &str, v: &str) {
        self.set(id, "v", v).out = v.to_owned();
    }

    pub fn set(&mut self, id: &str, input: &str, text: &str) -> &mut Remote {
        let remote = self.objects.get_mut(id).expect("no such object to alter");
        remote.inputs = (remote.inputs).with_replaced(&Path::attribute(input), text.into());
        remote
    }

    /// The id that a call is about. A first create of a `once` type has none yet.
    pub fn id_for(request: &Request) -> Option<String> {
        if let Some(Locator::ImportId(id)) = &request.locator {
            Some(id.clone())
        } else if let Some(object) = &request.object {
            Some(text(&object.attributes, "id").to_owned())
        } else if request.kind.named {
            Some(text(&request.inputs, "name").to_owned())
        } else if request.kind.once {
            None
        } else {
            let mode = match request.mode {
                Some(Mode::Local) => "local",
                _ => "id",
            };
            let instance = request.instance.expect("a resource has an instance id");
            Some(format!("{mode}-{}", instance.0.as_u128()))
        }
    }

    pub fn read(&self, request: &Request) -> Finding {
        let Some(id) = Self::id_for(request) else {
            return Finding::CannotTell;
        };
        match self.objects.get(&id).filter(|o| o.region == request.region) {
            None => Finding::Absent,
            Some(remote) => Finding::Found {
                object: describe(&id, remote),
                owned: (remote.mark.as_ref())
                    .is_some_and(|(stage, at)| *stage == request.stage && *at == request.address),
                observed_inputs: Some(remote.inputs.clone()),
            },
        }
    }

    /// Does a `reconcile` or a `precreate`.
    pub fn write(&mut self, request: &Request, placeholder: bool) -> Result<Object, &'static str> {
        self.drawn += 1;
        let id = Self::id_for(request).unwrap_or_else(|| format!("drawn-{}", self.drawn));
        if let Some(remote) = self.objects.get(&id) {
            // Where a search can tell, keeping `reconcile` off foreign objects is the engine's job.
            let checks = placeholder || !request.kind.read || request.kind.bridged;
            if checks && request.object.is_none() && remote.mark.is_none() {
                return Err("that name is taken");
            }
            if placeholder {
                return Ok(describe(&id, remote));
            }
        }
        let out = if placeholder {
            "stub".to_owned()
        } else if request.kind.restless {
            format!("out-{}", self.drawn)
        } else {
            text(&request.inputs, "v").to_owned()
        };
        let mut remote = Remote {
            mark: Some((request.stage.clone(), request.address.clone())),
            writer: request.instance,
            inputs: request.inputs.clone(),
            bindings: request.bindings.clone(),
            out,
            region: request.region.clone(),
        };
        if placeholder {
            // A placeholder has what cannot change later, and uses nothing yet.
            let known = Value::from(KnownValue::omitting_unknowns(&request.inputs));
            let reference = Path::attribute("ref");
            remote.inputs = known.with_replaced(&reference, Value::null(Type::String));
            remote.bindings.clear();
        }
        let object = describe(&id, &remote);
        self.objects.insert(id, remote);
        Ok(object)
    }

    pub fn delete(&mut self, request: &Request) {
        let id = Self::id_for(request).expect("a delete has attributes");
        self.objects.remove(&id);
    }
}

fn describe(id: &str, remote: &Remote) -> Object {
    let attributes = [("id", id), ("out", &remote.out)].map(|(k, v)| (k.to_owned(), v.into()));
    Object {
        physical_id: Some(id.to_owned()),
        locator: Some(Locator::ImportId(id.to_owned())),
        ..Object::new(Value::object(attributes).try_into().unwrap())
    }
}
