//! Finds the [inputs that several blocks read](SharedInput) through the read-only cache.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{CallGraph, Cfg, postorder};
use crate::abi::SharedInput;
use crate::ir::*;

pub fn shared_inputs(module: &Module) -> Vec<SharedInput> {
    let kernel = module.kernel();
    if !kernel.contains(is_read_only) {
        return Vec::new();
    }
    let flow = Flow::new(kernel);
    let pointers: Vec<_> =
        pointer_parameters(kernel).map(|(offset, value)| (offset, flow.uses(value))).collect();
    let is_written = |uses: &[&InstData]| uses.iter().any(|inst| matches!(inst.op, Op::Store(_)));
    let outputs: Vec<_> =
        pointers.iter().filter(|(_, uses)| is_written(uses)).map(|&(offset, _)| offset).collect();

    let graph = CallGraph::new(module);
    let callees = graph.callees_first().iter().filter(|&&func| func != Func::KERNEL);
    let used_elsewhere: FxHashSet<_> = callees
        .flat_map(|&func| pointer_parameters(&module.functions[func]))
        .map(|(offset, _)| offset)
        .collect();
    let by_block = [0, 1, 2].map(|axis| {
        let indices = kernel.inputs().into_iter().filter(|&(input, _)| input == Input::BlockIndex(axis));
        FxHashSet::from_iter(postorder(indices.map(|(_, value)| value), |value| flow.successors(value)))
    });

    let read_only = pointers.iter().filter(|(offset, uses)| {
        !used_elsewhere.contains(offset) && uses.iter().all(|inst| is_read_only(inst.op))
    });
    let inputs = read_only.map(|&(offset, ref loads)| SharedInput {
        offset,
        axes: by_block.each_ref().map(|varying| loads.iter().any(|load| !varying.contains(&load.args[0]))),
        outputs: outputs.clone(),
    });
    inputs.filter(|input| input.axes.contains(&true) && !input.outputs.is_empty()).collect()
}

fn is_read_only(op: Op) -> bool {
    matches!(op, Op::Load(Access { consistency: Consistency::ReadOnly, .. }))
}

fn pointer_parameters(function: &Function) -> impl Iterator<Item = (u32, Value)> {
    function.inputs().into_iter().filter_map(|(input, value)| match input {
        Input::Parameter { offset, ty: Type::Pointer(_) } => Some((offset, value)),
        _ => None,
    })
}

/// Where each value goes.
struct Flow<'f> {
    function: &'f Function,
    users: FxHashMap<Value, Vec<&'f InstData>>,
    params: FxHashMap<Value, Vec<Value>>,
}

impl<'f> Flow<'f> {
    fn new(function: &'f Function) -> Self {
        let mut flow = Self { function, users: FxHashMap::default(), params: FxHashMap::default() };
        for &block in Cfg::new(function).order() {
            for inst in function.insts_of(block) {
                inst.args.iter().for_each(|&arg| flow.users.entry(arg).or_default().push(inst));
            }
            for edge in function.blocks[block].terminator.edges() {
                for (&arg, &param) in edge.args.iter().zip(&function.blocks[edge.target].params) {
                    flow.params.entry(arg).or_default().push(param);
                }
            }
        }
        flow
    }

    fn users(&self, value: Value) -> impl Iterator<Item = &'f InstData> {
        self.users.get(&value).into_iter().flatten().copied()
    }

    fn successors(&self, value: Value) -> impl Iterator<Item = Value> {
        let results = self.users(value).flat_map(|inst| &inst.results);
        results.chain(self.params.get(&value).into_iter().flatten()).copied()
    }

    /// What is done with a pointer and with those that are derived from it, besides deriving more.
    fn uses(&self, pointer: Value) -> Vec<&'f InstData> {
        let is_pointer = |value: &Value| matches!(self.function.ty(*value), Type::Pointer(_));
        let derived = postorder([pointer], |value| self.successors(value).filter(is_pointer));
        let derives = |inst: &InstData| inst.op.is_pure() && inst.results.iter().all(is_pointer);
        derived.into_iter().flat_map(|value| self.users(value)).filter(|inst| !derives(inst)).collect()
    }
}
