//! `output`, `show`, `state`, `--version` and `--help`.

use serde_json::json;

use crate::fixtures::{NOTE, example};
use crate::support::Sandbox;

#[test]
fn outputs_are_printed_for_people_scripts_and_programs() {
    let sandbox = Sandbox::with(
        r#"
        output "text"  { value = "two words" }
        output "big"   { value = 9007199254740993 * 10 }
        output "empty" { value = { off = false, none = [] } }
        "#,
    );
    sandbox.apply();
    assert_eq!(sandbox.ok("output text").stdout, "\"two words\"\n");
    assert_eq!(sandbox.ok("output -raw text").stdout, "two words");
    assert_eq!(sandbox.ok("output -raw big").stdout, "90071992547409930");
    let all = sandbox.ok("output -json").json();
    let text = json!({"sensitive": false, "type": "string", "value": "two words"});
    assert_eq!(all["text"], text);
    assert_eq!(all["empty"]["value"], json!({"off": false, "none": []}));
    sandbox.run("output absent").failed_with("output_not_found");
}

#[test]
fn state_is_listed_and_shown_by_address() {
    let sandbox = example("hello");
    sandbox.apply();
    let cards = sandbox.ok("state list fs_file.card").stdout;
    assert_eq!(cards, "fs_file.card[\"ada\"]\nfs_file.card[\"grace\"]\n");

    let card = sandbox.ok("state show fs_file.card[\"ada\"]");
    insta::assert_snapshot!("state_show", sandbox.snapshot(&card));
    sandbox.ok("show").says(&card.stdout).says("Outputs:");
    let absent = sandbox.run("state show fs_file.absent");
    absent.failed_with("not_in_state");
}

#[test]
fn looking_before_any_apply_finds_nothing() {
    let sandbox = Sandbox::with(NOTE);
    for command in ["show", "state list", "output", "history"] {
        assert_eq!(sandbox.ok(command).stdout, "");
    }
}

#[test]
fn version_and_help_need_no_configuration() {
    let sandbox = Sandbox::new();
    let before = sandbox.files(sandbox.root());
    sandbox.ok("--version").says(env!("CARGO_PKG_VERSION"));
    sandbox.ok("--help").says("apply").says("destroy");
    sandbox.ok("apply -help").says("-auto-approve");
    assert_eq!(sandbox.files(sandbox.root()), before);
}
