//! Finds the one type to which several others convert.

use super::Type;

/// What an undecided type does when it meets a collection or a structure.
#[derive(Clone, Copy, PartialEq)]
enum Undecided {
    Wins,
    Yields,
}

impl Type {
    /// The type that the results of a conditional have in common.
    pub fn unify(types: &[Type]) -> Option<Type> {
        unify(types, Undecided::Wins)
    }

    /// The element type for a collection of values of these types. A collection has one type
    /// throughout, so an untyped null or unknown takes that of its neighbours.
    pub fn unify_elements(types: &[Type]) -> Option<Type> {
        unify(types, Undecided::Yields)
    }
}

fn unify(all: &[Type], undecided: Undecided) -> Option<Type> {
    let types: Vec<&Type> = all.iter().filter(|ty| **ty != Type::Dynamic).collect();
    let Some(&first) = types.first() else {
        return Some(Type::Dynamic);
    };
    let some_undecided = undecided == Undecided::Wins && types.len() < all.len();
    let every = |test: fn(&Type) -> bool| types.iter().all(|ty| test(ty));
    if some_undecided && !every(Type::is_primitive) {
        return Some(Type::Dynamic);
    }
    if types.iter().all(|ty| *ty == first) {
        return Some(first.clone());
    }
    if every(Type::is_primitive) {
        let fallback = some_undecided.then_some(Type::Dynamic);
        return types
            .contains(&&Type::String)
            .then_some(Type::String)
            .or(fallback);
    }
    let parts: Vec<Vec<Type>> = types.iter().map(|ty| ty.parts()).collect();
    let column = |at: usize| {
        unify(
            &parts.iter().map(|row| row[at].clone()).collect::<Vec<_>>(),
            undecided,
        )
    };
    if types.iter().all(|ty| same_shape(ty, first)) {
        let columns = (0..parts[0].len())
            .map(column)
            .collect::<Option<Vec<_>>>()?;
        return Some(match first {
            Type::Object(attributes) => Type::object(attributes.keys().cloned().zip(columns)),
            _ => Type::tuple(columns),
        });
    }
    let collection = if every(|ty| matches!(ty, Type::Map(_) | Type::Object(_))) {
        Type::map
    } else if !every(|ty| matches!(ty, Type::List(_) | Type::Set(_) | Type::Tuple(_))) {
        return None;
    } else if every(|ty| !matches!(ty, Type::List(_))) && !every(|ty| !matches!(ty, Type::Set(_))) {
        Type::set
    } else {
        Type::list
    };
    unify(&parts.concat(), undecided).map(collection)
}

fn same_shape(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        _ => false,
    }
}
