//! Functions that look through collections, or pick from them.

use std::collections::HashSet;

use purlin_model::value::{Kind, Number, Refinement, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::lists::{like, require_ordered};
use super::{Function, Invocation, Parameter};
use crate::eval::{equal, pending, undecided};
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let any = |name| Parameter::any(name).with_unknown_parts();
    let list = |name| any(name).of(Type::list(Type::Dynamic));
    let bools = || [any("list").of(Type::list(Type::Bool))];
    let candidates = |name| [Parameter::any(name).nullable().or_unknown().or_untyped()];
    vec![
        Function::new("alltrue", bools(), Type::Bool, all_true),
        Function::new("anytrue", bools(), Type::Bool, |call| {
            let truths = call.elements(0)?.iter();
            Ok(any_of(truths.map(|item| {
                (!item.is_unknown()).then(|| item.as_bool() == Some(true))
            })))
        }),
        Function::new("coalesce", candidates("values..."), Type::Dynamic, coalesce).at_least(1),
        Function::new(
            "coalescelist",
            candidates("lists..."),
            Type::Dynamic,
            coalesce_list,
        )
        .at_least(1),
        Function::new("contains", ["list", "value"].map(any), Type::Bool, |call| {
            Ok(any_of(
                call.elements(0)?
                    .iter()
                    .map(|item| equal(item, &call.arguments[1])),
            ))
        }),
        Function::generic(
            "element",
            [Parameter::container("list"), Parameter::number("index")],
            element_type,
            |call| {
                require_ordered(call, 0)?;
                let items = call.elements(0)?;
                Ok(items[wrapped_index(call, items.len())?].clone())
            },
        )
        .maybe_null(),
        Function::new("index", ["list", "value"].map(any), Type::Number, index),
        Function::new(
            "length",
            [Parameter::container("value").or_unknown().or_untyped()],
            Type::Number,
            length,
        ),
        Function::generic(
            "matchkeys",
            ["values", "keys", "searchset"].map(list),
            |call| key_type(call).map(|_| call.ty(0)),
            match_keys,
        ),
        Function::generic("one", [any("list")], only_type, one).maybe_null(),
    ]
}

fn all_true(call: &Invocation) -> Outcome<Value> {
    let mut items = call.elements(0)?.iter();
    Ok(match items.find(|item| item.as_bool() != Some(true)) {
        Some(item) if item.is_unknown() => pending(Type::Bool),
        other => other.is_none().into(),
    })
}

fn any_of(truths: impl Iterator<Item = Option<bool>>) -> Value {
    let mut result = false.into();
    for truth in truths {
        match truth {
            Some(true) => return true.into(),
            Some(false) => {}
            None => result = pending(Type::Bool),
        }
    }
    result
}

fn coalesce(call: &Invocation) -> Outcome<Value> {
    let mixed = || call.fail("all arguments must have the same type");
    let ty = Type::unify(&call.types()).ok_or_else(mixed)?;
    // As in OpenTofu, an argument that does not convert is passed over.
    for value in call
        .arguments
        .iter()
        .filter_map(|value| value.convert(&ty).ok())
    {
        if value.is_unknown() {
            return Ok(pending(ty));
        } else if !value.is_null() && (ty != Type::String || value.as_str() != Some("")) {
            return Ok(value);
        }
    }
    Err(call.fail("every argument is null or an empty string"))
}

fn coalesce_list(call: &Invocation) -> Outcome<Value> {
    let known = call.arguments.iter().take_while(|list| !list.is_unknown());
    (0..known.count()).try_for_each(|at| require_ordered(call, at))?;
    let mut lists = call.arguments.iter();
    match lists.find(|list| !list.is_null() && list.length() != Some(0)) {
        Some(list) if list.is_unknown() => Ok(undecided()),
        Some(list) => Ok(list.clone()),
        None => Err(call.fail("every list is null or empty")),
    }
}

