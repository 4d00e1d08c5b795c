//! Loads, stores, fences and cache hints.

use super::address::containing_word;
use super::operand::{Fit, immediate, ir_type, is_signed, widen_constant};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::check::Action;
use crate::ir::{Access, Consistency, Op, Ordering, Scope, Space, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::StateSpace::{self, Const, Global, Local, Param, Shared};
use crate::syntax::ast::{Opcode, Operand, Spanned, Word};

const TYPES: &[ScalarType] = &[B8, B16, B32, B64, B128, U8, U16, U32, U64, S8, S16, S32, S64, F32, F64];
const L1_PRIORITIES: &[Word] =
    &[Word::L1EvictNormal, Word::L1EvictUnchanged, Word::L1EvictFirst, Word::L1EvictLast, Word::L1NoAllocate];
const CACHE_LINE_BYTES: u64 = 128;

pub fn take_scope(instruction: &mut Instruction) -> Option<Scope> {
    // Without clusters, each block is one.
    instruction.choice(&[
        (Word::Cta, Scope::Block),
        (Word::Cluster, Scope::Block),
        (Word::Gpu, Scope::Device),
        (Word::Sys, Scope::System),
    ])
}

fn require_scope(instruction: &mut Instruction) -> Result<Scope> {
    take_scope(instruction)
        .ok_or_else(|| Error::invalid(format!("this `{}` needs a scope: .cta .gpu .sys", instruction.opcode)))
}

/// Takes the modifiers of `ld` or `st` that concern ordering and caches, in the combinations that the manual
/// allows. Also returns whether there is a cache policy.
fn take_consistency(instruction: &mut Instruction, space: Option<StateSpace>) -> Result<(Consistency, bool)> {
    let (is_load, space) = (instruction.opcode == Opcode::Ld, space.map(StateSpace::base));
    let is_global = matches!(space, None | Some(Global));
    let is_seen_by_others = is_global || space == Some(Shared);
    let ordered =
        if is_load { (Word::Acquire, Ordering::Acquire) } else { (Word::Release, Ordering::Release) };
    if is_load && is_global {
        instruction.one_of(&[Word::L2Bytes64, Word::L2Bytes128, Word::L2Bytes256]);
    }
    if (is_seen_by_others || space == Some(Local)) && instruction.flag(Word::Volatile) {
        return Ok((if is_seen_by_others { Consistency::Volatile } else { Consistency::Weak }, false));
    }

    let has_policy = is_global && instruction.flag(Word::L2CacheHint);
    let has_priority = is_global && instruction.one_of(L1_PRIORITIES).is_some();
    if is_seen_by_others
        && let Some(ordering) = instruction.choice(&[(Word::Relaxed, Ordering::Relaxed), ordered])
    {
        let scope = require_scope(instruction)?;
        if is_global && (ordering, scope) == (Ordering::Relaxed, Scope::System) {
            instruction.flag(Word::Mmio);
        }
        return Ok((Consistency::Atomic(ordering, scope), has_policy));
    }

    let is_read_only =
        !instruction.flag(Word::Weak) && is_load && space == Some(Global) && instruction.flag(Word::Nc);
    let operator = instruction.one_of(match is_load {
        _ if has_priority => &[],
        true if is_read_only => &[Word::Ca, Word::Cg, Word::Cs],
        true => &[Word::Ca, Word::Cg, Word::Cs, Word::Lu, Word::Cv],
        false => &[Word::Wb, Word::Cg, Word::Cs, Word::Wt],
    });
    if is_read_only {
        return Ok((Consistency::ReadOnly, has_policy));
    }
    // These bypass the first-level cache, and older code relies on that to see other blocks' writes.
    let is_uncached = is_global && matches!(operator, Some(Word::Cg | Word::Cv | Word::Wt));
    Ok((if is_uncached { Consistency::Volatile } else { Consistency::Weak }, has_policy))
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
        (!self.access.is_weak() && bytes <= 8).then(|| Type::integer(bytes))
    }
}

