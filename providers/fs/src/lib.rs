//! Files, directories and symbolic links as Purlin resources.
//!
//! It knows the provider SDK, and nothing of the engine's own crates.

mod change;
mod directory;
mod disk;
mod file;
mod location;
mod mark;
mod mode;
mod observe;
mod resource;
mod site;
mod symlink;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::process::ExitCode;

use purlin_sdk::Provider;

use crate::directory::Directory;
use crate::file::RegularFile;
use crate::resource::Managed;
use crate::symlink::Symlink;

pub fn main() -> ExitCode {
    purlin_sdk::serve(provider(Path::new("."), mark::embed))
}

/// The provider, with relative paths starting from `folder`.
fn provider(folder: &Path, embed: mark::Embed) -> Provider {
    Provider::new("fs", env!("CARGO_PKG_VERSION"))
        .resource("fs_file", Managed::new(&RegularFile, folder, embed))
        .resource("fs_directory", Managed::new(&Directory, folder, embed))
        .resource("fs_symlink", Managed::new(&Symlink, folder, embed))
}
