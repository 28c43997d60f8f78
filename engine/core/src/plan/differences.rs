//! Where an object is not what was declared, as precisely as that can be said.

use purlin_model::observation::Difference;
use purlin_model::{Kind, Path, Value};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Nulls {
    /// An argument that is left out declares nothing.
    SayNothing,
    Count,
}

pub(super) fn between(declared: &Value, actual: &Value, nulls: Nulls) -> Vec<Difference> {
    let mut found = Vec::new();
    collect(declared, actual, Path::root(), nulls, &mut found);
    found
}

fn collect(
    declared: &Value,
    actual: &Value,
    path: Path,
    nulls: Nulls,
    found: &mut Vec<Difference>,
) {
    let says_nothing = declared.is_unknown() || (nulls == Nulls::SayNothing && declared.is_null());
    if says_nothing || declared.same_as(actual) {
        return;
    }
    // The keys inside a sensitive value are sensitive too.
    let opaque = !path.is_root() && (declared.marks().sensitive || actual.marks().sensitive);
    let by_leaf = match (declared.kind(), actual.kind()) {
        _ if opaque => false,
        (Kind::Object(own), Kind::Object(other)) => path.is_root() || own.keys().eq(other.keys()),
        (Kind::List(..), Kind::List(..)) | (Kind::Tuple(_), Kind::Tuple(_)) => {
            declared.length() == actual.length()
        }
        _ => false,
    };
    if by_leaf {
        for (step, part) in declared.steps() {
            if let Some(seen) = actual.child(&step) {
                let part = part.clone().with_marks(declared.marks());
                let seen = seen.clone().with_marks(actual.marks());
                collect(&part, &seen, path.child(step), nulls, found);
            }
        }
    } else if declared.is_wholly_known() {
        found.push(Difference {
            path,
            declared: declared.clone(),
            actual: actual.clone(),
        });
    }
}

#[cfg(test)]
mod tests {
    use purlin_model::{Marks, Type};

    use super::*;

    fn paths(declared: Value, actual: Value, nulls: Nulls) -> Vec<String> {
        let found = between(
            &Value::object([("a", declared)]),
            &Value::object([("a", actual)]),
            nulls,
        );
        found.iter().map(|one| one.path.to_string()).collect()
    }

    #[test]
    fn objects_and_even_lists_go_by_leaf_and_other_collections_whole() {
        let list = |items: &[&str]| Value::list(Type::String, items.iter().map(|&i| i.into()));
        let set = |items: &[&str]| Value::set(Type::String, items.iter().map(|&i| i.into()));
        let map = |text: &str| Value::map(Type::String, [("key".to_owned(), text.into())]);
        let record = |text: &str| Value::object([("b", text.into()), ("c", "same".into())]);
        for (declared, actual, expected) in [
            (record("x"), record("y"), &["a.b"][..]),
            (
                record("x").with_marks(Marks::SENSITIVE),
                record("y"),
                &["a"],
            ),
            (list(&["x", "y"]), list(&["x", "z"]), &["a[1]"]),
            (list(&["x"]), list(&["x", "z"]), &["a"]),
            (map("x"), map("y"), &["a"]),
            (set(&["x", "y"]), set(&["x", "z"]), &["a"]),
            (set(&["x", "y"]), set(&["y", "x"]), &[]),
            (Value::unknown(Type::String), "x".into(), &[]),
        ] {
            assert_eq!(paths(declared, actual, Nulls::Count), expected);
        }
    }

    #[test]
    fn an_unset_argument_declares_nothing_but_a_null_attribute_is_a_fact() {
        let null = || Value::null(Type::String);
        assert!(paths(null(), "x".into(), Nulls::SayNothing).is_empty());
        assert_eq!(paths(null(), "x".into(), Nulls::Count), ["a"]);
    }
}
