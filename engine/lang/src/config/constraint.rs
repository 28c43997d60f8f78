//! Type constraints: a type, and the defaults of its optional attributes.

use std::collections::BTreeMap;

use purlin_model::{ConvertError, Kind, Step, Type, Value};

use crate::eval;
use crate::fault::{Fault, Outcome};
use crate::syntax::{Expr, ExprKind};

pub(crate) struct Constraint {
    pub ty: Type,
    defaults: Defaults,
}

enum Defaults {
    None,
    Collection(Box<Defaults>),
    Tuple(Vec<Defaults>),
    /// For each attribute, what replaces it when it is absent or null, and its inner defaults.
    Object(BTreeMap<String, (Option<Value>, Defaults)>),
}

fn invalid(expr: &Expr, help: &str) -> Fault {
    Fault::new("invalid_type", expr.span, "this is not a type").help(help)
}

/// The name and arguments of `name(…)`.
fn as_call(expr: &Expr) -> Option<(&str, &[Expr])> {
    match &*expr.kind {
        ExprKind::Call(call) if !call.expands => Some((&call.name.text, &call.arguments)),
        _ => None,
    }
}

impl Constraint {
    pub fn plain(ty: Type) -> Self {
        Self {
            ty,
            defaults: Defaults::None,
        }
    }

    /// Reads a variable's `type`.
    pub fn parse(expr: &Expr) -> Outcome<Self> {
        match expr.as_name() {
            Some("list") => Ok(Self::plain(Type::list(Type::Dynamic))),
            Some("map") => Ok(Self::plain(Type::map(Type::Dynamic))),
            _ => Self::part(expr),
        }
    }

    fn part(expr: &Expr) -> Outcome<Self> {
        match (expr.as_name(), as_call(expr)) {
            (Some("any"), _) => Ok(Self::plain(Type::Dynamic)),
            (Some("bool"), _) => Ok(Self::plain(Type::Bool)),
            (Some("number"), _) => Ok(Self::plain(Type::Number)),
            (Some("string"), _) => Ok(Self::plain(Type::String)),
            (_, Some(("list", [element]))) => Self::collection(element, Type::list),
            (_, Some(("set", [element]))) => Self::collection(element, Type::set),
            (_, Some(("map", [element]))) => Self::collection(element, Type::map),
            (_, Some(("tuple", [elements]))) => Self::tuple(elements),
            (_, Some(("object", [attributes]))) => Self::object(attributes),
            (_, Some(("optional", _))) => Err(invalid(
                expr,
                "Write optional(TYPE) or optional(TYPE, DEFAULT), for an object's attribute only.",
            )
            .into()),
            _ => {
                let help = "Write string, number, bool, any, list(T), set(T), map(T), tuple([…]) or object({…}), without quotes.";
                Err(invalid(expr, help).into())
            }
        }
    }

    fn collection(element: &Expr, make: fn(Type) -> Type) -> Outcome<Self> {
        let Self { ty, defaults } = Self::part(element)?;
        Ok(Self {
            ty: make(ty),
            defaults: Defaults::Collection(Box::new(defaults)),
        })
    }

    fn tuple(elements: &Expr) -> Outcome<Self> {
        let ExprKind::Tuple(elements) = &*elements.kind else {
            return Err(invalid(elements, "Write tuple([TYPE, …]).").into());
        };
        let parts = elements
            .iter()
            .map(|element| Self::part(element).map(|part| (part.ty, part.defaults)));
        let (types, defaults): (Vec<_>, _) = parts.collect::<Outcome<_>>()?;
        Ok(Self {
            ty: Type::tuple(types),
            defaults: Defaults::Tuple(defaults),
        })
    }

    fn object(attributes: &Expr) -> Outcome<Self> {
        const HELP: &str = "Write object({ NAME = TYPE, … }), naming each attribute once.";
        let ExprKind::Object(entries) = &*attributes.kind else {
            return Err(invalid(attributes, HELP).into());
        };
        let (mut types, mut defaults) = (BTreeMap::new(), BTreeMap::new());
        for (key, value) in entries {
            let name = key
                .as_literal()
                .and_then(Value::as_str)
                .filter(|name| !types.contains_key(*name));
            let name = name.ok_or_else(|| invalid(key, HELP))?;
            let (part, default) = Self::attribute(value)?;
            types.insert(name.to_owned(), part.ty);
            defaults.insert(name.to_owned(), (default, part.defaults));
        }
        Ok(Self {
            ty: Type::object(types),
            defaults: Defaults::Object(defaults),
        })
    }

    fn attribute(expr: &Expr) -> Outcome<(Self, Option<Value>)> {
        match as_call(expr) {
            Some(("optional", [ty])) => Ok((Self::part(ty)?, Some(Value::null(Type::Dynamic)))),
            Some(("optional", [ty, default])) => {
                let part = Self::part(ty)?;
                let wrong = |error: ConvertError| {
                    Fault::new(
                        "wrong_type",
                        default.span,
                        format!("unsuitable default: {}", error.message),
                    )
                };
                let default = part.apply(&eval::constant(default, true)?).map_err(wrong)?;
                Ok((part, Some(default)))
            }
            _ => Ok((Self::part(expr)?, None)),
        }
    }

    /// Fills in optional attributes, and converts.
    pub fn apply(&self, value: &Value) -> Result<Value, ConvertError> {
        self.defaults.fill(value).convert(&self.ty)
    }

    /// Fills in optional attributes, and leaves any other value as it is.
    pub fn with_defaults(&self, value: &Value) -> Value {
        match self.defaults.exist() {
            true => self.defaults.fill(value),
            false => value.clone(),
        }
    }
}

impl Defaults {
    fn exist(&self) -> bool {
        match self {
            Self::None => false,
            Self::Collection(inner) => inner.exist(),
            Self::Tuple(inner) => inner.iter().any(Self::exist),
            Self::Object(all) => all
                .values()
                .any(|(own, inner)| own.is_some() || inner.exist()),
        }
    }

    /// Gives tuples and objects, since elements may differ in type until they are converted.
    fn fill(&self, value: &Value) -> Value {
        let filled = match (self, value.kind()) {
            (
                Self::Collection(inner),
                Kind::List(_, items) | Kind::Set(_, items) | Kind::Tuple(items),
            ) => Value::tuple(items.iter().map(|item| inner.fill(item))),
            (Self::Collection(inner), Kind::Map(_, fields) | Kind::Object(fields)) => {
                Value::object(
                    fields
                        .iter()
                        .map(|(key, item)| (key.clone(), inner.fill(item))),
                )
            }
            (Self::Tuple(inner), Kind::Tuple(items)) if items.len() == inner.len() => value
                .map_children(|step, item| match step {
                    Step::Index(at) => inner[at as usize].fill(item),
                    _ => item.clone(),
                }),
            (Self::Object(attributes), Kind::Map(_, fields) | Kind::Object(fields)) => {
                Value::object(attributes.iter().filter_map(|(name, (default, inner))| {
                    let item = match (fields.get(name), default) {
                        (Some(given), Some(default)) if given.is_null() => default.clone(),
                        (Some(given), _) => inner.fill(given),
                        (None, default) => default.clone()?,
                    };
                    Some((name.clone(), item))
                }))
            }
            _ => return value.clone(),
        };
        filled.with_marks(value.marks())
    }
}
