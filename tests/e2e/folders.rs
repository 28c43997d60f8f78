//! Stages, and where the configuration and its state live.

use std::fs;

use crate::fixtures::NOTE;
use crate::support::Sandbox;

#[test]
fn stages_share_nothing() {
    let mut sandbox = Sandbox::with(&NOTE.replace("note.txt", "out/${terraform.workspace}"));
    sandbox.apply();
    sandbox.ok("apply -auto-approve -stage=prod -var text=live");
    assert_eq!(sandbox.files("out"), ["default", "prod"]);

    sandbox.destroy();
    assert_eq!(sandbox.files("out"), ["prod"]);
    assert_eq!(sandbox.addresses(), [""; 0]);
    sandbox.set_env("PURLIN_STAGE", "prod");
    assert_eq!(sandbox.addresses(), ["fs_file.note"]);
    assert_eq!(sandbox.ok("output -raw text").stdout, "live");
}

#[test]
fn a_renamed_folder_keeps_its_state_and_its_files() {
    let mut sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    fs::rename(sandbox.dir(), sandbox.root().join("renamed")).unwrap();
    sandbox.cd(sandbox.root().join("renamed"));
    assert_eq!(sandbox.addresses(), ["fs_file.note"]);

    sandbox.ok("apply -auto-approve -var text=second");
    assert_eq!(sandbox.read("note.txt"), "second");
    sandbox.ok("plan -detailed-exitcode -var text=second");
    sandbox.destroy();
    assert!(!sandbox.exists("note.txt"));
    assert!(!sandbox.root().join("work").exists());
}

#[test]
fn folders_far_deeper_than_a_socket_path_work() {
    let mut sandbox = Sandbox::new();
    sandbox.cd("a folder with a long name, café/".repeat(30));
    for name in ["TMPDIR", "XDG_RUNTIME_DIR"] {
        fs::create_dir(sandbox.path(name)).unwrap();
        sandbox.set_env(name, sandbox.path(name));
    }
    sandbox.write("main.tf", NOTE);
    sandbox.apply();
    assert_eq!(sandbox.read("note.txt"), "first");
    sandbox.assert_plan_is_empty();
    sandbox.wait_until_no_process_is_left();
    assert_eq!(sandbox.files("TMPDIR"), [""; 0]);
    assert_eq!(sandbox.files("XDG_RUNTIME_DIR"), [""; 0]);
}

#[test]
fn home_is_the_only_folder_variable_needed() {
    let mut sandbox = Sandbox::with(NOTE);
    let mut names: Vec<_> = sandbox.environment().keys().cloned().collect();
    names.retain(|name| name.starts_with("XDG_") || name == "TMPDIR");
    names.iter().for_each(|name| sandbox.unset_env(name));
    sandbox.apply();
    sandbox.assert_plan_is_empty();
}

#[test]
fn chdir_and_the_data_folder_move_the_work_and_the_state() {
    let mut sandbox = Sandbox::new();
    sandbox.write("infra/main.tf", NOTE);
    sandbox.set_env("PURLIN_DATA_DIR", sandbox.path("state"));
    sandbox.ok("-chdir=infra apply -auto-approve");
    assert_eq!(sandbox.files("infra"), ["main.tf", "note.txt"]);
    sandbox.ok("-chdir=infra plan -detailed-exitcode");
    assert!(sandbox.exists("state") && !sandbox.exists(".purlin"));
}

#[test]
fn the_state_folder_hides_itself_from_git() {
    let sandbox = Sandbox::with(NOTE);
    sandbox.apply();
    let ignored = sandbox.read(".purlin/.gitignore");
    assert!(ignored.lines().any(|line| line == "*"), "{ignored}");
}
