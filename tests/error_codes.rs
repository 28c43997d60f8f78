//! Holds docs/errors.md to the codes that the Rust and Python sources make.
//!
//! The code in each call to a maker is traced to its text. One that cannot be traced fails the
//! test, so a new way of making codes has to be added to the tables below.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What takes a code: a part of its callers' paths, its name, and the code's place among its
/// arguments. A name that ends in `{` is a struct with a field `code`, and one that starts with
/// `.` is only a method.
const MAKERS: &[(&str, &str, usize)] = &[
    (".rs", "Diagnostic{", 0),
    (".rs", "Diagnostic::error", 0),
    (".rs", "Diagnostic::new", 1),
    (".rs", "Diagnostic::problem", 0),
    (".rs", "Diagnostic::warning", 0),
    (".rs", "DiagnosticParts{", 0),
    (".rs", "Error::new", 0),
    (".rs", "Failure::bug", 0),
    (".rs", "Failure::new", 0),
    (".rs", "Fault{", 0),
    (".rs", "Fault::new", 0),
    (".rs", "syntax::read", 1),
    (".py", "Diagnostic", 0),
    (".py", "Error", 0),
    (".py", "__init__", 0),
    ("cli/", "warning", 0),
    ("cli/src/failure.rs", "diagnostic", 1),
    ("engine/core/src/plan/edit.rs", "refuse", 0),
    ("engine/lang/src/eval/access.rs", "fault", 0),
    ("engine/lang/src/evaluation/", "verify", 2),
    ("engine/lang/src/functions/files.rs", "fault", 0),
    ("engine/server/", "Slots::new", 0),
    ("engine/server/src/plugins/", "fault", 0),
    ("engine/server/", "check_name", 0),
    ("engine/store/src/disk/user_key.rs", "refuse", 0),
    ("installer/", "Error{", 0),
    ("installer/src/native/mod.rs", "refused", 0),
    ("installer/src/providers/protocol.rs", "warn", 0),
    ("providers/", ".check_text", 0),
    ("providers/", "warn", 0),
    ("providers/sdk/", "Error::with_status", 1),
];

/// `Slots::new` and `check_name` build a code around the word that they are given.
const BUILT: &[(&str, &str)] = &[
    ("calls", "too_many_calls"),
    ("group", "invalid_group"),
    ("runs", "too_many_runs"),
    ("stack", "invalid_stack_name"),
    ("stage", "invalid_stage_name"),
    ("uploads", "too_many_uploads"),
    ("user", "invalid_user"),
];

/// Files whose variable `code` gets its values from another statement, and how that one starts.
const CHOSEN: &[(&str, &str)] = &[
    ("engine/lang/src/watch.rs", "let ( code , passed"),
    ("engine/server/src/wire/diagnostic.rs", "let ( severity ,"),
];

