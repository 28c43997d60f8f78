//! What an operator does while the engine is stopped: `restore`, `rotate-key` and `export`.

use std::fs::{self, DirBuilder, File};
use std::io::{self, BufReader, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand, ValueEnum};
use purlin_core::Clock;
use purlin_model::audit::{Act, AuditEntry};
use purlin_model::store::GovernanceStore;
use purlin_model::{Diagnostic, StageId};
use purlin_proto::v1 as pb;
use purlin_store::{Enclosures, KeySource, RocksStore};

use super::folder::{KEY_FILE, NEXT_KEY_FILE, STORE, write_file};
use super::{CONSOLE, DataFolder, offline, settings, tell};
use crate::lifetime::Lifetime;
use crate::service::{self, Engine, State};
use crate::startup::{self, failed_to};
use crate::system::System;

#[derive(Subcommand)]
pub enum Command {
    /// Fill an empty folder from a file that `purlin backup` wrote, and verify all of it
    ///
    /// The key is PURLIN_KEY, the output of PURLIN_KEY_COMMAND, or the file DIR/key.
    Restore {
        /// It may hold the file `key`, and nothing else
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        /// The backup
        file: PathBuf,
    },
    /// Encrypt everything under a new key, while the engine is stopped
    ///
    /// If it is cut short, run the same command again.
    RotateKey {
        /// The engine's data folder
        #[arg(long, value_name = "DIR")]
        data: PathBuf,
        /// The new key, which is made if the file is not there [default: one that replaces DIR/key]
        #[arg(long, value_name = "FILE")]
        new_key_file: Option<PathBuf>,
    },
    /// Print a stage as a Terraform state file, while the engine is stopped
    ///
    /// Run it in the stack's folder after `purlin init`, since it needs the providers' schemas.
    Export(Exporting),
}

