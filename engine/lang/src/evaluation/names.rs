//! What the references in a configuration's expressions stand for.

use purlin_model::{InstanceKey, Kind, Marks, Type, Value};

use super::frames::{FrameId, Which};
use super::memo::{Cell, Reader, Repeated};
use crate::Files;
use crate::config::{Keying, Place};
use crate::eval::{Environment, Scope, pending, undecided};
use crate::fault::{Fault, Outcome, Span};
use crate::reference::{self, Reference, instance_key};
use crate::syntax::Access;

#[derive(Clone, Copy)]
pub(super) struct Names<'a> {
    reader: Reader<'a>,
    frame: FrameId,
    /// The instance being evaluated. Without it `each` and `count` are unknown.
    current: Option<(Option<Repeated>, &'a InstanceKey)>,
}

/// The value of a reference, and the accesses still to apply to it.
type Resolved<'e> = Outcome<(Value, &'e [Access])>;

impl Environment for Names<'_> {
    fn resolve<'e>(
        &self,
        scope: &Scope,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        if let Some(found) = self.reader.test_name(root, accesses, span) {
            return found;
        }
        let Ok((reference, rest)) = reference::parse(root, accesses, span) else {
            return Ok((undecided(), &[]));
        };
        let module = self.reader.evaluation.module(self.frame);
        let cell = |cell: Option<Cell>| match cell {
            Some(cell) => self.reader.value(self.frame, cell),
            None => Ok(undecided()),
        };
        let value = match reference {
            Reference::Block(name) => match module.find_block(name) {
                Some(block) => return self.block(scope, block, rest),
                None => Ok(undecided()),
            },
            Reference::Module(name) => match module.find_call(name) {
                Some(call) => return self.call(scope, call, rest),
                None => Ok(undecided()),
            },
            Reference::Local(name) => cell(module.find_local(name).map(Cell::Local)),
            Reference::Variable(name) => {
                cell(module.variables.get_index_of(name).map(Cell::Variable))
            }
            Reference::ModuleFolder => Ok(Value::string(&module.folder)),
            Reference::EachValue => self.each_value(span),
            _ => Ok(self.given(reference)),
        };
        value.map(|value| (value, rest))
    }

    fn files(&self) -> Option<&dyn Files> {
        Some(self.reader.evaluation.files)
    }

    fn provider(
        &self,
        name: &str,
    ) -> Option<(&dyn crate::ProviderFunctions, purlin_model::ProviderSource)> {
        let evaluation = self.reader.evaluation;
        Some((
            evaluation.functions.as_deref()?,
            evaluation
                .config
                .meaning(evaluation.module(self.frame).provider_source(name)),
        ))
    }

    fn surroundings(&self) -> Option<&crate::Surroundings> {
        self.reader.evaluation.surroundings
    }

    fn identity(&self) -> String {
        let module = self.reader.evaluation.frame(self.frame).path;
        format!("{module} {:?}", self.current)
    }
}

impl<'a> Names<'a> {
    pub fn new(reader: Reader<'a>, frame: FrameId) -> Self {
        Self {
            reader,
            frame,
            current: None,
        }
    }

    /// The names as one instance of a block or call sees them.
    pub fn of(self, repeated: Repeated, which: &'a Which) -> Self {
        self.keyed(Some(repeated), which)
    }

    /// The same for an instance whose block is gone, which has a key and no `each.value`.
    pub fn of_removed(self, which: &'a Which) -> Self {
        self.keyed(None, which)
    }

    fn keyed(self, repeated: Option<Repeated>, which: &'a Which) -> Self {
        let current = match which {
            Which::Exactly(Some(key)) => Some((repeated, key)),
            _ => None,
        };
        Self { current, ..self }
    }

    pub fn with<T>(&self, work: impl FnOnce(&Scope) -> T) -> T {
        Scope::with(self, work)
    }

    /// The values that need no evaluation.
    fn given(&self, reference: Reference) -> Value {
        let key = self.current.map(|(_, key)| key);
        match (reference, key, self.reader.evaluation.surroundings) {
            (Reference::CountIndex, Some(InstanceKey::Index(index)), _) => {
                purlin_model::value::Number::count(*index as i64).into()
            }
            (Reference::CountIndex, ..) => pending(Type::Number),
            (Reference::EachKey, Some(InstanceKey::Key(key)), _) => Value::string(key),
            (Reference::StackFolder, ..) => {
                Value::string(&self.reader.evaluation.config.root().folder)
            }
            (Reference::WorkingFolder, _, Some(run)) => Value::string(&run.working_dir),
            (Reference::Stage, _, Some(run)) => Value::string(&run.stage),
            (Reference::Applying, _, run) => run
                .filter(|run| run.planned_at.is_some())
                .map_or(pending(Type::Bool), |run| run.applying.is_some().into())
                .with_marks(Marks::EPHEMERAL),
            _ => pending(Type::String),
        }
    }

