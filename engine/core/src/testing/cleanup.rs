//! Destroys a test's stage, from what the store has of the run that last applied there.
//!
//! The files on disk play no part, so it is the same work just after a test and long after a crash.

use purlin_lang::{MemoryFiles, TestCase, TestRun};
use purlin_model::event::Outcome;
use purlin_model::plan::Goal;
use purlin_model::store::{PlanFiles, Store, StoreError, StoreResult, StoredPlan};
use purlin_model::{Diagnostic, Diagnostics, StageId, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Cleanup, STACK_PREFIX, Suite, TestEvent, TestHost};
use crate::session::name_some;
use crate::{Context, PlanOptions, PlanRequest, Source};

/// Where a plan's files keep its [`Maker`]. No real file has a NUL in its name.
const NOTE: &str = "\0test/maker";

/// The run that a plan was made for.
#[derive(Serialize, Deserialize)]
pub(super) struct Maker {
    folder_id: String,
    file: String,
    position: usize,
    name: String,
}

impl Maker {
    pub fn of(suite: &Suite<'_, impl TestHost>, case: TestCase<'_>, run: &TestRun) -> Self {
        Self {
            folder_id: suite.request.folder_id.clone(),
            file: case.file.to_owned(),
            position: case.run,
            name: run.name.clone(),
        }
    }

    pub fn noted_in(&self, mut files: PlanFiles) -> PlanFiles {
        let note = rmp_serde::to_vec_named(self);
        files.insert(NOTE.to_owned(), note.expect("text always encodes").into());
        files
    }

    /// A note that is passed over would leave the stage's objects with nobody to destroy them.
    fn read(files: &PlanFiles, stage: &StageId) -> StoreResult<Option<Self>> {
        let read = files.get(NOTE).map(|note| rmp_serde::from_slice(note));
        (read.transpose())
            .map_err(|_| StoreError::unreadable(format!("the test that made {stage}")))
    }
}

struct LastRun {
    maker: Maker,
    stored: StoredPlan,
    started_at: Timestamp,
}

/// Absent unless a test has applied something in this stage.
async fn last_run(store: &dyn Store, stage: &StageId) -> StoreResult<Option<LastRun>> {
    for entry in store.history(stage).await? {
        if let Some(stored) = store.plan(entry.run.plan).await?
            && let Some(maker) = Maker::read(&stored.files, stage)?
        {
            let started_at = entry.run.started_at;
            return Ok(Some(LastRun {
                maker,
                stored,
                started_at,
            }));
        }
    }
    Ok(None)
}

/// Destroys one of this suite's stages, and says whether that worked.
pub(super) async fn own(suite: &Suite<'_, impl TestHost>, stage: &StageId) -> bool {
    match last_run(&*suite.context.store, stage).await {
        Ok(Some(last)) => clean(suite, &last, false).await,
        Ok(None) => true,
        Err(error) => fail(suite, error.into()).await,
    }
}

/// Finds the stages that tests of this folder have left and no suite is using. They are destroyed,
/// latest first, only on request: today's credentials may reach another account, and namesakes in it.
pub(super) async fn inherited(suite: &Suite<'_, impl TestHost>) -> bool {
    let store = &*suite.context.store;
    let find = async {
        let mut found = Vec::new();
        for stage in store.stages().await? {
            if stage.stack.starts_with(STACK_PREFIX)
                && let Some(last) = last_run(store, &stage).await?
                && last.maker.folder_id == suite.request.folder_id
                && suite.host.reserve(&stage)
            {
                found.push(last);
            }
        }
        StoreResult::Ok(found)
    };
    let mut found = match find.await {
        Ok(found) => found,
        Err(error) => return fail(suite, error.into()).await,
    };
    if !suite.request.clean_up && !found.is_empty() {
        let runs = found
            .iter()
            .map(|last| format!("{}/{}", last.maker.file, last.maker.name));
        let summary = format!("earlier tests left objects behind: {}", name_some(runs));
        let error = Diagnostic::error("test_leftovers", summary)
            .with_help("With the credentials that those tests had, run `purlin test -clean-up`.");
        return fail(suite, error.into()).await;
    }
    found.sort_by_key(|last| (last.started_at, last.maker.position));
    let mut all_gone = true;
    for last in found.iter().rev() {
        all_gone &= clean(suite, last, true).await;
    }
    all_gone
}

