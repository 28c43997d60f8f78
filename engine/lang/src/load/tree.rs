//! Follows `module` blocks from the root, reading each folder once.

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;

use purlin_model::{CallPath, Type, Value};

use super::manifest::{Manifest, may_hold_credentials, registry_address};
use super::settings::A_CONSTRAINT;
use super::{Loader, VersionConstraints};
use crate::config::{Config, ModuleCall, Node, Place};
use crate::eval::require;
use crate::fault::{Collect, Fault, Outcome, Span};
use crate::limits::{MAX_CALLED_BYTES, MAX_MODULE_CALLS, MAX_MODULE_DEPTH};
use crate::syntax::{Expr, missing_argument};
use crate::{Evaluation, Files};

struct Walk<'a> {
    files: &'a dyn Files,
    /// The root module's, if they have been resolved.
    variables: Option<&'a BTreeMap<String, Value>>,
    manifest: OnceCell<Manifest>,
    /// The position of each module that has been read, by its folder.
    read: HashMap<String, usize>,
    /// For each node, what tells its module from others: a folder, or a source and version.
    origins: Vec<(String, Option<String>)>,
    called_bytes: usize,
}

impl Loader {
    pub(super) fn tree(&mut self, files: &dyn Files, variables: Option<&BTreeMap<String, Value>>) {
        let folder = self.root.folder.clone();
        let root = self.read_module(files, &folder, self.root.source);
        self.add_node(CallPath::root(), root, None);
        let mut walk = Walk {
            files,
            variables,
            manifest: OnceCell::new(),
            read: [(folder.clone(), root)].into(),
            origins: vec![(folder, None)],
            called_bytes: 0,
        };
        let (mut node, mut calls) = (0, 0);
        while node < self.config.nodes.len() {
            for at in 0..self.config.module(node).calls.len() {
                let place = Place { node, at };
                calls += 1;
                if calls > MAX_MODULE_CALLS || walk.called_bytes > MAX_CALLED_BYTES {
                    return self.give_up(place);
                }
                let followed = self.follow(&mut walk, place);
                self.faults.keep(followed);
            }
            node += 1;
        }
    }

    /// Keeps the root alone, so that no more time goes on a tree that cannot be used.
    fn give_up(&mut self, place: Place) {
        let message =
            "there are more than 100,000 module calls, or they add up to more than 256 MiB of text";
        let fault = Fault::new("too_many_modules", self.config.call(place).header, message);
        self.faults
            .push(fault.help("Use count or for_each on one call, or split the stack."));
        self.config.calls.clear();
        self.config.nodes.truncate(1);
        self.config.nodes[0].children.fill(None);
    }

    pub(super) fn add_node(&mut self, path: CallPath, module: usize, caller: Option<Place>) {
        let nodes = &mut self.config.nodes;
        if let Some(Place { node, at }) = caller {
            nodes[node].children[at] = Some(nodes.len());
        }
        nodes.push(Node {
            path,
            module,
            caller,
            children: vec![None; self.config.modules[module].calls.len()],
            first_block: 0,
            first_vertex: 0,
        });
    }

    fn follow(&mut self, walk: &mut Walk, place: Place) -> Outcome<()> {
        let path = (self.config.nodes[place.node].path).child(&self.config.call(place).name);
        let Some((mut call, span)) = self.describe(walk, place, &path)? else {
            return Ok(());
        };
        let (folder, origin) = if call.is_local() {
            let folder = join(
                &self.config.module(place.node).folder,
                &call.source.replace('\\', "/"),
            );
            (Ok(folder.clone()), (folder, None))
        } else {
            let manifest = walk.manifest.get_or_init(|| Manifest::read(walk.files));
            let folder = manifest.folder(&call).map(|folder| join(".", folder));
            (folder, (call.source.clone(), call.version.clone()))
        };
        let mut around = self
            .config
            .callers(place.node)
            .map(|call| call.node)
            .chain([place.node]);
        if around.any(|node| walk.origins[node] == origin) {
            let fault = Fault::new("module_cycle", span, format!("{path} includes itself"));
            return Err(fault.help("Remove the call, or correct its source.").into());
        } else if path.names().len() > MAX_MODULE_DEPTH {
            let message = format!("modules nest more than {MAX_MODULE_DEPTH} levels deep here");
            let fault = Fault::new("nesting_too_deep", span, message);
            return Err(fault.help("Call the module from higher up.").into());
        }
        drop(around);
        let folder = folder.and_then(|folder| {
            let is_there = call.is_local() || walk.files.list(&folder).is_ok();
            is_there
                .then_some(folder)
                .ok_or("its folder is gone".to_owned())
        });
        call.folder = folder.clone().ok();
        self.config.calls.push(call);
        let folder = folder.map_err(|why| not_installed(&path, span, &why))?;
        let read = |folder: &String| self.read_module(walk.files, folder, Some(span));
        let module = *walk.read.entry(folder).or_insert_with_key(read);
        walk.called_bytes += self.config.modules[module].bytes;
        walk.origins.push(origin);
        let in_use = self.stand_in(&path, module).unwrap_or(module);
        self.add_node(path, in_use, Some(place));
        self.check_arguments(place, module);
        Ok(())
    }

