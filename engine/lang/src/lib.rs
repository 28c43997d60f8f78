//! Loads and evaluates Purlin's configuration language, which is Terraform's.
//!
//! [`load`] turns files into a [`Config`], [`resolve_variables`] gives its variables their values,
//! and an [`Evaluation`] computes each block's inputs from the values published for the others.
//!
//! This crate knows no providers and no state, and does no I/O except through [`Files`].

mod config;
pub mod declared;
mod duration;
mod eval;
mod evaluation;
mod fault;
mod files;
mod folder;
mod format;
mod functions;
mod limits;
mod load;
mod overrides;
mod policy;
mod reference;
mod sources;
mod syntax;
mod text;
mod variables;
mod watch;

pub use config::RequiredProvider;
pub use config::{
    Config, IgnoreChanges, Keying, Lifecycle, ModuleCall, Move, ProviderBlock, ResourceBlock,
};
pub use config::{Occasion, any_action};
pub use config::{TestCase, TestFile, TestRun};
pub use duration::{parse_duration, parse_duration_with_days};
pub use eval::ProviderFunctions;
pub use evaluation::Assertions;
pub use evaluation::{
    Answer, Applying, Evaluation, Expansion, Lifecycles, PartialExpansion, Surroundings,
};
pub use evaluation::{Imported, LocalCommand, StackHook, Trigger};
pub use files::{Files, Hash, MAX_FILE_BYTES, MemoryFiles, PathKind, native_note};
pub use folder::is_configuration;
pub use format::{Formatted, format};
pub use functions::function_names;
pub use limits::MAX_INSTANCES;
pub use load::language_version;
pub use load::{DEFAULT_TEST_FOLDER, find_tests, load_test};
pub use load::{
    MODULE_MANIFEST, VersionConstraints, load, load_with_variables, normalize_module_source,
    registry_address,
};
pub use load::{is_policy_file, load_policies, load_purlin_block, may_hold_purlin_block};
pub use policy::Condition;
pub use text::decode_text;
pub use variables::{MissingVariable, missing_variables};
pub use variables::{TestInputs, resolve_test_variables, unknown_test_variables};
pub use variables::{
    VariableArgument, VariableInputs, resolve_variables, resolve_variables_again, unknown_variables,
};
pub use watch::{Excess, watch_this_thread, within_limits};
