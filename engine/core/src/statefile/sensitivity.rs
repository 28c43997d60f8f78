//! A state file keeps sensitivity apart from values, as a list of paths.

use std::collections::BTreeMap;

use purlin_model::{Kind, Marks, Step, Value};
use serde_json::{Value as Json, json};

use super::PathStep;

pub(crate) fn mark(value: &Value, paths: &[Vec<PathStep>]) -> Value {
    let paths = paths.iter().map(Vec::as_slice);
    // An attribute that is not there holds no secret.
    let present = paths.filter(|path| {
        path.first()
            .is_none_or(|first| first.step().is_some_and(|s| value.child(&s).is_some()))
    });
    mark_within(value, present.collect())
}

/// Where a path leads nowhere, as into a set or after an upgrade, all that is there is marked.
fn mark_within(value: &Value, paths: Vec<&[PathStep]>) -> Value {
    let mut marks = Marks::NONE;
    let mut deeper = BTreeMap::<Step, Vec<_>>::new();
    for path in paths {
        let leads_on = |step: &Step| value.child(step).is_some() && !is_set(value);
        match path.first().and_then(PathStep::step).filter(leads_on) {
            Some(step) => deeper.entry(step).or_default().push(&path[1..]),
            None if !path.is_empty() && (value.is_null() || value.length() == Some(0)) => {}
            None => marks = Marks::SENSITIVE,
        }
    }
    if deeper.is_empty() {
        return value.clone().with_marks(marks);
    }
    let marked = value.map_children(|step, child| {
        let step = match step {
            Step::Key(name) => Step::Attribute(name),
            step => step,
        };
        mark_within(child, deeper.remove(&step).unwrap_or_default())
    });
    marked.with_marks(marks)
}

pub(crate) fn sensitive_paths(value: &Value) -> Vec<Vec<PathStep>> {
    let mut paths = Vec::from_iter(value.marks().sensitive.then(Vec::new));
    for (step, child) in value.steps().filter(|(_, c)| c.deep_marks().sensitive) {
        let step = match step {
            Step::Attribute(name) => PathStep::GetAttr(name),
            Step::Key(key) => PathStep::Index(json!({"value": key, "type": "string"})),
            Step::Index(at) => PathStep::Index(json!({"value": at, "type": "number"})),
        };
        let below = sensitive_paths(child).into_iter();
        paths.extend(below.map(|rest| [vec![step.clone()], rest].concat()));
    }
    paths
}

fn is_set(value: &Value) -> bool {
    matches!(value.kind(), Kind::Set(..))
}

impl PathStep {
    /// Keys count as attributes.
    fn step(&self) -> Option<Step> {
        match self {
            Self::GetAttr(name) => Some(Step::Attribute(name.clone())),
            Self::Index(typed) => match typed.get("value")? {
                Json::String(key) => Some(Step::Attribute(key.clone())),
                position => position.as_u64().map(Step::Index),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use purlin_model::Type;

    use super::*;

    fn holding(inner: Value) -> Value {
        Value::object([("a".to_owned(), inner), ("b".to_owned(), "open".into())])
    }

    #[test]
    fn marks_survive_a_round_trip() {
        let secret = Value::from("x").with_marks(Marks::SENSITIVE);
        let list = Value::list(Type::String, ["open".into(), secret]);
        let value = holding(Value::map(list.ty(), [("k".to_owned(), list)]));
        let text = serde_json::to_string(&sensitive_paths(&value)).unwrap();
        let paths: Vec<_> = serde_json::from_str(&text).unwrap();
        assert_eq!(mark(&value.unmarked_deep(), &paths), value);
    }

    #[test]
    fn a_path_into_a_set_marks_the_whole_set() {
        let set = Value::set(Type::String, ["x".into()]);
        let element = PathStep::Index(json!({"value": "x", "type": "string"}));
        let paths = [
            vec![PathStep::GetAttr("a".into()), element],
            vec![PathStep::GetAttr("dropped".into())],
        ];
        let expected = holding(set.clone().with_marks(Marks::SENSITIVE));
        assert_eq!(mark(&holding(set), &paths), expected);
    }
}
