//! The stored form of types and values. Stores keep it for ever: add tags, never change one.
//!
//! An unmarked bool, string, 64-bit integer or object is stored as itself, and a primitive type as
//! its tag. Everything else is an array that starts with a tag, plus 16 if the value is sensitive
//! and 32 if it is ephemeral. One level of a value is one level here, which spares the stack.
//!
//! | Tag | Type | Value |
//! |---|---|---|
//! | 0 | any | null: type |
//! | 1 | bool | unknown: type, refinement |
//! | 2 | number | number: decimal text |
//! | 3 | string | marked bool, string or integer: itself |
//! | 4, 5 | list, set: element type | list, set: element type, elements… |
//! | 6 | map: element type | map: element type, key, value, key, value… |
//! | 7 | tuple: types… | tuple: elements… |
//! | 8 | | marked object: name, value, name, value… |

use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::ser::SerializeSeq;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{FieldName, Fields, Kind, Marks, Number, Refinement, Type, Value};

const NULL: u8 = 0;
const UNKNOWN: u8 = 1;
const NUMBER: u8 = 2;
const SCALAR: u8 = 3;
const LIST: u8 = 4;
const SET: u8 = 5;
const MAP: u8 = 6;
const TUPLE: u8 = 7;
const OBJECT: u8 = 8;
const MARKS_SHIFT: u8 = 4;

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

fn pairs<'de, A: SeqAccess<'de>>(array: &mut A) -> Result<Vec<(FieldName, Value)>, A::Error> {
    let mut pairs = Vec::new();
    while let Some(name) = array.next_element()? {
        pairs.push((name, next(array)?));
    }
    Ok(pairs)
}

fn entries<'de, N: Deserialize<'de>, T: Deserialize<'de>, A: MapAccess<'de>>(
    mut map: A,
) -> Result<Vec<(N, T)>, A::Error> {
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

#[derive(Serialize)]
#[serde(untagged)]
enum FieldPart<'a> {
    Name(&'a str),
    Value(&'a Value),
}

fn flattened(fields: &Fields) -> Vec<FieldPart<'_>> {
    let parts = |(name, value)| {
        [
            FieldPart::Name(FieldName::as_str(name)),
            FieldPart::Value(value),
        ]
    };
    fields.iter().flat_map(parts).collect()
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let tag = |tag: u8| tag | self.marks().bits() << MARKS_SHIFT;
        let marked = !self.marks().is_empty();
        match (self.kind(), self.as_number().and_then(Number::as_i64)) {
            (Kind::Bool(_) | Kind::String(_), _) | (_, Some(_)) if marked => {
                (tag(SCALAR), self.clone().unmarked()).serialize(serializer)
            }
            (Kind::Bool(value), _) => serializer.serialize_bool(*value),
            (Kind::String(text), _) => serializer.serialize_str(text),
            (_, Some(small)) => serializer.serialize_i64(small),
            (Kind::Number(number), _) => (tag(NUMBER), number).serialize(serializer),
            (Kind::Null(ty), _) => (tag(NULL), ty).serialize(serializer),
            (Kind::Unknown(ty, facts), _) => (tag(UNKNOWN), ty, facts).serialize(serializer),
            (Kind::List(ty, items), _) => tagged(serializer, tag(LIST), Some(ty), items),
            (Kind::Set(ty, items), _) => tagged(serializer, tag(SET), Some(ty), items),
            (Kind::Tuple(items), _) => tagged(serializer, tag(TUPLE), None, items),
            (Kind::Map(ty, map), _) => tagged(serializer, tag(MAP), Some(ty), &flattened(map)),
            (Kind::Object(fields), _) if marked => {
                tagged(serializer, tag(OBJECT), None, &flattened(fields))
            }
            (Kind::Object(fields), _) => serializer.collect_map(fields),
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
        entries::<FieldName, _, _>(map).map(Value::object)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut array: A) -> Result<Value, A::Error> {
        let array = &mut array;
        let head: u8 = next(array)?;
        let marks = Marks::from_bits(head >> MARKS_SHIFT).ok_or_else(|| unknown_tag(head))?;
        match head & ((1 << MARKS_SHIFT) - 1) {
            NULL => next(array).map(Value::null),
            NUMBER => next::<Number, _>(array).map(Value::number),
            SCALAR => next(array),
            TUPLE => rest(array).map(Value::tuple),
            OBJECT => pairs(array).map(Value::object),
            tag @ (UNKNOWN | LIST | SET | MAP) => {
                let ty = next(array)?;
                match tag {
                    UNKNOWN => next(array).map(|facts| Value::refined(ty, facts)),
                    LIST => rest(array).map(|items| Value::list(ty, items)),
                    SET => rest(array).map(|items| Value::set(ty, items)),
                    _ => pairs(array).map(|entries| Value::map(ty, entries)),
                }
            }
            _ => Err(unknown_tag(head)),
        }
        .map(|value| value.with_marks(marks))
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

impl Marks {
    fn bits(self) -> u8 {
        u8::from(self.sensitive) | u8::from(self.ephemeral) << 1
    }

    fn from_bits(bits: u8) -> Option<Self> {
        (bits < 4).then_some(Self {
            sensitive: bits & 1 != 0,
            ephemeral: bits & 2 != 0,
        })
    }
}

impl Serialize for Marks {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_u8(self.bits())
    }
}

impl<'de> Deserialize<'de> for Marks {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bits = u8::deserialize(deserializer)?;
        Marks::from_bits(bits).ok_or_else(|| unknown_tag(bits))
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
