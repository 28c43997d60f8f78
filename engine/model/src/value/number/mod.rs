//! Numbers with OpenTofu's results: binary floats with a 512-bit mantissa, and infinities.

mod decimal;

use std::cmp::Ordering;
use std::sync::Arc;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, UBig};

pub use decimal::ParseNumberError;

const PRECISION: usize = 512;

/// Magnitudes lie between 2^-32768 and 2^32768 (about 10^9864), which bounds the cost of every
/// operation. Arithmetic gives zero or an infinity beyond them.
const MAX_MAGNITUDE: isize = 1 << 15;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Number(Repr);

/// Every number has exactly one representation, so equality is structural.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(i64),
    Big(Arc<Exact>),
    Infinite { negative: bool },
}

/// `mantissa × 2^exponent`. In a [`Number`] the mantissa is odd.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Exact {
    mantissa: IBig,
    exponent: isize,
}

impl Exact {
    /// Both mantissas, scaled to the exponent that comes third.
    fn align(self, other: Exact) -> (IBig, IBig, isize) {
        let exponent = self.exponent.min(other.exponent);
        let scale = |n: Exact| n.mantissa << (n.exponent - exponent).unsigned_abs();
        (scale(self), scale(other), exponent)
    }

    /// Rounds to the nearest number, ties to even.
    fn round(self) -> Number {
        let negative = self.mantissa < IBig::ZERO;
        let (mut mantissa, mut exponent) = (self.mantissa.unsigned_abs(), self.exponent);
        let excess = mantissa.bit_len().saturating_sub(PRECISION);
        if excess > 0 {
            let tie = mantissa.trailing_zeros() == Some(excess - 1);
            let up = mantissa.bit(excess - 1) && (!tie || mantissa.bit(excess));
            mantissa = (mantissa >> excess) + UBig::from(u8::from(up));
            exponent += excess as isize;
        }
        let Some(zeros) = mantissa.trailing_zeros() else {
            return Number::ZERO;
        };
        let magnitude = mantissa.bit_len() as isize + exponent;
        if magnitude > MAX_MAGNITUDE {
            return Number::infinity(negative);
        } else if magnitude < -MAX_MAGNITUDE {
            return Number::ZERO;
        }
        let exponent = exponent + zeros as isize;
        let mantissa = IBig::from(mantissa >> zeros) * if negative { -1 } else { 1 };
        if exponent >= 0
            && magnitude <= 64
            && let Ok(small) = i64::try_from(&mantissa << exponent.unsigned_abs())
        {
            return small.into();
        }
        Number(Repr::Big(Arc::new(Exact { mantissa, exponent })))
    }

    /// Divides by a number that is not zero.
    fn divide(self, divisor: Exact) -> Number {
        let shift = PRECISION + 2 + (&divisor.mantissa).unsigned_abs().bit_len();
        let (quotient, remainder) = (self.mantissa << shift).div_rem(divisor.mantissa);
        // One more bit records a remainder, so that rounding does not mistake it for a tie.
        let sticky = if remainder == IBig::ZERO {
            IBig::ZERO
        } else {
            quotient.signum()
        };
        let exponent = self.exponent - divisor.exponent - shift as isize - 1;
        Exact {
            mantissa: (quotient << 1) + sticky,
            exponent,
        }
        .round()
    }
}

impl Number {
    pub const ZERO: Self = Self(Repr::Small(0));

    pub fn infinity(negative: bool) -> Self {
        Self(Repr::Infinite { negative })
    }

