//! Ephemeral variables and outputs, and `terraform.applying`.

use crate::support::Sandbox;

const LOGIN: &str = r#"
variable "token" { ephemeral = true }
variable "edition" { default = "first-edition" }
module "header" {
  source = "./header"
  token  = var.token
}
resource "terraform_data" "login" {
  triggers_replace = var.edition
  provisioner "local-exec" {
    command = "echo ${module.header.text} ${terraform.applying} | tee seen"
  }
}
output "public" { value = jsonencode(ephemeralasnull({ a = var.token, b = 1 })) }
"#;

const HEADER: &str = r#"
variable "token" { ephemeral = true }
output "text" {
  value     = fileexists(var.token) ? file(var.token) : "bearer-${var.token}"
  ephemeral = true
}
"#;

fn login() -> Sandbox {
    let sandbox = Sandbox::with(LOGIN);
    sandbox.write("header/main.tf", HEADER);
    sandbox
}

#[test]
fn an_ephemeral_value_is_used_but_never_shown_or_stored() {
    let sandbox = login();
    sandbox.write("terraform.tfvars", "token = \"hunter2\"");
    sandbox
        .apply()
        .never_says("hunter")
        .says(r#"{\"a\":null,\"b\":1}"#);
    assert_eq!(sandbox.read("seen"), "bearer-hunter2 true\n");
    sandbox.assert_plan_is_empty();

    sandbox.write("hunter3", "hunter4");
    sandbox.ok("apply -auto-approve -var token=hunter3 -var edition=2");
    assert_eq!(sandbox.read("seen"), "hunter4 true\n");
    let stored = sandbox.stored_text();
    assert!(
        stored.contains("first-edition") && !stored.contains("hunter"),
        "{stored}"
    );
}

#[test]
fn a_saved_plan_and_a_rollback_take_ephemeral_variables_again_and_no_others() {
    let sandbox = login();
    sandbox.ok("plan -out=saved -var token=hunter2 -var edition=1");
    sandbox.ok("show -json saved").never_says("hunter2");
    sandbox.run("apply saved").failed_with("missing_variable");
    let unquoted = sandbox.run("apply -var token= hunter2");
    unquoted.failed_with("needs quotes").never_says("hunter2");
    let changed = sandbox.run("apply -var token=b -var edition=2 saved");
    changed.failed_with("variable_changed");
    sandbox.ok("apply -var token=b -var edition=1 saved");
    assert_eq!(sandbox.read("seen"), "bearer-b true\n");

    sandbox.ok("apply -auto-approve -var token=c");
    sandbox
        .run("rollback -auto-approve 1")
        .failed_with("missing_variable");
    sandbox.write("terraform.tfvars", "token = \"d\"\nedition = \"unused\"");
    sandbox.ok("rollback -auto-approve 1").never_says("unused");
    assert_eq!(sandbox.read("seen"), "bearer-d true\n");
}

#[test]
fn an_interactive_apply_asks_once() {
    let sandbox = login();
    let mut run = sandbox.purlin("apply").on_terminal().start();
    run.wait_for_text("(hidden)");
    run.type_line("hunter2");
    run.wait_for_text("will be created");
    run.type_line("yes");
    run.wait().succeeded().never_says("hunter2");
    assert_eq!(sandbox.read("seen"), "bearer-hunter2 true\n");
}

#[test]
fn whatever_would_store_an_ephemeral_value_refuses_it() {
    let resource = |body: &str| format!("resource \"terraform_data\" \"a\" {{\n{body}\n}}\n");
    for mistake in [
        resource("input = { deep = [upper(var.token)] }"),
        resource("input = module.header.text"),
        resource("input = terraform.applying"),
        resource("for_each = toset([var.token])"),
        resource("lifecycle { enabled = var.token != \"\" }"),
        resource("lifecycle { retain = var.token != \"\" }"),
        resource("") + "binding \"b\" {\ntarget = terraform_data.a\ndata = var.token\n}",
        "data \"purlin_stack\" \"s\" { stack = var.token }".into(),
        "output \"o\" { value = var.token }".into(),
        "output \"o\" {\nvalue = 1\nephemeral = true\n}".into(),
        "module \"m\" {\nsource = \"./plain\"\ngiven = var.token\n}".into(),
    ] {
        let sandbox = login();
        sandbox.write("plain/main.tf", "variable \"given\" {}");
        sandbox.write("mistake.tf", mistake);
        let refusal = sandbox.run("plan -var token=hunter2");
        refusal.failed_with("ephemeral_value").never_says("hunter2");
    }
}
