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

#[test]
fn neither_a_rename_nor_force_is_a_trigger() {
    let main = data("")
        + &file(
            "b",
            "content = \"b\"\nlifecycle { replace_triggered_by = [terraform_data.a] }",
        );
    let sandbox = Sandbox::with(&main);
    sandbox.apply();
    sandbox.ok("plan -force").says("0 to destroy");
    sandbox
        .ok("plan -replace=terraform_data.a")
        .says("2 to destroy");

    sandbox.write(
        "main.tf",
        main.replace("\"a\"", "\"z\"").replace("data.a", "data.z"),
    );
    sandbox.write(
        "moved.tf",
        "moved {\nfrom = terraform_data.a\nto = terraform_data.z\n}",
    );
    sandbox.apply().says("0 destroyed");
}

#[test]
fn a_false_precondition_of_an_output_does_not_stop_a_destroy() {
    let guard = condition("precondition", "var.open");
    let output =
        format!("variable \"open\" {{ default = true }}\noutput \"o\" {{\nvalue = 1\n{guard}}}");
    let sandbox = Sandbox::with(&(data("") + &output));
    sandbox.apply();
    sandbox
        .run("plan -var open=false")
        .failed_with("precondition_failed");
    sandbox.ok("destroy -auto-approve -var open=false");
}

#[test]
fn a_data_source_has_conditions_and_a_check_reads_its_own() {
    let mut sandbox = Sandbox::with("purlin { stack = \"base\" }\noutput \"size\" { value = 3 }");
    sandbox.apply();
    sandbox.set_env("PURLIN_STAGE", "next");
    let read = |body: &str| {
        format!(
            "data \"purlin_stack\" \"s\" {{\nstack = \"base\"\nstage = \"default\"\n{body}\n}}\n"
        )
    };
    for (kind, test) in [
        ("precondition", "path.root == 3"),
        ("postcondition", "self.outputs.size == 4"),
    ] {
        sandbox.write(
            "read.tf",
            read(&format!("lifecycle {{\n{}}}", condition(kind, test))),
        );
        sandbox.run("plan").failed_with(&format!("{kind}_failed"));
    }
    let assertion = condition("assert", "data.purlin_stack.s.outputs.size == 4");
    sandbox.write(
        "read.tf",
        format!("check \"c\" {{\n{}{assertion}}}", read("")),
    );
    sandbox.ok("plan").says("check.c fails: not so");
    sandbox.edit("read.tf", "== 4", "== 3");
    let first = sandbox.apply().says("warning[new_stage]");
    assert_eq!(first.stderr.matches("warning").count(), 1);
}

#[test]
fn terraform_data_can_be_imported() {
    let import = "import {\nfor_each = [\"p\", \"q\"]\nto = terraform_data.a[each.key]\nid = each.value\n}\n";
    let ids = "output \"ids\" { value = join(\",\", terraform_data.a[*].id) }";
    let sandbox = Sandbox::with(&(data("count = 2\ninput = 1") + import + ids));
    sandbox.apply().says("\"p,q\"");
    sandbox.assert_plan_is_empty();
}

const REMOVED: &str = r#"
removed {
  from = module.m.terraform_data.a
  lifecycle { destroy = true }
  provisioner "local-exec" {
    when    = destroy
    command = "echo ${each.key}-${self.input} >> gone"
  }
}"#;

#[test]
fn a_removed_block_runs_its_provisioners_only_when_it_deletes() {
    let sandbox = Sandbox::new();
    sandbox.write("m/main.tf", data("for_each = { k = 1 }\ninput = \"v\""));
    for destroys in ["true", "false"] {
        sandbox.write("main.tf", "module \"m\" { source = \"./m\" }");
        sandbox.apply();
        sandbox.write("main.tf", REMOVED.replace("true", destroys));
        assert_eq!(
            sandbox.apply().contains("will not run"),
            destroys == "false"
        );
        assert_eq!(sandbox.read("gone"), "k-v\n");
    }
    sandbox.edit("main.tf", "when    = destroy", "");
    sandbox.run("plan").failed_with("invalid_removal");
}

#[test]
fn an_empty_command_fails() {
    let sandbox = Sandbox::with(&data("provisioner \"local-exec\" { command = \"\" }"));
    sandbox
        .run("apply -auto-approve")
        .failed_with("command is empty");
}

#[test]
fn json_and_override_files_apply() {
    let sandbox = Sandbox::with(&file("a", "content = \"replaced\""));
    sandbox.write(
        "b.tf.json",
        r#"{"resource": {"terraform_data": {"b": {"count": 2, "input": "${count.index}",
          "provisioner": {"local-exec": {"command": "touch replaced"}}}}}}"#,
    );
    sandbox.write(
        "a_override.tf.json",
        r#"{"resource": {"fs_file": {"a": {"content": "${terraform_data.b[1].output}!"}}}}"#,
    );
    sandbox.write("override.tf", "resource \"terraform_data\" \"b\" {\nprovisioner \"local-exec\" { command = \"touch ran\" }\n}");
    sandbox.apply();
    assert_eq!(sandbox.read("a.txt"), "1!");
    assert!(sandbox.exists("ran") && !sandbox.exists("replaced"));
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_saved_plan_tells_how_each_condition_stands() {
    let later = condition("postcondition", "length(self.id) == 1");
    let check = format!(
        "check \"c\" {{\n{}}}",
        condition("assert", "path.root == 1")
    );
    let sandbox = Sandbox::with(&data(&format!("count = 1\nlifecycle {{\n{later}}}")));
    sandbox.write("calls.tf", "module \"m\" {\nsource = \"./m\"\ncount = 1\n}");
    sandbox.write("m/main.tf", check);
    sandbox.ok("plan -out=saved");
    let expected = serde_json::json!([
        {
            "address": {"kind": "check", "module": "module.m", "name": "c", "to_display": "module.m.check.c"},
            "status": "fail",
            "instances": [{
                "address": {"module": "module.m[0]", "to_display": "module.m[0].check.c"},
                "status": "fail",
                "problems": [{"message": "not so"}],
            }],
        },
        {
            "address": {"kind": "resource", "mode": "managed", "type": "terraform_data", "name": "a", "to_display": "terraform_data.a"},
            "status": "unknown",
            "instances": [{"address": {"instance_key": 0, "to_display": "terraform_data.a[0]"}, "status": "unknown"}],
        },
    ]);
    assert_eq!(sandbox.ok("show -json saved").json()["checks"], expected);
}
