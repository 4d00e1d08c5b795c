//! `atom` and `red`.

use super::memory::{take_cache_hints, take_scope};
use super::operand::is_signed;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Access, Atomic, Builder, Consistency, Op, Ordering, Scope, Space, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Opcode, Word};

impl Lowering<'_> {
    pub fn atom_or_red(&mut self, instruction: &mut Instruction) -> Result {
        use Word::{Add, And, Cas, Dec, Exch, Inc, Max, Min, Or, Xor};
        let operation = instruction.require(&[Add, And, Or, Xor, Min, Max, Inc, Dec, Exch, Cas])?;
        let ty = instruction.ty(match operation {
            Add => &[U32, S32, U64, F32, F64],
            Min | Max => &[U32, S32, U64, S64],
            Inc | Dec => &[U32],
            _ => &[B32, B64],
        })?;
        let ordering = instruction.choice(&[
            (Word::Relaxed, Ordering::Relaxed),
            (Word::Acquire, Ordering::Acquire),
            (Word::Release, Ordering::Release),
            (Word::AcqRel, Ordering::AcquireRelease),
        ]);
        let scope = take_scope(instruction).unwrap_or(Scope::Device);
        take_cache_hints(instruction);

        let mut operands = instruction.operands.iter();
        let mut next = || operands.next().ok_or_else(|| Error::invalid("too few operands"));
        let destination = (instruction.opcode == Opcode::Atom).then(&mut next).transpose()?;
        let (space, address) = self.address(next()?, instruction.space())?;
        if matches!(space, Space::Local | Space::Param) {
            return Err(Error::invalid("atomics work only on global and shared memory"));
        }
        let access =
            Access { space, consistency: Consistency::Atomic(ordering.unwrap_or(Ordering::Relaxed), scope) };
        let operand = self.read(next()?, ty)?;
        let operand_type = self.ty(operand);
        let old = match operation {
            Cas => {
                let args = [address, operand, self.read(next()?, ty)?];
                self.emit(Op::Atomic(Atomic::CompareExchange, access), &args, &[operand_type])[0]
            }
            Inc => self.atomic_update(access, address, operand_type, |builder, old| {
                increment(builder, old, operand)
            }),
            Dec => self.atomic_update(access, address, operand_type, |builder, old| {
                decrement(builder, old, operand)
            }),
            _ => self.atomic(native(operation, ty), access, address, operand),
        };
        destination.map_or(Ok(()), |destination| self.write(destination, old))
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

fn increment(builder: &mut Builder, old: Value, limit: Value) -> Value {
    let (is_below, next) = (builder.less(false, old, limit), builder.add(old, 1));
    builder.select(is_below, next, 0)
}

/// Zero wraps to the largest number, and so to the limit.
fn decrement(builder: &mut Builder, old: Value, limit: Value) -> Value {
    let previous = builder.sub(old, 1);
    builder.umin(previous, limit)
}
