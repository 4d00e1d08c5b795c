//! Dominators, by the iterative method of Cooper, Harvey and Kennedy.

use std::ops::Range;

use cranelift_entity::SecondaryMap;

use super::Cfg;
use crate::ir::Block;

pub struct Dominators {
    parents: SecondaryMap<Block, Option<Block>>,
    /// Each block's descendants in the tree, as a range of preorder numbers that starts with its own.
    subtrees: SecondaryMap<Block, Range<u32>>,
}

impl Dominators {
    pub fn new(cfg: &Cfg) -> Self {
        let (&root, rest) = cfg.order().split_first().expect("a graph holds its root");
        let mut parents = SecondaryMap::<Block, Option<Block>>::new();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in rest {
                let processed =
                    cfg.predecessors(block).iter().filter(|&&from| from == root || parents[from].is_some());
                let parent = processed.copied().reduce(|mut a, mut b| {
                    while a != b {
                        let later = if cfg.position(a) > cfg.position(b) { &mut a } else { &mut b };
                        *later = parents[*later].unwrap_or(root);
                    }
                    a
                });
                changed |= std::mem::replace(&mut parents[block], parent) != parent;
            }
        }

        let mut sizes = SecondaryMap::with_default(1);
        for &block in rest.iter().rev() {
            sizes[parents[block].unwrap_or(root)] += sizes[block];
        }
        let mut subtrees = SecondaryMap::<Block, Range<u32>>::new();
        subtrees[root] = 0..1;
        for &block in rest {
            let parent = &mut subtrees[parents[block].unwrap_or(root)];
            let start = parent.end;
            parent.end += sizes[block];
            subtrees[block] = start..start + 1;
        }
        Self { parents, subtrees }
    }

    /// The immediate dominator.
    pub fn parent(&self, block: Block) -> Option<Block> {
        self.parents[block]
    }

    /// Whether every path to `block` passes `dominator`, which may be the block itself.
    pub fn dominates(&self, dominator: Block, block: Block) -> bool {
        self.subtrees[dominator].contains(&self.subtrees[block].start)
    }

    /// For each block, the joins at which its dominance ends.
    pub fn frontiers(&self, cfg: &Cfg) -> SecondaryMap<Block, Vec<Block>> {
        let mut frontiers = SecondaryMap::<Block, Vec<Block>>::new();
        for &join in cfg.order() {
            for &predecessor in cfg.predecessors(join) {
                for block in std::iter::successors(Some(predecessor), |&block| self.parent(block)) {
                    if Some(block) == self.parent(join) || frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                }
            }
        }
        frontiers
    }
}
