//! The one way in which the language reaches the outside.

use std::collections::BTreeMap;
use std::io;
use std::sync::Arc;

pub const MAX_FILE_BYTES: usize = 64 << 20;

/// A stack's files. Paths are relative to the stack's folder and use `/`, except that `file()`
/// passes on whatever it is given, which may start with `/`, `~/` or `../`.
pub trait Files: Send + Sync {
    /// The names of the files directly in a folder. `.` is the stack's folder.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;

    /// A file's content. Past [`MAX_FILE_BYTES`] the error is [`io::ErrorKind::FileTooLarge`].
    fn read(&self, path: &str) -> io::Result<Arc<[u8]>>;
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

impl Files for MemoryFiles {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        let prefix = if folder == "." {
            String::new()
        } else {
            format!("{folder}/")
        };
        let inside = self
            .0
            .range(prefix.clone()..)
            .map_while(|(path, _)| path.strip_prefix(&prefix));
        Ok(inside
            .filter(|name| !name.contains('/'))
            .map(str::to_owned)
            .collect())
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
