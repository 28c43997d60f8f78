//! The module registry protocol, `modules.v1`.

use purlin_lang::VersionConstraints;
use serde::Deserialize;

use super::source::{Package, Published, Source};
use crate::error::{Error, Result};
use crate::http::Response;
use crate::registry::Registries;
use crate::url::Url;

const ANY_RELEASE: &str = ">= 0";

#[derive(Deserialize)]
struct Listing {
    modules: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    versions: Option<Vec<Release>>,
}

#[derive(Deserialize)]
struct Release {
    version: String,
}

#[derive(Default, Deserialize)]
struct Download {
    location: Option<String>,
    /// If either is given, the location is that of an archive.
    use_registry_credentials: Option<bool>,
}

impl Published {
    pub fn versions(&self, registries: &Registries) -> Result<Vec<String>> {
        let listing: Listing = self.get(registries, "versions", "")?.json()?;
        let releases = listing.modules.into_iter().next().and_then(|m| m.versions);
        let versions = releases.into_iter().flatten().map(|r| r.version);
        // Each becomes part of a URL.
        let plain = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
        Ok(versions.filter(|text| text.chars().all(plain)).collect())
    }

    /// The newest that the constraints allow, without any `v`, as registries and OpenTofu spell it.
    pub fn choose(&self, versions: &[String], constraints: Option<&str>) -> Result<String> {
        let newest = |constraints| {
            let versions = versions.iter().map(|text| text.trim_start_matches('v'));
            VersionConstraints::parse(constraints)?.newest(versions)
        };
        let chosen = newest(constraints.unwrap_or(ANY_RELEASE)).ok_or_else(|| {
            let (host, name) = (&self.host, &self.name);
            let wanted = constraints.unwrap_or(ANY_RELEASE);
            let summary = format!("no version of {host}/{name} meets {wanted:?}");
            let known = newest(ANY_RELEASE).map_or("It has no release.".to_owned(), |version| {
                format!("Its newest release is {version}.")
            });
            Error::new("no_matching_version", summary)
                .detail(known)
                .help("Change the version. A pre-release is used only if it is named exactly.")
        })?;
        Ok(chosen.to_owned())
    }

    pub fn locate(&self, registries: &Registries, version: &str) -> Result<Source> {
        let what = format!("version {version} of ");
        let response = self.get(registries, &format!("{version}/download"), &what)?;
        let base = response.url.clone();
        let in_header = response.header("x-terraform-get").map(str::to_owned);
        let download = match (response.status(), &in_header) {
            (204, _) => Download::default(),
            (_, Some(_)) => response.json().unwrap_or_default(),
            (_, None) => response.json()?,
        };
        let unusable = || {
            Error::new(
                "bad_registry_reply",
                format!("{base} gave no usable location"),
            )
            .help("Tell whoever runs that registry.")
        };
        let location = download.location.filter(|text| !text.is_empty());
        let location = location.or(in_header).ok_or_else(unusable)?;
        let Some(with_token) = download.use_registry_credentials else {
            return Source::pointed_to(&base, &location);
        };
        let url = base.join(&location).filter(Url::is_http);
        Ok(Source {
            package: Package::Hosted {
                url: url.ok_or_else(unusable)?,
                token_of: with_token.then(|| self.host.clone()),
            },
            folder: Vec::new(),
        })
    }

    fn get(&self, registries: &Registries, path: &str, what: &str) -> Result<Response> {
        let (host, name) = (&self.host, &self.name);
        let response = registries.get(host, "modules.v1", &format!("{name}/{path}"))?;
        response.ok_or_else(|| {
            Error::new(
                "module_not_found",
                format!("{host} has no {what}module {name}"),
            )
            .help("Check the source. A private module needs a token, and a folder starts with ./.")
        })
    }
}
