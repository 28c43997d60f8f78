//! Set operations.

use std::collections::HashSet;

use purlin_model::value::{Type, Value};

use super::{Function, Invocation, Parameter};
use crate::eval::pending;
use crate::fault::Outcome;
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let set = |name| Parameter::new(name, Type::set(Type::Dynamic));
    vec![
        Function::generic("setintersection", [set("sets...")], common_type, |call| {
            sift(call, true)
        })
        .at_least(1),
        Function::generic("setsubtract", ["a", "b"].map(set), common_type, |call| {
            sift(call, false)
        }),
        Function::generic(
            "setunion",
            [set("sets...").with_unknown_parts()],
            common_type,
            union,
        )
        .at_least(1),
        Function::new(
            "setproduct",
            [Parameter::container("sets...").or_unknown()],
            Type::Dynamic,
            product,
        )
        .at_least(2),
    ]
}

fn common_type(call: &Invocation) -> Outcome<Type> {
    let untyped = Value::set(Type::Dynamic, []);
    let typed = call.arguments.iter().filter(|set| **set != untyped);
    let types: Vec<Type> = typed.flat_map(|set| set.ty().parts()).collect();
    if types.is_empty() {
        return Ok(untyped.ty());
    }
    let element = Type::unify(&types).map(Type::set);
    element.ok_or_else(|| call.fail("the sets' elements must have the same type"))
}

/// The arguments in their common type, and the type of their elements.
fn alike(call: &Invocation) -> Outcome<(Vec<Value>, Type)> {
    let ty = common_type(call)?;
    let sets = (0..call.arguments.len()).map(|at| call.converted(at, &ty));
    let sets = sets.collect::<Outcome<Vec<_>>>()?;
    let ty = sets[0].ty();
    match ty
        .element()
        .filter(|_| sets.iter().all(|set| set.ty() == ty))
    {
        Some(element) => Ok((sets, element.clone())),
        None => Err(call.fail("the sets' elements must have the same type")),
    }
}

fn union(call: &Invocation) -> Outcome<Value> {
    let (sets, ty) = alike(call)?;
    limits::check_elements(sets.iter().filter_map(Value::length).sum(), call.span)?;
    Ok(Value::set(
        ty,
        sets.iter().flat_map(Value::children).cloned(),
    ))
}

/// The elements of the first set that are in all the others, or in none of them.
fn sift(call: &Invocation, shared: bool) -> Outcome<Value> {
    let (sets, ty) = alike(call)?;
    let mut items: Vec<&Value> = sets[0].children().collect();
    for other in &sets[1..] {
        let other: HashSet<_> = other.children().map(Value::fingerprint).collect();
        items.retain(|item| other.contains(&item.fingerprint()) == shared);
    }
    Ok(Value::set(ty, items.into_iter().cloned()))
}

fn product(call: &Invocation) -> Outcome<Value> {
    let mut types = Vec::new();
    for (at, ty) in call.types().iter().enumerate() {
        types.push(match &ty.parts()[..] {
            _ if !ty.is_sequence() => return Err(call.wrong(at, "a set or list")),
            [] => Type::Dynamic,
            parts => Type::unify(parts)
                .ok_or_else(|| call.bad(at, "all elements must have the same type"))?,
        });
    }
    let any_set = call.types().iter().any(|ty| matches!(ty, Type::Set(_)));
    let row_type = Type::tuple(types.clone());
    if !call.arguments.iter().all(Value::has_known_length) {
        let collection = if any_set { Type::set } else { Type::list };
        return Ok(unknown_product(call, collection(row_type)));
    }
    let lengths = call.arguments.iter().filter_map(Value::length);
    let count = lengths.fold(1, usize::saturating_mul);
    limits::check_elements(count.saturating_mul(types.len()), call.span)?;
    let mut rows = vec![Vec::new(); count];
    let mut stride = count;
    for (at, ty) in types.iter().enumerate().filter(|_| count > 0) {
        let items = call.elements(at)?.iter().map(|item| item.convert(ty));
        let items = items
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| call.bad(at, error.message))?;
        stride /= items.len();
        for (position, row) in rows.iter_mut().enumerate() {
            row.push(items[position / stride % items.len()].clone());
        }
    }
    let mut rows: Vec<Value> = rows.into_iter().map(Value::tuple).collect();
    let row_type = match row_type.has_dynamic() && count > 0 {
        true => Value::settle_type(&mut rows)
            .ok_or_else(|| call.fail("all elements must have the same type"))?,
        false => row_type,
    };
    Ok(if any_set {
        Value::set(row_type, rows)
    } else {
        Value::list(row_type, rows)
    })
}

/// OpenTofu bounds the length only while it is small.
fn unknown_product(call: &Invocation, ty: Type) -> Value {
    let mut lengths = call.arguments.iter().map(Value::length_range);
    let most = lengths.try_fold(1, |product, (_, most)| {
        Some(product * most.filter(|most| *most <= 1024)?).filter(|product| *product <= 2048)
    });
    let least = u64::from(call.arguments.iter().all(|set| set.length_range().0 > 0));
    let marks = Value::tuple(call.arguments.clone()).deep_marks();
    match most {
        Some(most) => Value::of_length(ty, true, (least, Some(most))),
        None => pending(ty),
    }
    .with_marks(marks)
}
