//! Remembers the values of locals and of `for_each`, until a block that they read changes.

use purlin_model::Value;

use super::Evaluation;
use crate::config::{Module, Reads};
use crate::eval::undecided;
use crate::fault::Outcome;
use crate::syntax::Expr;

/// A cell for each local, and after those one for each block's `count` or `for_each`. A cell is
/// filled only after the locals that it reads, and emptied with them.
pub(super) struct Memo {
    values: Vec<Option<Outcome<Value>>>,
    /// The filled cells that read each cell, and each block. Emptying the cells empties the list,
    /// so that a run of changes to one block costs no more than the first.
    cell_readers: Vec<Vec<usize>>,
    block_readers: Vec<Vec<usize>>,
}

impl Memo {
    pub fn new(module: &Module) -> Self {
        let cells = module.locals.len() + module.resources.len();
        Self {
            values: vec![None; cells],
            cell_readers: vec![Vec::new(); cells],
            block_readers: vec![Vec::new(); module.resources.len()],
        }
    }

    pub fn forget_readers_of(&mut self, block: usize) {
        let mut stale = std::mem::take(&mut self.block_readers[block]);
        while let Some(cell) = stale.pop() {
            self.values[cell] = None;
            stale.append(&mut self.cell_readers[cell]);
        }
    }

    fn fill(&mut self, cell: usize, value: Outcome<Value>, reads: &Reads) {
        self.values[cell] = Some(value);
        reads
            .locals
            .iter()
            .for_each(|&local| self.cell_readers[local].push(cell));
        reads
            .blocks
            .iter()
            .for_each(|&block| self.block_readers[block].push(cell));
    }
}

impl Evaluation<'_> {
    pub(super) fn local(&self, at: usize) -> Outcome<Value> {
        self.cell(at)
    }

    /// The value of a block's `count` or `for_each`.
    pub(super) fn repetition(&self, block: usize) -> Outcome<Value> {
        self.cell(self.config.root.locals.len() + block)
    }

    /// Fills the cell and those that it reads. The stack is explicit, since a chain of locals may
    /// be far longer than the call stack is deep.
    fn cell(&self, wanted: usize) -> Outcome<Value> {
        let mut pending = Vec::new();
        loop {
            if let Some(outcome) = &self.memo.borrow().values[wanted] {
                return outcome.clone();
            }
            let (cell, next_read) = pending.pop().unwrap_or((wanted, 0));
            let Some((expr, reads)) = self.definition(cell) else {
                self.memo.borrow_mut().values[cell] = Some(Ok(undecided()));
                continue;
            };
            if let Some(&local) = reads.locals.get(next_read) {
                pending.push((cell, next_read + 1));
                pending.extend(
                    self.memo.borrow().values[local]
                        .is_none()
                        .then_some((local, 0)),
                );
            } else {
                let value = self.eval(expr);
                self.memo.borrow_mut().fill(cell, value, reads);
            }
        }
    }

    fn definition(&self, cell: usize) -> Option<(&Expr, &Reads)> {
        let module = &self.config.root;
        match module.locals.get(cell) {
            Some(local) => (!local.in_cycle).then_some((&local.value, &local.reads)),
            None => {
                let block = &module.resources[cell - module.locals.len()];
                Some((block.repetition.expr()?, &block.repetition_reads))
            }
        }
    }
}
