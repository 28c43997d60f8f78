//! The declarations of one folder.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use purlin_model::address::AddressPrefix;
use purlin_model::{
    ConvertError, InstanceKey, Marks, ProviderAddress, ProviderSource, ResourceAddress, Type, Value,
};

use super::{Call, Check, Constraint, Import, Keying, Lifecycle, ProviderChoice, Removal, Rules};
use crate::fault::Span;
use crate::reference::{BlockName, block_name};
use crate::syntax::{Body, Expr};

/// Declarations are sorted, and elsewhere are named by their position. Addresses here are relative
/// to the module, which knows nothing of its callers.
#[derive(Default)]
pub(crate) struct Module {
    /// Relative to the stack's folder: the value of `path.module`.
    pub folder: String,
    /// The size of its files.
    pub bytes: usize,
    pub resources: Vec<Resource>,
    pub providers: Vec<Provider>,
    pub calls: Vec<Call>,
    pub locals: Vec<Local>,
    pub variables: IndexMap<String, Variable>,
    pub outputs: IndexMap<String, Output>,
    pub requirements: BTreeMap<String, Requirement>,
    /// What each provider that it mentions turned out to be. Every step of a run asks.
    pub sources: BTreeMap<String, ProviderSource>,
    /// The names of the providers whose functions it calls.
    pub function_providers: std::collections::BTreeSet<String>,
    /// By the provider's name in this module.
    pub provider_meta: BTreeMap<String, Value>,
    pub moves: Vec<(AddressPrefix, AddressPrefix, Span)>,
    /// For each call, the outputs that this module reads by name, and where.
    pub outputs_read: BTreeMap<usize, Vec<(String, Span)>>,
    pub checks: Vec<Check>,
    pub imports: Vec<Import>,
    pub removals: Vec<Removal>,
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

    pub fn find_call(&self, name: &str) -> Option<usize> {
        let found = self.calls.binary_search_by(|call| (*call.name).cmp(name));
        found.ok()
    }

    pub fn find_provider(&self, address: &ProviderAddress) -> Option<usize> {
        let found = self.providers.binary_search_by(|b| b.address.cmp(address));
        found.ok()
    }

    pub fn variable(&self, at: usize) -> (&str, &Variable) {
        let (name, variable) =
            (self.variables.get_index(at)).expect("positions come from this module");
        (name, variable)
    }

    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        let required = self.requirements.get(local_name);
        let source = required.and_then(|required| required.source.as_deref());
        ProviderSource::parse(source.unwrap_or(local_name))
    }
}

/// A `resource`, `task` or `data` block.
pub(crate) struct Resource {
    pub address: ResourceAddress,
    pub provider: ProviderChoice,
    pub lifecycle: Lifecycle,
    /// The settings that read variables or locals, and so are missing from `lifecycle`.
    pub computed_flags: Vec<(Flag, Expr)>,
    pub rules: Rules,
    pub header: Span,
    /// Without the meta-arguments.
    pub body: Body,
    pub repetition: Repetition,
    pub depends_on: Vec<Expr>,
    /// Where each of the `ignore_changes` paths is written.
    pub ignored_at: Vec<Span>,
    /// Sorted by key, and then in the order declared.
    pub bindings: Vec<Binding>,
}

/// A `lifecycle` setting that is true or false.
#[derive(Clone, Copy)]
pub(crate) enum Flag {
    CreateBeforeDestroy,
    PreventDestroy,
    Retain,
    Adopt,
}

impl Flag {
    pub const ALL: [Self; 4] = [
        Self::CreateBeforeDestroy,
        Self::PreventDestroy,
        Self::Retain,
        Self::Adopt,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::CreateBeforeDestroy => "create_before_destroy",
            Self::PreventDestroy => "prevent_destroy",
            Self::Retain => "retain",
            Self::Adopt => "adopt",
        }
    }

    pub fn set(self, lifecycle: &mut Lifecycle, value: bool) {
        match self {
            Self::CreateBeforeDestroy => lifecycle.create_before_destroy = value,
            Self::PreventDestroy => lifecycle.prevent_destroy = value,
            Self::Retain => lifecycle.retain = value,
            Self::Adopt => lifecycle.adopt = Some(value),
        }
    }
}

pub(crate) struct Provider {
    pub address: ProviderAddress,
    pub header: Span,
    pub body: Body,
    pub repetition: Repetition,
}

impl Provider {
    pub fn is_empty(&self) -> bool {
        self.body.names().next().is_none() && self.repetition.expr().is_none()
    }
}

pub(crate) enum Repetition {
    Single,
    /// `lifecycle { enabled }`: one instance without a key, or none.
    Enabled(Expr),
    Count(Expr),
    ForEach(Expr),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Self::Single => None,
            Self::Enabled(expr) | Self::Count(expr) | Self::ForEach(expr) => Some(expr),
        }
    }

    pub fn keying(&self) -> Keying {
        match self {
            Self::Single | Self::Enabled(_) => Keying::Single,
            Self::Count(_) => Keying::Count,
            Self::ForEach(_) => Keying::ForEach,
        }
    }
}

pub(crate) struct Local {
    pub name: String,
    pub span: Span,
    pub value: Expr,
}

pub(crate) struct Variable {
    pub header: Span,
    pub description: String,
    /// Absent when the block has no `type`.
    pub constraint: Option<Constraint>,
    /// Converted already. Unknown if it is faulty.
    pub default: Option<Value>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub nullable: bool,
    pub deprecation: Option<String>,
    pub validations: Vec<Validation>,
}

impl Variable {
    fn marks(&self) -> Marks {
        Marks {
            sensitive: self.sensitive,
            ephemeral: self.ephemeral,
        }
    }

    pub fn unknown(&self) -> Value {
        let ty = self
            .constraint
            .as_ref()
            .map_or(Type::Dynamic, |constraint| constraint.ty.clone());
        Value::unknown(ty).with_marks(self.marks())
    }

    /// What the variable is when it is given this value, or why it cannot be.
    pub fn accept(&self, value: Value) -> Result<Value, String> {
        match value.is_null() && !self.nullable {
            true => {
                (self.default.clone()).ok_or_else(|| "it is null, but nullable is false".into())
            }
            false => self.conform(value).map_err(|error| error.to_string()),
        }
    }

    /// Marks a given value and fills in its optional attributes, but leaves its type.
    pub fn unconverted(&self, value: &Value) -> Value {
        let filled = self.constraint.as_ref().map(|c| c.with_defaults(value));
        filled.unwrap_or(value.clone()).with_marks(self.marks())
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
    pub description: String,
    pub deprecation: Option<String>,
    pub preconditions: Vec<Validation>,
    pub value: Expr,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub depends_on: Vec<Expr>,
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
#[derive(Clone, Default)]
pub(crate) struct Requirement {
    pub source: Option<String>,
    pub version: Option<(String, Span)>,
    /// `configuration_aliases`: the providers that each caller must pass.
    pub aliases: Vec<ProviderAddress>,
}
