//! `alloca`, `stacksave` and `stackrestore`.
//!
//! Fixed frames are laid out at compile time, so these have a stack to themselves. It grows downwards, and
//! its pointer is the word of local memory above it.

use super::operand::{immediate, ir_type};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::Fault;
use crate::ir::{Access, Block, Builder, Function, Layout, Space, Terminator, Type, Value};
use crate::syntax::ast::Opcode;
use crate::syntax::ast::ScalarType::{U32, U64};

const MIN_ALIGN: u64 = 8;
const MAX_ALIGN: u64 = 1 << 23;

/// Offsets in local memory.
#[derive(Clone, Copy)]
pub struct Stack {
    bottom: u64,
    top: u64,
}

impl Stack {
    fn reserve(local: &mut Layout, bytes: u32) -> Self {
        let bottom = local.reserve(bytes.into(), MIN_ALIGN);
        Self { bottom, top: local.reserve(Type::I32.bytes().into(), MIN_ALIGN) }
    }

    fn pointer(self, builder: &mut Builder) -> Value {
        let address = builder.constant(Type::I32, self.top);
        builder.load(Access::weak(Space::Local), address, Type::I32)
    }

    fn set_pointer(self, builder: &mut Builder, pointer: Value) {
        let address = builder.constant(Type::I32, self.top);
        builder.store(Access::weak(Space::Local), address, pointer);
    }

    pub fn start_empty(self, kernel: &mut Function) {
        kernel.prepend(Block::ENTRY, |builder| {
            let top = builder.constant(Type::I32, self.top);
            self.set_pointer(builder, top);
        });
    }

    /// Frees what the function has allocated when it returns.
    pub fn restore_on_return(self, function: &mut Function) {
        let on_entry = function.prepend(Block::ENTRY, |builder| self.pointer(builder));
        for block in function.blocks.keys() {
            if matches!(function.blocks[block].terminator, Terminator::Return(_)) {
                self.set_pointer(&mut Builder::new(function, block), on_entry);
            }
        }
    }
}

impl Lowering<'_> {
    pub fn stack_manipulation(&mut self, instruction: &mut Instruction) -> Result {
        let ty = instruction.ty(&[U32, U64])?;
        let unit = &mut *self.unit;
        let stack =
            *unit.stack.get_or_insert_with(|| Stack::reserve(&mut unit.module.local, unit.stack_bytes));
        let (destination, pointer) = match instruction.opcode {
            Opcode::Stackrestore => {
                let saved = self.read(&instruction.operands::<1>()?[0], ty)?;
                let pointer = self.resize(saved, Type::I32, false);
                stack.set_pointer(self, pointer);
                return Ok(());
            }
            Opcode::Stacksave => (&instruction.operands::<1>()?[0], stack.pointer(self)),
            _ => {
                let ([destination, size], align) = instruction.operands_and_optional()?;
                let align = align.map_or(Ok(MIN_ALIGN), |align| immediate(align, MAX_ALIGN))?;
                if !align.is_power_of_two() {
                    return Err(Error::invalid("an alignment must be a power of two"));
                }
                let size = self.read(size, ty)?;
                (destination, self.allocate_on_stack(stack, size, align.max(MIN_ALIGN)))
            }
        };
        let pointer = self.resize(pointer, ir_type(ty), false);
        self.write(destination, pointer)
    }

    fn allocate_on_stack(&mut self, stack: Stack, size: Value, align: u64) -> Value {
        self.allocates = true;
        let (old, bounded) = (stack.pointer(self), self.umin(size, stack.top + 1));
        let size = self.resize(bounded, Type::I32, false);
        let lowered = self.sub(old, size);
        let pointer = self.and(lowered, align.wrapping_neg());
        let overflows = self.less(true, pointer, stack.bottom);
        self.when(overflows, |builder| {
            let code = builder.i32(Fault::StackOverflow as u32);
            builder.fault(code);
        });
        stack.set_pointer(self, pointer);
        pointer
    }
}
