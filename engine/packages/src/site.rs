//! Where things lie on the disk.

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};

use purlin_model::ProviderSource;

use crate::Hashes;

/// The folders of one stack and one user.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    /// Holds the configuration and the lock file.
    pub stack: PathBuf,
    /// `.terraform/providers`.
    pub packages: PathBuf,
    /// For what can be worked out again.
    pub cache: PathBuf,
}

impl Site {
    /// `variable` gives an environment variable that is set and not empty.
    pub fn new(stack: &Path, variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let data = stack.join(variable("TF_DATA_DIR").unwrap_or(".terraform".into()));
        let absolute = |name| (variable(name).map(PathBuf::from)).filter(|dir| dir.is_absolute());
        let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        Self {
            stack: stack.to_owned(),
            packages: data.join("providers"),
            cache: cache.unwrap_or(data).join("purlin"),
        }
    }

    pub fn hashes(&self) -> Hashes {
        Hashes::kept_in(self.cache.join("hashes"))
    }
}

/// Where a package for this machine lies under `.terraform/providers` or a shared cache.
pub fn package_folder(root: &Path, source: &ProviderSource, version: &str) -> PathBuf {
    root.join(format!("{source}/{version}/{}", Platform::current()))
}

/// An operating system and processor, by Go's names.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Platform {
    pub os: String,
    pub arch: String,
}

impl Platform {
    pub fn current() -> Self {
        let os = match std::env::consts::OS {
            "macos" => "darwin",
            other => other,
        };
        let arch = match std::env::consts::ARCH {
            "x86_64" => "amd64",
            "x86" => "386",
            "aarch64" => "arm64",
            other => other,
        };
        Self {
            os: os.to_owned(),
            arch: arch.to_owned(),
        }
    }

    /// Reads `linux_amd64`.
    pub fn parse(text: &str) -> Option<Self> {
        let is_word = |word: &str| {
            let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit();
            !word.is_empty() && word.bytes().all(is_plain)
        };
        let (os, arch) = text.split_once('_')?;
        (is_word(os) && is_word(arch)).then(|| Self {
            os: os.to_owned(),
            arch: arch.to_owned(),
        })
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}", self.os, self.arch)
    }
}
