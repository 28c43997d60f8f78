//! Values stay out of stored bytes, and sensitive ones out of output too.

use std::fs;

use crate::cloud::{Cloud, resource};
use crate::fixtures::crash_engine;
use crate::support::Sandbox;

/// No part repeats, so compression would leave it whole.
const MARKER: &str = "qZ7vK2xW9pLm4RtY";

fn configuration(sensitive: bool) -> String {
    format!(
        r#"
        variable "token" {{ sensitive = {sensitive} }}
        resource "terraform_data" "copy" {{ input = {{ nested = [var.token] }} }}
        resource "fs_file" "env" {{
          path    = "app.env"
          content = "TOKEN=${{var.token}}"
        }}
        output "token" {{
          value     = var.token
          sensitive = {sensitive}
        }}
        "#
    )
}

/// Searches the state, the home and temporary folders and all else in the sandbox.
fn files_with_marker(sandbox: &Sandbox) -> Vec<String> {
    sandbox.wait_until_no_process_is_left();
    let mut files = sandbox.files(sandbox.root());
    assert!(files.iter().any(|file| file.starts_with("work/.purlin/")));
    files.retain(|file| {
        let path = sandbox.root().join(file);
        let content = path.is_file().then(|| fs::read(path).unwrap());
        String::from_utf8_lossy(&content.unwrap_or_default()).contains(MARKER)
    });
    files
}

#[test]
fn a_variables_value_is_in_no_byte_that_purlin_stores() {
    let sandbox = Sandbox::with(&configuration(false));
    sandbox.ok(&format!("plan -out=next -var token={MARKER}"));
    sandbox.ok("apply next");
    assert_eq!(files_with_marker(&sandbox), ["work/app.env"]);

    sandbox.write("terraform.tfvars", format!("token = \"{MARKER}-2\""));
    sandbox.apply();
    sandbox.destroy();
    assert_eq!(files_with_marker(&sandbox), ["work/terraform.tfvars"]);
}

#[test]
fn a_crash_leaves_no_value_behind() {
    let variable = "variable \"token\" {}\n".to_owned();
    let cloud = Cloud::with(&[variable, resource("db", "${var.token}", "")]);
    let arguments = format!("apply -auto-approve -var token={MARKER}");
    crash_engine(&cloud, cloud.start_held_at("reconcile db", &arguments));
    let files = files_with_marker(&cloud);
    let (id, _) = cloud.objects().pop_first().unwrap();
    assert_eq!(files, [format!("work/cloud/objects/{id}")]);
}

#[test]
fn a_sensitive_value_is_printed_only_when_asked_for_by_name() {
    let mut sandbox = Sandbox::with(&configuration(true));
    sandbox.set_env("TF_VAR_token", MARKER);
    sandbox.apply().says("sensitive").never_says(MARKER);
    assert_eq!(sandbox.ok("output -raw token").stdout, MARKER);

    sandbox.write("app.env", format!("TOKEN={MARKER} edited by hand"));
    sandbox.set_env("TF_VAR_token", format!("{MARKER}-2"));
    for command in [
        "drift",
        "plan -out=next",
        "plan -json",
        "show next",
        "apply -json next",
        "show",
        "state show fs_file.env",
        "state show terraform_data.copy",
        "output",
        "history",
        "destroy -auto-approve",
    ] {
        sandbox.ok(command).never_says(MARKER);
    }
    assert_eq!(files_with_marker(&sandbox), [""; 0]);
}

#[test]
fn errors_do_not_quote_a_sensitive_value() {
    for (mistake, code) in [
        ("output \"leak\" { value = var.token }", "sensitive_output"),
        ("locals { number = tonumber(var.token) }", "invalid_call"),
        (
            "locals { entry = { a = 1 }[var.token] }",
            "unknown_attribute",
        ),
        (
            "resource \"terraform_data\" \"each\" { for_each = toset([var.token]) }",
            "invalid_for_each",
        ),
        (
            "resource \"fs_directory\" \"d\" {\n path = \"d\"\n mode = var.token\n}",
            "invalid_mode",
        ),
    ] {
        let sandbox = Sandbox::with(&(configuration(true) + mistake));
        let output = sandbox.run(&format!("apply -auto-approve -var token={MARKER}"));
        output.failed_with(code).never_says(MARKER);
    }
}

#[test]
fn a_value_that_becomes_sensitive_is_hidden_in_what_a_task_made_of_it() {
    let configuration = |sensitive: bool| {
        format!(
            r#"
            variable "token" {{ sensitive = {sensitive} }}
            task "exec_command" "echo" {{
              command = ["cat"]
              input   = var.token
            }}
            resource "terraform_data" "copy" {{ input = task.exec_command.echo.stdout }}
            "#
        )
    };
    let mut sandbox = Sandbox::with(&configuration(false));
    sandbox.set_env("TF_VAR_token", MARKER);
    sandbox.apply();
    sandbox.ok("show").says(MARKER);
    sandbox.write("main.tf", configuration(true));
    sandbox.apply().never_says(MARKER);
    sandbox.ok("show").never_says(MARKER);
}

fn file_block(name: &str, arguments: &str) -> String {
    format!("resource \"fs_file\" {name:?} {{\npath = \"f\"\n{arguments}\n}}\n")
}

#[test]
fn what_one_row_calls_sensitive_stays_hidden_when_another_takes_its_object() {
    let plain = file_block("b", "content = \"none\"");
    let secret = file_block("a", &format!("content = sensitive({MARKER:?})"));
    let copied = file_block("a", "source = sensitive(\"original\")");
    let import = "import {\nto = fs_file.b\nid = \"f\"\n}";
    for former in [secret, copied] {
        let sandbox = Sandbox::with(&former);
        sandbox.write("original", MARKER);
        sandbox.apply();
        for (more, flags) in [
            ("", ""),
            ("", "-json"),
            ("", "-link=fs_file.b=f"),
            (import, ""),
            ("", "-stage=other -adopt"),
        ] {
            sandbox.write("main.tf", format!("{plain}{more}"));
            let plan = sandbox.ok(&format!("plan {flags}"));
            plan.says("fs_file.b").never_says(MARKER);
        }
        sandbox.apply().never_says(MARKER);
        sandbox.ok("show").says("none");
        sandbox.assert_plan_is_empty();
    }
}
