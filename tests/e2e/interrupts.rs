//! Ctrl-C and call timeouts.

use crate::cloud::{Cloud, resource};

/// `web` waits for `db`.
fn db_then_web(db_extra: &str) -> Cloud {
    let web = resource("web", "web", "depends_on = [exec_resource.db]");
    Cloud::with(&[resource("db", "db", db_extra), web])
}

/// With `db` stuck after its effect and the run over, the next apply finishes the same object.
#[track_caller]
fn assert_db_is_resumed(cloud: &Cloud) {
    cloud.wait_until_no_process_is_left();
    cloud.ok("state show exec_resource.db").says("(creating)");
    cloud.release("reconcile db");
    assert_eq!(cloud.steps_of_apply(), ["reconcile db", "reconcile web"]);
    assert_eq!(cloud.contents(), ["db", "web"]);
}

#[test]
fn ctrl_c_lets_the_running_step_finish_and_starts_no_other() {
    let cloud = db_then_web("");
    let mut run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    run.press_ctrl_c();
    run.wait_for_text("running steps will finish");
    cloud.ok("state show exec_resource.db").says("(creating)");
    cloud.release("reconcile db");
    run.wait().exited(1).says("interrupted. Resources: 1 added");

    assert_eq!(cloud.contents(), ["db"]);
    assert_eq!(cloud.steps_of_apply(), ["reconcile web"]);
}

#[test]
fn a_second_ctrl_c_cancels_the_running_step() {
    let cloud = db_then_web("");
    let mut run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    run.press_ctrl_c();
    run.wait_for_text("Press Ctrl-C again");
    run.press_ctrl_c();
    let ended = run.wait().exited(1).says("Apply interrupted");
    ended.never_says("gRPC status");
    assert_db_is_resumed(&cloud);
}

#[test]
fn ctrl_c_while_planning_applies_nothing() {
    let cloud = db_then_web("");
    let mut run = cloud.start_held_at("read db", "apply -auto-approve");
    run.press_ctrl_c();
    run.wait_for_text("Press Ctrl-C again");
    cloud.release("read db");
    run.wait().exited(1);
    assert_eq!(cloud.changes(), []);
}

#[test]
fn a_call_past_the_call_timeout_fails_and_is_resumed() {
    let cloud = db_then_web("");
    // Planned apart, so that only the call that never returns is under the limit.
    cloud.ok("plan -out=next");
    cloud.hold("reconcile db");
    let output = cloud.run("apply -call-timeout=300ms next");
    output.failed_with("call_timeout").says("exec_resource.db");
    assert_db_is_resumed(&cloud);
}

#[test]
fn a_resource_can_set_its_own_timeout() {
    let cloud = db_then_web("lifecycle { timeout = \"2s\" }");
    // The limit covers reads too, and on a busy machine one could reach it.
    cloud.edit("main.tf", "[\"read\"]", "[]");
    cloud.hold("reconcile db");
    let output = cloud.run("apply -auto-approve");
    output.failed_with("call_timeout").says("exec_resource.db");
    cloud.edit("main.tf", "2s", "10m");
    assert_db_is_resumed(&cloud);
}
