//! A shared engine's runs.

use purlin_proto::v1::{Outcome, RunSummary};

use super::text::{GREEN, RED, YELLOW, enum_name, escape, timestamp};

pub fn listed(run: &RunSummary) -> String {
    let style = match run.outcome() {
        Outcome::Succeeded => GREEN,
        Outcome::Failed => RED,
        _ => YELLOW,
    };
    let work = super::state::command_of(run.goal());
    let (outcome, cause) = match run.refused_with.as_str() {
        "" => (
            enum_name(run.outcome().as_str_name(), "OUTCOME_"),
            String::new(),
        ),
        code => ("refused".to_owned(), format!(": {}", escape(code))),
    };
    format!(
        "{}  {}  {style}{outcome:11}{style:#}  {}/{}  {work} by {}{cause}\n",
        escape(&run.run_id),
        timestamp(run.started_at_unix_ms),
        escape(&run.stack),
        escape(&run.stage),
        escape(&run.actor),
    )
}
