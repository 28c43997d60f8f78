//! ListHistory.

use std::sync::Arc;

use futures_util::stream::{self, BoxStream, StreamExt};
use purlin_model::plan::Plan;
use purlin_model::store::{HistoryEntry, Store, StoredPlan};
use purlin_model::{Diagnostic, PlanId};
use purlin_proto::v1 as pb;

use super::{Engine, queries, rollback};
use crate::wire::state;

struct Reader {
    store: Arc<dyn Store>,
    /// Newest first.
    entries: std::vec::IntoIter<HistoryEntry>,
    only: Option<u64>,
    with_plans: bool,
    /// The last plan that another was compared with. Its own turn comes soon.
    earlier: Option<StoredPlan>,
}

pub async fn list(
    engine: &Engine,
    request: pb::ListHistoryRequest,
) -> Result<BoxStream<'static, Result<pb::ListHistoryResponse, Diagnostic>>, Diagnostic> {
    let (state, stage) = queries::locate_state(engine, request.scope).await?;
    let reader = Reader {
        store: state.store.clone(),
        entries: state.store.history(&stage).await?.into_iter(),
        only: Some(request.version).filter(|version| *version > 0),
        with_plans: request.with_plans,
        earlier: None,
    };
    let limit = Some(request.limit as usize).filter(|most| *most > 0);
    let versions = stream::try_unfold(reader, |mut reader| async move {
        Ok(reader.next().await?.map(|version| (version, reader)))
    });
    Ok(versions.take(limit.unwrap_or(usize::MAX)).boxed())
}

impl Reader {
    async fn next(&mut self) -> Result<Option<pb::ListHistoryResponse>, Diagnostic> {
        let only = self.only;
        let Some(entry) = (self.entries).find(|it| only.is_none_or(|only| only == it.version))
        else {
            return Ok(None);
        };
        let changes = self.store.changes(&entry.run.stage, entry.version).await?;
        let mut version = state::history(&entry, &changes);
        let Some(stored) = self.plan(entry.run.plan).await? else {
            return Ok(Some(version));
        };
        version.rollback_version = rollback::version_of(&stored);
        if let Some(id) = self.configuration_before(&entry) {
            self.earlier = self.plan(id).await?;
            if let Some(earlier) = &self.earlier {
                version.changed_variables = changed_variables(&earlier.plan, &stored.plan);
            }
        }
        Ok(Some(version))
    }

    /// The plan that last applied a configuration, if `entry` is the next to do so.
    fn configuration_before(&self, entry: &HistoryEntry) -> Option<PlanId> {
        let applies = |it: &&HistoryEntry| it.run.goal.applies_configuration();
        let earlier = self.entries.as_slice().iter().find(applies)?;
        applies(&entry).then_some(earlier.run.plan)
    }

    async fn plan(&mut self, id: PlanId) -> Result<Option<StoredPlan>, Diagnostic> {
        match self.earlier.take_if(|kept| kept.plan.id == id) {
            None if self.with_plans => Ok(self.store.plan(id).await?),
            kept => Ok(kept),
        }
    }
}

fn changed_variables(before: &Plan, after: &Plan) -> Vec<String> {
    let changed = (after.variables.iter())
        .filter(|(name, value)| (before.variables.get(*name)).is_some_and(|old| old != *value));
    changed.map(|(name, _)| name.clone()).collect()
}
