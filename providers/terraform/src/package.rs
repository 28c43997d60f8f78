//! The installed provider that this process serves, as the engine describes it.

use std::env;
use std::path::PathBuf;

use purlin_proto::handshake::SOURCE_VARIABLE;

use crate::failure::{Failure, Result};

pub struct Package {
    /// `HOST/NAMESPACE/TYPE`.
    pub source: String,
    pub version: String,
    folder: PathBuf,
    /// Where its schemas are kept between runs.
    pub schema_file: Option<PathBuf>,
}

impl Package {
    pub fn from_environment() -> Option<Self> {
        let path = |name| {
            env::var_os(name)
                .filter(|v| !v.is_empty())
                .map(PathBuf::from)
        };
        let hash = env::var("PURLIN_PROVIDER_HASH")
            .ok()
            .filter(|h| !h.is_empty());
        let file = hash.map(|hash| hash.replace([':', '+'], "-").replace('/', "_") + ".schemas1");
        Some(Self {
            source: env::var(SOURCE_VARIABLE).ok()?,
            version: env::var("PURLIN_PROVIDER_VERSION").unwrap_or_default(),
            folder: path("PURLIN_PROVIDER_PACKAGE")?,
            schema_file: (path("PURLIN_PROVIDER_CACHE").zip(file)).map(|(at, file)| at.join(file)),
        })
    }

    /// The last part of the source, such as `aws`.
    pub fn name(&self) -> &str {
        self.source.rsplit('/').next().unwrap_or_default()
    }

    pub fn namespace(&self) -> &str {
        self.source.rsplit('/').nth(1).unwrap_or_default()
    }

    pub fn executable(&self) -> Result<PathBuf> {
        let stem = format!("terraform-provider-{}", self.name());
        let fits = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            let name = name.to_lowercase();
            let rest = name.strip_prefix(&stem);
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
                && path.is_file()
        };
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        let found = entries.map(|entry| entry.path()).filter(fits).min();
        found.ok_or_else(|| {
            let summary = format!("{} has no file named {stem}", self.folder.display());
            Failure::new("provider_start_failed", summary)
                .help("Remove that folder, and run `purlin init` to install the provider again.")
        })
    }
}
