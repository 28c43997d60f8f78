use crate::harness::*;

#[test]
fn only_consumers_of_unstable_attributes_follow_an_update() {
    let mut w = World::new();
    w.apply("A { v = 1 }; B { ref = A.id }; E { ref = A.out }");
    let run = w.apply("A { v = 2 }; B { ref = A.id }; E { ref = A.out }");
    run.planned("A ~, E ~").calls("U(A1); F(E1); U(E1)");
    run.rows("A1 updated, B1 created, E1 updated");
    assert_eq!(w.stored("E", "ref"), "2");
}

#[test]
fn a_possible_replacement_is_dropped_when_the_value_holds() {
    let mut w = World::new();
    w.apply("A { v = 1 }; B { k = A.out }");
    let run = w.apply("A { v = 1; ref = 1 }; B { k = A.out }");
    run.planned("A ~, B ~?").calls("U(A1); F(B1)");
    run.rows("A1 updated, B1 created");
}

#[test]
fn a_possible_replacement_happens_when_the_value_changes() {
    let mut w = World::new();
    w.apply("A { v = 1 }; B { k = A.out }");
    let run = w.apply("A { v = 2 }; B { k = A.out }");
    run.calls("U(A1); F(B1); C(B2); D(B1)");
    run.rows("A1 updated, B2 created");
}

#[test]
fn a_possible_replacement_may_delete_first() {
    let mut w = World::new().with('B', "df");
    w.apply("A { v = 1 }; B { k = A.out }");
    let run = w.apply("A { v = 2 }; B { k = A.out }");
    run.calls("U(A1); F(B1); D(B1); C(B2)");
}

#[test]
fn a_late_delete_first_replacement_never_goes_under_a_replaced_dependent() {
    let mut w = World::new().with('B', "df");
    w.apply("A { v = 1 }; B { k = A.out }; E { k = B.id }");
    let config = "A { v = 2 }; B { k = A.out }; E { k = B.id }";
    let run = w.attempt(config);
    run.failed("plan_changed", "B").calls("U(A1); F(B1)");
    w.apply(config).calls("D(E1); D(B1); C(B2); C(E2)");
}

#[test]
fn a_replacement_that_the_plan_did_not_show_is_refused() {
    let mut w = World::new().with('B', "strict");
    w.apply("A { v = 1 }; B { ref = A.out }");
    let config = "A { v = 2 }; B { ref = A.out }";
    let run = w.attempt(config);
    run.failed("plan_changed", "B").calls("U(A1); F(B1)");
    run.rows("A1 updated, B1 created");
    w.plan(config).planned("B +/-");
}

#[test]
fn a_late_delete_first_replacement_never_goes_under_a_removed_dependent() {
    let mut w = World::new().with('B', "df");
    w.apply("A { v = 1 }; B { k = A.out }; E { ref = B.id }");
    let config = "A { v = 2 }; B { k = A.out }";
    let run = w.fault("D(E1)", FailBefore).attempt(config);
    run.failed("plan_changed", "B");
    w.apply(config).calls("D(E1); D(B1); C(B2)");
}

#[test]
fn a_trigger_that_no_plan_can_know_replaces_outright_under_a_replaced_dependent() {
    let mut w = World::new().with('B', "df");
    let config = "B { k = uuid() }; E { k = B.id }";
    w.apply(config);
    w.apply(config).calls("D(E1); D(B1); C(B2); C(E2)");
}
