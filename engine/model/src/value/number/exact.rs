//! Finite numbers of any size, before they are rounded to a precision.

use std::sync::Arc;

use dashu_int::ops::{BitTest, DivRem, UnsignedAbs};
use dashu_int::{IBig, UBig};

use super::{Number, Repr};

/// Magnitudes lie between 2^-32768 and 2^32768 (about 10^9864), which bounds the cost of every
/// operation. Arithmetic gives zero or an infinity beyond them.
const MAX_MAGNITUDE: isize = 1 << 15;

/// `mantissa × 2^exponent`. In a [`Number`] the mantissa is odd.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Exact {
    pub mantissa: IBig,
    pub exponent: isize,
}

impl Exact {
    pub fn whole(mantissa: impl Into<IBig>) -> Self {
        Self {
            mantissa: mantissa.into(),
            exponent: 0,
        }
    }

    /// Both mantissas, scaled to the exponent that comes third.
    pub fn align(self, other: Exact) -> (IBig, IBig, isize) {
        let exponent = self.exponent.min(other.exponent);
        let scale = |n: Exact| n.mantissa << (n.exponent - exponent).unsigned_abs();
        (scale(self), scale(other), exponent)
    }

    pub fn plus(self, other: Exact) -> Exact {
        let (a, b, exponent) = self.align(other);
        let mantissa = a + b;
        Exact { mantissa, exponent }
    }

    pub fn times(self, other: Exact) -> Exact {
        Exact {
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    /// The fewest bits that hold the mantissa.
    pub fn bits(&self) -> usize {
        let mantissa = (&self.mantissa).unsigned_abs();
        mantissa.bit_len() - mantissa.trailing_zeros().unwrap_or(0)
    }

    /// Rounds to the nearest number of that many bits, ties to even.
    pub fn round(self, precision: u16) -> Number {
        let repr = self.rounded(precision.into());
        Number { repr, precision }
    }

    fn rounded(self, precision: usize) -> Repr {
        let negative = self.mantissa < IBig::ZERO;
        let (mut mantissa, mut exponent) = (self.mantissa.unsigned_abs(), self.exponent);
        let excess = mantissa.bit_len().saturating_sub(precision);
        if excess > 0 {
            let tie = mantissa.trailing_zeros() == Some(excess - 1);
            let up = mantissa.bit(excess - 1) && (!tie || mantissa.bit(excess));
            mantissa = (mantissa >> excess) + UBig::from(u8::from(up));
            exponent += excess as isize;
        }
        let Some(zeros) = mantissa.trailing_zeros() else {
            return Repr::Small(0);
        };
        let magnitude = mantissa.bit_len() as isize + exponent;
        if magnitude > MAX_MAGNITUDE {
            return Repr::Infinite { negative };
        } else if magnitude < -MAX_MAGNITUDE {
            return Repr::Small(0);
        }
        let exponent = exponent + zeros as isize;
        let mantissa = IBig::from(mantissa >> zeros) * if negative { -1 } else { 1 };
        if exponent >= 0
            && magnitude <= 64
            && let Ok(small) = i64::try_from(&mantissa << exponent.unsigned_abs())
        {
            return Repr::Small(small);
        }
        Repr::Big(Arc::new(Exact { mantissa, exponent }))
    }

    /// Divides by a number that is not zero.
    pub fn divide(self, divisor: Exact, precision: u16) -> Number {
        let shift = usize::from(precision) + 2 + (&divisor.mantissa).unsigned_abs().bit_len();
        let (quotient, remainder) = (self.mantissa << shift).div_rem(divisor.mantissa);
        // One more bit records a remainder, so that rounding does not mistake it for a tie.
        let sticky = if remainder == IBig::ZERO {
            IBig::ZERO
        } else {
            quotient.signum()
        };
        Exact {
            mantissa: (quotient << 1) + sticky,
            exponent: self.exponent - divisor.exponent - shift as isize - 1,
        }
        .round(precision)
    }
}
