//! The small blocks: `locals`, `output`, `provider`, `binding` and `moved`.

use purlin_model::address::AddressPrefix;
use purlin_model::{Address, BlockKind, ProviderAddress};

use super::Loader;
use super::arguments::Arguments;
use crate::config::{Binding, Local, Output, Provider, Repetition};
use crate::fault::{Collect, Fault, Outcome, Span};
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
                self.module.locals.push(Local {
                    name: name.text,
                    span: name.span,
                    value,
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
        let deprecation = arguments.text("deprecated").map(|(text, _)| text);
        let preconditions = self.conditions(&mut arguments, "precondition");
        let ephemeral = arguments.flag("ephemeral").unwrap_or(false);
        if ephemeral && self.is_root() {
            let message = "an output of the root module cannot be ephemeral, since it is stored";
            let fault = Fault::new("ephemeral_value", arguments.header, message);
            self.faults
                .push(fault.help("Remove the output, or its ephemeral = true."));
        }
        let description = arguments.text("description");
        let sensitive = arguments.flag("sensitive").unwrap_or(false);
        let depends_on = self.depends_on(arguments.take("depends_on"));
        if let Some(value) = arguments.require("value") {
            if sensitive {
                self.config.sources.hide_literals(&value);
            }
            if is_new {
                self.module.outputs.insert(
                    name.text,
                    Output {
                        description: description.map(|(text, _)| text).unwrap_or_default(),
                        deprecation,
                        preconditions,
                        value,
                        sensitive,
                        ephemeral,
                        depends_on,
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
        arguments.refuse(&["version"]);
        let alias = arguments.parsed("alias", "a name of letters, digits, `_` and `-`", |alias| {
            is_identifier(alias).then(|| alias.to_owned())
        });
        let address = ProviderAddress::new(&name.text, alias.as_ref().map(|(a, _)| a.as_str()));
        let for_each = arguments.take("for_each");
        if let (Some(for_each), None) = (&for_each, &address.alias) {
            let fault = Fault::new(
                "invalid_for_each",
                for_each.span,
                "a provider with for_each needs an alias",
            );
            arguments
                .faults
                .push(fault.help("Add one, and write provider = NAME.ALIAS[KEY]."));
        }
        let is_faulty = !arguments.faults.is_empty();
        let body = arguments.rest(&mut self.faults);
        self.config.sources.doubt_all(&body);
        if is_faulty {
            self.module.incomplete = true;
        } else if self.declare(format!("the provider {address}"), header) {
            self.module.providers.push(Provider {
                address,
                repetition: for_each.map_or(Repetition::Single, Repetition::ForEach),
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
        let target = self.target(&mut arguments);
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
        let ends = ["from", "to"].map(|name| {
            let expr = arguments.require(name)?;
            let end = self.faults.keep(reference::prefix(&expr))?;
            if let AddressPrefix::Resource(address) = &end {
                self.faults
                    .keep(require_resource(name, address, expr.span))?;
            }
            Some(end)
        });
        if let [Some(from), Some(to)] = ends {
            if std::mem::discriminant(&from) == std::mem::discriminant(&to) {
                self.module.moves.push((from, to, arguments.header));
            } else {
                let message = "from and to must both be resources, or both be modules";
                self.faults
                    .push(Fault::new("invalid_move", arguments.header, message));
            }
        }
        arguments.finish(&mut self.faults);
    }

    fn target(&mut self, arguments: &mut Arguments) -> Option<(Address, Span)> {
        let expr = arguments.require("target")?;
        let address = self.faults.keep(reference::address(&expr))?;
        self.faults
            .keep(require_resource("target", &address, expr.span))?;
        if !address.module().steps().is_empty() {
            let message = "the target must be in the same module as the binding";
            let help = "Move the binding into that module, and pass its data as a variable.";
            self.faults
                .push(Fault::new("invalid_address", expr.span, message).help(help));
            return None;
        }
        Some((address, expr.span))
    }
}

fn require_resource(argument: &str, address: &Address, span: Span) -> Outcome<()> {
    match address.resource.kind {
        BlockKind::Resource => Ok(()),
        other => {
            let message = format!(
                "{argument} must be a resource, not {}",
                other.with_article()
            );
            Err(Fault::new("invalid_address", span, message).into())
        }
    }
}
