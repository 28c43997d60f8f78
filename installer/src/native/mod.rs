//! Makes, installs and pins the packages of native providers.
//!
//! A package is installed once for a user. Each stack then pins the version that it runs.

mod pack;
mod pins;

use std::fs::File;
use std::path::{Path, PathBuf};

use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::{Manifest, Platform, Plugins, Site, package_folder, require_protocol};

pub use self::pack::{Packed, pack};
use crate::archive::{self, MAX_BYTES};
use crate::checksum::Checksum;
use crate::error::Error;
use crate::folder::{Claim, replace};
use crate::http::{Client, Identity};
use crate::url::Url;

type Result<T> = std::result::Result<T, Diagnostic>;

pub struct Installer {
    pub site: Site,
    pub plugins: Plugins,
    /// The version of the provider protocol that the engine speaks.
    pub protocol: u32,
}

/// Where to get a package.
pub struct Origin<'a> {
    /// An HTTP URL, or the path of an archive or a folder.
    pub location: &'a Path,
    pub checksum: Option<&'a str>,
    pub client: &'a Client,
}

/// A package that is unpacked and checked, and not yet in its place.
struct Obtained {
    folder: PathBuf,
    manifest: Manifest,
    hash: String,
}

impl Installer {
    /// Says whether anything changed. `force` replaces other files that have the same version.
    pub fn install(&self, origin: &Origin, force: bool) -> Result<(Manifest, bool)> {
        let claim = self.claim()?;
        let scratch = claim.scratch()?;
        let got = self.obtain(origin, scratch.path())?;
        let Manifest { name, version, .. } = &got.manifest;
        if !got.manifest.runs_here() {
            let listed = Vec::from_iter(got.manifest.platforms.iter().map(Platform::to_string));
            let summary = format!("{name} {version} is built for {}", listed.join(", "));
            return Err(Diagnostic::error("wrong_platform", summary)
                .with_help(format!("Get its archive for {}.", Platform::current())));
        }
        let place = package_folder(self.root()?, &got.manifest.source(), version);
        if (self.site.hashes().of(&place)).is_ok_and(|hash| hash == got.hash) && !force {
            return Ok((got.manifest, false));
        } else if place.exists() && !force {
            let summary = format!("{name} {version} is installed already, with other files");
            return Err(Diagnostic::error("version_conflict", summary).with_help(
                "Give the new files a new version. To replace those in place, use -force: stacks \
                 that pinned them will then refuse to run.",
            ));
        }
        let parent = place.parent().unwrap_or(&place);
        std::fs::create_dir_all(parent).map_err(Error::disk("make", parent))?;
        replace(&place, &got.folder, scratch.path())?;
        Ok((got.manifest, true))
    }

    pub fn uninstall(&self, name: &str, version: &str) -> Result<()> {
        let claim = self.claim()?;
        let mut installed = self
            .plugins
            .versions(&ProviderSource::parse(name))
            .into_iter();
        let Some((_, place)) = installed.find(|(found, _)| found == version) else {
            let summary = format!("no package {name:?} of version {version:?} is installed");
            return Err(Diagnostic::error("missing_provider", summary)
                .with_help("`purlin provider list` shows those that are."));
        };
        // Moved aside first, so that a kill never leaves half a package.
        let scratch = claim.scratch()?;
        std::fs::rename(&place, scratch.path().join("former"))
            .map_err(Error::disk("remove", &place))?;
        // The version's folder and the name's go too, unless something else is in them.
        for folder in place.ancestors().skip(1).take(2) {
            let _ = std::fs::remove_dir(folder);
        }
        Ok(())
    }

    fn root(&self) -> Result<&Path> {
        self.plugins.packages.as_deref().ok_or_else(|| {
            Diagnostic::error("no_plugin_folder", "there is no folder for providers")
                .with_help("Set HOME or PURLIN_PLUGIN_DIR.")
        })
    }

    fn claim(&self) -> Result<Claim> {
        Ok(Claim::wait_for(self.root()?)?)
    }

    fn obtain(&self, origin: &Origin, scratch: &Path) -> Result<Obtained> {
        let folder = scratch.join("package");
        archive::unpack(origin.open(scratch)?, &folder)?;
        let manifest = Manifest::read(&folder)?;
        require_protocol(&manifest.name, &manifest.protocols, self.protocol)?;
        let hash = (self.site.hashes().of(&folder)).map_err(Error::disk("read", &folder))?;
        Ok(Obtained {
            folder,
            manifest,
            hash,
        })
    }
}

impl Origin<'_> {
    /// The archive, once its checksum has been checked.
    fn open(&self, scratch: &Path) -> Result<File> {
        let help = "Add -checksum=sha256:HEX, as `purlin provider package` printed it.";
        let refused = |code, summary: &str| Err(Diagnostic::error(code, summary).with_help(help));
        let checksum = match self.checksum.map(Checksum::parse) {
            Some(Ok(checksum)) if checksum.is_strong() => Some(checksum),
            Some(_) => {
                return refused("invalid_checksum", "that is no SHA-256 or SHA-512 checksum");
            }
            None => None,
        };
        let path = self.location;
        let url = path.to_str().filter(|text| text.contains("://"));
        let mut file = match url.map(|text| Url::parse(text).filter(Url::is_http)) {
            Some(None) => {
                let summary = "that is not an HTTP or HTTPS URL";
                return Err(Diagnostic::error("invalid_source", summary)
                    .with_help("Download the archive, and give its path."));
            }
            Some(Some(_)) if checksum.is_none() => {
                return refused("checksum_required", "a URL needs a checksum");
            }
            Some(Some(url)) => {
                let response = self.client.get(&url, Identity::Login)?.successful()?;
                response.save(scratch, MAX_BYTES, &|_, _| {})?
            }
            None if path.is_dir() => {
                let packed = pack(path, scratch)?.path;
                File::open(&packed).map_err(Error::disk("read", &packed))?
            }
            None => File::open(path).map_err(Error::disk("read", path))?,
        };
        checksum.map_or(Ok(()), |checksum| checksum.verify(&mut file))?;
        Ok(file)
    }
}
