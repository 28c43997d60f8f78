//! The ways to get providers that `provider_installation` lists, and which providers each serves.

use std::path::PathBuf;

use purlin_model::ProviderSource;

use crate::syntax::{Entry, Flaw};

#[derive(Clone)]
pub struct Method {
    pub origin: Origin,
    /// Empty for all.
    include: Vec<Pattern>,
    exclude: Vec<Pattern>,
    /// It leaves alone the providers that these mirrors have.
    yields_to: Vec<PathBuf>,
}

#[derive(Clone)]
pub enum Origin {
    /// The one that a provider's source names.
    Registry,
    Folder(PathBuf),
    /// A network mirror's URL, which may hold a login.
    Network(String),
    /// Not supported. It is kept so that no provider meant for it is taken from somewhere else.
    Oci,
}

/// The first parts of a source. Any others are `*`.
#[derive(Clone)]
struct Pattern(Vec<String>);

impl From<Origin> for Method {
    fn from(origin: Origin) -> Self {
        Self {
            origin,
            include: Vec::new(),
            exclude: Vec::new(),
            yields_to: Vec::new(),
        }
    }
}

/// What holds where no `provider_installation` block does.
pub(crate) fn implied(mirrors: Vec<PathBuf>) -> Vec<Method> {
    let registry = Method {
        yields_to: mirrors.clone(),
        ..Origin::Registry.into()
    };
    let mirrors = mirrors.into_iter().map(|at| Origin::Folder(at).into());
    mirrors.chain([registry]).collect()
}

impl Method {
    pub fn serves(&self, source: &ProviderSource) -> bool {
        let parts = source.parts().unwrap_or_default();
        let matches = |Pattern(fixed): &Pattern| *fixed == parts[..fixed.len()];
        let has_it = |mirror: &PathBuf| {
            (mirror.join(source.as_str()).read_dir()).is_ok_and(|mut found| found.next().is_some())
        };
        (self.include.is_empty() || self.include.iter().any(matches))
            && !self.exclude.iter().any(matches)
            && !self.yields_to.iter().any(has_it)
    }

    pub(crate) fn read<'e>(block: &'e Entry, unused: &mut Vec<&'e Entry>) -> Result<Self, Flaw> {
        let entries = block.entries()?;
        let required = |name: &str| match entries.iter().find(|entry| entry.name == name) {
            Some(entry) => entry.text(),
            None => Err(block.flaw(&format!("needs `{name}`"))),
        };
        let mut method = Self::from(match block.name.as_str() {
            "direct" => Origin::Registry,
            "filesystem_mirror" => Origin::Folder(required("path")?.into()),
            "network_mirror" => Origin::Network(required("url")?.into()),
            "oci_mirror" => Origin::Oci,
            _ => return Err(block.flaw("is not a way to install providers")),
        });
        for &entry in &entries {
            match (entry.name.as_str(), &method.origin) {
                ("include", _) => method.include = patterns(entry)?,
                ("exclude", _) => method.exclude = patterns(entry)?,
                ("path", Origin::Folder(_)) | ("url", Origin::Network(_)) | (_, Origin::Oci) => {}
                ("download_retry_count" | "trust_all_hashes", _) => unused.push(entry),
                _ => return Err(entry.flaw("is not an argument of this block")),
            }
        }
        Ok(method)
    }
}

fn patterns(entry: &Entry) -> Result<Vec<Pattern>, Flaw> {
    let pattern = |text: &str| {
        let source = ProviderSource::parse(text);
        let parts = Vec::from_iter(source.as_str().split('/'));
        let fixed = Vec::from_iter(parts.iter().take_while(|part| !part.contains('*')));
        match parts.len() == 3 && parts[fixed.len()..].iter().all(|part| *part == "*") {
            true => Ok(Pattern(fixed.into_iter().map(|&p| p.into()).collect())),
            false => Err(entry.flaw(&format!(
                "has {text:?}, which is not a pattern such as \"HOST/NAMESPACE/*\""
            ))),
        }
    };
    entry.texts()?.into_iter().map(pattern).collect()
}
