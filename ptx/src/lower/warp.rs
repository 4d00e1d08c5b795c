//! Operations among the lanes of a warp.

use super::operand::is_signed;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::WARP_SIZE;
use crate::ir::{Binary, Builder, Collective, Op, Type, Value};
use crate::syntax::ast::ScalarType::{B32, B64, Pred, S32, U32};
use crate::syntax::ast::{Operand, Spanned, Word};

const LANE_BITS: u64 = WARP_SIZE as u64 - 1;

/// The member mask of a `.sync` instruction. The older forms act among whichever lanes are active.
#[derive(Clone, Copy)]
struct Members(Option<Value>);

impl Members {
    fn perform(self, builder: &mut Builder, collective: Collective, args: &[Value]) -> Value {
        match self.0 {
            Some(members) => {
                builder.emit(Op::Warp(collective), &[&[members], args].concat(), &[Type::I32])[0]
            }
            None => builder.emit(Op::Subgroup(collective), args, &[Type::I32])[0],
        }
    }

    fn ballot(self, builder: &mut Builder, predicate: Value) -> Value {
        self.perform(builder, Collective::Ballot, &[predicate])
    }

    /// The members that have not exited.
    fn present(self, builder: &mut Builder) -> Value {
        let yes = builder.bool(true);
        self.ballot(builder, yes)
    }

    fn shuffle(self, builder: &mut Builder, value: Value, lane: Value) -> Value {
        self.perform(builder, Collective::Shuffle, &[value, lane])
    }
}

impl Lowering<'_> {
    /// Takes `.sync`, and with it the last operand.
    fn members(&mut self, instruction: &mut Instruction) -> Result<Members> {
        let mask: Option<&Spanned<Operand>> =
            if instruction.flag(Word::Sync) { instruction.operands.split_off_last() } else { None };
        mask.map(|mask| self.read(mask, B32)).transpose().map(Members)
    }

    /// Takes the mask of an instruction that has no older form.
    fn required_members(&mut self, instruction: &mut Instruction) -> Result<Members> {
        let members = self.members(instruction)?;
        members
            .0
            .map(|_| members)
            .ok_or_else(|| Error::invalid(format!("`{}` needs `.sync`", instruction.opcode)))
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
        let mode = instruction
            .require(&[Word::All, Word::Any, Word::Uni, Word::Ballot])
            .map_err(Error::tolerated)?;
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
        let members = self.required_members(instruction)?;
        let [destination, value] = instruction.operands()?;
        let value = self.read(value, ty)?;
        let words = self.split(value, Type::I32);
        if mode == Word::Any {
            let peers = words.iter().fold(self.i32(u32::MAX), |so_far, &word| {
                let peers = members.perform(self, Collective::Match, &[word]);
                self.and(peers, so_far)
            });
            return self.write(destination, peers);
        }
        let present = members.present(self);
        let leader = self.highest_bit(present);
        let leaders: Vec<_> = words.iter().map(|&word| members.shuffle(self, word, leader)).collect();
        let leaders = self.concat(&leaders);
        let differs = self.not_equal(leaders, value);
        let dissenters = members.ballot(self, differs);
        let all_agree = self.equal(dissenters, 0);
        let mask = self.select(all_agree, present, 0);
        self.write_pair(destination, mask, all_agree)
    }

    pub fn redux(&mut self, instruction: &mut Instruction) -> Result {
        let operation =
            instruction.require(&[Word::Add, Word::Min, Word::Max, Word::And, Word::Or, Word::Xor])?;
        let is_bitwise = matches!(operation, Word::And | Word::Or | Word::Xor);
        let ty = instruction.ty(if is_bitwise { &[B32] } else { &[U32, S32] })?;
        let combine = match (operation, is_signed(ty)) {
            (Word::Add, _) => Binary::Add,
            (Word::Min, true) => Binary::SMin,
            (Word::Min, false) => Binary::UMin,
            (Word::Max, true) => Binary::SMax,
            (Word::Max, false) => Binary::UMax,
            (Word::And, _) => Binary::And,
            (Word::Or, _) => Binary::Or,
            _ => Binary::Xor,
        };
        let members = self.required_members(instruction)?;
        self.compute_from(instruction, [ty], |this, [value]| {
            members.perform(this, Collective::Reduce(combine), &[value])
        })
    }
}
