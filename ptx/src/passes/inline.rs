//! Inlines calls, callees first.
//!
//! Whatever synchronises or ends the thread must be in the kernel itself, where `synchronise` can see it.
//! Beyond that, a call stays only if copies of the callee would cost too much compile time.

use cranelift_entity::{EntityRef, SecondaryMap};

use crate::Error;
use crate::analysis::{CallGraph, Cfg, Dominators, Loops, may_wait, polls};
use crate::ir::*;

/// How many instructions the copies of one function may add.
pub const GROWTH_BUDGET: usize = 1000;
/// SPIR-V allows 255 parameters, and a function is also passed the inputs that it needs.
const MAX_PARAMETERS: usize = 64;
const MAX_INSTRUCTIONS: usize = 4_000_000;
/// Later passes take time that grows with the square of this, or more.
const MAX_LOOP_DEPTH: usize = 512;

pub fn run(module: &mut Module, optimise: impl Fn(&mut Function)) -> Result<(), Error> {
    let mut graph = CallGraph::new(module);
    loop {
        inline_all(module, &graph, &optimise)?;
        // A function whose recursive calls have been folded away is an ordinary one now.
        let before = std::mem::replace(&mut graph, CallGraph::new(module));
        if !graph.callees_first().iter().any(|&func| before.is_recursive(func) && !graph.is_recursive(func)) {
            return Ok(());
        }
    }
}

fn inline_all(module: &mut Module, graph: &CallGraph, optimise: impl Fn(&mut Function)) -> Result<(), Error> {
    check_unavoidable_growth(module, graph)?;
    let mut inlined = SecondaryMap::<Func, bool>::new();
    for &func in graph.callees_first() {
        let mut function = std::mem::replace(&mut module.functions[func], Function::new(""));
        let copied = graph.callees(func).iter().filter(|&&callee| inlined[callee]);
        if copied.map(|&callee| module.functions[callee].size()).sum::<usize>() > MAX_INSTRUCTIONS {
            return Err(too_large(&function));
        }
        function.rewrite(|builder, inst| match builder.function.insts[inst].op {
            Op::Call(callee) if inlined[callee] => Some(inline(builder, inst, &module.functions[callee])),
            _ => None,
        });
        if function.blocks.len() > MAX_LOOP_DEPTH
            && Loops::nest_deeper_than(&Cfg::new(&function), MAX_LOOP_DEPTH)
        {
            let name = &function.name;
            return Err(Error::limit(format!("the loops of `{name}` nest more than {MAX_LOOP_DEPTH} deep")));
        }
        optimise(&mut function);
        let growth = function.size() * graph.call_sites(func).saturating_sub(1);
        // In the kernel, the loops of a lock-free function would be taken for waiting, and be dispatched.
        inlined[func] = !function.is_lock_free
            && !graph.is_recursive(func)
            && module.fetch != Some(func)
            && (growth <= GROWTH_BUDGET || !can_stay(&function, graph));
        module.functions[func] = function;
    }
    Ok(())
}

/// Counts the copies of barriers and warp operations without making them, which spares a hopeless kernel most of the work.
fn check_unavoidable_growth(module: &Module, graph: &CallGraph) -> Result<(), Error> {
    let mut counts = SecondaryMap::<Func, usize>::new();
    for &func in graph.callees_first() {
        let function = &module.functions[func];
        let own = function
            .insts_in(Cfg::new(function).order())
            .filter(|inst| inst.op.is_barrier() || matches!(inst.op, Op::Warp(_)))
            .count();
        let copied = graph.callees(func).iter().filter(|&&callee| !graph.is_recursive(callee));
        counts[func] = own + copied.map(|&callee| counts[callee]).sum::<usize>();
        if counts[func] > MAX_INSTRUCTIONS {
            return Err(too_large(function));
        }
    }
    Ok(())
}

fn too_large(function: &Function) -> Error {
    Error::limit(format!("`{}` has over {MAX_INSTRUCTIONS} instructions once inlined", function.name))
}

