//! Numbers with OpenTofu's results: binary floats, with infinities and a negative zero.
//!
//! A number that is written or read has 512 bits of precision. A count has 64 and the result of
//! `pow` 53, and arithmetic keeps the larger precision of its operands. That decides how many
//! digits a fraction prints with.

mod decimal;
mod exact;

use std::borrow::Cow;
use std::cmp::Ordering;
use std::sync::Arc;

use dashu_int::IBig;
use dashu_int::ops::{BitTest, UnsignedAbs};

pub use decimal::ParseNumberError;
use exact::Exact;

const FULL_PRECISION: u16 = 512;
const COUNT_PRECISION: u16 = 64;
const FLOAT_PRECISION: u16 = 53;

/// `==` and `cmp` go by what a number prints as, so it equals its stored copy whatever its
/// precision. [`Number::compare_exactly`] is the language's order.
#[derive(Clone)]
pub struct Number {
    repr: Repr,
    precision: u16,
}

#[derive(Clone)]
enum Repr {
    Small(i64),
    NegativeZero,
    Big(Arc<Exact>),
    Infinite { negative: bool },
}

impl Number {
    pub const ZERO: Self = Self::full(Repr::Small(0));

    const fn full(repr: Repr) -> Self {
        Self {
            repr,
            precision: FULL_PRECISION,
        }
    }

    pub fn infinity(negative: bool) -> Self {
        Self::full(Repr::Infinite { negative })
    }

    /// A length or a position.
    pub fn count(count: i64) -> Self {
        Self {
            repr: Repr::Small(count),
            precision: COUNT_PRECISION,
        }
    }

    /// A whole number, with as much precision as it needs.
    pub fn from_integer(integer: IBig) -> Self {
        let bits = u16::try_from((&integer).unsigned_abs().bit_len()).unwrap_or(u16::MAX);
        Exact::whole(integer).round(bits.max(COUNT_PRECISION))
    }

    /// Gives nothing for NaN.
    pub fn from_f64(float: f64) -> Option<Self> {
        if !float.is_finite() {
            return (!float.is_nan()).then(|| Self::infinity(float < 0.0));
        }
        let (fraction, biased) = (
            float.to_bits() & ((1 << 52) - 1),
            (float.to_bits() >> 52 & 0x7ff) as isize,
        );
        let magnitude = Exact {
            mantissa: (fraction | u64::from(biased > 0) << 52).into(),
            exponent: biased.max(1) - 1075,
        }
        .round(FLOAT_PRECISION);
        Some(magnitude.with_sign(float.is_sign_negative()))
    }

    /// The nearest float, which is infinite beyond the range of floats.
    pub fn to_f64(&self) -> f64 {
        let rounded = self.clone().rounded(FLOAT_PRECISION).to_string();
        rounded.parse().expect("a number prints as a float")
    }

