//! Explicit type conversions.

use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let to = |name, body| {
        let value = Parameter::container("value")
            .nullable()
            .or_unknown()
            .or_untyped();
        Function::new(name, [value], Type::Dynamic, body).maybe_null()
    };
    vec![
        to("tobool", |call| convert(call, Type::Bool)),
        to("tolist", |call| convert(call, Type::list(Type::Dynamic))),
        to("tomap", |call| convert(call, Type::map(Type::Dynamic))),
        to("tonumber", |call| convert(call, Type::Number)),
        to("toset", |call| convert(call, Type::set(Type::Dynamic))),
        to("tostring", |call| convert(call, Type::String)),
    ]
}

fn convert(call: &Invocation, ty: Type) -> Outcome<Value> {
    let converted = call.converted(0, &ty)?;
    // As in OpenTofu, all that was known about an unknown is lost.
    Ok(match call.arguments[0].is_unknown() {
        true => Value::unknown(ty),
        false => converted,
    })
}
