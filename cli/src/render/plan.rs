//! A plan, written an entry at a time so that its size does not matter.

use anstyle::Style;
use purlin_proto::v1::{Action, Goal, Mode, PlanCounts, PlanEntry, PlanSummary, Relink};

use super::change::{Change, Place, Sign};
use super::diff::{Diff, Field};
use super::hooks;
use super::paths::PathTree;
use super::state::block_header;
use super::text::{
    BOLD, CYAN, GREEN, RED, YELLOW, count_list, enum_name, escape, put, quote, timestamp,
};

const BODY_INDENT: usize = 6;

#[derive(Default)]
pub struct PlanView {
    begun: bool,
    drifted: bool,
    relinked: bool,
}

impl PlanView {
    pub fn entry(&mut self, out: &mut String, entry: &PlanEntry) {
        if is_drift(entry) {
            if !std::mem::replace(&mut self.drifted, true) {
                out.push_str("These objects have changed outside Purlin:\n\n");
            }
            return drift(out, entry);
        }
        let acts = entry.action() != Action::Noop || !entry.former_address.is_empty();
        if (acts || !entry.pending_deletions.is_empty())
            && !std::mem::replace(&mut self.begun, true)
        {
            out.push_str("Purlin will perform the following actions:\n\n");
        }
        if acts {
            heading(out, entry);
            if entry.action() != Action::Blocked {
                block(out, entry, entry.action());
            }
            out.push('\n');
        }
        for old in &entry.pending_deletions {
            let (address, id) = (escape(&entry.address), escape(&old.instance_id));
            put!(
                out,
                "  {BOLD}# {address} (old object {id}){BOLD:#} will be destroyed\n"
            );
            out.push_str("  # (left over from an earlier run)\n");
            put!(
                out,
                "  {RED}-{RED:#} {} {{\n",
                block_header(&entry.address, &entry.r#type)
            );
            if let Some(value) = &old.value {
                Diff::new(out).body(
                    BODY_INDENT,
                    Change::Whole(Sign::Remove, value),
                    Place::ANYWHERE,
                );
            }
            out.push_str("    }\n\n");
        }
    }

    pub fn relink(&mut self, out: &mut String, relink: &Relink) {
        if !std::mem::replace(&mut self.relinked, true) {
            out.push_str("Relinks, where the links lockfile and the state differ:\n\n");
        }
        super::drift::relink(out, relink);
    }

    pub fn end(&self, out: &mut String, plan: &PlanSummary) {
        if self.relinked {
            out.push('\n');
        }
        if plan.goal() == Goal::Refresh && plan.has_changes {
            put!(
                out,
                "{BOLD}Plan:{BOLD:#} update the state, and change no object.\n"
            );
        } else if self.begun || plan.has_changes {
            let totals = totals(&plan.counts.unwrap_or_default());
            put!(out, "{BOLD}Plan:{BOLD:#} {totals}.\n");
        } else {
            let (verdict, meaning) = match plan.goal() {
                Goal::Converge | Goal::Invoke => (
                    "No changes.",
                    "Your infrastructure matches the configuration.",
                ),
                Goal::Destroy => ("No changes.", "There is nothing to destroy."),
                Goal::Taint
                | Goal::Untaint
                | Goal::Move
                | Goal::Forget
                | Goal::Import
                | Goal::ReplaceProvider => ("No changes.", "The state stays as it is."),
                Goal::Repair | Goal::Refresh => {
                    ("No drift.", "The objects that were read match the state.")
                }
                Goal::Rollback => ("No changes.", "Your infrastructure matches that version."),
            };
            put!(out, "{GREEN}{verdict}{GREEN:#} {meaning}\n");
        }
        let outputs = plan.outputs.iter().filter_map(|output| {
            Some(Field {
                label: escape(&output.name).into_owned(),
                change: Change::between(output.before.as_ref(), output.after.as_ref())?,
                place: Place::ANYWHERE,
            })
        });
        if !plan.outputs.is_empty() {
            out.push_str("\nChanges to Outputs:\n");
            Diff::new(out).aligned(2, &outputs.collect::<Vec<_>>());
        }
        if plan.rollback_version > 0 {
            put!(
                out,
                "\nThis rolls back to version {}.\n",
                plan.rollback_version
            );
        }
        if plan.goal() == Goal::Rollback {
            put!(
                out,
                "\n{YELLOW}A rollback restores configuration, not data.{YELLOW:#} "
            );
            out.push_str("An object that was destroyed comes back new, without its contents.\n");
        }
    }
}

/// Who made a saved plan, and for what.
pub fn plan_origin(plan: &PlanSummary) -> String {
    format!(
        "\nPlanned by {} at {}, for stage {} of stack {}.\nDigest: {}\n",
        escape(&plan.author),
        timestamp(plan.created_at_unix_ms),
        quote(&plan.stage),
        quote(&plan.stack),
        escape(&plan.digest),
    )
}

fn totals(counts: &PlanCounts) -> String {
    let all = [
        (counts.add, "to add"),
        (counts.change, "to change"),
        (counts.destroy, "to destroy"),
        (counts.adopt, "to adopt"),
        (counts.forget, "to forget"),
        (counts.r#move, "to move"),
        (counts.run, "to run"),
        (counts.read, "to read"),
        (counts.defer, "deferred"),
        (counts.ask, "awaiting an answer"),
        (counts.blocked, "blocked"),
    ];
    count_list(&all.map(|(count, what)| (count as usize, what)), 0..3)
}

/// An action's symbol, its colour, and what it means.
pub(super) fn describe(action: Action, delete_first: bool) -> (&'static str, Style, &'static str) {
    match action {
        Action::Unspecified => ("?", RED, "changes in a way that this release cannot show"),
        Action::Noop => ("", Style::new(), "is unchanged"),
        Action::Create => ("+", GREEN, "will be created"),
        Action::Update => ("~", YELLOW, "will be updated in-place"),
        Action::Adopt => ("(+)", CYAN, "will be adopted"),
        Action::Replace if delete_first => ("-/+", RED, "must be replaced"),
        Action::Replace => ("+/-", RED, "must be replaced"),
        Action::Delete => ("-", RED, "will be destroyed"),
        Action::Forget => ("(-)", CYAN, "will be forgotten, and the object kept"),
        Action::Run => (">", CYAN, "will be run"),
        Action::Invoke => (">", CYAN, "will be invoked"),
        Action::Read => ("<=", CYAN, "will be read during apply"),
        Action::Defer => ("...", CYAN, "is deferred to a later plan"),
        Action::Ask => ("?", YELLOW, "awaits an answer"),
        Action::Blocked => ("!", RED, "is blocked, and stays as it is"),
    }
}

fn heading(out: &mut String, entry: &PlanEntry) {
    let (address, former) = (escape(&entry.address), escape(&entry.former_address));
    let action = entry.action();
    if action == Action::Noop {
        put!(
            out,
            "  {BOLD}# {former}{BOLD:#} has moved to {BOLD}{address}{BOLD:#}\n"
        );
    } else if entry.reason == "hooks_owed" {
        put!(out, "  {BOLD}# {address}{BOLD:#} will finish its hooks\n");
    } else if action == Action::Replace && entry.reason == "cleanup" {
        put!(out, "  {BOLD}# {address}{BOLD:#} is already replaced\n");
    } else {
        let meaning = match (action, entry.reason.as_str()) {
            (Action::Forget, "gone") => "will be forgotten",
            _ => describe(action, entry.delete_first).2,
        };
        put!(out, "  {BOLD}# {address}{BOLD:#} {meaning}\n");
    }
    let mut remark = |text: &str| put!(out, "  # ({text})\n");
    if !entry.reason_text.is_empty() {
        remark(&escape(&entry.reason_text));
    }
    match entry.blocked_by.as_str() {
        "" if action == Action::Blocked => remark("it has a problem"),
        "" => {}
        cause => remark(&format!("it waits for {}", escape(cause))),
    }
    if !former.is_empty() && action != Action::Noop {
        remark(&format!("moved from {former}"));
    }
    let [mode, former_mode] = [entry.mode(), entry.former_mode()]
        .map(|mode| (mode != Mode::Unspecified).then(|| enum_name(mode.as_str_name(), "MODE_")));
    match (former_mode, mode) {
        (Some(from), Some(to)) => remark(&format!("switches from {from} to {to} mode")),
        (Some(from), None) => remark(&format!("leaves {from} mode")),
        (None, Some(mode)) => remark(&format!("{mode} mode")),
        (None, None) => {}
    }
    entry
        .secrets
        .iter()
        .for_each(|used| remark(&hooks::secret_use(used)));
    let may_replace = entry.may_replace && action != Action::Replace;
    if may_replace {
        remark("may be replaced, depending on values known only after apply");
    }
    if may_replace || action == Action::Replace {
        if entry.retain {
            remark("a replacement keeps the old object");
        } else if entry.delete_first {
            remark("a replacement destroys the old object first");
        }
    }
}

fn is_drift(entry: &PlanEntry) -> bool {
    entry.action() == Action::Noop && matches!(entry.reason.as_str(), "drifted" | "gone")
}

/// What has already happened to an object, drawn like the action that would have done it.
fn drift(out: &mut String, entry: &PlanEntry) {
    let (action, event) = match entry.after {
        Some(_) => (Action::Update, "has changed"),
        None => (Action::Delete, "no longer exists"),
    };
    put!(
        out,
        "  {BOLD}# {}{BOLD:#} {event}\n",
        escape(&entry.address)
    );
    if !entry.former_address.is_empty() {
        put!(out, "  # (moved from {})\n", escape(&entry.former_address));
    }
    block(out, entry, action);
    out.push('\n');
}

fn block(out: &mut String, entry: &PlanEntry, action: Action) {
    let (symbol, style, _) = describe(action, entry.delete_first);
    put!(
        out,
        "{style}{symbol:>3}{style:#} {} {{\n",
        block_header(&entry.address, &entry.r#type)
    );
    let empty_at = out.len();

    let (changed, replaces) = (
        PathTree::new(&entry.changed_paths),
        PathTree::new(&entry.replace_paths),
    );
    let place = Place {
        changed: changed.root(),
        replaces: replaces.root(),
    };
    let mut diff = Diff::new(out);
    if action != Action::Replace {
        diff.replace_note = "may force replacement";
    }
    let change = match (action, &entry.before, &entry.after) {
        // The object is left alone, so nothing about it may look added or removed.
        (Action::Forget | Action::Ask | Action::Defer, Some(value), None)
        | (Action::Ask | Action::Defer, None, Some(value)) => {
            Some(Change::Whole(Sign::Keep, value))
        }
        (_, before, after) => Change::between(before.as_ref(), after.as_ref()),
    };
    if let Some(change) = change {
        diff.body(BODY_INDENT, change, place);
    }
    for binding in &entry.bindings {
        let sign = match binding.action() {
            Action::Noop => Sign::Keep,
            Action::Create => Sign::Add,
            Action::Delete => Sign::Remove,
            _ => Sign::Update,
        };
        diff.sign(BODY_INDENT, sign);
        put!(diff.out, "binding {}\n", quote(&binding.sid));
    }
    hooks::list(out, BODY_INDENT, entry);
    if out.len() == empty_at {
        out.pop();
        out.push_str("}\n");
    } else {
        out.push_str("    }\n");
    }
}
