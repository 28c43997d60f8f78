//! Dates and times.

use std::fmt;

use jiff::SignedDuration;
use jiff::civil::DateTime;
use purlin_model::Timestamp;
use purlin_model::value::{Number, Type, Value};

use super::{Function, Invocation, Parameter};
use crate::fault::Outcome;
use crate::parse_duration;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);

pub(super) fn functions() -> Vec<Function> {
    vec![
        Function::on_text("formatdate", ["format", "timestamp"], format_date),
        Function::on_text("plantimestamp", [], |call| {
            now(
                call,
                call.scope.surroundings().and_then(|run| run.planned_at),
            )
        })
        .maybe_null(),
        Function::on_text("timeadd", ["timestamp", "duration"], add).maybe_null(),
        Function::new(
            "timecmp",
            ["a", "b"].map(Parameter::text),
            Type::Number,
            |call| {
                let [a, b] =
                    [0, 1].map(|at| argument(call, at, Form::Lenient).map(Moment::since_epoch));
                Ok(Number::count(a?.cmp(&b?) as i64).into())
            },
        ),
        Function::on_text("timestamp", [], |call| {
            let applying = call
                .scope
                .surroundings()
                .and_then(|run| run.applying.as_ref());
            now(call, applying.map(|apply| apply.started_at))
        }),
    ]
}

/// A time on some clock, and how many minutes that clock is ahead of UTC.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    clock: DateTime,
    offset: i32,
}

/// The variants of RFC 3339 that OpenTofu reads.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Strict,
    /// The hour may have one digit, and a comma may start the fraction.
    Lenient,
    /// Any field may have one digit. The time may be left out, or follow a space and have no zone.
    Yaml,
}

struct Reader<'a>(&'a str);

impl Reader<'_> {
    fn eat(&mut self, any: &[char]) -> Option<()> {
        self.0.strip_prefix(any).map(|rest| self.0 = rest)
    }

    fn digits(&mut self, least: usize, most: usize) -> Option<&str> {
        let count = self
            .0
            .bytes()
            .take(most)
            .take_while(u8::is_ascii_digit)
            .count();
        let digits;
        (digits, self.0) = self.0.split_at(count);
        (count >= least).then_some(digits)
    }

    /// A number of up to two digits, after a separator if one is given.
    fn field(&mut self, separator: Option<char>, least: usize) -> Option<i8> {
        separator.map_or(Some(()), |c| self.eat(&[c]))?;
        self.digits(least, 2)?.parse().ok()
    }

    fn offset(&mut self, form: Form) -> Option<i32> {
        if self.eat(&['Z']).is_some() {
            return Some(0);
        }
        let sign = if self.0.starts_with('-') { -1 } else { 1 };
        self.eat(&['+', '-'])?;
        let (hours, minutes) = (self.field(None, 2)?, self.field(Some(':'), 2)?);
        let slack = i8::from(form != Form::Strict);
        (hours < 24 + slack && minutes < 60 + slack)
            .then(|| sign * (i32::from(hours) * 60 + i32::from(minutes)))
    }
}

impl Moment {
    pub fn parse(text: &str, form: Form) -> Option<Self> {
        let (mut text, yaml) = (Reader(text), form == Form::Yaml);
        let width = if yaml { 1 } else { 2 };
        let year = text.digits(4, 4)?.parse().ok()?;
        let (month, day) = (text.field(Some('-'), width)?, text.field(Some('-'), width)?);
        let (mut time, mut nanoseconds, mut offset) = ([0; 3], 0, 0);
        if !(yaml && text.0.is_empty()) {
            let zoned = !text.0.starts_with(' ');
            text.eat(if yaml { &['T', 't', ' '] } else { &['T'] })?;
            let hour = text.field(None, if form == Form::Strict { 2 } else { 1 })?;
            time = [
                hour,
                text.field(Some(':'), width)?,
                text.field(Some(':'), width)?,
            ];
            if text
                .eat(if form == Form::Strict {
                    &['.']
                } else {
                    &['.', ',']
                })
                .is_some()
            {
                nanoseconds = format!("{:0<9.9}", text.digits(1, usize::MAX)?)
                    .parse()
                    .ok()?;
            }
            offset = if zoned { text.offset(form)? } else { 0 };
        }
        let clock = DateTime::new(year, month, day, time[0], time[1], time[2], nanoseconds).ok()?;
        text.0.is_empty().then_some(Self { clock, offset })
    }

    fn since_epoch(self) -> SignedDuration {
        self.clock.duration_since(EPOCH) - SignedDuration::from_mins(self.offset.into())
    }

