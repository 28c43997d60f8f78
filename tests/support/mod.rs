//! Runs the real binaries as a user would, each test in a sandbox of its own.
//!
//! A test binary includes this with `#[path = "../support/mod.rs"] mod support;`.

// Each test binary uses only a part.
#![allow(dead_code, unused_imports)]

mod command;
mod files;
mod languages;
mod mask;
mod peers;
pub mod postgres;
mod process;
mod program;
mod receiver;
mod sandbox;
mod shared;
mod stored;
mod terminal;
mod traces;
mod wait;

pub use command::{Invocation, Output, Running};
pub use files::{copy_tree, files_under};
pub use languages::checkout;
pub use peers::{given, peer_package, peers};
pub use process::Process;
pub use receiver::{Received, Receiver};
pub use rustix::process::Signal;
pub use sandbox::Sandbox;
pub use shared::{SharedEngine, give_signing_key, wait_for_url};
pub use stored::with_store;
pub use traces::attributes;
pub use wait::{wait_for, wait_until};

pub const CLI: &str = env!("CARGO_BIN_EXE_purlin");
pub const ENGINE: &str = env!("CARGO_BIN_EXE_purlin-engine");
pub const FS_PROVIDER: &str = env!("CARGO_BIN_EXE_purlin-provider-fs");
pub const EXEC_PROVIDER: &str = env!("CARGO_BIN_EXE_purlin-provider-exec");
