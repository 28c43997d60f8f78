//! Marks, and how they are read, copied and removed.

use super::{Kind, Value};

/// Restrictions that follow a value into everything computed from it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Marks {
    /// Never shown.
    pub sensitive: bool,
    /// Never stored.
    pub ephemeral: bool,
}

impl Marks {
    pub const NONE: Self = Self {
        sensitive: false,
        ephemeral: false,
    };
    pub const SENSITIVE: Self = Self {
        sensitive: true,
        ephemeral: false,
    };
    pub const EPHEMERAL: Self = Self {
        sensitive: false,
        ephemeral: true,
    };

    #[must_use]
    pub fn union(self, other: Self) -> Self {
        Self {
            sensitive: self.sensitive || other.sensitive,
            ephemeral: self.ephemeral || other.ephemeral,
        }
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }
}

impl Value {
    /// The marks on the value itself.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// The marks on the value and on all of its parts.
    pub fn deep_marks(&self) -> Marks {
        self.marks.union(self.inner_marks)
    }

    /// Adds marks to the value itself.
    #[must_use]
    pub fn with_marks(mut self, marks: Marks) -> Self {
        self.marks = self.marks.union(marks);
        self
    }

    /// Removes the value's own marks. Its parts keep theirs.
    #[must_use]
    pub fn unmarked(mut self) -> Self {
        self.marks = Marks::NONE;
        self
    }

    #[must_use]
    pub fn unmarked_deep(&self) -> Self {
        if self.inner_marks.is_empty() {
            return self.clone().unmarked();
        }
        self.map_children(|_, child| child.unmarked_deep())
            .unmarked()
    }

    /// Adds `other`'s marks at the same paths. A path that this value lacks is skipped.
    #[must_use]
    pub fn with_marks_from(&self, other: &Value) -> Self {
        if other.inner_marks.is_empty() {
            return self.clone().with_marks(other.marks);
        }
        if matches!(self.kind, Kind::Set(..)) {
            return self.clone().with_marks(other.deep_marks());
        }
        self.map_children(|step, child| match other.child(&step) {
            Some(source) => child.with_marks_from(source),
            None => child.clone(),
        })
        .with_marks(other.marks)
    }
}
