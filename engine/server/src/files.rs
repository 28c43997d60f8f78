//! The caller's disk or bundle, as the language sees it.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use purlin_lang::{Files, Hash, MAX_FILE_BYTES, MODULE_MANIFEST, PathKind};
use purlin_model::store::PlanFiles;
use purlin_model::{Diagnostic, ProviderSource};
use rustix::fs::OFlags;

use crate::caller::{Caller, Place};
use crate::{locked, plugins};

const MAX_TOTAL_BYTES: usize = 1 << 30;

/// Each is kept as its position here.
const KINDS: [PathKind; 4] = [
    PathKind::File,
    PathKind::Folder,
    PathKind::Special,
    PathKind::Absent,
];

/// Reads each file once, and keeps it: a run sees one version of a file, and so does its apply.
/// The same goes for what it learns about files, which it keeps under names that start with NUL.
pub struct DiskFiles {
    caller: Caller,
    kept: Mutex<Kept>,
    /// Keeps apart what must not go into the plan.
    unrecorded: Option<Box<DiskFiles>>,
}

struct Kept {
    files: PlanFiles,
    bytes: usize,
}

impl DiskFiles {
    /// `files` stand in for whatever the disk has at their paths.
    pub fn new(caller: &Caller, files: PlanFiles) -> Self {
        Self {
            unrecorded: Some(Box::new(Self::keeping(caller, PlanFiles::new()))),
            ..Self::keeping(caller, files)
        }
    }

    /// With an unreadable Terraform state file for each of these stages, since a bundle has none.
    pub fn with_state_files(caller: &Caller, stages: &[String]) -> Self {
        let (mut files, mut workspaces) = (PlanFiles::new(), Vec::new());
        for stage in stages {
            let folder = match stage.as_str() {
                "default" => String::new(),
                _ => format!("terraform.tfstate.d/{stage}/"),
            };
            files.insert(format!("{folder}terraform.tfstate"), [b'?'].into());
            workspaces.extend([&[code(PathKind::Folder)], stage.as_bytes(), b"/"].concat());
        }
        files.insert("\0entries/terraform.tfstate.d".into(), workspaces.into());
        Self::new(caller, files)
    }

    fn keeping(caller: &Caller, files: PlanFiles) -> Self {
        let bytes = files.values().map(|content| content.len()).sum();
        Self {
            caller: caller.clone(),
            kept: Mutex::new(Kept { files, bytes }),
            unrecorded: None,
        }
    }

    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    pub fn kept(&self) -> PlanFiles {
        locked(&self.kept).files.clone()
    }

    /// What `look` gave when it was first asked for under this name.
    fn keep(
        &self,
        name: &str,
        look: impl FnOnce() -> io::Result<Arc<[u8]>>,
    ) -> io::Result<Arc<[u8]>> {
        let mut kept = locked(&self.kept);
        if let Some(content) = kept.files.get(name) {
            return Ok(content.clone());
        }
        let content = look()?;
        if kept.bytes + content.len() > MAX_TOTAL_BYTES {
            return Err(io::Error::other(
                "a configuration may read 1 GiB of files in all",
            ));
        }
        kept.bytes += content.len();
        kept.files.insert(name.to_owned(), content.clone());
        Ok(content)
    }

    fn locate(&self, path: &str) -> io::Result<PathBuf> {
        match &self.caller.place {
            Place::Disk => {}
            Place::Elsewhere => return Err(io::ErrorKind::NotFound.into()),
            Place::Bundle(place) => return place.locate(path),
        }
        if let (MODULE_MANIFEST, Some(dir)) = (path, self.caller.variable("TF_DATA_DIR")) {
            return Ok(self.caller.folder.join(dir).join("modules/modules.json"));
        }
        match (path.strip_prefix("~/"), self.caller.home()) {
            (Some(rest), Some(home)) => Ok(home.join(rest.trim_start_matches('/'))),
            (Some(_), None) => Err(io::Error::other("HOME is not set")),
            (None, _) => Ok(self.caller.folder.join(path)),
        }
    }
}

