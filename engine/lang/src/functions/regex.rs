//! Regular expressions, and `replace`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use purlin_model::value::{Type, Value};
use regex_automata::meta::Regex;
use regex_automata::util::captures::Captures;

use super::{Function, Invocation, Parameter, pattern};
use crate::fault::{Fault, Outcome};
use crate::limits;

const MOST_CACHED: usize = 64;
/// A search keeps a position for each group in each state, so both are bounded.
const MOST_GROUPS: usize = 256;
const LONGEST_PATTERN: usize = 64 << 10;

thread_local! {
    /// Compiling costs far more than matching, and every instance of a block uses the same patterns.
    static COMPILED: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

pub(super) fn functions() -> Vec<Function> {
    let parameters = || ["pattern", "string"].map(Parameter::text);
    vec![
        Function::generic("regex", parameters(), match_type, first),
        Function::generic(
            "regexall",
            parameters(),
            |call| match_type(call).map(Type::list),
            all,
        ),
        Function::on_text("replace", ["string", "search", "replacement"], replace),
    ]
}

struct Pattern {
    regex: Regex,
    names: Vec<String>,
}

fn compile(call: &Invocation, at: usize, text: &str) -> Outcome<Rc<Pattern>> {
    if let Some(pattern) = COMPILED.with_borrow(|compiled| compiled.get(text).cloned()) {
        return Ok(pattern);
    }
    let invalid = |reason| {
        call.bad(
            at,
            format!("it is not a valid regular expression: {reason}"),
        )
    };
    let too_large = || {
        let fault = Fault::new(
            "value_too_large",
            call.span,
            "this regular expression is too large",
        );
        fault
            .help("Use fewer groups, or smaller repetition counts.")
            .fatal()
            .into()
    };
    if text.len() > LONGEST_PATTERN {
        return Err(too_large());
    }
    let pattern::Translation { pattern, names } = pattern::translate(text).map_err(invalid)?;
    if names.len() > MOST_GROUPS {
        return Err(too_large());
    }
    // The engine's own message would quote the pattern.
    let regex = Regex::new(&pattern).map_err(|error| match error.syntax_error() {
        Some(_) => invalid("check its brackets, ranges and repetitions"),
        None => too_large(),
    })?;
    let pattern = Rc::new(Pattern { regex, names });
    COMPILED.with_borrow_mut(|compiled| {
        if compiled.len() == MOST_CACHED {
            compiled.clear();
        }
        compiled.insert(text.to_owned(), pattern.clone());
    });
    Ok(pattern)
}

/// Whether a character prints as itself.
pub(super) fn is_printable(c: char) -> bool {
    static PRINTABLE: std::sync::LazyLock<Regex> = std::sync::LazyLock::new(|| {
        Regex::new(r"[\pL\pM\pN\pP\pS]").expect("this pattern is valid")
    });
    matches!(c, ' '..='~') || PRINTABLE.is_match(&*c.encode_utf8(&mut [0; 4]))
}

impl Pattern {
    /// A match: its text if the pattern has no groups, and otherwise a tuple or object of those.
    fn shape(&self, group: impl Fn(usize) -> Value) -> Value {
        let groups = (1..=self.names.len()).map(&group);
        match self.names.first() {
            None => group(0),
            Some(name) if name.is_empty() => Value::tuple(groups),
            Some(_) => Value::object(self.names.iter().cloned().zip(groups)),
        }
    }

    fn value(&self, found: &Captures, text: &str) -> Value {
        self.shape(|at| {
            found
                .get_group(at)
                .map_or_else(|| Value::null(Type::String), |span| text[span].into())
        })
    }

    fn ty(&self) -> Type {
        self.shape(|_| Value::null(Type::String)).ty()
    }
}

fn extractor(call: &Invocation) -> Outcome<Rc<Pattern>> {
    let pattern = compile(call, 0, call.text(0)?)?;
    if pattern
        .names
        .windows(2)
        .any(|pair| pair[0].is_empty() != pair[1].is_empty())
    {
        return Err(call.bad(0, "either all of its groups must have names, or none"));
    }
    Ok(pattern)
}

fn match_type(call: &Invocation) -> Outcome<Type> {
    match call.arguments[0].is_unknown() {
        true => Ok(Type::Dynamic),
        false => Ok(extractor(call)?.ty()),
    }
}

fn first(call: &Invocation) -> Outcome<Value> {
    let (pattern, text) = (extractor(call)?, call.text(1)?);
    let found = pattern.regex.captures_iter(text).next();
    let found = found.ok_or_else(|| call.fail("the pattern matches no part of the string"))?;
    Ok(pattern.value(&found, text))
}

fn all(call: &Invocation) -> Outcome<Value> {
    let (pattern, text) = (extractor(call)?, call.text(1)?);
    let mut matches = Vec::new();
    for found in pattern.regex.captures_iter(text) {
        matches.push(pattern.value(&found, text));
        limits::check_elements(matches.len() * pattern.names.len().max(1), call.span)?;
    }
    Ok(Value::list(pattern.ty(), matches))
}

fn replace(call: &Invocation) -> Outcome<Value> {
    let (text, search, replacement) = (call.text(0)?, call.text(1)?, call.text(2)?);
    let Some(pattern) = search
        .strip_prefix('/')
        .and_then(|rest| rest.strip_suffix('/'))
    else {
        let count = text.matches(search).count();
        call.room_for(text.len() - count * search.len() + count * replacement.len())?;
        return Ok(text.replace(search, replacement).into());
    };
    let pattern = compile(call, 1, pattern)?;
    let (mut out, mut copied) = (String::new(), 0);
    for found in pattern.regex.captures_iter(text) {
        let whole = found.get_group(0).expect("a match has a span");
        out.push_str(&text[copied..whole.start]);
        copied = whole.end;
        let mut rest = replacement;
        while let Some((before, after)) = rest.split_once('$') {
            out.push_str(before);
            if let Some((name, after)) = group_name(after) {
                out.push_str(group(&pattern, &found, name).map_or("", |span| &text[span]));
                rest = after;
            } else {
                out.push('$');
                rest = after.strip_prefix('$').unwrap_or(after);
            }
            call.room_for(out.len())?;
        }
        out.push_str(rest);
        call.room_for(out.len())?;
    }
    Ok((out + &text[copied..]).into())
}

/// The `name` or `{name}` that follows a `$`, and what follows that.
fn group_name(text: &str) -> Option<(&str, &str)> {
    let inside = text.strip_prefix('{').unwrap_or(text);
    let (name, after) = inside.split_at(
        inside
            .find(|c: char| !c.is_alphanumeric() && c != '_')
            .unwrap_or(inside.len()),
    );
    let after = if text.starts_with('{') {
        after.strip_prefix('}')?
    } else {
        after
    };
    (!name.is_empty()).then_some((name, after))
}

fn group(pattern: &Pattern, found: &Captures, name: &str) -> Option<regex_automata::Span> {
    match name.parse::<u16>() {
        Ok(number) if name == "0" || !name.starts_with('0') => found.get_group(number.into()),
        _ => (1..)
            .zip(&pattern.names)
            .find_map(|(at, known)| found.get_group(at).filter(|_| known == name)),
    }
}
