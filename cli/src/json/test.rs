//! The lines that `test -json` prints, in the shape of OpenTofu's.

use purlin_proto::v1::test_event::{Cleanup, Found, Result, State};
use purlin_proto::v1::{Diagnostic, Outcome, TestStatus};
use serde_json::{Map, Value as Json, json};

use super::events::{Line, line};
use super::value;
use crate::failure::is_error;
use crate::render::test::{self as text, Totals};
use crate::render::text::enum_name;

/// The file and the run that a line is about. Either may be empty.
#[derive(Default)]
pub struct Place([String; 2]);

impl Place {
    pub fn new(file: &str, run: &str) -> Self {
        Self([file.to_owned(), run.to_owned()])
    }
}

/// A line that has its content under the name of its type.
fn entry(kind: &'static str, level: &str, message: &str, place: &Place, content: Json) -> Line {
    let message = anstream::adapter::strip_str(message.trim_matches('\n')).to_string();
    let mut fields = json!({ "@level": level, "@message": message, kind: content });
    for (key, name) in ["@testfile", "@testrun"].into_iter().zip(&place.0) {
        if !name.is_empty() {
            fields[key] = name.as_str().into();
        }
    }
    line(kind, fields)
}

fn status(status: TestStatus) -> String {
    enum_name(status.as_str_name(), "TEST_STATUS_")
}

pub fn found(Found { files }: &Found) -> Line {
    let counted =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let runs = counted(files.iter().map(|file| file.runs.len()).sum(), "run block");
    let message = format!("Found {} and {runs}", counted(files.len(), "file"));
    let content = Map::from_iter(files.iter().map(|f| (f.path.clone(), json!(f.runs))));
    entry(
        "test_abstract",
        "info",
        &message,
        &Place::default(),
        content.into(),
    )
}

pub fn file(result: &Result) -> Line {
    let content = json!({ "path": result.file, "status": status(result.status()) });
    let place = Place::new(&result.file, "");
    entry("test_file", "info", &text::file(result), &place, content)
}

pub fn run(result: &Result) -> Line {
    let content =
        json!({ "path": result.file, "run": result.run, "status": status(result.status()) });
    let message = text::run(result).replacen("run ", "", 1);
    let place = Place::new(&result.file, &result.run);
    entry("test_run", "info", &message, &place, content)
}

pub fn state(state: &State, place: &Place) -> Line {
    let resources = state.rows.iter().map(|row| {
        let values = row.current.as_ref().and_then(|made| made.value.as_ref());
        json!({ "address": row.address, "values": values.map(value::planned) })
    });
    let outputs = value::outputs(&state.outputs, false);
    let content = json!({ "resources": resources.collect::<Json>(), "outputs": outputs });
    entry(
        "test_state",
        "info",
        "The state after the run",
        place,
        content,
    )
}

pub fn diagnostic(found: &Diagnostic, place: &Place) -> Line {
    let (level, title) = match is_error(found) {
        true => ("error", "Error"),
        false => ("warn", "Warning"),
    };
    let message = format!("{title}: {}", found.summary);
    entry(
        "diagnostic",
        level,
        &message,
        place,
        super::diagnostic(found),
    )
}

pub fn cleanup(cleanup: &Cleanup) -> Line {
    let left = cleanup.left.iter().map(|at| json!({ "instance": at }));
    let content = json!({
        "failed_resources": left.collect::<Json>(),
        "stack": cleanup.stack,
        "stage": cleanup.stage,
    });
    let level = if cleanup.left.is_empty() {
        "info"
    } else {
        "error"
    };
    let place = Place::new(&cleanup.file, &cleanup.run);
    entry(
        "test_cleanup",
        level,
        &text::cleanup(cleanup),
        &place,
        content,
    )
}

pub fn summary(totals: &Totals, outcome: Outcome) -> Line {
    let mut content = json!(totals);
    content["status"] = status(match outcome {
        Outcome::Succeeded => TestStatus::Pass,
        Outcome::Failed if totals.errored == 0 && totals.failed > 0 => TestStatus::Fail,
        _ => TestStatus::Error,
    })
    .into();
    let message = text::conclusion(totals, outcome);
    entry("test_summary", "info", &message, &Place::default(), content)
}
