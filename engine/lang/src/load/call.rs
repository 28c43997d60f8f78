//! `module` blocks, and the names of providers.

use std::collections::BTreeMap;

use purlin_model::ProviderAddress;

use super::Loader;
use super::arguments::Arguments;
use crate::config::{Call, ProviderChoice};
use crate::fault::{Fault, Span};
use crate::syntax::{self, Access, Block, Expr, ExprKind};

impl Loader {
    pub(super) fn call(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        let what = format!("module.{}", name.text);
        if !self.declare(what.clone(), block.header()) {
            return;
        }
        let mut arguments = Arguments::of(block);
        let mut enabled = None;
        for block in arguments.unlabelled_blocks("lifecycle") {
            self.declare(format!("the lifecycle of {what}"), block.header());
            let mut settings = Arguments::of(block);
            enabled = settings.take("enabled");
            settings.finish(&mut self.faults);
        }
        let mut call = Call {
            name: name.text.into(),
            header: arguments.header,
            source: arguments.take("source"),
            version: arguments.take("version"),
            repetition: self.repetition(&mut arguments, enabled),
            depends_on: self.depends_on(arguments.take("depends_on")),
            providers: self.passed_providers(arguments.take("providers")),
            arguments: BTreeMap::new(),
        };
        if call.source.is_none() {
            self.faults
                .push(syntax::missing_argument("source", call.header));
        }
        let body = arguments.rest(&mut self.faults);
        let nested = body.blocks.iter();
        self.faults
            .extend(nested.map(|block| block.kind.is_an_argument()));
        for argument in body.attributes {
            call.arguments.insert(argument.name.text.clone(), argument);
        }
        self.module.calls.push(call);
    }

    pub(super) fn passed_providers(
        &mut self,
        map: Option<Expr>,
    ) -> BTreeMap<ProviderAddress, ProviderChoice> {
        let mut passed = BTreeMap::new();
        let Some(map) = map else {
            return passed;
        };
        let ExprKind::Object(entries) = *map.kind else {
            let message = "providers must be a map, written out in braces";
            let fault = Fault::new("invalid_value", map.span, message);
            self.skip(fault.help("Write providers = { aws = aws.west }.").into());
            return passed;
        };
        for (key, value) in entries {
            // A bare name is read as text when it is a key.
            let text = key.as_literal().and_then(|text| text.as_str());
            let spelt = text.and_then(|text| syntax::quoted_traversal(text, key.span));
            let Some(inside) = provider_name(spelt.as_ref().unwrap_or(&key)) else {
                self.skip(not_a_provider(key.span).into());
                continue;
            };
            let Some(choice) = self.provider_choice(value) else {
                continue;
            };
            if passed.insert(inside.clone(), choice).is_some() {
                let message = format!("the provider {inside} is passed twice");
                let fault = Fault::new("duplicate_argument", key.span, message);
                self.faults.push(fault.help("Remove one of them."));
            }
        }
        passed
    }

    pub(super) fn provider_choice(&mut self, expr: Expr) -> Option<ProviderChoice> {
        let mut expr = self.unquoted(expr);
        let mut key = None;
        if let ExprKind::Traversal(_, accesses) = &mut *expr.kind
            && matches!(accesses[..], [_, Access::Index(_)])
            && let Some(Access::Index(index)) = accesses.pop()
        {
            key = Some(index);
        }
        let Some(address) = provider_name(&expr) else {
            self.skip(not_a_provider(expr.span).into());
            return None;
        };
        Some(ProviderChoice {
            address,
            key,
            span: expr.span,
        })
    }
}

fn not_a_provider(span: Span) -> Fault {
    Fault::new("invalid_value", span, "this does not name a provider")
        .help("Write NAME or NAME.ALIAS, without quotes.")
}

pub(super) fn provider_name(expr: &Expr) -> Option<ProviderAddress> {
    match expr.as_traversal()? {
        (name, []) => Some(ProviderAddress::new(name, None)),
        (name, [Access::Attribute(alias)]) => Some(ProviderAddress::new(name, Some(&alias.text))),
        _ => None,
    }
}
