//! `ignore_changes`: who applies it, and how the engine does.

use std::sync::LazyLock;

use purlin_lang::IgnoreChanges;
use purlin_model::row::Generation;
use purlin_model::{Kind, Path, Step, Type, Value};

use crate::blocks::Block;
use crate::wanted::Wanted;

impl<'a> Block<'a> {
    /// The `ignore_changes` that the engine applies: none, if the provider does.
    pub fn ignore_changes(&self) -> &'a IgnoreChanges {
        static NONE: IgnoreChanges = IgnoreChanges::Paths(Vec::new());
        match self.schema.traits.own_ignore_changes {
            true => &NONE,
            false => &self.config.lifecycle.ignore_changes,
        }
    }

    /// Those that the provider applies. The root path stands for `all`.
    pub fn ignored_by_provider(&self) -> &'a [Path] {
        static ALL: LazyLock<Path> = LazyLock::new(Path::root);
        match &self.config.lifecycle.ignore_changes {
            _ if !self.schema.traits.own_ignore_changes => &[],
            IgnoreChanges::All => std::slice::from_ref(&ALL),
            IgnoreChanges::Paths(paths) => paths,
        }
    }
}

impl Wanted {
    /// Applies `ignore_changes`, which concerns only an object that was finished once.
    pub fn ignoring(
        &self,
        ignored: &IgnoreChanges,
        generation: &Generation,
        observed: Option<&Value>,
    ) -> Self {
        let present = observed.unwrap_or(&generation.declared.inputs);
        let inputs = match ignored {
            _ if generation.creation().is_some() => self.inputs.clone(),
            IgnoreChanges::All => present.clone(),
            IgnoreChanges::Paths(paths) => (paths.iter())
                .fold(self.inputs.clone(), |inputs, path| {
                    keep(&inputs, present, path)
                }),
        };
        Self {
            inputs,
            bindings: self.bindings.clone(),
        }
    }
}

/// `inputs`, with what `present` has at `path`. A path that either side lacks changes nothing,
/// except that a map's key comes or goes to match.
pub(crate) fn keep(inputs: &Value, present: &Value, path: &Path) -> Value {
    let is_present = present.at(path).is_some();
    if is_present && inputs.at(path).is_some() {
        return transplant(inputs, present, path);
    }
    let above = path.steps().split_last().map(|(_, above)| above);
    let parent = Path::from_iter(above.into_iter().flatten().cloned());
    let (Some(container), Some(_)) = (inputs.at(&parent), present.at(&parent)) else {
        return inputs.clone();
    };
    match container.kind() {
        Kind::Map(..) => transplant(inputs, present, path),
        Kind::Null(Type::Map(element)) if is_present => {
            let empty = Value::empty_map(Type::clone(element)).with_marks(container.marks());
            transplant(&inputs.with_replaced(&parent, empty), present, path)
        }
        _ => inputs.clone(),
    }
}

/// As [`keep`], where an object's attribute comes or goes too, as that of a dynamic value may.
pub(crate) fn transplant(inputs: &Value, present: &Value, path: &Path) -> Value {
    let kept = present.at(path).cloned();
    if let (Some(kept), Some(_)) = (&kept, inputs.at(path)) {
        return inputs.with_replaced(path, kept.clone());
    }
    let Some((Step::Key(key) | Step::Attribute(key), parent)) = path.steps().split_last() else {
        return inputs.clone();
    };
    let parent = Path::from_iter(parent.iter().cloned());
    let Some((container, fields)) = inputs.at(&parent).and_then(|c| Some((c, c.fields()?))) else {
        return inputs.clone();
    };
    let others = fields.owned().filter(|(name, _)| name != key);
    let fields = others.chain(kept.map(|value| (key.into(), value)));
    let rebuilt = match container.kind() {
        Kind::Map(element, _) => Value::map(element.clone(), fields),
        _ => Value::object(fields),
    };
    inputs.with_replaced(&parent, rebuilt.with_marks(container.marks()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn name(text: &str) -> Step {
        Step::Attribute(text.to_owned())
    }

    #[test]
    fn an_object_never_loses_an_attribute() {
        let port = || Value::object([("service", "http".into())]);
        let ports =
            |count| Value::object([("ports", Value::list(port().ty(), vec![port(); count]))]);
        let path = Path::from_iter([name("ports"), Step::Index(1), name("service")]);
        assert_eq!(keep(&ports(2), &ports(1), &path), ports(2));

        let inner = Value::object([("b", "1".into()), ("c", "2".into())]);
        let [unset, set] = [Value::null(inner.ty()), inner].map(|a| Value::object([("a", a)]));
        let path = Path::from_iter([name("a"), name("b")]);
        assert_eq!(keep(&set, &unset, &path), set);
    }

    #[test]
    fn a_key_comes_and_goes_even_where_one_side_has_no_map() {
        let tags = |keys: &[&str]| {
            let entries = keys.iter().map(|&key| (key.to_owned(), "x".into()));
            Value::object([("tags", Value::map(Type::String, entries))])
        };
        let unset = Value::object([("tags", Value::null(Type::map(Type::String)))]);
        let path = Path::from_iter([name("tags"), Step::Key("cost".to_owned())]);
        assert_eq!(keep(&unset, &tags(&["cost", "b"]), &path), tags(&["cost"]));
        assert_eq!(keep(&tags(&["cost", "b"]), &unset, &path), tags(&["b"]));
        assert_eq!(keep(&unset, &tags(&["b"]), &path), unset);
    }
}
