//! Quoted strings and heredocs.

use super::cursor::{CURLY_QUOTES, Parser, leading_identifier};
use super::{Expr, ExprKind, Loop, Part};
use crate::fault::{Faults, Outcome, Span};

/// A template before its directives are nested. Strip markers and indentation work on this form.
enum Piece {
    Text(String),
    Interpolation(Expr),
    If(Span, Expr),
    For(Span, Box<Loop>),
    /// `else`, `endif` or `endfor`.
    End(Span, &'static str),
}

#[derive(Default)]
struct Pieces {
    list: Vec<Piece>,
    strip_next: bool,
    open_directives: usize,
}

impl Pieces {
    /// Adds a run of text. In a heredoc it ends with its line, and so does the reach of a `~`.
    fn text(&mut self, text: String) {
        if !text.is_empty() {
            let strip = std::mem::take(&mut self.strip_next);
            self.list.push(Piece::Text(if strip {
                text.trim_start().to_owned()
            } else {
                text
            }));
        }
    }

    fn strip_previous(&mut self) {
        if let Some(Piece::Text(text)) = self.list.last_mut() {
            text.truncate(text.trim_end().len());
        }
    }

    /// Removes the indentation that all lines share, blank ones aside.
    fn dedent(&mut self) {
        let (mut lines, mut at_line_start) = (Vec::new(), true);
        for piece in &mut self.list {
            let starts_line = std::mem::take(&mut at_line_start);
            match piece {
                Piece::Text(text) => {
                    at_line_start = text.ends_with('\n');
                    if starts_line && !(at_line_start && text.trim().is_empty()) {
                        lines.push(text);
                    }
                }
                _ if starts_line => return,
                _ => {}
            }
        }
        let indent = |line: &str| line.chars().take_while(|c| c.is_whitespace()).count();
        let shared = lines.iter().map(|line| indent(line)).min().unwrap_or(0);
        for line in lines {
            *line = line.chars().skip(shared).collect();
        }
    }
}

impl Parser<'_> {
    pub fn quoted(&mut self) -> Outcome<Expr> {
        let start = self.at;
        self.at += 1;
        let mut pieces = Pieces::default();
        loop {
            pieces.text(self.literal_text(true)?);
            match self.rest().chars().next() {
                Some('"') => break,
                Some('$' | '%') => self.sequence(&mut pieces)?,
                _ => {
                    let help = "Close it with `\"`. For text of several lines, use \\n or a heredoc (<<EOT).";
                    return Err(self.unterminated_string(start, help));
                }
            }
        }
        self.at += 1;
        self.template(pieces, start)
    }

    pub fn unterminated_string(&self, start: usize, help: &str) -> Faults {
        let curly = self.text[start..self.at].rfind(CURLY_QUOTES);
        if let Some(fault) = curly.and_then(|offset| self.curly_quote(start + offset)) {
            return fault.into();
        }
        self.error(
            self.span(start, start + 1),
            "this string does not end on its line",
            help,
        )
    }

    pub fn heredoc(&mut self) -> Outcome<Expr> {
        let start = self.at;
        let indented = self.rest().starts_with("<<-");
        self.at += if indented { 3 } else { 2 };
        let delimiter = leading_identifier(self.rest());
        self.at += delimiter.len();
        let opener = self.since(start);
        match ["\n", "\r\n"]
            .iter()
            .find(|newline| self.rest().starts_with(**newline))
        {
            Some(newline) if !delimiter.is_empty() => self.at += newline.len(),
            _ => {
                let help =
                    "Write a name straight after `<<`, and nothing after it, not even a space.";
                return Err(self.error(opener, "this heredoc does not start properly", help));
            }
        }
        let mut pieces = Pieces::default();
        while !self.eat_delimiter(delimiter) {
            if self.rest().is_empty() {
                let help = "End it with its delimiter, alone on a line.";
                return Err(self.error(opener, "this heredoc never ends", help));
            }
            self.unquoted_piece(&mut pieces)?;
        }
        if indented {
            pieces.dedent();
        }
        self.template(pieces, start)
    }

    pub fn whole_template(&mut self) -> Outcome<Expr> {
        let mut pieces = Pieces::default();
        while !self.rest().is_empty() {
            self.unquoted_piece(&mut pieces)?;
        }
        self.template(pieces, 0)
    }

    /// Reads to the end of the line, or past its next `${…}` or `%{…}`.
    fn unquoted_piece(&mut self, pieces: &mut Pieces) -> Outcome<()> {
        let text = self.literal_text(false)?;
        let ended_line = text.ends_with('\n');
        pieces.text(text);
        if !ended_line && !self.rest().is_empty() {
            self.sequence(pieces)?;
        }
        Ok(())
    }

    fn eat_delimiter(&mut self, delimiter: &str) -> bool {
        if !self.text[..self.at].ends_with('\n') {
            return false;
        }
        let line = self.rest().split('\n').next().unwrap_or("");
        let found = line.trim() == delimiter;
        if found {
            self.at += line.trim_end().len();
        }
        found
    }

    /// Reads up to a `${` or `%{`, the end of the line, or the closing quote.
    fn literal_text(&mut self, quoted: bool) -> Outcome<String> {
        let mut text = String::new();
        while let Some(c) = self.rest().chars().next() {
            match self.rest().as_bytes() {
                [b'$', b'$', b'{', ..] | [b'%', b'%', b'{', ..] => {
                    text.extend([c, '{']);
                    self.at += 3;
                }
                [b'$' | b'%', b'{', ..] => break,
                [b'"' | b'\n' | b'\r', ..] if quoted => break,
                [b'\\', ..] if quoted => text.push(self.escape()?),
                _ => {
                    text.push(c);
                    self.at += c.len_utf8();
                    if c == '\n' {
                        break;
                    }
                }
            }
        }
        Ok(text)
    }

