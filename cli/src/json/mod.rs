//! Output for programs. These formats are a promise: add to them, but change nothing.

pub mod access;
pub mod conformance;
pub mod events;
pub mod governance;
pub mod terraform;
pub mod test;
#[cfg(test)]
mod tests;
pub mod value;

use purlin_packages::{LockFile, Platform};
use purlin_proto::v1::{Diagnostic, Goal, ListHistoryResponse, Outcome, RowStatus, SourceSpan};
use serde::Serialize;
use serde_json::{Value as Json, json};

use crate::failure::is_error;
use crate::render::split_excerpt;
use crate::render::text::{enum_name, is_hazard, put, timestamp};

pub fn line(document: &impl Serialize) -> String {
    finish(serde_json::to_string(document))
}

pub fn pretty(document: &impl Serialize) -> String {
    finish(serde_json::to_string_pretty(document))
}

/// Also escapes the characters that JSON allows in a string but a terminal would obey.
fn finish(text: serde_json::Result<String>) -> String {
    let text = text.expect("our documents have only string keys");
    let mut safe = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        if c != '\n' && is_hazard(c) {
            put!(safe, "\\u{:04x}", u32::from(c));
        } else {
            safe.push(c);
        }
    }
    safe + "\n"
}

/// What `validate -json` prints, in the shape of Terraform's.
pub fn validation(diagnostics: &[Diagnostic]) -> Json {
    let errors = diagnostics
        .iter()
        .filter(|diagnostic| is_error(diagnostic))
        .count();
    json!({
        "format_version": "1.0",
        "valid": errors == 0,
        "error_count": errors,
        "warning_count": diagnostics.len() - errors,
        "diagnostics": diagnostics.iter().map(diagnostic).collect::<Json>(),
    })
}

/// What `version -json` prints, in the shape of Terraform's.
pub fn version(version: &str, locked: &LockFile) -> Json {
    let providers = locked.providers.iter();
    let providers = providers.map(|(source, entry)| (source.to_string(), entry.version.as_str()));
    json!({
        "purlin_version": version,
        "terraform_version": purlin_lang::language_version(),
        "platform": Platform::current().to_string(),
        "provider_selections": providers.collect::<Json>(),
    })
}

pub fn history(version: &ListHistoryResponse) -> Json {
    let changes = version.changes.iter().map(|change| {
        let gone = change.status() == RowStatus::Unspecified;
        json!({
            "address": change.address,
            "action": enum_name(change.action().as_str_name(), "ACTION_"),
            "status": (!gone).then(|| enum_name(change.status().as_str_name(), "ROW_STATUS_")),
            "moved_from": optional(&change.moved_from),
            "moved_to": optional(&change.moved_to),
        })
    });
    json!({
        "version": version.version,
        "run_id": version.run_id,
        "plan_id": version.plan_id,
        "actor": version.actor,
        "started_at": timestamp(version.started_at_unix_ms),
        "goal": goal(version.goal()),
        "outcome": outcome(version.outcome()),
        "rollback_version": (version.rollback_version > 0).then_some(version.rollback_version),
        "changed_variables": version.changed_variables,
        "changes": changes.collect::<Json>(),
    })
}

pub fn run(run: &purlin_proto::v1::RunSummary) -> Json {
    json!({
        "run_id": run.run_id,
        "stack": run.stack,
        "stage": run.stage,
        "plan_id": run.plan_id,
        "goal": goal(run.goal()),
        "actor": run.actor,
        "started_at": timestamp(run.started_at_unix_ms),
        "ended_at": (run.ended_at_unix_ms > 0).then(|| timestamp(run.ended_at_unix_ms)),
        "outcome": outcome(run.outcome()),
        "refused_with": optional(&run.refused_with),
    })
}

fn diagnostic(diagnostic: &Diagnostic) -> Json {
    json!({
        "severity": if is_error(diagnostic) { "error" } else { "warning" },
        "code": optional(&diagnostic.code),
        "summary": diagnostic.summary,
        "detail": diagnostic.detail,
        "help": optional(&diagnostic.help),
        "address": optional(&diagnostic.address),
        "path": diagnostic.path.as_ref().map(value::path),
        "range": diagnostic.source.as_ref().map(range),
        "snippet": diagnostic.source.as_ref().and_then(snippet),
    })
}

fn snippet(span: &SourceSpan) -> Option<Json> {
    let [before, marked, _] = split_excerpt(span)?;
    Some(json!({
        "context": null,
        "code": span.excerpt,
        "start_line": span.line,
        "highlight_start_offset": before.len(),
        "highlight_end_offset": before.len() + marked.len(),
        "values": [],
    }))
}

fn range(span: &SourceSpan) -> Json {
    let marked = split_excerpt(span).map_or("", |[_, marked, _]| marked);
    let (line, column) =
        marked
            .chars()
            .fold((span.line, span.column), |(line, column), c| match c {
                '\n' => (line.saturating_add(1), 1),
                _ => (line, column.saturating_add(1)),
            });
    json!({
        "filename": span.file,
        "start": { "line": span.line, "column": span.column },
        "end": { "line": line, "column": column },
    })
}

fn goal(goal: Goal) -> String {
    enum_name(goal.as_str_name(), "GOAL_")
}

fn outcome(outcome: Outcome) -> String {
    enum_name(outcome.as_str_name(), "OUTCOME_")
}

fn optional(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}
