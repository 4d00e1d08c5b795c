//! Logic, shifts and bit fields.

use super::operand::{immediate, ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Binary, Builder, Conversion, Type, Unary, Value};
use crate::syntax::ast::ScalarType::*;
use crate::syntax::ast::{Opcode, Operand, Word};

impl Lowering<'_> {
    pub fn logic(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(if instruction.opcode == Opcode::Cnot {
            &[B16, B32, B64]
        } else {
            &[Pred, B16, B32, B64]
        })?;
        let op = match instruction.opcode {
            Opcode::And => Binary::And,
            Opcode::Or => Binary::Or,
            Opcode::Xor => Binary::Xor,
            Opcode::Not => return self.compute_from(instruction, [ty], |this, [a]| this.not(a)),
            _ => {
                return self.compute_from(instruction, [ty], |this, [a]| {
                    let is_zero = this.equal(a, 0);
                    this.indicator(is_zero, ir_type(ty))
                });
            }
        };
        self.compute_from(instruction, [ty; 2], |this, [a, b]| this.binary(op, a, b))
    }

    pub fn shift(&mut self, instruction: &mut Instruction) -> Result {
        let is_left = instruction.opcode == Opcode::Shl;
        let ty = instruction.ty(if is_left {
            &[B16, B32, B64]
        } else {
            &[B16, B32, B64, U16, U32, U64, S16, S32, S64]
        })?;
        let op = if is_left { Binary::Shl } else { right_shift(is_signed(ty)) };
        self.compute_from(instruction, [ty, U32], |this, [a, amount]| shift(this, op, a, amount))
    }

    pub fn funnel_shift(&mut self, instruction: &mut Instruction) -> Result {
        let is_left = instruction.require(&[Word::L, Word::R])? == Word::L;
        let clamps = take_clamp(instruction)?;
        instruction.ty(&[B32])?;
        self.compute_from(instruction, [B32, B32, U32], |this, [low, high, amount]| {
            let amount = bound(this, amount, clamps);
            let width = this.i32(32);
            let rest = this.sub(width, amount);
            let (left, right) = if is_left { (amount, rest) } else { (rest, amount) };
            let (high, low) = (shift(this, Binary::Shl, high, left), shift(this, Binary::UShr, low, right));
            this.or(high, low)
        })
    }

    pub fn count_bits(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[B32, B64])?;
        let op = if instruction.opcode == Opcode::Popc { Unary::CountOnes } else { Unary::LeadingZeros };
        self.compute_from(instruction, [ty], |this, [a]| {
            let count = this.unary(op, a);
            this.resize(count, Type::I32, false)
        })
    }

    pub fn bfind(&mut self, instruction: &mut Instruction) -> Result {
        let as_shift = instruction.flag(Word::Shiftamt);
        let ty = instruction.ty(&[U32, U64, S32, S64])?;
        self.compute_from(instruction, [ty], |this, [mut a]| {
            if is_signed(ty) {
                let sign = this.sshr(a, u64::from(ty.bits() - 1));
                a = this.xor(a, sign);
            }
            let found = if as_shift { this.unary(Unary::LeadingZeros, a) } else { this.highest_bit(a) };
            let (found, is_set) = (this.resize(found, Type::I32, false), this.not_equal(a, 0));
            this.select(is_set, found, u64::MAX)
        })
    }

    pub fn brev(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[B32, B64])?;
        self.compute_from(instruction, [ty], |this, [a]| {
            (0..ty.bits().ilog2()).fold(a, |value, level| {
                // Swap the neighbouring groups of `width` bits.
                let width = 1_u64 << level;
                let even_groups = u64::MAX / ((1 << width) + 1);
                let (even, lowered) = (this.and(value, even_groups), this.ushr(value, width));
                let (raised, odd) = (this.shl(even, width), this.and(lowered, even_groups));
                this.or(raised, odd)
            })
        })
    }

    pub fn bfe(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[U32, U64, S32, S64])?;
        self.compute_from(instruction, [ty, U32, U32], |this, [a, position, length]| {
            let [position, length] = [position, length].map(|field| this.and(field, 0xff));
            let lowered = shift(this, right_shift(is_signed(ty)), a, position);
            if !is_signed(ty) {
                let mask = low_mask(this, ir_type(ty), length);
                return this.and(lowered, mask);
            }
            sign_extend(this, lowered, length)
        })
    }

    pub fn bfi(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[B32, B64])?;
        self.compute_from(instruction, [ty, ty, U32, U32], |this, [field, base, position, length]| {
            let [position, length] = [position, length].map(|field| this.and(field, 0xff));
            let mask = low_mask(this, ir_type(ty), length);
            let [mask, field] = [mask, field].map(|bits| shift(this, Binary::Shl, bits, position));
            blend(this, mask, field, base)
        })
    }

    pub fn szext(&mut self, instruction: &mut Instruction) -> Result {
        let (clamps, ty) = (take_clamp(instruction)?, instruction.ty(&[U32, S32])?);
        self.compute_from(instruction, [ty, U32], |this, [a, length]| {
            let length = bound(this, length, clamps);
            if is_signed(ty) {
                return sign_extend(this, a, length);
            }
            let mask = low_mask(this, Type::I32, length);
            this.and(a, mask)
        })
    }

    pub fn bmsk(&mut self, instruction: &mut Instruction) -> Result {
        let clamps = take_clamp(instruction)?;
        instruction.ty(&[B32])?;
        self.compute_from(instruction, [U32; 2], |this, fields| {
            let [position, length] = fields.map(|field| bound(this, field, clamps));
            let mask = low_mask(this, Type::I32, length);
            shift(this, Binary::Shl, mask, position)
        })
    }

    pub fn fns(&mut self, instruction: &mut Instruction) -> Result {
        instruction.ty(&[B32])?;
        self.compute_from(instruction, [B32, U32, S32], |this, [mask, base, offset]| {
            // The search covers the base, and what is above or below it as the offset's sign says.
            let (zero, one) = (this.i32(0), this.i32(1));
            let (downwards, upwards) = (this.less(true, offset, zero), this.less(true, zero, offset));
            let at_base = shift(this, Binary::Shl, one, base);
            let (from_base, below) = (this.negate(at_base), this.sub(at_base, 1));
            let (above, below) = (this.select(upwards, from_base, at_base), this.select(downwards, below, 0));
            let searched = this.or(above, below);
            let candidates = this.and(mask, searched);

            let count = this.unary(Unary::CountOnes, candidates);
            let (from_top, from_bottom) = (this.add(count, offset), this.sub(offset, 1));
            let from_bottom = this.select(upwards, from_bottom, 0);
            let rank = this.select(downwards, from_top, from_bottom);
            let (exists, position) =
                (this.less(false, rank, count), position_of_rank(this, candidates, rank));
            this.select(exists, position, u64::MAX)
        })
    }

    pub fn lop3(&mut self, instruction: &mut Instruction) -> Result {
        instruction.ty(&[B32])?;
        let combination = instruction.choice(&[(Word::And, Binary::And), (Word::Or, Binary::Or)]);
        let operands = instruction.exactly(5 + usize::from(combination.is_some()))?;
        let inputs = operands[1..4].iter().map(|input| self.read(input, B32)).collect::<Result<Vec<_>>>()?;
        let result = look_up(self, immediate(&operands[4], u64::MAX)?, &inputs);
        let Some(op) = combination else { return self.write(&operands[0], result) };
        if !matches!(operands[0].node, Operand::Pair(_)) {
            return Err(Error::invalid("expected a register and a predicate, as `d|p`").at(operands[0].span));
        }
        let (is_set, other) = (self.not_equal(result, 0), self.read(&operands[5], Pred)?);
        let predicate = self.binary(op, is_set, other);
        self.write_pair(&operands[0], result, predicate)
    }

    pub fn prmt(&mut self, instruction: &mut Instruction) -> Result {
        instruction.ty(&[B32])?;
        // Each mode's four selectors, for the low two bits of the operand from 3 down to 0.
        let selectors: Option<u64> = instruction.choice(&[
            (Word::F4e, 0x6543_5432_4321_3210),
            (Word::B4e, 0x0123_7012_6701_5670),
            (Word::Rc8, 0x3333_2222_1111_0000),
            (Word::Ecl, 0x3333_3222_3211_3210),
            (Word::Ecr, 0x3210_2210_1110_0000),
            (Word::Rc16, 0x3232_1010_3232_1010),
        ]);
        self.compute_from(instruction, [B32; 3], |this, [low, high, mut selector]| {
            if let Some(selectors) = selectors {
                let (table, row) = (this.constant(Type::I64, selectors), this.and(selector, 3));
                let position = this.mul(row, 16);
                let chosen = shift(this, Binary::UShr, table, position);
                selector = this.convert(Conversion::Truncate, chosen, Type::I32);
            }
            (0..4).fold(this.i32(0), |result, index| {
                let nibble = this.ushr(selector, 4 * index);
                let byte = select_byte(this, low, high, nibble);
                let placed = this.shl(byte, 8 * index);
                this.or(result, placed)
            })
        })
    }
}

