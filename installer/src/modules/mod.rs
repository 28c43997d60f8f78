//! Keeps `.terraform/modules` as OpenTofu does, so that either can use what the other installed.
//!
//! A package is fetched aside and renamed into place, and only then listed in the manifest. So an
//! install that fails keeps the former one, and one that is killed is not taken for complete.

mod fetch;
mod manifest;
mod protocol;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use purlin_lang::normalize_module_source;

use self::fetch::Fetch;
use self::manifest::{Manifest, Record};
use self::source::{Package, Published, Source};
use crate::error::{Error, Result};
use crate::folder::{Claim, remove};
use crate::registry::Registries;

pub struct Installer {
    folder: PathBuf,
    claim: Claim,
    manifest: Manifest,
    registries: Registries,
    may_prompt: bool,
    versions: BTreeMap<Published, Vec<String>>,
    /// For each package and version: where it was put, and the way to its module from there.
    fetched: BTreeMap<(Package, Option<String>), (PathBuf, Vec<String>)>,
}

/// A `module` block. Not `Debug`, since a source may hold credentials.
pub struct Call<'a> {
    /// The names of the calls that lead to it, joined by dots.
    pub key: &'a str,
    pub source: &'a str,
    pub constraints: Option<&'a str>,
}

impl Installer {
    /// Waits for any other install in `folder`, and clears away what a killed one left.
    /// `may_prompt` lets git ask for a password.
    pub fn open(folder: &Path, registries: Registries, may_prompt: bool) -> Result<Self> {
        Ok(Self {
            claim: Claim::wait_for(folder)?,
            folder: folder.to_owned(),
            manifest: Manifest::read(folder),
            registries,
            may_prompt,
            versions: BTreeMap::new(),
            fetched: BTreeMap::new(),
        })
    }

    /// Lists modules that lie beside their callers, each with its folder. OpenTofu needs that.
    pub fn record_local<'a>(
        &mut self,
        calls: impl Iterator<Item = (Call<'a>, &'a str)>,
    ) -> Result<()> {
        for (call, folder) in calls {
            self.manifest.insert(Record {
                key: call.key.to_owned(),
                source: call.source.to_owned(),
                version: None,
                dir: folder.to_owned(),
            });
        }
        self.manifest.write(&self.folder)
    }

    /// Installs a module afresh, and gives its folder. Those that it calls must then be installed
    /// again. `announce` is told what is about to be fetched, in words that are safe to print.
    pub fn install(&mut self, call: &Call, announce: impl FnOnce(&str)) -> Result<PathBuf> {
        if call.key.starts_with('.') || call.key.contains('/') || call.key.is_empty() {
            let summary = format!("{:?} cannot be the name of a module", call.key);
            return Err(Error::new("invalid_name", summary).help("Rename the module block."));
        }
        let Source { package, folder } = Source::parse(call.source)?;
        let version = match &package {
            Package::Registry(published) => Some(self.choose(published, call.constraints)?),
            _ => None,
        };
        let label = format!("{package} {}", version.as_deref().unwrap_or_default());
        announce(label.trim_end());

        let scratch = self.claim.scratch()?;
        let staged = scratch.path().join("package");
        let identity = (package, version.clone());
        let way = self.stage(&identity, scratch.path(), &staged)?;
        let inner = fetch::find_folder(&staged, &[&way[..], &folder].concat())?;

        self.manifest.remove(call.key);
        self.manifest.write(&self.folder)?;
        let place = self.folder.join(call.key);
        (remove(&place).and_then(|()| fs::rename(&staged, &place)))
            .map_err(Error::disk("replace", &place))?;
        let dir: PathBuf = place.iter().chain(&inner).collect();
        self.manifest.insert(Record {
            key: call.key.to_owned(),
            source: normalize_module_source(call.source),
            version,
            dir: dir.to_string_lossy().into_owned(),
        });
        self.manifest.write(&self.folder)?;
        self.fetched.insert(identity, (place, way));
        Ok(dir)
    }

    fn choose(&mut self, published: &Published, constraints: Option<&str>) -> Result<String> {
        if !self.versions.contains_key(published) {
            let versions = published.versions(&self.registries)?;
            self.versions.insert(published.clone(), versions);
        }
        published.choose(&self.versions[published], constraints)
    }

    /// Fetches a package at most once, and gives the way to its module.
    fn stage(
        &self,
        identity: &(Package, Option<String>),
        scratch: &Path,
        target: &Path,
    ) -> Result<Vec<String>> {
        if let Some((earlier, way)) = self.fetched.get(identity) {
            fetch::copy(earlier, target).map_err(Error::disk("copy", earlier))?;
            return Ok(way.clone());
        }
        let source = match identity {
            (Package::Registry(published), Some(version)) => {
                published.locate(&self.registries, version)?
            }
            (package, _) => Source {
                package: package.clone(),
                folder: Vec::new(),
            },
        };
        let fetch = Fetch {
            client: &self.registries.client,
            may_prompt: self.may_prompt,
            scratch,
            target,
        };
        fetch.source(source)
    }
}
