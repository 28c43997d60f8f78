//! Renders the text that `templatefile` and `templatestring` are given.

use purlin_model::value::{Fields, MAX_DEPTH, Value};

use super::{Environment, Scope, undecided};
use crate::fault::{Collect, Fault, Faults, Gravity, Outcome, Span};
use crate::syntax::{self, Access, Expr, Visit};
use crate::{Files, Surroundings};

/// What one template call adds to the depth. It takes the stack of several plain levels.
const LEVELS_PER_CALL: u16 = 2;
/// What one template call adds to the loop turns, when another template makes it.
const TURNS_PER_CALL: usize = 100;

/// A template sees its variables, and no name of its caller.
struct Variables<'a> {
    values: &'a Fields,
    caller: &'a dyn Environment,
}

impl Environment for Variables<'_> {
    fn resolve<'e>(
        &self,
        _: &Scope,
        root: &str,
        accesses: &'e [Access],
        _: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        let value = self.values.get(root).cloned();
        Ok((value.unwrap_or_else(undecided), accesses))
    }

    fn files(&self) -> Option<&dyn Files> {
        self.caller.files()
    }

    fn provider(
        &self,
        name: &str,
    ) -> Option<(&dyn crate::ProviderFunctions, purlin_model::ProviderSource)> {
        self.caller.provider(name)
    }

    fn surroundings(&self) -> Option<&Surroundings> {
        self.caller.surroundings()
    }

    fn identity(&self) -> String {
        self.caller.identity()
    }
}

pub(crate) struct Template<'a> {
    /// What a message calls it.
    pub name: &'a str,
    pub text: &'a str,
    /// Whether a message must not repeat any of the text.
    pub secret: bool,
}

impl Scope<'_> {
    /// The template's value, or one fault at `call` that gives the line in the template.
    pub fn include(&self, template: &Template, values: &Fields, call: Span) -> Outcome<Value> {
        if self.included && self.discarded {
            // This is where a template that calls itself stops.
            return Ok(undecided());
        } else if self.included {
            self.spend(TURNS_PER_CALL, call)?;
        }
        let depth = self.depth + LEVELS_PER_CALL;
        if self.included && (self.budget.overrun.get() || usize::from(depth) >= MAX_DEPTH) {
            return Err(Fault::too_deep(call).into());
        }
        let caller = self.environment;
        let scope = Scope {
            environment: &Variables { values, caller },
            binding: None,
            included: true,
            depth,
            ..self.at(call)
        };
        let outcome = syntax::parse_template(call.file, template.text, depth.into())
            .and_then(|expr| check_names(&expr, values).and_then(|()| scope.eval(&expr)));
        outcome.map_err(|faults| self.relocate(faults, template, call))
    }

    fn relocate(&self, mut faults: Faults, template: &Template, call: Span) -> Faults {
        faults.sort_by_key(|fault| fault.gravity != Gravity::Fatal);
        faults.truncate(1);
        for fault in &mut faults {
            let start = fault.span.replace(call).map_or(0, |span| span.start);
            let before = template.text.bytes().take(start as usize);
            let line = 1 + before.filter(|byte| *byte == b'\n').count();
            if fault.code == "nesting_too_deep" {
                self.budget.overrun.set(true);
                fault.help = Some("Look for a template that includes itself without end.".into());
            } else if template.secret {
                fault.message = format!("a sensitive template has an error on line {line}");
                fault.help = None;
            } else {
                fault.message = format!("{}, line {line}: {}", template.name, fault.message);
            }
        }
        faults
    }
}

fn check_names(expr: &Expr, values: &Fields) -> Outcome<()> {
    let mut faults = Faults::new();
    syntax::walk(expr, &mut |visit| {
        if let Visit::Reference(name, _, span) = visit
            && !values.contains_key(name)
        {
            let message = format!("the template's variables do not include {name:?}");
            let fault = Fault::new("undeclared_reference", span, message);
            faults.push(
                fault.help("Pass it in the second argument, or write $${ for the plain text."),
            );
        }
    });
    faults.or(())
}
