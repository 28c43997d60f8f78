//! `taint`, `untaint`, `state mv` and `state rm`, and the plans that follow them.

use crate::cloud::{Cloud, resource};
use crate::fixtures::NOTE;
use crate::support::Sandbox;

const DEPENDS_ON_DB: &str = "depends_on = [exec_resource.db]";

fn applied(configuration: &str) -> Sandbox {
    let sandbox = Sandbox::with(configuration);
    sandbox.apply();
    sandbox
}

fn applied_cloud(blocks: &[String]) -> Cloud {
    let cloud = Cloud::with(blocks);
    cloud.apply();
    cloud
}

#[test]
fn a_tainted_object_is_replaced_once_unless_it_is_untainted() {
    let cloud = applied_cloud(&[resource("db", "a", "")]);
    let first = cloud.objects();
    cloud
        .run("untaint exec_resource.db")
        .failed_with("not_tainted");
    cloud.ok("taint exec_resource.db");
    cloud.ok("state show exec_resource.db").says("(tainted)");
    cloud.ok("untaint exec_resource.db");
    cloud.assert_plan_is_empty();

    cloud.ok("taint exec_resource.db");
    cloud.ok("plan").says("it is tainted");
    assert_eq!(cloud.steps_of_apply(), ["reconcile db", "delete db"]);
    assert_ne!(cloud.objects(), first);
    cloud.assert_plan_is_empty();
}

#[test]
fn a_missing_address_is_an_error_unless_it_is_allowed() {
    let sandbox = applied(NOTE);
    let typo = sandbox
        .run("taint fs_file.nose")
        .failed_with("not_in_state");
    typo.says("Did you mean fs_file.note?");
    sandbox.ok("taint -allow-missing fs_file.nose");
    sandbox.ok("untaint -allow-missing fs_file.nose");
    sandbox
        .run("state rm fs_file.note fs_file.nose")
        .failed_with("not_in_state");
    assert_eq!(sandbox.addresses(), ["fs_file.note"]);
    assert_eq!(sandbox.ok("history -json").json_lines().len(), 1);
}

