//! Works out which parts of two values correspond, and how each has changed.

use std::hash::Hash;
use std::time::{Duration, Instant};

use prost::Message;
use purlin_proto::v1::Value;
use similar::{Algorithm, DiffTag};

use super::paths::{Cursor, Step};
use crate::values::{Shape, hides_something};

/// Past this, a comparison settles for a longer diff that is still correct.
const PATIENCE: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, PartialEq)]
pub enum Sign {
    Keep,
    Add,
    Remove,
    Update,
}

#[derive(Clone, Copy)]
pub enum Change<'a> {
    /// One value, all of whose lines bear the sign.
    Whole(Sign, &'a Value),
    Update(&'a Value, &'a Value),
}

impl<'a> Change<'a> {
    /// For two sides that are known to differ.
    pub fn between(before: Option<&'a Value>, after: Option<&'a Value>) -> Option<Self> {
        match (before, after) {
            (None, None) => None,
            (None, Some(after)) => Some(Self::Whole(Sign::Add, after)),
            (Some(before), None) => Some(Self::Whole(Sign::Remove, before)),
            (Some(before), Some(after)) => Some(Self::Update(before, after)),
        }
    }

    pub fn at(before: Option<&'a Value>, after: Option<&'a Value>, place: Place) -> Option<Self> {
        match (before, after) {
            // Hidden values all look alike, so only the engine's paths can tell them apart.
            (Some(old), Some(new))
                if old == new && !(place.changed.touched() && hides_something(new)) =>
            {
                Some(Self::Whole(Sign::Keep, new))
            }
            _ => Self::between(before, after),
        }
    }

    pub fn sign(self) -> Sign {
        match self {
            Self::Whole(sign, _) => sign,
            Self::Update(..) => Sign::Update,
        }
    }
}

/// A place in a value, relative to the paths that change and to those that force a replacement.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub changed: Cursor<'a>,
    pub replaces: Cursor<'a>,
}

impl<'a> Place<'a> {
    /// For values that come with no paths: anything hidden in them may have changed.
    pub const ANYWHERE: Self = Self {
        changed: Cursor::Within,
        replaces: Cursor::Clear,
    };

    pub fn child(self, step: Step<'a>) -> Self {
        Self {
            changed: self.changed.child(step),
            replaces: self.replaces.child(step),
        }
    }
}

pub fn pair_elements<'a>(
    old: &'a [Value],
    new: &'a [Value],
    place: Place<'a>,
    is_set: bool,
) -> Vec<(Change<'a>, Place<'a>)> {
    let [old_keys, new_keys] =
        [old, new].map(|side| side.iter().map(Value::encode_to_vec).collect::<Vec<_>>());
    let mut elements = Vec::new();
    let mut push = |from: Option<usize>, to: Option<usize>| {
        let mut at = place.child(Step::Index(to.or(from).unwrap_or_default() as u64));
        if from != to {
            at.changed = place.changed.any_child();
        }
        let change = Change::at(
            from.map(|index| &old[index]),
            to.map(|index| &new[index]),
            at,
        );
        elements.extend(change.map(|change| (change, at)));
    };
    let is_record = |value| matches!(Shape::of(value), Shape::Fields(_));
    for operation in compare(&old_keys, &new_keys) {
        let (tag, mut from, mut to) = operation.as_tag_tuple();
        // A record that takes another's place in a list is most likely that record, edited.
        while !from.is_empty()
            && !to.is_empty()
            && (tag == DiffTag::Equal
                || !is_set && is_record(&old[from.start]) && is_record(&new[to.start]))
        {
            push(from.next(), to.next());
        }
        from.for_each(|index| push(Some(index), None));
        to.for_each(|index| push(None, Some(index)));
    }
    elements
}

pub fn pair_lines<'a>(old: &'a str, new: &'a str) -> (Vec<Sign>, Vec<&'a str>) {
    // A final newline that only one side has shows as an empty line.
    let (old, new) = old
        .strip_suffix('\n')
        .zip(new.strip_suffix('\n'))
        .unwrap_or((old, new));
    let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
    let mut lines = Vec::new();
    for operation in compare(&old, &new) {
        let (tag, from, to) = operation.as_tag_tuple();
        if tag == DiffTag::Equal {
            lines.extend(from.map(|index| (Sign::Keep, old[index])));
        } else {
            lines.extend(from.map(|index| (Sign::Remove, old[index])));
            lines.extend(to.map(|index| (Sign::Add, new[index])));
        }
    }
    lines.into_iter().unzip()
}

fn compare<T: Hash + Ord>(old: &[T], new: &[T]) -> Vec<similar::DiffOp> {
    similar::capture_diff_slices_deadline(
        Algorithm::Myers,
        old,
        new,
        Some(Instant::now() + PATIENCE),
    )
}
