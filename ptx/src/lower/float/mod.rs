//! Floating-point arithmetic, in every format.

mod approximate;
mod directed;
mod format;

pub use self::directed::fma as directed_fma;
pub use self::format::{Clamp, FLOATS, Format, ROUNDINGS, canonical_nan, drop_bits, read_lanes};
use super::{Instruction, Lowering, Result};
use crate::Error;
use crate::abi::Processor;
use crate::ir::{Binary, Builder, Compare, Rounding, Type, Unary, Value};
use crate::syntax::ast::ScalarType::{self, F32, F64};
use crate::syntax::ast::{Opcode, Word};

/// An instruction's type, and what it does to every operand and result.
#[derive(Clone, Copy)]
struct Form {
    ty: ScalarType,
    format: Format,
    flushes: bool,
    clamp: Option<Clamp>,
}

impl Form {
    fn take_type(instruction: &mut Instruction, types: &[ScalarType]) -> Result<Self> {
        let ty = instruction.ty(types)?;
        let format = Format::of(ty).expect("only floats are allowed");
        Ok(Self { ty, format, flushes: false, clamp: None })
    }

    /// Takes the type, and `.ftz` if the type has it.
    fn take(instruction: &mut Instruction, types: &[ScalarType]) -> Result<Self> {
        let form = Self::take_type(instruction, types)?;
        Ok(Self { flushes: form.format.has_ftz() && instruction.flag(Word::Ftz), ..form })
    }

    fn take_saturation(&mut self, instruction: &mut Instruction) {
        if matches!(self.format, Format::F16 | Format::F32) && instruction.flag(Word::Sat) {
            self.clamp = Some(Clamp::Unit);
        }
    }

    fn roundings(self) -> &'static [(Word, Rounding)] {
        if self.format.is_half() { &ROUNDINGS[..1] } else { ROUNDINGS }
    }
}

