//! Gets a package's files into a folder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use super::source::{Package, Source};
use crate::archive::{MAX_BYTES, unpack};
use crate::checksum::Checksum;
use crate::error::{Error, Result};
use crate::git::Repository;
use crate::http::{Client, Identity};
use crate::url::Url;

const MAX_POINTERS: usize = 10;
const FORMATS: [&str; 9] = [
    "zip", "tar", "tar.gz", "tgz", "tar.bz2", "tbz2", "tar.tbz2", "tar.xz", "txz",
];

pub(super) struct Fetch<'a> {
    pub client: &'a Client,
    pub may_prompt: bool,
    /// A folder for downloads.
    pub scratch: &'a Path,
    /// Does not exist yet.
    pub target: &'a Path,
}

impl Fetch<'_> {
    /// Gives the way to the source's folder within the target.
    pub fn source(&self, mut source: Source) -> Result<Vec<String>> {
        for _ in 0..=MAX_POINTERS {
            let Some(mut next) = self.package(source.package)? else {
                return Ok(source.folder);
            };
            next.folder.append(&mut source.folder);
            source = next;
        }
        let summary = format!("the source points to another more than {MAX_POINTERS} times");
        Err(Error::new("bad_redirect", summary).help("Tell whoever runs that server."))
    }

    /// Fills the target, or gives the source that the package points to.
    fn package(&self, package: Package) -> Result<Option<Source>> {
        match package {
            Package::Git(url) => Repository::new(url, self.may_prompt)?.clone_to(self.target)?,
            Package::Http(mut url) => match Archive::named_by(&mut url)? {
                Some(archive) => archive.unpack(self.download(&url, None)?, self.target)?,
                None => return self.follow(url).map(Some),
            },
            Package::File(mut url) => {
                let path = PathBuf::from(url.path());
                let missing = |error| {
                    Error::new("module_not_found", format!("cannot use {path:?}: {error}"))
                        .help("Name a folder, or an archive such as module.zip.")
                };
                match Archive::named_by(&mut url)?.filter(|_| path.is_file()) {
                    Some(archive) => {
                        archive.unpack(File::open(&path).map_err(missing)?, self.target)?
                    }
                    None => {
                        fs::read_dir(&path).map_err(missing)?;
                        symlink(&path, self.target).map_err(Error::disk("make", self.target))?
                    }
                }
            }
            Package::Hosted { url, token_of } => {
                unpack(self.download(&url, token_of.as_deref())?, self.target)?
            }
            Package::Registry(_) => unreachable!("a registry's address is resolved beforehand"),
        }
        Ok(None)
    }

    fn download(&self, url: &Url, token_of: Option<&str>) -> Result<File> {
        let identity = token_of.map_or(Identity::Login, Identity::Token);
        (self.client.get(url, identity)?.successful()?).save(self.scratch, MAX_BYTES, &|_, _| {})
    }

    fn follow(&self, url: Url) -> Result<Source> {
        let asking = url.clone().with_parameter("terraform-get=1");
        let response = self.client.get(&asking, Identity::Login)?.successful()?;
        let base = response.url.clone();
        let location = match response.header("x-terraform-get") {
            Some(location) => Some(location.to_owned()),
            None => meta_location(&response.text()?),
        };
        let location = location.ok_or_else(|| {
            let summary = format!("{url} is not named like an archive, and points to no source");
            Error::new("invalid_source", summary)
                .help("For an archive, add ?archive=zip. For a repository, put git:: in front.")
        })?;
        Source::pointed_to(&base, &location)
    }
}

struct Archive(Option<Checksum>);

impl Archive {
    /// Takes out the parameters that are meant for us, and not for the server.
    fn named_by(url: &mut Url) -> Result<Option<Self>> {
        let checksum = url.take("checksum").as_deref().map(Checksum::parse);
        let is_archive = match url.take("archive").as_deref() {
            None => (FORMATS.iter()).any(|format| url.path().ends_with(&format!(".{format}"))),
            Some("false" | "0") => false,
            Some(format) if FORMATS.contains(&format) => true,
            Some(format) => {
                let summary = format!("archive={format} is not supported");
                let help = format!("Use one of {}.", FORMATS.join(", "));
                return Err(Error::new("unsupported", summary).help(help));
            }
        };
        if checksum.is_some() && !is_archive {
            return Err(
                Error::new("invalid_source", "only an archive has a checksum")
                    .help("Add ?archive=zip if it is one, or remove the checksum."),
            );
        }
        Ok(is_archive.then_some(Self(checksum.transpose()?)))
    }

