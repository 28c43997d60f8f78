//! Write a Purlin provider in Rust: derive [`Block`] for each type's inputs and attributes,
//! implement [`Resource`], add the types to a [`Provider`], and call [`serve`] from `main`.
//! `docs/guides/rust-provider.md` is the guide.
//!
//! This crate knows the protocol alone, and nothing of the engine's own crates.
//!
//! An `impl Resource` compiles only with [`#[resource]`](resource), so no call can go undeclared:
//!
//! ```compile_fail,E0046
//! struct Undeclared;
//! impl purlin_sdk::Resource for Undeclared {
//!     type Inputs = ();
//!     type Attributes = ();
//! }
//! ```

mod calls;
mod context;
mod data;
mod error;
pub mod files;
mod instances;
mod ownership;
mod provider;
mod reply;
mod schema;
mod secrets;
mod serve;
mod served;
mod service;
#[cfg(feature = "testing")]
pub mod testing;
mod traits;
mod value;

pub use purlin_proto::handshake;
pub use purlin_proto::v1::{ActionScope, Attempt, Hook, Mode, Subject, Verdict};
pub use purlin_sdk_derive::{Block, Choice, resource};

pub use calls::{
    Binding, Change, Delete, Deletion, Diff, Finding, Found, Lease, Move, Precreate, Read,
    Reconcile, ResolveRef, State, Stored,
};
pub use context::{Context, blocking};
#[doc(hidden)]
pub use data::derived;
pub use data::{Block, Data, Marked, Maybe, Partial};
pub use error::{Error, Path, Result};
pub use ownership::{Claim, Owner};
pub use provider::Provider;
pub use schema::{Field, Form, HostPart, Schema};
pub use secrets::Secrets;
pub use serve::{serve, serve_protocol};
pub use traits::{Config, Ephemeral, Function, Lifecycle, Operation, Resource};
pub use value::{Kind, Number, Value};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/guides/rust-provider.md")]
struct Guide;
