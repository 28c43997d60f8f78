//! The results of tests, in OpenTofu's words.

use purlin_proto::v1::test_event::{Cleanup, Result, State};
use purlin_proto::v1::{Outcome, TestStatus};
use serde::Serialize;

use super::text::{DIM, GREEN, RED, escape, put, quote, shell_word};

/// How many runs ended in each way.
#[derive(Default, Serialize)]
pub struct Totals {
    pub passed: usize,
    pub failed: usize,
    pub errored: usize,
    pub skipped: usize,
}

impl Totals {
    pub fn record(&mut self, status: TestStatus) {
        *match status {
            TestStatus::Pass => &mut self.passed,
            TestStatus::Fail => &mut self.failed,
            TestStatus::Skip => &mut self.skipped,
            TestStatus::Error | TestStatus::Unspecified => &mut self.errored,
        } += 1;
    }
}

fn status(result: &Result) -> String {
    match result.status() {
        TestStatus::Pass => format!("{GREEN}pass{GREEN:#}"),
        TestStatus::Skip => format!("{DIM}skip{DIM:#}"),
        _ => format!("{RED}fail{RED:#}"),
    }
}

pub fn file(result: &Result) -> String {
    format!("{}... {}\n", escape(&result.file), status(result))
}

pub fn run(result: &Result) -> String {
    format!("  run {}... {}\n", quote(&result.run), status(result))
}

pub fn state(state: &State) -> String {
    let mut out = String::new();
    for row in &state.rows {
        out.push('\n');
        super::row(&mut out, row);
    }
    out + &super::outputs_section(&state.outputs) + "\n"
}

pub fn cleanup(cleanup: &Cleanup) -> String {
    let test = format!("{}/{}", escape(&cleanup.file), escape(&cleanup.run));
    if cleanup.left.is_empty() {
        return format!("Destroyed what {test} had left from an earlier time.\n");
    }
    let mut out = format!("\n{RED}{test} has left these resources:{RED:#}\n");
    (cleanup.left.iter()).for_each(|address| put!(out, "  - {}\n", escape(address)));
    let (stack, stage) = (shell_word(&cleanup.stack), shell_word(&cleanup.stage));
    let purlin = format!("PURLIN_STACK={stack} purlin -stage={stage}");
    put!(
        out,
        "`purlin test -clean-up` here tries again to destroy them. To see them:\n  {purlin} show\n\
         If you delete one yourself, say so:\n  {purlin} state rm ADDR\n"
    );
    out
}

pub fn conclusion(totals: &Totals, outcome: Outcome) -> String {
    let mut out = match outcome {
        Outcome::Succeeded => format!("\n{GREEN}Success!{GREEN:#}"),
        Outcome::Interrupted => format!("\n{RED}Interrupted!{RED:#}"),
        _ => format!("\n{RED}Failure!{RED:#}"),
    };
    let failed = totals.failed + totals.errored;
    put!(out, " {} passed, {failed} failed", totals.passed);
    if totals.skipped > 0 {
        put!(out, ", {} skipped", totals.skipped);
    }
    out + ".\n"
}
