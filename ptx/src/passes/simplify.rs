//! Folds and merges pure instructions, and tidies up after that until nothing changes.

use rustc_hash::FxHashMap;

use super::{dead_code, simplify_cfg};
use crate::analysis::{Cfg, Dominators};
use crate::ir::{Block, Function, InstData, Op, Type, Value, Values};

pub fn run(function: &mut Function) {
    loop {
        fold_instructions(function);
        let changed = simplify_cfg::run(function);
        if !changed {
            return dead_code::run(function);
        }
    }
}

fn fold_instructions(function: &mut Function) {
    let dominators = Dominators::new(&Cfg::new(function));
    let mut computed = FxHashMap::<(Op, Values, Type), (Value, Block)>::default();
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        let result = *results.first().filter(|_| op.is_pure())?;
        let ty = builder.ty(result);
        let replacement = builder.fold(op, &args, ty).or_else(|| {
            let earlier = computed.entry((op, args, ty)).or_insert((result, builder.block));
            if earlier.0 != result && dominators.dominates(earlier.1, builder.block) {
                return Some(earlier.0);
            }
            *earlier = (result, builder.block);
            builder.function.refresh_bounds(inst);
            None
        })?;
        Some(Values::from_slice(&[replacement]))
    });
}
