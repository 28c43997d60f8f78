//! `secret set|list|rm` and `secret()`.

use std::fs;

use crate::fixtures::HOLD_ALL;
use crate::support::Sandbox;

/// No part of either repeats, so compression would leave them whole.
const SECRET: &str = "Hs4nB8cJ1uYd6GwE";
const SENSITIVE: &str = "Tf3mX9aQ5oLk2VzP";

/// Each program repeats both values wherever it can, and fails while the file `fail` exists.
const STACK: &str = r#"
purlin { stack = "shop" }
variable "token" { sensitive = true }
locals {
  command = ["sh", "-c", "echo $KEY >got; echo $KEY $TOKEN; echo $KEY $TOKEN >&2; test ! -e fail"]
}
task "exec_command" "login" {
  command            = local.command
  environment        = { TOKEN = var.token }
  secret_environment = { KEY = secret("api/key") }
}
action "exec_command" "greet" {
  config {
    command            = local.command
    environment        = { TOKEN = var.token }
    secret_environment = { KEY = secret("api/key") }
  }
}
resource "terraform_data" "session" {
  input = task.exec_command.login.stdout
  lifecycle {
    action_trigger {
      events  = [after_create]
      actions = [action.exec_command.greet]
    }
  }
}
resource "fs_file" "receipt" {
  path    = "for-${var.token}"
  content = "paid"
}
output "session" {
  value     = terraform_data.session.output
  sensitive = true
}
"#;

#[test]
fn secrets_are_versioned_and_belong_to_one_stage() {
    let sandbox = Sandbox::with("terraform {}");
    sandbox.set_secret("a", "one").succeeded().says("version 1");
    sandbox.set_secret("a", "two").succeeded().says("version 2");
    sandbox.ok("secret list").says("a  version 2, set by");
    assert_eq!(sandbox.ok("secret list -json -stage=other").stdout, "");

    sandbox.ok("secret rm a");
    assert_eq!(sandbox.ok("secret list").stdout, "");
    sandbox.run("secret rm a").failed_with("secret_missing");
    sandbox.set_secret("a", "three").succeeded();
    assert_eq!(sandbox.ok("secret list -json").json()["version"], 3);
    let audit = sandbox.ok("audit").stdout;
    assert_eq!(
        ["secret_set", "secret_removed"].map(|act| audit.matches(act).count()),
        [3, 1],
        "{audit}"
    );
}

#[test]
fn a_mistaken_secret_set_repeats_nothing_and_stores_nothing() {
    let sandbox = Sandbox::with("terraform {}");
    sandbox.set_secret("a", "\n").failed_with("invalid_secret");
    sandbox
        .set_secret(&format!("a={SECRET}"), "x")
        .failed_with("invalid_secret")
        .never_says(SECRET);
    sandbox
        .set_secret(&format!("a {SECRET}"), "x")
        .exited(1)
        .never_says(SECRET);
    assert_eq!(sandbox.ok("secret list").stdout, "");
}

#[test]
fn a_typed_secret_is_not_echoed() {
    let sandbox = Sandbox::with("terraform {}");
    let mut run = sandbox.purlin("secret set a").on_terminal().start();
    run.wait_for_text("(hidden)");
    run.type_line(SECRET);
    run.wait().succeeded().says("version 1").never_says(SECRET);
}

