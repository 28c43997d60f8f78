//! What a module's `source` names.

use std::fmt;

use purlin_lang::{normalize_module_source, registry_address};

use crate::error::{Error, Result};
use crate::url::Url;

const FORMS: &str = "A source is a folder that starts with ./ or ../, a registry address such as \
                     NAMESPACE/NAME/SYSTEM, a git:: URL, or the URL of an archive.";

#[derive(Debug, PartialEq)]
pub(super) struct Source {
    pub package: Package,
    /// The way to the module within the package. A step may hold `*`.
    pub folder: Vec<String>,
}

/// What is fetched as a whole.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Package {
    Registry(Published),
    Git(Url),
    /// An archive, or a page that points to another source.
    Http(Url),
    /// A folder or an archive on this machine.
    File(Url),
    /// An archive whatever its name, from a registry that may want its token for it.
    Hosted {
        url: Url,
        token_of: Option<String>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Published {
    pub host: String,
    /// `NAMESPACE/NAME/SYSTEM`.
    pub name: String,
}

impl Source {
    pub fn parse(text: &str) -> Result<Self> {
        let published = registry_address(text);
        let (package, folder) = split_folder(&normalize_module_source(text))?;
        let package = match published.as_ref().and_then(|text| text.split_once('/')) {
            Some((host, name)) => Package::Registry(Published {
                host: host.to_owned(),
                name: name.to_owned(),
            }),
            None => remote(&package)?,
        };
        Ok(Self { package, folder })
    }

    /// Reads the location that the server at `base` gave.
    pub fn pointed_to(base: &Url, location: &str) -> Result<Self> {
        let relative = (["/", "./", "../"].iter()).any(|start| location.starts_with(start));
        let resolved = relative.then(|| base.join(location)).flatten();
        let text = resolved.map_or(location.to_owned(), |url| url.with_credentials());
        let summary = |fault: &str| format!("{base} points to a source that {fault}");
        let source = Self::parse(&text).map_err(|error| Error {
            summary: summary(&format!("cannot be used: {}", error.summary)),
            ..error.help("Tell whoever runs that server.")
        })?;
        match source.package {
            Package::Git(_) | Package::Http(_) => Ok(source),
            _ => Err(
                Error::new("invalid_source", summary("is neither git nor HTTP"))
                    .help("Tell whoever runs that server."),
            ),
        }
    }
}

impl fmt::Display for Package {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Registry(Published { host, name }) => write!(f, "{host}/{name}"),
            Self::Git(url) => write!(f, "git::{url}"),
            Self::Http(url) | Self::File(url) | Self::Hosted { url, .. } => url.fmt(f),
        }
    }
}

/// Takes the `//folder` out of a source, which keeps its query.
fn split_folder(text: &str) -> Result<(String, Vec<String>)> {
    let (path, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    let start = path.find("://").map_or(0, |at| at + 3);
    let end = path[start..].find("//").map_or(path.len(), |at| start + at);
    let mut folder = Vec::new();
    for step in path[end..].split('/').filter(|s| !matches!(*s, "" | ".")) {
        if step != ".." {
            folder.push(step.to_owned());
        } else if folder.pop().is_none() {
            let summary = "the folder after // leads outside the package";
            return Err(Error::new("invalid_source", summary).help("Remove the `..`."));
        }
    }
    Ok((format!("{}{query}", &path[..end]), folder))
}

/// No error quotes the text, since its credentials cannot be found in what does not parse.
fn remote(text: &str) -> Result<Package> {
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric());
    let (forced, rest) = match text.split_once("::") {
        Some((forced, rest)) if is_word(forced) => (Some(forced), rest),
        _ => (None, text),
    };
    let url = match forced {
        Some("git") if !rest.contains("://") => scp_like(rest),
        _ => Url::parse(rest),
    };
    let scheme = url.as_ref().map(|url| url.scheme.clone());
    let kind = forced.or(scheme.as_deref()).or_else(|| bucket(rest));
    match (kind, url) {
        (Some("git"), Some(url)) => Ok(Package::Git(url)),
        (Some("http" | "https"), Some(url)) if url.is_http() => Ok(Package::Http(url)),
        (Some("file"), Some(url)) if url.host.is_empty() => Ok(Package::File(url)),
        (Some(kind @ ("s3" | "gcs" | "hg" | "oci")), _) => {
            let mark = if kind == "oci" { "://" } else { "::" };
            let summary = format!("{kind}{mark} module sources are not supported");
            Err(Error::new("unsupported", summary).help(
                "Use git, HTTPS or a registry. Or install it with `tofu init`, which Purlin reuses.",
            ))
        }
        _ => Err(
            Error::new("invalid_source", "the source is in no known form")
                .detail(FORMS)
                .help("Correct it. In a URL's password, write / as %2F, ? as %3F and # as %23."),
        ),
    }
}

