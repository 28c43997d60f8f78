//! `show -json`, in Terraform's formats.

use serde_json::{Value, json};

use crate::cloud::{Cloud, resource};
use crate::fixtures::NOTE;
use crate::support::Sandbox;

fn planned(sandbox: &Sandbox, flags: &str) -> Value {
    sandbox.ok(&format!("plan -out=saved {flags}"));
    sandbox.ok("show -json saved").json()
}

fn changes(plan: &Value) -> Vec<String> {
    let summary = |change: &Value| {
        let parts = [
            &change["address"],
            &change["change"]["actions"],
            &change["action_reason"],
        ];
        json!(parts).to_string().replace(['"', '\\'], "")
    };
    let all = plan["resource_changes"].as_array().unwrap();
    all.iter().map(summary).collect()
}

#[test]
fn a_plan_has_terraforms_changes_values_and_configuration() {
    let sandbox = Sandbox::with(
        r#"
        variable "n" { default = 2 }
        module "m" {
          source = "./m"
          count  = var.n
          text   = sensitive("hush ${var.n}")
        }
        resource "terraform_data" "big" { input = 9007199254740993 }
        resource "terraform_data" "many" {
          count            = var.n
          triggers_replace = var.n
        }
        output "id" { value = terraform_data.many[0].id }
        "#,
    );
    let module = "variable \"text\" {}\nresource \"terraform_data\" \"a\" { input = var.text }";
    sandbox.write("m/main.tf", module);
    assert_eq!(
        sandbox.ok("show -json").json(),
        json!({ "format_version": "1.0" })
    );
    sandbox.apply();
    let plan = planned(&sandbox, "-var n=1");
    assert_eq!(
        changes(&plan),
        [
            "[terraform_data.big,[no-op],null]",
            "[terraform_data.many[0],[delete,create],replace_because_cannot_update]",
            "[terraform_data.many[1],[delete],delete_because_count_index]",
            "[module.m[0].terraform_data.a,[update],null]",
            "[module.m[1].terraform_data.a,[delete],delete_because_no_module]",
        ]
    );
    let at = |pointer| plan.pointer(pointer).expect(pointer).to_string();
    assert_eq!(
        at("/resource_changes/0/change/after/input"),
        "9007199254740993"
    );
    assert_eq!(
        at("/resource_changes/1/change/replace_paths"),
        r#"[["triggers_replace"]]"#
    );
    assert_eq!(
        at("/resource_changes/1/change/after_unknown"),
        r#"{"id":true}"#
    );
    let module = &plan["planned_values"]["root_module"]["child_modules"][0];
    assert_eq!(module["address"], "module.m[0]");
    assert_eq!(module["resources"][0]["values"]["input"], "hush 1");
    assert_eq!(module["resources"][0]["sensitive_values"]["input"], true);
    assert_eq!(at("/output_changes/id/after_unknown"), "true");
    assert_eq!(
        at("/configuration/root_module/outputs/id/expression/references"),
        r#"["terraform_data.many[0].id","terraform_data.many[0]","terraform_data.many"]"#
    );
    assert_eq!(plan["prior_state"], sandbox.ok("show -json").json());

    sandbox.ok("apply saved");
    sandbox.write("main.tf", "");
    assert_eq!(sandbox.ok("show -json saved").json(), plan);
}

#[test]
fn drift_is_listed_and_the_prior_state_has_it() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    sandbox.write("note.txt", "edited");
    for flags in ["-refresh=true", "-refresh-only"] {
        let plan = planned(&sandbox, flags);
        let drift = &plan["resource_drift"][0]["change"];
        assert_eq!(drift["before"]["content"], "first");
        assert_eq!(drift["after"]["content"], "edited");
        let prior = &plan["prior_state"]["values"]["root_module"]["resources"][0];
        assert_eq!(prior["values"], drift["after"]);
    }
}

#[test]
fn an_update_that_may_become_a_replacement_shows_as_a_delete() {
    let sandbox = Sandbox::with(
        r#"
        variable "name" { default = "a.txt" }
        resource "terraform_data" "name" { input = var.name }
        resource "fs_file" "page" {
          path    = terraform_data.name.output
          content = ""
        }
        "#,
    );
    sandbox.apply();
    sandbox.ok("plan -var name=b.txt").says("may be replaced");
    assert_eq!(
        changes(&planned(&sandbox, "-var name=b.txt"))[0],
        "[fs_file.page,[create,delete],replace_because_cannot_update]"
    );
}

#[test]
fn an_old_object_is_deposed_and_its_delete_is_listed() {
    let cloud = Cloud::with(&[resource("db", "a", "")]);
    cloud.apply();
    let old = cloud.objects().into_keys().next().unwrap();
    cloud.fail("delete db");
    cloud
        .run("apply -auto-approve -replace=exec_resource.db")
        .exited(1);
    let plan = planned(&cloud, "-refresh=true");
    assert_eq!(
        changes(&plan),
        [
            "[exec_resource.db,[no-op],null]",
            "[exec_resource.db,[delete],null]"
        ]
    );
    assert_eq!(plan["resource_changes"][1]["deposed"], old);
    let stored = &plan["prior_state"]["values"]["root_module"]["resources"];
    assert_eq!(stored[1]["deposed_key"], old);
}

#[test]
fn an_adoption_is_an_import() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.write("note.txt", "by hand");
    let plan = planned(&sandbox, "-adopt");
    let change = &plan["resource_changes"][0]["change"];
    assert_eq!(change["actions"], json!(["update"]));
    assert_eq!(change["importing"]["id"], "note.txt");
    assert_eq!(change["before"]["content"], "by hand");
}

#[test]
fn a_null_output_is_listed_as_unchanged() {
    let plan = planned(&Sandbox::with("output \"x\" { value = null }"), "");
    assert_eq!(plan["output_changes"]["x"]["actions"], json!(["no-op"]));
}
