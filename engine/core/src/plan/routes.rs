//! Where the `moved` blocks lead each address.

use std::collections::{BTreeMap, BTreeSet};

use purlin_lang::Move;
use purlin_model::address::{AddressPrefix, ModuleStep};
use purlin_model::{Address, BlockKind, CallPath, Diagnostic, ModulePath, ResourceAddress};

/// The destination of each `moved` block.
#[derive(Default)]
pub(super) struct Routes(BTreeMap<Start, AddressPrefix>);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Start {
    /// Where the block is written. Both of its ends are relative to that.
    module: CallPath,
    from: AddressPrefix,
    /// Neither end has a last key, so every instance moves and keeps its own.
    keeps_key: bool,
}

pub(super) fn invalid(summary: String) -> Diagnostic {
    Diagnostic::error("invalid_move", summary)
}

fn has_key(end: &AddressPrefix) -> bool {
    match end {
        AddressPrefix::Resource(address) => address.key.is_some(),
        AddressPrefix::Module(path) => path.steps().last().is_some_and(|step| step.key.is_some()),
    }
}

/// An address that a block moves.
fn example(Move { module, from, .. }: &Move) -> Address {
    let within = match from {
        AddressPrefix::Resource(address) => address.clone(),
        AddressPrefix::Module(path) => {
            let unnamed = ResourceAddress::new(BlockKind::Resource, "", "");
            unnamed.instance(None).in_module(path.clone())
        }
    };
    within.in_module(joined([
        module.without_keys().steps(),
        within.module().steps(),
    ]))
}

fn joined<const N: usize>(parts: [&[ModuleStep]; N]) -> ModulePath {
    parts.into_iter().flatten().cloned().collect()
}

impl Routes {
    pub fn of(moves: &[Move]) -> Result<Self, Diagnostic> {
        let mut routes = Self::default();
        for block @ Move { from, to, span, .. } in moves {
            let start = Start {
                module: block.module.clone(),
                from: from.clone(),
                keeps_key: !has_key(from) && !has_key(to),
            };
            if routes.0.entry(start).or_insert(to.clone()) != to {
                return Err(invalid(format!("{from} is moved to two places"))
                    .with_help("Keep one of its moved blocks.")
                    .at(span.clone()));
            }
        }
        for block @ Move { from, span, .. } in moves {
            let start = example(block);
            if routes.onward(&start).any(|later| later == start) {
                return Err(invalid(format!("the moves from {from} go round in a loop"))
                    .with_help("To swap two names, go through a third, one apply at a time.")
                    .at(span.clone()));
            }
        }
        Ok(routes)
    }

    /// Where the most specific block that is not yet `taken` leads. Taking each only once lets a
    /// module move into its own child.
    pub fn next(&self, address: &Address, taken: &BTreeSet<Start>) -> Option<(Start, Address)> {
        if self.0.is_empty() {
            return None;
        }
        let steps = address.module().steps();
        let find = |depth: usize, from: AddressPrefix, keeps_key: bool| {
            let start = Start {
                module: address.module().truncated(depth).calls(),
                from,
                keeps_key,
            };
            let to = self.0.get(&start).filter(|_| !taken.contains(&start))?;
            Some((start, to))
        };
        for keeps_key in [false, true] {
            for depth in 0..=steps.len() {
                let mut from = address.in_module(joined([&steps[depth..]]));
                let kept = from.key.take_if(|_| keeps_key);
                if let Some((start, AddressPrefix::Resource(to))) =
                    find(depth, AddressPrefix::Resource(from), keeps_key)
                {
                    let mut to = to.in_module(joined([&steps[..depth], to.module().steps()]));
                    to.key = to.key.or(kept);
                    return Some((start, to));
                }
            }
        }
        for last in (0..steps.len()).rev() {
            for (keeps_key, depth) in [false, true]
                .into_iter()
                .flat_map(|k| (0..=last).map(move |d| (k, d)))
            {
                let mut from = steps[depth..=last].to_vec();
                let kept = from[last - depth].key.take_if(|_| keeps_key);
                if let Some((start, AddressPrefix::Module(to))) =
                    find(depth, AddressPrefix::Module(joined([&from])), keeps_key)
                {
                    let mut to = to.steps().to_vec();
                    if let Some(end) = to.last_mut().filter(|_| keeps_key) {
                        end.key = kept;
                    }
                    let module = joined([&steps[..depth], &to, &steps[last + 1..]]);
                    return Some((start, address.in_module(module)));
                }
            }
        }
        None
    }

    pub fn onward(&self, address: &Address) -> impl Iterator<Item = Address> + use<'_> {
        let (mut at, mut taken) = (address.clone(), BTreeSet::new());
        std::iter::from_fn(move || {
            let (start, next) = self.next(&at, &taken)?;
            taken.insert(start);
            at = next;
            Some(at.clone())
        })
    }
}
