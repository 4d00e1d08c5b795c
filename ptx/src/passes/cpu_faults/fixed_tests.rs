//! The compiler copies a loop for each outcome of a test that does not change in it.
//!
//! If threads differ in that test, this makes a branch whose [join it can miss](super::joins).

use rustc_hash::FxHashSet;

use super::Drift;
use crate::analysis::{Cfg, Divergence, Liveness, Loop};
use crate::ir::*;

pub struct FixedTests<'a> {
    the_loop: &'a Loop,
    tests: FxHashSet<Value>,
}

impl<'a> FixedTests<'a> {
    pub fn all(
        function: &Function,
        cfg: &Cfg,
        divergence: &Divergence,
        loops: &'a [Loop],
        per_thread: &FxHashSet<Value>,
    ) -> Vec<Self> {
        if loops.is_empty() {
            return Vec::new();
        }
        let liveness = Liveness::new(function, cfg);
        (loops.iter().rev())
            .filter(|the_loop| is_copied_at_risk(function, cfg, &liveness, per_thread, the_loop))
            .map(|the_loop| Self { the_loop, tests: fixed_tests(function, divergence, the_loop) })
            .filter(|found| !found.tests.is_empty())
            .collect()
    }

    /// Makes them seem to change.
    pub fn disguise(&self, function: &mut Function, drift: &mut Drift) {
        function.map_uses(&self.the_loop.blocks, |builder, value| {
            if !self.tests.contains(&value) {
                return value;
            }
            let never = drift.never(builder);
            builder.xor(value, never)
        });
    }
}

/// Whether the loop may be copied, and the copies would leave values that seem the same in all threads.
fn is_copied_at_risk(
    function: &Function,
    cfg: &Cfg,
    liveness: &Liveness,
    per_thread: &FxHashSet<Value>,
    the_loop: &Loop,
) -> bool {
    let edges = the_loop.exiting(cfg).flat_map(|block| function.blocks[block].terminator.edges());
    let exits: Vec<_> = edges.filter(|edge| !the_loop.contains(edge.target)).collect();
    let is_made_inside = |&&value: &&Value| liveness.home(value).is_some_and(|home| the_loop.contains(home));
    let mut results = exits
        .iter()
        .flat_map(|exit| exit.args.iter().chain(liveness.live_in(exit.target).iter().filter(is_made_inside)));
    let synchronises = |inst: &InstData| matches!(inst.op, Op::Barrier | Op::Subgroup(_) | Op::Matrix(_));
    // Which exit was taken is a result too.
    (exits.len() > 1 || results.any(|result| !per_thread.contains(result)))
        && !function.insts_in(&the_loop.blocks).any(synchronises)
}

/// The conditions that differ between threads but not between iterations.
fn fixed_tests(function: &Function, divergence: &Divergence, the_loop: &Loop) -> FxHashSet<Value> {
    let changing = the_loop
        .changing_values(function, |op| op.is_pure() || matches!(op, Op::Load(_)) && !op.has_effect());
    let is_test = |value: &Value| {
        function.ty(*value) == Type::Bool
            && divergence.varies(*value, the_loop.header)
            && !changing.contains(value)
    };
    // What follows from one will change with it. A second disguise could cancel the first.
    let mut derived = FxHashSet::<Value>::default();
    for inst in function.insts_in(&the_loop.blocks) {
        if inst.args.iter().any(|arg| is_test(arg) || derived.contains(arg)) {
            derived.extend(&inst.results);
        }
    }
    let used = the_loop.blocks.iter().flat_map(|&block| function.uses_in(block));
    used.filter(|value| is_test(value) && !derived.contains(value)).collect()
}
