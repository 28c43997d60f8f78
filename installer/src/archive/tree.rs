//! The folder that an archive is unpacked into. Links are made last, so no write follows one.

use std::fs::{self, File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use super::{MAX_ENTRIES, damaged, too_large, unsafe_entry};
use crate::error::{Error, Result};

pub(super) struct Tree {
    /// Its real path.
    root: PathBuf,
    max_bytes: u64,
    bytes_left: u64,
    entries_left: usize,
    /// Each link's name in the archive, its place on disk, and its target.
    links: Vec<(PathBuf, PathBuf, PathBuf)>,
    buffer: Vec<u8>,
}

impl Tree {
    pub fn create(root: &Path, max_bytes: u64) -> Result<Self> {
        let root = (fs::create_dir(root).and_then(|()| root.canonicalize()))
            .map_err(Error::disk("make", root))?;
        Ok(Self {
            root,
            max_bytes,
            bytes_left: max_bytes,
            entries_left: MAX_ENTRIES,
            links: Vec::new(),
            buffer: vec![0; 1 << 16],
        })
    }

    pub fn folder(&mut self, name: &Path) -> Result<()> {
        fs::create_dir_all(self.admit(name)?).map_err(Error::disk("unpack", name))
    }

    /// Of `mode`, only whether it may be run is kept.
    pub fn file(&mut self, name: &Path, mode: u32, size: u64, from: &mut dyn Read) -> Result<()> {
        self.bytes_left = self
            .bytes_left
            .checked_sub(size)
            .ok_or_else(|| too_large(self.max_bytes))?;
        let failed = Error::disk("unpack", name);
        let mut options = OpenOptions::new();
        options.write(true).create(true).truncate(true);
        options.mode(if mode & 0o111 == 0 { 0o666 } else { 0o777 });
        let mut file = options.open(self.admit(name)?).map_err(&failed)?;
        let (mut from, mut written) = (from.take(size + 1), 0);
        while let length @ 1.. = from.read(&mut self.buffer).map_err(damaged)? {
            file.write_all(&self.buffer[..length]).map_err(&failed)?;
            written += length as u64;
        }
        if written != size {
            return Err(damaged(format!("{name:?} is not of the size stated")));
        }
        Ok(())
    }

    /// A hard link, as a copy.
    pub fn duplicate(&mut self, name: &Path, original: &Path) -> Result<()> {
        let mut file = File::open(self.place(original)?).map_err(damaged)?;
        let found = file.metadata().map_err(damaged)?;
        self.file(name, found.mode(), found.len(), &mut file)
    }

    pub fn symlink(&mut self, name: &Path, target: &Path) -> Result<()> {
        let place = self.admit(name)?;
        let mut depth = place.components().count() - self.root.components().count();
        for step in [Component::ParentDir]
            .into_iter()
            .chain(target.components())
        {
            depth = match step {
                Component::CurDir => depth,
                Component::Normal(_) => depth + 1,
                Component::ParentDir if depth > 0 => depth - 1,
                _ => return Err(leads_out(name)),
            };
        }
        self.links.push((name.into(), place, target.into()));
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        // Every link's parent is a real folder by now, which no link can take the place of.
        for (name, place, target) in &self.links {
            symlink(target, place).map_err(|_| unsafe_entry(name, "clashes with another"))?;
        }
        // Links that each stay inside can still lead out together.
        for (name, place, _) in &self.links {
            if (place.canonicalize()).is_ok_and(|real| !real.starts_with(&self.root)) {
                return Err(leads_out(name));
            }
        }
        Ok(())
    }

    /// Counts an entry, and makes the folders above it.
    fn admit(&mut self, name: &Path) -> Result<PathBuf> {
        self.entries_left = self
            .entries_left
            .checked_sub(1)
            .ok_or_else(|| too_large(self.max_bytes))?;
        let place = self.place(name)?;
        (place.parent().map_or(Ok(()), fs::create_dir_all)).map_err(Error::disk("unpack", name))?;
        Ok(place)
    }

    fn place(&self, name: &Path) -> Result<PathBuf> {
        let mut place = self.root.clone();
        for step in name.components() {
            match step {
                Component::Normal(step) => place.push(step),
                Component::CurDir => {}
                _ => return Err(leads_out(name)),
            }
        }
        Ok(place)
    }
}

fn leads_out(name: &Path) -> Error {
    unsafe_entry(name, "leads outside its folder")
}
