//! Runs blocks on [terms](super::terms). At a branch that it cannot decide, it runs both sides and merges them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::ranges::Ranges;
use super::terms::{Arguments, Term, Terms};
use crate::analysis::Cfg;
use crate::ir::*;

/// The most blocks that one run visits.
const MAX_BLOCKS: usize = 256;
/// How far it looks into the computation of a value from before the run.
const MAX_DEPTH: u32 = 16;

#[derive(Clone)]
pub struct Machine<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    values: FxHashMap<Value, Term>,
    fixed: Option<Value>,
    /// Stands for all accesses to memory so far, in order.
    pub history: Term,
    /// Branches that take the edge with this index, whatever their conditions.
    pub forced: SmallVec<[(Block, usize); 3]>,
    pub ranges: Option<Ranges<'f>>,
}

/// Control that is on its way to a block.
struct Arrival {
    /// One if the thread comes this way, and otherwise zero.
    weight: Term,
    history: Term,
    args: Arguments,
}

impl<'f> Machine<'f> {
    pub fn new(terms: &mut Terms, function: &'f Function, cfg: &'f Cfg) -> Self {
        Self {
            function,
            cfg,
            values: FxHashMap::default(),
            fixed: None,
            history: terms.number(0),
            forced: SmallVec::new(),
            ranges: None,
        }
    }

    /// Assumes that a value is this term, however it is computed.
    pub fn fix(&mut self, value: Value, term: Term) {
        self.fixed = Some(value);
        self.values.insert(value, term);
    }

    pub fn get(&mut self, terms: &mut Terms, value: Value) -> Term {
        self.look_up(terms, value, MAX_DEPTH)
    }

    pub fn get_all(&mut self, terms: &mut Terms, values: &[Value]) -> Arguments {
        values.iter().map(|&value| self.get(terms, value)).collect()
    }

    /// Gives a block's parameters their values, and runs its instructions.
    pub fn enter(&mut self, terms: &mut Terms, block: Block, args: &[Term]) -> Option<()> {
        let function = self.function;
        self.values.extend(function.blocks[block].params.iter().copied().zip(args.iter().copied()));
        for inst in function.insts_of(block) {
            if self.fixed.is_some_and(|fixed| inst.results.contains(&fixed)) {
                continue;
            }
            let mut args = self.get_all(terms, &inst.args);
            if inst.op.is_pure() {
                let term = self.compute(terms, inst, args);
                self.values.insert(inst.results[0], term);
                continue;
            }
            if let (Type::I64, Some(ranges)) = (inst.op.access()?.space.address_type(), &mut self.ranges) {
                args[0] = terms.widen_indices(args[0], |terms, index| ranges.fits(terms, index));
            }
            args.extend([self.history, terms.number(inst.results.len() as i64)]);
            self.history = terms.apply(inst.op, [Type::I64, function.ty(inst.data()[0]).as_integer()], args);
            for (index, &result) in inst.results.iter().enumerate() {
                let index = terms.number(index as i64);
                self.values.insert(result, terms.tuple(smallvec![self.history, index]));
            }
        }
        Some(())
    }

    /// Leaves `from`, and runs until control is sure to enter `to`. Returns the arguments that it brings.
    /// It may repeat only loops that start after `from`.
    pub fn run(&mut self, terms: &mut Terms, from: Block, to: Block) -> Option<Arguments> {
        let mut pending = BTreeMap::<usize, Vec<Arrival>>::new();
        let (mut block, mut weight) = (from, terms.number(1));
        for _ in 0..MAX_BLOCKS {
            for (edge, weight) in self.ways_on(terms, block, weight) {
                let arrival =
                    Arrival { weight, history: self.history, args: self.get_all(terms, &edge.args) };
                pending.entry(self.cfg.position(edge.target)).or_default().push(arrival);
            }
            let (position, arrivals) = pending.pop_first().filter(|&(at, _)| at > self.cfg.position(from))?;
            let arrival = merge(terms, &arrivals);
            (block, weight, self.history) = (self.cfg.order()[position], arrival.weight, arrival.history);
            if block == to {
                return (terms.as_number(weight) == Some(1)).then_some(arrival.args);
            }
            self.enter(terms, block, &arrival.args)?;
        }
        None
    }

