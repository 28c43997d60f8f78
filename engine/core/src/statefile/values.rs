//! Values and types as JSON. A value is read through its type, and carries its own type wherever
//! that is dynamic.

use purlin_model::{Kind, Nested, Nesting, Number, Schema, Shape, Type, Value};
use serde_json::{Value as Json, json};

/// The type through which a block's state is written.
pub(crate) fn stored_type(schema: &Schema) -> Type {
    let attributes = schema.attributes.iter().map(|(name, attribute)| {
        let ty = match &attribute.shape {
            Shape::Typed(ty) => ty.clone(),
            Shape::Nested(nested) => nested_type(nested),
        };
        (name.clone(), ty)
    });
    // Unlike nested attributes, blocks that may differ in type are dynamic as a whole.
    let blocks = schema.blocks.iter().map(|(name, nested)| {
        let ty = match nested.implied_type() {
            Type::Dynamic => Type::Dynamic,
            _ => nested_type(nested),
        };
        (name.clone(), ty)
    });
    Type::object(attributes.chain(blocks))
}

fn nested_type(nested: &Nested) -> Type {
    let object = stored_type(&nested.schema);
    match nested.nesting {
        Nesting::Single | Nesting::Group => object,
        Nesting::List => Type::list(object),
        Nesting::Set => Type::set(object),
        Nesting::Map => Type::map(object),
    }
}

