//! Expressions typed at the console, and the stored instances that they read.

use std::collections::HashMap;
use std::sync::Arc;

use purlin_model::{Address, Diagnostics, InstanceKey, Type, Value};

use super::frames::ROOT_FRAME;
use super::instances::Keys;
use super::names::Names;
use super::{Evaluation, Surroundings};
use crate::Files;
use crate::config::Keying;
use crate::eval::{Environment, Scope};
use crate::fault::{Collect, Fault, Faults, Outcome, Span};
use crate::limits::MAX_INSTANCES;
use crate::load::check_expression;
use crate::sources::Sources;
use crate::syntax::{self, Access, Expr, ExprKind};

const INPUT: &str = "<console-input>";

pub enum Answer {
    Value(Value),
    /// For `type(...)`.
    Type(Type),
    /// Failed, but more lines may complete it.
    Unfinished,
    Failed,
}

impl Evaluation<'_> {
    /// Gives blocks the instances that the state has, which come in address order, in place of
    /// those that the configuration asks for. A block that has none stays unknown.
    pub fn restore(&self, instances: impl Iterator<Item = (Address, Value)>) {
        let mut blocks: HashMap<_, Keys> = HashMap::new();
        for (address, value) in instances {
            let Ok((frame, at)) = self.find_instance(&address) else {
                continue;
            };
            match (
                self.module(frame).resources[at].repetition.keying(),
                &address.key,
            ) {
                // A gap reads as unknown, and keeps later instances in their places.
                (Keying::Count, &Some(InstanceKey::Index(last))) if last < MAX_INSTANCES as u64 => {
                    let keys = blocks.entry((frame, at)).or_default();
                    keys.extend((keys.len() as u64..=last).map(|at| Some(InstanceKey::Index(at))));
                }
                (Keying::Single, None) | (Keying::ForEach, Some(InstanceKey::Key(_))) => blocks
                    .entry((frame, at))
                    .or_default()
                    .push(address.key.clone()),
                _ => continue,
            }
            self.publish(&address, value);
        }
        for ((frame, at), keys) in blocks {
            self.change(frame, at, |all| all.set_keys(Some(Arc::new(keys))));
        }
    }

    /// Evaluates one expression in the root module. Its own `timestamp()` and `uuid()` come from
    /// `now`, while locals keep the values that they first had.
    pub fn ask(&self, text: &str, now: &Surroundings) -> (Answer, Diagnostics) {
        let mut sources = Sources::numbered_after(&self.config.sources);
        let mut faults = Faults::new();
        let file = faults.keep(sources.add(INPUT, format!("{text}\n").as_bytes(), true));
        let parse = |file| faults.keep(syntax::parse_expression(file, sources.text(file)));
        let answer = match file.and_then(parse) {
            Some(expr) => self.answer(&expr, now, &sources, &mut faults),
            None => syntax::is_unfinished(text).then_some(Answer::Unfinished),
        };
        let is_typed = |fault: &Fault| fault.span.is_none_or(|span| Some(span.file) == file);
        let (typed, configured) = faults.into_iter().partition(is_typed);
        let mut diagnostics = sources.diagnose(typed);
        diagnostics.extend(self.diagnose(configured));
        (answer.unwrap_or(Answer::Failed), diagnostics)
    }

    fn answer(
        &self,
        expr: &Expr,
        now: &Surroundings,
        sources: &Sources,
        faults: &mut Faults,
    ) -> Option<Answer> {
        let typed = match &*expr.kind {
            ExprKind::Call(call) if call.name.text == "type" && !call.expands => {
                call.arguments.first().filter(|_| call.arguments.len() == 1)
            }
            _ => None,
        };
        let expr = typed.unwrap_or(expr);
        faults.extend(check_expression(self.config.root(), sources, expr));
        if faults.iter().any(Fault::is_error) {
            return None;
        }
        let names = Names::new(self.reader(), ROOT_FRAME);
        let value = faults.keep(Scope::with(&Prompt { names, now }, |scope| {
            scope.eval(expr)
        }))?;
        Some(match typed {
            Some(_) => Answer::Type(value.ty()),
            None => Answer::Value(value),
        })
    }
}

/// The root module's names, at the moment that an expression is typed.
struct Prompt<'a> {
    names: Names<'a>,
    now: &'a Surroundings,
}

impl Environment for Prompt<'_> {
    fn resolve<'e>(
        &self,
        scope: &Scope,
        root: &str,
        accesses: &'e [Access],
        span: Span,
    ) -> Outcome<(Value, &'e [Access])> {
        self.names.resolve(scope, root, accesses, span)
    }

    fn files(&self) -> Option<&dyn Files> {
        self.names.files()
    }

    fn provider(
        &self,
        name: &str,
    ) -> Option<(&dyn crate::ProviderFunctions, purlin_model::ProviderSource)> {
        self.names.provider(name)
    }

    fn surroundings(&self) -> Option<&Surroundings> {
        Some(self.now)
    }
}
