//! Shows that the main loop runs `count / copies` times, provided that a signed counter does not overflow.

use std::iter::successors;

use super::machine::Machine;
use super::shape::{Finder, Unrolled};
use super::terms::{Term, Terms};
use crate::ir::*;

/// How far above a loop its guard may be, in dominators.
const MAX_GUARD_DISTANCE: usize = 8;

/// A count, read as `distance / stride + 1`.
pub struct Count<'a> {
    finder: &'a Finder<'a>,
    unrolled: &'a Unrolled,
    ty: Type,
    whole: Term,
    distance: Term,
    stride: Term,
    /// Computes what is known before the loops.
    machine: Machine<'a>,
}

impl<'a> Count<'a> {
    pub fn new(
        terms: &mut Terms,
        finder: &'a Finder<'a>,
        unrolled: &'a Unrolled,
        mut machine: Machine<'a>,
    ) -> Self {
        let (ty, whole) = (finder.function.ty(unrolled.count), machine.get(terms, unrolled.count));
        let (distance, stride) = match quotient(finder.function, unrolled.count) {
            Some((distance, Stride::Constant(stride))) => {
                (machine.get(terms, distance), terms.number(stride))
            }
            Some((distance, Stride::Computed(stride))) => {
                (machine.get(terms, distance), machine.get(terms, stride))
            }
            None => (terms.plus(ty, whole, -1), terms.number(1)),
        };
        Self { finder, unrolled, ty, whole, distance, stride, machine }
    }

    /// Whether the main loop is skipped just if the count is less than the copies.
    pub fn decides_skip(&mut self, terms: &mut Terms) -> bool {
        let Some((Compare::ULess, [tested, limit])) = self.finder.comparison(self.unrolled.skip) else {
            return false;
        };
        let (tested, limit) = (self.machine.get(terms, tested), self.finder.function.as_constant(limit));
        let is_limit =
            |stride: i64| stride.checked_mul(self.unrolled.copies - 1).map(i64::cast_unsigned) == limit;
        limit.is_some()
            && (tested == terms.plus(self.ty, self.whole, -1) && is_limit(1)
                || tested == self.distance
                    && terms.as_number(self.stride).is_some_and(|it| it > 0 && is_limit(it)))
    }

    /// Whether the main loop ends just if `done`, the copies of the body that `machine` has run, is the count.
    pub fn decides_exit(&mut self, terms: &mut Terms, machine: &mut Machine, done: Term) -> bool {
        let (main, ty) = (&self.unrolled.main, self.ty);
        let Some((op, operands)) = self.finder.comparison(main.latch) else { return false };
        let [a, b] = operands.map(|operand| machine.get(terms, operand));
        let is_unit = terms.as_number(self.stride) == Some(1);
        match op {
            _ if self.finder.function.ty(operands[0]) != ty => false,
            Compare::Equal if main.exit == 0 => {
                let left = terms.combine(ty, &[(1, self.whole), (-1, done)]);
                [1, -1].into_iter().any(|sign| terms.combine(ty, &[(sign, a), (-sign, b)]) == left)
            }
            // An unsigned counter with longer steps may be meant to wrap around past its limit.
            Compare::SLess | Compare::ULess if op == Compare::SLess || is_unit => {
                let (slack, covered) =
                    (slack(terms, ty, [a, b], main.exit == 1), terms.multiply(ty, done, self.stride));
                let distance = terms.combine(ty, &[(1, slack), (1, covered)]);
                distance == self.distance && self.is_guarded(terms, op)
                    || self.is_clamped(terms, op, distance)
            }
            _ => false,
        }
    }

    /// Whether an earlier branch has found that the distance is not negative.
    fn is_guarded(&mut self, terms: &mut Terms, op: Compare) -> bool {
        let Finder { cfg, dominators, .. } = *self.finder;
        let above = successors(Some(self.unrolled.start()), |&block| dominators.parent(block));
        above.take(MAX_GUARD_DISTANCE).any(|block| {
            let &[guard] = cfg.predecessors(block) else { return false };
            let (Some((_, [first, _])), Some((found, operands))) =
                (self.finder.branch(guard), self.finder.comparison(guard))
            else {
                return false;
            };
            let pair = operands.map(|operand| self.machine.get(terms, operand));
            (found, self.finder.function.ty(operands[0])) == (op, self.ty)
                && slack(terms, self.ty, pair, first.target == block) == self.distance
        })
    }

    /// Whether the distance is this one, but raised where it would give a count below one.
    fn is_clamped(&self, terms: &mut Terms, op: Compare, unclamped: Term) -> bool {
        let (max, min) =
            if op == Compare::SLess { (Binary::SMax, Binary::SMin) } else { (Binary::UMax, Binary::UMin) };
        let floors = [terms.number(0), terms.plus(self.ty, self.stride, -1)];
        terms.summands(self.distance).into_iter().any(|(sign, clamp, found, sides)| {
            let mut with = |side| terms.combine(self.ty, &[(1, self.distance), (-sign, clamp), (sign, side)]);
            [(1, Op::Binary(max)), (-1, Op::Binary(min))].contains(&(sign, found))
                && [[sides[0], sides[1]], [sides[1], sides[0]]]
                    .into_iter()
                    .any(|[free, floor]| with(free) == unclamped && floors.contains(&with(floor)))
        })
    }
}

/// What is not negative for as long as `a < b` has this truth.
fn slack(terms: &mut Terms, ty: Type, [a, b]: [Term; 2], truth: bool) -> Term {
    let (greater, lesser) = if truth { (terms.plus(ty, b, -1), a) } else { (a, b) };
    terms.combine(ty, &[(1, greater), (-1, lesser)])
}

enum Stride {
    Constant(i64),
    Computed(Value),
}

/// Matches `distance / stride + 1`.
fn quotient(function: &Function, count: Value) -> Option<(Value, Stride)> {
    // Lowering steers a division around a divisor of zero. A loop with that stride never ends.
    let unless_zero = |value| match function.producer(value) {
        Some((Op::Select, &[is_zero, _, otherwise])) => match function.producer(is_zero) {
            Some((Op::Compare(Compare::Equal), &[tested, zero])) if function.as_constant(zero) == Some(0) => {
                (otherwise, Some(tested))
            }
            _ => (value, None),
        },
        _ => (value, None),
    };
    let [quotient, _] = function.as_sum(count).filter(|&[_, one]| function.as_constant(one) == Some(1))?;
    let (quotient, outer) = unless_zero(quotient);
    let (Op::Binary(op), &[distance, divisor]) = function.producer(quotient)? else { return None };
    let (stride, inner) = unless_zero(divisor);
    let stride = match op {
        _ if [outer, inner].into_iter().flatten().any(|tested| tested != stride) => return None,
        Binary::UShr => Stride::Constant(1 << function.as_constant(stride).filter(|&bits| bits < 31)?),
        Binary::UDiv => Stride::Computed(stride),
        _ => return None,
    };
    Some((distance, stride))
}
