//! HCL's native syntax: text in, a tree with spans out.
//!
//! The parser is ours because `hcl-edit` refuses configurations that OpenTofu accepts: a repeated
//! object key, more than 64 levels of nesting, a heredoc line that starts with its delimiter.
//! No message here quotes the source, which may be a secret.

mod ast;
mod cursor;
mod expression;
mod shape;
mod structure;
mod template;
mod walk;

pub(crate) use ast::*;
use cursor::Parser;
pub(crate) use cursor::curly_quote;
pub(crate) use shape::missing_argument;
pub(crate) use walk::{Visit, walk, walk_block, walk_body};

use crate::fault::Outcome;

pub(crate) fn parse_file(file: u32, text: &str) -> Outcome<Body> {
    Parser::new(file, text).file()
}

/// Parses text that holds one expression and nothing else.
pub(crate) fn parse_expression(file: u32, text: &str) -> Outcome<Expr> {
    let mut parser = Parser::new(file, text);
    parser.skip_newlines = true;
    let expr = parser.expression()?;
    match parser.peek() {
        None => Ok(expr),
        Some(_) => Err(parser.expected("the end of the expression")),
    }
}

pub(crate) fn is_identifier(text: &str) -> bool {
    !text.is_empty() && cursor::leading_identifier(text).len() == text.len()
}
