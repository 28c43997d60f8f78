//! Logarithms and powers, computed by the steps that OpenTofu takes on x86-64. The system's own
//! functions differ in the last digit, which would plan an update or tip a `ceil`.

use std::f64::consts::{FRAC_1_SQRT_2, LOG2_E};

/// `x` as `fraction × 2^exponent`, with the fraction in [0.5, 1). `x` is positive and finite.
fn split(x: f64) -> (f64, i64) {
    if x < f64::MIN_POSITIVE {
        let (fraction, exponent) = split(scale(x, 64));
        return (fraction, exponent - 64);
    }
    let fraction = f64::from_bits(x.to_bits() & ((1 << 52) - 1) | 1022 << 52);
    (fraction, (x.to_bits() >> 52) as i64 - 1022)
}

/// `x × 2^exponent`.
fn scale(x: f64, exponent: i64) -> f64 {
    let exponent = exponent.clamp(-2000, 2000);
    let power = |n: i64| f64::from_bits(((n + 1023) as u64) << 52);
    x * power(exponent / 2) * power(exponent - exponent / 2)
}

pub(super) fn ln(x: f64) -> f64 {
    // A series in s = f / (2 + f), by its odd and even terms, and ln 2 in two parts.
    const ODD: [u64; 4] = [
        0x3fe5555555555593,
        0x3fd2492494229359,
        0x3fc7466496cb03de,
        0x3fc2f112df3e5244,
    ];
    const EVEN: [u64; 3] = [0x3fd999999997fa04, 0x3fcc71c51d8e78af, 0x3fc39a09d078c69f];
    const LN_2: [f64; 2] = [
        f64::from_bits(0x3fe62e42fee00000),
        f64::from_bits(0x3dea39ef35793c76),
    ];
    if !(x > 0.0 && x.is_finite()) {
        return x.ln();
    }
    let (f, k) = match split(x) {
        (fraction, exponent) if fraction < FRAC_1_SQRT_2 => {
            (fraction * 2.0 - 1.0, (exponent - 1) as f64)
        }
        (fraction, exponent) => (fraction - 1.0, exponent as f64),
    };
    let s = f / (2.0 + f);
    let (s2, s4) = (s * s, (s * s) * (s * s));
    let series = |terms: &[u64]| {
        terms
            .iter()
            .rfold(0.0, |sum, term| f64::from_bits(*term) + s4 * sum)
    };
    let (rest, half_square) = (s2 * series(&ODD) + s4 * series(&EVEN), 0.5 * f * f);
    k * LN_2[0] - ((half_square - (s * (half_square + rest) + k * LN_2[1])) - f)
}

/// For arguments that cannot overflow. It takes a series at x / 16, and squares it four times.
fn exp(x: f64) -> f64 {
    const LN_2: [f64; 2] = [0.693_147_180_559_663, 2.823_529_056_303_157_7e-13];
    let k = (x * LOG2_E).round_ties_even();
    let x = (-k).mul_add(LN_2[1], (-k).mul_add(LN_2[0], x)) / 16.0;
    let factorials = [40320.0, 5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0];
    let series = factorials
        .iter()
        .fold(0.0f64, |sum, n| sum.mul_add(x, 1.0 / n));
    let less_one = (0..3).fold(x * series, |y, _| y * (y + 2.0));
    scale((less_one + 2.0).mul_add(less_one, 1.0), k as i64)
}

pub(super) fn pow(x: f64, y: f64) -> f64 {
    let (mut whole, mut part) = (y.abs().trunc(), y.abs().fract());
    if x == 0.0 || !x.is_finite() || whole >= 2f64.powi(63) || (x < 0.0 && part != 0.0) {
        return x.powf(y);
    } else if y.abs() == 0.5 {
        return if y > 0.0 { x.sqrt() } else { 1.0 / x.sqrt() };
    } else if part > 0.5 {
        (whole, part) = (whole + 1.0, part - 1.0);
    }
    let (mut result, mut exponent) = (if part == 0.0 { 1.0 } else { exp(part * ln(x)) }, 0);
    // Square and multiply, with the exponents kept apart so that nothing overflows on the way.
    let (mut square, mut square_exponent) = split(x.abs());
    let mut bits = whole as u64;
    let sign = if x < 0.0 && bits % 2 == 1 { -1.0 } else { 1.0 };
    while bits != 0 {
        if square_exponent.abs() > 1 << 12 {
            exponent += square_exponent;
            break;
        } else if bits % 2 == 1 {
            (result, exponent) = (result * square, exponent + square_exponent);
        }
        let (fraction, carry) = split(square * square);
        (square, square_exponent, bits) = (fraction, square_exponent * 2 + carry, bits / 2);
    }
    sign * if y < 0.0 {
        scale(1.0 / result, -exponent)
    } else {
        scale(result, exponent)
    }
}
