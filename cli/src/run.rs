//! Follows the events of one plan or apply: shows them as they come, and keeps what matters after.

use std::time::{Duration, Instant};

use purlin_proto::v1::{
    Action, Approval, Events, Outcome, PlanEntry, PlanSummary, Question, Rehearsed, event::Event,
};
use tokio::time::MissedTickBehavior;
use tonic::Streaming;

use crate::console::Console;
use crate::exit::Exit;
use crate::failure::{Failure, Result};
use crate::progress::Progress;
use crate::remote::Address;
use crate::render::PlanView;
use crate::tally::{ApplyTally, DriftCounts};
use crate::{json, render};

const FRAME: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Plan,
    Apply,
    Drift,
    /// Reads a saved plan without showing it.
    Recall,
    /// Any number of plans, each perhaps with its apply.
    Sandbox,
    /// Plans an edit of the state, whose entries are kept and not shown.
    Edit,
}

pub struct Report {
    pub exit: Exit,
    /// Its id, if the stream broke off before the run ended.
    pub unfinished: Option<String>,
    pub plan: Option<PlanSummary>,
    pub edits: Vec<PlanEntry>,
    pub questions: Vec<Question>,
    pub approval: Option<Approval>,
    pub steps: ApplyTally,
    pub rehearsed: Option<Rehearsed>,
    pub drift: DriftCounts,
}

/// Reads a stream to its end. `started` is given the run's id as soon as that is known.
pub async fn follow(
    mut stream: Streaming<Events>,
    operation: Operation,
    console: &Console,
    engine: Option<&Address>,
    started: impl Fn(&str),
) -> Report {
    let mut follower = Follower::new(operation, console, engine);
    let mut frames = tokio::time::interval_at(tokio::time::Instant::now() + FRAME, FRAME);
    frames.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ending = loop {
        tokio::select! {
            _ = frames.tick() => follower.draw_frame(),
            message = stream.message() => match message {
                Ok(Some(batch)) => if let Some(outcome) = follower.batch(batch, &started) {
                    break Ok(outcome);
                },
                Ok(None) => break Err(Failure::engine_lost()),
                Err(status) => break Err(status.into()),
            },
        }
    };
    follower.end(ending)
}

struct Follower<'a> {
    console: &'a Console,
    operation: Operation,
    live: bool,
    /// Absent for a local one.
    engine: Option<&'a Address>,
    progress: Progress,
    view: PlanView,
    /// Text or events for standard output, written once for each batch.
    pending: String,
    has_unknown_action: bool,
    report: Report,
}

impl<'a> Follower<'a> {
    fn new(operation: Operation, console: &'a Console, engine: Option<&'a Address>) -> Self {
        let live = console.can_redraw();
        Self {
            console,
            operation,
            live,
            engine,
            progress: Progress::new(live),
            view: PlanView::default(),
            pending: String::new(),
            has_unknown_action: false,
            report: Report {
                exit: Exit::Failed,
                unfinished: None,
                plan: None,
                edits: Vec::new(),
                questions: Vec::new(),
                approval: None,
                steps: ApplyTally::default(),
                rehearsed: None,
                drift: DriftCounts::default(),
            },
        }
    }

    fn batch(&mut self, batch: Events, started: impl Fn(&str)) -> Option<Outcome> {
        let now = Instant::now();
        for event in batch.events.into_iter().filter_map(|event| event.event) {
            match &event {
                Event::Done(done) => {
                    self.report.unfinished = None;
                    return Some(done.outcome());
                }
                Event::RunStarted(run) => {
                    self.report.unfinished = Some(run.run_id.clone());
                    started(&run.run_id);
                }
                _ => {}
            }
            self.show(&event, now);
            self.keep(event);
        }
        self.write_pending();
        if !self.live {
            self.write_log();
        }
        None
    }

