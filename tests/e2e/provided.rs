//! The functions and ephemeral resources of real Terraform providers.

use crate::support::Sandbox;

#[test]
fn a_provider_is_installed_for_its_function_alone() {
    let sandbox = Sandbox::initialised(
        r#"
output "found" {
  value = jsonencode([
    for path in [".", "absent", "main.tf"] : try(provider::local::direxists(path), 0)
  ])
}"#,
    );
    sandbox.apply().says("[true,false,0]");
}

const SECRETS: &str = r#"
ephemeral "tls_private_key" "key" { algorithm = "ED25519" }
ephemeral "random_password" "word" { length = 40 }
resource "terraform_data" "copy" {
  provisioner "local-exec" {
    command     = "printf %s \"$KEY\" > key; printf %s \"$WORD\" > word"
    environment = {
      KEY  = ephemeral.tls_private_key.key.private_key_pem
      WORD = ephemeral.random_password.word.result
    }
  }
}
"#;

#[test]
fn an_ephemeral_key_and_password_reach_a_provisioner_and_are_not_stored() {
    let sandbox = Sandbox::initialised(SECRETS);
    sandbox.ok("plan -out=saved");
    sandbox.ok("apply saved").never_says("PRIVATE KEY");
    assert_eq!(sandbox.read("word").len(), 40);
    assert!(sandbox.read("key").contains("PRIVATE KEY"));
    sandbox.assert_plan_is_empty();
    let stored = sandbox.stored_text();
    assert!(stored.contains("terraform_data.copy") && !stored.contains("PRIVATE KEY"));
    assert!(!stored.contains(&sandbox.read("word")));
    sandbox.destroy();
}

#[test]
fn state_is_imported_through_a_provider_that_an_ephemeral_resource_configures() {
    let sandbox = Sandbox::with(
        r#"
ephemeral "random_password" "word" { length = 8 }
provider "tls" {
  proxy { from_env = ephemeral.random_password.word.result == "" }
}
resource "tls_private_key" "key" { algorithm = "ED25519" }
"#,
    );
    sandbox.tofu("init").run().succeeded();
    sandbox.tofu("apply -auto-approve").run().succeeded();
    sandbox.init();
    sandbox.ok("state import terraform.tfstate");
    sandbox.assert_plan_is_empty();
}
