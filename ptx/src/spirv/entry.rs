//! Writes the entry point, and finds each input in an argument, a built-in variable or an allocation.

use rspirv::dr::{self, Operand};
use rspirv::spirv::{
    self, BuiltIn, Capability, Decoration, ExecutionMode, ExecutionModel, FunctionControl, StorageClass, Word,
};

use super::function::FunctionWriter;
use crate::abi::{Argument, ENTRY_POINT, WARP_SIZE};
use crate::ir::{Input, Layout, Module, Space, Type};
use crate::passes::Shape;

/// The size of the widest access, to which shared and local memory are aligned. It is in `i32`s.
const WIDEST_ACCESS: usize = 4;

impl FunctionWriter<'_> {
    /// Returns the arguments that the kernel takes.
    pub fn begin_kernel(&mut self, module: &Module, shape: Shape) -> Vec<Argument> {
        let inputs = &self.this.inputs;
        let (passed, arguments): (Vec<_>, Vec<_>) =
            inputs.iter().filter_map(|&input| Some((input, argument(input)?))).unzip();
        let types: Vec<_> = passed.iter().map(|&input| self.argument_type(input)).collect();
        let parameters = self.declare(&types, FunctionControl::NONE);

        // Variables must come first in a function.
        if inputs.contains(&Input::Memory(Space::Local)) {
            self.allocate_local(module.local);
        }
        for ((input, ty), mut id) in passed.into_iter().zip(types).zip(parameters) {
            if ty != self.writer.ty(input.ty()) {
                let cast =
                    if input.ty() == Type::I64 { spirv::Op::ConvertPtrToU } else { spirv::Op::Bitcast };
                id = self.apply(cast, input.ty(), &[id]);
            }
            self.inputs.insert(input, id);
        }
        let built_ins = [
            BuiltIn::LocalInvocationId,
            BuiltIn::SubgroupLocalInvocationId,
            BuiltIn::WorkgroupId,
            BuiltIn::NumWorkgroups,
        ];
        let interface: Vec<_> =
            built_ins.into_iter().filter_map(|built_in| self.read_built_in(built_in)).collect();

        let (builder, id) = (&mut self.writer.builder, self.this.id);
        builder.entry_point(ExecutionModel::Kernel, id, ENTRY_POINT, interface);
        builder.execution_mode(id, ExecutionMode::ContractionOff, []);
        if let Some(size) = shape.work_group() {
            builder.execution_mode(id, ExecutionMode::LocalSize, size);
        }
        if shape.has_warps {
            builder.execution_mode(id, ExecutionMode::SubgroupSize, [WARP_SIZE]);
            self.writer.require(Capability::SubgroupDispatch);
        }
        arguments
    }

    /// Intel's CPU compiler takes a function's arguments to differ between lanes in any way, and would gather.
    pub fn show_how_inputs_vary(&mut self) {
        for &input in self.this.inputs.iter().filter(|&&input| input != Input::Lane) {
            let passed = self.inputs[&input];
            let uniform = if let ty @ Type::Pointer(_) = input.ty() {
                let address = self.apply(spirv::Op::ConvertPtrToU, Type::I64, &[passed]);
                let address = self.in_first_lane(address, Type::I64);
                self.apply(spirv::Op::ConvertUToPtr, ty, &[address])
            } else {
                self.in_first_lane(passed, input.ty())
            };
            self.inputs.insert(input, uniform);
        }
        self.read_built_in(BuiltIn::SubgroupLocalInvocationId);
    }

    fn argument_type(&mut self, input: Input) -> Word {
        match input {
            Input::ModuleData(_) | Input::ParameterBlock(_) => self.writer.ty(Type::Pointer(Space::Global)),
            // Drivers align local memory to what the argument points to.
            Input::Memory(space) => {
                let unit = self.writer.vector(Type::I32, WIDEST_ACCESS);
                self.writer.pointer(space, unit)
            }
            _ => self.writer.ty(input.ty()),
        }
    }

    fn allocate_local(&mut self, layout: Layout) {
        let word = self.writer.ty(Type::I32);
        let length = self.writer.u32(layout.size.div_ceil(4).max(1) as u32);
        let array = self.writer.builder.type_array(word, length);
        let pointer = self.writer.pointer(Space::Local, array);
        let variable =
            self.compute(spirv::Op::Variable, pointer, [Operand::StorageClass(StorageClass::Function)]);
        self.writer.decorate(
            variable,
            Decoration::Alignment,
            Operand::LiteralBit32(4 * WIDEST_ACCESS as u32),
        );
        let bytes = self.apply(spirv::Op::Bitcast, Type::Pointer(Space::Local), &[variable]);
        self.inputs.insert(Input::Memory(Space::Local), bytes);
    }

    /// Defines the inputs that come from a built-in variable, and returns the variable if there are any.
    fn read_built_in(&mut self, wanted: BuiltIn) -> Option<Word> {
        let sources = self.this.inputs.iter().filter_map(|&input| Some((input, built_in(input)?)));
        let components: Vec<_> = sources.filter(|&(_, (built_in, _))| built_in == wanted).collect();
        components.first()?;

        let is_scalar = wanted == BuiltIn::SubgroupLocalInvocationId;
        let ty = if is_scalar { self.writer.ty(Type::I32) } else { self.writer.vector(Type::I64, 3) };
        let variable = self.built_in_variable(wanted, ty);
        let loaded = self.compute(spirv::Op::Load, ty, [Operand::IdRef(variable)]);
        for (input, (_, axis)) in components {
            let id = match input {
                Input::Lane => loaded,
                Input::Warp { .. } => self.warp_index(loaded),
                _ => self.component(loaded, axis),
            };
            self.inputs.insert(input, id);
        }
        Some(variable)
    }

    fn built_in_variable(&mut self, wanted: BuiltIn, ty: Word) -> Word {
        if let Some(&variable) = self.writer.built_ins.get(&wanted) {
            return variable;
        }
        let pointer = self.writer.builder.type_pointer(None, StorageClass::Input, ty);
        let variable = self.writer.id();
        let class = vec![Operand::StorageClass(StorageClass::Input)];
        self.writer.declare(dr::Instruction::new(spirv::Op::Variable, Some(pointer), Some(variable), class));
        self.writer.decorate(variable, Decoration::BuiltIn, Operand::BuiltIn(wanted));
        self.writer.builder.decorate(variable, Decoration::Constant, []);
        self.writer.builder.name(variable, format!("__spirv_BuiltIn{wanted:?}"));
        self.writer.built_ins.insert(wanted, variable);
        variable
    }

    fn component(&mut self, vector: Word, axis: u8) -> Word {
        let wide = self.extract(vector, axis.into(), Type::I64);
        let narrow = self.apply(spirv::Op::UConvert, Type::I32, &[wide]);
        self.truncated.insert(narrow, wide);
        narrow
    }

    /// Intel's CPU compiler knows that a broadcast is uniform, but works out `SubgroupId` lane by lane.
    fn warp_index(&mut self, local_id: Word) -> Word {
        let (thread, shift) = (self.component(local_id, 0), self.writer.u32(WARP_SIZE.ilog2()));
        let warp = self.apply(spirv::Op::ShiftRightLogical, Type::I32, &[thread, shift]);
        self.in_first_lane(warp, Type::I32)
    }

    fn in_first_lane(&mut self, value: Word, ty: Type) -> Word {
        self.writer.require(Capability::GroupNonUniformBallot);
        let operands = [self.writer.u32(spirv::Scope::Subgroup as u32), value, self.writer.u32(0)];
        self.apply(spirv::Op::GroupNonUniformBroadcast, ty, &operands)
    }
}

