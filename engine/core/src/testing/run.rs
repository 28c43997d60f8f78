//! One `run` block: its variables, its plan, its apply and its verdict.

use std::collections::BTreeMap;
use std::sync::Arc;

use purlin_lang::{Applying, Config, Surroundings, TestCase, TestFile, TestInputs, TestRun};
use purlin_model::event::Outcome;
use purlin_model::plan::{Goal, Plan};
use purlin_model::{Diagnostic, Diagnostics, StageId, Value};

use super::cleanup::Maker;
use super::inspect::{self, Findings};
use super::{Log, RunResult, Suite, TestHost, TestStatus};
use crate::rounds::Rounds;
use crate::{Context, PlanOptions, PlanRequest, Source, apply, plan};

pub(super) struct Ran {
    pub result: RunResult,
    /// An object of its module's outputs, if it got so far.
    pub outputs: Option<Value>,
    /// The stage may have changed.
    pub applied: bool,
}

pub(super) async fn perform<H: TestHost>(
    suite: &Suite<'_, H>,
    file: &TestFile,
    position: usize,
    stage: &StageId,
    earlier: &BTreeMap<String, Value>,
) -> Ran {
    let run = &file.runs[position];
    let files = suite.host.files(suite.files.clone());
    let case = TestCase {
        file: &file.path,
        run: position,
        cleaning_up: false,
    };
    let (config, variables, found) = load(suite, &files, case, earlier);
    let (context, log) = suite.context_for(&config);
    let mut attempt = Attempt {
        suite,
        context,
        log,
        files: &files,
        config: &config,
        request: PlanRequest {
            stage: stage.clone(),
            variables,
            options: options(run),
        },
        ran: Ran {
            result: RunResult::new(run, TestStatus::Pass),
            outputs: None,
            applied: false,
        },
        found,
    };
    let findings = match run.plans_only {
        true => attempt.plan().await,
        false => attempt.apply(&Maker::of(suite, case, run)).await,
    };
    attempt.conclude(findings)
}

pub(super) fn load(
    suite: &Suite<'_, impl TestHost>,
    files: &dyn purlin_lang::Files,
    case: TestCase<'_>,
    runs: &BTreeMap<String, Value>,
) -> (Config, BTreeMap<String, Value>, Diagnostics) {
    let (mut config, mut found) = purlin_lang::load_test(files, case, None);
    if found.has_errors() {
        return (config, BTreeMap::new(), found);
    }
    let (request, now) = (suite.request, suite.context.clock.now());
    let inputs = TestInputs {
        given: &request.variables,
        folder: &request.test_folder,
        runs,
        surroundings: &Surroundings {
            stage: request.stage.clone(),
            working_dir: request.working_dir.clone(),
            planned_at: Some(now),
            applying: Some(Applying {
                started_at: now,
                seed: suite.context.random.uuid(),
            }),
        },
    };
    let (variables, faults) = purlin_lang::resolve_test_variables(&config, files, inputs);
    if config.awaits_variables() {
        (config, found) = purlin_lang::load_test(files, case, Some(&variables));
    }
    found.extend(faults);
    (config, variables, found)
}

fn options(run: &TestRun) -> PlanOptions {
    PlanOptions {
        goal: match run.refresh_only {
            true => Goal::Refresh,
            false => Goal::Converge,
        },
        refresh: match run.skip_refresh {
            true => crate::Refresh::None,
            false => crate::Refresh::All,
        },
        targets: run.targets.clone(),
        replace: run.replace.clone(),
        ..PlanOptions::default()
    }
}

struct Attempt<'a, H: TestHost> {
    suite: &'a Suite<'a, H>,
    context: Context,
    log: Arc<Log>,
    files: &'a H::Files,
    config: &'a Config,
    request: PlanRequest,
    ran: Ran,
    found: Diagnostics,
}

