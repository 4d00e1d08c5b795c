//! Replaces recursion, which SPIR-V forbids, by jumps and an explicit stack.
//!
//! Each recursive function is copied into the kernel once. A call pushes a frame and jumps to the copy; a
//! return finds its way back by the number that the call left at the top of the frame.

use rustc_hash::FxHashMap;

use super::inline::{Body, copy_body};
use super::layout::place_slots;
use super::{promote_variables, simplify};
use crate::abi::Fault;
use crate::analysis::{CallGraph, Cfg, Liveness};
use crate::ir::*;

/// Our frames hold every value that outlives a call, where NVIDIA's would leave some in registers.
const STACK_MARGIN: u64 = 4;
const RETURN_NUMBER_BYTES: u64 = 4;

struct Subroutine {
    body: Body,
    frame_bytes: u64,
    /// Where each of its calls goes on.
    continuations: Vec<Block>,
}

pub fn run(module: &mut Module, stack_bytes: u32) {
    let graph = CallGraph::new(module);
    let recursive: Vec<_> =
        graph.callees_first().iter().copied().filter(|&func| graph.is_recursive(func)).collect();
    if recursive.is_empty() {
        return;
    }
    for &func in recursive.iter().chain([&Func::KERNEL]) {
        spill_across_calls(&mut module.functions[func], &recursive);
    }

    let mut kernel = module.kernel().clone();
    let frames: Vec<_> =
        recursive.iter().map(|&func| place_slots(&module.functions[func], Layout::default())).collect();
    let align = frames.iter().map(|(_, layout)| layout.align).fold(RETURN_NUMBER_BYTES, u64::max);
    let size = u64::from(stack_bytes) * STACK_MARGIN;
    let stack = kernel.slots.push(SlotData { size, align, frame: Frame::OUTERMOST });
    let top = kernel.variables.push(Type::I32);
    kernel.prepend(Block::ENTRY, |builder| {
        let base = builder.input(Input::Slot(stack));
        builder.set(top, base);
    });

    let mut blocks = Cfg::new(&kernel).order().to_vec();
    let mut subroutines = FxHashMap::default();
    for (&func, (offsets, layout)) in recursive.iter().zip(frames) {
        let body = copy_body(&mut kernel, &module.functions[func]);
        let frame_bytes = (layout.size + RETURN_NUMBER_BYTES).next_multiple_of(align);
        let offsets: FxHashMap<_, _> = body.slots.iter().copied().zip(offsets.values().copied()).collect();
        kernel.map_uses(&body.blocks, |builder, value| match builder.function.as_input(value) {
            Some(Input::Slot(slot)) => {
                let top = builder.get(top);
                builder.add(top, offsets[&slot].wrapping_sub(frame_bytes))
            }
            _ => value,
        });
        blocks.extend(&body.blocks);
        subroutines.insert(func, Subroutine { body, frame_bytes, continuations: Vec::new() });
    }

    for block in blocks {
        if let Some(&call) = kernel.blocks[block].insts.last()
            && let Op::Call(callee) = kernel.insts[call].op
            && let Some(callee) = subroutines.get_mut(&callee)
        {
            push_frame(&mut Builder::new(&mut kernel, block), call, callee, stack, top);
        }
    }
    for func in recursive {
        let subroutine = &subroutines[&func];
        pop_frame(&mut Builder::new(&mut kernel, subroutine.body.exit), subroutine, top);
    }
    promote_variables::run(&mut kernel);
    simplify::run(&mut kernel);
    *module.kernel_mut() = kernel;
}

/// Ends a block at each call of a recursive function, passing the results to the next block, and moves
/// all other values that outlive such a call to slots.
fn spill_across_calls(function: &mut Function, recursive: &[Func]) {
    let mut continuations = Vec::new();
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        if !matches!(op, Op::Call(callee) if recursive.contains(&callee)) {
            return None;
        }
        let types: Vec<_> = results.iter().map(|&result| builder.ty(result)).collect();
        let args = builder.emit(op, &args, &types).to_vec();
        let target = builder.function.add_block();
        builder.jump(Edge { target, args });
        builder.block = target;
        continuations.push(target);
        Some(types.into_iter().map(|ty| builder.function.add_param(target, ty)).collect())
    });

    let cfg = Cfg::new(function);
    let liveness = Liveness::new(function, &cfg);
    let mut slots = FxHashMap::default();
    for &value in continuations.iter().flat_map(|&block| liveness.live_in(block)) {
        let size = function.ty(value).bytes().into();
        slots
            .entry(value)
            .or_insert_with(|| function.slots.push(SlotData { size, align: size, frame: Frame::OUTERMOST }));
    }
    let local = Access::weak(Space::Local);
    function.map_uses(cfg.order(), |builder, value| {
        let Some(&slot) = slots.get(&value) else { return value };
        let address = builder.input(Input::Slot(slot));
        match builder.ty(value) {
            Type::Bool => {
                let byte = builder.load(local, address, Type::I8);
                builder.not_equal(byte, 0)
            }
            ty => builder.load(local, address, ty),
        }
    });
    let save = |builder: &mut Builder, values: &[Value]| {
        for (&value, &slot) in values.iter().filter_map(|value| slots.get_key_value(value)) {
            let address = builder.input(Input::Slot(slot));
            let data =
                if builder.ty(value) == Type::Bool { builder.indicator(value, Type::I8) } else { value };
            builder.store(local, address, data);
        }
    };
    for &block in cfg.order() {
        let BlockData { params, insts, .. } = function.blocks[block].clone();
        function.blocks[block].insts.clear();
        let mut builder = Builder::new(function, block);
        save(&mut builder, &params);
        for inst in insts {
            builder.append(inst);
            let results = builder.function.insts[inst].results.clone();
            save(&mut builder, &results);
        }
    }
}

fn push_frame(builder: &mut Builder, call: Inst, callee: &mut Subroutine, stack: Slot, top: Variable) {
    let block = &mut builder.function.blocks[builder.block];
    block.insts.pop();
    let continuation = block.terminator.edges()[0].target;

    let old_top = builder.get(top);
    let new_top = builder.add(old_top, callee.frame_bytes);
    builder.set(top, new_top);
    let base = builder.input(Input::Slot(stack));
    let used = builder.sub(new_top, base);
    let overflow = builder.function.add_block();
    let fits = builder.less(false, used, builder.function.slots[stack].size + 1);
    let overflows = builder.not(fits);
    builder.jump_if(overflows, overflow);

    let address = builder.sub(new_top, RETURN_NUMBER_BYTES);
    let number = builder.i32(callee.continuations.len() as u32);
    builder.store(Access::weak(Space::Local), address, number);
    callee.continuations.push(continuation);
    builder.jump(Edge { target: callee.body.entry, args: builder.function.insts[call].args.to_vec() });

    builder.block = overflow;
    let code = builder.i32(Fault::StackOverflow as u32);
    builder.fault(code);
}

fn pop_frame(builder: &mut Builder, subroutine: &Subroutine, top: Variable) {
    let results = builder.function.blocks[builder.block].params.clone();
    let old_top = builder.get(top);
    let address = builder.sub(old_top, RETURN_NUMBER_BYTES);
    let number = builder.load(Access::weak(Space::Local), address, Type::I32);
    let new_top = builder.sub(old_top, subroutine.frame_bytes);
    builder.set(top, new_top);
    for (index, &target) in (0..).zip(&subroutine.continuations) {
        let is_caller = builder.equal(number, index);
        builder.jump_if(is_caller, Edge { target, args: results.clone() });
    }
}
