//! Renders string templates.

use purlin_model::value::{Marks, Refinement, Type, Value};

use super::Scope;
use crate::fault::{Collect, Faults, Outcome, Span};
use crate::limits;
use crate::syntax::{Expr, Part};

#[derive(Default)]
struct Rendering {
    /// The text, up to the first unknown part.
    text: String,
    marks: Marks,
    unknown: bool,
}

impl Scope<'_> {
    pub(super) fn template(&self, parts: &[Part], span: Span) -> Outcome<Value> {
        let mut rendering = Rendering::default();
        rendering.render(self, parts, span)?;
        Ok(rendering.finish())
    }
}

impl Rendering {
    fn render(&mut self, scope: &Scope, parts: &[Part], span: Span) -> Outcome<()> {
        let mut faults = Faults::new();
        for part in parts {
            faults.keep(match part {
                Part::Text(text) => self.push(Some(text), span),
                Part::Interpolation(expr) => self.interpolate(scope, expr),
                Part::If {
                    condition,
                    then,
                    otherwise,
                } => match self.decide(scope, condition) {
                    Ok(Some(truth)) => {
                        self.render(scope, if truth { then } else { otherwise }, span)
                    }
                    Ok(None) => self.push(None, span),
                    Err(faults) => Err(faults),
                },
                Part::For(head, body) => scope
                    .each(head, &mut |scope| self.render(scope, body, span))
                    .map(|(marks, known)| {
                        self.marks = self.marks.union(marks);
                        self.unknown |= !known;
                    }),
            });
        }
        faults.or(())
    }

    fn interpolate(&mut self, scope: &Scope, expr: &Expr) -> Outcome<()> {
        let value = scope.eval_as(expr, &Type::String, "value in this template")?;
        self.marks = self.marks.union(value.marks());
        self.push(value.as_str(), expr.span)
    }

    fn decide(&mut self, scope: &Scope, condition: &Expr) -> Outcome<Option<bool>> {
        let value = scope.eval_as(condition, &Type::Bool, "condition")?;
        self.marks = self.marks.union(value.marks());
        Ok(value.as_bool())
    }

    fn push(&mut self, text: Option<&str>, span: Span) -> Outcome<()> {
        match text.filter(|_| !self.unknown) {
            Some(text) => {
                limits::check_string(self.text.len() + text.len(), span)?;
                self.text.push_str(text);
            }
            None => self.unknown = true,
        }
        Ok(())
    }

    fn finish(self) -> Value {
        let known = Value::string(self.text);
        if !self.unknown {
            return known.with_marks(self.marks);
        }
        // What comes next may combine with the last letter, so only a delimiter may end a prefix.
        let text = known.as_str().unwrap_or_default();
        let prefix = text.trim_end_matches(|c: char| !c.is_ascii());
        let prefix = prefix
            .strip_suffix(|c| !"-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(c))
            .unwrap_or(prefix);
        let facts = Refinement::new(true, Some(prefix.to_owned()), None, None);
        Value::refined(Type::String, facts).with_marks(self.marks)
    }
}