/// Takes `.clamp` or `.wrap`, and returns whether it was the first.
pub fn take_clamp(instruction: &mut Instruction) -> Result<bool> {
    instruction.require_choice(&[(Word::Clamp, true), (Word::Wrap, false)])
}

/// Brings a count of bits within the size of a word.
pub fn bound(builder: &mut Builder, count: Value, clamps: bool) -> Value {
    if clamps { builder.umin(count, 32) } else { builder.and(count, 31) }
}

/// Reads the lowest `length` bits, or all of them, as a signed number.
fn sign_extend(builder: &mut Builder, value: Value, length: Value) -> Value {
    let width = builder.i32(builder.ty(value).bits());
    let length = builder.umin(length, width);
    let unused = builder.sub(width, length);
    let raised = shift(builder, Binary::Shl, value, unused);
    shift(builder, Binary::SShr, raised, unused)
}

/// The position of the set bit that has `rank` others below it, by bisection.
fn position_of_rank(builder: &mut Builder, bits: Value, rank: Value) -> Value {
    [16, 8, 4, 2, 1].into_iter().fold(builder.i32(0), |position, step: u64| {
        let middle = builder.add(position, step);
        let mask = low_mask(builder, Type::I32, middle);
        let below = builder.and(bits, mask);
        let count = builder.unary(Unary::CountOnes, below);
        let is_past = builder.less(false, rank, count);
        builder.select(is_past, position, middle)
    })
}

