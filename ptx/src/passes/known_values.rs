//! Makes constants of what [`Options::known`](crate::abi::Options::known) says about the launch.

use std::collections::BTreeSet;

use super::{opaque_floats, simplify};
use crate::abi::Quantity;
use crate::analysis::{CallGraph, Cfg};
use crate::ir::*;

pub fn run(function: &mut Function, known: &[(Quantity, u64)]) {
    let value_of = |input: Input| {
        let wanted = input.quantity()?;
        known.iter().find(|&&(quantity, _)| quantity == wanted).map(|&(_, value)| value)
    };
    opaque_floats::run(function, |input| value_of(input).is_some());
    if known.is_empty() {
        return;
    }
    function.map_inputs(|builder, input| Some(builder.constant(input.ty(), value_of(input)?)));

    // The clamp changes no index. It bounds them, and so removes checks that every thread passes.
    for axis in 0..3 {
        let Some(blocks) = value_of(Input::GridSize(axis)) else { continue };
        let index = function.input(Input::BlockIndex(axis));
        let last = function.constant(Type::I32, blocks.saturating_sub(1));
        let blocks = Cfg::new(function).order().to_vec();
        function.map_uses(&blocks, |builder, value| {
            if value == index { builder.binary(Binary::UMin, index, last) } else { value }
        });
    }
    simplify::run(function);
}

/// The quantities of a finished module that it could gain from knowing.
pub fn candidates(module: &Module) -> Vec<Quantity> {
    let (mut computed_with, mut pointers) = (BTreeSet::new(), BTreeSet::new());
    for &func in CallGraph::new(module).callees_first() {
        let function = &module.functions[func];
        for &block in Cfg::new(function).order() {
            let computes = |inst: &&InstData| {
                !matches!(inst.op, Op::Store(_)) && !opaque_floats::makes_float(function, inst)
            };
            let operands = function.insts_of(block).filter(computes).flat_map(|inst| &inst.args).copied();
            let uses = operands.chain(function.blocks[block].terminator.uses());
            computed_with.extend(uses.filter_map(|value| function.as_input(value)));
            pointers.extend(function.uses_in(block).filter_map(|value| match function.as_input(value)? {
                Input::Parameter { offset, ty: Type::Pointer(_) } => {
                    Some(Quantity::Scalar { offset, size: 8 })
                }
                _ => None,
            }));
        }
    }
    let quantities = computed_with.iter().copied().filter_map(Input::quantity);
    let mut candidates: BTreeSet<_> = quantities.filter(|quantity| !pointers.contains(quantity)).collect();
    // A block's index can be checked only against something.
    if !candidates.is_empty() {
        let indexed = (0..3).filter(|&axis| computed_with.contains(&Input::BlockIndex(axis)));
        candidates.extend(indexed.map(Quantity::GridSize));
    }
    candidates.into_iter().collect()
}
