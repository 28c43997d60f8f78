//! Stamps the binaries with the package version and, in a git checkout, the commit.

use std::path::Path;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let version = env!("CARGO_PKG_VERSION");
    match commit() {
        Some(commit) => println!("cargo::rustc-env=PURLIN_VERSION={version} ({commit})"),
        None => println!("cargo::rustc-env=PURLIN_VERSION={version}"),
    }
}

fn commit() -> Option<String> {
    // An unpacked archive may sit inside some other project's repository.
    if !Path::new(".git").exists() {
        return None;
    }
    for moved_by_a_commit in ["HEAD", "logs/HEAD"] {
        let path = git(&["rev-parse", "--git-path", moved_by_a_commit])?;
        if Path::new(&path).exists() {
            println!("cargo::rerun-if-changed={path}");
        }
    }
    git(&["rev-parse", "--short=12", "HEAD"])
}

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    let text = String::from_utf8(output.stdout).ok()?;
    output.status.success().then(|| text.trim().to_owned())
}