fn argument(input: Input) -> Option<Argument> {
    Some(match input {
        Input::Parameter { offset, ty: Type::Pointer(_) } => Argument::Pointer { offset },
        Input::Parameter { offset, ty } => Argument::Scalar { offset, size: ty.bytes() },
        Input::ParameterBlock(_) => Argument::ParameterBlock,
        Input::ModuleData(_) => Argument::Module,
        Input::Memory(Space::Shared) => Argument::SharedMemory,
        Input::DynamicSharedBytes => Argument::DynamicSharedBytes,
        Input::BlockSize(axis) => Argument::BlockSize(axis),
        Input::GridId => Argument::GridId,
        Input::ClockPeriod => Argument::ClockPeriod,
        Input::Service(service) => Argument::Service(service),
        Input::OpaqueZero => Argument::Zero,
        _ => return None,
    })
}

fn built_in(input: Input) -> Option<(BuiltIn, u8)> {
    Some(match input {
        Input::ThreadIndex { axis, .. } => (BuiltIn::LocalInvocationId, axis),
        Input::Warp { .. } => (BuiltIn::LocalInvocationId, 0),
        Input::Lane => (BuiltIn::SubgroupLocalInvocationId, 0),
        Input::BlockIndex(axis) => (BuiltIn::WorkgroupId, axis),
        Input::GridSize(axis) => (BuiltIn::NumWorkgroups, axis),
        _ => return None,
    })
}
