//! Finds the loops in which a thread may wait for another.
//!
//! CUDA promises that every thread of a block makes progress. SPIR-V does not, so a thread that waits in such
//! a loop has to give way.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, Loop};
use crate::ir::*;

/// Whether the loop can go round until another thread does something, or for ever.
pub fn may_wait(function: &Function, cfg: &Cfg, dominators: &Dominators, the_loop: &Loop) -> bool {
    if has_no_real_exit(function, cfg, the_loop) {
        return true;
    }
    let values = observations(function, &the_loop.blocks);
    let mut observed = Observed { function, values, spaces: FxHashSet::default(), steers: false };
    while !observed.values.is_empty() && observed.spread(cfg, the_loop) {}
    let is_conditional = |block| the_loop.latches.iter().any(|&latch| !dominators.dominates(block, latch));
    the_loop.exiting(cfg).any(|block| observed.decides(block) || observed.steers && is_conditional(block))
}

/// Whether these blocks can see, and use, a change that another thread is making.
pub fn polls(function: &Function, blocks: &[Block]) -> bool {
    let seen = observations(function, blocks);
    blocks.iter().flat_map(|&block| function.uses_in(block)).any(|value| seen.contains(&value))
}

fn observations(function: &Function, blocks: &[Block]) -> FxHashSet<Value> {
    // Programs also wait on an ordinary load, with a fence to keep it in the loop.
    let is_fenced = function.insts_in(blocks).any(|inst| matches!(inst.op, Op::Fence(..)));
    let observes = |block, inst: &InstData| match inst.op {
        Op::Atomic(Atomic::CompareExchange, _) => !is_lock_free_attempt(function, block, inst),
        Op::Atomic(..) => true,
        Op::Load(Access { space: Space::Local | Space::Param, .. }) => false,
        Op::Load(access) => is_fenced || !access.is_weak(),
        _ => false,
    };
    let insts =
        blocks.iter().flat_map(|&block| function.insts_of(block).filter(move |inst| observes(block, inst)));
    insts.flat_map(|inst| inst.results.clone()).collect()
}

/// Matches `do { expected = found; found = cas(p, expected, …) } while (found != expected)`, which succeeds
/// as soon as the thread runs alone.
fn is_lock_free_attempt(function: &Function, block: Block, attempt: &InstData) -> bool {
    let (expected, found) = (attempt.args[1], attempt.results[0]);
    let Terminator::Branch(condition, [_, retry]) = &function.blocks[block].terminator else { return false };
    // A predicated jump has a block of its own.
    let retry = match &function.blocks[retry.target] {
        BlockData { insts, terminator: Terminator::Jump(onwards), .. } if insts.is_empty() => onwards,
        _ => retry,
    };
    let succeeded = |args: &[Value]| args == [expected, found] || args == [found, expected];
    matches!(function.producer(*condition), Some((Op::Compare(Compare::Equal), args)) if succeeded(args))
        && function.blocks[retry.target]
            .params
            .iter()
            .zip(&retry.args)
            .any(|pair| pair == (&expected, &found))
}

/// Whether no way out depends on anything that changes in the loop. Intel's compilers move such tests out of
/// it, and then crash on the endless loop that is left.
fn has_no_real_exit(function: &Function, cfg: &Cfg, the_loop: &Loop) -> bool {
    let memory_changes = function.insts_in(&the_loop.blocks).any(|inst| inst.op.has_effect());
    let changing =
        the_loop.changing_values(function, |op| op.is_pure() || matches!(op, Op::Load(_)) && !memory_changes);
    let mut conditions =
        the_loop.exiting(cfg).filter_map(|block| function.blocks[block].terminator.condition());
    !conditions.any(|condition| changing.contains(&condition))
}

/// What depends on the observations that a loop makes.
struct Observed<'f> {
    function: &'f Function,
    values: FxHashSet<Value>,
    /// The spaces in which the thread may have left what it saw.
    spaces: FxHashSet<Space>,
    /// Whether any branch does.
    steers: bool,
}

impl Observed<'_> {
    fn decides(&self, block: Block) -> bool {
        self.function.blocks[block]
            .terminator
            .condition()
            .is_some_and(|condition| self.values.contains(&condition))
    }

    /// Goes through the loop once, and returns whether that found more.
    fn spread(&mut self, cfg: &Cfg, the_loop: &Loop) -> bool {
        let (function, extent) =
            (self.function, |this: &Self| (this.values.len(), this.spaces.len(), this.steers));
        let before = extent(self);
        for &block in &the_loop.blocks {
            // Where an observation steers control, it also decides which edge's argument arrives.
            let is_chosen = self.steers && (block != the_loop.header || the_loop.latches.len() > 1);
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                if is_chosen
                    || function.edges_to(cfg, block).any(|edge| self.values.contains(&edge.args[index]))
                {
                    self.values.insert(param);
                }
            }
            for inst in function.insts_of(block) {
                let is_fed = inst.args.iter().any(|arg| self.values.contains(arg));
                match inst.op {
                    Op::Store(access) if is_fed || self.steers => _ = self.spaces.insert(access.space),
                    Op::Call(_) if is_fed || self.steers => {
                        self.spaces.insert(Space::Generic);
                        self.values.extend(&inst.results);
                    }
                    Op::Load(access) if self.may_be_in(access.space) => self.values.extend(&inst.results),
                    _ if is_fed => self.values.extend(&inst.results),
                    _ => {}
                }
            }
            self.steers |= self.decides(block);
        }
        extent(self) != before
    }

    fn may_be_in(&self, space: Space) -> bool {
        self.spaces.iter().any(|&other| other == space || [other, space].contains(&Space::Generic))
    }
}
