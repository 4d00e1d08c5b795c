//! Finds the warp operations that need not yield, in a kernel where others must.
//!
//! Lanes get out of step where a branch parts them and some then yield. They are in step again once they have
//! all waited at one place: a barrier, or an operation of the whole warp, that no branch parts them around.

use rustc_hash::FxHashSet;

use super::dispatcher::Yields;
use crate::analysis::{Cfg, Uniformity, Variance, postorder};
use crate::ir::{Block, Function, Inst, InstData, Op};

pub fn operations(kernel: &Function, yields: &Yields) -> FxHashSet<Inst> {
    if !yields.irreducible.is_empty() {
        return FxHashSet::default();
    }
    let cfg = Cfg::new(kernel);
    let may_yield = |inst: &InstData| inst.op.is_barrier() || matches!(inst.op, Op::Warp(_));
    let synchronising = cfg.order().iter().copied().filter(|&block| kernel.insts_of(block).any(may_yield));
    let sites: Vec<_> = synchronising.chain(yields.spins.iter().map(|&(latch, _)| latch)).collect();
    let is_site: FxHashSet<_> = sites.iter().copied().collect();
    let uniformity = Uniformity::new(kernel, &cfg, &sites);

    // With one of its kind in divergent code, an operation can meet lanes that are an operation behind or ahead.
    let is_convergent = |block| uniformity.control(block) <= Variance::BETWEEN_WARPS;
    let is_for_whole_warp = |inst: &InstData| match inst.op {
        Op::Warp(_) => kernel.as_constant(inst.args[0]).map(|members| members == u64::from(u32::MAX)),
        op => Some(op.is_barrier()),
    };
    let divergent =
        sites.iter().filter(|&&block| !is_convergent(block)).flat_map(|&block| kernel.insts_of(block));
    let unreliable: FxHashSet<_> =
        divergent.filter(|inst| is_for_whole_warp(inst) != Some(false)).map(|inst| inst.op).collect();
    let gathers = |block, inst: &InstData| {
        is_convergent(block) && is_for_whole_warp(inst) == Some(true) && !unreliable.contains(&inst.op)
    };
    let partings = uniformity
        .forks()
        .filter(|&fork| uniformity.between(fork).iter().any(|block| is_site.contains(block)));
    let starts = partings.flat_map(|fork| cfg.successors(fork)).copied();
    let onwards = |block: Block| {
        let ends_in_step = kernel.insts_of(block).any(|inst| gathers(block, inst));
        if ends_in_step { &[] } else { cfg.successors(block) }.iter().copied()
    };
    let entered_out_of_step: FxHashSet<_> = postorder(starts, onwards).into_iter().collect();

    let mut operations = FxHashSet::default();
    for &block in &sites {
        let mut is_in_step = !entered_out_of_step.contains(&block);
        for &inst in &kernel.blocks[block].insts {
            operations.extend(is_in_step.then_some(inst));
            is_in_step |= gathers(block, &kernel.insts[inst]);
        }
    }
    operations
}
