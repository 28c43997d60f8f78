//! The stored form of types and values. Stores keep it for ever: add tags, never change one.
//!
//! A bool, a string, a 64-bit integer and an object are stored as themselves, and a primitive
//! type as its tag. Everything else is an array that starts with a tag:
//!
//! | Tag | Type | Value |
//! |---|---|---|
//! | 0 | any | null: type |
//! | 1 | bool | unknown: type, refinement |
//! | 2 | number | number: decimal text |
//! | 3 | string | marked: 1 for sensitive plus 2 for ephemeral, value |
//! | 4, 5 | list, set: element type | list, set: element type, elements… |
//! | 6 | map: element type | map: element type, entries |
//! | 7 | tuple: types… | tuple: elements… |

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Kind, Marks, Number, Refinement, Type, Value};

const NULL: u8 = 0;
const UNKNOWN: u8 = 1;
const NUMBER: u8 = 2;
const MARKED: u8 = 3;
const LIST: u8 = 4;
const SET: u8 = 5;
const MAP: u8 = 6;
const TUPLE: u8 = 7;

fn tagged<S: Serializer, T: Serialize>(
    serializer: S,
    tag: u8,
    element: Option<&Type>,
    items: &[T],
) -> Result<S::Ok, S::Error> {
    let length = 1 + usize::from(element.is_some()) + items.len();
    let mut array = serializer.serialize_seq(Some(length))?;
    array.serialize_element(&tag)?;
    if let Some(element) = element {
        array.serialize_element(element)?;
    }
    for item in items {
        array.serialize_element(item)?;
    }
    array.end()
}

fn next<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(array: &mut A) -> Result<T, A::Error> {
    array
        .next_element()?
        .ok_or_else(|| A::Error::custom("a stored value is cut short"))
}

fn rest<'de, T: Deserialize<'de>, A: SeqAccess<'de>>(array: &mut A) -> Result<Vec<T>, A::Error> {
    let mut items = Vec::new();
    while let Some(item) = array.next_element()? {
        items.push(item);
    }
    Ok(items)
}

fn entries<'de, T: Deserialize<'de>, A: MapAccess<'de>>(
    mut map: A,
) -> Result<Vec<(String, T)>, A::Error> {
    let mut entries = Vec::new();
    while let Some(entry) = map.next_entry()? {
        entries.push(entry);
    }
    Ok(entries)
}

fn unknown_tag<E: Error>(tag: impl fmt::Display) -> E {
    E::custom(format_args!("a stored value has the unknown tag {tag}"))
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Type::Dynamic => serializer.serialize_u8(0),
            Type::Bool => serializer.serialize_u8(1),
            Type::Number => serializer.serialize_u8(2),
            Type::String => serializer.serialize_u8(3),
            Type::List(element) => (LIST, element).serialize(serializer),
            Type::Set(element) => (SET, element).serialize(serializer),
            Type::Map(element) => (MAP, element).serialize(serializer),
            Type::Object(attributes) => attributes.serialize(serializer),
            Type::Tuple(elements) => tagged(serializer, TUPLE, None, elements),
        }
    }
}

struct TypeVisitor;

impl<'de> Visitor<'de> for TypeVisitor {
    type Value = Type;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stored type")
    }

    fn visit_u64<E: Error>(self, tag: u64) -> Result<Type, E> {
        match tag {
            0 => Ok(Type::Dynamic),
            1 => Ok(Type::Bool),
            2 => Ok(Type::Number),
            3 => Ok(Type::String),
            _ => Err(unknown_tag(tag)),
        }
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Type, A::Error> {
        entries(map).map(Type::object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Type, A::Error> {
        match next(&mut array)? {
            LIST => next(&mut array).map(Type::list),
            SET => next(&mut array).map(Type::set),
            MAP => next(&mut array).map(Type::map),
            TUPLE => rest(&mut array).map(Type::tuple),
            tag => Err(unknown_tag(tag)),
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(TypeVisitor)
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.kind() {
            _ if !self.marks().is_empty() => {
                (MARKED, self.marks(), self.clone().unmarked()).serialize(serializer)
            }
            Kind::Null(ty) => (NULL, ty).serialize(serializer),
            Kind::Unknown(ty, refinement) => (UNKNOWN, ty, refinement).serialize(serializer),
            Kind::Bool(value) => serializer.serialize_bool(*value),
            Kind::Number(number) => match number.as_i64() {
                Some(small) => serializer.serialize_i64(small),
                None => (NUMBER, number).serialize(serializer),
            },
            Kind::String(text) => serializer.serialize_str(text),
            Kind::List(element, items) => tagged(serializer, LIST, Some(element), items),
            Kind::Set(element, items) => tagged(serializer, SET, Some(element), items),
            Kind::Map(element, entries) => (MAP, element, entries).serialize(serializer),
            Kind::Object(attributes) => attributes.serialize(serializer),
            Kind::Tuple(items) => tagged(serializer, TUPLE, None, items),
        }
    }
}

struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a stored value")
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Value, E> {
        i64::try_from(value).map(Value::from).map_err(E::custom)
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Value, A::Error> {
        entries(map).map(Value::object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let array = &mut array;
        match next(array)? {
            NULL => next(array).map(Value::null),
            NUMBER => next::<Number, _>(array).map(Value::number),
            TUPLE => rest(array).map(Value::tuple),
            MARKED => {
                let marks = next(array)?;
                next(array).map(|value: Value| value.with_marks(marks))
            }
            tag @ (UNKNOWN | LIST | SET | MAP) => {
                let ty = next(array)?;
                match tag {
                    UNKNOWN => next(array).map(|facts| Value::refined(ty, facts)),
                    LIST => rest(array).map(|items| Value::list(ty, items)),
                    SET => rest(array).map(|items| Value::set(ty, items)),
                    _ => next(array).map(|map: BTreeMap<String, Value>| Value::map(ty, map)),
                }
            }
            tag => Err(unknown_tag(tag)),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_string())
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?
            .parse()
            .map_err(D::Error::custom)
    }
}

impl Serialize for Marks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(u8::from(self.sensitive) | u8::from(self.ephemeral) << 1)
    }
}

impl<'de> Deserialize<'de> for Marks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match u8::deserialize(deserializer)? {
            bits @ 0..4 => Ok(Marks {
                sensitive: bits & 1 != 0,
                ephemeral: bits & 2 != 0,
            }),
            _ => Err(D::Error::custom("a stored value has an unknown mark")),
        }
    }
}

impl Serialize for Refinement {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (
            self.not_null(),
            self.prefix(),
            self.min_length(),
            self.max_length(),
        )
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Refinement {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (not_null, prefix, min_length, max_length) = Deserialize::deserialize(deserializer)?;
        Ok(Refinement::new(not_null, prefix, min_length, max_length))
    }
}
