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

    let gathers = |block, inst: &InstData| {
        let is_whole_warp =
            || matches!(inst.op, Op::Warp(_)) && kernel.as_constant(inst.args[0]) == Some(u32::MAX.into());
        uniformity.control(block) <= Variance::BETWEEN_WARPS && (inst.op.is_barrier() || is_whole_warp())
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
