//! Values: what configurations compute, providers exchange and rows store.

mod convert;
mod display;
mod encoding;
mod fields;
mod known;
mod marks;
mod number;
mod path;
mod refinement;
mod set;
#[cfg(test)]
mod tests;
mod types;
mod unify;

use std::sync::Arc;

use unicode_normalization::{UnicodeNormalization, is_nfc};

pub use convert::ConvertError;
pub use fields::{FieldName, Fields};
pub use known::{KnownValue, NotKnownError};
pub use marks::Marks;
pub use number::{Number, ParseNumberError};
pub use path::{Path, Step};
pub use refinement::Refinement;
pub use types::Type;

/// How deeply values, expressions and blocks may nest.
pub const MAX_DEPTH: usize = 256;

/// What a value is, apart from its marks. The type in a collection is that of its elements.
#[derive(Clone, PartialEq)]
pub enum Kind {
    Null(Type),
    Unknown(Type, Refinement),
    Bool(bool),
    Number(Number),
    String(Arc<str>),
    List(Type, Arc<[Value]>),
    Set(Type, Arc<[Value]>),
    Map(Type, Fields),
    Object(Fields),
    Tuple(Arc<[Value]>),
}

/// An immutable value, cheap to clone. Printing one never shows a sensitive or ephemeral part.
#[derive(Clone, PartialEq)]
pub struct Value {
    kind: Kind,
    marks: Marks,
    // The rest sums up the contents, so that asking about them never walks the value.
    inner_marks: Marks,
    wholly_known: bool,
    depth: u16,
    size: u32,
}

impl Value {
    fn new(kind: Kind) -> Self {
        let (mut inner_marks, mut depth, mut size) = (Marks::NONE, 0, 1u32);
        let mut wholly_known = !matches!(kind, Kind::Unknown(..));
        let mut add = |child: &Value| {
            inner_marks = inner_marks.union(child.deep_marks());
            wholly_known &= child.wholly_known;
            depth = child.depth.max(depth);
            size = size.saturating_add(child.size);
        };
        let is_container = match &kind {
            Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => {
                items.iter().for_each(&mut add);
                true
            }
            Kind::Map(_, fields) | Kind::Object(fields) => {
                fields.values().for_each(&mut add);
                true
            }
            _ => false,
        };
        Self {
            kind,
            marks: Marks::NONE,
            inner_marks,
            wholly_known,
            depth: depth.saturating_add(is_container.into()),
            size,
        }
    }

    pub fn null(ty: Type) -> Self {
        Self::new(Kind::Null(ty))
    }

    pub fn unknown(ty: Type) -> Self {
        Self::refined(ty, Refinement::default())
    }

    /// An unknown value about which something is known.
    pub fn refined(ty: Type, refinement: Refinement) -> Self {
        Self::new(Kind::Unknown(ty, refinement))
    }

    pub fn bool(value: bool) -> Self {
        Self::new(Kind::Bool(value))
    }

    pub fn number(value: impl Into<Number>) -> Self {
        Self::new(Kind::Number(value.into()))
    }

    /// A string, normalised to NFC.
    pub fn string(text: impl AsRef<str>) -> Self {
        let text = text.as_ref();
        Self::new(Kind::String(if is_normal(text) {
            text.into()
        } else {
            text.nfc().collect::<String>().into()
        }))
    }

