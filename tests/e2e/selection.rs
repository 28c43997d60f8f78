//! `-target` and `-exclude`.

use crate::cloud::{Cloud, resource};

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
