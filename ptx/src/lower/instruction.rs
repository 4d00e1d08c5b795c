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
            Add | Sub | Mul if is_float => self.float_arithmetic(instruction),
            Mad if is_float => self.fused_multiply_add(instruction),
            Div if is_float => self.float_divide(instruction),
            Abs | Neg if is_float => self.float_absolute_or_negate(instruction),
            Min | Max if is_float => self.float_minimum_or_maximum(instruction),
            Fma => self.fused_multiply_add(instruction),
            Rcp => self.rcp(instruction),
            Sqrt => self.sqrt(instruction),
            Rsqrt => self.rsqrt(instruction),
            Sin | Cos | Lg2 | Ex2 | Tanh => self.transcendental(instruction),
            Copysign => self.copysign(instruction),
            Testp => self.testp(instruction),

            Add | Sub | Addc | Subc => self.add_or_subtract(instruction),
            Mul | Mad | Madc => self.multiply(instruction),
            Mul24 | Mad24 => self.multiply_24(instruction),
            Div | Rem => self.divide(instruction),
            Abs | Neg => self.absolute_or_negate(instruction),
            Min | Max => self.minimum_or_maximum(instruction),
            Sad => self.sad(instruction),
            Dp4a | Dp2a => self.dot_product(instruction),
            Vadd | Vsub | Vabsdiff | Vmin | Vmax | Vshl | Vshr | Vset => self.scalar_video(instruction),
            Vmad => self.vmad(instruction),
            Vadd2 | Vsub2 | Vavrg2 | Vabsdiff2 | Vmin2 | Vmax2 | Vset2 => self.simd_video(instruction, 2),
            Vadd4 | Vsub4 | Vavrg4 | Vabsdiff4 | Vmin4 | Vmax4 | Vset4 => self.simd_video(instruction, 4),

            And | Or | Xor | Not | Cnot => self.logic(instruction),
            Shl | Shr => self.shift(instruction),
            Shf => self.funnel_shift(instruction),
            Popc | Clz => self.count_bits(instruction),
            Bfind => self.bfind(instruction),
            Brev => self.brev(instruction),
            Bfe => self.bfe(instruction),
            Bfi => self.bfi(instruction),
            Fns => self.fns(instruction),
            Szext => self.szext(instruction),
            Bmsk => self.bmsk(instruction),
            Lop3 => self.lop3(instruction),
            Prmt => self.prmt(instruction),

            Set => self.set_number(instruction),
            Setp => self.setp(instruction),
            Selp => self.selp(instruction),
            Slct => self.slct(instruction),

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
            Cp => self.cp_async(instruction),

            Mbarrier => self.mbarrier(instruction),
            Tex | Tld4 => self.tex_or_tld4(instruction),
            Suld => self.suld(instruction),
            Sust => self.sust(instruction),
            Sured => self.sured(instruction),
            Txq | Suq => self.txq_or_suq(instruction),
            Istypep => self.istypep(instruction),

            Bar | Barrier => self.barrier(instruction),
            Shfl => self.shfl(instruction),
            Vote => self.vote(instruction),
            Activemask => self.activemask(instruction),
            Match => self.match_lanes(instruction),
            Redux => self.redux(instruction),

            Wmma => self.wmma(instruction),
            Mma => self.mma(instruction),
            Ldmatrix => self.ldmatrix(instruction),
            Movmatrix => self.movmatrix(instruction),

            Bra => self.bra(instruction),
            Brx => self.brx(instruction),
            Call => self.call(instruction),
            Alloca | Stacksave | Stackrestore => self.stack_manipulation(instruction),
            Ret | Exit => self.ret_or_exit(instruction),
            Trap | Brkpt => instruction.operands::<0>().map(|_| self.stop(Fault::Trap)),
            Nanosleep | Pmevent => self.timing_hint(instruction),

            opcode => Err(Error::internal(format!("`{opcode}` has neither a lowering nor a gap"))),
        }
    }
}
