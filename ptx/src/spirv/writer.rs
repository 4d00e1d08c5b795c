//! The module-level part of the output: capabilities, types and constants, each written once.

use std::collections::BTreeSet;

use rspirv::dr::{self, Operand};
use rspirv::spirv::{
    self, AddressingModel, Capability, Decoration, MemoryModel, SourceLanguage, StorageClass, Word,
};
use rustc_hash::FxHashMap;

use crate::ir::{Space, Type};

pub struct Writer {
    pub builder: dr::Builder,
    /// The `OpenCL.std` instruction set.
    pub opencl: Word,
    /// The built-in variables that have been declared.
    pub built_ins: FxHashMap<spirv::BuiltIn, Word>,
    capabilities: BTreeSet<Capability>,
    extensions: BTreeSet<&'static str>,
    types: FxHashMap<Type, Word>,
    constants: FxHashMap<(Type, u64), Word>,
}

impl Writer {
    pub fn new() -> Self {
        let mut builder = dr::Builder::new();
        // The first version with the non-uniform group operations.
        builder.set_version(1, 3);
        // Without this, Intel's CPU compiler takes the module for OpenCL 1.2, and locks the bus for shared atomics.
        builder.source(SourceLanguage::OpenCL_C, 300_000, None, None::<String>);
        builder.memory_model(AddressingModel::Physical64, MemoryModel::OpenCL);
        Self {
            opencl: builder.ext_inst_import("OpenCL.std"),
            builder,
            built_ins: FxHashMap::default(),
            capabilities: [Capability::Addresses, Capability::Kernel].into(),
            extensions: BTreeSet::new(),
            types: FxHashMap::default(),
            constants: FxHashMap::default(),
        }
    }

    pub fn finish(mut self) -> dr::Module {
        self.capabilities.into_iter().for_each(|capability| self.builder.capability(capability));
        self.extensions.into_iter().for_each(|extension| self.builder.extension(extension));
        self.builder.module()
    }

    pub fn id(&mut self) -> Word {
        self.builder.id()
    }

    pub fn require(&mut self, capability: Capability) {
        self.capabilities.insert(capability);
    }

    pub fn require_extension(&mut self, extension: &'static str, capability: Capability) {
        self.extensions.insert(extension);
        self.require(capability);
    }

    pub fn uses_f64(&self) -> bool {
        self.capabilities.contains(&Capability::Float64)
    }

    pub fn decorate(&mut self, target: Word, decoration: Decoration, operand: Operand) {
        self.builder.decorate(target, decoration, [operand]);
    }

    pub fn ty(&mut self, ty: Type) -> Word {
        if let Some(&id) = self.types.get(&ty) {
            return id;
        }
        self.capabilities.extend(match ty {
            Type::I8 => Some(Capability::Int8),
            Type::I16 => Some(Capability::Int16),
            Type::I64 => Some(Capability::Int64),
            Type::F16 => Some(Capability::Float16),
            Type::F64 => Some(Capability::Float64),
            Type::Pointer(Space::Generic) => Some(Capability::GenericPointer),
            _ => None,
        });
        let id = match ty {
            Type::Bool => self.builder.type_bool(),
            Type::Pointer(space) => {
                let byte = self.ty(Type::I8);
                self.pointer(space, byte)
            }
            _ if ty.is_float() => self.builder.type_float(ty.bits(), None),
            _ => self.builder.type_int(ty.bits(), 0),
        };
        self.types.insert(ty, id);
        id
    }

    /// A vector, or the scalar itself if there is just one.
    pub fn vector(&mut self, element: Type, length: usize) -> Word {
        let element = self.ty(element);
        if length > 4 {
            self.require(Capability::Vector16);
        }
        if length == 1 { element } else { self.builder.type_vector(element, length as u32) }
    }

    /// The type that a function with these results returns.
    pub fn tuple(&mut self, types: &[Type]) -> Word {
        let members: Vec<_> = types.iter().map(|&ty| self.ty(ty)).collect();
        let is_vector = matches!(types.len(), 2 | 4 | 8) && (types[0].is_integer() || types[0].is_float());
        match members[..] {
            [] => self.builder.type_void(),
            // Intel's CPU compiler runs out of memory on a function with sub-group operations that returns a struct.
            [first, ..] if is_vector && members.iter().all(|&member| member == first) => {
                self.vector(types[0], types.len())
            }
            [only] => only,
            _ => self.builder.type_struct(members),
        }
    }

    pub fn pointer(&mut self, space: Space, pointee: Word) -> Word {
        let class = match space {
            Space::Global | Space::Param => StorageClass::CrossWorkgroup,
            Space::Shared => StorageClass::Workgroup,
            Space::Local => StorageClass::Function,
            Space::Generic => StorageClass::Generic,
        };
        self.builder.type_pointer(None, class, pointee)
    }

    pub fn constant(&mut self, ty: Type, bits: u64) -> Word {
        if let Some(&id) = self.constants.get(&(ty, bits)) {
            return id;
        }
        let (op, operands) = match ty {
            Type::Bool if bits == 0 => (spirv::Op::ConstantFalse, vec![]),
            Type::Bool => (spirv::Op::ConstantTrue, vec![]),
            Type::Pointer(_) => (spirv::Op::ConstantNull, vec![]),
            Type::I64 | Type::F64 => (spirv::Op::Constant, vec![Operand::LiteralBit64(bits)]),
            _ => (spirv::Op::Constant, vec![Operand::LiteralBit32(bits as u32)]),
        };
        let (type_id, id) = (self.ty(ty), self.id());
        self.declare(dr::Instruction::new(op, Some(type_id), Some(id), operands));
        self.constants.insert((ty, bits), id);
        id
    }

    pub fn u32(&mut self, value: u32) -> Word {
        self.constant(Type::I32, value.into())
    }

    /// Adds a constant or a variable to the module.
    pub fn declare(&mut self, instruction: dr::Instruction) {
        self.builder.module_mut().types_global_values.push(instruction);
    }
}