async fn fail(suite: &Suite<'_, impl TestHost>, errors: Diagnostics) -> bool {
    suite.host.report(TestEvent::Diagnostics(errors)).await;
    false
}

async fn clean(suite: &Suite<'_, impl TestHost>, last: &LastRun, inherited: bool) -> bool {
    let stage = &last.stored.plan.stage;
    let mut diagnostics = destroy(suite, last).await.unwrap_or_else(|errors| errors);
    // The run has already given the warnings that are about its configuration.
    diagnostics.retain(|d| d.code != "interrupted" && (d.is_error() || d.address.is_some()));
    let left = match suite.context.store.snapshot(stage).await {
        Ok(snapshot) => Vec::from_iter(snapshot.rows.into_keys()),
        Err(error) => return fail(suite, error.into()).await,
    };
    let is_gone = left.is_empty() && !diagnostics.has_errors();
    let cleanup = Cleanup {
        stage: stage.clone(),
        file: last.maker.file.clone(),
        run: last.maker.name.clone(),
        inherited,
        diagnostics,
        left,
    };
    suite.host.report(TestEvent::Cleanup(cleanup)).await;
    is_gone
}

async fn destroy(
    suite: &Suite<'_, impl TestHost>,
    LastRun { maker, stored, .. }: &LastRun,
) -> Result<Diagnostics, Diagnostics> {
    let case = TestCase {
        file: &maker.file,
        run: maker.position,
        cleaning_up: true,
    };
    let (kept, variables) = (&stored.files, &stored.plan.variables);
    let as_they_were = MemoryFiles::from_iter(kept.clone());
    let (config, found) = purlin_lang::load_test(&as_they_were, case, Some(variables));
    if found.has_errors() {
        return Err(found);
    }
    let (context, log) = suite.context_for(&config);
    let context = Context {
        interrupt: context.interrupt.only_abort(),
        ..context
    };
    let source = Source {
        config: &config,
        files: &suite.host.files(kept.clone()),
        working_dir: &suite.request.working_dir,
    };
    let remembered = suite.variables.borrow().get(&stored.plan.stage).cloned();
    let variables = &remembered.unwrap_or_else(|| {
        // An earlier command left this, so the ephemeral ones come from this command's sources.
        let (_, mut all, _) = super::run::load(suite, source.files, case, &Default::default());
        all.extend(variables.clone());
        all
    });
    let request = PlanRequest {
        stage: stored.plan.stage.clone(),
        variables: variables.clone(),
        options: PlanOptions {
            goal: Goal::Destroy,
            ..PlanOptions::default()
        },
    };
    let proposal = crate::propose(&context, source, request).await?;
    // The stack's own rules guard its stages. Here they could only strand what a test has made.
    let submitted = crate::submit(&context, proposal, PlanFiles::new(), &[]).await?;
    let plan = submitted.stored()?.plan;
    let outcome = crate::apply(&context, source, &plan, variables).await;
    let mut found = log.take();
    if outcome == Outcome::Interrupted {
        found.push(Diagnostic::error("cancelled", "the clean-up was cancelled"));
    }
    Ok(found.distinct())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_note_that_cannot_be_read_is_not_taken_for_no_note() {
        let stage = StageId::new("stack", "stage");
        assert!(matches!(Maker::read(&PlanFiles::new(), &stage), Ok(None)));
        let files = PlanFiles::from([(NOTE.to_owned(), [0x80].into())]);
        let error = Diagnostic::from(Maker::read(&files, &stage).err().unwrap());
        assert_eq!(error.code, "store_damaged");
    }
}
