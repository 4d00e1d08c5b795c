//! What is known of an integer from the way it was computed.

use super::{Binary, Conversion, Function, Input, MAX_THREADS, Op, Type, Unary, Value};
use crate::abi::WARP_SIZE;

/// Facts about a value read as an unsigned integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bounds {
    pub min: u64,
    pub max: u64,
    /// It is a multiple of two to this power.
    pub trailing_zeros: u32,
}

/// CUDA's limits on the sizes of a block and of a grid.
const MAX_BLOCK: [u64; 3] = [1024, 1024, 64];
const MAX_GRID: [u64; 3] = [i32::MAX as u64, 65535, 65535];

impl Bounds {
    pub fn any(ty: Type) -> Self {
        Self::up_to(ty.mask())
    }

    pub fn exactly(bits: u64) -> Self {
        Self { min: bits, max: bits, trailing_zeros: bits.trailing_zeros() }
    }

    fn up_to(max: u64) -> Self {
        Self { min: 0, max, trailing_zeros: 0 }
    }

    /// The bits that may be set.
    pub fn possible_bits(self) -> u64 {
        let low = u64::MAX.unbounded_shr(self.max.leading_zeros());
        low & u64::MAX.unbounded_shl(self.trailing_zeros)
    }

    pub(super) fn of_input(input: Input) -> Self {
        match input {
            Input::ThreadIndex { limit, .. } | Input::Warp { limit } => Self::up_to(u64::from(limit) - 1),
            Input::FlatThreadIndex => Self::up_to((MAX_THREADS - 1).into()),
            Input::Lane => Self::up_to((WARP_SIZE - 1).into()),
            Input::BlockSize(axis) => Self::up_to(MAX_BLOCK[usize::from(axis)]),
            Input::BlockIndex(axis) => Self::up_to(MAX_GRID[usize::from(axis)] - 1),
            Input::GridSize(axis) => Self::up_to(MAX_GRID[usize::from(axis)]),
            _ => Self::any(input.ty()),
        }
    }

    pub(super) fn of_result(function: &Function, op: Op, args: &[Value], ty: Type) -> Self {
        if !ty.is_integer() {
            return Self::any(ty);
        }
        let of = |index: usize| function.bounds(args[index]);
        match op {
            Op::Binary(op) => Self::of_binary(op, of(0), of(1), function.as_constant(args[1]), ty),
            Op::Select => of(1).either(of(2)),
            Op::Unary(Unary::LeadingZeros | Unary::CountOnes) => Self::up_to(ty.bits().into()),
            Op::Convert(Conversion::ZeroExtend) => of(0),
            Op::Convert(Conversion::Truncate) => Self { min: 0, max: of(0).max.min(ty.mask()), ..of(0) },
            Op::Unary(Unary::Not) => {
                Self { min: ty.mask() - of(0).max, max: ty.mask() - of(0).min, trailing_zeros: 0 }
            }
            Op::Convert(Conversion::SignExtend) if function.is_non_negative(args[0]) => of(0),
            Op::Convert(Conversion::SignExtend) => Self { max: ty.mask(), ..of(0) },
            _ => Self::any(ty),
        }
    }

    fn either(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            trailing_zeros: self.trailing_zeros.min(other.trailing_zeros),
        }
    }

    fn of_binary(op: Binary, a: Self, b: Self, constant: Option<u64>, ty: Type) -> Self {
        let common_zeros = a.either(b).trailing_zeros;
        let shift = constant.filter(|&amount| amount < ty.bits().into()).map(|amount| amount as u32);
        // A range is kept if both of its ends wrap around, or neither.
        let range = |(min, max): (i128, i128), trailing_zeros| match min >> ty.bits() == max >> ty.bits() {
            true => Self { min: min as u64 & ty.mask(), max: max as u64 & ty.mask(), trailing_zeros },
            false => Self { trailing_zeros, ..Self::any(ty) },
        };
        let [a_min, a_max, b_min, b_max] = [a.min, a.max, b.min, b.max].map(i128::from);
        let (max, trailing_zeros) = match (op, shift) {
            (Binary::Add, _) => return range((a_min + b_min, a_max + b_max), common_zeros),
            (Binary::Sub, _) => return range((a_min - b_max, a_max - b_min), common_zeros),
            (Binary::UShr, Some(shift)) => {
                return range((a_min >> shift, a_max >> shift), a.trailing_zeros.saturating_sub(shift));
            }
            (Binary::Mul, _) => (a.max.saturating_mul(b.max), a.trailing_zeros + b.trailing_zeros),
            (Binary::UDiv, _) => (a.max / constant.unwrap_or(1).max(1), 0),
            (Binary::URem, _) => (a.max.min(b.max.saturating_sub(1)), 0),
            (Binary::UMin, _) => (a.max.min(b.max), common_zeros),
            (Binary::UMax, _) => (a.max.max(b.max), common_zeros),
            (Binary::And, _) => {
                let possible = a.possible_bits() & b.possible_bits();
                (a.max.min(b.max).min(possible), possible.trailing_zeros())
            }
            (Binary::Or | Binary::Xor, _) => (a.possible_bits() | b.possible_bits(), common_zeros),
            (Binary::Shl, Some(shift)) => (a.max.saturating_mul(1 << shift), a.trailing_zeros + shift),
            _ => (u64::MAX, 0),
        };
        Self { min: 0, max: max.min(ty.mask()), trailing_zeros: trailing_zeros.min(64) }
    }
}

impl Function {
    /// The terms of a sum, or of an `or` that acts as one.
    pub fn as_sum(&self, value: Value) -> Option<[Value; 2]> {
        match self.producer(value)? {
            (Op::Binary(Binary::Add), &[a, b]) => Some([a, b]),
            (Op::Binary(Binary::Or), &[a, b]) if self.are_disjoint(a, b) => Some([a, b]),
            _ => None,
        }
    }

    /// Whether no bit can be set in both.
    pub fn are_disjoint(&self, a: Value, b: Value) -> bool {
        self.bounds(a).possible_bits() & self.bounds(b).possible_bits() == 0
    }

    /// Whether an integer's sign bit is known to be clear.
    pub fn is_non_negative(&self, value: Value) -> bool {
        self.bounds(value).max < self.ty(value).sign_bit()
    }
}
