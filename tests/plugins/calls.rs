//! Calls that go wrong.

use crate::support::{Output, Sandbox};
use crate::{assert_nothing_is_left, starts, with_acts};

const ONE_AT_A_TIME: &str = "apply -auto-approve -parallelism=1";

/// Whichever order the steps take, one that succeeds comes after the one that misbehaves.
fn between_successes(act: &str, flags: &str, code: &str) -> (Sandbox, Output) {
    let sandbox = with_acts(&["succeed", act, "succeed"]);
    let output = sandbox.run(&format!("{ONE_AT_A_TIME} {flags}"));
    let output = output.failed_with(code).never_says("hunter2");
    // Showing a row starts its provider too, and only the apply's starts are to be counted.
    let started = sandbox.read("starts");
    for address in ["bad_thing.n0", "bad_thing.n2"] {
        sandbox
            .ok(&format!("state show {address}"))
            .says("\"made\"");
    }
    sandbox.write("starts", started);
    assert_nothing_is_left(&sandbox);
    (sandbox, output)
}

#[test]
fn optional_calls_may_be_unimplemented() {
    let sandbox = with_acts(&["succeed"]);
    sandbox.apply();
    sandbox.assert_plan_is_empty();
    sandbox.destroy();
    assert!(sandbox.addresses().is_empty());
}

#[test]
fn a_crash_fails_one_step_and_the_provider_is_restarted_and_configured_again() {
    let (sandbox, output) = between_successes("crash", "", "provider_crashed");
    let output = output.says("\"bad\" exited with status 3 during Reconcile");
    output.says("about to crash with (sensitive value)");
    assert_eq!(starts(&sandbox), 2);
    sandbox.edit("main.tf", "crash", "succeed");
    sandbox.apply();
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_crashed_create_that_is_not_repeatable_waits_for_an_answer() {
    let mut sandbox = with_acts(&["crash"]);
    sandbox.set_env("NOT_REPEATABLE", "1");
    sandbox.run(ONE_AT_A_TIME).failed_with("provider_crashed");
    sandbox.edit("main.tf", "crash", "succeed");

    let answer = "-answer=bad_thing.n0=recreate";
    sandbox.run("plan").exited(3).says(answer);
    sandbox.run(ONE_AT_A_TIME).exited(3).says(answer);
    assert!(!sandbox.exists("began-succeed"));
    sandbox.ok(&format!("{ONE_AT_A_TIME} {answer}"));
    assert!(sandbox.exists("began-succeed"));
    sandbox.assert_plan_is_empty();
}

#[test]
fn restarts_are_bounded() {
    let sandbox = with_acts(&["crash"; 10]);
    sandbox
        .run(ONE_AT_A_TIME)
        .failed_with("provider_unavailable");
    assert_eq!(starts(&sandbox), 6);
}

#[test]
fn a_hung_call_times_out_with_the_last_output_and_spares_the_process() {
    let (sandbox, output) = between_successes("hang", "-call-timeout=3s", "timeout");
    output.says("about to hang with (sensitive value)");
    assert_eq!(starts(&sandbox), 1);
}

#[test]
fn a_provider_that_answers_nothing_after_a_timeout_is_replaced() {
    let (sandbox, _) = between_successes("block", "-call-timeout=10s", "timeout");
    assert_eq!(starts(&sandbox), 2);
}

#[test]
fn a_frozen_provider_is_noticed_without_a_time_limit() {
    let (_, output) = between_successes("freeze", "", "provider_crashed");
    output.says("was frozen");
}

#[test]
fn a_reply_against_the_contract_fails_only_its_step() {
    for (act, problem) in [
        ("say_nothing", "it has no result"),
        ("answer_twice", "it has two results"),
        ("answer_unknown", "unknown part"),
    ] {
        let (sandbox, output) = between_successes(act, "", "provider_invalid_reply");
        output.says(problem);
        assert_eq!(starts(&sandbox), 1);
    }
}

#[test]
fn a_flood_of_logs_neither_blocks_the_provider_nor_reaches_the_user() {
    with_acts(&["flood"]).apply().never_says("noise");
}

#[test]
fn a_secret_that_the_provider_repeats_is_masked_everywhere() {
    let mut sandbox = with_acts(&["complain", "refuse"]);
    sandbox.set_env("PURLIN_LOG_FILE", "engine.log");
    (sandbox
        .run(ONE_AT_A_TIME)
        .failed_with("provider_call_failed"))
    .says("cannot use (sensitive value)")
    .says("trying (sensitive value)")
    .says("(sensitive value) is too weak")
    .never_says("hunter2");
    sandbox.wait_until_no_process_is_left();
    let log = sandbox.read("engine.log");
    assert!(
        log.contains("/purlin.v1.Engine/Apply") && !log.contains("hunter2"),
        "{log}"
    );
}
