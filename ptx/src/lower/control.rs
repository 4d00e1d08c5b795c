//! Branches and exits.

use super::operand::immediate;
use super::scope::Binding;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::Fault;
use crate::ir::Terminator;
use crate::syntax::ast::{Opcode, Operand, ScalarType, Spanned, Word};

pub fn name_of(operand: &Spanned<Operand>) -> Result<&str> {
    match &operand.node {
        Operand::Name(name) => Ok(name),
        _ => Err(Error::invalid("expected a name").at(operand.span)),
    }
}

impl Lowering<'_> {
    pub fn bra(&mut self, instruction: &mut Instruction) -> Result {
        instruction.flag(Word::Uni);
        let [label] = instruction.operands()?;
        let target = self.label(name_of(label)?).map_err(|error| error.at(label.span))?;
        self.leave(Terminator::Jump(target.into()));
        Ok(())
    }

    pub fn brx(&mut self, instruction: &mut Instruction) -> Result {
        instruction.require(&[Word::Idx])?;
        instruction.flag(Word::Uni);
        let [index, table] = instruction.operands()?;
        let index = self.read(index, ScalarType::U32)?;
        let Binding::BranchTargets(labels) = self.lookup(name_of(table)?)? else {
            return Err(Error::invalid("expected the label of a `.branchtargets` list").at(table.span));
        };
        for (position, label) in (0..).zip(labels) {
            let target = self.label(label).map_err(|error| error.at(label.span))?;
            let is_chosen = self.equal(index, position);
            self.jump_if(is_chosen, target);
        }
        self.stop(Fault::InvalidTarget);
        Ok(())
    }

    pub fn ret_or_exit(&mut self, instruction: &mut Instruction) -> Result {
        instruction.operands::<0>()?;
        if instruction.opcode == Opcode::Exit {
            self.leave(Terminator::Exit);
            return Ok(());
        }
        instruction.flag(Word::Uni);
        self.return_to_caller()
    }

    pub fn stop(&mut self, fault: Fault) {
        let code = self.i32(fault as u32);
        self.fault(code);
    }

    /// `nanosleep` may sleep for no time at all, and `pmevent` signals a profiler that is not there.
    pub fn timing_hint(&mut self, instruction: &mut Instruction) -> Result {
        let [argument] = instruction.operands()?;
        if instruction.opcode == Opcode::Nanosleep {
            return self.read(argument, instruction.ty(&[ScalarType::U32])?).map(drop);
        }
        immediate(argument, if instruction.flag(Word::Mask) { 0xffff } else { 15 }).map(drop)
    }
}
