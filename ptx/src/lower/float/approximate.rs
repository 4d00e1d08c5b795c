//! The `.approx` functions.
//!
//! PTX's bounds are tighter than OpenCL's for `exp2`, `log2` and `rsqrt`, its `native_` functions have none,
//! and its `sin` and `cos` pay for exact reduction of huge angles. So we build on what is correctly rounded
//! everywhere, without branches. The polynomials are minimax fits, lowest degree first.

use std::f64::consts::{FRAC_1_PI, FRAC_1_SQRT_2, LN_2, LOG2_E, PI};

use crate::ir::{Binary, Builder, Compare, Conversion, Rounding, Type, Unary, Value};

/// `2^x` within a half of 0.
const EXP2: &[f64] = &[1.0, LN_2, 2.4022648e-1, 5.5503596e-2, 9.618499e-3, 1.3390972e-3, 1.5329331e-4];
/// `log2(1 + x) / x` for `1 + x` within a factor of √2 of 1.
const LOG2: &[f64] = &[
    LOG2_E,
    -0.7213474,
    0.48090905,
    -0.36070034,
    0.28795037,
    -0.23902044,
    0.21551645,
    -0.20675634,
    0.12570743,
];
/// `sin(x) / x` and `cos(x)` in powers of `x²`, within π/2 of 0.
const SIN: &[f64] = &[1.0, -0.1666666, 8.333068e-3, -1.9809659e-4, 2.6057487e-6];
const COS: &[f64] = &[1.0, -0.4999993, 4.166396e-2, -1.3855661e-3, 2.3187615e-5];

/// Adding this rounds a small `f32` to an integer, which it leaves in the sum's low bits.
const ROUNDER: f64 = (3 << 22) as f64;
const FRACTION_BITS: u64 = 23;

/// NVIDIA multiplies by a reciprocal that has been flushed, and the manual promises the zero that results.
pub fn divide(builder: &mut Builder, [a, b]: [Value; 2]) -> Value {
    let (magnitude, sign) = (builder.fabs(b), builder.sign(b));
    let (is_huge, infinity) =
        (builder.fgreater(magnitude, 2f64.powi(126)), builder.or(sign, Type::F32.infinity()));
    let infinity = builder.bitcast(infinity, Type::F32);
    let divisor = builder.select(is_huge, infinity, b);
    builder.binary(Binary::FDiv, a, divisor)
}

pub fn rsqrt(builder: &mut Builder, a: Value) -> Value {
    let estimate = builder.unary(Unary::Rsqrt, a);
    let root = builder.fmul(a, estimate);
    let (refined, has_failed) = refine(builder, estimate, root);
    builder.select(has_failed, estimate, refined)
}

pub fn sqrt(builder: &mut Builder, a: Value) -> Value {
    let inverse = builder.unary(Unary::Rsqrt, a);
    let estimate = builder.fmul(a, inverse);
    let (refined, has_failed) = refine(builder, estimate, inverse);
    let is_negative = builder.fless(a, 0.0);
    let special = builder.select(is_negative, inverse, a);
    builder.select(has_failed, special, refined)
}

/// One step of Newton's method for a root or its inverse, given the other. It fails, with NaN, unless both are
/// positive and finite.
fn refine(builder: &mut Builder, estimate: Value, other: Value) -> (Value, Value) {
    let half = builder.fmul(other, -0.5);
    let correction = builder.fma(estimate, half, 0.5);
    (builder.fma(estimate, correction, estimate), builder.is_nan(correction))
}

