//! A barrier for the whole block at which some warps only arrive, and from which exited warps are excused.
//!
//! It keeps masks of warps, since a count would take a warp that arrives and then exits for two.

use super::{Memory, Part, ordered, word_of};
use crate::abi::WARP_SIZE;
use crate::analysis::Cfg;
use crate::ir::*;

#[derive(Clone, Copy)]
pub struct RollCall {
    /// The address of the mask of warps that have arrived.
    present: Value,
    /// The address of the mask of warps that have exited.
    gone: Value,
}

impl RollCall {
    pub fn new(builder: &mut Builder, memory: &mut Memory, id: Value) -> Self {
        let present = word_of(builder, memory.start(Part::PresentWarps), id);
        Self { present, gone: builder.constant(Type::I32, memory.start(Part::GoneWarps)) }
    }

    /// For one lane of the warp. Its bit stays set until the barrier opens.
    pub fn answer(self, builder: &mut Builder, wait: bool) {
        let warp = builder.warp_index();
        let own = bit(builder, warp);
        self.join(builder, own);
        if wait {
            let nobody = builder.i32(0);
            builder.repeat([], |builder, []| {
                let present = self.join(builder, nobody);
                let waiting = builder.and(present, own);
                (builder.not_equal(waiting, 0), [])
            });
        }
    }

    /// Adds warps, and opens the barrier if none is missing. Returns those who are still at it.
    fn join(self, builder: &mut Builder, warps: Value) -> Value {
        let threads = builder.threads_in_block();
        let last_thread = builder.sub(threads, 1);
        let last_warp = builder.binary(Binary::UDiv, last_thread, u64::from(WARP_SIZE));
        let last = bit(builder, last_warp);
        let earlier = builder.sub(last, 1);
        let all = builder.or(last, earlier);

        let gone = builder.load(ordered(Ordering::Acquire), self.gone, Type::I32);
        let open_if_complete = |builder: &mut Builder, present| {
            let accounted_for = builder.or(present, gone);
            let is_missing = builder.not_equal(accounted_for, all);
            builder.select(is_missing, present, 0)
        };
        let joined = |builder: &mut Builder, old| {
            // Exits may have completed the last round with nobody waiting to notice.
            let present = open_if_complete(builder, old);
            let present = builder.or(present, warps);
            open_if_complete(builder, present)
        };
        let old = builder.atomic_update(ordered(Ordering::AcquireRelease), self.present, Type::I32, joined);
        joined(builder, old)
    }
}

/// Makes the last thread of each warp to exit mark it as gone.
pub fn record_exits(kernel: &mut Function, memory: &mut Memory) {
    let (counts, gone) = (memory.start(Part::ExitedLanes), memory.start(Part::GoneWarps));
    let leave = kernel.add_block();
    for &block in Cfg::new(kernel).order() {
        if kernel.blocks[block].terminator.edges().is_empty() {
            kernel.blocks[block].terminator = Terminator::Jump(leave.into());
        }
    }
    kernel.prepend(leave, |builder| {
        let access = ordered(Ordering::AcquireRelease);
        let (warp, one) = (builder.warp_index(), builder.i32(1));
        let offset = builder.mul(warp, 4);
        let count = builder.add(offset, counts);
        let before = builder.atomic(Atomic::Add, access, count, one);
        let exited = builder.add(before, 1);

        let first_thread = builder.mul(warp, u64::from(WARP_SIZE));
        let (end, threads) = (builder.add(first_thread, exited), builder.threads_in_block());
        let (ends_warp, ends_block) =
            (builder.equal(exited, u64::from(WARP_SIZE)), builder.equal(end, threads));
        let is_last = builder.or(ends_warp, ends_block);
        builder.when(is_last, |builder| {
            let (gone, own) = (builder.constant(Type::I32, gone), bit(builder, warp));
            builder.atomic(Atomic::Or, access, gone, own)
        });
    });
}

fn bit(builder: &mut Builder, index: Value) -> Value {
    let one = builder.i32(1);
    builder.shl(one, index)
}