impl<'a, H: TestHost> Attempt<'a, H> {
    fn source(&self) -> Source<'a> {
        Source {
            config: self.config,
            files: self.files,
            working_dir: &self.suite.request.working_dir,
        }
    }

    /// Goes on past an expected failure, since others may be expected too.
    async fn plan(&mut self) -> Option<Findings> {
        if (self.found.iter()).any(|d| d.is_error() && !self.config.expects(d)) {
            return None;
        }
        let has_invalid_variable = self.found.has_errors();
        let (proposal, findings) = plan::propose_then(
            &self.context,
            self.source(),
            self.request.clone(),
            inspect::look,
        )
        .await;
        self.found.extend(self.log.take());
        match proposal.and_then(plan::Proposal::allowed) {
            Ok(plan) => {
                self.found.extend(plan.problems().cloned());
                self.ran.result.plan = self.suite.request.verbose.then(|| Arc::new(plan));
            }
            Err(mut errors) => {
                // An invalid variable is left unknown.
                errors.retain(|d| !has_invalid_variable || d.code != "unknown_value");
                self.found.extend(errors);
            }
        }
        Some(findings)
    }

    /// Applies round after round, until nothing is deferred.
    async fn apply(&mut self, maker: &Maker) -> Option<Findings> {
        let mut rounds = Rounds::default();
        loop {
            let plan = self.plan_to_apply(maker).await?;
            self.ran.applied = true;
            let variables = &self.request.variables;
            (self.suite.variables.borrow_mut()).insert(plan.stage.clone(), variables.clone());
            let look = async |session: &crate::session::Session<'_>| {
                inspect::publish_all(session, &plan).await;
                inspect::look(session)
            };
            let (outcome, findings) =
                apply::apply_then(&self.context, self.source(), &plan, variables, look).await;
            self.found.extend(self.log.take());
            if outcome != Outcome::Succeeded || !plan.needs_another_round() {
                if self.suite.request.verbose {
                    self.ran.result.state = self.context.store.snapshot(&plan.stage).await.ok();
                }
                return Some(findings).filter(|_| outcome != Outcome::Interrupted);
            }
            if let Err(stuck) = rounds.next(&plan, &mut self.request.options) {
                self.found.push(stuck);
                return None;
            }
        }
    }

    async fn plan_to_apply(&mut self, maker: &Maker) -> Option<Arc<Plan>> {
        let planned = match self.found.has_errors() {
            true => Err(Diagnostics::new()),
            false => plan::plan(&self.context, self.source(), self.request.clone()).await,
        };
        let planned = planned.and_then(|plan| {
            let problems = Diagnostics::from_iter(plan.problems().cloned());
            problems.into_result().map(|()| plan)
        });
        // Checks are judged once, after the apply.
        let is_final =
            |d: &Diagnostic| d.code != "check_failed" && !self.config.is_from_check_data(d);
        self.found
            .extend(self.log.take().into_iter().filter(is_final));
        let plan = planned.map_err(|errors| self.found.extend(errors));
        for early in self.found.iter_mut().filter(|d| self.config.expects(d)) {
            early.help = "This failure is expected, but it comes while planning, so nothing can \
                be applied. Set command = plan."
                .to_owned();
        }
        let (proposal, rules) = (plan::Proposal::Allowed(plan.ok()?), self.config.policies());
        let files = maker.noted_in(self.suite.host.kept(self.files));
        let submitted = crate::submit(&self.context, proposal, files, rules).await;
        let stored = submitted.and_then(crate::Submission::stored);
        Some(
            stored
                .map_err(|errors| self.found.extend(errors))
                .ok()?
                .plan,
        )
    }

    fn conclude(self, findings: Option<Findings>) -> Ran {
        let Self {
            mut ran, mut found, ..
        } = self;
        found.retain(|d| d.code != "interrupted" && !self.suite.told.contains(d));
        let stopped = self.context.interrupt.is_stopped();
        let findings = findings.filter(|_| !stopped);
        ran.result.status = match findings {
            None if found.has_errors() || !stopped => TestStatus::Error,
            None => TestStatus::Skip,
            Some(findings) => {
                // These come first, so that they outlast the same faults as warnings.
                let all = findings.failed_conditions.into_iter().chain(found);
                found =
                    (self.config).without_expected_failures(Diagnostics::from_iter(all).distinct());
                ran.outputs = Some(findings.outputs);
                let judged = match found.has_errors() {
                    true => Default::default(),
                    false => findings.assertions,
                };
                found.extend(judged.errors);
                let status = match (found.has_errors(), judged.failed.is_empty()) {
                    (true, _) => TestStatus::Error,
                    (false, false) => TestStatus::Fail,
                    (false, true) => TestStatus::Pass,
                };
                found.extend(judged.failed);
                status
            }
        };
        ran.result.diagnostics = found.distinct();
        ran
    }
}
