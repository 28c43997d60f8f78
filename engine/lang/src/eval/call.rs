//! Function calls, and `try` and `can`, which take expressions where others take values.

use purlin_model::value::{Kind, Type, Value};

use super::{Scope, not_constant, noun, pending, undecided};
use crate::Files;
use crate::fault::{Fault, Faults, Gravity, Outcome, Span};
use crate::functions::{self, Invocation};
use crate::syntax::{Call, Expr};

impl Scope<'_> {
    pub(super) fn call(&self, call: &Call, span: Span) -> Outcome<Value> {
        let Some(files) = self.environment.files() else {
            return Err(not_constant(call.name.span, "a function call").into());
        };
        // Loading has reported a call that is not well formed.
        match (call.name.text.as_str(), &call.arguments[..]) {
            ("try", [_, ..]) => self.first_success(&call.arguments, span),
            ("can", [expr]) => self.can(expr),
            _ => self.invoke(call, self.all(&call.arguments)?, files, span),
        }
    }

    fn invoke(
        &self,
        call: &Call,
        mut arguments: Vec<Value>,
        files: &dyn Files,
        span: Span,
    ) -> Outcome<Value> {
        let Ok(Some(function)) = functions::check_call(call) else {
            return Ok(undecided());
        };
        if let Some(last) = arguments.pop_if(|_| call.expands) {
            match last.kind() {
                Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items) => {
                    arguments.extend(
                        items
                            .iter()
                            .map(|item| item.clone().with_marks(last.marks())),
                    );
                }
                Kind::Unknown(Type::Dynamic | Type::List(_) | Type::Set(_) | Type::Tuple(_), _) => {
                    let marks = arguments
                        .iter()
                        .fold(last.marks(), |all, one| all.union(one.deep_marks()));
                    return Ok(undecided().with_marks(marks));
                }
                _ => {
                    let message =
                        format!("`...` expands a list, set or tuple, not {}", noun(&last));
                    return Err(Fault::new("wrong_type", span, message).into());
                }
            }
        }
        function.invoke(Invocation {
            call,
            span,
            arguments,
            files,
            secret: self.secret,
        })
    }

    /// The expression's value, or in the inner result the faults that `try` and `can` may catch.
    fn attempt(&self, expr: &Expr) -> Outcome<Outcome<Value>> {
        match self.tentatively(true).eval(expr) {
            Err(mut faults) if faults.iter().any(|fault| fault.gravity == Gravity::Fatal) => {
                faults.retain(|fault| fault.gravity == Gravity::Fatal);
                Err(faults)
            }
            outcome => Ok(outcome),
        }
    }

    fn can(&self, expr: &Expr) -> Outcome<Value> {
        Ok(match self.attempt(expr)? {
            Ok(value) if !value.is_wholly_known() => pending(Type::Bool),
            outcome => outcome.is_ok().into(),
        })
    }

    fn first_success(&self, exprs: &[Expr], span: Span) -> Outcome<Value> {
        let mut failures = Faults::new();
        for expr in exprs {
            match self.attempt(expr)? {
                Ok(value) if value.is_wholly_known() => return Ok(value),
                // It may yet fail once it is known.
                Ok(value) => return Ok(undecided().with_marks(value.deep_marks())),
                Err(faults) => failures.extend(faults.into_iter().take(1)),
            }
        }
        let reasons: Vec<_> = failures.into_iter().map(|fault| fault.message).collect();
        let message = format!("every argument of try() failed: {}", reasons.join("; "));
        Err(Fault::new("invalid_call", span, message)
            .help("End with a value that cannot fail.")
            .into())
    }
}
