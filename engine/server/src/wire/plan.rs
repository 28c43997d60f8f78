//! A plan, as a client reviews it.

use std::collections::BTreeSet;

use purlin_model::plan::{
    Action, Change, Edit, Entry, Goal, Obstacle, OldObject, Order, Plan, PlanCounts, Reason, Work,
};
use purlin_model::store::StoredPlan;
use purlin_model::{Path, Value};
use purlin_proto::v1 as pb;
use purlin_proto::v1::event::Event as Sent;

use super::value::{self, Sensitive, encode_path};
use super::{diagnostic, event, links, mode, text_or_empty};

pub fn events(
    stored: &StoredPlan,
    rollback_version: u64,
    sensitive: Sensitive,
) -> impl Iterator<Item = Sent> {
    let summary = pb::PlanSummary {
        plan_id: stored.plan.id.to_string(),
        digest: stored.digest.clone(),
        rollback_version,
        applied_by_run: text_or_empty(stored.applied_by),
        ..summary(&stored.plan, sensitive)
    };
    review(&stored.plan, summary, sensitive)
}

pub fn denied_events(plan: &Plan) -> impl Iterator<Item = Sent> {
    let summary = pb::PlanSummary {
        denied: true,
        ..summary(plan, Sensitive::Withhold)
    };
    review(plan, summary, Sensitive::Withhold)
}

pub fn unstored_events(plan: &Plan) -> impl Iterator<Item = Sent> {
    review(
        plan,
        summary(plan, Sensitive::Withhold),
        Sensitive::Withhold,
    )
}

/// Each entry, relink, problem and question, in that order, then the summary.
fn review(
    plan: &Plan,
    summary: pb::PlanSummary,
    sensitive: Sensitive,
) -> impl Iterator<Item = Sent> {
    let entries = &plan.entries;
    let mut listed = Vec::from_iter(entries);
    listed.sort_by(|a, b| a.address.listing_order(&b.address));
    let planned = listed
        .into_iter()
        .zip(1..)
        .map(move |(planned, completed)| {
            Sent::Planned(pb::Planned {
                entry: Some(entry(planned, sensitive)),
                completed,
                total: entries.len() as u64,
            })
        });
    planned
        .chain(plan.relinks.iter().map(links::relink))
        .chain(
            plan.problems()
                .map(diagnostic::encode)
                .map(Sent::Diagnostic),
        )
        .chain(plan.questions().map(event::question))
        .chain([Sent::Plan(summary)])
}

fn summary(plan: &Plan, sensitive: Sensitive) -> pb::PlanSummary {
    let outputs = plan.outputs.iter().map(|(name, change)| {
        let (before, after) = sides(&change.before, &change.after, sensitive);
        pb::OutputChange {
            name: name.clone(),
            before,
            after,
        }
    });
    pb::PlanSummary {
        stack: plan.stage.stack.clone(),
        stage: plan.stage.stage.clone(),
        goal: goal(plan.goal).into(),
        author: plan.author.id.clone(),
        created_at_unix_ms: plan.created_at.0,
        outputs: outputs.collect(),
        has_changes: plan.has_changes(),
        needs_another_round: plan.needs_another_round(),
        problems: plan.entries.iter().filter_map(Entry::problem).count() as u64,
        counts: Some(counts(PlanCounts::of(&plan.entries))),
        ..Default::default()
    }
}

fn counts(counts: PlanCounts) -> pb::PlanCounts {
    pb::PlanCounts {
        add: counts.add,
        change: counts.change,
        destroy: counts.destroy,
        adopt: counts.adopt,
        forget: counts.forget,
        r#move: counts.r#move,
        run: counts.run,
        read: counts.read,
        defer: counts.defer,
        ask: counts.ask,
        blocked: counts.blocked,
    }
}

fn entry(entry: &Entry, sensitive: Sensitive) -> pb::PlanEntry {
    let details = entry.change.as_ref().map(|c| change(c, sensitive));
    let deletion = |old: &OldObject| pb::PendingDeletion {
        instance_id: old.instance_id.to_string(),
        value: Some(value::encode(&old.value, sensitive)),
    };
    pb::PlanEntry {
        address: entry.address.to_string(),
        r#type: entry.origin.type_name.to_string(),
        provider: entry.origin.provider.source.to_string(),
        action: action(entry.action()).into(),
        former_address: text_or_empty(entry.former_address.as_ref()),
        mode: mode(entry.origin.mode),
        may_replace: entry.may_replace().is_some(),
        delete_first: entry.deletes_first() || entry.may_replace() == Some(Order::DeleteFirst),
        pending_deletions: entry.disposal.old_objects.iter().map(deletion).collect(),
        retain: entry.retains(),
        blocked_by: match &entry.work {
            Work::Blocked(Obstacle::Behind(cause)) => cause.to_string(),
            _ => String::new(),
        },
        ..details.unwrap_or_default()
    }
}

