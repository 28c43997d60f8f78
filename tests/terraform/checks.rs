//! What a provider complains of, and what it gets wrong.

use crate::{calls, converge, server, stored, with_kit};

#[test]
fn a_diagnostic_points_at_the_line_that_its_path_names() {
    let sandbox = with_kit(&server(
        "ports = [\n    { service = \"http\" },\n    { service = \"ftp\" },\n  ]",
    ));
    let warned = sandbox.apply().says("main.tf:3:");
    assert_eq!(
        warned.to_string().matches("outdated").count(),
        1,
        "{warned}"
    );
    sandbox.edit("main.tf", "ftp", "telnet");
    sandbox
        .run("validate")
        .exited(1)
        .says("forbidden")
        .says("main.tf:3:");
}

#[test]
fn a_plan_that_departs_from_the_configuration_is_refused_unless_the_sdk_is_the_older_one() {
    let sandbox = with_kit(&server("act = \"misplan\""));
    sandbox
        .run("plan")
        .failed_with("provider_invalid_plan")
        .says("main.tf:2:");
    sandbox.edit("main.tf", "misplan", "legacy misplan");
    converge(&sandbox, &["kit_server.web: create"]);
}

#[test]
fn a_result_that_departs_from_the_plan_is_saved_and_is_an_error_unless_the_sdk_is_the_older_one() {
    let sandbox = with_kit(&server("size = 2\n  act = \"misapply\""));
    sandbox
        .run("apply -auto-approve")
        .failed_with("inconsistent_result");
    assert_eq!(stored(&sandbox, "kit_server.web")["size"], 0);
    sandbox.edit("main.tf", "misapply", "legacy misapply");
    sandbox.apply();
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
}

#[test]
fn a_provider_that_plans_otherwise_at_apply_changes_nothing() {
    let sandbox = with_kit(&server(""));
    sandbox.write("planned-zone", "east");
    sandbox.ok("plan -out=next");
    sandbox.write("planned-zone", "west");
    sandbox.run("apply next").failed_with("plan_changed");
    assert_eq!(calls(&sandbox, "ApplyResourceChange"), 0);
    converge(&sandbox, &["kit_server.web: create"]);
}

#[test]
fn a_refused_create_leaves_no_record_and_is_tried_again() {
    let sandbox = with_kit(&server("act = \"refuse\""));
    sandbox
        .run("apply -auto-approve")
        .exited(1)
        .says("No capacity");
    assert_eq!(sandbox.addresses(), [""; 0]);
    sandbox.edit("main.tf", "refuse", "comply");
    converge(&sandbox, &["kit_server.web: create"]);
}

#[test]
fn a_partly_created_object_is_visibly_replaced_unless_it_is_untainted() {
    let sandbox = with_kit(&server("act = \"half\""));
    sandbox
        .run("apply -auto-approve")
        .exited(1)
        .says("did not boot");
    sandbox.edit("main.tf", "half", "whole");
    sandbox.ok("plan").says("tainted");
    converge(&sandbox, &["kit_server.web: delete, create"]);

    sandbox.edit("main.tf", "whole", "half");
    sandbox
        .run("apply -auto-approve -replace=kit_server.web")
        .exited(1);
    let applied = calls(&sandbox, "ApplyResourceChange");
    sandbox.ok("untaint kit_server.web");
    sandbox.apply();
    sandbox.assert_plan_is_empty();
    assert_eq!(calls(&sandbox, "ApplyResourceChange"), applied);
    assert_eq!(sandbox.files("cloud"), ["web-1"]);
}
