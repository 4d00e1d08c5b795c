//! Computes in a wider float what a CPU would otherwise compute lane by lane. Every result stays the same.

use super::Shape;
use super::strides::Strides;
use crate::analysis::Cfg;
use crate::ir::*;

const RESIZE: Conversion = Conversion::FloatToFloat(Rounding::NearestEven);

pub fn run(function: &mut Function, shape: Shape) {
    let cfg = Cfg::new(function);
    let is_candidate = |inst: &InstData| is_division(function, inst) || calls_half_library(function, inst);
    if !function.insts_in(cfg.order()).any(is_candidate) {
        return;
    }
    let strides = Strides::new(function, &cfg, shape);
    function.rewrite(|builder, inst| {
        let (function, inst) = (&*builder.function, builder.function.insts[inst].clone());
        let result = if calls_half_library(function, &inst) {
            in_singles(builder, &inst)
        } else if is_division(function, &inst) && !strides.is_uniform(function, inst.results[0]) {
            divide_in_doubles(builder, &inst)
        } else {
            return None;
        };
        Some(Values::from_slice(&[result]))
    });
}

/// OpenCL's library has no vector forms of these.
fn calls_half_library(function: &Function, inst: &InstData) -> bool {
    matches!(inst.op, Op::Fma | Op::Binary(Binary::FMin | Binary::FMax) | Op::Unary(Unary::Round(_)))
        && function.ty(inst.args[0]) == Type::F16
}

fn in_singles(builder: &mut Builder, inst: &InstData) -> Value {
    let args: Values = inst.args.iter().map(|&half| builder.convert(RESIZE, half, Type::F32)).collect();
    let single = match args[..] {
        [a, b, addend] => {
            // The product is exact, and so is this error of the sum.
            let product = builder.fmul(a, b);
            let sum = builder.fadd(product, addend);
            let addend_part = builder.fsub(sum, product);
            let product_part = builder.fsub(sum, addend_part);
            let lost = [builder.fsub(product, product_part), builder.fsub(addend, addend_part)];
            let error = builder.fadd(lost[0], lost[1]);
            builder.round_to_odd(sum, error)
        }
        _ => builder.compute(inst.op, &args, Type::F32),
    };
    builder.convert(RESIZE, single, Type::F16)
}

/// A division by a constant becomes a multiplication anyway.
fn is_division(function: &Function, inst: &InstData) -> bool {
    inst.op.can_trap()
        && function.ty(inst.args[1]).bits() <= 32
        && function.as_constant(inst.args[1]).is_none()
}

/// With 53 bits, a quotient of 32-bit numbers is never rounded up to the next integer.
fn divide_in_doubles(builder: &mut Builder, inst: &InstData) -> Value {
    let signed = matches!(inst.op, Op::Binary(Binary::SDiv | Binary::SRem));
    let (dividend, divisor) = (inst.args[0], inst.args[1]);
    let [a, b] = [dividend, divisor].map(|integer| {
        let word = builder.resize(integer, Type::I32, signed);
        builder.convert(Conversion::IntToFloat { signed, rounding: Rounding::NearestEven }, word, Type::F64)
    });
    let ratio = builder.binary(Binary::FDiv, a, b);
    let whole = builder.unary(Unary::Round(Rounding::Zero), ratio);
    // The conversion to an unsigned integer has no vector form either. This leaves the number in the low bits.
    let aligned = builder.fadd(whole, 1.5 * 2f64.powi(Type::F64.fraction_bits() as i32));
    let bits = builder.bits(aligned);
    let quotient = builder.resize(bits, builder.ty(dividend), false);
    if matches!(inst.op, Op::Binary(Binary::SDiv | Binary::UDiv)) {
        return quotient;
    }
    let multiple = builder.mul(quotient, divisor);
    builder.sub(dividend, multiple)
}
