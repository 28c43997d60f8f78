//! When a data source is read.

use crate::harness::*;

fn plan_after_changing_a(data: &str) -> Run {
    let mut w = World::new();
    let config = |v| {
        format!(
            r#"A {{ v = {v} }}; E {{ ref = A.id }}; locals {{ id = A.id }}
               data "t_plain" "d" {{ {data} }}; B {{ k = data.t_plain.d.out }}"#
        )
    };
    w.apply(&config(1));
    w.plan(&config(2))
}

fn is_read_late(data: &str) -> bool {
    let plan = plan_after_changing_a(data).plan.unwrap();
    let mut entries = plan.entries.iter();
    entries.any(|entry| entry.work == purlin_model::plan::Work::Read)
}

#[test]
fn it_waits_for_a_changing_resource_that_it_names() {
    assert!(is_read_late("v = A.id"));
    assert!(is_read_late("v = 1; depends_on = [A]"));
}

#[test]
fn it_does_not_wait_for_a_change_behind_a_local_or_an_unchanged_resource() {
    plan_after_changing_a("v = local.id").planned("A ~");
    plan_after_changing_a("v = E.id").planned("A ~");
    plan_after_changing_a("v = 1; depends_on = [E]").planned("A ~");
}

#[test]
fn with_a_condition_it_waits_for_a_change_at_any_distance() {
    let condition = r#"postcondition { condition = self.out != ""; error_message = "Empty." }"#;
    assert!(is_read_late(&format!(
        "v = E.id; lifecycle {{ {condition} }}"
    )));
}
