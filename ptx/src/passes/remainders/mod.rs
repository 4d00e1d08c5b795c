//! Lets threads take turns at an unrolled loop, by the length of its remainder, on a CPU.
//!
//! nvcc unrolls `for (i = thread; i < n; i += stride)` and runs the remainder first. Its length can differ between
//! threads, so the driver's compiler no longer sees neighbours at neighbouring addresses, and gathers in the main
//! loop. But neighbours nearly always agree on the length. So a new loop counts through the few that are possible,
//! and each thread runs the main loop in its own turn, from an `i` that is computed from that count.

mod remainder;

use std::mem;

use rustc_hash::{FxHashMap, FxHashSet};

use self::remainder::{Remainder, ends, skip_jump};
use super::strides::Strides;
use super::{Shape, simplify};
use crate::analysis::{Cfg, Dominators, Liveness, Loops};
use crate::ir::*;

/// What a gather costs. A warp that needs two turns does all else twice, which must cost less than that.
const INSTRUCTIONS_PER_GATHER: usize = 40;

pub fn run(kernel: &mut Function, shape: Shape) {
    let loops = worthwhile_loops(kernel, shape);
    if loops.is_empty() {
        return;
    }
    let (mut replacements, mut owners) = (FxHashMap::default(), FxHashMap::default());
    for (index, unrolled) in loops.iter().enumerate() {
        let (blocks, results) = unrolled.take_turns(kernel);
        owners.extend(blocks.into_iter().map(|block| (block, index)));
        replacements.extend(unrolled.results.iter().zip(results).map(|(&old, new)| (old, (new, index))));
    }
    kernel.map_uses(Cfg::new(kernel).order(), |builder, value| match replacements.get(&value) {
        Some((result, owner)) if owners.get(&builder.block) != Some(owner) => *result,
        _ => value,
    });
    simplify::run(kernel);
}

fn worthwhile_loops(kernel: &mut Function, shape: Shape) -> Vec<Unrolled> {
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators).natural;
    if loops.len() < 2 {
        return Vec::new();
    }
    let (strides, liveness) = (Strides::new(kernel, &cfg, shape), Liveness::new(kernel, &cfg));
    let mut remainders: FxHashMap<_, _> = (loops.iter())
        .filter_map(|the_loop| Remainder::recognise(kernel, &cfg, &dominators, &liveness, the_loop))
        .filter(|remainder| !strides.is_uniform(kernel, remainder.length))
        .filter(|remainder| strides.changes_rarely(kernel, remainder.length))
        .map(|remainder| (remainder.join, remainder))
        .collect();

    let mut taken = FxHashSet::default();
    let unrolled = loops.iter().filter_map(|the_loop| {
        let (preheader, exiting) = ends(&cfg, the_loop)?;
        let remainder = remainders.remove(&skip_jump(kernel, &cfg, preheader))?;
        let exit = *cfg.successors(exiting).iter().find(|&&next| !the_loop.contains(next))?;
        let set_up = Some(preheader).filter(|&block| cfg.successors(block).len() == 1);
        let blocks = [set_up.as_slice(), &the_loop.blocks].concat();
        if [preheader, the_loop.header].iter().any(|block| taken.contains(block))
            || !kernel.insts_in(&blocks).all(can_be_put_off)
            || !mostly_gathers(kernel, &strides, &the_loop.blocks)
        {
            return None;
        }
        taken.extend(blocks);
        let is_result = |&value: &Value| {
            liveness.home(value).is_some_and(|home| {
                the_loop.contains(home) || Some(home) == set_up && kernel.producer(value).is_some()
            })
        };
        let results = liveness.live_in(exit).iter().copied().filter(is_result).collect();
        Some(Unrolled { remainder, preheader, blocks: the_loop.blocks.clone(), exiting, exit, results })
    });
    unrolled.collect()
}

/// Whether no other thread can tell when this one runs the instruction.
fn can_be_put_off(inst: &InstData) -> bool {
    match inst.op {
        Op::Load(access) | Op::Store(access) => access.is_weak(),
        op => op.is_pure(),
    }
}

