//! Operations among the lanes of a warp, all built from shuffles and ballots.

use super::operand::is_signed;
use super::{Instruction, Lowering, Result};
use crate::abi::WARP_SIZE;
use crate::ir::{Binary, Builder, Collective, Op, Type, Value};
use crate::syntax::ast::ScalarType::{B32, B64, Pred, S32, U32};
use crate::syntax::ast::{Operand, Spanned, Word};

const LANE_BITS: u64 = WARP_SIZE as u64 - 1;

/// The member mask of a `.sync` instruction. The older forms act among whichever lanes are active.
#[derive(Clone, Copy)]
struct Members(Option<Value>);

impl Members {
    fn ballot(self, builder: &mut Builder, predicate: Value) -> Value {
        match self.0 {
            Some(members) => builder.warp_ballot(members, predicate),
            None => builder.subgroup_ballot(predicate),
        }
    }

    /// The members that have not exited.
    fn present(self, builder: &mut Builder) -> Value {
        let yes = builder.bool(true);
        self.ballot(builder, yes)
    }

    fn shuffle(self, builder: &mut Builder, value: Value, lane: Value) -> Value {
        match self.0 {
            Some(members) => {
                builder.emit(Op::Warp(Collective::Shuffle), &[members, value, lane], &[Type::I32])[0]
            }
            None => builder.subgroup_shuffle(value, lane),
        }
    }

    /// Folds over the lanes that are present, each of which does the same.
    fn fold(
        self,
        builder: &mut Builder,
        initial: Value,
        step: impl FnOnce(&mut Builder, Value, Value) -> Value,
    ) -> Value {
        let present = self.present(builder);
        let [_, folded] = builder.repeat([present, initial], |builder, [remaining, so_far]| {
            let (lane, one) = (builder.highest_bit(remaining), builder.i32(1));
            let lane = builder.and(lane, LANE_BITS);
            let (bit, next) = (builder.shl(one, lane), step(builder, so_far, lane));
            let others = builder.not(bit);
            let remaining = builder.and(remaining, others);
            (builder.not_equal(remaining, 0), [remaining, next])
        });
        folded
    }
}

impl Lowering<'_> {
    /// Takes `.sync`, and with it the last operand.
    fn members(&mut self, instruction: &mut Instruction) -> Result<Members> {
        let mask: Option<&Spanned<Operand>> =
            if instruction.flag(Word::Sync) { instruction.operands.split_off_last() } else { None };
        mask.map(|mask| self.read(mask, B32)).transpose().map(Members)
    }

    pub fn shfl(&mut self, instruction: &mut Instruction) -> Result {
        let mode = instruction.require(&[Word::Up, Word::Down, Word::Bfly, Word::Idx])?;
        instruction.ty(&[B32])?;
        let members = self.members(instruction)?;
        let [destination, value, offset, limits] = instruction.operands()?;
        let (value, offset, limits) =
            (self.read(value, B32)?, self.read(offset, B32)?, self.read(limits, B32)?);

        // The segment's bits come from this lane, and the others from the operand.
        let (lane, segment_field) = (self.lane(), self.ushr(limits, 8));
        let [offset, clamp, segment_bits] =
            [offset, limits, segment_field].map(|field| self.and(field, LANE_BITS));
        let (first, inner_bits) = (self.and(lane, segment_bits), self.not(segment_bits));
        let mut in_segment = |inner| {
            let inner = self.and(inner, inner_bits);
            self.or(first, inner)
        };
        let (bound, indexed) = (in_segment(clamp), in_segment(offset));
        let source = match mode {
            Word::Up => self.sub(lane, offset),
            Word::Down => self.add(lane, offset),
            Word::Bfly => self.xor(lane, offset),
            _ => indexed,
        };
        let is_outside =
            if mode == Word::Up { self.less(true, source, bound) } else { self.less(true, bound, source) };
        let source = self.select(is_outside, lane, source);
        let (shuffled, is_inside) = (members.shuffle(self, value, source), self.not(is_outside));
        self.write_pair(destination, shuffled, is_inside)
    }

    pub fn vote(&mut self, instruction: &mut Instruction) -> Result {
        let mode = instruction.require(&[Word::All, Word::Any, Word::Uni, Word::Ballot])?;
        instruction.ty(if mode == Word::Ballot { &[B32] } else { &[Pred] })?;
        let members = self.members(instruction)?;
        self.compute_from(instruction, [Pred], |this, [holds]| {
            let fails = this.not(holds);
            let mut nobody = |predicate| {
                let lanes = members.ballot(this, predicate);
                this.equal(lanes, 0)
            };
            match mode {
                Word::All => nobody(fails),
                Word::Any => {
                    let none = nobody(holds);
                    this.not(none)
                }
                Word::Uni => {
                    let (all, none) = (nobody(fails), nobody(holds));
                    this.or(all, none)
                }
                _ => members.ballot(this, holds),
            }
        })
    }

    pub fn activemask(&mut self, instruction: &mut Instruction) -> Result {
        instruction.ty(&[B32])?;
        self.compute_from(instruction, [], |this, []| Members(None).present(this))
    }

    pub fn match_lanes(&mut self, instruction: &mut Instruction) -> Result {
        let mode = instruction.require(&[Word::Any, Word::All])?;
        let ty = instruction.ty(&[B32, B64])?;
        let members = self.members(instruction)?;
        let [destination, value] = instruction.operands()?;
        let value = self.read(value, ty)?;
        let (words, nobody) = (self.split(value, Type::I32), self.i32(0));
        let peers = members.fold(self, nobody, |builder, peers, lane| {
            let theirs: Vec<_> = words.iter().map(|&word| members.shuffle(builder, word, lane)).collect();
            let theirs = builder.concat(&theirs);
            let is_peer = builder.equal(theirs, value);
            let bit = builder.indicator(is_peer, Type::I32);
            let bit = builder.shl(bit, lane);
            builder.or(peers, bit)
        });
        if mode == Word::Any {
            return self.write(destination, peers);
        }
        let present = members.present(self);
        let all_agree = self.equal(peers, present);
        let mask = self.select(all_agree, peers, 0);
        self.write_pair(destination, mask, all_agree)
    }

    pub fn redux(&mut self, instruction: &mut Instruction) -> Result {
        let operation =
            instruction.require(&[Word::Add, Word::Min, Word::Max, Word::And, Word::Or, Word::Xor])?;
        let is_bitwise = matches!(operation, Word::And | Word::Or | Word::Xor);
        let ty = instruction.ty(if is_bitwise { &[B32] } else { &[U32, S32] })?;
        let (combine, identity) = match (operation, is_signed(ty)) {
            (Word::Add, _) => (Binary::Add, 0),
            (Word::Min, true) => (Binary::SMin, i32::MAX.cast_unsigned()),
            (Word::Min, false) => (Binary::UMin, u32::MAX),
            (Word::Max, true) => (Binary::SMax, i32::MIN.cast_unsigned()),
            (Word::Max, false) => (Binary::UMax, 0),
            (Word::And, _) => (Binary::And, u32::MAX),
            (Word::Or, _) => (Binary::Or, 0),
            _ => (Binary::Xor, 0),
        };
        let members = self.members(instruction)?;
        self.compute_from(instruction, [ty], |this, [value]| {
            let identity = this.i32(identity);
            members.fold(this, identity, |builder, so_far, lane| {
                let theirs = members.shuffle(builder, value, lane);
                builder.binary(combine, so_far, theirs)
            })
        })
    }
}