impl Lowering<'_> {
    /// Lowers `op d, a, b…` for each number that the operands hold.
    fn lanewise<const N: usize>(
        &mut self,
        instruction: &Instruction,
        form: Form,
        compute: impl Fn(&mut Builder, [Value; N]) -> Value,
    ) -> Result {
        self.compute_from(instruction, [form.ty; N], |this, operands| {
            let operands = operands.map(|operand| read_lanes(this, operand, form.format, form.flushes));
            let lanes = (0..operands[0].len()).map(|lane| {
                let result = compute(this, operands.each_ref().map(|operand| operand[lane]));
                let result = this.flush_if(form.flushes, result);
                let result = form.clamp.map_or(result, |clamp| clamp.apply(this, result));
                form.format.encode(this, result)
            });
            let lanes: Vec<_> = lanes.collect();
            this.concat(&lanes)
        })
    }

    /// `add`, `sub` and `mul`.
    pub fn float_arithmetic(&mut self, instruction: &mut Instruction) -> Result {
        let mut form = Form::take(instruction, FLOATS)?;
        form.take_saturation(instruction);
        let rounding = instruction.choice(form.roundings()).unwrap_or(Rounding::NearestEven);
        let opcode = instruction.opcode;
        self.lanewise(instruction, form, |builder, [a, b]| {
            let result = match opcode {
                Opcode::Add => directed::add(builder, a, b, rounding),
                Opcode::Sub => directed::subtract(builder, a, b, rounding),
                _ => directed::multiply(builder, a, b, rounding),
            };
            // An `f32` has over twice the digits of a `bf16`, so here rounding twice is rounding once.
            form.format.round(builder, result, rounding)
        })
    }

    /// `fma` and `mad`.
    pub fn fused_multiply_add(&mut self, instruction: &mut Instruction) -> Result {
        let types = if instruction.opcode == Opcode::Mad { &[F32, F64] } else { FLOATS };
        let mut form = Form::take(instruction, types)?;
        if form.format.is_half() && instruction.flag(Word::Relu) {
            form.clamp = Some(Clamp::Positive);
        } else {
            form.take_saturation(instruction);
        }
        // The manual gives `.bf16` only `.rn`, but ptxas takes every mode.
        let roundings = if form.format == Format::Bf16 { ROUNDINGS } else { form.roundings() };
        let rounding = instruction.require_choice(roundings)?;
        self.lanewise(instruction, form, |builder, operands| {
            let result = match form.format {
                Format::Bf16 if rounding == Rounding::NearestEven => {
                    directed::fma_for_bf16(builder, operands)
                }
                _ => directed::fma(builder, operands, rounding),
            };
            form.format.round(builder, result, rounding)
        })
    }

    /// On a CPU, exact division and square root cost less than the refinement of an estimate.
    fn approximates(&self) -> bool {
        self.unit.processor != Processor::Cpu
    }

    pub fn float_divide(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, &[F32, F64])?;
        if form.ty == F32 && instruction.flag(Word::Approx) {
            return self.lanewise(
                instruction,
                form,
                if self.approximates() { approximate::divide } else { approximate::divide_exactly },
            );
        }
        if form.ty == F32 && instruction.flag(Word::Full) {
            let exact = |builder: &mut Builder, [a, b]: [Value; 2]| builder.binary(Binary::FDiv, a, b);
            return self.lanewise(
                instruction,
                form,
                if self.approximates() { approximate::divide_full } else { exact },
            );
        }
        let rounding = instruction.require_choice(ROUNDINGS)?;
        self.lanewise(instruction, form, |builder, [a, b]| directed::divide(builder, a, b, rounding))
    }

    pub fn rcp(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, &[F32, F64])?;
        if !instruction.flag(Word::Approx) {
            let rounding = instruction.require_choice(ROUNDINGS)?;
            let form = Form { flushes: form.flushes || instruction.flag(Word::Ftz), ..form };
            return self
                .lanewise(instruction, form, |builder, [a]| directed::reciprocal(builder, a, rounding));
        }
        if form.ty == F32 {
            let function = if self.approximates() { approximate::reciprocal } else { exact_reciprocal };
            return self.lanewise(instruction, form, |builder, [a]| function(builder, a));
        }
        instruction.require(&[Word::Ftz])?;
        self.gross_approximation(instruction, form, exact_reciprocal)
    }

    pub fn sqrt(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, &[F32, F64])?;
        if form.ty == F32 && instruction.flag(Word::Approx) {
            let function = if self.approximates() { approximate::sqrt } else { exact_root };
            return self.lanewise(instruction, form, |builder, [a]| function(builder, a));
        }
        let rounding = instruction.require_choice(ROUNDINGS)?;
        self.lanewise(instruction, form, |builder, [a]| directed::sqrt(builder, a, rounding))
    }

    pub fn rsqrt(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, &[F32, F64])?;
        instruction.require(&[Word::Approx])?;
        if form.ty == F64 && instruction.flag(Word::Ftz) {
            return self.gross_approximation(instruction, form, |builder, a| builder.unary(Unary::Rsqrt, a));
        }
        if form.ty == F32 && !self.approximates() {
            return self.lanewise(instruction, form, |builder, [a]| {
                let root = exact_root(builder, a);
                exact_reciprocal(builder, root)
            });
        }
        self.lanewise(instruction, form, |builder, [a]| approximate::rsqrt(builder, a))
    }

    /// The `.approx.ftz.f64` forms, which read and write only the high word.
    fn gross_approximation(
        &mut self,
        instruction: &Instruction,
        form: Form,
        function: impl Fn(&mut Builder, Value) -> Value,
    ) -> Result {
        const HIGH_WORD: u64 = 0xffff_ffff << 32;
        self.lanewise(instruction, Form { flushes: true, ..form }, |builder, [a]| {
            let a = builder.on_bits(Binary::And, a, HIGH_WORD);
            let result = function(builder, a);
            let (is_nan, rounded) = (builder.is_nan(result), builder.on_bits(Binary::Add, result, 1 << 31));
            let result = builder.replace_if(is_nan, canonical_nan(Type::F64), rounded);
            builder.on_bits(Binary::And, result, HIGH_WORD)
        })
    }

    /// `sin`, `cos`, `lg2`, `ex2` and `tanh`.
    pub fn transcendental(&mut self, instruction: &mut Instruction) -> Result {
        const NARROW: &[ScalarType] = FLOATS.split_last().expect("`.f64` is last").1;
        let opcode = instruction.opcode;
        let (function, types): (fn(&mut Builder, Value) -> Value, &[_]) = match opcode {
            Opcode::Sin => (approximate::sin, &[F32]),
            Opcode::Cos => (approximate::cos, &[F32]),
            Opcode::Lg2 => (approximate::log2, &[F32]),
            Opcode::Ex2 => (approximate::exp2, NARROW),
            _ => (approximate::tanh, NARROW),
        };
        let mut form = Form::take_type(instruction, types)?;
        instruction.require(&[Word::Approx])?;
        form.flushes = match (opcode, form.format) {
            (Opcode::Tanh, _) | (_, Format::F16) => false,
            (_, Format::Bf16) => instruction.require(&[Word::Ftz]).map(|_| true)?,
            _ => instruction.flag(Word::Ftz),
        };
        if (opcode, form.ty, form.flushes) == (Opcode::Ex2, F32, true) {
            return self.compute_from(instruction, [F32], |this, [a]| approximate::exp2_flushed(this, a));
        }
        self.lanewise(instruction, form, |builder, [a]| {
            let a = Format::F32.round(builder, a, Rounding::NearestEven);
            let result = function(builder, a);
            form.format.round(builder, result, Rounding::NearestEven)
        })
    }

    pub fn float_absolute_or_negate(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, FLOATS)?;
        let op = if instruction.opcode == Opcode::Abs { Unary::FAbs } else { Unary::FNeg };
        self.lanewise(instruction, form, |builder, [a]| builder.unary(op, a))
    }

    pub fn copysign(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take_type(instruction, &[F32, F64])?;
        self.lanewise(instruction, form, |builder, [sign, magnitude]| {
            let (sign, magnitude) = (builder.sign(sign), builder.fabs(magnitude));
            builder.on_bits(Binary::Or, magnitude, sign)
        })
    }

    pub fn float_minimum_or_maximum(&mut self, instruction: &mut Instruction) -> Result {
        let form = Form::take(instruction, FLOATS)?;
        let propagates_nan = form.ty != F64 && instruction.flag(Word::PropagateNan);
        let xors_signs = form.ty != F64 && instruction.flag(Word::Xorsign);
        if xors_signs {
            instruction.require(&[Word::Abs])?;
        }
        // Equal numbers differ in their bits only if they are zeros, of which the negative one is the lesser.
        let (extreme, break_tie) = if instruction.opcode == Opcode::Min {
            (Binary::FMin, Binary::Or)
        } else {
            (Binary::FMax, Binary::And)
        };
        self.lanewise(instruction, form, |builder, [a, b]| {
            let other = builder.bits(b);
            let result = if xors_signs {
                let (size_a, size_b) = (builder.fabs(a), builder.fabs(b));
                let (magnitude, signs) =
                    (builder.binary(extreme, size_a, size_b), builder.on_bits(Binary::Xor, a, other));
                let sign = builder.sign(signs);
                builder.on_bits(Binary::Or, magnitude, sign)
            } else {
                let (are_equal, tie) =
                    (builder.compare(Compare::FEqual, a, b), builder.on_bits(break_tie, a, other));
                let distinct = builder.binary(extreme, a, b);
                builder.select(are_equal, tie, distinct)
            };
            if !propagates_nan {
                return result;
            }
            let has_nan = builder.compare(Compare::FUnordered, a, b);
            builder.replace_if(has_nan, canonical_nan(builder.ty(a)), result)
        })
    }

    pub fn testp(&mut self, instruction: &mut Instruction) -> Result {
        use Word::{Finite, Infinite, Normal, Notanumber, Number, Subnormal};
        let ty = instruction.ty(&[F32, F64])?;
        let class = instruction
            .require(&[Finite, Infinite, Number, Notanumber, Normal, Subnormal])
            .map_err(Error::tolerated)?;
        self.compute_from(instruction, [ty], |this, [a]| {
            let ty = this.ty(a);
            let bits = this.bits(a);
            let magnitude = this.and(bits, !ty.sign_bit());
            let less_one = this.sub(magnitude, 1);
            let is_subnormal = this.less(false, less_one, (1 << ty.fraction_bits()) - 1);
            let (is_finite, is_nan) = (this.less(false, magnitude, ty.infinity()), this.is_nan(a));
            match class {
                Finite => is_finite,
                Infinite => this.equal(magnitude, ty.infinity()),
                Number => this.not(is_nan),
                Notanumber => is_nan,
                // PTX counts zero as normal.
                Normal => this.xor(is_finite, is_subnormal),
                _ => is_subnormal,
            }
        })
    }
}

fn exact_reciprocal(builder: &mut Builder, a: Value) -> Value {
    directed::reciprocal(builder, a, Rounding::NearestEven)
}

fn exact_root(builder: &mut Builder, a: Value) -> Value {
    builder.unary(Unary::Sqrt, a)
}
