//! The one place where the lanes of a dispatched kernel do their warp operations.

use super::{AT_BARRIER, AT_WARP, EXITED, has, in_any_lane, lacks, wake};
use crate::analysis::Cfg;
use crate::ir::*;
use crate::passes::collectives;

pub struct Rendezvous {
    state: Variable,
    /// The operations that the kernel has.
    collectives: Vec<Collective>,
    /// Which of them the lane waits to do.
    choice: Variable,
    members: Variable,
    /// The operands. The first is then replaced by the result.
    operands: [Variable; 2],
}

impl Rendezvous {
    /// Returns nothing if the kernel has no warp operation that may wait.
    pub fn new(kernel: &mut Function, state: Variable) -> Option<Self> {
        let mut collectives = Vec::new();
        for inst in kernel.insts_in(Cfg::new(kernel).order()) {
            match inst.op {
                Op::Warp(collective) if !collectives.contains(&collective) => collectives.push(collective),
                _ => {}
            }
        }
        collectives.first()?;
        let [choice, members, operands @ ..] = [Type::I32; 4].map(|ty| kernel.variables.push(ty));
        Some(Self { state, collectives, choice, members, operands })
    }

    /// What a lane does before it yields.
    pub fn offer(&self, builder: &mut Builder, collective: Collective, args: &[Value]) {
        let choice = self.collectives.iter().take_while(|&&other| other != collective).count();
        builder.set(self.choice, choice as u64);
        builder.set(self.members, args[0]);
        for (&variable, &arg) in self.operands.iter().zip(&args[1..]) {
            let word = if collective == Collective::Ballot { builder.indicator(arg, Type::I32) } else { arg };
            builder.set(variable, word);
        }
    }

    /// The operation's results, once the lane has been woken.
    pub fn result(&self, builder: &mut Builder, collective: Collective) -> Values {
        (collective != Collective::Sync).then(|| builder.get(self.operands[0])).into_iter().collect()
    }

    /// Serves the lanes that are ready. All lanes of the sub-group run this together, exited ones too.
    pub fn build(&self, builder: &mut Builder) {
        let waits = has(builder, self.state, AT_WARP);
        let any_waits = in_any_lane(builder, waits);
        builder.when(any_waits, |builder| {
            let is_ready = self.is_ready(builder, waits);
            for (number, &collective) in (0..).zip(&self.collectives) {
                if collective == Collective::Sync {
                    // SPIR-V wants the whole sub-group at this one.
                    builder.emit(Op::Subgroup(collective), &[], &[]);
                    continue;
                }
                let choice = builder.get(self.choice);
                let is_chosen = builder.equal(choice, number);
                let takes_part = builder.and(is_ready, is_chosen);
                builder.when(takes_part, |builder| self.perform(builder, collective));
            }
            wake(builder, self.state, is_ready);
        });
    }

    fn perform(&self, builder: &mut Builder, collective: Collective) {
        let (members, mut args) =
            (builder.get(self.members), self.operands.map(|variable| builder.get(variable)));
        if collective == Collective::Ballot {
            args[0] = builder.not_equal(args[0], 0);
        }
        let results = collectives::build(builder, collective, members, &args);
        builder.set(self.operands[0], results[0]);
    }

    /// A lane is ready when each of its members has exited, or waits with the same mask.
    fn is_ready(&self, builder: &mut Builder, waits: Value) -> Value {
        // No waiting lane has an empty mask, for it must name itself.
        let members = builder.get(self.members);
        let key = builder.select(waits, members, 0);
        let arrived = collectives::by_class(builder, key, |_, _, lanes| lanes);
        let is_alive = lacks(builder, self.state, EXITED);
        let (alive, absent) = (builder.subgroup_ballot(is_alive), builder.not(arrived));
        let expected = builder.and(members, alive);
        let missing = builder.and(expected, absent);
        let is_complete = builder.equal(missing, 0);
        let is_ready = builder.and(waits, is_complete);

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
