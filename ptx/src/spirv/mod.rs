//! Writes a module, as the passes leave it, in SPIR-V for the OpenCL environment that Level Zero takes.

mod arithmetic;
mod entry;
mod function;
mod memory;
mod writer;

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rspirv::binary::Assemble;

use self::function::{Callee, FunctionWriter};
use self::writer::Writer;
use crate::abi::{Compiled, Interface};
use crate::analysis::{CallGraph, Cfg, shared_inputs};
use crate::ir::{Func, Module};
use crate::passes::{Shape, known_values};

pub fn write(module: &Module, shape: Shape) -> Compiled {
    let mut writer = Writer::new();
    let graph = CallGraph::new(module);
    let mut callees = SecondaryMap::<Func, Callee>::new();
    let mut arguments = Vec::new();
    for &func in graph.callees_first() {
        let function = &module.functions[func];
        let cfg = Cfg::new(function);
        let uses = cfg.order().iter().flat_map(|&block| function.uses_in(block));
        let mut inputs: BTreeSet<_> = uses.filter_map(|value| function.as_input(value)).collect();
        inputs.extend(graph.callees(func).iter().flat_map(|&callee| &callees[callee].inputs));
        callees[func] = Callee { id: writer.id(), inputs: inputs.into_iter().collect() };

        let mut body = FunctionWriter::new(&mut writer, function, &callees, func);
        if func == Func::KERNEL {
            arguments = body.begin_kernel(module, shape);
        } else {
            body.begin_function();
        }
        body.finish(&cfg);
    }

    let interface = Interface {
        arguments,
        flattened: shape.is_flat,
        shared_bytes: module.shared.size as u32,
        prints: module.prints,
        uses_f64: writer.uses_f64(),
        worth_knowing: known_values::candidates(module),
        shared_inputs: shared_inputs(module),
        index_bound: module.index_bound.clone(),
    };
    Compiled { spirv: writer.finish().assemble(), interface }
}
