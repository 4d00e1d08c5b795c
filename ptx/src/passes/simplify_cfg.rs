//! Removes branches that decide nothing, parameters that merge nothing and jumps that join nothing.

use std::mem;

use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::{Block, BlockData, Builder, Edge, Function, Op, Terminator, Unary};

/// Returns whether instructions may now fold further.
pub fn run(function: &mut Function) -> bool {
    let mut changed = false;
    let cfg = Cfg::new(function);
    for &block in cfg.order() {
        speculate(function, &cfg, block);
        changed |= fold_branch(function, block);
    }
    let cfg = Cfg::new(function);
    changed |= remove_trivial_params(function, &cfg);
    merge_blocks(function, &cfg);
    function.resolve_aliases();
    changed
}

/// Runs short arms without effects, as predicated instructions make, before the branch, which then has one target.
fn speculate(function: &mut Function, cfg: &Cfg, block: Block) {
    const MAX_INSTRUCTIONS: usize = 3;
    let Terminator::Branch(condition, edges) = &function.blocks[block].terminator else { return };
    let beyond = |edge: &Edge| match &function.blocks[edge.target] {
        BlockData { params, insts, terminator: Terminator::Jump(next), .. }
            if params.is_empty()
                && insts.len() <= MAX_INSTRUCTIONS
                && cfg.predecessors(edge.target) == [block]
                && function.insts_of(edge.target).all(|inst| inst.op.is_pure() && !inst.op.can_trap()) =>
        {
            (insts.clone(), next.clone())
        }
        _ => (Vec::new(), edge.clone()),
    };
    let (condition, [(first_insts, first), (second_insts, second)]) =
        (*condition, edges.each_ref().map(beyond));
    if first.target == second.target && edges[0].target != edges[1].target {
        function.blocks[block].insts.extend(first_insts.into_iter().chain(second_insts));
        function.blocks[block].terminator = Terminator::Branch(condition, [first, second]);
    }
}

fn fold_branch(function: &mut Function, block: Block) -> bool {
    let Terminator::Branch(mut condition, [mut taken, mut other]) = function.blocks[block].terminator.clone()
    else {
        return false;
    };
    if let Some((Op::Unary(Unary::Not), &[negated])) = function.producer(condition) {
        condition = negated;
        mem::swap(&mut taken, &mut other);
    }
    let mut builder = Builder::new(function, block);
    match builder.function.as_constant(condition) {
        Some(truth) => builder.jump(if truth == 1 { taken } else { other }),
        // SPIR-V's phi nodes could not tell the two edges apart.
        None if taken.target == other.target => {
            let args =
                taken.args.iter().zip(other.args).map(|(&a, b)| builder.select(condition, a, b)).collect();
            builder.jump(Edge { target: taken.target, args });
        }
        None => {
            builder.terminate(Terminator::Branch(condition, [taken, other]));
            return false;
        }
    }
    true
}

fn remove_trivial_params(function: &mut Function, cfg: &Cfg) -> bool {
    let mut removed = FxHashSet::default();
    for &block in &cfg.order()[1..] {
        for (index, param) in function.blocks[block].params.clone().into_iter().enumerate() {
            let incoming = function.edges_to(cfg, block).map(|edge| function.resolve(edge.args[index]));
            let mut others = incoming.filter(|&value| value != param);
            let only = others.next().filter(|&first| others.all(|value| value == first));
            drop(others);
            if let Some(only) = only {
                function.replace(param, only);
                removed.insert(param);
            }
        }
    }
    function.retain_params(cfg, |param| !removed.contains(&param));
    !removed.is_empty()
}

fn merge_blocks(function: &mut Function, cfg: &Cfg) {
    for block in function.blocks.keys() {
        if !cfg.contains(block) {
            function.blocks[block] = BlockData::default();
        }
    }
    for &block in cfg.order() {
        while let Terminator::Jump(Edge { target, args }) = &function.blocks[block].terminator
            && cfg.predecessors(*target).len() == 1
            && args.is_empty()
        {
            let target = *target;
            let BlockData { insts, terminator, .. } = mem::take(&mut function.blocks[target]);
            function.blocks[block].insts.extend(insts);
            function.blocks[block].terminator = terminator;
        }
    }
}
