//! Numeric functions.

use purlin_model::value::{Number, Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;

/// OpenTofu's limit.
const LONGEST_RANGE: usize = 1024;

pub(super) fn functions() -> Vec<Function> {
    let number = |name| Parameter::new(name, Type::Number);
    vec![
        Function::new("max", [number("numbers...")], Type::Number, |call| {
            pick(call, Ord::max)
        })
        .at_least(1),
        Function::new("min", [number("numbers...")], Type::Number, |call| {
            pick(call, Ord::min)
        })
        .at_least(1),
        Function::new(
            "range",
            ["start", "limit", "step"].map(number),
            Type::list(Type::Number),
            range,
        )
        .between(1, 3),
    ]
}

fn pick(call: &Invocation, better: fn(Number, Number) -> Number) -> Outcome<Value> {
    let numbers = call.arguments.iter().filter_map(Value::as_number).cloned();
    Ok(numbers.fold(call.number(0)?.clone(), better).into())
}

fn range(call: &Invocation) -> Outcome<Value> {
    let (start, limit) = match call.arguments.len() {
        1 => (&Number::ZERO, call.number(0)?),
        _ => (call.number(0)?, call.number(1)?),
    };
    let step = match call.arguments.len() {
        3 => call.number(2)?.clone(),
        _ => Number::from(if limit < start { -1 } else { 1 }),
    };
    let before = |a: &Number, b: &Number| if step.is_negative() { a > b } else { a < b };
    if before(limit, start) {
        return Err(call.fail("the step leads away from the limit"));
    }
    let numbers = std::iter::successors(Some(start.clone()), |number| number.checked_add(&step));
    let numbers: Vec<_> = numbers
        .take_while(|number| before(number, limit))
        .take(LONGEST_RANGE + 1)
        .collect();
    if numbers.len() > LONGEST_RANGE {
        return Err(call.fail(format!("it gives at most {LONGEST_RANGE} numbers")));
    }
    Ok(Value::list(
        Type::Number,
        numbers.into_iter().map(Value::number),
    ))
}