    fn show(&mut self, event: &Event, now: Instant) {
        match event {
            Event::Planned(_) | Event::Plan(_) | Event::Approval(_) | Event::Relink(_)
                if matches!(self.operation, Operation::Recall | Operation::Edit) => {}
            _ if self.console.prints_events() => {
                if let Some(line) = json::events::from_engine(event, self.operation) {
                    self.pending += &json::line(&line);
                }
            }
            Event::Planned(planned) => {
                self.progress.record(event, now);
                if let Some(entry) = &planned.entry {
                    self.view.entry(&mut self.pending, entry);
                }
            }
            Event::Relink(relink) => self.view.relink(&mut self.pending, relink),
            Event::Observation(seen) => {
                self.progress.record(event, now);
                render::drift::observation(&mut self.pending, seen);
            }
            Event::Plan(plan) => self.view.end(&mut self.pending, plan),
            // An apply may be waiting for this, so it cannot be left until the run ends.
            Event::Approval(request) if self.operation == Operation::Apply => {
                self.console.print(&render::approval::holds(request));
                (self.console).tell(&render::approval::next_steps(request, self.engine));
            }
            Event::Approval(request) if self.operation == Operation::Sandbox => {
                self.pending += &render::approval::holds(request);
                self.pending +=
                    "  A real apply would wait for these signatures. The sandbox goes on.\n";
            }
            Event::Diagnostic(diagnostic) => {
                self.write_pending();
                self.write_log();
                self.console.diagnostics(std::slice::from_ref(diagnostic));
            }
            _ => self.progress.record(event, now),
        }
    }

    fn keep(&mut self, event: Event) {
        let report = &mut self.report;
        match event {
            Event::Planned(planned) => {
                let Some(entry) = planned.entry else { return };
                match entry.action() {
                    Action::Unspecified => self.has_unknown_action = true,
                    _ if self.operation == Operation::Edit => report.edits.push(entry),
                    _ => {}
                }
            }
            // Each round of a sandbox has a plan of its own.
            Event::Plan(plan) if self.operation == Operation::Sandbox => {
                report.plan = Some(plan);
                self.view = PlanView::default();
            }
            Event::Plan(plan) => report.plan = Some(plan),
            Event::Rehearsed(result) => report.rehearsed = Some(result),
            Event::Status(step) => report.steps.record(&step),
            Event::Observation(seen) => report.drift.record(&seen),
            Event::Question(question) => report.questions.push(question),
            Event::Approval(request) => report.approval = Some(request),
            _ => {}
        }
    }

    fn draw_frame(&mut self) {
        let now = Instant::now();
        if self.live {
            self.console.redraw(self.progress.live_lines(now));
        } else {
            self.progress.remind(now);
        }
        self.write_log();
    }

    fn write_pending(&mut self) {
        if self.console.prints_events() {
            self.console.data(&self.pending);
        } else {
            self.console.print(&self.pending);
        }
        self.pending.clear();
    }

    fn write_log(&mut self) {
        let log = self.progress.take_log();
        if !self.console.brevity.concise {
            self.console.tell(&log);
        }
    }

    fn end(mut self, mut ending: Result<Outcome>) -> Report {
        self.console.redraw(String::new());
        self.write_log();
        self.write_pending();
        if self.has_unknown_action {
            // Nobody can approve what cannot be shown.
            self.report.plan = None;
            let summary = "the plan has a kind of change that this release of purlin does not know";
            ending = Err(Failure::new("engine_error", summary).help("use the engine's release"));
        }
        self.report.exit = match ending {
            Ok(Outcome::Succeeded) => Exit::Success,
            Ok(Outcome::Unanswered) => Exit::Unanswered,
            Ok(Outcome::Interrupted) => Exit::Interrupted,
            Ok(Outcome::Held) => Exit::Held,
            Ok(Outcome::Failed | Outcome::Running | Outcome::Unspecified) => Exit::Failed,
            Err(failure) => {
                self.console.diagnostics(&failure.diagnostics);
                failure.exit
            }
        };
        self.report
    }
}

#[cfg(test)]
mod tests {
    use purlin_proto::v1::Planned;

    use super::*;
    use crate::console::{Brevity, Stream};
    use crate::fixtures::summary;

    fn recall(action: i32) -> Report {
        let brevity = Brevity {
            compact_warnings: false,
            concise: true,
        };
        let console = Console::new(true, Stream::Text, brevity);
        let mut follower = Follower::new(Operation::Recall, &console, None);
        let entry = PlanEntry {
            action,
            ..PlanEntry::default()
        };
        follower.keep(Event::Planned(Planned {
            entry: Some(entry),
            ..Planned::default()
        }));
        follower.keep(Event::Plan(summary()));
        follower.end(Ok(Outcome::Succeeded))
    }

    #[test]
    fn an_action_of_a_later_release_leaves_no_plan_to_apply() {
        let [known, unknown] = [Action::Noop.into(), 99].map(recall);
        assert_eq!((known.exit, known.plan), (Exit::Success, Some(summary())));
        assert_eq!((unknown.exit, unknown.plan), (Exit::Failed, None));
    }
}
