//! Finds the parts of what looks like an unrolled loop. Whether it is one is for the [proof](super::proof).
//!
//! ```text
//! if count - 1 >= copies:     the test of `skip`
//!     loop: body × copies     `main`
//! if count % copies != 0:     the test of `zero_test`
//!     loop: body              `rolled`, which may be peeled instead, and may come first
//! ```

use rustc_hash::FxHashSet;

use crate::analysis::{Cfg, Dominators, Loop, Loops, postorder};
use crate::ir::*;

/// The proof takes time in proportion to the square of the copies, and to the size of the main loop.
const COPIES: [u64; 2] = [4, 8];
const MAX_INSTRUCTIONS: usize = 1024;

/// Both tests skip their loops along the first edge, and enter them along the second.
pub const SKIP: usize = 0;
pub const ENTER: usize = 1;

pub struct Unrolled {
    pub count: Value,
    pub copies: i64,
    /// `count % copies`
    pub remainder: Value,
    pub skip: Block,
    pub zero_test: Block,
    pub is_remainder_first: bool,
    pub main: Cycle,
    /// The loop that is to do all of the work.
    pub rolled: Cycle,
    /// Where control goes after both.
    pub end: Block,
}

/// Blocks that run repeatedly, from the header to the latch, whose branch decides whether to go round again.
pub struct Cycle {
    pub header: Block,
    pub latch: Block,
    /// The index of the latch's edge that leaves.
    pub exit: usize,
    /// The next value of each of the header's parameters: a value plus a constant.
    pub next: Vec<(Value, i64)>,
    /// Whether the header ends with the zero test, which is to be passed.
    pub is_peeled: bool,
}

impl Unrolled {
    /// The first of the two tests.
    pub fn start(&self) -> Block {
        if self.is_remainder_first { self.zero_test } else { self.skip }
    }

    /// Whether control can come in only at the start.
    pub fn has_one_entry(&self, cfg: &Cfg) -> bool {
        let onwards = |block| cfg.successors(block).iter().copied().filter(|&next| next != self.end);
        let blocks = FxHashSet::from_iter(postorder([self.start()], onwards));
        let mut later = blocks.iter().filter(|&&block| block != self.start());
        later.all(|&block| cfg.predecessors(block).iter().all(|from| blocks.contains(from)))
    }
}

pub struct Finder<'f> {
    pub function: &'f Function,
    pub cfg: &'f Cfg,
    pub dominators: &'f Dominators,
}

impl Finder<'_> {
    pub fn find_all(&self) -> Vec<Unrolled> {
        let loops = Loops::new(self.cfg, self.dominators).natural;
        loops.iter().flat_map(|main| [true, false].map(|first| self.find(main, first))).flatten().collect()
    }

    /// Takes `main` for the main loop.
    fn find(&self, main: &Loop, is_remainder_first: bool) -> Option<Unrolled> {
        let Self { function, dominators, .. } = *self;
        // nvcc marks the loops that it has unrolled at the program's own request.
        if function.blocks[main.header].stays_rolled
            || function.insts_in(&main.blocks).count() > MAX_INSTRUCTIONS
        {
            return None;
        }
        let main = self.cycle(main.header)?;
        let skip = dominators.parent(main.header)?;
        let skip = if self.branch(skip).is_some() { skip } else { dominators.parent(skip)? };
        let after_main = self.beyond(skip, SKIP)?.target;
        let zero_test = if is_remainder_first { dominators.parent(skip)? } else { after_main };
        let remainder = self.compared_with(zero_test, 0)?;
        let (Op::Binary(Binary::And), &[count, mask]) = function.producer(remainder)? else { return None };
        let copies =
            function.as_constant(mask)?.checked_add(1).filter(|copies| COPIES.contains(copies))? as i64;

        let entered = self.branch(zero_test)?.1[ENTER].target;
        let next = function.blocks[entered].terminator.edges().first()?.target;
        let rolled = self.cycle(entered).or_else(|| self.cycle(next));
        let (rolled, end) = match is_remainder_first {
            true => (rolled?, after_main),
            false => (
                rolled.or_else(|| self.first_copy(zero_test, remainder, &main, copies))?,
                self.beyond(zero_test, SKIP)?.target,
            ),
        };
        Some(Unrolled { count, copies, remainder, skip, zero_test, is_remainder_first, main, rolled, end })
    }

    /// The loop that starts at a block, if its test comes last.
    fn cycle(&self, header: Block) -> Option<Cycle> {
        let [last] = self.cfg.latches(header).collect::<Vec<_>>()[..] else { return None };
        let latch = if self.branch(last).is_some() { last } else { self.dominators.parent(last)? };
        let (again, edge) = (0..2).find_map(|index| {
            Some((index, self.beyond(latch, index).filter(|edge| edge.target == header)?))
        })?;
        Some(Cycle {
            header,
            latch,
            exit: 1 - again,
            next: edge.args.iter().map(|&arg| (arg, 0)).collect(),
            is_peeled: false,
        })
    }

    /// The first copy of a peeled remainder, as a loop. What it passes to the end shows its next state.
    fn first_copy(&self, header: Block, remainder: Value, main: &Cycle, copies: i64) -> Option<Cycle> {
        let (if_none, after_main) = (self.beyond(header, SKIP)?, self.beyond(main.latch, main.exit)?);
        let within = self.cfg.order().get(self.cfg.position(header)..self.cfg.position(if_none.target))?;
        let &latch = within.iter().find(|&&block| self.compared_with(block, 1) == Some(remainder))?;
        let if_one = self.beyond(latch, 0).filter(|edge| edge.target == if_none.target)?;
        let next = |(index, &param): (usize, &Value)| match if_none.args.iter().position(|&arg| arg == param)
        {
            Some(position) => Some((if_one.args[position], 0)),
            None => {
                let [_, step] = self.function.as_sum(*after_main.args.get(index)?)?;
                Some((param, self.function.ty(step).signed(self.function.as_constant(step)?) / copies))
            }
        };
        let next = self.function.blocks[header].params.iter().enumerate().map(next).collect::<Option<_>>()?;
        Some(Cycle { header, latch, exit: 0, next, is_peeled: true })
    }

    pub fn branch(&self, block: Block) -> Option<(Value, &[Edge; 2])> {
        match &self.function.blocks[block].terminator {
            Terminator::Branch(condition, edges) => Some((*condition, edges)),
            _ => None,
        }
    }

    /// The operation and the operands of the comparison on which a block branches.
    pub fn comparison(&self, block: Block) -> Option<(Compare, [Value; 2])> {
        match self.function.producer(self.branch(block)?.0)? {
            (Op::Compare(op), &[a, b]) => Some((op, [a, b])),
            _ => None,
        }
    }

    fn compared_with(&self, block: Block, constant: u64) -> Option<Value> {
        let (op, [value, other]) = self.comparison(block)?;
        (op == Compare::Equal && self.function.as_constant(other) == Some(constant)).then_some(value)
    }

    /// One of a branch's edges, or the next if that only leads through an empty block.
    fn beyond(&self, block: Block, index: usize) -> Option<&Edge> {
        let edge = &self.branch(block)?.1[index];
        Some(match &self.function.blocks[edge.target] {
            BlockData { params, insts, terminator: Terminator::Jump(next), .. }
                if params.is_empty() && insts.is_empty() =>
            {
                next
            }
            _ => edge,
        })
    }
}