fn mostly_gathers(kernel: &Function, strides: &Strides, blocks: &[Block]) -> bool {
    let is_contiguous = |inst: &&InstData| {
        let bytes: u32 = inst.data().iter().map(|&value| kernel.ty(value).bytes()).sum();
        strides.step(kernel, inst.args[0]) == Some(bytes.into())
    };
    let accesses = kernel.insts_in(blocks).filter(|inst| inst.op.access().is_some());
    let work = kernel.insts_in(blocks).filter(|inst| inst.op != Op::Convert(Conversion::Bitcast));
    accesses.filter(is_contiguous).count() * INSTRUCTIONS_PER_GATHER > work.count()
}

/// The loop after a remainder.
struct Unrolled {
    remainder: Remainder,
    preheader: Block,
    /// The header is first.
    blocks: Vec<Block>,
    exiting: Block,
    exit: Block,
    /// The values that it and its set-up compute for later blocks.
    results: Vec<Value>,
}

impl Unrolled {
    /// Returns the blocks that a thread runs in its turn, and the values that later ones must use for the results.
    fn take_turns(&self, kernel: &mut Function) -> (Vec<Block>, Vec<Value>) {
        let [header, start, latch] = [(); 3].map(|()| kernel.add_block());
        let length = self.remainder.length;
        let (ty, passed) = (kernel.ty(length), kernel.blocks[self.exit].params.clone());
        let types: Vec<_> = passed.iter().chain(&self.results).map(|&value| kernel.ty(value)).collect();
        let turn = kernel.add_param(header, ty);
        // A thread carries what it leaves the loop with through the turns of the others.
        let [before, after] = [header, latch]
            .map(|block| types.iter().map(|&ty| kernel.add_param(block, ty)).collect::<Vec<_>>());

        let preheader = match &kernel.blocks[self.preheader].terminator {
            Terminator::Branch(_, [_, second]) => {
                kernel.split_edge(self.preheader, usize::from(second.target == self.blocks[0]))
            }
            _ => self.preheader,
        };
        kernel.blocks[start].insts = mem::take(&mut kernel.blocks[preheader].insts);
        kernel.blocks[start].terminator = mem::take(&mut kernel.blocks[preheader].terminator);
        let exits = kernel.blocks[self.exiting].terminator.edges_mut().iter_mut();
        for edge in exits.filter(|edge| edge.target == self.exit) {
            edge.target = latch;
            edge.args.extend(&self.results);
        }

        let mut builder = Builder::new(kernel, preheader);
        // Without it the driver's compiler would unroll the turns, or see that it can use the length after all.
        let zero = builder.input(Input::OpaqueZero);
        let zero = builder.resize(zero, ty, false);
        let nothing_yet = types.iter().map(|&ty| builder.constant(ty, 0));
        let args = [zero].into_iter().chain(nothing_yet).collect();
        builder.jump(Edge { target: header, args });

        builder.block = header;
        let called = builder.xor(turn, zero);
        let is_called = builder.equal(length, called);
        builder
            .terminate(Terminator::Branch(is_called, [start.into(), Edge { target: latch, args: before }]));

        builder.block = latch;
        let (next, longest) = (builder.add(turn, 1), builder.function.bounds(length).max);
        let has_more = builder.less(false, turn, longest);
        let again = Edge { target: header, args: [&[next], &after[..]].concat() };
        let (args, results) = after.split_at(passed.len());
        builder.terminate(Terminator::Branch(
            has_more,
            [again, Edge { target: self.exit, args: args.to_vec() }],
        ));

        let blocks = [&[start], &self.blocks[..]].concat();
        let outcomes = kernel.prepend(start, |builder| self.remainder.outcomes(builder, turn));
        kernel.map_uses(&blocks, |_, value| *outcomes.get(&value).unwrap_or(&value));
        (blocks, results.to_vec())
    }
}
