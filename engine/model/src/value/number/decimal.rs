//! Numbers to and from decimal text.

use std::fmt;
use std::str::FromStr;

use dashu_int::ops::{BitTest, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Exact, FULL_PRECISION, Number, Repr};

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
        let negative = text.starts_with('-');
        if let Ok(small) = text.parse::<i64>() {
            return Ok(Number::from(small).with_sign(negative));
        }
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
            return Ok(Number::ZERO.with_sign(negative));
        }
        let mantissa = if negative { -mantissa } else { mantissa };
        let fives = IBig::from(5).pow(exponent.unsigned_abs());
        let number = if exponent >= 0 {
            Exact {
                mantissa: mantissa * fives,
                exponent,
            }
            .round(FULL_PRECISION)
        } else {
            Exact { mantissa, exponent }.divide(Exact::whole(fives), FULL_PRECISION)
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
        let sign = if self.has_minus() { "-" } else { "" };
        match (&self.repr, self.exact()) {
            (Repr::Small(small), _) if self.is_plain() => write!(f, "{small}"),
            (Repr::NegativeZero, _) => f.write_str("-0"),
            (_, Some(exact)) => write!(f, "{sign}{}", shortest(&exact, self.precision)),
            (_, None) => write!(f, "{sign}Infinity"),
        }
    }
}

impl fmt::Debug for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

fn shortest(exact: &Exact, precision: u16) -> String {
    // Widen the mantissa until 2 is half of the gap to the next number.
    let mantissa = (&exact.mantissa).unsigned_abs();
    let zeros = mantissa.trailing_zeros().unwrap_or(0);
    let mantissa = mantissa >> zeros;
    // Below a power of two the gap is half as wide. OpenTofu overlooks that, which we can follow
    // only where the text need not read back as the very same number.
    let narrow = mantissa == UBig::ONE && precision == FULL_PRECISION;
    let shift = usize::from(precision) + 2 - mantissa.bit_len();
    let exponent = exact.exponent + zeros as isize - shift as isize;
    let mantissa = mantissa << shift;
    // A tie rounds to an even mantissa, so the ends of its interval belong to it.
    let closed = !mantissa.bit(2);

    // Scale the number and the ends of its interval to integers with `places` decimal places.
    let places = exponent.min(0).unsigned_abs();
    let scale = UBig::from(5u8).pow(places) << exponent.max(0).unsigned_abs();
    let low = (&mantissa - if narrow { 1u8 } else { 2 }) * &scale;
    let high = (&mantissa + 2u8) * &scale;
    let digits = fewest_digits([low, mantissa * scale, high], closed).to_string();

    let digits = "0".repeat((places + 1).saturating_sub(digits.len())) + &digits;
    let (whole, fraction) = digits.split_at(digits.len() - places);
    match fraction.trim_end_matches('0') {
        "" => whole.to_owned(),
        fraction => format!("{whole}.{fraction}"),
    }
}

/// Rounds the middle number at the first digit where it stays between the other two.
fn fewest_digits(numbers: [UBig; 3], closed: bool) -> UBig {
    let texts = numbers.each_ref().map(UBig::to_string);
    let [low, digits, high] = texts
        .each_ref()
        .map(|text| text.trim_end_matches('0').as_bytes());
    let [_, number, _] = numbers;
    for (at, &digit) in digits.iter().enumerate() {
        let [under, over] = [low, high].map(|end| *end.get(at).unwrap_or(&b'0'));
        let may_drop = under != digit || (closed && at + 1 == low.len());
        let may_raise = over != digit && (closed || digit + 1 < over || at + 1 < high.len());
        let rest = &digits[at + 1..];
        if (may_drop || may_raise) && !rest.is_empty() {
            let nearer_above = rest > &b"5"[..] || (rest == b"5" && digit % 2 == 1);
            let raise = may_raise && (nearer_above || !may_drop);
            let unit = UBig::from(10u8).pow(texts[1].len() - at - 1);
            return (number / &unit + u8::from(raise)) * unit;
        }
    }
    number
}
