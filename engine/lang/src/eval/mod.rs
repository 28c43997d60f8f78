//! Evaluates expressions. What the names in them mean is up to an [`Environment`].

mod access;
mod call;
mod loops;
mod operators;
mod template;

use std::cell::Cell;

use purlin_model::value::{Marks, Type, Value};

pub(crate) use loops::entries;
pub(crate) use operators::equal;

use crate::Files;
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::limits;
use crate::syntax::{Access, Expr, ExprKind};

pub(crate) trait Environment {
    /// The value of the reference that starts with `root`, and the accesses still to apply to it.
    fn resolve<'e>(
        &self,
        scope: &Scope,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])>;

    /// The files that functions read, or nothing where functions may not be called.
    fn files(&self) -> Option<&dyn Files>;
}

/// For the places that take only constants.
struct NoNames;

impl Environment for NoNames {
    fn resolve<'e>(
        &self,
        _: &Scope,
        _: &str,
        _: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        Err(not_constant(span, "a reference")
            .help("If this is text, put it in double quotes.")
            .into())
    }

    fn files(&self) -> Option<&dyn Files> {
        None
    }
}

fn not_constant(span: Span, what: &str) -> Fault {
    Fault::new(
        "constant_required",
        span,
        format!("{what} is not allowed here: the value must be a constant"),
    )
}

/// Evaluates an expression that has no references and no function calls.
pub(crate) fn constant(expr: &Expr, secret: bool) -> Outcome<Value> {
    Scope::with(&NoNames, |scope| scope.hiding(secret).eval(expr))
}

/// An environment, and the names that enclosing loops have bound.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    environment: &'a dyn Environment,
    binding: Option<(&'a str, &'a Value, &'a Scope<'a>)>,
    /// Set when unmarked values may have come out of a sensitive one, so messages must omit them.
    secret: bool,
    /// Set when a fault will be thrown away, so that no time goes on suggestions.
    tentative: bool,
    loop_turns: &'a Cell<usize>,
}

impl<'a> Scope<'a> {
    pub fn with<T>(environment: &dyn Environment, work: impl FnOnce(&Scope) -> T) -> T {
        work(&Scope {
            environment,
            binding: None,
            secret: false,
            tentative: false,
            loop_turns: &Cell::new(0),
        })
    }

    pub fn bind(&'a self, name: &'a str, value: &'a Value) -> Scope<'a> {
        Scope {
            binding: Some((name, value, self)),
            ..*self
        }
    }

    pub fn hiding(&self, secret: bool) -> Scope<'a> {
        Scope {
            secret: self.secret || secret,
            ..*self
        }
    }

    fn tentatively(&self, tentative: bool) -> Scope<'a> {
        Scope {
            tentative: self.tentative || tentative,
            ..*self
        }
    }

    /// Counts one turn of a loop against the limit.
    pub fn turn(&self, span: Span) -> Outcome<()> {
        self.loop_turns.set(self.loop_turns.get() + 1);
        limits::check_elements(self.loop_turns.get(), span)
    }

    fn bound(&self, wanted: &str) -> Option<&Value> {
        let mut bindings = std::iter::successors(self.binding, |(_, _, outer)| outer.binding);
        bindings
            .find(|(name, ..)| *name == wanted)
            .map(|(_, value, _)| value)
    }

    /// A value as a message may show it.
    pub fn show(&self, value: &Value) -> String {
        let marks = if self.secret {
            Marks::SENSITIVE
        } else {
            Marks::NONE
        };
        value.clone().with_marks(marks).to_string()
    }

    pub fn eval(&self, expr: &Expr) -> Outcome<Value> {
        let outcome = match &*expr.kind {
            ExprKind::Literal(value) => return Ok(value.clone()),
            ExprKind::Name(name) => return self.reference(name, &[], expr.span),
            ExprKind::Traversal(root, accesses) => {
                return self.traversal(root, accesses, expr.span);
            }
            ExprKind::Wrapped(inner) => return self.eval(inner),
            ExprKind::Template(parts) => self.template(parts, expr.span),
            ExprKind::Tuple(items) => self.all(items).map(Value::tuple),
            ExprKind::Object(entries) => self.object(entries),
            ExprKind::Call(call) => self.call(call, expr.span),
            ExprKind::Not(operand) => self.not(operand),
            ExprKind::Negate(operand) => self.negate(operand),
            ExprKind::Operation(terms) => self.operation(terms),
            ExprKind::Conditional {
                condition,
                then,
                otherwise,
            } => self.conditional(condition, then, otherwise),
            ExprKind::For(comprehension) => self.comprehension(comprehension),
        };
        outcome.and_then(|value| limits::check_value(&value, expr.span).map(|()| value))
    }

    /// Evaluates to a value of type `ty` that is not null. `role` names the value in messages.
    pub fn eval_as(&self, expr: &Expr, ty: &Type, role: &str) -> Outcome<Value> {
        require(&self.eval(expr)?, ty, expr.span, role)
    }

    fn all(&self, exprs: &[Expr]) -> Outcome<Vec<Value>> {
        let (mut values, mut faults) = (Vec::with_capacity(exprs.len()), Faults::new());
        for expr in exprs {
            let outcome = self.eval(expr);
            values.extend(faults.keep(outcome));
        }
        faults.or(values)
    }

    fn object(&self, entries: &[(Expr, Expr)]) -> Outcome<Value> {
        let (mut pairs, mut faults) = (Vec::with_capacity(entries.len()), Faults::new());
        for (key, value) in entries {
            let key = faults.keep(self.eval_as(key, &Type::String, "key"));
            pairs.extend(key.zip(faults.keep(self.eval(value))));
        }
        faults.or(pairs).map(object_of)
    }
}

fn object_of(pairs: Vec<(Value, Value)>) -> Value {
    let marks = pairs
        .iter()
        .fold(Marks::NONE, |marks, (key, _)| marks.union(key.marks()));
    let fields = pairs
        .into_iter()
        .map(|(key, value)| Some((key.as_str()?.to_owned(), value)));
    fields
        .collect::<Option<Vec<_>>>()
        .map_or_else(undecided, Value::object)
        .with_marks(marks)
}

/// An unknown value of unknown type.
pub(crate) fn undecided() -> Value {
    Value::unknown(Type::Dynamic)
}

/// An unknown that will not turn out to be null.
pub(crate) fn pending(ty: Type) -> Value {
    match ty {
        Type::Dynamic => undecided(),
        _ => Value::refined(ty, purlin_model::value::Refinement::NOT_NULL),
    }
}

/// What a value is, in words that give nothing of it away.
pub(crate) fn noun(value: &Value) -> &'static str {
    use purlin_model::value::Kind;
    match value.kind() {
        Kind::Null(_) => "null",
        Kind::Object(_) => "an object",
        Kind::Tuple(_) => "a tuple",
        _ => value.ty().noun(),
    }
}

/// Converts to `ty`, and refuses null.
pub(crate) fn require(value: &Value, ty: &Type, span: Span, role: &str) -> Outcome<Value> {
    if value.is_null() {
        let fault = Fault::new("null_value", span, format!("the {role} is null"));
        return Err(fault
            .help("Give it a value, or test it with `== null` first.")
            .into());
    }
    let wrong =
        |error| Fault::new("wrong_type", span, format!("unsuitable {role}: {error}")).into();
    value.convert(ty).map_err(wrong)
}