fn wrapped_index(call: &Invocation, length: usize) -> Outcome<usize> {
    let at = call.whole(1)?.checked_rem_euclid(length as i64);
    Ok(at.ok_or_else(|| call.bad(0, "the list is empty"))? as usize)
}

fn element_type(call: &Invocation) -> Outcome<Type> {
    require_ordered(call, 0)?;
    Ok(match call.ty(0) {
        Type::Tuple(types) if !call.arguments[1].is_unknown() => {
            types[wrapped_index(call, types.len())?].clone()
        }
        other => other.element().cloned().unwrap_or(Type::Dynamic),
    })
}

fn index(call: &Invocation) -> Outcome<Value> {
    require_ordered(call, 0)?;
    for (position, item) in (0..).zip(call.elements(0)?) {
        match equal(item, &call.arguments[1]) {
            Some(true) => return Ok(Number::count(position).into()),
            Some(false) => {}
            None => return Ok(pending(Type::Number)),
        }
    }
    Err(call.fail(format!("the list does not hold {}", call.show(1))))
}

fn length(call: &Invocation) -> Outcome<Value> {
    let value = &call.arguments[0];
    let (least, most) = match value.kind() {
        Kind::Bool(_) | Kind::Number(_) | Kind::Unknown(Type::Bool | Type::Number, _) => {
            return Err(call.wrong(0, "a string or a collection"));
        }
        Kind::Unknown(Type::Dynamic, _) => return Ok(pending(Type::Number)),
        Kind::String(_) | Kind::Unknown(Type::String, _) => {
            let known = value.known_prefix().graphemes(true).count() as u64;
            (known, value.as_str().map(|_| known))
        }
        _ => {
            let (least, most) = value.length_range();
            (least, most.or(Some(i64::MAX.unsigned_abs())))
        }
    };
    let count = |length: u64| i64::try_from(length).ok().map(Number::count);
    let facts = Refinement::between(true, count(least), most.and_then(count));
    Ok(Value::narrowed(Type::Number, facts))
}

fn key_type(call: &Invocation) -> Outcome<Type> {
    Type::unify(&[call.ty(1), call.ty(2)])
        .ok_or_else(|| call.fail("the keys and the search set must have the same type"))
}

fn match_keys(call: &Invocation) -> Outcome<Value> {
    let (ty, values) = (key_type(call)?, call.elements(0)?);
    if values.len() != call.elements(1)?.len() {
        return Err(call.fail("there must be as many keys as values"));
    }
    let (keys, wanted) = (call.converted(1, &ty)?, call.converted(2, &ty)?);
    if wanted.length() != Some(0)
        && !values.is_empty()
        && !call.arguments.iter().all(Value::is_wholly_known)
    {
        return Ok(pending(call.ty(0)));
    }
    let wanted: HashSet<_> = wanted.children().map(Value::fingerprint).collect();
    let found = values.iter().zip(keys.children());
    let found = found.filter(|(_, key)| wanted.contains(&key.fingerprint()));
    Ok(like(
        &call.arguments[0],
        found.map(|(value, _)| value.clone()),
    ))
}

fn only_type(call: &Invocation) -> Outcome<Type> {
    let ty = call.ty(0);
    match &ty.parts()[..] {
        _ if !ty.is_sequence() => Err(call.wrong(0, "a list, set or tuple")),
        [] => Ok(Type::Dynamic),
        [only] => Ok(only.clone()),
        _ => Err(call.bad(0, "it has more than one element")),
    }
}

fn one(call: &Invocation) -> Outcome<Value> {
    let ty = only_type(call)?;
    match call.elements(0)? {
        [] => Ok(Value::null(ty)),
        [only] => Ok(only.clone()),
        _ if !call.arguments[0].has_known_length() => Ok(Value::unknown(ty)),
        _ => Err(call.bad(0, "it has more than one element")),
    }
}
