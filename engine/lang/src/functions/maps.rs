//! Functions on maps and objects.

use std::collections::BTreeMap;

use purlin_model::value::{Kind, Type, Value};

use super::lists::require_ordered;
use super::{Function, Invocation, Parameter};
use crate::eval::pending;
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let container = Parameter::container;
    let strings = || Type::list(Type::String);
    let (key, default) = (Parameter::text("key"), Parameter::raw("default"));
    vec![
        Function::new("keys", [container("map").or_unknown()], Type::Dynamic, keys),
        Function::generic(
            "lookup",
            [container("map"), key, default],
            found_type,
            lookup,
        )
        .between(2, 3)
        .maybe_null(),
        Function::generic(
            "merge",
            [container("maps...").nullable().or_untyped()],
            merged_type,
            merge,
        )
        .at_least(0),
        Function::new(
            "transpose",
            [Parameter::new("map", Type::map(strings()))],
            Type::map(strings()),
            transpose,
        ),
        Function::generic("values", [container("map")], values_type, values),
        Function::generic(
            "zipmap",
            [Parameter::new("keys", strings()), container("values")],
            zipped_type,
            zipmap,
        ),
    ]
}

fn keys(call: &Invocation) -> Outcome<Value> {
    Ok(match call.arguments[0].kind() {
        Kind::Map(_, entries) => Value::list(Type::String, entries.keys().map(Value::string)),
        Kind::Object(fields) => Value::tuple(fields.keys().map(Value::string)),
        Kind::Unknown(Type::Object(types), _) => Value::tuple(types.keys().map(Value::string)),
        Kind::Unknown(Type::Map(_), _) => pending(Type::list(Type::String)),
        _ => return Err(call.wrong(0, "a map or object")),
    })
}

fn values_type(call: &Invocation) -> Outcome<Type> {
    match call.ty(0) {
        Type::Map(ty) => Ok(Type::List(ty)),
        object @ Type::Object(_) => Ok(Type::tuple(object.parts())),
        _ => Err(call.wrong(0, "a map or object")),
    }
}

fn values(call: &Invocation) -> Outcome<Value> {
    match call.arguments[0].kind() {
        Kind::Map(ty, entries) => Ok(Value::list(ty.clone(), entries.values().cloned())),
        Kind::Object(fields) => Ok(Value::tuple(fields.values().cloned())),
        _ => Err(call.wrong(0, "a map or object")),
    }
}

/// What `lookup` gives for a missing key. It is checked even if the key is there.
fn fallback(call: &Invocation) -> Outcome<Option<Value>> {
    let ty = match call.arguments[0].kind() {
        Kind::Map(ty, _) => ty,
        Kind::Unknown(Type::Map(ty), _) => ty,
        Kind::Object(_) | Kind::Unknown(Type::Object(_), _) => &Type::Dynamic,
        _ => return Err(call.wrong(0, "a map or object")),
    };
    let default = call.arguments.get(2).map(|default| default.convert(ty));
    let mismatch = |_| call.bad(2, "the default must have the type of the map's elements");
    default.transpose().map_err(mismatch)
}

fn no_key(call: &Invocation) -> crate::fault::Faults {
    call.fail(format!("there is no key {}, and no default", call.show(1)))
}

fn found_type(call: &Invocation) -> Outcome<Type> {
    let default = fallback(call)?.map(|default| default.ty());
    match (call.ty(0), call.arguments[1].as_str()) {
        (Type::Object(types), Some(key)) => types
            .get(key)
            .cloned()
            .or(default)
            .ok_or_else(|| no_key(call)),
        (map, _) => Ok(map.element().cloned().unwrap_or(Type::Dynamic)),
    }
}

fn lookup(call: &Invocation) -> Outcome<Value> {
    let default = fallback(call)?;
    let found = call.arguments[0].attribute(call.text(1)?).cloned();
    found.or(default).ok_or_else(|| no_key(call))
}

fn merged_type(call: &Invocation) -> Outcome<Type> {
    let types = call.types();
    let mut attributes = Some(BTreeMap::new());
    for (at, (argument, ty)) in call.arguments.iter().zip(&types).enumerate() {
        let known = attributes.as_mut().filter(|_| !argument.is_null());
        match (ty, known, argument.fields()) {
            (Type::Dynamic, ..) => return Ok(Type::Dynamic),
            _ if !ty.is_mapping() => return Err(call.wrong(at, "a map or object")),
            (Type::Object(more), Some(known), _) => known.extend(BTreeMap::clone(more)),
            (_, Some(known), Some(more)) => known.extend(
                more.iter()
                    .map(|(key, value)| (key.to_string(), value.ty())),
            ),
            (_, Some(_), None) => attributes = None,
            _ => {}
        }
    }
    Ok(match types.first() {
        Some(first) if types.iter().all(|ty| ty == first) => first.clone(),
        _ => attributes.map_or(Type::Dynamic, Type::object),
    })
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
            // OpenTofu checks no further than the first untyped null.
            _ if call.arguments[..at].iter().any(Value::is_untyped)
                && (argument.is_null() || argument.length() == Some(0)) =>
            {
                None
            }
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

fn transpose(call: &Invocation) -> Outcome<Value> {
    let null = || call.bad(0, "it holds a null");
    let mut keys: BTreeMap<&str, Vec<Value>> = BTreeMap::new();
    for (key, list) in call.arguments[0].fields().into_iter().flatten() {
        let key = Value::string(key);
        for item in list.elements().ok_or_else(null)? {
            keys.entry(item.as_str().ok_or_else(null)?)
                .or_default()
                .push(key.clone());
        }
    }
    let entries = keys
        .into_iter()
        .map(|(item, keys)| (item.to_owned(), Value::list(Type::String, keys)));
    Ok(Value::map(Type::list(Type::String), entries))
}

fn zip<T>(call: &Invocation, values: Vec<T>) -> Outcome<impl Iterator<Item = (String, T)>> {
    let keys = call.texts(0)?;
    if keys.len() != values.len() {
        return Err(call.fail("there must be as many keys as values"));
    }
    Ok(keys.into_iter().map(str::to_owned).zip(values))
}

fn zipped_type(call: &Invocation) -> Outcome<Type> {
    require_ordered(call, 1)?;
    Ok(match call.ty(1) {
        Type::List(ty) => Type::Map(ty),
        tuple if call.arguments[0].is_wholly_known() => Type::object(zip(call, tuple.parts())?),
        _ => Type::Dynamic,
    })
}

fn zipmap(call: &Invocation) -> Outcome<Value> {
    require_ordered(call, 1)?;
    let fields = zip(call, call.elements(1)?.to_vec())?;
    Ok(match call.arguments[1].kind() {
        Kind::List(ty, _) => Value::map(ty.clone(), fields),
        _ => Value::object(fields),
    })
}
