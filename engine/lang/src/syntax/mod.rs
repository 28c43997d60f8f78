//! HCL's native syntax: text in, a tree with spans out.
//!
//! The parser is ours because `hcl-edit` refuses configurations that OpenTofu accepts: a repeated
//! object key, more than 64 levels of nesting, a heredoc line that starts with its delimiter.
//! No message here quotes the source, which may be a secret.

mod ast;
mod cursor;
mod expression;
mod json;
mod shape;
mod structure;
mod template;
mod tokens;
mod walk;

pub(crate) use ast::*;
use cursor::Parser;
pub(crate) use json::{
    Undecided, json_values, parse_json_file, parse_json_tests, parse_json_values,
};
pub(crate) use shape::missing_argument;
pub(crate) use tokens::{Token, TokenKind, tokenize};
pub(crate) use walk::{Visit, walk, walk_block, walk_body};

use crate::fault::{Fault, Outcome, Span};

pub(crate) fn parse_file(file: u32, text: &str) -> Outcome<Body> {
    // The first comment would run to the end of such a file, and its resources would be deleted.
    let lines = text.trim_end();
    if let Some(at) = lines.find('\r').filter(|_| !lines.contains('\n')) {
        let span = Span {
            file,
            start: at as u32,
            end: at as u32,
        };
        let fault = Fault::new(
            "invalid_encoding",
            span,
            "the lines of this file end in CR alone",
        );
        return Err(fault.help("Save it with LF or CRLF line endings.").into());
    }
    Parser::new(file, text).file()
}

/// Parses text that holds one expression and nothing else.
pub(crate) fn parse_expression(file: u32, text: &str) -> Outcome<Expr> {
    Parser::new(file, text).lone_expression()
}

/// Parses text that is all one template, for a caller that is `depth` levels deep already.
pub(crate) fn parse_template(file: u32, text: &str, depth: usize) -> Outcome<Expr> {
    nested_parser(file, text, depth)?.whole_template()
}

/// As [`parse_file`], for a caller that is `depth` levels deep already.
pub(crate) fn parse_nested_file(file: u32, text: &str, depth: usize) -> Outcome<Body> {
    nested_parser(file, text, depth)?.file()
}

fn nested_parser(file: u32, text: &str, depth: usize) -> Outcome<Parser<'_>> {
    let mut parser = Parser::new(file, text);
    (0..depth).try_for_each(|_| parser.descend())?;
    Ok(parser)
}

/// The traversal, with constant keys, that a string holds. Each of its parts is placed at `span`.
pub(crate) fn quoted_traversal(text: &str, span: Span) -> Option<Expr> {
    let parsed = parse_expression(span.file, text).ok()?;
    let (root, accesses) = parsed.as_traversal()?;
    let placed = accesses.iter().map(|access| match access {
        Access::Attribute(name) => Some(Access::Attribute(Name {
            span,
            ..name.clone()
        })),
        Access::Index(key) => {
            let key = ExprKind::Literal(key.as_literal()?.clone());
            Some(Access::Index(Expr::new(key, span)))
        }
        Access::Splat(..) => None,
    });
    let root = Expr::new(ExprKind::Name(root.to_owned()), span);
    let kind = ExprKind::Traversal(root, placed.collect::<Option<_>>()?);
    Some(Expr::new(kind, span))
}

/// Whether the only fault of an expression is that it ends too soon.
pub(crate) fn is_unfinished(text: &str) -> bool {
    // No token starts with this, so the parser stops there at the latest, unless a heredoc takes it.
    let extended = format!("{text}\n@");
    let mut parser = Parser::new(0, &extended);
    parser.skip_newlines = true;
    let is_past = |span: Span| span.start as usize > text.len();
    parser.expression().is_err_and(|faults| {
        parser.rest().is_empty() || faults.iter().all(|fault| fault.span.is_some_and(is_past))
    })
}

pub(crate) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && cursor::leading_identifier(text).len() == text.len()
}
