//! Mistakes are shown where they are, all at once, and change nothing.

use std::fs;

use crate::fixtures::NOTE;
use crate::support::Sandbox;

/// Adds files to an applied stack, and returns what the refused apply says.
#[track_caller]
fn refusal(files: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    for (name, content) in files {
        sandbox.write(name, content);
    }
    let output = sandbox
        .run("apply -auto-approve -var text=second")
        .exited(1);
    assert_eq!(sandbox.read("note.txt"), "first");
    assert_eq!(sandbox.addresses(), ["fs_file.note"]);
    sandbox.snapshot(&output)
}

const MISTAKES: &str = r#"variable "region" {}

resource "fs_fiel" "unknown_type" {}

resource "fs_file" "unknown_attribute" {
  path   = "a"
  contnt = "a"
}

resource "fs_file" "wrong_type" {
  path    = ["b"]
  content = "b"
}

resource "fs_file" "dangling" {
  path    = "c"
  content = fs_file.nope.id
}
"#;

#[test]
fn every_mistake_is_shown_at_once_with_its_source() {
    let shown = refusal(&[("mistakes.tf", MISTAKES)]);
    for line in [1, 3, 7, 11, 17] {
        let source = MISTAKES.lines().nth(line - 1).unwrap();
        assert!(shown.contains(&format!("mistakes.tf:{line}:")), "{shown}");
        assert!(shown.contains(source), "{shown}");
    }
    insta::assert_snapshot!("mistakes", shown);
}

#[test]
fn syntax_errors_in_several_files_are_shown_at_once() {
    let unclosed = "locals {\n  a = \"open\n}\n";
    let no_value = "locals {\n  b =\n}\n";
    insta::assert_snapshot!("syntax", refusal(&[("a.tf", unclosed), ("b.tf", no_value)]));
}

#[test]
fn validate_finds_mistakes_without_variables_or_state() {
    let sandbox = Sandbox::with(MISTAKES);
    let report = sandbox.run("validate -json").exited(1).json();
    let diagnostics = report["diagnostics"].as_array().unwrap().iter();
    let lines: Vec<_> = diagnostics.map(|d| &d["range"]["start"]["line"]).collect();
    assert_eq!(lines, [3, 7, 11, 17]);
    assert_eq!(sandbox.files("."), ["main.tf"]);
}

#[test]
fn an_empty_folder_is_an_error_and_stays_empty() {
    let sandbox = Sandbox::new();
    for command in ["validate", "plan", "apply -auto-approve"] {
        sandbox.run(command).failed_with("no_configuration");
    }
    assert_eq!(sandbox.files("."), [""; 0]);
}

#[test]
fn a_folder_that_lost_its_configuration_does_not_delete_everything() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    fs::remove_file(sandbox.path("main.tf")).unwrap();
    let output = sandbox.run("apply -auto-approve");
    output.failed_with("no_configuration");
    assert_eq!(sandbox.read("note.txt"), "first");
}

#[test]
fn a_mistyped_command_or_flag_is_refused_by_name() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.run("aply").exited(1).says("`aply`");
    sandbox
        .run("apply -auto-aprove")
        .exited(1)
        .says("-auto-aprove");
    assert_eq!(sandbox.files("."), ["main.tf"]);
}

#[test]
fn a_mistyped_address_output_or_workspace_gets_a_suggestion() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.write("more.tf", r#"output "index" { value = 1 }"#);
    sandbox.apply();
    for (command, suggestion) in [
        ("plan -answer=fs_file.noet=forget", "mean fs_file.note?"),
        ("output indx", r#"mean "index"?"#),
        ("workspace select defalt", r#"mean "default"?"#),
    ] {
        sandbox.run(command).failed_with(suggestion);
    }
}

#[test]
fn hints_lead_to_a_task_and_to_a_missing_quote() {
    let task = "task \"exec_command\" \"a\" { command = [\"true\"] }";
    let misread = format!("{task}\noutput \"o\" {{ value = exec_command.a.stdout }}");
    let unclosed = "resource \"fs_file\" \"a\" {\n  content = \"hunter2\n}";
    for (configuration, hint) in [
        (&*task.replace("task", "resource"), "an action and a task"),
        (&misread, "Did you mean task.exec_command.a?"),
        (unclosed, "content = \"…\n"),
    ] {
        let refused = Sandbox::with(configuration).run("validate").exited(1);
        refused.says(hint).never_says("hunter2");
    }
}
