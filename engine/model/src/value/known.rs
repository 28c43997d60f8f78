//! Values that may be stored.

use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::{Marks, Value};

/// A value with no unknown and no ephemeral part.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub struct KnownValue(Value);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum NotKnownError {
    #[error("the value has an unknown part")]
    Unknown,
    #[error("the value has an ephemeral part")]
    Ephemeral,
}

impl KnownValue {
    /// Turns unknown and ephemeral parts into nulls of the same type.
    pub fn omitting_unknowns(value: &Value) -> Self {
        fn omit(value: &Value) -> Value {
            if value.is_unknown() || value.marks().ephemeral {
                Value::null(value.ty()).with_marks(Marks {
                    ephemeral: false,
                    ..value.marks()
                })
            } else if value.is_wholly_known() && !value.deep_marks().ephemeral {
                value.clone()
            } else {
                value.map_children(|_, child| omit(child))
            }
        }
        Self(omit(value))
    }
}

impl TryFrom<Value> for KnownValue {
    type Error = NotKnownError;

    fn try_from(value: Value) -> Result<Self, NotKnownError> {
        if !value.is_wholly_known() {
            Err(NotKnownError::Unknown)
        } else if value.deep_marks().ephemeral {
            Err(NotKnownError::Ephemeral)
        } else {
            Ok(Self(value))
        }
    }
}

impl Deref for KnownValue {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.0
    }
}

impl From<KnownValue> for Value {
    fn from(known: KnownValue) -> Self {
        known.0
    }
}

impl fmt::Display for KnownValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
