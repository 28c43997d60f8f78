//! Rows that an earlier release of a provider wrote, under a schema that has changed since.

use crate::bad_provider;
use crate::support::Sandbox;

const STACK: &str = r#"
resource "disk_volume" "a" {
  path = "a"
  size = sensitive("hunter2")
}"#;

fn applied(stack: &str) -> Sandbox {
    let mut sandbox = Sandbox::with(stack);
    let script = format!("#!/bin/sh\nexec {:?}\n", bad_provider());
    sandbox.write_script("plugins/purlin-provider-disk", &script);
    sandbox.set_env("PURLIN_PLUGIN_DIR", "plugins");
    sandbox.apply();
    sandbox
}

fn rename_size(sandbox: &mut Sandbox) {
    sandbox.set_env("SIZE", "bytes");
    sandbox.edit("main.tf", "size", "bytes");
}

#[test]
fn no_object_is_touched_while_a_stored_input_would_be_dropped() {
    let mut sandbox = applied(STACK);
    sandbox.ok("plan -destroy -out=saved");
    rename_size(&mut sandbox);
    for command in ["plan", "destroy -auto-approve", "apply saved"] {
        let refused = sandbox.run(command).failed_with("provider_schema_changed");
        refused
            .says("`size` of disk_volume.a")
            .never_says("hunter2");
    }
    sandbox.set_env("SCHEMA", "2");
    sandbox.run("apply saved").failed_with("plan_stale");
    let idle = sandbox.purlin("destroy -auto-approve");
    let idle = idle.env("FLAW", "upgrade/inputs").run();
    idle.says("It did not convert `size`");
    assert!(sandbox.exists("a"));
    sandbox.destroy();
    assert!(!sandbox.exists("a"));
}

#[test]
fn a_secret_that_an_upgrade_moves_stays_sensitive() {
    let mut sandbox = applied(STACK);
    rename_size(&mut sandbox);
    sandbox.set_env("SCHEMA", "2");
    let plan = sandbox.ok("plan -destroy");
    plan.says("today").never_says("hunter2");
    sandbox.assert_plan_is_empty();
}

#[test]
fn what_a_new_release_calls_sensitive_is_hidden_before_any_apply() {
    let mut sandbox = applied(&STACK.replace("sensitive", "tostring"));
    sandbox.ok("show").says("hunter2");
    sandbox.set_env("SENSITIVE", "size");
    sandbox.edit("a", "hunter2", "other");
    for command in [
        "state show disk_volume.a",
        "show",
        "plan",
        "plan -refresh-only",
    ] {
        sandbox.ok(command).says("size").never_says("hunter2");
    }
    sandbox.ok("show -json").says(r#""size":true"#);
    sandbox.set_env("PURLIN_PLUGIN_DIR", "nowhere");
    sandbox.ok("state show disk_volume.a").says("today");
}

#[test]
fn a_write_only_input_is_not_shown_as_if_it_were_stored() {
    let mut sandbox = applied(STACK);
    sandbox.set_env("SENSITIVE", "password");
    for command in ["plan -destroy", "show"] {
        sandbox.ok(command).says("size").never_says("password");
    }
}
