//! A provider whose `disk_volume` is a file of JSON. It keeps every rule of the conformance kit but
//! the one that `FLAW` names. With `SCHEMA=2`, the attribute `born` is called `created`.
//! `SIZE` renames the input `size`, `SENSITIVE` names a sensitive field, and `RELEASE` is its version.

use std::collections::BTreeSet;
use std::sync::Mutex;

use purlin_proto::v1::provider_server::Provider;
use purlin_proto::v1::{self as pb, value::Kind};
use serde_json::{Value as Json, json};
use tonic::{Request, Response};

use crate::bare::{Reply, error_if, lacks, object, replies};
use crate::input;

#[derive(Default)]
pub struct Disk {
    instances: Mutex<BTreeSet<String>>,
    made_here: Mutex<BTreeSet<String>>,
}

pub fn flaw(name: &str) -> bool {
    std::env::var("FLAW").is_ok_and(|flaw| flaw == name)
}

fn schema_version() -> u64 {
    std::env::var("SCHEMA").map_or(1, |version| version.parse().unwrap())
}

fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok()
}

fn size_input() -> String {
    setting("SIZE").unwrap_or("size".into())
}

fn birth_attribute() -> &'static str {
    ["born", "created"][schema_version() as usize - 1]
}

fn is_unknown(inputs: &Option<pb::Value>, name: &str) -> bool {
    matches!(inputs.clone().unwrap().kind, Some(Kind::Object(all))
        if matches!(all.attributes[name].kind, Some(Kind::Unknown(_))))
}

fn owner(subject: &pb::Subject) -> String {
    let stage = if flaw("ownership") {
        ""
    } else {
        &subject.stage
    };
    format!("{}/{stage}/{}", subject.stack, subject.address)
}

fn load(path: &str) -> Option<Json> {
    serde_json::from_slice(&std::fs::read(path).ok()?).ok()
}

fn state(volume: &Json) -> pb::ObjectState {
    let text = |name| volume[name].as_str().unwrap();
    let mut fields = vec![("id", text("id")), (birth_attribute(), text("born"))];
    fields.extend(flaw("replies").then_some(("colour", "red")));
    fields.extend(flaw("write_only/attribute").then(|| ("password", text("password"))));
    pb::ObjectState {
        attributes: object(fields),
        private: text(if flaw("write_only") { "password" } else { "id" }).into(),
        physical_id: if flaw("physical_id") {
            "disk"
        } else {
            text("id")
        }
        .into(),
        ..Default::default()
    }
}

impl Disk {
    fn write(&self, request: &pb::ReconcileRequest, is_stub: bool) -> pb::ChangeResult {
        let (subject, inputs) = (request.subject.as_ref().unwrap(), &request.inputs);
        let (path, size) = (input(inputs, "path"), input(inputs, &size_input()));
        let (found, is_update) = (load(&path), request.old_inputs.is_some());
        let is_foreign = found.as_ref().is_some_and(|v| v["owner"] != owner(subject));
        let is_repeat = found.is_some() && request.state.is_none() && !is_stub;
        let is_stopped = !(self.instances.lock().unwrap()).contains(&subject.provider_instance);
        let diagnostics = [
            error_if(is_stopped, "no such instance"),
            error_if(is_stub && is_foreign && !flaw("precreate"), "it is taken"),
            error_if(flaw("create"), "no room"),
            error_if(flaw("repeated_reconcile") && is_repeat, "it exists"),
            error_if(
                flaw("reconcile_missing") && is_update && found.is_none(),
                "it is gone",
            ),
        ]
        .concat();
        if !diagnostics.is_empty() {
            let state = None;
            return pb::ChangeResult { diagnostics, state };
        }
        let mut volume = found.unwrap_or_else(
            || json!({ "id": subject.instance_id, "born": "today", "owner": owner(subject) }),
        );
        if !flaw("adoption") {
            volume["owner"] = owner(subject).into();
        }
        if flaw("stable_attributes") && is_update {
            volume["born"] = "yesterday".into();
        }
        if !(flaw("update") && volume["size"].is_string()) {
            volume["size"] = size.into();
        }
        volume["password"] = input(inputs, "password").into();
        std::fs::write(format!("{path}.new"), volume.to_string()).unwrap();
        std::fs::rename(format!("{path}.new"), &path).unwrap();
        self.made_here.lock().unwrap().insert(path);
        let state = Some(state(&volume));
        pb::ChangeResult { diagnostics, state }
    }
}

