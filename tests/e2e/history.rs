//! `history`, `rollback` and `drift`.

use std::fs;

use crate::fixtures::{NOTE, assert_pages, pages};
use crate::support::Sandbox;

#[test]
fn history_says_who_changed_what_newest_first() {
    let mut sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    sandbox.set_env("USER", "ben");
    sandbox.ok("apply -auto-approve -var text=second");
    sandbox.destroy();

    let history = sandbox.snapshot(&sandbox.ok("history"));
    let history = history.replace(&format!("by {} ", sandbox.user()), "by [USER] ");
    insta::assert_snapshot!("history", history);
    let latest = sandbox.ok("history -json -limit=1").json();
    assert_eq!(latest["version"], 3);
    assert_eq!(latest["changes"][0]["address"], "fs_file.note");
}

#[test]
fn rollback_restores_the_configuration_and_variables_of_a_version() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.ok("apply -auto-approve -var text=given");
    sandbox.write("main.tf", pages(2));
    sandbox.apply();
    assert!(!sandbox.exists("note.txt"));

    let output = sandbox.ok("rollback 1 -auto-approve");
    output.says("restores configuration, not data");
    assert_eq!(sandbox.read("note.txt"), "given");
    assert_eq!(sandbox.files("out"), [""; 0]);
    assert_eq!(sandbox.read("main.tf"), pages(2));
}

#[test]
fn rollback_uses_the_files_that_the_version_read() {
    let sandbox = Sandbox::with(&NOTE.replace("var.text", "file(\"source.txt\")"));
    for text in ["then", "now"] {
        sandbox.write("source.txt", text);
        sandbox.apply();
    }
    sandbox.ok("rollback 1 -auto-approve");
    assert_eq!(sandbox.read("note.txt"), "then");
}

#[test]
fn rollback_to_a_version_that_never_was_changes_nothing() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    let output = sandbox.run("rollback 7 -auto-approve");
    output.failed_with("unknown_version");
    assert_eq!(sandbox.read("note.txt"), "first");
}

#[test]
fn repair_restores_what_state_records() {
    let sandbox = Sandbox::with(&pages(3));
    sandbox.ok("apply -auto-approve -var edition=applied");
    let drift = "drift -detailed-exitcode -var edition=applied";
    sandbox.ok(drift).says("No drift.");
    sandbox.ok("drift").says("configuration_changed");

    sandbox.write("out/0.txt", "edited");
    fs::remove_file(sandbox.path("out/1.txt")).unwrap();
    let report = sandbox.run(drift).exited(2);
    let report = report.says("fs_file.page[0]").says("fs_file.page[1]");
    (report.never_says("fs_file.page[2]")).never_says("configuration_changed");
    assert_eq!(sandbox.read("out/0.txt"), "edited");

    // Repair follows state, whatever the configuration has come to say.
    sandbox.write("main.tf", pages(1));
    sandbox.ok("drift -repair -auto-approve");
    assert_pages(&sandbox, 3, "applied");
    sandbox.write("main.tf", pages(3));
    sandbox.ok(drift);
}

#[test]
fn history_tells_moves_rollbacks_and_idle_runs_apart_and_show_takes_a_version() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    sandbox.ok("apply -auto-approve -var text=hunter2");
    let rollback = sandbox.ok("rollback 1 -auto-approve");
    rollback.says("rolls back to version 1");
    sandbox.ok("drift -repair -auto-approve");
    let renamed = NOTE.replace(r#""note""#, r#""memo""#);
    sandbox.write("main.tf", renamed.replace("fs_file.note", "fs_file.memo"));
    sandbox.write(
        "moved.tf",
        "moved {\nfrom = fs_file.note\nto = fs_file.memo\n}",
    );
    sandbox.apply();

    let history = sandbox.ok("history").never_says("hunter2");
    let versions = Vec::from_iter(history.stdout.split("\n\n"));
    for (newest, expected) in [
        (0, "fs_file.note (moved to fs_file.memo)"),
        (0, "fs_file.memo (moved from fs_file.note"),
        (1, "No resource changed."),
        (2, "rollback to 1 by"),
        (3, "Variables changed: text"),
    ] {
        assert!(versions[newest].contains(expected), "{}", history.stdout);
    }
    assert!(!versions[0].contains("Variables"), "{}", history.stdout);
    let second = sandbox.ok("show 2").says(r#""first" -> "hunter2""#);
    second.never_says("plan_consumed");
    sandbox.run("show 6").failed_with("unknown_version");
}

#[test]
fn history_shows_the_order_of_a_replacement() {
    let sandbox = Sandbox::with("resource \"terraform_data\" \"a\" {}");
    sandbox.apply();
    sandbox.ok("apply -auto-approve -replace=terraform_data.a");
    sandbox.ok("history").says("-/+ terraform_data.a");
}
