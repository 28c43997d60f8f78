//! Runs a helper program. The tests of `providers/pg` and `providers/git` include it too.

use std::process::Command;

/// What it printed, trimmed. Panics with its standard error if it fails.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{command:?} failed: {complaint}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}
