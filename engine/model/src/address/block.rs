//! The address of a block. A run copies, hashes and compares each hundreds of times.

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::hash::{BuildHasher, Hash, Hasher};
use std::ops::Deref;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

use foldhash::fast::RandomState;

use super::{BlockKind, CallPath};

/// A block as it is written. It stands for all of its instances, in every instance of its module.
#[derive(Clone)]
pub struct ResourceAddress(Arc<Shared>);

/// What a [`ResourceAddress`] is made of, in the order by which it sorts.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct BlockParts {
    pub module: CallPath,
    pub kind: BlockKind,
    pub type_name: Arc<str>,
    pub name: Arc<str>,
}

struct Shared {
    parts: BlockParts,
    hash: u64,
    /// The start of the name, padded with zeros. It settles most comparisons.
    lead: u64,
}

impl ResourceAddress {
    /// A block of the root module.
    pub fn new(kind: BlockKind, type_name: &str, name: &str) -> Self {
        Self::within(CallPath::root(), kind, type_name, name)
    }

    pub fn within(module: CallPath, kind: BlockKind, type_name: &str, name: &str) -> Self {
        static SEED: LazyLock<RandomState> = LazyLock::new(RandomState::default);
        let mut lead = [0; 8];
        (lead.iter_mut().zip(name.bytes())).for_each(|(place, byte)| *place = byte);
        let parts = BlockParts {
            module,
            kind,
            type_name: shared_type_name(type_name),
            name: name.into(),
        };
        Self(Arc::new(Shared {
            hash: SEED.hash_one(&parts),
            lead: u64::from_be_bytes(lead),
            parts,
        }))
    }

    /// Another block of its type, in the same module.
    pub fn named(&self, name: &str) -> Self {
        Self::within(self.module.clone(), self.kind, &self.type_name, name)
    }

    /// The same type and name in another module.
    pub fn in_module(&self, module: CallPath) -> Self {
        match module == self.module {
            true => self.clone(),
            false => Self::within(module, self.kind, &self.type_name, &self.name),
        }
    }
}

/// One copy of each type's name, so that equal ones need not be read to be compared.
fn shared_type_name(name: &str) -> Arc<str> {
    /// They are never freed, so users must not be able to add to them without end.
    const MOST_KEPT: usize = 4096;
    const LONGEST_KEPT: usize = 256;
    static KEPT: Mutex<BTreeSet<Arc<str>>> = Mutex::new(BTreeSet::new());
    thread_local! {
        /// Addresses are read in runs of one type.
        static LAST: RefCell<Arc<str>> = RefCell::default();
    }
    LAST.with_borrow_mut(|last| {
        if **last != *name {
            let mut kept = KEPT.lock().unwrap_or_else(PoisonError::into_inner);
            *last = kept.get(name).cloned().unwrap_or_else(|| name.into());
            if kept.len() < MOST_KEPT && name.len() <= LONGEST_KEPT {
                kept.insert(last.clone());
            }
        }
        last.clone()
    })
}

impl Deref for ResourceAddress {
    type Target = BlockParts;

    fn deref(&self) -> &BlockParts {
        &self.0.parts
    }
}

impl PartialEq for ResourceAddress {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.hash == other.0.hash && **self == **other)
    }
}

impl Eq for ResourceAddress {}

impl Hash for ResourceAddress {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}

impl Ord for ResourceAddress {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let compare = |a: &Arc<str>, b| match Arc::ptr_eq(a, b) {
            true => Ordering::Equal,
            false => a.cmp(b),
        };
        (self.module.cmp(&other.module))
            .then(self.kind.cmp(&other.kind))
            .then_with(|| compare(&self.type_name, &other.type_name))
            .then(self.0.lead.cmp(&other.0.lead))
            .then_with(|| compare(&self.name, &other.name))
    }
}

impl PartialOrd for ResourceAddress {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_compare_as_their_parts_do() {
        let long = "t".repeat(300);
        let mut all = Vec::new();
        for module in [&[][..], &["m"], &["m", "a"], &["ma"]] {
            for kind in [BlockKind::Data, BlockKind::Resource] {
                for type_name in ["t", "t_a", &long] {
                    for name in [
                        "a",
                        "a\0",
                        "ab",
                        "abcdefgh",
                        "abcdefghi",
                        "abcdefghj",
                        "b",
                        "é",
                    ] {
                        all.push((module, kind, type_name, name));
                    }
                }
            }
        }
        let address = |&(module, kind, type_name, name): &(&[&str], BlockKind, &str, &str)| {
            let module = (module.iter()).fold(CallPath::root(), |path, name| path.child(name));
            ResourceAddress::new(kind, type_name, name).in_module(module)
        };
        let seed = RandomState::default();
        for (a, b) in all.iter().flat_map(|a| all.iter().map(move |b| (a, b))) {
            let (left, right) = (address(a), address(b));
            assert_eq!(left.cmp(&right), a.cmp(b), "{left} and {right}");
            assert_eq!(left == right, a == b, "{left} and {right}");
            assert!(a != b || seed.hash_one(&left) == seed.hash_one(&right));
        }
    }
}
