//! Builds CUDA's counting and named barriers from the plain one, warp operations and shared memory.

use super::promote_variables;
use crate::abi::WARP_SIZE;
use crate::analysis::Cfg;
use crate::ir::*;

const NAMED_BARRIERS: u64 = 16;
/// The state of a named barrier has the warps that have arrived in these bits, and its generation above.
const ARRIVED: u64 = 0xffff;

pub fn run(module: &mut Module, block: Option<[u32; 3]>) {
    let Module { functions, shared, .. } = module;
    let kernel = &mut functions[Func::KERNEL];
    use_plain_barriers(kernel, block);

    let mut words = Vec::new();
    let mut reserve = |count: u64| {
        let start = shared.reserve(4 * count, 4);
        words.extend((0..count).map(|index| start + 4 * index));
        start
    };
    let counter = kernel.contains(|op| op == Op::BarrierCount).then(|| reserve(1));
    let states = kernel.contains(|op| matches!(op, Op::NamedBarrier { .. })).then(|| reserve(NAMED_BARRIERS));
    if words.is_empty() {
        return;
    }

    let counted_before = kernel.variables.push(Type::I32);
    kernel.rewrite(|builder, inst| {
        let InstData { op, args, .. } = builder.function.insts[inst].clone();
        match op {
            Op::BarrierCount => {
                Some(Values::from_slice(&[count(builder, counter?, counted_before, args[0])]))
            }
            Op::NamedBarrier { wait } => {
                arrive(builder, states?, args[0], args[1], wait);
                Some(Values::new())
            }
            _ => None,
        }
    });
    kernel.prepend(Block::ENTRY, |builder| {
        let (index, zero) = (builder.flat_thread_index(), builder.i32(0));
        let is_first = builder.equal(index, 0);
        builder.when(is_first, |builder| {
            for word in words {
                let address = builder.constant(Type::I32, word);
                builder.store(Access::weak(Space::Shared), address, zero);
            }
        });
        builder.emit(Op::Barrier, &[], &[]);
    });
    promote_variables::run(kernel);
}

/// A barrier at which the whole block waits needs no name.
fn use_plain_barriers(kernel: &mut Function, block: Option<[u32; 3]>) {
    let arrivals: Vec<_> = (kernel.insts_in(Cfg::new(kernel).order()))
        .filter(|inst| inst.op == Op::NamedBarrier { wait: false })
        .map(|inst| kernel.as_constant(inst.args[0]))
        .collect();
    let whole_block = block.map(|[x, y, z]| u64::from((x * y * z).next_multiple_of(WARP_SIZE)));
    kernel.rewrite(|builder, inst| {
        let InstData { op: Op::NamedBarrier { wait: true }, args, .. } = &builder.function.insts[inst] else {
            return None;
        };
        let (id, threads) = (builder.function.as_constant(args[0]), builder.function.as_constant(args[1])?);
        let has_arrivals = arrivals.iter().any(|&other| other.zip(id).is_none_or(|(other, id)| other == id));
        (!has_arrivals && (threads == 0 || Some(threads) == whole_block))
            .then(|| builder.emit(Op::Barrier, &[], &[]))
    });
}

/// The counter only ever rises, which saves the third barrier that resetting it would take.
fn count(builder: &mut Builder, counter: u64, counted_before: Variable, predicate: Value) -> Value {
    let (counter, one) = (builder.constant(Type::I32, counter), builder.i32(1));
    builder.when(predicate, |builder| {
        builder.atomic(Atomic::Add, Access::relaxed(Space::Shared, Scope::Block), counter, one)
    });
    builder.emit(Op::Barrier, &[], &[]);
    let total = builder.load(Access::weak(Space::Shared), counter, Type::I32);
    builder.emit(Op::Barrier, &[], &[]);
    let before = builder.get(counted_before);
    builder.set(counted_before, total);
    builder.sub(total, before)
}

/// One lane arrives for its warp, and spins until the last warp has started the next generation.
fn arrive(builder: &mut Builder, states: u64, id: Value, threads: Value, wait: bool) {
    let ordered =
        |ordering| Access { space: Space::Shared, consistency: Consistency::Atomic(ordering, Scope::Block) };
    let id = builder.and(id, NAMED_BARRIERS - 1);
    let offset = builder.mul(id, 4);
    let state = builder.add(offset, states);

    let (is_all, all) = (builder.equal(threads, 0), builder.threads_in_block());
    let threads = builder.select(is_all, all, threads);
    let rounded_up = builder.add(threads, u64::from(WARP_SIZE - 1));
    let warps = builder.binary(Binary::UDiv, rounded_up, u64::from(WARP_SIZE));

    let (everyone, yes) = (builder.i32(u32::MAX), builder.bool(true));
    builder.emit(Op::Fence(Ordering::AcquireRelease, Scope::Block), &[], &[]);
    let present = builder.warp_ballot(everyone, yes);
    let (leader, lane) = (builder.highest_bit(present), builder.lane());
    let is_leader = builder.equal(lane, leader);
    builder.when(is_leader, |builder| {
        let old =
            builder.atomic_update(ordered(Ordering::AcquireRelease), state, Type::I32, |builder, old| {
                let joined = builder.add(old, 1);
                let arrived = builder.and(joined, ARRIVED);
                let is_last = builder.equal(arrived, warps);
                let full = builder.or(old, ARRIVED);
                let next_generation = builder.add(full, 1);
                builder.select(is_last, next_generation, joined)
            });
        if wait {
            builder.repeat([], |builder, []| {
                let now = builder.load(ordered(Ordering::Acquire), state, Type::I32);
                let difference = builder.xor(now, old);
                (builder.less(false, difference, ARRIVED + 1), [])
            });
        }
    });
    if wait {
        builder.emit(Op::Warp(Collective::Sync), &[everyone], &[]);
    }
}
