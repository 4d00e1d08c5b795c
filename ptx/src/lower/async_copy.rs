//! `cp.async`. A copy may complete at any time before it is waited for, so ours completes at once.

use super::operand::immediate;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::check::Action;
use crate::ir::{Access, Builder, Op, Space, Type, Value, Values};
use crate::syntax::ast::ScalarType::{Pred, U32};
use crate::syntax::ast::StateSpace::{Global, Shared};
use crate::syntax::ast::{Operand, Spanned, Word};

const WORD_BYTES: u64 = 4;

impl Lowering<'_> {
    pub fn cp_async(&mut self, instruction: &mut Instruction) -> Result {
        use Word::{Ca, Cg, CommitGroup, Mbarrier, WaitAll, WaitGroup};
        instruction.require(&[Word::Async])?;
        match instruction.require(&[Ca, Cg, CommitGroup, WaitGroup, WaitAll, Mbarrier])? {
            Ca => self.copy_to_shared(instruction, &[4, 8, 16]),
            Cg => self.copy_to_shared(instruction, &[16]),
            Mbarrier => self.arrive_after_copies(instruction),
            WaitGroup => immediate(&instruction.operands::<1>()?[0], u32::MAX.into()).map(drop),
            _ => instruction.operands::<0>().map(drop),
        }
    }

    fn copy_to_shared(&mut self, instruction: &mut Instruction, sizes: &[u64]) -> Result {
        let (to, from) = (instruction.space_among(&[Shared])?, instruction.space_among(&[Global])?);
        if from.is_none() {
            return Err(Error::invalid("`cp.async` needs `.shared.global`"));
        }
        instruction.one_of(&[Word::L2Bytes64, Word::L2Bytes128, Word::L2Bytes256]);
        let has_policy = instruction.flag(Word::L2CacheHint);
        let is_limited = instruction.operands.len() > 3 + usize::from(has_policy);
        let operands = self.without_policy(instruction, 3 + usize::from(is_limited), has_policy)?;
        let (_, destination) = self.address(&operands[0], to)?;
        let (space, source) = self.address(&operands[1], from)?;
        let size = immediate(&operands[2], u64::MAX)?;
        if !sizes.contains(&size) {
            return Err(Error::invalid(format!("the size must be one of {sizes:?}")).at(operands[2].span));
        }
        let wanted = match operands.get(3) {
            Some(limit) => self.source_size(limit, size)?,
            None => self.constant(Type::I32, size),
        };
        self.check_prefix(Action::Load, space, source, size as u32, wanted)?;
        self.check_access(Action::Store, Space::Shared, destination, size as u32)?;
        let mut words = load_prefix(self, Access::weak(space), source, size, wanted);
        words.insert(0, destination);
        self.emit(Op::Store(Access::weak(Space::Shared)), &words, &[]);
        Ok(())
    }

    /// The operand is either that, or a predicate which says to ignore the source.
    fn source_size(&mut self, operand: &Spanned<Operand>, size: u64) -> Result<Value> {
        self.read(operand, U32).or_else(|error| {
            let (ignores, none) = (self.read(operand, Pred).map_err(|_| error)?, self.i32(0));
            Ok(self.select(ignores, none, size))
        })
    }
}

/// Loads the first `wanted` of `size` bytes, and gives zeros for the rest. The source is aligned to its size,
/// so if any of it can be read then all can.
fn load_prefix(builder: &mut Builder, access: Access, source: Value, size: u64, wanted: Value) -> Values {
    let types = vec![Type::I32; (size / WORD_BYTES) as usize];
    let words: Vec<_> = types.iter().map(|&ty| builder.variable(ty)).collect();
    words.iter().for_each(|&word| builder.set(word, 0));
    let reads = builder.not_equal(wanted, 0);
    builder.when(reads, |builder| {
        let loaded = builder.emit(Op::Load(access), &[source], &types);
        // Most programs choose between all and nothing, and then the masks fold away.
        let part = builder.and(wanted, size - 1);
        let is_whole = builder.equal(part, 0);
        for (index, (&word, loaded)) in (0..).zip(words.iter().zip(loaded)) {
            let mask = prefix_mask(builder, part, index * WORD_BYTES);
            let cut = builder.and(loaded, mask);
            let kept = builder.select(is_whole, loaded, cut);
            builder.set(word, kept);
        }
    });
    words.into_iter().map(|word| builder.get(word)).collect()
}

/// The bits of the word at `offset` that lie within the first `length` bytes.
fn prefix_mask(builder: &mut Builder, length: Value, offset: u64) -> Value {
    let (ones, odd_bytes) = (builder.i32(u32::MAX), builder.and(length, WORD_BYTES - 1));
    let odd_bits = builder.mul(odd_bytes, 8);
    let beyond = builder.shl(ones, odd_bits);
    let partial = builder.not(beyond);
    let [ends_before, ends_within] =
        [offset, offset + WORD_BYTES].map(|end| builder.less(false, length, end));
    let mask = builder.select(ends_within, partial, ones);
    builder.replace_if(ends_before, 0, mask)
}
