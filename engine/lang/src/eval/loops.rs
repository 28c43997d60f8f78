//! `for` expressions, and the iteration that they share with templates and dynamic blocks.

use std::collections::BTreeMap;

use purlin_model::value::{Kind, Marks, Type, Value};

use super::{Scope, noun, undecided};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::syntax::{For, Loop};

/// The keys and values of a collection, or nothing if it is unknown. A set's keys are its values.
pub(crate) fn entries(collection: &Value, span: Span) -> Outcome<Option<Vec<(Value, Value)>>> {
    Ok(Some(match collection.kind() {
        Kind::Unknown(ty, _) if !ty.is_primitive() => return Ok(None),
        Kind::Set(_, items) => items
            .iter()
            .map(|item| (item.clone(), item.clone()))
            .collect(),
        Kind::List(_, items) | Kind::Tuple(items) => (0i64..)
            .map(Value::from)
            .zip(items.iter().cloned())
            .collect(),
        Kind::Map(_, fields) | Kind::Object(fields) => fields
            .iter()
            .map(|(key, value)| (Value::string(key), value.clone()))
            .collect(),
        _ => {
            let message = format!("a collection is required here, not {}", noun(collection));
            return Err(Fault::new("wrong_type", span, message)
                .help("Use a list, set or map.")
                .into());
        }
    }))
}

/// What a `for` expression has produced so far.
#[derive(Default)]
struct Harvest {
    items: Vec<Value>,
    groups: BTreeMap<String, Vec<Value>>,
    marks: Marks,
    unknown: bool,
}

impl Scope<'_> {
    /// Runs `turn` for each element. Gives the collection's marks, and whether it was known.
    pub(super) fn each(
        &self,
        head: &Loop,
        turn: &mut dyn FnMut(&Scope) -> Outcome<()>,
    ) -> Outcome<(Marks, bool)> {
        let collection = self.eval(&head.collection)?;
        let entries = entries(&collection, head.collection.span)?;
        let outer = self.hiding(!collection.marks().is_empty());
        for (key, value) in entries.iter().flatten() {
            self.turn(head.collection.span)?;
            let keyed = head
                .key
                .as_ref()
                .map_or(outer, |name| outer.bind(name, key));
            turn(&keyed.bind(&head.value, value))?;
        }
        Ok((collection.marks(), entries.is_some()))
    }

    pub(super) fn comprehension(&self, expr: &For) -> Outcome<Value> {
        let mut harvest = Harvest::default();
        let (marks, known) = self.each(&expr.head, &mut |scope| harvest.take(scope, expr))?;
        harvest.unknown |= !known;
        Ok(harvest.finish(expr).with_marks(marks))
    }
}

impl Harvest {
    fn take(&mut self, scope: &Scope, expr: &For) -> Outcome<()> {
        if let Some(filter) = &expr.filter {
            let keep = scope.eval_as(filter, &Type::Bool, "condition")?;
            self.note(&keep);
            if keep.as_bool() != Some(true) {
                return Ok(());
            }
        }
        let Some(key_expr) = &expr.key else {
            return scope.eval(&expr.value).map(|value| self.items.push(value));
        };
        let key = scope.eval_as(key_expr, &Type::String, "key")?;
        self.note(&key);
        if let Some(name) = key.as_str() {
            let group = self.groups.entry(name.to_owned()).or_default();
            if !expr.groups && !group.is_empty() {
                return Err(duplicate_key(scope, &key, key_expr.span));
            }
            group.push(scope.eval(&expr.value)?);
        }
        Ok(())
    }

    /// Takes account of a value that decides the result's shape.
    fn note(&mut self, value: &Value) {
        self.marks = self.marks.union(value.marks());
        self.unknown |= value.is_unknown();
    }

    fn finish(self, expr: &For) -> Value {
        let field = |(key, mut group): (String, Vec<Value>)| {
            (
                key,
                if expr.groups {
                    Value::tuple(group)
                } else {
                    group.swap_remove(0)
                },
            )
        };
        match expr.key {
            _ if self.unknown => undecided(),
            Some(_) => Value::object(self.groups.into_iter().map(field)),
            None => Value::tuple(self.items),
        }
        .with_marks(self.marks)
    }
}

fn duplicate_key(scope: &Scope, key: &Value, span: Span) -> Faults {
    Fault::new(
        "duplicate_key",
        span,
        format!("two elements give the key {}", scope.show(key)),
    )
    .help("Make the keys differ, or put `...` after the value to group by key.")
    .into()
}
