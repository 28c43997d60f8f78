//! Works out which rows change address.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use purlin_lang::{Config, Keying};
use purlin_model::row::{Declared, Progress, Row};
use purlin_model::{Address, Diagnostic, InstanceKey, ResourceAddress};

use super::Rows;
use super::outline::Outline;
use super::routes::{Routes, invalid};
use super::walk::Walked;
use crate::blocks::Blocks;

#[derive(Default)]
pub(super) struct Renames {
    /// The former address of each row that moves, by its new one.
    arrivals: BTreeMap<Address, Address>,
    routes: Routes,
    /// The addresses that those rows leave.
    vacated: BTreeSet<Address>,
    /// Rows whose moves lead to a `removed` block that keeps objects, by their stored address.
    spared: BTreeSet<Address>,
}

/// Where a row's moves lead.
enum Destination {
    /// The first declared address on the way, and how many moves away it is.
    Claimed(usize, Address),
    /// Nothing on the way is declared, and what becomes of the row is decided here.
    Removed(Address),
    Nowhere,
}

/// The key that takes the place of `key` when `count` has come or gone.
fn implied_key(keying: Keying, key: &Option<InstanceKey>) -> Option<Option<InstanceKey>> {
    match (keying, key) {
        (Keying::Count, None) => Some(Some(InstanceKey::Index(0))),
        (Keying::Single, Some(InstanceKey::Index(0))) => Some(None),
        _ => None,
    }
}

/// Follows rows to the declared addresses that claim them.
struct Tracer<'t> {
    routes: &'t Routes,
    config: &'t Config,
    outline: &'t Outline<'t>,
    /// Blocks by the address that they would have under a former name of their type.
    aliased: BTreeMap<ResourceAddress, &'t ResourceAddress>,
}

impl Tracer<'_> {
    /// The renames that need no `moved` block: `count` came or went, or the type has a new name.
    fn implied(&self, at: &Address) -> Option<Address> {
        let mut steps = at.module().steps().to_vec();
        for (depth, step) in steps.iter_mut().enumerate() {
            let keying = self
                .config
                .call_keying(&at.module().truncated(depth + 1).calls());
            if let Some(key) = implied_key(keying?, &step.key) {
                step.key = key;
                return Some(at.in_module(steps.into_iter().collect()));
            }
        }
        let Some(block) = self.config.resource(&at.resource) else {
            let renamed = self.aliased.get(&at.resource)?;
            return Some(renamed.instance_in(at.module(), at.key.clone()));
        };
        Some(at.with_key(implied_key(block.keying(), &at.key)?))
    }

    fn keeps(&self, at: &Address) -> bool {
        self.config.removal_destroys(&at.resource) == Some(false)
    }

    fn destination(&self, from: &Address) -> Result<Destination, Diagnostic> {
        let mut kept_at = None;
        let mut visited = BTreeSet::from([from.clone()]);
        let mut at = from.clone();
        let mut taken = BTreeSet::new();
        loop {
            let (route, written) = self.routes.next(&at, &taken).unzip();
            taken.extend(route);
            let Some(next) = written.or_else(|| self.implied(&at)) else {
                break;
            };
            if !visited.insert(next.clone()) {
                break;
            }
            match (
                self.outline.declares(&next),
                self.routes.next(&next, &taken),
            ) {
                (Some(false), _) => {
                    let passed = std::mem::replace(&mut at, next);
                    kept_at = kept_at.or(Some(passed).filter(|passed| self.keeps(passed)));
                }
                (Some(true), _) | (None, None) => {
                    return Ok(Destination::Claimed(visited.len(), next));
                }
                (None, Some((_, beyond))) => {
                    let summary = format!("{from} may move to {next} or on to {beyond}");
                    return Err(invalid(summary)
                        .with_detail(format!("Whether {next} is declared depends on a resource."))
                        .with_help("Move it straight to its final address."));
                }
            }
        }
        // A row never passes a block that would keep its object.
        let end = kept_at.unwrap_or(at);
        let leaves = !taken.is_empty() && end != *from && end.resource.kind == from.resource.kind;
        Ok(match leaves {
            true => Destination::Removed(end),
            false => Destination::Nowhere,
        })
    }
}

