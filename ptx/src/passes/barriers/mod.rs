//! Builds CUDA's counting and named barriers from the plain one, warp operations and shared memory.

mod roll_call;

use rustc_hash::{FxHashMap, FxHashSet};

use self::roll_call::RollCall;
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
    let whole_block = block.map(|[x, y, z]| (x * y * z).next_multiple_of(WARP_SIZE));
    let arrivals = WholeBlockArrivals::new(kernel, whole_block);
    let mut memory = Memory { shared, starts: FxHashMap::default(), words: Vec::new() };
    let [counted_before, counted] = [Type::I32; 2].map(|ty| kernel.variables.push(ty));

    kernel.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        let (wait, predicate) = match op {
            Op::NamedBarrier { wait } => (wait, None),
            Op::BarrierCount => (true, Some(args[2])),
            _ => return None,
        };
        let is_whole = is_for_whole_block(builder, args[1], whole_block);
        let may_arrive = arrivals.may_meet(builder.function.as_constant(args[0]));
        // A barrier at which the whole block waits needs no name.
        let is_plain = if wait && !may_arrive { is_whole } else { builder.bool(false) };
        when_possible(builder, is_plain, |builder| match predicate {
            Some(predicate) => {
                let total = count(builder, memory.start(Part::Counter), counted_before, predicate);
                builder.set(counted, total);
            }
            None => _ = builder.emit(Op::Barrier, &[], &[]),
        });
        let is_named = builder.not(is_plain);
        when_possible(builder, is_named, |builder| {
            let barrier = Named {
                state: word_of(builder, memory.start(Part::States), args[0]),
                threads: args[1],
                roll_call: may_arrive.then(|| (is_whole, RollCall::new(builder, &mut memory, args[0]))),
            };
            let Some(predicate) = predicate else { return barrier.arrive(builder, wait) };
            let counter = word_of(builder, memory.start(Part::NamedCounters), args[0]);
            let total = barrier.count(builder, counter, predicate);
            builder.set(counted, total);
        });
        Some(results.iter().map(|_| builder.get(counted)).collect())
    });
    if memory.starts.contains_key(&Part::GoneWarps) {
        roll_call::record_exits(kernel, &mut memory);
    }
    if !memory.words.is_empty() {
        kernel.prepend(Block::ENTRY, |builder| memory.clear(builder));
    }
    promote_variables::run(kernel);
}

fn when_possible(builder: &mut Builder, condition: Value, then: impl FnOnce(&mut Builder)) {
    match builder.function.as_constant(condition) {
        Some(0) => {}
        Some(_) => then(builder),
        None => builder.when(condition, |builder| then(builder)),
    }
}

fn is_for_whole_block(builder: &mut Builder, threads: Value, whole_block: Option<u32>) -> Value {
    let all = match whole_block {
        Some(all) => builder.i32(all),
        None => builder.threads_in_block(),
    };
    let (is_default, is_fewer) = (builder.equal(threads, 0), builder.less(false, threads, all));
    let is_all = builder.not(is_fewer);
    builder.or(is_default, is_all)
}

/// The barriers at which some warps may only arrive, while the rest of the block waits.
enum WholeBlockArrivals {
    At(FxHashSet<u64>),
    /// Some ids are computed.
    Anywhere,
}

impl WholeBlockArrivals {
    fn new(kernel: &Function, whole_block: Option<u32>) -> Self {
        let cfg = Cfg::new(kernel);
        let barriers = || kernel.insts_in(cfg.order()).filter(|inst| inst.op.is_barrier());
        let is_partial = |threads| {
            let is_fewer = |(threads, all): (u64, u32)| threads != 0 && threads < all.into();
            kernel.as_constant(threads).zip(whole_block).is_some_and(is_fewer)
        };
        let ids: FxHashSet<_> = barriers()
            .filter(|inst| inst.op == Op::NamedBarrier { wait: false } && !is_partial(inst.args[1]))
            .map(|inst| kernel.as_constant(inst.args[0]))
            .collect();
        let is_computed =
            |inst: &InstData| kernel.as_constant(inst.args[0]).is_none() && !is_partial(inst.args[1]);
        if !ids.is_empty() && barriers().any(is_computed) {
            return Self::Anywhere;
        }
        Self::At(ids.into_iter().flatten().collect())
    }

