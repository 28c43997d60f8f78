//! The provider's real handlers, on real repositories.

mod checkouts;
#[path = "../../../../tests/support/program.rs"]
mod program;
mod remotes;
mod repos;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use purlin_sdk::testing::{Harness, code, owned, unowned};
use purlin_sdk::{Finding, Result, Value};
use tempfile::TempDir;

struct Stack {
    folder: PathBuf,
    provider: Harness,
    _root: TempDir,
}

impl Stack {
    async fn new() -> Self {
        let root = TempDir::new().unwrap();
        let folder = root.path().canonicalize().unwrap();
        let provider = Harness::start(purlin_provider_git::provider(&folder), Value::NULL);
        Self {
            provider: provider.await.unwrap(),
            folder,
            _root: root,
        }
    }

    /// Runs a shell script in the stack's folder, and returns what it printed.
    #[track_caller]
    fn sh(&self, script: &str) -> String {
        let mut shell = Command::new("sh");
        shell
            .env_clear()
            .env("PATH", std::env::var_os("PATH").unwrap());
        for role in ["AUTHOR", "COMMITTER"] {
            shell.env(format!("GIT_{role}_NAME"), "Ana");
            shell.env(format!("GIT_{role}_EMAIL"), "ana@example.invalid");
        }
        program::stdout_of(shell.args(["-ec", script]).current_dir(&self.folder))
    }

    /// Commits what `script` does to the repository `origin`, and returns the hash.
    fn commit(&self, script: &str) -> String {
        self.sh(&format!(
            "git init -qb main origin; cd origin; {script}
             git add -A; git commit -qm change; git rev-parse HEAD"
        ))
    }

    fn names(&self) -> String {
        self.sh("ls -A").replace('\n', " ")
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.folder.join(name))
            .unwrap()
            .trim()
            .to_owned()
    }
}

fn inputs<const N: usize>(entries: [(&str, &str); N]) -> Value {
    Value::object(entries.map(|(name, text)| (name, text.into())))
}
