//! Does shuffles through shared memory, on a CPU.
//!
//! Intel's CPU compiler runs a sub-group shuffle as a loop over the lanes. A store and a load are a few vector
//! instructions, above all where each lane reads from a fixed distance away.

use super::Shape;
use crate::abi::WARP_SIZE;
use crate::ir::*;

const WORD: u64 = 4;
/// A lane whose partner would be outside the warp reads up to this many bytes away, and ignores the result.
const REACH: u64 = WARP_SIZE as u64 * WORD;

pub fn run(module: &mut Module, shape: Shape) {
    const SHUFFLE: Op = Op::Subgroup(Collective::Shuffle);
    if !module.kernel().contains(|op| op == SHUFFLE) {
        return;
    }
    // Gaps keep a warp's stray reads off the words that its neighbours write.
    let start = module.shared.reserve(REACH + 2 * REACH * u64::from(shape.max_warps()), REACH) + REACH;
    module.kernel_mut().rewrite(|builder, inst| {
        let InstData { op: SHUFFLE, args, .. } = builder.function.insts[inst].clone() else { return None };
        let first = shape.first_of_warp(builder);
        let row = builder.mul(first, 2 * WORD);
        let exchange = Exchange { row, start, lane: builder.input(Input::Lane), value: args[0] };
        let own = exchange.address(builder, exchange.lane, 0);
        builder.store(Access::weak(Space::Shared), own, exchange.value);
        builder.emit(Op::Subgroup(Collective::Sync), &[], &[]);
        let shuffled = exchange.read(builder, args[1]);
        builder.emit(Op::Subgroup(Collective::Sync), &[], &[]);
        Some(Values::from_slice(&[shuffled]))
    });
}

/// The warp's row of words, at `start + row`, once each lane has put its `value` there.
struct Exchange {
    row: Value,
    start: u64,
    lane: Value,
    value: Value,
}

impl Exchange {
    fn address(&self, builder: &mut Builder, lane: Value, distance: i64) -> Value {
        let place = builder.mul(lane, WORD);
        let address = builder.add(self.row, place);
        builder.add(address, self.start.wrapping_add_signed(distance * WORD as i64))
    }

    fn load(&self, builder: &mut Builder, lane: Value, distance: i64) -> Value {
        let address = self.address(builder, lane, distance);
        builder.load(Access::weak(Space::Shared), address, Type::I32)
    }

    fn read(&self, builder: &mut Builder, source: Value) -> Value {
        let function = &*builder.function;
        let is_near = |value| function.bounds(value).max < WARP_SIZE.into();
        let constant = |value| function.as_constant(value).map(|bits| Type::I32.signed(bits));
        match function.producer(source) {
            Some((Op::Select, &[is_outside, own, other])) if own == self.lane => {
                let other = self.read(builder, other);
                builder.select(is_outside, self.value, other)
            }
            Some((Op::Binary(Binary::Add), &[lane, distance]))
                if lane == self.lane
                    && let Some(distance) =
                        constant(distance).filter(|distance| distance.abs() < WARP_SIZE.into()) =>
            {
                self.load(builder, lane, distance)
            }
            Some((Op::Binary(Binary::Add | Binary::Sub), &[lane, distance]))
                if lane == self.lane && is_near(distance) =>
            {
                self.load(builder, source, 0)
            }
            Some((Op::Binary(Binary::Xor), &[lane, bit]))
                if lane == self.lane
                    && let Some(distance) =
                        constant(bit).filter(|distance| is_near(bit) && distance.count_ones() == 1) =>
            {
                let (above, below) =
                    (self.load(builder, lane, distance), self.load(builder, lane, -distance));
                let own_bit = builder.and(lane, bit);
                let is_lower = builder.equal(own_bit, 0);
                builder.select(is_lower, above, below)
            }
            _ => {
                let lane = builder.and(source, u64::from(WARP_SIZE - 1));
                self.load(builder, lane, 0)
            }
        }
    }
}
