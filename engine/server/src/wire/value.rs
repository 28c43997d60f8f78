//! Values, types and paths.

use purlin_model::value::MAX_DEPTH;
use purlin_model::{
    FieldName, Fields, Kind, KnownValue, Marks, Number, Path, Refinement, Step, Type, Value,
};
use purlin_proto::v1 as pb;
use purlin_proto::v1::{path_step, r#type::Kind as TypeKind, value::Kind as ValueKind};

use super::{Decoded, Malformed, enumeration, required};

/// What happens to the sensitive parts of a value that is sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sensitive {
    Withhold,
    Reveal,
}

impl Sensitive {
    pub fn revealed_if(asked: bool) -> Self {
        if asked { Self::Reveal } else { Self::Withhold }
    }
}

pub fn encode(value: &Value, sensitive: Sensitive) -> pb::Value {
    let marks = value.marks();
    let withheld = sensitive == Sensitive::Withhold && !marks.is_empty();
    pb::Value {
        kind: (!withheld).then(|| encode_kind(value.kind(), sensitive)),
        sensitive: marks.sensitive || withheld,
        ephemeral: marks.ephemeral,
    }
}

fn encode_kind(kind: &Kind, sensitive: Sensitive) -> ValueKind {
    let items = |items: &[Value]| items.iter().map(|item| encode(item, sensitive)).collect();
    let fields = |fields: &Fields| {
        let field = |(name, value): (&FieldName, _)| (name.to_string(), encode(value, sensitive));
        fields.iter().map(field).collect()
    };
    let collection = |element: &Type, elements: &[Value]| pb::Collection {
        element_type: Some(encode_type(element)),
        elements: items(elements),
    };
    match kind {
        Kind::Null(ty) => ValueKind::Null(encode_type(ty)),
        Kind::Unknown(ty, facts) => ValueKind::Unknown(pb::Unknown {
            r#type: Some(encode_type(ty)),
            not_null: facts.not_null(),
            prefix: facts.prefix().map(str::to_owned),
            min_length: facts.min_length(),
            max_length: facts.max_length(),
        }),
        Kind::Bool(value) => ValueKind::Boolean(*value),
        Kind::Number(number) => encode_number(number),
        Kind::String(text) => ValueKind::String(text.to_string()),
        Kind::List(element, elements) => ValueKind::List(collection(element, elements)),
        Kind::Set(element, elements) => ValueKind::Set(collection(element, elements)),
        Kind::Map(element, entries) => ValueKind::Map(pb::Map {
            element_type: Some(encode_type(element)),
            entries: fields(entries),
        }),
        Kind::Object(attributes) => ValueKind::Object(pb::Object {
            attributes: fields(attributes),
        }),
        Kind::Tuple(elements) => ValueKind::Tuple(pb::Tuple {
            elements: items(elements),
        }),
    }
}

fn encode_number(number: &Number) -> ValueKind {
    match (number.as_i64(), number.is_infinite(), number.is_negative()) {
        (Some(integer), ..) => ValueKind::Integer(integer),
        (None, true, true) => ValueKind::Decimal("-Infinity".into()),
        (None, true, false) => ValueKind::Decimal("Infinity".into()),
        (None, false, _) => ValueKind::Decimal(number.to_string()),
    }
}

pub fn encode_type(ty: &Type) -> pb::Type {
    let primitive = |primitive: pb::Primitive| TypeKind::Primitive(primitive.into());
    let kind = match ty {
        Type::Dynamic => return pb::Type::default(),
        Type::Bool => primitive(pb::Primitive::Bool),
        Type::Number => primitive(pb::Primitive::Number),
        Type::String => primitive(pb::Primitive::String),
        Type::List(element) => TypeKind::List(encode_type(element).into()),
        Type::Set(element) => TypeKind::Set(encode_type(element).into()),
        Type::Map(element) => TypeKind::Map(encode_type(element).into()),
        Type::Object(attributes) => TypeKind::Object(pb::ObjectType {
            attributes: (attributes.iter())
                .map(|(name, ty)| (name.clone(), encode_type(ty)))
                .collect(),
        }),
        Type::Tuple(elements) => TypeKind::Tuple(pb::TupleType {
            elements: elements.iter().map(encode_type).collect(),
        }),
    };
    pb::Type { kind: Some(kind) }
}