impl Renames {
    /// Only the addresses of `rows` matter.
    pub fn resolve<T>(
        config: &Config,
        blocks: &Blocks<'_>,
        outline: &Outline<'_>,
        rows: &BTreeMap<Address, T>,
    ) -> Result<Self, Diagnostic> {
        let routes = Routes::of(config.moves())?;
        let aliased = blocks.iter().flat_map(|block| {
            let now = block.address();
            let former = |alias: &String| {
                ResourceAddress::within(now.module.clone(), now.kind, alias, &now.name)
            };
            let aliases = block.schema.traits.aliases.iter();
            aliases.map(move |alias| (former(alias), block.address()))
        });
        let tracer = Tracer {
            routes: &routes,
            config,
            outline,
            aliased: aliased.collect(),
        };
        let mut candidates = BTreeMap::<Address, BTreeSet<(usize, &Address)>>::new();
        let mut leaving = Vec::new();
        for from in rows.keys() {
            match tracer.destination(from)? {
                Destination::Claimed(distance, to) => {
                    candidates.entry(to).or_default().insert((distance, from));
                }
                Destination::Removed(to) => leaving.push((from, to)),
                Destination::Nowhere => {}
            }
        }
        // A row moves only into an empty address, which may be one that has just been vacated.
        let mut empty = Vec::from_iter(candidates.keys().filter(|to| !rows.contains_key(to)));
        let mut arrivals = BTreeMap::new();
        while let Some(to) = empty.pop() {
            let mut nearest_first = candidates.get(to).into_iter().flatten();
            let Some(&(distance, from)) = nearest_first.next() else {
                continue;
            };
            if let Some((_, rival)) = nearest_first.find(|(other, _)| *other == distance) {
                return Err(
                    invalid(format!("both {from} and {rival} would move to {to}"))
                        .with_help("Keep the moved block of the object that should stay."),
                );
            }
            arrivals.insert(to.clone(), from.clone());
            empty.push(from);
        }
        // The end of the way has the `removed` block, provisioners and protection that apply.
        let mut spared = BTreeSet::new();
        for (from, to) in leaving {
            let declared = outline.declares(from);
            if declared != Some(true) && tracer.keeps(&to) {
                spared.insert(from.clone());
            }
            if declared == Some(false) && !rows.contains_key(&to) {
                arrivals.entry(to).or_insert_with(|| from.clone());
            }
        }
        Ok(Self {
            vacated: arrivals.values().cloned().collect(),
            arrivals,
            routes,
            spared,
        })
    }

    /// As [`Self::resolve`], for rows that first go `back` to an earlier address, given by their
    /// stored one.
    pub fn resolve_after(
        config: &Config,
        blocks: &Blocks<'_>,
        outline: &Outline<'_>,
        rows: &Rows,
        back: &BTreeMap<Address, Address>,
    ) -> Result<Self, Diagnostic> {
        if back.is_empty() {
            return Self::resolve(config, blocks, outline, rows);
        }
        let earlier = |stored| back.get(stored).unwrap_or(stored).clone();
        let mut stored_at = BTreeMap::from_iter(rows.keys().map(|at| (earlier(at), at.clone())));
        let onward = Self::resolve(config, blocks, outline, &stored_at)?;
        let spared = onward
            .spared
            .iter()
            .map(|at| stored_at[at].clone())
            .collect();
        let moving =
            (onward.pending()).filter_map(|(from, to)| Some((to.clone(), stored_at.remove(from)?)));
        let mut arrivals = BTreeMap::from_iter(moving);
        arrivals.extend(stored_at);
        arrivals.retain(|to, from| to != from);
        Ok(Self {
            vacated: arrivals.values().cloned().collect(),
            arrivals,
            routes: onward.routes,
            spared,
        })
    }

    /// What `removed` blocks say of a row, even if it could not move to the one that keeps it.
    pub fn removal_destroys(&self, config: &Config, address: &Address) -> Option<bool> {
        match (self.spared).contains(self.former_address(address).unwrap_or(address)) {
            true => Some(false),
            false => config.removal_destroys(&address.resource),
        }
    }

