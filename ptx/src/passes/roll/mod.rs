//! Rolls up again a loop that nvcc has unrolled without knowing its count.
//!
//! Lanes whose counts differ wait for each other twice, at the remainder and at the main loop. A GPU's compiler
//! also gets the other loops in the form that OpenCL C would give it, and decides for itself whether to unroll.

mod count;
mod machine;
mod proof;
mod ranges;
mod shape;
mod terms;

use rustc_hash::FxHashSet;

use self::shape::{ENTER, Finder, SKIP, Unrolled};
use super::strides::Strides;
use super::{Shape, simplify};
use crate::abi::{Options, Processor};
use crate::analysis::{Assumptions, Cfg, Dominators, Liveness};
use crate::ir::*;

pub fn run(kernel: &mut Function, shape: Shape, options: &Options, assumptions: &mut Assumptions) {
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let mut found = Finder { function: kernel, cfg: &cfg, dominators: &dominators }.find_all();
    // Where neighbours agree on the count, a CPU is faster unrolled, and known values may soon remove the remainder.
    if !found.is_empty() && (options.processor == Processor::Cpu || !options.known.is_empty()) {
        let strides = Strides::new(kernel, &cfg, shape);
        found.retain(|unrolled| !strides.changes_rarely(kernel, unrolled.remainder));
    }
    if found.is_empty() {
        return;
    }
    let finder = Finder { function: kernel, cfg: &cfg, dominators: &dominators };
    let (liveness, mut claimed) = (Liveness::new(kernel, &cfg), FxHashSet::default());
    found.retain(|unrolled| {
        let is_earlier =
            |value| liveness.home(value).is_none_or(|home| dominators.dominates(home, unrolled.start()));
        let results: Vec<_> =
            liveness.live_in(unrolled.end).iter().copied().filter(|&value| !is_earlier(value)).collect();
        is_earlier(unrolled.count)
            && proof::find(&finder, unrolled, &results, Assumptions::new(options))
                .filter(|_| unrolled.has_one_entry(&cfg))
                .filter(|_| [unrolled.skip, unrolled.zero_test].into_iter().all(|test| claimed.insert(test)))
                .map(|assumed| assumptions.bound.raise(assumed))
                .is_some()
    });
    found.iter().for_each(|unrolled| roll(kernel, &cfg, unrolled));
    simplify::run(kernel);
}

/// Skips the main loop always, and has the remainder's loop run for the whole count.
fn roll(kernel: &mut Function, cfg: &Cfg, unrolled: &Unrolled) {
    let Unrolled { count, ref rolled, .. } = *unrolled;
    for &from in cfg.predecessors(rolled.header) {
        let edges = kernel.blocks[from].terminator.edges_mut().iter_mut();
        edges.filter(|edge| edge.target == rolled.header).for_each(|edge| edge.args.push(count));
    }
    let counter = kernel.add_param(rolled.header, kernel.ty(count));
    kernel.blocks[rolled.header].stays_rolled = false;
    let edge = |kernel: &Function, block: Block, index: usize| {
        kernel.blocks[block].terminator.edges()[index].clone()
    };
    for (test, index) in [(unrolled.skip, SKIP), (unrolled.zero_test, ENTER)] {
        kernel.blocks[test].terminator = Terminator::Jump(edge(kernel, test, index));
    }

    let (exit, again) = (edge(kernel, rolled.latch, rolled.exit), kernel.add_block());
    let mut builder = Builder::new(kernel, rolled.latch);
    let next = rolled.next.iter().copied().chain([(counter, -1)]);
    let args: Vec<_> = next
        .map(|(value, step)| if step == 0 { value } else { builder.add(value, step.cast_unsigned()) })
        .collect();
    let is_done = builder.equal(args[args.len() - 1], 0);
    builder.terminate(Terminator::Branch(is_done, [exit, again.into()]));
    kernel.blocks[again].terminator = Terminator::Jump(Edge { target: rolled.header, args });
}
