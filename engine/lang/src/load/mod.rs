//! Reads a folder into a [`Config`], going on past each fault so that all are reported at once.

mod actions;
mod arguments;
mod blocks;
mod call;
mod flows;
mod link;
mod manifest;
mod mocks;
mod policy;
mod providers;
mod purlin_block;
mod resource;
mod rules;
mod settings;
mod test_file;
mod test_run;
mod transfers;
mod tree;
mod variable;
mod version;

use std::collections::{BTreeMap, HashMap};

use purlin_model::{Diagnostics, ResourceAddress, Value};

pub(crate) use link::{check_expression, repeated_keys};
pub use manifest::{MODULE_MANIFEST, normalize_module_source, registry_address};
pub use policy::{is_policy_file, load_policies};
pub use purlin_block::{load_purlin_block, may_hold_purlin_block};
pub use test_file::{DEFAULT_TEST_FOLDER, find_tests};
pub use test_run::load_test;
pub(crate) use tree::join;
pub use version::VersionConstraints;

pub use self::version::language_version;
use crate::config::{Binding, Config, Module};
use crate::fault::{Collect, Fault, Faults, Span};
use crate::files::{self, Files};
use crate::sources::unreadable;
use crate::syntax::{self, Block, Expr, Name};

const BLOCKS: &[&str] = &[
    "action",
    "binding",
    "check",
    "data",
    "ephemeral",
    "import",
    "locals",
    "mock_provider",
    "module",
    "moved",
    "output",
    "policy",
    "provider",
    "purlin",
    "removed",
    "resource",
    "task",
    "terraform",
    "variable",
];
/// The blocks whose arguments a provider defines.
pub(crate) const SCHEMA_BLOCKS: &[&str] = &[
    "action",
    "data",
    "ephemeral",
    "provider",
    "resource",
    "task",
];
const UNSUPPORTED_BLOCKS: [&str; 1] = ["language"];

/// Loads the stack's folder and its modules. With errors, the result holds whatever could be read: it is fit for
/// finding more errors, and never for planning.
pub fn load(files: &dyn Files) -> (Config, Diagnostics) {
    load_tree(files, None)
}

/// As [`load`], for a configuration that [awaits variables](Config::awaits_variables). A module
/// whose source needs one that is unknown is left out, with a warning.
pub fn load_with_variables(
    files: &dyn Files,
    variables: &BTreeMap<String, Value>,
) -> (Config, Diagnostics) {
    load_tree(files, Some(variables))
}

fn load_tree(
    files: &dyn Files,
    variables: Option<&BTreeMap<String, Value>>,
) -> (Config, Diagnostics) {
    let mut loader = Loader::default();
    loader.tree(files, variables);
    loader.connect();
    loader.finish(files)
}

/// The module to start from: the stack's folder, unless a test names another.
struct Root {
    folder: String,
    /// Where the test names it.
    source: Option<Span>,
    /// Starts the key of each call in it.
    key_prefix: String,
}

impl Default for Root {
    fn default() -> Self {
        Self {
            folder: ".".to_owned(),
            source: None,
            key_prefix: String::new(),
        }
    }
}

#[derive(Default)]
struct Loader {
    config: Config,
    faults: Faults,
    root: Root,
    changes: test_run::Changes,
    /// The one being read. The fields below are about it too.
    module: Module,
    /// Where each name was first declared, by the words that a message would use for it.
    declared: HashMap<String, Span>,
    /// The kinds of unsupported block that were seen. References to them are the same fault.
    refused: Vec<&'static str>,
    bindings: Vec<(ResourceAddress, Binding)>,
}

impl Loader {
    fn finish(mut self, files: &dyn Files) -> (Config, Diagnostics) {
        self.config.infer_sources(|name| files.is_native(name));
        // Once the state is imported, the block is only the way back.
        if self.config.backend.is_some() && files.read(purlin_model::imported_stages::FILE).is_ok()
        {
            self.faults.retain(|fault| fault.code != "backend_ignored");
        }
        (self.faults).sort_by_key(|fault| fault.span.map(|span| (span.file, span.start)));
        self.config.faults = self.faults.clone();
        let diagnostics = self.config.sources.diagnose(self.faults);
        (self.config, diagnostics)
    }

    /// Reads one folder, and gives its position among the modules. `call` is the source that
    /// first led to it.
    fn read_module(&mut self, files: &dyn Files, folder: &str, call: Option<Span>) -> usize {
        self.module.folder = folder.to_owned();
        self.folder(files, folder, call);
        self.replace_providers();
        self.link();
        self.declared.clear();
        self.refused.clear();
        self.config.modules.push(std::mem::take(&mut self.module));
        self.config.modules.len() - 1
    }

    fn is_root(&self) -> bool {
        self.config.modules.is_empty()
    }

    fn folder(&mut self, files: &dyn Files, folder: &str, call: Option<Span>) {
        let names = match files::visible(files, folder) {
            Ok(names) => names,
            Err(error) if call.is_none() => return self.skip(unreadable(".", &error).into()),
            Err(error) => return self.skip(tree::not_found(folder, call, &error).into()),
        };
        let read = crate::folder::read(&mut self.config.sources, files, folder, &names);
        let found = names
            .iter()
            .any(|name| crate::folder::is_configuration(name));
        self.module.bytes += read.bytes;
        self.module.incomplete |= read.incomplete;
        self.faults.extend(read.faults);
        read.blocks.into_iter().for_each(|block| self.block(block));
        if !found && call.is_some() {
            self.skip(tree::not_found(folder, call, &"it has no configuration files").into());
        } else if !found {
            let fault = Fault::new(
                "no_configuration",
                None,
                "this folder has no configuration files",
            );
            self.faults.push(fault.help(
                "Run Purlin in the stack's folder, which holds *.tf, *.tofu or *.purlin.hcl files.",
            ));
        }
    }

