//! Purlin's vocabulary: values, addresses, schemas, rows, plans and events, and the traits through
//! which the core reaches a store and providers.
//!
//! Nothing here does I/O or knows protobuf. The serde forms of these types are the stored format,
//! so any change to one, even a new field, raises that format's number (`docs/stability.md`).

pub mod access;
pub mod action;
pub mod address;
pub mod audit;
pub mod check;
pub mod diagnostic;
pub mod drift_check;
pub mod event;
pub mod function;
pub mod hosting;
pub mod ids;
pub mod imported_stages;
pub mod inventory;
pub mod link;
pub mod object;
pub mod observation;
pub mod plan;
pub mod policy;
pub mod provider;
pub mod question;
pub mod row;
pub mod schema;
pub mod secret;
pub mod store;
pub mod value;

pub use address::{
    Address, BlockKind, CallPath, InstanceKey, ModulePath, ProviderAddress, ProviderSource,
    ResourceAddress,
};
pub use diagnostic::{Diagnostic, Diagnostics, Severity, SourceSpan, nearest};
pub use ids::{InstanceId, PlanId, RunId, StageId, Timestamp, Version};
pub use row::Mode;
pub use schema::{Attribute, Nested, Nesting, Presence, Schema, Shape};
pub use value::{
    ConvertError, FieldName, Fields, Kind, KnownValue, Marks, Number, Path, Refinement, Step, Type,
    Value,
};

/// Stored forms leave out such a field, which halves a row or a plan's entry.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
