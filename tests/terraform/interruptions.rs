//! Creates that are cut short. None is repeated unasked, and no process is left.

use crate::support::{ENGINE, Process, Running, Sandbox, Signal};
use crate::{BRIDGE, calls, converge, kit, server, with_kit};

fn mid_create(act: &str) -> (Sandbox, Running) {
    let sandbox = with_kit(&server(&format!("act = {act:?}")));
    let mut apply = sandbox.purlin("apply -auto-approve").start();
    apply.wait_until("the create to begin", |_| sandbox.exists("hanging"));
    sandbox.edit("main.tf", act, "succeed");
    (sandbox, apply)
}

#[track_caller]
fn assert_asks_and_makes_nothing(sandbox: &Sandbox) {
    sandbox.wait_until_no_process_is_left();
    sandbox
        .run("apply -auto-approve")
        .exited(3)
        .says("does kit_server.web exist?");
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
}

#[test]
fn killing_the_engine_the_bridge_or_the_provider_leaves_a_question() {
    for victim in [ENGINE.into(), BRIDGE.into(), kit()] {
        let (sandbox, apply) = mid_create("hang-deaf");
        sandbox.wait_for_process(victim).kill();
        apply.wait().exited(1);
        assert_asks_and_makes_nothing(&sandbox);
        sandbox.wait_until_no_process_is_left();
        for folder in ["tmp", "run"] {
            assert_eq!(sandbox.root().join(folder).read_dir().unwrap().count(), 0);
        }
    }
}

#[test]
fn killing_the_cli_leaves_a_question_if_the_provider_will_not_stop() {
    let (sandbox, mut apply) = mid_create("hang-deaf");
    apply.kill();
    assert_asks_and_makes_nothing(&sandbox);
}

#[test]
fn a_provider_dies_even_if_all_of_purlin_is_killed_at_once() {
    let (sandbox, _apply) = mid_create("hang-deaf");
    let mut ours = sandbox.processes();
    ours.retain(|process| process.program != kit());
    ours.iter().for_each(|process| process.signal(Signal::STOP));
    ours.iter().for_each(Process::kill);
    assert_asks_and_makes_nothing(&sandbox);
}

#[test]
fn a_stopped_provider_has_what_it_made_recorded() {
    let (sandbox, mut apply) = mid_create("hang");
    apply.kill();
    sandbox.wait_until_no_process_is_left();
    assert_eq!(calls(&sandbox, "StopProvider"), 1);
    converge(&sandbox, &["kit_server.web: delete, create"]);
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
}

#[test]
fn a_stopped_provider_that_reports_no_object_is_not_believed() {
    let (sandbox, mut apply) = mid_create("hang-forget");
    apply.kill();
    assert_asks_and_makes_nothing(&sandbox);
}

fn after_a_lost_create() -> Sandbox {
    let sandbox = with_kit(&server("act = \"vanish\""));
    sandbox
        .run("apply -auto-approve")
        .exited(1)
        .says("reported success");
    sandbox.edit("main.tf", "vanish", "succeed");
    assert_asks_and_makes_nothing(&sandbox);
    sandbox
}

#[test]
fn a_linked_object_is_finished_in_place() {
    let sandbox = after_a_lost_create();
    sandbox.ok("apply -auto-approve -link=kit_server.web=web-1");
    sandbox.assert_plan_is_empty();
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
    assert_eq!(calls(&sandbox, "ApplyResourceChange"), 2);
}

#[test]
fn the_run_that_links_an_object_never_replaces_it() {
    let sandbox = after_a_lost_create();
    sandbox.edit("main.tf", r#"name = "web""#, r#"name = "www""#);
    sandbox
        .ok("apply -auto-approve -link=kit_server.web=web-1")
        .says("link_needs_replacement");
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
    converge(&sandbox, &["kit_server.web: delete, create"]);
}

#[test]
fn answering_recreate_accepts_a_duplicate() {
    let sandbox = after_a_lost_create();
    sandbox.ok("apply -auto-approve -answer=kit_server.web=recreate");
    assert_eq!(sandbox.files("cloud"), ["web-1", "web-2"]);
}
