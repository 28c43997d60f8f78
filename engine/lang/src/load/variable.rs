//! `variable` blocks.

use purlin_model::{Type, Value};

use super::arguments::Arguments;
use super::{Loader, repeated_keys};
use crate::config::{Constraint, Validation, Variable};
use crate::eval;
use crate::fault::{Collect, Fault, Outcome};
use crate::syntax::{Block, Expr, Visit, walk};

/// A module call could not set a variable of one of these names.
const RESERVED: [&str; 8] = [
    "count",
    "depends_on",
    "for_each",
    "lifecycle",
    "locals",
    "providers",
    "source",
    "version",
];

impl Loader {
    pub(super) fn variable(&mut self, block: Block) {
        // A faulty or misspelt `sensitive` still says that the default is a secret.
        let written = block
            .body
            .attribute("sensitive")
            .and_then(|flag| flag.value.as_literal()?.as_bool());
        let secret = written.unwrap_or_else(|| block.body.may_mean("sensitive"));
        if secret {
            for attribute in block
                .body
                .attributes
                .iter()
                .filter(|attribute| attribute.name.text != "sensitive")
            {
                match attribute.name.text.as_str() {
                    "type" => self.config.sources.hide_literals(&attribute.value),
                    _ => self.config.sources.hide(attribute.value.span),
                }
            }
        }
        let Some([name]) = self.labels(&block, ["NAME"]) else {
            return;
        };
        if RESERVED.contains(&name.text.as_str()) {
            let message = format!("the name {:?} is reserved", name.text);
            self.faults
                .push(Fault::new("invalid_name", name.span, message).help("Rename the variable."));
        }
        let mut arguments = Arguments::of(block);

        let description = arguments.text("description").map(|(text, _)| text);
        let constraint = |expr| {
            self.faults
                .keep(Constraint::parse(&expr))
                .unwrap_or(Constraint::plain(Type::Dynamic))
        };
        let mut variable = Variable {
            header: arguments.header,
            description: description.unwrap_or_default(),
            constraint: arguments.take("type").map(constraint),
            default: None,
            sensitive: arguments.flag("sensitive").unwrap_or(secret),
            ephemeral: arguments.flag("ephemeral").unwrap_or(false),
            deprecation: arguments.text("deprecated").map(|(text, _)| text),
            nullable: arguments.flag("nullable").unwrap_or(true),
            validations: self.conditions(&mut arguments, "validation"),
        };
        if let Some(expr) = arguments.take("default") {
            walk(&expr, &mut |visit| {
                if let Visit::Expression(expr) = visit {
                    self.faults.extend(repeated_keys(expr));
                }
            });
            variable.default = Some(
                self.faults
                    .keep(default(&variable, &expr))
                    .unwrap_or_else(|| variable.unknown()),
            );
        }
        arguments.finish(&mut self.faults);
        if self.declare(format!("var.{}", name.text), variable.header) {
            self.module.variables.insert(name.text, variable);
        }
    }

    pub(super) fn validation(&mut self, block: Block) -> Option<Validation> {
        let mut arguments = Arguments::of(block);
        let (condition, message) = (
            arguments.require("condition"),
            arguments.require("error_message"),
        );
        arguments.finish(&mut self.faults);
        Some(Validation {
            condition: condition?,
            message: message?,
        })
    }
}

fn default(variable: &Variable, expr: &Expr) -> Outcome<Value> {
    let value = eval::constant(expr, variable.sensitive)?;
    if value.is_null() && !variable.nullable {
        return Err(Fault::new(
            "null_value",
            expr.span,
            "the default is null, but nullable is false",
        )
        .into());
    }
    let wrong = |error| {
        Fault::new(
            "wrong_type",
            expr.span,
            format!("unsuitable default: {error}"),
        )
        .into()
    };
    variable.conform(value).map_err(wrong)
}
