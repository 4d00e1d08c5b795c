//! Shows that the main loop runs `count / copies` times.

use std::iter::successors;

use super::machine::Machine;
use super::ranges::{Progress, Ranges};
use super::shape::{Finder, Unrolled};
use super::terms::{Term, Terms};
use crate::ir::*;

/// How far above a loop its guard may be, in dominators, and how deep within a condition.
const MAX_GUARD_DISTANCE: usize = 8;
const MAX_GUARD_DEPTH: u32 = 3;

/// A count, read as `distance / stride + 1`.
pub struct Count<'a> {
    finder: &'a Finder<'a>,
    unrolled: &'a Unrolled,
    ty: Type,
    whole: Term,
    distance: Term,
    stride: Term,
    /// The distance without its clamp, if it has one.
    reach: Term,
    clamp: Option<Clamp>,
    /// An earlier test which has found that the distance is not negative.
    guard: Option<Order>,
    /// Computes what is known before the loops.
    machine: Machine<'a>,
}

/// A `max` or `min` that raises a distance which would give a count below one.
#[derive(Clone, Copy)]
struct Clamp {
    op: Compare,
    /// The argument that it takes unless it raises the distance, and the other.
    sides: [Term; 2],
}

/// `low < high`, or `low <= high`.
#[derive(Clone, Copy, PartialEq)]
struct Order {
    op: Compare,
    low: Term,
    high: Term,
    is_strict: bool,
}

impl Order {
    /// That `a < b` has this truth.
    fn new(op: Compare, [a, b]: [Term; 2], truth: bool) -> Self {
        let (low, high) = if truth { (a, b) } else { (b, a) };
        Self { op, low, high, is_strict: truth }
    }

    /// What is not negative for as long as it holds.
    fn slack(self, terms: &mut Terms) -> Term {
        let difference = terms.combine(Type::I64, &[(1, self.high), (-1, self.low)]);
        terms.plus(Type::I64, difference, -i64::from(self.is_strict))
    }

