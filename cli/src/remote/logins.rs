//! The tokens that `purlin login` keeps: one private file for each engine.

use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use purlin_packages::files::{self, Readers};
use serde::{Deserialize, Serialize};

use super::Address;
use crate::environment::setting;
use crate::failure::{Failure, Result};

/// Has no `Debug`.
#[derive(Serialize, Deserialize)]
pub struct Login {
    pub token: String,
    /// In PEM.
    pub authority: Option<String>,
}

pub fn find(address: &Address) -> Result<Option<Login>> {
    let Ok(path) = file(address) else {
        return Ok(None);
    };
    // The parser's own errors quote the file.
    let parse =
        |bytes: Vec<u8>| serde_json::from_slice(&bytes).or(Err(io::ErrorKind::InvalidData.into()));
    match std::fs::read(&path).and_then(parse) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(unusable(&path)),
    }
}

pub fn save(address: &Address, login: &Login) -> Result<PathBuf> {
    let path = file(address)?;
    let write = || -> io::Result<()> {
        let folder = path.parent().unwrap_or(&path);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)?;
        files::replace(&path, &serde_json::to_vec(login)?, Readers::Owner)
    };
    write().map_err(unusable(&path))?;
    Ok(path)
}

/// Whether there was one.
pub fn forget(address: &Address) -> Result<bool> {
    let path = file(address)?;
    match std::fs::remove_file(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true).map_err(unusable(&path)),
    }
}

/// The engines for which a token is kept, as far as that can be read.
pub fn addresses() -> Vec<Address> {
    let entries = folder().ok().and_then(|path| std::fs::read_dir(path).ok());
    let address = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        Address::parse(&name.strip_suffix(".json")?.replacen('_', "://", 1), "").ok()
    };
    let mut all = Vec::from_iter(entries.into_iter().flatten().flatten().filter_map(address));
    all.sort_by_key(ToString::to_string);
    all
}

fn file(address: &Address) -> Result<PathBuf> {
    let name = address.to_string().replace("://", "_");
    Ok(folder()?.join(format!("{name}.json")))
}

fn folder() -> Result<PathBuf> {
    let folder = |name| {
        setting(name)
            .map(PathBuf::from)
            .filter(|path| path.is_absolute())
    };
    let configuration = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")));
    let configuration = configuration.ok_or_else(|| {
        Failure::new(
            "login_unusable",
            "there is no home folder to keep a token in",
        )
        .help("set HOME or XDG_CONFIG_HOME, or use PURLIN_TOKEN")
    })?;
    Ok(configuration.join("purlin/logins"))
}

fn unusable(path: &Path) -> impl Fn(io::Error) -> Failure {
    move |error| {
        Failure::new(
            "login_unusable",
            format!("cannot use {}: {error}", path.display()),
        )
        .help("check its permissions, or run `purlin login` again")
    }
}
