//! Visits what an expression or a body holds, without evaluating it.

use super::{Access, Block, Body, Expr, ExprKind, Loop, Part, Term};
use crate::fault::Span;

pub(crate) enum Visit<'a> {
    Expression(&'a Expr),
    /// A name that no enclosing loop or `dynamic` block binds, and what follows it.
    Reference(&'a str, &'a [Access], Span),
}

pub(crate) fn walk<'a>(expr: &'a Expr, visit: &mut dyn FnMut(Visit<'a>)) {
    Walker {
        bound: Vec::new(),
        visit,
    }
    .expr(expr);
}

pub(crate) fn walk_body<'a>(body: &'a Body, visit: &mut dyn FnMut(Visit<'a>)) {
    Walker {
        bound: Vec::new(),
        visit,
    }
    .body(body);
}

pub(crate) fn walk_block<'a>(block: &'a Block, visit: &mut dyn FnMut(Visit<'a>)) {
    Walker {
        bound: Vec::new(),
        visit,
    }
    .block(block);
}

struct Walker<'a, 'v> {
    bound: Vec<&'a str>,
    visit: &'v mut dyn FnMut(Visit<'a>),
}

impl<'a> Walker<'a, '_> {
    fn body(&mut self, body: &'a Body) {
        body.attributes
            .iter()
            .for_each(|attribute| self.expr(&attribute.value));
        body.blocks.iter().for_each(|block| self.block(block));
        (body.undecided.iter()).for_each(|property| self.body(property.outline()));
    }

    fn block(&mut self, block: &'a Block) {
        if !block.is_dynamic() {
            return self.body(&block.body);
        }
        let argument = |name| block.body.attribute(name).map(|attribute| &attribute.value);
        self.all(argument("for_each"));
        self.bound.push(block.iterator());
        self.all(argument("labels"));
        block
            .body
            .blocks
            .iter()
            .for_each(|content| self.body(&content.body));
        self.bound.pop();
    }

    fn all(&mut self, exprs: impl IntoIterator<Item = &'a Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a Expr) {
        (self.visit)(Visit::Expression(expr));
        if let Some((root, accesses)) = expr.as_traversal() {
            if !self.bound.contains(&root) {
                (self.visit)(Visit::Reference(root, accesses, expr.span));
            }
            return self.accesses(accesses);
        }
        match &*expr.kind {
            ExprKind::Literal(_) | ExprKind::Name(_) => {}
            ExprKind::Wrapped(inner) | ExprKind::Not(inner) | ExprKind::Negate(inner) => {
                self.expr(inner)
            }
            ExprKind::Template(parts) => self.parts(parts),
            ExprKind::Tuple(items) => self.all(items),
            ExprKind::Object(entries) => {
                self.all(entries.iter().flat_map(|(key, value)| [key, value]))
            }
            ExprKind::Call(call) => self.all(&call.arguments),
            ExprKind::Traversal(root, accesses) => {
                self.expr(root);
                self.accesses(accesses);
            }
            ExprKind::Operation(terms) => self.all(terms.iter().filter_map(|term| match term {
                Term::Operand(operand) => Some(operand),
                Term::Operator(_) => None,
            })),
            ExprKind::Conditional {
                condition,
                then,
                otherwise,
            } => self.all([condition, then, otherwise]),
            ExprKind::For(each) => self.within(&each.head, |walker| {
                walker.all(each.key.iter().chain([&each.value]).chain(&each.filter));
            }),
        }
    }

    fn accesses(&mut self, accesses: &'a [Access]) {
        for access in accesses {
            match access {
                Access::Attribute(_) => {}
                Access::Index(key) => self.expr(key),
                Access::Splat(_, each) => self.accesses(each),
            }
        }
    }

    fn parts(&mut self, parts: &'a [Part]) {
        for part in parts {
            match part {
                Part::Text(_) => {}
                Part::Interpolation(expr) => self.expr(expr),
                Part::If {
                    condition,
                    then,
                    otherwise,
                } => {
                    self.expr(condition);
                    self.parts(then);
                    self.parts(otherwise);
                }
                Part::For(head, body) => self.within(head, |walker| walker.parts(body)),
            }
        }
    }

    fn within(&mut self, head: &'a Loop, inside: impl FnOnce(&mut Self)) {
        self.expr(&head.collection);
        let outer = self.bound.len();
        self.bound
            .extend(head.key.as_deref().into_iter().chain([head.value.as_str()]));
        inside(self);
        self.bound.truncate(outer);
    }
}
