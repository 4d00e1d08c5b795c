//! Gives slots and the dynamic shared memory their offsets.

use cranelift_entity::{PrimaryMap, SecondaryMap};
use rustc_hash::FxHashSet;

use crate::Error;
use crate::analysis::{CallGraph, Cfg};
use crate::ir::{Frame, Func, Function, Input, Layout, Module, Slot, Type};

/// CUDA's limit on a thread's local memory.
const MAX_LOCAL_BYTES: u64 = 512 << 10;
/// Far above what any device has, and far below the reach of an offset.
const MAX_SHARED_BYTES: u64 = 1 << 20;

pub fn run(module: &mut Module) -> Result<(), Error> {
    module.shared.reserve(0, module.shared.align.max(16));
    let dynamic_shared = module.shared.size;

    let graph = CallGraph::new(module);
    let mut callers = SecondaryMap::<Func, Layout>::new();
    callers[Func::KERNEL] = module.local;
    let mut offsets = SecondaryMap::<Func, PrimaryMap<Slot, u64>>::new();
    for &func in graph.callees_first().iter().rev() {
        let layout;
        (offsets[func], layout) = place_slots(&module.functions[func], callers[func]);
        graph.callees(func).iter().for_each(|&callee| callers[callee] = callers[callee].max(layout));
        module.local = module.local.max(layout);
    }
    for &func in graph.callees_first() {
        module.functions[func].map_inputs(|builder, input| {
            let bytes = match input {
                Input::Slot(slot) => offsets[func][slot],
                Input::DynamicShared => dynamic_shared,
                Input::LocalBytes => module.local.size,
                _ => return None,
            };
            Some(builder.constant(Type::I32, bytes))
        });
    }

    for (what, size, limit) in
        [("local", module.local.size, MAX_LOCAL_BYTES), ("shared", dynamic_shared, MAX_SHARED_BYTES)]
    {
        if size > limit {
            let name = &module.kernel().name;
            return Err(Error::limit(format!(
                "`{name}` needs {size} bytes of {what} memory; the limit is {limit}"
            )));
        }
    }
    Ok(())
}

/// Places the slots that a function still uses after `start`. Returns their offsets and the whole extent.
pub fn place_slots(function: &Function, start: Layout) -> (PrimaryMap<Slot, u64>, Layout) {
    let cfg = Cfg::new(function);
    let used: FxHashSet<_> = (cfg.order().iter().flat_map(|&block| function.uses_in(block)))
        .filter_map(|value| function.as_input(value))
        .collect();
    let mut owned = SecondaryMap::<Frame, Vec<Slot>>::new();
    for (slot, data) in function.slots.iter().filter(|&(slot, _)| used.contains(&Input::Slot(slot))) {
        owned[data.frame].push(slot);
    }

    let mut offsets: PrimaryMap<Slot, u64> = function.slots.keys().map(|_| 0).collect();
    let mut ends = PrimaryMap::<Frame, Layout>::new();
    for (frame, parent) in &function.frames {
        let mut layout = parent.map_or(start, |parent| ends[parent]);
        for &slot in &owned[frame] {
            offsets[slot] = layout.reserve(function.slots[slot].size, function.slots[slot].align);
        }
        ends.push(layout);
    }
    (offsets, ends.values().copied().fold(start, Layout::max))
}
