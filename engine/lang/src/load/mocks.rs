//! A test file's `provider`, `mock_provider` and `override_*` blocks, and a stack's `mock_provider`.

use std::collections::BTreeMap;

use purlin_model::address::AddressPrefix;
use purlin_model::{BlockKind, CallPath, ProviderAddress, ResourceAddress, Value};

use super::Loader;
use super::arguments::Arguments;
use crate::config::{Provider, SandboxMock};
use crate::fault::{Collect, Fault, Span};
use crate::syntax::{Block, Body};
use crate::{eval, reference};

/// What a `mock_provider` gives the blocks that use it.
pub(super) struct Mock {
    pub defaults: BTreeMap<(BlockKind, String), Value>,
    pub overrides: Overrides,
}

/// For each target, an object of values and where the target is written.
#[derive(Default)]
pub(super) struct Overrides {
    pub blocks: BTreeMap<ResourceAddress, (Value, Span)>,
    pub modules: BTreeMap<CallPath, (Value, Span)>,
}

impl Loader {
    pub(super) fn test_providers(&mut self, file: &mut Arguments) -> Vec<(Provider, Option<Mock>)> {
        let mut found = Vec::new();
        for block in file.blocks("provider") {
            // Nothing says yet which of these values are secrets.
            (block.body.values()).for_each(|span| self.config.sources.hide(span));
            self.provider(block);
            found.extend(self.module.providers.pop().map(|block| (block, None)));
        }
        for block in file.blocks("mock_provider") {
            let (kind, labels) = (block.kind.clone(), block.labels.clone());
            let mut arguments = Arguments::of(block);
            let attributes = ["alias", "for_each"].map(|name| arguments.take_whole(name));
            let body = Body {
                attributes: attributes.into_iter().flatten().collect(),
                ..Body::default()
            };
            self.provider(Block { kind, labels, body });
            let of_file = std::mem::take(&mut self.declared);
            let mock = self.mock(arguments);
            self.declared = of_file;
            found.extend(self.module.providers.pop().map(|block| (block, Some(mock))));
        }
        found
    }

    /// A `mock_provider` block of the configuration itself, which only a sandbox heeds.
    pub(super) fn sandbox_mock(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        let mut arguments = Arguments::of(block);
        if !self.is_root() {
            let fault = Fault::unsupported(arguments.header, "`mock_provider` in a called module");
            return self
                .faults
                .push(fault.help("Move it to the stack's own folder."));
        }
        let alias = arguments.text("alias").map(|(alias, _)| alias);
        let (provider, header) = (
            ProviderAddress::new(&name.text, alias.as_deref()),
            arguments.header,
        );
        self.declare(format!("the mock of {provider}"), header);
        let of_module = std::mem::take(&mut self.declared);
        let Mock {
            defaults,
            overrides,
        } = self.mock(arguments);
        self.declared = of_module;
        let overrides = overrides
            .blocks
            .into_iter()
            .map(|(block, (values, _))| (block, values));
        self.config.sandbox_mocks.push(SandboxMock {
            provider,
            header,
            defaults,
            overrides: overrides.collect(),
        });
    }

    fn mock(&mut self, mut arguments: Arguments) -> Mock {
        arguments.refuse(&["source", "override_during"]);
        let mut defaults = BTreeMap::new();
        for (word, kind) in [
            ("mock_resource", BlockKind::Resource),
            ("mock_data", BlockKind::Data),
            ("mock_action", BlockKind::Action),
        ] {
            for block in arguments.blocks(word) {
                let Some([name]) = self.labels(&block, ["TYPE"]) else {
                    continue;
                };
                self.declare(format!("{word} {:?}", name.text), block.header());
                let mut inner = Arguments::of(block);
                defaults.insert((kind, name.text), self.mock_object(&mut inner, "defaults"));
                inner.finish(&mut self.faults);
            }
        }
        let overrides = self.overrides(&mut arguments, false);
        arguments.finish(&mut self.faults);
        Mock {
            defaults,
            overrides,
        }
    }

    pub(super) fn overrides(&mut self, arguments: &mut Arguments, of_modules: bool) -> Overrides {
        let kinds = [
            ("override_resource", "values", Some(BlockKind::Resource)),
            ("override_data", "values", Some(BlockKind::Data)),
            ("override_module", "outputs", None),
        ];
        let mut found = Overrides::default();
        for (word, argument, kind) in kinds.into_iter().filter(|k| of_modules || k.2.is_some()) {
            for block in arguments.unlabelled_blocks(word) {
                let mut inner = Arguments::of(block);
                let values = self.mock_object(&mut inner, argument);
                let target = inner.require("target");
                inner.finish(&mut self.faults);
                let read = |expr| Some((self.faults.keep(reference::prefix(expr))?, expr.span));
                let Some((target, span)) = target.as_ref().and_then(read) else {
                    continue;
                };
                self.declare(format!("the override of {target}"), span);
                match (target, kind) {
                    (AddressPrefix::Resource(at), Some(kind))
                        if overridden_as(at.resource.kind) == kind
                            && at == at.resource.instance(None) =>
                    {
                        found.blocks.insert(at.resource, (values, span));
                    }
                    (AddressPrefix::Module(at), None) if at == at.calls().without_keys() => {
                        found.modules.insert(at.calls(), (values, span));
                    }
                    _ => {
                        let noun = match kind {
                            Some(BlockKind::Resource) => "resource or task",
                            kind => kind.map_or("module", BlockKind::noun),
                        };
                        let message = format!("the target of {word} must be a whole {noun}");
                        let fault = Fault::new("invalid_address", span, message);
                        self.faults.push(fault.help("Name one, without any key."));
                    }
                }
            }
        }
        found
    }

    /// The values are never quoted, since they may stand for sensitive attributes.
    fn mock_object(&mut self, arguments: &mut Arguments, name: &'static str) -> Value {
        let Some(expr) = arguments.take(name) else {
            return Value::empty_object();
        };
        self.config.sources.hide_literals(&expr);
        let value = eval::constant(&expr, true).and_then(|value| match value.fields() {
            Some(_) => Ok(value),
            None => {
                let message = format!("{name} must be an object");
                Err(Fault::new("invalid_value", expr.span, message).into())
            }
        });
        self.faults.keep(value).unwrap_or_else(Value::empty_object)
    }
}

/// `override_resource` takes a task too.
fn overridden_as(kind: BlockKind) -> BlockKind {
    match kind {
        BlockKind::Task => BlockKind::Resource,
        other => other,
    }
}
