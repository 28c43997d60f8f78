//! `-target` and `-exclude`.

use crate::cloud::{Cloud, resource};
use crate::support::Sandbox;

/// `web` needs `db`, and `mail` stands alone.
fn three_services() -> Cloud {
    Cloud::with(&[
        resource("db", "db", ""),
        resource("web", "web", "depends_on = [exec_resource.db]"),
        resource("mail", "mail", ""),
    ])
}

#[test]
fn a_target_brings_its_dependencies_and_nothing_else() {
    let cloud = three_services();
    cloud.ok("apply -auto-approve -target=exec_resource.web");
    assert_eq!(cloud.contents(), ["db", "web"]);
}

#[test]
fn a_targeted_destroy_takes_dependents_and_nothing_else() {
    let cloud = three_services();
    cloud.apply();
    cloud.ok("destroy -auto-approve -target=exec_resource.db");
    assert_eq!(cloud.contents(), ["mail"]);
}

#[test]
fn an_undeclared_resource_outside_the_target_is_not_deleted() {
    let cloud = three_services();
    cloud.apply();
    cloud.declare(&[resource("mail", "post", "")]);
    cloud.ok("apply -auto-approve -target=exec_resource.mail");
    assert_eq!(cloud.contents(), ["db", "post", "web"]);
}

#[test]
fn an_excluded_resource_is_left_out() {
    let cloud = three_services();
    cloud.ok("apply -auto-approve -exclude=exec_resource.m*");
    assert_eq!(cloud.contents(), ["db", "web"]);
}

#[test]
fn a_selection_that_cannot_be_met_changes_nothing() {
    let cloud = three_services();
    for flag in ["-target=exec_resource.typo", "-exclude=exec_resource.db"] {
        let output = cloud.run(&format!("apply -auto-approve {flag}"));
        output.failed_with("invalid_selection");
    }
    assert_eq!(cloud.changes(), []);
}

#[test]
fn a_targeted_destroy_takes_exactly_the_module_instance_or_root_block_named() {
    let sandbox = Sandbox::with(
        r#"
        resource "terraform_data" "x" {}
        module "a" {
          source = "./pair"
          count  = 2
        }
        "#,
    );
    let pair = r#"
        resource "terraform_data" "x" {}
        resource "terraform_data" "y" { input = terraform_data.x.id }
    "#;
    sandbox.write("pair/main.tf", pair);
    sandbox.apply();
    sandbox.ok("destroy -auto-approve -target=module.a[0]");
    sandbox.ok("destroy -auto-approve -target=terraform_data.x");
    let again = sandbox.run("destroy -auto-approve -target=terraform_data.x");
    again.failed_with("invalid_selection");
    let left = [
        "module.a[1].terraform_data.x",
        "module.a[1].terraform_data.y",
    ];
    assert_eq!(sandbox.addresses(), left);
}
