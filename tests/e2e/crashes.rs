//! `kill -9` of each process, at several moments of a 200-file apply.

use crate::cloud::{Cloud, resource};
use crate::fixtures::{assert_pages, pages};
use crate::support::{ENGINE, EXEC_PROVIDER, FS_PROVIDER, Process, Running, Sandbox};

const PAGES: usize = 200;
/// How many files exist when the kill comes.
const MOMENTS: [usize; 3] = [1, 70, 140];

fn pages_written(sandbox: &Sandbox) -> usize {
    sandbox.files("out").len()
}

/// `kill` is given the CLI, and the processes of the engine and the provider.
fn one_more_apply_recovers(kill: impl Fn(&mut Running, &Process, &Process)) {
    let mut cut_short = 0;
    for moment in MOMENTS {
        let sandbox = Sandbox::with(&pages(PAGES));
        let mut run = sandbox.purlin("apply -auto-approve").start();
        run.wait_until("the kill", |_| pages_written(&sandbox) >= moment);
        // On a busy machine the apply can outrun this test.
        let found = [ENGINE, FS_PROVIDER].map(|program| sandbox.find_process(program));
        if let [Some(engine), Some(provider)] = found {
            kill(&mut run, &engine, &provider);
        }
        cut_short += usize::from(!run.wait().status.success());

        sandbox.apply();
        assert_pages(&sandbox, PAGES, "first");
        sandbox.assert_plan_is_empty();
        sandbox.wait_until_no_process_is_left();
    }
    assert!(cut_short > 0, "every apply ended before its kill");
}

#[test]
fn one_more_apply_recovers_from_a_killed_cli() {
    one_more_apply_recovers(|cli, _, _| cli.kill());
}

#[test]
fn one_more_apply_recovers_from_a_killed_engine() {
    one_more_apply_recovers(|_, engine, _| engine.kill());
}

#[test]
fn one_more_apply_recovers_from_a_killed_provider() {
    one_more_apply_recovers(|_, _, provider| provider.kill());
}

#[test]
fn destroy_removes_all_that_a_killed_apply_made() {
    let sandbox = Sandbox::with(&pages(PAGES));
    let mut run = sandbox.purlin("apply -auto-approve").start();
    run.wait_until("the kill", |_| pages_written(&sandbox) >= 20);
    sandbox.processes().iter().for_each(Process::kill);
    run.wait();

    sandbox.destroy();
    assert_pages(&sandbox, 0, "");
}

#[test]
fn killing_the_cli_ends_a_call_that_would_never_return() {
    let cloud = Cloud::with(&[resource("db", "one", "")]);
    let mut run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    run.kill();
    cloud.wait_until_no_process_is_left();
}

#[test]
fn a_killed_engine_is_reported_and_takes_its_providers_with_it() {
    let cloud = Cloud::with(&[resource("db", "one", "")]);
    let run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    cloud.wait_for_process(ENGINE).kill();
    run.wait().failed_with("engine_lost");
    cloud.wait_until_no_process_is_left();

    let history = cloud.ok("history -json").json_lines();
    assert_eq!(history[0]["outcome"], "interrupted");
}

#[test]
fn a_killed_provider_fails_its_own_steps_and_is_named() {
    let file = "resource \"fs_file\" \"a\" {\n path = \"a\"\n content = \"a\"\n}\n";
    let cloud = Cloud::with(&[resource("db", "one", ""), file.to_owned()]);
    let run = cloud.start_held_at("reconcile db", "apply -auto-approve");
    cloud.wait_for_process(EXEC_PROVIDER).kill();
    let output = run.wait().failed_with("provider_crashed");
    output.says("provider \"exec\"").says("1 added");
    assert_eq!(cloud.read("a"), "a");

    cloud.release("reconcile db");
    cloud.apply();
    assert_eq!(cloud.contents(), ["one"]);
    cloud.wait_until_no_process_is_left();
}
