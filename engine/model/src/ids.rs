//! Names for stages, runs, plans and object generations.

use std::fmt;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// One deployed copy of a stack. Stages share no rows.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StageId {
    pub stack: String,
    pub stage: String,
}

impl StageId {
    pub fn new(stack: impl Into<String>, stage: impl Into<String>) -> Self {
        Self {
            stack: stack.into(),
            stage: stage.into(),
        }
    }
}

impl fmt::Display for StageId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "stage {:?} of stack {:?}", self.stage, self.stack)
    }
}

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(pub Uuid);

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }

        impl std::str::FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    };
}

random_id! {
    /// One object's life at an address. Update, rename and retry keep it.
    InstanceId
}
random_id! {
    /// Lets a service recognise a repeat of one change.
    IdempotencyKey
}
random_id! {
    /// A stored plan.
    PlanId
}
random_id! {
    /// One execution of plan or apply.
    RunId
}

/// Identifies one write of a row. A store never gives the same version to two writes of an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Version(pub u64);

/// Milliseconds since 1970 UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Timestamp(pub i64);
