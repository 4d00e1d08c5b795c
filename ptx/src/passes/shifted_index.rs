//! Works around a fault in Intel's CPU compiler that drops a shift of the thread's index.
//!
//! LLVM writes the sign extension of the low half of `index << n` as `(index << 32 + n) >> 32`, and Intel's
//! vectoriser takes that for the index itself, whatever `n` is. An offset into shared memory is extended in this way
//! too. A zero that LLVM cannot see through keeps the two shifts apart.

use rustc_hash::FxHashSet;

use crate::analysis::Cfg;
use crate::ir::*;

pub fn run(function: &mut Function) {
    let linear = linear_in_index(function);
    function.rewrite(|builder, inst| {
        let InstData { op, args, results, .. } = builder.function.insts[inst].clone();
        args.first().filter(|&&wide| linear.contains(&wide) && builder.ty(wide) == Type::I64)?;
        match op {
            Op::Convert(Conversion::Truncate) if builder.ty(results[0]) == Type::I32 => {
                let (low, zero) =
                    (builder.emit(op, &args, &[Type::I32])[0], builder.input(Input::OpaqueZero));
                Some(Values::from_slice(&[builder.add(low, zero)]))
            }
            Op::Binary(Binary::SShr) => {
                let zero = builder.input(Input::OpaqueZero);
                // LLVM would see that an unsigned one is shifted out.
                let zero = builder.resize(zero, Type::I64, true);
                builder.function.insts[inst].args[0] = builder.add(args[0], zero);
                None
            }
            _ => None,
        }
    });
}

/// The values that LLVM may be able to write as a constant multiple of the thread's index plus a constant.
fn linear_in_index(function: &Function) -> FxHashSet<Value> {
    let cfg = Cfg::new(function);
    let is_index = |input| matches!(input, Input::ThreadIndex { .. } | Input::Warp { .. });
    let mut found: FxHashSet<_> =
        function.inputs().into_iter().filter(|&(input, _)| is_index(input)).map(|(_, value)| value).collect();
    loop {
        let known = found.len();
        for &block in cfg.order() {
            for (index, &param) in function.blocks[block].params.iter().enumerate() {
                if function.edges_to(&cfg, block).any(|edge| found.contains(&edge.args[index])) {
                    found.insert(param);
                }
            }
            for inst in function.insts_of(block) {
                if keeps_linear(function, inst, &found) {
                    found.extend(&inst.results);
                }
            }
        }
        if found.len() == known {
            return found;
        }
    }
}

fn keeps_linear(function: &Function, inst: &InstData, linear: &FxHashSet<Value>) -> bool {
    use Binary::*;
    use Conversion::*;
    let is_linear = |value: &Value| linear.contains(value);
    match inst.op {
        Op::Select => inst.args[1..].iter().any(is_linear),
        Op::Binary(Add | Sub | Mul | Shl | SShr | And | Or | Xor)
        | Op::Unary(Unary::Not)
        | Op::Convert(ZeroExtend | SignExtend | Truncate) => {
            inst.args.iter().any(is_linear)
                && inst.args.iter().all(|arg| is_linear(arg) || function.as_constant(*arg).is_some())
        }
        _ => false,
    }
}