/// How many more levels a message may nest.
#[derive(Clone, Copy)]
pub(super) struct Room(usize);

impl Room {
    pub(super) const FULL: Self = Self(MAX_DEPTH);

    pub(super) fn deeper(self) -> Decoded<Self> {
        let too_deep = || Malformed(format!("it is nested more than {MAX_DEPTH} levels deep"));
        self.0.checked_sub(1).map(Self).ok_or_else(too_deep)
    }
}

pub fn decode(value: pb::Value) -> Decoded<Value> {
    decode_within(value, Room::FULL)
}

/// Decodes a value that is to be stored.
pub fn decode_known(value: pb::Value) -> Decoded<KnownValue> {
    KnownValue::try_from(decode(value)?).map_err(|error| Malformed(error.to_string()))
}

fn decode_within(value: pb::Value, room: Room) -> Decoded<Value> {
    let marks = Marks {
        sensitive: value.sensitive,
        ephemeral: value.ephemeral,
    };
    let value = match required(value.kind, "Value.kind")? {
        ValueKind::Null(ty) => Value::null(decode_type(ty, room)?),
        ValueKind::Unknown(unknown) => decode_unknown(unknown, room)?,
        ValueKind::Boolean(value) => Value::bool(value),
        ValueKind::Integer(integer) => Value::number(integer),
        ValueKind::Decimal(text) => match text.parse::<Number>() {
            Ok(number) => Value::number(number),
            Err(error) => return Err(Malformed(error.to_string()).within("Value.decimal")),
        },
        ValueKind::String(text) => Value::string(text),
        ValueKind::List(list) => {
            let (element, items) = decode_uniform(list.element_type, list.elements, room)?;
            Value::list(element, items)
        }
        ValueKind::Set(set) => {
            let (element, items) = decode_uniform(set.element_type, set.elements, room)?;
            Value::set(element, items)
        }
        ValueKind::Map(map) => {
            let (keys, items): (Vec<_>, Vec<_>) = map.entries.into_iter().unzip();
            let (element, items) = decode_uniform(map.element_type, items, room)?;
            let count = keys.len();
            with_every_key(Value::map(element, keys.into_iter().zip(items)), count)?
        }
        ValueKind::Object(object) => {
            let (names, items): (Vec<_>, Vec<_>) = object.attributes.into_iter().unzip();
            let (count, items) = (names.len(), decode_items(items, room)?);
            with_every_key(Value::object(names.into_iter().zip(items)), count)?
        }
        ValueKind::Tuple(tuple) => Value::tuple(decode_items(tuple.elements, room)?),
    };
    Ok(value.with_marks(marks))
}

/// Keys are normalised, which could silently merge two of them.
fn with_every_key(value: Value, count: usize) -> Decoded<Value> {
    match value.length() == Some(count) {
        true => Ok(value),
        false => Err(Malformed::new("two keys are equal in Unicode form NFC")),
    }
}

