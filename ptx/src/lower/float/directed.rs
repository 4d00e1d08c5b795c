//! Arithmetic in each rounding mode, on targets that round only to nearest.
//!
//! A directed result is the nearest one or its neighbour, and the sign of the rounding error says which. Every
//! mode is reduced to rounding down, by mirroring the operands. There are no branches and no wider types, so
//! the code vectorises and an `f32` kernel needs no `f64`.
//!
//! Two facts about `fma` spare us most special cases. A residual too small to represent becomes a zero that
//! keeps its sign, while an exact one is `+0`. And the residual of a result that overflowed is infinite, with
//! the right sign, while that of an infinite operand is NaN.

use super::format::Clamp;
use crate::ir::{Binary, Builder, Compare, Function, Rounding, Type, Unary, Value};

pub fn add(builder: &mut Builder, a: Value, b: Value, rounding: Rounding) -> Value {
    if rounding == Rounding::Down {
        return down_by_up(builder, [a, b], |builder, [a, b]| add(builder, a, b, Rounding::Up));
    }
    let nearest = builder.fadd(a, b);
    direct(builder, nearest, rounding, |builder, mirror| {
        let [a, b, sum] = [a, b, nearest].map(|number| mirror.apply(builder, number));
        // Taking away the larger term is exact. The other difference is rounded, but never past the term.
        let [first, second] = [(a, b), (b, a)].map(|(taken, left)| {
            let difference = builder.fsub(sum, taken);
            builder.fgreater(difference, left)
        });
        builder.or(first, second)
    })
}

pub fn subtract(builder: &mut Builder, a: Value, b: Value, rounding: Rounding) -> Value {
    if rounding == Rounding::NearestEven {
        return builder.fsub(a, b);
    }
    let negated = builder.fneg(b);
    add(builder, a, negated, rounding)
}

pub fn multiply(builder: &mut Builder, a: Value, b: Value, rounding: Rounding) -> Value {
    let nearest = builder.fmul(a, b);
    direct(builder, nearest, rounding, |builder, mirror| {
        let [a, product] = [a, nearest].map(|number| mirror.apply(builder, number));
        product_is_less(builder, a, b, product)
    })
}

pub fn divide(builder: &mut Builder, a: Value, b: Value, rounding: Rounding) -> Value {
    let nearest = builder.binary(Binary::FDiv, a, b);
    direct(builder, nearest, rounding, |builder, mirror| {
        // With a negative divisor, `a / b < q` is `q * b < a`.
        let (magnitude, sign) = (builder.fabs(b), builder.sign(b));
        let [a, b] = [builder.on_bits(Binary::Xor, a, sign), magnitude].map(|number| builder.fneg(number));
        let [a, quotient] = [a, nearest].map(|number| mirror.apply(builder, number));
        product_is_less(builder, quotient, b, a)
    })
}

pub fn reciprocal(builder: &mut Builder, a: Value, rounding: Rounding) -> Value {
    let one = builder.float(builder.ty(a), 1.0);
    divide(builder, one, a, rounding)
}

pub fn sqrt(builder: &mut Builder, a: Value, rounding: Rounding) -> Value {
    let nearest = builder.unary(Unary::Sqrt, a);
    direct(builder, nearest, rounding, |builder, mirror| {
        let [square, factor] = [a, nearest].map(|number| {
            let negated = builder.fneg(number);
            mirror.apply(builder, negated)
        });
        // The root of -0 is itself.
        let root = builder.fabs(nearest);
        product_is_less(builder, factor, root, square)
    })
}

pub fn fma(builder: &mut Builder, [a, b, c]: [Value; 3], rounding: Rounding) -> Value {
    if addend_dominates(builder.function, [a, b, c]) {
        // The result is within a factor of two of the addend, so their difference is exact.
        let nearest = builder.fma(a, b, c);
        return direct_with_sign(builder, [nearest, c], rounding, |builder, mirror| {
            let [a, c, nearest] = [a, c, nearest].map(|number| mirror.apply(builder, number));
            let difference = builder.fsub(c, nearest);
            let residual = builder.fma(a, b, difference);
            has_minus_sign(builder, residual)
        });
    }
    if rounding == Rounding::Down {
        return down_by_up(builder, [a, c], |builder, [a, c]| fma(builder, [a, b, c], Rounding::Up));
    }
    let nearest = builder.fma(a, b, c);
    direct(builder, nearest, rounding, |builder, mirror| fma_is_less(builder, [a, b, c], nearest, mirror))
}

/// Whether the product is known to be at most half of the addend, as when a clamped number is scaled and rounded
/// to an integer by adding a large constant.
fn addend_dominates(function: &Function, [a, b, c]: [Value; 3]) -> bool {
    let size = |value| function.as_single(value).map(f32::abs);
    size(b).zip(size(c)).is_some_and(|(b, c)| 2.0 * b < c && 2.0 * c < f32::MAX)
        && Clamp::is_unit(function, a)
}

/// An `f32` that rounds to the same `bf16` as the exact result.
///
/// Rounding towards the odd `bf16` cannot make a false tie that is then broken the wrong way.
pub fn fma_for_bf16(builder: &mut Builder, operands @ [a, b, c]: [Value; 3]) -> Value {
    let nearest = builder.fma(a, b, c);
    let (bits, sign) = (builder.bits(nearest), builder.sign(nearest));
    let inverted = builder.not(bits);
    let is_even = builder.shl(inverted, 15);
    let outwards = builder.and(is_even, Type::F32.sign_bit());
    let mirror = Mirror(builder.xor(sign, outwards));
    let overshoots = fma_is_less(builder, operands, nearest, mirror);
    step_down(builder, [nearest, nearest], mirror, overshoots)
}

