//! Paths to the parts of a value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::display::{Quoted, is_identifier};
use super::{Fields, Kind, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Step {
    /// Into an object.
    #[serde(rename = "a")]
    Attribute(String),
    /// Into a map.
    #[serde(rename = "k")]
    Key(String),
    /// Into a list or tuple, or into a set by its canonical order.
    #[serde(rename = "i")]
    Index(u64),
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Path(Vec<Step>);

impl Path {
    pub fn root() -> Self {
        Self::default()
    }

    pub fn attribute(name: impl Into<String>) -> Self {
        Self(vec![Step::Attribute(name.into())])
    }

    pub fn steps(&self) -> &[Step] {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Cut short where it would enter a marked part of `value`, whose keys are secret too.
    #[must_use]
    pub fn outside_sensitive(&self, value: &Value) -> Self {
        let mut here = Some(value);
        let outside = |step: &&Step| {
            let enters = here.is_some_and(|value| !value.marks().is_empty());
            here = here.and_then(|value| value.child(step));
            !enters
        };
        self.0.iter().take_while(outside).cloned().collect()
    }

    #[must_use]
    pub fn child(&self, step: Step) -> Self {
        self.0.iter().cloned().chain([step]).collect()
    }
}

impl FromIterator<Step> for Path {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Self {
        Self(steps.into_iter().collect())
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Attribute(name) if is_identifier(name) => {
                    write!(f, "{}{name}", if position == 0 { "" } else { "." })?;
                }
                Step::Attribute(key) | Step::Key(key) => write!(f, "[{}]", Quoted(key))?,
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

impl Value {
    /// The part one step down. Attributes and keys are interchangeable, as they are in HCL.
    pub fn child(&self, step: &Step) -> Option<&Value> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.attribute(name),
            Step::Index(index) => self.elements()?.get(usize::try_from(*index).ok()?),
        }
    }

    /// The part at a path. It does not inherit the marks of its containers.
    pub fn at(&self, path: &Path) -> Option<&Value> {
        path.0.iter().try_fold(self, Value::child)
    }

    /// Each child, with the step that leads to it.
    pub fn steps(&self) -> impl Iterator<Item = (Step, &Value)> {
        let named = match self.kind() {
            Kind::Map(..) => Step::Key,
            _ => Step::Attribute,
        };
        let elements = (0..)
            .map(Step::Index)
            .zip(self.elements().into_iter().flatten());
        let fields = self.fields().into_iter().flatten();
        elements.chain(fields.map(move |(name, value)| (named(name.to_string()), value)))
    }

    /// The paths of the unknown parts, in order.
    pub fn unknown_paths(&self) -> Vec<Path> {
        fn collect(value: &Value, path: Path, found: &mut Vec<Path>) {
            if value.is_unknown() {
                return found.push(path);
            }
            for (step, child) in value.steps().filter(|(_, child)| !child.is_wholly_known()) {
                collect(child, path.child(step), found);
            }
        }
        let mut found = Vec::new();
        collect(self, Path::root(), &mut found);
        found
    }

    /// A copy with `new` at `path`. The last step may add a field to an object or map; any other
    /// path that leads nowhere changes nothing.
    #[must_use]
    pub fn with_replaced(&self, path: &Path, new: Value) -> Value {
        self.replace(&path.0, new)
    }

    fn replace(&self, steps: &[Step], new: Value) -> Value {
        let Some((step, rest)) = steps.split_first() else {
            return new;
        };
        let new = match self.child(step) {
            Some(child) => child.replace(rest, new),
            None if rest.is_empty() => new,
            None => return self.clone(),
        };
        let (Step::Attribute(name) | Step::Key(name)) = step else {
            return self.map_children(|at, child| if at == *step { &new } else { child }.clone());
        };
        let fields = self.fields().into_iter().flat_map(Fields::owned);
        let fields = fields.chain([(name.into(), new)]);
        match self.kind() {
            Kind::Map(element, _) => Value::map(element.clone(), fields).with_marks(self.marks()),
            Kind::Object(_) => Value::object(fields).with_marks(self.marks()),
            _ => self.clone(),
        }
    }
}
