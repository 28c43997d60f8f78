//! Rows and history, for clients.

use std::collections::BTreeMap;

use purlin_model::row::{Generation, Origin, Row, RowStatus};
use purlin_model::store::{HistoryEntry, RowChange};
use purlin_model::{Address, Value};
use purlin_proto::v1 as pb;

use super::value::{self, Sensitive};
use super::{event, mode, plan, text_or_empty};

pub fn row_summary(address: &Address, row: &Row) -> pb::Row {
    pb::Row {
        address: address.to_string(),
        status: status(row.status()).into(),
        ..Default::default()
    }
}

pub fn row(address: &Address, row: &Row, sensitive: Sensitive) -> pb::Row {
    let encode = |stored| generation(stored, sensitive);
    let (current, old) = match row {
        Row::Resource(row) => (encode(&row.current), row.chain.iter().map(encode).collect()),
        Row::Task(task) => (made_by(&task.origin, &row.value(), sensitive), Vec::new()),
    };
    pb::Row {
        current: Some(current),
        old,
        ..row_summary(address, row)
    }
}

fn generation(generation: &Generation, sensitive: Sensitive) -> pb::Generation {
    let declared = &generation.declared;
    pb::Generation {
        instance_id: generation.instance_id.to_string(),
        bindings: (declared.bindings.iter())
            .map(|(sid, data)| (sid.clone(), value::encode(data, sensitive)))
            .collect(),
        dependencies: (declared.dependencies.all().map(ToString::to_string)).collect(),
        id: generation.public_id().unwrap_or_default().to_owned(),
        retain: generation.protection.retain,
        tainted: generation.tainted,
        hooks_owed: generation.hooks.is_some() && generation.creation().is_none(),
        ..made_by(&generation.origin, &generation.value(), sensitive)
    }
}

fn made_by(origin: &Origin, made: &Value, sensitive: Sensitive) -> pb::Generation {
    pb::Generation {
        r#type: origin.type_name.to_string(),
        provider: origin.provider.source.to_string(),
        provider_version: origin.provider.version.clone(),
        mode: mode(origin.mode),
        value: Some(value::encode(made, sensitive)),
        ..Default::default()
    }
}

/// `moves` are as in a plan.
pub fn history(entry: &HistoryEntry, changes: &[RowChange]) -> pb::ListHistoryResponse {
    let moves = (changes.iter()).filter_map(|it| Some((it.moved_from.as_ref()?, &it.address)));
    let destinations = BTreeMap::from_iter(moves);
    let change = |change: &RowChange| pb::list_history_response::RowChange {
        address: change.address.to_string(),
        action: plan::action(change.action).into(),
        delete_first: change.delete_first,
        status: change.status.map(status).unwrap_or_default().into(),
        moved_from: text_or_empty(change.moved_from.as_ref()),
        moved_to: text_or_empty(destinations.get(&change.address)),
    };
    pb::ListHistoryResponse {
        version: entry.version,
        run_id: entry.run.id.to_string(),
        plan_id: entry.run.plan.to_string(),
        actor: entry.run.actor.clone(),
        started_at_unix_ms: entry.run.started_at.0,
        goal: plan::goal(entry.run.goal).into(),
        outcome: (entry.outcome.map_or(pb::Outcome::Running, event::outcome)).into(),
        changes: changes.iter().map(change).collect(),
        ..Default::default()
    }
}

fn status(status: RowStatus) -> pb::RowStatus {
    match status {
        RowStatus::Creating => pb::RowStatus::Creating,
        RowStatus::Created => pb::RowStatus::Created,
        RowStatus::Updating => pb::RowStatus::Updating,
        RowStatus::Updated => pb::RowStatus::Updated,
        RowStatus::Replacing => pb::RowStatus::Replacing,
        RowStatus::Replaced => pb::RowStatus::Replaced,
        RowStatus::Deleting => pb::RowStatus::Deleting,
        RowStatus::Running => pb::RowStatus::Running,
        RowStatus::Ran => pb::RowStatus::Ran,
    }
}
