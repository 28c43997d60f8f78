//! Where things live in a configuration. Text is parsed into these types once, at the edge.

mod parse;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use parse::{AddressPrefix, ParseAddressError};

/// Tells apart the instances of a block with `count` or `for_each`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    Index(u64),
    Key(Arc<str>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: Arc<str>,
    pub key: Option<InstanceKey>,
}

/// A module instance, such as `module.net["eu"].module.subnet`. Empty at the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(Arc<[ModuleStep]>);

impl ModulePath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn steps(&self) -> &[ModuleStep] {
        &self.0
    }
}

impl FromIterator<ModuleStep> for ModulePath {
    fn from_iter<I: IntoIterator<Item = ModuleStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BlockKind {
    Data,
    Resource,
    Task,
}

impl BlockKind {
    /// What a person calls it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Data => "data source",
            Self::Resource => "resource",
            Self::Task => "task",
        }
    }
}

/// A block within one module instance, standing for all of the block's instances.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ResourceAddress {
    pub module: ModulePath,
    pub kind: BlockKind,
    pub type_name: Arc<str>,
    pub name: Arc<str>,
}

impl ResourceAddress {
    /// A block of the root module.
    pub fn new(kind: BlockKind, type_name: &str, name: &str) -> Self {
        Self {
            module: ModulePath::root(),
            kind,
            type_name: type_name.into(),
            name: name.into(),
        }
    }

    pub fn instance(&self, key: Option<InstanceKey>) -> Address {
        Address {
            resource: self.clone(),
            key,
        }
    }
}

/// One instance of a block, and the key of its row. A block's instances sort next to each other.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub resource: ResourceAddress,
    pub key: Option<InstanceKey>,
}

impl Address {
    /// The address within its module.
    pub fn logical_id(&self) -> Self {
        let mut within = self.clone();
        within.resource.module = ModulePath::root();
        within
    }
}

/// A `provider` block, which need not be written out if it has no alias.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProviderAddress {
    /// The name that the configuration uses for the provider.
    pub name: Arc<str>,
    pub alias: Option<Arc<str>>,
}

/// Which provider: a plugin's bare name, such as `fs`, or a registry source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProviderSource(Arc<str>);

impl ProviderSource {
    /// The engine's own `terraform_data`.
    pub const TERRAFORM: &str = "terraform.io/builtin/terraform";
    /// The engine's own `purlin_stack`.
    pub const PURLIN: &str = "purlin";

    pub fn parse(text: &str) -> Self {
        match text.to_lowercase().as_str() {
            "terraform" => Self(Self::TERRAFORM.into()),
            other => Self(other.into()),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for InstanceKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = match self {
            Self::Index(index) => return write!(f, "[{index}]"),
            Self::Key(key) => key,
        };
        // This text is a stored key, so it follows no other quoting rule that might change.
        f.write_str("[\"")?;
        for character in key.chars() {
            match character {
                '"' | '\\' => write!(f, "\\{character}")?,
                '\n' => f.write_str("\\n")?,
                '\r' => f.write_str("\\r")?,
                '\t' => f.write_str("\\t")?,
                '\0'..='\x1f' | '\x7f'..='\u{9f}' => write!(f, "\\u{:04x}", u32::from(character))?,
                _ => fmt::Write::write_char(f, character)?,
            }
        }
        f.write_str("\"]")
    }
}

impl fmt::Display for ResourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for step in self.module.steps() {
            write!(f, "module.{}", step.name)?;
            step.key.iter().try_for_each(|key| key.fmt(f))?;
            f.write_str(".")?;
        }
        let prefix = match self.kind {
            BlockKind::Data => "data.",
            BlockKind::Task => "task.",
            BlockKind::Resource if parse::is_keyword(&self.type_name) => "resource.",
            BlockKind::Resource => "",
        };
        write!(f, "{prefix}{}.{}", self.type_name, self.name)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.resource, f)?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias
            .iter()
            .try_for_each(|alias| write!(f, ".{alias}"))
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

macro_rules! written_as_text {
    ($($name:ident),*) => {$(
        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

written_as_text!(Address, ResourceAddress);
