//! Constants, and the typing and arithmetic of constant expressions.

use std::cmp::Ordering;

use super::ast::{ScalarType, TypeClass};

/// The value of a literal or of a constant expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    /// An `.s64`.
    Signed(i64),
    /// A `.u64`.
    Unsigned(u64),
    /// The bits of a `0f` literal.
    F32(u32),
    /// The bits of any other floating-point constant.
    F64(u64),
}

/// An operator with one operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum UnaryOperator {
    Plus,
    Minus,
    Not,
    Complement,
    ToSigned,
    ToUnsigned,
}

/// An operator with two operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum BinaryOperator {
    Multiply,
    Divide,
    Remainder,
    Add,
    Subtract,
    ShiftLeft,
    ShiftRight,
    Less,
    Greater,
    LessOrEqual,
    GreaterOrEqual,
    Equal,
    NotEqual,
    BitAnd,
    BitXor,
    BitOr,
    And,
    Or,
}

/// A value, or why the expression has none.
type Evaluation<T = Constant> = Result<T, &'static str>;

const NEEDS_INTEGER: &str = "this operator takes only integers";
const MIXED_TYPES: &str =
    "a constant expression cannot mix integers, floating-point numbers and `0f` literals";

impl Constant {
    /// The bits of an integer, signed or not.
    pub fn integer(self) -> Option<u64> {
        match self {
            Self::Signed(value) => Some(value as u64),
            Self::Unsigned(value) => Some(value),
            Self::F32(_) | Self::F64(_) => None,
        }
    }

    /// The constant as a value of type `ty`, zero-extended, or `None` if PTX does not convert it to that type.
    ///
    /// Integers are truncated, and are true as predicates unless zero. Floating-point constants are rounded
    /// to the nearest value of 32 or 64 bits.
    pub fn to_bits(self, ty: ScalarType) -> Option<u64> {
        use ScalarType::{B32, B64, F32, F64};
        match (self, ty) {
            (Self::F32(bits), F32 | B32 | B64) => Some(bits.into()),
            (Self::F32(bits), F64) => Some(f64::from(f32::from_bits(bits)).to_bits()),
            (Self::F64(bits), F32 | B32) => Some((f64::from_bits(bits) as f32).to_bits().into()),
            (Self::F64(bits), F64 | B64) => Some(bits),
            _ => match ty.class() {
                TypeClass::Float => None,
                TypeClass::Predicate => self.integer().map(|value| (value != 0).into()),
                _ => self.integer().map(|value| value & (u64::MAX >> 64u32.saturating_sub(ty.bits()))),
            },
        }
    }

    pub(super) fn float(value: f64) -> Self {
        Self::F64(value.to_bits())
    }

    fn truth(value: bool) -> Self {
        Self::Signed(value.into())
    }

    fn integer_like(bits: u64, unsigned: bool) -> Self {
        if unsigned { Self::Unsigned(bits) } else { Self::Signed(bits as i64) }
    }

    fn is_unsigned(self) -> bool {
        matches!(self, Self::Unsigned(_))
    }

    pub(super) fn unary(self, operator: UnaryOperator) -> Evaluation {
        let bits = self.integer().ok_or(NEEDS_INTEGER);
        Ok(match (operator, self) {
            (UnaryOperator::Plus, _) => self,
            (UnaryOperator::Minus, Self::F32(bits)) => Self::F32(bits ^ (1 << 31)),
            (UnaryOperator::Minus, Self::F64(bits)) => Self::F64(bits ^ (1 << 63)),
            (UnaryOperator::Minus, _) => Self::integer_like(bits?.wrapping_neg(), self.is_unsigned()),
            (UnaryOperator::Not, _) => Self::truth(bits? == 0),
            (UnaryOperator::Complement, _) => Self::Unsigned(!bits?),
            (UnaryOperator::ToSigned, _) => Self::Signed(bits? as i64),
            (UnaryOperator::ToUnsigned, _) => Self::Unsigned(bits?),
        })
    }

    pub(super) fn binary(self, operator: BinaryOperator, right: Self) -> Evaluation {
        match (self, right) {
            (Self::F64(a), Self::F64(b)) => float_binary(f64::from_bits(a), operator, f64::from_bits(b)),
            _ => integer_binary(self, operator, right),
        }
    }

    /// `self ? then : otherwise`
    pub(super) fn select(self, then: Self, otherwise: Self) -> Evaluation {
        let chosen = if self.integer().ok_or(NEEDS_INTEGER)? != 0 { then } else { otherwise };
        match (then, otherwise, chosen.integer()) {
            (Self::F64(_), Self::F64(_), _) => Ok(chosen),
            (Self::Signed(_) | Self::Unsigned(_), Self::Signed(_) | Self::Unsigned(_), Some(bits)) => {
                Ok(Self::integer_like(bits, then.is_unsigned() || otherwise.is_unsigned()))
            }
            _ => Err(MIXED_TYPES),
        }
    }
}

fn float_binary(a: f64, operator: BinaryOperator, b: f64) -> Evaluation {
    Ok(Constant::float(match operator {
        BinaryOperator::Add => a + b,
        BinaryOperator::Subtract => a - b,
        BinaryOperator::Multiply => a * b,
        BinaryOperator::Divide => a / b,
        _ => return compare(operator, a.partial_cmp(&b)),
    }))
}

fn integer_binary(left: Constant, operator: BinaryOperator, right: Constant) -> Evaluation {
    use BinaryOperator::*;
    let (a, b) = left.integer().zip(right.integer()).ok_or(MIXED_TYPES)?;
    let unsigned = left.is_unsigned() || right.is_unsigned();
    let converted = |bits| Constant::integer_like(bits, unsigned);
    let distance = b.min(64) as u32;
    Ok(match operator {
        Divide | Remainder if b == 0 => return Err("division by zero in a constant expression"),
        Add => converted(a.wrapping_add(b)),
        Subtract => converted(a.wrapping_sub(b)),
        Multiply => converted(a.wrapping_mul(b)),
        Divide if unsigned => Constant::Unsigned(a / b),
        Divide => Constant::Signed((a as i64).wrapping_div(b as i64)),
        Remainder => Constant::Signed((a % b) as i64),
        ShiftLeft => Constant::integer_like(a.unbounded_shl(distance), left.is_unsigned()),
        ShiftRight if left.is_unsigned() => Constant::Unsigned(a.unbounded_shr(distance)),
        ShiftRight => Constant::Signed((a as i64).unbounded_shr(distance)),
        BitAnd => converted(a & b),
        BitXor => converted(a ^ b),
        BitOr => converted(a | b),
        And => Constant::truth(a != 0 && b != 0),
        Or => Constant::truth(a != 0 || b != 0),
        _ if unsigned => compare(operator, Some(a.cmp(&b)))?,
        _ => compare(operator, Some((a as i64).cmp(&(b as i64))))?,
    })
}

fn compare(operator: BinaryOperator, order: Option<Ordering>) -> Evaluation {
    Ok(Constant::truth(match operator {
        BinaryOperator::Less => order.is_some_and(Ordering::is_lt),
        BinaryOperator::Greater => order.is_some_and(Ordering::is_gt),
        BinaryOperator::LessOrEqual => order.is_some_and(Ordering::is_le),
        BinaryOperator::GreaterOrEqual => order.is_some_and(Ordering::is_ge),
        BinaryOperator::Equal => order.is_some_and(Ordering::is_eq),
        BinaryOperator::NotEqual => !order.is_some_and(Ordering::is_eq),
        _ => return Err(NEEDS_INTEGER),
    }))
}
