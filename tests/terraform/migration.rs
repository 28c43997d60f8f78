//! Round trips with OpenTofu and Terraform. After each move, the new owner must plan what the old
//! one would have.

use std::collections::BTreeMap;
use std::fs;

use serde_json::Value;

use crate::support::{Invocation, Sandbox};

const STACK: &str = r#"
variable "names" {
  type    = list(string)
  default = ["ada", "é \"b\""]
}
variable "length" { default = 12 }

resource "random_password" "secret" {
  length  = var.length
  keepers = { hidden = sensitive("hunter2"), open = "x" }
  lifecycle { create_before_destroy = true }
}
resource "random_pet" "pet" { count = 2 }
resource "tls_private_key" "key" { algorithm = "ED25519" }
resource "tls_self_signed_cert" "certificate" {
  private_key_pem       = tls_private_key.key.private_key_pem
  validity_period_hours = 240
  allowed_uses          = ["server_auth"]
  subject { common_name = random_pet.pet[0].id }
}
resource "terraform_data" "mixed" {
  input            = { big = 9007199254740993, small = 0.1, set = toset([2, 1]), none = null }
  triggers_replace = [random_password.secret.result]
}
resource "null_resource" "last" {
  triggers   = { content = data.local_file.read.content }
  depends_on = [module.card]
}
data "local_file" "read" { filename = "seed.txt" }
module "card" {
  source   = "./card"
  for_each = toset(var.names)
  name     = each.key
}

output "pets" { value = random_pet.pet[*].id }
output "big" { value = terraform_data.mixed.input.big }
output "login" {
  value     = { user = "ana", password = random_password.secret.result }
  sensitive = true
}
"#;

const CARD: &str = r#"
variable "name" {}
resource "local_file" "card" {
  filename = "out/${md5(var.name)}.txt"
  content  = "Hello, ${var.name}"
}
"#;

/// Replaces two resources, deletes one and creates one.
const CHANGES: &str = r#"-var=length=13 -var=names=["ada","new"]"#;

type Tool = fn(&Sandbox, &str) -> Invocation;

fn stack() -> Sandbox {
    let sandbox = Sandbox::with(STACK);
    sandbox.write("card/main.tf", CARD);
    sandbox.write("seed.txt", "seed");
    sandbox
}

#[track_caller]
fn ok(sandbox: &Sandbox, tool: Tool, arguments: &str) -> String {
    tool(sandbox, arguments).run().succeeded().stdout
}

/// The actions for each managed object and each output.
#[track_caller]
fn plan(sandbox: &Sandbox, tool: Tool, flags: &str) -> BTreeMap<String, String> {
    ok(sandbox, tool, &format!("plan -out=next.plan {flags}"));
    let shown: Value = serde_json::from_str(&ok(sandbox, tool, "show -json next.plan")).unwrap();
    let resources = shown["resource_changes"].as_array().unwrap().iter();
    let resources = resources.filter(|change| change["mode"] == "managed");
    let resources = resources.map(|c| (c["address"].to_string(), &c["change"]));
    let outputs = shown["output_changes"].as_object().into_iter().flatten();
    let changes = resources.chain(outputs.map(|(name, change)| (name.clone(), change)));
    BTreeMap::from_iter(changes.map(|(at, change)| (at, change["actions"].to_string())))
}

