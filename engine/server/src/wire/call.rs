//! The parts of calls to a provider, and of its replies.

use purlin_model::object::{Locator, Object, Private};
use purlin_model::provider::{
    Bindings, Call, Converted, Diff, Finding, Lease, Planned, Subject, Verdict,
};
use purlin_model::{KnownValue, Timestamp, Value};
use purlin_proto::v1 as pb;
use purlin_proto::v1::locator::By;

use super::value::{self, Sensitive};
use super::{Decoded, Malformed, mode, non_empty, required, text_or_empty};

/// Encodes the parts of a request. Every value passes `observe` on its way to the provider.
pub struct Encoder<'a> {
    pub observe: &'a (dyn Fn(&Value) + Sync),
}

impl Encoder<'_> {
    pub fn value(&self, value: &Value) -> pb::Value {
        (self.observe)(value);
        value::encode(value, Sensitive::Reveal)
    }

    pub fn bindings(&self, bindings: &Bindings) -> Vec<pb::Binding> {
        let binding = |(sid, data): (&String, _)| pb::Binding {
            sid: sid.clone(),
            data: Some(self.value(data)),
        };
        bindings.iter().map(binding).collect()
    }

    pub fn object(&self, object: &Object) -> pb::ObjectState {
        pb::ObjectState {
            attributes: Some(self.value(&object.attributes)),
            private: object.private.0.clone(),
            physical_id: object.physical_id.clone().unwrap_or_default(),
            locator: object.locator.as_ref().map(|by| self.locator(by)),
            identity_version: object.identity_version,
        }
    }

    pub fn locator(&self, locator: &Locator) -> pb::Locator {
        let by = match locator {
            Locator::ImportId(id) => By::ImportId(id.clone()),
            Locator::Identity(identity) => By::Identity(self.value(identity)),
        };
        pb::Locator { by: Some(by) }
    }

    pub fn planned(&self, planned: &Planned) -> pb::PlannedState {
        pb::PlannedState {
            attributes: Some(self.value(&planned.attributes)),
            private: planned.private.0.clone(),
            approximate: planned.approximate,
        }
    }
}

pub fn subject(provider_instance: &str, subject: Subject<'_>) -> pb::Subject {
    pb::Subject {
        provider_instance: provider_instance.to_owned(),
        r#type: subject.type_name.to_owned(),
        stack: subject.stage.stack.clone(),
        stage: subject.stage.stage.clone(),
        address: subject.address.to_string(),
        instance_id: text_or_empty(subject.instance_id),
        mode: mode(subject.mode),
        provider_meta: (subject.provider_meta).map(|meta| value::encode(meta, Sensitive::Reveal)),
    }
}

pub fn attempt(call: Call<'_>) -> Option<pb::Attempt> {
    call.attempt.map(|(run, attempt)| pb::Attempt {
        run_id: run.to_string(),
        idempotency_key: attempt.key.to_string(),
        number: attempt.number,
    })
}

/// Inputs or attributes, in the field called `name`.
fn fields(sent: Option<pb::Value>, name: &str) -> Decoded<Value> {
    let value = value::decode(required(sent, name)?).map_err(|problem| problem.within(name))?;
    match value.fields() {
        Some(_) => Ok(value),
        None => Err(Malformed(format!("`{name}` is not an object"))),
    }
}

fn known_fields(sent: Option<pb::Value>, name: &str) -> Decoded<KnownValue> {
    let known = KnownValue::try_from(fields(sent, name)?);
    known.map_err(|error| Malformed(error.to_string()).within(name))
}

fn optional_inputs(sent: Option<pb::Value>, name: &str) -> Decoded<Option<Value>> {
    let inputs = sent.map(|sent| known_fields(Some(sent), name).map(Value::from));
    inputs.transpose()
}

pub fn object(state: Option<pb::ObjectState>) -> Decoded<Object> {
    let state = required(state, "state")?;
    Ok(Object {
        attributes: known_fields(state.attributes, "state.attributes")?,
        private: Private(state.private),
        physical_id: non_empty(state.physical_id),
        identity_version: state.identity_version,
        locator: match state.locator.and_then(|locator| locator.by) {
            None => None,
            Some(By::ImportId(id)) => non_empty(id).map(Locator::ImportId),
            Some(By::Identity(identity)) => Some(Locator::Identity(
                value::decode_known(identity).map_err(|problem| problem.within("state.locator"))?,
            )),
        },
    })
}

pub fn converted(inputs: Option<pb::Value>, state: Option<pb::ObjectState>) -> Decoded<Converted> {
    Ok(Converted {
        inputs: optional_inputs(inputs, "inputs")?,
        object: state.map(|state| object(Some(state))).transpose()?,
    })
}

