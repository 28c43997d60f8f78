//! Rows and history.

use purlin_proto::v1::list_history_response::RowChange;
use purlin_proto::v1::{
    Action, Generation, Goal, ListHistoryResponse, Mode, Outcome, Row, RowStatus,
};

use super::change::{Change, Place, Sign};
use super::diff::{Diff, Field};
use super::plan::describe;
use super::text::{BOLD, GREEN, RED, YELLOW, enum_name, escape, put, quote, timestamp};

const BODY_INDENT: usize = 2;

pub fn row(out: &mut String, row: &Row) {
    let address = escape(&row.address);
    if let Some(current) = &row.current {
        let mut remarks = remarks(current);
        if !matches!(
            row.status(),
            RowStatus::Created | RowStatus::Updated | RowStatus::Ran
        ) {
            remarks.insert(0, row_status(row.status()));
        }
        put!(out, "# {address}:");
        generation(out, row, current, &remarks);
    }
    for old in &row.old {
        put!(
            out,
            "\n# {address} (old object {}):",
            escape(&old.instance_id)
        );
        generation(out, row, old, &remarks(old));
    }
}

fn remarks(generation: &Generation) -> Vec<String> {
    let mode = generation.mode();
    let mode =
        (mode != Mode::Unspecified).then(|| enum_name(mode.as_str_name(), "MODE_") + " mode");
    mode.into_iter()
        .chain(generation.tainted.then(|| "tainted".to_owned()))
        .chain(generation.hooks_owed.then(|| "hooks unfinished".to_owned()))
        .chain(generation.retain.then(|| "retained".to_owned()))
        .collect()
}

fn generation(out: &mut String, row: &Row, generation: &Generation, remarks: &[String]) {
    if !remarks.is_empty() {
        put!(out, " ({})", remarks.join(", "));
    }
    put!(
        out,
        "\n{} {{\n",
        block_header(&row.address, &generation.r#type)
    );
    let mut diff = Diff::new(out);
    if let Some(value) = &generation.value {
        diff.body(
            BODY_INDENT,
            Change::Whole(Sign::Keep, value),
            Place::ANYWHERE,
        );
    }
    let bindings = generation.bindings.iter().map(|(sid, data)| Field {
        label: format!("binding {}", quote(sid)),
        change: Change::Whole(Sign::Keep, data),
        place: Place::ANYWHERE,
    });
    diff.aligned(BODY_INDENT, &bindings.collect::<Vec<_>>());
    out.push_str("}\n");
}

/// `resource "TYPE" "NAME"`, as the block at an address is written.
pub(super) fn block_header(address: &str, r#type: &str) -> String {
    let (mut quoted, mut escaped, mut bracketed) = (false, false, false);
    let mut without_keys = String::new();
    for c in address.chars() {
        match c {
            _ if std::mem::take(&mut escaped) => {}
            '\\' => escaped = true,
            '"' => quoted = !quoted,
            '[' | ']' if !quoted => bracketed = c == '[',
            _ if !bracketed => without_keys.push(c),
            _ => {}
        }
    }
    let parts: Vec<_> = without_keys.split('.').collect();
    let mut parts = parts.as_slice();
    while let ["module", _, rest @ ..] = parts {
        parts = rest;
    }
    match parts {
        [keyword, _, name] => format!("{} {} {}", escape(keyword), quote(r#type), quote(name)),
        [_, name] => format!("resource {} {}", quote(r#type), quote(name)),
        _ => escape(address).into_owned(),
    }
}

pub fn history(version: &ListHistoryResponse) -> String {
    let mut command = command_of(version.goal()).to_owned();
    if version.rollback_version > 0 {
        put!(command, " to {}", version.rollback_version);
    }
    let style = match version.outcome() {
        Outcome::Succeeded => GREEN,
        Outcome::Failed => RED,
        _ => YELLOW,
    };
    let mut out = format!(
        "{BOLD}Version {}{BOLD:#}  {}  {command} by {}  {style}{}{style:#}\n",
        version.version,
        timestamp(version.started_at_unix_ms),
        escape(&version.actor),
        enum_name(version.outcome().as_str_name(), "OUTCOME_"),
    );
    if !version.changed_variables.is_empty() {
        let names = version.changed_variables.join(", ");
        put!(out, "  Variables changed: {}\n", escape(&names));
    }
    for change in &version.changes {
        let (symbol, style, _) = describe(change.action(), change.delete_first);
        let (address, fate) = (escape(&change.address), fate(change, version.goal()));
        put!(out, "  {style}{symbol:>3}{style:#} {address} ({fate})\n");
    }
    if version.changes.is_empty() {
        out.push_str("  No resource changed.\n");
    }
    out
}

fn fate(change: &RowChange, goal: Goal) -> String {
    let (from, to) = (escape(&change.moved_from), escape(&change.moved_to));
    let status = match (change.status(), change.action()) {
        (RowStatus::Unspecified, Action::Forget) => "forgotten".to_owned(),
        (RowStatus::Unspecified, _) if !to.is_empty() => format!("moved to {to}"),
        (RowStatus::Unspecified, Action::Noop) if goal == Goal::Refresh => "dropped".to_owned(),
        (RowStatus::Unspecified, _) => "removed".to_owned(),
        (RowStatus::Created | RowStatus::Updated, Action::Adopt) => "adopted".to_owned(),
        (status, _) => row_status(status),
    };
    match change.action() {
        _ if from.is_empty() => status,
        Action::Noop => format!("moved from {from}"),
        _ => format!("moved from {from}, {status}"),
    }
}

pub(super) fn command_of(goal: Goal) -> &'static str {
    match goal {
        Goal::Converge => "apply",
        Goal::Destroy => "destroy",
        Goal::Repair => "drift repair",
        Goal::Rollback => "rollback",
        Goal::Refresh => "refresh",
        Goal::Invoke => "invoke",
        Goal::Taint => "taint",
        Goal::Untaint => "untaint",
        Goal::Move => "state mv",
        Goal::Forget => "state rm",
        Goal::Import => "state import",
        Goal::ReplaceProvider => "state replace-provider",
    }
}

fn row_status(status: RowStatus) -> String {
    enum_name(status.as_str_name(), "ROW_STATUS_")
}
