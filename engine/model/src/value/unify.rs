//! Which types convert to which, and the one type to which several others convert.

use std::cmp::Ordering;
use std::collections::{HashSet, VecDeque};

use super::Type;

impl Type {
    /// The type that all of these convert to, chosen as OpenTofu chooses it.
    pub fn unify(types: &[Type]) -> Option<Type> {
        let mut seen = HashSet::new();
        let distinct = types.iter().filter(|ty| seen.insert(*ty));
        unify_distinct(&distinct.cloned().collect::<Vec<_>>())
    }

    /// Whether some value of this type converts to `target`.
    pub fn converts_to(&self, target: &Type) -> bool {
        match (self, target) {
            (Type::Dynamic, _)
            | (_, Type::Dynamic)
            | (Type::Bool | Type::Number, Type::String)
            | (Type::String, Type::Bool | Type::Number) => true,
            (Type::List(have) | Type::Set(have), Type::List(want) | Type::Set(want))
            | (Type::Map(have), Type::Map(want)) => have.converts_to(want),
            (Type::Tuple(_), Type::List(want) | Type::Set(want))
            | (Type::Object(_), Type::Map(want)) => match **want {
                Type::Dynamic => self.common_element().is_some(),
                _ => all_convert(&self.parts(), want),
            },
            (Type::Map(_) | Type::Object(_), Type::Object(wanted)) => {
                wanted.iter().all(|(name, want)| {
                    self.attribute(name)
                        .is_some_and(|have| have.converts_to(want))
                })
            }
            (Type::Tuple(have), Type::Tuple(wanted)) => {
                let mut pairs = have.iter().zip(wanted.iter());
                have.len() == wanted.len() && pairs.all(|(a, b)| a.converts_to(b))
            }
            _ => self == target,
        }
    }

    /// The type of an object's attribute, or of a map's elements.
    pub(super) fn attribute(&self, name: &str) -> Option<&Type> {
        match self {
            Type::Object(attributes) => attributes.get(name),
            _ => self.element(),
        }
    }

    /// The element type that this gets as a collection of `any`.
    pub(super) fn common_element(&self) -> Option<Type> {
        let parts = self.parts();
        if parts.iter().all(|part| *part == Type::Dynamic) {
            return Some(Type::Dynamic);
        }
        Type::unify(&parts).filter(|ty| *ty != Type::Dynamic || self.is_mapping())
    }

    /// Whether this is a list, set or tuple.
    pub fn is_sequence(&self) -> bool {
        matches!(self, Type::List(_) | Type::Set(_) | Type::Tuple(_))
    }

    /// Whether this is a map or object.
    pub fn is_mapping(&self) -> bool {
        matches!(self, Type::Map(_) | Type::Object(_))
    }
}

fn all_convert(types: &[Type], target: &Type) -> bool {
    types
        .iter()
        .all(|ty| ty == target || ty.converts_to(target))
}

fn unify_distinct(types: &[Type]) -> Option<Type> {
    if types.len() < 2 {
        return types.first().cloned();
    }
    let decided = || types.iter().filter(|ty| **ty != Type::Dynamic);
    let undecided = types.contains(&Type::Dynamic);
    let first = decided().next()?;
    let alike = decided().all(|ty| std::mem::discriminant(ty) == std::mem::discriminant(first));
    let some = |test: fn(&Type) -> bool| types.iter().any(test);
    let every = |test: fn(&Type) -> bool| decided().all(test);
    if alike && !first.is_primitive() {
        return match first {
            _ if undecided => Some(Type::Dynamic),
            Type::Set(_) => collection(Type::set, types),
            Type::List(_) => collection(Type::list, types),
            Type::Map(_) => collection(Type::map, types),
            _ => structure(types),
        };
    }
    let gathered = if every(Type::is_mapping) {
        gather(Type::map, types)
    } else if every(|ty| matches!(ty, Type::List(_) | Type::Tuple(_))) {
        gather(Type::list, types)
    } else if some(|ty| matches!(ty, Type::Object(_))) && some(|ty| matches!(ty, Type::Tuple(_))) {
        return None;
    } else if every(Type::is_sequence) || every(Type::is_primitive) {
        None
    } else {
        return undecided.then_some(Type::Dynamic);
    };
    gathered.or_else(|| most_general(types))
}