    fn ways_on(&mut self, terms: &mut Terms, block: Block, weight: Term) -> SmallVec<[(&'f Edge, Term); 2]> {
        let terminator = &self.function.blocks[block].terminator;
        let Terminator::Branch(condition, edges) = terminator else {
            return terminator.edges().iter().map(|edge| (edge, weight)).collect();
        };
        let condition = self.get(terms, *condition);
        let forced = self.forced.iter().find(|&&(at, _)| at == block).map(|&(_, index)| index);
        if let Some(index) = forced.or(terms.as_number(condition).map(|truth| usize::from(truth == 0))) {
            return smallvec![(&edges[index], weight)];
        }
        let taken = terms.multiply(Type::I64, weight, condition);
        smallvec![(&edges[0], taken), (&edges[1], terms.combine(Type::I64, &[(1, weight), (-1, taken)]))]
    }

    fn look_up(&mut self, terms: &mut Terms, value: Value, depth: u32) -> Term {
        if let Some(&term) = self.values.get(&value) {
            return term;
        }
        let function = self.function;
        let term = match function.definition(value) {
            Definition::Constant(bits) => terms.number(function.ty(value).signed(bits)),
            Definition::Result(inst) if depth > 0 && function.insts[inst].op.is_pure() => {
                let inst = &function.insts[inst];
                let args = inst.args.iter().map(|&arg| self.look_up(terms, arg, depth - 1)).collect();
                self.compute(terms, inst, args)
            }
            _ => terms.given(value),
        };
        self.values.insert(value, term);
        term
    }

    fn compute(&self, terms: &mut Terms, inst: &InstData, args: Arguments) -> Term {
        use Binary::*;
        let (function, result) = (self.function, inst.results[0]);
        let (from, ty) = (function.ty(inst.args[0]), function.ty(result));
        let (a, b) = (args[0], args[args.len() - 1]);
        let is_small = |number: i64| number >= 0 && number.checked_ilog2() < Some(terms.trailing_zeros(a));
        match (inst.op, terms.as_number(a), terms.as_number(b)) {
            (Op::Convert(Conversion::Bitcast) | Op::Unary(Unary::AssumeGlobal), ..) => a,
            (Op::Unary(Unary::Flush), ..) if terms.operation(a).is_some_and(Op::is_never_subnormal) => a,
            _ if ty.is_integer() && function.as_sum(result).is_some() => terms.combine(ty, &[(1, a), (1, b)]),
            (Op::Binary(Or), _, Some(b)) if is_small(b) => terms.plus(ty, a, b),
            (Op::Binary(Sub), ..) => terms.combine(ty, &[(1, a), (-1, b)]),
            (Op::Binary(Mul), ..) => terms.multiply(ty, a, b),
            (Op::Binary(Shl), _, Some(bits @ 0..64)) => terms.combine(ty, &[(1 << bits, a)]),
            (Op::Unary(Unary::Not), ..) if ty.is_integer() => {
                let negated = terms.combine(ty, &[(-1, a)]);
                terms.plus(ty, negated, -1)
            }
            (Op::Compare(Compare::Equal), Some(a), Some(b)) => terms.number(-i64::from(a == b)),
            (Op::Convert(Conversion::SignExtend), Some(_), _) => a,
            (Op::Convert(Conversion::ZeroExtend), Some(0..), _) => a,
            (Op::Convert(Conversion::ZeroExtend), ..) if function.is_non_negative(inst.args[0]) => {
                terms.apply(Op::Convert(Conversion::SignExtend), [from, ty], args)
            }
            (op, ..) => {
                let term = terms.apply(op, [from, ty], args);
                terms.note_source(term, result)
            }
        }
    }
}

fn merge(terms: &mut Terms, arrivals: &[Arrival]) -> Arrival {
    let mut choose = |of: &dyn Fn(&Arrival) -> Term| match arrivals {
        [first, rest @ ..] if rest.iter().all(|other| of(other) == of(first)) => of(first),
        _ => {
            let mut choices: Vec<_> = arrivals.iter().map(|arrival| [arrival.weight, of(arrival)]).collect();
            choices.sort();
            terms.tuple(choices.concat().into())
        }
    };
    let history = choose(&|arrival| arrival.history);
    let args = (0..arrivals[0].args.len()).map(|index| choose(&|arrival| arrival.args[index])).collect();
    let weights: Vec<_> = arrivals.iter().map(|arrival| (1, arrival.weight)).collect();
    Arrival { weight: terms.combine(Type::I64, &weights), history, args }
}
