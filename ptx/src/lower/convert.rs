//! `cvt`.

use super::float::float_constant;
use super::integer::saturate;
use super::operand::{Fit, ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::ir::{Builder, Compare, Conversion, Rounding, Unary, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::Word;

const TYPES: &[ScalarType] = &[U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const ROUNDINGS: &[(Word, Rounding)] = &[
    (Word::Rn, Rounding::NearestEven),
    (Word::Rz, Rounding::Zero),
    (Word::Rm, Rounding::Down),
    (Word::Rp, Rounding::Up),
];
const INTEGRAL_ROUNDINGS: &[(Word, Rounding)] = &[
    (Word::Rni, Rounding::NearestEven),
    (Word::Rzi, Rounding::Zero),
    (Word::Rmi, Rounding::Down),
    (Word::Rpi, Rounding::Up),
];

impl Lowering<'_> {
    pub fn cvt(&mut self, instruction: &mut Instruction) -> Result {
        let (to, from) = (instruction.ty(TYPES)?, instruction.ty(TYPES)?);
        let [destination, source] = instruction.operands()?;
        let value = self.read_fitting(source, from, Fit::OrWider)?;
        let converted = match (ir_type(from).is_float(), ir_type(to).is_float()) {
            (false, false) if instruction.flag(Word::Sat) => saturate(self, value, is_signed(from), to),
            (false, false) => self.resize(value, ir_type(to), is_signed(from)),
            (false, true) => {
                let rounding = instruction.require_choice(ROUNDINGS)?;
                self.convert(Conversion::IntToFloat { signed: is_signed(from), rounding }, value, ir_type(to))
            }
            (true, false) => {
                instruction.flag(Word::Sat);
                let integral =
                    self.unary(Unary::Round(instruction.require_choice(INTEGRAL_ROUNDINGS)?), value);
                to_integer(self, integral, to)
            }
            (true, true) if from == to => match instruction.choice(INTEGRAL_ROUNDINGS) {
                Some(rounding) => self.unary(Unary::Round(rounding), value),
                None => value,
            },
            (true, true) => {
                let rounding =
                    if to == F32 { instruction.require_choice(ROUNDINGS)? } else { Rounding::NearestEven };
                self.convert(Conversion::FloatToFloat(rounding), value, ir_type(to))
            }
        };
        self.write_fitting(destination, converted, Fit::OrWider, is_signed(to))
    }
}

/// Converts an integral number, clamping it to the type's range.
fn to_integer(builder: &mut Builder, value: Value, to: ScalarType) -> Value {
    let (from, target, signed) = (builder.ty(value), ir_type(to), is_signed(to));
    let past_greatest = f64::from(to.bits() - u32::from(signed)).exp2();
    let (least, greatest) = if signed { (target.sign_bit(), target.mask() >> 1) } else { (0, target.mask()) };
    let (low, high) = (
        float_constant(builder, from, if signed { -past_greatest } else { 0.0 }),
        float_constant(builder, from, past_greatest),
    );
    let mut result = builder.convert(Conversion::FloatToInt { signed }, value, target);
    let (too_low, too_high) =
        (builder.compare(Compare::FLess, value, low), builder.compare(Compare::FLessOrEqual, high, value));
    for (condition, limit) in [(too_low, least), (too_high, greatest), (builder.is_nan(value), 0)] {
        let limit = builder.constant(target, limit);
        result = builder.select(condition, limit, result);
    }
    result
}
