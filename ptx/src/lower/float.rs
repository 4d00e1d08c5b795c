//! Single- and double-precision arithmetic.

use super::operand::ir_type;
use super::{Instruction, Lowering, Result};
use crate::ir::{Binary, Builder, Op, Type, Unary, Value};
use crate::syntax::ast::ScalarType::{F32, F64};
use crate::syntax::ast::{Opcode, Word};

impl Lowering<'_> {
    pub fn float_arithmetic(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[F32, F64])?;
        let flushes = instruction.flag(Word::Ftz);
        let approximates = instruction.one_of(&[Word::Approx, Word::Full]).is_some() && ty == F32;
        instruction.flag(Word::Rn);
        let flush = |builder: &mut Builder, value| if flushes { flush(builder, value) } else { value };
        let op = match instruction.opcode {
            Opcode::Add => Op::Binary(Binary::FAdd),
            Opcode::Sub => Op::Binary(Binary::FSub),
            Opcode::Mul => Op::Binary(Binary::FMul),
            Opcode::Div | Opcode::Rcp if approximates => Op::Binary(Binary::ApproxDiv),
            Opcode::Div | Opcode::Rcp => Op::Binary(Binary::FDiv),
            Opcode::Min => Op::Binary(Binary::FMin),
            Opcode::Max => Op::Binary(Binary::FMax),
            Opcode::Mad | Opcode::Fma => Op::Fma,
            Opcode::Abs => Op::Unary(Unary::FAbs),
            Opcode::Neg => Op::Unary(Unary::FNeg),
            Opcode::Sqrt if approximates => Op::Unary(Unary::ApproxSqrt),
            Opcode::Sqrt => Op::Unary(Unary::Sqrt),
            Opcode::Rsqrt => Op::Unary(Unary::ApproxRsqrt),
            Opcode::Sin => Op::Unary(Unary::ApproxSin),
            Opcode::Cos => Op::Unary(Unary::ApproxCos),
            Opcode::Lg2 => Op::Unary(Unary::ApproxLog2),
            Opcode::Ex2 => Op::Unary(Unary::ApproxExp2),
            Opcode::Tanh => Op::Unary(Unary::ApproxTanh),
            _ => {
                return self.compute_from(instruction, [ty; 2], |this, [sign, magnitude]| {
                    let [sign, magnitude] = [sign, magnitude].map(|value| this.bits(value));
                    let mask = this.constant(ir_type(ty).as_integer(), ir_type(ty).sign_bit());
                    super::bits::blend(this, mask, sign, magnitude)
                });
            }
        };
        let apply = |this: &mut Self, args: &[Value]| {
            let args: Vec<_> = args.iter().map(|&arg| flush(this, arg)).collect();
            let result = this.compute(op, &args, ir_type(ty));
            flush(this, result)
        };
        match op {
            _ if instruction.opcode == Opcode::Rcp => self.compute_from(instruction, [ty], |this, [a]| {
                let one = float_constant(this, ir_type(ty), 1.0);
                apply(this, &[one, a])
            }),
            Op::Unary(_) => self.compute_from(instruction, [ty], |this, args| apply(this, &args)),
            Op::Binary(_) => self.compute_from(instruction, [ty; 2], |this, args| apply(this, &args)),
            _ => self.compute_from(instruction, [ty; 3], |this, args| apply(this, &args)),
        }
    }
}

pub fn float_constant(builder: &mut Builder, ty: Type, value: f64) -> Value {
    builder.constant(ty, if ty == Type::F32 { (value as f32).to_bits().into() } else { value.to_bits() })
}

/// Replaces a subnormal number by the zero of its sign.
pub fn flush(builder: &mut Builder, value: Value) -> Value {
    let ty = builder.ty(value);
    let infinity = if ty == Type::F32 { f32::INFINITY.to_bits().into() } else { f64::INFINITY.to_bits() };
    let bits = builder.bits(value);
    let (exponent, sign) = (builder.and(bits, infinity), builder.and(bits, ty.sign_bit()));
    let is_tiny = builder.equal(exponent, 0);
    let flushed = builder.select(is_tiny, sign, bits);
    builder.bitcast(flushed, ty)
}