    /// The value, if it is a whole number that fits.
    pub fn as_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small(small) => Some(small),
            _ => None,
        }
    }

    /// The exact value as `mantissa × 2^exponent`, unless it is infinite.
    pub fn to_parts(&self) -> Option<(IBig, isize)> {
        self.exact().map(|exact| (exact.mantissa, exact.exponent))
    }

    pub fn is_infinite(&self) -> bool {
        matches!(self.0, Repr::Infinite { .. })
    }

    pub fn is_integer(&self) -> bool {
        self.exact().is_some_and(|exact| exact.exponent >= 0)
    }

    pub fn is_negative(&self) -> bool {
        match &self.0 {
            Repr::Small(small) => *small < 0,
            Repr::Big(exact) => exact.mantissa < IBig::ZERO,
            Repr::Infinite { negative } => *negative,
        }
    }

    fn exact(&self) -> Option<Exact> {
        match &self.0 {
            Repr::Small(small) => Some(Exact {
                mantissa: IBig::from(*small),
                exponent: 0,
            }),
            Repr::Big(exact) => Some(Exact::clone(exact)),
            Repr::Infinite { .. } => None,
        }
    }

    fn small(&self, other: &Self, operation: fn(i64, i64) -> Option<i64>) -> Option<Self> {
        operation(self.as_i64()?, other.as_i64()?).map(Self::from)
    }

    #[must_use]
    pub fn negated(&self) -> Self {
        match self.exact() {
            Some(Exact { mantissa, exponent }) => Exact {
                mantissa: -mantissa,
                exponent,
            }
            .round(),
            None => Self::infinity(!self.is_negative()),
        }
    }

    /// Drops the fraction.
    #[must_use]
    pub fn truncated(&self) -> Self {
        match self.exact() {
            Some(Exact { mantissa, exponent }) if exponent < 0 => {
                let mantissa = mantissa / (IBig::ONE << exponent.unsigned_abs());
                Exact {
                    mantissa,
                    exponent: 0,
                }
                .round()
            }
            _ => self.clone(),
        }
    }

    /// The sum, unless it is that of opposite infinities.
    pub fn checked_add(&self, other: &Self) -> Option<Self> {
        self.small(other, i64::checked_add)
            .or_else(|| match (self.exact(), other.exact()) {
                (Some(a), Some(b)) => {
                    let (a, b, exponent) = a.align(b);
                    Some(
                        Exact {
                            mantissa: a + b,
                            exponent,
                        }
                        .round(),
                    )
                }
                (None, None) => (self == other).then(|| self.clone()),
                (None, Some(_)) => Some(self.clone()),
                (Some(_), None) => Some(other.clone()),
            })
    }

    /// The difference, unless it is that of equal infinities.
    pub fn checked_sub(&self, other: &Self) -> Option<Self> {
        self.small(other, i64::checked_sub)
            .or_else(|| self.checked_add(&other.negated()))
    }

    /// The product, unless it is that of zero and an infinity.
    pub fn checked_mul(&self, other: &Self) -> Option<Self> {
        self.small(other, i64::checked_mul)
            .or_else(|| match (self.exact(), other.exact()) {
                (Some(a), Some(b)) => {
                    let exponent = a.exponent + b.exponent;
                    Some(
                        Exact {
                            mantissa: a.mantissa * b.mantissa,
                            exponent,
                        }
                        .round(),
                    )
                }
                _ if *self == Self::ZERO || *other == Self::ZERO => None,
                _ => Some(Self::infinity(self.is_negative() != other.is_negative())),
            })
    }

    /// The quotient, unless both numbers are zero or both are infinite.
    pub fn checked_div(&self, other: &Self) -> Option<Self> {
        let infinity = Self::infinity(self.is_negative() != other.is_negative());
        match (self.exact(), other.exact()) {
            (None, None) => None,
            (None, Some(_)) => Some(infinity),
            (Some(_), None) => Some(Self::ZERO),
            _ if *other == Self::ZERO => (*self != Self::ZERO).then_some(infinity),
            (Some(a), Some(b)) => Some(a.divide(b)),
        }
    }

    /// The remainder, with the sign of `self`. As in OpenTofu, a zero divisor leaves `self`, and
    /// an infinite operand gives the product.
    pub fn checked_rem(&self, other: &Self) -> Option<Self> {
        if self.is_infinite() || other.is_infinite() {
            return self.checked_mul(other);
        } else if *other == Self::ZERO {
            return Some(self.clone());
        }
        self.small(other, i64::checked_rem).or_else(|| {
            self.checked_sub(&other.checked_mul(&self.checked_div(other)?.truncated())?)
        })
    }
}

impl From<i64> for Number {
    fn from(small: i64) -> Self {
        Self(Repr::Small(small))
    }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        if let (Some(a), Some(b)) = (self.as_i64(), other.as_i64()) {
            return a.cmp(&b);
        }
        if let (Some(a), Some(b)) = (self.exact(), other.exact()) {
            let (a, b, _) = a.align(b);
            return a.cmp(&b);
        }
        let rank = |number: &Self| match number.0 {
            Repr::Infinite { negative: true } => -1,
            Repr::Infinite { negative: false } => 1,
            _ => 0,
        };
        rank(self).cmp(&rank(other))
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
