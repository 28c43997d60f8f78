//! A case as plain data. Any part can be taken out and the rest still runs, so it can be shrunk.

use crate::support::kind::Kind;
use crate::support::script::Fault;

/// A place for one resource block. It keeps its type through renames and removals.
pub type Slot = usize;

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    pub kinds: Vec<Kind>,
    pub rounds: Vec<Round>,
    /// Seeds how long calls and writes take. With 0 they all take the same time.
    pub timing: u64,
    /// Whether the stack converges before the final destroy, which otherwise meets what the faults
    /// left.
    pub converges: bool,
}

/// Some edits, then a plan and its apply.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Round {
    pub edits: Vec<(Slot, Edit)>,
    pub flags: Vec<Flag>,
    pub strikes: Vec<Strike>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edit {
    Declare,
    Remove,
    SetValue(u8),
    SetTrigger(u8),
    /// Gives the object one of a few names, so that names come back.
    SetName(u8),
    /// Gives the object a name that a foreign object has.
    TakeForeignName,
    Reshape(Shape),
    Use(Use),
    DropUses,
    /// Renames the block, with a `moved` block.
    Move,
    /// Renames the block and says nothing.
    Rename,
    /// Declares another resource at the address that the last move left.
    ReuseAddress,
    Retain(bool),
    CreateBeforeDestroy(bool),
    /// Someone deletes the objects by hand.
    Vanish,
    /// Someone changes the objects by hand.
    Alter,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Shape {
    #[default]
    Single,
    Count(u8),
    ForEach(&'static [&'static str]),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Use {
    pub target: Slot,
    /// `id` or `out`.
    pub attribute: &'static str,
    pub via: Via,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Via {
    Input,
    Trigger,
    Binding,
    DependsOn,
    /// The block's `count` cannot be known before the attribute is.
    Count,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Flag {
    Destroy,
    Repair,
    NoRefresh,
    Force,
    Adopt,
    Dev,
    Target(Slot),
    Exclude(Slot),
    Replace(Slot),
    OneAtATime,
    /// If the run asks questions, answer them and run again, under the same strikes.
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strike {
    /// Hits the slot's changing call of this number.
    Change(Slot, u8, Fault),
    /// Fails the slot's `read` or `diff` of this number.
    Query(Slot, u8),
    /// Hits apply's call or store write of this number.
    Moment(u8, Mishap),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// An error here is an error of the store, if the moment is a store write.
    Fault(Fault),
    Stop,
    Abort,
}
