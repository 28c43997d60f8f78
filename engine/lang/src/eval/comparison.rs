//! Comparisons, which give nothing while their answer is unknown. What is known about an unknown
//! often decides them.

use purlin_model::value::{Kind, Number, Type, Value};

pub(super) fn less(a: &Value, b: &Value) -> Option<bool> {
    if let (Some(a), Some(b)) = (a.as_number(), b.as_number()) {
        return Some(a.compare_exactly(b).is_lt());
    }
    let below = |a: &Value, b: &Value| {
        let ends = a.number_range().1.zip(b.number_range().0);
        ends.is_some_and(|(most, least)| most < least)
    };
    (below(a, b) || below(b, a)).then(|| below(a, b))
}

pub(super) fn at_most(a: &Value, b: &Value) -> Option<bool> {
    match (less(a, b), equal(a, b)) {
        (Some(true), _) | (_, Some(true)) => Some(true),
        (less, equal) => less.and(equal),
    }
}

/// Values of different types are never equal, except that all nulls are.
pub(crate) fn equal(a: &Value, b: &Value) -> Option<bool> {
    if a.is_null() || b.is_null() {
        let both = a.is_null() && b.is_null();
        return (both || a.is_never_null() || b.is_never_null()).then_some(both);
    }
    match (a.is_unknown(), b.is_unknown()) {
        (true, true) => None,
        (true, false) => (!may_become(a, b)).then_some(false),
        (false, true) => (!may_become(b, a)).then_some(false),
        _ if !has_settled_type(a) || !has_settled_type(b) => {
            (!fits(&a.ty(), &b.ty()) && !fits(&b.ty(), &a.ty())).then_some(false)
        }
        _ if a.ty() != b.ty() => Some(false),
        _ => equal_contents(a, b),
    }
}

/// Of two values of one type.
fn equal_contents(a: &Value, b: &Value) -> Option<bool> {
    match (a.kind(), b.kind()) {
        (Kind::Null(_) | Kind::Unknown(..), _) | (_, Kind::Null(_) | Kind::Unknown(..)) => {
            equal(a, b)
        }
        (Kind::Number(a), Kind::Number(b)) => Some(equal_numbers(a, b)),
        (Kind::Set(..), _) => (a.is_wholly_known() && b.is_wholly_known()).then(|| a.same_as(b)),
        _ if a.length().is_none() => Some(a.same_as(b)),
        _ if a.length() != b.length() => Some(false),
        (Kind::Map(_, a), Kind::Map(_, b)) if !a.keys().eq(b.keys()) => Some(false),
        _ => {
            let mut pairs = a.children().zip(b.children());
            let unsure = pairs
                .find_map(|(a, b)| Some(equal_contents(a, b)).filter(|same| *same != Some(true)));
            unsure.unwrap_or(Some(true))
        }
    }
}

/// Whole numbers are compared exactly, and fractions by their digits.
fn equal_numbers(a: &Number, b: &Number) -> bool {
    match a.is_integer() || b.is_integer() {
        true => a.compare_exactly(b).is_eq(),
        false => a == b,
    }
}

fn may_become(unknown: &Value, known: &Value) -> bool {
    let ((shortest, longest), (at_least, at_most)) = (unknown.length_range(), known.length_range());
    let (least, most) = unknown.number_range();
    let in_range = |number| least.is_none_or(|n| n <= number) && most.is_none_or(|n| number <= n);
    fits(&known.ty(), &unknown.ty())
        && known.known_prefix().starts_with(unknown.known_prefix())
        && at_most.is_none_or(|length| shortest <= length)
        && longest.is_none_or(|length| at_least <= length)
        && known.as_number().is_none_or(in_range)
}

/// Whether no unknown in the value can still change its type.
fn has_settled_type(value: &Value) -> bool {
    match value.kind() {
        Kind::Unknown(ty, _) => !ty.has_dynamic(),
        _ => value.is_wholly_known() || value.children().all(has_settled_type),
    }
}

/// Whether `ty` is `pattern`, apart from the undecided parts of that.
fn fits(ty: &Type, pattern: &Type) -> bool {
    let alike = match (ty, pattern) {
        (_, Type::Dynamic) => return true,
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        _ => std::mem::discriminant(ty) == std::mem::discriminant(pattern),
    };
    alike
        && ty
            .parts()
            .iter()
            .zip(&pattern.parts())
            .all(|(a, b)| fits(a, b))
}
