//! Reads the command line. No error here repeats a value, since any of them may be a secret.

mod access;
mod authoring;
pub mod changing;
mod commands;
mod edits;
mod environment;
mod flags;
mod formatting;
mod governance;
mod migration;
mod operations;
mod provider;
mod providers;
mod secrets;
mod spelling;
mod stage_environment;
mod testing;
#[cfg(test)]
mod tests;
mod values;
mod variables;

use std::error::Error;
use std::ffi::OsString;
use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches};

pub use self::access::{TokenCommand, UserCommand};
pub use self::authoring::{Choosing, Get, Init, WorkspaceCommand};
pub use self::commands::{Arguments, Command, LinksCommand, StateCommand};
pub use self::edits::Edit;
pub use self::flags::{Aim, Input, Planning, Running};
pub use self::formatting::Formatting;
pub use self::governance::{ApprovalListing, Auditing, Deciding, Draft, PolicyCommand};
pub use self::migration::{ReplaceProvider, StateExport, StateImport};
pub use self::operations::{AuditCommand, Pruning, RunListing};
pub use self::provider::{PackageOrigin, ProviderCommand, ProviderTest};
pub use self::providers::{LockProviders, Providers, ProvidersCommand};
pub use self::secrets::SecretCommand;
pub use self::stage_environment::{EnvCommand, Phase};
pub use self::testing::{TestFolder, Testing};
pub use self::variables::Variables;
use crate::console::{Brevity, Stream};
use crate::failure::{Failure, Result};

const EVENT_COMMANDS: [&str; 9] = [
    "import", "plan", "apply", "destroy", "refresh", "rollback", "drift", "test", "attach",
];

/// The request, and how to print, which is known even if the request is faulty.
pub struct Invocation {
    pub request: Result<Request>,
    /// Such as "purlin state list".
    pub command: String,
    pub no_color: bool,
    pub stream: Stream,
    pub brevity: Brevity,
}

pub enum Request {
    Help(String),
    Version,
    /// `version -json`, for the stack in this folder.
    VersionDocument(PathBuf),
    /// A script for a shell.
    Completions(String),
    Run(Box<Arguments>),
}

/// `setting` looks up an environment variable.
pub fn parse(
    words: impl IntoIterator<Item = OsString>,
    setting: impl Fn(&str) -> Option<OsString>,
) -> Invocation {
    let mut root = Arguments::command();
    root.build();
    let line = environment::normalize_with_extras(&root, words.into_iter().collect(), setting);
    let has = |flag: &str| line.words.iter().any(|word| word == flag);
    let streams = line
        .path
        .get(1)
        .is_some_and(|name| EVENT_COMMANDS.contains(&name.as_str()))
        || line.path.ends_with(&["provider".into(), "test".into()]);
    let no_color = has("--no-color");
    let stream = match streams && has("--json") && !has("--help") {
        false => Stream::Text,
        true if line.path[1] == "test" => Stream::TestEvents,
        true => Stream::Events,
    };
    let brevity = Brevity {
        compact_warnings: has("--compact-warnings"),
        concise: has("--concise"),
    };
    let request = match line.problem {
        Some(problem) => Err(problem),
        None if line.words == ["--version"] => Ok(Request::Version),
        None => interpret(root, line.words, &line.path),
    };
    let request = request.map_err(|problem| {
        Failure::new("usage", problem).help(format!("see `{} -help`", line.path.join(" ")))
    });
    Invocation {
        request,
        command: line.path.join(" "),
        no_color,
        stream,
        brevity,
    }
}

fn interpret(
    mut root: clap::Command,
    words: Vec<OsString>,
    path: &[String],
) -> Result<Request, String> {
    let help = |text: clap::builder::StyledStr| Ok(Request::Help(text.ansi().to_string()));
    if words.is_empty() {
        return help(root.render_help());
    }
    let matches = match root.try_get_matches_from(words) {
        Ok(matches) => matches,
        Err(error) if error.kind() == ErrorKind::DisplayHelp => return help(error.render()),
        Err(error) if error.kind() == ErrorKind::DisplayVersion => return Ok(Request::Version),
        Err(error) => return Err(describe(&error, path)),
    };
    if let Some(("apply", apply)) = matches.subcommand()
        && apply.contains_id("file")
    {
        refuse_planning_flags(apply)?;
    }
    let arguments =
        Arguments::from_arg_matches(&matches).map_err(|error| describe(&error, path))?;
    Ok(match arguments.command {
        Command::Version { json: false } => Request::Version,
        Command::Version { json: true } => {
            Request::VersionDocument(arguments.chdir.unwrap_or(".".into()))
        }
        Command::Completions { shell } => Request::Completions(authoring::completions(shell)),
        _ => Request::Run(Box::new(arguments)),
    })
}

fn refuse_planning_flags(apply: &ArgMatches) -> Result<(), String> {
    let planning = flags::Steering::augment_args(clap::Command::new("planning"));
    let planning = flags::Aim::augment_args(planning);
    let ids = planning.get_arguments().map(|flag| flag.get_id().as_str());
    let mut given = ids.filter(|id| apply.value_source(id) == Some(ValueSource::CommandLine));
    given.next().map_or(Ok(()), |id| {
        let flag = id.replace('_', "-");
        Err(format!(
            "-{flag} cannot be used with a plan file, whose changes are already decided"
        ))
    })
}

fn describe(error: &clap::Error, path: &[String]) -> String {
    let context = |kind| {
        let text = error.get(kind).map(ToString::to_string).unwrap_or_default();
        let name = text
            .split([' ', '['])
            .find(|part| !part.is_empty())
            .unwrap_or_default();
        name.trim_end_matches(']').replacen("--", "-", 1)
    };
    // For these kinds clap's "invalid argument" is one of our names, not the user's text.
    let name = || context(ContextKind::InvalidArg);
    match (error.kind(), error.source()) {
        (ErrorKind::ValueValidation, Some(cause)) => {
            format!("invalid value for {}: {cause}", name())
        }
        (ErrorKind::InvalidValue, _) => format!("{} needs a value", name()),
        (ErrorKind::MissingRequiredArgument, _) => format!("{} is required", name()),
        (ErrorKind::ArgumentConflict, _) => {
            format!(
                "{} cannot be used with {}",
                name(),
                context(ContextKind::PriorArg)
            )
        }
        (ErrorKind::UnknownArgument, _) => {
            let advice = spelling::where_the_value_goes(path);
            let advice = advice.unwrap_or("a value with spaces needs quotes");
            format!("too many arguments; {advice}")
        }
        (ErrorKind::MissingSubcommand | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand, _) => {
            "a command is required".to_owned()
        }
        (kind, _) => kind.as_str().unwrap_or("invalid arguments").to_owned(),
    }
}
