//! Picks the cheapest form in which a kernel keeps CUDA's rules for synchronisation.
//!
//! SPIR-V wants all of a work-group at the same barrier, and runs a sub-group operation among whichever lanes
//! are there. CUDA excuses threads that have exited, matches barriers and warp operations across branches, and
//! lets threads wait for each other. Where the difference cannot show, the SPIR-V operations serve as they are.

use rustc_hash::FxHashSet;

use super::dispatcher::{self, Yields};
use super::{Shape, collectives, in_step, simplify};
use crate::analysis::{Cfg, Dominators, Loops, Uniformity, Variance, may_wait, postorder};
use crate::ir::*;

pub fn run(module: &mut Module, shape: Shape) {
    let kernel = module.kernel_mut();
    merge_latches(kernel);
    name_the_whole_warp(kernel);
    run_among_active_lanes(kernel);

    let (mut form, mut yields) = form_for_threads(kernel, shape);
    let mut stay_together = lanes_stay_together(kernel, form, &yields);
    if (form == Form::Dispatched || !stay_together) && meet_for_matrices(kernel) {
        stay_together = lanes_stay_together(kernel, form, &yields);
    }
    if stay_together {
        use_subgroups(kernel, |_| true);
        // That may have split the latches.
        if form != Form::Direct {
            yields = form_for_threads(kernel, shape).1;
        }
    } else {
        let in_step = in_step::operations(kernel, &yields);
        use_subgroups(kernel, |inst| in_step.contains(&inst));
        (form, yields) = (Form::Rendezvous, form_for_threads(kernel, shape).1);
    }

    module.form = form;
    if form != Form::Direct {
        dispatcher::run(module, &yields);
    }
    simplify::run(module.kernel_mut());
}

fn blocks_with(kernel: &Function, cfg: &Cfg, wanted: impl Fn(&InstData) -> bool) -> Vec<Block> {
    cfg.order().iter().copied().filter(|&block| kernel.insts_of(block).any(&wanted)).collect()
}

fn is_warp_operation(inst: &InstData) -> bool {
    matches!(inst.op, Op::Warp(_))
}

fn is_activemask(kernel: &Function, inst: &InstData) -> bool {
    inst.op == Op::Subgroup(Collective::Ballot) && kernel.as_constant(inst.args[0]) == Some(1)
}

/// The form that barriers and loops need, leaving warp operations aside.
fn form_for_threads(kernel: &Function, shape: Shape) -> (Form, Yields) {
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let yields = Yields {
        spins: (loops.all().filter(|the_loop| may_wait(kernel, &cfg, &dominators, the_loop)))
            .flat_map(|the_loop| the_loop.latches.iter().map(|&latch| (latch, the_loop.header)))
            .collect(),
        irreducible: loops.irreducible.iter().map(|the_loop| the_loop.header).collect(),
        has_warps: shape.has_warps,
    };

    let barriers = blocks_with(kernel, &cfg, |inst| inst.op.is_barrier());
    let uniformity = Uniformity::new(kernel, &cfg, &barriers);
    let looping: FxHashSet<_> = loops.all().flat_map(|the_loop| &the_loop.blocks).collect();
    let is_divergent = barriers.iter().any(|&block| uniformity.control(block) > Variance::None);
    let exits = uniformity.early_exits();
    let form = match exits.is_empty() {
        _ if is_divergent || !yields.spins.is_empty() || !yields.irreducible.is_empty() => Form::Dispatched,
        true => Form::Direct,
        false if barriers.iter().any(|block| looping.contains(block)) => Form::Dispatched,
        false if share_work(kernel, &cfg, &dominators, &exits) => Form::Dispatched,
        false => Form::Guarded,
    };
    (form, yields)
}

/// Whether a way out joins another path, and then touches memory. Guards would put that off until after
/// barriers that have to wait for it.
fn share_work(kernel: &Function, cfg: &Cfg, dominators: &Dominators, exits: &[Block]) -> bool {
    let successors = |block| cfg.successors(block).iter().copied();
    let joins = exits.iter().flat_map(|&exit| {
        let is_own = |block| cfg.predecessors(exit).len() == 1 && dominators.dominates(exit, block);
        let reached = postorder([exit], |block| successors(block).filter(move |_| is_own(block)));
        reached.into_iter().filter(|&block| !is_own(block)).collect::<Vec<_>>()
    });
    kernel.insts_in(&postorder(joins, successors)).any(|inst| !inst.op.is_pure())
}

