//! Attribute access, indexing and splats. None but a splat visits more than one element.

use purlin_model::value::{Kind, Type, Value};

use super::{Scope, noun, or_undecided, pending, require, undecided};
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::syntax::{Access, Expr};

impl Scope<'_> {
    pub(super) fn traversal(
        &self,
        root: &Expr,
        accesses: &[Access],
        span: Span,
        faults: &mut Faults,
    ) -> Value {
        if self.discarded
            && let Some((Access::Splat(at, each), before)) = accesses.split_last()
        {
            return self.discarded_splat(root, before, (*at, each), faults);
        }
        let outcome = match root.as_name() {
            Some(name) => self.reference(name, accesses, span),
            None => match self.try_value(root) {
                (value, failed) if failed.is_empty() => self.apply(value, accesses),
                (value, failed) => {
                    faults.extend(failed);
                    let splats = accesses.iter().any(|one| matches!(one, Access::Splat(..)));
                    let rest = self.apply(value, accesses).ok().filter(|_| !splats);
                    Ok(rest.unwrap_or_else(undecided))
                }
            },
        };
        or_undecided(outcome, faults)
    }

    /// A splat that fails still has the type of a sequence, for a conditional to go by.
    fn discarded_splat(
        &self,
        root: &Expr,
        before: &[Access],
        (span, each): (Span, &[Access]),
        faults: &mut Faults,
    ) -> Value {
        let earlier = faults.len();
        let source = self.traversal(root, before, root.span.to(span), faults);
        if faults.len() > earlier {
            return undecided();
        }
        faults
            .keep(self.splat(&source, each, span))
            .unwrap_or_else(|| {
                match source.ty() {
                    _ if source.is_null() => undecided(),
                    Type::List(_) | Type::Set(_) => Value::unknown(Type::list(Type::Dynamic)),
                    Type::Tuple(types) => {
                        Value::unknown(Type::tuple(types.iter().map(|_| Type::Dynamic)))
                    }
                    _ if source.is_never_null() => Value::unknown(Type::tuple([Type::Dynamic])),
                    _ => undecided(),
                }
                .with_marks(source.marks())
            })
    }

    pub(super) fn reference(&self, root: &str, accesses: &[Access], span: Span) -> Outcome<Value> {
        let (value, rest) = match self.bound(root) {
            Some(value) => (value.clone(), accesses),
            None => self.environment.resolve(self, root, accesses, span)?,
        };
        self.apply(value, rest)
    }

    fn apply(&self, mut value: Value, accesses: &[Access]) -> Outcome<Value> {
        for access in accesses {
            value = match access {
                Access::Attribute(name) => {
                    self.field(&value, &name.text.as_str().into(), name.span)
                }
                Access::Index(key) => self
                    .eval(key)
                    .and_then(|at| self.index(&value, &at, key.span)),
                Access::Splat(span, each) => self.splat(&value, each, *span),
            }?;
        }
        Ok(value)
    }

    pub fn index(&self, collection: &Value, key: &Value, span: Span) -> Outcome<Value> {
        let untyped = |value: &Value| matches!(value.kind(), Kind::Unknown(Type::Dynamic, _));
        match collection.kind() {
            _ if (untyped(collection) || untyped(key))
                && !collection.is_null()
                && !key.is_null() =>
            {
                Ok(undecided().with_marks(collection.marks().union(key.marks())))
            }
            Kind::Unknown(Type::Object(_), _) => require(key, &Type::String, span, "key")
                .map(|key| undecided().with_marks(collection.marks().union(key.marks()))),
            Kind::List(..) | Kind::Tuple(_) | Kind::Unknown(Type::List(_) | Type::Tuple(_), _) => {
                self.element(
                    collection,
                    &require(key, &Type::Number, span, "index")?,
                    span,
                )
            }
            Kind::Map(..) | Kind::Object(_) | Kind::Unknown(Type::Map(_) | Type::Dynamic, _) => {
                self.field(collection, &require(key, &Type::String, span, "key")?, span)
            }
            Kind::Set(..) | Kind::Unknown(Type::Set(_), _) => {
                let fault = Fault::new(
                    "invalid_index",
                    span,
                    "a set has no order, so it cannot be indexed",
                );
                Err(fault
                    .help("Convert it with tolist(), or go through it with `for`.")
                    .into())
            }
            _ => Err(Fault::new(
                "invalid_index",
                span,
                format!("{} cannot be indexed", noun(collection)),
            )
            .into()),
        }
    }

    fn element(&self, sequence: &Value, index: &Value, span: Span) -> Outcome<Value> {
        let position = index
            .as_number()
            .and_then(|n| usize::try_from(n.as_i64()?).ok());
        let found = match sequence.kind() {
            Kind::List(ty, _) if index.is_unknown() => Some(Value::unknown(ty.clone())),
            Kind::Unknown(Type::List(ty), _) => Some(Value::unknown(Type::clone(ty))),
            _ if index.is_unknown() => Some(undecided()),
            Kind::Unknown(Type::Tuple(types), _) => {
                position.and_then(|at| types.get(at).cloned().map(Value::unknown))
            }
            _ => position.and_then(|at| sequence.elements()?.get(at).cloned()),
        };
        let Some(found) = found else {
            let message = format!("there is no element at index {}", self.show(index));
            let help = match sequence
                .length()
                .filter(|_| !self.secret && sequence.marks().is_empty())
            {
                Some(0) => "The collection is empty.".to_owned(),
                Some(length) => format!("Use a whole number from 0 to {}.", length - 1),
                None => "Use a whole number below the collection's length.".to_owned(),
            };
            return Err(Fault::new("invalid_index", span, message).help(help).into());
        };
        Ok(found.with_marks(sequence.marks().union(index.marks())))
    }

    fn field(&self, container: &Value, key: &Value, span: Span) -> Outcome<Value> {
        let found = match (container.kind(), key.as_str()) {
            (Kind::Unknown(Type::Map(ty), _), _) => Some(Value::unknown(Type::clone(ty))),
            (Kind::Map(ty, _), None) => Some(Value::unknown(ty.clone())),
            (Kind::Unknown(Type::Dynamic, _), _) | (_, None) => Some(undecided()),
            (Kind::Unknown(Type::Object(types), _), Some(name)) => {
                types.get(name).cloned().map(Value::unknown)
            }
            (_, Some(name)) => container.attribute(name).cloned(),
        };
        match found {
            Some(found) => Ok(found.with_marks(container.marks().union(key.marks()))),
            None => Err(self.no_field(container, key, span)),
        }
    }

    fn no_field(&self, container: &Value, key: &Value, span: Span) -> Faults {
        let fault = |code, thing| {
            Fault::new(
                code,
                span,
                format!("{} has no {thing} {}", noun(container), self.show(key)),
            )
        };
        let (fault, names): (_, Box<dyn Iterator<Item = &str>>) = match container.kind() {
            Kind::Map(_, entries) => (fault("invalid_index", "key"), Box::new(entries.names())),
            Kind::Object(fields) => (
                fault("unknown_attribute", "attribute"),
                Box::new(fields.names()),
            ),
            Kind::Unknown(Type::Object(types), _) => (
                fault("unknown_attribute", "attribute"),
                Box::new(types.keys().map(String::as_str)),
            ),
            Kind::Null(_) => {
                let help = "Test it with `== null` first, or use try().";
                return fault("null_value", "attribute").help(help).into();
            }
            _ if is_sequence(container) => {
                let help = "Pick an element with [0], or all of them with [*].";
                return fault("unknown_attribute", "attribute").help(help).into();
            }
            _ => return fault("unknown_attribute", "attribute").into(),
        };
        let public = !self.secret && container.marks().union(key.marks()).is_empty();
        match key.as_str().filter(|_| public && !self.tentative) {
            Some(name) => fault.suggest(name, names).into(),
            None => fault.into(),
        }
    }

    fn splat(&self, source: &Value, each: &[Access], span: Span) -> Outcome<Value> {
        let scope = self.inside(source.marks());
        let type_of_each = |ty: &Type| {
            scope
                .apply(Value::unknown(ty.clone()), each)
                .map(|value| value.ty())
        };
        let result = match source.kind() {
            Kind::Null(_) if is_sequence(source) => {
                return Err(Fault::new(
                    "null_value",
                    span,
                    "a splat cannot go through a null list",
                )
                .into());
            }
            Kind::Null(_) => Value::tuple([]),
            Kind::Unknown(Type::Dynamic, _) => undecided(),
            Kind::Unknown(Type::List(ty) | Type::Set(ty), _) => {
                Value::of_length(Type::list(type_of_each(ty)?), true, source.length_range())
            }
            Kind::Unknown(Type::Tuple(types), _) => {
                let types: Outcome<Vec<_>> = types.iter().map(type_of_each).collect();
                pending(Type::tuple(types?))
            }
            Kind::Unknown(ty, _) if !source.is_never_null() => {
                type_of_each(ty).map(|_| undecided())?
            }
            Kind::List(ty, items) | Kind::Set(ty, items) if items.is_empty() => {
                Value::list(type_of_each(ty)?, [])
            }
            _ => {
                let mut results = Vec::new();
                for item in source.elements().unwrap_or(&[source.clone().unmarked()]) {
                    results.push(scope.apply(item.clone(), each)?);
                }
                gather(source, results, span)?
            }
        };
        Ok(result.with_marks(source.marks()))
    }
}

/// A splat gives a list for a list or set, and a tuple for anything else.
fn gather(source: &Value, mut results: Vec<Value>, span: Span) -> Outcome<Value> {
    if !matches!(source.kind(), Kind::List(..) | Kind::Set(..)) {
        return Ok(Value::tuple(results));
    }
    let ty = Value::settle_type(&mut results).ok_or_else(|| {
        Fault::new(
            "wrong_type",
            span,
            "this splat gives elements of different types",
        )
        .help("Use a `for` expression, which gives a tuple.")
    })?;
    Ok(Value::list(ty, results))
}

fn is_sequence(value: &Value) -> bool {
    match value.kind() {
        Kind::Null(ty) | Kind::Unknown(ty, _) => ty.is_sequence(),
        _ => value.elements().is_some(),
    }
}
