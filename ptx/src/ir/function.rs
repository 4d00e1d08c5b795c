//! A function's storage.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Block, Bounds, Frame, Input, Inst, Op, Slot, Type, Value, Variable};
use crate::Span;
use crate::analysis::Cfg;

/// Arguments or results.
pub type Values = SmallVec<[Value; 4]>;

#[derive(Clone)]
pub struct Function {
    pub name: String,
    pub returns: Vec<Type>,
    pub blocks: PrimaryMap<Block, BlockData>,
    pub insts: PrimaryMap<Inst, InstData>,
    pub variables: PrimaryMap<Variable, Type>,
    pub slots: PrimaryMap<Slot, SlotData>,
    /// Each frame's caller, which precedes it. Frames that do not nest can share memory.
    pub frames: PrimaryMap<Frame, Option<Frame>>,
    /// Whether a [fault](super::Builder::fault) was built in it.
    pub may_fault: bool,
    /// A promise that its loops wait for no other thread, however they look, and that it does not synchronise.
    pub is_lock_free: bool,
    /// Whether all lanes of a warp call it together, and it uses no input that differs among them but the lane.
    pub is_for_whole_warp: bool,
    pub(super) values: PrimaryMap<Value, ValueData>,
    /// Constants and inputs exist once, so that equal ones are the same value.
    pub(super) interned: FxHashMap<(Type, Definition), Value>,
    /// Whether a use of an alias may be left.
    has_aliases: bool,
}

#[derive(Clone, Default)]
pub struct BlockData {
    pub params: Vec<Value>,
    pub insts: Vec<Inst>,
    pub terminator: Terminator,
    /// Whether the program asks not to unroll a loop that starts here.
    pub stays_rolled: bool,
}

#[derive(Clone)]
pub struct InstData {
    pub op: Op,
    pub args: Values,
    pub results: Values,
    pub span: Span,
}

impl InstData {
    /// The values that a load or a store moves.
    pub fn data(&self) -> &[Value] {
        if self.results.is_empty() { &self.args[1..] } else { &self.results }
    }
}

#[derive(Clone, Copy)]
pub struct SlotData {
    pub size: u64,
    pub align: u64,
    pub frame: Frame,
}

#[derive(Clone, Copy)]
pub(super) struct ValueData {
    ty: Type,
    pub definition: Definition,
    bounds: Bounds,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Definition {
    /// The bits, zero-extended.
    Constant(u64),
    Input(Input),
    /// A parameter of some block.
    Parameter,
    Result(Inst),
    /// Replaced by another value. It lasts only until the end of a pass.
    Alias(Value),
}

/// How a block ends.
#[derive(Clone, Default, PartialEq)]
pub enum Terminator {
    Jump(Edge),
    /// Takes the first edge if the condition holds.
    Branch(Value, [Edge; 2]),
    Return(Vec<Value>),
    /// Ends the thread.
    #[default]
    Exit,
}

/// A transfer of control, with a value for each parameter of its target.
#[derive(Clone, PartialEq)]
pub struct Edge {
    pub target: Block,
    pub args: Vec<Value>,
}

impl From<Block> for Edge {
    fn from(target: Block) -> Self {
        Self { target, args: Vec::new() }
    }
}

impl Terminator {
    pub fn edges(&self) -> &[Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_ref(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit => &[],
        }
    }

    pub fn edges_mut(&mut self) -> &mut [Edge] {
        match self {
            Self::Jump(edge) => std::slice::from_mut(edge),
            Self::Branch(_, edges) => edges,
            Self::Return(_) | Self::Exit => &mut [],
        }
    }

    pub fn condition(&self) -> Option<Value> {
        match self {
            Self::Branch(condition, _) => Some(*condition),
            _ => None,
        }
    }

    /// The values that it uses itself, as opposed to passing them along an edge.
    pub fn operands(&self) -> &[Value] {
        match self {
            Self::Branch(condition, _) => std::slice::from_ref(condition),
            Self::Return(values) => values,
            Self::Jump(_) | Self::Exit => &[],
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        let mut update = |value: &mut Value| *value = map(*value);
        match self {
            Self::Branch(condition, _) => update(condition),
            Self::Return(values) => values.iter_mut().for_each(&mut update),
            Self::Jump(_) | Self::Exit => {}
        }
        self.edges_mut().iter_mut().flat_map(|edge| &mut edge.args).for_each(update);
    }
}

impl Function {
    /// A function whose entry block takes nothing and exits.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            returns: Vec::new(),
            blocks: [BlockData::default()].into_iter().collect(),
            insts: PrimaryMap::new(),
            variables: PrimaryMap::new(),
            slots: PrimaryMap::new(),
            frames: [None].into_iter().collect(),
            may_fault: false,
            is_lock_free: false,
            is_for_whole_warp: false,
            values: PrimaryMap::new(),
            interned: FxHashMap::default(),
            has_aliases: false,
        }
    }

    pub fn params(&self) -> &[Value] {
        &self.blocks[Block::ENTRY].params
    }

    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    pub fn definition(&self, value: Value) -> Definition {
        self.values[value].definition
    }

    pub fn bounds(&self, value: Value) -> Bounds {
        self.values[value].bounds
    }

    pub fn as_constant(&self, value: Value) -> Option<u64> {
        match self.definition(value) {
            Definition::Constant(bits) => Some(bits),
            _ => None,
        }
    }

