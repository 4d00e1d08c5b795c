//! Removes the instructions and parameters on which no effect depends.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::analysis::Cfg;
use crate::ir::{Definition, Function, Value};

pub fn run(function: &mut Function) {
    let cfg = Cfg::new(function);
    let mut places = FxHashMap::default();
    let mut pending = Vec::new();
    for &block in cfg.order() {
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            places.insert(param, (block, index));
        }
        pending
            .extend(function.insts_of(block).filter(|inst| inst.op.has_effect()).flat_map(|inst| &inst.args));
        pending.extend(function.blocks[block].terminator.operands());
    }

    let mut live = SecondaryMap::<Value, bool>::new();
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value], true) {
            continue;
        }
        if let Definition::Result(inst) = function.definition(value) {
            pending.extend(&function.insts[inst].args);
        } else if let Some(&(block, index)) = places.get(&value) {
            pending.extend(function.edges_to(&cfg, block).map(|edge| edge.args[index]));
        }
    }

    function.retain_params(&cfg, |param| live[param]);
    for &block in cfg.order() {
        let insts = &function.insts;
        function.blocks[block].insts.retain(|&inst| {
            insts[inst].op.has_effect() || insts[inst].results.iter().any(|&result| live[result])
        });
    }
}
