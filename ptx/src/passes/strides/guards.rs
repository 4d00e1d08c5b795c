//! Writes a test such as `first + index < limit` at a kernel's start as `index < room`.
//!
//! Intel's CPU compiler then ends its loop over the work-group there, and needs no masks for the rest of the kernel.

use rustc_hash::{FxHashMap, FxHashSet};

use super::indices::{Indices, is_index};
use crate::abi::IndexBound;
use crate::analysis::{Assumptions, Cfg, Magnitudes, dependents};
use crate::ir::*;

/// The most sums and extensions between an index and its test.
const MAX_DEPTH: u32 = 8;

/// The comparisons to rewrite, each with the position of the operand that counts threads.
pub struct Guards {
    tests: FxHashMap<Inst, usize>,
    per_thread: FxHashSet<Value>,
}

impl Guards {
    pub fn new(kernel: &Function, cfg: &Cfg, magnitudes: &Magnitudes, assumptions: &mut Assumptions) -> Self {
        let per_thread =
            dependents(kernel, cfg, is_index, |inst, found| inst.args.iter().any(|arg| found.contains(arg)));
        let mut guards = Self { tests: FxHashMap::default(), per_thread };
        let before_loops = cfg.order().iter().take_while(|&&block| cfg.latches(block).next().is_none());
        let insts =
            before_loops.flat_map(|&block| &kernel.blocks[block].insts).map(|&id| (id, &kernel.insts[id]));
        for (id, inst) in insts.take_while(|(_, inst)| inst.op.is_pure() || matches!(inst.op, Op::Load(_))) {
            if let Op::Compare(op @ (Compare::SLess | Compare::ULess)) = inst.op
                && let Some(side) = guards.only_per_thread(&inst.args)
                && let Some(index) = guards.index_in(kernel, inst.args[side], MAX_DEPTH)
                && guards.magnitude(kernel, magnitudes, inst.args[side], op == Compare::SLess).is_some_and(
                    |magnitude| {
                        assumptions.include(magnitude.plus(IndexBound::number(kernel.bounds(index).max)))
                    },
                )
            {
                guards.tests.insert(id, side);
            }
        }
        guards
    }

    pub fn rewrite(&self, kernel: &mut Function, indices: &Indices) {
        kernel.rewrite(|builder, inst| {
            let (&side, InstData { op, args, .. }) =
                (self.tests.get(&inst)?, builder.function.insts[inst].clone());
            let index = self.index_in(builder.function, args[side], MAX_DEPTH)?;
            let (first, limit) = (self.first(builder, args[side]), args[1 - side]);
            // `limit < value` is the opposite of `value <= limit`.
            let is_strict = side == 0;
            let gap = builder.sub(limit, first);
            let gap = builder.binary(Binary::UMin, gap, builder.function.bounds(index).max + 1);
            let room = builder.add(gap, u64::from(!is_strict));
            let ordered =
                builder.compute(op, &if is_strict { [first, limit] } else { [limit, first] }, Type::Bool);
            let none = builder.constant(builder.ty(room), 0);
            let room = if is_strict {
                builder.select(ordered, room, none)
            } else {
                builder.select(ordered, none, room)
            };
            // LLVM would otherwise take the test apart again.
            let room = builder.disguise(room);
            let room = builder.resize(room, Type::I64, false);
            let is_within = builder.less(false, indices.visible(index)?, room);
            Some(Values::from_slice(&[if is_strict { is_within } else { builder.not(is_within) }]))
        });
    }

    /// The position of the one argument that differs between threads.
    fn only_per_thread(&self, args: &[Value]) -> Option<usize> {
        let mut positions = (0..args.len()).filter(|&position| self.per_thread.contains(&args[position]));
        positions.next().filter(|_| positions.next().is_none())
    }

    /// The operand to which a value adds something that all threads share, or that it extends.
    fn inner(&self, kernel: &Function, value: Value) -> Option<Value> {
        let (op, args) = kernel.producer(value)?;
        let position = self.only_per_thread(args)?;
        let is_step = match op {
            Op::Binary(Binary::Sub) => position == 0,
            Op::Convert(Conversion::ZeroExtend | Conversion::SignExtend) => true,
            _ => kernel.as_sum(value).is_some(),
        };
        is_step.then_some(args[position])
    }

    fn index_in(&self, kernel: &Function, value: Value, depth: u32) -> Option<Value> {
        match kernel.as_input(value) {
            Some(Input::ThreadIndex { .. }) => Some(value),
            _ => self.index_in(kernel, self.inner(kernel, value)?, depth.checked_sub(1)?),
        }
    }

    /// Of the 32-bit part of a value, if nothing else in it can wrap around.
    fn magnitude(
        &self,
        kernel: &Function,
        magnitudes: &Magnitudes,
        value: Value,
        signed: bool,
    ) -> Option<IndexBound> {
        if kernel.ty(value) == Type::I32 {
            return magnitudes.of(value, signed);
        }
        let signed = match kernel.producer(value)?.0 {
            Op::Convert(conversion) => signed && conversion == Conversion::SignExtend,
            _ => kernel.is_non_negative(value).then_some(true)?,
        };
        self.magnitude(kernel, magnitudes, self.inner(kernel, value)?, signed)
    }

    /// The value as it is where the index is zero.
    fn first(&self, builder: &mut Builder, value: Value) -> Value {
        let (Some(inner), Some((op, args))) =
            (self.inner(builder.function, value), builder.function.producer(value))
        else {
            return builder.i32(0);
        };
        let args = Values::from_slice(args);
        let first = self.first(builder, inner);
        let args: Values = args.into_iter().map(|arg| if arg == inner { first } else { arg }).collect();
        builder.compute(op, &args, builder.ty(value))
    }
}