pub fn finding(reply: pb::ReadResponse) -> Decoded<Finding> {
    // One that a later version added reads as "cannot tell".
    let owned = match reply.finding() {
        pb::Finding::CannotTell => return Ok(Finding::CannotTell),
        // Believing the wrong half of this would create the object a second time.
        pb::Finding::Absent if reply.state.is_some() => {
            return Err(Malformed::new("an absent object has a `state`"));
        }
        pb::Finding::Absent => return Ok(Finding::Absent),
        pb::Finding::Owned => true,
        pb::Finding::Unowned => false,
    };
    Ok(Finding::Found {
        object: object(reply.state)?,
        owned,
        observed_inputs: optional_inputs(reply.observed_inputs, "observed_inputs")?,
    })
}

pub fn diff(reply: pb::DiffResponse) -> Decoded<Diff> {
    let planned = |planned: pb::PlannedState| {
        Ok(Planned {
            attributes: fields(planned.attributes, "planned.attributes")?,
            private: Private(planned.private),
            approximate: planned.approximate,
        })
    };
    // One that a later version added reads as no opinion.
    let verdict = reply.verdict();
    let paths = reply.replace_paths.into_iter().map(value::decode_path);
    Ok(Diff {
        verdict: match verdict {
            pb::Verdict::NoOpinion => None,
            pb::Verdict::Noop => Some(Verdict::Noop),
            pb::Verdict::Update => Some(Verdict::Update),
            pb::Verdict::Replace => Some(Verdict::Replace),
        },
        replace_paths: paths.collect::<Decoded<_>>()?,
        delete_first: reply.delete_first,
        stable_attributes: (reply.stable_attributes).map(|list| list.names.into_iter().collect()),
        planned: reply.planned.map(planned).transpose()?,
        cannot_precreate: reply.cannot_precreate,
    })
}

pub fn output(result: pb::InvokeResult) -> Decoded<Value> {
    let output = fields(result.output, "output")?;
    match output.is_wholly_known() {
        true => Ok(output),
        false => Err(Malformed::new("`output` has an unknown part")),
    }
}

pub fn opened(reply: pb::OpenEphemeralResponse) -> Decoded<(Value, Lease)> {
    Ok((fields(reply.attributes, "attributes")?, lease(reply.lease)))
}

pub fn lease(sent: Option<pb::Lease>) -> Lease {
    let sent = sent.unwrap_or_default();
    Lease {
        private: Private(sent.private),
        renew_at: (sent.renew_at_unix_ms != 0).then_some(Timestamp(sent.renew_at_unix_ms)),
    }
}

/// One message of a changing call's reply.
pub enum Streamed<R> {
    Note(String),
    Result(R),
    /// Empty, or of a kind that a later version added.
    Other,
}

macro_rules! streamed {
    ($($response:ident, $module:ident => $result:ident;)*) => {$(
        impl From<pb::$response> for Streamed<pb::$result> {
            fn from(message: pb::$response) -> Self {
                match message.event {
                    Some(pb::$module::Event::Note(note)) => Self::Note(note),
                    Some(pb::$module::Event::Result(result)) => Self::Result(result),
                    None => Self::Other,
                }
            }
        }
    )*};
}

streamed! {
    PrecreateResponse, precreate_response => ChangeResult;
    ReconcileResponse, reconcile_response => ChangeResult;
    DeleteResponse, delete_response => DeleteResult;
    InvokeResponse, invoke_response => InvokeResult;
}

#[cfg(test)]
mod tests {
    use purlin_model::Type;

    use super::*;

    const ENCODER: Encoder<'_> = Encoder { observe: &|_| {} };

    fn state(attributes: Value) -> Option<pb::ObjectState> {
        Some(pb::ObjectState {
            attributes: Some(ENCODER.value(&attributes)),
            ..Default::default()
        })
    }

    #[test]
    fn an_object_survives_a_round_trip() {
        let known = KnownValue::try_from(Value::object([("id", "a".into())])).unwrap();
        let sent = Object {
            attributes: known.clone(),
            private: Private(vec![0, 255]),
            physical_id: Some("a".into()),
            locator: Some(Locator::Identity(known)),
            identity_version: 2,
        };
        assert_eq!(object(Some(ENCODER.object(&sent))), Ok(sent));
    }

    #[test]
    fn stored_attributes_are_a_known_object() {
        let problem = |state| object(state).unwrap_err().to_string();
        let unknown = Value::object([("id", Value::unknown(Type::String))]);
        assert_eq!(
            problem(state(unknown)),
            "state.attributes: the value has an unknown part"
        );
        assert_eq!(
            problem(state("text".into())),
            "`state.attributes` is not an object"
        );
        assert_eq!(problem(None), "`state` is missing");
    }

    #[test]
    fn a_finding_that_is_unknown_or_contradicts_itself_is_never_taken_as_absent() {
        let read = |number, state| {
            finding(pb::ReadResponse {
                finding: number,
                state,
                ..Default::default()
            })
        };
        assert_eq!(read(pb::Finding::Absent.into(), None), Ok(Finding::Absent));
        assert!(read(pb::Finding::Absent.into(), state(Value::empty_object())).is_err());
        assert!(read(pb::Finding::Owned.into(), None).is_err());
        assert_eq!(read(40, None), Ok(Finding::CannotTell));
    }
}
