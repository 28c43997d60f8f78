//! State that cannot be read is an error, and never taken for empty.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::fixtures::NOTE;
use crate::support::Sandbox;

const KEY: &str = "9f2c41d87be05a36c1e4708d5b93fa62e07d18c4a95b3f6021dc87e4b6a0593f";
const OTHER_KEY: &str = "5ad03e97c8146fb27d0a95e3c64b81f09e27d5a3106cf8b4e9723d5ac1b08f64";

fn applied(mut sandbox: Sandbox, key: Option<&str>) -> Sandbox {
    if let Some(key) = key {
        sandbox.set_env("PURLIN_KEY", key);
    }
    sandbox.apply();
    sandbox.wait_until_no_process_is_left();
    sandbox
}

fn key_file(sandbox: &Sandbox) -> PathBuf {
    sandbox.root().join("home/.config/purlin/key")
}

#[track_caller]
fn assert_state_is_refused(sandbox: &Sandbox, code: &str) {
    for command in ["state list", "apply -auto-approve -adopt -var text=second"] {
        let output = sandbox.run(command).failed_with(code);
        assert_eq!(output.stdout, "");
    }
    assert_eq!(sandbox.read("note.txt"), "first");
    sandbox.wait_until_no_process_is_left();
}

#[test]
fn a_new_key_is_private_and_announced_once() {
    let sandbox = Sandbox::with(NOTE);
    let key = key_file(&sandbox);
    sandbox.apply().says(key.to_str().unwrap());
    sandbox.apply().never_says(key.to_str().unwrap());
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn a_wrong_key_is_named_and_harms_nothing() {
    let mut sandbox = applied(Sandbox::with(NOTE), Some(KEY));
    sandbox.set_env("PURLIN_KEY", OTHER_KEY);
    assert_state_is_refused(&sandbox, "key_wrong");

    sandbox.unset_env("PURLIN_KEY");
    sandbox.set_env("PURLIN_KEY_COMMAND", format!("echo {KEY}"));
    sandbox.assert_plan_is_empty();
}

#[test]
fn a_missing_key_is_named_and_no_new_one_is_made() {
    let sandbox = applied(Sandbox::with(NOTE), None);
    let (key, copy) = (key_file(&sandbox), sandbox.root().join("copy"));
    fs::rename(&key, &copy).unwrap();
    assert_state_is_refused(&sandbox, "key_missing");
    assert!(!key.exists());

    fs::rename(&copy, &key).unwrap();
    sandbox.assert_plan_is_empty();
}

/// Applies `damage` to each of the store's files whose name contains one of `parts`.
#[track_caller]
fn assert_damage_is_named(parts: &[&str], damage: impl Fn(PathBuf)) {
    let sandbox = applied(Sandbox::with(NOTE), None);
    let mut files = sandbox.files(".purlin");
    files.retain(|file| parts.iter().any(|part| file.contains(part)));
    assert!(!files.is_empty(), "the store has no {parts:?}");
    for file in files {
        damage(sandbox.path(".purlin").join(file));
    }
    assert_state_is_refused(&sandbox, "store_damaged");
}

const DATA: &[&str] = &[".sst", ".log"];

#[test]
fn a_store_without_its_index_is_damaged() {
    for part in ["CURRENT", "MANIFEST"] {
        assert_damage_is_named(&[part], |file| fs::remove_file(file).unwrap());
    }
}

#[test]
fn a_store_without_its_data_is_damaged() {
    assert_damage_is_named(DATA, |file| fs::remove_file(file).unwrap());
}

#[test]
fn a_store_with_emptied_data_is_damaged() {
    assert_damage_is_named(DATA, |file| fs::write(file, "").unwrap());
}

#[test]
fn a_store_with_garbled_data_is_damaged() {
    assert_damage_is_named(DATA, |file| {
        let mut bytes = fs::read(&file).unwrap();
        bytes.iter_mut().step_by(50).for_each(|byte| *byte ^= 0xff);
        fs::write(file, bytes).unwrap();
    });
}
