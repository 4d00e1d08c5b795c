//! Replaces five rounds of shuffles that combine a warp's values by the device's own reduction or scan.
//!
//! Sums of floats are left alone, since they depend on their order.

mod network;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use self::network::{Network, Operator};
use super::simplify;
use crate::abi::Processor;
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;

pub fn run(kernel: &mut Function, processor: Processor) {
    if !kernel.contains(|op| op == Op::Subgroup(Collective::Shuffle)) {
        return;
    }
    let cfg = Cfg::new(kernel);
    let is_needed_in_all_lanes = needed_past_first_lane(kernel, &cfg);
    let (mut homes, mut found) = (SecondaryMap::new(), FxHashMap::default());
    for &block in cfg.order() {
        for root in kernel.definitions_in(block) {
            homes[root] = Some(block);
            let Some(network) = Network::ending_in(kernel, &homes, root) else { continue };
            let needed =
                if is_needed_in_all_lanes[root] { &network.sources[..] } else { &network.sources[..1] };
            let is_prefix = |(lane, &sources)| sources == Some(u32::MAX >> (31 - lane));
            let collective = if needed.iter().all(|&sources| sources == Some(u32::MAX)) {
                Collective::Reduce
            // A CPU's scan is slower than its shuffles.
            } else if processor != Processor::Cpu && network.sources.iter().enumerate().all(is_prefix) {
                Collective::Scan
            } else {
                continue;
            };
            found.insert(network.last_shuffle, (root, network, collective));
        }
    }
    if found.is_empty() {
        return;
    }
    // The root may be in a block that fewer lanes run.
    kernel.rewrite(|builder, inst| {
        let (root, network, collective) = found.get(builder.function.insts[inst].results.first()?)?;
        let combined = combine(builder, network, *collective);
        let combined = builder.bitcast(combined, builder.ty(*root));
        builder.function.replace(*root, combined);
        None
    });
    simplify::run(kernel);
}

fn combine(builder: &mut Builder, network: &Network, collective: fn(Binary) -> Collective) -> Value {
    let across_lanes = |builder: &mut Builder, op, value| {
        builder.emit(Op::Subgroup(collective(op)), &[value], &[Type::I32])[0]
    };
    // Floats are compared as integers, which order the two zeros too. The bias makes NaN lose to any number.
    let (op, bias) = match network.operator {
        Operator::Integer(op) => return across_lanes(builder, op, network.leaves),
        Operator::FloatMin => (Binary::SMin, 0),
        Operator::FloatMax => (Binary::SMax, 1),
    };
    let number = builder.bitcast(network.leaves, Type::F32);
    let (is_nan, canonical_nan) = (builder.is_nan(number), builder.i32(i32::MAX.cast_unsigned()));
    let ordered = flip_negative(builder, network.leaves);
    let ordered = builder.select(is_nan, canonical_nan, ordered);
    let biased = builder.add(ordered, bias);
    let extreme = across_lanes(builder, op, biased);
    let unbiased = builder.sub(extreme, bias);
    flip_negative(builder, unbiased)
}

/// Turns a sign and a magnitude into an integer in the same order, and back.
fn flip_negative(builder: &mut Builder, bits: Value) -> Value {
    let sign = builder.sshr(bits, 31);
    let magnitude = builder.ushr(sign, 1);
    builder.xor(bits, magnitude)
}

fn operands(function: &Function, op: Op, value: Value) -> Option<&[Value]> {
    function.producer(value).filter(|&(found, _)| found == op).map(|(_, args)| args)
}

/// The values with a use that some lane other than the first can reach.
fn needed_past_first_lane(kernel: &Function, cfg: &Cfg) -> SecondaryMap<Value, bool> {
    let dominators = Dominators::new(cfg);
    let is_lane = |value| kernel.as_input(value) == Some(Input::Lane);
    let picks_first_lane = |condition| {
        let Some(&[index, zero]) = operands(kernel, Op::Compare(Compare::Equal), condition) else {
            return false;
        };
        let ends_in_lane = |[row, lane]: [Value; 2]| is_lane(lane) && kernel.are_disjoint(row, lane);
        kernel.as_constant(zero) == Some(0)
            && (is_lane(index) || kernel.as_sum(index).is_some_and(ends_in_lane))
    };

    let (mut is_first_lanes, mut needed) = (SecondaryMap::<Block, bool>::new(), SecondaryMap::new());
    for &block in cfg.order() {
        let is_guarded = matches!(cfg.predecessors(block), &[from] if matches!(
            &kernel.blocks[from].terminator,
            Terminator::Branch(condition, [taken, _]) if taken.target == block && picks_first_lane(*condition)
        ));
        is_first_lanes[block] =
            is_guarded || dominators.parent(block).is_some_and(|parent| is_first_lanes[parent]);
        if !is_first_lanes[block] {
            kernel.uses_in(block).for_each(|value| needed[value] = true);
        }
    }
    needed
}