#[tonic::async_trait]
impl Provider for Disk {
    lacks!(r#move resolve_ref ephemerals);

    async fn get_schema(&self, _: Request<pb::GetSchemaRequest>) -> Reply<pb::GetSchemaResponse> {
        use pb::Presence::{Computed, Optional, Required};
        let size = size_input();
        let fields = [
            ("path", Required),
            (size.as_str(), Required),
            ("password", Optional),
            ("id", Computed),
            (birth_attribute(), Computed),
        ];
        let attribute = |(name, presence): (&str, pb::Presence)| {
            let attribute = pb::Attribute {
                shape: Some(pb::attribute::Shape::Type(pb::Type::default())),
                presence: presence.into(),
                write_only: name == "password",
                sensitive: setting("SENSITIVE").is_some_and(|chosen| chosen == name),
                ..Default::default()
            };
            (name.to_owned(), attribute)
        };
        let stable = if flaw("schema") {
            "age"
        } else {
            birth_attribute()
        };
        let types = [pb::TypeKind::Resource, pb::TypeKind::Data].map(|kind| pb::TypeSchema {
            r#type: Some(pb::TypeName {
                kind: kind.into(),
                name: "disk_volume".into(),
            }),
            schema: Some(pb::Schema {
                attributes: fields.into_iter().map(attribute).collect(),
                ..Default::default()
            }),
            version: schema_version(),
            lifecycle: Some(pb::Lifecycle {
                read: true,
                diff: true,
                diff_creates: true,
                precreate: true,
                stable_attributes: vec![stable.into()],
                ..Default::default()
            }),
            ..Default::default()
        });
        Ok(Response::new(pb::GetSchemaResponse {
            provider: Some(pb::ProviderSchema {
                version: setting("RELEASE").unwrap_or_default(),
                types: types.iter().flat_map(|each| each.r#type.clone()).collect(),
                ..Default::default()
            }),
            types: types.into(),
            diagnostics: Vec::new(),
        }))
    }

    async fn validate(&self, request: Request<pb::ValidateRequest>) -> Reply<pb::ValidateResponse> {
        let request = request.into_inner();
        let is_vague = request.r#type.is_some() && is_unknown(&request.inputs, "password");
        let diagnostics = error_if(flaw("validate_unknowns") && is_vague, "that is no password");
        Ok(Response::new(pb::ValidateResponse { diagnostics }))
    }

    async fn configure(
        &self,
        request: Request<pb::ConfigureRequest>,
    ) -> Reply<pb::ConfigureResponse> {
        (self.instances.lock().unwrap()).insert(request.into_inner().provider_instance);
        Ok(Response::new(Default::default()))
    }

    async fn stop(&self, request: Request<pb::StopRequest>) -> Reply<pb::StopResponse> {
        let stopped = request.into_inner().provider_instance;
        (self.instances.lock().unwrap()).retain(|name| *name != stopped && !flaw("instances"));
        Ok(Response::new(Default::default()))
    }

    async fn upgrade(&self, request: Request<pb::UpgradeRequest>) -> Reply<pb::UpgradeResponse> {
        let request = request.into_inner();
        let mut state = request.state.unwrap();
        // It sends plain text back, with no marks.
        let [path, size] = ["path", "size"].map(|name| input(&request.inputs, name));
        let inputs = object([("path", &*path), (&*size_input(), &*size)]);
        if !flaw("upgrade") {
            let [id, born] = ["id", "born"].map(|name| input(&state.attributes, name));
            state.attributes = object([("id", &*id), ("created", &*born)]);
        }
        Ok(Response::new(pb::UpgradeResponse {
            inputs: inputs.filter(|_| !flaw("upgrade/inputs")),
            state: Some(state),
            ..Default::default()
        }))
    }

