//! Functions that build lists and tuples from others.

use purlin_model::value::{Kind, Marks, Type, Value};

use super::{Function, Invocation, Parameter};
use crate::eval::undecided;
use crate::fault::Outcome;
use crate::limits;

pub(super) fn functions() -> Vec<Function> {
    let (container, number) = (Parameter::container, Parameter::number);
    let (list, strings) = (|| Type::list(Type::Dynamic), || Type::list(Type::String));
    vec![
        Function::generic(
            "chunklist",
            [container("list").of(list()), number("size")],
            |call| Ok(Type::list(call.ty(0))),
            chunk,
        ),
        Function::new(
            "compact",
            [Parameter::new("list", strings())],
            strings(),
            |call| {
                let kept = call
                    .elements(0)?
                    .iter()
                    .filter(|item| !item.known_prefix().is_empty());
                Ok(Value::list(Type::String, kept.cloned()))
            },
        ),
        Function::generic("concat", [container("lists...")], concatenated_type, concat).at_least(1),
        Function::generic(
            "distinct",
            [Parameter::new("list", list())],
            |call| Ok(call.ty(0)),
            distinct,
        ),
        Function::new("flatten", [container("list")], Type::Dynamic, flatten),
        Function::generic("reverse", [container("list")], reversed_type, |call| {
            Ok(like(
                &call.arguments[0],
                call.elements(0)?.iter().rev().cloned(),
            ))
        }),
        Function::generic(
            "slice",
            [container("list"), number("start"), number("end")],
            sliced_type,
            |call| {
                let (start, end) = slice_ends(call)?;
                let items = &call.elements(0)?[start.unwrap_or(0)..end.unwrap_or(0)];
                Ok(like(&call.arguments[0], items.iter().cloned()))
            },
        ),
        Function::new(
            "sort",
            [Parameter::new("list", strings()).or_unknown()],
            strings(),
            sort,
        ),
    ]
}

/// A list of these items if the original is a list or set, and a tuple if it is a tuple.
pub(super) fn like(original: &Value, items: impl IntoIterator<Item = Value>) -> Value {
    match original.kind() {
        Kind::List(ty, _) | Kind::Set(ty, _) => Value::list(ty.clone(), items),
        _ => Value::tuple(items),
    }
}

pub(super) fn require_ordered(call: &Invocation, at: usize) -> Outcome<()> {
    match call.arguments[at].kind() {
        Kind::List(..)
        | Kind::Tuple(_)
        | Kind::Null(Type::List(_) | Type::Tuple(_))
        | Kind::Unknown(Type::List(_) | Type::Tuple(_), _) => Ok(()),
        _ => Err(call.wrong(at, "a list or tuple")),
    }
}

fn chunk(call: &Invocation) -> Outcome<Value> {
    let size = Some(call.size(1)?).filter(|size| *size > 0);
    let chunks = call.elements(0)?.chunks(size.unwrap_or(usize::MAX));
    let chunks = chunks.map(|chunk| like(&call.arguments[0], chunk.iter().cloned()));
    Ok(Value::list(call.ty(0), chunks))
}

/// The type of a concatenation of nothing but lists, if they have one in common.
fn common_list(call: &Invocation) -> Option<Type> {
    let list = |value: &Value| {
        matches!(
            value.kind(),
            Kind::List(..) | Kind::Unknown(Type::List(_), _)
        )
    };
    call.arguments
        .iter()
        .all(list)
        .then(|| Type::unify(&call.types()))?
}

fn concatenated_type(call: &Invocation) -> Outcome<Type> {
    if let Some(list) = common_list(call) {
        return Ok(list);
    }
    let mut types = Vec::new();
    for (at, argument) in call.arguments.iter().enumerate() {
        require_ordered(call, at)?;
        match argument.kind() {
            Kind::Unknown(Type::List(_), _) => return Ok(Type::Dynamic),
            Kind::Unknown(tuple, _) => types.extend(tuple.parts()),
            _ => types.extend(argument.children().map(Value::ty)),
        }
        limits::check_elements(types.len(), call.span)?;
    }
    Ok(Type::tuple(types))
}

fn concat(call: &Invocation) -> Outcome<Value> {
    let count = call.arguments.iter().filter_map(Value::length).sum();
    limits::check_elements(count, call.span)?;
    let (list, mut items) = (common_list(call), Vec::with_capacity(count));
    for at in 0..call.arguments.len() {
        require_ordered(call, at)?;
        let converted = call.converted(at, list.as_ref().unwrap_or(&Type::Dynamic))?;
        items.extend(converted.children().cloned());
    }
    match list.as_ref().and_then(Type::element) {
        None => Ok(Value::tuple(items)),
        Some(ty) if items.is_empty() || !ty.has_dynamic() => Ok(Value::list(ty.clone(), items)),
        Some(_) => match Value::settle_type(&mut items) {
            Some(ty) => Ok(Value::list(ty, items)),
            None => Err(call.fail("the lists' elements must have the same type")),
        },
    }
}

fn distinct(call: &Invocation) -> Outcome<Value> {
    let mut seen = std::collections::HashSet::new();
    let firsts = call
        .elements(0)?
        .iter()
        .filter(|item| seen.insert(item.fingerprint()));
    Ok(like(&call.arguments[0], firsts.cloned()))
}

fn flatten(call: &Invocation) -> Outcome<Value> {
    #[derive(Default)]
    struct Flat<'a> {
        items: Vec<&'a Value>,
        marks: Marks,
        unknown: bool,
    }
    fn add<'a>(value: &'a Value, flat: &mut Flat<'a>) {
        match (value.kind(), value.elements()) {
            (Kind::Unknown(ty, _), _) if ty.is_sequence() || *ty == Type::Dynamic => {
                flat.unknown = true
            }
            (_, Some(_)) if !value.has_known_length() => flat.unknown = true,
            (_, Some(items)) => items.iter().for_each(|item| add(item, flat)),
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

fn reversed_type(call: &Invocation) -> Outcome<Type> {
    match call.ty(0) {
        Type::List(ty) | Type::Set(ty) => Ok(Type::List(ty)),
        Type::Tuple(types) => Ok(Type::tuple(types.iter().rev().cloned())),
        _ => Err(call.wrong(0, "a list")),
    }
}

/// The start and the end, where they are known.
fn slice_ends(call: &Invocation) -> Outcome<(Option<usize>, Option<usize>)> {
    require_ordered(call, 0)?;
    let (least, most) = call.arguments[0].length_range();
    let end = |at: usize| match call.arguments[at].is_unknown() {
        true => Ok(None),
        false if most == Some(least) && call.size(at)? as u64 > least => {
            Err(call.bad(at, "it is past the end of the list"))
        }
        false => call.size(at).map(Some),
    };
    match (end(1)?, end(2)?) {
        (Some(start), Some(end)) if start > end => Err(call.bad(1, "the start is after the end")),
        ends => Ok(ends),
    }
}

fn sliced_type(call: &Invocation) -> Outcome<Type> {
    Ok(match (call.ty(0), slice_ends(call)?) {
        (Type::Tuple(types), (Some(start), Some(end))) => Type::tuple(types[start..end].to_vec()),
        (Type::Tuple(_), _) => Type::Dynamic,
        (list, _) => list,
    })
}

fn sort(call: &Invocation) -> Outcome<Value> {
    let list = &call.arguments[0];
    if !list.is_wholly_known() {
        return Ok(Value::of_length(list.ty(), true, list.length_range()));
    }
    let mut texts = call.texts(0)?;
    texts.sort_unstable();
    Ok(Value::list(
        Type::String,
        texts.into_iter().map(Value::string),
    ))
}
