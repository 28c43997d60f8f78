//! Where each record lives. A key is a tag, then parts that have a fixed size or carry their
//! length, then at most one bare text. So no two keys collide and no prefix covers a stranger.
//!
//! A *stage* is the stack's name and the stage's, each after its length. Lengths and numbers take 8
//! bytes, big-endian; plan ids take 16 and hashes 32.
//!
//! | Key | Value |
//! |---|---|
//! | `!format` | The format number, the wrapped data key, and during a rotation the former one |
//! | `!batches` | The number of batches, summed by the merge operator `purlin.sum` |
//! | `r` stage, address | A row, its version, and the hashes of the identity that it holds and of its link |
//! | `e` stage, keyed link hash | The plain hash of a link that has ended, so that no lockfile restores it, here or after a transfer |
//! | `o` stage, name | An output |
//! | `i` identity hash, stage, address | The row that holds a physical object |
//! | `s` stage | The stage's names and newest history version |
//! | `h` stage, history version | A run, and its outcome if it ended |
//! | `c` stage, history version, address | Where that run left the row |
//! | `p` plan id | The plan's stage, time and digest, and the chunks of its encoding and of each file. Names that start with a NUL are notes: answers about the disk, and where and for which test it was made |
//! | `b` content hash | A chunk of at most 1 MiB, shared by all plans that contain it |
//! | `a` plan id | The run that applied the plan |
//! | `n` name | A setting: `stack of FOLDER`, `stage STACK/STAGE`, `import of STACK/STAGE` (a lineage, written in one batch with its rows) or `webhook/NAME` |
//! | `x` stage, name | A secret's version and its last five values. A removed one keeps only its version |
//! | `j` run id | A shared engine's run: its stage, user, outcome and number of pages |
//! | `l` run id, number | A page of that run's events, as a `purlin.v1.Events` message |
//! | `>` stack | That the stack has left, and for which engine |
//! | `<` stack | The id of the transfer that brought the stack |
//! | `B` stage, bundle hash | A bundle's parts, and when it was last offered |
//! | `F` stage, part hash | At most 1 MiB of a bundled file, or a bundle's listing |
//! | `V` stage, name, phase | An environment variable |
//! | `S` | The key that signs run tokens |
//! | `K` id | An access token's hash, user and role |
//! | `D` name | That the user is disabled |
//! | `M` stage | The last scheduled drift check |
//! | `P` | The installed rules, default effect and approval TTL |
//! | `R` stage | The stack's own rules, as the stage last applied them |
//! | `Q` plan id | The plan's holds, and the decisions on them |
//! | `A` number | An audit entry's encoding, and the hash of the one before |
//! | `H` | The number and hash of the last audit entry |
//! | `v` | The last row version issued, in any stage |
//!
//! Values are MessagePack with named fields, most of them left out when unset, except chunks,
//! pages, bundles' parts and `!batches`. Claims are not stored: they end with the process.

use purlin_model::store::{StoreError, StoreResult};
use purlin_model::{Address, PlanId, RunId, StageId};

use crate::error;
use crate::hash::Hash;

pub const ARRIVED: u8 = b'<';
pub const DEPARTED: u8 = b'>';
pub const APPLIED: u8 = b'a';
pub const CHUNK: u8 = b'b';
pub const CHANGE: u8 = b'c';
pub const ENDED_LINK: u8 = b'e';
pub const HISTORY: u8 = b'h';
pub const HOLDER: u8 = b'i';
pub const JOURNAL: u8 = b'j';
pub const PAGE: u8 = b'l';
pub const SETTING: u8 = b'n';
pub const OUTPUT: u8 = b'o';
pub const PLAN: u8 = b'p';
pub const ROW: u8 = b'r';
pub const STAGE: u8 = b's';
pub const LAST_VERSION: u8 = b'v';
pub const SECRET: u8 = b'x';

pub const AUDIT: u8 = b'A';
pub const DISABLED_USER: u8 = b'D';
pub const TOKEN: u8 = b'K';
pub const AUDIT_HEAD: u8 = b'H';
pub const DRIFT_CHECK: u8 = b'M';
pub const POLICY: u8 = b'P';
pub const REQUEST: u8 = b'Q';
pub const STACK_RULES: u8 = b'R';

pub const BUNDLE: u8 = b'B';
pub const PART: u8 = b'F';
pub const SIGNING_KEY: u8 = b'S';
pub const VARIABLE: u8 = b'V';

/// An address as a key holds it.
pub struct AddressText(String);

impl AddressText {
    /// `None` if the text would not read back as this address, and so might stand for another.
    pub fn new(address: &Address) -> Option<Self> {
        let text = address.to_string();
        let faithful = text.parse::<Address>().is_ok_and(|read| read == *address);
        faithful.then_some(Self(text))
    }
}

