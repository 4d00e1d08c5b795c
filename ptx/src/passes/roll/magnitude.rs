//! Bounds a signed 32-bit value in terms of the launch. Wrapping around never makes a magnitude greater.

use std::iter::successors;

use super::shape::Finder;
use crate::abi::{IndexBound, Quantity};
use crate::ir::*;
use crate::passes::known_values;

/// How far it looks into a value's computation, and how far above for the loop whose counter it is.
const MAX_DEPTH: u32 = 5;
const MAX_HEADER_DISTANCE: usize = 32;

/// For a value as it is in the code that starts with the block `start`.
pub fn of(finder: &Finder, start: Block, value: Value) -> Option<IndexBound> {
    Magnitudes { finder, start }.of(value, MAX_DEPTH)
}

struct Magnitudes<'a> {
    finder: &'a Finder<'a>,
    start: Block,
}

impl Magnitudes<'_> {
    fn of(&self, value: Value, depth: u32) -> Option<IndexBound> {
        let function = self.finder.function;
        let derived = match function.definition(value) {
            _ if function.ty(value) != Type::I32 => return None,
            Definition::Constant(bits) => Some(IndexBound::number(Type::I32.signed(bits).unsigned_abs())),
            Definition::Input(Input::BlockIndex(axis)) => Some(IndexBound::of(Quantity::GridSize(axis))),
            Definition::Input(input) => known_values::quantity(input).map(IndexBound::of),
            Definition::Parameter if depth > 0 => self.of_counter(value, depth - 1),
            Definition::Result(_) if depth > 0 => self.of_result(value, depth - 1),
            _ => None,
        };
        derived.or_else(|| {
            function.is_non_negative(value).then(|| IndexBound::number(function.bounds(value).max))
        })
    }

    fn of_result(&self, value: Value, depth: u32) -> Option<IndexBound> {
        use Binary::*;
        let function = self.finder.function;
        let (Op::Binary(op), &[a, b]) = function.producer(value)? else { return None };
        match op {
            Add | Sub | SMax | SMin => Some(self.of(a, depth)?.plus(self.of(b, depth)?)),
            Mul => self.of(a, depth)?.times(self.of(b, depth)?),
            Shl => self.of(a, depth)?.times(IndexBound::number(1 << function.as_constant(b)?.min(32))),
            _ => None,
        }
    }

    /// The counter of a loop around the start, which goes on `while (counter += step) < limit`.
    fn of_counter(&self, counter: Value, depth: u32) -> Option<IndexBound> {
        let Finder { function, cfg, dominators } = *self.finder;
        let mut above =
            successors(Some(self.start), |&block| dominators.parent(block)).take(MAX_HEADER_DISTANCE);
        let position = |block| function.blocks[block].params.iter().position(|&param| param == counter);
        let (header, index) = above.find_map(|block| Some((block, position(block)?)))?;
        let cycle = self.finder.cycle(header)?;
        let (op, [next, limit]) = self.finder.comparison(cycle.latch)?;
        let [stepped, step] = function.as_sum(next)?;
        let is_counter = (op, cycle.exit, cycle.next[index].0, stepped) == (Compare::SLess, 1, next, counter);
        let step = function.as_constant(step).filter(|_| is_counter && function.is_non_negative(step))?;

        let edges =
            cfg.predecessors(header).iter().flat_map(|&from| function.blocks[from].terminator.edges());
        let starts = edges.filter(|edge| edge.target == header).map(|edge| edge.args[index]);
        let mut ends = starts.filter(|&start| start != next).chain([limit]);
        ends.try_fold(IndexBound::number(step), |sum, end| Some(sum.plus(self.of(end, depth)?)))
    }
}