fn is_empty(plan: &BTreeMap<String, String>) -> bool {
    plan.len() > 10 && plan.values().all(|actions| actions == r#"["no-op"]"#)
}

#[track_caller]
fn push_to(sandbox: &Sandbox, peer: Tool, flags: &str) {
    let exported = sandbox.ok(&format!("state export {flags}")).stdout;
    sandbox.write("exported.json", exported);
    ok(sandbox, peer, "init");
    ok(sandbox, peer, "state push exported.json");
}

fn moves_in_and_back_out(peer: Tool) {
    let sandbox = stack();
    ok(&sandbox, peer, "init");
    ok(&sandbox, peer, "apply -auto-approve");
    let (second, changed) = (plan(&sandbox, peer, ""), plan(&sandbox, peer, CHANGES));
    assert!(is_empty(&second) && !is_empty(&changed));
    let outputs = ok(&sandbox, peer, "output -json");

    sandbox.init();
    sandbox.run("plan").failed_with("state_not_imported");
    sandbox.ok("state import terraform.tfstate");
    assert_eq!(plan(&sandbox, Sandbox::purlin, ""), second);
    assert_eq!(plan(&sandbox, Sandbox::purlin, CHANGES), changed);
    let imported = sandbox.ok("output -json").json();
    assert_eq!(imported, serde_json::from_str::<Value>(&outputs).unwrap());
    sandbox
        .ok("show")
        .never_says("hunter2")
        .never_says("PRIVATE KEY");

    push_to(&sandbox, peer, "");
    assert_eq!(plan(&sandbox, peer, ""), second);
    sandbox.ok(&format!("apply -auto-approve {CHANGES}"));
    // The peer has written since the import, and nothing shows that this was only our push.
    sandbox.write("again.json", sandbox.ok("state export").stdout);
    let refused = peer(&sandbox, "state push again.json").run();
    refused.exited(1).says("serial");
    ok(&sandbox, peer, "state push -force again.json");
    assert!(is_empty(&plan(&sandbox, peer, CHANGES)));
    ok(&sandbox, peer, "show -json");
    ok(&sandbox, peer, "destroy -auto-approve");
    assert_eq!(sandbox.files("out"), [""; 0]);
}

#[test]
fn a_stack_moves_in_from_opentofu_and_back_out() {
    moves_in_and_back_out(Sandbox::tofu);
}

#[test]
fn a_stack_moves_in_from_terraform_and_back_out() {
    moves_in_and_back_out(Sandbox::terraform);
}

#[test]
fn either_peer_takes_over_a_stack_that_purlin_made() {
    let sandbox = stack();
    sandbox.init();
    sandbox.apply();
    sandbox.ok("taint random_pet.pet[1]");
    let ours = plan(&sandbox, Sandbox::purlin, "");
    sandbox.write("ours.json", sandbox.ok("state export").stdout);
    for peer in [Sandbox::tofu, Sandbox::terraform] {
        ok(&sandbox, peer, "init");
        ok(&sandbox, peer, "state push ours.json");
        assert_eq!(plan(&sandbox, peer, ""), ours);
        fs::remove_file(sandbox.path("terraform.tfstate")).unwrap();
    }
}

#[test]
fn a_retired_stage_has_no_hold_on_the_objects_of_the_stage_that_takes_over_its_state() {
    let sandbox =
        Sandbox::with("resource \"local_file\" \"a\" {\nfilename = \"a\"\ncontent = 1\n}");
    sandbox.init();
    sandbox.apply();
    sandbox.write("out.json", sandbox.ok("state export -retire").stdout);
    sandbox.ok("state import -stage=heir out.json");
    let destroyed = sandbox.ok("destroy -auto-approve -stage=heir");
    destroyed.never_says("shared_object");
    assert!(!sandbox.exists("a"));
}

#[test]
fn a_push_is_refused_once_the_peer_has_applied_again() {
    let sandbox = Sandbox::with(r#"resource "terraform_data" "a" {}"#);
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.ok("state import terraform.tfstate");
    sandbox.apply();
    sandbox.write("more.tf", r#"resource "terraform_data" "b" {}"#);
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.write("stale.json", sandbox.ok("state export").stdout);
    let push = sandbox.tofu("state push stale.json").run();
    push.exited(1).says("serial");
}

/// No proxy is ever used: it only gives the provider something to be configured with.
const PROVIDERS: &str = r#"
resource "random_pet" "login" {}
data "local_file" "address" { filename = "address.txt" }
ephemeral "random_password" "login" { length = 8 }
provider "tls" {
  alias    = "through"
  for_each = toset(["a", "b"])
  proxy {
    url      = data.local_file.address.content
    username = "${random_pet.login.id}-${each.key}"
    password = ephemeral.random_password.login.result
  }
}
"#;

const KEYS: &str = r#"
resource "tls_private_key" "keyed" {
  for_each  = { x = "a", y = "b" }
  provider  = tls.through[each.value]
  algorithm = "ED25519"
}
module "own" { source = "./own" }
"#;

const OWN: &str = r#"
provider "tls" {
  proxy { from_env = false }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
"#;

fn applied_with_provider_blocks() -> Sandbox {
    let sandbox = Sandbox::with(PROVIDERS);
    sandbox.write("keys.tf", KEYS);
    sandbox.write("own/main.tf", OWN);
    sandbox.write("address.txt", "http://127.0.0.1");
    ok(&sandbox, Sandbox::tofu, "init");
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.init();
    sandbox
}

fn provider_addresses(file: &str) -> Vec<&str> {
    let fields = file.split("\"provider\":").skip(1);
    let addresses = fields.map(|rest| rest.split_once("\",").unwrap().0.trim());
    Vec::from_iter(addresses.filter(|address| !address.contains("/local")))
}

#[test]
fn aliases_keys_and_module_providers_go_out_as_they_came() {
    let sandbox = applied_with_provider_blocks();
    sandbox.ok("state import terraform.tfstate");
    sandbox.assert_plan_is_empty();
    let (theirs, ours) = (
        sandbox.read("terraform.tfstate"),
        sandbox.ok("state export"),
    );
    assert_eq!(provider_addresses(&theirs).len(), 4);
    assert_eq!(
        provider_addresses(&ours.stdout),
        provider_addresses(&theirs)
    );
    push_to(&sandbox, Sandbox::tofu, "");
    ok(&sandbox, Sandbox::tofu, "plan -detailed-exitcode");
}

#[test]
fn an_import_refuses_a_provider_whose_configuration_it_cannot_know() {
    let sandbox = applied_with_provider_blocks();
    sandbox.write("keys.tf", "");
    let refused = |cause: &str| {
        let output = sandbox.run("state import terraform.tfstate");
        output.failed_with("provider_not_configured").says(cause);
        sandbox.run("state list").failed_with("state_not_imported");
    };
    refused("module.own.tls_private_key.key");
    sandbox.write("keys.tf", r#"module "own" { source = "./own" }"#);
    sandbox.edit("main.tf", r#"["a", "b"]"#, r#"["a"]"#);
    refused(r#"tls_private_key.keyed["y"]"#);
    sandbox.write("main.tf", PROVIDERS.replace("login", "unmade"));
    refused("is not known");
}

#[test]
fn an_imported_row_needs_its_provider_block_until_the_first_apply() {
    let sandbox = applied_with_provider_blocks();
    sandbox.ok("state import terraform.tfstate");
    sandbox.write("own/main.tf", "locals {}");
    for command in ["plan", "destroy -auto-approve", "refresh"] {
        let refused = sandbox.run(command).failed_with("provider_not_configured");
        refused.says("module.own.tls_private_key.key");
    }
    sandbox.write("keys.tf", r#"module "own" { source = "./own" }"#);
    sandbox.write("own/main.tf", OWN);
    sandbox.apply().says("2 destroyed");
    sandbox.write("own/main.tf", "locals {}");
    sandbox.apply().says("1 destroyed");
}

#[test]
fn a_provider_that_only_the_state_has_must_be_installed_to_delete_its_objects() {
    let sandbox = Sandbox::with(r#"resource "null_resource" "gone" {}"#);
    ok(&sandbox, Sandbox::tofu, "init");
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    fs::remove_file(sandbox.path(".terraform.lock.hcl")).unwrap();
    sandbox.write("main.tf", "locals {}");
    let refused = sandbox.run("state import terraform.tfstate");
    refused
        .failed_with("missing_provider")
        .says("required_providers");
    let required = r#"required_providers { null = { source = "hashicorp/null" } }"#;
    sandbox.write("main.tf", format!("terraform {{\n{required}\n}}"));
    sandbox.init();
    sandbox.ok("state import terraform.tfstate");
    sandbox.apply().says("1 destroyed");
}

#[test]
fn a_changed_source_replaces_nothing_once_the_provider_is_replaced() {
    let sandbox = Sandbox::with(r#"resource "random_pet" "a" {}"#);
    sandbox.init();
    sandbox.apply();
    let (from, to) = ("hashicorp/random", "registry.terraform.io/hashicorp/random");
    let required =
        format!("terraform {{\nrequired_providers {{ random = {{ source = {to:?} }} }}\n}}");
    sandbox.write("versions.tf", required);
    sandbox.init();
    sandbox.run("plan").failed_with("provider_source_changed");

    let replace = |arguments: &str| sandbox.run(&format!("state replace-provider {arguments}"));
    replace(&format!("{from} {to}")).failed_with("confirmation_required");
    replace(&format!("-auto-approve {from} fs")).failed_with("invalid_provider_source");
    replace(&format!("-auto-approve a/b {to}"))
        .succeeded()
        .says("No matching");
    let rule = "policy \"p\" {\neffect = \"deny\"\ncondition = strcontains(change.provider, \"opentofu\")\n}";
    sandbox.write("policy.tf", rule);
    replace(&format!("-auto-approve {from} {to}")).failed_with("policy_denied");
    fs::remove_file(sandbox.path("policy.tf")).unwrap();
    replace(&format!("-auto-approve {from} {to}"))
        .succeeded()
        .says("random_pet.a");
    sandbox.assert_plan_is_empty();
    sandbox.ok("history").says("state replace-provider");
}

#[test]
fn remote_state_gives_the_outputs_that_opentofu_reads() {
    let mut sandbox = stack();
    ok(&sandbox, Sandbox::tofu, "init");
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.cd("../reader");
    sandbox.write(
        "main.tf",
        r#"data "terraform_remote_state" "r" {
             backend  = "local"
             config   = { path = "../work/terraform.tfstate" }
             defaults = { pets = [], extra = 1 }
           }
           output "all" { value = data.terraform_remote_state.r.outputs }"#,
    );
    sandbox.apply();
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    let theirs = sandbox.tofu("output -json").run().json();
    assert!(theirs["all"]["value"]["login"]["password"].is_string());
    assert_eq!(sandbox.ok("output -json").json(), theirs);
}

#[test]
fn a_module_key_that_looks_like_a_template_survives_both_moves() {
    let sandbox = Sandbox::with(
        r#"module "m" {
             source   = "./m"
             for_each = toset(["a$${b}%%{c}"])
           }"#,
    );
    sandbox.write("m/main.tf", r#"resource "terraform_data" "d" {}"#);
    ok(&sandbox, Sandbox::tofu, "init");
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.ok("state import terraform.tfstate");
    sandbox.assert_plan_is_empty();
    sandbox.write("terraform.tfstate", sandbox.ok("state export").stdout);
    ok(&sandbox, Sandbox::tofu, "plan -detailed-exitcode");
}

/// All that `show -json` says of what becomes of each object, and why.
fn fates(sandbox: &Sandbox, tool: Tool) -> Vec<String> {
    ok(sandbox, tool, "plan -out=next.plan");
    let shown: Value = serde_json::from_str(&ok(sandbox, tool, "show -json next.plan")).unwrap();
    let fate = |c: &Value| {
        let (from, to, why) = (&c["previous_address"], &c["address"], &c["action_reason"]);
        format!("{from} {to} {} {why}", c["change"]["actions"])
    };
    let mut all = Vec::from_iter(
        shown["resource_changes"]
            .as_array()
            .unwrap()
            .iter()
            .map(fate),
    );
    all.sort();
    all
}

#[test]
fn moves_that_end_at_nothing_declared_and_imports_are_planned_as_opentofu_plans_them() {
    let data =
        |name: &str, body: &str| format!("resource \"terraform_data\" {name:?} {{ {body} }}\n");
    let moved = |from: &str, to: &str| format!("moved {{\nfrom = {from}\nto = {to}\n}}\n");
    let removed = |from: &str, destroy: bool, body: &str| {
        format!("removed {{\nfrom = {from}\nlifecycle {{ destroy = {destroy} }}\n{body}\n}}\n")
    };
    let before = ["kept", "plain", "hooked"]
        .map(|name| data(name, ""))
        .concat()
        + &data("pair", "count = 2")
        + r#"module "a" { source = "./m" }"#;
    let sandbox = Sandbox::with(&before);
    sandbox.write("m/main.tf", data("inner", ""));
    ok(&sandbox, Sandbox::tofu, "init");
    ok(&sandbox, Sandbox::tofu, "apply -auto-approve");
    sandbox.ok("state import terraform.tfstate");

    let farewell = "provisioner \"local-exec\" {\nwhen = destroy\ncommand = \"touch bye\"\n}";
    let after = [
        moved("terraform_data.kept", "terraform_data.handed"),
        removed("terraform_data.handed", false, ""),
        removed("terraform_data.plain", false, ""),
        moved("terraform_data.hooked", "terraform_data.last"),
        removed("terraform_data.last", true, farewell),
        moved("terraform_data.pair", "terraform_data.one"),
        data("one", "count = 1"),
        moved("module.a", "module.b"),
        removed("module.b", false, ""),
        "import {\nto = random_integer.n\nid = \"2,1,3\"\n}\n".to_owned(),
        "resource \"random_integer\" \"n\" {\nmin = 1\nmax = 3\n}\n".to_owned(),
    ];
    sandbox.write("main.tf", after.concat());
    ok(&sandbox, Sandbox::tofu, "init");
    let theirs = fates(&sandbox, Sandbox::tofu);
    sandbox.init();
    assert_eq!(fates(&sandbox, Sandbox::purlin), theirs);
    sandbox.apply().says("2 destroyed");
    assert!(sandbox.exists("bye"));
}