/// The sign bit if numbers are to be negated, else zero.
#[derive(Clone, Copy)]
struct Mirror(Value);

impl Mirror {
    fn apply(self, builder: &mut Builder, number: Value) -> Value {
        builder.on_bits(Binary::Xor, number, self.0)
    }
}

/// Corrects the nearest result. `overshoots` tells whether, in the mirror, it is greater than the exact one.
fn direct(
    builder: &mut Builder,
    nearest: Value,
    rounding: Rounding,
    overshoots: impl FnOnce(&mut Builder, Mirror) -> Value,
) -> Value {
    direct_with_sign(builder, [nearest, nearest], rounding, overshoots)
}

/// `same_sign` is any number with the result's sign. A constant saves instructions.
fn direct_with_sign(
    builder: &mut Builder,
    [nearest, same_sign]: [Value; 2],
    rounding: Rounding,
    overshoots: impl FnOnce(&mut Builder, Mirror) -> Value,
) -> Value {
    let ty = builder.ty(nearest).as_integer();
    let mirror = Mirror(match rounding {
        Rounding::NearestEven => return nearest,
        Rounding::Zero => builder.sign(same_sign),
        Rounding::Down => builder.constant(ty, 0),
        Rounding::Up => builder.constant(ty, ty.sign_bit()),
    });
    let overshoots = overshoots(builder, mirror);
    step_down(builder, [nearest, same_sign], mirror, overshoots)
}

/// Moves to the neighbour that is lesser in the mirror, if the condition holds.
fn step_down(
    builder: &mut Builder,
    [number, same_sign]: [Value; 2],
    mirror: Mirror,
    condition: Value,
) -> Value {
    let mirrored = mirror.apply(builder, same_sign);
    let bits = builder.bits(mirrored);
    let negative = builder.sshr(bits, u64::from(builder.ty(bits).bits() - 1));
    let direction = builder.or(negative, 1);
    let neighbour = builder.on_bits(Binary::Sub, number, direction);
    builder.select(condition, neighbour, number)
}

/// Rounds a sum down as its negation rounds up, so that terms that cancel give -0.
fn down_by_up(
    builder: &mut Builder,
    terms: [Value; 2],
    round_up: impl FnOnce(&mut Builder, [Value; 2]) -> Value,
) -> Value {
    let negated = terms.map(|term| builder.fneg(term));
    let sum = round_up(builder, negated);
    builder.fneg(sum)
}

/// Whether `a * b < c`, exactly. The product and `c` must not be zeros of opposite signs.
fn product_is_less(builder: &mut Builder, a: Value, b: Value, c: Value) -> Value {
    let negated = builder.fneg(c);
    let residual = builder.fma(a, b, negated);
    has_minus_sign(builder, residual)
}

/// True from -0 to minus infinity.
fn has_minus_sign(builder: &mut Builder, number: Value) -> Value {
    let (ty, bits) = (builder.ty(number), builder.bits(number));
    builder.less(true, bits, ty.sign_bit() + ty.infinity() + 1)
}

/// Whether `a * b + c < nearest` in the mirror, exactly.
fn fma_is_less(builder: &mut Builder, [a, b, c]: [Value; 3], nearest: Value, mirror: Mirror) -> Value {
    let scale = residual_scale(builder, c, nearest);
    let [a, c, nearest] = [a, c, nearest].map(|number| {
        let scaled = builder.fmul(number, scale);
        mirror.apply(builder, scaled)
    });
    let negated = builder.fneg(nearest);
    let (high, low) = two_sum(builder, c, negated);
    // The residual is `a * b + high + low`. If `low` is not zero then `high` is close to the product, and
    // their sum cannot be rounded to `-low` from something else.
    let rough = builder.fma(a, b, high);
    let (has_low, refined) = (builder.compare(Compare::FNotEqual, low, 0.0), builder.fadd(rough, low));
    let residual = builder.select(has_low, refined, rough);
    has_minus_sign(builder, residual)
}

/// A power of two that keeps the terms of an `fma`'s residual from overflowing, or losing digits to
/// underflow. It is a constant 1 for any ordinary constant addend.
fn residual_scale(builder: &mut Builder, addend: Value, nearest: Value) -> Value {
    let ty = builder.ty(addend);
    let (digits, max_exponent) = (ty.fraction_bits() as i32 + 1, ty.max_exponent());
    let (tiny, huge) = (2f64.powi(2 * digits - max_exponent), 2f64.powi(max_exponent - digits - 1));
    let product = builder.fsub(nearest, addend);
    let [addend, nearest, product] = [addend, nearest, product].map(|number| builder.fabs(number));
    let (small, large) = (
        [addend, nearest].map(|magnitude| builder.fless(magnitude, tiny)),
        [addend, product].map(|magnitude| builder.fgreater(magnitude, huge)),
    );
    let (is_tiny, is_huge) = (builder.and(small[0], small[1]), builder.and(large[0], large[1]));
    let one = builder.float(ty, 1.0);
    let scale = builder.replace_if(is_huge, 0.5, one);
    builder.replace_if(is_tiny, 2f64.powi(2 * digits), scale)
}

/// The nearest sum, and what it lacks of the exact one.
fn two_sum(builder: &mut Builder, a: Value, b: Value) -> (Value, Value) {
    let sum = builder.fadd(a, b);
    let (size_a, size_b) = (builder.fabs(a), builder.fabs(b));
    let is_ascending = builder.fless(size_a, size_b);
    let (small, large) = (builder.select(is_ascending, a, b), builder.select(is_ascending, b, a));
    let absorbed = builder.fsub(sum, large);
    (sum, builder.fsub(small, absorbed))
}
