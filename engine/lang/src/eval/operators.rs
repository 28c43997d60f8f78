//! Unary, binary and conditional operators.

use purlin_model::value::{Kind, Marks, Number, Type, Value};

use super::{Scope, pending, require, undecided};
use crate::fault::{Collect, Fault, Faults, Gravity, Outcome, Span};
use crate::syntax::{Expr, Operator, Term};

/// An operand keeps its failure, since `&&` and `||` may not need its value.
type Operand = (Outcome<Value>, Span);

impl Scope<'_> {
    pub(super) fn not(&self, operand: &Expr) -> Outcome<Value> {
        let value = self.eval_as(operand, &Type::Bool, "operand")?;
        Ok(truth(value.as_bool().map(|value| !value)).with_marks(value.marks()))
    }

    pub(super) fn negate(&self, operand: &Expr) -> Outcome<Value> {
        let value = self.eval_as(operand, &Type::Number, "operand")?;
        let negated = value.as_number().map(|number| number.negated().into());
        Ok(negated
            .unwrap_or_else(|| pending(Type::Number))
            .with_marks(value.marks()))
    }

    pub(super) fn operation(&self, terms: &[Term]) -> Outcome<Value> {
        const BALANCED: &str = "the parser puts two operands before each operator";
        let mut stack: Vec<Operand> = Vec::new();
        for term in terms {
            let next = match term {
                Term::Operand(expr) => (self.eval(expr), expr.span),
                Term::Operator(operator) => {
                    let (right, left) = stack.pop().zip(stack.pop()).expect(BALANCED);
                    let span = left.1.to(right.1);
                    (binary(*operator, left, right, span), span)
                }
            };
            stack.push(next);
        }
        stack.pop().expect(BALANCED).0
    }

    pub(super) fn conditional(
        &self,
        condition: &Expr,
        then: &Expr,
        otherwise: &Expr,
    ) -> Outcome<Value> {
        let condition = self.eval_as(condition, &Type::Bool, "condition")?;
        let result = |expr, side| {
            self.tentatively(condition.as_bool() != Some(side))
                .eval(expr)
        };
        choose(
            &condition,
            [result(then, true), result(otherwise, false)],
            then.span.to(otherwise.span),
        )
    }
}

/// Both results decide the type and the marks, but only the chosen one's errors count.
fn choose(condition: &Value, results: [Outcome<Value>; 2], span: Span) -> Outcome<Value> {
    let [then, otherwise] = [0, 1].map(|at| results[at].clone().unwrap_or_else(|_| undecided()));
    let marks = condition
        .marks()
        .union(then.marks())
        .union(otherwise.marks());
    let untyped_null = |value: &Value| matches!(value.kind(), Kind::Null(Type::Dynamic));
    let untyped = |value: &Value| matches!(value.kind(), Kind::Unknown(Type::Dynamic, _));
    let inconsistent = || {
        let (a, b) = (super::noun(&then), super::noun(&otherwise));
        Fault::new(
            "wrong_type",
            span,
            format!("the two results, {a} and {b}, have no type in common"),
        )
        .help("Give both results the same shape, or convert one of them.")
    };
    let ty = if untyped_null(&then) {
        otherwise.ty()
    } else if untyped_null(&otherwise) {
        then.ty()
    } else if untyped(&then) || untyped(&otherwise) {
        Type::Dynamic
    } else {
        Type::unify(&[then.ty(), otherwise.ty()]).ok_or_else(inconsistent)?
    };
    let result = match condition.as_bool() {
        Some(truth) => results[usize::from(!truth)]
            .clone()?
            .convert(&ty)
            .map_err(|_| inconsistent())?,
        None if then.is_null() && otherwise.is_null() => Value::null(ty),
        None => {
            let inner = then.deep_marks().union(otherwise.deep_marks());
            let present = never_null(&then) && never_null(&otherwise);
            if present {
                pending(ty)
            } else {
                Value::unknown(ty)
            }
            .with_marks(inner)
        }
    };
    Ok(result.with_marks(marks))
}