    /// The value, if it is a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.repr {
            Repr::Small(small) => Some(small),
            Repr::NegativeZero => Some(0),
            _ => None,
        }
    }

    /// The value, if it is a whole number.
    pub fn as_integer(&self) -> Option<IBig> {
        let exact = self.exact()?;
        Some(exact.mantissa << usize::try_from(exact.exponent).ok()?)
    }

    /// The exact value as `mantissa × 2^exponent`, unless it is infinite.
    pub fn to_parts(&self) -> Option<(IBig, isize)> {
        self.exact().map(|exact| (exact.mantissa, exact.exponent))
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.repr, Repr::Infinite { .. })
    }

    pub fn is_integer(&self) -> bool {
        self.exact().is_some_and(|exact| exact.exponent >= 0)
    }

    fn is_zero(&self) -> bool {
        self.as_i64() == Some(0)
    }

    pub fn is_negative(&self) -> bool {
        self.has_minus() && !self.is_zero()
    }

    /// Whether it prints with a minus sign, as negative zero does too.
    pub fn has_minus(&self) -> bool {
        match &self.repr {
            Repr::Small(small) => *small < 0,
            Repr::NegativeZero => true,
            Repr::Big(exact) => exact.mantissa < IBig::ZERO,
            Repr::Infinite { negative } => *negative,
        }
    }

    fn exact(&self) -> Option<Exact> {
        match &self.repr {
            Repr::Big(exact) => Some(Exact::clone(exact)),
            _ => self.as_i64().map(Exact::whole),
        }
    }

    fn rounded(self, precision: u16) -> Self {
        match self.exact() {
            Some(exact) => exact.round(precision).with_sign(self.has_minus()),
            None => self,
        }
    }

    /// Whether this is a whole number with no more digits than its precision pins down.
    fn is_plain(&self) -> bool {
        self.as_i64().is_some_and(|small| {
            self.precision >= COUNT_PRECISION || small.unsigned_abs() >> self.precision == 0
        })
    }

    /// The quick way, for whole numbers whose result needs no rounding.
    fn small(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        let result = Self {
            repr: Repr::Small(operation(self.as_i64()?, other.as_i64()?)?),
            precision: self.precision.max(other.precision),
        };
        result.is_plain().then_some(result)
    }

    #[must_use]
    pub fn with_sign(self, minus: bool) -> Self {
        if self.has_minus() == minus {
            self
        } else {
            self.negated()
        }
    }

    #[must_use]
    pub fn negated(&self) -> Self {
        let repr = match &self.repr {
            Repr::Small(0) => Repr::NegativeZero,
            Repr::NegativeZero => Repr::Small(0),
            Repr::Small(small) if *small != i64::MIN => Repr::Small(-small),
            _ => match self.exact() {
                Some(exact) => exact.times(Exact::whole(-1)).round(self.precision).repr,
                None => Repr::Infinite {
                    negative: !self.has_minus(),
                },
            },
        };
        Self { repr, ..*self }
    }

    /// The nearest whole number at or below this one.
    #[must_use]
    pub fn floor(&self) -> Self {
        match self.exact() {
            Some(Exact { mantissa, exponent }) if exponent < 0 => {
                Exact::whole(mantissa >> exponent.unsigned_abs()).round(self.precision)
            }
            Some(whole) => whole.round(self.precision),
            None => self.clone(),
        }
    }

    /// The nearest whole number at or above this one.
    #[must_use]
    pub fn ceil(&self) -> Self {
        self.negated().floor().negated().floor()
    }

    /// The sum, unless it is that of opposite infinities.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        self.add(other, self.precision.max(other.precision))
    }

    fn add(&self, other: &Self, precision: u16) -> Option<Self> {
        let small = self.small(other, i64::checked_add);
        let sum = match small.filter(|sum| sum.precision == precision) {
            Some(sum) => sum,
            None => match (self.exact(), other.exact()) {
                (Some(a), Some(b)) => a.plus(b).round(precision),
                (None, None) if self.has_minus() != other.has_minus() => return None,
                (None, _) => self.clone(),
                (Some(_), None) => other.clone(),
            },
        };
        let minus = sum.has_minus() || (self.has_minus() && other.has_minus());
        Some(sum.with_sign(minus))
    }

    /// The difference, unless it is that of equal infinities.
    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.checked_add(&other.negated())
    }

    /// The product, unless it is that of zero and an infinity. It gains the precision that it
    /// needs, up to the full one.
    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        let product = match self.small(other, i64::checked_mul) {
            Some(product) => product,
            None => match (self.exact(), other.exact()) {
                (Some(a), Some(b)) => {
                    let product = a.times(b).round(FULL_PRECISION);
                    let needed = product.exact().map_or(0, |exact| exact.bits() as u16);
                    Self {
                        precision: needed.max(self.precision).max(other.precision),
                        ..product
                    }
                }
                _ if self.is_zero() || other.is_zero() => return None,
                _ => Self::infinity(false),
            },
        };
        Some(product.with_sign(self.has_minus() != other.has_minus()))
    }

    /// The quotient, unless both numbers are zero or both are infinite.
    pub fn checked_div(&self, other: &Self) -> Option<Self> {
        let quotient = match (self.exact(), other.exact()) {
            (None, None) => return None,
            _ if self.is_zero() && other.is_zero() => return None,
            (Some(_), None) => Self::ZERO,
            (Some(a), Some(b)) if !other.is_zero() => {
                a.divide(b, self.precision.max(other.precision))
            }
            _ => Self::infinity(false),
        };
        Some(quotient.with_sign(self.has_minus() != other.has_minus()))
    }

    /// The remainder, with the sign and precision of `self`, unless an operand is infinite. As in
    /// OpenTofu, a zero divisor leaves `self`.
    pub fn checked_rem(&self, other: &Self) -> Option<Self> {
        let precision = self.precision;
        if other.is_zero() {
            return Some(self.clone());
        } else if !self.is_zero()
            && precision >= COUNT_PRECISION
            && let Some(remainder) = self.small(other, i64::checked_rem)
        {
            return Some(Self {
                precision,
                ..remainder
            });
        }
        let quotient = self.checked_div(other)?;
        let times = match quotient.has_minus() {
            true => quotient.ceil(),
            false => quotient.floor(),
        };
        let minus = times.has_minus() != other.has_minus();
        let taken = times.rounded(precision).exact()?.times(other.exact()?);
        self.add(&taken.round(precision).with_sign(!minus), precision)
    }

    pub fn compare_exactly(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.as_i64(), other.as_i64()) {
            return a.cmp(&b);
        }
        if let (Some(a), Some(b)) = (self.exact(), other.exact()) {
            let (a, b, _) = a.align(b);
            return a.cmp(&b);
        }
        let rank = |number: &Self| match number.repr {
            Repr::Infinite { negative: true } => -1,
            Repr::Infinite { negative: false } => 1,
            _ => 0,
        };
        rank(self).cmp(&rank(other))
    }

    /// The number that this one's text reads as.
    fn as_printed(&self) -> Cow<'_, Self> {
        if self.precision == FULL_PRECISION || self.is_plain() {
            return Cow::Borrowed(self);
        }
        self.to_string()
            .parse()
            .map_or(Cow::Borrowed(self), Cow::Owned)
    }
}

impl From<i64> for Number {
    fn from(small: i64) -> Self {
        Self::full(Repr::Small(small))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_printed().compare_exactly(&other.as_printed())
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Number {}
