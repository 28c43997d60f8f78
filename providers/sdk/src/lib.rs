//! Write a Purlin provider in Rust: implement [`Resource`] for each type, add the types to a
//! [`Provider`], and call [`serve`] from `main`. `docs/writing-providers.md` is the guide.
//!
//! This crate knows the protocol alone, and nothing of the engine's own crates.

mod calls;
mod context;
mod error;
mod provider;
mod reply;
mod schema;
mod serve;
mod service;
#[cfg(feature = "testing")]
pub mod testing;
mod traits;
mod value;

pub use async_trait::async_trait;
pub use purlin_proto::handshake;
pub use purlin_proto::v1::{Attempt, Lifecycle, Mode, Nesting, Subject, Verdict};

pub use calls::{
    Binding, Change, Delete, Deletion, Diff, Finding, Found, Move, Precreate, Read, Reconcile,
    State, Stored,
};
pub use context::{Context, blocking};
pub use error::{Error, Path, Result};
pub use provider::Provider;
pub use schema::{Attribute, Schema, Type};
pub use serve::{serve, serve_protocol};
pub use traits::{Config, Operation, Resource};
pub use value::{Kind, Number, Value};

#[cfg(doctest)]
#[doc = include_str!("../../../docs/writing-providers.md")]
struct Guide;
