//! Remembers each module instance's named values, until a block that they read changes.
//!
//! A chain of locals and modules may be far longer than the call stack is deep, so cells are not
//! computed by recursion. A computation that meets empty cells reads them as unknown, and is done
//! again once they are filled.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;
use purlin_model::Value;

use super::Evaluation;
use super::frames::FrameId;
use super::instances::Keys;
use crate::eval::undecided;
use crate::fault::{Fault, Faults, Outcome};

/// Something with instances, by its position in its module.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Repeated {
    Block(usize),
    Call(usize),
    Provider(usize),
}

/// A value of one frame. The numbers are positions in its module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Cell {
    Variable(usize),
    /// Fails if the variable fails a validation.
    Validated(usize),
    Local(usize),
    Output(usize),
    /// The value of `count`, `for_each` or `enabled`.
    Repetition(Repeated),
    Keys(Repeated),
    /// Every instance of a call, with one output of the called module or with all.
    Call(usize, Option<usize>),
    /// Never filled: it only has readers.
    Block(usize),
}

#[derive(Clone)]
pub(super) enum Content {
    Value(Value),
    Keys(Option<Arc<Keys>>),
}

#[derive(Default)]
pub(super) struct Memo {
    numbers: HashMap<(FrameId, Cell), usize>,
    slots: Vec<Slot>,
}

struct Slot {
    name: (FrameId, Cell),
    state: State,
    /// The filled slots that read it. Emptying them empties the list, so that a run of changes to
    /// one block costs no more than the first.
    readers: Vec<usize>,
}

enum State {
    Empty,
    /// Waits for the cells that it reads. Meeting it again is a cycle, which loading has reported.
    Started,
    Filled(Outcome<Content>),
}

/// The slots that one computation read, and those of them that were empty.
#[derive(Default)]
struct Trace {
    read: Vec<usize>,
    empty: Vec<usize>,
}

impl Memo {
    fn number(&mut self, frame: FrameId, cell: Cell) -> usize {
        *self.numbers.entry((frame, cell)).or_insert_with(|| {
            self.slots.push(Slot {
                name: (frame, cell),
                state: State::Empty,
                readers: Vec::new(),
            });
            self.slots.len() - 1
        })
    }

    pub fn forget_readers_of(&mut self, frame: FrameId, block: usize) {
        let mut stale = Vec::from_iter(self.numbers.get(&(frame, Cell::Block(block))).copied());
        while let Some(number) = stale.pop() {
            self.slots[number].state = State::Empty;
            stale.append(&mut self.slots[number].readers);
        }
    }

    fn fill(&mut self, number: usize, content: Outcome<Content>, mut read: Vec<usize>) {
        self.slots[number].state = State::Filled(content);
        read.sort_unstable();
        read.dedup();
        for other in read {
            self.slots[other].readers.push(number);
        }
    }
}

/// Reads cells, either for the computation of another cell or for a caller outside.
#[derive(Clone, Copy)]
pub(super) struct Reader<'a> {
    pub evaluation: &'a Evaluation<'a>,
    trace: Option<&'a RefCell<Trace>>,
}

impl Evaluation<'_> {
    pub(super) fn reader(&self) -> Reader<'_> {
        Reader {
            evaluation: self,
            trace: None,
        }
    }

    fn fill(&self, wanted: usize) {
        let mut pending = vec![wanted];
        while let Some(&number) = pending.last() {
            let (frame, cell) = match &mut self.memo.borrow_mut().slots[number] {
                Slot {
                    state: State::Filled(_),
                    ..
                } => {
                    pending.pop();
                    continue;
                }
                slot => {
                    slot.state = State::Started;
                    slot.name
                }
            };
            let trace = RefCell::default();
            let reader = Reader {
                evaluation: self,
                trace: Some(&trace),
            };
            let content = reader.compute(frame, cell);
            let Trace { read, empty } = trace.into_inner();
            match empty.is_empty() {
                true => self.memo.borrow_mut().fill(number, content, read),
                false => pending.extend(empty),
            }
        }
    }
}

impl Reader<'_> {
    fn content(&self, frame: FrameId, cell: Cell) -> Outcome<Option<Content>> {
        let memo = &self.evaluation.memo;
        let number = memo.borrow_mut().number(frame, cell);
        if matches!(memo.borrow().slots[number].state, State::Empty) {
            match self.trace {
                Some(trace) => trace.borrow_mut().empty.push(number),
                None => self.evaluation.fill(number),
            }
        }
        if let Some(trace) = self.trace {
            trace.borrow_mut().read.push(number);
        }
        match &memo.borrow().slots[number].state {
            State::Filled(content) => content.clone().map(Some),
            State::Empty | State::Started => Ok(None),
        }
    }

    /// A cell's value, or all of its faults.
    pub fn outcome(&self, frame: FrameId, cell: Cell) -> Outcome<Value> {
        Ok(match self.content(frame, cell)? {
            Some(Content::Value(value)) => value,
            _ => undecided(),
        })
    }

    /// A cell's value for an expression.
    pub fn value(&self, frame: FrameId, cell: Cell) -> Outcome<Value> {
        self.outcome(frame, cell).map_err(inherited)
    }

    /// Absent while they are unknown.
    pub fn keys(&self, frame: FrameId, of: Repeated) -> Outcome<Option<Arc<Keys>>> {
        if self.evaluation.repetition(frame, of).expr().is_none() {
            return Ok(Some(self.evaluation.only_key.clone()));
        }
        Ok(match self.content(frame, Cell::Keys(of))? {
            Some(Content::Keys(keys)) => keys,
            _ => None,
        })
    }

    pub fn note_block(&self, frame: FrameId, block: usize) {
        if let Some(trace) = self.trace {
            let number = self
                .evaluation
                .memo
                .borrow_mut()
                .number(frame, Cell::Block(block));
            trace.borrow_mut().read.push(number);
        }
    }
}

/// A reader fails with the first fault alone, or faults would multiply along a chain.
pub(super) fn inherited(faults: Faults) -> Faults {
    faults.into_iter().take(1).map(Fault::fatal).collect()
}
