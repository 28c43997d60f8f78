//! Numeric functions.

use std::cmp::Ordering;

use dashu_int::IBig;
use purlin_model::value::{Number, ParseNumberError, Type, Value};

use super::{Function, Invocation, Parameter, float};
use crate::eval::pending;
use crate::fault::{Fault, Outcome};

/// OpenTofu's limit.
const LONGEST_RANGE: usize = 1024;
/// Enough for the largest number, in binary.
const MOST_DIGITS: usize = 1 << 15;

pub(super) fn functions() -> Vec<Function> {
    let number = Parameter::number;
    let unary = |name, body| Function::new(name, [number("number")], Type::Number, body);
    let many =
        |name, body| Function::new(name, [number("numbers...")], Type::Number, body).at_least(1);
    vec![
        unary("abs", |call| {
            Ok(call.number(0)?.clone().with_sign(false).into())
        }),
        unary("ceil", |call| Ok(call.number(0)?.ceil().into())),
        unary("floor", |call| Ok(call.number(0)?.floor().into())),
        Function::new(
            "log",
            ["number", "base"].map(number),
            Type::Number,
            |call| on_floats(call, |number, base| float::ln(number) / float::ln(base)),
        ),
        many("max", |call| pick(call, Ordering::Greater)),
        many("min", |call| pick(call, Ordering::Less)),
        Function::generic(
            "parseint",
            [Parameter::any("string"), number("base")],
            |call| match call.ty(0) {
                Type::String => Ok(Type::Number),
                _ => Err(call.wrong(0, "a string")),
            },
            parse_integer,
        ),
        Function::new(
            "pow",
            ["number", "power"].map(number),
            Type::Number,
            |call| on_floats(call, float::pow),
        ),
        Function::new(
            "range",
            ["start", "limit", "step"].map(number),
            Type::list(Type::Number),
            range,
        )
        .between(1, 3),
        unary("signum", |call| {
            Ok(Number::count(call.whole(0)?.signum()).into())
        }),
        Function::new(
            "sum",
            [Parameter::any("list").with_unknown_parts()],
            Type::Number,
            sum,
        ),
    ]
}

fn pick(call: &Invocation, wanted: Ordering) -> Outcome<Value> {
    let numbers = call.arguments.iter().filter_map(Value::as_number);
    let better = |best, next| match Number::compare_exactly(next, best) == wanted {
        true => next,
        false => best,
    };
    Ok(numbers.fold(call.number(0)?, better).clone().into())
}

fn on_floats(call: &Invocation, operation: fn(f64, f64) -> f64) -> Outcome<Value> {
    let [a, b] = [0, 1].map(|at| {
        let number = call.number(at)?;
        let float =
            Some(number.to_f64()).filter(|float| float.is_infinite() == number.is_infinite());
        float.ok_or_else(|| call.bad(at, "it must lie between -1.8e308 and 1.8e308"))
    });
    let result = Number::from_f64(operation(a?, b?)).map(Value::from);
    result.ok_or_else(|| call.fail("the result is not a real number"))
}

fn parse_integer(call: &Invocation) -> Outcome<Value> {
    let (text, base) = (call.text(0)?, call.whole(1)?);
    if !(2..=62).contains(&base) {
        return Err(call.bad(1, "the base must be from 2 to 62"));
    }
    let digit = |c: char| {
        let past_lower_case = if base > 36 && c.is_ascii_uppercase() {
            26
        } else {
            0
        };
        Some(i64::from(c.to_digit(36)?) + past_lower_case).filter(|digit| *digit < base)
    };
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let digits: Option<Vec<i64>> = digits.chars().map(digit).collect();
    let digits = digits.filter(|digits| !digits.is_empty());
    let digits = digits.ok_or_else(|| {
        call.bad(
            0,
            format!("{} is not a whole number in that base", call.show(0)),
        )
    })?;
    let number = (digits.len() <= MOST_DIGITS).then(|| {
        let size = digits
            .iter()
            .fold(IBig::ZERO, |size, digit| size * base + digit);
        Number::from_integer(if text.starts_with('-') { -size } else { size })
    });
    number
        .filter(|number| !number.is_infinite())
        .map(Value::from)
        .ok_or_else(|| {
            let message = ParseNumberError::OutOfRange.to_string();
            Fault::new("number_out_of_range", call.span, message)
                .fatal()
                .into()
        })
}

fn range(call: &Invocation) -> Outcome<Value> {
    let zero = Number::from_f64(0.0).expect("zero is a number");
    let (start, limit) = match call.arguments.len() {
        1 => (&zero, call.number(0)?),
        _ => (call.number(0)?, call.number(1)?),
    };
    let step = match call.arguments.len() {
        3 => call.number(2)?.clone(),
        _ => Number::count(if limit < start { -1 } else { 1 }),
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

fn sum(call: &Invocation) -> Outcome<Value> {
    let items = call.elements(0)?;
    if !call.arguments[0].is_wholly_known() {
        return Ok(pending(Type::Number));
    }
    let mut total: Option<Number> = None;
    for item in items {
        let number = item
            .convert(&Type::Number)
            .ok()
            .and_then(|item| item.as_number().cloned());
        let number = number.ok_or_else(|| call.bad(0, "every element must be a number"))?;
        let next = total.map_or(Some(number.clone()), |total| total.checked_add(&number));
        total = Some(next.ok_or_else(|| call.fail("opposite infinities have no sum"))?);
    }
    total
        .map(Value::from)
        .ok_or_else(|| call.bad(0, "the list is empty"))
}
