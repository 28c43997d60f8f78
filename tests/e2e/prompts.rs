//! Prompts for variables that have no value.

use crate::support::Sandbox;

const ASKING: &str = r#"
variable "names" {
  type        = list(string)
  description = "Who may log in"
}
variable "password" { sensitive = true }
variable "given" {}
resource "fs_file" "note" {
  path    = "note.txt"
  content = "${var.names[1]} ${var.password} ${var.given}"
}
"#;

#[test]
fn missing_variables_are_asked_for_and_a_secret_is_not_echoed() {
    let sandbox = Sandbox::with(ASKING);
    let mut run = sandbox.purlin("apply -var given=x").on_terminal().start();
    run.wait_for_text("Who may log in");
    run.type_line(r#"["ana", "bo"]"#);
    run.wait_for_text("(hidden)");
    run.type_line("hunter2");
    run.wait_for_text("will be created");
    run.type_line("yes");
    let shown = run.wait().succeeded().says(r#"["ana", "bo"]"#);
    shown
        .says("yes\r\n")
        .never_says("hunter2")
        .never_says("var.given");
    assert_eq!(sandbox.read("note.txt"), "bo hunter2 x");
}

#[test]
fn ctrl_c_ends_a_hidden_prompt() {
    let sandbox = Sandbox::with(ASKING);
    let plan = sandbox.purlin("plan -var given=x -var names=[]");
    let mut run = plan.on_terminal().start();
    run.wait_for_text("(hidden)");
    run.type_line("hun\x03");
    run.wait().failed_with("interrupted");
}

#[test]
fn nothing_is_asked_where_prompts_are_ruled_out() {
    let sandbox = Sandbox::with(ASKING);
    for plan in [
        sandbox.purlin("plan"),
        sandbox.purlin("plan -input=false").on_terminal(),
        sandbox.purlin("plan -json").on_terminal(),
        sandbox.purlin("plan").env("TF_INPUT", "0").on_terminal(),
    ] {
        let refusal = plan.run().exited(1).says("missing_variable");
        refusal.never_says("Enter a value");
    }
}
