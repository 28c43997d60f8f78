//! Paths through modules: of calls as they are written, and of their instances.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::InstanceKey;

/// The names of the calls that lead to a module, as in `module.net.module.subnet`. Empty at the
/// root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CallPath(Steps<Arc<str>>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleStep {
    pub name: Arc<str>,
    pub key: Option<InstanceKey>,
}

/// A module instance, such as `module.net["eu"].module.subnet`. Empty at the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModulePath(Steps<ModuleStep>);

/// A shared list. Most paths are the root, which has none to count references to or to compare.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Steps<T>(Option<Arc<[T]>>);

impl<T> Default for Steps<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Deref for Steps<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl<T> FromIterator<T> for Steps<T> {
    fn from_iter<I: IntoIterator<Item = T>>(steps: I) -> Self {
        let mut steps = steps.into_iter().peekable();
        Self(steps.peek().is_some().then(|| steps.collect()))
    }
}

impl CallPath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn names(&self) -> &[Arc<str>] {
        &self.0
    }

    pub fn child(&self, name: &str) -> Self {
        Self(self.0.iter().cloned().chain([name.into()]).collect())
    }

    /// How many calls the two paths start with in common.
    pub fn shared_depth(&self, other: &Self) -> usize {
        let pairs = self.0.iter().zip(other.names());
        pairs.take_while(|(ours, theirs)| ours == theirs).count()
    }

    pub fn without_keys(&self) -> ModulePath {
        let step = |name: &Arc<str>| ModuleStep {
            name: name.clone(),
            key: None,
        };
        self.0.iter().map(step).collect()
    }

    /// What comes before a name in this module: `module.net.`, or nothing at the root.
    pub fn prefix(&self) -> String {
        self.without_keys().prefix()
    }
}

impl ModulePath {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn steps(&self) -> &[ModuleStep] {
        &self.0
    }

    pub fn calls(&self) -> CallPath {
        CallPath(self.0.iter().map(|step| step.name.clone()).collect())
    }

    pub fn child(&self, name: Arc<str>, key: Option<InstanceKey>) -> Self {
        let steps = self.0.iter().cloned();
        steps.chain([ModuleStep { name, key }]).collect()
    }

    /// The enclosing instance that is at most `depth` calls from the root.
    pub fn truncated(&self, depth: usize) -> Self {
        self.0.iter().take(depth).cloned().collect()
    }

    /// What comes before a name in this instance: `module.net["eu"].`, or nothing at the root.
    pub fn prefix(&self) -> String {
        match self.0.is_empty() {
            true => String::new(),
            false => format!("{self}."),
        }
    }
}

impl FromIterator<ModuleStep> for ModulePath {
    fn from_iter<I: IntoIterator<Item = ModuleStep>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl Serialize for CallPath {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.names().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for CallPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::deserialize(deserializer).map(|names| Self(Steps::from_iter(names)))
    }
}

impl fmt::Display for ModuleStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "module.{}", self.name)?;
        self.key.iter().try_for_each(|key| key.fmt(f))
    }
}

impl fmt::Display for ModulePath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (at, step) in self.0.iter().enumerate() {
            let dot = if at == 0 { "" } else { "." };
            write!(f, "{dot}{step}")?;
        }
        Ok(())
    }
}

impl fmt::Display for CallPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.without_keys().fmt(f)
    }
}
