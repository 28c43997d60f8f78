//! Where the user's key comes from.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use purlin_model::Diagnostic;
use zeroize::Zeroizing;

use super::cipher::random;
use super::folder::{make_private_folder, sync_folder};
use super::user_key::UserKey;

/// Far more than a key takes, in any encoding.
const TEXT_LIMIT: usize = 1024;

/// Has no `Debug`, since it may hold the key.
#[derive(Clone)]
pub struct KeySource(Source);

#[derive(Clone)]
enum Source {
    Text(Zeroizing<Vec<u8>>),
    Command(OsString),
    File(PathBuf),
    Nowhere,
}

impl KeySource {
    /// `PURLIN_KEY`, else `PURLIN_KEY_COMMAND`, else `purlin/key` in the configuration folder.
    pub fn from_environment() -> Self {
        Self::from_variables(|name| std::env::var_os(name))
    }

    /// As [`Self::from_environment`], for some other environment.
    ///
    /// A key variable that is set but empty counts, and fails. That is what a missing CI secret
    /// looks like, and a key file made in its place would vanish with the machine.
    pub fn from_variables(variable: impl Fn(&str) -> Option<OsString>) -> Self {
        let folder = |name| {
            variable(name)
                .map(PathBuf::from)
                .filter(|p| p.is_absolute())
        };
        if let Some(text) = variable("PURLIN_KEY") {
            Self::text(text.into_vec())
        } else if let Some(command) = variable("PURLIN_KEY_COMMAND") {
            Self(Source::Command(command))
        } else {
            let home = || Some(folder("HOME")?.join(".config"));
            match folder("XDG_CONFIG_HOME").or_else(home) {
                Some(configuration) => Self::file(configuration.join("purlin/key")),
                None => Self(Source::Nowhere),
            }
        }
    }

    /// The key itself, as `PURLIN_KEY` would hold it.
    pub fn text(key: impl Into<Vec<u8>>) -> Self {
        Self(Source::Text(Zeroizing::new(key.into())))
    }

    /// A key file, which is made if a new store needs it.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self(Source::File(path.into()))
    }

    /// Sees to it that a new store has a durable key. Returns a notice if it made one.
    pub(super) fn provide(&self) -> Result<Option<Diagnostic>, Diagnostic> {
        let Source::File(path) = &self.0 else {
            return Ok(None);
        };
        let text = Zeroizing::new(hex::encode(random::<32>()?));
        let made = make_key_file(path, &text).map_err(|error| file_failed(path, error))?;
        Ok(made.then(|| {
            let summary = format!("a new key for encrypting state is in {path:?}");
            Diagnostic::warning("key_created", summary)
                .with_help("Keep a copy somewhere safe. Without it, the state cannot be read.")
        }))
    }

    pub(super) fn read(&self) -> Result<UserKey, Diagnostic> {
        match &self.0 {
            Source::Text(text) => UserKey::parse(text, "PURLIN_KEY".into()),
            Source::Command(command) => UserKey::parse(&run(command)?, "PURLIN_KEY_COMMAND".into()),
            Source::File(path) => match File::open(path).and_then(read_text) {
                Ok(text) => UserKey::parse(&text, format!("{path:?}")),
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    let summary =
                        format!("the state is encrypted, and there is no key in {path:?}");
                    Err(Diagnostic::error("key_missing", summary).with_help(
                        "Put your copy of the key there, or set PURLIN_KEY or PURLIN_KEY_COMMAND.",
                    ))
                }
                Err(error) => Err(file_failed(path, error)),
            },
            Source::Nowhere => {
                let summary = "there is no key for the state, and no home folder to keep one in";
                Err(Diagnostic::error("key_missing", summary)
                    .with_help("Set PURLIN_KEY, PURLIN_KEY_COMMAND, XDG_CONFIG_HOME or HOME."))
            }
        }
    }
}

/// The file appears whole or not at all, and of two racing processes one wins.
fn make_key_file(path: &Path, text: &str) -> io::Result<bool> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    let made = !path.try_exists()? && {
        make_private_folder(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        writeln!(file, "{text}")?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(&path) {
            Ok(_) => true,
            Err(lost) if lost.error.kind() == io::ErrorKind::AlreadyExists => false,
            Err(failed) => return Err(failed.error),
        }
    };
    // The winner may not have synced yet. A key that was put on a read-only mount needs no sync.
    match sync_folder(folder) {
        Err(error) if made => Err(error),
        _ => Ok(made),
    }
}

fn read_text(source: impl Read) -> io::Result<Zeroizing<Vec<u8>>> {
    let mut text = Zeroizing::new(Vec::with_capacity(TEXT_LIMIT));
    source.take(TEXT_LIMIT as u64).read_to_end(&mut text)?;
    Ok(text)
}

/// Neither the command nor its output is ever shown, since either may hold a secret.
fn run(command: &OsStr) -> Result<Zeroizing<Vec<u8>>, Diagnostic> {
    let failed = |detail: String| {
        Diagnostic::error("key_command_failed", "PURLIN_KEY_COMMAND failed")
            .with_detail(detail)
            .with_help("Run it in a shell to see why. It must print the key and exit with 0.")
    };
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(command);
    shell
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut child = shell.spawn().map_err(|error| failed(error.to_string()))?;
    let text = read_text(child.stdout.take().expect("stdout is piped"));
    match (text, child.wait()) {
        (Ok(text), Ok(status)) if status.success() => Ok(text),
        (Ok(_), Ok(status)) => Err(failed(format!("It ended with {status}."))),
        (Err(error), _) | (_, Err(error)) => Err(failed(error.to_string())),
    }
}

fn file_failed(path: &Path, error: io::Error) -> Diagnostic {
    Diagnostic::error(
        "key_file_failed",
        format!("cannot use the key file {path:?}"),
    )
    .with_detail(error.to_string())
    .with_help("Check its permissions and its disk, or set PURLIN_KEY or PURLIN_KEY_COMMAND.")
}
