//! Runs test files, through the ordinary plan and apply.
//!
//! Each module that a file tests gets a stack of its own, with a new name. Its rows are as durable
//! as any, and its stored plans say which run made them, so whatever a crash leaves the next suite
//! can destroy. The stage keeps the caller's name, which is what `terraform.workspace` reads.

mod cleanup;
mod inspect;
mod run;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use purlin_lang::{Config, Files, TestFile, VariableInputs};
use purlin_model::event::{Event, Events, Outcome};
use purlin_model::plan::Plan;
use purlin_model::store::{PlanFiles, Snapshot};
use purlin_model::{Address, Diagnostic, Diagnostics, StageId, Value, nearest};

use crate::{Context, MockProviders, Source};

const STACK_PREFIX: &str = "_purlin-test-";

/// What a suite needs of the engine, beyond a [`Context`].
pub trait TestHost {
    type Files: Files;

    /// The caller's files, with `kept` in the place of whatever is now at their paths.
    fn files(&self, kept: PlanFiles) -> Self::Files;

    /// All that has been read through them.
    fn kept(&self, files: &Self::Files) -> PlanFiles;

    /// Takes a stage until the suite ends. False if another suite has it.
    fn reserve(&self, stage: &StageId) -> bool;

    fn report(&self, event: TestEvent) -> impl Future<Output = ()>;
}

pub struct TestRequest {
    /// Tells the caller's folder from others that share the store.
    pub folder_id: String,
    pub working_dir: String,
    pub stage: String,
    pub test_folder: String,
    /// The paths of the files to run. Empty for all.
    pub filters: Vec<String>,
    pub variables: VariableInputs,
    pub verbose: bool,
    /// Only destroy what earlier suites left.
    pub clean_up: bool,
}

/// From best to worst. A file is as bad as its worst run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum TestStatus {
    Skip,
    Pass,
    /// An assertion is false.
    Fail,
    Error,
}

pub enum TestEvent {
    Diagnostics(Diagnostics),
    /// The files that will be run, each with the names of its runs.
    Found(Vec<(String, Vec<String>)>),
    /// Comes before the file is cleaned up.
    File {
        path: String,
        status: TestStatus,
        runs: Vec<RunResult>,
    },
    Cleanup(Cleanup),
}

pub struct RunResult {
    pub name: String,
    pub status: TestStatus,
    pub diagnostics: Diagnostics,
    /// With `verbose`, the plan of a run that only plans.
    pub plan: Option<Arc<Plan>>,
    /// With `verbose`, the stage after a run that applies.
    pub state: Option<Snapshot>,
}

/// How destroying one of a test's stages went.
pub struct Cleanup {
    pub stage: StageId,
    pub file: String,
    /// The last run that applied there.
    pub run: String,
    /// An earlier suite left the stage.
    pub inherited: bool,
    pub diagnostics: Diagnostics,
    pub left: Vec<Address>,
}

pub fn is_test_stage(stage: &StageId) -> bool {
    stage.stack.starts_with(STACK_PREFIX)
}

/// A test's rows were made with its own providers and variables, and others could reach objects
/// that it never made.
pub fn refuse_test_stage(stage: &StageId) -> Result<(), Diagnostic> {
    if !is_test_stage(stage) {
        return Ok(());
    }
    let summary = format!("stacks whose names start with {STACK_PREFIX} belong to tests");
    Err(Diagnostic::error("reserved_stack", summary).with_help(
        "`purlin test` destroys what a test has left. For anything else, use another name.",
    ))
}

/// As [`validate`](crate::validate), for a configuration that was loaded for a run.
pub async fn validate_test(context: &Context, source: Source<'_>, stage: &str) -> Diagnostics {
    let context = Context {
        providers: Arc::new(MockProviders::around(context, source.config.mock_values())),
        ..context.clone()
    };
    let variables = purlin_lang::unknown_test_variables(source.config);
    (crate::validate(&context, source, stage, &variables).await).diagnostics
}

/// Runs each file and cleans up after it, or else cleans up after earlier suites.
pub async fn run_tests(context: &Context, host: &impl TestHost, request: &TestRequest) -> Outcome {
    let mut suite = Suite {
        context,
        host,
        request,
        files: PlanFiles::new(),
        told: Diagnostics::new(),
        variables: Default::default(),
    };
    let mut passed = cleanup::inherited(&suite).await;
    if !request.clean_up {
        let Some(files) = suite.find_files().await else {
            return Outcome::Failed;
        };
        for file in &files {
            passed &= suite.run_file(file).await;
        }
    }
    match passed {
        _ if context.interrupt.is_stopped() => Outcome::Interrupted,
        true => Outcome::Succeeded,
        false => Outcome::Failed,
    }
}

/// An error, or a mistyped filter would pass for a suite that succeeded.
fn unknown_file(filter: &str, tests: &[TestFile]) -> Diagnostic {
    let paths = || tests.iter().map(|test| test.path.as_str());
    let namesake = paths().find(|path| path.rsplit('/').next() == filter.rsplit('/').next());
    let help = match namesake.or_else(|| nearest(filter, paths())) {
        Some(near) => format!("Did you mean -filter={near}?"),
        None => "Give -filter the file's path from this folder.".to_owned(),
    };
    let summary = format!("there is no test file {filter:?}");
    Diagnostic::error("unknown_test_file", summary).with_help(help)
}

