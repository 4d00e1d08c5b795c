//! Bounds the magnitude of a 32-bit integer in terms of the launch. Wrapping around never makes a magnitude greater.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Cfg;
use crate::abi::{IndexBound, Options, Quantity};
use crate::ir::*;

/// How far it looks into a value's computation.
const MAX_DEPTH: u32 = 32;
/// A bound that fails if each of the launch's values is only this great would fail for most launches.
const MODEST_VALUE: u64 = 32;

pub struct Magnitudes<'a> {
    function: &'a Function,
    cfg: &'a Cfg,
    /// The block and the position of each parameter that it may look through.
    params: FxHashMap<Value, (Block, usize)>,
    known: RefCell<FxHashMap<(Value, bool), Option<IndexBound>>>,
}

impl<'a> Magnitudes<'a> {
    /// It knows nothing of the parameters of other blocks than these.
    pub fn new(function: &'a Function, cfg: &'a Cfg, blocks: impl IntoIterator<Item = Block>) -> Self {
        let params = blocks.into_iter().filter(|&block| block != Block::ENTRY).flat_map(|block| {
            function.blocks[block]
                .params
                .iter()
                .enumerate()
                .map(move |(index, &param)| (param, (block, index)))
        });
        Self { function, cfg, params: params.collect(), known: RefCell::default() }
    }

    /// For the value read as a signed number, or as an unsigned one.
    pub fn of(&self, value: Value, signed: bool) -> Option<IndexBound> {
        self.within(value, signed, MAX_DEPTH)
    }

    fn within(&self, value: Value, signed: bool, depth: u32) -> Option<IndexBound> {
        let function = self.function;
        if let Some(known) = self.known.borrow().get(&(value, signed)) {
            return known.clone();
        }
        // This is the answer for a value that leads back to itself.
        self.known.borrow_mut().insert((value, signed), None);
        let derived = match function.definition(value) {
            _ if function.ty(value) != Type::I32 => return None,
            Definition::Constant(bits) if signed => {
                Some(IndexBound::number(Type::I32.signed(bits).unsigned_abs()))
            }
            Definition::Input(Input::BlockIndex(axis)) => {
                Some(IndexBound::of(Quantity::GridSize(axis), signed))
            }
            Definition::Input(input) => input.quantity().map(|quantity| IndexBound::of(quantity, signed)),
            Definition::Parameter if depth > 0 => self.of_parameter(value, signed, depth - 1),
            Definition::Result(_) if depth > 0 => self.of_result(value, signed, depth - 1),
            _ => None,
        };
        let fixed = function.is_non_negative(value).then(|| IndexBound::number(function.bounds(value).max));
        let bound = [derived, fixed].into_iter().flatten().min_by_key(|bound| bound.at(|_| MODEST_VALUE));
        self.known.borrow_mut().insert((value, signed), bound.clone());
        bound
    }

    fn of_result(&self, value: Value, signed: bool, depth: u32) -> Option<IndexBound> {
        use Binary::*;
        let (op, args) = self.function.producer(value)?;
        let of = |index: usize| self.within(args[index], signed, depth);
        let unsigned = |index: usize| self.within(args[index], false, depth);
        let constant = || self.function.as_constant(args[1]);
        match op {
            Op::Binary(Add) => Some(of(0)?.plus(of(1)?)),
            Op::Binary(Sub) if signed => Some(of(0)?.plus(of(1)?)),
            Op::Unary(Unary::Not) if signed => Some(of(0)?.plus(IndexBound::number(1))),
            Op::Binary(Mul) => of(0)?.times(of(1)?),
            Op::Binary(Shl) => of(0)?.times(IndexBound::number(1 << constant()?.min(32))),
            Op::Binary(SMax | SMin | UMax | UMin) => Some(of(0)?.or(of(1)?)),
            Op::Select => Some(of(1)?.or(of(2)?)),
            // An unsigned number is no less than its magnitude as a signed one.
            Op::Binary(Or | Xor) => Some(unsigned(0)?.plus(unsigned(1)?)),
            Op::Binary(And) if !self.function.is_non_negative(value) => unsigned(0),
            _ => None,
        }
    }

    fn of_parameter(&self, param: Value, signed: bool, depth: u32) -> Option<IndexBound> {
        let &(block, index) = self.params.get(&param)?;
        let (mut starts, mut ends) = (IndexBound::default(), IndexBound::default());
        for &from in self.cfg.predecessors(block) {
            for edge in
                self.function.blocks[from].terminator.edges().iter().filter(|edge| edge.target == block)
            {
                let arg = edge.args[index];
                match self.function.as_sum(arg) {
                    Some([counter, step] | [step, counter]) if counter == param => {
                        ends =
                            ends.or(self.of_end(arg, step, self.test_before(from, block)?, signed, depth)?)
                    }
                    _ => starts = starts.or(self.within(arg, signed, depth)?),
                }
            }
        }
        Some(starts.plus(ends))
    }

    /// What a counter adds to the magnitude of its start, if the test keeps its `next` value from passing a limit.
    /// With the step, that is 2³¹ or more if the counter wraps around.
    fn of_end(&self, next: Value, step: Value, test: Test, signed: bool, depth: u32) -> Option<IndexBound> {
        let falls = self.function.as_constant(step).is_some() && !self.function.is_non_negative(step);
        let (own, limit) = if falls { (test.high, test.low) } else { (test.low, test.high) };
        (own == next && (!falls || signed && test.is_signed)).then_some(())?;
        Some(self.within(limit, test.is_signed, depth)?.plus(self.within(step, falls, depth)?))
    }

    /// What holds whenever control goes from one block to the other.
    fn test_before(&self, from: Block, to: Block) -> Option<Test> {
        let (from, to) = match (&self.function.blocks[from].terminator, self.cfg.predecessors(from)) {
            (Terminator::Jump(_), &[earlier]) => (earlier, from),
            _ => (from, to),
        };
        let Terminator::Branch(condition, [first, second]) = &self.function.blocks[from].terminator else {
            return None;
        };
        let (Op::Compare(op @ (Compare::SLess | Compare::ULess)), &[a, b]) =
            self.function.producer(*condition)?
        else {
            return None;
        };
        let (low, high) = if first.target == to { (a, b) } else { (b, a) };
        (first.target != second.target).then_some(Test { low, high, is_signed: op == Compare::SLess })
    }
}

/// `low <= high`
struct Test {
    low: Value,
    high: Value,
    is_signed: bool,
}

/// What a pass asks of each launch.
#[derive(Clone)]
pub struct Assumptions {
    are_allowed: bool,
    pub bound: IndexBound,
}

impl Assumptions {
    pub fn new(options: &Options) -> Self {
        Self { are_allowed: options.bounded_indices, bound: IndexBound::default() }
    }

    /// Whether a magnitude can be counted on to stay below 2³¹.
    pub fn include(&mut self, magnitude: IndexBound) -> bool {
        let holds = magnitude.admits(|_| MODEST_VALUE) && (self.are_allowed || magnitude.is_number());
        if holds && !magnitude.is_number() {
            self.bound.raise(magnitude);
        }
        holds
    }
}
