//! Where native providers lie: as bare executables, or as packages that a stack pins.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use purlin_model::{Diagnostic, ProviderSource};

use crate::manifest::is_name;
use crate::{Locked, MANIFEST_FILE, PIN_FILE, Package, Site, is_version, package_folder};

/// Starts the name of a bare executable.
pub const EXECUTABLE_PREFIX: &str = "purlin-provider-";
/// The executable that serves Terraform providers, and is none itself.
pub const BRIDGE: &str = "terraform";

#[derive(Clone)]
pub struct Plugins {
    /// Where bare executables are sought, in order.
    pub folders: Vec<PathBuf>,
    /// Holds `NAME/VERSION/PLATFORM`. Absent for a user with no home.
    pub packages: Option<PathBuf>,
}

impl Plugins {
    /// `variable` gives an environment variable that is set and not empty.
    pub fn new(engine: &Path, stack: &Path, variable: &dyn Fn(&str) -> Option<OsString>) -> Self {
        let chosen = variable("PURLIN_PLUGIN_DIR").map(|folder| stack.join(folder));
        let plugins = chosen.or_else(|| {
            let data = variable("XDG_DATA_HOME").map(PathBuf::from);
            let data = data.filter(|data| data.is_absolute());
            let data = data.or_else(|| Some(Path::new(&variable("HOME")?).join(".local/share")))?;
            Some(data.join("purlin/plugins"))
        });
        let beside = engine.parent().map(Path::to_owned);
        Self {
            packages: plugins.as_ref().map(|folder| folder.join("packages")),
            folders: beside.into_iter().chain(plugins).collect(),
        }
    }

    /// Where a bare executable of this name would be.
    pub fn paths(&self, name: &str) -> impl Iterator<Item = PathBuf> {
        let file = format!("{EXECUTABLE_PREFIX}{name}");
        self.folders.iter().map(move |folder| folder.join(&file))
    }

    /// Whether there is such a file, even if it cannot be run.
    pub fn has_bare(&self, name: &str) -> bool {
        self.paths(name).any(|path| path.is_file())
    }

    /// The bare executables, by name. Of two with one name, only the one that would run.
    pub fn executables(&self) -> Vec<(String, PathBuf)> {
        let entries = self.folders.iter().flat_map(fs::read_dir).flatten();
        let named = entries.flatten().filter_map(|entry| {
            let (file, path) = (entry.file_name(), entry.path());
            let name = file.to_str()?.strip_prefix(EXECUTABLE_PREFIX)?;
            let runs = (path.metadata()).is_ok_and(|f| f.is_file() && f.mode() & 0o111 != 0);
            (runs && name != BRIDGE).then(|| (name.to_owned(), path))
        });
        let mut all = Vec::from_iter(named);
        all.sort_by(|(a, _), (b, _)| a.cmp(b));
        all.dedup_by(|(a, _), (b, _)| a == b);
        all
    }

    /// The providers that have packages.
    pub fn packaged(&self) -> Vec<ProviderSource> {
        let names = self.packages.iter().flat_map(|folder| names_in(folder));
        let names = names.filter(|name| is_name(name));
        names.map(|name| ProviderSource::parse(&name)).collect()
    }

    /// The installed versions of a provider, each with its folder.
    pub fn versions(&self, name: &ProviderSource) -> Vec<(String, PathBuf)> {
        let Some(root) = self.packages.as_ref().filter(|_| is_name(name.as_str())) else {
            return Vec::new();
        };
        let versions = names_in(&root.join(name.as_str())).into_iter();
        let mut found = Vec::from_iter(versions.filter(|text| is_version(text)).map(|version| {
            let folder = package_folder(root, name, &version);
            (version, folder)
        }));
        found.retain(|(_, folder)| folder.join(MANIFEST_FILE).exists());
        found.sort_by_cached_key(|(version, _)| {
            Vec::from_iter(
                version
                    .split(['.', '-', '+'])
                    .map(|n| n.parse::<u64>().ok()),
            )
        });
        found
    }

    /// The package that a pin names, if its files are those that were pinned.
    pub fn verified(
        &self,
        site: &Site,
        name: &ProviderSource,
        pin: &Locked,
    ) -> Result<Package, Diagnostic> {
        let version = &pin.version;
        let place = (self.packages.as_ref()).map(|root| package_folder(root, name, version));
        let Some(folder) = place.and_then(|place| place.canonicalize().ok()) else {
            let summary = format!("the provider {name} {version} is not installed");
            let mut detail = format!("{PIN_FILE} asks for that version.");
            if let Some(root) = &self.packages {
                detail += &format!(
                    " Packages are sought only in {}, under PURLIN_PLUGIN_DIR if that is set.",
                    root.display()
                );
            }
            return Err(Diagnostic::error("missing_provider", summary)
                .with_detail(detail)
                .with_help(
                    "Install it with `purlin provider install`, or choose an installed version \
                     with `purlin init -upgrade`.",
                ));
        };
        let cause = match site.hashes().of(&folder) {
            Ok(hash) if pin.hashes.contains(&hash) => {
                let version = version.clone();
                return Ok(Package {
                    folder,
                    version,
                    hash,
                });
            }
            Ok(hash) => format!("has the hash {hash}, which is not listed"),
            Err(error) => format!("cannot be read: {error}"),
        };
        let summary = format!("the provider {name} {version} does not match {PIN_FILE}");
        Err(Diagnostic::error("checksum_mismatch", summary)
            .with_detail(format!("The package in {} {cause}.", folder.display()))
            .with_help(
                "Install it again with `purlin provider install -force`. If the pin was made on \
                 another platform, add this one's archive with `purlin provider pin`.",
            ))
    }
}

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let mut names = Vec::from_iter(entries.flat_map(|entry| entry.file_name().into_string()));
    names.sort();
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_folder_follows_the_callers_environment() {
        let last = |variables: &[(&str, &str)]| {
            let variable = |name: &str| {
                let found = variables.iter().find(|(known, _)| *known == name);
                found.map(|(_, value)| value.into())
            };
            let mut plugins = Plugins::new("/bin/engine".as_ref(), "/stack".as_ref(), &variable);
            plugins.folders.pop().unwrap().display().to_string()
        };
        let all = [
            ("HOME", "/h"),
            ("XDG_DATA_HOME", "/x"),
            ("PURLIN_PLUGIN_DIR", "p"),
        ];
        assert_eq!(last(&all), "/stack/p");
        assert_eq!(last(&all[..2]), "/x/purlin/plugins");
        assert_eq!(last(&all[..1]), "/h/.local/share/purlin/plugins");
        assert_eq!(last(&[]), "/bin");
    }
}