    fn zone(self, separator: &str, utc: Option<&str>) -> String {
        let (sign, minutes) = (if self.offset < 0 { '-' } else { '+' }, self.offset.abs());
        match utc {
            Some(name) if minutes == 0 => name.to_owned(),
            _ => format!("{sign}{:02}{separator}{:02}", minutes / 60, minutes % 60),
        }
    }

    /// What a run of one letter stands for in `formatdate`.
    fn field(self, verb: &str) -> Option<String> {
        let clock = self.clock;
        let named = |format| Some(clock.strftime(format).to_string());
        let number = match verb {
            "YYYY" => clock.year(),
            "YY" => clock.year() % 100,
            "M" | "MM" => clock.month().into(),
            "D" | "DD" => clock.day().into(),
            "h" | "hh" => clock.hour().into(),
            "H" | "HH" => i16::from(clock.hour() + 11) % 12 + 1,
            "m" | "mm" => clock.minute().into(),
            "s" | "ss" => clock.second().into(),
            "MMM" => return named("%b"),
            "MMMM" => return named("%B"),
            "EEE" => return named("%a"),
            "EEEE" => return named("%A"),
            "AA" => return named("%p"),
            "aa" => return named("%P"),
            "Z" => return Some(self.zone(":", Some("Z"))),
            "ZZZ" => return Some(self.zone("", Some("UTC"))),
            "ZZZZ" => return Some(self.zone("", None)),
            "ZZZZZ" => return Some(self.zone(":", None)),
            _ => return None,
        };
        Some(format!("{number:0width$}", width = verb.len()))
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, rest) = (self.clock.year(), self.clock.strftime("%m-%dT%H:%M:%S"));
        let sign = if year < 0 { "-" } else { "" };
        write!(
            f,
            "{sign}{:04}-{rest}{}",
            year.abs(),
            self.zone(":", Some("Z"))
        )
    }
}

fn argument(call: &Invocation, at: usize, form: Form) -> Outcome<Moment> {
    Moment::parse(call.text(at)?, form).ok_or_else(|| {
        call.bad(
            at,
            format!(
                "{} is not a timestamp such as \"2030-01-31T23:59:00Z\"",
                call.show(at)
            ),
        )
    })
}

fn shifted(call: &Invocation, moment: Moment, by: SignedDuration) -> Outcome<Value> {
    let clock = moment
        .clock
        .checked_add(by)
        .map_err(|_| call.fail("the time is after the year 9999"))?;
    Ok(Moment { clock, ..moment }.to_string().into())
}

fn now(call: &Invocation, time: Option<Timestamp>) -> Outcome<Value> {
    match time {
        Some(time) => shifted(
            call,
            Moment {
                clock: EPOCH,
                offset: 0,
            },
            SignedDuration::from_millis(time.0),
        ),
        None => Ok(Value::unknown(Type::String)),
    }
}

fn add(call: &Invocation) -> Outcome<Value> {
    let (moment, text) = (argument(call, 0, Form::Strict)?, call.text(1)?);
    let duration = parse_duration(text.strip_prefix(['-', '+']).unwrap_or(text));
    let duration = duration
        .and_then(|duration| SignedDuration::try_from(duration).ok())
        .ok_or_else(|| {
            call.bad(
                1,
                format!(
                    "{} is not a duration such as \"-1h30m\" (the largest unit is h)",
                    call.show(1)
                ),
            )
        })?;
    shifted(
        call,
        moment,
        if text.starts_with('-') {
            -duration
        } else {
            duration
        },
    )
}

fn format_date(call: &Invocation) -> Outcome<Value> {
    let (mut rest, moment) = (call.text(0)?, argument(call, 1, Form::Strict)?);
    let (mut out, mut quoted) = (String::new(), false);
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if rest.starts_with("''") {
            out.push('\'');
            length = 2;
        } else if c == '\'' {
            quoted = !quoted;
        } else if c.is_ascii_alphabetic() && !quoted {
            length = rest.len() - rest.trim_start_matches(c).len();
            out += &moment.field(&rest[..length]).ok_or_else(|| {
                let verb = call.careful_scope().show(&rest[..length].into());
                call.bad(
                    0,
                    format!("{verb} is not a date field (put plain letters in single quotes)"),
                )
            })?;
        } else {
            out.push(c);
        }
        rest = &rest[length..];
    }
    match quoted {
        true => Err(call.bad(0, "a single quote is never closed")),
        false => Ok(out.into()),
    }
}