    /// The call's source and version if they are known, and where the source is written.
    fn describe(
        &mut self,
        walk: &Walk,
        place: Place,
        path: &CallPath,
    ) -> Outcome<Option<(ModuleCall, Span)>> {
        let config = &self.config;
        let block = config.call(place);
        let Some(written) = &block.source else {
            return Ok(None);
        };
        let Span { file, start, end } = written.span;
        if may_hold_credentials(&config.sources.text(file)[start as usize..end as usize]) {
            config.sources.hide_literals(written);
        }
        let text = |expr, role| walk.text(config, place.node, expr, role);
        let version = block
            .version
            .as_ref()
            .map(|expr| text(expr, "version"))
            .transpose()?;
        let (Some(source), None | Some(Some(_))) = (text(written, "source")?, &version) else {
            if walk.variables.is_some() {
                let message = format!(
                    "{path} is not checked, since its source or version needs a variable that has no value"
                );
                self.faults
                    .push(Fault::new("module_not_checked", written.span, message).warning());
            }
            self.config.awaits_variables = true;
            return Ok(None);
        };
        let source = require(&source, &Type::String, written.span, "source")?;
        let call = ModuleCall {
            key: self.root.key_prefix.clone() + &path.names().join("."),
            source: source.as_str().unwrap_or_default().to_owned(),
            version: version
                .flatten()
                .and_then(|text| Some(text.as_str()?.to_owned())),
            folder: None,
            span: config.sources.locate(written.span),
        };
        let invalid = |message: String| {
            Err(Fault::new(
                "invalid_value",
                block.version.as_ref().map(|e| e.span),
                message,
            )
            .into())
        };
        match call.version.as_deref().map(VersionConstraints::parse) {
            Some(None) => invalid(format!("version must be {A_CONSTRAINT}")),
            Some(_) if registry_address(&call.source).is_none() => {
                invalid("only a module from a registry can have a version".to_owned())
            }
            _ => Ok(Some((call, written.span))),
        }
    }

    fn check_arguments(&mut self, place: Place, module: usize) {
        let (call, module) = (self.config.call(place), &self.config.modules[module]);
        for (name, argument) in &call.arguments {
            let secret = match module.variables.get(name) {
                Some(variable) => {
                    let warn = |advice| {
                        Fault::deprecated(argument.name.span, &format!("var.{name}"), advice)
                    };
                    self.faults
                        .extend(variable.deprecation.as_deref().map(warn));
                    variable.sensitive
                }
                None => {
                    let known = module.variables.keys().map(String::as_str);
                    let unknown = argument.name.unknown_argument(known);
                    self.faults.extend((!module.incomplete).then_some(unknown));
                    module.variables.values().any(|variable| variable.sensitive)
                }
            };
            if secret {
                self.config.sources.hide_literals(&argument.value);
            }
        }
        let read = self.config.module(place.node).outputs_read.get(&place.at);
        self.faults
            .extend(read.into_iter().flatten().filter_map(|(name, span)| {
                let advice = module.outputs.get(name)?.deprecation.as_ref()?;
                Some(Fault::deprecated(
                    *span,
                    &format!("the output {name:?}"),
                    advice,
                ))
            }));
        let unset = (module.variables.iter()).filter(|(name, variable)| {
            variable.default.is_none() && !call.arguments.contains_key(*name)
        });
        self.faults
            .extend(unset.map(|(name, _)| missing_argument(name, call.header)));
    }
}

impl Walk<'_> {
    /// A string or null that must be known before anything is planned. Absent while it may be
    /// waiting for a variable of the root module.
    fn text(
        &self,
        config: &Config,
        node: usize,
        expr: &Expr,
        role: &str,
    ) -> Outcome<Option<Value>> {
        let none = BTreeMap::new();
        let variables = self.variables.unwrap_or(&none);
        let value = Evaluation::before_the_run(config, self.files, variables)
            .in_any_instance(node, expr)?;
        let is_set = |name| variables.get(name).is_some_and(Value::is_wholly_known);
        if !value.marks().is_empty() {
            config.sources.hide_literals(expr);
            let message =
                format!("a module's {role} cannot be sensitive, since it is stored and shown");
            Err(Fault::new("invalid_value", expr.span, message).into())
        } else if value.is_null() {
            Ok(Some(value))
        } else if value.is_wholly_known() {
            require(&value, &Type::String, expr.span, role).map(Some)
        } else if config.root().variables.keys().all(is_set) {
            let message = format!("a module's {role} must be known before anything is planned");
            let help =
                "Use only variables and locals that read no resource, instance key or workspace.";
            Err(Fault::new("constant_required", expr.span, message)
                .help(help)
                .into())
        } else {
            Ok(None)
        }
    }
}

pub(super) fn not_installed(module: &dyn Display, source: Span, why: &str) -> Fault {
    let message = format!("{module} is not installed: {why}");
    Fault::new("module_not_installed", source, message)
        .help("Run `purlin init`. The source of a local module starts with ./ or ../.")
}

pub(super) fn not_found(folder: &str, source: Option<Span>, why: &dyn Display) -> Fault {
    let message = format!("there is no module in {folder:?}: {why}");
    Fault::new("module_not_found", source, message)
        .help("Correct the source, which is relative to the folder of this file.")
}

/// A path from `folder`, without needless `.` and `..`.
pub(crate) fn join(folder: &str, path: &str) -> String {
    let whole = match path.starts_with('/') {
        true => path.to_owned(),
        false => format!("{folder}/{path}"),
    };
    let mut parts = Vec::new();
    for part in whole.split('/').filter(|part| !matches!(*part, "" | ".")) {
        if part != ".." || parts.pop_if(|last| *last != "..").is_none() {
            parts.push(part);
        }
    }
    match (whole.starts_with('/'), parts.is_empty()) {
        (true, _) => format!("/{}", parts.join("/")),
        (false, true) => ".".to_owned(),
        (false, false) => parts.join("/"),
    }
}