struct Suite<'a, H> {
    context: &'a Context,
    host: &'a H,
    request: &'a TestRequest,
    /// The configuration and the tests, as they were at the start.
    files: PlanFiles,
    /// The warnings about those, which no run need repeat.
    told: Diagnostics,
    /// Those of each stage's last apply, since its plan lacks the ephemeral ones.
    variables:
        std::cell::RefCell<BTreeMap<purlin_model::StageId, BTreeMap<String, purlin_model::Value>>>,
}

impl<H: TestHost> Suite<'_, H> {
    async fn find_files(&mut self) -> Option<Vec<TestFile>> {
        let (files, filters) = (self.host.files(PlanFiles::new()), &self.request.filters);
        let (_, mut found) = purlin_lang::load(&files);
        found.retain(|d| d.code != "no_configuration");
        let (mut tests, faults) = purlin_lang::find_tests(&files, &self.request.test_folder);
        found.extend(faults);
        let names = |filter: &String, test: &TestFile| filter.trim_start_matches("./") == test.path;
        let idle = filters
            .iter()
            .filter(|f| !tests.iter().any(|t| names(f, t)));
        found.extend(idle.map(|filter| unknown_file(filter, &tests)));
        tests.retain(|test| filters.is_empty() || filters.iter().any(|f| names(f, test)));
        (self.files, self.told) = (self.host.kept(&files), found.clone());
        self.host.report(TestEvent::Diagnostics(found)).await;
        if self.told.has_errors() {
            return None;
        }
        let outline = |test: &TestFile| {
            let runs = test.runs.iter().map(|run| run.name.clone());
            (test.path.clone(), runs.collect())
        };
        let outline = tests.iter().map(outline).collect();
        self.host.report(TestEvent::Found(outline)).await;
        Some(tests)
    }

    /// Whether all of its runs passed, and all that they made is gone.
    async fn run_file(&self, file: &TestFile) -> bool {
        let mut stages = BTreeMap::new();
        let mut outputs = BTreeMap::<String, Value>::new();
        // The latest is last.
        let mut applied: Vec<StageId> = Vec::new();
        let mut results: Vec<RunResult> = Vec::new();
        for (position, run) in file.runs.iter().enumerate() {
            let broken = results.iter().any(|r| r.status == TestStatus::Error);
            if broken || self.context.interrupt.is_stopped() {
                results.push(RunResult::new(run, TestStatus::Skip));
                continue;
            }
            let module = run.module.as_ref();
            let module = module.map(|call| call.source.trim_end_matches('/'));
            let stage = &*stages.entry(module).or_insert_with(|| self.new_stage());
            let ran = run::perform(self, file, position, stage, &outputs).await;
            if ran.applied {
                applied.retain(|other| other != stage);
                applied.push(stage.clone());
            }
            outputs.extend(ran.outputs.map(|values| (run.name.clone(), values)));
            results.push(ran.result);
        }
        let worst = results.iter().map(|result| result.status).max();
        let status = worst.unwrap_or(TestStatus::Pass);
        let (path, runs) = (file.path.clone(), results);
        (self.host.report(TestEvent::File { path, status, runs })).await;
        let mut passed = status <= TestStatus::Pass;
        for stage in applied.iter().rev() {
            passed &= cleanup::own(self, stage).await;
        }
        passed
    }

    fn new_stage(&self) -> StageId {
        let stack = format!("{STACK_PREFIX}{}", self.context.random.uuid().simple());
        let stage = StageId::new(stack, &self.request.stage);
        self.host.reserve(&stage);
        stage
    }

    /// A context with the configuration's mocks, whose diagnostics go to the log.
    fn context_for(&self, config: &Config) -> (Context, Arc<Log>) {
        let log = Arc::new(Log::default());
        let context = Context {
            providers: Arc::new(MockProviders::around(self.context, config.mock_values())),
            events: log.clone(),
            ..self.context.clone()
        };
        (context, log)
    }
}

impl RunResult {
    fn new(run: &purlin_lang::TestRun, status: TestStatus) -> Self {
        Self {
            name: run.name.clone(),
            status,
            diagnostics: Diagnostics::new(),
            plan: None,
            state: None,
        }
    }
}

/// Keeps what went wrong, and drops the progress.
#[derive(Default)]
struct Log(Mutex<Diagnostics>);

impl Log {
    fn take(&self) -> Diagnostics {
        std::mem::take(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl Events for Log {
    fn emit(&self, event: Event) {
        let found = match event {
            Event::Diagnostic(found) => found,
            Event::Question(question) => {
                let summary = format!("nobody can tell whether {} was created", question.address);
                Diagnostic::error("unknown_outcome", summary)
                    .with_help("Look for its object, and delete it if it exists.")
            }
            _ => return,
        };
        (self.0.lock().unwrap_or_else(PoisonError::into_inner)).push(found);
    }
}