impl Files for DiskFiles {
    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        list(&self.locate(folder)?)
    }

    fn read(&self, path: &str) -> io::Result<Arc<[u8]>> {
        // No file has a NUL in its name.
        if path.contains('\0') {
            return Err(io::ErrorKind::InvalidInput.into());
        }
        self.keep(path, || read(&self.locate(path)?))
    }

    fn stream(&self, path: &str) -> io::Result<Box<dyn Read>> {
        let (file, length) = open(&self.locate(path)?)?;
        Ok(Box::new(file.take(length)))
    }

    fn kind(&self, path: &str) -> io::Result<PathKind> {
        let look = || Ok([kind(&self.locate(path)?)?].into());
        kept_kind(self.keep(&format!("\0kind/{path}"), look)?.first())
    }

    fn entries(&self, folder: &str) -> io::Result<Vec<(String, PathKind)>> {
        let listing = self.keep(&format!("\0entries/{folder}"), || {
            entries(&self.locate(folder)?)
        })?;
        let entries = listing
            .split(|byte| *byte == b'/')
            .filter_map(<[u8]>::split_first);
        entries
            .map(|(kind, name)| Ok((String::from_utf8_lossy(name).into(), kept_kind(Some(kind))?)))
            .collect()
    }

    /// Only the digest is kept, so the file may be of any size.
    fn digest(&self, path: &str, hash: Hash) -> io::Result<Vec<u8>> {
        let look = || {
            let (file, length) = open(&self.locate(path)?)?;
            Ok(hash.of(BufReader::new(file.take(length)))?.into())
        };
        // Saved plans keep these names.
        let name = match hash {
            Hash::Md5 => "md5",
            Hash::Sha1 => "sha1",
            Hash::Sha256 => "sha256",
            Hash::Sha512 => "sha512",
        };
        Ok(self.keep(&format!("\0{name}/{path}"), look)?.to_vec())
    }

    fn is_native(&self, name: &ProviderSource) -> bool {
        let look = || Ok([u8::from(plugins::is_native(name, &self.caller))].into());
        !(self.keep(&purlin_lang::native_note(name), look)).is_ok_and(|answer| *answer == [0])
    }

    fn off_the_record(&self) -> Option<&dyn Files> {
        Some(self.unrecorded.as_deref()?)
    }

    fn home(&self) -> Option<String> {
        Some(self.caller.home().as_ref()?.to_string_lossy().into_owned())
    }
}

/// Everything but folders. To skip a dangling link, or a name that is not UTF-8, could drop a
/// file's resources from the configuration and so delete them. Reading those fails instead.
fn list(folder: &Path) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        if !(kind.is_dir() || kind.is_symlink() && entry.path().is_dir()) {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    Ok(names)
}

/// What is at a path, as a position in [`KINDS`].
fn kind(path: &Path) -> io::Result<u8> {
    let kind = match fs::metadata(path) {
        Ok(found) if found.is_file() => PathKind::File,
        Ok(found) if found.is_dir() => PathKind::Folder,
        Ok(_) => PathKind::Special,
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            PathKind::Absent
        }
        Err(error) => return Err(error),
    };
    Ok(code(kind))
}

fn code(kind: PathKind) -> u8 {
    KINDS.iter().take_while(|other| **other != kind).count() as u8
}

fn kept_kind(code: Option<&u8>) -> io::Result<PathKind> {
    let kind = code.and_then(|code| KINDS.get(usize::from(*code)));
    kind.copied().ok_or(io::ErrorKind::InvalidData.into())
}

/// For each entry its kind, its name and a `/`. A folder that is not there has none.
fn entries(folder: &Path) -> io::Result<Arc<[u8]>> {
    let mut listing = Vec::new();
    if kept_kind(Some(&kind(folder)?))? == PathKind::Folder {
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            listing.push(kind(&entry.path())?);
            listing.extend(entry.file_name().as_encoded_bytes());
            listing.push(b'/');
        }
    }
    Ok(listing.into())
}

/// A regular file, and its length.
fn open(path: &Path) -> io::Result<(File, u64)> {
    let found = fs::metadata(path).map_err(|error| match path.is_symlink() {
        true => io::Error::new(
            error.kind(),
            format!("it is a broken symbolic link: {error}"),
        ),
        false => error,
    })?;
    if !found.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // It may have become a FIFO since that look.
    let without_waiting = OFlags::NONBLOCK.bits().cast_signed();
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(without_waiting)
        .open(path)?;
    Ok((file, found.len()))
}