/// One collection type for all the parts of these types.
fn collection(make: fn(Type) -> Type, types: &[Type]) -> Option<Type> {
    let parts: Vec<Type> = types.iter().flat_map(Type::parts).collect();
    Some(make(Type::unify(&parts)?)).filter(|ty| all_convert(types, ty))
}

/// Of objects alone, or of tuples alone.
fn structure(types: &[Type]) -> Option<Type> {
    let first = &types[0];
    let make = match first {
        Type::Object(_) => Type::map,
        _ => Type::list,
    };
    if !types.iter().all(|ty| same_shape(ty, first)) {
        return collection(make, types);
    }
    let rows: Vec<Vec<Type>> = types.iter().map(Type::parts).collect();
    let column = |at: usize| Type::unify(&Vec::from_iter(rows.iter().map(|row| row[at].clone())));
    let columns: Vec<Type> = (0..rows[0].len()).map(column).collect::<Option<_>>()?;
    let ty = match first {
        Type::Object(attributes) => Type::object(attributes.keys().cloned().zip(columns)),
        _ => Type::tuple(columns),
    };
    Some(ty)
        .filter(|ty| all_convert(types, ty))
        .or_else(|| collection(make, types))
}

/// Turns the tuples among lists, or the objects among maps, into one such collection first.
fn gather(make: fn(Type) -> Type, types: &[Type]) -> Option<Type> {
    let (structures, mut others): (Vec<Type>, Vec<Type>) = types
        .iter()
        .cloned()
        .partition(|ty| matches!(ty, Type::Object(_) | Type::Tuple(_)));
    others.push(collection(make, &structures)?);
    Type::unify(&others).filter(|ty| *ty != Type::Dynamic)
}

/// The first of the types that all the others convert to, trying the more general ones first.
fn most_general(types: &[Type]) -> Option<Type> {
    let ahead_of = |ty| {
        types
            .iter()
            .filter(move |other| generality(other, ty).is_gt())
    };
    let mut waiting: Vec<usize> = types.iter().map(|ty| ahead_of(ty).count()).collect();
    let mut ready: VecDeque<usize> = (0..types.len()).filter(|at| waiting[*at] == 0).collect();
    while let Some(candidate) = ready.pop_front().map(|at| &types[at]) {
        if all_convert(types, candidate) {
            return Some(candidate.clone());
        }
        for (at, other) in types.iter().enumerate() {
            if generality(candidate, other).is_gt() {
                waiting[at] -= 1;
                ready.extend((waiting[at] == 0).then_some(at));
            }
        }
    }
    None
}

/// `Greater` if `a` is the better type for both, and `Equal` if there is no telling.
fn generality(a: &Type, b: &Type) -> Ordering {
    let rank = |ty: &Type| match ty {
        Type::Set(_) => 0,
        Type::Bool | Type::Number | Type::Tuple(_) | Type::Object(_) => 1,
        _ => 2,
    };
    let kin = |test: fn(&Type) -> bool| test(a) && test(b);
    match (a, b) {
        (Type::Dynamic, _) | (_, Type::Dynamic) => {
            (*b == Type::Dynamic).cmp(&(*a == Type::Dynamic))
        }
        (Type::List(a), Type::List(b))
        | (Type::Set(a), Type::Set(b))
        | (Type::Map(a), Type::Map(b)) => generality(a, b),
        _ if same_shape(a, b) => {
            let parts = a.parts().into_iter().zip(b.parts());
            let verdicts: Vec<_> = parts.map(|(a, b)| generality(&a, &b)).collect();
            let [better, worse] =
                [Ordering::Greater, Ordering::Less].map(|v| verdicts.contains(&v));
            better.cmp(&worse)
        }
        _ if kin(Type::is_primitive) || kin(Type::is_sequence) || kin(Type::is_mapping) => {
            rank(a).cmp(&rank(b))
        }
        _ => Ordering::Equal,
    }
}

fn same_shape(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::Object(a), Type::Object(b)) => a.keys().eq(b.keys()),
        (Type::Tuple(a), Type::Tuple(b)) => a.len() == b.len(),
        _ => false,
    }
}
