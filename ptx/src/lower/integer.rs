//! Integer arithmetic, with carries.

use super::operand::{ir_type, is_signed, untyped};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Binary, Builder, Conversion, Type, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Opcode, Word};

const INTEGERS: &[ScalarType] = &[U16, U32, U64, S16, S32, S64];

/// How a sum treats the carry flag, and results that are out of range.
#[derive(Clone, Copy)]
struct Summation {
    subtracts: bool,
    reads_carry: bool,
    writes_carry: bool,
    saturates: bool,
}

impl Summation {
    /// `part` is the part of a product that is added to, if any.
    fn take(instruction: &mut Instruction, ty: ScalarType, part: Option<Word>) -> Result<Self> {
        let reads_carry = matches!(instruction.opcode, Opcode::Addc | Opcode::Subc | Opcode::Madc);
        let writes_carry = instruction.opcode != Opcode::Mad24 && instruction.flag(Word::Cc);
        if (reads_carry || writes_carry) && (ty.bits() < 32 || part == Some(Word::Wide)) {
            return Err(Error::invalid("a carry needs operands that all have 32 bits, or all 64"));
        }
        let can_saturate =
            ty == S32 && part.is_none_or(|part| part == Word::Hi) && !reads_carry && !writes_carry;
        Ok(Self {
            subtracts: matches!(instruction.opcode, Opcode::Sub | Opcode::Subc),
            reads_carry,
            writes_carry,
            saturates: can_saturate && instruction.flag(Word::Sat),
        })
    }
}

impl Lowering<'_> {
    pub fn add_or_subtract(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(INTEGERS)?;
        let summation = Summation::take(instruction, ty, None)?;
        self.compute_from(instruction, [ty; 2], |this, [a, b]| this.sum(summation, a, b))
    }

    fn sum(&mut self, summation: Summation, a: Value, b: Value) -> Value {
        let op = if summation.subtracts { Binary::Sub } else { Binary::Add };
        if summation.saturates {
            let [a, b] = [a, b].map(|term| self.resize(term, Type::I64, true));
            let exact = self.binary(op, a, b);
            return saturate(self, exact, true, S32);
        }
        let step = |builder: &mut Builder, a, b| {
            let result = builder.binary(op, a, b);
            (
                result,
                if summation.subtracts { builder.less(false, a, b) } else { builder.less(false, result, a) },
            )
        };
        let (flag, ty) = (self.carry, self.ty(a));
        let (mut result, mut carry) = step(self, a, b);
        if summation.reads_carry {
            let incoming = self.get(flag);
            let incoming = self.indicator(incoming, ty);
            let (total, second_carry) = step(self, result, incoming);
            (result, carry) = (total, self.or(carry, second_carry));
        }
        if summation.writes_carry {
            self.set(flag, carry);
        }
        result
    }

    pub fn multiply(&mut self, instruction: &mut Instruction) -> Result {
        let part = instruction.require(&[Word::Lo, Word::Hi, Word::Wide])?;
        let ty = instruction.ty(if part == Word::Wide { &[U16, U32, S16, S32] } else { INTEGERS })?;
        let product = |builder: &mut Builder, a, b| match part {
            Word::Lo => builder.mul(a, b),
            Word::Hi => high_product(builder, a, b, is_signed(ty)),
            _ => wide_product(builder, a, b, is_signed(ty)),
        };
        if instruction.opcode == Opcode::Mul {
            return self.compute_from(instruction, [ty; 2], |this, [a, b]| product(this, a, b));
        }
        let addend = if part == Word::Wide { untyped(ir_type(ty).doubled()) } else { ty };
        let summation = Summation::take(instruction, ty, Some(part))?;
        self.compute_from(instruction, [ty, ty, addend], |this, [a, b, c]| {
            let product = product(this, a, b);
            this.sum(summation, product, c)
        })
    }

    pub fn multiply_24(&mut self, instruction: &mut Instruction) -> Result {
        let part = instruction.require(&[Word::Lo, Word::Hi])?;
        let ty = instruction.ty(&[U32, S32])?;
        let product = |builder: &mut Builder, a, b| {
            let [a, b] = [a, b].map(|factor| {
                let raised = builder.shl(factor, 8);
                builder.binary(if is_signed(ty) { Binary::SShr } else { Binary::UShr }, raised, 8)
            });
            if part == Word::Lo {
                return builder.mul(a, b);
            }
            let exact = wide_product(builder, a, b, is_signed(ty));
            let high = builder.ushr(exact, 16);
            builder.resize(high, Type::I32, false)
        };
        if instruction.opcode == Opcode::Mul24 {
            return self.compute_from(instruction, [ty; 2], |this, [a, b]| product(this, a, b));
        }
        let summation = Summation::take(instruction, ty, Some(part))?;
        self.compute_from(instruction, [ty; 3], |this, [a, b, c]| {
            let product = product(this, a, b);
            this.sum(summation, product, c)
        })
    }

    /// Dividing by zero, or the least number by -1, must not trap. The first gives all ones, as on NVIDIA's GPUs.
    pub fn divide(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(INTEGERS)?;
        let op = match (instruction.opcode, is_signed(ty)) {
            (Opcode::Div, true) => Binary::SDiv,
            (Opcode::Div, false) => Binary::UDiv,
            (_, true) => Binary::SRem,
            (_, false) => Binary::URem,
        };
        self.compute_from(instruction, [ty; 2], |this, [a, b]| {
            let (width, by_zero) = (ir_type(ty), this.equal(b, 0));
            let mut would_trap = by_zero;
            if is_signed(ty) {
                let (is_least, by_minus_one) = (this.equal(a, width.sign_bit()), this.equal(b, width.mask()));
                let overflows = this.and(is_least, by_minus_one);
                would_trap = this.or(by_zero, overflows);
            }
            let (one, all_ones) = (this.constant(width, 1), this.constant(width, u64::MAX));
            let divisor = this.select(would_trap, one, b);
            let result = this.binary(op, a, divisor);
            this.select(by_zero, all_ones, result)
        })
    }

    pub fn absolute_or_negate(&mut self, instruction: &mut Instruction) -> Result {
        let (ty, opcode) = (instruction.ty(&[S16, S32, S64])?, instruction.opcode);
        self.compute_from(instruction, [ty], |this, [a]| {
            let negated = this.negate(a);
            if opcode == Opcode::Neg { negated } else { this.binary(Binary::SMax, a, negated) }
        })
    }

    pub fn minimum_or_maximum(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(INTEGERS)?;
        let (minimum, maximum) = extremes(is_signed(ty));
        let op = if instruction.opcode == Opcode::Min { minimum } else { maximum };
        self.compute_from(instruction, [ty; 2], |this, [a, b]| this.binary(op, a, b))
    }

    pub fn sad(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(INTEGERS)?;
        let (minimum, maximum) = extremes(is_signed(ty));
        self.compute_from(instruction, [ty; 3], |this, [a, b, c]| {
            let (greater, lesser) = (this.binary(maximum, a, b), this.binary(minimum, a, b));
            let difference = this.sub(greater, lesser);
            this.add(difference, c)
        })
    }
}

