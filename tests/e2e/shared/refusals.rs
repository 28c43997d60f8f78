//! What a shared engine says, lists and audits when it does not do as it is asked.

use std::fs::File;

use super::{shop, told};
use crate::support::{Sandbox, SharedEngine};

const HELD: &str = r#"
resource "terraform_data" "a" {}
policy "careful" {
  effect    = "hold"
  condition = true
  approvers = ["user:bo"]
}
"#;

/// An author, an approver, and what the author was told of a plan.
fn held_plan(engine: &SharedEngine) -> (Sandbox, Sandbox, String) {
    let (admin, bo) = (shop(engine, HELD), engine.token("-user bo -role viewer"));
    let held = admin.run("plan").exited(3).stderr;
    (admin, engine.client(&bo), held)
}

#[test]
fn a_changed_environment_makes_a_held_plan_stale_at_once_and_ends_the_wait_for_it() {
    let engine = SharedEngine::start("");
    let (admin, bo, held) = held_plan(&engine);
    let apply = format!("{} -wait=10m", told(&held, "apply"));
    let mut waiting = admin.purlin(&apply).start();
    waiting.wait_for_text("Send this to");
    admin.ok("env set REGION=eu-west-2");
    assert_eq!(bo.ok("approvals -all -json").json()["status"], "stale");
    bo.run(&told(&held, "approve")).failed_with("plan_stale");
    waiting.wait().failed_with("environment has changed");
}

#[test]
fn an_apply_does_not_go_on_if_its_stage_was_retired_while_it_waited() {
    let engine = SharedEngine::start("");
    let (admin, bo, held) = held_plan(&engine);
    bo.ok(&told(&held, "approve"));
    admin.ok(&told(&held, "apply"));
    let mut waiting = admin.purlin("destroy -auto-approve -wait=10m").start();
    waiting.wait_for_text("purlin apply");
    admin.ok("state export -retire");
    bo.ok(&told(&waiting.printed(), "approve"));
    waiting.wait().failed_with("stage_retired");
    assert_eq!(admin.addresses().len(), 1);
}

#[test]
fn an_apply_of_a_rejected_plan_is_audited_and_is_no_run() {
    let engine = SharedEngine::start("");
    let (admin, bo, held) = held_plan(&engine);
    bo.ok(&told(&held, "approve").replace("approve", "reject"));
    (admin.run(&told(&held, "apply"))).failed_with("plan_rejected");
    assert_eq!(admin.ok("runs").stdout, "");
    let entry = admin.ok("audit -event=refused -json").json();
    let details = serde_json::json!({"attempt": "apply", "error": "plan_rejected"});
    assert_eq!(entry["details"], details);
}

#[test]
fn revoking_a_token_names_the_plans_that_its_user_has_signed() {
    let engine = SharedEngine::start("");
    let (admin, bo, held) = held_plan(&engine);
    let revoke = |flags: &str| {
        let token = engine.token(flags);
        admin.ok(&format!(
            "token revoke {}",
            token.split('_').nth(1).unwrap()
        ))
    };
    revoke("-user bo -role viewer -ttl 30d").never_says("signatures_remain");
    let signed = bo.ok(&format!("{} -json", told(&held, "approve"))).json();
    revoke("-user cy -role viewer").never_says("signatures_remain");
    revoke("-user bo -role viewer")
        .says(signed["plan_id"].as_str().unwrap())
        .says("purlin user disable bo");
}

#[test]
fn outside_a_stack_someone_who_has_logged_in_is_told_to_name_the_engine() {
    let engine = SharedEngine::start("");
    let (admin, mut bo, held) = held_plan(&engine);
    let named = format!("  PURLIN_ENGINE={} purlin approve", engine.url);
    assert!(held.contains(&named), "{held}");
    admin.write("../token", &engine.admin);
    let token = File::open(admin.path("../token")).unwrap();
    bo.purlin("login").stdin(token).run().succeeded();
    bo.unset_env("PURLIN_ENGINE");
    bo.unset_env("PURLIN_TOKEN");

    let advice = format!("set PURLIN_ENGINE to {}", engine.url);
    for command in [
        &told(&held, "show"),
        "approvals",
        "audit verify",
        "backup f",
    ] {
        bo.run(command).exited(1).says(&advice);
    }
    bo.ok("whoami").says("a local engine").says(&advice);
}

#[test]
fn a_mistaken_id_or_folder_is_explained_in_a_shared_engines_terms() {
    let engine = SharedEngine::start("");
    let mut admin = engine.client(&engine.admin);
    admin.set_env("PURLIN_STACK", "shop");
    for (command, expected) in [
        (
            "show 7a48481f-0000-4000-8000-000000000000",
            "the engine has no plan",
        ),
        ("show 7a48481f", "all 36 characters"),
        ("cancel nope", "that is not the id of a run"),
        ("plan", "OfferBundle"),
    ] {
        admin.run(command).failed_with(expected);
    }
}

#[test]
fn local_state_that_cannot_be_read_says_why_it_was_wanted() {
    let engine = SharedEngine::start("");
    let mut ana = shop(&engine, r#"resource "terraform_data" "a" {}"#);
    ana.unset_env("PURLIN_ENGINE");
    ana.apply();
    ana.wait_until_no_process_is_left();
    engine.connect(&mut ana, &engine.admin);
    ana.set_env("XDG_CONFIG_HOME", ana.path("../another"));
    let refused = ana.run("plan").failed_with("key_missing");
    refused.says("purlin state transfer");
    ana.ok("plan -start-fresh");
}