fn change(change: &Change, sensitive: Sensitive) -> pb::PlanEntry {
    let (reason, reason_text) = change.reason.map(Reason::describe).unwrap_or_default();
    let (before, after) = sides(&change.before, &change.after, sensitive);
    let paths = |paths: &[Path]| {
        let outside = paths.iter().map(|path| {
            let sides = change.before.iter().chain(&change.after);
            sides.fold(path.clone(), |path, side| path.outside_sensitive(side))
        });
        let distinct: BTreeSet<Path> = outside.collect();
        distinct.iter().map(encode_path).collect()
    };
    let bindings = change.bindings.iter().map(|(sid, what)| pb::BindingChange {
        sid: sid.clone(),
        action: action(*what).into(),
    });
    pb::PlanEntry {
        reason: reason.to_owned(),
        reason_text: reason_text.to_owned(),
        former_mode: mode(change.former_mode),
        before,
        after,
        changed_paths: paths(&change.changed_paths()),
        replace_paths: paths(&change.replace_paths),
        bindings: bindings.collect(),
        invocations: (change.invocations.iter())
            .map(|planned| super::action::invocation(planned, sensitive))
            .collect(),
        secrets: (change.secrets.iter())
            .map(|used| pb::SecretUse {
                path: Some(encode_path(&used.path)),
                name: used.name.clone(),
                version: used.version,
            })
            .collect(),
        ..Default::default()
    }
}

/// What is sensitive on one side is so on both, or marking a value would print it one last time.
fn sides(
    before: &Option<Value>,
    after: &Option<Value>,
    sensitive: Sensitive,
) -> (Option<pb::Value>, Option<pb::Value>) {
    let side = |this: &Option<Value>, other: &Option<Value>| {
        let this = this.as_ref()?;
        Some(match other {
            Some(other) => value::encode(&marked_like(this, other), sensitive),
            None => value::encode(this, sensitive),
        })
    };
    (side(before, after), side(after, before))
}

/// A null has nothing to hide, and a reader needs it to tell an added value from a changed one.
fn marked_like(this: &Value, other: &Value) -> Value {
    if this.is_null() || this.is_unknown() || other.deep_marks().is_empty() {
        return this.clone();
    }
    let marked = this.map_children(|step, child| match other.child(&step) {
        Some(counterpart) => marked_like(child, counterpart),
        None => child.clone(),
    });
    marked.with_marks(other.marks())
}

pub fn goal(goal: Goal) -> pb::Goal {
    match goal {
        Goal::Converge => pb::Goal::Converge,
        Goal::Destroy => pb::Goal::Destroy,
        Goal::Repair => pb::Goal::Repair,
        Goal::Rollback => pb::Goal::Rollback,
        Goal::Refresh => pb::Goal::Refresh,
        Goal::Invoke => pb::Goal::Invoke,
        Goal::Edit(Edit::Taint) => pb::Goal::Taint,
        Goal::Edit(Edit::Untaint) => pb::Goal::Untaint,
        Goal::Edit(Edit::Move) => pb::Goal::Move,
        Goal::Edit(Edit::Forget) => pb::Goal::Forget,
        Goal::Edit(Edit::Import) => pb::Goal::Import,
        Goal::Edit(Edit::ReplaceProvider) => pb::Goal::ReplaceProvider,
    }
}

pub(super) fn action(action: Action) -> pb::Action {
    match action {
        Action::Noop => pb::Action::Noop,
        Action::Create => pb::Action::Create,
        Action::Update => pb::Action::Update,
        Action::Adopt => pb::Action::Adopt,
        Action::Replace => pb::Action::Replace,
        Action::Delete => pb::Action::Delete,
        Action::Forget => pb::Action::Forget,
        Action::Run => pb::Action::Run,
        Action::Invoke => pb::Action::Invoke,
        Action::Read => pb::Action::Read,
        Action::Defer => pb::Action::Defer,
        Action::Ask => pb::Action::Ask,
        Action::Blocked => pb::Action::Blocked,
    }
}

#[cfg(test)]
mod tests {
    use purlin_model::{Marks, Step, Type};

    use super::*;

    #[test]
    fn a_value_that_becomes_sensitive_is_withheld_on_both_sides_and_in_paths() {
        let tags = |text: &str| Value::map(Type::String, [("hidden-key", text.into())]);
        let object = |tags| Some(Value::object([("tags".to_owned(), tags)]));
        let planned = Change {
            before: object(tags("hidden-old")),
            after: object(tags("hidden-new").with_marks(Marks::SENSITIVE)),
            replace_paths: vec![Path::attribute("tags").child(Step::Key("hidden-key".into()))],
            ..Change::default()
        };
        let sent = change(&planned, Sensitive::Withhold);
        assert!(!format!("{sent:?}").contains("hidden"), "{sent:?}");
        assert_eq!(sent.changed_paths, [encode_path(&Path::attribute("tags"))]);
        assert_eq!(sent.replace_paths, sent.changed_paths);
        assert!(format!("{:?}", change(&planned, Sensitive::Reveal)).contains("hidden-new"));
    }
}
