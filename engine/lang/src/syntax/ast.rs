//! The syntax tree. The parser bounds its depth, so it is safe to walk by recursion.

use purlin_model::value::Value;

use super::Undecided;
use crate::fault::Span;

#[derive(Default)]
pub(crate) struct Body {
    pub attributes: Vec<Attribute>,
    pub blocks: Vec<Block>,
    /// Only in a body that is written in JSON and that a provider's schema reads.
    pub undecided: Vec<Undecided>,
}

impl Body {
    /// Where each value is written, in nested blocks too.
    pub fn values(&self) -> Box<dyn Iterator<Item = Span> + '_> {
        let own = self.attributes.iter().map(|attribute| attribute.value.span);
        let undecided = self.undecided.iter().map(Undecided::value_span);
        let nested = self.blocks.iter().flat_map(|block| block.body.values());
        Box::new(own.chain(undecided).chain(nested))
    }

    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes
            .iter()
            .find(|attribute| attribute.name.text == name)
    }
}

pub(crate) struct Attribute {
    pub name: Name,
    pub value: Expr,
}

impl Attribute {
    pub fn span(&self) -> Span {
        self.name.span.to(self.value.span)
    }
}

pub(crate) struct Block {
    pub kind: Name,
    pub labels: Vec<Name>,
    pub body: Body,
}

impl Block {
    pub fn new(kind: Name, body: Body) -> Self {
        let labels = Vec::new();
        Self { kind, labels, body }
    }

    /// The kind of block that this is or, for a `dynamic` block, that it generates.
    pub fn generated_kind(&self) -> &Name {
        self.labels
            .first()
            .filter(|_| self.is_dynamic())
            .unwrap_or(&self.kind)
    }

    pub fn is_dynamic(&self) -> bool {
        self.kind.text == "dynamic"
    }

    /// The name by which a `dynamic` block's content reads the current element.
    pub fn iterator(&self) -> &str {
        let chosen = self
            .body
            .attribute("iterator")
            .and_then(|iterator| iterator.value.as_name());
        chosen.unwrap_or(&self.generated_kind().text)
    }

    pub fn header(&self) -> Span {
        self.kind
            .span
            .to(self.labels.last().unwrap_or(&self.kind).span)
    }
}

#[derive(Clone)]
pub(crate) struct Name {
    pub text: String,
    pub span: Span,
}

pub(crate) struct Expr {
    pub kind: Box<ExprKind>,
    pub span: Span,
}

pub(crate) enum ExprKind {
    Literal(Value),
    Name(String),
    /// `(x)` or `"${x}"`.
    Wrapped(Expr),
    Template(Vec<Part>),
    Tuple(Vec<Expr>),
    Object(Vec<(Expr, Expr)>),
    Call(Call),
    Traversal(Expr, Vec<Access>),
    Not(Expr),
    Negate(Expr),
    /// Binary operations in postfix order, so that a long chain is not a deep tree.
    Operation(Vec<Term>),
    Conditional {
        condition: Expr,
        then: Expr,
        otherwise: Expr,
    },
    For(For),
}

pub(crate) struct Call {
    pub name: Name,
    pub arguments: Vec<Expr>,
    /// Whether the last argument is followed by `...`.
    pub expands: bool,
}

pub(crate) enum Access {
    Attribute(Name),
    Index(Expr),
    /// Applies its accesses to every element.
    Splat(Span, Vec<Access>),
}

pub(crate) enum Term {
    Operand(Expr),
    Operator(Operator),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Operator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// `for key, value in collection`.
pub(crate) struct Loop {
    pub key: Option<String>,
    pub value: String,
    pub collection: Expr,
}

pub(crate) struct For {
    pub head: Loop,
    /// Present when the result is an object.
    pub key: Option<Expr>,
    pub value: Expr,
    pub groups: bool,
    pub filter: Option<Expr>,
}

pub(crate) enum Part {
    Text(String),
    Interpolation(Expr),
    If {
        condition: Expr,
        then: Vec<Part>,
        otherwise: Vec<Part>,
    },
    For(Loop, Vec<Part>),
}

impl Expr {
    pub fn new(kind: ExprKind, span: Span) -> Self {
        Self {
            kind: Box::new(kind),
            span,
        }
    }

    pub fn as_literal(&self) -> Option<&Value> {
        match &*self.kind {
            ExprKind::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// The root name and the accesses of `a`, `a.b` or `a.b[0]`.
    pub fn as_traversal(&self) -> Option<(&str, &[Access])> {
        match &*self.kind {
            ExprKind::Name(name) => Some((name, &[])),
            ExprKind::Traversal(root, accesses) => Some((root.as_name()?, accesses)),
            _ => None,
        }
    }

    pub fn as_name(&self) -> Option<&str> {
        match &*self.kind {
            ExprKind::Name(name) => Some(name),
            _ => None,
        }
    }
}
