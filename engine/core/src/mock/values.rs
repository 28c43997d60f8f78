//! Fills in the attributes that a real provider would compute. No message shows a value.

use std::fmt::Write;

use purlin_model::{Address, Diagnostic, Nesting, Path, Schema, Step, Type, Value};
use sha2::{Digest, Sha256};

/// `inputs`, with each computed attribute that is unset taken from `given`, or else made up. The
/// result is the same each time, so a plan can show it and its apply will agree.
pub(super) fn complete(
    schema: &Schema,
    inputs: &Value,
    given: Option<&Value>,
    address: &Address,
) -> Result<Value, Diagnostic> {
    Filler { address }.object(schema, inputs, given, &Path::root())
}

/// `planned`, with each unknown taken from the same place in `filled`, or else made up.
pub(super) fn resolve(
    planned: &Value,
    filled: Option<&Value>,
    address: &Address,
    path: &Path,
) -> Value {
    if planned.is_wholly_known() {
        planned.clone()
    } else if planned.is_unknown() {
        let usable = filled.filter(|filled| !filled.is_null()).cloned();
        usable
            .unwrap_or_else(|| made_up(&planned.ty(), address, path))
            .with_marks(planned.marks())
    } else {
        planned.map_children(|step, part| {
            resolve(
                part,
                filled.and_then(|filled| filled.child(&step)),
                address,
                &path.child(step),
            )
        })
    }
}

pub(super) fn made_up(ty: &Type, address: &Address, path: &Path) -> Value {
    Filler { address }.made_up(ty, path)
}

struct Filler<'a> {
    address: &'a Address,
}

impl Filler<'_> {
    fn object(
        &self,
        schema: &Schema,
        inputs: &Value,
        given: Option<&Value>,
        path: &Path,
    ) -> Result<Value, Diagnostic> {
        let inside = |name: &str| path.child(Step::Attribute(name.to_owned()));
        let Some(fields) = inputs.fields() else {
            return Ok(inputs.clone());
        };
        let mut names = given.and_then(Value::fields).into_iter().flatten();
        if let Some((stranger, _)) = names.find(|(name, _)| !fields.contains_key(name)) {
            return Err(invalid(&inside(stranger), "the type has no such attribute"));
        }
        let mut fields = Vec::from_iter(fields.owned());
        for (name, value) in &mut fields {
            let name = name.as_str();
            let (given, path) = (given.and_then(|given| given.attribute(name)), inside(name));
            if let Some(block) = schema.blocks.get(name) {
                *value = self.blocks(&block.schema, block.nesting, value, given, &path)?;
            }
            let Some(attribute) = schema.attributes.get(name) else {
                continue;
            };
            let (ty, computed) = (attribute.implied_type(), attribute.presence.is_computed());
            *value = match given {
                None if computed && value.is_null() => self.made_up(&ty, &path),
                None => continue,
                Some(_) if !computed => return Err(invalid(&path, "it is not computed")),
                Some(_) if !value.is_null() => {
                    return Err(invalid(&path, "the configuration sets it"));
                }
                Some(given) => (given.convert(&ty))
                    .map_err(|_| invalid(&path, &format!("it must be of the type {ty}")))?,
            };
        }
        Ok(Value::object(fields).with_marks(inputs.marks()))
    }

    /// One object of values serves all the blocks of a kind.
    fn blocks(
        &self,
        schema: &Schema,
        nesting: Nesting,
        written: &Value,
        given: Option<&Value>,
        path: &Path,
    ) -> Result<Value, Diagnostic> {
        let is_one = matches!(nesting, Nesting::Single | Nesting::Group);
        if given.is_some_and(|given| given.fields().is_none()) {
            return Err(invalid(path, "the values for a block must be an object"));
        } else if given.is_some() && (written.is_null() || (!is_one && written.length() == Some(0)))
        {
            return Err(invalid(path, "the configuration has no such block"));
        } else if is_one {
            return self.object(schema, written, given, path);
        }
        let mut failure = None;
        let filled = written.map_children(|_, block| {
            self.object(schema, block, given, path)
                .unwrap_or_else(|error| {
                    failure = Some(error);
                    block.clone()
                })
        });
        failure.map_or(Ok(filled), Err)
    }

    fn made_up(&self, ty: &Type, path: &Path) -> Value {
        match ty {
            Type::String => {
                let digest = Sha256::digest(format!("{} {path}", self.address));
                Value::string(digest[..5].iter().fold("m".to_owned(), |mut text, byte| {
                    let _ = write!(text, "{byte:02x}");
                    text
                }))
            }
            Type::Number => Value::from(0),
            Type::Bool => Value::bool(false),
            Type::List(element) => Value::list(Type::clone(element), []),
            Type::Set(element) => Value::set(Type::clone(element), []),
            Type::Map(element) => Value::empty_map(Type::clone(element)),
            Type::Object(attributes) => Value::object(attributes.iter().map(|(name, ty)| {
                let inside = path.child(Step::Attribute(name.clone()));
                (name.clone(), self.made_up(ty, &inside))
            })),
            Type::Tuple(elements) => Value::tuple(elements.iter().map(|ty| self.made_up(ty, path))),
            Type::Dynamic => Value::null(Type::Dynamic),
        }
    }
}

fn invalid(path: &Path, why: &str) -> Diagnostic {
    Diagnostic::error("invalid_mock", format!("the mock cannot set {path}: {why}"))
        .with_help("Correct the mock's `defaults` or the override's `values`.")
}
