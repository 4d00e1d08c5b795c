//! The passes between lowering and SPIR-V, a file each.

mod barriers;
mod bind_parameters;
mod block_shape;
mod collectives;
mod cpu_faults;
mod dead_code;
mod dispatcher;
mod fetches;
mod global_pointers;
mod in_step;
mod induction;
mod inline;
mod known_pointees;
pub mod known_values;
mod layout;
mod matrices;
mod memory_shuffles;
mod narrow;
mod opaque_floats;
mod promote_slots;
mod promote_variables;
mod recursion;
mod reductions;
mod remainders;
mod resolve_spaces;
mod roll;
mod shared_barriers;
mod simplify;
mod simplify_cfg;
mod strides;
mod synchronise;
mod twins;
mod wider_floats;
mod window_pointers;
mod words;

use crate::Error;
use crate::abi::{Options, Processor};
use crate::analysis::{Assumptions, CallGraph, Spaces};
use crate::ir::{Function, Module};

pub use block_shape::Shape;
pub use known_pointees::Marked;

/// Takes a module from lowered PTX to what the SPIR-V writer accepts. `after` sees it after each pass.
pub fn run(
    module: &mut Module,
    options: &Options,
    marked: &Marked,
    mut after: impl FnMut(&'static str, &Module) -> Result<(), Error>,
) -> Result<Shape, Error> {
    for_each_function(module, |function| marked.keep_loads(function));
    for_each_function(module, promote_variables::run);
    for_each_function(module, Function::compact);
    after("promote_variables", module)?;
    inline::run(module, optimise)?;
    after("inline", module)?;
    recursion::run(module, options.stack_bytes);
    after("recursion", module)?;
    bind_parameters::run(module, options.max_argument_bytes);
    after("bind_parameters", module)?;
    if module.fetch.is_some() {
        fetches::run(module, &options.textures);
        after("fetches", module)?;
    }
    for &func in CallGraph::new(module).callees_first() {
        marked.run(&mut module.functions[func])?;
    }
    after("known_pointees", module)?;
    resolve_spaces::run_on_module(module);
    after("resolve_spaces", module)?;
    barriers::run(module, options.block);
    after("barriers", module)?;
    let shape = block_shape::run(module, options);
    for_each_function(module, simplify::run);
    after("block_shape", module)?;
    let mut assumptions = Assumptions::new(options);
    roll::run(module.kernel_mut(), shape, options, &mut assumptions);
    after("roll", module)?;
    for_each_function(module, |function| known_values::run(function, &options.known));
    after("known_values", module)?;
    induction::run(module.kernel_mut());
    after("induction", module)?;
    if options.processor == Processor::Cpu {
        for_each_function(module, |function| words::run(function, shape));
        after("words", module)?;
    }
    for_each_function(module, global_pointers::run);
    after("global_pointers", module)?;
    synchronise::run(module, shape);
    after("synchronise", module)?;
    if options.processor == Processor::Cpu {
        remainders::run(module.kernel_mut(), shape);
        after("remainders", module)?;
    }
    reductions::run(module.kernel_mut(), options.processor);
    after("reductions", module)?;
    matrices::run(module, shape, options.processor);
    after("matrices", module)?;
    if options.processor == Processor::Cpu {
        memory_shuffles::run(module, shape);
        after("memory_shuffles", module)?;
    }
    layout::run(module)?;
    after("layout", module)?;
    for_each_function(module, window_pointers::run);
    after("window_pointers", module)?;
    if options.processor == Processor::Cpu {
        for_each_function(module, |function| strides::run(function, shape, &mut assumptions));
        after("strides", module)?;
        for_each_function(module, |function| wider_floats::run(function, shape));
        after("wider_floats", module)?;
    } else {
        for_each_function(module, |function| narrow::run(function, options.emulates_i64));
        after("narrow", module)?;
        shared_barriers::run(module.kernel_mut());
        after("shared_barriers", module)?;
    }
    if options.processor != Processor::Gpu {
        cpu_faults::run(module, shape);
        after("cpu_faults", module)?;
    }
    module.index_bound = assumptions.bound;
    Ok(shape)
}

/// Cleans up one function. Each slot that is promoted can reveal where further addresses point.
fn optimise(function: &mut Function) {
    loop {
        simplify::run(function);
        if resolve_spaces::run(function, Spaces::WINDOWS) {
            simplify::run(function);
        }
        if !promote_slots::run(function) {
            return function.compact();
        }
        promote_variables::run(function);
    }
}

fn for_each_function(module: &mut Module, mut pass: impl FnMut(&mut Function)) {
    for &func in CallGraph::new(module).callees_first() {
        pass(&mut module.functions[func]);
    }
}
