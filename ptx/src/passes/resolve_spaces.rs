//! Gives a generic access the state space that its address provably has.

use crate::analysis::{AddressSpaces, CallGraph, Cfg, Spaces};
use crate::ir::{Function, Module, Space};

/// `escaped` bounds the windows of the addresses that escape anywhere in the kernel. Returns whether
/// anything changed.
pub fn run(function: &mut Function, escaped: Spaces) -> bool {
    let spaces = AddressSpaces::new(function);
    let resolved: rustc_hash::FxHashMap<_, _> = (function.insts_in(Cfg::new(function).order()))
        .filter(|inst| inst.op.access().is_some_and(|access| access.space == Space::Generic))
        .filter_map(|inst| Some((inst.args[0], spaces.of(inst.args[0], escaped).only()?)))
        .collect();
    if resolved.is_empty() {
        return false;
    }
    function.rewrite(|builder, inst| {
        let data = &mut builder.function.insts[inst];
        let access = data.op.access_mut().filter(|access| access.space == Space::Generic)?;
        access.space = *resolved.get(&data.args[0])?;
        // A window starts at a multiple of 2³².
        let (address, ty) = (data.args[0], access.space.address_type());
        builder.function.insts[inst].args[0] = builder.resize(address, ty, false);
        None
    });
    true
}

/// Runs with the knowledge of what really escapes. In most kernels nothing does, so that a pointer which
/// was loaded from memory must be global.
pub fn run_on_module(module: &mut Module) {
    let graph = CallGraph::new(module);
    let escaping =
        graph.callees_first().iter().map(|&func| AddressSpaces::new(&module.functions[func]).escaped);
    let escaped = escaping.collect();
    for &func in graph.callees_first() {
        run(&mut module.functions[func], escaped);
    }
}
