//! `plan -out`, and `apply` of the file.

use crate::fixtures::NOTE;
use crate::support::Sandbox;

#[test]
fn a_saved_plan_applies_without_asking_and_only_once() {
    let sandbox = Sandbox::with(NOTE);
    let plan = sandbox.ok("plan -out=next -var text=saved");
    sandbox.ok("show next").says(&plan.stdout);

    sandbox.ok("apply next");
    assert_eq!(sandbox.read("note.txt"), "saved");

    sandbox.destroy();
    sandbox.run("apply next").failed_with("plan_consumed");
    assert!(!sandbox.exists("note.txt"));
}

#[test]
fn of_two_applies_of_one_plan_only_one_runs() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.ok("plan -out=next");
    let runs = [(); 2].map(|()| sandbox.purlin("apply next").start());
    let mut outputs = runs.map(|run| run.wait());
    outputs.sort_by_key(|output| output.status.code());
    let [winner, loser] = outputs;
    winner.succeeded();
    loser.failed_with("plan_consumed");
}

#[test]
fn a_plan_is_stale_once_another_run_changes_its_resource() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.ok("plan -out=next -var text=stale");
    sandbox.apply();
    let output = sandbox.run("apply next");
    output.failed_with("plan_stale").says("fs_file.note");
    assert_eq!(sandbox.read("note.txt"), "first");
}

#[test]
fn edits_made_after_planning_are_not_applied() {
    // The id is unknown until apply, so the content is worked out again then.
    let sandbox = Sandbox::with(
        r#"
        resource "terraform_data" "seed" {}
        resource "fs_file" "note" {
          path    = "note.txt"
          content = "planned ${file("source.txt")} ${terraform_data.seed.id}"
        }
        "#,
    );
    sandbox.write("source.txt", "then");
    sandbox.ok("plan -out=next");
    sandbox.edit("main.tf", "planned", "edited");
    sandbox.write("source.txt", "now");
    sandbox.write("broken.tf", "resource {");

    sandbox.ok("apply next");
    assert_eq!(sandbox.mask(&sandbox.read("note.txt")), "planned then [ID]");
}

#[test]
fn a_plan_is_refused_in_another_stage_or_folder() {
    let mut sandbox = Sandbox::with(NOTE);
    sandbox.ok("plan -out=../next -stage=test");
    let output = sandbox.run("apply -stage=prod ../next");
    output.failed_with("plan_scope_mismatch");

    sandbox.cd("../other");
    sandbox.write("main.tf", NOTE);
    sandbox.run("apply ../next").failed_with("plan_not_found");
    assert!(!sandbox.exists("note.txt") && !sandbox.exists("../work/note.txt"));
}
