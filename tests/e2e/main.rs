//! Purlin as its users meet it: the real binaries, on real files.

mod bad_input;
mod cloud;
mod concurrency;
mod crashes;
mod encodings;
mod examples;
mod fixtures;
mod folders;
mod functions;
mod history;
mod inspecting;
mod interrupts;
mod json;
mod lifecycle;
mod ownership;
mod questions;
mod random_kills;
mod refresh_only;
mod saved_plans;
mod secrets;
mod selection;
mod show_json;
mod state_edits;
mod store;
mod streams;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod terminal;
mod variables;
