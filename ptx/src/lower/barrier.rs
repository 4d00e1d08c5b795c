//! `bar` and `barrier`.

use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Collective, Op, Type, Value};
use crate::syntax::ast::ScalarType::{B32, Pred, U32};
use crate::syntax::ast::Word;

impl Lowering<'_> {
    pub fn barrier(&mut self, instruction: &mut Instruction) -> Result {
        if instruction.flag(Word::Warp) {
            instruction.require(&[Word::Sync])?;
            let [members] = instruction.operands()?;
            let members = self.read(members, B32)?;
            self.emit(Op::Warp(Collective::Sync), &[members], &[]);
            return Ok(());
        }
        if instruction.flag(Word::Cluster) {
            return Err(Error::unsupported("clusters are not supported"));
        }
        instruction.flag(Word::Cta);
        instruction.flag(Word::Aligned);
        let wait = match instruction.require(&[Word::Sync, Word::Arrive, Word::Red])? {
            Word::Red => return self.barrier_reduction(instruction),
            kind => kind == Word::Sync,
        };
        let ([id], threads) = instruction.operands_and_optional()?;
        let id = self.read(id, U32)?;
        let threads = match threads {
            Some(threads) => self.read(threads, U32)?,
            None => self.i32(0),
        };
        self.emit(Op::NamedBarrier { wait }, &[id, threads], &[]);
        Ok(())
    }

    fn barrier_reduction(&mut self, instruction: &mut Instruction) -> Result {
        let operation = instruction.require(&[Word::Popc, Word::And, Word::Or])?;
        instruction.ty(if operation == Word::Popc { &[U32] } else { &[Pred] })?;
        let reduce = |this: &mut Self, [id, threads, holds]: [Value; 3]| {
            let counted = if operation == Word::And { this.not(holds) } else { holds };
            let count = this.emit(Op::BarrierCount, &[id, threads, counted], &[Type::I32])[0];
            match operation {
                Word::And => this.equal(count, 0),
                Word::Or => this.not_equal(count, 0),
                _ => count,
            }
        };
        if instruction.operands.len() == 4 {
            return self.compute_from(instruction, [U32, U32, Pred], reduce);
        }
        let all = self.i32(0);
        self.compute_from(instruction, [U32, Pred], |this, [id, holds]| reduce(this, [id, all, holds]))
    }
}