    fn may_meet(&self, id: Option<u64>) -> bool {
        match self {
            Self::At(ids) => id.is_some_and(|id| ids.contains(&id)),
            Self::Anywhere => true,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Part {
    Counter,
    States,
    NamedCounters,
    PresentWarps,
    GoneWarps,
    ExitedLanes,
}

/// The shared memory of the barriers. Each part gets its room when it is first needed.
struct Memory<'a> {
    shared: &'a mut Layout,
    starts: FxHashMap<Part, u64>,
    words: Vec<u64>,
}

impl Memory<'_> {
    fn start(&mut self, part: Part) -> u64 {
        *self.starts.entry(part).or_insert_with(|| {
            let count = match part {
                Part::Counter | Part::GoneWarps => 1,
                Part::States | Part::NamedCounters | Part::PresentWarps => NAMED_BARRIERS,
                Part::ExitedLanes => (MAX_THREADS / WARP_SIZE).into(),
            };
            let start = self.shared.reserve(4 * count, 4);
            self.words.extend((0..count).map(|index| start + 4 * index));
            start
        })
    }

    fn clear(&self, builder: &mut Builder) {
        let (index, zero) = (builder.flat_thread_index(), builder.i32(0));
        let is_first = builder.equal(index, 0);
        builder.when(is_first, |builder| {
            for &word in &self.words {
                let address = builder.constant(Type::I32, word);
                builder.store(Access::weak(Space::Shared), address, zero);
            }
        });
        builder.emit(Op::Barrier, &[], &[]);
    }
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

/// The address of a named barrier's word in an array.
fn word_of(builder: &mut Builder, first: u64, id: Value) -> Value {
    let id = builder.and(id, NAMED_BARRIERS - 1);
    let offset = builder.mul(id, 4);
    builder.add(offset, first)
}

fn ordered(ordering: Ordering) -> Access {
    Access { space: Space::Shared, consistency: Consistency::Atomic(ordering, Scope::Block) }
}

#[derive(Clone, Copy)]
struct Named {
    state: Value,
    threads: Value,
    /// Takes the count's place where the condition says that the barrier is for the whole block.
    roll_call: Option<(Value, RollCall)>,
}

impl Named {
    /// One lane arrives for its warp.
    fn arrive(self, builder: &mut Builder, wait: bool) {
        let (everyone, yes) = (builder.i32(u32::MAX), builder.bool(true));
        builder.emit(Op::Warp(Collective::Sync), &[everyone], &[]);
        let present = builder.warp_ballot(everyone, yes);
        let (leader, lane) = (builder.highest_bit(present), builder.lane());
        let is_leader = builder.equal(lane, leader);
        builder.when(is_leader, |builder| {
            let Some((is_whole, roll_call)) = self.roll_call else { return self.count_warp(builder, wait) };
            when_possible(builder, is_whole, |builder| roll_call.answer(builder, wait));
            let is_partial = builder.not(is_whole);
            when_possible(builder, is_partial, |builder| self.count_warp(builder, wait));
        });
        if wait {
            builder.emit(Op::Warp(Collective::Sync), &[everyone], &[]);
        }
    }

    /// Waiting is a spin until the last warp has started the next generation.
    fn count_warp(self, builder: &mut Builder, wait: bool) {
        let rounded_up = builder.add(self.threads, u64::from(WARP_SIZE - 1));
        let warps = builder.binary(Binary::UDiv, rounded_up, u64::from(WARP_SIZE));
        let access = ordered(Ordering::AcquireRelease);
        let old = builder.atomic_update(access, self.state, Type::I32, |builder, old| {
            let joined = builder.add(old, 1);
            let arrived = builder.and(joined, ARRIVED);
            let is_last = builder.equal(arrived, warps);
            let full = builder.or(old, ARRIVED);
            let next_generation = builder.add(full, 1);
            builder.select(is_last, next_generation, joined)
        });
        if wait {
            builder.repeat([], |builder, []| {
                let now = builder.load(ordered(Ordering::Acquire), self.state, Type::I32);
                let difference = builder.xor(now, old);
                (builder.less(false, difference, ARRIVED + 1), [])
            });
        }
    }

    /// Leaves the counter at zero, since other warps may use this barrier next.
    fn count(self, builder: &mut Builder, counter: Value, predicate: Value) -> Value {
        let add = |builder: &mut Builder, amount: i32| {
            let amount = builder.i32(amount.cast_unsigned());
            let access = Access::relaxed(Space::Shared, Scope::Block);
            builder.when(predicate, |builder| builder.atomic(Atomic::Add, access, counter, amount));
        };
        add(builder, 1);
        self.arrive(builder, true);
        let total = builder.load(Access::weak(Space::Shared), counter, Type::I32);
        self.arrive(builder, true);
        add(builder, -1);
        self.arrive(builder, true);
        total
    }
}
