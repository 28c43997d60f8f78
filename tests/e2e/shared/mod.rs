//! An engine that a team shares.

mod approvals;
mod bundles;
mod credentials;
mod guide;
mod isolation;
mod limits;
mod monitoring;
mod oidc;
mod permissions;
mod refusals;
mod serving;
mod tokens;

use crate::support::{Sandbox, SharedEngine};

/// An admin's checkout of the stack `shop`.
fn shop(engine: &SharedEngine, configuration: &str) -> Sandbox {
    let sandbox = engine.client(&engine.admin);
    sandbox.write("stack.tf", r#"purlin { stack = "shop" }"#);
    sandbox.write("main.tf", configuration);
    sandbox
}

/// The arguments of a command that the text tells its reader to run.
fn told(text: &str, command: &str) -> String {
    let indented = text.lines().filter(|line| line.starts_with("  "));
    let mut lines = indented.filter_map(|line| Some(line.split_once(" purlin ")?.1));
    let found = lines.find(|line| line.starts_with(command));
    found.unwrap_or_else(|| panic!("{text}")).to_owned()
}
