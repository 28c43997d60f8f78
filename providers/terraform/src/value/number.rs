//! Numbers, as decimal text. The bridge only carries and compares them, so no digit is ever lost.

use super::{Fitted, Mismatch};

/// Zeros past this many are written as an exponent.
const MAX_PADDING: i64 = 400;
const INFINITY: &str = "Infinity";

/// Equal numbers have equal text.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Number(String);

impl Number {
    pub fn parse(text: &str) -> Fitted<Self> {
        let invalid = || Mismatch::new("a number is malformed");
        let (sign, text) = match text.strip_prefix('-') {
            Some(rest) => ("-", rest),
            None => ("", text.strip_prefix('+').unwrap_or(text)),
        };
        if text.eq_ignore_ascii_case("inf") || text == INFINITY {
            return Ok(Self(format!("{sign}{INFINITY}")));
        }
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let exponent: i32 = exponent.parse().map_err(|_| invalid())?;
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let all = format!("{whole}{fraction}");
        if all.is_empty() || !all.bytes().all(|byte| byte.is_ascii_digit()) {
            return Err(invalid());
        }
        let from_first = all.trim_start_matches('0');
        let digits = from_first.trim_end_matches('0');
        // How many of `digits` come before the decimal point. It may lie outside them.
        let point = i64::from(exponent) + from_first.len() as i64 - fraction.len() as i64;
        let trailing = point - digits.len() as i64;
        let zeros = |count: i64| "0".repeat(count as usize);
        Ok(Self(match (point, trailing) {
            _ if digits.is_empty() => "0".to_owned(),
            _ if trailing > MAX_PADDING || point < -MAX_PADDING => {
                format!("{sign}{digits}e{trailing}")
            }
            (_, 0..) => format!("{sign}{digits}{}", zeros(trailing)),
            (..=0, _) => format!("{sign}0.{}{digits}", zeros(-point)),
            _ => {
                let (whole, fraction) = digits.split_at(point as usize);
                format!("{sign}{whole}.{fraction}")
            }
        }))
    }

    /// A fraction takes its shortest spelling, which is how Terraform compares it.
    pub fn from_f64(float: f64) -> Fitted<Self> {
        Self::parse(&match float.fract() == 0.0 {
            true => format!("{float:.0}"),
            false => float.to_string(),
        })
    }

    pub fn as_i64(&self) -> Option<i64> {
        self.0.parse().ok()
    }

    /// The float that is exactly this fraction or infinity, and reads back as it.
    pub fn as_exact_f64(&self) -> Option<f64> {
        // A float has at most this many decimal places.
        const PLACES: usize = 1074;
        let float: f64 = self.0.parse().ok()?;
        let is = |spelling: String| Self::parse(&spelling).is_ok_and(|read| read == *self);
        (float.fract() != 0.0 && is(float.to_string()) && is(format!("{float:.PLACES$}")))
            .then_some(float)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<i64> for Number {
    fn from(integer: i64) -> Self {
        Self(integer.to_string())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_number_has_one_spelling() {
        for (text, expected) in [
            ("-0.0", "0"),
            ("+001200", "1200"),
            ("1.50e1", "15"),
            ("-12.5E-3", "-0.0125"),
            (".5", "0.5"),
            ("123.456e1", "1234.56"),
            ("120e999", "12e1000"),
            ("1.5e-999", "15e-1000"),
            ("-Inf", "-Infinity"),
        ] {
            assert_eq!(Number::parse(text).unwrap().as_str(), expected);
        }
        for text in ["", "-", "NaN", "1e", "1.2.3", "0x10", "1e99999999999"] {
            assert!(Number::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn only_an_exact_fraction_travels_as_a_float() {
        let float = |text| Number::parse(text).unwrap().as_exact_f64();
        assert_eq!(float("0.25"), Some(0.25));
        assert_eq!(float("-Infinity"), Some(f64::NEG_INFINITY));
        for text in ["0.1", "1e30", "1e999", "0.25000000000000000000000001"] {
            assert_eq!(float(text), None, "{text}");
        }
        assert_eq!(Number::from_f64(0.1).unwrap().as_str(), "0.1");
        let large = Number::from_f64(2f64.powi(70)).unwrap();
        assert_eq!(large.as_str(), "1180591620717411303424");
    }
}
