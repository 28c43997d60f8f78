//! Functions whose answer depends on the moment or on the disk.

use crate::support::Sandbox;

#[test]
fn a_random_value_is_the_same_for_all_its_readers() {
    let sandbox = Sandbox::with(
        r#"
        locals { stamp = "${uuid()} ${timestamp()}" }
        resource "fs_file" "copy" {
          count   = 2
          path    = "${count.index}.txt"
          content = local.stamp
        }"#,
    );
    sandbox.ok("plan").says("known after apply");
    sandbox.apply();
    let first = sandbox.read("0.txt");
    assert_eq!((first.len(), &first), (57, &sandbox.read("1.txt")));
    sandbox.apply();
    assert_ne!(sandbox.read("0.txt"), first);
}

#[test]
fn a_saved_plan_keeps_what_it_learnt_about_files() {
    let sandbox = Sandbox::with(
        r#"
        resource "terraform_data" "late" {}
        resource "fs_file" "report" {
          path    = "report.txt"
          content = jsonencode([fileset("in", "*"), fileexists("in/b"), filemd5("in/a"), terraform_data.late.id != ""])
        }"#,
    );
    sandbox.write("in/a", "");
    sandbox.ok("plan -out=saved");
    sandbox.write("in/a", "changed");
    sandbox.write("in/b", "");
    sandbox.ok("apply saved");
    let expected = r#"[["a"],false,"d41d8cd98f00b204e9800998ecf8427e",true]"#;
    assert_eq!(sandbox.read("report.txt"), expected);
}

#[test]
fn a_tilde_is_the_callers_home() {
    let mut sandbox = Sandbox::with(
        r#"
        resource "fs_file" "report" {
          path    = "report.txt"
          content = "${pathexpand("~/.ssh/key")} ${file("~/.ssh/key")}"
        }"#,
    );
    sandbox.write("me/.ssh/key", "text");
    sandbox.set_env("HOME", sandbox.path("me"));
    sandbox.apply();
    let expected = format!("{} text", sandbox.path("me/.ssh/key").display());
    assert_eq!(sandbox.read("report.txt"), expected);
}
