//! The programs being compared. All take Terraform's commands and flags.

use std::env;
use std::path::{self, PathBuf};

use clap::ValueEnum;

use crate::support::CLI;

#[derive(Clone, Copy, ValueEnum)]
pub enum Peer {
    Tofu,
    Terraform,
}

pub struct Tool {
    pub name: &'static str,
    pub program: PathBuf,
    pub needs_init: bool,
}

impl Tool {
    pub fn purlin() -> Self {
        Self {
            name: "Purlin",
            program: CLI.into(),
            needs_init: false,
        }
    }

    pub fn find(peer: Peer) -> Result<Self, String> {
        let (name, command) = match peer {
            Peer::Tofu => ("OpenTofu", "tofu"),
            Peer::Terraform => ("Terraform", "terraform"),
        };
        let program = env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter_map(|folder| path::absolute(folder.join(command)).ok())
            .find(|candidate| candidate.is_file())
            .ok_or_else(|| {
                format!("`{command}` is not on PATH. Install {name} to compare with it.")
            })?;
        Ok(Self {
            name,
            program,
            needs_init: true,
        })
    }
}
