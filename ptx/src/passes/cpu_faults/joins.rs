//! The vectoriser can miss that threads meet again, or leave a loop at different times. All lanes then get the first's values.
//!
//! It makes no such mistake about what is computed from the thread's index.

use rustc_hash::FxHashSet;

use super::Drift;
use crate::analysis::{Cfg, Divergence, dependents};
use crate::ir::*;

/// What must be made to seem computed from the index.
pub struct Ties {
    params: FxHashSet<Value>,
    /// The blocks whose branch leaves a loop.
    exits: FxHashSet<Block>,
}

impl Ties {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        divergence: &Divergence,
        per_thread: &FxHashSet<Value>,
    ) -> Self {
        let joins = cfg.order().iter().filter(|&&block| divergence.is_join(block));
        let params = joins.flat_map(|&join| &function.blocks[join].params);
        let exits = divergence.loops_left_singly().flat_map(|the_loop| the_loop.exiting(cfg));
        let is_plain = |&block: &Block| {
            function.blocks[block].terminator.condition().is_some_and(|test| !per_thread.contains(&test))
        };
        Self {
            params: params.filter(|param| !per_thread.contains(param)).copied().collect(),
            exits: exits.filter(is_plain).collect(),
        }
    }

    pub fn build(&self, function: &mut Function, cfg: &Cfg, drift: &mut Drift) {
        for &block in cfg.order() {
            let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
            let (mut builder, mut never) = (Builder::new(function, block), None);
            let mut tie = |builder: &mut Builder, value: &mut Value| {
                let (never, ty) = (*never.get_or_insert_with(|| drift.never(builder)), builder.ty(*value));
                let is_zero =
                    builder.function.as_constant(*value) == Some(0) && !matches!(ty, Type::Pointer(_));
                let other = builder.constant(ty, is_zero.into());
                *value = builder.select(never, other, *value);
            };
            if let (Terminator::Branch(test, _), true) = (&mut terminator, self.exits.contains(&block)) {
                tie(&mut builder, test);
            }
            for Edge { target, args } in terminator.edges_mut() {
                for (index, arg) in args.iter_mut().enumerate() {
                    if self.params.contains(&builder.function.blocks[*target].params[index]) {
                        tie(&mut builder, arg);
                    }
                }
            }
            builder.terminate(terminator);
        }
    }
}

/// The values that the vectoriser sees to differ between threads, whatever it makes of the branches.
pub fn computed_per_thread(function: &Function, cfg: &Cfg) -> FxHashSet<Value> {
    let is_index = |input| matches!(input, Input::ThreadIndex { axis: 0, .. } | Input::Lane);
    dependents(function, cfg, is_index, |inst, found| match inst.op {
        Op::Atomic(..) => true,
        Op::Subgroup(Collective::Ballot | Collective::Reduce(_)) => false,
        // A select may become a branch.
        op => inst.args.iter().skip(usize::from(op == Op::Select)).any(|arg| found.contains(arg)),
    })
}
