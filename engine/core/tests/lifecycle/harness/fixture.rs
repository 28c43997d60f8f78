//! Turns the short form of configurations and flags into the real thing.

use std::collections::BTreeMap;

use purlin_core::{Answer, PlanOptions, Refresh};
use purlin_model::Address;
use purlin_model::plan::{Choice, Goal};

use crate::support::kind::Kind;

/// The type of each one-letter resource.
#[derive(Default)]
pub struct Types {
    pub usual: Kind,
    pub by_name: BTreeMap<char, Kind>,
}

impl Types {
    fn of(&self, name: char) -> String {
        self.by_name.get(&name).unwrap_or(&self.usual).type_name()
    }

    pub fn expand(&self, short: &str) -> String {
        let chars: Vec<char> = short.chars().collect();
        let in_word = |i: usize| (chars.get(i)).is_some_and(|&c| c.is_alphanumeric() || c == '_');
        let (mut hcl, mut quoted, mut depth) = (String::new(), false, 0);
        for (i, &c) in chars.iter().enumerate() {
            quoted ^= c == '"';
            let is_name = c.is_ascii_uppercase()
                && !in_word(i + 1)
                && (i == 0 || !(in_word(i - 1) || chars[i - 1] == '.'));
            match c {
                _ if quoted => hcl.push(c),
                ';' => hcl.push('\n'),
                '{' => {
                    depth += 1;
                    hcl.push_str("{\n");
                }
                '}' => {
                    depth -= 1;
                    hcl.push_str("\n}");
                }
                _ if is_name && depth == 0 && chars[i + 1..].starts_with(&[' ', '{']) => {
                    hcl.push_str(&format!("resource \"{}\" \"{c}\"", self.of(c)));
                }
                _ if is_name => hcl.push_str(&format!("{}.{c}", self.of(c))),
                _ => hcl.push(c),
            }
        }
        hcl + "\n"
    }

    pub fn address(&self, short: &str) -> Address {
        self.expand(short).trim().parse().unwrap()
    }

    /// Reads the CLI's flags, except that refreshing is off without `-refresh`.
    pub fn options(&self, flags: &str) -> PlanOptions {
        let mut options = PlanOptions {
            refresh: Refresh::None,
            ..PlanOptions::default()
        };
        for flag in flags.split_whitespace() {
            let pattern = |short| self.expand(short).trim().to_owned();
            let mut answer = |to, answer| options.answers.insert(self.address(to), answer);
            match flag.split('=').collect::<Vec<_>>()[..] {
                ["-link", to, id] => drop(answer(to, Answer::Link(id.to_owned()))),
                ["-answer", to, "recreate"] => drop(answer(to, Answer::Choice(Choice::Recreate))),
                ["-answer", to, "forget"] => drop(answer(to, Answer::Choice(Choice::Forget))),
                ["-answer", to, "delete"] => drop(answer(to, Answer::Choice(Choice::Delete))),
                ["-refresh"] => options.refresh = Refresh::All,
                ["-refresh", "changed"] => options.refresh = Refresh::Changed,
                ["-destroy"] => options.goal = Goal::Destroy,
                ["-refresh-only"] => {
                    (options.goal, options.refresh) = (Goal::Refresh, Refresh::All)
                }
                ["-repair"] => (options.goal, options.refresh) = (Goal::Repair, Refresh::All),
                ["-invoke", at] => (options.goal, options.invoke) = (Goal::Invoke, at.parse().ok()),
                ["-rollback", to] => {
                    (options.goal, options.rollback_version) = (Goal::Rollback, to.parse().unwrap())
                }
                ["-force"] => options.force = true,
                ["-adopt"] => options.adopt = true,
                ["-dev"] => options.dev = true,
                ["-target", short] => options.targets.push(pattern(short)),
                ["-exclude", short] => options.excludes.push(pattern(short)),
                ["-replace", short] => options.replace.push(self.address(short)),
                _ => panic!("no such flag: {flag}"),
            }
        }
        options
    }
}
