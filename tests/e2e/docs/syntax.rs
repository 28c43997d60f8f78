//! The examples that cannot be run here must at least parse.

use super::page::blocks_in;
use crate::support::{ENGINE, Invocation, Sandbox};

#[test]
fn every_hcl_block_parses() {
    let (sandbox, blocks) = (Sandbox::new(), blocks_in("hcl"));
    assert!(blocks.len() > 20, "found only {} blocks", blocks.len());
    for block in blocks {
        sandbox.write(format!("{}.tf", block.place), block.text);
    }
    sandbox.ok("fmt -recursive -write=false");

    sandbox.write("docs/faulty.tf", "resource {");
    sandbox.run("fmt -recursive -write=false").exited(2);
}

/// The arguments of each call of `program` in a script.
fn calls(program: &str, script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ").replace("=$(", "= ");
    let ends_command = |word: &String| ["|", "||", "&&", "<", ">", ";;"].contains(&word.as_str());
    let mut calls = Vec::new();
    for line in script.lines().filter(|line| line.contains(program)) {
        let words = shlex::split(line.trim_end_matches(')'));
        let words = words.unwrap_or_else(|| panic!("cannot split {line}"));
        for command in words.split(ends_command) {
            let start = command.iter().position(|word| word == program);
            calls.extend(start.map(|start| command[start + 1..].to_vec()));
        }
    }
    calls
}

/// Each with its block's place.
fn calls_in_the_manual(program: &str) -> Vec<(String, Vec<String>)> {
    let mut found = Vec::new();
    for block in blocks_in("sh") {
        let calls = calls(program, &block.text).into_iter();
        found.extend(calls.map(|words| (block.place.clone(), words)));
    }
    found
}

#[test]
fn the_cli_accepts_every_command_line() {
    let calls = calls_in_the_manual("purlin");
    assert!(calls.len() > 30, "found only {} commands", calls.len());
    let refused: Vec<_> = (calls.iter())
        .filter_map(|(place, words)| Some((place, purlin_cli::usage_fault(words)?)))
        .collect();
    assert!(refused.is_empty(), "{refused:#?}");
}

#[test]
fn the_engine_knows_every_command_and_flag() {
    let (sandbox, calls) = (Sandbox::new(), calls_in_the_manual("purlin-engine"));
    assert!(!calls.is_empty());
    // The words before `--help` are read, and nothing is done.
    let help = |words: &[String]| {
        let command = words.iter().fold(sandbox.command(ENGINE), Invocation::arg);
        command.arg("--help").run()
    };
    for (_, words) in calls {
        help(&words).succeeded();
    }
    assert!(
        !help(&["restore".into(), "--absent".into()])
            .status
            .success()
    );
}

#[test]
fn a_faulty_command_is_found_wherever_it_stands() {
    let script =
        "A=b purlin plan \\\n -absent # why\ncat x | purlin absent > y\nid=$(purlin attach)";
    let calls = calls("purlin", script);
    assert_eq!(
        calls,
        [vec!["plan", "-absent"], vec!["absent"], vec!["attach"]]
    );
    assert!(
        calls
            .iter()
            .all(|words| purlin_cli::usage_fault(words).is_some())
    );
}
