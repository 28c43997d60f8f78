//! Where variables get their values.

use crate::fixtures::NOTE;
use crate::support::Sandbox;

#[test]
fn each_source_overrides_the_ones_before() {
    let mut sandbox = Sandbox::with(NOTE);
    let applied = |sandbox: &Sandbox, flags: &str| {
        sandbox.ok(&format!("apply -auto-approve {flags}"));
        sandbox.read("note.txt")
    };
    sandbox.set_env("TF_VAR_text", "environment");
    assert_eq!(applied(&sandbox, ""), "environment");
    sandbox.write("terraform.tfvars", "text = \"tfvars\"");
    assert_eq!(applied(&sandbox, ""), "tfvars");
    sandbox.write("a.auto.tfvars.json", r#"{"text": "auto"}"#);
    assert_eq!(applied(&sandbox, ""), "auto");

    sandbox.write("file", "text = \"file\"");
    assert_eq!(applied(&sandbox, "-var-file=file -var text=a=b"), "a=b");
    assert_eq!(applied(&sandbox, "--var=text=a --var-file file"), "file");
}

#[test]
fn a_value_for_an_undeclared_variable_is_refused() {
    let sandbox = Sandbox::with(NOTE);
    let output = sandbox.run("apply -auto-approve -var txet=second");
    output.exited(1).says("txet");
    assert!(!sandbox.exists("note.txt"));
}