/// Whether the members of each warp operation come to it together, and so need not wait for each other.
fn lanes_stay_together(kernel: &Function, form: Form, yields: &Yields) -> bool {
    let cfg = Cfg::new(kernel);
    let collectives = blocks_with(kernel, &cfg, is_warp_operation);
    if collectives.is_empty() {
        return true;
    }
    // Lanes that do not yield together do not go on together.
    let mut partings: FxHashSet<_> = collectives.iter().copied().collect();
    partings.extend(yields.spins.iter().map(|&(latch, _)| latch));
    let barriers = blocks_with(kernel, &cfg, |inst| inst.op.is_barrier());
    let uncertain_barriers = if form == Form::Dispatched { &barriers[..] } else { &[] };
    let sites: Vec<_> = partings.iter().chain(uncertain_barriers).copied().collect();
    let uniformity = Uniformity::new(kernel, &cfg, &sites);

    // Lanes on their way to a barrier are no members of an operation that the others do before it.
    let stops_at_barrier = |block| {
        let mut synchronising =
            kernel.insts_of(block).filter(|inst| inst.op.is_barrier() || is_warp_operation(inst));
        synchronising.next().is_some_and(|first| first.op.is_barrier())
    };
    let is_open = |&block: &Block| !stops_at_barrier(block);
    let earlier = |block| cfg.predecessors(block).iter().copied().filter(is_open);
    let eager: FxHashSet<_> =
        postorder(collectives.into_iter().filter(is_open), earlier).into_iter().collect();
    let parts_members = |fork| {
        cfg.successors(fork).iter().all(|next| eager.contains(next))
            && uniformity.between(fork).iter().any(|block| partings.contains(block))
    };
    yields.irreducible.is_empty()
        && uncertain_barriers.iter().all(|&block| uniformity.control(block) <= Variance::BETWEEN_WARPS)
        && !uniformity.forks().any(parts_members)
}

/// Gives the threads that part in a loop a place to meet before the next iteration.
fn merge_latches(kernel: &mut Function) {
    let cfg = Cfg::new(kernel);
    for the_loop in Loops::new(&cfg, &Dominators::new(&cfg)).natural {
        if the_loop.latches.len() == 1 {
            continue;
        }
        let merged = kernel.add_block();
        let params = kernel.blocks[the_loop.header].params.clone();
        let args = params.into_iter().map(|param| kernel.add_param(merged, kernel.ty(param))).collect();
        kernel.blocks[merged].terminator = Terminator::Jump(Edge { target: the_loop.header, args });
        for latch in the_loop.latches {
            let edges = kernel.blocks[latch].terminator.edges_mut();
            edges
                .iter_mut()
                .filter(|edge| edge.target == the_loop.header)
                .for_each(|edge| edge.target = merged);
        }
    }
}

/// An operation without `.sync`, in a place that all lanes come to, counts on them to have met again.
fn name_the_whole_warp(kernel: &mut Function) {
    let cfg = Cfg::new(kernel);
    let is_old = |kernel: &Function, inst: &InstData| {
        matches!(inst.op, Op::Subgroup(_)) && !is_activemask(kernel, inst)
    };
    if !kernel.insts_in(cfg.order()).any(|inst| is_old(kernel, inst)) {
        return;
    }
    let sites = blocks_with(kernel, &cfg, |inst| is_old(kernel, inst) || is_warp_operation(inst));
    let uniformity = Uniformity::new(kernel, &cfg, &sites);
    let convergent = sites.into_iter().filter(|&block| uniformity.control(block) <= Variance::BETWEEN_WARPS);
    let insts: Vec<_> = convergent.flat_map(|block| kernel.blocks[block].insts.clone()).collect();
    let everyone = kernel.constant(Type::I32, u32::MAX.into());
    for inst in insts {
        if let Op::Subgroup(collective) = kernel.insts[inst].op
            && is_old(kernel, &kernel.insts[inst])
        {
            kernel.insts[inst].op = Op::Warp(collective);
            kernel.insts[inst].args.insert(0, everyone);
        }
    }
}

/// All lanes come to the same matrix operation, but where lanes yield, not always at the same time. Returns whether
/// there are any.
fn meet_for_matrices(kernel: &mut Function) -> bool {
    let (mut met_in, mut are_any) = (None, false);
    kernel.rewrite(|builder, inst| {
        match builder.function.insts[inst].op {
            Op::Matrix(_) if met_in != Some(builder.block) => {
                let everyone = builder.i32(u32::MAX);
                builder.emit(Op::Warp(Collective::Sync), &[everyone], &[]);
                (met_in, are_any) = (Some(builder.block), true);
            }
            op if op.is_barrier() || matches!(op, Op::Warp(_)) => met_in = None,
            _ => {}
        }
        None
    });
    are_any
}

/// An operation among the lanes that `activemask` has just found needs to wait for no one.
fn run_among_active_lanes(kernel: &mut Function) {
    let mut ready = FxHashSet::default();
    for &block in Cfg::new(kernel).order() {
        let mut active = Vec::<Value>::new();
        for &inst in &kernel.blocks[block].insts {
            let data = &kernel.insts[inst];
            match data.op {
                _ if is_activemask(kernel, data) => active.push(data.results[0]),
                Op::Warp(_) if active.contains(&data.args[0]) => _ = ready.insert(inst),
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
        is_ready(inst).then(|| collectives::build(builder, collective, args[0], &args[1..]))
    });
}
