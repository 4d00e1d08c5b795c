//! The one place where the lanes of a dispatched kernel do their warp operations.

use super::{AT_BARRIER, AT_WARP, EXITED, has, in_any_lane, lacks, wake};
use crate::ir::*;

pub struct Rendezvous {
    state: Variable,
    /// The waiting lane's member mask, and then the ballot among those members.
    members: Variable,
    /// What the lane offers, and then what it got from `source`.
    value: Variable,
    source: Variable,
    has_sync: bool,
}

impl Rendezvous {
    /// Returns nothing if the kernel has no warp operation that may wait.
    pub fn new(kernel: &mut Function, state: Variable) -> Option<Self> {
        let has_sync = kernel.contains(|op| op == Op::Warp(Collective::Sync));
        kernel.contains(|op| matches!(op, Op::Warp(_))).then(|| {
            let [members, value, source] = [Type::I32; 3].map(|ty| kernel.variables.push(ty));
            Self { state, members, value, source, has_sync }
        })
    }

    /// What a lane does before it yields.
    pub fn offer(&self, builder: &mut Builder, collective: Collective, args: &[Value]) {
        builder.set(self.members, args[0]);
        match collective {
            Collective::Sync => {}
            Collective::Shuffle => {
                builder.set(self.value, args[1]);
                builder.set(self.source, args[2]);
            }
            Collective::Ballot => {
                let vote = builder.indicator(args[1], Type::I32);
                builder.set(self.value, vote);
            }
        }
    }

    /// The operation's results, once the lane has been woken.
    pub fn result(&self, builder: &mut Builder, collective: Collective) -> Values {
        match collective {
            Collective::Sync => Values::new(),
            Collective::Shuffle => Values::from_slice(&[builder.get(self.value)]),
            Collective::Ballot => Values::from_slice(&[builder.get(self.members)]),
        }
    }

    /// Serves the lanes that are ready. All lanes of the sub-group run this together, exited ones too.
    pub fn build(&self, builder: &mut Builder) {
        let waits = has(builder, self.state, AT_WARP);
        let waiting = builder.subgroup_ballot(waits);
        let any_waits = builder.not_equal(waiting, 0);
        builder.when(any_waits, |builder| {
            let [members, value, source] =
                [self.members, self.value, self.source].map(|variable| builder.get(variable));
            let is_ready = self.is_ready(builder, waits, waiting, members);
            if self.has_sync {
                builder.emit(Op::Subgroup(Collective::Sync), &[], &[]);
            }
            let shuffled = builder.subgroup_shuffle(value, source);
            let is_set = builder.not_equal(value, 0);
            let votes_yes = builder.and(is_set, is_ready);
            let votes = builder.subgroup_ballot(votes_yes);
            let ballot = builder.and(votes, members);
            for (variable, served, unserved) in
                [(self.value, shuffled, value), (self.members, ballot, members)]
            {
                let next = builder.select(is_ready, served, unserved);
                builder.set(variable, next);
            }
            wake(builder, self.state, is_ready);
        });
    }

    /// A lane is ready when each of its members has exited, or waits with the same mask.
    fn is_ready(&self, builder: &mut Builder, waits: Value, waiting: Value, members: Value) -> Value {
        let is_alive = lacks(builder, self.state, EXITED);
        let (alive, no) = (builder.subgroup_ballot(is_alive), builder.bool(false));
        let [_, is_ready] = builder.repeat([waiting, no], |builder, [unchecked, is_ready]| {
            let leader = builder.highest_bit(unchecked);
            let mask = builder.subgroup_shuffle(members, leader);
            let has_mask = builder.equal(members, mask);
            let is_in_group = builder.and(waits, has_mask);
            let group = builder.subgroup_ballot(is_in_group);
            let (others, expected) = (builder.not(group), builder.and(mask, alive));
            let missing = builder.and(expected, others);
            let is_complete = builder.equal(missing, 0);
            let becomes_ready = builder.and(is_in_group, is_complete);
            let next = [builder.and(unchecked, others), builder.or(is_ready, becomes_ready)];
            (builder.not_equal(next[0], 0), next)
        });

        // Members that sit at a barrier will never come. Such a program is wrong but common, and works on
        // hardware that runs a warp in lockstep, so go on without them.
        let is_moving = lacks(builder, self.state, EXITED | AT_WARP | AT_BARRIER);
        let makes_progress = builder.or(is_ready, is_moving);
        let warp_makes_progress = in_any_lane(builder, makes_progress);
        let is_stuck = builder.not(warp_makes_progress);
        let gives_up = builder.and(waits, is_stuck);
        builder.or(is_ready, gives_up)
    }
}
