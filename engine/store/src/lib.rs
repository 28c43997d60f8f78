//! Purlin's state stores: RocksDB and in memory.
//!
//! The rules (versions, claims, history, the identity index, plans) are written once, over an
//! ordered key-value backend. `docs/state.md` describes the stored format.
//!
//! This crate must not know how plans are made or applied, nor read the time.

mod backend;
mod claims;
mod error;
mod hash;
mod keys;
mod memory;
mod plans;
mod queries;
mod records;
mod store;
mod updates;
mod verify;

pub use memory::MemoryStore;