fn binary(operator: Operator, left: Operand, right: Operand, span: Span) -> Outcome<Value> {
    let ty = match operator {
        Operator::And | Operator::Or => return logic(operator == Operator::Or, left, right),
        Operator::Equal | Operator::NotEqual => None,
        _ => Some(Type::Number),
    };
    let mut faults = Faults::new();
    let [left, right] = [left, right].map(|(outcome, span)| {
        faults.keep(match &ty {
            Some(ty) => outcome.and_then(|value| require(&value, ty, span, "operand")),
            None => outcome,
        })
    });
    let Some((left, right)) = left.zip(right) else {
        return Err(faults);
    };
    let numbers = left.as_number().zip(right.as_number());
    let compare =
        |test: fn(&Number, &Number) -> bool| Some(truth(numbers.map(|(a, b)| test(a, b))));
    let compute = |operation: fn(&Number, &Number) -> Option<Number>| match numbers {
        Some((a, b)) => operation(a, b).map(Value::number),
        None => Some(pending(Type::Number)),
    };
    let result = match operator {
        Operator::Less => compare(Number::lt),
        Operator::LessOrEqual => compare(Number::le),
        Operator::Greater => compare(Number::gt),
        Operator::GreaterOrEqual => compare(Number::ge),
        Operator::Add => compute(Number::checked_add),
        Operator::Subtract => compute(Number::checked_sub),
        Operator::Multiply => compute(Number::checked_mul),
        Operator::Divide => compute(Number::checked_div),
        Operator::Remainder => compute(Number::checked_rem),
        _ => Some(truth(
            equal(&left, &right).map(|same| same == (operator == Operator::Equal)),
        )),
    };
    let undefined = || {
        Fault::new(
            "invalid_operation",
            span,
            "this operation has no defined result",
        )
        .help("Look for zero divided by zero, or for an infinity.")
    };
    Ok(result
        .ok_or_else(undefined)?
        .with_marks(left.deep_marks().union(right.deep_marks())))
}

/// `||` when `decisive` is true, `&&` when it is false. One decisive side excuses the other's errors.
fn logic(decisive: bool, left: Operand, right: Operand) -> Outcome<Value> {
    let (mut faults, mut marks, mut sides) = (Faults::new(), Marks::NONE, Vec::new());
    for (outcome, span) in [left, right] {
        match faults.keep(outcome) {
            // OpenTofu lets a null decide `&&`, as false would.
            Some(value) if value.is_null() && !decisive => {
                marks = marks.union(value.marks());
                sides.push(Some(false));
            }
            Some(value) if value.is_null() => {
                drop(faults.keep(require(&value, &Type::Bool, span, "operand")))
            }
            Some(value) => {
                marks = marks.union(value.marks());
                sides.push(require(&value, &Type::Bool, span, "operand")?.as_bool());
            }
            None => {}
        }
    }
    let fatal = faults.iter().any(|fault| fault.gravity == Gravity::Fatal);
    let result = match sides[..] {
        _ if sides.contains(&Some(decisive)) => Some(decisive),
        [Some(_), Some(_)] => Some(!decisive),
        [_, _] => None,
        [None] if !fatal => None,
        _ => return Err(faults),
    };
    Ok(truth(result).with_marks(marks))
}

/// Whether two values are equal, if that is known yet. Values of different types never are.
pub(crate) fn equal(a: &Value, b: &Value) -> Option<bool> {
    if a.is_null() || b.is_null() {
        let both = a.is_null() && b.is_null();
        (both || never_null(a) || never_null(b)).then_some(both)
    } else if a.is_wholly_known() && b.is_wholly_known() {
        Some(a.same_as(b) && a.ty() == b.ty())
    } else {
        let lengths = a.length().zip(b.length());
        let any_set = matches!(a.kind(), Kind::Set(..));
        lengths.filter(|(a, b)| a != b && !any_set).map(|_| false)
    }
}

fn never_null(value: &Value) -> bool {
    match value.kind() {
        Kind::Unknown(_, facts) => facts.not_null(),
        _ => !value.is_null(),
    }
}

fn truth(value: Option<bool>) -> Value {
    value.map_or_else(|| pending(Type::Bool), Value::bool)
}
