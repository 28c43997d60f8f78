//! Conversions between types, by Terraform's rules.

use std::fmt;

use super::display::Quoted;
use super::{Kind, Path, Step, Type, Value};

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
    if ty == target {
        return Ok(value.clone());
    } else if !ty.converts_to(target) {
        return Err(ConvertError::mismatch(target, ty));
    }
    let converted = decided(target, ty);
    if value.is_null() {
        return Ok(Value::null(converted));
    }
    let lengths = match (target, value.length_range()) {
        (Type::List(_) | Type::Map(_), lengths) => lengths,
        (Type::Set(_), (least, most)) => (least.min(1), most),
        _ => (0, None),
    };
    Ok(Value::of_length(converted, value.is_never_null(), lengths))
}

/// `target`, with its undecided parts taken from `source`.
fn decided(target: &Type, source: &Type) -> Type {
    let element = |want: &Type| match Type::unify(&source.parts()) {
        Some(have) => decided(want, &have),
        None => want.clone(),
    };
    match (target, source) {
        (Type::Dynamic, _) => source.clone(),
        _ if !target.has_dynamic() => target.clone(),
        (Type::List(want), _) => Type::list(element(want)),
        (Type::Set(want), _) => Type::set(element(want)),
        (Type::Map(want), _) => Type::map(element(want)),
        (Type::Object(wanted), _) => Type::object(wanted.iter().map(|(name, want)| {
            let have = source.attribute(name).unwrap_or(&Type::Dynamic);
            (name.clone(), decided(want, have))
        })),
        (Type::Tuple(wanted), Type::Tuple(have)) => {
            Type::tuple(wanted.iter().zip(have.iter()).map(|(a, b)| decided(a, b)))
        }
        _ => target.clone(),
    }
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
    let mixed = || ConvertError::new("all elements must have the same type");
    let structural = matches!(value.kind(), Kind::Tuple(_) | Kind::Object(_));
    let mut element = want.clone();
    if !structural && !value.ty().converts_to(target) {
        return Err(ConvertError::mismatch(target, &value.ty()));
    } else if *want == Type::Dynamic {
        element = value.ty().common_element().ok_or_else(mixed)?;
    }
    if matches!(target, Type::List(_)) && !value.has_known_length() {
        return Ok(Value::unknown(decided(target, &value.ty())));
    }
    let mut items = convert_children(value, std::iter::repeat(&element))?;
    if element.has_dynamic() && !items.is_empty() {
        let unifies = match target {
            Type::List(_) => structural,
            Type::Map(_) => !matches!(element, Type::Dynamic | Type::Tuple(_)),
            _ => false,
        };
        if unifies {
            let types: Vec<Type> = items.iter().map(Value::ty).collect();
            let ty = Type::unify(&types).ok_or_else(mixed)?;
            for item in &mut items {
                *item = item.convert(&ty).map_err(|_| mixed())?;
            }
        }
        element = Value::settle_type(&mut items).ok_or_else(mixed)?;
    }
    Ok(match target {
        Type::List(_) => Value::list(element, items),
        Type::Set(_) => Value::set(element, items),
        _ => {
            let keys = value
                .fields()
                .into_iter()
                .flat_map(|fields| fields.keys().cloned());
            Value::map(element, keys.zip(items))
        }
    })
}

impl Value {
    /// The type that all these values have, if they have one. Untyped nulls and unknowns take it.
    pub fn settle_type(items: &mut [Value]) -> Option<Type> {
        let typed = items.iter().map(Value::ty);
        let mut typed = typed.filter(|ty| *ty != Type::Dynamic);
        let ty = typed.next().unwrap_or(Type::Dynamic);
        if typed.any(|other| other != ty) {
            return None;
        }
        for item in items.iter_mut().filter(|item| item.is_untyped()) {
            *item = item.convert(&ty).ok()?;
        }
        Some(ty)
    }

    /// Whether this is a null or an unknown whose type is not decided.
    pub fn is_untyped(&self) -> bool {
        matches!(
            self.kind(),
            Kind::Null(Type::Dynamic) | Kind::Unknown(Type::Dynamic, _)
        )
    }
}