fn extremes(signed: bool) -> (Binary, Binary) {
    if signed { (Binary::SMin, Binary::SMax) } else { (Binary::UMin, Binary::UMax) }
}

fn wide_product(builder: &mut Builder, a: Value, b: Value, signed: bool) -> Value {
    let wide = builder.ty(a).doubled();
    let [a, b] = [a, b].map(|factor| builder.resize(factor, wide, signed));
    builder.mul(a, b)
}

fn high_product(builder: &mut Builder, a: Value, b: Value, signed: bool) -> Value {
    let ty = builder.ty(a);
    if ty == Type::I64 {
        return builder.binary(if signed { Binary::SMulHigh } else { Binary::UMulHigh }, a, b);
    }
    let exact = wide_product(builder, a, b, signed);
    builder.convert(Conversion::High, exact, ty)
}

/// The number of type `to` that is nearest to an integer of any size.
pub fn saturate(builder: &mut Builder, mut value: Value, signed: bool, to: ScalarType) -> Value {
    let (from, target) = (builder.ty(value), ir_type(to));
    let greatest = |ty: Type, signed| if signed { ty.mask() >> 1 } else { ty.mask() };
    if signed && (!is_signed(to) || target.bits() < from.bits()) {
        let least = if is_signed(to) { !greatest(target, true) } else { 0 };
        value = builder.binary(Binary::SMax, value, least);
    }
    if greatest(target, is_signed(to)) < greatest(from, signed) {
        value = builder.binary(extremes(signed).0, value, greatest(target, is_signed(to)));
    }
    builder.resize(value, target, signed)
}