fn decode_unknown(unknown: pb::Unknown, room: Room) -> Decoded<Value> {
    let ty = decode_type(unknown.r#type.unwrap_or_default(), room)?;
    let (min, max) = (unknown.min_length, unknown.max_length);
    if min.zip(max).is_some_and(|(min, max)| min > max) {
        return Err(Malformed::new("`min_length` is above `max_length`"));
    }
    let prefix = unknown.prefix.filter(|_| ty == Type::String);
    let [min, max] = [min, max].map(|bound| bound.filter(|_| ty.element().is_some()));
    let facts = Refinement::new(unknown.not_null, prefix, min, max);
    Ok(Value::refined(ty, facts))
}

fn decode_items(items: Vec<pb::Value>, room: Room) -> Decoded<Vec<Value>> {
    let room = room.deeper()?;
    let items = items.into_iter();
    items.map(|item| decode_within(item, room)).collect()
}

/// The elements of a list, set or map, and the one type that they all have.
fn decode_uniform(
    declared: Option<pb::Type>,
    items: Vec<pb::Value>,
    room: Room,
) -> Decoded<(Type, Vec<Value>)> {
    let mixed = || Malformed::new("the elements of a list, set or map differ in type");
    let declared = decode_type(declared.unwrap_or_default(), room.deeper()?)?;
    let mut items = decode_items(items, room)?;
    let types: Vec<Type> = items.iter().map(Value::ty).collect();
    let element = (types.iter())
        .try_fold(declared, |so_far, ty| agreed(&so_far, ty))
        .ok_or_else(mixed)?;
    for (item, ty) in items.iter_mut().zip(types) {
        if ty != element {
            *item = item.convert(&element).map_err(|_| mixed())?;
        }
    }
    Ok((element, items))
}

/// The type that both are, once each undecided part takes the other's. Unlike the language's
/// unification, this never turns a number into a string.
fn agreed(a: &Type, b: &Type) -> Option<Type> {
    Some(match (a, b) {
        (Type::Dynamic, other) | (other, Type::Dynamic) => other.clone(),
        _ if a == b => a.clone(),
        (Type::List(a), Type::List(b)) => Type::list(agreed(a, b)?),
        (Type::Set(a), Type::Set(b)) => Type::set(agreed(a, b)?),
        (Type::Map(a), Type::Map(b)) => Type::map(agreed(a, b)?),
        (Type::Object(a), Type::Object(b)) if a.keys().eq(b.keys()) => {
            let types = a.values().zip(b.values()).map(|(a, b)| agreed(a, b));
            Type::object(a.keys().cloned().zip(types.collect::<Option<Vec<_>>>()?))
        }
        (Type::Tuple(a), Type::Tuple(b)) if a.len() == b.len() => {
            let types = a.iter().zip(b.iter()).map(|(a, b)| agreed(a, b));
            Type::tuple(types.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

pub(super) fn decode_type(ty: pb::Type, room: Room) -> Decoded<Type> {
    let inner = |ty: pb::Type| decode_type(ty, room.deeper()?);
    Ok(match ty.kind {
        None => Type::Dynamic,
        Some(TypeKind::Primitive(number)) => match enumeration(number, "Primitive")? {
            pb::Primitive::Bool => Type::Bool,
            pb::Primitive::Number => Type::Number,
            pb::Primitive::String => Type::String,
            pb::Primitive::Unspecified => return required(None, "Type.primitive"),
        },
        Some(TypeKind::List(element)) => Type::list(inner(*element)?),
        Some(TypeKind::Set(element)) => Type::set(inner(*element)?),
        Some(TypeKind::Map(element)) => Type::map(inner(*element)?),
        Some(TypeKind::Object(object)) => Type::object(
            (object.attributes.into_iter())
                .map(|(name, ty)| Ok((name, inner(ty)?)))
                .collect::<Decoded<Vec<_>>>()?,
        ),
        Some(TypeKind::Tuple(tuple)) => {
            let elements = tuple.elements.into_iter().map(inner);
            Type::tuple(elements.collect::<Decoded<Vec<_>>>()?)
        }
    })
}

pub fn encode_path(path: &Path) -> pb::Path {
    let step = |step: &Step| pb::PathStep {
        step: Some(match step {
            Step::Attribute(name) => path_step::Step::Attribute(name.clone()),
            Step::Key(key) => path_step::Step::Key(key.clone()),
            Step::Index(index) => path_step::Step::Index(*index),
        }),
    };
    pb::Path {
        steps: path.steps().iter().map(step).collect(),
    }
}

pub fn decode_path(path: pb::Path) -> Decoded<Path> {
    let mut room = Room::FULL;
    let step = |step: pb::PathStep| {
        room = room.deeper()?;
        Ok(match required(step.step, "PathStep.step")? {
            path_step::Step::Attribute(name) => Step::Attribute(name),
            path_step::Step::Key(key) => Step::Key(key),
            path_step::Step::Index(index) => Step::Index(index),
        })
    };
    path.steps.into_iter().map(step).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn raw(kind: ValueKind) -> pb::Value {
        pb::Value {
            kind: Some(kind),
            ..Default::default()
        }
    }

    fn raw_list(items: &[Value]) -> pb::Value {
        raw(ValueKind::List(pb::Collection {
            element_type: None,
            elements: (items.iter().map(|v| encode(v, Sensitive::Reveal))).collect(),
        }))
    }

    fn field(name: &str, value: impl Into<Value>) -> Value {
        Value::object([(name.to_owned(), value.into())])
    }

    fn problem(value: pb::Value) -> String {
        decode(value).unwrap_err().to_string()
    }

    #[test]
    fn every_kind_of_value_survives_a_round_trip() {
        let number = |text: &str| Value::number(text.parse::<Number>().unwrap());
        let shape = Type::object([("a".into(), Type::tuple([Type::set(Type::Bool)]))]);
        let value = Value::tuple([
            Value::null(shape.clone()),
            Value::refined(
                Type::String,
                Refinement::new(true, Some("x".into()), None, None),
            ),
            Value::refined(
                Type::map(shape),
                Refinement::new(false, None, Some(1), Some(2)),
            ),
            Value::tuple(
                [
                    "0.1",
                    "1e40",
                    "-9223372036854775808",
                    "-Infinity",
                    "Infinity",
                ]
                .map(number),
            ),
            Value::list(Type::Number, []),
            Value::set(Type::String, ["b".into(), "a".into()]),
            Value::map(Type::Bool, [("k", true.into())]),
            field("é", Value::string("s").with_marks(Marks::SENSITIVE)),
            Value::string("e").with_marks(Marks::EPHEMERAL),
        ]);
        assert_eq!(decode(encode(&value, Sensitive::Reveal)), Ok(value));
    }

    #[test]
    fn marked_parts_are_withheld_and_their_neighbours_are_not() {
        let value = Value::tuple([
            field("hidden-key", "hidden").with_marks(Marks::SENSITIVE),
            Value::string("hidden").with_marks(Marks::EPHEMERAL),
            "shown".into(),
        ]);
        let sent = format!("{:?}", encode(&value, Sensitive::Withhold));
        assert!(!sent.contains("hidden") && sent.contains("shown"), "{sent}");
    }

    #[test]
    fn a_bad_number_is_refused_without_quoting_it() {
        for text in ["", "NaN", "0x10", "1e999999999", "hunter2"] {
            let problem = problem(raw(ValueKind::Decimal(text.into())));
            assert!(problem.starts_with("Value.decimal") && !problem.contains("hunter2"));
        }
    }

    #[test]
    fn elements_must_share_a_type_but_an_untyped_null_takes_its_neighbours() {
        assert!(problem(raw_list(&[1.into(), "a".into()])).contains("differ in type"));
        assert!(problem(raw_list(&[field("a", 1), field("b", 1)])).contains("differ in type"));
        let list = decode(raw_list(&[
            field("a", Value::null(Type::Dynamic)),
            field("a", 1),
        ]));
        let typed = [field("a", Value::null(Type::Number)), field("a", 1)];
        assert_eq!(list, Ok(Value::list(typed[1].ty(), typed)));
    }

    #[test]
    fn nesting_stops_at_the_limit() {
        let check = || {
            let nested = |levels| (0..levels).fold(Value::bool(true), |v, _| Value::tuple([v]));
            assert!(decode(encode(&nested(MAX_DEPTH), Sensitive::Reveal)).is_ok());
            assert!(problem(encode(&nested(MAX_DEPTH + 1), Sensitive::Reveal)).contains("256"));
            let ty = (0..=MAX_DEPTH).fold(Type::Bool, |ty, _| Type::list(ty));
            assert!(problem(encode(&Value::null(ty), Sensitive::Reveal)).contains("256"));
        };
        let thread = std::thread::Builder::new().stack_size(purlin_proto::STACK_BYTES);
        thread.spawn(check).unwrap().join().unwrap();
    }

    #[test]
    fn a_value_needs_a_kind_and_distinct_keys() {
        assert_eq!(problem(pb::Value::default()), "`Value.kind` is missing");
        let entry = |key: &str| (key.to_owned(), raw(ValueKind::Boolean(true)));
        let attributes = [entry("\u{e9}"), entry("e\u{301}")].into();
        assert!(problem(raw(ValueKind::Object(pb::Object { attributes }))).contains("two keys"));
    }

    #[test]
    fn a_stored_value_holds_no_unknown() {
        let sent = encode(&field("a", Value::unknown(Type::String)), Sensitive::Reveal);
        assert!(decode_known(sent).unwrap_err().0.contains("unknown"));
    }

    #[test]
    fn a_path_stops_at_a_sensitive_value() {
        let path = Path::attribute("a").child(Step::Key("k".into()));
        let secret = field("a", field("k", 1).with_marks(Marks::SENSITIVE));
        assert_eq!(path.outside_sensitive(&secret), Path::attribute("a"));
        assert_eq!(path.outside_sensitive(&secret.unmarked_deep()), path);
    }
}
