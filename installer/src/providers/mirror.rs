//! Filesystem mirrors. Under `HOST/NAMESPACE/TYPE`, each package is a zip or a folder.

use std::path::{Path, PathBuf};

use purlin_model::ProviderSource;
use purlin_packages::{Platform, is_version};

use super::origins::{Location, Offer};

pub(super) fn versions(mirror: &Path, source: &ProviderSource, platform: &Platform) -> Vec<String> {
    let packages = packages(mirror, source, platform).into_iter();
    packages.map(|(version, _)| version).collect()
}

pub(super) fn offer(
    mirror: &Path,
    source: &ProviderSource,
    version: &str,
    platform: &Platform,
) -> Option<Offer> {
    let mut packages = packages(mirror, source, platform).into_iter();
    let (_, path) = packages.find(|(found, _)| found == version)?;
    Some(Offer {
        location: Location::Disk(path),
        expected: Default::default(),
        siblings: Default::default(),
        provenance: format!("from the mirror {}", mirror.display()),
    })
}

/// Each version that the mirror has for a platform, and where. Folders come before zips.
fn packages(mirror: &Path, source: &ProviderSource, platform: &Platform) -> Vec<(String, PathBuf)> {
    let (prefix, suffix) = (
        format!("terraform-provider-{}_", source.name()),
        format!("_{platform}.zip"),
    );
    let package = |entry: std::fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let zipped = (name.strip_prefix(&prefix)).and_then(|rest| rest.strip_suffix(&suffix));
        let (version, path) = match zipped {
            Some(version) => (version, entry.path()),
            None => (&*name, entry.path().join(platform.to_string())),
        };
        (is_version(version) && path.exists()).then(|| (version.to_owned(), path))
    };
    let entries = mirror.join(source.as_str()).read_dir();
    let mut found = Vec::from_iter(entries.into_iter().flatten().flatten().filter_map(package));
    found.sort_by_key(|(_, path)| !path.is_dir());
    found
}
