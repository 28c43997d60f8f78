//! `workspace`, and the ways to name a stage.

use crate::support::{Sandbox, SharedEngine};

const PER_STAGE: &str = r#"
resource "fs_file" "note" {
  path    = "${terraform.workspace}.txt"
  content = "text"
}
"#;

#[test]
fn commands_work_on_the_selected_workspace() {
    let sandbox = Sandbox::with(PER_STAGE);
    assert_eq!(sandbox.ok("workspace list").stdout, "* default\n\n");
    sandbox.ok("workspace new prod");
    sandbox.apply();
    assert!(sandbox.exists("prod.txt") && !sandbox.exists("default.txt"));
    sandbox.ok("workspace select -or-create ci");
    assert_eq!(sandbox.ok("state list").stdout, "");
    sandbox.ok("workspace select default");
    let listed = sandbox.ok("workspace list").stdout;
    assert_eq!(listed, "* default\n  ci\n  prod\n\n");
}

#[test]
fn a_mistaken_name_changes_no_selection() {
    let sandbox = Sandbox::with(PER_STAGE);
    sandbox.ok("workspace new prod");
    for (command, code) in [
        ("workspace new prod", "workspace_exists"),
        ("workspace select prdo", "workspace_not_found"),
        ("workspace new ../up", "invalid_stage_name"),
        ("workspace select default -stage=x", "workspace_overridden"),
    ] {
        sandbox.run(command).failed_with(code);
    }
    assert_eq!(sandbox.ok("workspace show").stdout, "prod\n");
}

#[test]
fn only_an_empty_workspace_that_is_not_selected_is_deleted() {
    let sandbox = Sandbox::with(PER_STAGE);
    sandbox.ok("workspace new prod");
    sandbox.apply();
    let delete = || sandbox.run("workspace delete prod");
    delete().failed_with("workspace_in_use");
    sandbox.ok("workspace select default");
    delete().failed_with("stage_not_empty");
    sandbox.run("workspace delete -force prod").says("-force");
    sandbox.ok("destroy -auto-approve -stage=prod");
    delete().succeeded();
    delete().failed_with("workspace_not_found");
}

#[test]
fn the_flag_beats_the_variables_which_beat_the_selection() {
    let mut sandbox = Sandbox::with(PER_STAGE);
    sandbox.ok("workspace new selected");
    for name in ["TF_WORKSPACE", "PURLIN_STAGE"] {
        sandbox.set_env(name, name);
        assert_eq!(sandbox.ok("workspace show").stdout.trim(), name);
    }
    sandbox.ok("plan -stage=flag").says("flag.txt");
}

#[test]
fn opentofus_selection_is_never_passed_over() {
    let sandbox = Sandbox::with(PER_STAGE);
    sandbox.write(".terraform/environment", "prod");
    for command in ["apply -auto-approve", "output", "workspace show"] {
        let refusal = sandbox.run(command).failed_with("workspace_unselected");
        refusal.says("workspace select -or-create prod");
    }
    sandbox.ok("validate");
    sandbox.ok("workspace select default");
    sandbox.ok("plan").says("default.txt");
}

#[test]
fn a_saved_plan_is_refused_in_another_workspace() {
    let sandbox = Sandbox::with(PER_STAGE);
    sandbox.ok("plan -out=saved");
    sandbox.ok("workspace new prod");
    sandbox
        .run("apply saved")
        .failed_with("plan_scope_mismatch");
}

#[test]
fn a_fresh_checkout_of_a_shared_stack_keeps_its_selection_and_gets_no_store() {
    let engine = SharedEngine::start("");
    let checkout = engine.client(&engine.admin);
    checkout.write("main.tf", r#"purlin { stack = "shop" }"#);
    checkout.ok("workspace new prod");
    assert_eq!(checkout.ok("workspace show").stdout, "prod\n");
    assert_eq!(checkout.read(".purlin/.gitignore"), "*\n");
    checkout.ok("init");
    assert!(!checkout.exists(".purlin/state"));
}

#[test]
fn a_stage_that_has_only_a_secret_is_listed_and_is_not_deleted() {
    let sandbox = Sandbox::with(PER_STAGE);
    let value = std::fs::File::open(sandbox.path("main.tf")).unwrap();
    let set = sandbox.purlin("secret set -stage=prod token").stdin(value);
    set.run().succeeded();
    sandbox.ok("workspace list").says("prod");
    let refused = sandbox.run("workspace delete prod");
    refused
        .failed_with("stage_not_empty")
        .says("secrets: token");
    sandbox.ok("secret rm -stage=prod token");
    sandbox.ok("workspace delete prod");
    sandbox.ok("workspace list").never_says("prod");
}

#[test]
fn a_plan_says_when_its_stage_is_new_beside_others() {
    let sandbox = Sandbox::with("resource \"terraform_data\" \"a\" {}");
    sandbox
        .ok("apply -auto-approve -stage=prod")
        .never_says("new_stage");
    sandbox
        .ok("plan -stage=prdo")
        .says("new_stage")
        .says("has prod");
    sandbox.ok("plan -stage=prod").never_says("new_stage");
}
