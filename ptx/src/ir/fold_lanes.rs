//! Rules that take the lane out of a thread's index where it cannot matter, as in `index / 32` or `index < 64`.
//! What is left is the same in the whole warp, and the driver's compiler can see that.

use super::{Binary, Builder, Compare, Input, Type, Value};
use crate::abi::WARP_SIZE;

const LANE_BITS: u32 = WARP_SIZE.ilog2();
/// Indices are short sums, and this keeps the search from being quadratic in long ones.
const MAX_TERMS: u32 = 4;

impl Builder<'_> {
    pub(super) fn fold_lane_arithmetic(
        &mut self,
        op: Binary,
        index: Value,
        constant: Value,
    ) -> Option<Value> {
        let bits = self.function.as_constant(constant)?;
        let needs_only_lane = op == Binary::And && bits < WARP_SIZE.into();
        let ignores_lane = match op {
            Binary::UShr | Binary::SShr => bits >= LANE_BITS.into(),
            Binary::UDiv | Binary::And => bits.trailing_zeros() >= LANE_BITS,
            _ => false,
        };
        if !needs_only_lane && !ignores_lane || self.function.as_input(index).is_some() {
            return None;
        }
        let first_of_warp = self.without_lane(index)?;
        let part = if ignores_lane { first_of_warp } else { self.input(Input::Lane) };
        Some(self.binary(op, part, constant))
    }

    pub(super) fn fold_lane_comparison(&mut self, op: Compare, a: Value, b: Value) -> Option<Value> {
        if !matches!(op, Compare::ULess | Compare::SLess) {
            None
        } else if self.function.bounds(b).trailing_zeros >= LANE_BITS {
            self.without_lane(a).map(|a| self.compare(op, a, b))
        } else if self.function.as_constant(a)?.trailing_ones() >= LANE_BITS {
            self.without_lane(b).map(|b| self.compare(op, a, b))
        } else {
            None
        }
    }

    /// If `index` is the lane plus a multiple of the warp's size, that multiple.
    pub fn without_lane(&mut self, index: Value) -> Option<Value> {
        self.search_terms(index, MAX_TERMS)
    }

    fn search_terms(&mut self, index: Value, terms: u32) -> Option<Value> {
        if self.function.as_input(index) == Some(Input::Lane) {
            return Some(self.constant(Type::I32, 0));
        }
        let is_aligned = |term| self.function.bounds(term).trailing_zeros >= LANE_BITS;
        let (aligned, rest) = match self.function.as_sum(index)? {
            [aligned, rest] | [rest, aligned] if is_aligned(aligned) => (aligned, rest),
            _ => return None,
        };
        let rest = self.search_terms(rest, terms.checked_sub(1)?)?;
        Some(self.add(aligned, rest))
    }
}
