//! A file as a flat list of tokens, with its comments and spacing, which the tree leaves out.

use std::borrow::Cow;

use super::cursor::leading_identifier;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum TokenKind {
    Name,
    Number,
    /// An operator, a bracket or any other punctuation.
    Symbol,
    Newline,
    /// One that runs to the end of its line includes the line break.
    Comment,
    OpenQuote,
    CloseQuote,
    /// With its line break.
    OpenHeredoc,
    CloseHeredoc,
    /// Literal text in a string or heredoc.
    Text,
    /// `${` or `%{`, with any `~`.
    OpenSequence,
    CloseSequence,
    End,
}

use TokenKind as Kind;

#[derive(Clone)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: Cow<'a, str>,
    pub start: usize,
    /// How many spaces and tabs come before it.
    pub spaces: usize,
}

impl<'a> Token<'a> {
    pub fn new(kind: Kind, text: impl Into<Cow<'a, str>>) -> Self {
        Self {
            kind,
            text: text.into(),
            start: 0,
            spaces: 0,
        }
    }

    pub fn is(&self, symbol: &str) -> bool {
        self.kind == Kind::Symbol && self.text == symbol
    }

    pub fn ends_line(&self) -> bool {
        matches!(self.kind, Kind::Newline | Kind::Comment) && self.text.ends_with('\n')
    }

    /// 1 for an opening bracket, and -1 for a closing one.
    pub fn nesting(&self) -> isize {
        match (self.kind, &*self.text) {
            (Kind::OpenSequence, _) | (Kind::Symbol, "(" | "[" | "{") => 1,
            (Kind::CloseSequence, _) | (Kind::Symbol, ")" | "]" | "}") => -1,
            _ => 0,
        }
    }
}

/// What the next token is inside of.
#[derive(Clone, Copy)]
enum Inside<'a> {
    Braces,
    Sequence,
    Quotes,
    Heredoc(&'a str),
}

/// The tokens of any text, valid or not. The last is [`TokenKind::End`].
pub(crate) fn tokenize(text: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut open, mut at) = (Vec::new(), Vec::new(), 0);
    loop {
        let mut spaces = 0;
        let (kind, length) = match open.last() {
            Some(Inside::Quotes) => in_template(&text[at..], true),
            Some(Inside::Heredoc(delimiter)) => {
                let starts_line = text[..at].ends_with('\n');
                let line = starts_line.then(|| text[at..].lines().next()).flatten();
                match line.filter(|line| line.trim() == *delimiter) {
                    Some(line) => (Kind::CloseHeredoc, line.len()),
                    None => in_template(&text[at..], false),
                }
            }
            inside => {
                spaces = text.len() - at - text[at..].trim_start_matches([' ', '\t']).len();
                at += spaces;
                in_code(&text[at..], matches!(inside, Some(Inside::Sequence)))
            }
        };
        let written = &text[at..at + length];
        match (kind, written) {
            (Kind::Symbol, "{") => open.push(Inside::Braces),
            (Kind::OpenSequence, _) => open.push(Inside::Sequence),
            (Kind::OpenQuote, _) => open.push(Inside::Quotes),
            (Kind::OpenHeredoc, _) => open.push(Inside::Heredoc(heredoc_delimiter(written))),
            (Kind::Symbol, "}")
            | (Kind::CloseSequence | Kind::CloseQuote | Kind::CloseHeredoc, _) => drop(open.pop()),
            _ => {}
        }
        tokens.push(Token {
            start: at,
            spaces,
            ..Token::new(kind, written)
        });
        at += length;
        if kind == Kind::End {
            return tokens;
        }
    }
}

fn heredoc_delimiter(text: &str) -> &str {
    let after = &text[2..];
    leading_identifier(after.strip_prefix('-').unwrap_or(after))
}

fn in_code(rest: &str, in_sequence: bool) -> (Kind, usize) {
    const LONG_SYMBOLS: [&str; 9] = ["...", "::", "==", "!=", "<=", ">=", "&&", "||", "=>"];
    let line = || rest.find('\n').map_or(rest.len(), |at| at + 1);
    match rest.as_bytes() {
        [] => (Kind::End, 0),
        [b'\n', ..] | [b'\r', b'\n', ..] => (Kind::Newline, line()),
        [b'#', ..] | [b'/', b'/', ..] => (Kind::Comment, line()),
        [b'/', b'*', ..] => {
            let end = rest[2..].find("*/");
            (Kind::Comment, end.map_or(rest.len(), |at| at + 4))
        }
        [b'"', ..] => (Kind::OpenQuote, 1),
        [b'<', b'<', ..] if !heredoc_delimiter(rest).is_empty() => (Kind::OpenHeredoc, line()),
        [b'}', ..] if in_sequence => (Kind::CloseSequence, 1),
        [b'~', b'}', ..] if in_sequence => (Kind::CloseSequence, 2),
        [b'0'..=b'9', ..] => (Kind::Number, number_length(rest.as_bytes())),
        _ => match leading_identifier(rest).len() {
            0 => {
                let long = LONG_SYMBOLS.iter().find(|long| rest.starts_with(**long));
                let one = rest.chars().next().map_or(0, char::len_utf8);
                (Kind::Symbol, long.map_or(one, |long| long.len()))
            }
            length => (Kind::Name, length),
        },
    }
}

fn number_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    loop {
        at += match bytes[at..] {
            [b'0'..=b'9', ..] => 1,
            [b'.' | b'e' | b'E', b'0'..=b'9', ..] => 2,
            [b'e' | b'E', b'+' | b'-', b'0'..=b'9', ..] => 3,
            _ => return at,
        };
    }
}

fn in_template(rest: &str, quoted: bool) -> (Kind, usize) {
    let (bytes, mut at) = (rest.as_bytes(), 0);
    loop {
        let boundary = match bytes[at..] {
            [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => {
                at += 3;
                continue;
            }
            [b'\\', b'\\' | b'"', ..] if quoted => {
                at += 2;
                continue;
            }
            [b'\n', ..] if !quoted => return (Kind::Text, at + 1),
            [] => (Kind::End, 0),
            [b'$' | b'%', b'{', b'~', ..] => (Kind::OpenSequence, 3),
            [b'$' | b'%', b'{', ..] => (Kind::OpenSequence, 2),
            [b'"', ..] if quoted => (Kind::CloseQuote, 1),
            // A string that is never closed ends with its line.
            [b'\n', ..] => (Kind::CloseQuote, 0),
            _ => {
                at += 1;
                continue;
            }
        };
        return if at > 0 { (Kind::Text, at) } else { boundary };
    }
}
