//! `atom` and `red`.

use super::address::{containing_word, is_in_window};
use super::bits::blend;
use super::float::{Format, canonical_nan};
use super::memory::take_scope;
use super::operand::is_signed;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::check::Action;
use crate::ir::{
    Access, Atomic, Builder, Consistency, Edge, Op, Ordering, Scope, Space, Type, Value, Values,
};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Opcode, StateSpace, Word};

/// The bits of 2⁻¹⁰⁰. A sum with anything so large is not subnormal, nor changed by a subnormal term.
const IMMUNE_TO_FLUSHING: u64 = 27 << 23;

impl Lowering<'_> {
    pub fn atom_or_red(&mut self, instruction: &mut Instruction) -> Result {
        use Word::{Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};
        let returns = instruction.opcode == Opcode::Atom;
        let operations = [Add, And, Or, Xor, Min, Max, Inc, Dec, Exch, Cas];
        let operation = instruction.require(&operations[..if returns { 10 } else { 8 }])?;
        let ty = instruction.ty(match operation {
            Add => &[U32, S32, U64, F16, F16x2, F32, F64],
            Min | Max => &[U32, S32, U64, S64],
            Inc | Dec => &[U32],
            Cas => &[B16, B32, B64],
            _ => &[B32, B64],
        })?;
        if matches!(ty, F16 | F16x2) {
            instruction.require(&[Word::Noftz])?;
        }
        let orderings = [
            (Word::Relaxed, Ordering::Relaxed),
            (Word::Release, Ordering::Release),
            (Word::Acquire, Ordering::Acquire),
            (Word::AcqRel, Ordering::AcquireRelease),
        ];
        let ordering =
            instruction.choice(&orderings[..if returns { 4 } else { 2 }]).unwrap_or(Ordering::Relaxed);
        let consistency = Consistency::Atomic(ordering, take_scope(instruction).unwrap_or(Scope::Device));
        let declared = instruction.space_among(&[StateSpace::Global, StateSpace::Shared])?;
        let has_policy = operation != Cas
            && declared.is_none_or(|space| space == StateSpace::Global)
            && instruction.flag(Word::L2CacheHint);

        let count = if operation == Cas { 2 } else { 1 };
        let operands = self.without_policy(instruction, usize::from(returns) + 1 + count, has_policy);
        let operands = if matches!(ty, B32 | B64) { operands.map_err(Error::tolerated) } else { operands }?;
        let (destination, operands) = operands.split_at(returns.into());
        let (space, address) = self.address(&operands[0], declared)?;
        if matches!(space, Space::Local | Space::Param) {
            return Err(Error::invalid("atomics work only on global and shared memory"));
        }
        self.check_access(Action::Update, space, address, ty.bytes())?;
        let values =
            operands[1..].iter().map(|operand| self.read(operand, ty)).collect::<Result<Values>>()?;
        let old =
            Location { access: Access { space, consistency }, address }.apply(self, operation, ty, &values);
        destination.iter().try_for_each(|destination| self.write(destination, old))
    }
}

#[derive(Clone, Copy)]
struct Location {
    access: Access,
    address: Value,
}

impl Location {
    /// Returns the old contents.
    fn apply(self, builder: &mut Builder, operation: Word, ty: ScalarType, values: &[Value]) -> Value {
        let (Self { access, address }, operand) = (self, values[0]);
        match (operation, ty) {
            (Word::Cas, B16) => self.update_half_word(builder, |builder, old| {
                let matches = builder.equal(old, operand);
                builder.select(matches, values[1], old)
            }),
            (Word::Cas, _) => self.compare_exchange(builder, operand, values[1]),
            (Word::Inc, _) => builder.atomic_update(access, address, Type::I32, |builder, old| {
                let (is_below, next) = (builder.less(false, old, operand), builder.add(old, 1));
                builder.select(is_below, next, 0)
            }),
            // Zero wraps to the largest number, and so to the limit.
            (Word::Dec, _) => builder.atomic_update(access, address, Type::I32, |builder, old| {
                let previous = builder.sub(old, 1);
                builder.umin(previous, operand)
            }),
            (_, F16) => self.update_half_word(builder, |builder, old| add_halves(builder, old, operand)),
            (_, F16x2) => builder.atomic_update(access, address, Type::I32, |builder, old| {
                let [a, b] = [old, operand].map(|pair| builder.split(pair, Type::I16));
                let sums = [0, 1].map(|lane| add_halves(builder, a[lane], b[lane]));
                builder.concat(&sums)
            }),
            (_, F32) if access.space != Space::Shared => self.add_flushing(builder, operand),
            _ => builder.atomic(native(operation, ty), access, address, operand),
        }
    }

