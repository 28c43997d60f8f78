//! `-refresh-only` and `refresh`.

use std::fs;

use crate::cloud::{Cloud, resource};
use crate::fixtures::NOTE;
use crate::support::Sandbox;

#[test]
fn drift_and_its_outputs_are_recorded_and_the_object_is_left_alone() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    sandbox.write("note.txt", "edited");
    let plan = sandbox.run("plan -refresh-only -detailed-exitcode -out=saved");
    plan.exited(2)
        .says("fs_file.note has changed")
        .says(r#""first" -> "edited""#);
    sandbox.ok("output -raw text").says("first");

    sandbox.ok("apply saved");
    assert_eq!(sandbox.read("note.txt"), "edited");
    sandbox.ok("output -raw text").says("edited");
    sandbox.ok("plan -refresh-only -detailed-exitcode");
    sandbox
        .run("rollback 2 -auto-approve")
        .failed_with("invalid_rollback");
    sandbox.ok("apply -auto-approve -refresh=false");
    assert_eq!(sandbox.read("note.txt"), "first");
}

#[test]
fn changes_to_the_configuration_are_not_carried_out() {
    let cloud = Cloud::with(&[resource("db", "a", ""), resource("old", "b", "")]);
    cloud.apply();
    let changes = cloud.changes();
    cloud.declare(&[resource("db", "c", ""), resource("new", "d", "")]);
    cloud.ok("refresh");
    assert_eq!(cloud.changes(), changes);
    assert_eq!(cloud.addresses(), ["exec_resource.db", "exec_resource.old"]);
    cloud
        .run("refresh -replace=exec_resource.db")
        .failed_with("incompatible_options");
}

#[test]
fn a_gone_object_loses_its_row_and_its_output_stays() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    fs::remove_file(sandbox.path("note.txt")).unwrap();
    sandbox.ok("refresh").says("fs_file.note no longer exists");
    assert!(sandbox.addresses().is_empty() && !sandbox.exists("note.txt"));
    sandbox.ok("output -raw text").says("first");
}

#[test]
fn a_gone_object_takes_no_old_generation_off_the_record() {
    let cloud = Cloud::with(&[resource("db", "a", "")]);
    cloud.apply();
    let old = cloud.objects();
    cloud.fail("delete db");
    cloud
        .run("apply -auto-approve -replace=exec_resource.db")
        .exited(1);
    cloud.mend("delete db");
    let new = cloud.objects().into_keys().find(|id| !old.contains_key(id));
    fs::remove_file(cloud.path("cloud/objects").join(new.unwrap())).unwrap();

    cloud.ok("refresh").says("no longer exists");
    assert_eq!(cloud.objects(), old);
    cloud.destroy();
    assert!(cloud.objects().is_empty());
}

#[test]
fn an_object_that_cannot_be_read_is_not_gone() {
    let cloud = Cloud::with(&[resource("db", "a", "")]);
    cloud.apply();
    cloud.fail("read db");
    cloud.run("refresh").exited(1).says("the cloud refused");
    assert_eq!(cloud.addresses(), ["exec_resource.db"]);
}