fn can_stay(function: &Function, graph: &CallGraph) -> bool {
    let cfg = Cfg::new(function);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let concerns_the_kernel = |inst: &InstData| match inst.op {
        Op::Warp(_) | Op::Subgroup(_) | Op::Matrix(_) => true,
        Op::Call(callee) => graph.is_recursive(callee),
        op if op.access().is_some_and(|access| access.consistency == Consistency::Volatile) => true,
        op => op.is_barrier(),
    };
    function.params().len().max(function.returns.len()) <= MAX_PARAMETERS
        && loops.irreducible.is_empty()
        // The caller could be waiting for what a function has seen.
        && !polls(function, cfg.order())
        && !loops.natural.iter().any(|the_loop| may_wait(function, &cfg, &dominators, the_loop))
        && !function.insts_in(cfg.order()).any(concerns_the_kernel)
        && !cfg.order().iter().any(|&block| function.blocks[block].terminator == Terminator::Exit)
}

pub fn inline(builder: &mut Builder, call: Inst, callee: &Function) -> Values {
    let copy = copy_body(builder.function, callee);
    let args = builder.function.insts[call].args.to_vec();
    builder.jump(Edge { target: copy.entry, args });
    builder.block = copy.exit;
    builder.function.blocks[copy.exit].params.as_slice().into()
}

/// A function's body inside another function.
pub struct Body {
    pub entry: Block,
    /// An empty block that takes the results.
    pub exit: Block,
    pub blocks: Vec<Block>,
    pub slots: Vec<Slot>,
}

pub fn copy_body(into: &mut Function, from: &Function) -> Body {
    let first_frame = into.frames.len();
    let frame = |frame: Frame| Frame::new(first_frame + frame.index());
    for parent in from.frames.values() {
        into.frames.push(Some(parent.map_or(Frame::OUTERMOST, frame)));
    }
    let slots: Vec<_> = from
        .slots
        .values()
        .map(|&slot| into.slots.push(SlotData { frame: frame(slot.frame), ..slot }))
        .collect();

    let cfg = Cfg::new(from);
    let blocks: Vec<_> = cfg.order().iter().map(|_| into.add_block()).collect();
    let exit = into.add_block();
    from.returns.iter().for_each(|&ty| _ = into.add_param(exit, ty));

    let mut values = SecondaryMap::<Value, Option<Value>>::new();
    let copy_of = |into: &mut Function, values: &SecondaryMap<Value, Option<Value>>, value| match from
        .definition(value)
    {
        Definition::Constant(bits) => into.constant(from.ty(value), bits),
        Definition::Input(Input::Slot(slot)) => into.input(Input::Slot(slots[slot.index()])),
        Definition::Input(input) => into.input(input),
        _ => values[value].expect("definitions come before uses"),
    };
    for (&original, &block) in cfg.order().iter().zip(&blocks) {
        for &param in &from.blocks[original].params {
            values[param] = Some(into.add_param(block, from.ty(param)));
        }
        for inst in from.insts_of(original) {
            let args: Values = inst.args.iter().map(|&arg| copy_of(into, &values, arg)).collect();
            let types: Vec<_> = inst.results.iter().map(|&result| from.ty(result)).collect();
            let copy = into.add_inst(inst.op, &args, &types, inst.span);
            into.blocks[block].insts.push(copy);
            let results = into.insts[copy].results.clone();
            inst.results.iter().zip(results).for_each(|(&old, new)| values[old] = Some(new));
        }
        let mut terminator = from.blocks[original].terminator.clone();
        terminator.map_uses(|value| copy_of(into, &values, value));
        terminator.edges_mut().iter_mut().for_each(|edge| edge.target = blocks[cfg.position(edge.target)]);
        into.blocks[block].stays_rolled = from.blocks[original].stays_rolled;
        into.blocks[block].terminator = match terminator {
            Terminator::Return(args) => Terminator::Jump(Edge { target: exit, args }),
            other => other,
        };
    }
    Body { entry: blocks[0], exit, blocks, slots }
}
