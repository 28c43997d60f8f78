//! Conversions between types, by Terraform's rules.

use std::fmt;

use super::display::Quoted;
use super::{Kind, Path, Refinement, Step, Type, Value};

/// Why a value does not fit a type. It never holds a value, nor a key of a marked one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConvertError {
    pub path: Path,
    pub message: String,
}

impl ConvertError {
    fn new(message: impl Into<String>) -> Self {
        Self {
            path: Path::root(),
            message: message.into(),
        }
    }

    fn mismatch(wanted: &Type, found: &Type) -> Self {
        if wanted.noun() == found.noun() {
            return Self::new(format!("a value of type {wanted} is required"));
        }
        Self::new(format!(
            "{} is required, not {}",
            wanted.noun(),
            found.noun()
        ))
    }

    /// The same error, seen from one step further out.
    #[must_use]
    pub fn inside(mut self, step: Step) -> Self {
        self.path = [step]
            .into_iter()
            .chain(self.path.steps().iter().cloned())
            .collect();
        self
    }
}

impl fmt::Display for ConvertError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.path.is_root() {
            write!(f, "{}: ", self.path)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for ConvertError {}

impl Value {
    /// Converts to `target`, keeping marks. Where `target` says `any`, the value's own type stays.
    pub fn convert(&self, target: &Type) -> Result<Value, ConvertError> {
        match convert(self, target) {
            Ok(value) => Ok(value.with_marks(self.marks())),
            Err(error) if self.marks().is_empty() => Err(error),
            Err(error) => Err(ConvertError::new(error.message)),
        }
    }
}

fn convert(value: &Value, target: &Type) -> Result<Value, ConvertError> {
    match (value.kind(), target) {
        (_, Type::Dynamic)
        | (Kind::Bool(_), Type::Bool)
        | (Kind::Number(_), Type::Number)
        | (Kind::String(_), Type::String) => Ok(value.clone()),
        (Kind::List(have, _), Type::List(want))
        | (Kind::Set(have, _), Type::Set(want))
        | (Kind::Map(have, _), Type::Map(want))
            if have == &**want && *have != Type::Dynamic =>
        {
            Ok(value.clone())
        }
        (Kind::Null(ty) | Kind::Unknown(ty, _), _) => convert_absent(value, ty, target),
        (Kind::Bool(value), Type::String) => Ok(Value::string(value.to_string())),
        // OpenTofu spells infinity `Inf`, and takes no other spelling.
        (Kind::Number(number), Type::String) if number.is_infinite() => {
            Ok(if number.is_negative() { "-Inf" } else { "+Inf" }.into())
        }
        (Kind::Number(number), Type::String) => Ok(Value::string(number.to_string())),
        (Kind::String(text), Type::Number) => match text.parse::<super::Number>() {
            Ok(number) if !text.ends_with("Infinity") => Ok(Value::number(number)),
            _ => Err(ConvertError::new(
                "a number is required, and this string is not one",
            )),
        },
        (Kind::String(text), Type::Bool) => match &**text {
            "true" | "1" => Ok(Value::bool(true)),
            "false" | "0" => Ok(Value::bool(false)),
            _ => Err(ConvertError::new(
                "a bool is required: only true or false will do",
            )),
        },
        (Kind::List(..) | Kind::Set(..) | Kind::Tuple(_), Type::List(want) | Type::Set(want))
        | (Kind::Map(..) | Kind::Object(_), Type::Map(want)) => {
            convert_collection(value, target, want)
        }
        (Kind::Map(..) | Kind::Object(_), Type::Object(wanted)) => {
            let mut attributes = Vec::with_capacity(wanted.len());
            for (name, ty) in wanted.iter() {
                let missing =
                    || ConvertError::new(format!("attribute {} is required", Quoted(name)));
                let converted = value.attribute(name).ok_or_else(missing)?.convert(ty);
                let inside = |error: ConvertError| error.inside(Step::Attribute(name.clone()));
                attributes.push((name.clone(), converted.map_err(inside)?));
            }
            Ok(Value::object(attributes))
        }
        (Kind::Tuple(items), Type::Tuple(wanted)) if items.len() == wanted.len() => {
            convert_children(value, wanted.iter()).map(Value::tuple)
        }
        _ => Err(ConvertError::mismatch(target, &value.ty())),
    }
}

fn convert_absent(value: &Value, ty: &Type, target: &Type) -> Result<Value, ConvertError> {
    let converted = converted_type(ty, target).ok_or_else(|| ConvertError::mismatch(target, ty))?;
    Ok(match value.kind() {
        Kind::Unknown(..) if converted == *ty => value.clone(),
        Kind::Unknown(_, facts) if facts.not_null() => {
            Value::refined(converted, Refinement::NOT_NULL)
        }
        Kind::Unknown(..) => Value::unknown(converted),
        _ => Value::null(converted),
    })
}

fn convert_children<'a>(
    value: &Value,
    types: impl Iterator<Item = &'a Type>,
) -> Result<Vec<Value>, ConvertError> {
    let mut converted = Vec::new();
    for ((step, child), ty) in value.steps().zip(types) {
        converted.push(child.convert(ty).map_err(|error| error.inside(step))?);
    }
    Ok(converted)
}

