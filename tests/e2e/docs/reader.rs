//! Follows a page as its reader would, with the real binaries.

use std::path::Path;

use super::page::{Block, Page};
use super::shown::{Names, first_missing};
use crate::support::{CLI, Invocation, Running, Sandbox, give_signing_key, peers, wait_for_url};

/// Where pages say that a shared engine listens. The test's own takes a free port.
const SHOWN_URL: &str = "https://127.0.0.1:7420";

/// Each command has a shell of its own, which leaves its variables for the next.
const SHELL: &str = r#"
set -a -o pipefail
. "$TEST_SANDBOX/variables"
trap 'export -p > "$TEST_SANDBOX/variables"' EXIT
exec 2>&1
"#;

struct Reader {
    engine: Option<Running>,
    sandbox: Sandbox,
    names: Names,
}

pub fn follow(page: &Page) {
    let mut reader = Reader::new();
    let mut commands = 0;
    for block in &page.blocks {
        if let Some(file) = &block.file {
            reader.append(file, &block.text);
        } else if block.language == "console" {
            commands += reader.type_in(block);
        }
    }
    assert!(commands > 0, "{} has nothing to run", page.path);
}

impl Reader {
    fn new() -> Self {
        let mut sandbox = Sandbox::new();
        let (ours, peers) = (Path::new(CLI).parent().unwrap(), peers());
        let path = format!("{}:{}/bin:/usr/bin:/bin", ours.display(), peers.display());
        sandbox.set_env("PATH", path);
        sandbox.set_env("TF_CLI_ARGS", "-no-color");
        let mirror = format!("filesystem_mirror {{ path = {:?} }}", sandbox.mirror());
        let settings = format!("provider_installation {{\n{mirror}\n}}");
        sandbox.write(&sandbox.environment()["TF_CLI_CONFIG_FILE"], settings);
        sandbox.write(sandbox.root().join("variables"), "");
        Self {
            engine: None,
            sandbox,
            names: Names::new(),
        }
    }

    fn append(&self, file: &str, text: &str) {
        let before = match self.sandbox.exists(file) {
            true => self.sandbox.read(file),
            false => String::new(),
        };
        self.sandbox.write(file, before + &self.filled(text));
    }

    /// Returns the number of commands.
    fn type_in(&mut self, block: &Block) -> usize {
        let place = &block.place;
        assert!(
            block.text.starts_with("$ "),
            "{place} starts with no command"
        );
        let steps: Vec<_> = block.text[2..].split("\n$ ").collect();
        for step in &steps {
            let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
            let printed = match command.strip_suffix(" &") {
                Some(command) => self.serve(command),
                None => self.run(place, command),
            };
            if let Some(line) = first_missing(&self.filled(shown), &printed, &mut self.names) {
                panic!("{place}: `{command}` did not print\n{line}\nIt printed:\n{printed}");
            }
        }
        steps.len()
    }

    fn run(&self, place: &str, command: &str) -> String {
        let code = match command.rsplit_once("  # ") {
            Some((_, "fails")) => 1,
            Some((_, note)) => (note.strip_prefix("exits with ")).map_or(0, |n| n.parse().unwrap()),
            None => 0,
        };
        let output = self.shell(&self.filled(command)).run();
        assert!(
            output.status.code() == Some(code),
            "{place}: `{command}` should exit with {code}\n{output}"
        );
        output.stdout
    }

    /// The one command that a page may leave running.
    fn serve(&mut self, command: &str) -> String {
        assert!(command.starts_with("purlin-engine serve --data ~/engine "));
        give_signing_key(&self.sandbox.root().join("home/engine"));
        let mut engine = (self.shell(&format!("exec {command} --listen 127.0.0.1:0"))).start();
        let url = wait_for_url(&mut engine);
        self.names.insert(SHOWN_URL.to_owned(), url);
        self.engine.insert(engine).printed()
    }

    fn shell(&self, command: &str) -> Invocation {
        let script = format!("{SHELL}{command}");
        self.sandbox.command("bash").arg("-c").arg(script)
    }

    /// With each name, and the engine's address, as they are in this run.
    fn filled(&self, text: &str) -> String {
        let is_ours = self.engine.is_some() || !text.contains(SHOWN_URL);
        assert!(is_ours, "the page has started no engine before {text}");
        let names = self.names.iter();
        names.fold(text.to_owned(), |text, (name, word)| {
            text.replace(name, word)
        })
    }
}

#[test]
#[should_panic(expected = "page.md:1: `echo two` did not print\none")]
fn stale_output_fails() {
    follow(&Page::parse("page.md", "```console\n$ echo two\none\n```"));
}

#[test]
#[should_panic(expected = "should exit with 0")]
fn a_failure_that_the_page_does_not_show_fails() {
    follow(&Page::parse("page.md", "```console\n$ false | cat\n```"));
}
