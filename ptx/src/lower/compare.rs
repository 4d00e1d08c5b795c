//! Comparison and selection.

use super::float::{Format, read_lanes};
use super::operand::ir_type;
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::ir::{Binary, Builder, Compare, Type, Value, Values};
use crate::syntax::ast::ScalarType::{self, *};
use crate::syntax::ast::{Operand, Spanned, TypeClass, Word};

const SELECTABLE: &[ScalarType] = &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F32, F64];
const COMPARABLE: &[ScalarType] =
    &[B16, B32, B64, U16, U32, U64, S16, S32, S64, F16, F16x2, Bf16, Bf16x2, F32, F64];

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
        if ty.class() == TypeClass::Float {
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
        let (less, count) = match ty.class() {
            TypeClass::Bits => (ULess, 2),
            TypeClass::Signed => (SLess, 6),
            _ => (ULess, 10),
        };
        let meanings = [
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
        ];
        instruction.require_choice(&meanings[..count])
    }

    fn apply(self, builder: &mut Builder, a: Value, b: Value) -> Value {
        let holds =
            if self.swapped { builder.compare(self.op, b, a) } else { builder.compare(self.op, a, b) };
        if self.negated { builder.not(holds) } else { holds }
    }
}

/// What `set` and `setp` have in common.
struct Test<'a> {
    destination: &'a Spanned<Operand>,
    /// Whether the comparison holds, for each number that the operands have.
    outcomes: Values,
    /// The Boolean operation and its other operand.
    combination: Option<(Binary, Value)>,
}

impl Test<'_> {
    fn combine(&self, builder: &mut Builder, outcome: Value) -> Value {
        self.combination.map_or(outcome, |(op, other)| builder.binary(op, outcome, other))
    }
}

impl Lowering<'_> {
    fn test<'a>(
        &mut self,
        instruction: &mut Instruction<'a>,
        ty: ScalarType,
        has_ftz: bool,
    ) -> Result<Test<'a>> {
        let comparison = Comparison::take(instruction, ty)?;
        let format = Format::of(ty);
        let flushes = has_ftz && format.is_some_and(Format::has_ftz) && instruction.flag(Word::Ftz);
        let op =
            instruction.choice(&[(Word::And, Binary::And), (Word::Or, Binary::Or), (Word::Xor, Binary::Xor)]);
        let (destination, a, b, combination) = match op {
            Some(op) => {
                let [d, a, b, c] = instruction.operands()?;
                (d, a, b, Some((op, self.read(c, Pred)?)))
            }
            None => instruction.operands().map(|[d, a, b]| (d, a, b, None))?,
        };
        let [a, b] = [self.read(a, ty)?, self.read(b, ty)?].map(|operand| match format {
            Some(format) => read_lanes(self, operand, format, flushes),
            None => Values::from_slice(&[operand]),
        });
        let outcomes = a.into_iter().zip(b).map(|(a, b)| comparison.apply(self, a, b)).collect();
        Ok(Test { destination, outcomes, combination })
    }

    pub fn setp(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(COMPARABLE)?;
        let test = self.test(instruction, ty, true)?;
        if matches!(ty, F16 | Bf16)
            && matches!(&test.destination.node, Operand::Pair(pair) if pair[1].node != Operand::Sink)
        {
            return Err(
                Error::invalid(format!("`setp{ty}` sets only one predicate")).at(test.destination.span)
            );
        }
        let first = test.outcomes[0];
        let second = test.outcomes.get(1).copied().unwrap_or_else(|| self.not(first));
        let [first, second] = [first, second].map(|outcome| test.combine(self, outcome));
        self.write_pair(test.destination, first, second)
    }

    /// `set`.
    pub fn set_number(&mut self, instruction: &mut Instruction) -> Result {
        let to = instruction.ty(&[U16, S16, U32, S32, F16, F16x2, Bf16, Bf16x2, F32])?;
        let from = instruction.ty(&match to {
            U16 | S16 => vec![F16, Bf16],
            U32 | S32 => COMPARABLE.to_vec(),
            F16x2 | Bf16x2 => vec![to],
            F16 | Bf16 => [SELECTABLE, &[F16, to]].concat(),
            _ => SELECTABLE.to_vec(),
        })?;
        let test = self.test(instruction, from, to != Bf16)?;
        let truth = match Format::of(to) {
            Some(format) => {
                let one = self.float(format.ty(), 1.0);
                format.encode(self, one)
            }
            None => self.constant(if test.outcomes.len() == 2 { Type::I16 } else { ir_type(to) }, u64::MAX),
        };
        let lanes = test.outcomes.iter().map(|&outcome| {
            let holds = test.combine(self, outcome);
            self.select(holds, truth, 0)
        });
        let lanes: Values = lanes.collect();
        let result = self.concat(&lanes);
        self.write(test.destination, result)
    }

    pub fn selp(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(SELECTABLE)?;
        self.compute_from(instruction, [ty, ty, Pred], |this, [a, b, condition]| this.select(condition, a, b))
    }

    pub fn slct(&mut self, instruction: &mut Instruction) -> Result {
        let (ty, selector) = (instruction.ty(SELECTABLE)?, instruction.ty(&[S32, F32])?);
        let flushes = selector == F32 && instruction.flag(Word::Ftz);
        self.compute_from(instruction, [ty, ty, selector], |this, [a, b, c]| {
            if selector == S32 {
                let is_negative = this.less(true, c, 0);
                return this.select(is_negative, b, a);
            }
            let (zero, c) = (this.float(Type::F32, 0.0), this.flush_if(flushes, c));
            let is_not_negative = this.compare(Compare::FLessOrEqual, zero, c);
            this.select(is_not_negative, a, b)
        })
    }
}
