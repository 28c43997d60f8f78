//! What a YAML scalar stands for. OpenTofu mixes the rules of YAML 1.1 and 1.2.

use libyaml_safer::ScalarStyle;
use purlin_model::value::{Number, Type, Value};

use crate::functions::base64;
use crate::functions::time::{Form, Moment};

pub(super) const STANDARD_TAG: &str = "tag:yaml.org,2002:";

type Reason = &'static str;

/// A scalar that is not a key. A block of text is resolved like any other, then made a string.
pub(super) fn value(tag: Option<&str>, text: &str, style: ScalarStyle) -> Result<Value, Reason> {
    let value = resolve(tag, text, style)?;
    match tag.is_none() && style != ScalarStyle::Plain {
        true => Ok(value.convert(&Type::String).unwrap_or(value)),
        false => Ok(value),
    }
}

pub(super) fn resolve(tag: Option<&str>, text: &str, style: ScalarStyle) -> Result<Value, Reason> {
    let tag = match tag.map(|tag| tag.strip_prefix(STANDARD_TAG)) {
        None => "",
        Some(Some(tag @ ("str" | "bool" | "int" | "float" | "null" | "timestamp" | "binary"))) => {
            tag
        }
        Some(_) => return Err("this tag is not supported"),
    };
    let guessable = text.is_empty()
        || text.starts_with(|c: char| c.is_ascii_digit() || "+-.~yYnNtTfFoO".contains(c));
    if guessable && !matches!(tag, "str" | "binary") {
        if matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted) {
            return Ok(text.into());
        } else if tag.is_empty() && matches!(text, ".nan" | ".NaN" | ".NAN") {
            return Err("NaN is not supported");
        } else if let Some(value) = keyword(text) {
            return Ok(value);
        } else if looks_numeric(text) {
            return number(text).ok_or("this number is too large");
        }
    }
    let timestamp = || Moment::parse(text, Form::Yaml).map(|moment| moment.to_string().into());
    match tag {
        "" => timestamp().or_else(|| Some(text.into())),
        "str" => Some(text.into()),
        "binary" => base64::decode(text).map(|_| text.into()),
        "int" | "float" => number(&text.replace('_', "")),
        "timestamp" => timestamp(),
        "null" => Some(Value::null(Type::Dynamic)),
        _ => None,
    }
    .ok_or("this value does not fit its tag")
}

fn keyword(text: &str) -> Option<Value> {
    Some(match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => {
            true.into()
        }
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => {
            false.into()
        }
        "" | "~" | "null" | "Null" | "NULL" => Value::null(Type::Dynamic),
        _ => match text.strip_prefix(['-', '+']).unwrap_or(text) {
            ".inf" | ".Inf" | ".INF" => Number::infinity(text.starts_with('-')).into(),
            _ => return None,
        },
    })
}

fn looks_numeric(text: &str) -> bool {
    let all = |digits: &str, radix| !digits.is_empty() && digits.chars().all(|c| c.is_digit(radix));
    match text.split_at_checked(2) {
        Some(("0o", digits)) => all(digits, 8),
        Some(("0x", digits)) => all(digits, 16),
        _ => text.contains(|c: char| c.is_ascii_digit()) && text.parse::<f64>().is_ok(),
    }
}

fn number(text: &str) -> Option<Value> {
    let unsigned = text
        .strip_prefix(['-', '+'])
        .unwrap_or(text)
        .to_ascii_lowercase();
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0b", digits)) => (2, digits),
        Some(("0o", digits)) => (8, digits),
        Some(("0x", digits)) => (16, digits),
        _ => return text.parse::<Number>().ok().map(Value::from),
    };
    let size = Number::from_integer(u64::from_str_radix(digits, radix).ok()?.into());
    Some(size.with_sign(text.starts_with('-')).into())
}
