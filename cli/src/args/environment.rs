//! Adds the words of `TF_CLI_ARGS` and `TF_CLI_ARGS_name` to a command line.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::spelling::{Line, normalize};

/// They go right after the command's name, so that what was typed wins.
pub fn normalize_with_extras(
    root: &clap::Command,
    mut words: Vec<OsString>,
    setting: impl Fn(&str) -> Option<OsString>,
) -> Line {
    let mut line = normalize(root, words.clone());
    let (end, names) = (line.command_end, line.path[1..].to_vec());
    if matches!(names.first().map(String::as_str), None | Some("help")) {
        return line;
    }
    let own = format!("TF_CLI_ARGS_{}", names.join("_").replace('-', "_"));
    for name in ["TF_CLI_ARGS", &own] {
        let Some(text) = setting(name) else { continue };
        let Some(extras) = shlex::bytes::split(text.as_bytes()) else {
            line.problem = Some(format!("{name} has a quote that is not closed"));
            break;
        };
        words.splice(end..end, extras.into_iter().map(OsString::from_vec));
        let earlier = line.problem;
        line = normalize(root, words.clone());
        let blame = |problem| format!("{problem} (from {name})");
        line.problem = earlier.or(line.problem.map(blame));
    }
    line
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;
    use crate::args::Arguments;

    fn read(typed: &str, settings: &[(&str, &str)]) -> Result<String, String> {
        let mut root = Arguments::command();
        root.build();
        let setting = |name: &str| Some(settings.iter().find(|s| s.0 == name)?.1.into());
        let typed = typed.split(' ').map(OsString::from).collect();
        let line = normalize_with_extras(&root, typed, setting);
        let words = line.words.join("|".as_ref()).into_string().unwrap();
        line.problem.map_or(Ok(words), Err)
    }

    #[test]
    fn extras_follow_the_commands_name_and_what_is_typed_wins() {
        let settings = [
            ("TF_CLI_ARGS", "-no-color -stage=all"),
            ("TF_CLI_ARGS_plan", "-var 'a=b c' -json"),
            ("TF_CLI_ARGS_state_list", "a.b"),
        ];
        assert_eq!(
            read("-chdir plan plan -json=false", &settings).unwrap(),
            "--chdir=plan|plan|--var=a=b c|--no-color|--stage=all"
        );
        assert_eq!(
            read("state list c.d", &settings).unwrap(),
            "state|list|a.b|--no-color|--stage=all|c.d"
        );
    }

    #[test]
    fn a_fault_names_the_variable_that_holds_it() {
        let fault = |text| read("output", &[("TF_CLI_ARGS_output", text)]).unwrap_err();
        assert!(fault("-state=x").ends_with("support -state (from TF_CLI_ARGS_output)"));
        assert!(fault("'secret").starts_with("TF_CLI_ARGS_output has a quote"));
    }
}
