//! Folds and merges pure instructions, and tidies up after that until nothing changes.

use rustc_hash::{FxHashMap, FxHashSet};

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
    let mut computed = Computed::default();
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
    let edges: Vec<_> = edges.filter(|(_, edge)| edge.target == block).collect();
    let is_entered = edges.iter().any(|&(from, _)| !dominators.dominates(block, from));
    if let [(from, only)] = edges[..]
        && cfg.position(from) < cfg.position(block)
    {
        for (param, arg) in function.blocks[block].params.clone().into_iter().zip(only.args.clone()) {
            function.replace(param, arg);
        }
    }
    is_entered
}

/// Where each pure computation was last made.
type Computed = FxHashMap<(Op, Values, Type), (Value, Block)>;

fn fold_instruction(
    builder: &mut Builder,
    inst: Inst,
    dominators: &Dominators,
    computed: &mut Computed,
) -> Option<Value> {
    let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
    let result = *results.first().filter(|_| op.is_pure())?;
    let ty = builder.ty(result);
    builder.fold(op, &args, ty).or_else(|| {
        let earlier = computed.entry((op, args, ty)).or_insert((result, builder.block));
        if earlier.0 != result && dominators.dominates(earlier.1, builder.block) {
            return Some(earlier.0);
        }
        *earlier = (result, builder.block);
        builder.function.refresh_bounds(inst);
        None
    })
}