    fn each_value(&self, span: Span) -> Outcome<Value> {
        let Some((Some(repeated), InstanceKey::Key(key))) = self.current else {
            return Ok(undecided());
        };
        let collection = self.reader.value(self.frame, Cell::Repetition(repeated))?;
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

    fn block<'e>(&self, scope: &Scope, at: usize, accesses: &'e [Access]) -> Resolved<'e> {
        let (evaluation, frame) = (self.reader.evaluation, self.frame);
        self.reader.note_block(frame, at);
        let repetition = &evaluation.module(frame).resources[at].repetition;
        let one = |key| Ok(evaluation.with_instances(frame, at, |all| all.one(key)));
        let whole = || Ok(evaluation.with_instances(frame, at, |all| all.whole(repetition)));
        pick(scope, repetition.keying(), accesses, one, whole)
    }

    /// Reads only the output that the accesses lead to, since the others may depend on the reader.
    fn call<'e>(&self, scope: &Scope, at: usize, accesses: &'e [Access]) -> Resolved<'e> {
        let (reader, frame) = (&self.reader, self.frame);
        let (config, node) = (reader.evaluation.config, reader.evaluation.node(frame));
        let call = config.call(Place { node, at });
        let called = config
            .child(Place { node, at })
            .map(|child| config.module(child));
        let Some(called) = called.filter(|called| !called.incomplete) else {
            return Ok((undecided(), &[]));
        };
        let only = call.selected_output(accesses).map(|name| {
            called.outputs.get_index_of(name).ok_or_else(|| {
                let message = format!("module.{} has no output {name:?}", call.name);
                Fault::new("undeclared_reference", span_of(accesses), message)
                    .help("Declare it with an output block in that module.")
                    .suggest(name, called.outputs.keys().map(String::as_str))
            })
        });
        let only = only.transpose()?;
        let keys = reader.keys(frame, Repeated::Call(at));
        let Some(keys) = keys.map_err(super::memo::inherited)? else {
            return Ok((undecided(), &[]));
        };
        let one = |key| {
            let key = Some(key);
            let exists = keys.binary_search(&key).is_ok();
            exists
                .then(|| reader.module_instance(frame, at, key, only))
                .transpose()
        };
        let whole = || reader.value(frame, Cell::Call(at, only));
        pick(scope, call.repetition.keying(), accesses, one, whole)
    }
}

/// Where the first two accesses are written.
fn span_of(accesses: &[Access]) -> Option<Span> {
    let spans = accesses.iter().take(2).map(|access| match access {
        Access::Attribute(name) => name.span,
        Access::Index(key) => key.span,
        Access::Splat(span, _) => *span,
    });
    spans.reduce(Span::to)
}

/// `a.b[key]` goes straight to one instance, without building the value of all of them.
fn pick<'e>(
    scope: &Scope,
    keying: Keying,
    accesses: &'e [Access],
    one: impl FnOnce(InstanceKey) -> Outcome<Option<Value>>,
    whole: impl FnOnce() -> Outcome<Value>,
) -> Resolved<'e> {
    let (key, span, rest) = match (keying, accesses) {
        (Keying::Count | Keying::ForEach, [Access::Index(key), rest @ ..]) => {
            (scope.eval(key)?, key.span, rest)
        }
        (Keying::ForEach, [Access::Attribute(name), rest @ ..]) => {
            (Value::string(&name.text), name.span, rest)
        }
        _ => return Ok((whole()?, accesses)),
    };
    let key_type = match keying {
        Keying::Count => Type::Number,
        _ => Type::String,
    };
    let wanted = key.convert(&key_type).ok().as_ref().and_then(instance_key);
    match wanted.map(one).transpose()?.flatten() {
        Some(value) => Ok((value.with_marks(key.marks()), rest)),
        None => Ok((scope.index(&whole()?, &key, span)?, rest)),
    }
}
