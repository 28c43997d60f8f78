//! Numbers to and from decimal text.

use std::fmt;
use std::str::FromStr;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Exact, Number, PRECISION, Repr};

/// Enough to write out any number in range, and little enough to refuse the rest at once.
const MAX_DIGITS: usize = 12_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ParseNumberError {
    #[error("this is not a decimal number")]
    Malformed,
    #[error(
        "numbers must lie between about 1e-9864 and 1e9864 in size, and have at most 12,000 digits"
    )]
    OutOfRange,
}

impl FromStr for Number {
    type Err = ParseNumberError;

    fn from_str(text: &str) -> Result<Self, ParseNumberError> {
        if let Ok(small) = text.parse::<i64>() {
            return Ok(small.into());
        }
        let negative = text.starts_with('-');
        let text = text.strip_prefix(['-', '+']).unwrap_or(text);
        if matches!(text, "Infinity" | "Inf" | "inf") {
            return Ok(Number::infinity(negative));
        }
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        let digits = [whole, fraction].concat();
        let all_digits = |text: &str| !text.is_empty() && text.bytes().all(|b| b.is_ascii_digit());
        if !all_digits(&digits)
            || !all_digits(exponent.strip_prefix(['-', '+']).unwrap_or(exponent))
        {
            return Err(ParseNumberError::Malformed);
        }
        let exponent = match exponent.parse::<isize>() {
            Ok(n) if n.unsigned_abs().max(digits.len()) <= MAX_DIGITS => {
                n - fraction.len() as isize
            }
            _ => return Err(ParseNumberError::OutOfRange),
        };
        let mantissa: IBig = digits.parse().map_err(|_| ParseNumberError::Malformed)?;
        if mantissa == IBig::ZERO {
            return Ok(Number::ZERO);
        }
        let mantissa = if negative { -mantissa } else { mantissa };
        let fives = IBig::from(5).pow(exponent.unsigned_abs());
        let number = if exponent >= 0 {
            Exact {
                mantissa: mantissa * fives,
                exponent,
            }
            .round()
        } else {
            Exact { mantissa, exponent }.divide(Exact {
                mantissa: fives,
                exponent: 0,
            })
        };
        if number.is_infinite() || number == Number::ZERO {
            return Err(ParseNumberError::OutOfRange);
        }
        Ok(number)
    }
}

/// The shortest decimal text that reads back as the same number, with no exponent.
impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.is_negative() { "-" } else { "" };
        match &self.0 {
            Repr::Small(small) => write!(f, "{small}"),
            Repr::Infinite { .. } => write!(f, "{sign}Infinity"),
            Repr::Big(exact) => write!(f, "{sign}{}", shortest(exact)),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn shortest(exact: &Exact) -> String {
    // Widen the mantissa until 2 is half of the gap to the next number. Below a power of two
    // the gap is half as wide.
    let mantissa = (&exact.mantissa).unsigned_abs();
    let below = if mantissa == UBig::ONE { 1u8 } else { 2 };
    let shift = PRECISION + 2 - mantissa.bit_len();
    let (mantissa, exponent) = (mantissa << shift, exact.exponent - shift as isize);

    // Scale the number and the ends of its interval to integers with `places` decimal places.
    let places = exponent.min(0).unsigned_abs();
    let scale = UBig::from(5u8).pow(places) << exponent.max(0).unsigned_abs();
    let low = (&mantissa - below) * &scale;
    let high = (&mantissa + 2u8) * &scale;
    let value = mantissa * scale;

    // Find the coarsest power of ten that has a multiple strictly inside the interval.
    let nearest_inside = |zeros: usize| {
        let unit = UBig::from(10u8).pow(zeros);
        let down = &value / &unit * &unit;
        let up = &down + &unit;
        let candidates = if &value - &down <= &up - &value {
            [down, up]
        } else {
            [up, down]
        };
        candidates
            .into_iter()
            .find(|candidate| low < *candidate && *candidate < high)
    };
    let (mut fits, mut too_coarse, mut best) = (0, high.bit_len() / 3 + 1, value.clone());
    while too_coarse - fits > 1 {
        let zeros = fits.midpoint(too_coarse);
        match nearest_inside(zeros) {
            Some(candidate) => (fits, best) = (zeros, candidate),
            None => too_coarse = zeros,
        }
    }

    let digits = best.to_string();
    let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = digits.split_at(digits.len() - places);
    match fraction.trim_end_matches('0') {
        "" => whole.to_owned(),
        fraction => format!("{whole}.{fraction}"),
    }
}