    fn escape(&mut self) -> Outcome<char> {
        let rest = self.rest();
        let code_point = |length: usize| {
            let hex = rest
                .get(2..length)
                .filter(|hex| hex.bytes().all(|b| b.is_ascii_hexdigit()))?;
            Some((char::from_u32(u32::from_str_radix(hex, 16).ok()?)?, length))
        };
        let escaped = match rest.as_bytes().get(1) {
            Some(b'n') => Some(('\n', 2)),
            Some(b'r') => Some(('\r', 2)),
            Some(b't') => Some(('\t', 2)),
            Some(b'"') => Some(('"', 2)),
            Some(b'\\') => Some(('\\', 2)),
            Some(b'u') => code_point(6),
            Some(b'U') => code_point(10),
            _ => None,
        };
        let Some((c, length)) = escaped else {
            let help = r#"Write \\ for a backslash. The escapes are \n, \r, \t, \", \uNNNN and \UNNNNNNNN."#;
            return Err(self.error(
                self.span(self.at, self.at + 1),
                "this is not a valid escape",
                help,
            ));
        };
        self.at += length;
        Ok(c)
    }

    /// Reads a `${…}` or `%{…}`.
    fn sequence(&mut self, pieces: &mut Pieces) -> Outcome<()> {
        let (start, interpolates) = (self.at, self.rest().starts_with('$'));
        self.at += 2;
        if self.rest().starts_with('~') {
            self.at += 1;
            pieces.strip_previous();
        }
        let outer = std::mem::replace(&mut self.skip_newlines, true);
        let piece = if interpolates {
            Piece::Interpolation(self.expression()?)
        } else {
            self.directive(start, &mut pieces.open_directives)?
        };
        pieces.list.push(piece);
        pieces.strip_next = self.eat("~}");
        if !pieces.strip_next {
            self.close(start + 1, "}", "`}` (write $${ or %%{ for the plain text)")?;
        }
        self.skip_newlines = outer;
        Ok(())
    }

    fn directive(&mut self, start: usize, open: &mut usize) -> Outcome<Piece> {
        let keywords = ["if", "for", "else", "endif", "endfor"];
        let Some(keyword) = keywords
            .into_iter()
            .find(|keyword| self.eat_keyword(keyword))
        else {
            return Err(
                self.expected("if, else, endif, for or endfor (write %%{ for the plain text)")
            );
        };
        let span = self.since(start);
        let piece = match keyword {
            "if" => Piece::If(span, self.expression()?),
            "for" => Piece::For(span, Box::new(self.loop_head()?)),
            _ => Piece::End(span, keyword),
        };
        if matches!(keyword, "if" | "for") {
            self.descend()?;
            *open += 1;
        } else if keyword != "else" && *open > 0 {
            self.ascend();
            *open -= 1;
        }
        Ok(piece)
    }

    fn template(&self, pieces: Pieces, start: usize) -> Outcome<Expr> {
        let alone = pieces.list.len() == 1;
        let mut parts = match self.nest(&mut pieces.list.into_iter())? {
            (parts, None) => parts,
            (_, Some((span, keyword))) => return Err(self.stray(span, keyword)),
        };
        let kind = match (parts.pop(), parts.is_empty()) {
            (None, _) => ExprKind::Literal("".into()),
            (Some(Part::Text(text)), true) => ExprKind::Literal(text.into()),
            (Some(Part::Interpolation(expr)), _) if alone => ExprKind::Wrapped(expr),
            (last, _) => ExprKind::Template(parts.into_iter().chain(last).collect()),
        };
        Ok(Expr::new(kind, self.since(start)))
    }

    /// Builds parts up to the end of the template, or to a closing directive, which comes second.
    fn nest(
        &self,
        pieces: &mut impl Iterator<Item = Piece>,
    ) -> Outcome<(Vec<Part>, Option<Ending>)> {
        let mut parts = Vec::new();
        while let Some(piece) = pieces.next() {
            match piece {
                Piece::Text(text) => match parts.last_mut() {
                    Some(Part::Text(earlier)) => earlier.push_str(&text),
                    _ => parts.push(Part::Text(text)),
                },
                Piece::Interpolation(expr) => parts.push(Part::Interpolation(expr)),
                Piece::End(span, keyword) => return Ok((parts, Some((span, keyword)))),
                Piece::For(span, head) => {
                    let (body, ending) = self.nest(pieces)?;
                    self.check_ending(span, ending, "endfor")?;
                    parts.push(Part::For(*head, body));
                }
                Piece::If(span, condition) => {
                    let (then, ending) = self.nest(pieces)?;
                    let (otherwise, ending) = match ending {
                        Some((_, "else")) => self.nest(pieces)?,
                        _ => (Vec::new(), ending),
                    };
                    self.check_ending(span, ending, "endif")?;
                    parts.push(Part::If {
                        condition,
                        then,
                        otherwise,
                    });
                }
            }
        }
        Ok((parts, None))
    }

    fn check_ending(&self, opened: Span, ending: Option<Ending>, wanted: &str) -> Outcome<()> {
        match ending {
            Some((_, keyword)) if keyword == wanted => Ok(()),
            Some((span, keyword)) => Err(self.stray(span, keyword)),
            None => Err(self.error(
                opened,
                "this directive never ends",
                &format!("Add %{{ {wanted} }}."),
            )),
        }
    }

    fn stray(&self, span: Span, keyword: &str) -> Faults {
        let help = "Each `if` needs an `endif` and each `for` an `endfor`, innermost first.";
        self.error(
            span,
            format!("this `{keyword}` matches no open directive"),
            help,
        )
    }
}

type Ending = (Span, &'static str);