#[test]
fn neither_a_secret_nor_a_sensitive_value_is_found_where_it_was_not_asked_for() {
    let mut sandbox = Sandbox::with(STACK);
    sandbox.set_env("TF_VAR_token", SENSITIVE);
    sandbox.set_env("PURLIN_LOG_FILE", "engine.log");
    sandbox
        .set_secret("api/key", &format!("{SECRET}\n"))
        .succeeded()
        .never_says(SECRET);
    let run = |command: &str, code| sandbox.run(command).exited(code).never_says(SECRET);

    sandbox.write("fail", "");
    run("apply -auto-approve", 1).never_says(SENSITIVE);
    run("apply -auto-approve -json", 1).never_says(SENSITIVE);
    fs::remove_file(sandbox.path("fail")).unwrap();
    run("plan -out=next", 0)
        .says(r#"gets secret("api/key"), version 1"#)
        .never_says(SENSITIVE);
    for command in [
        "plan -json",
        "show next",
        "apply -sandbox",
        "apply -json next",
        "apply -auto-approve -invoke=action.exec_command.greet",
        "links export",
        "drift",
        "drift -json",
        "show",
        "state show task.exec_command.login",
        "output",
        "history -json",
        "audit -json",
        "secret list -json",
    ] {
        run(command, 0).never_says(SENSITIVE);
    }
    assert_eq!(sandbox.read("got"), format!("{SECRET}\n"));
    for command in [
        "output -raw session",
        "output -json",
        "show -json",
        "show -json next",
        "state export -partial",
    ] {
        run(command, 0).says(SENSITIVE);
    }

    fs::remove_file(sandbox.path(format!("for-{SENSITIVE}"))).unwrap();
    sandbox.edit(
        "main.tf",
        "stack = \"shop\"",
        "\nstack = \"shop\"\non_gone = \"ask\"\n",
    );
    sandbox.write("rules.tf", HOLD_ALL);
    for (command, code) in [
        ("drift", 0),
        ("drift -json", 0),
        ("plan", 3),
        ("plan -json", 3),
        ("plan -destroy -out=held", 3),
        ("approvals", 0),
        ("show held", 0),
        ("destroy -sandbox -json", 0),
    ] {
        run(command, code).never_says(SENSITIVE);
    }

    let stored = sandbox.stored_text();
    assert!(
        stored.contains(SENSITIVE) && !stored.contains(SECRET),
        "{stored}"
    );
    let mut files = sandbox.files(sandbox.root());
    assert!(
        sandbox
            .read("links.default.lock.json")
            .contains("terraform_data.session")
    );
    assert!(sandbox.read("engine.log").contains("provider.invoke"));
    files.retain(|file| {
        let content = fs::read(sandbox.root().join(file)).unwrap_or_default();
        [SECRET, SENSITIVE]
            .iter()
            .any(|marker| String::from_utf8_lossy(&content).contains(marker))
    });
    assert_eq!(files, ["work/got"]);
}

#[test]
fn a_saved_plan_is_bound_to_the_versions_of_its_secrets() {
    let mut sandbox = Sandbox::with(STACK);
    sandbox.set_env("TF_VAR_token", "t");
    sandbox
        .run("plan")
        .failed_with("secret_missing")
        .says("purlin secret set");
    sandbox.set_secret("api/key", "first").succeeded();
    sandbox.ok("plan -out=next");
    sandbox.set_secret("api/key", "second").succeeded();
    sandbox.run("apply next").failed_with("plan_changed");
    assert!(!sandbox.exists("got"));
    sandbox.apply();
    assert_eq!(sandbox.read("got"), "second\n");
}

const DEPLOY: &str = r#"
variable "word" { default = "one" }
task "exec_command" "deploy" {
  command            = ["echo", var.word]
  secret_environment = { TOKEN = secret("tok") }
}"#;

#[test]
fn a_task_says_whether_its_inputs_or_its_secret_changed() {
    let sandbox = Sandbox::with(DEPLOY);
    sandbox.set_secret("tok", "first value").succeeded();
    sandbox.apply();
    sandbox
        .ok("plan -var word=two")
        .says("its inputs have changed");
    sandbox.set_secret("tok", "second value").succeeded();
    sandbox.ok("plan").says("a secret's present value");
}

#[test]
fn an_error_quotes_a_secrets_name_and_key_but_no_value_beside_them() {
    let line = r#"{ TOKEN = secret("tok") }"#;
    let sandbox = Sandbox::with(DEPLOY);
    sandbox.run("plan").failed_with("secret_missing").says(line);
    sandbox.set_secret("tok", "first value").succeeded();
    sandbox.ok("plan -out=saved");
    sandbox.set_secret("tok", "second value").succeeded();
    sandbox
        .run("apply saved")
        .failed_with("plan_changed")
        .says(line);

    sandbox.edit("main.tf", "TOKEN =", "OTHER = \"hunter2\", TOKEN =");
    let missing = sandbox
        .run("plan -stage=other")
        .failed_with("secret_missing");
    missing
        .says("TOKEN = secret(\"tok\")")
        .never_says("hunter2");
}
