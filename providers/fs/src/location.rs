//! Gives every spelling of a path one absolute form, even before its folders exist.

use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};

use rustix::io::Errno;

use crate::disk;

/// As many as Linux follows.
const MAX_LINKS: u32 = 40;

pub struct Location {
    /// Has no `.`, `..` or link before its last part, which is never followed.
    pub path: PathBuf,
    /// The way there is all real directories. Otherwise the same apply might yet make or change a
    /// link on the way, so that the path leads elsewhere.
    pub is_certain: bool,
}

/// Resolves `written` against `folder`, which is canonical.
pub fn resolve(folder: &Path, written: &Path) -> io::Result<Location> {
    let mut location = Location {
        path: folder.to_owned(),
        is_certain: true,
    };
    let mut links_left = MAX_LINKS;
    match (written.parent(), written.file_name()) {
        (Some(parent), Some(name)) => {
            location.follow(parent, &mut links_left)?;
            location.path.push(name);
        }
        _ => location.follow(written, &mut links_left)?,
    }
    Ok(location)
}

impl Location {
    fn follow(&mut self, way: &Path, links_left: &mut u32) -> io::Result<()> {
        for component in way.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(self.path.pop()),
                Component::RootDir | Component::Prefix(_) => self.path.push(component),
                Component::Normal(name) => {
                    self.path.push(name);
                    let found = disk::look(&self.path)?;
                    self.is_certain &= found.as_ref().is_some_and(fs::Metadata::is_dir);
                    if found.is_some_and(|found| found.is_symlink()) {
                        *links_left = links_left.checked_sub(1).ok_or(Errno::LOOP)?;
                        let target = fs::read_link(&self.path)?;
                        self.path.pop();
                        self.follow(&target, links_left)?;
                    }
                }
            }
        }
        Ok(())
    }
}