fn join(mut key: Vec<u8>, part: impl AsRef<[u8]>) -> Vec<u8> {
    key.extend_from_slice(part.as_ref());
    key
}

fn join_stage(key: Vec<u8>, stage: &StageId) -> Vec<u8> {
    join_name(join_name(key, &stage.stack), &stage.stage)
}

fn join_name(key: Vec<u8>, name: &str) -> Vec<u8> {
    join(join(key, (name.len() as u64).to_be_bytes()), name)
}

/// What the keys with this tag start with, in all of a stack's stages.
pub fn within_stack(tag: u8, stack: &str) -> Vec<u8> {
    join_name(vec![tag], stack)
}

/// The stage of a key that starts with a [`within_stack`] prefix.
pub fn stage_name(key: &[u8], prefix: &[u8]) -> StoreResult<String> {
    let name = key.strip_prefix(prefix).and_then(|rest| {
        let (length, rest) = rest.split_first_chunk()?;
        rest.get(..usize::try_from(u64::from_be_bytes(*length)).ok()?)
    });
    (name.and_then(|name| String::from_utf8(name.to_vec()).ok())).ok_or_else(|| malformed(key))
}

pub fn departed(stack: &str) -> Vec<u8> {
    within_stack(DEPARTED, stack)
}

pub fn arrived(stack: &str) -> Vec<u8> {
    within_stack(ARRIVED, stack)
}

pub fn journal(run: RunId) -> Vec<u8> {
    join(vec![JOURNAL], run.0)
}

pub fn page(run: RunId, number: u64) -> Vec<u8> {
    join(join(vec![PAGE], run.0), number.to_be_bytes())
}

/// What a stage's keys with this tag start with.
pub fn within(tag: u8, stage: &StageId) -> Vec<u8> {
    // With room for what follows.
    join_stage(join(Vec::with_capacity(128), [tag]), stage)
}

pub fn row(stage: &StageId, address: &AddressText) -> Vec<u8> {
    join(within(ROW, stage), &address.0)
}

pub fn output(stage: &StageId, name: &str) -> Vec<u8> {
    join(within(OUTPUT, stage), name)
}

pub fn secret(stage: &StageId, name: &str) -> Vec<u8> {
    join(within(SECRET, stage), name)
}

pub fn history(stage: &StageId, version: u64) -> Vec<u8> {
    join(within(HISTORY, stage), version.to_be_bytes())
}

pub fn changes(stage: &StageId, version: u64) -> Vec<u8> {
    join(within(CHANGE, stage), version.to_be_bytes())
}

pub fn change(stage: &StageId, version: u64, address: &AddressText) -> Vec<u8> {
    join(changes(stage, version), &address.0)
}

pub fn holders(identity: Hash) -> Vec<u8> {
    join(vec![HOLDER], identity.0)
}

pub fn holder(identity: Hash, stage: &StageId, address: &AddressText) -> Vec<u8> {
    join(join_stage(holders(identity), stage), &address.0)
}

pub fn ended_link(stage: &StageId, link: Hash) -> Vec<u8> {
    join(within(ENDED_LINK, stage), link.0)
}

pub fn plan(id: PlanId) -> Vec<u8> {
    join(vec![PLAN], id.0)
}

pub fn applied(id: PlanId) -> Vec<u8> {
    join(vec![APPLIED], id.0)
}

pub fn request(id: PlanId) -> Vec<u8> {
    join(vec![REQUEST], id.0)
}

pub fn token(id: &str) -> Vec<u8> {
    join(vec![TOKEN], id)
}

pub fn disabled_user(name: &str) -> Vec<u8> {
    join(vec![DISABLED_USER], name)
}

pub fn audit(number: u64) -> Vec<u8> {
    join(vec![AUDIT], number.to_be_bytes())
}

pub fn chunk(content: Hash) -> Vec<u8> {
    join(vec![CHUNK], content.0)
}

pub fn setting(name: &str) -> Vec<u8> {
    join(vec![SETTING], name)
}

/// The name or address that follows `prefix` in `key`.
pub fn tail<T: std::str::FromStr>(key: &[u8], prefix: &[u8]) -> StoreResult<T> {
    key.strip_prefix(prefix)
        .and_then(|tail| str::from_utf8(tail).ok()?.parse().ok())
        .ok_or_else(|| malformed(key))
}

fn malformed(key: &[u8]) -> StoreError {
    error::damaged(format!("{} has a malformed key", describe(key)))
}

pub fn describe(key: &[u8]) -> String {
    let words = key.split(u8::is_ascii_control).filter(|w| !w.is_empty());
    let words: Vec<_> = words.map(|w| w.escape_ascii().to_string()).collect();
    format!("the record {}", words.join("/"))
}
