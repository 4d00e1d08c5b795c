//! Makes arguments of the kernel's parameters.
//!
//! Each scalar that is read at a known offset becomes an argument of its own, so that the driver's compiler
//! sees pointers as pointers and keeps structs out of memory. The rest is read from a copy of the block.

use rustc_hash::FxHashSet;

use crate::analysis::CallGraph;
use crate::ir::*;
use crate::link::MAX_PARAMETER_BYTES;

/// A scalar may be passed twice, as a number and as a pointer.
const BYTES_PER_SCALAR: u32 = 16;
/// Room for the arguments that we add, and for the driver's own.
const RESERVED_BYTES: u32 = 256;
/// SPIR-V allows 255 parameters.
const MAX_SCALARS: u32 = 96;

pub fn run(module: &mut Module, max_argument_bytes: u32) {
    let capacity = (max_argument_bytes.saturating_sub(RESERVED_BYTES) / BYTES_PER_SCALAR).min(MAX_SCALARS);
    let mut bound = FxHashSet::default();
    for &func in CallGraph::new(module).callees_first() {
        module.functions[func].rewrite(|builder, inst| {
            let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
            if op == Op::ToGeneric(Space::Param) {
                return Some(Values::from_slice(&[address_in_block(builder, args[0])]));
            }
            op.access().filter(|access| access.space == Space::Param)?;
            let types: Vec<_> = results.iter().map(|&result| builder.ty(result)).collect();
            match builder.function.as_constant(args[0]) {
                Some(start) if bound.len() + types.len() <= capacity as usize => {
                    // All that lies past the block reads as zero.
                    let start = start.min(MAX_PARAMETER_BYTES.into());
                    let offsets = (start as u32..).step_by(types[0].bytes() as usize);
                    let scalars = offsets.zip(types).map(|(offset, ty)| {
                        // An argument of type half would need support that not all drivers have.
                        let passed = if ty == Type::F16 { Type::I16 } else { ty };
                        bound.insert((offset, passed));
                        let scalar = builder.input(Input::Parameter { offset, ty: passed });
                        builder.bitcast(scalar, ty)
                    });
                    Some(scalars.collect())
                }
                _ => {
                    let address = address_in_block(builder, args[0]);
                    Some(builder.emit(Op::Load(Access::weak(Space::Global)), &[address], &types))
                }
            }
        });
    }
}

fn address_in_block(builder: &mut Builder, offset: Value) -> Value {
    let block = builder.input(Input::ParameterBlock(Type::I64));
    let offset = builder.resize(offset, Type::I64, true);
    builder.add(block, offset)
}
