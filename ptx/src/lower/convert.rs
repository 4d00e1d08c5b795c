//! `cvt` and `cvt.pack`.

use super::float::{Clamp, Format, ROUNDINGS, drop_bits};
use super::integer::saturate;
use super::operand::{Fit, ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::ir::{Binary, Builder, Compare, Conversion, Rounding, Type, Unary, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::Word;

const DESTINATIONS: &[ScalarType] =
    &[U8, U16, U32, U64, S8, S16, S32, S64, F16, Bf16, F32, F64, F16x2, Bf16x2, Tf32];
/// The bytes at one end and `.bf16` at the other do not convert to each other.
const SOURCES: &[ScalarType] = &[U8, S8, U16, S16, U32, S32, U64, S64, F16, F32, F64, Bf16];
const INTEGRAL_ROUNDINGS: &[(Word, Rounding)] = &[
    (Word::Rni, Rounding::NearestEven),
    (Word::Rzi, Rounding::Zero),
    (Word::Rmi, Rounding::Down),
    (Word::Rpi, Rounding::Up),
];

impl Lowering<'_> {
    pub fn cvt(&mut self, instruction: &mut Instruction) -> Result {
        if instruction.flag(Word::Pack) {
            return self.cvt_pack(instruction);
        }
        let to = instruction.ty(DESTINATIONS)?;
        let from = instruction.ty(match to {
            F16x2 | Bf16x2 | Tf32 => &[F32],
            U8 | S8 => &SOURCES[..SOURCES.len() - 1],
            Bf16 => &SOURCES[2..],
            _ => SOURCES,
        })?;
        if to == Tf32 {
            return self.cvt_tf32(instruction);
        }
        let narrowing = Format::of(to)
            .filter(|format| from == F32 && format.is_half())
            .map(|format| Narrowing::take(instruction, format));
        if let Some(narrowing) = narrowing.filter(|_| matches!(to, F16x2 | Bf16x2)) {
            let rounding = instruction.require_choice(Narrowing::ROUNDINGS)?;
            return self.compute_fitting(instruction, [F32; 2], Fit::OrWider, |this, [high, low]| {
                let lanes = [low, high].map(|single| narrowing.apply(this, single, rounding));
                this.concat(&lanes)
            });
        }

        let [destination, source] = instruction.operands()?;
        let fit = |ty| if ty == Bf16 { Fit::Exact } else { Fit::OrWider };
        let value = self.read_fitting(source, from, fit(from))?;
        let converted = match narrowing.filter(|narrowing| narrowing.relu || narrowing.stays_finite) {
            Some(narrowing) => {
                narrowing.apply(self, value, instruction.require_choice(Narrowing::ROUNDINGS)?)
            }
            None => convert(self, instruction, value, from, to)?,
        };
        self.write_fitting(destination, converted, fit(to), is_signed(to))
    }

    fn cvt_tf32(&mut self, instruction: &mut Instruction) -> Result {
        const DROPPED_BITS: u32 = 13;
        instruction.require(&[Word::Rna])?;
        let stays_finite = instruction.flag(Word::Satfinite);
        self.compute_from(instruction, [F32], |this, [mut single]| {
            if stays_finite {
                single =
                    limit(this, single, f32::from_bits(f32::MAX.to_bits() >> DROPPED_BITS << DROPPED_BITS));
            }
            let half = this.i32(1 << (DROPPED_BITS - 1));
            drop_bits(this, single, half, DROPPED_BITS)
        })
    }

    fn cvt_pack(&mut self, instruction: &mut Instruction) -> Result {
        instruction.require(&[Word::Sat])?;
        let to = instruction.ty(&[U2, S2, U4, S4, U8, S8, U16, S16])?;
        instruction.ty(&[S32])?;
        let (width, mask) = (u64::from(to.bits()), (1 << to.bits()) - 1);
        let (least, greatest): (u64, u64) = if is_signed(to) { (!(mask >> 1), mask >> 1) } else { (0, mask) };
        let append = |this: &mut Self, packed, numbers: [Value; 2]| {
            numbers.into_iter().fold(packed, |packed, number| {
                let number = this.binary(Binary::SMax, number, least);
                let number = this.binary(Binary::SMin, number, greatest);
                let (packed, field) = (this.shl(packed, width), this.and(number, mask));
                this.or(packed, field)
            })
        };
        if width == 16 {
            let empty = self.i32(0);
            return self.compute_fitting(instruction, [S32; 2], Fit::OrWider, |this, numbers| {
                append(this, empty, numbers)
            });
        }
        instruction.ty(&[B32])?;
        self.compute_fitting(instruction, [S32, S32, B32], Fit::OrWider, |this, [a, b, rest]| {
            append(this, rest, [a, b])
        })
    }
}

/// The conversions between scalars that take `.ftz` and `.sat`.
fn convert(
    builder: &mut Builder,
    instruction: &mut Instruction,
    mut value: Value,
    from: ScalarType,
    to: ScalarType,
) -> Result<Value> {
    let flushes = (from == F32 || to == F32) && instruction.flag(Word::Ftz);
    let saturates = can_saturate(from, to) && instruction.flag(Word::Sat);
    let source = Format::of(from);
    if let Some(source) = source {
        value = source.decode(builder, value);
        value = builder.flush_if(flushes && from == F32, value);
    }
    let Some(target) = Format::of(to) else {
        return Ok(match source {
            Some(_) => to_integer(builder, value, to, instruction.require_choice(INTEGRAL_ROUNDINGS)?),
            None if saturates => saturate(builder, value, is_signed(from), to),
            None => builder.resize(value, ir_type(to), is_signed(from)),
        });
    };
    let mut number = if source.is_none() {
        target.round_integer(builder, value, is_signed(from), instruction.require_choice(ROUNDINGS)?)
    } else if from == to {
        instruction
            .choice(INTEGRAL_ROUNDINGS)
            .map_or(value, |rounding| builder.unary(Unary::Round(rounding), value))
    } else {
        let rounding = match to.bits().cmp(&from.bits()) {
            std::cmp::Ordering::Less => Some(instruction.require_choice(ROUNDINGS)?),
            std::cmp::Ordering::Equal => instruction.choice(ROUNDINGS),
            // ptxas takes a mode here, although the result is exact.
            std::cmp::Ordering::Greater if from == Bf16 => instruction.choice(ROUNDINGS),
            std::cmp::Ordering::Greater => None,
        };
        target.round(builder, value, rounding.unwrap_or(Rounding::NearestEven))
    };
    number = builder.flush_if(flushes && to == F32, number);
    if saturates {
        number = Clamp::Unit.apply(builder, number);
    }
    Ok(target.encode(builder, number))
}

/// `.sat` is not allowed between integers where every value fits.
fn can_saturate(from: ScalarType, to: ScalarType) -> bool {
    if Format::of(from).or(Format::of(to)).is_some() {
        return from != Bf16 && to != Bf16;
    }
    let digits = |ty: ScalarType| ty.bits() - u32::from(is_signed(ty));
    digits(to) < digits(from) || is_signed(from) && !is_signed(to)
}

/// Rounds a float to an integer, which is clamped to the type's range.
fn to_integer(builder: &mut Builder, mut number: Value, to: ScalarType, rounding: Rounding) -> Value {
    if builder.ty(number) == Type::F16 {
        number = Format::F32.round(builder, number, Rounding::NearestEven);
    }
    if rounding != Rounding::Zero {
        number = builder.unary(Unary::Round(rounding), number);
    }
    let (from, target, signed) = (builder.ty(number), ir_type(to), is_signed(to));
    let past_greatest = 2f64.powi((to.bits() - u32::from(signed)) as i32);
    let (least, greatest) = if signed { (-past_greatest, target.mask() >> 1) } else { (0.0, target.mask()) };

    // Converting a number that is out of range is undefined.
    let (is_above_least, is_below_end) =
        (builder.fgreater(number, least), builder.fless(number, past_greatest));
    let fits = builder.and(is_above_least, is_below_end);
    let in_range = builder.select(fits, number, least);
    let integer = builder.convert(Conversion::FloatToInt { signed }, in_range, target);

    let end = builder.float(from, past_greatest);
    let overflows = builder.compare(Compare::FLessOrEqual, end, number);
    let integer = builder.replace_if(overflows, greatest, integer);
    // NaN has become the least integer.
    let nan_is_top_bit = from == Type::F64 || target == Type::I64;
    if nan_is_top_bit == signed {
        return integer;
    }
    let is_nan = builder.is_nan(number);
    builder.replace_if(is_nan, if nan_is_top_bit { target.sign_bit() } else { 0 }, integer)
}

/// A conversion from `.f32` to half precision, which may have `.relu` and `.satfinite`.
#[derive(Clone, Copy)]
struct Narrowing {
    format: Format,
    relu: bool,
    stays_finite: bool,
}

impl Narrowing {
    const ROUNDINGS: &[(Word, Rounding)] = ROUNDINGS.split_at(2).0;

    fn take(instruction: &mut Instruction, format: Format) -> Self {
        Self { format, relu: instruction.flag(Word::Relu), stays_finite: instruction.flag(Word::Satfinite) }
    }

    fn apply(self, builder: &mut Builder, mut number: Value, rounding: Rounding) -> Value {
        if self.stays_finite {
            let greatest = if self.format == Format::F16 { 65504.0 } else { f32::from_bits(0x7f7f_0000) };
            number = limit(builder, number, greatest);
        }
        number = self.format.round(builder, number, rounding);
        if self.relu {
            number = Clamp::Positive.apply(builder, number);
        }
        self.format.encode(builder, number)
    }
}

/// Limits a magnitude. NaN stays NaN.
fn limit(builder: &mut Builder, number: Value, greatest: f32) -> Value {
    let greatest = f64::from(greatest);
    let (is_above, is_below) = (builder.fgreater(number, greatest), builder.fless(number, -greatest));
    let number = builder.replace_if(is_above, greatest, number);
    builder.replace_if(is_below, -greatest, number)
}
