//! Indentation, the spaces between tokens, and the alignment of `=` and of comments.

use unicode_segmentation::UnicodeSegmentation;

use crate::syntax::{Token, TokenKind as Kind};

pub(super) fn render(mut tokens: Vec<Token>) -> String {
    let end = tokens.len() - 1;
    let mut lines: Vec<Line> = tokens[..end]
        .split_inclusive_mut(Token::ends_line)
        .map(Line::new)
        .collect();
    let mut levels = Vec::new();
    for line in &mut lines {
        line.space(indent(&mut levels, nesting(line.tokens)));
    }
    align(&mut lines, |line| line.equals);
    align(&mut lines, |line| line.comment);
    let mut text = String::new();
    for token in &tokens {
        text.extend(std::iter::repeat_n(' ', token.spaces));
        text.push_str(&token.text);
    }
    text
}

struct Line<'l, 'a> {
    tokens: &'l mut [Token<'a>],
    /// The `=` of a value that ends on this line.
    equals: Option<usize>,
    /// A comment that follows code.
    comment: Option<usize>,
}

impl<'l, 'a> Line<'l, 'a> {
    fn new(tokens: &'l mut [Token<'a>]) -> Self {
        let last = tokens.len() - 1;
        let equals = (1..=last).find(|at| tokens[*at].is("="));
        let ends_here = |at: &usize| tokens[*at..].iter().map(Token::nesting).sum::<isize>() == 0;
        Self {
            equals: equals.filter(ends_here),
            comment: Some(last).filter(|at| *at > 0 && tokens[*at].kind == Kind::Comment),
            tokens,
        }
    }

    fn space(&mut self, level: usize) {
        let tokens = &mut *self.tokens;
        let blank = tokens[0].kind == Kind::Newline;
        tokens[0].spaces = if blank { 0 } else { 2 * level };
        for at in 1..tokens.len() {
            let earlier = at.checked_sub(2).map(|earlier| &tokens[earlier]);
            tokens[at].spaces = usize::from(are_apart(earlier, &tokens[at - 1], &tokens[at]));
        }
    }

    fn width(&self, before: usize) -> usize {
        let width = |token: &Token| token.spaces + token.text.graphemes(true).count();
        self.tokens[..before].iter().map(width).sum()
    }
}

/// How many more brackets the line opens than it closes, up to a heredoc.
fn nesting(tokens: &[Token]) -> isize {
    let code = tokens.iter().take_while(|t| t.kind != Kind::OpenHeredoc);
    let whole = |tokens: &[Token]| tokens.iter().map(Token::nesting).sum::<isize>();
    match tokens.iter().skip(1).position(|token| token.is("=")) {
        Some(at) if whole(&tokens[at + 1..]) == 0 => code.take(at + 1).map(Token::nesting).sum(),
        _ => code.map(Token::nesting).sum(),
    }
}

/// A line's level. However many brackets a line opens, they make one level, which `levels` counts.
fn indent(levels: &mut Vec<isize>, nesting: isize) -> usize {
    if nesting > 0 {
        levels.push(nesting);
        return levels.len() - 1;
    }
    let mut closing = -nesting;
    while let Some(open) = levels.last_mut().filter(|_| closing > 0) {
        let closed = closing.min(*open);
        (*open, closing) = (*open - closed, closing - closed);
        levels.pop_if(|open| *open == 0);
    }
    levels.len()
}

/// Puts the token that `column` picks in one column, in each run of lines that have one.
fn align(lines: &mut [Line], column: fn(&Line) -> Option<usize>) {
    for run in lines.chunk_by_mut(|a, b| column(a).is_some() && column(b).is_some()) {
        let width = |line: &Line| column(line).map(|at| (at, line.width(at)));
        let widest = run.iter().filter_map(width).map(|(_, width)| width).max();
        for line in run {
            if let Some(((at, width), widest)) = width(line).zip(widest) {
                line.tokens[at].spaces = widest - width + 1;
            }
        }
    }
}

/// Whether a space goes between `left` and `right`. The first rule that fits decides.
fn are_apart(earlier: Option<&Token>, left: &Token, right: &Token) -> bool {
    let is_name = |token: &Token| token.kind == Kind::Name;
    let joined = right.kind == Kind::Newline
        || (is_name(left) && (right.is("(") || right.is("::")))
        || (left.is("::") && is_name(right))
        || left.is(".")
        || [".", ",", "..."].iter().any(|symbol| right.is(symbol));
    if joined || left.is(",") {
        return !joined;
    }
    if matches!(left.kind, Kind::Text | Kind::OpenQuote | Kind::OpenHeredoc)
        || matches!(
            right.kind,
            Kind::Text | Kind::CloseQuote | Kind::CloseHeredoc
        )
    {
        return false;
    }
    if is_name(left) && left.text == "in" && earlier.is_some_and(is_name) {
        return true;
    }
    let is_indexed = matches!(left.kind, Kind::Name | Kind::Number) || left.nesting() < 0;
    if (right.is("[") && is_indexed) || left.is("!") {
        return false;
    }
    if left.is("-") {
        return earlier.is_some_and(|earlier| !BEFORE_NEGATION.iter().any(|s| earlier.is(s)));
    }
    if left.is("{") || right.is("}") {
        return !(left.is("{") && right.is("}"));
    }
    match (left.kind, right.kind) {
        (Kind::OpenSequence, _) => right.is("{"),
        (Kind::CloseSequence, Kind::OpenSequence) => false,
        (_, Kind::CloseSequence) => left.is("}"),
        _ => left.nesting() <= 0 && right.nesting() >= 0,
    }
}

/// After these, a minus sign negates.
const BEFORE_NEGATION: [&str; 21] = [
    "(", "{", "[", "=", ":", ",", "?", "+", "-", "*", "/", "%", "==", "!=", "<", "<=", ">", ">=",
    "&&", "||", "!",
];