/// Arguments that add no code, by the ends of their files' paths and without spaces.
const PASSED_ON: &[(&str, &str)] = &[
    // Made elsewhere.
    ("cli/src/commands/providers.rs", "&found.code"),
    ("cli/src/failure.rs", "&found.code"),
    ("installer/src/error.rs", "error.code"),
    ("lang/src/sources.rs", "fault.code"),
    ("purlin_sdk/errors.py", "error.code"),
    ("sdk/src/served.rs", "cause.code()"),
    ("wire/diagnostic.rs", "diagnostic.code.clone()"),
    // In `BUILT`.
    ("shared/accounts.rs", r#"format!("invalid_{of}")"#),
    ("shared/slots.rs", r#"format!("too_many_{of}")"#),
    ("wire/request.rs", r#"format!("invalid_{of}_name")"#),
    // Given to something else of a maker's name.
    ("purlin_http/transport.py", "why"),
    ("purlin_sdk/errors.py", "summary"),
    ("service/environment.rs", "&name"),
];

/// Words that look like codes where they stand, but that no user gets as one.
const NOT_CODES: &[&str] = &[
    // Settings, which are chosen together with a code.
    "max_evaluation_time",
    "max_run_memory_mib",
    // The engine reports it as `invalid_call`.
    "function_failed",
    // The Rust SDK sends these errors as a gRPC status, without their codes.
    "provider_panicked",
    "unimplemented",
];

#[derive(Debug)]
struct Token {
    /// A name with its `::` path, a string with its quotes, or one other character.
    text: String,
    line: usize,
}

impl Token {
    /// The text of a string that could be a code.
    fn word(&self) -> Option<&str> {
        let text = self.text.strip_prefix('"')?.strip_suffix('"')?;
        let fits = |c| matches!(c, 'a'..='z' | '0'..='9' | '_');
        (!text.is_empty() && text.chars().all(fits)).then_some(text)
    }

    fn nesting(&self) -> i32 {
        match &*self.text {
            "(" | "[" | "{" => 1,
            ")" | "]" | "}" => -1,
            _ => 0,
        }
    }
}

/// The length of the string that starts `text`, and ends with `close`.
fn string_length(text: &str, open: usize, close: &str, escapes: bool) -> usize {
    let (bytes, mut at) = (text.as_bytes(), open);
    while !bytes[at..].starts_with(close.as_bytes()) {
        at += if escapes && bytes[at] == b'\\' { 2 } else { 1 };
    }
    at + close.len()
}

fn token_length(rest: &str, python: bool) -> usize {
    let first = rest.chars().next().unwrap();
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let raw = (rest.strip_prefix("br").or(rest.strip_prefix('r'))).filter(|_| !python);
    if let Some(raw) = raw.filter(|raw| raw.trim_start_matches('#').starts_with('"')) {
        let close = format!("\"{}", &raw[..raw.find('"').unwrap()]);
        string_length(rest, rest.find('"').unwrap() + 1, &close, false)
    } else if python && (rest.starts_with("\"\"\"") || rest.starts_with("'''")) {
        string_length(rest, 3, &rest[..3], true)
    } else if first == '"' || first == '\'' && python {
        string_length(rest, 1, &rest[..1], true)
    } else if rest.starts_with("'\\") || first == '\'' && rest.chars().nth(2) == Some('\'') {
        string_length(rest, 1, "'", true)
    } else if is_name(first) {
        let name = rest.find(|c| !is_name(c)).unwrap_or(rest.len());
        match rest[name..].strip_prefix("::") {
            Some(more) if more.starts_with(is_name) => name + 2 + token_length(more, python),
            _ => name,
        }
    } else {
        first.len_utf8()
    }
}

fn tokens(mut rest: &str, python: bool) -> Vec<Token> {
    let (mut tokens, mut line) = (Vec::new(), 1);
    while !rest.is_empty() {
        let is_comment = rest.starts_with(if python { "#" } else { "//" });
        let (text, after) = rest.split_at(match is_comment {
            true => rest.find('\n').unwrap_or(rest.len()),
            false => token_length(rest, python),
        });
        if !is_comment && !text.trim().is_empty() {
            let text = text.to_owned();
            tokens.push(Token { text, line });
        }
        line += text.matches('\n').count();
        rest = after;
    }
    while let Some(at) = (0..tokens.len()).find(|&at| starts(&tokens[at..], "mod tests {")) {
        let length = until(&tokens[at + 3..], "}").len();
        tokens.drain(at..at + 4 + length);
    }
    tokens
}

fn starts(tokens: &[Token], words: &str) -> bool {
    (words.split(' ').enumerate()).all(|(at, word)| tokens.get(at).is_some_and(|t| t.text == word))
}

/// The tokens before the first `end` outside brackets, or before the bracket that closes them.
fn until<'t>(tokens: &'t [Token], end: &str) -> &'t [Token] {
    let mut depth = 0;
    let length = tokens.iter().position(|token| {
        let ends = depth == 0 && token.text == end;
        depth += token.nesting();
        ends || depth < 0
    });
    &tokens[..length.unwrap_or(tokens.len())]
}

/// The items of a list, given what follows its opening bracket.
fn items(tokens: &[Token]) -> Vec<&[Token]> {
    let (mut rest, mut items) = (until(tokens, ""), Vec::new());
    while !rest.is_empty() {
        let item = until(rest, ",");
        rest = rest.get(item.len() + 1..).unwrap_or_default();
        items.push(item);
    }
    items
}

struct Source {
    path: String,
    tokens: Vec<Token>,
}

impl Source {
    fn new(path: &str, text: &str) -> Self {
        Self {
            path: path.to_owned(),
            tokens: tokens(text, path.ends_with(".py")),
        }
    }

    fn makers(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let here = MAKERS.iter().filter(|(part, ..)| self.path.contains(part));
        here.map(|&(_, name, place)| (name, place))
    }

    /// The name at `at`, with `Self` spelt out.
    fn name(&self, at: usize) -> String {
        let name = &self.tokens[at].text;
        let own_type = name.strip_prefix("Self").and_then(|rest| {
            let opens_block = |&at: &usize| {
                let starts_line = at == 0 || self.tokens[at - 1].line < self.tokens[at].line;
                self.tokens[at].text == "impl" && starts_line
            };
            let header = until(&self.tokens[(0..at).rfind(opens_block)?..], "{");
            Some(format!("{}{rest}", header.last()?.text))
        });
        own_type.unwrap_or_else(|| name.clone())
    }

    /// The expression for a code that is given at `at`: to a maker, or in an assignment.
    fn given(&self, at: usize) -> Option<&[Token]> {
        let rest = &self.tokens[at..];
        if starts(rest, ". code =") && !starts(rest, ". code = =") {
            return Some(self.statement(at + 3));
        }
        let bracket = rest.get(1).filter(|next| next.nesting() > 0)?;
        let before = &*self.tokens[at.checked_sub(1)?].text;
        let declares = ["class", "def", "enum", "fn", "for", "impl", "struct"].contains(&before);
        let name = self.name(at) + bracket.text.trim_matches('(');
        // The bridge's `warn` takes a whole failure, which is read where it is made.
        let is_namesake = name.ends_with("io::Error::new")
            || name == "warn" && self.path.starts_with("providers/terraform/");
        if declares || is_namesake {
            return None;
        }
        let is_called = |maker: &str| match maker.strip_prefix('.') {
            Some(method) => before == "." && name == method,
            None => name
                .strip_suffix(maker)
                .is_some_and(|path| path.is_empty() || path.ends_with("::")),
        };
        let (_, place) = self.makers().find(|(maker, _)| is_called(maker))?;
        let items = items(&rest[2..]);
        let is_named = |item: &&&[Token]| starts(item, "code :") || starts(item, "code =");
        match items.iter().find(is_named) {
            Some(item) => Some(&item[2..]),
            None if bracket.text == "{" => {
                (items.into_iter()).find(|item| item.len() == 1 && starts(item, "code"))
            }
            None => items.get(place).copied(),
        }
    }

    /// From `at` to the end of its statement.
    fn statement(&self, at: usize) -> &[Token] {
        let rest = &self.tokens[at..];
        if !self.path.ends_with(".py") {
            return until(rest, ";");
        }
        let (mut depth, mut line) = (0, rest[0].line);
        let inside = rest.iter().take_while(|token| {
            let goes_on = depth > 0 || token.line == line;
            (depth, line) = (depth + token.nesting(), token.line);
            goes_on
        });
        &rest[..inside.count()]
    }

    fn statement_starting(&self, words: &str) -> Option<&[Token]> {
        let at = (0..self.tokens.len()).find(|&at| starts(&self.tokens[at..], words))?;
        Some(self.statement(at))
    }

    /// The words in an expression, and those of the file's constants that it names.
    fn words<'s>(&'s self, expression: &'s [Token]) -> Vec<&'s str> {
        let constant = |token: &Token| {
            let declaration = format!("const {}", token.text.trim_start_matches("Self::"));
            self.statement_starting(&declaration)?.last()?.word()
        };
        let word = |token: &'s Token| token.word().or_else(|| constant(token));
        expression.iter().filter_map(word).collect()
    }

    /// What the variable `code` may hold at `used`. A maker's parameter holds nothing new, since
    /// its callers are read.
    fn variable(&self, used: usize) -> Option<Vec<&str>> {
        let names_code = |tokens: &[Token]| tokens.iter().any(|token| token.text == "code");
        let parameter_of = |function: &Token| {
            let is_it = |name: &str| name.rsplit([':', '.']).next() == Some(&function.text);
            self.makers().any(|(name, _)| is_it(name)).then(Vec::new)
        };
        for at in (0..used).rev() {
            let rest = &self.tokens[at..];
            if starts(rest, "fn") && !starts(rest, "fn (") || starts(rest, "def") {
                return parameter_of(&rest[1]);
            }
            let assigns = self.path.ends_with(".py")
                && starts(rest, "code =")
                && self.tokens[at - 1].line < rest[0].line
                && !starts(&self.tokens[at - 1..], ",");
            if assigns || starts(rest, "let") {
                let pattern = until(rest, "=");
                let value = self.statement(at + pattern.len() + 1);
                if starts(value, "|") && names_code(until(&value[1..], "|")) {
                    return parameter_of(&rest[1]);
                } else if names_code(pattern) {
                    let words = Some(self.words(value)).filter(|words| !words.is_empty());
                    return words.or_else(|| self.chosen());
                }
            }
        }
        None
    }

    fn chosen(&self) -> Option<Vec<&str>> {
        let (_, start) = CHOSEN.iter().find(|(path, _)| *path == self.path)?;
        Some(self.words(self.statement_starting(start)?))
    }

    /// The codes that an expression at `at` gives, if that can be told.
    fn trace<'s>(&'s self, at: usize, given: &'s [Token]) -> Option<Vec<&'s str>> {
        let text = spelling(given);
        let is_listed =
            |&(path, listed): &(&str, &str)| self.path.ends_with(path) && listed == text;
        let bare = (text.trim_end_matches(".into()")).trim_end_matches(".to_owned()");
        if PASSED_ON.iter().any(is_listed) {
            Some(Vec::new())
        } else if bare == "code" {
            self.variable(at)
        } else {
            Some(self.words(given)).filter(|words| bare == given[0].text && !words.is_empty())
        }
    }
}

fn spelling(tokens: &[Token]) -> String {
    tokens.iter().map(|token| &*token.text).collect()
}

#[derive(Default)]
struct Found {
    /// Each code, and one place that makes it.
    codes: BTreeMap<String, String>,
    untraced: Vec<String>,
}

impl Found {
    fn read(&mut self, source: &Source) {
        for (at, token) in source.tokens.iter().enumerate() {
            let Some(given) = source.given(at) else {
                continue;
            };
            let place = format!("{}:{}", source.path, token.line);
            let Some(codes) = source.trace(at, given) else {
                self.untraced.push(format!("{place}: {}", spelling(given)));
                continue;
            };
            for code in codes.into_iter().filter(|code| !NOT_CODES.contains(code)) {
                let built = BUILT.iter().find(|(word, _)| *word == code);
                let code = built.map_or(code, |(_, code)| code);
                self.codes.insert(code.to_owned(), place.clone());
            }
        }
    }

    /// Reads all that is in a `src` folder, but for tests.
    fn walk(&mut self, folder: &str) {
        for entry in fs::read_dir(Path::new(ROOT).join(folder)).unwrap() {
            let entry = entry.unwrap();
            let name = entry.file_name().to_string_lossy().into_owned();
            let path = format!("{folder}{name}");
            let is_source = name.ends_with(".rs") || name.ends_with(".py");
            if name.starts_with('.')
                || ["fixtures.rs", "target", "tests", "tests.rs"].contains(&&*name)
            {
                continue;
            } else if entry.file_type().unwrap().is_dir() {
                self.walk(&format!("{path}/"));
            } else if is_source && path.split('/').any(|part| part == "src") {
                let text = fs::read_to_string(entry.path()).unwrap();
                self.read(&Source::new(&path, &text));
            }
        }
    }
}

/// The codes of each table on the page.
fn tables() -> Vec<Vec<String>> {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/errors.md")).unwrap();
    let code = |row: &str| Some(row.strip_prefix("| `")?.split_once('`')?.0.to_owned());
    let table = |text: &str| text.lines().filter_map(code).collect();
    page.split("\n\n").map(table).collect()
}

#[test]
fn the_page_lists_exactly_the_codes_in_the_sources() {
    let mut found = Found::default();
    found.walk("");
    let Found { codes, untraced } = found;
    assert!(
        untraced.is_empty(),
        "cannot tell which codes these give; write each as a literal, or add to MAKERS or \
         PASSED_ON: {untraced:#?}"
    );
    assert!(codes.len() > 400, "found only {} codes", codes.len());

    let listed = tables().concat();
    let missing = Vec::from_iter(codes.iter().filter(|(code, _)| !listed.contains(code)));
    let unused = Vec::from_iter(listed.iter().filter(|code| !codes.contains_key(*code)));
    assert!(
        missing.is_empty() && unused.is_empty(),
        "docs/errors.md lacks {missing:?}, and no source makes its {unused:?}"
    );
}

#[test]
fn each_code_has_one_row_in_a_sorted_table() {
    let tables = tables();
    for pair in tables.iter().flat_map(|table| table.windows(2)) {
        assert!(pair[0] < pair[1], "{pair:?} are out of order");
    }
    let mut all = tables.concat();
    all.sort();
    for pair in all.windows(2) {
        assert_ne!(pair[0], pair[1], "a code has two rows");
    }
}

#[test]
fn a_code_that_cannot_be_traced_is_reported() {
    let text = r#"
        const KEPT: &str = "constant";
        fn known() {
            // Diagnostic::error("commented", "");
            Diagnostic::error("literal", '"');
            Fault::new(KEPT, span, "");
            let code = if early { "this" } else { "that" };
            Failure::new(code, "");
        }
        fn helper(code: &str) { Diagnostic::warning(code, ""); }
        fn others() {
            let closure = |code| Error::new(code, "");
            Diagnostic::error(format!("no_{thing}"), "");
            Diagnostic { code: kind.name(), ..rest };
            error.code = ELSEWHERE.into();
        }
        mod tests { fn test() { Diagnostic::error("tested", ""); } }
    "#;
    let mut found = Found::default();
    found.read(&Source::new("new.rs", text));
    let codes = Vec::from_iter(found.codes.keys());
    assert_eq!(codes, ["constant", "literal", "that", "this"]);
    assert_eq!(found.untraced.len(), 5, "{:#?}", found.untraced);
}
