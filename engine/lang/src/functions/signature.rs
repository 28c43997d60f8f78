//! What a function accepts, and the handling that all functions share.

use purlin_model::value::{Marks, Type, Value};

use super::Invocation;
use crate::eval::{pending, undecided};
use crate::fault::{Fault, Outcome, Span};

type Body = fn(&Invocation) -> Outcome<Value>;
type Forecast = fn(&Invocation) -> Outcome<Type>;

pub(crate) struct Function {
    pub(super) name: &'static str,
    parameters: Vec<Parameter>,
    /// How many arguments must be given, and how many may. The last parameter takes the excess.
    least: usize,
    most: usize,
    /// The type of the result when an argument is unknown.
    returns: Type,
    /// Takes the place of `returns` where the type depends on the arguments.
    forecast: Option<Forecast>,
    /// Whether an unknown result may turn out to be null.
    nullable: bool,
    body: Body,
}

pub(super) struct Parameter {
    name: &'static str,
    ty: Type,
    nullable: bool,
    /// Whether an unknown of unknown type counts as any other. If not, the result is one too.
    untyped: bool,
    unknowns: Unknowns,
    marks: MarkHandling,
}

/// Which unknowns the body sees. Any other makes the result unknown.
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
            untyped: false,
            unknowns: Unknowns::None,
            marks: MarkHandling::None,
        }
    }

    pub fn text(name: &'static str) -> Self {
        Self::new(name, Type::String)
    }

    pub fn number(name: &'static str) -> Self {
        Self::new(name, Type::Number)
    }

    pub fn any(name: &'static str) -> Self {
        Self::new(name, Type::Dynamic)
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
        Self::any(name)
            .nullable()
            .or_unknown()
            .or_untyped()
            .marked()
    }

    pub fn nullable(self) -> Self {
        Self {
            nullable: true,
            ..self
        }
    }

    pub fn of(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    /// The body sees the argument's marks, and passes them on itself.
    pub fn marked(self) -> Self {
        Self {
            marks: MarkHandling::All,
            ..self
        }
    }

    pub fn or_untyped(self) -> Self {
        Self {
            untyped: true,
            ..self
        }
    }

    pub fn with_unknown_parts(self) -> Self {
        Self {
            unknowns: Unknowns::Inner,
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
            forecast: None,
            nullable: false,
            body,
        }
    }

    /// A function from strings to a string.
    pub(super) fn on_text<const N: usize>(
        name: &'static str,
        parameters: [&'static str; N],
        body: Body,
    ) -> Self {
        Self::new(name, parameters.map(Parameter::text), Type::String, body)
    }

    /// A function whose type depends on its arguments. `forecast` gives it while one is unknown.
    pub(super) fn generic(
        name: &'static str,
        parameters: impl Into<Vec<Parameter>>,
        forecast: Forecast,
        body: Body,
    ) -> Self {
        Self {
            forecast: Some(forecast),
            ..Self::new(name, parameters, Type::Dynamic, body)
        }
    }

    /// For the functions whose unknown result OpenTofu does not take to be present.
    pub(super) fn maybe_null(self) -> Self {
        Self {
            nullable: true,
            ..self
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
        let mut untyped = false;
        for at in 0..call.arguments.len() {
            let parameter = &self.parameters[at.min(self.parameters.len() - 1)];
            let given = &call.arguments[at];
            if given.is_null() && !parameter.nullable && !untyped {
                return Err(call.bad(at, format!("`{}` must not be null", parameter.name)));
            }
            let value = given
                .convert(&parameter.ty)
                .map_err(|error| call.bad(at, error))?;
            untyped |= value.is_unknown() && value.is_untyped() && !parameter.untyped;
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
        call.marked = !all_marks.is_empty();
        call.scope = call.scope.unrecorded(all_marks.ephemeral);
        let result = match (untyped, unknown, self.forecast) {
            (true, ..) => undecided(),
            (_, true, Some(forecast)) => Value::unknown(forecast(&call)?),
            (_, true, None) => Value::unknown(self.returns.clone()),
            _ => (self.body)(&call)?,
        };
        if !result.is_unknown() {
            return Ok(result.with_marks(moved));
        }
        // Any part of an argument may end up in an unknown result.
        let marks = result
            .marks()
            .union(if unknown || untyped { all_marks } else { moved });
        Ok(match self.nullable || result.is_never_null() {
            true => result,
            false => pending(result.ty()),
        }
        .with_marks(marks))
    }
}
