//! The arguments of the commands that set up a folder. Their comments are the help text.

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, CommandFactory, Subcommand};
use clap_complete::Shell;

use super::Arguments;
use super::flags::{Lock, milliseconds};

#[derive(Subcommand)]
pub enum WorkspaceCommand {
    /// List the stages, and mark the selected one
    List,

    /// Print the selected stage
    Show,

    /// Select the stage that later commands work on
    #[command(after_help = "Example:\n  purlin workspace select -or-create prod")]
    Select {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        /// Make the stage if it does not exist
        #[arg(long)]
        or_create: bool,
    },

    /// Make an empty stage, and select it
    New {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        #[command(flatten)]
        _locking: Locking,
    },

    /// Delete a stage that holds nothing
    Delete {
        #[arg(value_parser = NonEmptyStringValueParser::new())]
        name: String,
        #[command(flatten)]
        _locking: Locking,
    },
}

/// Accepted for scripts' sake, by commands that claim nothing.
#[derive(Args)]
pub struct Locking {
    #[command(flatten)]
    _lock: Lock,
    #[arg(long, hide = true, value_parser = milliseconds)]
    lock_timeout: Option<u64>,
}

pub fn shell(name: &str) -> Result<Shell, &'static str> {
    (name.parse()).map_err(|_| "expected bash, zsh, fish, elvish or powershell")
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "purlin", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}
