//! Random conditions, and which threads are sure to agree on them.

use super::generate::{Company, Generator};
use super::interpret::Place;
use super::*;

/// The largest groups of threads in which a condition does not vary.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Agreement {
    Block,
    /// Among the members of the current mask.
    Members,
    /// Each eight lanes.
    Tile,
    None,
}

impl Generator {
    /// A value of zero or one, on which threads that are together agree at least this much.
    pub(super) fn condition(&mut self, company: Company, least: Agreement) -> (Operand, Agreement) {
        let choice = self.random.u8(0..8);
        let (condition, agreement) = match company.mask {
            _ if choice < 2 && least == Agreement::None => {
                let data = self.data();
                (self.random_bit(data), Agreement::None)
            }
            Some(mask) if choice == 2 && least >= Agreement::Members => {
                let (collective, data) = (self.pick(&[Collective::Ballot, Collective::Sum]), self.data());
                let vote = self.random_bit(data);
                let summary = self.warp(collective, mask, [vote, vote]);
                (self.random_bit(summary), Agreement::Members)
            }
            _ if choice < 7 && least > Agreement::Block => self.on_the_thread_index(least),
            _ => (self.random_bit(Operand::Block), Agreement::Block),
        };
        match company.iteration.filter(|_| self.random.bool()) {
            Some(iteration) => {
                let flip = self.random_bit(iteration);
                (self.compute(Operation::Xor, condition, flip), agreement)
            }
            None => (condition, agreement),
        }
    }

    pub(super) fn random_bit(&mut self, value: Operand) -> Operand {
        let (factor, threshold) = (self.random.u32(..) | 1, self.random.u32(1 << 30..3 << 30));
        let offset = Operand::Constant(self.random.u32(..));
        let moved = self.compute(Operation::Add, value, offset);
        let hash = self.compute(Operation::Mul, moved, Operand::Constant(factor));
        self.compute(Operation::Less, hash, Operand::Constant(threshold))
    }

    /// Arithmetic of the kind that the compiler reasons about. Trying it in each thread tells how it varies.
    pub(super) fn on_the_thread_index(&mut self, least: Agreement) -> (Operand, Agreement) {
        use Operation::*;
        let shape = self.kernel.block;
        loop {
            let start = self.pick(&[
                Operand::Thread,
                Operand::Thread,
                Operand::ThreadAxis(0),
                Operand::ThreadAxis(1),
            ]);
            let mut chain = Vec::new();
            for _ in 0..self.random.u8(0..3) {
                chain.push(match self.pick(&[Add, And, And, Or, Xor, Shl, Shr, Shr, Mul]) {
                    shift @ (Shl | Shr) => (shift, self.random.u32(1..7)),
                    other => (other, self.pick(&[1, 3, 8, 16, 24, 31, 32, 33, 63, 64, 96, !7, !15, !31])),
                });
            }
            chain
                .push((self.pick(&[Less, Less, Equal]), self.pick(&[0, 1, 2, 5, 8, 16, 31, 32, 33, 48, 64])));
            let is_reversed = self.random.bool();
            let last = chain.len() - 1;

            let evaluate = |thread| {
                let first = Place { thread, block: 0, shape }.read(start, &[]);
                chain.iter().enumerate().fold(first, |value, (index, &(operation, constant))| {
                    match is_reversed && index == last {
                        true => operation.apply(constant, value),
                        false => operation.apply(value, constant),
                    }
                })
            };
            let truths: Vec<_> = (0..self.kernel.threads()).map(evaluate).collect();
            let agree_in =
                |size: usize| truths.chunks(size).all(|group| group.iter().all(|&truth| truth == group[0]));
            let sizes = [(truths.len(), Agreement::Block), (32, Agreement::Members), (8, Agreement::Tile)];
            let agreement = sizes
                .into_iter()
                .find(|&(size, _)| agree_in(size))
                .map_or(Agreement::None, |(_, found)| found);
            // Most that do not vary at all are dull.
            if agreement > least || agreement == Agreement::Block && self.random.u8(0..16) != 0 {
                continue;
            }
            let emit = |value, (index, &(operation, constant)): (usize, &(Operation, u32))| match is_reversed
                && index == last
            {
                true => self.compute(operation, Operand::Constant(constant), value),
                false => self.compute(operation, value, Operand::Constant(constant)),
            };
            return (chain.iter().enumerate().fold(start, emit), agreement);
        }
    }

    /// Who is together on each side of a branch: first where the condition holds, then where it does not.
    pub(super) fn split(
        &mut self,
        company: Company,
        condition: Operand,
        agreement: Agreement,
    ) -> [Company; 2] {
        let with_mask = |mask| Company { has_block: false, mask, ..company };
        match (agreement, company.mask) {
            (Agreement::Block, _) => [company; 2],
            (Agreement::Members, mask) => [with_mask(mask); 2],
            (Agreement::Tile, Some(mask)) if self.random.bool() => [with_mask(Some(self.own_tile(mask))); 2],
            (_, Some(mask)) if self.random.bool() => {
                let opposite = self.compute(Operation::Xor, condition, Operand::Constant(1));
                [condition, opposite]
                    .map(|side| with_mask(Some(self.warp(Collective::Ballot, mask, [side, side]))))
            }
            _ => [with_mask(None); 2],
        }
    }

    /// The members that are among the same eight lanes.
    pub(super) fn own_tile(&mut self, mask: Operand) -> Operand {
        let first = self.compute(Operation::And, Operand::Thread, Operand::Constant(24));
        let tile = self.compute(Operation::Shl, Operand::Constant(0xff), first);
        self.compute(Operation::And, tile, mask)
    }
}
