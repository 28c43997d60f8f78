//! Modules, their instances, and the settings that they may vary.

use crate::support::Sandbox;

const PAIR: &str = r#"
variable "name" {
  validation {
    condition     = var.name != "bad"
    error_message = "Not that one."
  }
}
variable "protect" { default = false }
resource "terraform_data" "base" {
  input = var.name
  lifecycle { prevent_destroy = var.protect }
}
resource "terraform_data" "top" { triggers_replace = terraform_data.base.id }
output "id" { value = terraform_data.base.id }
"#;

fn calling(root: &str) -> Sandbox {
    let sandbox = Sandbox::with(&root.replace(';', "\n"));
    sandbox.write("m/main.tf", PAIR);
    sandbox
}

#[test]
fn one_instance_is_targeted_replaced_and_destroyed_without_its_siblings() {
    let sandbox = calling(r#"module "a" {; source = "./m"; count = 2; name = count.index; }"#);
    let only_first = "-auto-approve -target=module.a[0]";
    sandbox
        .ok(&format!("apply {only_first}.terraform_data.top"))
        .says("2 added");
    sandbox.apply().says("2 added");
    assert_eq!(sandbox.addresses()[1], "module.a[0].terraform_data.top");
    let replaced = sandbox.ok(&format!(
        "apply {only_first} -replace=module.a[0].terraform_data.base"
    ));
    replaced.says("2 destroyed").never_says("module.a[1]");
    let destroyed = sandbox.ok(&format!("destroy {only_first}.terraform_data.base"));
    destroyed.says("2 destroyed").never_says("module.a[1]");
}

#[test]
fn rows_follow_count_and_moved_blocks() {
    let sandbox = calling(r#"module "a" {; source = "./m"; name = "x"; }"#);
    sandbox.apply();
    sandbox.edit("main.tf", "name =", "count = 1\nname =");
    sandbox.apply().says("0 added").says("0 destroyed");
    let moved = r#"module "b" {; source = "./m"; for_each = { k = 1 }; name = "x"; }
        moved {; from = module.a; to = module.c; }
        moved {; from = module.c[0]; to = module.b["k"]; }"#;
    sandbox.write("main.tf", moved.replace(';', "\n"));
    let inner = "moved {\nfrom = terraform_data.top\nto = terraform_data.peak\n}";
    sandbox.write("m/main.tf", PAIR.replace("\"top\"", "\"peak\"") + inner);
    sandbox.apply().says("0 added").says("0 destroyed");
    assert_eq!(
        sandbox.addresses()[1],
        r#"module.b["k"].terraform_data.peak"#
    );
    sandbox.assert_plan_is_empty();
}

#[test]
fn rows_are_never_orphans_of_a_missing_or_unexpanded_module() {
    let sandbox = calling(r#"module "a" {; source = "./m"; count = 1; name = "x"; }"#);
    sandbox.apply();
    sandbox.edit("main.tf", "./m", "./gone");
    sandbox
        .run("apply -auto-approve")
        .failed_with("module_not_found");
    sandbox.edit("main.tf", "./gone", "far/away/x");
    sandbox
        .run("apply -auto-approve")
        .failed_with("module_not_installed");
    sandbox.edit("main.tf", "far/away/x", "./m");
    sandbox.edit(
        "main.tf",
        "count = 1",
        "count = terraform_data.n.id == \"\" ? 0 : 1",
    );
    sandbox.write("more.tf", r#"resource "terraform_data" "n" {}"#);
    sandbox.ok("plan").says("deferred").says("0 to destroy");
    sandbox.apply();
    assert_eq!(sandbox.addresses().len(), 3);
}

#[test]
fn each_instance_is_validated_and_protected_by_its_own_variables() {
    let sandbox = calling(
        r#"variable "from" {}
        module "a" {; source = var.from; for_each = { keep = true, lose = false }
          name = each.key; protect = each.value; }"#,
    );
    sandbox.ok("validate").says("module_not_checked");
    sandbox.ok("plan -var from=./m -out=saved");
    sandbox.ok("apply saved").says("4 added");
    let apply = || sandbox.run("apply -auto-approve -var from=./m");
    sandbox.edit("main.tf", "lose =", "bad =");
    apply()
        .failed_with("invalid_variable")
        .says(r#"module.a["bad"].var.name"#);
    sandbox.edit("main.tf", ", bad = false", "");
    apply().succeeded().says("2 destroyed");
    sandbox.edit("main.tf", "keep = true", "other = false");
    apply().failed_with("policy_denied");
}

#[test]
fn a_provider_key_is_removed_together_with_its_resources() {
    let text = r#"locals { keys = toset(["x", "y"]) }
        provider "fs" {; alias = "by"; for_each = local.keys; }
        resource "fs_file" "f" {
          for_each = local.keys; provider = fs.by[each.key]; path = "out/${each.key}"; content = ""
        }"#;
    let sandbox = Sandbox::with(&text.replace(';', "\n"));
    sandbox.apply();
    sandbox.edit("main.tf", ", \"y\"", "");
    sandbox.apply().says("1 destroyed");
    assert_eq!(sandbox.files("out"), ["x"]);
    sandbox.write(
        "versions.tf",
        "terraform {\nrequired_providers { fs = \">= 99\" }\n}",
    );
    sandbox.run("plan").failed_with("unsupported_version");
}

#[test]
fn a_module_may_use_a_provider_that_its_caller_never_mentions() {
    let sandbox = Sandbox::with(r#"module "m" { source = "./m" }"#);
    let required = r#"required_providers { random = { source = "hashicorp/random" } }"#;
    let module = format!("terraform {{\n{required}\n}}\nresource \"random_pet\" \"a\" {{}}");
    sandbox.write("m/main.tf", module);
    sandbox.init();
    sandbox.ok("plan").says("module.m.random_pet.a");
}

#[test]
fn a_data_source_waits_for_its_own_module_instance_and_for_a_calls_depends_on() {
    let call = |count, extra| {
        let first = "resource \"terraform_data\" \"first\" {}";
        format!("{first}\nmodule \"m\" {{\nsource = \"./m\"\ncount = {count}\n{extra}\n}}")
    };
    let sandbox = Sandbox::with(&call(1, ""));
    let module = r#"resource "terraform_data" "a" { input = "x" }
                    data "null_data_source" "d" { inputs = { a = terraform_data.a.input } }"#;
    sandbox.write("m/main.tf", module);
    sandbox.init();
    sandbox.apply();
    sandbox.write("main.tf", call(2, ""));
    let plan = sandbox.ok("plan");
    plan.says("module.m[1].data.")
        .never_says("module.m[0].data.null_data_source.d will");
    sandbox.write("main.tf", call(1, "depends_on = [terraform_data.first]"));
    let plan = sandbox.ok("plan -replace=terraform_data.first");
    plan.says("module.m[0].data.null_data_source.d will");
}

#[test]
fn renaming_terraform_data_leaves_its_readers_alone() {
    let config = |name: &str| {
        format!(
            r#"resource "terraform_data" "{name}" {{ input = 1 }}
               resource "terraform_data" "reader" {{ triggers_replace = terraform_data.{name}.output }}
               moved {{
                 from = terraform_data.a
                 to   = terraform_data.b
               }}"#
        )
    };
    let sandbox = Sandbox::with(&config("a"));
    sandbox.apply();
    sandbox.write("main.tf", config("b"));
    sandbox
        .ok("plan")
        .says("0 to add, 0 to change, 0 to destroy");
}
