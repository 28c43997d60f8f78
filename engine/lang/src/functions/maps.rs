//! Functions on maps and objects.

use std::collections::BTreeMap;

use purlin_model::value::{Kind, Type, Value};

use super::{Function, Invocation, Parameter};
use crate::eval::undecided;
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let container = Parameter::container;
    let key = Parameter::new("key", Type::String);
    let names = Parameter::new("keys", Type::list(Type::String));
    vec![
        Function::new("keys", [container("map").or_unknown()], Type::Dynamic, keys),
        Function::new(
            "lookup",
            [container("map"), key, Parameter::raw("default")],
            Type::Dynamic,
            lookup,
        )
        .between(2, 3),
        Function::new(
            "merge",
            [container("maps...").nullable()],
            Type::Dynamic,
            merge,
        )
        .at_least(0),
        Function::new("values", [container("map")], Type::Dynamic, values),
        Function::new(
            "zipmap",
            [names, container("values")],
            Type::Dynamic,
            zipmap,
        ),
    ]
}

fn keys(call: &Invocation) -> Outcome<Value> {
    Ok(match call.arguments[0].kind() {
        Kind::Map(_, entries) => Value::list(Type::String, entries.keys().map(Value::string)),
        Kind::Object(fields) => Value::tuple(fields.keys().map(Value::string)),
        Kind::Unknown(Type::Object(types), _) => Value::tuple(types.keys().map(Value::string)),
        Kind::Unknown(Type::Map(_), _) => Value::unknown(Type::list(Type::String)),
        Kind::Unknown(Type::Dynamic, _) => undecided(),
        _ => return Err(call.wrong(0, "a map or object")),
    })
}

fn values(call: &Invocation) -> Outcome<Value> {
    match call.arguments[0].kind() {
        Kind::Map(ty, entries) => Ok(Value::list(ty.clone(), entries.values().cloned())),
        Kind::Object(fields) => Ok(Value::tuple(fields.values().cloned())),
        _ => Err(call.wrong(0, "a map or object")),
    }
}

fn lookup(call: &Invocation) -> Outcome<Value> {
    let map = &call.arguments[0];
    let ty = match map.kind() {
        Kind::Map(ty, _) => ty,
        Kind::Object(_) => &Type::Dynamic,
        _ => return Err(call.wrong(0, "a map or object")),
    };
    let default = call
        .arguments
        .get(2)
        .map(|default| default.convert(ty))
        .transpose();
    let default =
        default.map_err(|_| call.bad(2, "the default must have the type of the map's elements"))?;
    let found = map.attribute(call.text(1)?).cloned().or(default);
    found.ok_or_else(|| call.fail(format!("there is no key {}, and no default", call.show(1))))
}

fn merge(call: &Invocation) -> Outcome<Value> {
    let mut merged = BTreeMap::new();
    // The result is a map only if every argument is a map of one type.
    let mut element_types = Vec::new();
    for (at, argument) in call.arguments.iter().enumerate() {
        element_types.push(match argument.kind() {
            Kind::Map(ty, _) => Some(ty),
            Kind::Null(Type::Map(ty)) => Some(&**ty),
            Kind::Object(_) | Kind::Null(Type::Dynamic | Type::Object(_)) => None,
            _ => return Err(call.wrong(at, "a map or object")),
        });
        merged.extend(argument.fields().into_iter().flatten());
    }
    let fields = merged
        .into_iter()
        .map(|(key, value)| (key.clone(), value.clone()));
    element_types.dedup();
    Ok(match element_types[..] {
        [Some(ty)] => Value::map(ty.clone(), fields),
        _ => Value::object(fields),
    })
}

fn zipmap(call: &Invocation) -> Outcome<Value> {
    let (keys, values) = (call.elements(0)?, call.elements(1)?);
    if keys.len() != values.len() {
        return Err(call.fail("there must be as many keys as values"));
    }
    let keys: Option<Vec<String>> = keys
        .iter()
        .map(|key| key.as_str().map(str::to_owned))
        .collect();
    let fields = keys
        .ok_or_else(|| call.bad(0, "a key is null"))?
        .into_iter()
        .zip(values.iter().cloned());
    match call.arguments[1].kind() {
        Kind::List(ty, _) => Ok(Value::map(ty.clone(), fields)),
        Kind::Tuple(_) => Ok(Value::object(fields)),
        _ => Err(call.wrong(1, "a list or tuple")),
    }
}
