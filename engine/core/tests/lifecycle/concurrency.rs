//! Saved plans, runs that meet, and runs that are told to stop.

use std::time::Duration;

use futures_util::future::join;
use purlin_model::StageId;
use purlin_model::event::Outcome;

use crate::harness::*;

fn stack(a: u8, b: u8, e: u8) -> String {
    format!("A {{ v = {a}; ref = B.out }}; B {{ v = {b} }}; E {{ v = {e} }}")
}

fn deployed() -> World {
    let mut w = World::new();
    w.apply(&stack(1, 1, 1));
    w
}

#[test]
fn a_plan_outlives_a_change_to_an_unrelated_row() {
    let mut w = deployed();
    let saved = w.save(&stack(2, 1, 1));
    w.apply(&stack(1, 1, 2));
    w.apply_saved(&saved)
        .ended(Outcome::Succeeded)
        .calls("U(A1)");
}

#[test]
fn a_plan_is_stale_once_a_row_that_it_writes_or_reads_changes() {
    for (other, flags, row) in [
        (stack(3, 1, 1), "", "A"),
        (stack(1, 2, 1), "-target=B", "B"),
    ] {
        let mut w = deployed();
        let saved = w.save(&stack(2, 1, 1));
        w.flags(flags).apply(&other);
        let run = w.apply_saved(&saved);
        run.failed("plan_stale", row).calls("").wrote_nothing();
    }
}

#[test]
fn a_plan_to_create_is_stale_once_the_row_appears() {
    let mut w = World::new();
    let saved = w.save("A {}");
    w.apply("A {}");
    w.apply_saved(&saved).failed("plan_stale", "A").calls("");
}

#[test]
fn a_plan_to_delete_is_stale_once_a_dependent_appears() {
    let mut w = World::new();
    w.apply("A {}");
    let saved = w.save("locals {}");
    w.apply("A {}; B { ref = A.id }");
    w.apply_saved(&saved).failed("plan_stale", "B").calls("");
}

#[test]
fn a_plan_applies_at_most_once_however_it_ended() {
    for fault in [Surprising, FailBefore, CrashBefore] {
        let mut w = World::new();
        let saved = w.save("A {}");
        w.fault("C(A1)", fault).apply_saved(&saved);
        w.apply_saved(&saved).failed("plan_consumed", "").calls("");
    }
}

#[test]
fn of_two_applies_of_one_plan_only_one_runs() {
    let mut w = World::new();
    let saved = w.save("A {}");
    let both = join(w.start(&saved), w.start(&saved));
    let run = w.finish(async {
        let (first, second) = both.await;
        assert_eq!(first, Some(Outcome::Succeeded));
        second
    });
    run.failed("plan_consumed", "").calls("C(A1)");
}

#[test]
fn runs_on_different_rows_proceed_together() {
    let mut w = deployed();
    let other = w.save(&stack(1, 1, 2));
    let first = w.pause_at("U(A1)", &stack(2, 1, 1));
    w.apply_saved(&other).ended(Outcome::Succeeded);
    w.finish(first).ended(Outcome::Succeeded);
}

#[test]
fn a_run_cannot_write_what_another_reads() {
    let mut w = deployed();
    let other = w.flags("-target=B").save(&stack(1, 2, 1));
    let first = w.pause_at("U(A1)", &stack(2, 1, 1));
    w.rig.limits.lock_timeout = Duration::from_secs(5);
    let run = w.apply_saved(&other);
    run.failed("state_locked", "B");
    assert!(run.diagnostics[0].summary.contains("ana"));
    w.finish(first).ended(Outcome::Succeeded);
    w.apply_saved(&other)
        .ended(Outcome::Succeeded)
        .calls("U(B1)");
}

#[test]
fn a_run_waits_out_the_lock_timeout_for_its_rows() {
    let mut w = deployed();
    let other = w.flags("-target=B").save(&stack(1, 2, 1));
    let first = w.pause_at("U(A1)", &stack(2, 1, 1));
    w.rig.limits.lock_timeout = Duration::from_secs(5);
    let second = w.start(&other);
    let run = w.finish(async { join(second, first).await.0 });
    run.ended(Outcome::Succeeded).calls("U(A1); U(B1)");
}

#[test]
fn stages_share_neither_rows_nor_claims() {
    let mut w = World::new();
    let first = w.pause_at("C(A1)", "A {}");
    let prod = std::mem::replace(&mut w.rig.stage, StageId::new("shop", "dev"));
    w.apply("A {}").rows("A2 created");
    w.destroy().calls("D(A2)");
    w.rig.stage = prod;
    w.finish(first).ended(Outcome::Succeeded).rows("A1 created");
}

#[test]
fn stop_lets_running_steps_finish_and_starts_no_more() {
    let mut w = World::new();
    let config = "A {}; B { ref = A.id }";
    let applying = w.pause_at("C(A1)", config);
    w.interrupt.stop();
    let run = w.finish(applying);
    run.ended(Outcome::Interrupted)
        .calls("C(A1)")
        .rows("A1 created");
    w.apply(config).calls("C(B1)");
}

#[test]
fn stop_starts_no_call_that_was_waiting_for_a_slot() {
    let mut w = World::new();
    w.rig.limits.parallelism = 1.try_into().unwrap();
    let saved = w.save("A { count = 3 }");
    let mut applying = w.start(&saved);
    w.advance(&mut applying, |w| !w.rows().is_empty());
    w.interrupt.stop();
    w.finish(applying).calls("C(A1[0])").rows("A1[0] created");
}

#[test]
fn abort_cancels_a_running_call_and_leaves_it_in_doubt() {
    let mut w = World::of("once");
    let applying = w.fault("C(A1)", Hang).pause_at("C(A1)", "A {}");
    w.interrupt.abort();
    let run = w.finish(applying);
    run.ended(Outcome::Interrupted)
        .calls("C(A1)!")
        .rows("A1 creating");
    w.attempt("A {}").asked("A recreate");
}
