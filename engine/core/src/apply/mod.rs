//! Applying: carries out a plan's decisions, filling in its unknowns.
//!
//! Before any call that can change an object, its row durably says so. Before any dependent goes
//! ahead, the result is durable too. A run can therefore die at any moment, and the next plan
//! takes up whatever it left.

mod admission;
mod conditions;
mod contest;
mod create;
mod cycle;
mod destroy;
mod expectation;
mod fresh;
mod hooks;
mod invocation;
mod ledger;
mod obstacles;
mod outputs;
mod provisioners;
mod repair;
mod report;
mod steps;
mod values;
mod write;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use futures_util::future::join;
use purlin_model::event::Outcome;
use purlin_model::object::Identity;
use purlin_model::plan::{Entry, Goal, Plan, Question};
use purlin_model::store::{self, Snapshot};
use purlin_model::{Address, Diagnostic, Diagnostics, ResourceAddress, Value};
use tracing::Instrument;

pub(crate) use self::admission::{check_fresh, check_release};
use self::contest::Contests;
use self::ledger::Ledger;
use self::report::{Hold, Tally};
use crate::blocks::Blocks;
use crate::policy::Gate;
use crate::session::{Fallible, Fault, Session, name_some};
use crate::{Context, Source, holders};

/// Applies a stored plan, at most once. Errors and questions are reported as events.
///
/// `variables` are the plan's, and the ephemeral ones that it lacks.
pub async fn apply(
    context: &Context,
    source: Source<'_>,
    plan: &Plan,
    variables: &BTreeMap<String, Value>,
) -> Outcome {
    apply_then(context, source, plan, variables, async |_| ())
        .await
        .0
}

/// As [`apply`], and lets `look` see the values as the run left them, even if it failed.
pub(crate) async fn apply_then<T>(
    context: &Context,
    source: Source<'_>,
    plan: &Plan,
    variables: &BTreeMap<String, Value>,
    look: impl AsyncFnOnce(&Session<'_>) -> T,
) -> (Outcome, T) {
    let stage = &plan.stage;
    let mut surroundings = source.surroundings(stage);
    surroundings.planned_at = Some(plan.created_at);
    surroundings.applying = Some(purlin_lang::Applying {
        started_at: context.clock.now(),
        seed: context.random.uuid(),
    });
    let session = Session::new(context, source, stage, variables, &surroundings);
    let meter = crate::telemetry::RunMeter::start("apply", stage, &*context.clock);
    let run = async { (admit_and_run(&session, plan).await, look(&session).await) };
    let (outcome, seen) = session
        .holding_leases(run)
        .instrument(meter.span.clone())
        .await;
    session.disconnect().await;
    context.store.release(context.run_id).await;
    let outcome = outcome.unwrap_or_else(|fault| {
        let outcome = match fault {
            Fault::Failed(_) => Outcome::Failed,
            Fault::Interrupted => Outcome::Interrupted,
        };
        session.report(Diagnostics::from(fault).distinct());
        outcome
    });
    meter.end(outcome);
    (outcome, seen)
}

async fn admit_and_run<'a>(session: &'a Session<'a>, plan: &'a Plan) -> Fallible<Outcome> {
    let context = session.context;
    admission::check_release(context.release, plan)?;
    admission::refuse_retired(context, plan).await?;
    let mut gate = Gate::new(context, plan);
    if !gate.wait().await? {
        return Ok(Outcome::Held);
    }
    let record = store::Run {
        id: context.run_id,
        stage: plan.stage.clone(),
        plan: plan.id,
        goal: plan.goal,
        actor: context.actor.id.clone(),
        started_at: context.clock.now(),
    };
    admission::claim(context, &record, plan).await?;
    let load = async {
        session.load_secrets(Some(&plan.secrets)).await?;
        admission::check_secrets(session, plan)?;
        let (blocks, errors) = Blocks::load(session).await;
        Fallible::Ok(errors.into_result().map(|()| blocks)?)
    };
    // The store reads on a thread of its own.
    let (snapshot, blocks) = join(context.store.snapshot(&plan.stage), load).await;
    let snapshot = snapshot?;
    admission::check_fresh(plan, &snapshot)?;
    let blocks = blocks?;
    let run = Run::new(session, &blocks, plan, snapshot);
    admission::check_providers(&run).await?;
    // The stage may have been handed over while this waited for approval or for its rows.
    admission::refuse_retired(context, plan).await?;

    if !gate.begin(&record).await? {
        return Ok(Outcome::Held);
    }
    if let Err(fault) = run.execute().await {
        run.tally.borrow_mut().fault(fault);
    }
    let outcome = run.conclude();
    let now = context.clock.now();
    match context.store.end_run(record.id, outcome, now).await {
        // A store that has failed says so once.
        Err(error) if !run.ledger.is_broken() => Err(error.into()),
        _ => Ok(outcome),
    }
}

