//! Hands each opcode to its family.

use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::Fault;
use crate::syntax::ast::{Opcode, TypeClass};

impl Lowering<'_> {
    pub fn instruction(&mut self, instruction: &mut Instruction) -> Result {
        use Opcode::*;
        let is_float = instruction.peek_type().is_some_and(|ty| ty.class() == TypeClass::Float);
        match instruction.opcode {
            Add | Sub | Mul | Mad | Div | Abs | Neg | Min | Max if is_float => {
                self.float_arithmetic(instruction)
            }
            Fma | Rcp | Sqrt | Rsqrt | Sin | Cos | Lg2 | Ex2 | Tanh | Copysign => {
                self.float_arithmetic(instruction)
            }

            Add | Sub | Addc | Subc => self.add_or_subtract(instruction),
            Mul | Mad | Madc => self.multiply(instruction),
            Mul24 | Mad24 => self.multiply_24(instruction),
            Div | Rem => self.divide(instruction),
            Abs | Neg => self.absolute_or_negate(instruction),
            Min | Max => self.minimum_or_maximum(instruction),
            Sad => self.sad(instruction),

            And | Or | Xor | Not | Cnot => self.logic(instruction),
            Shl | Shr => self.shift(instruction),
            Shf => self.funnel_shift(instruction),
            Popc | Clz => self.count_bits(instruction),
            Bfind => self.bfind(instruction),
            Brev => self.brev(instruction),
            Bfe => self.bfe(instruction),
            Bfi => self.bfi(instruction),
            Lop3 => self.lop3(instruction),
            Prmt => self.prmt(instruction),

            Setp => self.setp(instruction),
            Selp => self.selp(instruction),

            Mov => self.mov(instruction),
            Cvt => self.cvt(instruction),
            Cvta => self.cvta(instruction),
            Isspacep => self.isspacep(instruction),
            Ld | Ldu => self.ld(instruction),
            St => self.st(instruction),
            Prefetch | Prefetchu | Applypriority | Discard => self.cache_hint(instruction),
            Createpolicy => self.createpolicy(instruction),
            Atom | Red => self.atom_or_red(instruction),
            Membar | Fence => self.fence(instruction),

            Bar | Barrier => self.barrier(instruction),
            Shfl => self.shfl(instruction),
            Vote => self.vote(instruction),
            Activemask => self.activemask(instruction),
            Match => self.match_lanes(instruction),
            Redux => self.redux(instruction),

            Bra => self.bra(instruction),
            Brx => self.brx(instruction),
            Call => self.call(instruction),
            Ret | Exit => self.ret_or_exit(instruction),
            Trap | Brkpt => instruction.operands::<0>().map(|_| self.stop(Fault::Trap)),
            Nanosleep | Pmevent => self.timing_hint(instruction),

            opcode => Err(Error::unsupported(format!("the instruction `{opcode}` is not supported"))),
        }
    }
}
