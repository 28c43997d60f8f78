//! The store on disk: encrypted records in RocksDB.
//!
//! | File | Holds |
//! |---|---|
//! | `db/` | A RocksDB database. It is built as `db.new/` and renamed, so a kill during creation leaves no half-made store |
//! | `format` | The format's number, in decimal, so that it can be read without RocksDB. If it is missing, `!format` decides and it is written again |
//! | `acknowledged` | How many batches were reported as saved, in decimal |
//! | `lock` | Nothing. The engine holds an `flock` on it |
//!
//! Each store has a random 64-byte data key, which the user's key wraps in `!format`. Nothing else
//! depends on the user's key.
//!
//! The first half encrypts every value except the two `!` records. A value is a random 24-byte
//! nonce and then XChaCha20-Poly1305 ciphertext, with the record's key as associated data, so a
//! value under another key does not open.
//!
//! The second half keys HMAC-SHA-256, for identities, chunks, digests and audit entries. An entry's
//! hash is that of the previous hash, its number and its encoding. A plan's digest is the keyed
//! hash of the chunk hashes of its encoding, then of each file with its path. Maps are encoded in
//! key order, so equal plans have equal digests within a store.
//!
//! One thread checks commits in order of arrival, and writes all that were waiting as one synced
//! batch. A commit that conflicts is left out, and fails alone. Each commit touches only its own
//! rows, their index entries and their history. A large plan's chunks go first, and its `p` record
//! last.
//!
//! RocksDB cannot tell a log that lost its end from one that a crash cut short. So each batch adds
//! one to `!batches`, and `acknowledged` is updated after the sync. A store with fewer batches than
//! it acknowledged is damaged. This check, the format and the key are all judged with the database
//! open read-only, so a refusal changes no file.
//!
//! `acknowledged` itself is synced only at close. After a power cut it may lag, and damage to the
//! log's last seconds would then pass for a torn write.
//!
//! Closing flushes the log and finishes merging tables, so the next open has nothing to replay and
//! files do not pile up.

mod backup;
mod cipher;
mod database;
mod failure;
mod folder;
mod key_source;
mod options;
mod rotation;
mod user_key;
mod writer;

use std::path::Path;

use purlin_model::Diagnostic;

use crate::store::StateStore;
pub use backup::Enclosures;
use database::Database;
use folder::Folder;
pub use key_source::KeySource;

/// Opening and dropping one both wait for the disk, so keep them off async threads. Reads
/// decode on the runtime's blocking threads, whose stacks must suit the deepest value.
pub type RocksStore = StateStore<writer::Disk>;

pub struct Opened {
    pub store: RocksStore,
    /// Warnings to show now. No later open repeats them.
    pub notices: Vec<Diagnostic>,
}

impl RocksStore {
    /// Waits until a write has failed. The store takes no other until it is opened again.
    pub async fn failure(&self) -> Diagnostic {
        self.0.database().failure.wait().await.clone()
    }

    /// Opens the store in `dir`, and makes one if there has never been one.
    pub fn open(dir: &Path, keys: &KeySource) -> Result<Opened, Diagnostic> {
        let folder = Folder::lock(dir)?;
        let is_new = folder.is_new()?;
        let notice = if is_new { keys.provide()? } else { None };
        let open = || {
            let key = keys.read()?;
            if is_new {
                folder.create(|place| Database::create(place, &key))?;
            }
            writer::Disk::start(Database::open(folder, &key)?)
        };
        match (open(), notice) {
            (Ok(disk), notice) => Ok(Opened {
                store: Self(disk),
                notices: notice.into_iter().collect(),
            }),
            (Err(error), None) => Err(error),
            // The key file stays, so this is the only chance to tell of it.
            (Err(error), Some(notice)) => {
                let detail = format!(
                    "{}\nNote: {}. {}",
                    error.detail, notice.summary, notice.help
                );
                Err(error.with_detail(detail.trim_start()))
            }
        }
    }
}
