//! The control-flow graph.

use std::hash::Hash;

use cranelift_entity::{EntitySet, SecondaryMap};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::ir::{Block, Function};

/// The blocks that a root reaches, and the distinct edges between them.
pub struct Cfg {
    order: Vec<Block>,
    nodes: SecondaryMap<Block, Node>,
}

#[derive(Clone, Default)]
struct Node {
    position: Option<u32>,
    predecessors: SmallVec<[Block; 2]>,
    successors: SmallVec<[Block; 2]>,
}

impl Cfg {
    pub fn new(function: &Function) -> Self {
        // The search takes the last edge first, which leaves the first edge's target earlier in the order.
        let successors =
            |block| function.blocks[block].terminator.edges().iter().rev().map(|edge| edge.target);
        Self::from_edges(Block::ENTRY, successors)
    }

    pub fn from_edges<I: IntoIterator<Item = Block>>(root: Block, successors: impl Fn(Block) -> I) -> Self {
        let mut seen = EntitySet::new();
        let mut order = search([root], &successors, |block| seen.insert(block));
        order.reverse();
        let mut nodes = SecondaryMap::<Block, Node>::new();
        for (position, &block) in order.iter().enumerate() {
            nodes[block].position = Some(position as u32);
            for successor in successors(block) {
                if nodes[successor].predecessors.last() != Some(&block) {
                    nodes[successor].predecessors.push(block);
                    nodes[block].successors.push(successor);
                }
            }
        }
        Self { order, nodes }
    }

    /// Reverse postorder: the root first, and every block after those that dominate it.
    pub fn order(&self) -> &[Block] {
        &self.order
    }

    pub fn contains(&self, block: Block) -> bool {
        self.nodes[block].position.is_some()
    }

    /// A block's place in the [order](Self::order). Blocks outside the graph come last.
    pub fn position(&self, block: Block) -> usize {
        self.nodes[block].position.map_or(usize::MAX, |position| position as usize)
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.nodes[block].predecessors
    }

    pub fn successors(&self, block: Block) -> &[Block] {
        &self.nodes[block].successors
    }

    /// The sources of the edges to a block that go against the order, and so close a cycle.
    pub fn latches(&self, block: Block) -> impl Iterator<Item = Block> {
        let predecessors = self.predecessors(block).iter().copied();
        predecessors.filter(move |&from| self.position(from) >= self.position(block))
    }
}

/// Everything that the roots reach in a graph, each node after those first reached through it.
pub fn postorder<N: Copy + Eq + Hash, I: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    successors: impl Fn(N) -> I,
) -> Vec<N> {
    let mut seen = FxHashSet::default();
    search(roots, successors, |node| seen.insert(node))
}

fn search<N: Copy, I: IntoIterator<Item = N>>(
    roots: impl IntoIterator<Item = N>,
    successors: impl Fn(N) -> I,
    mut is_new: impl FnMut(N) -> bool,
) -> Vec<N> {
    let (mut order, mut path) = (Vec::new(), Vec::new());
    for root in roots {
        if is_new(root) {
            path.push((root, successors(root).into_iter()));
        }
        while let Some((node, unvisited)) = path.last_mut() {
            match unvisited.find(|&next| is_new(next)) {
                Some(next) => path.push((next, successors(next).into_iter())),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}
