//! Post-dominators, with an invented exit after every dead end and every loop that has no other.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, postorder};
use crate::ir::{Block, Function};

pub struct PostDominators {
    tree: Dominators,
    exit: Block,
}

impl PostDominators {
    pub fn new(function: &Function, cfg: &Cfg) -> Self {
        let is_dead_end = |&block: &Block| cfg.successors(block).is_empty();
        let mut ends: Vec<_> = cfg.order().iter().copied().filter(is_dead_end).collect();
        let leading_to =
            |ends: &[Block]| postorder(ends.iter().copied(), |block| cfg.predecessors(block).iter().copied());
        let mut can_end: FxHashSet<_> = leading_to(&ends).into_iter().collect();
        for &block in cfg.order().iter().rev() {
            if !can_end.contains(&block) {
                // At the end of the outermost loop, it leaves the joins inside as they are.
                let onwards = postorder([block], |block| cfg.successors(block).iter().copied());
                let header = onwards.into_iter().min_by_key(|&block| cfg.position(block)).unwrap_or(block);
                can_end.extend(leading_to(&[header]));
                ends.extend(cfg.latches(header));
            }
        }
        let exit = function.blocks.next_key();
        let backwards =
            |block| if block == exit { &ends[..] } else { cfg.predecessors(block) }.iter().copied();
        Self { tree: Dominators::new(&Cfg::from_edges(exit, backwards)), exit }
    }

    /// The first block that all paths from this one come to.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.tree.parent(block).filter(|&parent| parent != self.exit)
    }
}