pub(super) fn decode_type(json: &Json) -> Option<Type> {
    let (kind, inner) = match json {
        Json::String(name) => (name.as_str(), &Json::Null),
        _ => (json.get(0)?.as_str()?, json.get(1)?),
    };
    Some(match (kind, inner) {
        ("dynamic", Json::Null) => Type::Dynamic,
        ("bool", Json::Null) => Type::Bool,
        ("number", Json::Null) => Type::Number,
        ("string", Json::Null) => Type::String,
        ("list", element) => Type::list(decode_type(element)?),
        ("set", element) => Type::set(decode_type(element)?),
        ("map", element) => Type::map(decode_type(element)?),
        ("tuple", Json::Array(items)) => {
            Type::Tuple(items.iter().map(decode_type).collect::<Option<_>>()?)
        }
        ("object", Json::Object(fields)) => {
            let fields = (fields.iter()).map(|(name, ty)| Some((name.clone(), decode_type(ty)?)));
            Type::object(fields.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

pub(super) fn encode_type(ty: &Type) -> Json {
    let pair = |kind: &str, inner| Json::Array(vec![kind.into(), inner]);
    match ty {
        Type::Dynamic => json!("dynamic"),
        Type::Bool => json!("bool"),
        Type::Number => json!("number"),
        Type::String => json!("string"),
        Type::List(element) => pair("list", encode_type(element)),
        Type::Set(element) => pair("set", encode_type(element)),
        Type::Map(element) => pair("map", encode_type(element)),
        Type::Tuple(items) => pair("tuple", items.iter().map(encode_type).collect()),
        Type::Object(fields) => {
            let fields = fields.iter().map(|(name, ty)| (name, encode_type(ty)));
            pair("object", fields.collect())
        }
    }
}

/// An object's missing attributes are null, and those that its type lacks are dropped.
pub(crate) fn decode(json: &Json, ty: &Type) -> Option<Value> {
    let all = |items: &[Json], element| -> Option<Vec<Value>> {
        items.iter().map(|item| decode(item, element)).collect()
    };
    Some(match (ty, json) {
        (_, Json::Null) => Value::null(ty.clone()),
        (Type::Dynamic, _) => decode(json.get("value")?, &decode_type(json.get("type")?)?)?,
        (Type::Bool | Type::Number | Type::String, _) => decode_untyped(json)?.convert(ty).ok()?,
        (Type::List(element), Json::Array(items)) => {
            Value::list(Type::clone(element), all(items, element)?)
        }
        (Type::Set(element), Json::Array(items)) => {
            Value::set(Type::clone(element), all(items, element)?)
        }
        (Type::Tuple(types), Json::Array(items)) if types.len() == items.len() => {
            let items = items
                .iter()
                .zip(&**types)
                .map(|(item, ty)| decode(item, ty));
            Value::tuple(items.collect::<Option<Vec<_>>>()?)
        }
        (Type::Map(element), Json::Object(fields)) => {
            let fields = (fields.iter()).map(|(k, item)| Some((k.clone(), decode(item, element)?)));
            Value::map(Type::clone(element), fields.collect::<Option<Vec<_>>>()?)
        }
        (Type::Object(types), Json::Object(_)) => {
            let fields = (types.iter()).map(|(k, ty)| Some((k.clone(), decode(&json[k], ty)?)));
            Value::object(fields.collect::<Option<Vec<_>>>()?)
        }
        _ => return None,
    })
}

/// As `jsondecode` reads it. `None` if a number is out of range.
pub(crate) fn decode_untyped(json: &Json) -> Option<Value> {
    Some(match json {
        Json::Null => Value::null(Type::Dynamic),
        Json::Bool(value) => Value::bool(*value),
        Json::Number(digits) => digits.to_string().parse::<Number>().ok()?.into(),
        Json::String(text) => Value::string(text),
        Json::Array(items) => Value::tuple(
            items
                .iter()
                .map(decode_untyped)
                .collect::<Option<Vec<_>>>()?,
        ),
        Json::Object(fields) => {
            let fields = (fields.iter()).map(|(k, item)| Some((k.clone(), decode_untyped(item)?)));
            Value::object(fields.collect::<Option<Vec<_>>>()?)
        }
    })
}

/// `None` if the value holds an infinity. A part that `ty` does not describe, as under an older
/// schema, is written through its own type.
pub(crate) fn encode(value: &Value, ty: &Type) -> Option<Json> {
    if *ty == Type::Dynamic {
        let own = value.ty();
        if own == Type::Dynamic {
            return Some(Json::Null);
        }
        let parts = [("value", encode(value, &own)?), ("type", encode_type(&own))];
        return Some(parts.into_iter().collect());
    }
    let part = |item: &Value, described: Option<&Type>| match described.or(ty.element()) {
        Some(ty) => encode(item, ty),
        None => encode(item, &item.ty()),
    };
    match value.kind() {
        Kind::Null(_) | Kind::Unknown(..) => Some(Json::Null),
        Kind::Bool(value) => Some(Json::Bool(*value)),
        Kind::Number(number) => number.to_string().parse().ok().map(Json::Number),
        Kind::String(text) => Some(Json::from(&**text)),
        Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => {
            let types: &[Type] = if let Type::Tuple(all) = ty { all } else { &[] };
            let items = items.iter().enumerate();
            items.map(|(at, item)| part(item, types.get(at))).collect()
        }
        Kind::Map(_, fields) | Kind::Object(fields) => {
            let type_of = |name: &str| match ty {
                Type::Object(types) => types.get(name),
                _ => None,
            };
            let fields = fields.iter();
            (fields.map(|(name, item)| Some((name.as_str(), part(item, type_of(name))?)))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn typed_values_and_exact_numbers_survive_a_round_trip() {
        for text in [
            "null",
            r#"{"type":"string","value":null}"#,
            r#"{"type":"number","value":123456789012345678901234567890.1}"#,
            r#"{"type":["set","number"],"value":[-1,0.1]}"#,
            r#"{"type":["map",["list","bool"]],"value":{"a":[true,null],"b":[]}}"#,
            r#"{"type":["object",{"a":"dynamic","b":["tuple",["string"]]}],"value":{"a":null,"b":["x"]}}"#,
        ] {
            let json: Json = serde_json::from_str(text).unwrap();
            let value = decode(&json, &Type::Dynamic).unwrap();
            assert_eq!(encode(&value, &Type::Dynamic), Some(json), "{text}");
        }
    }

    #[test]
    fn what_does_not_fit_is_refused() {
        for text in [
            r#""bare""#,
            r#"{"type":"number","value":"many"}"#,
            r#"{"type":["tuple",["string"]],"value":[]}"#,
            r#"{"type":"list","value":[]}"#,
        ] {
            let json = serde_json::from_str(text).unwrap();
            assert_eq!(decode(&json, &Type::Dynamic), None, "{text}");
        }
        assert_eq!(encode(&Number::infinity(false).into(), &Type::Number), None);
    }
}
