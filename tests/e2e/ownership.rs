//! Purlin changes and deletes only what is its own.

use std::fs;

use crate::fixtures::{NOTE, example, planned};
use crate::support::Sandbox;

#[test]
fn two_folders_never_own_each_others_files() {
    let mut sandbox = Sandbox::new();
    let configuration = NOTE.replace("note.txt", "../shared.txt");
    // The same folder name, in case a stack were named after it.
    for folder in ["one/infra", "two/infra"] {
        sandbox.write(format!("{folder}/main.tf"), &configuration);
    }
    sandbox.edit("two/infra/main.tf", "../", "../../one/");
    sandbox.ok("-chdir=one/infra apply -auto-approve");

    sandbox.cd("two/infra");
    let output = sandbox.run("apply -auto-approve -var text=stolen");
    output.failed_with("owned_by_someone_else");
    sandbox.destroy();
    assert_eq!(sandbox.read("../../one/shared.txt"), "first");
}

#[test]
fn two_stages_never_own_each_others_files() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    let output = sandbox.run("apply -auto-approve -stage=test -var text=stolen");
    output.failed_with("owned_by_someone_else");
    assert_eq!(sandbox.read("note.txt"), "first");
}

#[test]
fn an_existing_file_is_left_alone_unless_adopted() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.write("note.txt", "mine");
    let refusal = sandbox.run("apply -auto-approve");
    refusal.failed_with("owned_by_someone_else").says("-adopt");
    assert_eq!(sandbox.read("note.txt"), "mine");

    assert_eq!(planned(&sandbox, "-adopt"), ["adopt fs_file.note"]);
    sandbox.ok("apply -auto-approve -adopt");
    assert_eq!(sandbox.read("note.txt"), "first");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_file_that_appears_after_planning_is_not_overwritten() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.ok("plan -out=next");
    sandbox.write("note.txt", "mine");
    sandbox
        .run("apply next")
        .failed_with("owned_by_someone_else");
    sandbox.destroy();
    assert_eq!(sandbox.read("note.txt"), "mine");
}

#[test]
fn destroy_spares_a_strangers_file_in_a_managed_folder() {
    let sandbox = example("hello");
    sandbox.apply();
    sandbox.write("out/diary.txt", "mine");
    sandbox
        .run("destroy -auto-approve")
        .says("fs_directory.out");
    assert_eq!(sandbox.files("out"), ["diary.txt"]);

    fs::remove_file(sandbox.path("out/diary.txt")).unwrap();
    sandbox.destroy();
    assert_eq!(sandbox.addresses(), [""; 0]);
}

#[test]
fn adopting_keeps_what_is_ignored() {
    let sandbox = Sandbox::with(
        r#"
        resource "fs_file" "a" {
          path    = "a"
          content = "declared"
          lifecycle { ignore_changes = [content] }
        }
        "#,
    );
    sandbox.write("a", "found");
    sandbox.ok("apply -auto-approve -adopt");
    assert_eq!(sandbox.read("a"), "found");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_refusal_names_the_object_and_the_stage_that_has_it() {
    let sandbox = Sandbox::with(crate::fixtures::NOTE);
    sandbox.apply();
    sandbox.write("a.tftest.hcl", "run \"r\" {}");
    for (command, advice) in [
        ("plan -stage=prod", "state rm"),
        ("test", "test -stage=NAME"),
    ] {
        let refused = sandbox.run(command).exited(1).says("owned_by_someone_else");
        let refused = refused.says("(note.txt) belongs to fs_file.note in");
        refused.says(advice).never_says("adopt = true");
    }
}
