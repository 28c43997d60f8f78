//! A store's folder: its lock, its creation, its format's number, and its count of acknowledged batches.
//!
//! RocksDB cannot tell a log or manifest that lost its end from one that a crash cut short. The
//! count, kept outside it, can.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, FileExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use purlin_model::Diagnostic;

use super::failure;
use crate::format::FORMAT_VERSION;

pub const BY_HANDLE: &str = "/proc/self/fd/";
const DATABASE: &str = "db";
const UNFINISHED_DATABASE: &str = "db.new";
const ACKNOWLEDGED: &str = "acknowledged";
/// Outside RocksDB, which calls the files of its own later versions corrupt.
const FORMAT: &str = "format";

pub struct Folder {
    path: PathBuf,
    handle: File,
    lock: File,
    /// The number that the format file had when the lock was taken.
    format: Option<u64>,
}

impl Folder {
    /// Refuses a newer Purlin's folder, of which nothing else can be assumed.
    pub fn lock(path: &Path) -> Result<Self, Diagnostic> {
        let failed = |error| failure::of_io(path, error);
        make_private_folder(path).map_err(failed)?;
        let mode = fs::metadata(path).map_err(failed)?.permissions().mode();
        if mode & 0o077 != 0 {
            fs::set_permissions(path, Permissions::from_mode(mode & 0o700)).map_err(failed)?;
        }
        let lock = open_or_make(&path.join("lock")).map_err(failed)?;
        let mut folder = match lock.try_lock() {
            Ok(()) => Self {
                path: path.to_owned(),
                handle: File::open(path).map_err(failed)?,
                lock,
                format: None,
            },
            Err(TryLockError::WouldBlock) => return Err(failure::in_use(path)),
            Err(TryLockError::Error(error)) => return Err(failed(error)),
        };
        folder.format = folder.number_in(FORMAT)?;
        if let Some(format) = folder.format {
            failure::require_known_format(path, format)?;
        }
        Ok(folder)
    }

    /// Marks the folder with this Purlin's format. Only a lower number is worth a sync: with none,
    /// the database's own record decides.
    pub fn mark_format(&self) -> Result<(), Diagnostic> {
        if self.format == Some(FORMAT_VERSION) {
            return Ok(());
        }
        let write = || {
            let file = open_or_make(&self.path.join(FORMAT))?;
            file.set_len(0)?;
            file.write_all_at(format!("{FORMAT_VERSION}\n").as_bytes(), 0)?;
            self.format.map_or(Ok(()), |_| file.sync_data())
        };
        write().map_err(|error| failure::of_io(&self.path, error))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// RocksDB opens each file by name, even as it closes. Were this folder moved and another store
    /// put in its place, the plain path would lead into that one.
    pub fn database(&self) -> PathBuf {
        let anchored = PathBuf::from(format!("{BY_HANDLE}{}", self.handle.as_raw_fd()));
        match anchored.is_dir() {
            true => anchored.join(DATABASE),
            false => self.path.join(DATABASE),
        }
    }

    /// Whether no creation has ever finished here.
    pub fn is_new(&self) -> Result<bool, Diagnostic> {
        if self.has(DATABASE)? {
            return Ok(false);
        }
        match self.read(ACKNOWLEDGED)?.as_deref().map(<[u8]>::trim_ascii) {
            Some(count) if count.iter().any(|byte| !matches!(byte, b'0' | 0)) => {
                Err(failure::damaged(&self.path, "its db folder is missing"))
            }
            _ => Ok(true),
        }
    }

    /// The database is built aside and renamed, so one that is in place was once whole.
    pub fn create(
        &self,
        build: impl FnOnce(&Path) -> Result<(), Diagnostic>,
    ) -> Result<(), Diagnostic> {
        let failed = |error| failure::of_io(&self.path, error);
        let unfinished = self.path.join(UNFINISHED_DATABASE);
        if self.has(UNFINISHED_DATABASE)? {
            fs::remove_dir_all(&unfinished).map_err(failed)?;
        }
        make_private_folder(&unfinished).map_err(failed)?;
        build(&unfinished)?;
        let publish = || {
            let count = self.open_count()?;
            count.set(0)?;
            count.sync()?;
            sync_folder(&self.path)?;
            fs::rename(&unfinished, self.database())?;
            sync_folder(&self.path)
        };
        publish().map_err(failed)
    }

    pub fn acknowledged(&self) -> Result<u64, Diagnostic> {
        self.number_in(ACKNOWLEDGED)?.ok_or_else(|| {
            let detail = format!("the file {ACKNOWLEDGED:?} is missing or holds no number");
            failure::damaged(&self.path, detail)
        })
    }

    pub fn open_count(&self) -> io::Result<CountFile> {
        open_or_make(&self.path.join(ACKNOWLEDGED)).map(CountFile)
    }

    fn number_in(&self, name: &str) -> Result<Option<u64>, Diagnostic> {
        let text = self.read(name)?;
        Ok(text.and_then(|text| str::from_utf8(&text).ok()?.trim().parse().ok()))
    }

    fn read(&self, name: &str) -> Result<Option<Vec<u8>>, Diagnostic> {
        let mut text = Vec::new();
        let file = File::open(self.path.join(name));
        match file.and_then(|file| file.take(64).read_to_end(&mut text)) {
            Ok(_) => Ok(Some(text)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(failure::of_io(&self.path, error)),
        }
    }

    fn has(&self, name: &str) -> Result<bool, Diagnostic> {
        match fs::symlink_metadata(self.path.join(name)) {
            Ok(_) => Ok(true),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(error) => Err(failure::of_io(&self.path, error)),
        }
    }
}

impl Drop for Folder {
    /// Closing is not enough: a child between fork and exec shares the lock.
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

pub struct CountFile(File);

impl CountFile {
    /// Set after a batch is durable, so it needs no sync: it may lag, but never lead.
    pub fn set(&self, batches: u64) -> io::Result<()> {
        self.0
            .write_all_at(format!("{batches:020}\n").as_bytes(), 0)
    }

    pub fn sync(&self) -> io::Result<()> {
        self.0.sync_data()
    }
}

fn open_or_make(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).truncate(false);
    options.mode(0o600).open(path)
}

/// Makes a folder and any missing parents, durably.
pub fn make_private_folder(path: &Path) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let missing = path.ancestors().take_while(|p| !p.exists()).count();
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&path)?;
    let mut parents = path.ancestors().skip(1).take(missing);
    parents.try_for_each(sync_folder)
}

pub fn sync_folder(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}
