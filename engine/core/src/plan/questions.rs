//! What becomes of an object that is gone, and of one that is no longer declared.

use purlin_model::plan::{Change, Choice, Entry, Goal, Question, Reason, Work};
use purlin_model::question::Matter;
use purlin_model::row::{Calls, Generation, Row};
use purlin_model::schema::Traits;
use purlin_model::{Address, Diagnostic, Diagnostics};

use super::{Planner, answers, problems};
use crate::Answer;

pub(super) fn chosen(planner: &Planner<'_>, address: &Address) -> Option<Choice> {
    match planner.options.answers.get(address)? {
        Answer::Choice(choice) => Some(*choice),
        Answer::Link(_) => None,
    }
}

fn wants_new_object(planner: &Planner<'_>, address: &Address) -> bool {
    match chosen(planner, address) {
        Some(choice) => choice == Choice::Recreate,
        None => planner.options.replace.contains(address),
    }
}

/// The work for a declared resource whose object is gone, or `None` to create it again.
pub(super) fn settle_gone(
    planner: &Planner<'_>,
    address: &Address,
    traits: &Traits,
    id: Option<&str>,
) -> Result<Option<Work>, Diagnostic> {
    let row = planner.resource_row(address);
    // Forgetting the row would lose its old objects too.
    let can_forget = row.is_none_or(|row| row.chain.is_empty());
    let choices = [
        (Choice::Recreate, !traits.read_only),
        (Choice::Forget, can_forget),
    ];
    let choices = Vec::from_iter(choices.into_iter().filter(|c| c.1).map(|c| c.0));
    let is_harmless = traits.stateless && !traits.read_only;
    match chosen(planner, address) {
        Some(choice) if !choices.contains(&choice) => Err(answers::unfitting(
            planner, address, "is gone", choice, &choices,
        )),
        Some(Choice::Forget) => Ok(Some(Work::Forget)),
        _ if wants_new_object(planner, address) || is_harmless => Ok(None),
        _ if !planner.session.config.asks_if_gone() => Ok(None),
        _ => Ok(Some(Work::Ask(Question {
            address: address.clone(),
            matter: Matter::Gone,
            choices,
            id: id.map(str::to_owned),
            from_lockfile: row.is_none(),
        }))),
    }
}

/// Whether the entry forgets a declared resource whose object is gone.
pub(super) fn gives_up(entry: &Entry) -> bool {
    entry.work == Work::Forget && entry.reason() == Some(Reason::Gone)
}

pub(super) fn orphan_choices(traits: &Traits) -> Vec<Choice> {
    match traits.read_only {
        true => vec![Choice::Forget],
        false => vec![Choice::Delete, Choice::Forget],
    }
}

/// Whether nothing but the stack's `on_orphan = "ask"` speaks of an undeclared address.
pub(super) fn leaves_orphan_open(planner: &Planner<'_>, address: &Address) -> bool {
    let config = planner.session.config;
    config.asks_if_orphaned()
        && planner.options.goal != Goal::Destroy
        && planner.renames.removal_destroys(config, address).is_none()
}

/// Whether a person has yet to say what becomes of an undeclared address.
pub(super) fn is_unasked(planner: &Planner<'_>, address: &Address) -> bool {
    leaves_orphan_open(planner, address) && !planner.options.answers.contains_key(address)
}

/// Comes after the search for heirs: an object that another address takes over is no orphan.
pub(super) async fn ask_about_orphans(
    planner: &Planner<'_>,
    mut entries: Vec<Entry>,
) -> Result<Vec<Entry>, Diagnostics> {
    for entry in &mut entries {
        let address = &entry.address;
        let is_inherited = match &entry.work {
            Work::Remove { heir } => heir
                .as_ref()
                .is_some_and(|h| h.stage == *planner.session.stage),
            _ => continue,
        };
        let may_exist = |g: &Generation| {
            g.object().is_some() || g.creation().is_some_and(|c| c.calls != Calls::None)
        };
        let row = planner
            .row(address)
            .filter(|row| row.generations().any(may_exist));
        let Some(row) = row.filter(|_| !is_inherited && is_unasked(planner, address)) else {
            continue;
        };
        let schema = planner
            .session
            .stored_schema(address, &entry.origin)
            .await?;
        let question = Question {
            address: address.clone(),
            matter: Matter::Orphan,
            choices: orphan_choices(&schema.traits),
            id: public_id(row),
            from_lockfile: false,
        };
        problems::set_aside(entry, Work::Ask(question));
        entry.change = Some(Box::new(Change {
            reason: Some(Reason::Orphan),
            before: Some(row.value()),
            ..Change::default()
        }));
    }
    Ok(entries)
}

pub(super) fn public_id(row: &Row) -> Option<String> {
    row.linked()?.public_id().map(str::to_owned)
}
