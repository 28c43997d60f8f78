//! No provider outlives its engine.

use crate::support::{ENGINE, Process, Running, Sandbox, Signal};
use crate::{assert_nothing_is_left, bad_provider, with_acts};

fn hung_apply() -> (Sandbox, Running) {
    let sandbox = with_acts(&["hang"]);
    let mut apply = sandbox.purlin("apply -auto-approve").start();
    apply.wait_until("the call to begin", |_| sandbox.exists("began-hang"));
    (sandbox, apply)
}

#[test]
fn a_provider_that_ignores_its_input_dies_with_a_killed_engine_and_so_does_its_child() {
    let (sandbox, apply) = hung_apply();
    sandbox.wait_for_process("/bin/sleep");
    sandbox.wait_for_process(ENGINE).kill();
    apply.wait().exited(1);
    assert_nothing_is_left(&sandbox);
}

#[test]
fn the_next_engine_waits_until_the_last_ones_providers_are_dead() {
    let (sandbox, apply) = hung_apply();
    let engine = sandbox.wait_for_process(ENGINE);
    let provider = sandbox.wait_for_process(bad_provider());
    let mut others = sandbox.processes().into_iter();
    let reaper = others.find(Process::assists_the_engine).unwrap();
    // The reaper waits for its pipe to close, so a second writer holds it back.
    let pipe = format!("/proc/{}/fd/0", reaper.id);
    let pipe = std::fs::File::options().write(true).open(pipe).unwrap();
    engine.kill();
    apply.wait().exited(1);

    let lock = std::fs::File::open(sandbox.path(".purlin/engine")).unwrap();
    assert!(sandbox.processes().contains(&provider) && lock.try_lock().is_err());
    let next = sandbox.purlin("state list").start();
    drop(pipe);
    next.wait().succeeded().says("bad_thing.n0");
    assert!(!sandbox.processes().contains(&provider));
}

#[test]
fn killing_the_cli_ends_its_run_and_the_next_apply_needs_no_pause() {
    let (sandbox, mut apply) = hung_apply();
    apply.kill();
    sandbox.edit("main.tf", "hang", "succeed");
    sandbox.apply();
    assert_nothing_is_left(&sandbox);
}

#[test]
fn sigterm_interrupts_the_run_and_leaves_nothing() {
    let (sandbox, apply) = hung_apply();
    sandbox.wait_for_process(ENGINE).signal(Signal::TERM);
    let output = apply.wait().never_says("engine_lost");
    assert!(!output.status.success());
    assert_nothing_is_left(&sandbox);
    sandbox.ok("history").says("interrupted");
}
