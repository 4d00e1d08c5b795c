//! Folds and merges pure instructions, and tidies up after that until nothing changes.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::{dead_code, simplify_cfg};
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;

pub fn run(function: &mut Function) {
    loop {
        fold_instructions(function);
        let changed = simplify_cfg::run(function);
        if !changed {
            return dead_code::run(function);
        }
    }
}

/// Also folds constant branches as it meets them, so that a chain of them takes one round, not one each.
fn fold_instructions(function: &mut Function) {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let mut computed = Computed::with_capacity_and_hasher(function.size(), FxBuildHasher);
    let mut unreachable = FxHashSet::default();
    for &block in cfg.order() {
        if block != Block::ENTRY && !enter(function, &cfg, &dominators, &unreachable, block) {
            unreachable.insert(block);
            continue;
        }
        function.rewrite_block(block, |builder, inst| {
            fold_instruction(builder, inst, &dominators, &mut computed)
                .map(|value| Values::from_slice(&[value]))
        });
        if let Terminator::Branch(condition, edges) = &function.blocks[block].terminator
            && let Some(truth) = function.as_constant(function.resolve(*condition))
        {
            function.blocks[block].terminator = Terminator::Jump(edges[usize::from(truth == 0)].clone());
        }
    }
    function.resolve_aliases();
}

/// Returns whether any edge still leads to the block. If only one does, its arguments replace the parameters.
fn enter(
    function: &mut Function,
    cfg: &Cfg,
    dominators: &Dominators,
    unreachable: &FxHashSet<Block>,
    block: Block,
) -> bool {
    let sources = cfg.predecessors(block).iter().filter(|from| !unreachable.contains(from));
    let edges = sources
        .flat_map(|&from| function.blocks[from].terminator.edges().iter().map(move |edge| (from, edge)));
    let edges: SmallVec<[_; 2]> = edges.filter(|(_, edge)| edge.target == block).collect();
    let is_entered = edges.iter().any(|&(from, _)| !dominators.dominates(block, from));
    let args = match edges[..] {
        [(from, only)] if cfg.position(from) < cfg.position(block) => Values::from_slice(&only.args),
        _ => Values::new(),
    };
    drop(edges);
    for (index, arg) in args.into_iter().enumerate() {
        function.replace(function.blocks[block].params[index], arg);
    }
    is_entered
}

/// Where a pure computation with each hash was last made. Whole keys would outgrow the processor's caches.
type Computed = FxHashMap<u64, (Inst, Block)>;

fn fold_instruction(
    builder: &mut Builder,
    inst: Inst,
    dominators: &Dominators,
    computed: &mut Computed,
) -> Option<Value> {
    let InstData { op, ref args, ref results, .. } = builder.function.insts[inst];
    let ty = builder.ty(*results.first().filter(|_| op.is_pure())?);
    let args = Values::from_slice(args);
    builder.fold(op, &args, ty).or_else(|| {
        let (hash, function) = (FxBuildHasher.hash_one((op, &args, ty)), &mut *builder.function);
        if let Some(&(earlier, block)) = computed.get(&hash)
            && let earlier = &function.insts[earlier]
            && (earlier.op, &earlier.args, function.ty(earlier.results[0])) == (op, &args, ty)
            && dominators.dominates(block, builder.block)
        {
            return Some(earlier.results[0]);
        }
        computed.insert(hash, (inst, builder.block));
        function.refresh_bounds(inst);
        None
    })
}
