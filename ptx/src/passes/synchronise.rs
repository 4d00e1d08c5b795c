//! Picks the cheapest form in which a kernel keeps CUDA's rules for synchronisation.
//!
//! SPIR-V wants all of a work-group at the same barrier, and runs a sub-group operation among whichever lanes
//! are there. CUDA excuses threads that have exited, matches barriers and warp operations across branches, and
//! lets threads wait for each other. Where the difference cannot show, the SPIR-V operations serve as they are.

use rustc_hash::FxHashSet;

use super::dispatcher::{self, Yields};
use super::{Shape, simplify};
use crate::analysis::{Cfg, Dominators, Loops, Uniformity, Variance, may_wait};
use crate::ir::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The control flow is as written.
    Direct,
    /// Threads that exit early skip the code between barriers, but not the barriers.
    Guarded,
    /// A dispatcher loop runs the threads from one point of synchronisation to the next.
    Dispatched,
}

pub fn run(module: &mut Module, shape: Shape) {
    let kernel = module.kernel_mut();
    run_among_active_lanes(kernel);

    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let blocks_with = |wanted: fn(Op) -> bool| -> Vec<Block> {
        cfg.order()
            .iter()
            .copied()
            .filter(|&block| kernel.insts_of(block).any(|inst| wanted(inst.op)))
            .collect()
    };
    let barriers = blocks_with(Op::is_barrier);
    let collectives = blocks_with(|op| matches!(op, Op::Warp(_)));
    let spins: Vec<_> =
        (loops.natural.iter().filter(|the_loop| may_wait(kernel, &cfg, &dominators, the_loop)))
            .flat_map(|the_loop| the_loop.latches.iter().map(|&latch| (latch, the_loop.header)))
            .collect();

    let at_barriers = Uniformity::new(kernel, &cfg, &barriers);
    let is_in_loop = |&block: &Block| loops.natural.iter().any(|the_loop| the_loop.contains(block));
    let is_divergent = barriers.iter().any(|&block| at_barriers.control(block) > Variance::None);
    let mut form = match at_barriers.has_early_exit() {
        _ if is_divergent || !spins.is_empty() || !loops.irreducible.is_empty() => Form::Dispatched,
        true if barriers.iter().any(is_in_loop) => Form::Dispatched,
        true => Form::Guarded,
        false => Form::Direct,
    };

    // Lanes that do not yield together do not go on together.
    let mut sites = collectives.clone();
    if form == Form::Dispatched {
        sites.extend(barriers.iter().copied().chain(spins.iter().map(|&(latch, _)| latch)));
    }
    let lanes_stay_together = collectives.is_empty() || {
        let in_warps = Uniformity::new(kernel, &cfg, &sites);
        loops.irreducible.is_empty()
            && sites.iter().all(|&site| in_warps.control(site) <= Variance::BETWEEN_WARPS)
    };
    if lanes_stay_together {
        use_subgroups(kernel, |_| true);
    } else {
        form = Form::Dispatched;
    }

    if form != Form::Direct {
        dispatcher::run(
            module,
            &Yields { spins, irreducible: loops.irreducible, has_warps: shape.has_warps },
            form,
        );
    }
    simplify::run(module.kernel_mut());
}

/// An operation among the lanes that `activemask` has just found needs to wait for no one.
fn run_among_active_lanes(kernel: &mut Function) {
    let mut ready = FxHashSet::default();
    for &block in Cfg::new(kernel).order() {
        let mut active = Vec::<Value>::new();
        for &inst in &kernel.blocks[block].insts {
            let InstData { op, args, results, .. } = &kernel.insts[inst];
            match op {
                Op::Subgroup(Collective::Ballot) if kernel.as_constant(args[0]) == Some(1) => {
                    active.push(results[0])
                }
                Op::Warp(_) if active.contains(&args[0]) => _ = ready.insert(inst),
                Op::Warp(_) | Op::Barrier => active.clear(),
                _ => {}
            }
        }
    }
    use_subgroups(kernel, |inst| ready.contains(&inst));
}

/// Replaces warp operations whose members are known to be running together.
fn use_subgroups(kernel: &mut Function, is_ready: impl Fn(Inst) -> bool) {
    kernel.rewrite(|builder, inst| {
        let InstData { op: Op::Warp(collective), args, .. } = builder.function.insts[inst].clone() else {
            return None;
        };
        is_ready(inst).then(|| match collective {
            Collective::Sync => builder.emit(Op::Subgroup(collective), &[], &[]),
            Collective::Shuffle => Values::from_slice(&[builder.subgroup_shuffle(args[1], args[2])]),
            Collective::Ballot => {
                let votes = builder.subgroup_ballot(args[1]);
                Values::from_slice(&[builder.and(votes, args[0])])
            }
        })
    });
}
