//! Clones with the `git` program, and so with the user's own keys and settings.

use std::io::{self, Write};
use std::num::NonZeroU32;
use std::path::Path;
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::url::Url;

/// Any other scheme makes git run a helper program of that name.
const SCHEMES: [&str; 5] = ["https", "http", "ssh", "git", "file"];
/// Set inside a git hook, where they would turn our commands on the user's own repository.
const REPOSITORY_VARIABLES: [&str; 6] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
];
const MAX_DETAIL_BYTES: usize = 2048;

pub(crate) struct Repository {
    url: Url,
    reference: Option<String>,
    depth: Option<NonZeroU32>,
    ssh_key: Option<NamedTempFile>,
    may_prompt: bool,
}

impl Repository {
    pub fn new(mut url: Url, may_prompt: bool) -> Result<Self> {
        let invalid = |summary: &str, help| Error::new("invalid_source", summary).help(help);
        let [reference, depth, ssh_key] = ["ref", "depth", "sshkey"].map(|name| url.take(name));
        if !SCHEMES.contains(&url.scheme.as_str()) {
            let summary = format!("git over {}:// is not supported", url.scheme);
            let help = format!("Use one of {}.", SCHEMES.join(", "));
            return Err(Error::new("unsupported", summary).help(help));
        }
        if url.has_parameters() {
            let summary = format!("{url} has a parameter that git sources do not take");
            return Err(invalid(&summary, "They take ref, depth and sshkey."));
        }
        if (reference.iter()).any(|r| r.starts_with('-') || r.contains(char::is_control)) {
            let help = "Name a branch, tag or commit.";
            return Err(invalid("the ref is not one that git allows", help));
        }
        let depth = (depth.as_deref().map(str::parse).transpose())
            .map_err(|_| invalid("the depth is not a whole number", "Write depth=1."))?;
        Ok(Self {
            url,
            reference,
            depth: depth.and_then(NonZeroU32::new),
            ssh_key: ssh_key.as_deref().map(key_file).transpose()?,
            may_prompt,
        })
    }

    pub fn clone_to(&self, folder: &Path) -> Result<()> {
        let depth = self.depth.map(|depth| format!("--depth={depth}"));
        let mut clone = self.git();
        clone.args(["clone", "--quiet"]).args(&depth);
        if let (Some(reference), Some(_)) = (&self.reference, &depth) {
            clone.arg(format!("--branch={reference}"));
        }
        clone.arg("--").arg(self.url.with_credentials()).arg(folder);
        self.run(&mut clone, "clone")?;

        if let (Some(reference), None) = (&self.reference, &depth) {
            let mut checkout = self.git();
            checkout.args(["checkout", "--quiet", reference, "--"]);
            self.run(checkout.current_dir(folder), "check out that ref of")?;
        }
        if folder.join(".gitmodules").exists() {
            let mut update = self.git();
            update.args(["submodule", "--quiet", "update", "--init", "--recursive"]);
            update.args(&depth).current_dir(folder);
            self.run(&mut update, "get the submodules of")?;
        }
        Ok(())
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.stdin(Stdio::null());
        for name in REPOSITORY_VARIABLES {
            git.env_remove(name);
        }
        if !self.may_prompt {
            git.env("GIT_TERMINAL_PROMPT", "0");
        }
        if let Some(key) = &self.ssh_key {
            // A shell reads this, so the path goes in a variable of its own.
            let ssh = std::env::var("GIT_SSH_COMMAND").unwrap_or("ssh".into());
            git.env("GIT_SSH_COMMAND", format!(r#"{ssh} -i "$PURLIN_SSH_KEY""#));
            git.env("PURLIN_SSH_KEY", key.path());
        }
        git
    }

    fn run(&self, git: &mut Command, action: &str) -> Result<()> {
        let output = git.output().map_err(|error| {
            let code = match error.kind() {
                io::ErrorKind::NotFound => "git_not_found",
                _ => "git_failed",
            };
            Error::new(code, format!("cannot run git: {error}")).help("Install git, on PATH.")
        })?;
        if output.status.success() {
            return Ok(());
        }
        let mut said = self.url.scrub(&String::from_utf8_lossy(&output.stderr));
        said.truncate(said.floor_char_boundary(MAX_DETAIL_BYTES));
        let help = match self.depth.and(self.reference.as_ref()) {
            Some(_) => "Check the address and your access. With depth, ref cannot be a commit.",
            None => "Check the address, the ref and your access.",
        };
        let summary = format!("git cannot {action} {}", self.url);
        Err(Error::new("git_failed", summary).detail(said).help(help))
    }
}

fn key_file(encoded: &str) -> Result<NamedTempFile> {
    let key = BASE64_STANDARD.decode(encoded).map_err(|_| {
        Error::new("invalid_source", "the sshkey is not base64").help("Encode the key's file.")
    })?;
    NamedTempFile::new()
        .and_then(|mut file| file.write_all(&key).map(|()| file))
        .map_err(Error::disk("write in", &std::env::temp_dir()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_source_cannot_choose_options_or_programs() {
        for (url, code) in [
            ("file:///repo?ref=--help", "invalid_source"),
            ("file:///repo?ref=%2Dq", "invalid_source"),
            ("file:///repo?depth=1%20--bare", "invalid_source"),
            ("file:///repo?rev=v1", "invalid_source"),
            ("ext://program", "unsupported"),
        ] {
            let refusal = Repository::new(Url::parse(url).unwrap(), false).err();
            assert_eq!(refusal.map(|error| error.code), Some(code), "{url}");
        }
    }
}
