//! A held plan: who must sign it, who has, and what its author is to do.

use std::collections::BTreeSet;

use purlin_proto::v1::approval::{Hold, Status};
use purlin_proto::v1::decide_request::Verdict;
use purlin_proto::v1::{Approval, RuleSource};

use super::policy::rule_name;
use super::summary::ask;
use super::text::{BOLD, GREEN, YELLOW, enum_name, escape, put, quote, shell_word, timestamp};
use crate::remote::Address;

const LISTED_CHANGES: usize = 10;

/// For a reader who has not just seen the plan.
pub fn listed(request: &Approval) -> String {
    format!(
        "{BOLD}Plan {}{BOLD:#}: {} in stage {} of stack {}, by {} at {}\nDigest: {}\n{}",
        escape(&request.plan_id),
        enum_name(request.goal().as_str_name(), "GOAL_"),
        quote(&request.stage),
        quote(&request.stack),
        escape(&request.author),
        timestamp(request.created_at_unix_ms),
        escape(&request.digest),
        holds(request).trim_start(),
    )
}

pub fn holds(request: &Approval) -> String {
    let style = match request.status() {
        Status::Approved | Status::Applied => GREEN,
        _ => YELLOW,
    };
    let status = enum_name(request.status().as_str_name(), "STATUS_");
    let mut out = format!("\n{BOLD}Approval:{BOLD:#} {style}{status}{style:#}\n");
    for hold in &request.holds {
        let name = rule_name(&hold.rule, hold.source(), &hold.message);
        put!(out, "  Held by {name}\n");
        let listed = hold.changes.iter().take(LISTED_CHANGES);
        for change in listed.clone() {
            let (action, address) = (escape(&change.action), escape(&change.address));
            put!(out, "    {action} {address}\n");
        }
        match hold.change_count.saturating_sub(listed.len() as u64) {
            0 => {}
            more => put!(out, "    and {more} more\n"),
        }
        put!(out, "    Approvers: {}. ", approvers(hold));
        let Some(signed) = &hold.signature else {
            out.push_str("Not signed.\n");
            continue;
        };
        let (by, end) = (escape(&signed.by), timestamp(signed.expires_at_unix_ms));
        match signed.expired {
            true => put!(out, "The signature of {by} expired at {end}.\n"),
            false => put!(out, "Signed by {by}, until {end}.\n"),
        }
    }
    for made in &request.decisions {
        let verb = if made.approves {
            "Approved"
        } else {
            "Rejected"
        };
        let (by, at) = (escape(&made.by), timestamp(made.at_unix_ms));
        let colon = if made.comment.is_empty() { "" } else { ": " };
        put!(
            out,
            "  {verb} by {by} at {at}{colon}{}\n",
            escape(&made.comment)
        );
    }
    out
}

/// `engine` is absent for a local one, where nobody exists who could sign.
pub fn next_steps(request: &Approval, engine: Option<&Address>) -> String {
    let is_open = |hold: &&Hold| hold.signature.as_ref().is_none_or(|signed| signed.expired);
    let open = request.holds.iter().filter(is_open);
    let Some(engine) = engine else {
        let ways = Vec::from_iter(BTreeSet::from_iter(open.map(way_out)));
        return format!(
            "\nNothing in this plan runs without approval, and nobody can give it: you are this \
             local engine's\nonly user, and an author cannot sign. To go ahead, do this and plan \
             again:\n\n  {}\n",
            ways.join("\n  ")
        );
    };
    // The approver may have no checkout of the stack.
    let purlin = format!("PURLIN_ENGINE={} purlin", shell_word(&engine.to_string()));
    let people = Vec::from_iter(BTreeSet::from_iter(open.map(approvers)));
    let (id, digest) = (shell_word(&request.plan_id), shell_word(&request.digest));
    format!(
        "\nNothing in this plan runs without approval. Send this to {}:\n\n  \
         {purlin} show {id}\n  {purlin} approve {id} -digest={digest}\n\n\
         Then apply this very plan, since a new one would need new approval:\n\n  \
         purlin apply {id}\n",
        people.join(", and to ")
    )
}

pub fn prompt(verdict: Verdict) -> String {
    match verdict {
        Verdict::Reject => ask("Reject this plan? There is no undo.", "rejects"),
        _ => ask("Approve this plan?", "approves"),
    }
}

fn approvers(hold: &Hold) -> String {
    escape(&hold.approvers.join(" or ")).into_owned()
}

fn way_out(hold: &Hold) -> String {
    let name = quote(&hold.rule);
    match hold.source() {
        RuleSource::Default => "Run `purlin policy push DIR -default=allow`.".to_owned(),
        RuleSource::Stack | RuleSource::Remembered => {
            format!("Give the stack a policy {name} with condition = false, until this is applied.")
        }
        _ => format!("Change or remove the policy {name}, and run `purlin policy push DIR`."),
    }
}
