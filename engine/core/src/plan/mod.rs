//! Planning: a pipeline of stages, each of which returns a value. It writes no row, and calls
//! providers only to look.

mod answers;
mod blocking;
mod claims;
mod consent;
mod cycle;
mod decide;
mod deferral;
mod destinations;
mod differences;
mod edit;
mod ephemeral;
mod facts;
mod footprint;
mod guards;
mod heirs;
mod hooks;
mod imports;
mod invocation;
mod invoke;
mod linking;
mod moves;
mod observe;
mod ordering;
mod outline;
mod outputs;
mod pattern;
mod pending;
mod planner;
mod prior;
mod problems;
mod questions;
mod readiness;
mod reading;
mod refresh;
mod removals;
mod repair;
mod resource;
mod restoration;
mod rollback;
mod routes;
mod selection;
mod sources;
mod state_import;
mod survey;
mod triggers;
mod unfinished;
mod walk;

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::join;
use purlin_model::event::{Event, Outcome, Phase};
use purlin_model::plan::{Goal, Plan};
use purlin_model::row::Row;
use purlin_model::store::Snapshot;
use purlin_model::{Address, Diagnostics, KnownValue, Value};
use tracing::Instrument;

pub use self::edit::{not_in_state, plan_edit};
use self::moves::Renames;
pub(crate) use self::observe::{Sighting, refresh as refresh_object};
use self::outline::Outline;
use self::outputs::output_changes;
use self::planner::Planner;
use self::reading::{Reading, Retelling};
use self::restoration::Restoration;
use self::selection::Selection;
pub use self::state_import::{ImportRequest, plan_import};
pub use self::survey::survey;
use self::walk::Walked;
use crate::session::Session;
use crate::{Context, PlanOptions, PlanRequest, Refresh, Source, holders, validate};

type Rows = BTreeMap<Address, Row>;

/// A finished plan, and whether `prevent_destroy` lets it be. Rules have yet to judge it.
pub enum Proposal {
    Allowed(Plan),
    /// The plan is only to be shown, never stored.
    Denied(Plan, Diagnostics),
}

impl Proposal {
    pub(crate) fn allowed(self) -> Result<Plan, Diagnostics> {
        match self {
            Self::Allowed(plan) => Ok(plan),
            Self::Denied(_, denials) => Err(denials),
        }
    }
}

/// As [`propose`], for a caller that has no use for a denied plan.
pub(crate) async fn plan(
    context: &Context,
    source: Source<'_>,
    request: PlanRequest,
) -> Result<Plan, Diagnostics> {
    propose(context, source, request).await?.allowed()
}

/// Works out what would bring a stage to its goal. Warnings are reported as events.
pub async fn propose(
    context: &Context,
    source: Source<'_>,
    request: PlanRequest,
) -> Result<Proposal, Diagnostics> {
    propose_then(context, source, request, |_| ()).await.0
}

/// As [`propose`], and lets `look` see the values as planning left them, even if it failed.
pub(crate) async fn propose_then<T>(
    context: &Context,
    source: Source<'_>,
    request: PlanRequest,
    look: impl FnOnce(&Session<'_>) -> T,
) -> (Result<Proposal, Diagnostics>, T) {
    let conclude = async |planner: &Planner<'_>, walked, start| {
        complete(planner, &request, walked, start).await
    };
    walk_then(context, source, &request, None, conclude, look).await
}