    async fn read(&self, request: Request<pb::ReadRequest>) -> Reply<pb::ReadResponse> {
        let request = request.into_inner();
        let path = input(&request.inputs, "path");
        let is_search = request.state.is_none() && request.locator.is_none();
        let is_overlooked = (flaw("search") && is_search)
            || (flaw("locator") && request.locator.is_some())
            || (flaw("recovery") && is_search && !self.made_here.lock().unwrap().contains(&path));
        let mut reply = pb::ReadResponse::default();
        reply.set_finding(pb::Finding::Absent);
        if let Some(mut volume) = load(&path).filter(|_| !is_overlooked) {
            reply.set_finding(match volume["owner"] == owner(&request.subject.unwrap()) {
                true => pb::Finding::Owned,
                false => pb::Finding::Unowned,
            });
            if flaw("read_after_write") {
                volume["born"] = "Today".into();
            }
            reply.state = Some(state(&volume));
            reply.observed_inputs = object([(&*size_input(), volume["size"].as_str().unwrap())]);
        }
        Ok(Response::new(reply))
    }

    async fn diff(&self, request: Request<pb::DiffRequest>) -> Reply<pb::DiffResponse> {
        let pb::DiffRequest {
            old_inputs: old,
            new_inputs: new,
            ..
        } = request.into_inner();
        let mut reply = pb::DiffResponse::default();
        if old.is_none() {
            let born = if flaw("planned_attributes") {
                "tomorrow"
            } else {
                "today"
            };
            reply.planned = Some(pb::PlannedState {
                attributes: object([(birth_attribute(), born)]),
                ..Default::default()
            });
        } else if input(&old, "path") != input(&new, "path") && !flaw("replace") {
            let step = pb::PathStep {
                step: Some(pb::path_step::Step::Attribute("path".into())),
            };
            let paths = (!flaw("diff_unknowns/paths") || !is_unknown(&new, "path")).then_some(step);
            reply
                .replace_paths
                .extend(paths.map(|step| pb::Path { steps: vec![step] }));
            reply.set_verdict(match is_unknown(&new, "path") && !flaw("diff_unknowns") {
                true => pb::Verdict::Update,
                false => pb::Verdict::Replace,
            });
        } else if flaw("empty_plan") {
            reply.set_verdict(pb::Verdict::Update);
        } else {
            // No engine knows this verdict, and each must take it as no opinion.
            reply.verdict = 99;
        }
        Ok(Response::new(reply))
    }

    async fn precreate(
        &self,
        request: Request<pb::PrecreateRequest>,
    ) -> Reply<Self::PrecreateStream> {
        let pb::PrecreateRequest {
            subject, inputs, ..
        } = request.into_inner();
        let request = pb::ReconcileRequest {
            subject,
            inputs,
            ..Default::default()
        };
        let event = pb::precreate_response::Event::Result(self.write(&request, true));
        replies([pb::PrecreateResponse { event: Some(event) }])
    }

    async fn reconcile(
        &self,
        request: Request<pb::ReconcileRequest>,
    ) -> Reply<Self::ReconcileStream> {
        let event = pb::reconcile_response::Event::Result(self.write(request.get_ref(), false));
        replies([pb::ReconcileResponse { event: Some(event) }])
    }

    async fn delete(&self, request: Request<pb::DeleteRequest>) -> Reply<Self::DeleteStream> {
        let path = input(&request.get_ref().inputs, "path");
        let asker = owner(request.get_ref().subject.as_ref().unwrap());
        // With the flaw `adoption`, the kit could not clean up if this minded the mark.
        let is_spared = flaw("delete")
            || (load(&path).is_some_and(|volume| volume["owner"] != asker)
                && !(flaw("former_owner") || flaw("adoption")));
        let was_absent = !is_spared && std::fs::remove_file(path).is_err();
        let event = pb::delete_response::Event::Result(pb::DeleteResult {
            diagnostics: error_if(flaw("repeated_delete") && was_absent, "no such volume"),
            in_progress: false,
        });
        replies([pb::DeleteResponse { event: Some(event) }])
    }

    async fn invoke(&self, _: Request<pb::InvokeRequest>) -> Reply<Self::InvokeStream> {
        let event = pb::invoke_response::Event::Result(pb::InvokeResult {
            diagnostics: error_if(flaw("invoke"), "cannot look"),
            output: object([("id", "found")]),
        });
        replies([pb::InvokeResponse { event: Some(event) }])
    }
}
