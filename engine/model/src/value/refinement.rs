//! What is known about an unknown.

use std::sync::Arc;

use super::{Kind, Number, Type, Value};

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
    /// These two serve evaluation alone, and are not encoded.
    least: Option<Number>,
    most: Option<Number>,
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
            ..Bounds::default()
        };
        Self::within(not_null, bounds)
    }

    /// Of a number, with both ends included.
    pub fn between(not_null: bool, least: Option<Number>, most: Option<Number>) -> Self {
        let bounds = Bounds {
            least,
            most,
            ..Bounds::default()
        };
        Self::within(not_null, bounds)
    }

    fn within(not_null: bool, bounds: Bounds) -> Self {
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

/// The most unknown elements that a list is spelled out with.
const LONGEST_SPELLED_OUT: u64 = 1_000_000;

impl Value {
    /// An unknown or, where the facts leave no choice of number or length, what they describe.
    pub fn narrowed(ty: Type, facts: Refinement) -> Self {
        let present = facts.not_null;
        let unknown = Self::refined(ty.clone(), facts);
        let (shortest, longest) = unknown.length_range();
        let length = longest.filter(|n| *n == shortest && *n <= LONGEST_SPELLED_OUT);
        let unknowns = |ty: &Type, count| vec![Self::unknown(ty.clone()); count as usize];
        match (&ty, length, unknown.number_range()) {
            (Type::Dynamic, ..) => Self::unknown(ty),
            _ if !present => unknown,
            (Type::List(ty), Some(n), _) => Self::list(Type::clone(ty), unknowns(ty, n)),
            (Type::Set(ty), Some(n @ 0..=1), _) => Self::set(Type::clone(ty), unknowns(ty, n)),
            (Type::Map(ty), Some(0), _) => Self::empty_map(Type::clone(ty)),
            (.., (Some(least), Some(most))) if least == most => least.clone().into(),
            _ => unknown,
        }
    }

    /// An unknown collection whose length lies in a range, as from [`Self::length_range`].
    pub fn of_length(ty: Type, not_null: bool, (least, most): (u64, Option<u64>)) -> Self {
        let least = Some(least).filter(|least| *least > 0);
        Self::narrowed(ty, Refinement::new(not_null, None, least, most))
    }

    /// Whether it is certain that this is not null, and will not turn out to be.
    pub fn is_never_null(&self) -> bool {
        match self.kind() {
            Kind::Unknown(_, facts) => facts.not_null,
            _ => !self.is_null(),
        }
    }

    /// The fewest and the most elements that this can turn out to have.
    pub fn length_range(&self) -> (u64, Option<u64>) {
        let exactly = |length: usize| (length as u64, Some(length as u64));
        match self.kind() {
            Kind::Unknown(Type::Tuple(types), _) => exactly(types.len()),
            Kind::Unknown(Type::Object(types), _) => exactly(types.len()),
            Kind::Unknown(_, facts) => (facts.min_length().unwrap_or(0), facts.max_length()),
            // Unknown elements may turn out to equal others.
            Kind::Set(_, items) if !self.is_wholly_known() => (1, Some(items.len() as u64)),
            _ => self.length().map_or((0, None), exactly),
        }
    }

    /// Whether this is a known collection, object or tuple whose length is certain.
    pub fn has_known_length(&self) -> bool {
        let (least, most) = self.length_range();
        !self.is_unknown() && most == Some(least)
    }

    /// The least and the most that this number can turn out to be.
    pub fn number_range(&self) -> (Option<&Number>, Option<&Number>) {
        match self.kind() {
            Kind::Unknown(
                _,
                Refinement {
                    bounds: Some(bounds),
                    ..
                },
            ) => (bounds.least.as_ref(), bounds.most.as_ref()),
            _ => (self.as_number(), self.as_number()),
        }
    }

    /// What this string is certain to start with.
    pub fn known_prefix(&self) -> &str {
        match self.kind() {
            Kind::Unknown(_, facts) => facts.prefix(),
            _ => self.as_str(),
        }
        .unwrap_or_default()
    }
}
