//! Where providers come from.

use std::path::PathBuf;

use purlin_lang::VersionConstraints;
use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::Platform;

use super::{Result, mirror};

pub struct Origins {
    pub mirrors: Vec<PathBuf>,
}

impl Origins {
    fn packages(&self, source: &ProviderSource) -> Vec<(String, PathBuf)> {
        let packages = |folder: &PathBuf| mirror::packages(folder, source, &Platform::current());
        self.mirrors.iter().flat_map(packages).collect()
    }

    pub(super) fn newest(
        &self,
        source: &ProviderSource,
        constraints: &VersionConstraints,
    ) -> Result<String> {
        let packages = self.packages(source);
        let newest = constraints.newest(packages.iter().map(|(version, _)| version.as_str()));
        newest.map(str::to_owned).ok_or_else(|| not_found(source))
    }

    pub(super) fn mirror(&self, source: &ProviderSource, version: &str) -> bool {
        self.offer(source, version).is_ok()
    }

    pub(super) fn offer(&self, source: &ProviderSource, version: &str) -> Result<PathBuf> {
        let found = self
            .packages(source)
            .into_iter()
            .find(|(v, _)| v == version);
        found.map(|(_, path)| path).ok_or_else(|| not_found(source))
    }
}

fn not_found(source: &ProviderSource) -> Diagnostic {
    let summary = format!("no mirror has a fitting version of {source}");
    Diagnostic::error("provider_not_found", summary)
        .with_help("Name a mirror with -plugin-dir. Provider registries are not supported.")
}
