//! Finds the loops in which a thread may wait for another.
//!
//! CUDA promises that every thread of a block makes progress. SPIR-V does not, so a thread that waits in such
//! a loop has to give way.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, Loop};
use crate::ir::{Atomic, Block, Compare, Consistency, Function, InstData, Op, Space, Terminator, Value};

/// Whether the loop can go round until another thread does something, or for ever.
pub fn may_wait(function: &Function, cfg: &Cfg, dominators: &Dominators, the_loop: &Loop) -> bool {
    if the_loop.exiting(cfg).next().is_none() {
        return true;
    }
    let observations = function.insts_in(&the_loop.blocks).filter(|inst| polls(function, cfg, inst));
    let mut dependent: FxHashSet<Value> = observations.flat_map(|inst| inst.results.clone()).collect();
    let decides = |dependent: &FxHashSet<Value>, block: Block| {
        function.blocks[block].terminator.condition().is_some_and(|condition| dependent.contains(&condition))
    };

    let (mut known, mut steered) = (0, false);
    while known != dependent.len() {
        known = dependent.len();
        for &block in &the_loop.blocks {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                // Where a polled value steers control, it also decides which edge's argument arrives.
                let is_choice = block != the_loop.header || the_loop.latches.len() > 1;
                let is_fed = function.edges_to(cfg, block).any(|edge| dependent.contains(&edge.args[index]));
                if is_fed || steered && is_choice {
                    dependent.insert(param);
                }
            }
            for inst in function.insts_of(block) {
                // The thread may have left what it saw in its own memory.
                let rereads = matches!(inst.op, Op::Load(access) if matches!(access.space, Space::Local | Space::Generic));
                if rereads || inst.args.iter().any(|arg| dependent.contains(arg)) {
                    dependent.extend(&inst.results);
                }
            }
        }
        if !steered && the_loop.blocks.iter().any(|&block| decides(&dependent, block)) {
            (known, steered) = (0, true);
        }
    }
    let is_conditional = |block| the_loop.latches.iter().any(|&latch| !dominators.dominates(block, latch));
    the_loop.exiting(cfg).any(|block| decides(&dependent, block) || steered && is_conditional(block))
}

/// Whether an instruction can see a change that another thread is making. An attempt at a lock-free update
/// does not count, for it succeeds as soon as the thread runs alone.
pub fn polls(function: &Function, cfg: &Cfg, inst: &InstData) -> bool {
    match inst.op {
        Op::Atomic(Atomic::CompareExchange, _) => !is_lock_free_attempt(function, cfg, inst),
        Op::Atomic(..) => true,
        Op::Load(access) => access.consistency != Consistency::Weak && access.space != Space::Local,
        _ => false,
    }
}

/// Matches `do { expected = found; found = cas(p, expected, …) } while (found != expected)`.
fn is_lock_free_attempt(function: &Function, cfg: &Cfg, attempt: &InstData) -> bool {
    let (expected, found) = (attempt.args[1], attempt.results[0]);
    cfg.order().iter().any(|&block| {
        let Terminator::Branch(condition, [_, retry]) = &function.blocks[block].terminator else {
            return false;
        };
        let succeeded = |args: &[Value]| args == [expected, found] || args == [found, expected];
        matches!(function.producer(*condition), Some((Op::Compare(Compare::Equal), args)) if succeeded(args))
            && function.blocks[retry.target]
                .params
                .iter()
                .zip(&retry.args)
                .any(|pair| pair == (&expected, &found))
    })
}