fn right_shift(signed: bool) -> Binary {
    if signed { Binary::SShr } else { Binary::UShr }
}

/// Shifts by any `i32` amount. Past the width, all bits have gone.
pub fn shift(builder: &mut Builder, op: Binary, value: Value, amount: Value) -> Value {
    let (ty, width) = (builder.ty(value), u64::from(builder.ty(value).bits()));
    let bounded =
        if op == Binary::SShr { builder.umin(amount, width - 1) } else { builder.and(amount, width - 1) };
    let bounded = builder.resize(bounded, ty, false);
    let shifted = builder.binary(op, value, bounded);
    if op == Binary::SShr {
        return shifted;
    }
    let is_within = builder.less(false, amount, width);
    builder.select(is_within, shifted, 0)
}

/// The lowest `length` bits, or all of them.
pub fn low_mask(builder: &mut Builder, ty: Type, length: Value) -> Value {
    let ones = builder.constant(ty, u64::MAX);
    let above = shift(builder, Binary::Shl, ones, length);
    builder.not(above)
}

/// The bits of `inside` where the mask has ones, and of `outside` elsewhere.
pub fn blend(builder: &mut Builder, mask: Value, inside: Value, outside: Value) -> Value {
    let rest = builder.not(mask);
    let (inside, outside) = (builder.and(inside, mask), builder.and(outside, rest));
    builder.or(inside, outside)
}

/// Applies a truth table bit by bit. The first input is the most significant bit of the table's index.
fn look_up(builder: &mut Builder, table: u64, inputs: &[Value]) -> Value {
    let Some((&first, rest)) = inputs.split_first() else {
        return builder.i32(if table & 1 == 1 { u32::MAX } else { 0 });
    };
    let rows = 1 << rest.len();
    let (when_set, when_clear) = (table >> rows & ((1 << rows) - 1), table & ((1 << rows) - 1));
    let cleared = look_up(builder, when_clear, rest);
    let change = look_up(builder, when_set ^ when_clear, rest);
    let applied = builder.and(first, change);
    builder.xor(cleared, applied)
}

/// The byte that the low three bits of `nibble` pick, or its sign in all bits if the fourth is set.
fn select_byte(builder: &mut Builder, low: Value, high: Value, nibble: Value) -> Value {
    let [in_word, which_word, replicates] = [3, 4, 8].map(|bits| builder.and(nibble, bits));
    let is_low = builder.equal(which_word, 0);
    let (word, position) = (builder.select(is_low, low, high), builder.mul(in_word, 8));
    let lowered = builder.ushr(word, position);
    let raised = builder.shl(lowered, 24);
    let (sign, is_plain) = (builder.sshr(raised, 31), builder.equal(replicates, 0));
    let chosen = builder.select(is_plain, lowered, sign);
    builder.and(chosen, 0xff)
}
