//! Shows that the rolled loop makes the same accesses as the original, in the same order, and leaves the same values.
//!
//! Both run on terms, once for each length of the remainder, with the main loop and without. The main loop is
//! covered by induction: from any state that agrees with the rolled loop's, one round leads to another that does.

use std::iter::successors;

use smallvec::smallvec;

use super::count::Count;
use super::machine::Machine;
use super::ranges::Ranges;
use super::shape::{Cycle, ENTER, Finder, SKIP, Unrolled};
use super::terms::{Arguments, Term, Terms};
use crate::abi::IndexBound;
use crate::analysis::{Assumptions, Magnitudes};
use crate::ir::*;

/// How far above the loops, in dominators, a counter that their indices depend on may be.
const MAX_COUNTER_DISTANCE: usize = 32;

/// `results` are the values that the loops' blocks compute for use after the end. Returns what launches must keep to.
pub fn find(
    finder: &Finder,
    unrolled: &Unrolled,
    results: &[Value],
    assumptions: Assumptions,
) -> Option<IndexBound> {
    let terms = &mut Terms::default();
    // What bounds a counter of the loops themselves need not hold once they are rolled.
    let above = successors(Some(unrolled.start()), |&block| finder.dominators.parent(block));
    let magnitudes = Magnitudes::new(finder.function, finder.cfg, above.take(MAX_COUNTER_DISTANCE));
    // A long computation is cut off where it is first looked at, so all must share the count's.
    let mut origin = Machine::new(terms, finder.function, finder.cfg);
    origin.get(terms, unrolled.count);
    let mut count = Count::new(terms, finder, unrolled, origin.clone());
    count.decides_skip(terms).then_some(())?;
    let rounds = terms.unknown();
    origin.ranges = Some(count.ranges(terms, rounds, Ranges::new(&magnitudes, unrolled.copies, assumptions)));
    let [main, rolled] =
        [&unrolled.main, &unrolled.rolled].map(|cycle| Recurrence::new(terms, finder, cycle));
    let proof = Proof { origin, unrolled, results, rounds, main: main?, rolled: rolled? };

    let with_main = (0..unrolled.copies).map(|length| (length, Some(&count)));
    let mut bound = IndexBound::default();
    for (length, count) in with_main.chain((1..unrolled.copies).map(|length| (length, None))) {
        let machines = proof.case(terms, length, count)?;
        machines
            .into_iter()
            .filter_map(|machine| machine.ranges)
            .for_each(|it| bound.raise(it.assumptions.bound));
    }
    Some(bound)
}

struct Proof<'a> {
    origin: Machine<'a>,
    unrolled: &'a Unrolled,
    results: &'a [Value],
    /// How often the main loop has gone round before the round that stands for all.
    rounds: Term,
    main: Recurrence<'a>,
    rolled: Recurrence<'a>,
}

/// A program that is about to enter a loop's header.
#[derive(Clone)]
struct State<'f> {
    machine: Machine<'f>,
    args: Arguments,
}

impl<'a> Proof<'a> {
    /// The remainder has this length. With a `count`, the main loop runs too, and its test must agree with that.
    /// Returns both programs, if they end alike.
    fn case(&self, terms: &mut Terms, length: i64, count: Option<&Count>) -> Option<[Machine<'a>; 2]> {
        let Unrolled { skip, zero_test, ref main, ref rolled, end, .. } = *self.unrolled;
        let (mut old, start) = (self.origin.clone(), self.unrolled.start());
        old.fix(self.unrolled.remainder, terms.number(length));
        old.ranges.as_mut()?.least_count = length + count.map_or(0, |_| self.unrolled.copies);
        let mut machine = old.clone();
        old.forced = smallvec![(skip, if count.is_some() { ENTER } else { SKIP }), (main.latch, main.exit)];
        machine.forced = smallvec![(skip, SKIP), (zero_test, ENTER), (rolled.latch, rolled.exit)];

        let mut new = State { args: machine.run(terms, start, rolled.header)?, machine };
        let before = if self.unrolled.is_remainder_first { length } else { 0 };
        self.rolled.repeat(terms, &mut new, before)?;
        let mut from = start;
        if let Some(count) = count {
            let mut state = State { args: old.run(terms, start, main.header)?, machine: old };
            let earlier = self.any_round(terms, &mut state, &mut new)?;
            let done = terms.plus(Type::I64, earlier, self.unrolled.copies + length);
            (old, from) = (state.machine, main.latch);
            count.decides_exit(terms, &mut old, done).then_some(())?;
        }
        self.rolled.repeat(terms, &mut new, length - before)?;

        let ends = [(&mut old, from), (&mut new.machine, rolled.latch)].map(|(machine, from)| {
            Some((machine.run(terms, from, end)?, machine.get_all(terms, self.results), machine.history))
        });
        (ends[0].as_ref()? == ends[1].as_ref()?).then_some([old, new.machine])
    }

