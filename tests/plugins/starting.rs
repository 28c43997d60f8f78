//! Finding and starting a provider.

use crate::support::Sandbox;
use crate::{assert_nothing_is_left, starts, with_acts, with_script};

#[test]
fn a_wrong_greeting_is_shown_and_its_process_is_ended() {
    let sandbox = with_script(&["succeed"], "echo Welcome to my tool; sleep 1000");
    let output = sandbox.run("plan").failed_with("provider_handshake_failed");
    output.says("Welcome to my tool");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn endless_output_without_a_line_is_no_greeting() {
    let sandbox = with_script(&["succeed"], "exec cat /dev/zero");
    sandbox.run("plan").failed_with("provider_handshake_failed");
}

#[test]
fn no_common_version_says_which_side_to_upgrade() {
    let sandbox = with_script(&["succeed"], "echo purlin-provider 7,8; sleep 1000");
    let output = sandbox
        .run("plan")
        .failed_with("provider_protocol_mismatch");
    output.says("Upgrade Purlin");
}

#[test]
fn an_early_exit_gives_the_status_and_the_last_output() {
    let sandbox = with_script(&["succeed"], "sleep 1000 & echo no licence >&2; exit 4");
    let output = sandbox.run("plan").failed_with("provider_start_failed");
    output
        .says("\"bad\" exited with status 4")
        .says("no licence");
    assert_nothing_is_left(&sandbox);
}

#[test]
fn a_greeting_without_a_socket_is_named() {
    let sandbox = with_script(&["succeed"], "echo purlin-provider 1; sleep 1000");
    let output = sandbox.run("plan").failed_with("provider_start_failed");
    output.says("is not listening");
}

#[test]
fn a_misspelt_provider_gets_a_suggestion() {
    let sandbox = Sandbox::with(r#"resource "fss_file" "a" {}"#);
    let output = sandbox.run("validate").failed_with("missing_provider");
    output.says("\"fs\"").says(".local/share/purlin/plugins");
}

#[test]
fn one_process_serves_a_plan_and_its_apply_without_the_engines_credentials() {
    let mut sandbox = with_acts(&["succeed", "succeed"]);
    let key = "7c1e94b2f05a68d3e1b7a90c4f26d85b3a09e7c1f4d2865b0e93a7c45d18f6b2";
    sandbox.set_env("PURLIN_KEY", key);
    sandbox.set_env("PURLIN_TOKEN", "token");
    sandbox.set_env("CLOUD_REGION", "north");
    sandbox.apply();
    assert_eq!(starts(&sandbox), 1);
    let environment = sandbox.read("environment");
    assert!(environment.contains("CLOUD_REGION=north"));
    assert!(!environment.contains("PURLIN_KEY") && !environment.contains("PURLIN_TOKEN"));
    assert_nothing_is_left(&sandbox);
}
