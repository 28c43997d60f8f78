//! The `lifecycle` block.

use crate::harness::*;

#[test]
fn a_retained_resource_is_forgotten_without_a_call() {
    let mut w = World::new();
    w.apply("A {}");
    let run = w.apply("A { lifecycle { retain = true } }");
    run.planned("").calls("").noted("A");
    assert!(w.row("A").current.protection.retain);
    w.apply("locals {}").planned("A (-)").calls("").rows("");
    assert_eq!(w.objects().len(), 1);
}

#[test]
fn a_retained_resource_leaves_its_old_object_when_replaced() {
    for features in ["", "df"] {
        let mut w = World::of(features);
        w.apply("A { k = 1; lifecycle { retain = true } }");
        let run = w.apply("A { k = 2; lifecycle { retain = true } }");
        run.calls("C(A2)").rows("A2 created");
        assert_eq!(w.objects().len(), 2);
    }
}

#[test]
fn prevent_destroy_refuses_a_replacement_a_destroy_and_a_removal() {
    let mut w = World::new();
    let config = |k| format!("A {{ k = {k}; lifecycle {{ prevent_destroy = true }} }}");
    w.apply(&config(1));
    w.attempt(&config(2)).refused("policy_denied", "A");
    let run = w.flags("-destroy").attempt(&config(1));
    run.refused("policy_denied", "A");
    w.attempt("locals {}")
        .refused("policy_denied", "A")
        .calls("");
    w.apply("A { k = 1 }").calls("");
    w.apply("locals {}").calls("D(A1)");
}

#[test]
fn prevent_destroy_stops_a_replacement_that_shows_only_at_apply() {
    let mut w = World::new();
    let protected = "B { k = A.out; lifecycle { prevent_destroy = true } }";
    w.apply(&format!("A {{ v = 1 }}; {protected}"));
    let config = format!("A {{ v = 2 }}; {protected}");
    let run = w.attempt(&config);
    run.failed("plan_changed", "B").calls("U(A1); F(B1)");
    w.attempt(&config).refused("policy_denied", "B");
}

#[test]
fn ignored_inputs_keep_their_stored_values() {
    let mut w = World::new();
    let ignoring = |inputs| format!("A {{ {inputs}; lifecycle {{ ignore_changes = [k, v] }} }}");
    w.apply(&ignoring("k = 1; v = 1"));
    w.apply(&ignoring("k = 2; v = 2")).planned("");
    w.apply(&ignoring("k = 2; v = 2; ref = 1")).calls("U(A1)");
    assert_eq!([w.stored("A", "k"), w.stored("A", "v")], ["1", "1"]);
}

#[test]
fn a_replacement_takes_the_declared_value_of_an_ignored_input() {
    let mut w = World::new();
    w.apply("A { k = 1; v = 1; lifecycle { ignore_changes = [v] } }");
    w.apply("A { k = 2; v = 2; lifecycle { ignore_changes = [v] } }");
    assert_eq!(w.stored("A", "v"), "2");
}

#[test]
fn create_before_destroy_spreads_to_dependencies() {
    let mut w = World::of("df");
    let dependent = "B { k = A.id }; E { k = B.id; lifecycle { create_before_destroy = true } }";
    w.apply(&format!("A {{ k = 1 }}; {dependent}"));
    let run = w.apply(&format!("A {{ k = 2 }}; {dependent}"));
    run.calls("C(A2); F(B1); C(B2); F(E1); C(E2); D(E1); D(B1); D(A1)");
    assert!(w.row("A").current.protection.create_before_destroy);
}

#[test]
fn a_blocks_timeout_wins_over_the_runs() {
    let mut w = World::new();
    w.rig.limits.call_timeout = Some(std::time::Duration::from_millis(1));
    let run = w.attempt(r#"A { lifecycle { timeout = "1m" } }; B {}"#);
    run.failed("call_timeout", "B")
        .rows("A1 created, B1 creating");
}

#[test]
fn prevent_destroy_covers_the_old_object_of_an_unfinished_replacement() {
    let mut w = World::new();
    w.apply("A { k = 1 }");
    w.fault("C(A2)", FailBefore).attempt("A { k = 2 }");
    let protected = "A { k = 2; lifecycle { prevent_destroy = true } }";
    w.attempt(protected).refused("policy_denied", "A").calls("");
    let run = w.flags("-destroy").attempt(protected);
    run.refused("policy_denied", "A").calls("");
}

#[test]
fn a_failed_update_keeps_the_former_secret_hidden() {
    let mut w = World::new();
    w.apply(r#"A { v = sensitive("hush") }"#);
    w.fault("U(A1)", FailBefore).attempt(r#"A { v = "open" }"#);
    let plan = w.plan(r#"A { v = "open" }"#).plan.unwrap();
    let before = plan.entries[0].change.as_ref().unwrap().before.as_ref();
    assert!(before.unwrap().attribute("v").unwrap().marks().sensitive);
}
