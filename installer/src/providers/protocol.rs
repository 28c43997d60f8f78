//! The provider registry protocol. A key that the registry gives signs a list of checksums, and
//! that list vouches for each platform's zip.

use std::collections::BTreeSet;

use purlin_model::{Diagnostic, ProviderSource};
use purlin_packages::Platform;
use serde::Deserialize;

use super::origins::{Location, Offer};
use super::{Event, Installer, Result, signature};
use crate::http::{Identity, Response};
use crate::registry::link;
use crate::url::Url;

const SERVICE: &str = "providers.v1";
/// The major versions of Terraform's plugin protocol that the bridge speaks.
const PROTOCOLS: [&str; 2] = ["5", "6"];
const MAX_WARNINGS: usize = 10;

#[derive(Deserialize)]
struct Listing {
    versions: Option<Vec<Listed>>,
    warnings: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Listed {
    version: String,
}

#[derive(Deserialize)]
struct Download {
    protocols: Option<Vec<String>>,
    os: String,
    arch: String,
    filename: String,
    download_url: String,
    shasum: String,
    shasums_url: String,
    shasums_signature_url: Option<String>,
    signing_keys: Option<Keys>,
}

#[derive(Deserialize)]
struct Keys {
    gpg_public_keys: Option<Vec<Key>>,
}

#[derive(Deserialize)]
struct Key {
    ascii_armor: String,
}

impl Installer<'_> {
    pub(super) fn published_versions(&self, source: &ProviderSource) -> Result<Vec<String>> {
        let Some(response) = self.ask(source, "versions")? else {
            return Ok(Vec::new());
        };
        let Listing { versions, warnings } = response.json()?;
        for text in warnings.into_iter().flatten().take(MAX_WARNINGS) {
            let summary = format!("the registry has a warning about {source}");
            let warning = Diagnostic::warning("registry_warning", summary).with_detail(text);
            (self.report)(Event::Warning(warning));
        }
        Ok((versions.into_iter().flatten().map(|each| each.version)).collect())
    }

    pub(super) fn published_offer(
        &self,
        source: &ProviderSource,
        version: &str,
        platform: &Platform,
    ) -> Result<Option<Offer>> {
        let Platform { os, arch } = platform;
        let Some(response) = self.ask(source, &format!("{version}/download/{os}/{arch}"))? else {
            return Ok(None);
        };
        let (page, release) = (response.url.clone(), format!("{source} {version}"));
        let download: Download = response.json()?;
        download.check_fit(&release, platform)?;
        let checksums = self.fetch(&page, &download.shasums_url)?;
        let provenance = self.authenticate(source, &release, &page, &download, &checksums)?;

        let checksums = String::from_utf8_lossy(&checksums);
        let listed = Vec::from_iter(checksums.lines().filter_map(checksum_line));
        let hash = format!("zh:{}", download.shasum.to_ascii_lowercase());
        if !listed.contains(&(hash.clone(), &download.filename)) {
            let summary = format!("the checksum list of {release} does not have its package");
            return Err(Diagnostic::error("checksum_mismatch", summary).with_help(TELL));
        }
        Ok(Some(Offer {
            location: Location::Web(link(&page, &download.download_url)?),
            expected: BTreeSet::from([hash]),
            siblings: listed.into_iter().map(|(hash, _)| hash).collect(),
            provenance,
        }))
    }

    /// Checks the checksum list's signature, and says who made it.
    fn authenticate(
        &self,
        source: &ProviderSource,
        release: &str,
        page: &Url,
        download: &Download,
        checksums: &[u8],
    ) -> Result<String> {
        let keys = (download.signing_keys.iter()).flat_map(|keys| &keys.gpg_public_keys);
        let keys = Vec::from_iter(keys.flatten().map(|key| key.ascii_armor.as_str()));
        let refused = |problem: &str| {
            let summary = format!("the signature of {release} is refused: {problem}");
            Diagnostic::error("bad_signature", summary).with_help(TELL)
        };
        let warn = |code: &str, problem: String, variable: &str| {
            let help = format!("To refuse such providers, set {variable}=true.");
            let warning = Diagnostic::warning(code, format!("{release} {problem}"));
            (self.report)(Event::Warning(warning.with_help(help)));
        };
        if keys.is_empty() {
            // That registry lists many providers whose authors have never given it their keys.
            let is_default = matches!(source.parts(), Some([ProviderSource::DEFAULT_REGISTRY, ..]));
            if !is_default || self.settings.requires_signatures {
                return Err(refused("its registry has no key for it"));
            }
            let problem = "has no key in the registry, so its signature is not checked".into();
            warn(
                "provider_unsigned",
                problem,
                "OPENTOFU_ENFORCE_GPG_VALIDATION",
            );
            return Ok("unsigned".to_owned());
        }
        let url = download.shasums_signature_url.as_deref();
        let signature = self.fetch(page, url.ok_or_else(|| refused("there is none"))?)?;
        let signer = signature::signer(checksums, &signature, &keys).map_err(refused)?;
        let key = signer.key;
        if signer.has_expired && self.settings.refuses_expired_keys {
            return Err(refused(&format!("it or its key {key} has expired")));
        } else if signer.has_expired {
            let problem = format!("has a signature or a key, {key}, that has expired");
            warn(
                "signing_key_expired",
                problem,
                "OPENTOFU_ENFORCE_GPG_EXPIRATION",
            );
        }
        Ok(format!("signed with key {key}"))
    }

    fn ask(&self, source: &ProviderSource, path: &str) -> Result<Option<Response>> {
        let [host, namespace, name] = source.parts().unwrap_or_default();
        let path = format!("./{namespace}/{name}/{path}");
        Ok(self.registries.get(host, SERVICE, &path)?)
    }

    fn fetch(&self, page: &Url, reference: &str) -> Result<Vec<u8>> {
        let response = (self.registries.client).get(&link(page, reference)?, Identity::Login)?;
        Ok(response.successful()?.bytes()?)
    }
}

const TELL: &str = "Nothing was installed. Tell the provider's publisher.";

impl Download {
    fn check_fit(&self, release: &str, platform: &Platform) -> Result<()> {
        let protocols = self.protocols.as_deref().unwrap_or_default();
        let is_spoken = |text: &String| {
            text.split('.')
                .next()
                .is_some_and(|v| PROTOCOLS.contains(&v))
        };
        if (&self.os, &self.arch) != (&platform.os, &platform.arch) {
            let summary = format!("asked for {release} on {platform}, the registry gave another");
            Err(Diagnostic::error("bad_registry_reply", summary).with_help(TELL))
        } else if !protocols.is_empty() && !protocols.iter().any(is_spoken) {
            let summary =
                format!("{release} speaks neither version 5 nor 6 of the plugin protocol");
            Err(Diagnostic::error("unsupported_protocol", summary)
                .with_help("Choose another version of the provider, in required_providers."))
        } else {
            Ok(())
        }
    }
}

/// A line of `sha256sum`'s output, as a `zh:` hash and a file's name.
fn checksum_line(line: &str) -> Option<(String, &str)> {
    let (digits, name) = line.trim().split_once(char::is_whitespace)?;
    let is_hash = digits.len() == 64 && digits.bytes().all(|digit| digit.is_ascii_hexdigit());
    let name = name.trim_start().trim_start_matches('*');
    is_hash.then(|| (format!("zh:{}", digits.to_ascii_lowercase()), name))
}