impl Lowering<'_> {
    pub fn ld(&mut self, instruction: &mut Instruction) -> Result {
        let transfer = self.transfer(instruction)?;
        let Transfer { access, address, ty, .. } = transfer;
        let values = match transfer.as_word() {
            Some(word) => {
                let word = self.strong_load(access, address, word);
                self.split(word, ir_type(ty).as_integer())
            }
            None => self.emit(Op::Load(access), &[address], &vec![ir_type(ty); transfer.registers.len()]),
        };
        let mut writes = transfer.registers.iter().zip(values);
        writes.try_for_each(|(register, value)| {
            self.write_fitting(register, value, Fit::OrWider, is_signed(ty))
        })
    }

    /// Only an atomic load is sure to get past a GPU's first-level cache, and that takes a whole word.
    fn strong_load(&mut self, access: Access, address: Value, ty: Type) -> Value {
        if ty.bits() >= 32 || !matches!(access.space, Space::Global | Space::Generic) {
            return self.load(access, address, ty);
        }
        let (address, position) = containing_word(self, address);
        let word = self.load(access, address, Type::I32);
        let lowered = self.ushr(word, position);
        self.resize(lowered, ty, false)
    }

    pub fn st(&mut self, instruction: &mut Instruction) -> Result {
        let transfer = self.transfer(instruction)?;
        if transfer.access.space == Space::Param {
            return Err(Error::invalid("a kernel's parameter cannot be written").tolerated());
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

    fn transfer(&mut self, instruction: &mut Instruction) -> Result<Transfer> {
        let declared = instruction.space_among(match instruction.opcode {
            Opcode::Ld => &[Global, Shared, Local, Param, Const],
            Opcode::St => &[Global, Shared, Local, Param],
            _ => &[Global],
        })?;
        let (consistency, has_policy) = match instruction.opcode {
            Opcode::Ldu => (Consistency::Weak, false),
            _ => take_consistency(instruction, declared)?,
        };
        let written = instruction.ty(TYPES)?;
        let (ty, length) = match (written, instruction.vector()) {
            (B128, 1) => (B64, 2),
            (ty, length) if length <= 4 && ty.bytes() * length as u32 <= 16 => (ty, length),
            _ => {
                return Err(Error::unsupported(
                    "a vector has at most 4 components and 128 bits before sm_100",
                ));
            }
        };
        let operands = self.without_policy(instruction, 2, has_policy)?;
        let address_index = usize::from(instruction.opcode != Opcode::St);
        let (space, address) = self.address(&operands[address_index], declared)?;
        if declared.map(StateSpace::base) != Some(Param) {
            let action = if instruction.opcode == Opcode::St { Action::Store } else { Action::Load };
            self.check_access(action, space, address, ty.bytes() * length as u32)?;
        }
        let data = &operands[1 - address_index];
        let registers = match (written, length) {
            (B128, _) => self.vector(&widen_constant(data), length)?,
            (_, 1) => vec![data.clone()],
            _ => self.vector(data, length)?,
        };
        Ok(Transfer { access: Access { space, consistency }, address, ty, registers })
    }

    /// The `count` operands of an access, before its cache policy if it has one.
    pub fn without_policy<'i>(
        &mut self,
        instruction: &Instruction<'i>,
        count: usize,
        has_policy: bool,
    ) -> Result<&'i [Spanned<Operand>]> {
        // A misplaced modifier is the better thing to report.
        instruction.finish()?;
        let (operands, policy) = instruction.exactly(count + usize::from(has_policy))?.split_at(count);
        policy.iter().try_for_each(|policy| self.read(policy, B64).map(drop))?;
        Ok(operands)
    }

    pub fn fence(&mut self, instruction: &mut Instruction) -> Result {
        let (ordering, scope) = if instruction.flag(Word::Proxy) {
            // Two virtual addresses of one location are as coherent as one.
            instruction.require(&[Word::Alias])?;
            (Ordering::SequentiallyConsistent, Scope::System)
        } else if instruction.opcode == Opcode::Membar {
            let levels = [(Word::Cta, Scope::Block), (Word::Gl, Scope::Device), (Word::Sys, Scope::System)];
            (Ordering::SequentiallyConsistent, instruction.require_choice(&levels)?)
        } else {
            let written = instruction.choice(&[
                (Word::Sc, Ordering::SequentiallyConsistent),
                (Word::AcqRel, Ordering::AcquireRelease),
                (Word::Acquire, Ordering::Acquire),
                (Word::Release, Ordering::Release),
            ]);
            (written.unwrap_or(Ordering::AcquireRelease), require_scope(instruction)?)
        };
        instruction.operands::<0>()?;
        self.emit(Op::Fence(ordering, scope), &[], &[]);
        Ok(())
    }

    /// Prefetching and eviction change no result, and discarded memory may keep its contents.
    pub fn cache_hint(&mut self, instruction: &mut Instruction) -> Result {
        let (spaces, levels, is_sized): (&[_], &[_], _) = match instruction.opcode {
            Opcode::Prefetch => {
                (&[Global, Local], &[Word::L1, Word::L2, Word::L2EvictLast, Word::L2EvictNormal], false)
            }
            Opcode::Prefetchu => (&[], &[Word::L1], false),
            Opcode::Applypriority => (&[Global], &[Word::L2EvictNormal], true),
            _ => (&[Global], &[Word::L2], true),
        };
        let space = instruction.space_among(spaces)?;
        instruction.require(levels)?;
        let operands = instruction.exactly(1 + usize::from(is_sized))?;
        if is_sized && immediate(&operands[1], u64::MAX)? != CACHE_LINE_BYTES {
            return Err(Error::invalid(format!("the size must be {CACHE_LINE_BYTES}")).at(operands[1].span));
        }
        self.address(&operands[0], space).map(drop)
    }

    /// A policy is opaque, and only ever a hint.
    pub fn createpolicy(&mut self, instruction: &mut Instruction) -> Result {
        let kind = instruction.require(&[Word::Range, Word::Fractional, Word::Cvt])?;
        instruction.ty(&[B64])?;
        if kind == Word::Cvt {
            instruction.require(&[Word::L2])?;
        } else {
            instruction.require(&[
                Word::L2EvictLast,
                Word::L2EvictNormal,
                Word::L2EvictFirst,
                Word::L2EvictUnchanged,
            ])?;
            instruction.one_of(&[Word::L2EvictFirst, Word::L2EvictUnchanged]);
        }
        let (sources, ty) = match kind {
            Word::Range => {
                let [_, address, sizes @ ..] = instruction.operands::<4>()?;
                self.address(address, instruction.space_among(&[Global])?)?;
                (&sizes[..], B32)
            }
            Word::Fractional => {
                (instruction.operands_and_optional::<1>().map(|_| &instruction.operands[1..])?, F32)
            }
            _ => (&instruction.operands::<2>()?[1..], B64),
        };
        sources.iter().try_for_each(|source| self.read(source, ty).map(drop))?;
        let policy = self.constant(Type::I64, 0);
        self.write(&instruction.operands[0], policy)
    }
}