    fn unpack(self, mut file: File, target: &Path) -> Result<()> {
        self.0
            .map_or(Ok(()), |checksum| checksum.verify(&mut file))?;
        unpack(file, target)
    }
}

/// The content of a page's `<meta name="terraform-get">`.
fn meta_location(page: &str) -> Option<String> {
    fn attribute<'a>(tag: &'a str, name: &str) -> Option<&'a str> {
        let start = tag.to_ascii_lowercase().find(&format!("{name}="))? + name.len() + 1;
        let mut value = tag[start..].chars();
        match value.next()? {
            quote @ ('"' | '\'') => value.as_str().split(quote).next(),
            _ => tag[start..].split_whitespace().next(),
        }
    }
    let tags = page.split('<').filter_map(|rest| rest.split('>').next());
    let mut metas = tags.filter(|tag| tag.get(..4).is_some_and(|s| s.eq_ignore_ascii_case("meta")));
    let tag = metas.find(|tag| attribute(tag, "name") == Some("terraform-get"))?;
    Some(attribute(tag, "content")?.replace("&amp;", "&"))
}

/// Copies a package that was already fetched, without its history.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let mut waiting = vec![(from.to_owned(), to.to_owned())];
    while let Some((from, to)) = waiting.pop() {
        let kind = from.symlink_metadata()?.file_type();
        if kind.is_symlink() {
            symlink(from.read_link()?, to)?;
        } else if kind.is_dir() {
            fs::create_dir(&to)?;
            for entry in from.read_dir()? {
                let name = entry?.file_name();
                waiting.extend((name != ".git").then(|| (from.join(&name), to.join(&name))));
            }
        } else {
            fs::copy(from, to)?;
        }
    }
    Ok(())
}

/// Follows the steps from a package's root, where a `*` must match exactly one folder.
pub(super) fn find_folder(root: &Path, steps: &[String]) -> Result<PathBuf> {
    let mut found = vec![PathBuf::new()];
    for step in steps {
        let matches = |way: &PathBuf| {
            let entries = root.join(way).read_dir().into_iter().flatten().flatten();
            let names = entries.filter(|e| e.path().is_dir()).map(|e| e.file_name());
            let names = names.filter(|name| name.to_str().is_some_and(|name| fits(step, name)));
            names.map(|name| way.join(name)).collect::<Vec<_>>()
        };
        found = found.iter().flat_map(matches).collect();
    }
    let is_inside = |way: &Path| match (root.join(way).canonicalize(), root.canonicalize()) {
        (Ok(real), Ok(root)) => real.starts_with(root),
        _ => false,
    };
    let fault = match &found[..] {
        [way] if is_inside(way) => return Ok(way.clone()),
        [] | [_] => "no folder",
        _ => "several folders",
    };
    let summary = format!("the package has {fault} {:?}", steps.join("/"));
    Err(Error::new("module_not_found", summary).help("Correct what follows // in the source."))
}

fn fits(pattern: &str, name: &str) -> bool {
    let Some((start, others)) = pattern.split_once('*') else {
        return pattern == name;
    };
    let (middle, end) = others.rsplit_once('*').unwrap_or(("", others));
    let between = name.strip_prefix(start).and_then(|r| r.strip_suffix(end));
    let find = |rest: &'_ str, part| Some(rest.split_once(part)?.1.to_owned());
    between.is_some_and(|between| {
        let mut parts = middle.split('*');
        (parts.try_fold(between.to_owned(), |rest, part| find(&rest, part))).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_page_points_to_a_source_in_a_meta_tag() {
        let page =
            "<html><meta name=x content=y><META content='a?b&amp;c' name=\"terraform-get\"/>";
        assert_eq!(meta_location(page).unwrap(), "a?b&c");
        assert_eq!(meta_location("<meta name=é><é"), None);
    }

    #[test]
    fn a_star_matches_exactly_one_folder_inside_the_package() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("net-1.0/a")).unwrap();
        fs::create_dir_all(root.path().join("net-1.0/b")).unwrap();
        symlink("../..", root.path().join("net-1.0/out")).unwrap();
        let find = |way: &str| {
            let steps: Vec<_> = way.split('/').map(str::to_owned).collect();
            find_folder(root.path(), &steps).map_err(|error| error.summary)
        };
        assert_eq!(find("*/a"), Ok("net-1.0/a".into()));
        assert_eq!(find("n*-*0"), Ok("net-1.0".into()));
        assert!(find("*/*").unwrap_err().contains("several folders"));
        assert!(find("x*").unwrap_err().contains("no folder"));
        assert!(find("*/out").unwrap_err().contains("no folder"));
    }
}
