//! The floating-point formats, and shorthands for building with them.

use super::builder::Operand;
use super::{Binary, Builder, Compare, Function, Op, Type, Unary, Value};

impl Type {
    /// The bits of a float's significand that are stored.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
            _ => unreachable!("{self:?} is not a float"),
        }
    }

    /// The bits of positive infinity, which are also the mask of the exponent.
    pub fn infinity(self) -> u64 {
        self.sign_bit() - (1 << self.fraction_bits())
    }

    /// The exponent of the greatest finite number, which is also the bias.
    pub fn max_exponent(self) -> i32 {
        (self.infinity() >> self.fraction_bits() >> 1) as i32
    }
}

impl Function {
    /// The value of an `f32` constant.
    pub fn as_single(&self, value: Value) -> Option<f32> {
        self.as_constant(value)
            .filter(|_| self.ty(value) == Type::F32)
            .map(|bits| f32::from_bits(bits as u32))
    }
}

impl Operand for f64 {
    fn typed(self, builder: &mut Builder, ty: Type) -> Value {
        builder.float(ty, self)
    }
}

impl Builder<'_> {
    /// The nearest constant. An `f16` must be zero or normal, and exact.
    pub fn float(&mut self, ty: Type, value: f64) -> Value {
        let bits = match ty {
            Type::F64 => value.to_bits(),
            Type::F32 => (value as f32).to_bits().into(),
            _ => {
                let magnitude = value.abs().to_bits() >> (Type::F64.fraction_bits() - ty.fraction_bits());
                let bias = ((Type::F64.max_exponent() - ty.max_exponent()) as u64) << ty.fraction_bits();
                magnitude.saturating_sub(bias) | if value.is_sign_negative() { ty.sign_bit() } else { 0 }
            }
        };
        self.constant(ty, bits)
    }

    pub fn fadd(&mut self, a: Value, b: impl Operand) -> Value {
        self.binary(Binary::FAdd, a, b)
    }

    pub fn fsub(&mut self, a: Value, b: impl Operand) -> Value {
        self.binary(Binary::FSub, a, b)
    }

    pub fn fmul(&mut self, a: Value, b: impl Operand) -> Value {
        self.binary(Binary::FMul, a, b)
    }

    pub fn fma(&mut self, a: Value, b: impl Operand, c: impl Operand) -> Value {
        let ty = self.ty(a);
        let args = [a, b.typed(self, ty), c.typed(self, ty)];
        self.compute(Op::Fma, &args, ty)
    }

    pub fn fneg(&mut self, a: Value) -> Value {
        self.unary(Unary::FNeg, a)
    }

    pub fn fabs(&mut self, a: Value) -> Value {
        self.unary(Unary::FAbs, a)
    }

    /// False if either is NaN, like [`fgreater`](Self::fgreater).
    pub fn fless(&mut self, a: Value, b: impl Operand) -> Value {
        self.compare(Compare::FLess, a, b)
    }

    pub fn fgreater(&mut self, a: Value, b: impl Operand) -> Value {
        let b = b.typed(self, self.ty(a));
        self.fless(b, a)
    }

    /// Replaces a subnormal number by the zero of its sign, if asked to.
    pub fn flush_if(&mut self, flushes: bool, a: Value) -> Value {
        if flushes { self.unary(Unary::Flush, a) } else { a }
    }

    /// An integer that has only the float's sign bit.
    pub fn sign(&mut self, a: Value) -> Value {
        let bits = self.bits(a);
        self.and(bits, self.ty(a).sign_bit())
    }

    /// Applies an integer operation to a float's bits.
    pub fn on_bits(&mut self, op: Binary, a: Value, b: impl Operand) -> Value {
        let bits = self.bits(a);
        let changed = self.binary(op, bits, b);
        self.bitcast(changed, self.ty(a))
    }

    /// Of a float and its neighbour on the side of a nonzero error, the odd one. That keeps enough of the error to
    /// round correctly to any format with two digits fewer.
    pub fn round_to_odd(&mut self, number: Value, error: Value) -> Value {
        let is_inexact = self.compare(Compare::FNotEqual, error, 0.0);
        let bits = self.bits(number);
        let (is_negative, is_too_great) = (self.less(true, bits, 0), self.fless(error, 0.0));
        let is_too_far_out = self.xor(is_negative, is_too_great);
        let step = self.indicator(is_too_far_out, self.ty(bits));
        let truncated = self.on_bits(Binary::Sub, number, step);
        let odd = self.on_bits(Binary::Or, truncated, 1);
        self.select(is_inexact, odd, number)
    }

    /// The constant if the condition holds, else the value.
    pub fn replace_if(&mut self, condition: Value, constant: impl Operand, value: Value) -> Value {
        let constant = constant.typed(self, self.ty(value));
        self.select(condition, constant, value)
    }
}