    /// Reports a fault that leaves some declarations unread.
    fn skip(&mut self, faults: Faults) {
        self.module.incomplete = true;
        self.faults.extend(faults);
    }

    fn block(&mut self, block: Block) {
        self.config.has_blocks = true;
        // Until the block is known to be sound, nothing says which of its values are a provider's.
        let is_providers = SCHEMA_BLOCKS.contains(&block.kind.text.as_str());
        let values = Vec::from_iter(block.body.values().filter(|_| is_providers));
        let known = self.module.resources.len() + self.module.providers.len();
        self.declaration(block);
        if self.module.resources.len() + self.module.providers.len() == known {
            values
                .into_iter()
                .for_each(|span| self.config.sources.doubt(span));
        }
    }

    fn declaration(&mut self, block: Block) {
        let kind = block.kind.text.as_str();
        match kind {
            "resource" | "data" | "ephemeral" | "task" => self.resource(block),
            "action" => self.action(block),
            "mock_provider" => self.sandbox_mock(block),
            "variable" => self.variable(block),
            "locals" => self.locals(block),
            "output" => self.output(block),
            "provider" => self.provider(block),
            "binding" => self.binding(block),
            "module" => self.call(block),
            "check" => self.check(block),
            "import" => self.import(block),
            "removed" => self.removed(block),
            "moved" => self.moved(block),
            "policy" => self.stack_policy(block),
            "terraform" => self.terraform(block),
            "purlin" => self.purlin(block),
            _ => match UNSUPPORTED_BLOCKS
                .into_iter()
                .find(|unsupported| *unsupported == kind)
            {
                Some(kind) => {
                    self.refused.push(kind);
                    let fault = Fault::unsupported(block.header(), format!("`{kind}` blocks"));
                    self.faults.push(
                        fault.help("docs/reference/differences.md lists what is not supported."),
                    );
                }
                None => {
                    let fault = Fault::new(
                        "unknown_block",
                        block.kind.span,
                        format!("there is no block type {kind:?}"),
                    );
                    self.skip(fault.suggest(kind, block_kinds()).into());
                }
            },
        }
    }

    /// The block's labels, if they are identifiers and there is one for each of `roles`.
    fn labels<const N: usize>(&mut self, block: &Block, roles: [&str; N]) -> Option<[Name; N]> {
        let labels = self.free_labels(block, roles)?;
        let Some(bad) = labels
            .iter()
            .find(|label| !syntax::is_identifier(&label.text))
        else {
            return Some(labels);
        };
        let fault = Fault::new(
            "invalid_name",
            bad.span,
            format!("{:?} is not a valid name", bad.text),
        );
        self.skip(
            fault
                .help("Start with a letter or `_`, and go on with letters, digits, `_` and `-`.")
                .into(),
        );
        None
    }

    fn free_labels<const N: usize>(
        &mut self,
        block: &Block,
        roles: [&str; N],
    ) -> Option<[Name; N]> {
        let labels = block.labels(roles).map_err(|faults| self.skip(faults));
        labels.ok().cloned()
    }

    /// Records a name, and says whether it is new.
    fn declare(&mut self, what: String, span: Span) -> bool {
        let Some(first) = self.declared.get(&what) else {
            return self.declared.insert(what, span).is_none();
        };
        let message = format!(
            "{what} is declared twice: here, and at {}",
            self.config.sources.place(*first)
        );
        self.faults.push(
            Fault::new("duplicate_declaration", span, message)
                .help("Rename or remove one of them."),
        );
        false
    }

    /// Reads `"a.b"` as `a.b`, with a warning, where old configurations quote a reference.
    fn unquoted(&mut self, expr: Expr) -> Expr {
        let text = expr.as_literal().and_then(Value::as_str);
        let Some(reference) = text.and_then(|text| syntax::quoted_traversal(text, expr.span))
        else {
            return expr;
        };
        let fault = Fault::new("deprecated", expr.span, "quoted references are deprecated");
        self.faults.push(fault.help("Remove the quotes.").warning());
        reference
    }

    fn depends_on(&mut self, list: Option<Expr>) -> Vec<Expr> {
        let items = list.and_then(|list| self.faults.keep(arguments::items(list, "references")));
        let (references, others): (_, Vec<_>) = items
            .into_iter()
            .flatten()
            .map(|item| self.unquoted(item))
            .partition(|item| item.as_traversal().is_some());
        self.faults.extend(others.iter().map(|item| {
            Fault::new(
                "invalid_reference",
                item.span,
                "depends_on takes only references",
            )
            .help("Write TYPE.NAME, without quotes.")
        }));
        references
    }
}

pub(crate) fn block_kinds() -> impl Iterator<Item = &'static str> {
    BLOCKS.iter().copied().chain(UNSUPPORTED_BLOCKS)
}
