//! The `.approx` functions.
//!
//! PTX's bounds are tighter than OpenCL's for `exp2`, `log2` and `rsqrt`, its `native_` functions have none,
//! and its `sin` and `cos` pay for exact reduction of huge angles. So we build on `fma` and on the 2 ulps of
//! `rsqrt`, without branches. The polynomials, lowest degree first, are minimax fits unless noted.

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
/// `sin(x) / x` and `cos(x)` in powers of `x²`, within π/2 of 0. Both reach 1, and neither passes it.
const SIN: &[f64] = &[1.0, -0.1666666, 8.333068e-3, -1.9809659e-4, 2.6049e-6];
const COS: &[f64] = &[1.0, -0.4999993, 4.166396e-2, -1.3855661e-3, 2.3187615e-5];
/// `sinh(x) / x` in powers of `x²`: its Taylor series, whose error grows more slowly than `tanh` flattens.
const SINH: &[f64] = &[1.0, 1.0 / 6.0, 1.0 / 120.0, 1.0 / 5040.0, 1.0 / 362880.0];

/// Adding this rounds a small `f32` to an integer, which it leaves in the sum's low bits.
const ROUNDER: f64 = (3 << 22) as f64;
const FRACTION_BITS: u64 = 23;
const LEAST_NORMAL: f64 = f32::MIN_POSITIVE as f64;
const GREATEST: f64 = f32::MAX as f64;
/// Makes any subnormal number normal.
const LIFT: i32 = 24;

/// NVIDIA multiplies by a reciprocal that has been flushed, and the manual promises the zero that results.
pub fn divide(builder: &mut Builder, operands: [Value; 2]) -> Value {
    let one = builder.float(Type::F32, 1.0);
    scaled_quotient(builder, operands, one, LEAST_NORMAL.recip())
}

/// The exact quotient, but for the zero that [`divide`] gives.
pub fn divide_exactly(builder: &mut Builder, [a, b]: [Value; 2]) -> Value {
    let magnitude = builder.fabs(b);
    let (is_huge, infinite) =
        (builder.fgreater(magnitude, LEAST_NORMAL.recip()), builder.fmul(b, f64::INFINITY));
    let divisor = builder.select(is_huge, infinite, b);
    builder.binary(Binary::FDiv, a, divisor)
}

pub fn divide_full(builder: &mut Builder, [a, b]: [Value; 2]) -> Value {
    let (one, magnitude) = (builder.float(Type::F32, 1.0), builder.fabs(b));
    let is_huge = builder.fgreater(magnitude, LEAST_NORMAL.recip());
    let scale = builder.replace_if(is_huge, 0.25, one);
    scaled_quotient(builder, [a, b], scale, GREATEST)
}

fn scaled_quotient(builder: &mut Builder, operands: [Value; 2], scale: Value, limit: f64) -> Value {
    let magnitude = builder.fabs(operands[1]);
    let is_subnormal = builder.fless(magnitude, LEAST_NORMAL);
    let scale = builder.replace_if(is_subnormal, 2f64.powi(LIFT), scale);
    let [a, b] = operands.map(|operand| builder.fmul(operand, scale));
    let inverse = reciprocal_up_to(builder, b, limit);
    builder.fmul(a, inverse)
}

pub fn reciprocal(builder: &mut Builder, a: Value) -> Value {
    reciprocal_up_to(builder, a, GREATEST)
}

/// Zero past the limit. On a GPU, `rsqrt` is one instruction and a correctly rounded division dozens.
fn reciprocal_up_to(builder: &mut Builder, a: Value, limit: f64) -> Value {
    let (magnitude, sign) = (builder.fabs(a), builder.sign(a));
    let root = builder.unary(Unary::Rsqrt, magnitude);
    let square = builder.fmul(root, root);
    // Newton's step takes a finite estimate to infinity, but an infinite one to NaN.
    let (estimate, negated) = (builder.binary(Binary::FMin, square, GREATEST), builder.fneg(magnitude));
    let correction = builder.fma(negated, estimate, 1.0);
    let (refined, is_past) =
        (builder.fma(estimate, correction, estimate), builder.fgreater(magnitude, limit));
    let inverse = builder.replace_if(is_past, 0.0, refined);
    builder.on_bits(Binary::Or, inverse, sign)
}

pub fn rsqrt(builder: &mut Builder, a: Value) -> Value {
    let estimate = builder.unary(Unary::Rsqrt, a);
    let root = builder.fmul(a, estimate);
    // Where there is no correction, any positive one leaves the zero, infinity or NaN as it is.
    let correction = newton_correction(builder, estimate, root);
    let correction = builder.binary(Binary::FMin, correction, 1.0);
    builder.fma(estimate, correction, estimate)
}

