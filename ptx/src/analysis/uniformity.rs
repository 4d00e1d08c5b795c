//! Which threads agree on a value, and which run a block together.
//!
//! The question is always asked for the sake of some synchronising instructions. Paths that lead to none of
//! them are left out, so that a thread which returns early does not make the rest look divergent.

use cranelift_entity::SecondaryMap;

use super::{Cfg, PostDominators, postorder};
use crate::abi::WARP_SIZE;
use crate::ir::*;

/// How much a value can differ between threads. More is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Variance {
    /// The same in the whole block.
    #[default]
    None,
    /// The lanes of a warp differ in no more than so many low bits.
    LowBits(u32),
}

impl Variance {
    pub const BETWEEN_WARPS: Self = Self::LowBits(0);
    pub const ANY: Self = Self::LowBits(64);

    /// The variance of a result whose bits each depend on all bits of the operand.
    fn smeared(self) -> Self {
        if self > Self::BETWEEN_WARPS { Self::ANY } else { self }
    }

    fn low_bits(self) -> u32 {
        match self {
            Self::None => 0,
            Self::LowBits(bits) => bits,
        }
    }
}

pub struct Uniformity<'f> {
    function: &'f Function,
    /// The blocks from which a site can be reached.
    cfg: Cfg,
    values: SecondaryMap<Value, Variance>,
    /// How much threads can differ in whether, and how often, they run a block.
    control: SecondaryMap<Block, Variance>,
    /// How much threads can differ in which way they leave a block.
    branches: SecondaryMap<Block, Variance>,
    joins: PostDominators,
}

impl<'f> Uniformity<'f> {
    /// `sites` are the blocks that synchronise.
    pub fn new(function: &'f Function, full: &Cfg, sites: &[Block]) -> Self {
        let mut relevant = SecondaryMap::<Block, bool>::new();
        for block in postorder(sites.iter().copied(), |block| full.predecessors(block).iter().copied()) {
            relevant[block] = true;
        }
        let onwards = |block| full.successors(block).iter().copied().filter(|&next| relevant[next]);
        let cfg = Cfg::from_edges(Block::ENTRY, onwards);
        let joins = PostDominators::new(function, &cfg);
        let (values, control, branches) = Default::default();
        let mut uniformity = Self { function, cfg, values, control, branches, joins };
        uniformity.solve();
        uniformity
    }

    pub fn control(&self, block: Block) -> Variance {
        self.control[block]
    }

    /// The blocks by which some threads of a block can leave for good, while others go on to a site.
    pub fn early_exits(&self) -> Vec<Block> {
        let way_out = |&block: &Block| {
            let Terminator::Branch(condition, edges) = &self.function.blocks[block].terminator else {
                return None;
            };
            let is_divergent = self.of(*condition).max(self.control[block]) > Variance::None;
            let [a, b] =
                edges.each_ref().map(|edge| Some(edge.target).filter(|&next| !self.cfg.contains(next)));
            a.xor(b).filter(|_| is_divergent)
        };
        self.cfg.order().iter().filter_map(way_out).collect()
    }

    /// The blocks whose branch can send the lanes of one warp both ways, each of which leads to a site.
    pub fn forks(&self) -> impl Iterator<Item = Block> {
        self.cfg.order().iter().copied().filter(|&block| self.branches[block] > Variance::BETWEEN_WARPS)
    }

    /// All that lies between a branch and its join.
    pub fn between(&self, branch: Block) -> Vec<Block> {
        let join = self.join(branch);
        let onwards =
            |block| self.cfg.successors(block).iter().copied().filter(move |&next| Some(next) != join);
        postorder(onwards(branch), onwards)
    }

    pub fn of(&self, value: Value) -> Variance {
        match self.function.as_input(value) {
            Some(Input::ThreadIndex { .. } | Input::FlatThreadIndex) => Variance::ANY,
            Some(Input::Lane) => Variance::LowBits(WARP_SIZE.ilog2()),
            Some(Input::Warp { .. }) => Variance::BETWEEN_WARPS,
            _ => self.values[value],
        }
    }

