//! The provider network mirror protocol: static JSON files, under `HOST/NAMESPACE/TYPE`.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::Platform;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Result;
use super::origins::{Location, Offer};
use crate::http::Response;
use crate::registry::{Registries, link};
use crate::url::Url;

pub(super) struct NetworkMirror<'a> {
    base: Url,
    registries: &'a Registries,
}

#[derive(Deserialize)]
struct Index {
    versions: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
struct Release {
    /// By platform.
    archives: BTreeMap<String, Archive>,
}

#[derive(Deserialize)]
struct Archive {
    url: String,
    hashes: Option<BTreeSet<String>>,
}

impl<'a> NetworkMirror<'a> {
    /// A mirror signs nothing, so only its certificate vouches for what it says.
    pub fn at(url: &str, registries: &'a Registries) -> Result<Self> {
        let Some(base) = Url::parse(url).filter(|url| url.scheme == "https") else {
            let summary = "a network mirror's address must be an https:// URL";
            return Err(Diagnostic::error("invalid_mirror", summary)
                .with_help("Correct the `url` of network_mirror, or -net-mirror."));
        };
        let base = base.into_folder();
        Ok(Self { base, registries })
    }

    pub fn versions(&self, source: &ProviderSource) -> Result<Vec<String>> {
        let Some(response) = self.get(source, "index")? else {
            return Ok(Vec::new());
        };
        Ok(response.json::<Index>()?.versions.into_keys().collect())
    }

    pub fn offer(
        &self,
        source: &ProviderSource,
        version: &str,
        platform: &Platform,
    ) -> Result<Option<Offer>> {
        let Some(response) = self.get(source, version)? else {
            return Ok(None);
        };
        let page = response.url.clone();
        let mut archives = response.json::<Release>()?.archives;
        let Some(archive) = archives.remove(&platform.to_string()) else {
            return Ok(None);
        };
        Ok(Some(Offer {
            location: Location::Web(link(&page, &archive.url)?),
            expected: archive.hashes.unwrap_or_default(),
            siblings: BTreeSet::new(),
            provenance: format!("from the mirror {}", self.base),
        }))
    }

    fn get(&self, source: &ProviderSource, name: &str) -> Result<Option<Response>> {
        // Without the dot, a host's port would be read as a scheme.
        let url = link(&self.base, &format!("./{source}/{name}.json"))?;
        Ok(self.registries.call(&self.base.host, &url)?)
    }
}