#[derive(Args)]
pub struct Exporting {
    /// The engine's data folder
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[arg(long, value_name = "NAME")]
    stack: String,
    #[arg(long, value_name = "NAME", default_value = "default")]
    stage: String,
    /// Whose registry to name [default: as imported, or else terraform]
    #[arg(long = "for", value_name = "TOOL")]
    reader: Option<Reader>,
    /// Leave out, with a warning, the objects that a state file cannot hold
    #[arg(long)]
    partial: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Reader {
    #[value(alias = "tofu")]
    Opentofu,
    Terraform,
}

pub fn run(version: &'static str, command: Command) -> Result<(), Diagnostic> {
    // Checking a store decodes its values, which may nest deeply.
    let work = move || match command {
        Command::Restore { data, file } => restore(&data, &file),
        Command::RotateKey { data, new_key_file } => rotate_key(&data, new_key_file),
        Command::Export(flags) => export(version, flags),
    };
    let thread = std::thread::Builder::new().stack_size(purlin_proto::STACK_BYTES);
    let ended = thread
        .spawn(work)
        .map_err(failed_to("start its threads"))?
        .join();
    ended.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// The settings, certificates and webhooks' secrets, so that a restored engine is the same one. Never the key.
pub fn enclosures(folder: &Path) -> Result<Enclosures, Diagnostic> {
    let read = || {
        let mut files = Enclosures::new();
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().into_string().unwrap_or_default();
            if is_enclosed(&name) {
                files.insert(name.clone(), fs::read(folder.join(name))?);
            }
        }
        Ok(files)
    };
    read().map_err(failed_to("read its settings and certificates"))
}

fn is_enclosed(name: &str) -> bool {
    let is_credential = name.ends_with(".pem") || name.ends_with(".secret");
    name == settings::FILE || (is_credential && !name.contains('/'))
}

fn restore(data: &Path, file: &Path) -> Result<(), Diagnostic> {
    let backup = File::open(file).map_err(|error| {
        Diagnostic::error(
            "backup_invalid",
            format!("cannot read {}: {error}", file.display()),
        )
        .with_help("Name a file that `purlin backup` wrote.")
    })?;
    let unusable = failed_to("write to the data folder");
    (DirBuilder::new().recursive(true).mode(0o700).create(data)).map_err(&unusable)?;
    let mut entries = fs::read_dir(data).map_err(&unusable)?;
    if entries.any(|entry| !entry.is_ok_and(|entry| entry.file_name() == KEY_FILE)) {
        let error = Diagnostic::error(
            "folder_not_empty",
            format!("{} is not empty", data.display()),
        );
        return Err(error.with_help("Restore into a new folder, or one that holds only the key."));
    }
    // The store takes its name last, so that no engine starts on half of a folder.
    let (keys, aside) = (DataFolder::keys(data), data.join("restored"));
    let files = RocksStore::restore(&aside, &keys, &mut BufReader::new(backup));
    let files = files.map_err(|error| match error.code == "key_wrong" {
        true => error.with_help(
            "A backup needs the key that the engine had when it was taken. After `rotate-key`, that \
             is one of its files key.retired-TIME: copy it to `key` in this folder, or set PURLIN_KEY.",
        ),
        false => error,
    })?;
    for (name, content) in files.iter().filter(|(name, _)| is_enclosed(name)) {
        let mode = if name == super::tls::AUTHORITY {
            0o644
        } else {
            0o600
        };
        write_file(&data.join(name), content, mode)?;
    }
    record(&aside, &keys, Act::Restored)?;
    rename(data, &aside, STORE).map_err(unusable)?;
    eprintln!(
        "Restored and verified {}.\n\
         Never run it beside the engine that the backup came from: both would manage the same objects.\n\
         Whatever happened after the backup is unknown to it, revoked tokens included.",
        data.display()
    );
    Ok(())
}

fn rotate_key(data: &Path, chosen: Option<PathBuf>) -> Result<(), Diagnostic> {
    DataFolder::require_store(data)?;
    let (present, replaces_file) = (data.join(KEY_FILE), chosen.is_none());
    if replaces_file && (DataFolder::has_key_in_environment() || !present.is_file()) {
        let summary = format!("the key does not come from {}", present.display());
        return Err(Diagnostic::error("new_key_required", summary)
            .with_help("Say where the new one goes with --new-key-file."));
    }
    let path = chosen.unwrap_or_else(|| data.join(NEXT_KEY_FILE));
    let (store, new) = (data.join(STORE), KeySource::file(&path));
    RocksStore::rotate_key(&store, &DataFolder::keys(data), &new)?;
    record(&store, &new, Act::KeyRotated)?;
    let (path, advice) = match replaces_file {
        true => {
            let retired = data.join(format!("{KEY_FILE}.retired-{}", System.now().0));
            let kept = fs::copy(&present, &retired).and_then(|_| File::open(&retired)?.sync_all());
            (kept.and_then(|()| rename(data, &path, KEY_FILE)))
                .map_err(failed_to("replace its key file"))?;
            (
                present,
                format!(
                    "The old one is {}: move it off this machine.",
                    retired.display()
                ),
            )
        }
        false => (
            path,
            "Give it to the engine in place of the old one.".to_owned(),
        ),
    };
    eprintln!(
        "The new key is in {}. Keep a copy.\n{advice}\nEarlier backups still need the old key.\n\
         Run tokens get a new key too: if you keep a copy of jwks.json, fetch it again.",
        path.display()
    );
    Ok(())
}

fn rename(folder: &Path, from: &Path, name: &str) -> io::Result<()> {
    File::open(folder)?.sync_all()?;
    fs::rename(from, folder.join(name))?;
    File::open(folder)?.sync_all()
}

fn record(store: &Path, keys: &KeySource, act: Act) -> Result<(), Diagnostic> {
    let store = RocksStore::open(store, keys)?.store;
    offline(async {
        Ok(store
            .record(AuditEntry::new(act, CONSOLE, System.now()))
            .await?)
    })
}

fn export(version: &'static str, flags: Exporting) -> Result<(), Diagnostic> {
    let folder = DataFolder::open(&flags.data)?;
    let mut entry = AuditEntry::new(Act::Exported, CONSOLE, System.now());
    entry.stage = Some(StageId::new(&flags.stack, &flags.stage));
    let request = flags.request()?;
    let workers = |cores: usize| cores.min(2);
    startup::with_host(Some(&folder.lock), workers, async |host, _| {
        let state = State::new(folder.store.clone(), folder.path().to_owned());
        let (lifetime, _hold) = Lifetime::begin();
        let engine = Engine::new(version, Ok(state), host, lifetime, Vec::new());
        let export = match service::export_whole(&engine.into(), CONSOLE.into(), request).await {
            Ok(export) => export,
            Err(found) => {
                found.iter().for_each(tell);
                return Err(Diagnostic::error("export_failed", "nothing was exported"));
            }
        };
        folder.store.record(entry).await?;
        export.warnings.iter().for_each(tell);
        (io::stdout().write_all(export.text.as_bytes()))
            .map_err(failed_to("write to standard output"))
    })
}

impl Exporting {
    fn request(self) -> Result<pb::ExportStateRequest, Diagnostic> {
        use pb::export_state_request::Reader as Sent;
        let folder = std::env::current_dir().map_err(failed_to("find the current folder"))?;
        let environment = std::env::vars_os().map(|(name, value)| pb::EnvironmentVariable {
            name: name.into_vec(),
            value: value.into_vec(),
        });
        let caller = pb::Caller {
            bundle: String::new(),
            working_dir: folder.into_os_string().into_vec(),
            environment: environment.collect(),
        };
        let reader = match self.reader {
            None => Sent::Unspecified,
            Some(Reader::Opentofu) => Sent::Opentofu,
            Some(Reader::Terraform) => Sent::Terraform,
        };
        Ok(pb::ExportStateRequest {
            scope: Some(pb::Scope {
                stack: self.stack,
                stage: self.stage,
                caller: Some(caller),
            }),
            reader: reader.into(),
            partial: self.partial,
            retire: false,
        })
    }
}
