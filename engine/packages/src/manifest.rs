//! `purlin-provider.hcl`: what a native provider's package is, and how to run it.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use purlin_model::{Diagnostic, ProviderSource};

use crate::syntax::{self, Entry, Flaw};
use crate::{Platform, is_version};

pub const MANIFEST_FILE: &str = "purlin-provider.hcl";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub protocols: Vec<u32>,
    /// Empty if it runs on any.
    pub platforms: Vec<Platform>,
    /// A word that starts with `./` is a path in the package.
    command: Vec<String>,
}

impl Manifest {
    /// Also checks that the package has the files that its command names.
    pub fn read(package: &Path) -> Result<Self, Diagnostic> {
        let path = package.join(MANIFEST_FILE);
        let help = "It gives name, version, protocols and command. See docs/guides/releasing-a-provider.md.";
        let invalid = |problem: String| {
            Diagnostic::error("invalid_manifest", format!("{MANIFEST_FILE} {problem}"))
                .with_help(help)
        };
        if !path.is_file() {
            return Err(invalid("is not at the top of the package".into()));
        }
        let manifest = syntax::read(&path, "invalid_manifest", |all| Self::of(&all, package));
        let manifest = manifest.map_err(|error| error.with_help(help))?;
        let required = [
            ("name", manifest.name.is_empty()),
            ("version", manifest.version.is_empty()),
            ("protocols", manifest.protocols.is_empty()),
            ("command", manifest.command.is_empty()),
        ];
        match required.into_iter().find(|(_, is_missing)| *is_missing) {
            Some((name, _)) => Err(invalid(format!("has no {name}"))),
            None => Ok(manifest),
        }
    }

    /// Arguments that a later release of Purlin may add are skipped.
    fn of(entries: &[Entry], package: &Path) -> Result<Self, Flaw> {
        let mut manifest = Self::default();
        for (at, entry) in entries.iter().enumerate() {
            let is_repeated = || entries[..at].iter().any(|other| other.name == entry.name);
            match entry.name.as_str() {
                name if ARGUMENTS.contains(&name) && is_repeated() => {
                    return Err(entry.flaw("is given twice"));
                }
                "name" if is_name(entry.text()?) => manifest.name = entry.text()?.into(),
                "name" => return Err(entry.flaw("must be a free name of a-z, 0-9 and dashes")),
                "version" if is_version(entry.text()?) => manifest.version = entry.text()?.into(),
                "version" => return Err(entry.flaw("must be like 1.2.0")),
                "protocols" => manifest.protocols = entry.numbers()?,
                "platforms" => {
                    let platforms = entry.texts()?.into_iter().map(Platform::parse);
                    manifest.platforms = (platforms.collect::<Option<_>>())
                        .ok_or_else(|| entry.flaw("must each be like linux_amd64"))?;
                }
                "command" => manifest.command = command(entry, package)?,
                name => {
                    if let Some(meant) = purlin_model::nearest(name, ARGUMENTS) {
                        return Err(entry.flaw(&format!("is no argument, but {meant:?} is")));
                    }
                }
            }
        }
        Ok(manifest)
    }

    /// The program and its arguments, for the package in this folder.
    pub fn command(&self, package: &Path) -> Vec<OsString> {
        let resolve = |word: &String| match word.strip_prefix("./") {
            Some(inside) => package.join(inside).into(),
            None => word.into(),
        };
        self.command.iter().map(resolve).collect()
    }

    pub fn source(&self) -> ProviderSource {
        ProviderSource::parse(&self.name)
    }

    pub fn runs_here(&self) -> bool {
        self.platforms.is_empty() || self.platforms.contains(&Platform::current())
    }
}

const ARGUMENTS: [&str; 5] = ["name", "version", "protocols", "platforms", "command"];

/// Whether a package may have this name, which is then safe in a path.
pub(crate) fn is_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    text.bytes().all(is_plain) && ProviderSource::parse(text).implied().is_some()
}

fn command(entry: &Entry, package: &Path) -> Result<Vec<String>, Flaw> {
    let words = entry.texts()?;
    for (at, word) in words.iter().enumerate() {
        let problem = match word.strip_prefix("./").map(Path::new) {
            None if at == 0 && (word.contains('/') || word.is_empty()) => {
                "is neither on PATH nor written like ./bin/provider"
            }
            None => continue,
            Some(inside) if !(inside.components()).all(|c| matches!(c, Component::Normal(_))) => {
                "leads outside the package"
            }
            Some(inside) => match package.join(inside).metadata() {
                Err(_) => "is not in the package",
                Ok(file) if at == 0 && !(file.is_file() && file.mode() & 0o111 != 0) => {
                    "is not executable"
                }
                Ok(_) => continue,
            },
        };
        return Err(entry.flaw(&format!("names {word:?}, which {problem}")));
    }
    Ok(words.into_iter().map(String::from).collect())
}

/// Refuses a provider that does not speak the engine's protocol, and says which side is behind.
pub fn require_protocol(provider: &str, theirs: &[u32], ours: u32) -> Result<(), Diagnostic> {
    if theirs.contains(&ours) {
        return Ok(());
    }
    let help = match theirs.iter().any(|version| *version > ours) {
        true => "Upgrade Purlin, or use an older release of the provider.",
        false => "Upgrade the provider.",
    };
    let theirs = Vec::from_iter(theirs.iter().map(u32::to_string)).join(", ");
    let summary = format!(
        "the provider {provider:?} speaks protocol {theirs}, and this engine speaks {ours}"
    );
    Err(Diagnostic::error("provider_protocol_mismatch", summary).with_help(help))
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "\u{feff}name = \"acme\"\r\nversion = \"1.2.0\"\r\nprotocols = [1, 2]\r\n\
                        command = [\"node\", \"./main.js\", \"-x\"]\r\nhomepage = \"é\"\r\n";

    fn read(text: &str) -> Result<Manifest, Diagnostic> {
        let package = tempfile::tempdir().unwrap();
        std::fs::write(package.path().join(MANIFEST_FILE), text).unwrap();
        std::fs::write(package.path().join("main.js"), "").unwrap();
        Manifest::read(package.path())
    }

    #[test]
    fn a_command_finds_its_files_in_the_package() {
        let command = read(GOOD).unwrap().command("/p".as_ref());
        assert_eq!(command, ["node", "/p/main.js", "-x"]);
    }

    #[test]
    fn a_faulty_manifest_is_refused_with_the_fault() {
        for (old, new, problem) in [
            ("acme", "../acme", "a free name"),
            ("acme", "terraform", "a free name"),
            ("1.2.0", "../1", "like 1.2.0"),
            ("[1, 2]", "[]", "has no protocols"),
            ("[1, 2]", "[\"1\"]", "whole numbers"),
            ("./main.js", "./../main.js", "leads outside"),
            ("./main.js", ".//etc", "leads outside"),
            ("./main.js", "./other.js", "is not in the package"),
            ("\"node\", ", "", "is not executable"),
            ("node", "bin/node", "neither on PATH"),
            ("homepage", "platform", "but \"platforms\" is"),
            ("homepage", "version", "given twice"),
        ] {
            let summary = &read(&GOOD.replace(old, new)).unwrap_err().summary;
            assert!(summary.contains(problem), "{summary}");
        }
    }
}
