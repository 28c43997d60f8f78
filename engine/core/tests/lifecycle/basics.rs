use crate::harness::*;
use crate::support::text;

const PAIR: &str = "A { v = 1 }; B { ref = A.id }";

#[test]
fn creates_in_dependency_order() {
    let run = World::new().apply(PAIR);
    run.planned("A +, B +").calls("C(A1); C(B1)");
    run.rows("A1 created, B1 created");
}

#[test]
fn a_row_is_creating_while_its_call_runs() {
    let mut w = World::new();
    let _applying = w.pause_at("C(A1)", PAIR);
    assert_eq!(w.rows(), "A1 creating");
}

#[test]
fn an_unchanged_stack_makes_no_call_and_writes_no_row() {
    let mut w = World::new();
    let config = "A { v = 1 }; B { ref = A.out }";
    w.apply(config);
    w.apply(config).planned("").calls("").wrote_nothing();
}

#[test]
fn an_update_receives_the_old_inputs() {
    let mut w = World::new();
    w.apply("A { v = 1 }");
    let run = w.apply("A { v = 2 }");
    run.planned("A ~").calls("U(A1)").rows("A1 updated");
    let update = run.call("U(A1)");
    assert_eq!(text(update.old_inputs.as_ref().unwrap(), "v"), "1");
    assert_eq!(text(&update.inputs, "v"), "2");
}

#[test]
fn removed_resources_go_dependents_first() {
    let mut w = World::new();
    w.apply(PAIR);
    let run = w.apply("locals {}");
    run.planned("A -, B -").calls("D(B1); D(A1)").rows("");
}

#[test]
fn a_dependent_lets_go_before_its_dependency_is_deleted() {
    let mut w = World::new();
    w.apply(PAIR);
    let run = w.apply(r#"B { ref = "x" }"#);
    run.calls("U(B1); D(A1)").rows("B1 updated");
}

#[test]
fn force_updates_everything_and_replaces_nothing() {
    let mut w = World::new();
    let config = "A {}; B { k = A.id }";
    w.apply(config);
    let run = w.flags("-force").apply(config);
    run.planned("A ~, B ~").calls("U(A1); U(B1)");
    run.rows("A1 updated, B1 updated");
}

#[test]
fn no_barrier_separates_writes_from_deletes() {
    let mut w = World::new();
    w.apply("Z {}");
    let mut applying = w.fault("D(Z1)", InProgress).pause_at("C(A1)", "A {}");
    w.advance(&mut applying, |w| w.rows() == "A1 created, Z1 deleting");
    w.finish(applying).rows("A1 created");

    let mut applying = w.fault("C(B1)", Hang).pause_at("C(B1)", "B {}");
    w.advance(&mut applying, |w| w.rows() == "B1 creating");
}

#[test]
fn depends_on_orders_creates_and_deletes() {
    let mut w = World::new();
    w.apply("A { depends_on = [B] }; B {}")
        .calls("C(B1); C(A1)");
    w.destroy().calls("D(A1); D(B1)");
}

#[test]
fn a_dependency_through_a_local_orders_deletes() {
    let mut w = World::new();
    w.apply("locals { id = B.id }; A { ref = local.id }; B {}");
    w.destroy().calls("D(A1); D(B1)");
}

#[test]
fn a_type_without_diff_is_judged_by_its_inputs() {
    let mut w = World::of("nodiff");
    w.apply("A { v = 1 }");
    w.apply("A { v = 1 }").planned("");
    w.apply("A { v = 2 }").planned("A ~").calls("U(A1)");
    w.apply("A { v = 2; k = 1 }").calls("C(A2); D(A1)");
}

#[test]
fn shrinking_count_and_for_each_deletes_only_what_left() {
    let mut w = World::new();
    w.apply(r#"A { count = 2 }; B { for_each = toset(["x", "y"]) }"#);
    let run = w.apply(r#"A { count = 1 }; B { for_each = toset(["y"]) }"#);
    run.calls(r#"D(A1[1]) ‖ D(B1["x"])"#);
    run.rows(r#"A1[0] created, B1["y"] created"#);
}

#[test]
fn an_empty_configuration_never_plans_deletes() {
    let mut w = World::new();
    w.apply(PAIR);
    w.attempt("").refused("no_configuration", "").calls("");
}

#[test]
fn terraform_data_passes_its_input_on_and_replaces_on_its_trigger() {
    let mut w = World::new();
    let config = |trigger| {
        format!(
            r#"resource "terraform_data" "d" {{ input = "x"; triggers_replace = {trigger} }}
               A {{ v = terraform_data.d.output }}"#
        )
    };
    w.apply(&config(1)).rows("A1 created, d1 created");
    assert_eq!(w.stored("A", "v"), "x");
    let run = w.apply(&config(2));
    run.planned("A ~, d -/+").rows("A1 created, d2 created");
}
