//! The types of values.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::display::{write_fields, write_items};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// Any type: `any` in a constraint, or not yet decided in a null or an unknown.
    Dynamic,
    Bool,
    Number,
    String,
    List(Arc<Type>),
    Set(Arc<Type>),
    Map(Arc<Type>),
    Object(Arc<BTreeMap<String, Type>>),
    Tuple(Arc<[Type]>),
}

impl Type {
    pub fn list(element: Type) -> Self {
        Self::List(Arc::new(element))
    }

    pub fn set(element: Type) -> Self {
        Self::Set(Arc::new(element))
    }

    pub fn map(element: Type) -> Self {
        Self::Map(Arc::new(element))
    }

    pub fn object(attributes: impl IntoIterator<Item = (String, Type)>) -> Self {
        Self::Object(Arc::new(attributes.into_iter().collect()))
    }

    pub fn tuple(elements: impl IntoIterator<Item = Type>) -> Self {
        Self::Tuple(elements.into_iter().collect())
    }

    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// The element type of a list, set or map.
    pub fn element(&self) -> Option<&Type> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Some(element),
            _ => None,
        }
    }

    /// The types directly inside this one.
    pub fn parts(&self) -> Vec<Type> {
        match self {
            Self::Object(attributes) => attributes.values().cloned().collect(),
            Self::Tuple(elements) => elements.to_vec(),
            _ => self.element().into_iter().cloned().collect(),
        }
    }

    /// Whether any part of the type is still undecided.
    pub fn has_dynamic(&self) -> bool {
        match self {
            Self::Dynamic => true,
            Self::Object(attributes) => attributes.values().any(Type::has_dynamic),
            Self::Tuple(elements) => elements.iter().any(Type::has_dynamic),
            _ => self.element().is_some_and(Type::has_dynamic),
        }
    }

    /// The outermost type in words, for messages: "a list".
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Dynamic => "a value of any type",
            Self::Bool => "a bool",
            Self::Number => "a number",
            Self::String => "a string",
            Self::List(_) => "a list",
            Self::Set(_) => "a set",
            Self::Map(_) => "a map",
            Self::Object(_) => "an object",
            Self::Tuple(_) => "a tuple",
        }
    }
}

/// Writes the type as a constraint: `list(object({ name = string }))`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("any"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list({element})"),
            Self::Set(element) => write!(f, "set({element})"),
            Self::Map(element) => write!(f, "map({element})"),
            Self::Object(attributes) => {
                f.write_str("object(")?;
                write_fields(f, attributes.iter())?;
                f.write_str(")")
            }
            Self::Tuple(elements) => {
                f.write_str("tuple(")?;
                write_items(f, elements)?;
                f.write_str(")")
            }
        }
    }
}

impl fmt::Debug for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
