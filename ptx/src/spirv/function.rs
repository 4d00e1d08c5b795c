//! Writes a function's signature, blocks and calls.

use cranelift_entity::SecondaryMap;
use rspirv::dr::{self, Operand};
use rspirv::spirv::{self, FunctionControl, LoopControl, Word};
use rustc_hash::FxHashMap;

use super::writer::Writer;
use crate::analysis::Cfg;
use crate::ir::*;

#[derive(Clone, Default)]
pub struct Callee {
    pub id: Word,
    /// The inputs that it or its callees use. It takes them after its own parameters.
    pub inputs: Vec<Input>,
}

pub struct FunctionWriter<'a> {
    pub writer: &'a mut Writer,
    pub function: &'a Function,
    pub this: &'a Callee,
    pub inputs: FxHashMap<Input, Word>,
    /// The 64-bit built-in behind an input. Intel's vectoriser sees that it steps by one only if it is not cast.
    pub truncated: FxHashMap<Word, Word>,
    callees: &'a SecondaryMap<Func, Callee>,
    values: SecondaryMap<Value, Option<Word>>,
    labels: SecondaryMap<Block, Option<Word>>,
    output: dr::Function,
    /// The instructions of the block that is being written.
    pending: Vec<dr::Instruction>,
}

impl<'a> FunctionWriter<'a> {
    pub fn new(
        writer: &'a mut Writer,
        function: &'a Function,
        callees: &'a SecondaryMap<Func, Callee>,
        func: Func,
    ) -> Self {
        Self {
            writer,
            function,
            this: &callees[func],
            inputs: FxHashMap::default(),
            truncated: FxHashMap::default(),
            callees,
            values: SecondaryMap::new(),
            labels: SecondaryMap::new(),
            output: dr::Function::new(),
            pending: Vec::new(),
        }
    }

    pub fn begin_function(&mut self) {
        let (function, inputs) = (self.function, &self.this.inputs);
        let types = function
            .params()
            .iter()
            .map(|&param| function.ty(param))
            .chain(inputs.iter().map(|input| input.ty()));
        let types: Vec<_> = types.map(|ty| self.writer.ty(ty)).collect();
        // We chose not to inline it, to keep compile times down.
        let mut ids = self.declare(&types, FunctionControl::DONT_INLINE).into_iter();
        function.params().iter().for_each(|&param| self.values[param] = ids.next());
        self.inputs.extend(inputs.iter().copied().zip(ids));
        if function.is_for_whole_warp {
            self.show_how_inputs_vary();
        }
    }

    /// Writes the signature, and returns the parameters.
    pub fn declare(&mut self, types: &[Word], control: FunctionControl) -> Vec<Word> {
        let returns = self.writer.tuple(&self.function.returns);
        let signature = self.writer.builder.type_function(returns, types.iter().copied());
        let operands = vec![Operand::FunctionControl(control), Operand::IdRef(signature)];
        self.output.def =
            Some(dr::Instruction::new(spirv::Op::Function, Some(returns), Some(self.this.id), operands));
        let ids: Vec<_> = types.iter().map(|_| self.writer.id()).collect();
        let parameter =
            |(&ty, &id)| dr::Instruction::new(spirv::Op::FunctionParameter, Some(ty), Some(id), vec![]);
        self.output.parameters = types.iter().zip(&ids).map(parameter).collect();
        ids
    }

    pub fn finish(mut self, cfg: &Cfg) {
        let function = self.function;
        let mut merges = Vec::new();
        for &block in cfg.order() {
            function.insts_of(block).for_each(|inst| self.instruction(inst));
            if let Some(latch) = cfg.latches(block).last().filter(|_| function.blocks[block].stays_rolled) {
                merges.push(self.forbid_unrolling(latch));
            }
            self.terminator(&function.blocks[block].terminator);
            let label = self.label(block);
            self.end_block(label);
        }
        for merge in merges {
            self.perform(spirv::Op::Unreachable, []);
            self.end_block(merge);
        }
        // Only now is every value that goes round a loop known.
        for (position, &block) in cfg.order().iter().enumerate().skip(1) {
            let phis = self.phis(cfg, block);
            self.output.blocks[position].instructions.splice(..0, phis);
        }
        self.output.end = Some(dr::Instruction::new(spirv::Op::FunctionEnd, None, None, vec![]));
        self.writer.builder.module_mut().functions.push(self.output);
    }

    fn end_block(&mut self, label: Word) {
        let label = dr::Instruction::new(spirv::Op::Label, None, Some(label), vec![]);
        let instructions = std::mem::take(&mut self.pending);
        self.output.blocks.push(dr::Block { label: Some(label), instructions });
    }

    /// Returns the label of a merge block. Each loop has to name its own, but a kernel's need not lead there.
    fn forbid_unrolling(&mut self, latch: Block) -> Word {
        let targets = [self.writer.id(), self.label(latch)];
        let control = Operand::LoopControl(LoopControl::DONT_UNROLL);
        self.perform(spirv::Op::LoopMerge, references(&targets).chain([control]));
        targets[0]
    }

