//! Which addresses `-target` and `-exclude` let a plan touch.

use std::collections::{BTreeMap, BTreeSet};

use purlin_model::plan::Goal;
use purlin_model::{Address, Diagnostic, ResourceAddress, nearest};

use super::Rows;
use super::moves::Renames;
use super::outline::Outline;
use super::pattern::{Pattern, invalid};
use crate::PlanOptions;
use crate::blocks::Blocks;
use crate::session::Session;

#[derive(Default)]
pub(super) struct Selection {
    targets: Vec<Pattern>,
    excludes: Vec<Pattern>,
    /// Blocks that are selected whole, each with the block that drew it in.
    drawn_in: BTreeMap<ResourceAddress, ResourceAddress>,
    /// Blocks with at least one instance that may be selected.
    touched: BTreeSet<ResourceAddress>,
}

type Edges<'e> = BTreeMap<&'e ResourceAddress, BTreeSet<&'e ResourceAddress>>;

/// The blocks whose rows record a dependency on each block.
pub(super) fn stored_dependents(rows: &Rows) -> Edges<'_> {
    let mut dependents = Edges::new();
    for (address, row) in rows {
        for dependency in row.dependencies() {
            dependents
                .entry(dependency)
                .or_default()
                .insert(&address.resource);
        }
    }
    dependents
}

impl Selection {
    pub fn resolve(
        session: &Session<'_>,
        blocks: &Blocks<'_>,
        outline: &Outline<'_>,
        rows: &Rows,
        options: &PlanOptions,
    ) -> Result<Self, Diagnostic> {
        if options.targets.is_empty() && options.excludes.is_empty() {
            return Ok(Self::default());
        }
        // A block whose keys are not known yet stands for all of them.
        let mut unexpanded = BTreeSet::new();
        let mut known: BTreeSet<Address> = rows.keys().cloned().collect();
        for block in blocks.iter().filter(|_| options.converges()) {
            match outline.instances(block.address()) {
                Some(instances) if !instances.is_empty() => known.extend(instances.iter().cloned()),
                Some(_) => drop(known.insert(block.address().instance(None))),
                None => drop(unexpanded.insert(block.address().instance(None))),
            }
        }
        let finds = |pattern: &Pattern| {
            known.iter().any(|address| pattern.matches(address))
                || unexpanded.iter().any(|b| pattern.may_match_within(b))
        };
        let mut selection = Self::default();
        for text in &options.targets {
            let pattern = Pattern::parse(text, &known)?;
            if !finds(&pattern) {
                return Err(unmatched(text, &known));
            }
            selection.targets.push(pattern);
        }
        for text in &options.excludes {
            let pattern = Pattern::parse(text, &known)?;
            if !finds(&pattern) {
                let summary = format!("-exclude={text} matches nothing");
                session.report(Diagnostic::warning("unmatched_exclude", summary));
            }
            selection.excludes.push(pattern);
        }

        let named = known.iter().filter(|address| selection.names(address));
        let perhaps_named = unexpanded.iter().filter(|block| {
            let targeted = |pattern: &Pattern| pattern.may_match_within(block);
            selection.names(block)
                || (!selection.excludes(block) && selection.targets.iter().any(targeted))
        });
        selection.touched = (named.chain(perhaps_named).map(|a| a.resource.clone())).collect();
        if selection.touched.is_empty() {
            return Err(invalid("the selection is empty".into())
                .with_help("Every target is excluded. Remove an -exclude."));
        }
        let edges = match options.goal {
            Goal::Destroy => stored_dependents(rows),
            Goal::Repair | Goal::Refresh => Edges::new(),
            _ => blocks
                .iter()
                .map(|b| (b.address(), b.needs.clone()))
                .collect(),
        };
        selection.draw_in(&edges);
        selection.refuse_excluded(known.iter().chain(&unexpanded))?;
        Ok(selection)
    }

    pub fn is_everything(&self) -> bool {
        self.targets.is_empty() && self.excludes.is_empty()
    }

    /// For a declared address, or for any row in a destroy.
    pub fn covers(&self, address: &Address) -> bool {
        self.names(address) || self.drawn_in.contains_key(&address.resource)
    }

    /// A row that is no longer declared goes only if a target names it.
    pub fn covers_orphan(&self, address: &Address) -> bool {
        self.is_everything() || (!self.targets.is_empty() && self.names(address))
    }

    pub fn touches(&self, block: &ResourceAddress) -> bool {
        self.is_everything() || self.touched.contains(block) || self.drawn_in.contains_key(block)
    }

    /// Renames happen all together or not at all, so a partial plan leaves them for a full one.
    pub fn admit(&self, renames: Renames) -> Result<Renames, Diagnostic> {
        if self.is_everything() {
            return Ok(renames);
        }
        let selected = |(from, to): &(&Address, &Address)| self.covers(from) || self.covers(to);
        if let Some((from, to)) = renames.pending().find(selected) {
            let summary = format!("the selection touches the pending move of {from} to {to}");
            return Err(Diagnostic::error("unsafe_selection", summary)
                .with_help("Apply the move without -target or -exclude first."));
        }
        Ok(renames.postponed())
    }

    fn excludes(&self, address: &Address) -> bool {
        self.excludes.iter().any(|pattern| pattern.matches(address))
    }

    fn names(&self, address: &Address) -> bool {
        (self.targets.is_empty() || self.targets.iter().any(|p| p.matches(address)))
            && !self.excludes(address)
    }

    fn draw_in(&mut self, edges: &Edges<'_>) {
        let mut frontier: Vec<&ResourceAddress> = self.touched.iter().collect();
        while let Some(block) = frontier.pop() {
            for &next in edges.get(block).into_iter().flatten() {
                if !self.drawn_in.contains_key(next) {
                    self.drawn_in.insert(next.clone(), block.clone());
                    frontier.push(next);
                }
            }
        }
    }

    fn refuse_excluded<'k>(
        &self,
        mut known: impl Iterator<Item = &'k Address>,
    ) -> Result<(), Diagnostic> {
        let needed = |a: &&Address| self.drawn_in.contains_key(&a.resource) && self.excludes(a);
        let Some(excluded) = known.find(needed) else {
            return Ok(());
        };
        let mut chain = vec![excluded.to_string()];
        let mut at = &excluded.resource;
        while let Some(by) = self.drawn_in.get(at) {
            chain.push(by.to_string());
            if self.touched.contains(by) {
                break;
            }
            at = by;
        }
        chain.reverse();
        Err(invalid(format!(
            "{excluded} is excluded, but the selection needs it"
        ))
        .with_detail(chain.join(" -> "))
        .with_help("Exclude the start of that chain too, or exclude neither."))
    }
}

fn unmatched(text: &str, known: &BTreeSet<Address>) -> Diagnostic {
    let names: BTreeSet<String> = known.iter().map(|a| a.resource.to_string()).collect();
    let help = match nearest(text, names.iter().map(String::as_str)) {
        Some(near) => format!("Did you mean {near}?"),
        None => "`purlin state list` shows the stored addresses.".to_owned(),
    };
    invalid(format!("-target={text} matches nothing")).with_help(help)
}
