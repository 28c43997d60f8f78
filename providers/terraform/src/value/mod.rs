//! Values as Terraform providers have them, and their forms on each wire.

pub(crate) mod engine;
pub(crate) mod json;
pub mod msgpack;
mod number;
pub(crate) mod path;
mod types;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

pub use self::number::Number;
pub use self::path::Step;
pub use self::types::Type;
use crate::tfplugin::Encoded;

/// It has no `Debug`, since nothing here knows which values are secret. Two unknowns are equal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    Null(Typed),
    Unknown(Typed),
    Bool(bool),
    Number(Number),
    String(String),
    List(Typed, Vec<Value>),
    /// Sorted, so that equal sets are equal values. [`Value::set`] sees to that.
    Set(Typed, Vec<Value>),
    Map(Typed, Fields),
    Object(Fields),
    Tuple(Vec<Value>),
}

pub type Fields = BTreeMap<String, Value>;

/// The type of a null, an unknown or a collection's elements. It plays no part in comparisons.
#[derive(Clone)]
pub struct Typed(pub Type);

/// Why bytes or a value do not fit a type. It never quotes a value or a map's key.
#[derive(Debug, PartialEq)]
pub struct Mismatch(String);

pub type Fitted<T> = Result<T, Mismatch>;

pub(crate) static NULL: Value = Value::Null(Typed(Type::Dynamic));

impl Value {
    pub fn null(ty: &Type) -> Self {
        Self::Null(Typed(ty.clone()))
    }

    pub fn unknown(ty: &Type) -> Self {
        Self::Unknown(Typed(ty.clone()))
    }

    pub fn string(text: &str) -> Self {
        Self::String(normalized(text))
    }

    pub fn set(element: &Type, mut items: Vec<Self>) -> Self {
        items.sort();
        items.dedup_by(|a, b| a == b && a.is_known());
        Self::Set(Typed(element.clone()), items)
    }

    /// The list, set or tuple that `ty` calls for.
    fn sequence(ty: &Type, items: Vec<Self>) -> Self {
        match ty {
            Type::List(element) => Self::List(Typed(Type::clone(element)), items),
            Type::Set(element) => Self::set(element, items),
            _ => Self::Tuple(items),
        }
    }