/// Visits the declared resources, and lets `conclude` make something of that.
async fn walk_then<R, T>(
    context: &Context,
    source: Source<'_>,
    request: &PlanRequest,
    survey: Option<&survey::Findings>,
    conclude: impl AsyncFn(&Planner<'_>, Walked, Start) -> Result<R, Diagnostics>,
    look: impl FnOnce(&Session<'_>) -> T,
) -> (Result<R, Diagnostics>, T) {
    let stage = &request.stage;
    let mut surroundings = source.surroundings(stage);
    surroundings.planned_at = Some(context.clock.now());
    let functions = crate::provider_functions(context.providers.clone());
    let mut outline = Outline::new(source, &request.variables, &surroundings, functions.clone());
    let kind = survey.map_or("plan", |_| "drift");
    let meter = crate::telemetry::RunMeter::start(kind, stage, &*context.clock);
    let mut reading = Reading::at_first(&request.options);
    let (context, retelling) = Retelling::around(context);
    loop {
        retelling.next_walk();
        let session = Session::new(&context, source, stage, &request.variables, &surroundings);
        let session = session.with_functions(functions.clone());
        let pass = session.holding_leases(run_stages(
            &session,
            &outline,
            &request.options,
            &reading,
            survey,
            &conclude,
        ));
        let pass = pass.instrument(meter.span.clone()).await;
        let conclusion = match pass {
            Ok(Pass::Finished(conclusion)) => Ok(conclusion),
            Ok(Pass::Misled(undeclared)) => {
                session.disconnect().await;
                outline.ruled_out.extend(undeclared);
                continue;
            }
            Ok(Pass::Unread(wider)) => {
                session.disconnect().await;
                reading = wider;
                continue;
            }
            Err(errors) => Err(errors.distinct()),
        };
        let seen = look(&session);
        session.disconnect().await;
        meter.end(match (&conclusion, context.interrupt.is_stopped()) {
            (Ok(_), _) => Outcome::Succeeded,
            (Err(_), true) => Outcome::Interrupted,
            (Err(_), false) => Outcome::Failed,
        });
        return (conclusion, seen);
    }
}

/// What the stage held before the walk, apart from its rows.
struct Start {
    outputs: BTreeMap<String, KnownValue>,
    relocations: BTreeMap<Address, Option<Row>>,
}

enum Pass<R> {
    Finished(R),
    /// Rows were moved to these addresses, which turned out not to be declared.
    Misled(Vec<Address>),
    /// More objects must be read than were.
    Unread(Reading),
}

async fn run_stages<'a, R>(
    session: &'a Session<'a>,
    outline: &Outline<'_>,
    options: &'a PlanOptions,
    reading: &Reading,
    survey: Option<&'a survey::Findings>,
    conclude: &impl AsyncFn(&Planner<'_>, Walked, Start) -> Result<R, Diagnostics>,
) -> Result<Pass<R>, Diagnostics> {
    refresh::refuse_other_orders(options)?;
    readiness::refuse_unloaded_module(session)?;
    invoke::check_request(session, options)?;
    session.load_secrets(None).await?;
    // The store reads on a thread of its own.
    let stored = session.context.store.snapshot(session.stage);
    let (stored, (blocks, mut diagnostics)) = join(stored, validate::checked_blocks(session)).await;
    // An output that is not evaluated has nothing to guard.
    diagnostics.retain(|d| options.evaluates_outputs() || d.code != "precondition_failed");
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    session.report(diagnostics);

    session.emit(Event::Phase(Phase::LoadingState));
    let Snapshot { rows, outputs } = stored?;
    let versions = rows.iter().map(|(a, r)| (a.clone(), r.version)).collect();
    let mut rows: Rows = rows.into_iter().map(|(a, r)| (a, r.row)).collect();

    session.emit(Event::Phase(Phase::ComputingPlan));
    readiness::refuse_empty_configuration(session, options, &rows)?;
    readiness::note_new_stage(session, options, &rows).await?;
    imports::refuse_linked(options, &rows)?;
    sources::refuse_changed(session, &rows)?;
    readiness::require_providers(session, &rows).await?;
    let restoration = Restoration::of(session, options, &rows).await?;
    let selection = Selection::resolve(session, &blocks, outline, &rows, &restoration, options)?;
    // A destroy follows renames too, or it would look for a row's protection in the wrong block.
    let renames = match options.evaluates_outputs() || options.goal == Goal::Destroy {
        true => {
            let back = rollback::way_back(session, options, outline, &rows).await?;
            let renames = Renames::resolve_after(session.config, &blocks, outline, &rows, &back);
            selection.admit(renames?)?
        }
        false => Renames::default(),
    };
    let relocations = renames.relocate(&mut rows);
    if !relocations.is_empty() {
        sources::refuse_changed(session, &rows)?;
    }
    if !options.converges() {
        // No walk is going to publish them.
        (rows.iter()).for_each(|(address, row)| session.directory.record(address, &row.value()));
    }
    let restoration = restoration.renamed(session.config, &blocks, outline, &rows)?;
    let still_marked = destinations::still_marked(&rows, outline);
    let create_first = ordering::create_first_blocks(&blocks, &rows);
    readiness::require_credentials(session, &blocks, options, &selection, &renames, &rows).await?;
    let identified = match options.converges() {
        true => unfinished::identify(session, &blocks, outline, &mut rows).await?,
        false => BTreeSet::new(),
    };
    session.note_sensitive(&rows);
    let planner = Planner {
        session,
        blocks: &blocks,
        options,
        reading,
        survey,
        selection,
        restoration,
        renames,
        rows: &rows,
        index: rows.iter().collect(),
        identified,
        versions,
        on_record: holders::objects_on_record(&rows),
        still_marked,
        create_first,
        imports: Default::default(),
        changes: Default::default(),
        found: Cell::new(0),
    };

    let walked = walk::declared(&planner).await?;
    let dead_ends = planner.renames.dead_ends(&walked);
    if !dead_ends.is_empty() {
        return Ok(Pass::Misled(dead_ends));
    }
    if let Some(wider) = reading.widened(&planner, &walked.entries) {
        return Ok(Pass::Unread(wider));
    }
    let start = Start {
        outputs,
        relocations,
    };
    conclude(&planner, walked, start).await.map(Pass::Finished)
}

/// The stages that follow the walk.
async fn complete(
    planner: &Planner<'_>,
    request: &PlanRequest,
    mut walked: Walked,
    Start {
        outputs,
        mut relocations,
    }: Start,
) -> Result<Proposal, Diagnostics> {
    let Planner {
        session, options, ..
    } = *planner;
    let undeclared = match options.goal {
        Goal::Repair => repair::entries(planner).await?,
        Goal::Refresh => refresh::entries(planner, &walked).await?,
        Goal::Edit(_) => Vec::new(),
        Goal::Invoke => invoke::require_entry(planner, &walked.entries).map(|()| Vec::new())?,
        Goal::Converge | Goal::Rollback | Goal::Destroy => {
            removals::entries(planner, &walked).await?
        }
    };
    let mut entries = std::mem::take(&mut walked.entries);
    entries.extend(undeclared);
    entries.retain(|entry| !options.link_only || options.answers.contains_key(&entry.address));
    entries.sort_by(|a, b| a.address.cmp(&b.address));
    if options.goal == Goal::Refresh {
        refresh::record(&mut entries, &mut relocations);
    }

    let entries = heirs::assign(planner, entries).await?;
    let entries = claims::honour(planner, &walked, entries).await?;
    // Before any removal is put off, since its dependents may not be.
    consent::require(planner, &entries).await?;
    let entries = deferral::hold_back_removals(planner, &walked.deferred, entries);
    let entries = questions::ask_about_orphans(planner, entries).await?;
    // Before, so that no early delete spreads from what will not happen, and after, since an early
    // delete cannot wait.
    let entries = blocking::spread(planner, &walked, entries);
    let entries = ordering::spread_delete_first(planner, entries);
    let entries = hooks::attach(planner, entries).await?;
    let entries = blocking::spread(planner, &walked, entries);
    let (entries, denials) = guards::enforce(planner, &walked.deferred, entries)?;
    let entries = facts::note(planner, entries).await;

    // Nothing waits to forget an object that is gone, not even the dependents that this holds back.
    let given_up = entries.iter().filter(|e| questions::gives_up(e));
    relocations.extend(given_up.map(|entry| (entry.address.clone(), None)));
    let complete = planner.selection.is_everything()
        && walked.deferred.is_empty()
        && !entries
            .iter()
            .any(|e| e.is_held() || questions::gives_up(e));
    let prior = (options.describable).then(|| prior::of(planner, &entries, &outputs));
    if options.evaluates_outputs() && !options.link_only {
        session.report(session.evaluation.failed_checks());
    }
    let outputs = match options.goal {
        _ if !complete => BTreeMap::new(),
        Goal::Repair | Goal::Invoke | Goal::Edit(_) => BTreeMap::new(),
        Goal::Refresh => refresh::known(output_changes(outputs, session.evaluation.outputs()?)),
        Goal::Destroy => output_changes(outputs, BTreeMap::new()),
        Goal::Converge | Goal::Rollback => output_changes(outputs, session.evaluation.outputs()?),
    };
    let context = session.context;
    let planned_at = (session.evaluation.planned_at()).expect("planning starts by noting the time");
    let plan = Plan {
        variables: lasting(&request.variables),
        secrets: session.secrets().versions(),
        checks: match options.describable && options.evaluates_outputs() {
            true => session.evaluation.verdicts(),
            false => Vec::new(),
        },
        footprint: footprint::of(planner, &entries, &relocations, &outputs),
        refreshed: options.refresh != Refresh::None,
        relinks: planner.restoration.relinks.clone(),
        ended_links: planner.restoration.ended_by(&entries),
        relocations,
        moves: (planner
            .renames
            .pending()
            .map(|(from, to)| (to.clone(), from.clone())))
        .collect(),
        entries,
        outputs,
        deferred: walked.deferred,
        complete,
        prior,
        ..context.new_plan(session.stage, options.goal, planned_at)
    };
    Ok(match denials.has_errors() {
        true => Proposal::Denied(plan, denials),
        false => Proposal::Allowed(plan),
    })
}

fn lasting(variables: &BTreeMap<String, Value>) -> BTreeMap<String, Value> {
    let mut variables = variables.clone();
    variables.retain(|_, value| !value.deep_marks().ephemeral);
    variables
}
