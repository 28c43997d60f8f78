//! `format` and its verbs.

use purlin_model::value::{Kind, Type, Value};
use unicode_segmentation::UnicodeSegmentation;

use super::json::to_json;
use super::{Function, Invocation, Parameter, format_number};
use crate::eval::{pending, starting_with};
use crate::fault::Outcome;

pub(super) fn functions() -> Vec<Function> {
    let parameters = || {
        let values = Parameter::any("values...").nullable();
        [Parameter::text("format"), values.or_unknown().or_untyped()]
    };
    vec![
        Function::new("format", parameters(), Type::String, format).at_least(1),
        Function::new(
            "formatlist",
            parameters(),
            Type::list(Type::String),
            format_list,
        )
        .at_least(1),
    ]
}

/// One `%…` sequence.
pub(super) struct Verb<'a> {
    flags: &'a str,
    pub width: usize,
    pub precision: Option<usize>,
    argument: Option<usize>,
    pub letter: char,
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`.
    fn take(rest: &mut &'a str) -> Option<Self> {
        let flags = take_while(rest, |c| "+-# 0".contains(c));
        let width = take_number(rest).unwrap_or(0);
        let precision = take_char(rest, '.').then(|| take_number(rest).unwrap_or(0));
        let mut argument = None;
        if take_char(rest, '[') {
            argument = Some(take_number(rest).filter(|at| *at > 0 && take_char(rest, ']'))?);
        }
        let letter = rest
            .chars()
            .next()
            .filter(|c| "vtbdoxXeEfgGsq".contains(*c))?;
        take_char(rest, letter);
        Some(Self {
            flags,
            width,
            precision,
            argument,
            letter,
        })
    }

    pub fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    fn pad(&self, text: &str) -> String {
        let filler = if self.has('0') { "0" } else { " " };
        let padding = filler.repeat(self.width.saturating_sub(text.graphemes(true).count()));
        if self.has('-') {
            format!("{text}{padding}")
        } else {
            padding + text
        }
    }
}

fn take_while<'a>(rest: &mut &'a str, test: fn(char) -> bool) -> &'a str {
    let taken;
    (taken, *rest) = rest.split_at(rest.find(|c| !test(c)).unwrap_or(rest.len()));
    taken
}

fn take_char(rest: &mut &str, wanted: char) -> bool {
    rest.strip_prefix(wanted)
        .map(|after| *rest = after)
        .is_some()
}

fn take_number(rest: &mut &str) -> Option<usize> {
    let digits = take_while(rest, |c| c.is_ascii_digit());
    (!digits.is_empty()).then(|| digits.parse().unwrap_or(usize::MAX))
}

fn format(call: &Invocation) -> Outcome<Value> {
    if call.arguments.iter().all(Value::is_wholly_known) {
        return fill(call, &call.arguments).map(Value::from);
    }
    let start = call.text(0)?.split_once('%');
    Ok(starting_with(start.map_or("", |(start, _)| start)))
}

fn format_list(call: &Invocation) -> Outcome<Value> {
    let (mut length, mut unknown) = (None, false);
    for (at, argument) in call.arguments.iter().enumerate() {
        let ty = argument.ty();
        unknown |= argument.is_unknown() && (ty.is_sequence() || ty == Type::Dynamic);
        if ty.is_sequence() && !argument.is_null() {
            if !argument.has_known_length() && !matches!(ty, Type::Tuple(_)) {
                unknown = true;
            } else if *length.get_or_insert(argument.length_range().0) != argument.length_range().0
            {
                return Err(call.bad(at, "all the lists must have the same length"));
            }
        }
    }
    if unknown {
        return Ok(pending(Type::list(Type::String)));
    }
    let (mut results, mut bytes) = (Vec::new(), 0);
    for position in 0..length.unwrap_or(1) as usize {
        let pick = |value: &Value| {
            value
                .elements()
                .map_or(value, |items| &items[position])
                .clone()
        };
        let row: Vec<Value> = call.arguments.iter().map(pick).collect();
        results.push(match row.iter().all(Value::is_wholly_known) {
            true => fill(call, &row).inspect(|text| bytes += text.len())?.into(),
            false => pending(Type::String),
        });
        call.room_for(bytes)?;
    }
    Ok(Value::list(Type::String, results))
}

/// `arguments` are those of the call, or one element of each of its lists.
fn fill(call: &Invocation, arguments: &[Value]) -> Outcome<String> {
    let (mut rest, mut out) = (call.text(0)?, String::new());
    let (mut next, mut highest) = (1, 0);
    loop {
        out.push_str(take_while(&mut rest, |c| c != '%'));
        if !take_char(&mut rest, '%') {
            break;
        } else if take_char(&mut rest, '%') {
            out.push('%');
            continue;
        }
        let verb = Verb::take(&mut rest)
            .ok_or_else(|| call.bad(0, "a % starts no valid verb (write %% for a percent sign)"))?;
        let at = verb.argument.unwrap_or(next);
        if at >= call.arguments.len() {
            return Err(call.bad(0, "it has more verbs than there are values"));
        }
        (next, highest) = (at + 1, highest.max(at));
        let room = verb.width.max(verb.precision.unwrap_or(0));
        call.room_for(out.len().saturating_add(room))?;
        out.push_str(&render(call, &verb, &arguments[at], at)?);
    }
    if highest + 1 < call.arguments.len() {
        return Err(call.bad(highest + 1, "no verb uses this value"));
    }
    Ok(out)
}

fn render(call: &Invocation, verb: &Verb, value: &Value, at: usize) -> Outcome<String> {
    let ty = match verb.letter {
        'v' => Type::Dynamic,
        _ if value.is_null() => return Err(call.bad(at, "only %v can format a null")),
        't' => Type::Bool,
        's' | 'q' => Type::String,
        _ => Type::Number,
    };
    let value = value
        .convert(&ty)
        .map_err(|error| call.bad(at, error.message))?;
    let text = match (verb.letter, value.kind()) {
        ('v', Kind::String(text)) if !verb.has('#') => text.to_string(),
        ('v', Kind::Number(number)) if !verb.has('#') => format_number::general(number),
        ('v', _) => to_json(call, &value)?,
        ('t', _) => return to_json(call, &value),
        (_, Kind::Number(number)) => {
            return format_number::render(verb, number)
                .ok_or_else(|| call.bad(at, "a whole number is required"));
        }
        (letter, _) => {
            let most = verb
                .precision
                .filter(|most| *most > 0)
                .unwrap_or(usize::MAX);
            let text: String = value
                .as_str()
                .unwrap_or_default()
                .graphemes(true)
                .take(most)
                .collect();
            if letter == 'q' {
                to_json(call, &text.into())?
            } else {
                text
            }
        }
    };
    Ok(verb.pad(&text))
}
