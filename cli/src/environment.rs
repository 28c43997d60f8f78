//! Settings that come from environment variables.

use std::ffi::OsString;
use std::fs::{File, OpenOptions};
use std::os::fd::AsFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use crate::console::Console;
use crate::failure::{Failure, Result, warning};

const LOG_LEVELS: [&str; 5] = ["error", "warn", "info", "debug", "trace"];

/// A variable that is set and not empty.
pub fn setting(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

pub fn text_setting(name: &str) -> Result<String> {
    setting(name)
        .unwrap_or_default()
        .into_string()
        .map_err(|_| {
            Failure::new("bad_environment", format!("{name} is not valid UTF-8"))
                .help("correct or unset it")
        })
}

/// Where OpenTofu keeps installed modules and its selected workspace.
pub fn terraform_dir() -> PathBuf {
    setting("TF_DATA_DIR").unwrap_or(".terraform".into()).into()
}

/// What `TF_LOG` and `TF_LOG_PATH` ask of the engine.
pub struct Log {
    pub level: &'static str,
    pub sink: File,
}

impl Log {
    pub fn from_environment(console: &Console) -> Result<Option<Self>> {
        let asked = text_setting("TF_LOG")?.to_ascii_lowercase();
        if matches!(asked.as_str(), "" | "off") {
            return Ok(None);
        }
        let level = LOG_LEVELS.into_iter().find(|level| *level == asked);
        let level = level.unwrap_or_else(|| {
            let summary = "TF_LOG names no level, so the log is text at the level trace";
            let help = format!("set it to one of {}", LOG_LEVELS.join(", "));
            console.diagnostics(&[warning("bad_environment", summary, &help)]);
            "trace"
        });
        let sink = match setting("TF_LOG_PATH") {
            Some(path) => (OpenOptions::new().append(true).create(true).mode(0o600)).open(path),
            None => (std::io::stderr().as_fd().try_clone_to_owned()).map(File::from),
        };
        let sink = sink.map_err(|error| {
            Failure::new(
                "log_file_unusable",
                format!("cannot write the log: {error}"),
            )
            .help("correct or unset TF_LOG_PATH")
        })?;
        Ok(Some(Self { level, sink }))
    }
}
