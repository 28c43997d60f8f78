//! A call as a function's body sees it: its arguments, and the faults that it can report.

use dashu_int::IBig;
use purlin_model::value::{Number, Type, Value};

use crate::Files;
use crate::eval::{Scope, noun};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::limits;
use crate::syntax::Call;

pub(crate) struct Invocation<'a> {
    pub call: &'a Call,
    pub span: Span,
    pub arguments: Vec<Value>,
    pub scope: Scope<'a>,
    /// Whether an argument was marked, in any part.
    pub marked: bool,
}

impl Invocation<'_> {
    pub(super) fn text(&self, at: usize) -> Outcome<&str> {
        self.arguments[at]
            .as_str()
            .ok_or_else(|| self.wrong(at, "a string"))
    }

    pub(super) fn number(&self, at: usize) -> Outcome<&Number> {
        self.arguments[at]
            .as_number()
            .ok_or_else(|| self.wrong(at, "a number"))
    }

    /// The elements of a list, set or tuple.
    pub(super) fn elements(&self, at: usize) -> Outcome<&[Value]> {
        self.arguments[at]
            .elements()
            .ok_or_else(|| self.wrong(at, "a list"))
    }

    /// An argument as a message may show it.
    pub(super) fn show(&self, at: usize) -> String {
        self.careful_scope().show(&self.arguments[at])
    }

    /// The caller's scope, in which messages leave values out if an argument was marked.
    pub(super) fn careful_scope(&self) -> Scope<'_> {
        self.scope.hiding(self.marked)
    }

    pub(super) fn whole(&self, at: usize) -> Outcome<i64> {
        let whole = self.number(at)?.as_i64();
        whole.ok_or_else(|| self.bad(at, "a whole number that fits in 64 bits is required"))
    }

    /// A whole number that is not negative.
    pub(super) fn size(&self, at: usize) -> Outcome<usize> {
        usize::try_from(self.whole(at)?).map_err(|_| self.bad(at, "it must not be negative"))
    }

    pub(super) fn integer(&self, at: usize) -> Outcome<IBig> {
        let integer = self.number(at)?.as_integer();
        integer.ok_or_else(|| self.bad(at, "a whole number is required"))
    }

    /// The strings in a list, which must hold no null.
    pub(super) fn texts(&self, at: usize) -> Outcome<Vec<&str>> {
        let texts: Option<_> = self.elements(at)?.iter().map(Value::as_str).collect();
        texts.ok_or_else(|| self.bad(at, "the list holds a null"))
    }

    pub(super) fn ty(&self, at: usize) -> Type {
        self.arguments[at].ty()
    }

    pub(super) fn types(&self) -> Vec<Type> {
        self.arguments.iter().map(Value::ty).collect()
    }

    pub(super) fn converted(&self, at: usize, ty: &Type) -> Outcome<Value> {
        let converted = self.arguments[at].convert(ty);
        converted.map_err(|error| self.bad(at, error.message))
    }

    pub(super) fn files(&self) -> &dyn Files {
        self.scope
            .files()
            .expect("functions are called only where there are files")
    }

    /// Decoded bytes, which must be text.
    pub(super) fn utf8(&self, bytes: &[u8]) -> Outcome<Value> {
        let text = str::from_utf8(bytes).map_err(|_| self.fail("the result is not UTF-8 text"));
        text.map(Value::string)
    }

    /// Refuses a string of this many bytes, if it is too long, before it is built.
    pub(super) fn room_for(&self, bytes: usize) -> Outcome<()> {
        limits::check_string(bytes, self.span)
    }

    pub(super) fn wrong(&self, at: usize, wanted: &str) -> Faults {
        self.bad(
            at,
            format!("{wanted} is required, not {}", noun(&self.arguments[at])),
        )
    }

    pub(super) fn bad(&self, at: usize, reason: impl std::fmt::Display) -> Faults {
        let expr = self.call.arguments.get(at).or(self.call.arguments.last());
        let message = format!(
            "unsuitable argument for {}(): {reason}",
            self.call.name.text
        );
        Fault::new(
            "invalid_call",
            expr.map_or(self.span, |expr| expr.span),
            message,
        )
        .into()
    }

    pub(super) fn fail(&self, reason: impl std::fmt::Display) -> Faults {
        Fault::new(
            "invalid_call",
            self.span,
            format!("{}() failed: {reason}", self.call.name.text),
        )
        .into()
    }
}
