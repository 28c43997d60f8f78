//! The form that state files use. A provider takes stored state in it, and may reply in it.

use serde_json::{Value as Json, json};

use super::{Fields, Fitted, Mismatch, Number, Type, Value, normalized};

pub fn parse(text: &[u8]) -> Fitted<Json> {
    let problem = |_| Mismatch::new("it is not JSON, or is nested too deeply");
    serde_json::from_slice(text).map_err(problem)
}

/// `guide` says where a value is written with its type. The value need not fit it, since it may be
/// from an older schema.
pub fn encode(value: &Value, guide: Option<&Type>) -> Fitted<Json> {
    if matches!(guide, Some(Type::Dynamic)) {
        let own = value.ty();
        if own != Type::Dynamic {
            return Ok(json!({ "type": own.to_json(), "value": encode(value, Some(&own))? }));
        }
    }
    Ok(match value {
        Value::Null(_) | Value::Unknown(_) => Json::Null,
        Value::Bool(value) => Json::Bool(*value),
        Value::Number(number) => {
            let number = number.as_str().parse();
            Json::Number(number.map_err(|_| Mismatch::new("state cannot hold an infinity"))?)
        }
        Value::String(text) => Json::String(text.clone()),
        Value::List(_, items) | Value::Set(_, items) | Value::Tuple(items) => {
            let item = |(index, item)| encode(item, guide.and_then(|ty| ty.item(index)));
            Json::Array(items.iter().enumerate().map(item).collect::<Fitted<_>>()?)
        }
        Value::Map(_, fields) | Value::Object(fields) => {
            let field = |(name, field): (&String, _)| {
                Ok((
                    name.clone(),
                    encode(field, guide.and_then(|ty| ty.field(name)))?,
                ))
            };
            Json::Object(fields.iter().map(field).collect::<Fitted<_>>()?)
        }
    })
}

pub fn decode(json: &Json, ty: &Type) -> Fitted<Value> {
    Ok(match (json, ty) {
        (Json::Null, _) => Value::null(ty),
        (Json::Bool(value), Type::Bool) => Value::Bool(*value),
        (Json::Number(number), Type::Number) => Value::Number(Number::parse(number.as_str())?),
        (Json::String(text), Type::Number) => Value::Number(Number::parse(text)?),
        (Json::String(text), Type::String) => Value::string(text),
        (Json::Object(_), Type::Dynamic) => {
            decode(&json["value"], &Type::from_json(&json["type"])?)?
        }
        (Json::Array(items), _) if ty.holds_items(items.len()) => {
            let typed = items.iter().zip((0..).map_while(|index| ty.item(index)));
            Value::sequence(
                ty,
                typed
                    .map(|(item, ty)| decode(item, ty))
                    .collect::<Fitted<_>>()?,
            )
        }
        (Json::Object(fields), _) if ty.holds_fields() => {
            let field = |(name, field): (&String, _)| {
                let value = match ty.field(name) {
                    Some(ty) => decode(field, ty),
                    None => Err(Mismatch::new("the schema has no such attribute")),
                };
                Ok((
                    normalized(name),
                    value.map_err(|p| p.within_field(ty, name))?,
                ))
            };
            Value::record(ty, fields.iter().map(field).collect::<Fitted<Fields>>()?)
        }
        _ => return Err(Mismatch::expected(ty)),
    })
}

/// A provider may drop an attribute without raising its schema's version, and then refuses it.
pub fn drop_unknown_attributes(json: &mut Json, ty: &Type) {
    match json {
        Json::Array(items) => {
            for (item, ty) in items
                .iter_mut()
                .zip((0..).map_while(|index| ty.item(index)))
            {
                drop_unknown_attributes(item, ty);
            }
        }
        Json::Object(fields) if ty.holds_fields() => fields.retain(|name, field| {
            let kept = ty.field(name);
            kept.map(|ty| drop_unknown_attributes(field, ty)).is_some()
        }),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn state_keeps_its_digits_and_dynamic_types_and_loses_dropped_attributes() {
        let ty = br#"["object",{"any":"dynamic","rules":["list",["object",{"n":"number"}]]}]"#;
        let ty = Type::parse(ty).unwrap();
        let kept = r#"{"any":{"type":["set","bool"],"value":[true]},"rules":[{"n":0.10000000000000000000001}]}"#;
        let mut stored = parse(kept.replace(r#"{"n""#, r#"{"old":1,"n""#).as_bytes()).unwrap();
        assert!(decode(&stored, &ty).is_err());
        drop_unknown_attributes(&mut stored, &ty);
        let value = decode(&stored, &ty).unwrap();
        assert_eq!(encode(&value, Some(&ty)).unwrap().to_string(), kept);
    }
}
