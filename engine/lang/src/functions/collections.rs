//! Functions on lists, sets and tuples.

use purlin_model::value::{Kind, Marks, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::{Function, Invocation, Parameter};
use crate::eval::{equal, pending, undecided};
use crate::fault::Outcome;
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let any = |name| Parameter::new(name, Type::Dynamic);
    let container = Parameter::container;
    vec![
        Function::new(
            "coalesce",
            [any("values...").nullable().or_unknown()],
            Type::Dynamic,
            coalesce,
        )
        .at_least(1),
        Function::new("concat", [container("lists...")], Type::Dynamic, concat).at_least(1),
        Function::new(
            "contains",
            [any("list").or_unknown(), any("value").or_unknown()],
            Type::Bool,
            contains,
        ),
        Function::new(
            "distinct",
            [Parameter::new("list", Type::list(Type::Dynamic))],
            Type::Dynamic,
            distinct,
        ),
        Function::new(
            "element",
            [container("list"), Parameter::new("index", Type::Number)],
            Type::Dynamic,
            element,
        ),
        Function::new("flatten", [container("list")], Type::Dynamic, flatten),
        Function::new(
            "length",
            [container("value").or_unknown()],
            Type::Number,
            length,
        ),
    ]
}

fn coalesce(call: &Invocation) -> Outcome<Value> {
    let types: Vec<Type> = call.arguments.iter().map(Value::ty).collect();
    let mixed = || call.fail("all arguments must have the same type");
    let ty = Type::unify(&types).ok_or_else(mixed)?;
    for argument in &call.arguments {
        let value = argument.convert(&ty).map_err(|_| mixed())?;
        if value.is_unknown() {
            return Ok(pending(ty));
        } else if !value.is_null() && value.as_str() != Some("") {
            return Ok(value);
        }
    }
    Err(call.fail("every argument is null or an empty string"))
}

fn concat(call: &Invocation) -> Outcome<Value> {
    let (mut items, mut list_types) = (Vec::new(), Vec::new());
    limits::check_elements(
        call.arguments.iter().filter_map(Value::length).sum(),
        call.span,
    )?;
    for (at, argument) in call.arguments.iter().enumerate() {
        match argument.kind() {
            Kind::List(..) => list_types.push(argument.ty()),
            Kind::Tuple(_) => {}
            _ => return Err(call.wrong(at, "a list or tuple")),
        }
        items.extend(argument.children().cloned());
    }
    let tuple = Value::tuple(items);
    match Type::unify(&list_types).filter(|_| list_types.len() == call.arguments.len()) {
        Some(list) => tuple
            .convert(&list)
            .map_err(|error| call.fail(error.message)),
        None => Ok(tuple),
    }
}

fn contains(call: &Invocation) -> Outcome<Value> {
    if call.arguments[0].is_unknown() {
        return Ok(pending(Type::Bool));
    }
    let mut result = Value::bool(false);
    for item in call.elements(0)? {
        match equal(item, &call.arguments[1]) {
            Some(true) => return Ok(true.into()),
            Some(false) => {}
            None => result = pending(Type::Bool),
        }
    }
    Ok(result)
}

fn distinct(call: &Invocation) -> Outcome<Value> {
    let Kind::List(ty, items) = call.arguments[0].kind() else {
        return Err(call.wrong(0, "a list"));
    };
    // The elements are known, unmarked and of one type, so equal text means equal values.
    let mut seen = std::collections::HashSet::new();
    Ok(Value::list(
        ty.clone(),
        items
            .iter()
            .filter(|item| seen.insert(item.to_string()))
            .cloned(),
    ))
}

fn element(call: &Invocation) -> Outcome<Value> {
    let (Kind::List(_, items) | Kind::Tuple(items)) = call.arguments[0].kind() else {
        return Err(call.wrong(0, "a list or tuple"));
    };
    let index = call
        .number(1)?
        .as_i64()
        .ok_or_else(|| call.bad(1, "the index must be a whole number"))?;
    let at = index
        .checked_rem_euclid(items.len() as i64)
        .ok_or_else(|| call.bad(0, "the list is empty"))?;
    Ok(items[at as usize].clone())
}

fn flatten(call: &Invocation) -> Outcome<Value> {
    #[derive(Default)]
    struct Flat<'a> {
        items: Vec<&'a Value>,
        marks: Marks,
        unknown: bool,
    }
    fn add<'a>(value: &'a Value, flat: &mut Flat<'a>) {
        match value.kind() {
            Kind::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_), _) => {
                flat.unknown = true
            }
            Kind::Set(..) if !has_known_length(value) => flat.unknown = true,
            Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => {
                items.iter().for_each(|item| add(item, flat));
            }
            _ => return flat.items.push(value),
        }
        flat.marks = flat.marks.union(value.marks());
    }
    call.elements(0)?;
    let mut flat = Flat::default();
    add(&call.arguments[0], &mut flat);
    limits::check_elements(flat.items.len(), call.span)?;
    if flat.unknown {
        return Ok(undecided().with_marks(call.arguments[0].deep_marks()));
    }
    Ok(Value::tuple(flat.items.into_iter().cloned()).with_marks(flat.marks))
}

/// A set's unknown elements may turn out to equal others.
fn has_known_length(value: &Value) -> bool {
    !matches!(value.kind(), Kind::Set(_, items) if items.len() > 1 && !value.is_wholly_known())
}

fn length(call: &Invocation) -> Outcome<Value> {
    let value = &call.arguments[0];
    let length = match value.kind() {
        Kind::Bool(_) | Kind::Number(_) | Kind::Unknown(Type::Bool | Type::Number, _) => {
            return Err(call.wrong(0, "a string or a collection"));
        }
        Kind::String(text) => Some(text.graphemes(true).count()),
        Kind::Unknown(Type::Tuple(types), _) => Some(types.len()),
        Kind::Unknown(Type::Object(types), _) => Some(types.len()),
        _ => value.length().filter(|_| has_known_length(value)),
    };
    Ok(length.map_or_else(
        || pending(Type::Number),
        |length| Value::from(length as i64),
    ))
}