    /// The map or object that `ty` calls for. An attribute that is not given is null.
    fn record(ty: &Type, mut fields: Fields) -> Self {
        match ty {
            Type::Map(element) => return Self::Map(Typed(Type::clone(element)), fields),
            Type::Object(attributes) if fields.len() < attributes.len() => {
                for (name, ty) in attributes.iter() {
                    fields.entry(name.clone()).or_insert_with(|| Self::null(ty));
                }
            }
            _ => {}
        }
        Self::Object(fields)
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null(_))
    }

    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Unknown(_))
    }

    /// Whether nothing in it, at any depth, is unknown.
    pub fn is_known(&self) -> bool {
        !self.is_unknown() && self.children().all(|(_, child)| child.is_known())
    }

    pub fn items(&self) -> Option<&[Self]> {
        match self {
            Self::List(_, items) | Self::Set(_, items) | Self::Tuple(items) => Some(items),
            _ => None,
        }
    }

    pub fn fields(&self) -> Option<&Fields> {
        match self {
            Self::Map(_, fields) | Self::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// An attribute or entry, or null if there is none.
    pub fn get(&self, name: &str) -> &Self {
        self.fields().and_then(|f| f.get(name)).unwrap_or(&NULL)
    }

    /// What is directly inside, with its position or name.
    pub fn children(&self) -> impl Iterator<Item = (Place<'_>, &Self)> {
        let items = self.items().unwrap_or_default().iter().enumerate();
        let fields = self.fields().into_iter().flatten();
        (items.map(|(index, item)| (Place::Index(index), item)))
            .chain(fields.map(|(name, field)| (Place::Name(name), field)))
    }

    /// The elements of a set have no place.
    pub fn child(&self, place: Place<'_>) -> Option<&Self> {
        match (self, place) {
            (Self::List(_, items) | Self::Tuple(items), Place::Index(index)) => items.get(index),
            (_, Place::Name(name)) => self.fields()?.get(name),
            _ => None,
        }
    }

    pub fn at(&self, path: &[Step]) -> Option<&Self> {
        path.iter()
            .try_fold(self, |here, step| here.child(step.place()))
    }

    /// The same container, holding what `change` makes of each child.
    pub fn map_children(&self, mut change: impl FnMut(Place<'_>, &Self) -> Self) -> Self {
        let changed = self.children().map(|(place, child)| change(place, child));
        let names = self.fields().into_iter().flat_map(Fields::keys).cloned();
        match self {
            Self::List(element, _) => Self::List(element.clone(), changed.collect()),
            Self::Set(element, _) => Self::set(&element.0, changed.collect()),
            Self::Tuple(_) => Self::Tuple(changed.collect()),
            Self::Map(element, _) => Self::Map(element.clone(), names.zip(changed).collect()),
            Self::Object(_) => Self::Object(names.zip(changed).collect()),
            _ => self.clone(),
        }
    }

    pub fn unknowns_as_null(&self) -> Self {
        match self {
            Self::Unknown(ty) => Self::Null(ty.clone()),
            _ => self.map_children(|_, child| child.unknowns_as_null()),
        }
    }

    pub fn ty(&self) -> Type {
        match self {
            Self::Null(ty) | Self::Unknown(ty) => ty.0.clone(),
            Self::Bool(_) => Type::Bool,
            Self::Number(_) => Type::Number,
            Self::String(_) => Type::String,
            Self::List(element, _) => Type::List(element.0.clone().into()),
            Self::Set(element, _) => Type::Set(element.0.clone().into()),
            Self::Map(element, _) => Type::Map(element.0.clone().into()),
            Self::Object(fields) => Type::Object(Arc::new(
                (fields
                    .iter()
                    .map(|(name, field)| (name.clone(), field.ty())))
                .collect(),
            )),
            Self::Tuple(items) => Type::Tuple(items.iter().map(Self::ty).collect()),
        }
    }

    pub fn encode(&self, ty: &Type) -> Encoded {
        Encoded {
            msgpack: msgpack::encode(self, ty).into(),
            ..Encoded::default()
        }
    }

    /// A value that was not sent is null.
    pub fn decode(sent: Option<&Encoded>, ty: &Type) -> Fitted<Self> {
        match sent {
            Some(sent) if !sent.msgpack.is_empty() => msgpack::decode(&sent.msgpack, ty),
            Some(sent) if !sent.json.is_empty() => json::decode(&json::parse(&sent.json)?, ty),
            _ => Ok(Self::null(ty)),
        }
    }
}

/// Where a child is in its container.
#[derive(Clone, Copy)]
pub enum Place<'a> {
    Index(usize),
    Name(&'a str),
}

/// In Unicode normal form C, as the engine has all text.
fn normalized(text: &str) -> String {
    match text.is_ascii() {
        true => text.to_owned(),
        false => text.nfc().collect(),
    }
}

impl Mismatch {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self(problem.into())
    }

    fn expected(ty: &Type) -> Self {
        Self(format!("expected {}", ty.noun()))
    }

    pub(crate) fn within(self, name: &str) -> Self {
        Self(format!("{name}: {}", self.0))
    }

    /// Names the field if it is an attribute. A map's key may be secret.
    fn within_field(self, container: &Type, name: &str) -> Self {
        match container {
            Type::Object(_) => self.within(name),
            _ => self,
        }
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl From<prost::DecodeError> for Mismatch {
    fn from(error: prost::DecodeError) -> Self {
        Self(error.to_string())
    }
}

impl PartialEq for Typed {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Typed {}

impl PartialOrd for Typed {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Typed {
    fn cmp(&self, _: &Self) -> Ordering {
        Ordering::Equal
    }
}

impl Hash for Typed {
    fn hash<H: Hasher>(&self, _: &mut H) {}
}
