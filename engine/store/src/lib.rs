//! Purlin's state stores: RocksDB and in memory.
//!
//! The rules (versions, claims, history, the identity index, plans) are written once, over an
//! ordered key-value backend. `keys` and `disk` describe the stored format.
//!
//! This crate must not know how plans are made or applied, nor read the time.

mod audit;
mod backend;
mod claims;
mod directory;
#[cfg(feature = "rocksdb")]
mod disk;
mod error;
mod format;
mod governance;
mod hash;
mod hosting;
mod journal;
mod keys;
mod memory;
mod plans;
mod queries;
mod records;
mod retention;
mod secrets;
mod store;
mod transfer;
mod updates;
mod verify;

#[cfg(feature = "rocksdb")]
pub use disk::{Enclosures, KeySource, Opened, RocksStore};
pub use format::FORMAT_VERSION;
pub use hosting::SigningKey;
pub use journal::{Ending, Journal};
pub use memory::MemoryStore;
pub use retention::{Pruned, Retention};
