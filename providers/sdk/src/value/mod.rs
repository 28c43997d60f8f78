//! Values as a provider sees them: JSON, plus unknowns, exact numbers and sensitivity.

mod json;
mod wire;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Index;

/// An input or attribute. Equality ignores sensitivity, and `Debug` hides what is sensitive.
#[derive(Clone, Default)]
pub struct Value {
    kind: Kind,
    /// When set, it is set on everything inside too, so a part taken out stays sensitive.
    sensitive: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Null,
    /// Not known until apply.
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list, set or tuple. The engine converts it to the type in the schema.
    List(Vec<Value>),
    /// An object or map.
    Object(BTreeMap<String, Value>),
}

/// A number, kept as decimal text so that no digit is lost. Numbers compare by that text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Number(String);

impl Number {
    pub(crate) fn of(decimal: impl ToString) -> Self {
        Self(decimal.to_string())
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The nearest 64-bit float.
    pub fn as_f64(&self) -> Option<f64> {
        self.0.parse().ok()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

static NULL: Value = Value::NULL;

impl Value {
    pub const NULL: Self = Self::new(Kind::Null);
    pub const UNKNOWN: Self = Self::new(Kind::Unknown);

    pub const fn new(kind: Kind) -> Self {
        Self {
            kind,
            sensitive: false,
        }
    }

    pub fn object<K: Into<String>>(entries: impl IntoIterator<Item = (K, Value)>) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value));
        Self::new(Kind::Object(entries.collect()))
    }

    pub fn list<T: Into<Value>>(elements: impl IntoIterator<Item = T>) -> Self {
        Self::new(Kind::List(elements.into_iter().map(Into::into).collect()))
    }

    /// This object with one attribute set. Anything but an object is taken as an empty one.
    pub fn with(self, name: &str, value: impl Into<Value>) -> Self {
        let mut entries = match self.kind {
            Kind::Object(entries) => entries,
            _ => BTreeMap::new(),
        };
        entries.insert(name.to_owned(), value.into().sensitive_if(self.sensitive));
        Self {
            kind: Kind::Object(entries),
            sensitive: self.sensitive,
        }
    }

    /// Takes an attribute out of an object, as sensitive as it was. Null if there is none.
    pub fn remove(&mut self, name: &str) -> Self {
        match &mut self.kind {
            Kind::Object(entries) => entries.remove(name).unwrap_or_default(),
            _ => Self::NULL,
        }
    }

    pub fn sensitive(self) -> Self {
        self.sensitive_if(true)
    }

    pub fn sensitive_if(mut self, condition: bool) -> Self {
        if condition {
            self.mark_sensitive();
        }
        self
    }

    fn mark_sensitive(&mut self) {
        if std::mem::replace(&mut self.sensitive, true) {
            return;
        }
        match &mut self.kind {
            Kind::List(elements) => elements.iter_mut().for_each(Self::mark_sensitive),
            Kind::Object(entries) => entries.values_mut().for_each(Self::mark_sensitive),
            _ => {}
        }
    }

    pub fn kind(&self) -> &Kind {
        &self.kind
    }

    pub fn is_null(&self) -> bool {
        matches!(self.kind, Kind::Null)
    }

    /// Whether nothing in it, at any depth, is unknown.
    pub fn is_known(&self) -> bool {
        self.walk().all(|part| !matches!(part.kind, Kind::Unknown))
    }

    /// Whether anything in it, at any depth, is sensitive.
    pub fn is_sensitive(&self) -> bool {
        self.walk().any(|part| part.sensitive)
    }

    /// This value and everything inside it.
    pub fn walk(&self) -> impl Iterator<Item = &Value> {
        let mut first = Some(self);
        let mut pending = Vec::new();
        std::iter::from_fn(move || {
            let value = first.take().or_else(|| pending.pop())?;
            match &value.kind {
                Kind::List(elements) => pending.extend(elements),
                Kind::Object(entries) => pending.extend(entries.values()),
                _ => {}
            }
            Some(value)
        })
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

    pub fn as_i64(&self) -> Option<i64> {
        self.as_number()?.as_i64()
    }

    pub fn as_str(&self) -> Option<&str> {
        match &self.kind {
            Kind::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Value]> {
        match &self.kind {
            Kind::List(elements) => Some(elements),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&BTreeMap<String, Value>> {
        match &self.kind {
            Kind::Object(entries) => Some(entries),
            _ => None,
        }
    }
}

/// An attribute of an object, or null if there is no such attribute or object.
impl Index<&str> for Value {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        let attribute = self.as_object().and_then(|entries| entries.get(name));
        attribute.unwrap_or(&NULL)
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

/// Fit for messages: strings come quoted and escaped.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.kind {
            _ if self.sensitive => f.write_str(purlin_proto::MASK),
            Kind::Null => f.write_str("null"),
            Kind::Unknown => f.write_str("(unknown)"),
            Kind::Bool(value) => value.fmt(f),
            Kind::Number(number) => f.write_str(number.as_str()),
            Kind::String(text) => text.fmt(f),
            Kind::List(elements) => elements.fmt(f),
            Kind::Object(entries) => entries.fmt(f),
        }
    }
}

impl From<bool> for Value {
    fn from(value: bool) -> Self {
        Self::new(Kind::Bool(value))
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::new(Kind::Number(Number(number.to_string())))
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::new(Kind::Number(number))
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::new(Kind::String(text))
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::NULL, Into::into)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use purlin_proto::v1;

    #[test]
    fn a_part_of_a_sensitive_value_is_sensitive_and_never_printed() {
        let login = Value::object([("password", "hunter2".into())]).sensitive();
        let value = Value::object([("login", login), ("port", 22.into())]);
        let value = Value::from(v1::Value::from(value));
        assert!(value["login"]["password"].is_sensitive());
        assert!(!value["port"].is_sensitive());
        assert_eq!(
            format!("{value:?}"),
            r#"{"login": (sensitive value), "port": 22}"#
        );
    }

    #[test]
    fn a_removed_attribute_keeps_its_mark() {
        let mut login = Value::object([("password", "hunter2".into())]).sensitive();
        assert!(login.remove("password").is_sensitive());
        assert!(login.remove("password").is_null());
    }

    #[test]
    fn numbers_keep_every_digit_through_json_and_the_wire() {
        let text = "[1,-9223372036854775809,0.1000000000000000000000000001]";
        let value = Value::from(text.parse::<serde_json::Value>().unwrap());
        let value = Value::from(v1::Value::from(value));
        assert_eq!(value.to_json().unwrap().to_string(), text);
    }

    #[test]
    fn in_json_an_unknown_is_null_and_infinity_is_an_error() {
        let partly_known = Value::list([Value::UNKNOWN]);
        assert!(!partly_known.is_known());
        assert_eq!(partly_known.to_json().unwrap().to_string(), "[null]");
        let infinity = Value::new(Kind::Number(Number("Infinity".into())));
        assert_eq!(infinity.to_json().unwrap_err().code(), "not_json");
    }
}
