//! The formats of floats, and conversion into them.

use crate::ir::*;
use crate::syntax::ast::{ScalarType, Word};

pub const FLOATS: &[ScalarType] = {
    use ScalarType::*;
    &[F16, F16x2, Bf16, Bf16x2, F32, F64]
};

pub const ROUNDINGS: &[(Word, Rounding)] = &[
    (Word::Rn, Rounding::NearestEven),
    (Word::Rz, Rounding::Zero),
    (Word::Rm, Rounding::Down),
    (Word::Rp, Rounding::Up),
];

/// The format of one number. The IR has no `bf16`, which we compute with as the `f32` that it is the high
/// half of.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

impl Format {
    /// The format of a float, or of each of a pair.
    pub fn of(ty: ScalarType) -> Option<Self> {
        match ty {
            ScalarType::F16 | ScalarType::F16x2 => Some(Self::F16),
            ScalarType::Bf16 | ScalarType::Bf16x2 => Some(Self::Bf16),
            ScalarType::F32 => Some(Self::F32),
            ScalarType::F64 => Some(Self::F64),
            _ => None,
        }
    }

    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::Bf16)
    }

    /// Whether arithmetic and comparisons take `.ftz`.
    pub fn has_ftz(self) -> bool {
        matches!(self, Self::F16 | Self::F32)
    }

    /// The type that we compute in.
    pub fn ty(self) -> Type {
        match self {
            Self::F16 => Type::F16,
            Self::Bf16 | Self::F32 => Type::F32,
            Self::F64 => Type::F64,
        }
    }

    /// The number that an operand stands for.
    pub fn decode(self, builder: &mut Builder, mut operand: Value) -> Value {
        if self == Self::Bf16 {
            let zero = builder.constant(Type::I16, 0);
            operand = builder.concat(&[zero, operand]);
        }
        builder.bitcast(operand, self.ty())
    }

    /// The inverse of [`decode`](Self::decode).
    pub fn encode(self, builder: &mut Builder, number: Value) -> Value {
        match self {
            Self::F16 => builder.bits(number),
            Self::Bf16 => {
                let bits = builder.bits(number);
                builder.convert(Conversion::High, bits, Type::I16)
            }
            Self::F32 | Self::F64 => number,
        }
    }

    /// Rounds any float to this format, as if in one step.
    pub fn round(self, builder: &mut Builder, mut number: Value, rounding: Rounding) -> Value {
        if self.is_half() && builder.ty(number) == Type::F64 {
            // Two roundings in one direction do no harm, unlike two to nearest.
            let single = resize(builder, number, Type::F32, rounding);
            number = if rounding == Rounding::NearestEven {
                let widened = resize(builder, single, Type::F64, rounding);
                let error = builder.fsub(number, widened);
                builder.round_to_odd(single, error)
            } else {
                single
            };
        }
        let resized = resize(builder, number, self.ty(), rounding);
        if self == Self::Bf16 { round_to_bf16(builder, resized, rounding) } else { resized }
    }

    /// Rounds an integer to this format, as if in one step.
    pub fn round_integer(
        self,
        builder: &mut Builder,
        integer: Value,
        signed: bool,
        rounding: Rounding,
    ) -> Value {
        let ty = if self == Self::F64 { Type::F64 } else { Type::F32 };
        let mut convert =
            |rounding| builder.convert(Conversion::IntToFloat { signed, rounding }, integer, ty);
        // An integer that an `f32` cannot hold overflows an `f16` anyway, but not a `bf16`.
        let number = if self == Self::Bf16 && rounding == Rounding::NearestEven {
            let (below, above) = (convert(Rounding::Down), convert(Rounding::Up));
            let gap = builder.fsub(above, below);
            builder.round_to_odd(below, gap)
        } else {
            convert(rounding)
        };
        self.round(builder, number, rounding)
    }
}

/// The one or two numbers that an operand holds, the low one first.
pub fn read_lanes(builder: &mut Builder, operand: Value, format: Format, flushes: bool) -> Values {
    let lane = if format.is_half() { Type::I16 } else { format.ty() };
    let mut lanes = builder.split(operand, lane);
    for lane in &mut lanes {
        let number = format.decode(builder, *lane);
        *lane = builder.flush_if(flushes, number);
    }
    lanes
}

fn resize(builder: &mut Builder, number: Value, ty: Type, rounding: Rounding) -> Value {
    let is_exact = ty.bits() > builder.ty(number).bits();
    builder.convert(
        Conversion::FloatToFloat(if is_exact { Rounding::NearestEven } else { rounding }),
        number,
        ty,
    )
}

fn round_to_bf16(builder: &mut Builder, single: Value, rounding: Rounding) -> Value {
    let bits = builder.bits(single);
    let increment = match rounding {
        Rounding::NearestEven => {
            let kept = builder.ushr(bits, 16);
            let is_odd = builder.and(kept, 1);
            builder.add(is_odd, 0x7fff)
        }
        Rounding::Zero => builder.i32(0),
        Rounding::Down | Rounding::Up => {
            let negative = builder.sshr(bits, 31);
            let outwards = if rounding == Rounding::Down { negative } else { builder.not(negative) };
            builder.and(outwards, 0xffff)
        }
    };
    drop_bits(builder, single, increment, 16)
}

/// Adds to a float's magnitude and clears its low bits. NaN stays NaN.
pub fn drop_bits(builder: &mut Builder, number: Value, increment: Value, count: u32) -> Value {
    let (is_nan, raised) = (builder.is_nan(number), builder.on_bits(Binary::Add, number, increment));
    let raised = builder.replace_if(is_nan, canonical_nan(builder.ty(number)), raised);
    builder.on_bits(Binary::And, raised, u64::MAX << count)
}

pub fn canonical_nan(ty: Type) -> u64 {
    ty.sign_bit() - 1
}

/// A limit on a result.
#[derive(Clone, Copy)]
pub enum Clamp {
    /// `.sat`: to the range from 0 to 1, and NaN to 0.
    Unit,
    /// `.relu`: a negative number to 0, and NaN to the canonical one.
    Positive,
}

impl Clamp {
    /// Whether a value is an `f32` that [`Clamp::Unit`] has made.
    pub fn is_unit(function: &Function, value: Value) -> bool {
        let is = |constant, value| function.as_single(value) == Some(constant);
        let Some((Op::Binary(Binary::FMin), &[positive, one])) = function.producer(value) else {
            return false;
        };
        let Some((Op::Select, &[is_positive, number, zero])) = function.producer(positive) else {
            return false;
        };
        is(1.0, one)
            && is(0.0, zero)
            && function.producer(is_positive) == Some((Op::Compare(Compare::FLess), &[zero, number]))
    }

    pub fn apply(self, builder: &mut Builder, number: Value) -> Value {
        let is_positive = builder.fgreater(number, 0.0);
        let positive = builder.select(is_positive, number, 0.0);
        match self {
            Self::Unit => builder.binary(Binary::FMin, positive, 1.0),
            Self::Positive => {
                let is_nan = builder.is_nan(number);
                builder.replace_if(is_nan, canonical_nan(builder.ty(number)), positive)
            }
        }
    }
}
