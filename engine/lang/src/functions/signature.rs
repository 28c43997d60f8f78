//! What a function accepts, and the handling that all functions share.

use purlin_model::value::{Marks, Number, Type, Value};

use crate::Files;
use crate::eval::{noun, pending};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::syntax::Call;

type Body = fn(&Invocation) -> Outcome<Value>;

pub(crate) struct Function {
    pub(super) name: &'static str,
    parameters: Vec<Parameter>,
    /// How many arguments must be given, and how many may. The last parameter takes the excess.
    least: usize,
    most: usize,
    /// The type of the result when an argument is unknown.
    returns: Type,
    body: Body,
}

pub(super) struct Parameter {
    name: &'static str,
    ty: Type,
    nullable: bool,
    unknowns: Unknowns,
    marks: MarkHandling,
}

/// Which unknowns the body sees. Any other makes the result unknown.
#[derive(PartialEq)]
enum Unknowns {
    None,
    Inner,
    All,
}

/// Which marks the body sees. Any other moves to the result.
enum MarkHandling {
    None,
    Inner,
    All,
}

impl Parameter {
    /// A parameter whose argument reaches the body wholly known, unmarked and not null.
    pub fn new(name: &'static str, ty: Type) -> Self {
        Self {
            name,
            ty,
            nullable: false,
            unknowns: Unknowns::None,
            marks: MarkHandling::None,
        }
    }

    /// A collection whose elements reach the body as they are, unknown or marked.
    pub fn container(name: &'static str) -> Self {
        Self {
            unknowns: Unknowns::Inner,
            marks: MarkHandling::Inner,
            ..Self::new(name, Type::Dynamic)
        }
    }

    /// Any value, exactly as it is.
    pub fn raw(name: &'static str) -> Self {
        Self {
            marks: MarkHandling::All,
            ..Self::new(name, Type::Dynamic).nullable().or_unknown()
        }
    }

    pub fn nullable(self) -> Self {
        Self {
            nullable: true,
            ..self
        }
    }

    pub fn or_unknown(self) -> Self {
        Self {
            unknowns: Unknowns::All,
            ..self
        }
    }
}

impl Function {
    pub(super) fn new(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        returns: Type,
        body: Body,
    ) -> Self {
        let parameters = parameters.into();
        Self {
            name,
            least: parameters.len(),
            most: parameters.len(),
            parameters,
            returns,
            body,
        }
    }

    pub(super) fn at_least(self, least: usize) -> Self {
        Self {
            least,
            most: usize::MAX,
            ..self
        }
    }

    pub(super) fn between(self, least: usize, most: usize) -> Self {
        Self {
            least,
            most,
            ..self
        }
    }

    pub(super) fn check_count(&self, count: usize, span: Span) -> Outcome<()> {
        let wanted = match (self.least, self.most) {
            (least, most) if (least..=most).contains(&count) => return Ok(()),
            (least, usize::MAX) => format!("at least {least}"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        let plural = if wanted.ends_with('1') { "" } else { "s" };
        let names: Vec<_> = self
            .parameters
            .iter()
            .map(|parameter| parameter.name)
            .collect();
        let message = format!(
            "{}() takes {wanted} argument{plural}, not {count}",
            self.name
        );
        let help = format!("Call it as {}({}).", self.name, names.join(", "));
        Err(Fault::new("invalid_call", span, message).help(help).into())
    }

    pub fn invoke(&self, mut call: Invocation) -> Outcome<Value> {
        self.check_count(call.arguments.len(), call.span)?;
        let (mut moved, mut all_marks, mut unknown) = (Marks::NONE, Marks::NONE, false);
        for at in 0..call.arguments.len() {
            let parameter = &self.parameters[at.min(self.parameters.len() - 1)];
            let given = &call.arguments[at];
            if given.is_null() && !parameter.nullable {
                return Err(call.bad(at, format!("`{}` must not be null", parameter.name)));
            }
            let value = given
                .convert(&parameter.ty)
                .map_err(|error| call.bad(at, error))?;
            unknown |= match parameter.unknowns {
                Unknowns::None => !value.is_wholly_known(),
                Unknowns::Inner => value.is_unknown(),
                Unknowns::All => false,
            };
            all_marks = all_marks.union(value.deep_marks());
            let (marks, value) = match parameter.marks {
                MarkHandling::None => (value.deep_marks(), value.unmarked_deep()),
                MarkHandling::Inner => (value.marks(), value.unmarked()),
                MarkHandling::All => (Marks::NONE, value),
            };
            moved = moved.union(marks);
            call.arguments[at] = value;
        }
        if unknown {
            return Ok(pending(self.returns.clone()).with_marks(all_marks));
        }
        call.secret |= !all_marks.is_empty();
        Ok((self.body)(&call)?.with_marks(moved))
    }
}

pub(crate) struct Invocation<'a> {
    pub call: &'a Call,
    pub span: Span,
    pub arguments: Vec<Value>,
    pub files: &'a dyn Files,
    /// Whether messages must leave out the arguments.
    pub secret: bool,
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
        let marks = if self.secret {
            Marks::SENSITIVE
        } else {
            Marks::NONE
        };
        self.arguments[at].clone().with_marks(marks).to_string()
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
