//! An `exec_resource` whose object, or whose script, changes behind Purlin's back.

use crate::support::Sandbox;

const USER: &str = r#"
resource "exec_resource" "user" {
  program = ["./user.sh"]
  calls   = ["read"]
  input   = { titles = toset(["cook"]), age = 30 }
}"#;

/// Keeps a title in a file, and adds `more` to its answers.
fn with_script(more: &str) -> Sandbox {
    let sandbox = Sandbox::with(USER);
    let script = format!(
        r#"#!/bin/sh
case $(cat) in
  *'"call":"reconcile"'*) echo cook > title ;;
  *'"call":"delete"'*) rm title; exit ;;
esac
test -e title || {{ echo '{{"found": false}}'; exit; }}
title=\"$(cat title)\"
echo '{{"found": true, "owned": true, "id": "u", "output": '$title'{more}}}'
"#
    );
    sandbox.write_script("user.sh", &script);
    sandbox.apply();
    sandbox
}

#[test]
fn drift_in_the_output_alone_is_accepted_with_a_warning() {
    let sandbox = with_script("");
    sandbox.write("title", "king");
    sandbox.ok("plan -detailed-exitcode").says("drift_accepted");
}

#[test]
fn drift_in_an_input_that_the_script_reports_is_undone() {
    let sandbox = with_script(r#", "input": {"age": 30, "titles": ['$title']}"#);
    sandbox.assert_plan_is_empty();
    sandbox.write("title", "king");
    sandbox.apply().says("king").never_says("drift_accepted");
    assert_eq!(sandbox.read("title"), "cook\n");
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_renamed_script_is_explained_and_the_advice_works() {
    let sandbox = with_script("");
    std::fs::rename(sandbox.path("user.sh"), sandbox.path("account.sh")).unwrap();
    sandbox.edit("main.tf", "user.sh", "account.sh");
    for command in ["plan", "destroy -auto-approve"] {
        let failed = sandbox.run(command).failed_with("cannot_start");
        failed.says("last applied").never_says("account.sh");
    }
    sandbox.ok("apply -auto-approve -refresh=false");
    sandbox.destroy();
    assert!(!sandbox.exists("title"));
}
