use std::time::Duration;

use purlin_model::event::{Outcome, Status};

use crate::harness::*;
use crate::support::provider::INJECTED;
use crate::support::text;

#[test]
fn a_failure_skips_its_dependents_and_nothing_else() {
    let mut w = World::new();
    w.fault("C(A1)", FailBefore);
    let run = w.attempt("A {}; B { ref = A.id }; E {}");
    run.failed(INJECTED, "A").calls("C(A1)! ‖ C(E1)");
    run.rows("A1 creating, E1 created");
    assert_eq!(run.statuses("B").last(), Some(&Status::Skipped));
    assert_eq!(w.row("A").current.object(), None);
}

#[test]
fn a_partial_result_is_saved_and_finished() {
    let mut w = World::new();
    let run = w.fault("C(A1)", Partial).attempt("A {}");
    run.calls("C(A1)!").rows("A1 creating");
    let id = w.stored("A", "id");
    w.apply("A {}").calls("C*(A1)").rows("A1 created");
    assert_eq!(w.objects(), [id]);
}

#[test]
fn an_interrupted_create_finds_its_object() {
    let mut w = World::of("read");
    w.fault("C(A1)", CrashAfter).attempt("A {}");
    let run = w.apply("A {}");
    run.planned("A +").calls("r(A1); C*(A1)").rows("A1 created");
}

#[test]
fn an_interrupted_create_that_made_nothing_looks_again_and_creates() {
    let mut w = World::of("read");
    w.fault("C(A1)", CrashBefore).attempt("A {}");
    let run = w.apply("A {}");
    run.calls("r(A1); R(A1); C(A1)").rows("A1 created");
}

#[test]
fn a_failed_recovery_probe_only_warns() {
    let mut w = World::of("read");
    w.fault("C(A1)", CrashAfter).attempt("A {}");
    let run = w.fault("r(A1)", FailBefore).apply("A {}");
    run.calls("r(A1)!; R(A1); C*(A1)").rows("A1 created");
    assert!(run.diagnostics.iter().any(|d| !d.is_error()));
}

#[test]
fn an_unfinished_create_can_be_replaced() {
    let mut w = World::new();
    w.fault("C(A1)", Partial).attempt("A { k = 1 }");
    w.apply("A { k = 2 }")
        .calls("C(A2); D(A1)")
        .rows("A2 created");
}

#[test]
fn a_resumed_update_starts_from_the_last_settled_inputs() {
    for v in ["1", "2", "3"] {
        let mut w = World::new();
        w.apply("A { v = 1 }");
        let run = w.fault("U(A1)", FailAfter).attempt("A { v = 2 }");
        run.rows("A1 updating");
        let run = w.apply(&format!("A {{ v = {v} }}"));
        let update = run.calls("U(A1)").rows("A1 updated").call("U(A1)");
        assert_eq!(text(update.old_inputs.as_ref().unwrap(), "v"), "1");
        assert_eq!(text(&update.inputs, "v"), v);
    }
}

#[test]
fn a_half_deleted_resource_can_be_declared_again() {
    let mut w = World::new();
    w.apply("A {}");
    let run = w.fault("D(A1)", FailAfter).attempt("locals {}");
    run.rows("A1 deleting");
    let run = w.apply("A {}");
    run.planned("A +").calls("C*(A1)").rows("A1 created");
}

#[test]
fn a_hung_call_times_out_while_the_others_share_the_slots() {
    let mut w = World::new();
    w.rig.limits.parallelism = 2.try_into().unwrap();
    w.rig.limits.call_timeout = Some(Duration::from_secs(1));
    let run = w
        .fault("C(A1)", Hang)
        .attempt("A {}; B {}; E {}; G {}; H {}");
    run.failed("call_timeout", "A");
    run.calls("C(A1)! ‖ C(B1) ‖ C(E1) ‖ C(G1) ‖ C(H1)");
    run.rows("A1 creating, B1 created, E1 created, G1 created, H1 created");
    let running_at = |moment| {
        let running = run.made.iter().filter(|call| call.began <= moment);
        running.filter(|call| call.ended > Some(moment)).count()
    };
    assert_eq!(run.made.iter().map(|c| running_at(c.began)).max(), Some(2));
}

#[test]
fn a_plan_reports_every_error_together() {
    let mut w = World::new();
    w.apply("A {}; B {}; E {}");
    w.fault("f(A1)", FailBefore).fault("f(B1)", FailBefore);
    let run = w.attempt("A {}; B {}; E {}");
    run.refused(INJECTED, "A").refused(INJECTED, "B").calls("");
    run.call("f(E1)");
}

#[test]
fn a_retry_keeps_its_idempotency_key_and_another_change_gets_its_own() {
    let mut w = World::new();
    let mut attempt = |call, fault, config| {
        let run = w.fault(call, fault).attempt(config);
        run.call(call).attempt.unwrap()
    };
    let attempts = [
        attempt("C(A1)", CrashAfter, "A { v = 1 }"),
        attempt("C(A1)", FailBefore, "A { v = 1 }"),
        attempt("C(A1)", FailBefore, "A { v = 2 }"),
        attempt("C(A1)", Surprising, "A { v = 2 }"),
        attempt("U(A1)", LoseAfter, "A { v = 3 }"),
        attempt("U(A1)", FailBefore, "A { v = 3 }"),
        attempt("D(A1)", CrashBefore, "locals {}"),
        attempt("D(A1)", FailBefore, "locals {}"),
    ];
    let mut keys = std::collections::BTreeSet::new();
    for [first, retry] in attempts.as_chunks().0 {
        assert_eq!((first.key, first.number, retry.number), (retry.key, 1, 2));
        assert!(keys.insert(first.key), "two changes share a key");
    }
}

#[test]
fn a_store_failure_ends_the_run_and_the_next_one_recovers() {
    let config = "A {}; B { ref = A.id }";
    for (skipped, calls) in [(0, ""), (1, ""), (2, "C(A1)"), (3, "C(A1)")] {
        let mut w = World::new();
        let run = w.store_fault(skipped, FailBefore).attempt(config);
        run.failed(INJECTED, "").calls(calls);
        w.apply(config);
        assert_eq!(w.rows().matches("created").count(), 2);
        assert_eq!(w.objects().len(), 2);
    }
}

#[test]
fn after_a_store_failure_even_independent_steps_do_not_start() {
    let mut w = World::new();
    let mut applying = w.pause_at("C(E1)", "A {}; B { ref = A.id }; E {}; G { ref = E.id }");
    w.advance(&mut applying, |w| w.rows() == "A1 creating, E1 creating");
    let run = w.store_fault(0, FailBefore).finish(applying);
    run.ended(Outcome::Failed).calls("C(A1) ‖ C(E1)");
}
