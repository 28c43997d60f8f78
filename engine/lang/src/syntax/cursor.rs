//! The parser's position, and the pieces that every rule is made of.

use purlin_model::value::MAX_DEPTH;
use unicode_ident::{is_xid_continue, is_xid_start};

use super::Name;
use crate::fault::{Fault, Faults, Outcome, Span};

pub(super) const CURLY_QUOTES: [char; 5] = ['“', '”', '„', '‘', '’'];

pub(super) struct Parser<'a> {
    file: u32,
    pub text: &'a str,
    pub at: usize,
    /// Whether a line break is plain space here, as it is between brackets.
    pub skip_newlines: bool,
    pub depth: usize,
    /// Empty unless `text` is the inside of a JSON string.
    shifts: &'a [Shift],
}

/// From this place in a decoded string on, its bytes are those of the file from `written` on.
pub(super) struct Shift {
    pub decoded: u32,
    pub written: u32,
}

pub(super) fn leading_identifier(text: &str) -> &str {
    if !text.starts_with(|c| is_xid_start(c) || c == '_') {
        return "";
    }
    &text[..text
        .find(|c| !is_xid_continue(c) && c != '-')
        .unwrap_or(text.len())]
}

impl<'a> Parser<'a> {
    pub fn new(file: u32, text: &'a str) -> Self {
        Self::embedded(file, text, &[], 0)
    }

    pub fn embedded(file: u32, text: &'a str, shifts: &'a [Shift], depth: usize) -> Self {
        Self {
            file,
            text,
            at: 0,
            skip_newlines: false,
            depth,
            shifts,
        }
    }

    pub fn rest(&self) -> &'a str {
        &self.text[self.at..]
    }

    pub fn span(&self, start: usize, end: usize) -> Span {
        let written = |at: u32| {
            let passed = self.shifts.partition_point(|shift| shift.decoded <= at);
            let shift = self.shifts[..passed].last();
            shift.map_or(at, |shift| shift.written + (at - shift.decoded))
        };
        Span {
            file: self.file,
            start: written(start as u32),
            end: written(end as u32),
        }
    }

    /// The fault for a curly quote, if there is one at `at`.
    pub fn curly_quote(&self, at: usize) -> Option<Fault> {
        let next = self.text[at..].chars().next();
        let quote = next.filter(|c| CURLY_QUOTES.contains(c))?;
        let fault = Fault::new(
            "curly_quote",
            self.span(at, at + quote.len_utf8()),
            "this is a curly quote, which word processors insert",
        );
        Some(fault.help("Replace it with a straight double quote (\")."))
    }

    pub fn since(&self, start: usize) -> Span {
        self.span(start, self.at)
    }

    /// Where the next token starts, past spaces and comments.
    fn next_token(&self, newlines: bool) -> usize {
        let mut rest = self.rest();
        loop {
            rest = match rest.as_bytes() {
                [b' ' | b'\t', ..] | [b'\r', b'\n', ..] => &rest[1..],
                [b'\n', ..] if newlines => &rest[1..],
                [b'#', ..] | [b'/', b'/', ..] => &rest[rest.find('\n').unwrap_or(rest.len())..],
                [b'/', b'*', ..] => match rest[2..].split_once("*/") {
                    Some((_, after)) => after,
                    None => break,
                },
                _ => break,
            };
        }
        self.text.len() - rest.len()
    }

    /// The text from the next token on.
    pub fn ahead(&self) -> &'a str {
        &self.text[self.next_token(self.skip_newlines)..]
    }

    pub fn peek(&self) -> Option<char> {
        self.ahead().chars().next()
    }

    /// Moves to the next token, and gives its position.
    pub fn start(&mut self) -> usize {
        self.at = self.next_token(self.skip_newlines);
        self.at
    }

    pub fn skip_blank_lines(&mut self) {
        self.at = self.next_token(true);
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let found = self.ahead().starts_with(token);
        if found {
            self.at = self.start() + token.len();
        }
        found
    }

    pub fn eat_keyword(&mut self, keyword: &str) -> bool {
        leading_identifier(self.ahead()) == keyword && self.eat(keyword)
    }

    pub fn expect(&mut self, token: &str, description: &str) -> Outcome<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(description))
        }
    }

    /// Expects the bracket that closes the one at `opened`.
    pub fn close(&mut self, opened: usize, token: &str, description: &str) -> Outcome<()> {
        match self.peek() {
            None => Err(self.unclosed(opened, token)),
            Some(_) => self.expect(token, description),
        }
    }

    pub fn name(&mut self, description: &str) -> Outcome<Name> {
        let text = leading_identifier(self.ahead());
        if text.is_empty() {
            return Err(self.expected(description));
        }
        let start = self.start();
        self.at += text.len();
        Ok(Name {
            text: text.to_owned(),
            span: self.since(start),
        })
    }

    /// Goes one level down. An error ends the parse, so only success needs `ascend`.
    pub fn descend(&mut self) -> Outcome<()> {
        // The attribute that holds 256 brackets is itself a level.
        if self.depth > MAX_DEPTH {
            return Err(Fault::too_deep(self.span(self.at, self.at)).into());
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    pub fn error(&self, span: Span, message: impl Into<String>, help: &str) -> Faults {
        Fault::new("syntax_error", span, message).help(help).into()
    }

    pub fn unclosed(&self, opened: usize, token: &str) -> Faults {
        let message = format!("this bracket is never closed by a `{token}`");
        self.error(
            self.span(opened, opened + 1),
            message,
            "Add the closing bracket.",
        )
    }

    pub fn expected(&self, description: &str) -> Faults {
        let ahead = self.ahead();
        let at = self.text.len() - ahead.len();
        let next = ahead.chars().next();
        let span = self.span(
            at,
            at + next.filter(|c| *c != '\n').map_or(0, char::len_utf8),
        );
        if let Some(fault) = self.curly_quote(at) {
            return fault.into();
        }
        let (found, help) = match next {
            None => ("the end of the text".to_owned(), None),
            Some('\n') => ("the end of the line".to_owned(), None),
            Some('/') if ahead.starts_with("/*") => {
                return self.error(span, "this comment never ends", "Close it with `*/`.");
            }
            Some('"') => ("a string".to_owned(), None),
            Some('\'') => (
                "a single quote".to_owned(),
                Some("Strings take double quotes."),
            ),
            Some(';') => (
                "`;`".to_owned(),
                Some("Put each argument on a line of its own."),
            ),
            Some(c) if c.is_ascii_digit() => ("a number".to_owned(), None),
            Some(c) if c.is_alphabetic() || c == '_' => ("a name".to_owned(), None),
            Some(c) if c.is_ascii_punctuation() => (format!("`{c}`"), None),
            Some(c) => (
                format!("the character U+{:04X}", u32::from(c)),
                Some("Delete it. It may be invisible, or look like a space."),
            ),
        };
        let fault = Fault::new(
            "syntax_error",
            span,
            format!("expected {description}, but found {found}"),
        );
        Fault {
            help: help.map(str::to_owned),
            ..fault
        }
        .into()
    }
}
