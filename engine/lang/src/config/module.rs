//! The declarations of one folder.

use std::collections::BTreeMap;

use purlin_model::{ConvertError, InstanceKey, Marks, ProviderAddress, Type, Value};

use super::{Constraint, Move, ProviderBlock, Reads, ResourceBlock};
use crate::fault::Span;
use crate::reference::{BlockName, block_name};
use crate::syntax::Expr;

/// Resources, providers and locals are sorted, and elsewhere are named by their position.
#[derive(Default)]
pub(crate) struct Module {
    pub resources: Vec<ResourceBlock>,
    pub providers: Vec<ProviderBlock>,
    pub locals: Vec<Local>,
    pub variables: BTreeMap<String, Variable>,
    pub outputs: BTreeMap<String, Output>,
    pub requirements: BTreeMap<String, Requirement>,
    pub moves: Vec<Move>,
    /// Some declarations could not be read, so a name that is missing may be among them.
    pub incomplete: bool,
}

impl Module {
    pub fn find_block(&self, name: BlockName) -> Option<usize> {
        self.resources
            .binary_search_by(|block| block_name(&block.address).cmp(&name))
            .ok()
    }

    pub fn find_local(&self, name: &str) -> Option<usize> {
        self.locals
            .binary_search_by(|local| local.name.as_str().cmp(name))
            .ok()
    }

    pub fn provider(&self, address: &ProviderAddress) -> Option<&ProviderBlock> {
        let at = self
            .providers
            .binary_search_by(|block| block.address.cmp(address))
            .ok()?;
        Some(&self.providers[at])
    }
}

pub(crate) enum Repetition {
    Single,
    Count(Expr),
    ForEach(Expr),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }
}

pub(crate) struct Local {
    pub name: String,
    pub span: Span,
    pub value: Expr,
    pub reads: Reads,
    /// `reads`, with short detours through other locals cut out.
    pub shortcut: Reads,
    pub in_cycle: bool,
}

pub(crate) struct Variable {
    pub header: Span,
    pub description: String,
    /// Absent when the block has no `type`.
    pub constraint: Option<Constraint>,
    /// Converted already. Unknown if it is faulty.
    pub default: Option<Value>,
    pub sensitive: bool,
    pub nullable: bool,
    pub validations: Vec<Validation>,
}

impl Variable {
    fn marks(&self) -> Marks {
        Marks {
            sensitive: self.sensitive,
            ephemeral: false,
        }
    }

    pub fn unknown(&self) -> Value {
        let ty = self
            .constraint
            .as_ref()
            .map_or(Type::Dynamic, |constraint| constraint.ty.clone());
        Value::unknown(ty).with_marks(self.marks())
    }

    /// Marks a given value and fits it to the type.
    pub fn conform(&self, value: Value) -> Result<Value, ConvertError> {
        let value = value.with_marks(self.marks());
        match &self.constraint {
            Some(constraint) => constraint.apply(&value),
            None => Ok(value),
        }
    }
}

pub(crate) struct Validation {
    pub condition: Expr,
    pub message: Expr,
}

pub(crate) struct Output {
    pub value: Expr,
    pub sensitive: bool,
    pub depends_on: Vec<Expr>,
    pub reads: Reads,
}

pub(crate) struct Binding {
    pub sid: String,
    /// Absent when the binding is for every instance.
    pub key: Option<InstanceKey>,
    pub target: Span,
    pub data: Expr,
    /// Its place among all the bindings, as declared.
    pub order: usize,
}

/// An entry of `required_providers`.
#[derive(Default)]
pub(crate) struct Requirement {
    pub source: Option<String>,
    pub version: Option<String>,
}