    pub fn as_input(&self, value: Value) -> Option<Input> {
        match self.definition(value) {
            Definition::Input(input) => Some(input),
            _ => None,
        }
    }

    /// The operation that computes a value, and its arguments.
    pub fn producer(&self, value: Value) -> Option<(Op, &[Value])> {
        match self.definition(value) {
            Definition::Result(inst) => Some((self.insts[inst].op, &self.insts[inst].args)),
            _ => None,
        }
    }

    /// Whether a value can be used in any block.
    pub fn is_ambient(&self, value: Value) -> bool {
        matches!(self.definition(value), Definition::Constant(_) | Definition::Input(_))
    }

    /// The number of instructions in its blocks.
    pub fn size(&self) -> usize {
        self.blocks.values().map(|block| block.insts.len()).sum()
    }

    /// The instructions of some blocks, in order.
    pub fn insts_in<'a>(&'a self, blocks: &'a [Block]) -> impl Iterator<Item = &'a InstData> {
        blocks.iter().flat_map(|&block| self.insts_of(block))
    }

    pub fn insts_of(&self, block: Block) -> impl DoubleEndedIterator<Item = &InstData> {
        self.blocks[block].insts.iter().map(|&inst| &self.insts[inst])
    }

    /// Whether any reachable instruction has such an operation.
    pub fn contains(&self, wanted: impl Fn(Op) -> bool) -> bool {
        self.insts_in(Cfg::new(self).order()).any(|inst| wanted(inst.op))
    }

    /// The values that a block reads, with repeats.
    pub fn uses_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let arguments = self.insts_of(block).flat_map(|inst| inst.args.iter().copied());
        arguments.chain(self.blocks[block].terminator.uses())
    }

    /// The values that a block defines.
    pub fn definitions_in(&self, block: Block) -> impl Iterator<Item = Value> {
        let results = self.insts_of(block).flat_map(|inst| &inst.results);
        self.blocks[block].params.iter().chain(results).copied()
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Value {
        let bits = bits & ty.mask();
        self.intern(ty, Definition::Constant(bits), Bounds::exactly(bits))
    }

    pub fn input(&mut self, input: Input) -> Value {
        self.intern(input.ty(), Definition::Input(input), Bounds::of_input(input))
    }

    fn intern(&mut self, ty: Type, definition: Definition, bounds: Bounds) -> Value {
        let entry = self.interned.entry((ty, definition));
        *entry.or_insert_with(|| self.values.push(ValueData { ty, definition, bounds }))
    }

    /// The inputs that have been asked for, used or not, in a fixed order.
    pub fn inputs(&self) -> Vec<(Input, Value)> {
        let mut inputs: Vec<_> =
            self.interned.values().filter_map(|&value| Some((self.as_input(value)?, value))).collect();
        inputs.sort();
        inputs
    }

    pub fn add_block(&mut self) -> Block {
        self.blocks.push(BlockData::default())
    }

    pub fn add_param(&mut self, block: Block, ty: Type) -> Value {
        let value =
            self.values.push(ValueData { ty, definition: Definition::Parameter, bounds: Bounds::any(ty) });
        self.blocks[block].params.push(value);
        value
    }

    /// Records that a parameter is always a multiple of a power of two.
    pub fn assume_multiple(&mut self, param: Value, factor: u32) {
        self.values[param].bounds.trailing_zeros = factor.ilog2();
    }

    /// Makes an instruction that is in no block yet.
    pub fn add_inst(&mut self, op: Op, args: &[Value], types: &[Type], span: Span) -> Inst {
        let inst = self.insts.next_key();
        let mut results = Values::new();
        for &ty in types {
            let bounds = Bounds::of_result(self, op, args, ty);
            results.push(self.values.push(ValueData { ty, definition: Definition::Result(inst), bounds }));
        }
        self.insts.push(InstData { op, args: args.into(), results, span })
    }

    /// Updates what is known of an instruction's result after its arguments have changed.
    pub fn refresh_bounds(&mut self, inst: Inst) {
        let InstData { op, args, results, .. } = &self.insts[inst];
        if let [result] = results[..] {
            self.values[result].bounds = Bounds::of_result(self, *op, args, self.ty(result));
        }
    }

    /// Makes every use of `old` a use of `new`, once [`resolve_aliases`](Self::resolve_aliases) has run.
    pub fn replace(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.interned.remove(&(self.ty(old), self.definition(old)));
            self.values[old].definition = Definition::Alias(new);
            self.has_aliases = true;
        }
    }

    pub fn resolve(&self, value: Value) -> Value {
        resolve(&self.values, value)
    }

    pub(super) fn resolve_args(&mut self, inst: Inst) {
        if self.has_aliases {
            self.insts[inst].args.iter_mut().for_each(|arg| *arg = resolve(&self.values, *arg));
        }
    }

    pub fn resolve_aliases(&mut self) {
        if !std::mem::take(&mut self.has_aliases) {
            return;
        }
        let values = &self.values;
        for block in self.blocks.values_mut() {
            for &inst in &block.insts {
                self.insts[inst].args.iter_mut().for_each(|arg| *arg = resolve(values, *arg));
            }
            block.terminator.map_uses(|value| resolve(values, value));
        }
    }
}

fn resolve(values: &PrimaryMap<Value, ValueData>, mut value: Value) -> Value {
    while let Definition::Alias(replacement) = values[value].definition {
        value = replacement;
    }
    value
}
