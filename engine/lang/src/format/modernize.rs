//! The few changes that go beyond spacing: labels get quotes, `"${x}"` loses them, and old
//! spellings of types are brought up to date.

use std::borrow::Cow;
use std::fmt::Write;
use std::ops::Range;

use crate::fault::Span;
use crate::syntax::{Block, Body, Token, TokenKind as Kind, tokenize};

pub(super) fn tokens<'a>(text: &'a str, body: &Body) -> Vec<Token<'a>> {
    let tokens = tokenize(text);
    let mut edits = Edits {
        tokens: &tokens,
        list: Vec::new(),
    };
    edits.body(body, &[]);
    edits.list.sort_by_key(|(range, _)| range.start);
    let (mut result, mut at) = (Vec::with_capacity(tokens.len()), 0);
    for (range, replacement) in edits.list {
        result.extend_from_slice(&tokens[at..range.start]);
        result.extend(replacement);
        at = range.end;
    }
    result.extend_from_slice(&tokens[at..]);
    result
}

struct Edits<'t, 'a> {
    tokens: &'t [Token<'a>],
    list: Vec<(Range<usize>, Vec<Token<'a>>)>,
}

impl Edits<'_, '_> {
    fn range(&self, span: Span) -> Range<usize> {
        let first_from = |at: u32| (self.tokens).partition_point(|token| token.start < at as usize);
        first_from(span.start)..first_from(span.end)
    }

    fn body(&mut self, body: &Body, within: &[&str]) {
        for attribute in &body.attributes {
            let range = self.range(attribute.value.span);
            let written = &self.tokens[range.clone()];
            let modern = match (within, attribute.name.text.as_str()) {
                (["variable"], "type") => modern_type(written),
                _ => unwrapped(written),
            };
            self.list.extend(modern.map(|tokens| (range, tokens)));
        }
        for block in &body.blocks {
            self.labels(block);
            self.body(&block.body, &[within, &[&block.kind.text]].concat());
        }
    }

    fn labels(&mut self, block: &Block) {
        let mut range = self.range(block.header());
        range.start += 1;
        let quoted = block.labels.iter().flat_map(|label| {
            [
                Token::new(Kind::OpenQuote, "\""),
                Token::new(Kind::Text, escaped(&label.text)),
                Token::new(Kind::CloseQuote, "\""),
            ]
        });
        self.list.push((range, quoted.collect()));
    }
}

fn escaped(text: &str) -> Cow<'static, str> {
    let mut out = String::new();
    for c in text.replace("${", "$${").replace("%{", "%%{").chars() {
        match c {
            '\n' | '\r' | '\t' | '"' | '\\' => out.extend(c.escape_default()),
            _ if c.is_control() || (c.is_whitespace() && c != ' ') => {
                let _ = write!(out, "\\u{:04x}", u32::from(c));
            }
            _ => out.push(c),
        }
    }
    out.into()
}

fn modern_type(written: &[Token]) -> Option<Vec<Token<'static>>> {
    let texts: Vec<&str> = written.iter().map(|token| &*token.text).collect();
    let modern = match texts[..] {
        ["list"] => "list(any)",
        ["map"] => "map(any)",
        ["set"] => "set(any)",
        ["\"", "string", "\""] => "string",
        ["\"", "list", "\""] => "list(string)",
        ["\"", "map", "\""] => "map(string)",
        _ => return None,
    };
    Some(vec![Token::new(Kind::Name, modern)])
}

/// The inside of a string that is one interpolation and nothing else.
fn unwrapped<'a>(written: &[Token<'a>]) -> Option<Vec<Token<'a>>> {
    let [quote, open, inside @ .., close, unquote] = written else {
        return None;
    };
    let frame = [quote.kind, open.kind, close.kind, unquote.kind];
    let wanted = [
        Kind::OpenQuote,
        Kind::OpenSequence,
        Kind::CloseSequence,
        Kind::CloseQuote,
    ];
    if frame != wanted || !open.text.starts_with('$') {
        return None;
    }
    let mut quotes = 0;
    for token in inside {
        match token.kind {
            Kind::OpenQuote => quotes += 1,
            Kind::CloseQuote => quotes -= 1,
            Kind::CloseSequence if quotes == 0 => return None,
            _ => {}
        }
    }
    let is_code = |token: &Token| token.kind != Kind::Newline;
    let inside = &inside[inside.iter().position(is_code)?..=inside.iter().rposition(is_code)?];
    let mut tokens = inside.to_vec();
    if needs_parentheses(inside) {
        tokens.insert(0, Token::new(Kind::Symbol, "("));
        tokens.push(Token::new(Kind::Symbol, ")"));
    }
    Some(tokens)
}

/// A line break is plain space inside `${…}`, but ends an argument outside any bracket.
fn needs_parentheses(tokens: &[Token]) -> bool {
    let [first, .., last] = tokens else {
        return false;
    };
    let mut depth = 0;
    let exposed = tokens[..tokens.len() - 1].iter().any(|token| {
        depth += token.nesting();
        depth == 0 && token.ends_line()
    });
    let has_lines = tokens.iter().any(|token| token.kind == Kind::Newline);
    exposed || (has_lines && !(first.is("(") && last.is(")")))
}