pub fn sqrt(builder: &mut Builder, a: Value) -> Value {
    let inverse = builder.unary(Unary::Rsqrt, a);
    let estimate = builder.fmul(a, inverse);
    let correction = newton_correction(builder, estimate, inverse);
    let (refined, has_failed) = (builder.fma(estimate, correction, estimate), builder.is_nan(correction));
    let is_negative = builder.fless(a, 0.0);
    let special = builder.select(is_negative, inverse, a);
    builder.select(has_failed, special, refined)
}

/// The relative step of Newton's method for a root or its inverse, given the other. It is NaN unless both are
/// positive and finite.
fn newton_correction(builder: &mut Builder, estimate: Value, other: Value) -> Value {
    let half = builder.fmul(other, -0.5);
    builder.fma(estimate, half, 0.5)
}

pub fn exp2(builder: &mut Builder, a: Value) -> Value {
    let (underflows, overflows) = (builder.fless(a, -152.0), builder.fgreater(a, 129.0));
    let a = builder.replace_if(underflows, -152.0, a);
    let a = builder.replace_if(overflows, 129.0, a);
    let (power, shifted) = split_power(builder, a);
    // No one float has every power of two that is needed. The shift discards the rounder's own bits.
    let exponent = builder.bits(shifted);
    let half = builder.ushr(exponent, 1);
    [half, builder.sub(exponent, half)].into_iter().fold(power, |power, part| {
        let (one, field) = (builder.float(Type::F32, 1.0), builder.shl(part, FRACTION_BITS));
        let factor = builder.on_bits(Binary::Add, one, field);
        builder.fmul(power, factor)
    })
}

/// Without subnormal results, the power of two can be added straight to the exponent.
pub fn exp2_flushed(builder: &mut Builder, a: Value) -> Value {
    let (power, shifted) = split_power(builder, a);
    let exponent = builder.bits(shifted);
    let field = builder.shl(exponent, FRACTION_BITS);
    let scaled = builder.on_bits(Binary::Add, power, field);
    let (is_finite, infinity_or_nan) = (builder.fless(a, 128.0), builder.fadd(a, f64::INFINITY));
    let (result, underflows) = (builder.select(is_finite, scaled, infinity_or_nan), builder.fless(a, -126.0));
    builder.replace_if(underflows, 0.0, result)
}

/// Two to the power of the number's distance from the nearest integer, and that integer plus [`ROUNDER`].
fn split_power(builder: &mut Builder, a: Value) -> (Value, Value) {
    let shifted = builder.fadd(a, ROUNDER);
    let whole = builder.fsub(shifted, ROUNDER);
    let fraction = builder.fsub(a, whole);
    (polynomial(builder, fraction, EXP2), shifted)
}

pub fn log2(builder: &mut Builder, a: Value) -> Value {
    let (is_subnormal, scaled) = (builder.fless(a, LEAST_NORMAL), builder.fmul(a, 2f64.powi(LIFT)));
    let normal = builder.select(is_subnormal, scaled, a);
    let bits = builder.bits(normal);
    let centred = builder.sub(bits, u64::from((FRAC_1_SQRT_2 as f32).to_bits()));
    let exponent = builder.sshr(centred, FRACTION_BITS);
    let field = builder.shl(exponent, FRACTION_BITS);
    let significand = builder.on_bits(Binary::Sub, normal, field);
    let unscaled = builder.sub(exponent, LIFT as u64);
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

/// As `sinh / √(1 + sinh²)`, which needs no separate case near 0.
pub fn tanh(builder: &mut Builder, a: Value) -> Value {
    let (magnitude, sign, square) = (builder.fabs(a), builder.sign(a), builder.fmul(a, a));
    let ratio = polynomial(builder, square, SINH);
    let sinh = builder.fmul(magnitude, ratio);
    let cosh_squared = builder.fma(sinh, sinh, 1.0);
    let sech = builder.unary(Unary::Rsqrt, cosh_squared);
    let tanh = builder.fmul(sinh, sech);
    let (is_flat, overshoots) = (builder.fgreater(magnitude, 9.0), builder.fgreater(tanh, 1.0));
    let is_one = builder.or(is_flat, overshoots);
    let tanh = builder.replace_if(is_one, 1.0, tanh);
    builder.on_bits(Binary::Or, tanh, sign)
}

fn polynomial(builder: &mut Builder, x: Value, coefficients: &[f64]) -> Value {
    let (&highest, rest) = coefficients.split_last().expect("no polynomial is empty");
    let highest = builder.float(builder.ty(x), highest);
    rest.iter().rfold(highest, |sum, &coefficient| builder.fma(sum, x, coefficient))
}
