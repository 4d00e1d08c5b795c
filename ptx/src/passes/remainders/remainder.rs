//! Recognises the short loop that runs before an unrolled one, and what it leaves in its counters.

use rustc_hash::FxHashMap;

use crate::analysis::{Cfg, Dominators, Liveness, Loop, postorder};
use crate::ir::*;

const MAX_LENGTH: u64 = 7;

/// A loop that runs `length` times, and is skipped if that is zero.
pub struct Remainder {
    pub length: Value,
    /// Where control goes next, in either case.
    pub join: Block,
    /// The first value and the step of each parameter that steps evenly.
    counters: FxHashMap<Value, [Value; 2]>,
    outcomes: Vec<Outcome>,
}

/// A parameter of the join that follows from the length.
struct Outcome {
    param: Value,
    if_skipped: Value,
    if_run: Value,
    /// The values behind those two that later blocks cannot use, definitions first.
    recipe: Vec<Value>,
}

impl Remainder {
    pub fn recognise(
        kernel: &Function,
        cfg: &Cfg,
        dominators: &Dominators,
        liveness: &Liveness,
        the_loop: &Loop,
    ) -> Option<Self> {
        let (preheader, exiting) = ends(cfg, the_loop)?;
        let args = |from: Block, to| {
            kernel.blocks[from]
                .terminator
                .edges()
                .iter()
                .find(|edge| edge.target == to)
                .map(|edge| &edge.args)
        };
        let &[latch] = &the_loop.latches[..] else { return None };
        let (firsts, nexts) = (args(preheader, the_loop.header)?, args(latch, the_loop.header)?);
        let is_fixed = |value| liveness.home(value).is_none_or(|home| !the_loop.contains(home));
        let counters: FxHashMap<_, _> = (kernel.blocks[the_loop.header].params.iter().zip(firsts).zip(nexts))
            .filter_map(|((&param, &first), &next)| {
                Some((param, [first, step_from(kernel, param, next).filter(|&step| is_fixed(step))?]))
            })
            .collect();

        let (left, [end, _]) = zero_test(kernel, exiting)?;
        let [counter, minus_one] = kernel.as_sum(left)?;
        let &[length, _] = counters.get(&counter).filter(|[_, step]| *step == minus_one)?;
        let counts_down = kernel.as_constant(minus_one) == Some(kernel.ty(counter).mask())
            && !the_loop.contains(end)
            && dominators.dominates(exiting, latch);

        let fork = skip_jump(kernel, cfg, preheader);
        let (tested, [if_zero, _]) = zero_test(kernel, fork)?;
        let is_join = |&block: &Block| {
            matches!(cfg.predecessors(block), &[a, b] if {
                let origins = [a, b].map(|from| skip_jump(kernel, cfg, from));
                origins == [fork, exiting] || origins == [exiting, fork]
            })
        };
        let join = [&[if_zero], cfg.successors(if_zero)].concat().into_iter().find(is_join)?;
        let [skipped, run] = [(fork, if_zero), (exiting, end)]
            .map(|(from, to)| args(if to == join { from } else { to }, join));
        let skips_if_zero = tested == length && if_zero != preheader && if_zero != the_loop.header;
        if !counts_down || !skips_if_zero || kernel.bounds(length).max > MAX_LENGTH {
            return None;
        }

        let is_lost =
            |&value: &Value| liveness.home(value).is_some_and(|home| !dominators.dominates(home, fork));
        let ingredients = |value| match counters.get(&value) {
            Some(ingredients) => Some(&ingredients[..]),
            None => {
                kernel.producer(value).filter(|(op, _)| op.is_pure() && !op.can_trap()).map(|(_, args)| args)
            }
        };
        let outcomes = (kernel.blocks[join].params.iter().zip(skipped?).zip(run?))
            .filter_map(|((&param, &if_skipped), &if_run)| {
                let lost = |value| ingredients(value).unwrap_or_default().iter().copied().filter(is_lost);
                let recipe = postorder([if_skipped, if_run].into_iter().filter(is_lost), lost);
                let is_known = recipe.iter().all(|&value| ingredients(value).is_some());
                is_known.then_some(Outcome { param, if_skipped, if_run, recipe })
            })
            .collect::<Vec<_>>();
        (!outcomes.is_empty()).then_some(Self { length, join, counters, outcomes })
    }

    /// Computes parameters of the join anew, from a value that equals the length.
    pub fn outcomes(&self, builder: &mut Builder, length: Value) -> FxHashMap<Value, Value> {
        let (is_skipped, steps) = (builder.equal(length, 0), builder.sub(length, 1));
        let mut copies = FxHashMap::default();
        let copy_of = |copies: &FxHashMap<Value, Value>, value| *copies.get(&value).unwrap_or(&value);
        for &value in self.outcomes.iter().flat_map(|outcome| &outcome.recipe) {
            let ty = builder.ty(value);
            let copy = if let Some(counter) = self.counters.get(&value) {
                let [first, step] = counter.map(|value| copy_of(&copies, value));
                // A pointer's step is signed, and seven of them may not fit in its type.
                let distance_type = if ty.is_integer() { ty } else { Type::I64 };
                let [steps, step] = [steps, step].map(|factor| builder.resize(factor, distance_type, true));
                let distance = builder.mul(steps, step);
                if ty.is_integer() { builder.add(first, distance) } else { builder.offset(first, distance) }
            } else {
                let (op, args) = builder.function.producer(value).expect("a recipe has no other parameters");
                let args: Values = args.iter().map(|&arg| copy_of(&copies, arg)).collect();
                builder.compute(op, &args, ty)
            };
            copies.insert(value, copy);
        }
        let choose = |&Outcome { param, if_skipped, if_run, .. }| {
            (param, builder.select(is_skipped, copy_of(&copies, if_skipped), copy_of(&copies, if_run)))
        };
        self.outcomes.iter().map(choose).collect()
    }
}

/// The only block that enters a loop, and the only one that leaves it.
pub fn ends(cfg: &Cfg, the_loop: &Loop) -> Option<(Block, Block)> {
    let only = |blocks: Vec<Block>| <[Block; 1]>::try_from(blocks).ok().map(|[block]| block);
    let entering = cfg.predecessors(the_loop.header).iter().copied().filter(|&from| !the_loop.contains(from));
    only(entering.collect()).zip(only(the_loop.exiting(cfg).collect()))
}

/// The block itself, or if it merely lies on an edge, that edge's source.
pub fn skip_jump(kernel: &Function, cfg: &Cfg, block: Block) -> Block {
    match (&kernel.blocks[block].terminator, cfg.predecessors(block)) {
        (Terminator::Jump(_), &[from]) => from,
        _ => block,
    }
}

/// Matches a branch on whether a value is zero. Returns the value, and the targets if it is and if it is not.
fn zero_test(kernel: &Function, block: Block) -> Option<(Value, [Block; 2])> {
    let Terminator::Branch(condition, edges) = &kernel.blocks[block].terminator else { return None };
    let (Op::Compare(Compare::Equal), &[value, zero]) = kernel.producer(*condition)? else { return None };
    (kernel.as_constant(zero) == Some(0)).then(|| (value, edges.each_ref().map(|edge| edge.target)))
}

fn step_from(kernel: &Function, previous: Value, next: Value) -> Option<Value> {
    match kernel.producer(next)? {
        (Op::Binary(Binary::Add) | Op::Offset, &[from, step]) if from == previous => Some(step),
        (Op::Binary(Binary::Add), &[step, from]) if from == previous => Some(step),
        _ => None,
    }
}
