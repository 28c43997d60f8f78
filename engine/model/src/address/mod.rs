//! Where things live in a configuration. Text is parsed into these types once, at the edge.

mod block;
mod module;
mod parse;
mod source;

use std::cmp::Ordering;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use block::{BlockParts, ResourceAddress};
pub use module::{CallPath, ModulePath, ModuleStep};
pub use parse::{AddressPrefix, ParseAddressError};
pub use source::ProviderSource;

/// Tells apart the instances of a block with `count` or `for_each`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum InstanceKey {
    Index(u64),
    Key(Arc<str>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum BlockKind {
    Action,
    Data,
    Ephemeral,
    Resource,
    Task,
}

impl BlockKind {
    /// What a person calls it.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Action => "action",
            Self::Data => "data source",
            Self::Ephemeral => "ephemeral resource",
            Self::Resource => "resource",
            Self::Task => "task",
        }
    }

    pub fn with_article(self) -> String {
        let article = match self {
            Self::Action | Self::Ephemeral => "an",
            _ => "a",
        };
        format!("{article} {}", self.noun())
    }
}

impl ResourceAddress {
    /// An instance whose modules have no keys. With no key either, it sorts before all the block's
    /// instances, and stands for them where they are not known.
    pub fn instance(&self, key: Option<InstanceKey>) -> Address {
        Address {
            resource: self.clone(),
            module: self.module.without_keys(),
            key,
        }
    }

    /// An instance in one instance of the block's own module.
    pub fn instance_in(&self, module: &ModulePath, key: Option<InstanceKey>) -> Address {
        debug_assert_eq!(module.calls(), self.module);
        Address {
            resource: self.clone(),
            module: module.clone(),
            key,
        }
    }
}

/// One instance of a block, and the key of its row. A block's instances sort next to each other,
/// whichever instances of its module they are in.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Address {
    pub resource: ResourceAddress,
    /// Has the same names as the block's module.
    module: ModulePath,
    pub key: Option<InstanceKey>,
}

impl Address {
    pub fn module(&self) -> &ModulePath {
        &self.module
    }

    /// The same type, name and key in another module instance.
    pub fn in_module(&self, module: ModulePath) -> Self {
        Self {
            resource: self.resource.in_module(module.calls()),
            module,
            key: self.key.clone(),
        }
    }

    pub fn with_key(&self, key: Option<InstanceKey>) -> Self {
        Self {
            key,
            ..self.clone()
        }
    }

    /// The address within its module.
    pub fn logical_id(&self) -> Self {
        self.in_module(ModulePath::root())
    }

    /// The order in which people see addresses, with each module instance's together.
    pub fn listing_order(&self, other: &Self) -> Ordering {
        self.module.cmp(&other.module).then_with(|| self.cmp(other))
    }
}

/// A `provider` block, which need not be written out if it has no alias.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ProviderAddress {
    /// The module that holds the block. Such a module has only one instance.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub module: CallPath,
    /// The name that this module uses for the provider.
    pub name: Arc<str>,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub alias: Option<Arc<str>>,
    /// Which instance, if the block has `for_each`.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub key: Option<Arc<str>>,
}

impl ProviderAddress {
    /// A block of the root module.
    pub fn new(name: &str, alias: Option<&str>) -> Self {
        Self {
            module: CallPath::root(),
            name: name.into(),
            alias: alias.map(Arc::from),
            key: None,
        }
    }

    pub fn with_key(&self, key: Option<Arc<str>>) -> Self {
        Self {
            key,
            ..self.clone()
        }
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

impl ResourceAddress {
    fn fmt_within_module(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let prefix = match self.kind {
            BlockKind::Action => "action.",
            BlockKind::Data => "data.",
            BlockKind::Ephemeral => "ephemeral.",
            BlockKind::Task => "task.",
            BlockKind::Resource if parse::is_keyword(&self.type_name) => "resource.",
            BlockKind::Resource => "",
        };
        let mut parts = [prefix, &self.type_name, ".", &self.name].into_iter();
        parts.try_for_each(|part| f.write_str(part))
    }
}

impl fmt::Display for ResourceAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.module.names().iter()).try_for_each(|name| write!(f, "module.{name}."))?;
        self.fmt_within_module(f)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.module.steps().iter()).try_for_each(|step| write!(f, "{step}."))?;
        self.resource.fmt_within_module(f)?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.module.prefix(), self.name)?;
        self.alias
            .iter()
            .try_for_each(|alias| write!(f, ".{alias}"))?;
        let key = self.key.clone().map(InstanceKey::Key);
        key.iter().try_for_each(|key| key.fmt(f))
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
                let text = smol_str::SmolStr::deserialize(deserializer)?;
                text.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

written_as_text!(Address, ResourceAddress);