    fn solve(&mut self) {
        let function = self.function;
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for block in self.cfg.order().to_vec() {
                for (index, &param) in function.blocks[block].params.iter().enumerate() {
                    let incoming = function.edges_to(&self.cfg, block).map(|edge| self.of(edge.args[index]));
                    changed |= self.raise(param, incoming.max().unwrap_or_default());
                }
                for inst in function.insts_of(block) {
                    // Threads that are out of step can see memory at different times.
                    let timing = if inst.op.is_pure() { Variance::None } else { self.control[block] };
                    let variance = self.of_result(inst).max(timing);
                    inst.results.iter().for_each(|&result| changed |= self.raise(result, variance));
                }
                let condition = function.blocks[block].terminator.condition();
                let variance = condition.map_or(Variance::None, |condition| self.of(condition).smeared());
                if self.cfg.successors(block).len() > 1 && variance > self.branches[block] {
                    self.branches[block] = variance;
                    self.diverge(block, variance);
                    changed = true;
                }
            }
        }
    }

    fn raise(&mut self, value: Value, variance: Variance) -> bool {
        let old = self.values[value];
        self.values[value] = old.max(variance);
        variance > old
    }

    fn diverge(&mut self, branch: Block, variance: Variance) {
        // It lies within what another branch has marked, and so does all that it would mark.
        if self.control[branch] >= variance {
            return;
        }
        let between = self.between(branch);
        for &block in &between {
            self.control[block] = self.control[block].max(variance);
        }
        for block in between.into_iter().chain(self.join(branch)) {
            for &param in &self.function.blocks[block].params {
                self.raise(param, variance);
            }
        }
    }

    /// The block where a branch's paths have met again.
    fn join(&self, branch: Block) -> Option<Block> {
        self.joins.parent(branch)
    }

    fn of_result(&self, inst: &InstData) -> Variance {
        let args = &inst.args[..];
        let widest = args.iter().map(|&arg| self.of(arg)).max().unwrap_or_default();
        match inst.op {
            op if op.is_pure() && widest <= Variance::BETWEEN_WARPS => widest,
            Op::Binary(op) => self.of_binary(op, args[0], args[1]),
            Op::Compare(Compare::ULess | Compare::SLess) => self.of_ordering(args[0], args[1]),
            Op::Convert(Conversion::ZeroExtend | Conversion::Truncate) => widest,
            Op::Convert(Conversion::SignExtend) if widest.low_bits() < self.function.ty(args[0]).bits() => {
                widest
            }
            Op::Load(Access {
                space: Space::Global | Space::Shared | Space::Param,
                consistency: Consistency::Weak | Consistency::ReadOnly,
            }) => widest.smeared(),
            Op::Warp(Collective::Ballot | Collective::Reduce(_)) => {
                self.of(args[0]).smeared().max(Variance::BETWEEN_WARPS)
            }
            Op::Warp(Collective::Shuffle) => {
                let agreed = self.of(args[1]).min(self.of(args[2])).smeared();
                agreed.max(self.of(args[0]).smeared()).max(Variance::BETWEEN_WARPS)
            }
            Op::Subgroup(Collective::Ballot) => Variance::BETWEEN_WARPS,
            _ => Variance::ANY,
        }
    }

    fn of_binary(&self, op: Binary, a: Value, b: Value) -> Variance {
        let (bits_a, bits_b) = (self.of(a).low_bits(), self.of(b).low_bits());
        let (bounds_a, bounds_b) = (self.function.bounds(a), self.function.bounds(b));
        let width = self.function.ty(a).bits();
        let shift =
            self.function.as_constant(b).filter(|&shift| shift < width.into()).map(|shift| shift as u32);
        let widest = bits_a.max(bits_b);
        Variance::LowBits(match (op, shift) {
            (Binary::And, _) => {
                let varying =
                    !u64::MAX.unbounded_shl(widest) & bounds_a.possible_bits() & bounds_b.possible_bits();
                u64::BITS - varying.leading_zeros()
            }
            (Binary::Or | Binary::Xor, _) => widest,
            // No carry leaves the varying bits.
            (Binary::Add, _) if bounds_a.possible_bits() & bounds_b.possible_bits() == 0 => widest,
            (Binary::Add, _) if bits_a == 0 && bounds_a.trailing_zeros >= bits_b => bits_b,
            (Binary::Add, _) if bits_b == 0 && bounds_b.trailing_zeros >= bits_a => bits_a,
            (Binary::Shl, Some(shift)) => (bits_a + shift).min(64),
            (Binary::UShr, Some(shift)) => bits_a.min(width).saturating_sub(shift),
            (Binary::SShr, Some(shift)) if bits_a < width => bits_a.saturating_sub(shift),
            _ => 64,
        })
    }

    /// `a < b` is the same in all lanes if the threshold falls between the ranges that warps cover.
    fn of_ordering(&self, a: Value, b: Value) -> Variance {
        let (bits_a, bits_b) = (self.of(a).low_bits(), self.of(b).low_bits());
        let is_aligned = match (bits_a, bits_b) {
            (_, 0) => self.function.bounds(b).trailing_zeros >= bits_a,
            (0, _) => self.function.as_constant(a).is_some_and(|a| a.trailing_ones() >= bits_b),
            _ => false,
        };
        if is_aligned && bits_a.max(bits_b) < self.function.ty(a).bits() {
            Variance::BETWEEN_WARPS
        } else {
            Variance::ANY
        }
    }
}
