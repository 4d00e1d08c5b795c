//! Which values differ between the lanes of a CPU's vector, and where those part and meet again.
//!
//! Unlike [`Uniformity`](super::Uniformity), it compares only lanes that run a block together.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Cfg, Dominators, Loop, PostDominators};
use crate::ir::*;

pub struct Divergence<'f> {
    function: &'f Function,
    cfg: &'f Cfg,
    loops: &'f [Loop],
    frontiers: SecondaryMap<Block, Vec<Block>>,
    post_dominators: PostDominators,
    values: EntitySet<Value>,
    homes: SecondaryMap<Value, Option<Block>>,
    forks: EntitySet<Block>,
    joins: EntitySet<Block>,
    /// For each block, the innermost of its loops that lanes leave at different times.
    left_singly: SecondaryMap<Block, Option<usize>>,
}

impl<'f> Divergence<'f> {
    /// Outer loops come before inner ones.
    pub fn new(function: &'f Function, cfg: &'f Cfg, dominators: &Dominators, loops: &'f [Loop]) -> Self {
        let (frontiers, post_dominators) = (dominators.frontiers(cfg), PostDominators::new(function, cfg));
        let (values, homes, forks, joins, left_singly) = Default::default();
        let mut this = Self {
            function,
            cfg,
            loops,
            frontiers,
            post_dominators,
            values,
            homes,
            forks,
            joins,
            left_singly,
        };
        for &block in cfg.order() {
            function.definitions_in(block).for_each(|value| this.homes[value] = Some(block));
        }
        this.values.extend(function.params().iter().copied());
        while cfg.order().iter().fold(false, |changed, &block| this.visit(block) | changed) {}
        this
    }

    pub fn varies(&self, value: Value, used_in: Block) -> bool {
        let made_in = self.homes[value].and_then(|home| self.left_singly[home]);
        self.values.contains(value)
            || matches!(self.function.as_input(value), Some(Input::ThreadIndex { axis: 0, .. } | Input::Lane))
            || made_in.is_some_and(|index| !self.loops[index].contains(used_in))
    }

    /// The blocks whose branch can send lanes both ways.
    pub fn forks(&self) -> impl Iterator<Item = Block> {
        self.cfg.order().iter().copied().filter(|&block| self.forks.contains(block))
    }

    /// Whether lanes can come to a block by different ways.
    pub fn is_join(&self, block: Block) -> bool {
        self.joins.contains(block)
    }

    /// The loops that lanes can leave at different times.
    pub fn loops_left_singly(&self) -> impl Iterator<Item = &Loop> {
        let is_left = |&(index, the_loop): &(usize, &Loop)| self.left_singly[the_loop.header] == Some(index);
        self.loops.iter().enumerate().filter(is_left).map(|(_, the_loop)| the_loop)
    }

    /// Where all paths from a fork have met again.
    pub fn end(&self, fork: Block) -> Option<Block> {
        self.post_dominators.parent(fork)
    }

    fn visit(&mut self, block: Block) -> bool {
        let (function, mut changed) = (self.function, false);
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            if self.is_join(block)
                || function.edges_to(self.cfg, block).any(|edge| self.varies(edge.args[index], block))
            {
                changed |= self.values.insert(param);
            }
        }
        for inst in function.insts_of(block) {
            let follows_args = match inst.op {
                Op::Clock | Op::Subgroup(Collective::Ballot | Collective::Reduce(_)) => continue,
                Op::Load(access) => access.is_weak() && matches!(access.space, Space::Global | Space::Shared),
                op => op.is_pure(),
            };
            if !follows_args || inst.args.iter().any(|&arg| self.varies(arg, block)) {
                inst.results.iter().for_each(|&result| changed |= self.values.insert(result));
            }
        }
        let condition = function.blocks[block].terminator.condition();
        if condition.is_some_and(|condition| self.varies(condition, block)) && self.forks.insert(block) {
            self.part(block);
            return true;
        }
        changed
    }

    fn part(&mut self, fork: Block) {
        self.find_joins(fork, self.function.blocks[fork].terminator.edges().iter().map(|edge| edge.target));
        let (cfg, end) = (self.cfg, self.end(fork));
        for (index, the_loop) in self.loops.iter().enumerate() {
            let is_left = the_loop.contains(fork) && !end.is_some_and(|end| the_loop.contains(end));
            if is_left && self.left_singly[the_loop.header] != Some(index) {
                for &block in &the_loop.blocks {
                    self.left_singly[block] = self.left_singly[block].max(Some(index));
                }
                let exits = the_loop.blocks.iter().flat_map(|&block| cfg.successors(block));
                self.find_joins(the_loop.header, exits.copied().filter(|&next| !the_loop.contains(next)));
            }
        }
    }

    /// Follows the ways that start at these blocks until only one is left. Going round a loop ends a way.
    fn find_joins(&mut self, origin: Block, starts: impl Iterator<Item = Block>) {
        let mut ways = BTreeMap::<usize, usize>::new();
        let mut steps: Vec<_> = starts.map(|start| (origin, start)).zip(self.cfg.order().len()..).collect();
        loop {
            for ((from, to), way) in steps.drain(..) {
                let position = self.cfg.position(to);
                if position <= self.cfg.position(from) {
                    let is_around = position <= self.cfg.position(origin);
                    self.joins.extend((is_around && self.cfg.latches(to).count() > 1).then_some(to));
                } else if *ways.entry(position).or_insert(way) != way {
                    self.joins.insert(to);
                    ways.insert(position, position);
                }
            }
            let Some((position, way)) = ways.pop_first().filter(|_| !ways.is_empty()) else { return };
            // No other way leads into what a block dominates.
            let block = self.cfg.order()[position];
            steps.extend(self.frontiers[block].iter().map(|&next| ((block, next), way)));
        }
    }
}
