//! What the references in a configuration's expressions stand for.

use purlin_model::{InstanceKey, Kind, Type, Value};

use super::Evaluation;
use crate::Files;
use crate::config::Repetition;
use crate::eval::{Environment, Scope, pending, undecided};
use crate::fault::{Fault, Faults, Outcome, Span};
use crate::reference::{self, Reference, instance_key};
use crate::syntax::Access;

pub(super) struct Names<'a> {
    pub evaluation: &'a Evaluation<'a>,
    /// The block and key of the instance being evaluated. Without it `each` and `count` are unknown.
    pub current: Option<(usize, &'a InstanceKey)>,
}

impl Environment for Names<'_> {
    fn resolve<'e>(
        &self,
        scope: &Scope,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        let Ok((reference, rest)) = reference::parse(root, accesses, span) else {
            return Ok((undecided(), &[]));
        };
        let module = &self.evaluation.config.root;
        let value = match reference {
            Reference::Block(name) => match module.find_block(name) {
                Some(block) => return self.block(scope, block, rest),
                None => Ok(undecided()),
            },
            Reference::Local(name) => match module.find_local(name) {
                Some(local) => self.evaluation.local(local).map_err(inherited),
                None => Ok(undecided()),
            },
            Reference::EachValue => self.each_value(span),
            _ => Ok(self.given(reference)),
        };
        value.map(|value| (value, rest))
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(self.evaluation.files)
    }

    fn surroundings(&self) -> Option<&crate::Surroundings> {
        self.evaluation.surroundings
    }

    fn identity(&self) -> String {
        format!("{:?}", self.current)
    }
}

/// A reader fails with the first fault alone, or faults would multiply along a chain of locals.
fn inherited(faults: Faults) -> Faults {
    faults.into_iter().take(1).map(Fault::fatal).collect()
}

impl Names<'_> {
    /// The values that need no evaluation.
    fn given(&self, reference: Reference) -> Value {
        let key = self.current.map(|(_, key)| key);
        match (reference, key, self.evaluation.surroundings) {
            (Reference::Variable(name), ..) => self
                .evaluation
                .variables
                .get(name)
                .cloned()
                .unwrap_or_else(undecided),
            (Reference::CountIndex, Some(InstanceKey::Index(index)), _) => {
                purlin_model::value::Number::count(*index as i64).into()
            }
            (Reference::CountIndex, ..) => pending(Type::Number),
            (Reference::EachKey, Some(InstanceKey::Key(key)), _) => Value::string(key),
            (Reference::StackFolder, ..) => ".".into(),
            (Reference::WorkingFolder, _, Some(run)) => Value::string(&run.working_dir),
            (Reference::Stage, _, Some(run)) => Value::string(&run.stage),
            _ => pending(Type::String),
        }
    }

    fn each_value(&self, span: Span) -> Outcome<Value> {
        let Some((block, InstanceKey::Key(key))) = self.current else {
            return Ok(undecided());
        };
        let collection = self.evaluation.repetition(block).map_err(inherited)?;
        let value = match collection.kind() {
            Kind::Set(..) => Some(Value::string(key)),
            Kind::Unknown(..) => Some(undecided()),
            _ => collection.attribute(key).cloned(),
        };
        let gone = || {
            Fault::new(
                "invalid_for_each",
                span,
                format!("for_each no longer has the key {key:?}"),
            )
            .help("Plan again. The keys must not depend on values that change during the run.")
            .fatal()
        };
        Ok(value.ok_or_else(gone)?.with_marks(collection.marks()))
    }

    /// `a.b[key]` goes straight to one instance, without building the value of the whole block.
    fn block<'e>(
        &self,
        scope: &Scope,
        block: usize,
        accesses: &'e [Access],
    ) -> Outcome<(Value, &'e [Access])> {
        let repetition = &self.evaluation.config.resources()[block].repetition;
        let instances = &self.evaluation.instances;
        let whole = || instances.borrow_mut()[block].whole(repetition);
        let (key, span, rest) = match (repetition, accesses) {
            (Repetition::Count(_) | Repetition::ForEach(_), [Access::Index(key), rest @ ..]) => {
                (scope.eval(key)?, key.span, rest)
            }
            (Repetition::ForEach(_), [Access::Attribute(name), rest @ ..]) => {
                (Value::string(&name.text), name.span, rest)
            }
            _ => return Ok((whole(), accesses)),
        };
        let key_type = if matches!(repetition, Repetition::Count(_)) {
            Type::Number
        } else {
            Type::String
        };
        let wanted = key.convert(&key_type).ok().as_ref().and_then(instance_key);
        let found = wanted.and_then(|wanted| instances.borrow()[block].one(wanted));
        match found {
            Some(value) => Ok((value.with_marks(key.marks()), rest)),
            None => Ok((scope.index(&whole(), &key, span)?, rest)),
        }
    }
}
