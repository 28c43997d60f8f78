//! The `-json` event stream.

use serde_json::json;

use crate::fixtures::{events, text};
use crate::support::Sandbox;

const CHAIN: &str = r#"
resource "terraform_data" "a" {}
resource "terraform_data" "b" { input = terraform_data.a.id }
output "answer" { value = 42 }
"#;

#[test]
fn an_apply_tells_each_step_in_order_and_ends_with_done() {
    let output = Sandbox::with(CHAIN).ok("apply -auto-approve -json");
    let mut steps = events(&output, "status");
    steps.retain(|step| step["status"] != "pending");
    let steps: Vec<_> = steps
        .iter()
        .map(|step| (text(&step["address"]), text(&step["status"])))
        .collect();
    let (a, b) = ("terraform_data.a", "terraform_data.b");
    let expected = [a, b].map(|address| [(address, "creating"), (address, "created")]);
    assert_eq!(steps, expected.concat());

    let last_planned = events(&output, "planned").pop().unwrap();
    assert_eq!([&last_planned["completed"], &last_planned["total"]], [2, 2]);
    assert_eq!(
        events(&output, "outputs")[0]["outputs"]["answer"]["value"],
        42
    );

    let lines = output.json_lines();
    let done = json!({"type": "done", "outcome": "succeeded", "exit_code": 0});
    assert_eq!(lines[0]["type"], "version");
    assert_eq!(lines.last(), Some(&done));
    assert_eq!(events(&output, "done").len(), 1);
}

#[test]
fn a_failure_is_a_located_diagnostic_and_then_done() {
    let sandbox = Sandbox::with(&CHAIN.replace(".a.id", ".z.id"));
    let output = sandbox.run("plan -json").exited(1);
    let range = &events(&output, "diagnostic")[0]["range"];
    assert_eq!(range["filename"], "main.tf");
    assert_eq!(range["start"]["line"], 3);
    let done = json!({"type": "done", "outcome": "failed", "exit_code": 1});
    assert_eq!(output.json_lines().pop(), Some(done));
}
