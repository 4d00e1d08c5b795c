//! The statements in which threads exchange values.
//!
//! They write one half of the mail while the other is read, and change over at each barrier, so there is no race.

use super::generate::{ALWAYS, Generator};
use super::*;

impl Generator {
    /// The index of a thread's mail in the half that is written in this phase, or in the other.
    fn mail_index(&mut self, thread: Operand, is_written: bool) -> Operand {
        let phase =
            self.compute(Operation::Add, Operand::Register(PHASE), Operand::Constant(is_written.into()));
        let half = self.compute(Operation::And, phase, ALWAYS);
        let start = self.compute(Operation::Mul, half, Operand::Constant(self.kernel.threads()));
        self.compute(Operation::Add, start, thread)
    }

    pub(super) fn use_mail(&mut self) {
        let last = Operand::Constant(self.kernel.threads() - 1);
        let negated = self.compute(Operation::Mul, Operand::Thread, Operand::Constant(u32::MAX));
        let sender = self.compute(Operation::Add, negated, last);
        let theirs = self.mail_index(sender, false);
        let received = self.define(|result| Step::Load(result, Memory::Mail, theirs));
        self.absorb(received);
        let (own, data) = (self.mail_index(Operand::Thread, true), self.data());
        self.push(Step::Store(Memory::Mail, own, data));
    }

    pub(super) fn barrier(&mut self) {
        self.use_mail();
        if self.features.counting_barriers {
            let data = self.data();
            let vote = self.random_bit(data);
            let count = self.define(|result| Step::Barrier(Some((result, vote))));
            self.absorb(count);
        } else {
            self.push(Step::Barrier(None));
        }
        self.increase(PHASE, 1);
    }

    pub(super) fn any_collective(&mut self) -> Collective {
        use Collective::*;
        self.pick(&[
            Sync,
            Ballot,
            Ballot,
            ShuffleIndex,
            ShuffleButterfly,
            ShuffleButterfly,
            Sum,
            Maximum,
            Match,
        ])
    }

    pub(super) fn collective(&mut self, collective: Collective, mask: Operand) {
        let data = self.data();
        let result = match collective {
            Collective::Sync => {
                let distance = self.distance_to_partner(mask);
                let partner = self.compute(Operation::Xor, Operand::Thread, distance);
                self.push(Step::Store(Memory::Notes, Operand::Thread, data));
                self.warp(collective, mask, [data, data]);
                let note = self.define(|result| Step::Load(result, Memory::Notes, partner));
                self.warp(collective, mask, [data, data]);
                note
            }
            Collective::ShuffleIndex | Collective::ShuffleButterfly => {
                let mut choice = self.distance_to_partner(mask);
                if collective == Collective::ShuffleIndex {
                    choice = self.compute(Operation::Xor, Operand::Thread, choice);
                }
                self.warp(collective, mask, [data, choice])
            }
            Collective::Ballot => {
                let vote = self.random_bit(data);
                self.warp(collective, mask, [vote, vote])
            }
            Collective::Match => {
                let key = self.compute(Operation::Shr, data, Operand::Constant(29));
                self.warp(collective, mask, [key, key])
            }
            Collective::Sum | Collective::Maximum => self.warp(collective, mask, [data, data]),
        };
        self.absorb(result);
    }

    /// The bits in which the index of another member differs from this lane's. Zero if that one is not there.
    fn distance_to_partner(&mut self, mask: Operand) -> Operand {
        let (data, fixed) = (self.data(), Operand::Constant(self.random.u32(1..32)));
        let distance = if self.random.bool() {
            fixed
        } else {
            self.compute(Operation::Shr, data, Operand::Constant(27))
        };
        if mask == Operand::Constant(u32::MAX)
            && !self.features.exits
            && self.kernel.threads().is_multiple_of(32)
        {
            return distance;
        }
        let present = self.warp(Collective::Ballot, mask, [ALWAYS, ALWAYS]);
        let partner = self.compute(Operation::Xor, Operand::Thread, distance);
        let lane = self.compute(Operation::And, partner, Operand::Constant(31));
        let shifted = self.compute(Operation::Shr, present, lane);
        let is_there = self.compute(Operation::And, shifted, ALWAYS);
        self.define(|result| Step::Select(result, [is_there, distance, Operand::Constant(0)]))
    }
}
