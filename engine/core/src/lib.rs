//! Plan and apply.
//!
//! The core reaches the world only through a [`Context`]. It knows nothing of gRPC, RocksDB, files
//! or real time, and starts no thread or task, so a test can run it deterministically and crash it
//! at any await. Its futures are not `Send`.
//!
//! [`propose`] makes every decision and changes nothing. [`submit`] judges and stores the result,
//! and [`apply`] carries it out.

mod apply;
mod blocks;
mod builtin;
mod checks;
mod conformance;
mod context;
pub mod environment;
mod functions;
mod graph;
mod holders;
mod hooks;
mod hosts;
mod ignoring;
mod judge;
mod lockfile;
mod managed;
mod migration;
mod mock;
mod plan;
mod policy;
mod reach;
mod references;
mod rounds;
mod sandbox;
mod search;
mod session;
mod statefile;
mod tasks;
mod telemetry;
mod testing;
mod transition;
mod validate;
mod wanted;

pub use apply::apply;
pub use conformance::{
    Bench, ConformanceEvent, ConformanceRequest, Leftover, PreviousRelease, Rule, RuleResult,
    RuleStatus, test_provider, tested_provider,
};
pub use context::{
    Answer, Backends, Clock, Context, Interrupt, Limits, PlanOptions, PlanRequest, Random, Refresh,
    Source, StateEdit,
};
pub use functions::provider_functions;
pub use lockfile::{Lockfile, export_links};
pub use migration::{Export, ExportOptions, Reader, export, lockfile_for, refuse_overlooked_state};
pub use mock::{MockProviders, MockValues};
pub use plan::{ImportRequest, Proposal, not_in_state, plan_edit, plan_import, propose, survey};
pub use policy::{Governance, Judged, Match, PolicyDraft, Submission, Verdict, submit};
pub use rounds::Rounds;
pub use sandbox::Sandbox;
pub use testing::{
    Cleanup, RunResult, TestEvent, TestHost, TestRequest, TestStatus, is_test_stage,
    refuse_test_stage, run_tests, validate_test,
};
pub use validate::{Validation, validate};
