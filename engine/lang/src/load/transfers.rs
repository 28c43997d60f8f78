//! `import` and `removed` blocks, which bring objects into a stage and take them out.

use purlin_model::address::AddressPrefix;
use purlin_model::{BlockKind, CallPath};

use super::Loader;
use super::arguments::Arguments;
use crate::config::{
    Flow, Import, Occasion, Place, Provisioner, ROOT, Reads, Removal, Removed, Repetition,
};
use crate::fault::{Collect, Fault, Outcome, Span};
use crate::reference;
use crate::syntax::{Block, Expr, missing_argument};

impl Loader {
    pub(super) fn import(&mut self, block: Block) {
        self.labels(&block, []);
        let mut arguments = Arguments::of(block);
        let header = arguments.header;
        let to = arguments.require("to");
        let repetition =
            (arguments.take("for_each")).map_or(Repetition::Single, Repetition::ForEach);
        let provider = (arguments.take("provider")).and_then(|expr| self.provider_choice(expr));
        let locator = match (arguments.take("id"), arguments.take("identity")) {
            _ if !self.is_root() => Err(Fault::new(
                "invalid_import",
                header,
                "only the root module may have import blocks",
            )),
            (Some(id), None) => Ok((id, false)),
            (None, Some(identity)) => Ok((identity, true)),
            (None, None) => Err(missing_argument("id", header)),
            (Some(_), Some(identity)) => Err(Fault::new(
                "invalid_import",
                identity.span,
                "an import takes id or identity, not both",
            )),
        };
        arguments.finish(&mut self.faults);
        let locator = self.faults.keep(locator.map_err(Into::into));
        if let (Some(to), Some((locator, by_identity))) = (to, locator) {
            self.module.imports.push(Import {
                to,
                locator,
                by_identity,
                repetition,
                provider,
            });
        }
    }

    /// Files each import under its resource, which then waits for what the import reads.
    pub(super) fn connect_imports(&mut self) {
        for at in 0..self.config.root().imports.len() {
            let found = self.target_of(&self.config.root().imports[at]);
            let Some(Some(target)) = self.faults.keep(found) else {
                continue;
            };
            let mut reads = Reads::new(&self.config, ROOT, Flow::Order);
            let import = &self.config.root().imports[at];
            reads.all(
                import
                    .repetition
                    .expr()
                    .into_iter()
                    .chain([&import.locator]),
            );
            reads.all(reference::keys(&import.to));
            let dependencies = reads.dependencies();
            let block = &mut self.config.resources[target];
            block.dependencies.extend(dependencies);
            block.imports.push(at);
        }
    }

    /// The position of an import's resource. Absent if it may be in a file that was not read.
    fn target_of(&self, import: &Import) -> Outcome<Option<usize>> {
        let config = &self.config;
        let any_key = |_: &Expr| Ok(purlin_model::InstanceKey::Index(0));
        let block = reference::computed_address(&import.to, &any_key)?.resource;
        let invalid = |span, message: String| Fault::new("invalid_import", span, message);
        if block.kind != BlockKind::Resource {
            let message = format!("{} cannot be imported", block.kind.with_article());
            return Err(invalid(import.to.span, message).into());
        }
        let Ok(at) = (config.resources).binary_search_by(|known| known.address.cmp(&block)) else {
            if config.root().incomplete || config.unloaded_module().is_some() {
                return Ok(None);
            }
            let fault = invalid(import.to.span, format!("{block} is not declared"));
            return Err(fault.help("Write its resource block first.").into());
        };
        let used = &config.resources[at].provider;
        match &import.provider {
            Some(choice) if config.resolve_provider(ROOT, choice)?.0 != *used => {
                let fault = invalid(choice.span, format!("{block} uses the provider {used}"));
                Err(fault.help("Name the same one, or leave it out.").into())
            }
            _ => Ok(Some(at)),
        }
    }