fn read(path: &Path) -> io::Result<Arc<[u8]>> {
    let ((file, length), limit) = (open(path)?, MAX_FILE_BYTES as u64);
    if length > limit {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // It may have grown since.
    let mut content = Vec::with_capacity(length as usize);
    if file.take(limit + 1).read_to_end(&mut content)? > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    Ok(content.into())
}

/// The language's `no_configuration` error, if that is true of a folder. Reads no file.
pub fn missing_configuration(folder: &Path) -> Option<Diagnostic> {
    struct Names(Vec<String>);
    impl Files for Names {
        fn list(&self, _: &str) -> io::Result<Vec<String>> {
            Ok(self.0.clone())
        }

        fn read(&self, _: &str) -> io::Result<Arc<[u8]>> {
            Err(io::ErrorKind::Unsupported.into())
        }
    }
    let names = match list(folder) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return None,
        names => names.unwrap_or_default(),
    };
    let (_, diagnostics) = purlin_lang::load(&Names(names));
    diagnostics
        .into_iter()
        .find(|d| d.code == "no_configuration")
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn disk(folder: &Path) -> DiskFiles {
        let caller = Caller {
            folder: folder.into(),
            environment: [("HOME".into(), folder.join("home").into())].into(),
            place: Place::Disk,
        };
        DiskFiles::new(&caller, PlanFiles::new())
    }

    #[test]
    fn only_what_was_read_is_kept_and_it_never_changes() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("home")).unwrap();
        let key = folder.path().join("home/key");
        fs::write(&key, "first").unwrap();
        fs::write(folder.path().join("unread"), "").unwrap();
        let files = disk(folder.path());
        assert_eq!(files.list(".").unwrap(), ["unread"]);
        assert_eq!(*files.read("~/key").unwrap(), *b"first");
        fs::write(&key, "second").unwrap();
        assert_eq!(*files.read("~/key").unwrap(), *b"first");
        assert_eq!(files.kept().into_keys().collect::<Vec<_>>(), ["~/key"]);
        assert_eq!(*files.read(key.to_str().unwrap()).unwrap(), *b"second");
    }

    #[test]
    fn an_apply_gets_the_answers_that_its_plan_got() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("old"), "first").unwrap();
        let ask = |files: &DiskFiles| {
            let digest = files.digest("old", Hash::Md5).unwrap();
            (
                files.kind("new").unwrap(),
                files.entries(".").unwrap(),
                digest,
            )
        };
        let plan = disk(folder.path());
        let answers = ask(&plan);
        assert_eq!(answers.0, PathKind::Absent);
        assert_eq!(answers.1, [("old".to_owned(), PathKind::File)]);
        assert_eq!(answers.2, Hash::Md5.of(&b"first"[..]).unwrap());
        fs::rename(folder.path().join("old"), folder.path().join("new")).unwrap();
        let apply = disk(folder.path());
        locked(&apply.kept).files = plan.kept();
        assert_eq!(ask(&apply), answers);
    }

    #[test]
    fn a_fifo_a_dangling_link_and_a_huge_file_are_listed_and_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        let made = std::process::Command::new("mkfifo")
            .arg(path("fifo.tf"))
            .status();
        assert!(made.unwrap().success());
        symlink("nowhere", path("link.tf")).unwrap();
        fs::File::create(path("huge.tf"))
            .unwrap()
            .set_len(1 << 40)
            .unwrap();
        let files = disk(folder.path());
        assert_eq!(files.list(".").unwrap().len(), 3);
        let error = |name| files.read(name).unwrap_err();
        assert!(error("fifo.tf").to_string().contains("not a regular file"));
        assert!(
            error("link.tf")
                .to_string()
                .contains("broken symbolic link")
        );
        assert_eq!(error("huge.tf").kind(), io::ErrorKind::FileTooLarge);
    }

    #[test]
    fn a_folder_has_a_configuration_once_it_has_a_file_of_one() {
        let folder = tempfile::tempdir().unwrap();
        assert!(missing_configuration(&folder.path().join("absent")).is_some());
        fs::write(folder.path().join("notes.txt"), "").unwrap();
        assert!(missing_configuration(folder.path()).is_some());
        fs::write(folder.path().join("main.tf"), "{{{").unwrap();
        assert!(missing_configuration(folder.path()).is_none());
    }
}
