//! Runs each thread as a coroutine, so that all threads can meet at one barrier and all lanes at one shuffle.
//!
//! The kernel is cut wherever a thread may have to wait. The pieces become [regions](regions), and a thread's
//! `state` holds the number of the region to run next, with a flag if it is waiting:
//!
//! ```text
//! the entry's region
//! loop {
//!     loop {
//!         if state == 1 { region 1 }  if state == 2 { region 2 }  …
//!         let the lanes whose partners have all arrived do their warp operation
//!     } while any lane can run
//!     barrier; wake the threads that spin, and those at a barrier if all are
//! } while any thread has not exited
//! ```
//!
//! The [guarded](Form::Guarded) form needs neither loop: its barriers stand between the regions.

mod regions;
mod rendezvous;
mod rounds;

use cranelift_entity::SecondaryMap;

use self::regions::Regions;
use self::rendezvous::Rendezvous;
use self::rounds::Rounds;
use super::promote_variables;
use crate::ir::*;

/// The flags of a thread's state.
const AT_BARRIER: u64 = 1 << 28;
const AT_WARP: u64 = 1 << 29;
const SPINNING: u64 = 1 << 30;
const EXITED: u64 = 1 << 31;
/// The bits of the state that hold the region's number.
const REGION: u64 = AT_BARRIER - 1;

/// What the dispatcher must handle, besides the barriers and warp operations that are in the kernel.
pub struct Yields {
    /// The latches and headers of loops that may wait.
    pub spins: Vec<(Block, Block)>,
    pub irreducible: Vec<Block>,
    pub has_warps: bool,
}

/// For each block whose jump is a yield, the flag with which the thread waits.
type Waits = SecondaryMap<Block, Option<u64>>;

pub fn run(module: &mut Module, yields: &Yields) {
    let Module { functions, shared, form, .. } = module;
    let (form, may_fault) = (*form, functions.values().any(|function| function.may_fault));
    let kernel = &mut functions[Func::KERNEL];
    let state = kernel.variables.push(Type::I32);
    let rendezvous = Rendezvous::new(kernel, state);
    let waits = cut(kernel, yields, rendezvous.as_ref());
    let is_used = |flag| waits.values().any(|&wait| wait == Some(flag));

    let needs_rounds = form != Form::Guarded && (is_used(AT_BARRIER) || is_used(SPINNING));
    let rounds = needs_rounds.then(|| Rounds::new(kernel, shared, state, is_used(SPINNING), may_fault));
    let regions = Regions::new(kernel, &waits, &yields.irreducible, state);
    let start = regions.wire_entry(kernel);

    let pass = |builder: &mut Builder| {
        for (number, head) in regions.numbered() {
            if form == Form::Guarded && regions.is_resumed(head) {
                builder.emit(Op::Barrier, &[], &[]);
                let current = builder.get(state);
                let is_here = builder.equal(current, number | AT_BARRIER);
                wake(builder, state, is_here);
            }
            let current = builder.get(state);
            let is_next = builder.equal(current, number);
            builder.when(is_next, |builder| regions.wire(builder, head));
            // Without this, Intel's compilers thread the jumps back together, and then miscompile them.
            let current = builder.get(state);
            let hidden = builder.disguise(current);
            builder.set(state, hidden);
        }
    };
    let until_all_wait = |builder: &mut Builder| {
        builder.repeat([], |builder, []| {
            pass(builder);
            rendezvous.iter().for_each(|rendezvous| rendezvous.build(builder));
            let can_run = lacks(builder, state, !REGION);
            (if yields.has_warps { in_any_lane(builder, can_run) } else { can_run }, [])
        });
    };

    let mut builder = Builder::new(kernel, start);
    match rounds {
        _ if form == Form::Guarded => pass(&mut builder),
        None => until_all_wait(&mut builder),
        Some(rounds) => {
            builder.repeat([], |builder, []| {
                until_all_wait(builder);
                (rounds.finish(builder), [])
            });
        }
    }
    promote_variables::run(kernel);
}

/// Ends a block at each point where a thread yields.
fn cut(kernel: &mut Function, yields: &Yields, rendezvous: Option<&Rendezvous>) -> Waits {
    let mut waits = Waits::new();
    for &(latch, header) in &yields.spins {
        let edges = kernel.blocks[latch].terminator.edges();
        let index = edges.iter().position(|edge| edge.target == header).expect("a latch jumps to its header");
        waits[kernel.split_edge(latch, index)] = Some(SPINNING);
    }
    kernel.rewrite(|builder, inst| {
        let InstData { op, args, .. } = builder.function.insts[inst].clone();
        let mut suspend = |builder: &mut Builder, flag| {
            let resume = builder.function.add_block();
            waits[builder.block] = Some(flag);
            builder.jump(resume);
            builder.block = resume;
        };
        match op {
            Op::Barrier => {
                suspend(builder, AT_BARRIER);
                Some(Values::new())
            }
            Op::Warp(collective) => {
                rendezvous?.offer(builder, collective, &args);
                suspend(builder, AT_WARP);
                Some(rendezvous?.result(builder, collective))
            }
            _ => None,
        }
    });
    waits
}

/// Whether the thread's state has none of these flags.
fn lacks(builder: &mut Builder, state: Variable, flags: u64) -> Value {
    let current = builder.get(state);
    let found = builder.and(current, flags);
    builder.equal(found, 0)
}

fn has(builder: &mut Builder, state: Variable, flags: u64) -> Value {
    let lacks = lacks(builder, state, flags);
    builder.not(lacks)
}

fn wake(builder: &mut Builder, state: Variable, condition: Value) {
    let current = builder.get(state);
    let awake = builder.and(current, REGION);
    let next = builder.select(condition, awake, current);
    builder.set(state, next);
}

fn in_any_lane(builder: &mut Builder, predicate: Value) -> Value {
    let lanes = builder.subgroup_ballot(predicate);
    builder.not_equal(lanes, 0)
}