/// `user@host:path`.
fn scp_like(text: &str) -> Option<Url> {
    let (authority, path) = text.split_once(':').filter(|(a, _)| a.contains('@'))?;
    Url::parse(&format!(
        "ssh://{authority}/{}",
        path.trim_start_matches('/')
    ))
}

/// The kind of a storage bucket's address that is written with no scheme.
fn bucket(text: &str) -> Option<&'static str> {
    match text.split('/').next()? {
        host if host.ends_with(".amazonaws.com") => Some("s3"),
        host => host.ends_with(".googleapis.com").then_some("gcs"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_names_a_package_and_a_folder() {
        for (text, package, folder) in [
            (
                "ns/net/aws//a/./b/",
                "registry.opentofu.org/ns/net/aws",
                "a/b",
            ),
            ("Reg.test:8443/ns/net/aws", "reg.test:8443/ns/net/aws", ""),
            (
                "github.com/o/r/a//b?ref=v1",
                "git::https://github.com/o/r.git?ref=v1",
                "a/b",
            ),
            (
                "bitbucket.org/o/r",
                "git::https://bitbucket.org/o/r.git",
                "",
            ),
            (
                "git@a.test:o/r.git//a?ref=x/y",
                "git::ssh://git@a.test/o/r.git?ref=x/y",
                "a",
            ),
            ("git::ana@a.test:r.git", "git::ssh://ana@a.test/r.git", ""),
            ("git::/srv/r//a", "git::file:///srv/r", "a"),
            ("git://a.test/r", "git::git://a.test/r", ""),
            (
                "https://[::1]:8/m//*?archive=zip",
                "https://[::1]:8/m?archive=zip",
                "*",
            ),
            ("/srv/m.zip", "file:///srv/m.zip", ""),
        ] {
            let source = Source::parse(text).unwrap();
            assert_eq!(source.package.to_string(), package);
            assert_eq!(source.folder.join("/"), folder);
        }
    }

    #[test]
    fn other_kinds_are_refused_by_name() {
        for (text, name) in [
            ("s3::https://s3.a.test/b/m.zip", "s3::"),
            ("b.s3-eu-west-1.amazonaws.com/m.zip", "s3::"),
            ("gcs::https://a.test/b/m.zip", "gcs::"),
            ("hg::http://a.test/m", "hg::"),
            ("oci://a.test/m?tag=1", "oci://"),
        ] {
            let error = Source::parse(text).unwrap_err();
            assert_eq!(error.code, "unsupported");
            assert!(error.summary.starts_with(name), "{text}");
        }
    }

    #[test]
    fn a_malformed_source_is_refused_without_being_quoted() {
        for text in [
            "modules/secret",
            "https://ana:secret/x@a.test/m.zip",
            "git::--upload-pack=secret",
            "git::-secret@a.test:r",
            "git::https://a.test/r//a/../../secret",
        ] {
            let error = Source::parse(text).unwrap_err();
            assert_eq!(error.code, "invalid_source", "{text}");
            assert!(!format!("{error:?}").contains("secret"), "{text}");
        }
    }

    #[test]
    fn a_server_cannot_point_at_this_machines_files() {
        let base = Url::parse("https://a.test/m/download").unwrap();
        let relative = Source::pointed_to(&base, "/etc/m.zip//a").unwrap();
        assert_eq!(relative.package.to_string(), "https://a.test/etc/m.zip");
        assert!(Source::pointed_to(&base, "file:///srv/m").is_err());
    }
}
