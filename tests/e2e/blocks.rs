//! Conditions, checks, triggers, provisioners, `import` and `removed`.

use crate::support::Sandbox;

fn file(name: &str, rest: &str) -> String {
    format!("resource \"fs_file\" \"{name}\" {{\npath = \"{name}.txt\"\n{rest}\n}}\n")
}

/// A resource whose id is unknown until apply.
fn data(body: &str) -> String {
    format!("resource \"terraform_data\" \"a\" {{\n{body}\n}}\n")
}

fn condition(kind: &str, condition: &str) -> String {
    format!("{kind} {{\ncondition = {condition}\nerror_message = \"not so\"\n}}\n")
}

#[test]
fn a_known_condition_stops_the_plan_and_an_unknown_one_stops_dependents() {
    let guarded = |rule: &str| data(&format!("lifecycle {{\n{rule}}}"));
    let sandbox = Sandbox::with(&guarded(&condition("precondition", "path.module == 1")));
    sandbox
        .run("plan")
        .failed_with("precondition_failed")
        .says("not so");
    let late = guarded(&condition("postcondition", "length(self.id) == 1"));
    sandbox.write(
        "main.tf",
        late + &file("b", "content = terraform_data.a.id"),
    );
    sandbox.ok("plan");
    sandbox
        .run("apply -auto-approve")
        .failed_with("postcondition_failed");
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
    sandbox.run("plan").failed_with("postcondition_failed");
}

#[test]
fn conditions_at_the_end_see_applied_values_in_modules_too() {
    let sandbox = Sandbox::with("module \"m\" { source = \"./m\" }");
    let never = "length(terraform_data.a.id) == 1";
    let scoped = "data \"purlin_stack\" \"s\" { stack = \"absent\" }\n";
    let check = format!("check \"c\" {{\n{scoped}{}}}\n", condition("assert", never));
    sandbox.write("m/main.tf", data("") + &check);
    sandbox.ok("plan").never_says("check_failed");
    sandbox.apply().says("module.m.check.c fails: not so");
    sandbox.ok("plan").says("check_failed");

    let output = format!(
        "output \"o\" {{\nvalue = 1\n{}}}",
        condition("precondition", never)
    );
    sandbox.write("m/main.tf", data("triggers_replace = 1") + &output);
    sandbox.ok("plan");
    sandbox
        .run("apply -auto-approve")
        .failed_with("precondition_failed");
}

const TRIGGERED: &str = r#"
variable "v" {}
variable "gate" { default = "true" }
resource "terraform_data" "cause" {
  count = 2
  input = count.index == 0 ? var.v : "same"
}
resource "terraform_data" "gate" {
  triggers_replace = terraform_data.cause[0].output
  provisioner "local-exec" { command = var.gate }
}
resource "terraform_data" "effect" {
  count      = 2
  depends_on = [terraform_data.gate]
  lifecycle {
    create_before_destroy = true
    replace_triggered_by  = [terraform_data.cause[count.index].input]
  }
  provisioner "local-exec" { command = "printf ${count.index} >> made${count.index}" }
}"#;

#[test]
fn a_trigger_replaces_its_instance_even_after_a_failed_run() {
    let sandbox = Sandbox::with(TRIGGERED);
    sandbox.ok("apply -auto-approve -var v=1");
    sandbox.ok("apply -auto-approve -var v=2");
    assert_eq!(sandbox.read("made0"), "00");
    let failed = sandbox.run("apply -auto-approve -var v=3 -var gate=false");
    failed.failed_with("provisioner_failed");
    assert_eq!(sandbox.read("made0"), "00");
    sandbox.ok("apply -auto-approve -var v=3");
    assert_eq!([sandbox.read("made0"), sandbox.read("made1")], ["000", "1"]);
    sandbox.ok("plan -detailed-exitcode -var v=3");
}

const PROVISIONED: &str = r#"
resource "terraform_data" "a" {
  input = "kept"
  provisioner "local-exec" {
    command     = "echo $WORD-${self.output}; test -e ready"
    working_dir = "sub"
    environment = { WORD = "said" }
  }
  provisioner "local-exec" {
    command    = "echo ${sensitive("hunter2")} | tee secret | rev; exit 1"
    on_failure = continue
  }
  provisioner "local-exec" {
    when        = destroy
    interpreter = ["sh", "-ec"]
    command     = "test ! -e veto; echo ${self.input} >> gone"
  }
}"#;

#[test]
fn provisioners_taint_until_they_succeed_and_can_stop_a_delete() {
    let sandbox = Sandbox::with(PROVISIONED);
    sandbox.write("sub/other", "");
    let failed = sandbox.run("apply -auto-approve");
    failed.failed_with("provisioner_failed").says("said-kept");
    sandbox.write("sub/ready", "");
    sandbox
        .apply()
        .says("tainted")
        .never_says("hunter2")
        .never_says("2retnuh");
    assert_eq!(sandbox.read("secret"), "hunter2\n");
    sandbox.assert_plan_is_empty();

    sandbox.write("veto", "");
    sandbox
        .run("destroy -auto-approve")
        .failed_with("provisioner_failed");
    assert_eq!(sandbox.addresses(), ["terraform_data.a"]);
    std::fs::remove_file(sandbox.path("veto")).unwrap();
    sandbox.destroy();
    assert_eq!(sandbox.read("gone"), "kept\n");
}

const IMPORTED: &str = r#"
import {
  for_each = toset(["x", "y"])
  to       = fs_file.f[each.key]
  id       = "${each.value}.txt"
}
resource "fs_file" "f" {
  for_each = toset(["x", "y"])
  path     = "${each.key}.txt"
  content  = "new"
}"#;

#[test]
fn an_import_links_or_fails_and_removed_keeps_unless_told() {
    let sandbox = Sandbox::with(IMPORTED);
    sandbox.write("x.txt", "old");
    sandbox
        .run("apply -auto-approve")
        .failed_with("link_failed");
    assert!(!sandbox.exists("y.txt"));
    sandbox.write("y.txt", "old");
    sandbox.apply();
    assert_eq!(sandbox.read("x.txt"), "new");
    sandbox.assert_plan_is_empty();

    sandbox.write("removed.tf", "removed { from = fs_file.f }");
    sandbox.run("plan").failed_with("invalid_removal");
    sandbox.write("main.tf", file("z", "content = \"z\""));
    sandbox.apply().says("missing_lifecycle");
    assert_eq!(sandbox.addresses(), ["fs_file.z"]);
    sandbox.write(
        "main.tf",
        "removed {\nfrom = fs_file.z\nlifecycle { destroy = true }\n}",
    );
    sandbox.apply();
    assert!(sandbox.exists("x.txt") && !sandbox.exists("z.txt"));
}

#[test]
fn the_import_command_only_links() {
    let main = file("a", "content = \"a\"") + &file("b", "content = fs_file.a.sha256");
    let sandbox = Sandbox::with(&main);
    sandbox
        .run("import fs_file.b b.txt")
        .failed_with("link_failed");
    sandbox.write("b.txt", "old");
    sandbox.ok("import fs_file.b b.txt");
    assert_eq!(sandbox.addresses(), ["fs_file.b"]);
    assert_eq!(sandbox.read("b.txt"), "old");
    sandbox
        .run("import fs_file.b b.txt")
        .failed_with("already_linked");
    sandbox.apply();
    assert_eq!(sandbox.read("b.txt").len(), 64);
}
