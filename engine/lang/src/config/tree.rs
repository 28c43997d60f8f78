//! The tree of module calls.

use purlin_model::{CallPath, SourceSpan};

use super::{Call, Config, Keying, Module, Resource};

pub(crate) const ROOT: usize = 0;

/// The root, or one `module` block as one chain of calls reaches it.
pub(crate) struct Node {
    pub path: CallPath,
    /// Its position in `Config::modules`.
    pub module: usize,
    /// The `module` block that calls it.
    pub caller: Option<Place>,
    /// For each of its own calls. Absent where the module could not be loaded.
    pub children: Vec<Option<usize>>,
    /// Where its blocks start in `Config::resources`.
    pub first_block: usize,
    /// Where its vertices start in the flows.
    pub first_vertex: usize,
}

/// A declaration: a node, and a position among the declarations of that kind in its module.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Place {
    pub node: usize,
    pub at: usize,
}

/// A `module` block as one chain of calls reaches it, for whoever installs modules.
#[derive(Clone, Debug, PartialEq)]
pub struct ModuleCall {
    /// The names of the calls joined by dots, as in `.terraform/modules/modules.json`.
    pub key: String,
    /// As the block gives it.
    pub source: String,
    /// The version constraint.
    pub version: Option<String>,
    /// Relative to the stack's folder. Absent while the module is not installed.
    pub folder: Option<String>,
    pub span: SourceSpan,
}

impl ModuleCall {
    /// Whether the source is a folder beside its caller, which needs no installing.
    pub fn is_local(&self) -> bool {
        ["./", "../", ".\\", "..\\"]
            .iter()
            .any(|start| self.source.starts_with(start))
    }
}

impl Config {
    /// The calls whose source is known, callers first. Those in a module that is not installed
    /// appear once it is.
    pub fn module_calls(&self) -> &[ModuleCall] {
        &self.calls
    }

    /// Whether a module was left out because its source needs the values of variables, which
    /// [`load_with_variables`](crate::load_with_variables) takes.
    pub fn awaits_variables(&self) -> bool {
        self.awaits_variables
    }

    /// A module whose blocks may be missing from [`Self::resources`]. While there is one, a row
    /// without a block need not be an orphan.
    pub fn unloaded_module(&self) -> Option<CallPath> {
        self.nodes.iter().find_map(|node| {
            let module = &self.modules[node.module];
            let absent = node.children.iter().position(Option::is_none);
            match absent {
                Some(at) => Some(node.path.child(&module.calls[at].name)),
                None => (module.incomplete && node.caller.is_some()).then(|| node.path.clone()),
            }
        })
    }

    /// How the instances of a call are told apart, if there is such a call.
    pub fn call_keying(&self, path: &CallPath) -> Option<Keying> {
        let caller = self.nodes[self.find_node(path)?].caller?;
        Some(self.call(caller).repetition.keying())
    }

    pub(crate) fn root(&self) -> &Module {
        self.module(ROOT)
    }

    pub(crate) fn module(&self, node: usize) -> &Module {
        &self.modules[self.nodes[node].module]
    }

    pub(crate) fn declaration(&self, place: Place) -> &Resource {
        &self.module(place.node).resources[place.at]
    }

    pub(crate) fn call(&self, place: Place) -> &Call {
        &self.module(place.node).calls[place.at]
    }

    pub(crate) fn child(&self, call: Place) -> Option<usize> {
        self.nodes[call.node].children[call.at]
    }

    pub(crate) fn find_node(&self, path: &CallPath) -> Option<usize> {
        path.names().iter().try_fold(ROOT, |node, name| {
            let at = self.module(node).find_call(name)?;
            self.child(Place { node, at })
        })
    }

    /// The calls that lead to a node, innermost first.
    pub(crate) fn callers(&self, node: usize) -> impl Iterator<Item = Place> {
        std::iter::successors(self.nodes[node].caller, |call| self.nodes[call.node].caller)
    }
}
