//! Where providers come from: each way that the settings allow, in order.

use std::collections::BTreeSet;
use std::path::PathBuf;

use purlin_lang::VersionConstraints;
use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::{Origin, Platform, is_version};

use super::network::NetworkMirror;
use super::{Installer, Result, mirror};
use crate::url::Url;

/// One package, and what its origin says about it.
pub(super) struct Offer {
    pub location: Location,
    /// It must match one of these, unless there are none.
    pub expected: BTreeSet<String>,
    /// The hashes of the release's other packages, to trust along with this one.
    pub siblings: BTreeSet<String>,
    /// Such as "signed with key 0123".
    pub provenance: String,
}

pub(super) enum Location {
    /// A zip, or an unpacked package.
    Disk(PathBuf),
    Web(Url),
}

impl Installer<'_> {
    fn origins(&self, source: &ProviderSource) -> impl Iterator<Item = &Origin> {
        let methods = self.settings.methods.iter();
        (methods.filter(move |method| method.serves(source))).map(|method| &method.origin)
    }

    pub(super) fn newest(
        &self,
        source: &ProviderSource,
        constraints: &VersionConstraints,
        platform: &Platform,
    ) -> Result<String> {
        let mut versions = Vec::new();
        for origin in self.origins(source) {
            versions.extend(match origin {
                Origin::Registry => self.published_versions(source)?,
                Origin::Folder(folder) => mirror::versions(folder, source, platform),
                Origin::Network(url) => {
                    NetworkMirror::at(url, self.registries)?.versions(source)?
                }
                Origin::Oci => return Err(oci(source)),
            });
        }
        versions.retain(|version| is_version(version));
        let all = || versions.iter().map(String::as_str);
        match constraints.newest(all()) {
            Some(version) => Ok(version.to_owned()),
            None if versions.is_empty() => Err(self.not_found(source, "", platform)),
            None => {
                let newest = match VersionConstraints::for_provider([]).newest(all()) {
                    Some(version) => format!("Its newest release is {version}."),
                    None => "It has only prereleases, which must be named exactly.".to_owned(),
                };
                let summary = format!("no version of {source} meets \"{constraints}\"");
                Err(Diagnostic::error("no_matching_version", summary)
                    .with_detail(newest)
                    .with_help("Change the constraints. `purlin providers` shows each module's."))
            }
        }
    }

    pub(super) fn offer(
        &self,
        source: &ProviderSource,
        version: &str,
        platform: &Platform,
    ) -> Result<Offer> {
        let offer = |origin| self.offer_of(origin, source, version, platform).transpose();
        (self.origins(source).find_map(offer))
            .unwrap_or_else(|| Err(self.not_found(source, &format!(" {version}"), platform)))
    }

    /// Whether the package can be had without asking a registry.
    pub(super) fn is_mirrored(&self, source: &ProviderSource, version: &str) -> Result<bool> {
        let mut origins = self.origins(source);
        let mirrors = origins
            .by_ref()
            .take_while(|origin| !matches!(origin, Origin::Registry));
        for origin in mirrors {
            if (self.offer_of(origin, source, version, &Platform::current())?).is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn offer_of(
        &self,
        origin: &Origin,
        source: &ProviderSource,
        version: &str,
        platform: &Platform,
    ) -> Result<Option<Offer>> {
        match origin {
            Origin::Registry => self.published_offer(source, version, platform),
            Origin::Folder(folder) => Ok(mirror::offer(folder, source, version, platform)),
            Origin::Network(url) => {
                NetworkMirror::at(url, self.registries)?.offer(source, version, platform)
            }
            Origin::Oci => Err(oci(source)),
        }
    }

    fn not_found(&self, source: &ProviderSource, version: &str, platform: &Platform) -> Diagnostic {
        let describe = |origin: &Origin| match origin {
            Origin::Folder(folder) if folder.is_dir() => {
                format!("\n  {}", folder.join(source.as_str()).display())
            }
            Origin::Folder(folder) => format!("\n  {}, which is no folder", folder.display()),
            Origin::Network(url) => Url::parse(url).map_or(String::new(), |u| format!("\n  {u}")),
            Origin::Registry | Origin::Oci => "\n  its registry".to_owned(),
        };
        let detail = match String::from_iter(self.origins(source).map(describe)).as_str() {
            "" => "No method in the CLI configuration's provider_installation serves it.".into(),
            places => format!("It was sought in:{places}"),
        };
        let terraforms = source.on_terraform_registry();
        let has_it = |origin: &Origin| matches!(origin, Origin::Folder(at) if at.join(terraforms.as_str()).exists());
        let help = match terraforms != *source && self.origins(&terraforms).any(has_it) {
            true => format!("A mirror has {terraforms}. To use that, give it as the source."),
            false => "Check its source in required_providers. A provider that has none there is \
                      taken to be hashicorp/NAME."
                .to_owned(),
        };
        let summary = format!("cannot find the provider {source}{version} for {platform}");
        (Diagnostic::error("provider_not_found", summary).with_detail(detail)).with_help(help)
    }
}

fn oci(source: &ProviderSource) -> Diagnostic {
    let summary = format!("{source} is to come from an oci_mirror, which is not supported");
    Diagnostic::error("unsupported", summary)
        .with_help("Install it with `tofu init`, or use another kind of mirror.")
}