    fn compare_exchange(self, builder: &mut Builder, expected: Value, replacement: Value) -> Value {
        let op = Op::Atomic(Atomic::CompareExchange, self.access);
        builder.emit(op, &[self.address, expected, replacement], &[builder.ty(expected)])[0]
    }

    /// Intel's compilers lack atomics of 16 bits.
    fn update_half_word(
        self,
        builder: &mut Builder,
        update: impl FnOnce(&mut Builder, Value) -> Value,
    ) -> Value {
        let (address, position) = containing_word(builder, self.address);
        let extract = |builder: &mut Builder, word| {
            let lowered = builder.ushr(word, position);
            builder.resize(lowered, Type::I16, false)
        };
        let old = builder.atomic_update(self.access, address, Type::I32, |builder, word| {
            let old = extract(builder, word);
            let (new, ones) = (update(builder, old), builder.i32(0xffff));
            let new = builder.resize(new, Type::I32, false);
            let [mask, placed] = [ones, new].map(|bits| builder.shl(bits, position));
            blend(builder, mask, placed, word)
        });
        extract(builder, old)
    }

    /// In global memory, `add.f32` flushes subnormal terms and sums. Only a tiny operand can tell, so the
    /// others keep the device's own atomic.
    fn add_flushing(self, builder: &mut Builder, operand: Value) -> Value {
        let bits = builder.bits(operand);
        let magnitude = builder.and(bits, !Type::I32.sign_bit());
        let mut flushes = builder.less(false, magnitude, IMMUNE_TO_FLUSHING);
        if self.access.space == Space::Generic {
            let is_shared = is_in_window(builder, self.address, Space::Shared);
            let is_global = builder.not(is_shared);
            flushes = builder.and(flushes, is_global);
        }
        let [tiny, join] = [(); 2].map(|()| builder.function.add_block());
        let finish = |old| Edge { target: join, args: vec![old] };
        builder.jump_if(flushes, tiny);
        let old = builder.atomic(Atomic::FAdd, self.access, self.address, operand);
        let old = builder.bits(old);
        builder.jump(finish(old));

        builder.block = tiny;
        let (guess, is_guess) = (builder.i32(0), builder.bool(true));
        let [old, _] = builder.repeat([guess, is_guess], |builder, [expected, is_guess]| {
            let sum = flushed_sum(builder, expected, operand);
            // Adding zero is common, and should not have to win a race.
            if matches!(self.access.consistency, Consistency::Atomic(Ordering::Relaxed, _)) {
                let changes = builder.not_equal(sum, expected);
                let must_write = builder.or(changes, is_guess);
                let is_done = builder.not(must_write);
                builder.jump_if(is_done, finish(expected));
            }
            let found = self.compare_exchange(builder, expected, sum);
            (builder.not_equal(found, expected), [found, builder.bool(false)])
        });
        builder.jump(finish(old));
        builder.block = join;
        builder.function.add_param(join, Type::I32)
    }
}

fn native(operation: Word, ty: ScalarType) -> Atomic {
    match operation {
        Word::Add if matches!(ty, F32 | F64) => Atomic::FAdd,
        Word::Add => Atomic::Add,
        Word::And => Atomic::And,
        Word::Or => Atomic::Or,
        Word::Xor => Atomic::Xor,
        Word::Min if is_signed(ty) => Atomic::SMin,
        Word::Min => Atomic::UMin,
        Word::Max if is_signed(ty) => Atomic::SMax,
        Word::Max => Atomic::UMax,
        _ => Atomic::Exchange,
    }
}

/// Adds an `f32` to the bits of another, and returns bits.
fn flushed_sum(builder: &mut Builder, bits: Value, term: Value) -> Value {
    let [a, b] = [builder.bitcast(bits, Type::F32), term].map(|number| builder.flush_if(true, number));
    let sum = builder.fadd(a, b);
    let flushed = builder.flush_if(true, sum);
    builder.bits(flushed)
}

/// Takes and returns the bits of `f16`s.
fn add_halves(builder: &mut Builder, a: Value, b: Value) -> Value {
    let [a, b] = [a, b].map(|bits| Format::F16.decode(builder, bits));
    let sum = builder.fadd(a, b);
    let (is_nan, bits) = (builder.is_nan(sum), Format::F16.encode(builder, sum));
    builder.replace_if(is_nan, canonical_nan(Type::F16), bits)
}
