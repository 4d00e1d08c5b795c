//! The compiler merges values at joins too, where we cannot [tie](super::joins) them.
//!
//! From a divergent branch the vectoriser looks for joins only a few blocks ahead, unless one side leads straight to
//! the end of both. So each branch without such a side gets a shortcut there, which no thread takes.

use super::Drift;
use crate::analysis::{Cfg, Divergence, Loop};
use crate::ir::*;

pub struct Shortcut {
    fork: Block,
    /// The edge of the fork on which it starts.
    side: usize,
    /// None if the paths only meet by leaving the function.
    target: Option<Block>,
}

impl Shortcut {
    pub fn all(function: &Function, cfg: &Cfg, divergence: &Divergence, loops: &[Loop]) -> Vec<Self> {
        let mut shortcuts = Vec::new();
        for fork in divergence.forks() {
            let (edges, end) = (function.blocks[fork].terminator.edges(), divergence.end(fork));
            if edges.iter().any(|edge| leads_straight(function, cfg, edge.target, end)) {
                continue;
            }
            // The later side is never the way round a loop.
            let side = usize::from(cfg.position(edges[1].target) > cfg.position(edges[0].target));
            shortcuts.push(Self { fork, side, target: end });
            // An edge out of a loop does not count for the joins inside.
            if let Some(the_loop) = loops.iter().rfind(|the_loop| the_loop.contains(fork))
                && edges.iter().all(|edge| the_loop.contains(edge.target))
                && !end.is_some_and(|end| the_loop.contains(end))
            {
                shortcuts.push(Self { fork, side, target: Some(the_loop.header) });
            }
        }
        shortcuts
    }

    pub fn build(&self, function: &mut Function, drift: &mut Drift) {
        let terminator = std::mem::take(&mut function.blocks[self.fork].terminator);
        let mut builder = Builder::new(function, self.fork);
        let never = drift.never(&mut builder);
        builder.terminate(terminator);

        let start = function.split_edge(self.fork, self.side);
        let onwards = function.blocks[start].terminator.edges()[0].clone();
        let target = self.target.unwrap_or_else(|| add_return(function));
        let params = function.blocks[target].params.clone();
        let args = params.into_iter().map(|param| function.constant(function.ty(param), 0)).collect();
        function.blocks[start].terminator = Terminator::Branch(never, [Edge { target, args }, onwards]);
    }
}

/// Whether the way will be one block at most. A callee may bring branches.
fn leads_straight(function: &Function, cfg: &Cfg, mut block: Block, end: Option<Block>) -> bool {
    while Some(block) != end {
        if cfg.predecessors(block).len() > 1
            || function.insts_of(block).any(|inst| matches!(inst.op, Op::Call(_)))
        {
            return false;
        }
        match cfg.successors(block) {
            &[next] => block = next,
            others => return others.is_empty(),
        }
    }
    true
}

fn add_return(function: &mut Function) -> Block {
    let block = function.add_block();
    let results = function.returns.clone().into_iter().map(|ty| function.add_param(block, ty)).collect();
    function.blocks[block].terminator = Terminator::Return(results);
    block
}
