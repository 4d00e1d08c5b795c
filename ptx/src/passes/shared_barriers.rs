//! Spares a barrier its fence on global memory if no accesses on its two sides can conflict, on a GPU.

use cranelift_entity::SecondaryMap;

use crate::analysis::{Cfg, postorder};
use crate::ir::*;

/// The most that some code does to global memory.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    #[default]
    None,
    Reads,
    /// Or it takes part in synchronisation.
    Writes,
}

impl Use {
    fn of(inst: &InstData) -> Self {
        match (inst.op, inst.op.access()) {
            (Op::Call(_) | Op::Fence(..), _) => Self::Writes,
            (op, Some(access)) if matches!(access.space, Space::Global | Space::Generic) => {
                match access.consistency {
                    Consistency::ReadOnly => Self::None,
                    _ if op.has_effect() => Self::Writes,
                    _ => Self::Reads,
                }
            }
            _ => Self::None,
        }
    }
}

pub fn run(kernel: &mut Function) {
    let cfg = Cfg::new(kernel);
    let above = spread(kernel, &cfg, Cfg::successors);
    let below = spread(kernel, &cfg, Cfg::predecessors);
    for &block in cfg.order() {
        let insts = kernel.blocks[block].insts.clone();
        let running = |most: &mut Use, &inst: &Inst| {
            *most = Use::of(&kernel.insts[inst]).max(*most);
            Some(*most)
        };
        let before: Vec<_> = insts.iter().scan(above[block], running).collect();
        let after: Vec<_> = insts.iter().rev().scan(below[block], running).collect();
        for ((&inst, before), after) in insts.iter().zip(before).zip(after.into_iter().rev()) {
            let may_conflict = before.min(after) > Use::None && before.max(after) == Use::Writes;
            if kernel.insts[inst].op == Op::Barrier && !may_conflict {
                kernel.insts[inst].op = Op::SharedBarrier;
            }
        }
    }
}

/// For each block, the most that is done in those from which one or more steps lead to it.
fn spread(kernel: &Function, cfg: &Cfg, step: fn(&Cfg, Block) -> &[Block]) -> SecondaryMap<Block, Use> {
    let mut uses = SecondaryMap::new();
    let onwards = |block| step(cfg, block).iter().copied();
    for level in [Use::Reads, Use::Writes] {
        let sources =
            cfg.order().iter().filter(|&&block| kernel.insts_of(block).any(|inst| Use::of(inst) == level));
        postorder(sources.flat_map(|&block| onwards(block)), onwards)
            .into_iter()
            .for_each(|block| uses[block] = level);
    }
    uses
}
