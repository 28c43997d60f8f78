//! Conditions, `replace_triggered_by`, provisioners and `check` blocks.

use super::Loader;
use super::arguments::{Arguments, items};
use crate::config::{Check, Occasion, Provisioner, Validation};
use crate::fault::{Collect, Fault, Faults};
use crate::reference::{self, Reference};
use crate::syntax::{Access, Block, Expr, Visit, walk};

impl Loader {
    pub(super) fn conditions(
        &mut self,
        arguments: &mut Arguments,
        kind: &'static str,
    ) -> Vec<Validation> {
        let blocks = arguments.unlabelled_blocks(kind).into_iter();
        blocks.filter_map(|block| self.validation(block)).collect()
    }

    pub(super) fn triggers(&mut self, list: Option<Expr>) -> Vec<Expr> {
        let list = list.and_then(|list| self.faults.keep(items(list, "resources")));
        let mut triggers = list.unwrap_or_default();
        triggers.retain(|trigger| {
            let sound = is_trigger(trigger);
            if !sound {
                let message = "replace_triggered_by takes only resources and their attributes";
                let help = "Keys may use count.index and each.key. \
                    For any other value, make it the input of a terraform_data.";
                (self.faults)
                    .push(Fault::new("invalid_reference", trigger.span, message).help(help));
            }
            sound
        });
        triggers
    }

    pub(super) fn provisioners(&mut self, arguments: &mut Arguments) -> Vec<Provisioner> {
        let blocks = arguments.blocks("provisioner").into_iter();
        blocks.filter_map(|block| self.provisioner(block)).collect()
    }

    fn provisioner(&mut self, block: Block) -> Option<Provisioner> {
        let [kind] = self.faults.keep(block.labels(["TYPE"]))?;
        if kind.text != "local-exec" {
            let fault = Fault::unsupported(kind.span, format!("the provisioner {:?}", kind.text));
            self.faults
                .push(fault.help("Only local-exec is available."));
            return None;
        }
        let mut arguments = Arguments::of(block);
        arguments.refuse(&["connection"]);
        let destroys = self.is_second(arguments.take("when"), ["create", "destroy"]);
        let continues = self.is_second(arguments.take("on_failure"), ["fail", "continue"]);
        let command = arguments.require("command").map(|expr| ("command", expr));
        let optional = ["interpreter", "working_dir", "environment", "quiet"];
        let optional = optional.map(|name| Some((name, arguments.take(name)?)));
        let provisioner = Provisioner {
            header: arguments.header,
            when: if destroys {
                Occasion::Destroy
            } else {
                Occasion::Create
            },
            continues,
            arguments: optional.into_iter().flatten().chain(command).collect(),
        };
        arguments.finish(&mut self.faults);
        if destroys {
            (self.faults).extend(provisioner.expressions().flat_map(unavailable_at_destroy));
        }
        Some(provisioner)
    }

    /// Reads one of two keywords.
    pub(super) fn is_second(&mut self, expr: Option<Expr>, [first, second]: [&str; 2]) -> bool {
        let Some(expr) = expr.map(|expr| self.unquoted(expr)) else {
            return false;
        };
        if ![Some(first), Some(second)].contains(&expr.as_name()) {
            let message = format!("this must be {first} or {second}");
            self.faults
                .push(Fault::new("invalid_value", expr.span, message));
        }
        expr.as_name() == Some(second)
    }

    pub(super) fn check(&mut self, block: Block) {
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        self.declare(format!("the check {:?}", name.text), block.header());
        let mut arguments = Arguments::of(block);
        for (at, data) in arguments.blocks("data").into_iter().enumerate() {
            let (header, known) = (data.header(), self.module.resources.len());
            self.resource(data);
            for block in &mut self.module.resources[known..] {
                block.rules.check = Some(name.text.clone());
                if at > 0 || block.repetition.expr().is_some() {
                    let message =
                        "a check holds at most one data source, with no count or for_each";
                    (self.faults).push(Fault::new("too_many_blocks", header, message));
                }
            }
        }
        let known = self.faults.len();
        let assertions = self.conditions(&mut arguments, "assert");
        if assertions.is_empty() && self.faults.len() == known {
            let message = "a check needs at least one assert block";
            (self.faults).push(Fault::new("missing_block", arguments.header, message));
        }
        arguments.finish(&mut self.faults);
        let name = name.text;
        self.module.checks.push(Check { name, assertions });
    }
}

/// The references in an expression that `allowed` does not accept.
fn strangers(expr: &Expr, allowed: fn(Reference) -> bool) -> Vec<crate::fault::Span> {
    let mut found = Vec::new();
    walk(expr, &mut |visit| {
        if let Visit::Reference(root, accesses, span) = visit
            && let Ok((reference, _)) = reference::parse(root, accesses, span)
            && !allowed(reference)
        {
            found.push(span);
        }
    });
    found
}

fn is_trigger(expr: &Expr) -> bool {
    let parsed = (expr.as_traversal())
        .and_then(|(root, accesses)| reference::parse(root, accesses, expr.span).ok());
    let Some((Reference::Block((purlin_model::BlockKind::Resource, ..)), rest)) = parsed else {
        return false;
    };
    let is_key = |found: Reference| matches!(found, Reference::CountIndex | Reference::EachKey);
    rest.iter().all(|access| match access {
        Access::Attribute(_) => true,
        Access::Index(key) => strangers(key, is_key).is_empty(),
        Access::Splat(..) => false,
    })
}

/// By the time that an object is deleted, anything else may be gone.
fn unavailable_at_destroy(expr: &Expr) -> Faults {
    use Reference::{Block, EachValue, Local, Module, Variable};
    let lasts = |found: Reference| {
        !matches!(
            found,
            Variable(_) | Local(_) | Block(_) | Module(_) | EachValue
        )
    };
    let fault = |span| {
        let message = "a destroy provisioner may read only self, count.index and each.key";
        Fault::new("invalid_reference", span, message)
            .help("Store the value in an argument of the resource, and read it through self.")
    };
    strangers(expr, lasts).into_iter().map(fault).collect()
}
