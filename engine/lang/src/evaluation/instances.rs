//! What is known so far about one block's instances in one module instance.

use std::sync::Arc;

use foldhash::HashMap;
use purlin_model::{BlockKind, InstanceKey, Marks, Type, Value};

use crate::config::{Keying, Repetition};

/// Sorted. A block with neither `count` nor `for_each` has the one key `None`.
pub(super) type Keys = Vec<Option<InstanceKey>>;

#[derive(Default)]
pub(super) struct Instances {
    ty: Option<Type>,
    /// Every instance has them, published or not.
    marks: Marks,
    keys: Option<Arc<Keys>>,
    /// Most blocks have only this one, and need no table.
    unkeyed: Option<Value>,
    keyed: HashMap<InstanceKey, Value>,
    /// The value of the whole block, kept until the next change.
    whole: Option<Value>,
}

impl Instances {
    pub fn of(kind: BlockKind) -> Self {
        Self {
            marks: Marks {
                ephemeral: kind == BlockKind::Ephemeral,
                ..Marks::NONE
            },
            ..Self::default()
        }
    }

    pub fn set_type(&mut self, ty: Type) {
        (self.ty, self.whole) = (Some(ty), None);
    }

    pub fn set_keys(&mut self, keys: Option<Arc<Keys>>) {
        (self.keys, self.whole) = (keys, None);
    }

    pub fn publish(&mut self, key: Option<InstanceKey>, value: Value) {
        let value = value.with_marks(self.marks);
        match key {
            Some(key) => self.keyed.insert(key, value),
            None => self.unkeyed.replace(value),
        };
        self.whole = None;
    }

    pub fn published(&self, key: &Option<InstanceKey>) -> Option<Value> {
        match key {
            Some(key) => self.keyed.get(key).cloned(),
            None => self.unkeyed.clone(),
        }
    }

    fn ty(&self) -> Type {
        self.ty.clone().unwrap_or(Type::Dynamic)
    }

    fn value(&self, key: &Option<InstanceKey>) -> Value {
        self.published(key)
            .unwrap_or_else(|| Value::unknown(self.ty()).with_marks(self.marks))
    }

    /// One instance, if the block is known to have it.
    pub fn one(&self, key: InstanceKey) -> Option<Value> {
        let key = Some(key);
        let exists = match &self.keys {
            Some(keys) => keys.binary_search(&key).is_ok(),
            None => self.published(&key).is_some(),
        };
        exists.then(|| self.value(&key))
    }

    pub fn whole(&mut self, repetition: &Repetition) -> Value {
        let whole = self
            .whole
            .take()
            .unwrap_or_else(|| match (repetition, &self.keys) {
                (Repetition::Single, _) => self.value(&None),
                (Repetition::Enabled(_), None) => Value::unknown(self.ty()).with_marks(self.marks),
                (Repetition::Count(_), None) => Value::unknown(Type::list(self.ty())),
                (Repetition::ForEach(_), None) => Value::unknown(Type::map(self.ty())),
                (_, Some(keys)) => {
                    let values = keys.iter().map(|key| self.value(key)).collect();
                    assemble(repetition.keying(), keys, values, &self.ty())
                }
            });
        self.whole.insert(whole).clone()
    }
}

/// The value of a whole block or call, from the value of each of its keys.
pub(super) fn assemble(keying: Keying, keys: &Keys, mut values: Vec<Value>, ty: &Type) -> Value {
    match keying {
        Keying::Single => values.pop().unwrap_or_else(|| Value::null(ty.clone())),
        Keying::Count => Value::tuple(values),
        Keying::ForEach => Value::object(keys.iter().zip(values).filter_map(|pair| match pair {
            (Some(InstanceKey::Key(name)), value) => Some((&**name, value)),
            _ => None,
        })),
    }
}
