//! A suite's results, for clients.

use purlin_core::{Cleanup, RunResult, TestEvent, TestStatus};
use purlin_model::Diagnostics;
use purlin_model::store::Snapshot;
use purlin_proto::v1::event::Event as Sent;
use purlin_proto::v1::{self as pb, test_event::Event as Test};

use super::value::{self, Sensitive};
use super::{diagnostic, plan, state};

pub fn events(event: TestEvent) -> Vec<Sent> {
    match event {
        TestEvent::Diagnostics(found) => diagnostics(&found).collect(),
        TestEvent::Found(files) => {
            let file = |(path, runs)| pb::test_event::found::File { path, runs };
            let files = files.into_iter().map(file).collect();
            vec![test(Test::Found(pb::test_event::Found { files }))]
        }
        TestEvent::File { path, status, runs } => {
            let file = test(Test::File(result(&path, String::new(), status)));
            let runs = runs.into_iter().flat_map(|each| run(&path, each));
            [file].into_iter().chain(runs).collect()
        }
        TestEvent::Cleanup(done) => vec![test(Test::Cleanup(cleanup(done)))],
    }
}

fn test(event: Test) -> Sent {
    Sent::Test(pb::TestEvent { event: Some(event) })
}

fn diagnostics(found: &Diagnostics) -> impl Iterator<Item = Sent> {
    found.iter().map(diagnostic::encode).map(Sent::Diagnostic)
}

fn result(file: &str, run: String, status: TestStatus) -> pb::test_event::Result {
    let status = match status {
        TestStatus::Skip => pb::TestStatus::Skip,
        TestStatus::Pass => pb::TestStatus::Pass,
        TestStatus::Fail => pb::TestStatus::Fail,
        TestStatus::Error => pb::TestStatus::Error,
    };
    pb::test_event::Result {
        file: file.to_owned(),
        run,
        status: status.into(),
    }
}

fn run(file: &str, run: RunResult) -> Vec<Sent> {
    let mut events = vec![test(Test::Run(result(file, run.name, run.status)))];
    events.extend(run.plan.iter().flat_map(|made| plan::unstored_events(made)));
    events.extend(run.state.map(|stage| test(Test::State(snapshot(stage)))));
    events.extend(diagnostics(&run.diagnostics));
    events
}

fn snapshot(Snapshot { rows, outputs }: Snapshot) -> pb::test_event::State {
    let mut rows = Vec::from_iter(rows);
    rows.sort_by(|(a, _), (b, _)| a.listing_order(b));
    pb::test_event::State {
        rows: (rows.iter())
            .map(|(address, stored)| state::row(address, &stored.row, Sensitive::Withhold))
            .collect(),
        outputs: (outputs.into_iter())
            .map(|(name, output)| (name, value::encode(&output, Sensitive::Withhold)))
            .collect(),
    }
}

fn cleanup(done: Cleanup) -> pb::test_event::Cleanup {
    pb::test_event::Cleanup {
        file: done.file,
        run: done.run,
        stack: done.stage.stack,
        stage: done.stage.stage,
        inherited: done.inherited,
        diagnostics: done.diagnostics.iter().map(diagnostic::encode).collect(),
        left: done.left.iter().map(ToString::to_string).collect(),
    }
}