fn convert_collection(value: &Value, target: &Type, want: &Type) -> Result<Value, ConvertError> {
    let mut items = convert_children(value, std::iter::repeat(want))?;
    let mut element = want.clone();
    if items.is_empty() {
        let ty = value.ty();
        let converted = converted_type(&ty, target).and_then(|ty| ty.element().cloned());
        element = converted.ok_or_else(|| ConvertError::mismatch(target, &ty))?;
    } else if want.has_dynamic() {
        let mixed = || ConvertError::new("all elements must have the same type");
        let types: Vec<Type> = items.iter().map(Value::ty).collect();
        element = Type::unify_elements(&types).ok_or_else(mixed)?;
        for (item, _) in items
            .iter_mut()
            .zip(&types)
            .filter(|(_, ty)| **ty != element)
        {
            *item = item.convert(&element).map_err(|_| mixed())?;
        }
    }
    Ok(match (target, value.kind()) {
        // Unknown elements may turn out equal, so the length is not known either.
        (Type::List(_), Kind::Set(..)) if !value.is_wholly_known() && items.len() > 1 => {
            Value::refined(Type::list(element), Refinement::NOT_NULL)
        }
        (Type::List(_), _) => Value::list(element, items),
        (Type::Set(_), _) => Value::set(element, items),
        _ => {
            let keys = value
                .fields()
                .into_iter()
                .flat_map(|fields| fields.keys().cloned());
            Value::map(element, keys.zip(items))
        }
    })
}

/// The type that a value of type `from` has once converted, if any such value can be.
fn converted_type(from: &Type, target: &Type) -> Option<Type> {
    let element = |want: &Type| {
        let parts = from.parts();
        let parts = parts.iter().map(|part| converted_type(part, want));
        let mut parts = parts.collect::<Option<Vec<_>>>()?;
        parts.push(want.clone());
        Type::unify_elements(&parts)
    };
    match (from, target) {
        (_, Type::Dynamic) => Some(from.clone()),
        (Type::Dynamic, _)
        | (Type::Bool | Type::Number, Type::String)
        | (Type::String, Type::Bool | Type::Number) => Some(target.clone()),
        _ if from == target => Some(target.clone()),
        (Type::List(_) | Type::Set(_) | Type::Tuple(_), Type::List(want)) => {
            element(want).map(Type::list)
        }
        (Type::List(_) | Type::Set(_) | Type::Tuple(_), Type::Set(want)) => {
            element(want).map(Type::set)
        }
        (Type::Map(_) | Type::Object(_), Type::Map(want)) => element(want).map(Type::map),
        (Type::Map(_) | Type::Object(_), Type::Object(wanted)) => {
            let attribute = |(name, want): (&String, &Type)| {
                let have = match from {
                    Type::Object(attributes) => attributes.get(name),
                    _ => from.element(),
                };
                Some((name.clone(), converted_type(have?, want)?))
            };
            wanted
                .iter()
                .map(attribute)
                .collect::<Option<Vec<_>>>()
                .map(Type::object)
        }
        (Type::Tuple(have), Type::Tuple(wanted)) if have.len() == wanted.len() => {
            let parts = have
                .iter()
                .zip(wanted.iter())
                .map(|(a, b)| converted_type(a, b));
            parts.collect::<Option<Vec<_>>>().map(Type::tuple)
        }
        _ => None,
    }
}
