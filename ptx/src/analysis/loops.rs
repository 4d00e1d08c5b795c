//! Natural loops, and the cycles that are not.

use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, postorder};
use crate::ir::Block;

pub struct Loops {
    pub natural: Vec<Loop>,
    /// Targets of edges that close a cycle with more than one entry.
    pub irreducible: Vec<Block>,
}

pub struct Loop {
    pub header: Block,
    /// The blocks that jump back to the header.
    pub latches: Vec<Block>,
    /// All of its blocks, in the graph's order.
    pub blocks: Vec<Block>,
    members: FxHashSet<Block>,
}

impl Loops {
    pub fn new(cfg: &Cfg, dominators: &Dominators) -> Self {
        let mut loops = Self { natural: Vec::new(), irreducible: Vec::new() };
        for &header in cfg.order() {
            let (latches, others): (Vec<_>, Vec<_>) =
                cfg.latches(header).partition(|&latch| dominators.dominates(header, latch));
            if !others.is_empty() {
                loops.irreducible.push(header);
            }
            if !latches.is_empty() {
                let inside =
                    |block| if block == header { &[] } else { cfg.predecessors(block) }.iter().copied();
                let mut blocks = postorder(latches.iter().copied(), inside);
                blocks.sort_by_key(|&block| cfg.position(block));
                loops.natural.push(Loop {
                    header,
                    latches,
                    members: blocks.iter().copied().collect(),
                    blocks,
                });
            }
        }
        loops
    }
}

impl Loop {
    pub fn contains(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    /// Its blocks that have an edge out of it.
    pub fn exiting(&self, cfg: &Cfg) -> impl Iterator<Item = Block> {
        let leaves = |&block: &Block| cfg.successors(block).iter().any(|&next| !self.contains(next));
        self.blocks.iter().copied().filter(leaves)
    }
}