pub fn exp2(builder: &mut Builder, a: Value) -> Value {
    let (underflows, overflows) = (builder.fless(a, -152.0), builder.fgreater(a, 129.0));
    let a = builder.replace_if(underflows, -152.0, a);
    let a = builder.replace_if(overflows, 129.0, a);
    let shifted = builder.fadd(a, ROUNDER);
    let whole = builder.fsub(shifted, ROUNDER);
    let fraction = builder.fsub(a, whole);
    let power = polynomial(builder, fraction, EXP2);
    // No one float has every power of two that is needed. The shift discards the rounder's own bits.
    let exponent = builder.bits(shifted);
    let half = builder.ushr(exponent, 1);
    [half, builder.sub(exponent, half)].into_iter().fold(power, |power, part| {
        let (one, field) = (builder.float(Type::F32, 1.0), builder.shl(part, FRACTION_BITS));
        let factor = builder.on_bits(Binary::Add, one, field);
        builder.fmul(power, factor)
    })
}

pub fn log2(builder: &mut Builder, a: Value) -> Value {
    let (is_subnormal, scaled) =
        (builder.fless(a, f64::from(f32::MIN_POSITIVE)), builder.fmul(a, 2f64.powi(24)));
    let normal = builder.select(is_subnormal, scaled, a);
    let bits = builder.bits(normal);
    let centred = builder.sub(bits, u64::from((FRAC_1_SQRT_2 as f32).to_bits()));
    let exponent = builder.sshr(centred, FRACTION_BITS);
    let field = builder.shl(exponent, FRACTION_BITS);
    let significand = builder.on_bits(Binary::Sub, normal, field);
    let unscaled = builder.sub(exponent, 24);
    let exponent = builder.select(is_subnormal, unscaled, exponent);
    let to_float = Conversion::IntToFloat { signed: true, rounding: Rounding::NearestEven };
    let (whole, excess) = (builder.convert(to_float, exponent, Type::F32), builder.fsub(significand, 1.0));
    let slope = polynomial(builder, excess, LOG2);
    let logarithm = builder.fma(excess, slope, whole);

    let (is_positive, is_zero) = (builder.fgreater(a, 0.0), builder.compare(Compare::FEqual, a, 0.0));
    let is_infinite = builder.compare(Compare::FEqual, a, f64::INFINITY);
    let logarithm = builder.select(is_positive, logarithm, f64::NAN);
    let logarithm = builder.replace_if(is_zero, f64::NEG_INFINITY, logarithm);
    builder.select(is_infinite, a, logarithm)
}

pub fn sin(builder: &mut Builder, a: Value) -> Value {
    periodic(builder, a, |builder, angle, square| {
        let ratio = polynomial(builder, square, SIN);
        builder.fmul(angle, ratio)
    })
}

pub fn cos(builder: &mut Builder, a: Value) -> Value {
    periodic(builder, a, |builder, _, square| polynomial(builder, square, COS))
}

/// Extends a function that changes sign with each half turn. `near_zero` takes an angle and its square.
fn periodic(
    builder: &mut Builder,
    a: Value,
    near_zero: impl Fn(&mut Builder, Value, Value) -> Value,
) -> Value {
    let shifted = builder.fma(a, FRAC_1_PI, ROUNDER);
    let half_turns = builder.fsub(shifted, ROUNDER);
    // Both parts of π are positive, so that -0 stays negative.
    let high = f64::from((PI as f32).next_down());
    let angle = builder.fma(half_turns, -high, a);
    let angle = builder.fma(half_turns, high - PI, angle);
    // Beyond about 10^7 the reduction fails, and any angle is as good as another.
    let magnitude = builder.fabs(angle);
    let has_failed = builder.fgreater(magnitude, 2.5);
    let angle = builder.replace_if(has_failed, 0.0, angle);
    let square = builder.fmul(angle, angle);
    let (value, count) = (near_zero(builder, angle, square), builder.bits(shifted));
    let sign = builder.shl(count, 31);
    builder.on_bits(Binary::Xor, value, sign)
}

fn polynomial(builder: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let (&highest, rest) = coefficients.split_last().expect("no polynomial is empty");
    let highest = builder.float(builder.ty(x), highest);
    rest.iter().rfold(highest, |sum, &coefficient| builder.fma(sum, x, coefficient))
}
