//! What is known about an unknown.

use std::sync::Arc;

/// Facts that will hold for an unknown once it is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refinement {
    not_null: bool,
    bounds: Option<Arc<Bounds>>,
}

#[derive(Debug, Default, PartialEq, Eq)]
struct Bounds {
    prefix: Option<String>,
    min_length: Option<u64>,
    max_length: Option<u64>,
}

impl Refinement {
    pub const NOT_NULL: Self = Self {
        not_null: true,
        bounds: None,
    };

    pub fn new(
        not_null: bool,
        prefix: Option<String>,
        min_length: Option<u64>,
        max_length: Option<u64>,
    ) -> Self {
        let prefix = prefix.filter(|prefix| !prefix.is_empty());
        let bounds = Bounds {
            prefix,
            min_length,
            max_length,
        };
        Self {
            not_null,
            bounds: (bounds != Bounds::default()).then(|| Arc::new(bounds)),
        }
    }

    pub fn not_null(&self) -> bool {
        self.not_null
    }

    /// How a string starts.
    pub fn prefix(&self) -> Option<&str> {
        self.bounds.as_ref()?.prefix.as_deref()
    }

    /// The fewest elements that a collection has.
    pub fn min_length(&self) -> Option<u64> {
        self.bounds.as_ref()?.min_length
    }

    /// The most elements that a collection has.
    pub fn max_length(&self) -> Option<u64> {
        self.bounds.as_ref()?.max_length
    }
}
