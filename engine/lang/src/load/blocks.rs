//! The small blocks: `locals`, `output`, `provider`, `binding` and `moved`.

use purlin_model::{Address, BlockKind, ProviderAddress};

use super::Loader;
use super::arguments::Arguments;
use crate::config::{Binding, Local, Output, ProviderBlock};
use crate::fault::{Collect, Fault, Span};
use crate::reference;
use crate::syntax::{Attribute, Block, is_identifier};

impl Loader {
    pub(super) fn locals(&mut self, block: Block) {
        self.labels(&block, []);
        for nested in &block.body.blocks {
            self.skip(nested.kind.is_an_argument().into());
        }
        for Attribute { name, value } in block.body.attributes {
            if self.declare(format!("local.{}", name.text), name.span) {
                let (reads, shortcut) = Default::default();
                self.config.root.locals.push(Local {
                    name: name.text,
                    span: name.span,
                    value,
                    reads,
                    shortcut,
                    in_cycle: false,
                });
            }
        }
    }

    pub(super) fn output(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        let is_new = self.declare(format!("the output {:?}", name.text), block.header());
        let mut arguments = Arguments::of(block);
        arguments.refuse(&["precondition", "deprecated"]);
        arguments.refuse_ephemeral();
        arguments.text("description");
        let sensitive = arguments.flag("sensitive").unwrap_or(false);
        let depends_on = self.depends_on(arguments.take("depends_on"));
        if let Some(value) = arguments.require("value") {
            if sensitive {
                self.config.sources.hide_literals(&value);
            }
            if is_new {
                self.config.root.outputs.insert(
                    name.text,
                    Output {
                        value,
                        sensitive,
                        depends_on,
                        reads: Default::default(),
                    },
                );
            }
        }
        arguments.finish(&mut self.faults);
    }

    pub(super) fn provider(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        let header = block.header();
        let mut arguments = Arguments::of(block);
        arguments.refuse(&["for_each", "version"]);
        let alias = arguments.parsed("alias", "a name of letters, digits, `_` and `-`", |alias| {
            is_identifier(alias).then(|| alias.into())
        });
        let address = ProviderAddress {
            name: name.text.into(),
            alias: alias.map(|(alias, _)| alias),
        };
        let is_faulty = !arguments.faults.is_empty();
        let body = arguments.rest(&mut self.faults);
        if is_faulty {
            self.config.root.incomplete = true;
        } else if self.declare(format!("the provider {address}"), header) {
            self.config.root.providers.push(ProviderBlock {
                address,
                dependencies: Default::default(),
                header,
                body,
            });
        }
    }

    pub(super) fn binding(&mut self, block: Block) {
        let Some([sid]) = self.free_labels(&block, ["SID"]) else {
            return;
        };
        let mut arguments = Arguments::of(block);
        let target = self.address(&mut arguments, "target");
        if let (Some((address, target)), Some(data)) = (target, arguments.require("data")) {
            let binding = Binding {
                sid: sid.text,
                key: address.key,
                target,
                data,
                order: self.bindings.len(),
            };
            self.bindings.push((address.resource, binding));
        }
        arguments.finish(&mut self.faults);
    }

    pub(super) fn moved(&mut self, block: Block) {
        self.labels(&block, []);
        let mut arguments = Arguments::of(block);
        if let [Some((from, _)), Some((to, _))] =
            ["from", "to"].map(|name| self.address(&mut arguments, name))
        {
            self.moves.push((from, to, arguments.header));
        }
        arguments.finish(&mut self.faults);
    }

    /// A required argument that names a resource or one of its instances.
    fn address(
        &mut self,
        arguments: &mut Arguments,
        name: &'static str,
    ) -> Option<(Address, Span)> {
        let expr = arguments.require(name)?;
        let address = self.faults.keep(reference::address(&expr))?;
        if address.resource.kind != BlockKind::Resource {
            let message = format!(
                "{name} must be a resource, not a {}",
                address.resource.kind.noun()
            );
            self.faults
                .push(Fault::new("invalid_address", expr.span, message));
            return None;
        }
        Some((address, expr.span))
    }
}
