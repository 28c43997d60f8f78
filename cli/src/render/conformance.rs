//! The results of `provider test`.

use std::path::Path;

use purlin_proto::v1::{Leftover, Outcome, RuleResult, RuleStatus};

use super::text::{BOLD, DIM, GREEN, RED, YELLOW, escape, put};

#[derive(Default)]
pub struct Results {
    subject: String,
    pub passed: usize,
    pub failed: usize,
    pub not_applicable: usize,
    pub not_checked: usize,
    pub leftovers: usize,
}

impl Results {
    pub fn result(&mut self, result: &RuleResult) -> String {
        let mut out = String::new();
        if self.subject != result.subject {
            self.subject = result.subject.clone();
            put!(out, "{BOLD}{}{BOLD:#}\n", escape(&result.subject));
        }
        let (count, style, word) = match result.status() {
            RuleStatus::Passed => (&mut self.passed, GREEN, "passed"),
            RuleStatus::NotApplicable => (&mut self.not_applicable, DIM, "not applicable"),
            RuleStatus::NotChecked => (&mut self.not_checked, YELLOW, "not checked"),
            RuleStatus::Failed | RuleStatus::Unspecified => (&mut self.failed, RED, "FAILED"),
        };
        *count += 1;
        put!(out, "  {:<19} {style}{word}{style:#}", escape(&result.rule));
        if result.status() == RuleStatus::Failed {
            put!(
                out,
                "\n    The rule: {}\n    But: ",
                escape(&result.promise)
            );
            put!(out, "{}", indented(&result.reason));
        } else if !result.reason.is_empty() {
            put!(out, ": {}", escape(&result.reason));
        }
        for (number, call) in (1..).zip(&result.calls) {
            put!(out, "\n    {number:>2}. {}", escape(call));
        }
        out + "\n"
    }

    pub fn leftover(&mut self, left: &Leftover) -> String {
        self.leftovers += 1;
        let id = match left.id.as_str() {
            "" => String::new(),
            id => format!(", id {}", escape(id)),
        };
        format!(
            "  {RED}Left behind{RED:#}: {}/{}/{}, instance {}{id}\n    Because: {}\n",
            escape(&left.stack),
            escape(&left.stage),
            escape(&left.address),
            escape(&left.instance_id),
            indented(&left.reason)
        )
    }

    pub fn conclusion(&self, outcome: Outcome, scratch: &Path) -> String {
        if self.subject.is_empty() {
            return String::new();
        }
        let (style, word) = match outcome {
            Outcome::Succeeded => (GREEN, "Success!"),
            Outcome::Interrupted => (YELLOW, "Interrupted."),
            _ if self.failed + self.leftovers == 0 => (RED, "Stopped by an error."),
            _ => (RED, "Failure!"),
        };
        let mut out = format!(
            "\n{style}{word}{style:#} {} passed, {} failed, {} not applicable, {} not checked.\n",
            self.passed, self.failed, self.not_applicable, self.not_checked
        );
        if self.leftovers > 0 {
            let scratch = scratch.to_string_lossy();
            put!(
                out,
                "Delete what was left behind, and then {}.\n",
                escape(&scratch)
            );
        }
        out
    }
}

fn indented(text: &str) -> String {
    Vec::from_iter(text.lines().map(escape)).join("\n      ")
}
