//! What docs/reference/shared-engine.md and its examples tell an operator to do.

use std::fs;

use crate::support::{SharedEngine, checkout, peers};

#[test]
fn grpcurl_lists_stacks_and_follows_a_run_as_the_guide_shows() {
    let guide = fs::read_to_string(checkout("docs/reference/shared-engine.md")).unwrap();
    let mut scripts = guide
        .split("```")
        .filter_map(|block| block.strip_prefix("sh\n"));
    let script = scripts.find(|script| script.contains("grpcurl")).unwrap();

    let engine = SharedEngine::start("");
    let mut user = engine.client(&engine.admin);
    user.write(
        "main.tf",
        r#"purlin { stack = "shop" }
resource "terraform_data" "a" {}
output "port" { value = 8080 }"#,
    );
    user.apply();
    engine.connect(&mut user, &engine.token("-user ana -role viewer"));
    user.set_env(
        "PATH",
        format!("{}:/usr/bin:/bin", peers().join("bin").display()),
    );
    let shown = user.command("sh").arg("-ec").arg(script).run().succeeded();
    shown
        .says(r#""stack": "shop""#)
        .says(r#""integer": "8080""#)
        .says("STATUS_CREATED")
        .says("OUTCOME_SUCCEEDED");
}

#[test]
fn the_sample_settings_are_valid() {
    let sample = checkout("examples/shared-engine/purlin-engine.hcl");
    let engine = SharedEngine::start_with(&fs::read_to_string(sample).unwrap(), "");
    engine.as_admin("whoami").succeeded();
}