/// One apply in progress.
struct Run<'a> {
    session: &'a Session<'a>,
    blocks: &'a Blocks<'a>,
    plan: &'a Plan,
    /// The plan's, by block.
    entries: HashMap<&'a ResourceAddress, &'a [Entry]>,
    ledger: Ledger<'a>,
    tally: RefCell<Tally>,
    /// The names of the outputs that the stage had when the run began.
    stored_outputs: Vec<String>,
    /// The objects that the stage had when the run began, and their addresses.
    on_record: BTreeMap<Identity, Vec<Address>>,
    contests: Contests,
    /// Replacements whose place has been found free.
    cleared: RefCell<BTreeSet<Address>>,
    /// The entries that were known not to happen before any step began. Each has been reported.
    obstacles: RefCell<BTreeMap<Address, Hold>>,
    /// The objects that have changed since the plan, within its terms, with any inputs that they
    /// were seen to have.
    changed_since: RefCell<BTreeMap<Address, Option<Value>>>,
}

/// Why a step did not finish.
enum Halt {
    Fault(Fault),
    Asked(Question),
    /// An old object is still on its way out.
    Deferred,
}

type Step<T = ()> = Result<T, Halt>;

impl<T: Into<Fault>> From<T> for Halt {
    fn from(fault: T) -> Self {
        Self::Fault(fault.into())
    }
}

impl<'a> Run<'a> {
    fn new(
        session: &'a Session<'a>,
        blocks: &'a Blocks<'a>,
        plan: &'a Plan,
        stored: Snapshot,
    ) -> Self {
        let stored_outputs = stored.outputs.keys().cloned().collect();
        let ledger = Ledger::new(session.context, plan, stored);
        ledger.inspect(|rows| session.note_sensitive(rows));
        let by_block = (plan.entries).chunk_by(|a, b| a.address.resource == b.address.resource);
        Self {
            entries: (by_block.map(|all| (&all[0].address.resource, all))).collect(),
            on_record: ledger.inspect(|rows| holders::objects_on_record(rows)),
            session,
            blocks,
            plan,
            ledger,
            stored_outputs,
            tally: RefCell::default(),
            contests: Contests::default(),
            cleared: RefCell::default(),
            obstacles: RefCell::default(),
            changed_since: RefCell::default(),
        }
    }

    async fn execute(&self) -> Fallible<()> {
        if self.plan.goal.only_records() {
            return self.ledger.relocate(self.planned_outputs()).await;
        }
        self.ledger.relocate(BTreeMap::new()).await?;
        self.report_obstacles();
        expectation::check(self).await;
        self.taint_triggered().await?;
        match self.plan.goal {
            Goal::Repair => repair::run(self).await,
            _ => steps::run(self).await,
        }
        if !self.tally.borrow().is_clean() {
            return Ok(());
        }
        if self.plan.goal == Goal::Destroy && self.plan.complete {
            self.check_nothing_remains().await?;
        }
        self.verify_at_end().await?;
        self.warn_of_stale_outputs();
        self.save_outputs().await
    }

    async fn check_nothing_remains(&self) -> Fallible<()> {
        let left = self
            .session
            .context
            .store
            .snapshot(&self.plan.stage)
            .await?
            .rows;
        if left.is_empty() {
            return Ok(());
        }
        let summary = format!(
            "rows appeared during the destroy: {}",
            name_some(left.keys())
        );
        let error = Diagnostic::error("destroy_incomplete", summary)
            .with_help("They were left alone. Run destroy again to remove them.");
        Err(error.into())
    }
}