    pub fn list(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Kind::List(element, items.into_iter().collect()))
    }

    /// A set in canonical order, without duplicates. Its elements have no path, so their marks
    /// move to the set itself.
    pub fn set(element: Type, items: impl IntoIterator<Item = Value>) -> Self {
        let (items, marks) = set::canonical(items);
        Self::new(Kind::Set(element, items)).with_marks(marks)
    }

    pub fn map(
        element: Type,
        entries: impl IntoIterator<Item = (impl Into<FieldName>, Value)>,
    ) -> Self {
        Self::new(Kind::Map(element, entries.into_iter().collect()))
    }

    pub fn object(attributes: impl IntoIterator<Item = (impl Into<FieldName>, Value)>) -> Self {
        Self::of_fields(attributes.into_iter().collect())
    }

    pub(crate) fn of_fields(fields: Fields) -> Self {
        Self::new(Kind::Object(fields))
    }

    pub fn tuple(items: impl IntoIterator<Item = Value>) -> Self {
        Self::new(Kind::Tuple(items.into_iter().collect()))
    }

    pub fn empty_object() -> Self {
        Self::of_fields(Fields::default())
    }

    pub fn empty_map(element: Type) -> Self {
        Self::new(Kind::Map(element, Fields::default()))
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    /// The value's type. For an object or a tuple this visits every part.
    pub fn ty(&self) -> Type {
        match &self.kind {
            Kind::Null(ty) | Kind::Unknown(ty, _) => ty.clone(),
            Kind::Bool(_) => Type::Bool,
            Kind::Number(_) => Type::Number,
            Kind::String(_) => Type::String,
            Kind::List(element, _) => Type::list(element.clone()),
            Kind::Set(element, _) => Type::set(element.clone()),
            Kind::Map(element, _) => Type::map(element.clone()),
            Kind::Object(fields) => {
                Type::object(fields.iter().map(|(k, v)| (k.to_string(), v.ty())))
            }
            Kind::Tuple(items) => Type::tuple(items.iter().map(Value::ty)),
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null(_))
    }

    /// Whether the value itself is unknown. A known collection may still hold unknowns.
    pub fn is_unknown(&self) -> bool {
        matches!(self.kind, Kind::Unknown(..))
    }

    pub fn is_wholly_known(&self) -> bool {
        self.wholly_known
    }

    /// Levels of nesting: 0 for a string, 1 for a list of strings.
    pub fn depth(&self) -> usize {
        self.depth.into()
    }

    /// How many values this is made of, itself included. A shared part counts each time.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    /// The number of elements or fields of a known collection, object or tuple.
    pub fn length(&self) -> Option<usize> {
        let elements = self.elements().map(<[Value]>::len);
        elements.or_else(|| self.fields().map(Fields::len))
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self.kind {
            Kind::Bool(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_number(&self) -> Option<&Number> {
        match &self.kind {
            Kind::Number(number) => Some(number),
            _ => None,
        }
    }

    /// A field of an object or map. It does not inherit the container's marks.
    pub fn attribute(&self, name: &str) -> Option<&Value> {
        self.fields()?.get(name)
    }

    /// The fields of an object or map.
    pub fn fields(&self) -> Option<&Fields> {
        match &self.kind {
            Kind::Map(_, fields) | Kind::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// The elements of a list, set or tuple.
    pub fn elements(&self) -> Option<&[Value]> {
        match &self.kind {
            Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => Some(items),
            _ => None,
        }
    }

    /// The elements or the fields' values, in order.
    pub fn children(&self) -> impl Iterator<Item = &Value> {
        let fields = self.fields().into_iter().flat_map(Fields::values);
        self.elements().into_iter().flatten().chain(fields)
    }

    /// Deep equality that ignores marks and the types of nulls and of empty collections. It is
    /// false if either side holds an unknown.
    pub fn same_as(&self, other: &Value) -> bool {
        if !self.wholly_known || !other.wholly_known {
            return false;
        }
        match (&self.kind, &other.kind) {
            (Kind::Null(_), Kind::Null(_)) => true,
            (Kind::List(_, a), Kind::List(_, b))
            | (Kind::Set(_, a), Kind::Set(_, b))
            | (Kind::Tuple(a), Kind::Tuple(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.same_as(b))
            }
            (Kind::Map(_, a), Kind::Map(_, b)) | (Kind::Object(a), Kind::Object(b)) => {
                a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| a.same_as(b))
            }
            (Kind::Bool(_) | Kind::Number(_) | Kind::String(_), _) => self.kind == other.kind,
            _ => false,
        }
    }

    /// The same container, with its own marks, holding what `change` makes of each child.
    pub fn map_children(&self, mut change: impl FnMut(Step, &Value) -> Value) -> Value {
        let mut children = self.steps().map(|(step, child)| change(step, child));
        self.with_children(&mut children)
    }

    /// As [`Self::map_children`], where `change` is given a field's name and returns `None` to keep
    /// a child. If it keeps them all the result is `None` too, and nothing was copied.
    pub(crate) fn revise_children(
        &self,
        mut change: impl FnMut(Option<&str>, &Value) -> Option<Value>,
    ) -> Option<Value> {
        let mut names = self.fields().into_iter().flat_map(Fields::names);
        let mut revise = |child| change(names.next(), child);
        let mut rest = self.children().enumerate();
        let (kept, first) = rest.find_map(|(at, child)| Some((at, revise(child)?)))?;
        let rest = rest.map(|(_, child)| revise(child).unwrap_or_else(|| child.clone()));
        let before = self.children().take(kept).cloned();
        Some(self.with_children(&mut before.chain([first]).chain(rest)))
    }

    fn with_children(&self, children: &mut dyn Iterator<Item = Value>) -> Value {
        let mut refill = |fields: &Fields| {
            fields.map_values(|old| children.next().unwrap_or_else(|| old.clone()))
        };
        let rebuilt = match &self.kind {
            Kind::Map(ty, fields) => Value::new(Kind::Map(ty.clone(), refill(fields))),
            Kind::Object(fields) => Value::new(Kind::Object(refill(fields))),
            Kind::List(ty, _) => Value::list(ty.clone(), children),
            Kind::Set(ty, _) => Value::set(ty.clone(), children),
            Kind::Tuple(_) => Value::tuple(children),
            _ => return self.clone(),
        };
        rebuilt.with_marks(self.marks)
    }
}

fn is_normal(text: &str) -> bool {
    text.is_ascii() || is_nfc(text)
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::bool(value)
    }
}

impl From<i64> for Value {
    fn from(value: i64) -> Self {
        Self::number(value)
    }
}

impl From<Number> for Value {
    fn from(value: Number) -> Self {
        Self::number(value)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::string(text)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::string(text)
    }
}
