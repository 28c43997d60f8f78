//! Fits a value to an attribute, whose own attributes may be required, optional or computed.

use purlin_model::{
    Attribute, ConvertError, Kind, Nested, Nesting, Path, Presence, Schema, Shape, Step, Type,
    Value,
};

pub(super) fn conform(value: &Value, attribute: &Attribute) -> Result<Value, ConvertError> {
    complete(value, attribute)?.convert(&attribute.implied_type())
}

/// Adds the attributes that may be left out. A value of the wrong shape is for conversion to refuse.
fn complete(value: &Value, attribute: &Attribute) -> Result<Value, ConvertError> {
    let Shape::Nested(Nested {
        schema, nesting, ..
    }) = &attribute.shape
    else {
        return value.convert(&attribute.implied_type());
    };
    let items = || {
        value
            .steps()
            .map(|(step, item)| object(item, schema).map_err(|error| error.inside(step)))
    };
    let completed = match (nesting, value.kind()) {
        (Nesting::Single | Nesting::Group, _) => object(value, schema),
        (Nesting::List | Nesting::Set, Kind::List(..) | Kind::Set(..) | Kind::Tuple(_)) => {
            items().collect::<Result<Vec<_>, _>>().map(Value::tuple)
        }
        (Nesting::Map, Kind::Map(_, fields) | Kind::Object(fields)) => items()
            .collect::<Result<Vec<_>, _>>()
            .map(|items| Value::object(fields.keys().cloned().zip(items))),
        (_, Kind::Null(_)) => Ok(Value::null(Type::Dynamic)),
        (_, Kind::Unknown(..)) => Ok(Value::unknown(Type::Dynamic)),
        (Nesting::Map, _) => value.convert(&Type::map(Type::Dynamic)),
        _ => value.convert(&Type::list(Type::Dynamic)),
    };
    match completed {
        Ok(completed) => Ok(completed.with_marks(value.marks())),
        Err(error) if value.marks().is_empty() => Err(error),
        Err(error) => Err(ConvertError {
            path: Path::root(),
            ..error
        }),
    }
}

fn object(value: &Value, schema: &Schema) -> Result<Value, ConvertError> {
    let given = match value.kind() {
        Kind::Map(_, fields) | Kind::Object(fields) => fields,
        Kind::Null(_) => return Ok(Value::null(schema.implied_type()).with_marks(value.marks())),
        Kind::Unknown(..) => {
            return Ok(Value::unknown(schema.implied_type()).with_marks(value.marks()));
        }
        _ => return value.convert(&schema.implied_type()),
    };
    let field = |(name, attribute): (&String, &Attribute)| {
        let refuse = |message: &str| {
            Err(ConvertError {
                path: Path::root(),
                message: message.to_owned(),
            })
        };
        let field = match (
            given.get(name).filter(|field| !field.is_null()),
            attribute.presence,
        ) {
            (None, Presence::Required) => refuse("this attribute is required"),
            (None, _) => Ok(Value::null(attribute.implied_type())),
            (Some(_), Presence::Computed) => refuse("this attribute is set by the provider"),
            (Some(field), _) => conform(field, attribute),
        };
        Ok((
            name.clone(),
            field.map_err(|error| error.inside(Step::Attribute(name.clone())))?,
        ))
    };
    let fields = schema
        .attributes
        .iter()
        .map(field)
        .collect::<Result<Vec<_>, _>>()?;
    Ok(Value::object(fields).with_marks(value.marks()))
}
