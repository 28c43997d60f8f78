//! Rehearses a plan and its apply. The code is that of a real run: only its context differs, in
//! which nothing leads to the real store or to a configured provider.

use std::sync::Arc;

use purlin_model::event::{Event, Outcome};
use purlin_model::plan::Plan;
use purlin_model::policy::Rule;
use purlin_model::store::{PlanFiles, Snapshot};
use purlin_model::{Diagnostics, StageId};

use crate::mock::FakeProviders;
use crate::rounds::Rounds;
use crate::{Context, PlanRequest, Source, Submission};

pub struct Sandbox<'a> {
    context: Context,
    source: Source<'a>,
    rules: &'a [Rule],
}

impl<'a> Sandbox<'a> {
    /// `rules` are as for [`submit`](crate::submit).
    pub async fn new(
        real: &Context,
        source: Source<'a>,
        rules: &'a [Rule],
    ) -> Result<Self, Diagnostics> {
        let (values, warnings) = source.config.sandbox_values();
        (warnings.into_iter()).for_each(|warning| real.events.emit(Event::Diagnostic(warning)));
        let (values, store) = (Arc::new(values), real.store.fork().await?);
        let context = Context {
            store: store.clone(),
            providers: Arc::new(FakeProviders {
                real: real.providers.clone(),
                store,
                values: values.clone(),
            }),
            sandbox: Some(values),
            ..real.clone()
        };
        Ok(Self {
            context,
            source,
            rules,
        })
    }

    /// Makes a plan and judges it. `show` sees it even if it is denied.
    pub async fn plan(
        &self,
        request: PlanRequest,
        show: &impl AsyncFn(&Submission),
    ) -> Result<Arc<Plan>, Diagnostics> {
        let proposal = crate::propose(&self.context, self.source, request).await?;
        let submission =
            crate::submit(&self.context, proposal, PlanFiles::new(), self.rules).await?;
        show(&submission).await;
        Ok(submission.stored()?.plan)
    }

    /// Plans and applies round after round, until nothing is deferred.
    pub async fn apply(
        &self,
        mut request: PlanRequest,
        show: &impl AsyncFn(&Submission),
    ) -> Result<Outcome, Diagnostics> {
        let mut rounds = Rounds::default();
        loop {
            let plan = self.plan(request.clone(), show).await?;
            let outcome = crate::apply(&self.context, self.source, &plan, &request.variables).await;
            if outcome != Outcome::Succeeded || !plan.needs_another_round() {
                return Ok(outcome);
            }
            rounds.next(&plan, &mut request.options)?;
        }
    }

    /// A stage as the rehearsal has left it.
    pub async fn snapshot(&self, stage: &StageId) -> Result<Snapshot, Diagnostics> {
        Ok(self.context.store.snapshot(stage).await?)
    }
}
