//! The engine as a process, and as the host of providers that misbehave.

#[path = "../support/mod.rs"]
mod support;
#[path = "../e2e/web.rs"]
#[allow(dead_code, reason = "the other target uses the rest")]
mod web;

mod calls;
mod changed_schemas;
mod conformance;
mod engine;
mod isolation;
mod languages;
mod releases;
mod stacks;
mod starting;
mod supervision;
mod vault;

use std::path::{Path, PathBuf};

use support::{ENGINE, Sandbox};

fn bad_provider() -> PathBuf {
    example("bad-provider")
}

fn example(name: &str) -> PathBuf {
    let path = Path::new(ENGINE).with_file_name("examples").join(name);
    assert!(
        path.exists(),
        "run `cargo build --examples`, or a plain `cargo test`"
    );
    path
}

/// A sandbox with one `bad_thing` for each act, whose provider is this shell script.
fn with_script(acts: &[&str], script: &str) -> Sandbox {
    let thing = |(number, act)| {
        format!(
            "resource \"bad_thing\" \"n{number}\" {{\n  act = {act:?}\n  secret = var.secret\n}}\n"
        )
    };
    let mut sandbox = Sandbox::with(&acts.iter().enumerate().map(thing).collect::<String>());
    sandbox.write(
        "variables.tf",
        "variable \"secret\" {\n  sensitive = true\n}\n",
    );
    sandbox.write_script(
        "plugins/purlin-provider-bad",
        &format!("#!/bin/sh\n{script}\n"),
    );
    sandbox.set_env("PURLIN_PLUGIN_DIR", "plugins");
    sandbox.set_env("TF_VAR_secret", "hunter2");
    sandbox
}

/// The provider is the one in `bad_provider.rs`. It has a child, and adds a line to `starts`.
fn with_acts(acts: &[&str]) -> Sandbox {
    let provider = bad_provider();
    let script = format!("echo $$ >> starts; env > environment; sleep 1000 &\nexec {provider:?}");
    with_script(acts, &script)
}

fn starts(sandbox: &Sandbox) -> usize {
    sandbox.read("starts").lines().count()
}

/// Nothing is running, and no socket folder remains.
fn assert_nothing_is_left(sandbox: &Sandbox) {
    sandbox.wait_until_no_process_is_left();
    for folder in ["tmp", "run"] {
        assert_eq!(sandbox.root().join(folder).read_dir().unwrap().count(), 0);
    }
}
