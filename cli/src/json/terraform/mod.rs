//! Terraform's JSON formats for a state and a plan.
//!
//! The engine streams facts, and decides the most that may happen to each object. They take
//! Terraform's shape only here, beside the other formats, so that the API stays free of it and no
//! message has to hold a whole document.

mod changes;
mod checks;
mod configuration;
mod masks;
mod values;

use std::collections::BTreeMap;

use purlin_proto::v1::{
    BlockName, Effect, ObjectChange, Overview, TrackedObject, Value, fact::Fact,
};
use serde::{Serialize, Serializer};
use serde_json::{Value as Json, json};

use self::changes::Reasons;
use self::values::{Resource, Values};
use super::line;
use super::value::plain;
use crate::render::text::timestamp;

const STATE_FORMAT: &str = "1.0";
const PLAN_FORMAT: &str = "1.2";

#[derive(Default)]
pub struct Description {
    overview: Overview,
    objects: Vec<TrackedObject>,
    changes: Vec<ObjectChange>,
    drift: Vec<ObjectChange>,
}

#[derive(Serialize)]
struct State<'a> {
    format_version: &'static str,
    terraform_version: &'a str,
    values: Values<'a>,
}

#[derive(Serialize)]
struct Plan<'a> {
    format_version: &'static str,
    terraform_version: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    variables: BTreeMap<&'a str, Json>,
    planned_values: Values<'a>,
    #[serde(skip_serializing_if = "Changes::is_empty")]
    resource_drift: Changes<'a>,
    #[serde(skip_serializing_if = "Changes::is_empty")]
    resource_changes: Changes<'a>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    deferred_changes: Vec<Json>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    output_changes: BTreeMap<&'a str, Json>,
    #[serde(skip_serializing_if = "Option::is_none")]
    prior_state: Option<State<'a>>,
    configuration: Json,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    checks: Vec<Json>,
    timestamp: String,
    errored: bool,
}

/// A change, with both of its sides filled in.
#[derive(Clone, Copy)]
struct Change<'a> {
    facts: &'a ObjectChange,
    before: Option<&'a Value>,
    after: Option<&'a Value>,
}

/// Becomes JSON one change at a time, since a tree of it all would be many times the text's size.
struct Changes<'a>(Vec<Change<'a>>, &'a Reasons<'a>);

impl Description {
    pub fn add(&mut self, fact: Fact) {
        match fact {
            Fact::Overview(overview) => self.overview = overview,
            Fact::Object(object) => self.objects.push(object),
            Fact::Change(change) => self.changes.push(change),
            Fact::Drift(drift) => self.drift.push(drift),
        }
    }

    pub fn state_json(&self) -> String {
        match self.state() {
            Some(state) => line(&state),
            None => line(&json!({ "format_version": STATE_FORMAT })),
        }
    }

    pub fn plan_json(&self) -> String {
        let overview = &self.overview;
        let current = self.objects.iter().filter_map(|object| {
            let name = (object.name.as_ref()).filter(|name| name.old_instance_id.is_empty())?;
            Some((name.address.as_str(), object.value.as_ref()?))
        });
        let current = current.collect();
        let (postponed, changes): (Vec<_>, Vec<_>) = (self.changes.iter())
            .map(|facts| Change::new(facts, &current))
            .partition(|change| change.facts.effect() == Effect::Postpone);
        let drift = self.drift.iter().map(|facts| Change::new(facts, &current));
        let reasons = Reasons::new(overview, &changes);
        let planned = changes.iter().filter_map(|change| {
            Some(Resource::planned(
                change.facts.name.as_ref()?,
                change.after?,
            ))
        });
        let variables = overview.variables.iter();
        line(&Plan {
            format_version: PLAN_FORMAT,
            terraform_version: &overview.language_version,
            variables: variables
                .map(|(name, value)| (name.as_str(), json!({ "value": plain(value, true) })))
                .collect(),
            planned_values: Values::new(&overview.planned_outputs, planned),
            resource_drift: Changes(drift.collect(), &reasons),
            deferred_changes: postponed.iter().map(changes::deferred).collect(),
            output_changes: changes::outputs(overview),
            prior_state: self.state(),
            checks: overview.checks.iter().map(checks::of).collect(),
            configuration: configuration::of(overview, &self.changes),
            resource_changes: Changes(changes, &reasons),
            timestamp: timestamp(overview.created_at_unix_ms),
            errored: false,
        })
    }

    fn state(&self) -> Option<State<'_>> {
        let overview = &self.overview;
        (!(self.objects.is_empty() && overview.outputs.is_empty())).then(|| State {
            format_version: STATE_FORMAT,
            terraform_version: &overview.language_version,
            values: Values::new(
                &overview.outputs,
                self.objects.iter().filter_map(Resource::tracked),
            ),
        })
    }
}

impl<'a> Change<'a> {
    fn new(facts: &'a ObjectChange, current: &BTreeMap<&str, &'a Value>) -> Self {
        let unchanged = (facts.name.as_ref())
            .filter(|_| facts.effect() == Effect::None)
            .and_then(|name| current.get(name.address.as_str()).copied());
        Self {
            facts,
            before: facts.before.as_ref().or(unchanged),
            after: facts.after.as_ref().or(unchanged),
        }
    }
}

impl Changes<'_> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Changes<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self(all, reasons) = self;
        serializer.collect_seq(
            all.iter()
                .map(|c| changes::resource(c, reasons.of(c.facts))),
        )
    }
}

/// An object without the fields that Terraform leaves out: those that are null, false or empty.
fn sparse(mut object: Json) -> Json {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|_, field| match field {
            Json::Null | Json::Bool(false) => false,
            Json::String(text) => !text.is_empty(),
            Json::Array(items) => !items.is_empty(),
            Json::Object(fields) => !fields.is_empty(),
            _ => true,
        });
    }
    object
}

fn mode(block: &BlockName) -> &'static str {
    match (block.data, block.ephemeral) {
        (true, _) => "data",
        (_, true) => "ephemeral",
        _ => "managed",
    }
}
