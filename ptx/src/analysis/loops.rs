//! Natural loops, and the cycles that are not.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashSet;

use super::{Cfg, Dominators, postorder};
use crate::ir::{Block, Function, Op, Value};

pub struct Loops {
    pub natural: Vec<Loop>,
    /// Cycles with more than one entry. Each includes the blocks that lead into it from the side.
    pub irreducible: Vec<Loop>,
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
            loops.natural.extend(Loop::new(cfg, header, latches));
            loops.irreducible.extend(Loop::new(cfg, header, others));
        }
        loops
    }

    /// Whether some block is in more than `depth` loops. Finding them all could take far longer.
    pub fn nest_deeper_than(cfg: &Cfg, depth: usize) -> bool {
        let mut depths = SecondaryMap::<Block, usize>::new();
        let loops =
            cfg.order().iter().filter_map(|&header| Loop::new(cfg, header, cfg.latches(header).collect()));
        loops.flat_map(|the_loop| the_loop.blocks).any(|block| {
            depths[block] += 1;
            depths[block] > depth
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Loop> {
        self.natural.iter().chain(&self.irreducible)
    }
}

impl Loop {
    fn new(cfg: &Cfg, header: Block, latches: Vec<Block>) -> Option<Self> {
        latches.first()?;
        let inside = |block| {
            let predecessors = if block == header { &[] } else { cfg.predecessors(block) }.iter().copied();
            predecessors.filter(|&from| cfg.position(from) >= cfg.position(header))
        };
        let mut blocks = postorder(latches.iter().copied(), inside);
        blocks.sort_by_key(|&block| cfg.position(block));
        Some(Self { header, latches, members: blocks.iter().copied().collect(), blocks })
    }

    pub fn contains(&self, block: Block) -> bool {
        self.members.contains(&block)
    }

    /// The values that can differ between iterations, given which operations always do the same.
    pub fn changing_values(
        &self,
        function: &Function,
        is_repeatable: impl Fn(Op) -> bool,
    ) -> FxHashSet<Value> {
        let mut changing = FxHashSet::default();
        for &block in &self.blocks {
            changing.extend(&function.blocks[block].params);
            for inst in function.insts_of(block) {
                if !is_repeatable(inst.op) || inst.args.iter().any(|arg| changing.contains(arg)) {
                    changing.extend(&inst.results);
                }
            }
        }
        changing
    }

    /// Its blocks that have an edge out of it.
    pub fn exiting(&self, cfg: &Cfg) -> impl Iterator<Item = Block> {
        let leaves = |&block: &Block| cfg.successors(block).iter().any(|&next| !self.contains(next));
        self.blocks.iter().copied().filter(leaves)
    }
}
