//! `ignore_changes`: the provider is told that the configuration says what the object already has.

use purlin_proto::v1 as pb;

use crate::schema::Block;
use crate::value::{Fields, Place, Step, Type, Typed, Value, path};

/// A path with no steps stands for `all`.
pub struct Ignored(pub Vec<Vec<Step>>);

impl Ignored {
    pub fn new(paths: Vec<pb::Path>) -> Self {
        Self(paths.into_iter().map(path::from_engine).collect())
    }

    pub fn in_config(&self, block: &Block, prior: &Value, config: &Value) -> Value {
        match !prior.is_null() && self.0.iter().any(Vec::is_empty) {
            true => block.config_of(prior),
            false => self.restore(prior, config),
        }
    }

    /// `value`, with what `prior` has at each path.
    pub fn restore(&self, prior: &Value, value: &Value) -> Value {
        let mut value = value.clone();
        for path in self.0.iter().filter(|_| !prior.is_null()) {
            restore(&mut value, prior, path);
        }
        value
    }
}

/// A path that either side lacks changes nothing, except that a map's key comes or goes to match.
fn restore(value: &mut Value, prior: &Value, path: &[Step]) {
    let Some((step, rest)) = path.split_first() else {
        return *value = prior.clone();
    };
    let kept = prior.child(step.place());
    let inner = match (&mut *value, step.place()) {
        (Value::Map(_, entries), Place::Name(key)) if rest.is_empty() => {
            entries.remove(key);
            return entries.extend(kept.map(|kept| (key.to_owned(), kept.clone())));
        }
        (Value::Null(Typed(Type::Map(element))), Place::Name(key)) if rest.is_empty() => {
            if let Some(kept) = kept {
                let entries = Fields::from([(key.to_owned(), kept.clone())]);
                *value = Value::Map(Typed(Type::clone(element)), entries);
            }
            return;
        }
        (Value::Map(_, fields) | Value::Object(fields), Place::Name(name)) => fields.get_mut(name),
        (Value::List(_, items) | Value::Tuple(items), Place::Index(index)) => items.get_mut(index),
        _ => None,
    };
    if let Some((inner, kept)) = inner.zip(kept) {
        restore(inner, kept, rest);
    }
}
