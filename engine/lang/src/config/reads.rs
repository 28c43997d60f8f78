//! Which blocks and locals an expression reads, directly and through locals.

use std::collections::{BTreeSet, HashSet};

use purlin_model::ResourceAddress;

use super::Module;
use crate::reference::Reference;

/// Positions in a [`Module`].
#[derive(Clone, Default)]
pub(crate) struct Reads {
    pub blocks: Vec<usize>,
    pub locals: Vec<usize>,
}

impl Reads {
    /// Takes note of a reference, if it is to a block or local that exists.
    pub fn add(&mut self, module: &Module, reference: Reference) {
        match reference {
            Reference::Block(name) => self.blocks.extend(module.find_block(name)),
            Reference::Local(name) => self.locals.extend(module.find_local(name)),
            _ => {}
        }
    }

    pub fn extend(&mut self, other: &Reads) {
        self.blocks.extend(&other.blocks);
        self.locals.extend(&other.locals);
    }

    /// Replaces each local by its own shortcut, where that is small. Storing every local's full
    /// set of blocks would be quadratic in a long chain, and so would walking the chain for each
    /// of its readers.
    pub fn shortcut(&self, module: &Module) -> Reads {
        const SMALL: usize = 32;
        let mut short = Reads {
            blocks: self.blocks.clone(),
            locals: Vec::new(),
        };
        for &local in &self.locals {
            match &module.locals[local].shortcut {
                inner if inner.blocks.len() + inner.locals.len() <= SMALL => short.extend(inner),
                _ => short.locals.push(local),
            }
        }
        for positions in [&mut short.blocks, &mut short.locals] {
            positions.sort_unstable();
            positions.dedup();
        }
        short
    }

    /// Every block that is read, through any number of locals.
    pub fn dependencies(mut self, module: &Module) -> BTreeSet<ResourceAddress> {
        let mut seen = HashSet::new();
        while let Some(local) = self.locals.pop() {
            if seen.insert(local) {
                self.extend(&module.locals[local].shortcut);
            }
        }
        self.blocks
            .iter()
            .map(|&block| module.resources[block].address.clone())
            .collect()
    }
}
