//! Finds a sandbox's processes through `/proc`, wherever they were reparented to.

use std::fs;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, kill_process};

/// Set to the sandbox's root in every command, and inherited by whatever that starts.
pub(super) const MARKER: &str = "TEST_SANDBOX";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    pub id: i32,
    pub program: PathBuf,
}

impl Process {
    /// Does nothing to a process that has just ended.
    pub fn signal(&self, signal: Signal) {
        match kill_process(Pid::from_raw(self.id).unwrap(), signal) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => panic!("cannot signal {self:?}: {error}"),
        }
    }

    /// The engine's executable also runs as its reaper, and for a moment as each provider.
    pub fn assists_the_engine(&self) -> bool {
        let arguments = fs::read(format!("/proc/{}/cmdline", self.id)).unwrap_or_default();
        let subcommand = arguments.split(|&byte| byte == 0).nth(1);
        matches!(subcommand, Some(b"reap" | b"launch"))
    }

    /// As `kill -9`.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
    }
}

/// The live processes that carry the marker of the sandbox at `root`.
pub(super) fn marked(root: &Path) -> Vec<Process> {
    let marker = format!("{MARKER}={}", root.display());
    let entries = fs::read_dir("/proc").expect("these tests need /proc");
    entries
        .flatten()
        .filter_map(|entry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let environment = fs::read(entry.path().join("environ")).ok()?;
            let mut variables = environment.split(|&byte| byte == 0);
            variables.find(|&variable| variable == marker.as_bytes())?;
            let program = fs::read_link(entry.path().join("exe")).ok()?;
            Some(Process { id, program })
        })
        .collect()
}
