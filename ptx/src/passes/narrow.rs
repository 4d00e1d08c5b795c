//! Does 64-bit arithmetic in 32 bits where its numbers are known to fit, on a GPU.
//!
//! Several families have no 64-bit instructions, and only we know the limits of the block and of the grid.

use super::simplify;
use crate::ir::*;

pub fn run(function: &mut Function, emulates_i64: bool) {
    let mut changed = false;
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        let [a, b] = args[..] else { return None };
        let result = *results.first().filter(|_| builder.ty(a) == Type::I64)?;
        let narrowed = match op {
            _ if is_the_same_in_32_bits(builder.function, op, [a, b], result) => {
                in_32_bits(builder, op, [a, b])
            }
            Op::Binary(Binary::Shl) if emulates_i64 => scaled_index(builder, a, b)?,
            _ => return None,
        };
        changed = true;
        Some(Values::from_slice(&[narrowed]))
    });
    if changed {
        simplify::run(function);
    }
}

fn in_32_bits(builder: &mut Builder, op: Op, operands: [Value; 2]) -> Value {
    let [a, b] = operands.map(|wide| builder.resize(wide, Type::I32, false));
    match op {
        Op::Binary(op) => {
            let narrow = builder.binary(op, a, b);
            builder.resize(narrow, Type::I64, false)
        }
        Op::Compare(Compare::Equal) => builder.equal(a, b),
        _ => builder.less(false, a, b),
    }
}

/// Extends and shifts a signed index in two instructions, where the driver's emulation takes five.
fn scaled_index(builder: &mut Builder, wide: Value, bits: Value) -> Option<Value> {
    let (Op::Convert(Conversion::SignExtend), &[index]) = builder.function.producer(wide)? else {
        return None;
    };
    let bits = builder
        .function
        .as_constant(bits)
        .filter(|&bits| (1..32).contains(&bits) && builder.ty(index) == Type::I32)?;
    let halves = [builder.shl(index, bits), builder.sshr(index, 32 - bits)];
    Some(builder.concat(&halves))
}

fn is_the_same_in_32_bits(function: &Function, op: Op, [a, b]: [Value; 2], result: Value) -> bool {
    use Binary::*;
    let fits = |value| function.bounds(value).max <= u32::MAX.into();
    let is_short_shift = function.bounds(b).max < 32;
    match op {
        // The low half of these follows from the low halves of the arguments.
        Op::Binary(Add | Sub | Mul | And | Or | Xor) => fits(result),
        Op::Binary(Shl) => fits(result) && is_short_shift,
        Op::Binary(UShr) => fits(a) && is_short_shift,
        Op::Binary(UDiv | URem | UMin | UMax) | Op::Compare(_) => fits(a) && fits(b),
        _ => false,
    }
}
