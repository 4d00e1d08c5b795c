//! Loads, stores, fences and cache hints.

use super::operand::{Fit, ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Access, Consistency, Op, Ordering, Scope, Space, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Opcode, Operand, Spanned, StateSpace, Word};

const TYPES: &[ScalarType] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];

/// Modifiers that say only how long to cache something.
const CACHE_HINTS: &[Word] = &[
    Word::Ca,
    Word::Cs,
    Word::Lu,
    Word::Wb,
    Word::Nc,
    Word::L1EvictNormal,
    Word::L1EvictUnchanged,
    Word::L1EvictFirst,
    Word::L1EvictLast,
    Word::L1NoAllocate,
    Word::L2EvictNormal,
    Word::L2EvictUnchanged,
    Word::L2EvictFirst,
    Word::L2EvictLast,
    Word::L2CacheHint,
    Word::L2Bytes64,
    Word::L2Bytes128,
    Word::L2Bytes256,
];

pub fn take_cache_hints(instruction: &mut Instruction) {
    while instruction.one_of(CACHE_HINTS).is_some() {}
}

pub fn take_scope(instruction: &mut Instruction) -> Option<Scope> {
    // Without clusters, each block is one.
    instruction.choice(&[
        (Word::Cta, Scope::Block),
        (Word::Cluster, Scope::Block),
        (Word::Gpu, Scope::Device),
        (Word::Sys, Scope::System),
    ])
}

/// What `ld` and `st` have in common.
struct Transfer {
    access: Access,
    address: Value,
    ty: ScalarType,
    registers: Vec<Spanned<Operand>>,
}

impl Transfer {
    /// The one integer as which a strong access moves all of its data, so that it cannot be torn.
    fn as_word(&self) -> Option<Type> {
        let bytes = self.ty.bytes() * self.registers.len() as u32;
        (self.access.consistency != Consistency::Weak && bytes <= 8).then(|| Type::integer(bytes))
    }
}

impl Lowering<'_> {
    pub fn ld(&mut self, instruction: &mut Instruction) -> Result {
        let ([data, address], _cache_policy) = instruction.operands_and_optional()?;
        let transfer = self.transfer(instruction, address, data, (Word::Acquire, Ordering::Acquire))?;
        let Transfer { access, address, ty, .. } = transfer;
        let values = match transfer.as_word() {
            Some(word) => {
                let word = self.load(access, address, word);
                self.split(word, ir_type(ty).as_integer())
            }
            None => self.emit(Op::Load(access), &[address], &vec![ir_type(ty); transfer.registers.len()]),
        };
        let mut writes = transfer.registers.iter().zip(values);
        writes.try_for_each(|(register, value)| {
            self.write_fitting(register, value, Fit::OrWider, is_signed(ty))
        })
    }

    pub fn st(&mut self, instruction: &mut Instruction) -> Result {
        let ([address, data], _cache_policy) = instruction.operands_and_optional()?;
        let transfer = self.transfer(instruction, address, data, (Word::Release, Ordering::Release))?;
        if transfer.access.space == Space::Param {
            return Err(Error::invalid("a kernel's parameter cannot be written").at(address.span));
        }
        let reads =
            transfer.registers.iter().map(|register| self.read_fitting(register, transfer.ty, Fit::OrWider));
        let mut values = reads.collect::<Result<Values>>()?;
        if transfer.as_word().is_some() {
            let parts: Values = values.iter().map(|&value| self.bits(value)).collect();
            values = Values::from_slice(&[self.concat(&parts)]);
        }
        values.insert(0, transfer.address);
        self.emit(Op::Store(transfer.access), &values, &[]);
        Ok(())
    }

    fn transfer(
        &mut self,
        instruction: &mut Instruction,
        address: &Spanned<Operand>,
        data: &Spanned<Operand>,
        ordered: (Word, Ordering),
    ) -> Result<Transfer> {
        let (space, address) = self.address(address, instruction.space())?;
        let (ty, length) = match (instruction.ty(TYPES)?, instruction.vector()) {
            (B128, 1) => (B64, 2),
            (B128, _) => return Err(Error::invalid("there are no vectors of `.b128`")),
            other => other,
        };
        take_cache_hints(instruction);
        instruction.one_of(&[Word::Weak, Word::Mmio]);
        // These bypass the first-level cache, and older code relies on that to see other blocks' writes.
        let is_uncached = instruction.one_of(&[Word::Cg, Word::Cv, Word::Wt]).is_some();
        let is_volatile = instruction.flag(Word::Volatile) || is_uncached;
        let consistency = match instruction.choice(&[(Word::Relaxed, Ordering::Relaxed), ordered]) {
            Some(ordering) => Consistency::Atomic(
                ordering,
                take_scope(instruction).ok_or_else(|| Error::invalid("an ordered access needs a scope"))?,
            ),
            None if is_volatile && space != Space::Param => Consistency::Volatile,
            None => Consistency::Weak,
        };
        Ok(Transfer {
            access: Access { space, consistency },
            address,
            ty,
            registers: self.vector(data, length)?,
        })
    }

    pub fn fence(&mut self, instruction: &mut Instruction) -> Result {
        instruction.operands::<0>()?;
        // Two virtual addresses of one location are as coherent as one.
        if instruction.flag(Word::Proxy) {
            instruction.require(&[Word::Alias])?;
            self.emit(Op::Fence(Ordering::SequentiallyConsistent, Scope::System), &[], &[]);
            return Ok(());
        }
        let written = instruction.choice(&[
            (Word::Sc, Ordering::SequentiallyConsistent),
            (Word::AcqRel, Ordering::AcquireRelease),
            (Word::Acquire, Ordering::Acquire),
            (Word::Release, Ordering::Release),
        ]);
        let default = if instruction.opcode == Opcode::Membar {
            Ordering::SequentiallyConsistent
        } else {
            Ordering::AcquireRelease
        };
        let scope = take_scope(instruction).or_else(|| instruction.choice(&[(Word::Gl, Scope::Device)]));
        let scope = scope.ok_or_else(|| Error::invalid("a fence needs a scope"))?;
        self.emit(Op::Fence(written.unwrap_or(default), scope), &[], &[]);
        Ok(())
    }

    /// Prefetching and eviction change no result, and discarded memory may keep its contents.
    pub fn cache_hint(&mut self, instruction: &mut Instruction) -> Result {
        let space: Option<StateSpace> = instruction.space();
        instruction.one_of(&[Word::L1, Word::L2]);
        take_cache_hints(instruction);
        let ([address], _size) = instruction.operands_and_optional()?;
        self.address(address, space).map(drop)
    }

    /// A policy is opaque, and only ever a hint.
    pub fn createpolicy(&mut self, instruction: &mut Instruction) -> Result {
        instruction.require(&[Word::Range, Word::Fractional, Word::Cvt])?;
        instruction.space();
        instruction.flag(Word::L2);
        take_cache_hints(instruction);
        instruction.ty(&[B64])?;
        let destination = instruction
            .operands
            .first()
            .ok_or_else(|| Error::invalid("`createpolicy` needs a destination"))?;
        let policy = self.constant(Type::I64, 0);
        self.write(destination, policy)
    }
}
