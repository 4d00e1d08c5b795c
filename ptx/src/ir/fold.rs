//! Peephole rules for pure operations.
//!
//! The driver's compiler optimises again, so these are only what our own analyses need: constants for
//! addresses and masks, and sight through the packing and casting that PTX's untyped registers bring.
//! Floating-point arithmetic is never folded.

use super::{Binary, Builder, Compare, Conversion, Op, Type, Unary, Value};

impl Builder<'_> {
    /// A simpler way to compute the result, if there is one.
    pub fn fold(&mut self, op: Op, args: &[Value], ty: Type) -> Option<Value> {
        match (op, args) {
            (Op::Unary(op), &[a]) => self.fold_unary(op, a, ty),
            (Op::Binary(op), &[a, b]) if !op.is_float() => {
                self.fold_binary(op, a, b, ty).or_else(|| self.fold_lane_arithmetic(op, a, b))
            }
            (Op::Compare(op), &[a, b]) => match self.fold_compare(op, a, b) {
                Some(truth) => Some(self.bool(truth)),
                None => self.fold_lane_comparison(op, a, b),
            },
            (Op::Select, &[_, a, b]) if a == b => Some(a),
            (Op::Select, &[condition, a, b]) => Some(if self.known(condition)? == 1 { a } else { b }),
            (Op::Convert(conversion), &[a]) => self.fold_conversion(conversion, a, ty),
            (Op::Concat, &[low, high]) => self.fold_concat(low, high, ty),
            (Op::Offset, &[pointer, count]) => (self.known(count)? == 0).then_some(pointer),
            _ => None,
        }
    }

    fn known(&self, value: Value) -> Option<u64> {
        self.function.as_constant(value)
    }

    /// The first argument of the instruction that computes `value`, if it has this operation.
    fn operand_of(&self, op: Op, value: Value) -> Option<Value> {
        self.function.producer(value).filter(|(found, _)| *found == op).map(|(_, args)| args[0])
    }

    /// Matches `value` as a variable combined with a constant.
    fn with_constant(&self, op: Binary, value: Value) -> Option<(Value, u64)> {
        match self.function.producer(value)? {
            (Op::Binary(found), &[a, b]) if found == op => Some((a, self.known(b)?)),
            _ => None,
        }
    }

    fn fold_unary(&mut self, op: Unary, a: Value, ty: Type) -> Option<Value> {
        let bits = match (op, self.known(a)) {
            (Unary::Not, None) => return self.operand_of(Op::Unary(Unary::Not), a),
            (Unary::Not, Some(a)) => !a,
            (Unary::Flush, None) => return self.is_flushed(a).then_some(a),
            (Unary::Flush, Some(a)) if a & ty.infinity() == 0 => a & ty.sign_bit(),
            (Unary::Flush, Some(a)) => a,
            (Unary::CountOnes, Some(a)) => a.count_ones().into(),
            (Unary::LeadingZeros, Some(a)) => (a.leading_zeros() - (64 - ty.bits())).into(),
            _ => return None,
        };
        Some(self.constant(ty, bits))
    }

    /// Whether a float cannot be subnormal. With `.ftz` on every instruction, most operands cannot.
    fn is_flushed(&self, value: Value) -> bool {
        self.function.producer(value).is_some_and(|(op, _)| op.is_never_subnormal())
    }

    fn fold_binary(&mut self, op: Binary, a: Value, b: Value, ty: Type) -> Option<Value> {
        match (self.known(a), self.known(b)) {
            (Some(a), Some(b)) => evaluate(op, a, b, ty).map(|bits| self.constant(ty, bits)),
            (Some(_), None) if op.is_commutative() => Some(self.binary(op, b, a)),
            (None, Some(b)) => self.fold_with_constant(op, a, b, ty).or_else(|| self.fold_sign(op, a, b, ty)),
            _ if op == Binary::Or => self.fold_rotation(a, b, ty).or_else(|| self.fold_rotation(b, a, ty)),
            _ => None,
        }
    }

    /// nvcc makes the left shift of a rotated product a second multiplication. So would the driver's compiler.
    fn fold_rotation(&mut self, high: Value, low: Value, ty: Type) -> Option<Value> {
        let (product, right) = self.with_constant(Binary::UShr, low)?;
        let (a, factor) = self.with_constant(Binary::Mul, product)?;
        let left = u64::from(ty.bits()).checked_sub(right)?;
        let raised = evaluate(Binary::Shl, factor, left, ty)? & ty.mask();
        (left > 0 && self.with_constant(Binary::Mul, high)? == (a, raised))
            .then(|| self.binary(Binary::RotateLeft, product, left))
    }

    fn fold_with_constant(&mut self, op: Binary, a: Value, b: u64, ty: Type) -> Option<Value> {
        use Binary::*;
        let bounds = self.function.bounds(a);
        Some(match op {
            Add | Sub | Or | Xor | Shl | UShr | SShr | UMax if b == 0 => a,
            Mul | UDiv | SDiv if b == 1 => a,
            And if bounds.possible_bits() & !b == 0 => a,
            UMin if bounds.max <= b => a,
            URem if bounds.max < b => a,
            Mul if b == 0 => self.constant(ty, 0),
            And if bounds.possible_bits() & b == 0 => self.constant(ty, 0),
            UShr if b < 64 && bounds.max >> b == bounds.min >> b => self.constant(ty, bounds.min >> b),
            UDiv if bounds.max < b => self.constant(ty, 0),
            Or if b == ty.mask() => self.constant(ty, b),
            Xor if b == ty.mask() => self.not(a),
            Sub => self.add(a, b.wrapping_neg()),
            Mul if b.is_power_of_two() => self.shl(a, u64::from(b.ilog2())),
            UDiv if b.is_power_of_two() => self.ushr(a, u64::from(b.ilog2())),
            URem if b.is_power_of_two() => self.and(a, b - 1),
            UShr => {
                let (a, raised_by) = self.with_constant(Shl, a)?;
                let loses_nothing = b < 64 && self.function.bounds(a).max <= ty.mask() >> b;
                (raised_by == b && loses_nothing).then_some(a)?
            }
            Add | And | Or => {
                let (a, first) = self.with_constant(op, a)?;
                self.binary(op, a, evaluate(op, first, b, ty)?)
            }
            _ => return None,
        })
    }

    /// Prefers unsigned operations, of which more is known, where the sign cannot matter.
    fn fold_sign(&mut self, op: Binary, a: Value, b: u64, ty: Type) -> Option<Value> {
        let unsigned = match op {
            Binary::SShr => Binary::UShr,
            Binary::SDiv => Binary::UDiv,
            Binary::SRem => Binary::URem,
            Binary::SMin => Binary::UMin,
            _ => return None,
        };
        (self.function.is_non_negative(a) && b < ty.sign_bit()).then(|| self.binary(unsigned, a, b))
    }

    fn fold_compare(&self, op: Compare, a: Value, b: Value) -> Option<bool> {
        let (ty, function) = (self.ty(a), &self.function);
        let both_non_negative = function.is_non_negative(a) && function.is_non_negative(b);
        let (left, right) = (function.bounds(a), function.bounds(b));
        match (op, self.known(a), self.known(b)) {
            (Compare::Equal, Some(a), Some(b)) => Some(a == b),
            (Compare::SLess, Some(a), Some(b)) => Some(ty.signed(a) < ty.signed(b)),
            (Compare::SLess, ..) if both_non_negative => self.fold_compare(Compare::ULess, a, b),
            (Compare::Equal, ..) if left.max < right.min || right.max < left.min => Some(false),
            (Compare::ULess, ..) if left.max < right.min => Some(true),
            (Compare::ULess, ..) if right.max <= left.min => Some(false),
            _ => None,
        }
    }

    fn fold_conversion(&mut self, conversion: Conversion, a: Value, ty: Type) -> Option<Value> {
        use Conversion::*;
        let from = self.ty(a);
        if from == ty {
            return Some(a);
        }
        if let Some(bits) = self.known(a) {
            return match conversion {
                Bitcast | ZeroExtend | Truncate => Some(self.constant(ty, bits)),
                SignExtend => Some(self.constant(ty, from.signed(bits).cast_unsigned())),
                High => Some(self.constant(ty, bits >> ty.bits())),
                _ => None,
            };
        }
        let (op, args) = self.function.producer(a)?;
        let (first, last) = (*args.first()?, *args.last()?);
        Some(match (conversion, op) {
            (Bitcast, Op::Convert(Bitcast)) => self.bitcast(first, ty),
            (Truncate, Op::Convert(inner @ (ZeroExtend | SignExtend | Truncate))) => {
                self.resize(first, ty, inner == SignExtend)
            }
            (ZeroExtend | SignExtend, Op::Convert(ZeroExtend)) => self.resize(first, ty, false),
            (SignExtend, Op::Convert(SignExtend)) => self.resize(first, ty, true),
            (Truncate, Op::Concat) => self.resize(first, ty, false),
            (High, Op::Concat) => last,
            (Truncate, Op::ToGeneric(space)) if space.window().is_some() => self.resize(first, ty, false),
            (Truncate, Op::Unary(Unary::AssumeGlobal)) => self.resize(first, ty, false),
            (Truncate, Op::Binary(Binary::Add)) => {
                let displacement = self.known(last)?;
                let base = self.resize(first, ty, false);
                self.add(base, displacement)
            }
            _ => return None,
        })
    }

    fn fold_concat(&mut self, low: Value, high: Value, ty: Type) -> Option<Value> {
        if let (Some(low), Some(high)) = (self.known(low), self.known(high)) {
            return Some(self.constant(ty, low | high << (ty.bits() / 2)));
        }
        let whole = self.operand_of(Op::Convert(Conversion::High), high)?;
        (self.operand_of(Op::Convert(Conversion::Truncate), low)? == whole).then_some(whole)
    }
}

/// The result of an integer operation, where it is defined.
pub fn evaluate(op: Binary, a: u64, b: u64, ty: Type) -> Option<u64> {
    let (signed_a, signed_b) = (ty.signed(a), ty.signed(b));
    let shift = (b < ty.bits().into()).then_some(b);
    Some(match op {
        Binary::Add => a.wrapping_add(b),
        Binary::Sub => a.wrapping_sub(b),
        Binary::Mul => a.wrapping_mul(b),
        Binary::UDiv => a.checked_div(b)?,
        Binary::URem => a.checked_rem(b)?,
        Binary::SDiv => signed_a.checked_div(signed_b)?.cast_unsigned(),
        Binary::SRem => signed_a.checked_rem(signed_b)?.cast_unsigned(),
        Binary::UMin => a.min(b),
        Binary::UMax => a.max(b),
        Binary::SMin => signed_a.min(signed_b).cast_unsigned(),
        Binary::SMax => signed_a.max(signed_b).cast_unsigned(),
        Binary::And => a & b,
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::Shl => a << shift?,
        Binary::UShr => a >> shift?,
        Binary::SShr => (signed_a >> shift?).cast_unsigned(),
        _ => return None,
    })
}
