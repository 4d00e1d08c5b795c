//! Replaces a tree of five shuffles that combines a warp's integers by the device's own reduction.
//!
//! Floats are left alone, since their sum depends on its order.

use cranelift_entity::SecondaryMap;

use super::simplify;
use crate::abi::WARP_SIZE;
use crate::analysis::{Cfg, Dominators};
use crate::ir::*;

const LAST_LANE: u64 = WARP_SIZE as u64 - 1;

pub fn run(kernel: &mut Function) {
    if !kernel.contains(|op| op == Op::Subgroup(Collective::Shuffle)) {
        return;
    }
    let is_needed_in_all_lanes = needed_past_first_lane(kernel);
    let (mut homes, mut has_changed) = (SecondaryMap::new(), false);
    kernel.rewrite(|builder, inst| {
        let InstData { op, results, .. } = builder.function.insts[inst].clone();
        homes[*results.first()?] = Some(builder.block);
        let Op::Binary(op) = op else { return None };
        let tree = Tree::ending_in(builder, &homes, op, results[0])?;
        if tree.only_first_lane && is_needed_in_all_lanes[results[0]] {
            return None;
        }
        has_changed = true;
        Some(builder.emit(Op::Subgroup(Collective::Reduce(op)), &[tree.leaves], &[Type::I32]))
    });
    if has_changed {
        simplify::run(kernel);
    }
}

struct Tree {
    leaves: Value,
    /// A butterfly gives every lane the total. Shuffling down gives it to the first alone.
    only_first_lane: bool,
}

impl Tree {
    fn ending_in(
        builder: &Builder,
        homes: &SecondaryMap<Value, Option<Block>>,
        op: Binary,
        root: Value,
    ) -> Option<Self> {
        use Binary::*;
        let function = &*builder.function;
        if !matches!(op, Add | And | Or | Xor | UMin | SMin | UMax | SMax) {
            return None;
        }
        let (mut value, mut covered, mut downward_steps) = (root, 0, 0);
        for _ in 0..WARP_SIZE.ilog2() {
            let &[a, b] = operands(function, Op::Binary(op), value)? else { return None };
            let source = |own, other| match *operands(function, Op::Subgroup(Collective::Shuffle), other)? {
                // In another block, other lanes may have taken part.
                [shuffled, lane] if shuffled == own && homes[other] == Some(builder.block) => {
                    Some((own, lane))
                }
                _ => None,
            };
            let (own, lane) = source(a, b).or_else(|| source(b, a))?;
            let downward = distance_down(function, lane);
            covered |=
                downward.or_else(|| distance(function, Xor, lane)).filter(|bit| bit.is_power_of_two())?;
            downward_steps += u32::from(downward.is_some());
            value = own;
        }
        let is_of_one_kind = downward_steps.is_multiple_of(WARP_SIZE.ilog2());
        (covered == LAST_LANE && is_of_one_kind)
            .then_some(Self { leaves: value, only_first_lane: downward_steps > 0 })
    }
}

fn operands(function: &Function, op: Op, value: Value) -> Option<&[Value]> {
    function.producer(value).filter(|&(found, _)| found == op).map(|(_, args)| args)
}

/// Matches the lane combined with a constant.
fn distance(function: &Function, op: Binary, source: Value) -> Option<u64> {
    let &[lane, distance] = operands(function, Op::Binary(op), source)? else { return None };
    function.as_constant(distance).filter(|_| function.as_input(lane) == Some(Input::Lane))
}

/// Matches the source of `shfl.down` across the whole warp.
fn distance_down(function: &Function, source: Value) -> Option<u64> {
    let &[is_outside, _, further] = operands(function, Op::Select, source)? else { return None };
    let &[last, tested] = operands(function, Op::Compare(Compare::SLess), is_outside)? else { return None };
    distance(function, Binary::Add, further)
        .filter(|_| tested == further && function.as_constant(last) == Some(LAST_LANE))
}

/// The values with a use that some lane other than the first can reach.
fn needed_past_first_lane(kernel: &Function) -> SecondaryMap<Value, bool> {
    let cfg = Cfg::new(kernel);
    let dominators = Dominators::new(&cfg);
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
