//! Reads the values of flags.

use std::str::FromStr;

use purlin_proto::v1::{Answer, Choice, Refresh, answer};

/// Why a flag's value is refused. Being fixed text, it cannot repeat the value.
pub type Refusal = &'static str;

pub fn link(text: &str) -> Result<Answer, Refusal> {
    let (address, id) = split_address(text).ok_or("expected ADDR=ID")?;
    Ok(Answer {
        address: address.to_owned(),
        answer: Some(answer::Answer::Link(id.to_owned())),
    })
}

pub fn choice(text: &str) -> Result<Answer, Refusal> {
    let (address, choice) = match split_address(text) {
        Some((address, "recreate")) => (address, Choice::Recreate),
        Some((address, "forget")) => (address, Choice::Forget),
        Some((address, "delete")) => (address, Choice::Delete),
        _ => return Err("expected ADDR=recreate, ADDR=forget or ADDR=delete"),
    };
    Ok(Answer {
        address: address.to_owned(),
        answer: Some(answer::Answer::Choice(choice.into())),
    })
}

/// Splits at the first `=` outside brackets. A quoted key may itself hold brackets.
fn split_address(text: &str) -> Option<(&str, &str)> {
    let (mut bracketed, mut quoted) = (false, false);
    let mut chars = text.char_indices();
    while let Some((position, c)) = chars.next() {
        match c {
            '\\' if quoted => drop(chars.next()),
            '"' if bracketed => quoted = !quoted,
            '[' | ']' if !quoted => bracketed = c == '[',
            '=' if !bracketed => {
                let (address, rest) = (&text[..position], &text[position + 1..]);
                return (!address.is_empty() && !rest.is_empty()).then_some((address, rest));
            }
            _ => {}
        }
    }
    None
}

pub fn boolean(text: &str) -> Result<bool, Refusal> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "t" | "1" => Ok(true),
        "false" | "f" | "0" => Ok(false),
        _ => Err("expected true or false"),
    }
}

pub fn refresh(text: &str) -> Result<Refresh, Refusal> {
    match boolean(text) {
        Ok(true) => Ok(Refresh::All),
        Ok(false) => Ok(Refresh::None),
        Err(_) if text == "changed" => Ok(Refresh::Changed),
        Err(_) => Err("expected true, false or changed"),
    }
}

pub fn positive<T: FromStr + Default + PartialOrd>(text: &str) -> Result<T, Refusal> {
    let number = text.parse().ok().filter(|number| *number > T::default());
    number.ok_or("expected a whole number from 1")
}

pub fn milliseconds(text: &str) -> Result<u64, Refusal> {
    purlin_lang::parse_duration_with_days(text)
        .and_then(|duration| u64::try_from(duration.as_nanos().div_ceil(1_000_000)).ok())
        .ok_or("expected a duration such as 30s, 10m or 1h30m")
}

pub fn positive_milliseconds(text: &str) -> Result<u64, Refusal> {
    match milliseconds(text)? {
        0 => Err("expected a duration above zero"),
        limit => Ok(limit),
    }
}
