//! `for` expressions, and the iteration that they share with templates and dynamic blocks.

use std::collections::BTreeMap;

use purlin_model::value::{Kind, Marks, Number, Type, Value};

use super::{Scope, noun, settle, undecided};
use crate::fault::{Collect, Fault, Faults, Gravity, Outcome, Span};
use crate::syntax::{Expr, For, Loop};

/// The keys and values of a collection, or nothing if it is unknown. A set's keys are its values.
pub(crate) fn entries(collection: &Value, span: Span) -> Outcome<Option<Vec<(Value, Value)>>> {
    Ok(Some(match collection.kind() {
        Kind::Unknown(ty, _) if !ty.is_primitive() => return Ok(None),
        Kind::Set(_, items) => items
            .iter()
            .map(|item| (item.clone(), item.clone()))
            .collect(),
        Kind::List(_, items) | Kind::Tuple(items) => (0..)
            .map(|position| Number::count(position).into())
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
    /// Runs `turn` for each element. Gives the collection's marks, and whether all had their turn.
    pub(super) fn each(
        &self,
        head: &Loop,
        collection: &Value,
        faults: &mut Faults,
        turn: &mut dyn FnMut(&Scope, &mut Faults),
    ) -> (Marks, bool) {
        let (span, marks) = (head.collection.span, collection.marks());
        let Some(entries) = faults.keep(entries(collection, span)).flatten() else {
            return (marks, false);
        };
        let (outer, earlier) = (self.inside(marks), faults.len());
        for (position, (key, value)) in entries.iter().enumerate() {
            if faults.keep(self.turn(span)).is_none() {
                return (marks, false);
            }
            let outer = outer.at(position);
            let keyed = head
                .key
                .as_ref()
                .map_or(outer, |name| outer.bind(name, key));
            turn(&keyed.bind(&head.value, value), faults);
            // One faulty turn is enough to report, but a discarded result still needs its type.
            let new = &faults[earlier..];
            if new
                .iter()
                .any(|fault| !self.discarded || fault.gravity == Gravity::Fatal)
            {
                return (marks, false);
            }
            faults.truncate(earlier + 1);
        }
        (marks, true)
    }

    pub(super) fn comprehension(&self, expr: &For, faults: &mut Faults) -> Value {
        let collection = self.value(&expr.head.collection, faults);
        let mut harvest = Harvest::default();
        if let Some(filter) = expr.filter.as_ref().filter(|_| !collection.is_untyped()) {
            match faults.keep(self.probe(&expr.head, filter)) {
                Some(probe) if collection.is_unknown() => harvest.note(&probe),
                Some(_) => {}
                None => return undecided(),
            }
        }
        let mut turn = |scope: &Scope, faults: &mut Faults| harvest.take(scope, expr, faults);
        let (marks, complete) = self.each(&expr.head, &collection, faults, &mut turn);
        harvest.unknown |= !complete;
        harvest.finish(expr).with_marks(marks)
    }

    /// Tries a filter on an unknown element, so that it is checked even if there are none.
    fn probe(&self, head: &Loop, filter: &Expr) -> Outcome<Value> {
        self.turn(filter.span)?;
        let any = undecided();
        let keyed = head
            .key
            .as_ref()
            .map_or(*self, |name| self.bind(name, &any));
        let scope = keyed.bind(&head.value, &any);
        scope.eval_as(filter, &Type::Bool, "condition")
    }
}

impl Harvest {
    fn take(&mut self, scope: &Scope, expr: &For, faults: &mut Faults) {
        if let Some(filter) = &expr.filter {
            let keep = self.decide(scope, filter, &Type::Bool, faults);
            if keep.as_bool() != Some(true) {
                return;
            }
        }
        let Some(key_expr) = &expr.key else {
            return self.items.push(scope.value(&expr.value, faults));
        };
        let key = self.decide(scope, key_expr, &Type::String, faults);
        if let Some(name) = key.as_str() {
            let group = self.groups.entry(name.to_owned()).or_default();
            if !expr.groups && !group.is_empty() {
                return faults.extend(duplicate_key(scope, &key, key_expr.span));
            }
            group.push(scope.value(&expr.value, faults));
        }
    }

    /// Evaluates a filter or a key. Once the result is unknown, one that does not fit passes.
    fn decide(&mut self, scope: &Scope, expr: &Expr, ty: &Type, faults: &mut Faults) -> Value {
        let role = if *ty == Type::Bool {
            "condition"
        } else {
            "key"
        };
        let value = scope.value(expr, faults);
        let mut unreported = Faults::new();
        let faults = if self.unknown {
            &mut unreported
        } else {
            faults
        };
        let value = settle(value, ty, expr.span, role, faults);
        self.note(&value);
        value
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
