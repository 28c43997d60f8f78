//! The one way in which the language reaches the outside.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::sync::Arc;

use purlin_model::ProviderSource;
use sha2::Digest;

pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A stack's files. Paths are relative to the stack's folder and use `/`, except that functions
/// pass on whatever they are given, which may start with `/`, `~/` or `../`.
pub trait Files: Send + Sync {
    /// The names of the files directly in a folder. `.` is the stack's folder.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;

    /// A file's content. Past [`MAX_FILE_BYTES`] the error is [`io::ErrorKind::FileTooLarge`].
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>>;

    /// As [`Self::read`], for a search. Nothing is kept, and the file may be of any size.
    fn stream(&self, path: &str) -> io::Result<Box<dyn io::Read>> {
        Ok(Box::new(io::Cursor::new(self.read(path)?)))
    }

    /// What is at a path. A plan and its apply must get the same answer.
    fn kind(&self, _path: &str) -> io::Result<PathKind> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// All that is directly in a folder. A plan and its apply must get the same answer.
    fn entries(&self, _folder: &str) -> io::Result<Vec<(String, PathKind)>> {
        Err(io::ErrorKind::Unsupported.into())
    }

    /// A file's digest, which need not keep to the limit on its size.
    fn digest(&self, path: &str, hash: Hash) -> io::Result<Vec<u8>> {
        hash.of(&*self.read(path)?)
    }

    /// Whether a provider's bare name means a native one. A plan and its apply must get the same
    /// answer, so by default it comes from the [`native_note`] among the files that the plan kept.
    fn is_native(&self, name: &ProviderSource) -> bool {
        !(self.read(&native_note(name))).is_ok_and(|answer| *answer == [0])
    }

    /// The same files, for reads that may yield an ephemeral value, which no plan may keep.
    /// Absent if nothing is kept anyway.
    fn off_the_record(&self) -> Option<&dyn Files> {
        None
    }

    /// The folder that `~` stands for.
    fn home(&self) -> Option<String> {
        None
    }
}

/// A name that no file can have, under which to keep 1 or 0 for [`Files::is_native`].
pub fn native_note(name: &ProviderSource) -> String {
    format!("\0native/{name}")
}

#[derive(Clone, Default)]
pub struct MemoryFiles(BTreeMap<String, Arc<[u8]>>);

impl MemoryFiles {
    /// Files from pairs of a path and a text.
    pub fn of(files: &[(&str, &str)]) -> Self {
        files
            .iter()
            .map(|(path, text)| ((*path).to_owned(), text.as_bytes().into()))
            .collect()
    }
}

impl FromIterator<(String, Arc<[u8]>)> for MemoryFiles {
    fn from_iter<I: IntoIterator<Item = (String, Arc<[u8]>)>>(files: I) -> Self {
        Self(files.into_iter().collect())
    }
}

impl MemoryFiles {
    /// The paths under a folder, relative to it.
    fn under(&self, folder: &str) -> impl Iterator<Item = &str> {
        let prefix = match folder {
            "." => String::new(),
            _ => format!("{folder}/"),
        };
        self.0
            .range(prefix.clone()..)
            .map_while(move |(path, _)| path.strip_prefix(&prefix))
    }
}

impl Files for MemoryFiles {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let names = self.under(folder).filter(|name| !name.contains('/'));
        Ok(names.map(str::to_owned).collect())
    }

    fn kind(&self, path: &str) -> io::Result<PathKind> {
        Ok(match self.under(path).next() {
            Some(_) => PathKind::Folder,
            None if self.0.contains_key(path) => PathKind::File,
            None => PathKind::Absent,
        })
    }

    fn entries(&self, folder: &str) -> io::Result<Vec<(String, PathKind)>> {
        let entry = |path: &str| match path.split_once('/') {
            Some((folder, _)) => (folder.to_owned(), PathKind::Folder),
            None => (path.to_owned(), PathKind::File),
        };
        let mut entries: Vec<_> = self.under(folder).map(entry).collect();
        entries.dedup();
        Ok(entries)
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        match self.0.get(path) {
            Some(content) if content.len() > MAX_FILE_BYTES => {
                Err(io::ErrorKind::FileTooLarge.into())
            }
            Some(content) => Ok(content.clone()),
            None => Err(io::ErrorKind::NotFound.into()),
        }
    }
}

/// The names in a folder, in order, without hidden files. An editor's other leftovers, such as
/// `main.tf~` and `#main.tf#`, match no extension.
pub(crate) fn visible(files: &dyn Files, folder: &str) -> io::Result<Vec<String>> {
    let mut names = files.list(folder)?;
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    Ok(names)
}

/// What is at a path, once links are followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PathKind {
    File,
    Folder,
    /// A device, a pipe or a socket.
    Special,
    /// Nothing, or a link to nothing.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Md5,
    Sha1,
    Sha256,
    Sha512,
}

impl Hash {
    pub fn of(self, content: impl BufRead) -> io::Result<Vec<u8>> {
        fn digest<D: Digest>(mut content: impl BufRead) -> io::Result<Vec<u8>> {
            let mut digest = D::new();
            while let chunk @ [_, ..] = content.fill_buf()? {
                let length = chunk.len();
                digest.update(chunk);
                content.consume(length);
            }
            Ok(digest.finalize().to_vec())
        }
        match self {
            Self::Md5 => digest::<md5::Md5>(content),
            Self::Sha1 => digest::<sha1::Sha1>(content),
            Self::Sha256 => digest::<sha2::Sha256>(content),
            Self::Sha512 => digest::<sha2::Sha512>(content),
        }
    }
}