#[test]
fn a_moved_row_keeps_its_object_and_its_dependents() {
    let cloud = applied_cloud(&[resource("db", "a", ""), resource("web", "b", DEPENDS_ON_DB)]);
    let dry = cloud.ok("state mv -dry-run exec_resource.db exec_resource.main");
    dry.says(r#"Would move "exec_resource.db" to "exec_resource.main""#);
    cloud.assert_plan_is_empty();

    cloud.ok("state mv exec_resource.db exec_resource.main");
    let state = cloud.ok("show -json").json();
    let web = &state["values"]["root_module"]["resources"][1];
    assert_eq!(web["depends_on"][0], "exec_resource.main");
    let objects = cloud.objects();
    let depends = DEPENDS_ON_DB.replace("db", "main");
    cloud.declare(&[resource("main", "a", ""), resource("web", "b", &depends)]);
    assert_eq!(cloud.steps_of_apply(), ["reconcile main"]);
    assert_eq!(cloud.objects(), objects);
}

#[test]
fn blocks_instances_and_modules_move_only_to_free_addresses_of_their_type() {
    let sandbox = applied(
        r#"
        resource "terraform_data" "a" { count = 2 }
        resource "terraform_data" "b" {}
        "#,
    );
    for refused in [
        "terraform_data.b terraform_data.a",
        "terraform_data.b terraform_data.a[1]",
        "terraform_data.b terraform_data.b",
        "terraform_data.a terraform_data.c[0]",
        "terraform_data.b fs_file.b",
        "terraform_data.b module.m",
    ] {
        sandbox
            .run(&format!("state mv {refused}"))
            .failed_with("invalid_move");
    }
    sandbox.ok("state mv terraform_data.a module.m[0].terraform_data.a");
    sandbox.ok("state mv terraform_data.b module.m[1].module.n.terraform_data.b[7]");
    sandbox
        .run("state mv module.m module.k")
        .failed_with("not_in_state");
    sandbox
        .run("state mv module.m[0] module.m[1]")
        .failed_with("invalid_move");
    sandbox.ok("state mv module.m[1] module.k");
    assert_eq!(
        sandbox.addresses(),
        [
            "module.k.module.n.terraform_data.b[7]",
            "module.m[0].terraform_data.a[0]",
            "module.m[0].terraform_data.a[1]",
        ]
    );
    sandbox.ok("state rm module.m").says("removed 2 resource");
    assert_eq!(sandbox.addresses().len(), 1);
}

#[test]
fn a_move_that_the_configuration_does_not_follow_deletes_nothing() {
    let sandbox = applied(NOTE);
    sandbox.ok("state mv fs_file.note fs_file.other");
    sandbox.apply().says("0 destroyed");
    assert_eq!(sandbox.read("note.txt"), "first");
    assert_eq!(sandbox.addresses(), ["fs_file.note"]);
}

#[test]
fn a_new_resource_at_a_vacated_address_does_not_look_for_the_object_that_moved() {
    let cloud = applied_cloud(&[resource("db", "old", "")]);
    cloud.ok("state mv exec_resource.db exec_resource.legacy");
    cloud.declare(&[resource("db", "new", ""), resource("legacy", "old", "")]);
    cloud.write("cloud/calls", "");
    cloud.apply();
    assert!(!cloud.read("cloud/calls").contains("read db"));
    assert_eq!(cloud.contents(), ["new", "old"]);
}

#[test]
fn removing_a_row_names_its_old_objects_and_needs_no_configuration_or_provider() {
    let cloud = applied_cloud(&[resource("db", "a", "")]);
    let old = cloud.objects().into_keys().next().unwrap();
    cloud.fail("delete db");
    cloud
        .run("apply -auto-approve -replace=exec_resource.db")
        .exited(1);
    let calls = cloud.read("cloud/calls");
    cloud.write("main.tf", "resource {{{");

    cloud
        .ok("state rm -dry-run exec_resource.db")
        .says("Would remove");
    let removed = cloud.ok("state rm exec_resource.db");
    removed.says(&format!("Removed exec_resource.db (old object {old})"));
    assert!(cloud.addresses().is_empty());
    assert_eq!(cloud.read("cloud/calls"), calls);
    assert_eq!(cloud.contents(), ["a", "a"]);
}

#[test]
fn an_edit_makes_a_saved_plan_stale_and_cannot_be_rolled_back_to() {
    let sandbox = applied(NOTE);
    sandbox.ok("plan -destroy -out=saved");
    sandbox.ok("state rm fs_file.note");
    sandbox.run("apply saved").failed_with("plan_stale");
    assert!(sandbox.exists("note.txt"));
    sandbox.ok("history -limit 1").says("state rm");
    sandbox
        .run("rollback 2 -auto-approve")
        .failed_with("invalid_rollback");
}

#[test]
fn an_edit_is_refused_while_a_run_holds_the_row() {
    let cloud = applied_cloud(&[resource("db", "a", "")]);
    cloud.declare(&[resource("db", "b", "")]);
    let running = cloud.start_held_at("reconcile db", "apply -auto-approve");
    cloud
        .run("state rm exec_resource.db")
        .failed_with("state_locked");
    cloud.release("reconcile db");
    running.wait().succeeded();
    assert_eq!(cloud.addresses(), ["exec_resource.db"]);
}

#[test]
fn a_denied_plan_is_shown_whole_and_never_saved() {
    let protected = resource("db", "a", "lifecycle { prevent_destroy = true }");
    let cloud = applied_cloud(&[protected]);
    cloud.declare(&[resource("web", "b", "")]);
    for command in ["plan -out=saved", "apply -auto-approve"] {
        let denied = cloud.run(command).failed_with("policy_denied");
        let denied = denied.says("exec_resource.db will be destroyed");
        denied.says("1 to add, 0 to change, 1 to destroy");
    }
    assert!(!cloud.exists("saved"));
    assert_eq!(cloud.contents(), ["a"]);
    let events = cloud.run("plan -json").exited(1).json_lines();
    let plan = events.iter().find(|e| e["type"] == "plan").unwrap();
    assert!(plan["denied"] == true && plan["plan_id"].is_null());
}

#[test]
fn a_module_with_keys_is_moved_by_instance_and_the_hint_names_one() {
    let sandbox = Sandbox::with("module \"svc\" {\nsource = \"./m\"\nfor_each = { api = 1 }\n}");
    sandbox.write("m/main.tf", "resource \"terraform_data\" \"a\" {}");
    sandbox.apply();
    let refused = sandbox.run("state mv module.svc module.service");
    refused
        .says("only instances")
        .says("such as module.svc[\"api\"].\n");
}
