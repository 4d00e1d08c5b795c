//! Does 64-bit arithmetic in 32 bits where its numbers are known to fit, on a GPU.
//!
//! Several families have no 64-bit instructions, and only we know the limits of the block and of the grid.

use super::simplify;
use crate::ir::*;

pub fn run(function: &mut Function) {
    let mut changed = false;
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        let [a, b] = args[..] else { return None };
        (builder.ty(a) == Type::I64
            && is_the_same_in_32_bits(builder.function, op, [a, b], *results.first()?))
        .then_some(())?;
        changed = true;
        let [a, b] = [a, b].map(|wide| builder.resize(wide, Type::I32, false));
        Some(Values::from_slice(&[match op {
            Op::Binary(op) => {
                let narrow = builder.binary(op, a, b);
                builder.resize(narrow, Type::I64, false)
            }
            Op::Compare(Compare::Equal) => builder.equal(a, b),
            _ => builder.less(false, a, b),
        }]))
    });
    if changed {
        simplify::run(function);
    }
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
