//! The numeric verbs of `format`.

use dashu_int::UBig;
use dashu_int::ops::UnsignedAbs;
use purlin_model::value::Number;

use super::format::Verb;

/// A number as `%v` writes it.
pub(super) fn general(number: &Number) -> String {
    let sign = if number.has_minus() { "-" } else { "" };
    match number.is_infinite() {
        true => if number.is_negative() { "-Inf" } else { "+Inf" }.to_owned(),
        false => format!("{sign}{}", Decimal::shortest(number).general(None)),
    }
}

/// Gives nothing if the verb needs a whole number and this is not one.
pub(super) fn render(verb: &Verb, number: &Number) -> Option<String> {
    let whole = "bdoxX".contains(verb.letter);
    let digits = if whole {
        integer(verb, number)?
    } else {
        float(verb, number)
    };
    let sign = match () {
        () if number.is_negative() || (number.has_minus() && !whole) => "-",
        () if verb.has('+') => "+",
        () if verb.has(' ') => " ",
        () if number.is_infinite() => "+",
        () => "",
    };
    let base = match verb.letter {
        _ if !verb.has('#') => "",
        'b' => "0b",
        'o' => "0",
        'x' => "0x",
        'X' => "0X",
        _ => "",
    };
    let missing = verb
        .width
        .saturating_sub(sign.len() + base.len() + digits.len());
    let zeros = verb.has('0')
        && if whole {
            verb.precision.is_none() && !verb.has('-')
        } else {
            !number.is_infinite()
        };
    Some(if zeros {
        [sign, base, &"0".repeat(missing), &digits].concat()
    } else if verb.has('-') {
        [sign, base, &digits, &" ".repeat(missing)].concat()
    } else {
        [&" ".repeat(missing), sign, base, &digits].concat()
    })
}

fn integer(verb: &Verb, number: &Number) -> Option<String> {
    let magnitude = number.as_integer()?.unsigned_abs();
    let digits = match verb.letter {
        _ if verb.precision == Some(0) && magnitude == UBig::ZERO => String::new(),
        'b' => format!("{magnitude:b}"),
        'o' => format!("{magnitude:o}"),
        'x' => format!("{magnitude:x}"),
        'X' => format!("{magnitude:X}"),
        _ => magnitude.to_string(),
    };
    Some("0".repeat(verb.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits)
}

fn float(verb: &Verb, number: &Number) -> String {
    let Some(exact) = Decimal::exact(number) else {
        return "Inf".to_owned();
    };
    let places = verb.precision.unwrap_or(6) as isize;
    let text = match verb.letter {
        'f' => exact.rounded(exact.point + places).fixed(places),
        'e' | 'E' => exact.rounded(places + 1).scientific(places),
        _ if verb.precision.is_none() => Decimal::shortest(number).general(None),
        _ => exact.rounded(places.max(1)).general(Some(places.max(1))),
    };
    if verb.letter.is_uppercase() {
        text.to_uppercase()
    } else {
        text
    }
}

/// `0.digits × 10^point`, with no zero at either end of the digits.
struct Decimal {
    digits: String,
    point: isize,
}

impl Decimal {
    fn new(digits: &str, point: isize) -> Self {
        let significant = digits.trim_start_matches('0');
        let point = if significant.is_empty() {
            1
        } else {
            point - (digits.len() - significant.len()) as isize
        };
        Self {
            digits: significant.trim_end_matches('0').to_owned(),
            point,
        }
    }

    fn shortest(number: &Number) -> Self {
        let text = number.to_string();
        let text = text.trim_start_matches('-');
        Self::new(
            &text.replace('.', ""),
            text.find('.').unwrap_or(text.len()) as isize,
        )
    }

    fn exact(number: &Number) -> Option<Self> {
        let (mantissa, exponent) = number.to_parts()?;
        let factor = UBig::from(if exponent < 0 { 5u8 } else { 2 }).pow(exponent.unsigned_abs());
        let digits = (mantissa.unsigned_abs() * factor).to_string();
        Some(Self::new(&digits, digits.len() as isize + exponent.min(0)))
    }

    /// Keeps `count` digits, rounding ties to even.
    fn rounded(&self, count: isize) -> Self {
        let Ok(count) = usize::try_from(count) else {
            return Self::new("", 0);
        };
        let (kept, dropped) = self.digits.split_at(count.min(self.digits.len()));
        let up = dropped > "5" || (dropped == "5" && kept.ends_with(['1', '3', '5', '7', '9']));
        let digits = (kept.parse().unwrap_or(UBig::ZERO) + u8::from(up)).to_string();
        Self::new(
            &digits,
            self.point + digits.len() as isize - kept.len() as isize,
        )
    }

    /// The digits from `from` up to `to`, with zeros beyond either end.
    fn slice(&self, from: isize, to: isize) -> String {
        let digit = |at: isize| {
            usize::try_from(at)
                .ok()
                .and_then(|at| self.digits.get(at..=at))
        };
        (from..to).map(|at| digit(at).unwrap_or("0")).collect()
    }

    fn with_point(&self, point: isize, places: isize) -> String {
        let separator = if places > 0 { "." } else { "" };
        format!(
            "{}{separator}{}",
            self.slice((point - 1).min(0), point),
            self.slice(point, point + places)
        )
    }

    fn fixed(&self, places: isize) -> String {
        self.with_point(self.point, places)
    }

    fn scientific(&self, places: isize) -> String {
        format!("{}e{:+03}", self.with_point(1, places), self.point - 1)
    }

    /// Scientific for large and small exponents, and fixed otherwise, with no trailing zeros.
    fn general(&self, precision: Option<isize>) -> String {
        let count = self.digits.len() as isize;
        if (-4..precision.unwrap_or(6)).contains(&(self.point - 1)) {
            self.fixed(count - self.point)
        } else {
            self.scientific(count - 1)
        }
    }
}
