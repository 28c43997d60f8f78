//! `condition ? a : b`. Both results decide the type and the marks, but only the chosen one's
//! faults count.

use purlin_model::value::{Kind, Refinement, Type, Value};

use super::{Scope, noun, undecided};
use crate::fault::{Collect, Fault, Faults, Span};
use crate::syntax::Expr;

impl Scope<'_> {
    pub(super) fn conditional(
        &self,
        condition: &Expr,
        results: [&Expr; 2],
        faults: &mut Faults,
    ) -> Value {
        let span = results[0].span.to(results[1].span);
        let condition = self.decision(condition, &Type::Bool, "condition", faults);
        let then = self.branch(&condition, true, faults, |scope, faults| {
            scope.value(results[0], faults)
        });
        let otherwise = self.branch(&condition, false, faults, |scope, faults| {
            scope.value(results[1], faults)
        });
        choose(&condition, [then, otherwise], span, faults)
    }

    /// Evaluates the result for one side of a condition, keeping its faults if it is chosen.
    pub(super) fn branch(
        &self,
        condition: &Value,
        side: bool,
        faults: &mut Faults,
        result: impl FnOnce(&Scope, &mut Faults) -> Value,
    ) -> Value {
        match condition.as_bool() == Some(side) {
            true => result(self, faults),
            false => result(&self.discarding(true), &mut Faults::new()),
        }
    }
}

pub(super) fn choose(
    condition: &Value,
    results: [Value; 2],
    span: Span,
    faults: &mut Faults,
) -> Value {
    let [then, otherwise] = &results;
    let inconsistent = || {
        let (a, b) = (noun(then), noun(otherwise));
        let message = format!("the two results, {a} and {b}, have no type in common");
        Fault::new("wrong_type", span, message)
            .help("Give both results the same shape, or convert one of them.")
    };
    let Some(ty) = common_type(then, otherwise) else {
        faults.push(inconsistent());
        return undecided();
    };
    let result = match condition.as_bool() {
        Some(truth) => {
            let (chosen, other) = (&results[usize::from(!truth)], &results[usize::from(truth)]);
            let converted = chosen
                .convert(&ty)
                .ok()
                .filter(|_| !is_too_mixed(chosen, other, &ty));
            let converted = faults.keep(converted.ok_or_else(|| inconsistent().into()));
            converted.unwrap_or_else(|| Value::unknown(ty))
        }
        None if then.is_null() && otherwise.is_null() => Value::null(ty),
        None => {
            either(then, otherwise, ty).with_marks(then.deep_marks().union(otherwise.deep_marks()))
        }
    };
    result.with_marks(
        condition
            .marks()
            .union(then.marks())
            .union(otherwise.marks()),
    )
}

/// Beside a list or map of undecided type, OpenTofu does not unify a structure's elements.
fn is_too_mixed(chosen: &Value, other: &Value, ty: &Type) -> bool {
    ty.element() == Some(&Type::Dynamic)
        && matches!(other.ty(), Type::List(_) | Type::Map(_))
        && Value::settle_type(&mut Vec::from_iter(chosen.children().cloned())).is_none()
}

fn common_type(a: &Value, b: &Value) -> Option<Type> {
    let plain_null = |value: &Value| {
        matches!(value.kind(), Kind::Null(Type::Dynamic)) && value.marks().is_empty()
    };
    if plain_null(a) {
        Some(b.ty())
    } else if plain_null(b) {
        Some(a.ty())
    } else if a.is_untyped() || b.is_untyped() {
        Some(Type::Dynamic)
    } else {
        Type::unify(&[a.ty(), b.ty()])
    }
}

/// An unknown with what is true of both values.
fn either(a: &Value, b: &Value, ty: Type) -> Value {
    let not_null = a.is_never_null() && b.is_never_null();
    let alike = a.ty() == b.ty();
    if alike && ty == Type::Number {
        let (a, b) = (a.number_range(), b.number_range());
        let least = a.0.zip(b.0).map(|(a, b)| a.min(b).clone());
        let most = a.1.zip(b.1).map(|(a, b)| a.max(b).clone());
        return Value::narrowed(ty, Refinement::between(not_null, least, most));
    }
    let (a, b) = (a.length_range(), b.length_range());
    let lengths = match alike && ty.element().is_some() {
        true => (a.0.min(b.0), a.1.zip(b.1).map(|(a, b)| a.max(b))),
        false => (0, None),
    };
    Value::of_length(ty, not_null, lengths)
}
