//! What `purlin init` and the engine must agree on about Terraform providers: the lock file, where
//! packages lie, their hashes, and the CLI configuration. The formats are OpenTofu's.
//!
//! This crate knows nothing of the network or the state, and runs no provider. It blocks.

mod hashing;
mod installed;
mod lock;
mod methods;
mod settings;
mod site;
mod syntax;

pub use hashing::{Hashes, sha256};
pub use installed::{Package, executable_in};
pub use lock::{LOCK_FILE, LockFile, Locked, is_version};
pub use methods::{Method, Origin};
pub use settings::Settings;
pub use site::{Platform, Site, package_folder};
