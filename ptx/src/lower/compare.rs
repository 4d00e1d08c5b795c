//! Comparison and selection.

use super::operand::{ir_type, is_signed};
use super::{Instruction, Lowering, Result};
use crate::ir::{Binary, Builder, Compare, Value};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::Word;

const TYPES: &[ScalarType] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];

/// One of PTX's comparisons, in terms of the IR's fewer ones.
#[derive(Clone, Copy)]
struct Comparison {
    op: Compare,
    swapped: bool,
    negated: bool,
}

impl Comparison {
    fn take(instruction: &mut Instruction, ty: ScalarType) -> Result<Self> {
        use Compare::*;
        let plain = |op| Self { op, swapped: false, negated: false };
        let swapped = |op| Self { swapped: true, ..plain(op) };
        let not = |comparison| Self { negated: true, ..comparison };
        if ir_type(ty).is_float() {
            return instruction.require_choice(&[
                (Word::Eq, plain(FEqual)),
                (Word::Ne, plain(FNotEqual)),
                (Word::Lt, plain(FLess)),
                (Word::Le, plain(FLessOrEqual)),
                (Word::Gt, swapped(FLess)),
                (Word::Ge, swapped(FLessOrEqual)),
                (Word::Equ, not(plain(FNotEqual))),
                (Word::Neu, not(plain(FEqual))),
                (Word::Ltu, not(swapped(FLessOrEqual))),
                (Word::Leu, not(swapped(FLess))),
                (Word::Gtu, not(plain(FLessOrEqual))),
                (Word::Geu, not(plain(FLess))),
                (Word::Nan, plain(FUnordered)),
                (Word::Num, not(plain(FUnordered))),
            ]);
        }
        let less = if is_signed(ty) { SLess } else { ULess };
        instruction.require_choice(&[
            (Word::Eq, plain(Equal)),
            (Word::Ne, not(plain(Equal))),
            (Word::Lt, plain(less)),
            (Word::Le, not(swapped(less))),
            (Word::Gt, swapped(less)),
            (Word::Ge, not(plain(less))),
            (Word::Lo, plain(ULess)),
            (Word::Ls, not(swapped(ULess))),
            (Word::Hi, swapped(ULess)),
            (Word::Hs, not(plain(ULess))),
        ])
    }

    fn apply(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        let holds =
            if self.swapped { builder.compare(self.op, b, a) } else { builder.compare(self.op, a, b) };
        if self.negated { builder.not(holds) } else { holds }
    }
}

impl Lowering<'_> {
    pub fn setp(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(TYPES)?;
        let comparison = Comparison::take(instruction, ty)?;
        let flushes = ty == F32 && instruction.flag(Word::Ftz);
        let combine =
            instruction.choice(&[(Word::And, Binary::And), (Word::Or, Binary::Or), (Word::Xor, Binary::Xor)]);
        let (destination, a, b, other) = match combine {
            Some(op) => instruction.operands().map(|[d, a, b, c]| (d, a, b, Some((op, c))))?,
            None => instruction.operands().map(|[d, a, b]| (d, a, b, None))?,
        };
        let [a, b] = [self.read(a, ty)?, self.read(b, ty)?]
            .map(|value| if flushes { super::float::flush(self, value) } else { value });
        let holds = comparison.apply(self, a, b);
        let mut results = [holds, self.not(holds)];
        if let Some((op, other)) = other {
            let other = self.read(other, Pred)?;
            results = results.map(|result| self.binary(op, result, other));
        }
        self.write_pair(destination, results[0], results[1])
    }

    pub fn selp(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(TYPES)?;
        self.compute_from(instruction, [ty, ty, Pred], |this, [a, b, condition]| this.select(condition, a, b))
    }
}
