//! Rewrites Terraform's ways to spell a flag as the one that clap reads: `--name=value`.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

use clap::{Arg, Command};
use purlin_model::nearest;

use super::values::boolean;

pub struct Line {
    pub words: Vec<OsString>,
    /// The command's name, then its subcommands'.
    pub path: Vec<String>,
    /// How many of the given words lead up to the last of those names, and include it.
    pub command_end: usize,
    /// The first fault. Reading goes on past it, to find flags such as `-json`.
    pub problem: Option<String>,
}

pub fn normalize(root: &Command, words: impl IntoIterator<Item = OsString>) -> Line {
    let mut line = Line {
        words: Vec::new(),
        path: vec![root.get_name().to_owned()],
        command_end: 0,
        problem: None,
    };
    let mut command = root;
    let words: Vec<_> = words.into_iter().collect();
    let (count, mut words) = (words.len(), words.into_iter().peekable());
    while let Some(word) = words.next() {
        if word == "--" {
            line.words.push(word);
            line.words.extend(words);
            break;
        }
        let Some((name, value)) = split_flag(&word) else {
            if let Some(subcommand) = command.find_subcommand(&word) {
                line.path.push(subcommand.get_name().to_owned());
                line.command_end = count - words.len();
                command = subcommand;
            } else if command.has_subcommands() {
                line.refuse_command(&name_part(word.as_bytes()), command);
            }
            line.words.push(word);
            continue;
        };
        let Some((long, flag)) = find_flag(command, &name) else {
            line.refuse_flag(&name, command);
            continue;
        };
        let mut spelled = OsString::from(format!("--{long}"));
        if !flag.get_action().takes_values() {
            line.words.retain(|earlier| *earlier != spelled);
            match value.map_or(Ok(true), |value| boolean(&value.to_string_lossy())) {
                Ok(true) => line.words.push(spelled),
                Ok(false) => {}
                Err(cause) => drop(
                    line.problem
                        .get_or_insert(format!("invalid value for -{long}: {cause}")),
                ),
            }
            continue;
        }
        // Only `-refresh` and its like may stand alone, so only their value is in doubt.
        let is_value = |next: &OsString| {
            !flag.is_require_equals_set()
                || matches!(next.to_str(), Some("true" | "false" | "changed"))
        };
        if let Some(value) = value
            .map(OsStr::to_owned)
            .or_else(|| words.next_if(is_value))
        {
            spelled.push("=");
            spelled.push(value);
        }
        line.words.push(spelled);
    }
    line
}

impl Line {
    fn refuse_command(&mut self, name: &str, parent: &Command) {
        let names: Vec<_> = parent.get_subcommands().map(Command::get_name).collect();
        let advice = match nearest(name, names.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("the commands are {}", names.join(", ")),
        };
        (self.problem).get_or_insert(format!("`{name}` is not a command; {advice}"));
    }

    fn refuse_flag(&mut self, name: &str, command: &Command) {
        let last = self.words.last().map_or(&[][..], |word| word.as_bytes());
        let flags = command.get_arguments().filter(|flag| !flag.is_hide_set());
        // Terraform's -state is no slip for -stage, which would take its file's name for a new stage.
        let near = nearest(name, flags.filter_map(Arg::get_long)).filter(|_| name != "state");
        let flag = match near {
            // It may be the rest of an unquoted value.
            _ if last.starts_with(b"--var=") => "the flag after -var".to_owned(),
            Some(near) => format!("-{name}; did you mean -{near}?"),
            // It may be the value itself.
            None => match where_the_value_goes(&self.path) {
                Some(advice) => format!("one of those flags; {advice}"),
                None => format!("-{name}"),
            },
        };
        let path = self.path.join(" ");
        (self.problem).get_or_insert(format!("`{path}` does not support {flag}"));
    }
}

/// For the commands that take a secret, but not as an argument of its own.
pub fn where_the_value_goes(path: &[String]) -> Option<&'static str> {
    match path.join(" ").as_str() {
        "purlin secret set" => Some("the value is read from standard input"),
        "purlin env set" => Some("write NAME=VALUE, or give the value on standard input"),
        "purlin login" => Some("the token is read from standard input"),
        _ => None,
    }
}

fn split_flag(word: &OsStr) -> Option<(String, Option<&OsStr>)> {
    let rest = word
        .as_bytes()
        .strip_prefix(b"-")
        .filter(|rest| !rest.is_empty())?;
    let rest = rest.strip_prefix(b"-").unwrap_or(rest);
    let value = rest.splitn(2, |byte| *byte == b'=').nth(1);
    Some((name_part(rest), value.map(OsStr::from_bytes)))
}

/// The part of a word that is safe to repeat.
fn name_part(word: &[u8]) -> String {
    let name = word.split(|byte| *byte == b'=').next().unwrap_or_default();
    String::from_utf8_lossy(name).into_owned()
}

fn find_flag<'a>(command: &'a Command, name: &str) -> Option<(&'a str, &'a Arg)> {
    command.get_arguments().find_map(|flag| {
        let long = flag.get_long()?;
        let named = long == name
            || flag
                .get_all_aliases()
                .is_some_and(|aliases| aliases.contains(&name))
            || flag
                .get_short()
                .is_some_and(|short| name.chars().eq([short]));
        named.then_some((long, flag))
    })
}