    /// Takes both programs through some round of the main loop. Returns the copies in the rounds before it.
    fn any_round(&self, terms: &mut Terms, old: &mut State<'a>, new: &mut State<'a>) -> Option<Term> {
        let round = |terms: &mut Terms, old: &mut State<'a>, new: &mut State<'a>| {
            self.main.repeat(terms, old, 1)?;
            self.rolled.repeat(terms, new, self.unrolled.copies)?;
            (old.machine.history == new.machine.history).then_some(())
        };
        // The parameters that agree before and after the first round are those that we expect always to agree.
        let (mut old_next, mut new_next) = (old.clone(), new.clone());
        round(terms, &mut old_next, &mut new_next)?;
        let partner = |own: usize| {
            let agrees = |&other: &usize| {
                (old.args[own], old_next.args[own]) == (new.args[other], new_next.args[other])
            };
            Some((own, (0..new.args.len()).find(agrees)?))
        };
        let pairs: Vec<_> =
            (0..old.args.len()).filter(|&own| self.main.steps[own].is_none()).filter_map(partner).collect();

        let (rounds, history) = (self.rounds, terms.unknown());
        let copies = terms.combine(Type::I64, &[(self.unrolled.copies, rounds)]);
        self.main.advance(terms, old, rounds, history);
        self.rolled.advance(terms, new, copies, history);
        pairs.iter().for_each(|&(own, other)| old.args[own] = new.args[other]);
        round(terms, old, new)?;
        pairs.iter().all(|&(own, other)| old.args[own] == new.args[other]).then_some(copies)
    }
}

/// A loop, and the step of each of its parameters that has a fixed one.
struct Recurrence<'a> {
    cycle: &'a Cycle,
    types: Vec<Type>,
    steps: Vec<Option<Term>>,
}

impl<'a> Recurrence<'a> {
    fn new(terms: &mut Terms, finder: &Finder, cycle: &'a Cycle) -> Option<Self> {
        let function = finder.function;
        let types: Vec<_> =
            function.blocks[cycle.header].params.iter().map(|&param| function.ty(param)).collect();
        let before: Arguments = types.iter().map(|_| terms.unknown()).collect();
        let mut state = State { machine: Machine::new(terms, function, finder.cfg), args: before.clone() };
        state.machine.history = terms.unknown();
        state.machine.forced.extend(cycle.is_peeled.then_some((cycle.header, ENTER)));
        let mut recurrence = Self { cycle, types, steps: Vec::new() };
        recurrence.repeat(terms, &mut state, 1)?;
        for ((&ty, before), after) in recurrence.types.iter().zip(before).zip(state.args) {
            let step = terms.combine(ty, &[(1, after), (-1, before)]);
            recurrence.steps.push(Some(step).filter(|&step| ty.is_integer() && !terms.has_unknown(step)));
        }
        Some(recurrence)
    }

    fn repeat(&self, terms: &mut Terms, State { machine, args }: &mut State, times: i64) -> Option<()> {
        let Cycle { header, latch, ref next, .. } = *self.cycle;
        for _ in 0..times {
            machine.enter(terms, header, args)?;
            if header != latch {
                let merged = machine.run(terms, header, latch)?;
                machine.enter(terms, latch, &merged)?;
            }
            for ((arg, &ty), &(value, step)) in args.iter_mut().zip(&self.types).zip(next) {
                let value = machine.get(terms, value);
                *arg = if step == 0 { value } else { terms.plus(ty, value, step) };
            }
        }
        Some(())
    }

    /// Passes over some iterations, and forgets all that does not follow from their number.
    fn advance(&self, terms: &mut Terms, state: &mut State, iterations: Term, history: Term) {
        state.machine.history = history;
        for ((arg, &ty), step) in state.args.iter_mut().zip(&self.types).zip(&self.steps) {
            *arg = match *step {
                Some(step) => {
                    let distance = terms.multiply(ty, iterations, step);
                    terms.combine(ty, &[(1, *arg), (1, distance)])
                }
                None => terms.unknown(),
            };
        }
    }
}
