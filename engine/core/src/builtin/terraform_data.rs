//! `terraform_data`: a value with a lifecycle and no object behind it.

use std::sync::Arc;

use async_trait::async_trait;
use purlin_model::object::{Locator, Object, Private};
use purlin_model::provider::{
    Call, Comparison, Converted, Deletion, Diff, Finding, Imported, Instance, Planned, Query,
    Reconcile, Reply, Subject, Verdict,
};
use purlin_model::row::Origin;
use purlin_model::schema::{Traits, TypeSchema};
use purlin_model::store::Store;
use purlin_model::{BlockKind, KnownValue, Path, Presence, ProviderSource, Schema, Type, Value};

use crate::{Backends, MockValues, statefile};

const TRIGGERS: &str = "triggers_replace";

/// The provider `terraform`. Its one data source is in `remote_state`.
pub(super) struct Terraform {
    pub backends: Arc<dyn Backends>,
    pub store: Arc<dyn Store>,
    pub sandbox: Option<Arc<MockValues>>,
}

pub(super) fn schema() -> TypeSchema {
    TypeSchema {
        kind: BlockKind::Resource,
        name: "terraform_data".to_owned(),
        schema: Schema::of([
            ("id", Type::String, Presence::Computed),
            ("input", Type::Dynamic, Presence::Optional),
            ("output", Type::Dynamic, Presence::Computed),
            (TRIGGERS, Type::Dynamic, Presence::Optional),
        ]),
        version: 0,
        traits: Traits {
            read_by_locator: true,
            diff: true,
            diff_creates: true,
            delete_first: true,
            // Updating it for a rename would make its output unknown, and replace its readers.
            unmarked: true,
            stable_attributes: ["id".to_owned()].into(),
            replace_triggers: [TRIGGERS.to_owned()].into(),
            instant: true,
            own_timeouts: true,
            ..Traits::default()
        },
    }
}

fn field(object: &Value, name: &str) -> Value {
    let value = object.attribute(name).cloned();
    value.unwrap_or(Value::null(Type::Dynamic))
}

fn attributes(id: Value, output: Value) -> Value {
    Value::object([("id", id), ("output", output)])
}

fn object(id: Value, output: Value) -> Object {
    Object::new(KnownValue::omitting_unknowns(&attributes(id, output)))
}

/// A state file does not say that `output` is as sensitive as the `input` that it repeats.
pub(crate) fn mark_echoes(origin: &Origin, inputs: &Value, imported: Value) -> Value {
    if origin.provider.source.as_str() != ProviderSource::TERRAFORM {
        return imported;
    }
    imported.with_marks_from(&attributes(
        Value::null(Type::String),
        field(inputs, "input"),
    ))
}

#[async_trait]
impl Instance for Terraform {
    async fn import(&self, subject: Subject<'_>, imported: Imported<'_>) -> Reply<Converted> {
        let json = serde_json::from_str(imported.json).ok();
        let ty = statefile::stored_type(&schema().schema);
        let Some(whole) = json.and_then(|json| statefile::decode(&json, &ty)) else {
            let problem = format_args!("{} has bad attributes", subject.address);
            return Reply::error(statefile::invalid(problem));
        };
        let inputs = ["input", TRIGGERS].map(|name| (name, field(&whole, name)));
        Reply::ok(Converted {
            inputs: Some(Value::object(inputs)),
            object: Some(object(field(&whole, "id"), field(&whole, "output"))),
        })
    }

    /// Any id can be imported, and has no inputs.
    async fn read(&self, _: Subject<'_>, query: Query<'_>) -> Reply<Finding> {
        let Some(Locator::ImportId(id)) = query.locator else {
            return Reply::ok(Finding::CannotTell);
        };
        let null = || Value::null(Type::Dynamic);
        Reply::ok(Finding::Found {
            object: object(id.as_str().into(), null()),
            owned: false,
            observed_inputs: Some(Value::object(
                ["input", TRIGGERS].map(|name| (name, null())),
            )),
        })
    }

    async fn diff(&self, _: Subject<'_>, comparison: Comparison<'_>) -> Reply<Diff> {
        let new = comparison.new.inputs;
        let input = field(new, "input");
        let verdict = comparison.old.map(|old| {
            let old_input = field(old.inputs, "input");
            // Terraform replaces on an unknown trigger too.
            if !field(old.inputs, TRIGGERS).same_as(&field(new, TRIGGERS)) {
                Verdict::Replace
            } else if old_input.same_as(&input) && old_input.deep_marks() == input.deep_marks() {
                Verdict::Noop
            } else {
                Verdict::Update
            }
        });
        let id = match comparison.object {
            Some(object) if verdict < Some(Verdict::Replace) => field(&object.attributes, "id"),
            _ => Value::unknown(Type::String),
        };
        let output = match input.is_null() {
            true => input,
            false => Value::unknown(input.ty()).with_marks(input.marks()),
        };
        Reply::ok(Diff {
            verdict,
            replace_paths: Vec::from_iter(
                (verdict == Some(Verdict::Replace)).then(|| Path::attribute(TRIGGERS)),
            ),
            planned: Some(Planned {
                attributes: attributes(id, output),
                private: Private::default(),
                approximate: false,
            }),
            ..Diff::default()
        })
    }

    async fn reconcile(&self, call: Call<'_>, request: Reconcile<'_>) -> Reply<Object> {
        let id = match (request.object, call.subject.instance_id) {
            (Some(object), _) => field(&object.attributes, "id"),
            (None, id) => id.map(|id| id.to_string()).unwrap_or_default().into(),
        };
        let output = field(request.desired.inputs, "input");
        Reply::ok(object(id, output))
    }

    async fn invoke(&self, call: Call<'_>, inputs: &Value) -> Reply<Value> {
        let found = match &self.sandbox {
            Some(mocks) => {
                let mock = mocks.get(&call.subject.address.resource);
                super::remote_state::fake(mock, inputs).map(|value| (value, None))
            }
            None => super::remote_state::read(&*self.backends, &*self.store, inputs).await,
        };
        found.map_or_else(Reply::error, |(value, warning)| Reply {
            diagnostics: warning.into_iter().collect(),
            ..Reply::ok(value)
        })
    }

    async fn delete(&self, _: Call<'_>, _: &Value, _: &Object) -> Reply<Deletion> {
        Reply::ok(Deletion::Done)
    }
}
