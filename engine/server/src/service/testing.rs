//! Test, and what Validate and Describe say of test files.

use std::collections::BTreeSet;
use std::sync::Mutex;

use purlin_core::{Context, Limits, Source, TestEvent, TestHost, TestRequest};
use purlin_lang::{Config, Files, TestCase, TestRun, VariableArgument};
use purlin_model::event::Outcome;
use purlin_model::store::PlanFiles;
use purlin_model::{Diagnostics, StageId};
use purlin_proto::v1 as pb;

use super::configuration::Configuration;
use super::runs::Run;
use crate::caller::Caller;
use crate::files::DiskFiles;
use crate::locked;
use crate::wire;
use crate::wire::request::{self, Scope};

/// The stages that running suites are using.
#[derive(Default)]
pub struct TestStages(Mutex<BTreeSet<StageId>>);

struct Host<'a> {
    run: &'a Run,
    caller: &'a Caller,
    reserved: Mutex<Vec<StageId>>,
}

/// `scope` and `variables` were taken out of the request.
pub async fn test(
    run: &Run,
    scope: Scope,
    variables: Vec<VariableArgument>,
    request: pb::TestRequest,
) -> Result<Outcome, Diagnostics> {
    let state = run.engine.state()?;
    Configuration::from_disk(&scope.caller).require_local()?;
    let context = run.context(state.store.clone(), &scope.caller, Limits::default());
    let request = TestRequest {
        folder_id: state.stacks.folder_id(&scope.caller.folder)?,
        working_dir: scope.caller.folder.to_string_lossy().into_owned(),
        stage: scope.stage,
        test_folder: folder(&request.test_directory).to_owned(),
        filters: request.filters,
        variables: request::inputs(variables, &scope.caller)?,
        verbose: request.verbose,
        clean_up: request.clean_up,
    };
    let host = Host {
        run,
        caller: &scope.caller,
        reserved: Mutex::default(),
    };
    Ok(purlin_core::run_tests(&context, &host, &request).await)
}

fn folder(given: &str) -> &str {
    match given {
        "" => purlin_lang::DEFAULT_TEST_FOLDER,
        given => given,
    }
}

impl TestHost for Host<'_> {
    type Files = DiskFiles;

    fn files(&self, kept: PlanFiles) -> DiskFiles {
        DiskFiles::new(self.caller, kept)
    }

    fn kept(&self, files: &DiskFiles) -> PlanFiles {
        files.kept()
    }

    fn reserve(&self, stage: &StageId) -> bool {
        let is_free = locked(&self.run.engine.test_stages.0).insert(stage.clone());
        locked(&self.reserved).extend(is_free.then(|| stage.clone()));
        is_free
    }

    async fn report(&self, event: TestEvent) {
        let events = wire::test::events(event);
        self.run.outbox.push_all(events.into_iter()).await;
    }
}

impl Drop for Host<'_> {
    fn drop(&mut self) {
        let mut in_use = locked(&self.run.engine.test_stages.0);
        for stage in locked(&self.reserved).iter() {
            in_use.remove(stage);
        }
    }
}

/// The faults of the test files, and each module that one of their runs tests in place of the root.
pub fn modules_under_test(
    files: &dyn Files,
    tests: Option<&pb::TestFiles>,
) -> (Vec<Config>, Diagnostics) {
    let Some(tests) = tests else {
        return Default::default();
    };
    let (found, mut diagnostics) = purlin_lang::find_tests(files, folder(&tests.directory));
    let mut modules = Vec::new();
    let has_module = |(_, run): &(usize, &TestRun)| run.module.is_some();
    for file in &found {
        for (run, _) in file.runs.iter().enumerate().filter(has_module) {
            let case = TestCase {
                file: &file.path,
                run,
                cleaning_up: false,
            };
            let (config, faults) = purlin_lang::load_test(files, case, None);
            modules.push(config);
            diagnostics.extend(faults);
        }
    }
    (modules, diagnostics.distinct())
}

/// Checks the test files, and those modules against their providers' schemas.
pub async fn validate(
    context: &Context,
    root: Source<'_>,
    stage: &str,
    tests: Option<&pb::TestFiles>,
) -> Diagnostics {
    let (modules, mut diagnostics) = modules_under_test(root.files, tests);
    for config in &modules {
        let source = Source { config, ..root };
        diagnostics.extend(purlin_core::validate_test(context, source, stage).await);
    }
    diagnostics.distinct()
}