    fn fits(self, terms: &mut Terms, ranges: &mut Ranges) -> bool {
        self.op == Compare::SLess && ranges.fits(terms, self.low) && ranges.fits(terms, self.high)
    }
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
        let (reach, clamp) = find_clamp(terms, distance, stride).unzip();
        let reach = reach.unwrap_or(distance);
        let mut count =
            Self { finder, unrolled, ty, whole, distance, stride, reach, clamp, guard: None, machine };
        let guard = count.find_guard(terms);
        // nvcc writes `max(high, low + 1)` even where it has found that `low < high`.
        if let (Some(Clamp { op, sides }), Some(guard @ Order { is_strict: true, low, high, .. })) =
            (clamp, guard)
            && (op, sides) == (guard.op, [high, terms.plus(ty, low, 1)])
        {
            count.clamp = None;
        }
        count.guard = guard.filter(|_| count.clamp.is_none());
        count
    }

    /// What it says about other integers, once the main loop has run for `rounds`.
    pub fn ranges(&self, terms: &mut Terms, rounds: Term, unknown: Ranges<'a>) -> Ranges<'a> {
        let mut ranges = unknown.clone();
        let is_whole_number = match (self.guard, self.clamp) {
            (Some(guard), _) => guard.fits(terms, &mut ranges),
            (_, Some(Clamp { op: Compare::SLess, sides: [a, b] })) => {
                [a, b, self.reach].into_iter().all(|term| ranges.fits(terms, term))
            }
            _ => false,
        };
        if self.ty != Type::I32 || !is_whole_number || !ranges.fits(terms, self.stride) {
            return unknown;
        }
        let guard = self.guard.filter(|_| terms.as_number(self.stride) == Some(1));
        let span = guard.map(|guard| (guard.low, i64::from(guard.is_strict) - 1));
        // The main loop does not run if the clamp has raised the distance.
        ranges.progress = Some(Progress { rounds, distance: self.reach, stride: self.stride, span });
        ranges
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
    pub fn decides_exit(&self, terms: &mut Terms, machine: &mut Machine, done: Term) -> bool {
        let (main, ty) = (&self.unrolled.main, self.ty);
        let Some((op, operands)) = self.finder.comparison(main.latch) else { return false };
        let [a, b] = operands.map(|operand| machine.get(terms, operand));
        match op {
            _ if self.finder.function.ty(operands[0]) != ty => false,
            Compare::Equal if main.exit == 0 => {
                let left = terms.combine(ty, &[(1, self.whole), (-1, done)]);
                [1, -1].into_iter().any(|sign| terms.combine(ty, &[(sign, a), (-sign, b)]) == left)
            }
            Compare::SLess | Compare::ULess => {
                let goes_on = Order::new(op, [a, b], main.exit == 1);
                self.repeats_guard(terms, goes_on, done)
                    || machine
                        .ranges
                        .as_mut()
                        .is_some_and(|ranges| self.tests_rest(terms, ranges, goes_on, done))
            }
            _ => false,
        }
    }

    /// A counter that steps by one towards a limit which it is below cannot wrap around, whatever its type.
    fn repeats_guard(&self, terms: &mut Terms, test: Order, done: Term) -> bool {
        let first = Order { low: terms.combine(self.ty, &[(1, test.low), (-1, done)]), ..test };
        test.is_strict && terms.as_number(self.stride) == Some(1) && self.guard == Some(first)
    }

    /// Whether the test holds for as long as some of the distance is left.
    fn tests_rest(&self, terms: &mut Terms, ranges: &mut Ranges, test: Order, done: Term) -> bool {
        let (slack, covered) = (test.slack(terms), terms.multiply(Type::I64, done, self.stride));
        ranges.progress.is_some()
            && terms.combine(Type::I64, &[(1, slack), (1, covered)]) == self.reach
            && test.fits(terms, ranges)
    }

    fn find_guard(&mut self, terms: &mut Terms) -> Option<Order> {
        let Finder { cfg, dominators, .. } = *self.finder;
        let above = successors(Some(self.unrolled.start()), |&block| dominators.parent(block));
        above.take(MAX_GUARD_DISTANCE).find_map(|block| {
            let &[test] = cfg.predecessors(block) else { return None };
            let (condition, [first, _]) =
                self.finder.branch(test).filter(|(_, [a, b])| a.target != b.target)?;
            self.guard_within(terms, condition, first.target == block, MAX_GUARD_DEPTH)
        })
    }

    /// Looks among the comparisons that follow from the truth of a condition.
    fn guard_within(
        &mut self,
        terms: &mut Terms,
        condition: Value,
        truth: bool,
        depth: u32,
    ) -> Option<Order> {
        let function = self.finder.function;
        match (function.producer(condition)?, truth) {
            ((Op::Compare(op @ (Compare::SLess | Compare::ULess)), &[a, b]), _)
                if function.ty(a) == self.ty =>
            {
                let order = Order::new(op, [a, b].map(|operand| self.machine.get(terms, operand)), truth);
                (order.slack(terms) == self.reach).then_some(order)
            }
            ((Op::Binary(Binary::And), parts), true) | ((Op::Binary(Binary::Or), parts), false)
                if depth > 0 =>
            {
                parts.iter().find_map(|&part| self.guard_within(terms, part, truth, depth - 1))
            }
            _ => None,
        }
    }
}

/// Also returns the distance as it is without the clamp.
fn find_clamp(terms: &mut Terms, distance: Term, stride: Term) -> Option<(Term, Clamp)> {
    let floors = [terms.number(0), terms.plus(Type::I64, stride, -1)];
    terms.summands(distance).into_iter().find_map(|(sign, clamp, found, sides)| {
        let op = match (sign, found) {
            (1, Op::Binary(Binary::SMax)) | (-1, Op::Binary(Binary::SMin)) => Compare::SLess,
            (1, Op::Binary(Binary::UMax)) | (-1, Op::Binary(Binary::UMin)) => Compare::ULess,
            _ => return None,
        };
        let mut with = |side| terms.combine(Type::I64, &[(1, distance), (-sign, clamp), (sign, side)]);
        let orders = [[sides[0], sides[1]], [sides[1], sides[0]]];
        let sides = orders.into_iter().find(|&[_, floor]| floors.contains(&with(floor)))?;
        Some((with(sides[0]), Clamp { op, sides }))
    })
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