    /// Exactly these moves, each a former address by its new one.
    pub fn given(arrivals: BTreeMap<Address, Address>) -> Self {
        Self {
            arrivals,
            ..Self::default()
        }
    }

    pub fn former_address(&self, address: &Address) -> Option<&Address> {
        self.arrivals.get(address)
    }

    /// Each move, as its former and new address.
    pub fn pending(&self) -> impl Iterator<Item = (&Address, &Address)> {
        self.arrivals.iter().map(|(to, from)| (from, to))
    }

    /// A row sets out before its destination's instances are known. These destinations turned out
    /// not to exist, while the address that the row left still asks for it.
    pub fn dead_ends(&self, walked: &Walked) -> Vec<Address> {
        let is_dead_end = |(from, to): &(&Address, &Address)| {
            walked.declared.contains(*from) && walked.is_orphan(to)
        };
        Vec::from_iter(self.pending().filter(is_dead_end).map(|(_, to)| to.clone()))
    }

    /// Leaves the rows where they are, while still knowing of earlier renames.
    pub fn postponed(self) -> Self {
        Self {
            routes: self.routes,
            spared: self.spared,
            ..Self::default()
        }
    }

    /// Whether an object that was once at this address lives on at another.
    pub fn was_vacated(&self, address: &Address, rows: &Rows) -> bool {
        let mut onward = self.routes.onward(address);
        self.vacated.contains(address) || onward.any(|later| rows.contains_key(&later))
    }

    /// Moves the rows, and returns every write that this takes.
    pub fn relocate(&self, rows: &mut Rows) -> BTreeMap<Address, Option<Row>> {
        let mut writes = BTreeMap::new();
        let mut successors = BTreeMap::<_, BTreeSet<_>>::new();
        let mut travelling = Vec::new();
        for (from, to) in self.pending() {
            writes.insert(from.clone(), None);
            travelling.extend(rows.remove(from).map(|row| (to.clone(), moved(row, from))));
            if from.resource != to.resource {
                let blocks = successors.entry(from.resource.clone()).or_default();
                blocks.insert(to.resource.clone());
            }
        }
        // A block that keeps some rows is still depended on.
        for address in rows.keys() {
            if let Some(blocks) = successors.get_mut(&address.resource) {
                blocks.insert(address.resource.clone());
            }
        }
        rows.extend(travelling);
        for (address, row) in rows.iter_mut().filter(|_| !self.arrivals.is_empty()) {
            let redirected = row.dependencies().any(|d| successors.contains_key(d));
            if redirected {
                redirect(row, &successors);
            }
            if redirected || self.arrivals.contains_key(address) {
                writes.insert(address.clone(), Some(row.clone()));
            }
        }
        writes
    }
}

fn moved(mut row: Row, from: &Address) -> Row {
    if let Row::Resource(resource) = &mut row {
        resource.owes_update = true;
        resource.former_addresses.push(from.clone());
        for creation in resource.generations_mut().filter_map(|g| g.creation_mut()) {
            creation.former_addresses.push(from.clone());
        }
    }
    row
}

fn redirect(row: &mut Row, successors: &BTreeMap<ResourceAddress, BTreeSet<ResourceAddress>>) {
    let follow = |blocks: &BTreeSet<ResourceAddress>| {
        let now = |block| successors.get(block).cloned();
        (blocks
            .iter()
            .flat_map(|b| now(b).unwrap_or_else(|| [b.clone()].into())))
        .collect()
    };
    let rewrite = |declared: &mut Declared| {
        let dependencies = Arc::make_mut(&mut declared.dependencies);
        dependencies.direct = follow(&dependencies.direct);
        dependencies.bound = follow(&dependencies.bound);
    };
    let Row::Resource(resource) = row else { return };
    for generation in resource.generations_mut() {
        rewrite(&mut generation.declared);
        if let Progress::Updating {
            prior: Some(prior), ..
        } = &mut generation.progress
        {
            rewrite(prior);
        }
    }
}
