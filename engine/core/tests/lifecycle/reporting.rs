use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use purlin_model::event::{Event, Phase, Status};
use tracing::field::Field;
use tracing::span::{Attributes, Id};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use crate::harness::*;

const PAIR: &str = "A {}; B { ref = A.id }";

#[test]
fn events_follow_the_plan_and_each_step() {
    let run = World::new().apply(PAIR);
    let phases = [Phase::LoadingState, Phase::ComputingPlan].map(Event::Phase);
    assert_eq!(run.events[..2], phases);
    let totals = run.events.iter().filter_map(|event| match event {
        Event::ResourceStarted { total, .. } => Some(*total),
        _ => None,
    });
    let totals: Vec<_> = totals.collect();
    assert!(matches!(totals[..], [1 | 2, 2]), "{totals:?}");
    let steps = [Status::Pending, Status::Creating, Status::Created];
    assert_eq!(run.statuses("B"), steps);
    let first = |name: &str, status| {
        let position = run.events.iter().position(|event| {
            matches!(event, Event::Status(s) if *s.address.resource.name == *name && s.status == status)
        });
        position.unwrap()
    };
    assert!(first("A", Status::Created) < first("B", Status::Creating));
}

#[test]
fn a_cycle_member_reports_its_final_status_once() {
    let run = World::of("pre").apply("A { v = 1; ref = B.out }; B { v = 2; ref = A.out }");
    let statuses = run.statuses("A");
    let finals = statuses
        .iter()
        .filter(|s| matches!(s, Status::Created | Status::Updated));
    assert_eq!(finals.count(), 1, "{statuses:?}");
    assert!(statuses.contains(&Status::PreCreating));
}

#[test]
fn outputs_are_stored_after_success_only_and_false_is_a_value() {
    let mut w = World::new();
    let config = r#"A {}; output "no" { value = false }; output "none" { value = "" }"#;
    w.fault("C(A1)", FailBefore).attempt(config);
    assert!(w.outputs().is_empty());
    w.apply(config);
    let outputs: Vec<_> = w.outputs().values().map(ToString::to_string).collect();
    assert_eq!(outputs, ["false", r#""""#]);
}

#[derive(Clone, Default)]
struct SpanNames(Arc<Mutex<Vec<String>>>);

impl<S: tracing::Subscriber> Layer<S> for SpanNames {
    fn on_new_span(&self, span: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
        // The subscriber is global, since tracing caches interest across the tests' threads.
        if std::thread::current().name() != Some("reporting::each_provider_call_has_a_span") {
            return;
        }
        let mut name = span.metadata().name().to_owned();
        span.record(&mut |field: &Field, value: &dyn Debug| {
            if field.name() == "otel.name" {
                name = format!("{value:?}").replace('"', "");
            }
        });
        self.0.lock().unwrap().push(name);
    }
}

#[test]
fn each_provider_call_has_a_span() {
    let spans = SpanNames::default();
    let subscriber = tracing_subscriber::registry().with(spans.clone());
    tracing::subscriber::set_global_default(subscriber).unwrap();
    let mut w = World::of("read");
    w.apply(PAIR);
    w.apply("A { v = 1 }");
    let names = spans.0.lock().unwrap();
    let count = |op| {
        names
            .iter()
            .filter(|n| **n == format!("provider.{op}"))
            .count()
    };
    assert_eq!(
        ["create", "update", "delete", "read", "diff"].map(count),
        [2, 1, 1, 2, 1]
    );
}
