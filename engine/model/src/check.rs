//! How the conditions of a configuration stood when a plan was made.

use serde::{Deserialize, Serialize};

use crate::{CallPath, ResourceAddress, Value};

/// The conditions of one declaration.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub module: CallPath,
    pub subject: Checked,
    /// The worst of its instances, and at best unknown while there may be more of them.
    pub status: CheckStatus,
    pub instances: Vec<CheckedInstance>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Checked {
    Block(ResourceAddress),
    Check(String),
    Output(String),
    Variable(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedInstance {
    pub address: String,
    /// Empty in the root module.
    pub module: String,
    pub key: Option<Value>,
    pub status: CheckStatus,
    /// The messages of the conditions that are false.
    pub problems: Vec<String>,
}

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum CheckStatus {
    Pass,
    Unknown,
    Fail,
    /// A condition could not be evaluated.
    Error,
}

impl Checked {
    /// Its address within its module.
    pub fn local_address(&self) -> String {
        match self {
            Self::Block(block) => block.instance(None).logical_id().to_string(),
            Self::Check(name) => format!("check.{name}"),
            Self::Output(name) => format!("output.{name}"),
            Self::Variable(name) => format!("var.{name}"),
        }
    }
}

impl Check {
    pub fn address(&self) -> String {
        self.module.prefix() + &self.subject.local_address()
    }
}