    pub(super) fn removed(&mut self, block: Block) {
        self.labels(&block, []);
        let mut arguments = Arguments::of(block);
        arguments.refuse(&["connection"]);
        let provisioners = self.provisioners(&mut arguments);
        let mut destroys = None;
        for block in arguments.unlabelled_blocks("lifecycle") {
            let mut settings = Arguments::of(block);
            destroys = settings.flag("destroy").into_iter().chain(destroys).min();
            settings.finish(&mut self.faults);
        }
        if destroys.is_none() {
            let message =
                "this removed block does not say what becomes of the objects, so they are kept";
            let fault = Fault::new("missing_lifecycle", arguments.header, message);
            let help = "Add lifecycle { destroy = false } to keep them, or true to delete them.";
            self.faults.push(fault.help(help).warning());
        }
        if let Some(from) = arguments.require("from")
            && let Some(removed) = self.faults.keep(subject(&from))
        {
            let removal = Removal {
                from: removed,
                span: from.span,
                destroys: destroys.unwrap_or(false),
                provisioners,
            };
            self.faults.extend(misplaced_provisioners(&removal));
            self.module.removals.push(removal);
        }
        arguments.finish(&mut self.faults);
    }

    pub(super) fn connect_removals(&mut self, node: usize) {
        let config = &self.config;
        let within = |path: &CallPath| {
            let base = config.nodes[node].path.clone();
            path.names()
                .iter()
                .fold(base, |path, name| path.child(name))
        };
        let mut found = Vec::new();
        let mut provisioned = Vec::new();
        for (at, removal) in config.module(node).removals.iter().enumerate() {
            let (removed, declared) = match &removal.from {
                Removed::Module(path) => {
                    let path = within(path);
                    let declared = config.find_node(&path).map(|_| path.to_string());
                    (Removed::Module(path), declared)
                }
                Removed::Resource(block) => {
                    let block = block.in_module(within(&block.module));
                    let declared = config.resource(&block).map(|_| block.to_string());
                    if !removal.provisioners.is_empty() {
                        provisioned.push((block.clone(), Place { node, at }));
                    }
                    (Removed::Resource(block), declared)
                }
            };
            self.faults.extend(declared.map(|name| {
                invalid_removal(removal.span, format!("{name} is still declared"))
                    .help("Delete its block, or this one.")
            }));
            found.push((removed, removal.destroys));
        }
        self.config.provisioned_removals.extend(provisioned);
        for (removed, destroys) in found {
            *self.config.removals.entry(removed).or_insert(destroys) &= destroys;
        }
    }
}

fn invalid_removal(span: Span, message: String) -> Fault {
    Fault::new("invalid_removal", span, message)
}

fn misplaced_provisioners(removal: &Removal) -> impl Iterator<Item = Fault> {
    removal
        .provisioners
        .iter()
        .filter_map(|Provisioner { header, when, .. }| {
            let fault = |message: &str| invalid_removal(*header, message.to_owned());
            Some(match (&removal.from, when) {
                (Removed::Module(_), _) => fault("a removed module cannot have provisioners")
                    .help("Write a removed block for each resource that needs one."),
                (_, Occasion::Create) => fault("a removed block takes only destroy provisioners")
                    .help("Add when = destroy."),
                _ if removal.destroys => return None,
                _ => fault("this provisioner will not run, since the objects are kept")
                    .help("Remove it, or set destroy = true.")
                    .warning(),
            })
        })
}

fn subject(from: &Expr) -> Outcome<Removed> {
    let refuse = |message: &str| Err(invalid_removal(from.span, message.to_owned()).into());
    match reference::prefix(from)? {
        _ if reference::keys(from).next().is_some() => {
            refuse("from must name a whole resource or module, with no keys")
        }
        AddressPrefix::Module(module) => Ok(Removed::Module(module.calls())),
        AddressPrefix::Resource(address) if address.resource.kind == BlockKind::Resource => {
            Ok(Removed::Resource(address.resource))
        }
        AddressPrefix::Resource(_) => refuse("from must be a resource or a module"),
    }
}
