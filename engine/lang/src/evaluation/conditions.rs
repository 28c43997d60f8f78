//! Preconditions, postconditions and `check` blocks. A condition that is unknown does not fail.

use purlin_model::{Address, Diagnostics, Type, Value};

use super::Evaluation;
use super::frames::Which;
use super::memo::Repeated;
use super::names::Names;
use crate::config::{Resource, Validation};
use crate::eval::Scope;
use crate::fault::{Collect, Fault, Faults, Outcome};

pub(super) enum Truth {
    Holds,
    Unknown,
    /// With the user's own message, if it may be shown.
    Fails(String),
}

pub(super) fn truth(
    scope: &Scope,
    Validation { condition, message }: &Validation,
) -> Outcome<Truth> {
    match scope
        .eval_as(condition, &Type::Bool, "condition")?
        .as_bool()
    {
        Some(true) => return Ok(Truth::Holds),
        None => return Ok(Truth::Unknown),
        Some(false) => {}
    }
    let text = scope.eval_as(message, &Type::String, "error message")?;
    Ok(Truth::Fails(reason(&text).to_owned()))
}

/// Each failure reads `SUBJECT: MESSAGE`.
pub(super) fn verify(
    scope: &Scope,
    conditions: &[Validation],
    code: &'static str,
    subject: impl Fn() -> String,
) -> Outcome<()> {
    let faults = |each: &Validation| match truth(scope, each) {
        Ok(Truth::Fails(reason)) => Fault::new(
            code,
            each.condition.span,
            format!("{}: {reason}", subject()),
        )
        .into(),
        Ok(Truth::Holds | Truth::Unknown) => Faults::new(),
        Err(faults) => faults,
    };
    conditions
        .iter()
        .flat_map(faults)
        .collect::<Faults>()
        .or(())
}

/// An error message, as far as it may be shown.
pub(super) fn reason(text: &Value) -> &str {
    match text.as_str() {
        _ if text.marks().sensitive => {
            "its error message holds a sensitive value, and is not shown"
        }
        _ if text.marks().ephemeral => {
            "its error message holds an ephemeral value, and is not shown"
        }
        text => text.unwrap_or("its error message is not known yet").trim(),
    }
}

pub(super) fn preconditions(scope: &Scope, block: &Resource, instance: &Address) -> Outcome<()> {
    let subject = || format!("a precondition of {instance} fails");
    verify(
        scope,
        &block.rules.preconditions,
        "precondition_failed",
        subject,
    )
}

impl Evaluation<'_> {
    /// Judges an instance's preconditions, and its postconditions with `own` as `self`.
    pub fn verify_conditions(&self, instance: &Address, own: &Value) -> Result<(), Diagnostics> {
        self.as_instance(instance, |scope, block| {
            preconditions(scope, block, instance)?;
            let subject = || format!("a postcondition of {instance} fails");
            let (scope, conditions) = (scope.bind("self", own), &block.rules.postconditions);
            verify(&scope, conditions, "postcondition_failed", subject)
        })
    }

    /// A warning for each assertion that fails or is faulty, in every module instance.
    pub fn failed_checks(&self) -> Diagnostics {
        let mut faults = Faults::new();
        for node in 0..self.config.nodes.len() {
            for check in &self.config.module(node).checks {
                for frame in self.frames_of(node).unwrap_or_default().frames {
                    let subject = || {
                        format!(
                            "{}check.{} fails",
                            self.frame(frame).path.prefix(),
                            check.name
                        )
                    };
                    let judge =
                        |scope: &Scope| verify(scope, &check.assertions, "check_failed", subject);
                    faults.keep(Names::new(self.reader(), frame).with(judge));
                }
            }
        }
        self.diagnose(faults.into_iter().map(Fault::warning).collect())
    }

    /// Evaluates parts of a block as one of its instances sees them.
    pub(super) fn as_instance<T>(
        &self,
        instance: &Address,
        work: impl FnOnce(&Scope, &Resource) -> Outcome<T>,
    ) -> Result<T, Diagnostics> {
        let (frame, at) = self.find_instance(instance)?;
        let which = Which::Exactly(instance.key.clone());
        let names = Names::new(self.reader(), frame).of(Repeated::Block(at), &which);
        let outcome = names.with(|scope| work(scope, &self.module(frame).resources[at]));
        outcome.map_err(|faults| {
            let errors = self.diagnose(faults).into_iter();
            errors.map(|error| error.about(instance)).collect()
        })
    }
}

/// The faults that a block's rules would have in any instance. No condition is judged.
pub(super) fn faults_in_rules(scope: &Scope, block: &Resource, ty: Type) -> Faults {
    let (own, rules, mut faults) = (Value::unknown(ty), &block.rules, Faults::new());
    let scope = scope.bind("self", &own);
    for each in rules.preconditions.iter().chain(&rules.postconditions) {
        faults.keep(scope.eval_as(&each.condition, &Type::Bool, "condition"));
    }
    for trigger in &rules.triggers {
        faults.keep(scope.eval(trigger));
    }
    for provisioner in &rules.provisioners {
        faults.keep(super::provisioners::arguments(&scope, provisioner));
    }
    faults
}