    pub fn value(&mut self, value: Value) -> Word {
        match self.function.definition(value) {
            Definition::Constant(bits) => self.writer.constant(self.function.ty(value), bits),
            Definition::Input(input) => self.inputs[&input],
            _ => *self.values[value].get_or_insert_with(|| self.writer.id()),
        }
    }

    pub fn ids(&mut self, values: &[Value]) -> Vec<Word> {
        values.iter().map(|&value| self.value(value)).collect()
    }

    fn label(&mut self, block: Block) -> Word {
        *self.labels[block].get_or_insert_with(|| self.writer.id())
    }

    /// Writes an instruction that has a result.
    pub fn compute(&mut self, op: spirv::Op, ty: Word, operands: impl IntoIterator<Item = Operand>) -> Word {
        let id = self.writer.id();
        self.pending.push(dr::Instruction::new(op, Some(ty), Some(id), operands.into_iter().collect()));
        id
    }

    /// Writes an instruction whose operands are all ids.
    pub fn apply(&mut self, op: spirv::Op, ty: Type, ids: &[Word]) -> Word {
        let ty = self.writer.ty(ty);
        self.compute(op, ty, references(ids))
    }

    /// Writes an instruction that has no result.
    pub fn perform(&mut self, op: spirv::Op, operands: impl IntoIterator<Item = Operand>) {
        self.pending.push(dr::Instruction::new(op, None, None, operands.into_iter().collect()));
    }

    pub fn extract(&mut self, composite: Word, index: u32, ty: Type) -> Word {
        let ty = self.writer.ty(ty);
        self.compute(
            spirv::Op::CompositeExtract,
            ty,
            [Operand::IdRef(composite), Operand::LiteralBit32(index)],
        )
    }

    /// Makes a vector or a struct of several values. A single value stays as it is.
    pub fn gather(&mut self, ty: Word, values: &[Value]) -> Word {
        let ids = self.ids(values);
        if let [only] = ids[..] {
            return only;
        }
        (0..).zip(ids).fold(self.compute(spirv::Op::Undef, ty, []), |composite, (index, id)| {
            let operands =
                references(&[id, composite]).chain([Operand::LiteralBit32(index)]).collect::<Vec<_>>();
            self.compute(spirv::Op::CompositeInsert, ty, operands)
        })
    }

    fn phis(&mut self, cfg: &Cfg, block: Block) -> Vec<dr::Instruction> {
        let function = self.function;
        let mut phis = Vec::new();
        for (index, &param) in function.blocks[block].params.iter().enumerate() {
            let mut operands = Vec::new();
            for (&from, edge) in cfg.predecessors(block).iter().zip(function.edges_to(cfg, block)) {
                operands.extend(references(&[self.value(edge.args[index]), self.label(from)]));
            }
            let (ty, id) = (self.writer.ty(function.ty(param)), self.value(param));
            phis.push(dr::Instruction::new(spirv::Op::Phi, Some(ty), Some(id), operands));
        }
        phis
    }

    fn instruction(&mut self, inst: &InstData) {
        let whole = match inst.op {
            Op::Call(callee) => Some(self.call(&self.callees[callee], inst)),
            op if op.is_pure() => Some(self.arithmetic(inst)),
            _ => self.effect(inst),
        };
        let Some(whole) = whole else { return };
        for (index, &result) in (0..).zip(&inst.results) {
            let id = if inst.results.len() == 1 {
                whole
            } else {
                self.extract(whole, index, self.function.ty(result))
            };
            self.values[result] = Some(id);
        }
    }

    fn call(&mut self, callee: &Callee, inst: &InstData) -> Word {
        let mut ids = vec![callee.id];
        ids.extend(self.ids(&inst.args));
        ids.extend(callee.inputs.iter().map(|input| self.inputs[input]));
        let types: Vec<_> = inst.results.iter().map(|&result| self.function.ty(result)).collect();
        let returns = self.writer.tuple(&types);
        self.compute(spirv::Op::FunctionCall, returns, references(&ids))
    }

    fn terminator(&mut self, terminator: &Terminator) {
        let (op, ids) = match terminator {
            Terminator::Jump(edge) => (spirv::Op::Branch, vec![self.label(edge.target)]),
            Terminator::Branch(condition, [a, b]) => (
                spirv::Op::BranchConditional,
                vec![self.value(*condition), self.label(a.target), self.label(b.target)],
            ),
            Terminator::Return(values) if !values.is_empty() => {
                let ty = self.writer.tuple(&self.function.returns);
                (spirv::Op::ReturnValue, vec![self.gather(ty, values)])
            }
            Terminator::Return(_) | Terminator::Exit => (spirv::Op::Return, vec![]),
        };
        self.perform(op, references(&ids));
    }
}

pub fn references(ids: &[Word]) -> impl Iterator<Item = Operand> {
    ids.iter().copied().map(Operand::IdRef)
}
