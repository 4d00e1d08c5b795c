//! Divides a kernel into regions that are entered only at their head, and only from the dispatcher.
//!
//! Regions are as large as they can be, so that loops without a yield stay loops. The values that a thread
//! takes from one region to the next travel in as few variables as will hold them.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{EXITED, Waits};
use crate::analysis::{Cfg, Liveness};
use crate::ir::*;

pub struct Regions<'a> {
    waits: &'a Waits,
    state: Variable,
    /// In the order of the control-flow graph, without the entry.
    heads: Vec<Block>,
    regions: SecondaryMap<Block, Region>,
}

#[derive(Clone, Default)]
struct Region {
    /// Zero for a block that is not a head.
    number: u64,
    blocks: Vec<Block>,
    /// Whether a thread goes on here after a yield.
    is_resumed: bool,
    /// Whether the head starts a loop that lies wholly in the region.
    keeps_loop: bool,
    /// Where the head's parameters are kept, and then the values that it needs from other regions.
    carried: Vec<(Value, Variable)>,
}

impl<'a> Regions<'a> {
    pub fn new(kernel: &mut Function, waits: &'a Waits, irreducible: &[Block], state: Variable) -> Self {
        let cfg = Cfg::new(kernel);
        let yielding = cfg.order().iter().filter(|&&block| waits[block].is_some());
        let resumed: FxHashSet<Block> = yielding.map(|&block| cfg.successors(block)[0]).collect();
        let owners = owners(&cfg, resumed.iter().chain(irreducible).copied());

        let mut this = Self { waits, state, heads: Vec::new(), regions: SecondaryMap::new() };
        for &block in cfg.order() {
            this.regions[owners[&block]].blocks.push(block);
            if owners[&block] == block && block != Block::ENTRY {
                this.heads.push(block);
                let region = &mut this.regions[block];
                region.number = this.heads.len() as u64;
                region.is_resumed = resumed.contains(&block);
                region.keeps_loop =
                    cfg.latches(block).all(|latch| owners[&latch] == block && waits[latch].is_none());
            }
        }
        this.allocate(kernel, &Liveness::new(kernel, &cfg));
        this
    }

    /// Gives a value the variable that it had at earlier heads if it can, which saves moving it.
    fn allocate(&mut self, kernel: &mut Function, liveness: &Liveness) {
        let mut pool = Vec::new();
        let mut previous = FxHashMap::<Value, Variable>::default();
        for &head in &self.heads {
            // The entry block dominates the dispatcher, so its values need no carrying.
            let inherited =
                liveness.live_in(head).iter().filter(|&&value| liveness.home(value) != Some(Block::ENTRY));
            let values: Vec<_> = kernel.blocks[head].params.iter().chain(inherited).copied().collect();
            let mut taken = FxHashSet::default();
            let kept: Vec<_> = values
                .iter()
                .map(|value| previous.get(value).copied().filter(|&kept| taken.insert(kept)))
                .collect();
            for (value, kept) in values.into_iter().zip(kept) {
                let ty = kernel.ty(value);
                let variable = kept
                    .or_else(|| {
                        pool.iter().copied().find(|&free| kernel.variables[free] == ty && taken.insert(free))
                    })
                    .unwrap_or_else(|| {
                        let fresh = kernel.variables.push(ty);
                        pool.push(fresh);
                        taken.insert(fresh);
                        fresh
                    });
                previous.insert(value, variable);
                self.regions[head].carried.push((value, variable));
            }
        }
    }

    pub fn numbered(&self) -> impl Iterator<Item = (u64, Block)> {
        self.heads.iter().map(|&head| (self.regions[head].number, head))
    }

    pub fn is_resumed(&self, head: Block) -> bool {
        self.regions[head].is_resumed
    }

    /// Makes the entry's region end in the block that is returned.
    pub fn wire_entry(&self, kernel: &mut Function) -> Block {
        self.wire_exits(kernel, Block::ENTRY, &FxHashMap::default())
    }

    /// Runs a region at the builder's position.
    pub fn wire(&self, builder: &mut Builder, head: Block) {
        let region = &self.regions[head];
        let (params, inherited) = region.carried.split_at(builder.function.blocks[head].params.len());
        let args = params.iter().map(|&(_, variable)| builder.get(variable)).collect();
        let renamed: FxHashMap<_, _> =
            inherited.iter().map(|&(value, variable)| (value, builder.get(variable))).collect();
        builder.jump(Edge { target: head, args });
        builder.function.map_uses(&region.blocks, |_, value| *renamed.get(&value).unwrap_or(&value));
        builder.block = self.wire_exits(builder.function, head, &renamed);
    }

    /// Makes every way out of a region record where the thread goes next, and lead to one new block.
    fn wire_exits(&self, kernel: &mut Function, head: Block, renamed: &FxHashMap<Value, Value>) -> Block {
        let end = kernel.add_block();
        for &block in &self.regions[head].blocks {
            let terminator = kernel.blocks[block].terminator.clone();
            if terminator == Terminator::Exit {
                let mut builder = Builder::new(kernel, block);
                builder.set(self.state, EXITED);
                builder.jump(end);
            }
            for (index, edge) in terminator.edges().iter().enumerate() {
                let next = &self.regions[edge.target];
                if next.number == 0 || edge.target == head && next.keeps_loop {
                    continue;
                }
                let way_out = kernel.split_edge(block, index);
                let mut builder = Builder::new(kernel, way_out);
                for (position, (value, variable)) in next.carried.iter().enumerate() {
                    builder.set(*variable, *edge.args.get(position).or(renamed.get(value)).unwrap_or(value));
                }
                builder.set(self.state, next.number | self.waits[block].unwrap_or(0));
                builder.jump(end);
            }
        }
        end
    }
}

/// The head of each block's region. A block that is entered from two regions must start its own.
fn owners(cfg: &Cfg, required: impl Iterator<Item = Block>) -> FxHashMap<Block, Block> {
    let mut heads: FxHashSet<Block> = required.chain([Block::ENTRY]).collect();
    loop {
        let mut owners = FxHashMap::<Block, Block>::default();
        for &block in cfg.order() {
            let mut earlier = cfg.predecessors(block).iter().filter_map(|from| owners.get(from).copied());
            let inherited = earlier
                .next()
                .filter(|&first| !heads.contains(&block) && earlier.all(|other| other == first));
            owners.insert(block, inherited.unwrap_or(block));
        }
        let is_reentered = |&block: &Block| {
            owners[&block] != block && cfg.latches(block).any(|latch| owners[&latch] != owners[&block])
        };
        let reentered: Vec<_> = cfg.order().iter().copied().filter(is_reentered).collect();
        if reentered.is_empty() {
            return owners;
        }
        heads.extend(reentered);
    }
}
