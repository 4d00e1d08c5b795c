//! The condition under which a kernel's 32-bit indices do not wrap around.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Quantity;

/// A product with more monomials than this is not worth checking at each launch.
const MAX_MONOMIALS: usize = 32;

/// A polynomial in the magnitudes of a launch's 32-bit integers, which no index of interest exceeds.
/// See [`Options::bounded_indices`](super::Options::bounded_indices).
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexBound {
    /// The coefficient of each sorted list of factors.
    monomials: BTreeMap<Vec<Factor>, u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Factor {
    quantity: Quantity,
    is_signed: bool,
}

impl IndexBound {
    /// Whether every index fits in a launch that has these values.
    pub fn admits(&self, value_of: impl Fn(Quantity) -> u64) -> bool {
        i32::try_from(self.at(value_of)).is_ok()
    }

    pub(crate) fn at(&self, value_of: impl Fn(Quantity) -> u64) -> u32 {
        let magnitude = |&Factor { quantity, is_signed }: &Factor| match value_of(quantity) as u32 {
            bits if is_signed => bits.cast_signed().unsigned_abs(),
            bits => bits,
        };
        let product = |(factors, &coefficient): (&Vec<_>, _)| {
            factors.iter().map(magnitude).fold(coefficient, u32::saturating_mul)
        };
        self.monomials.iter().map(product).fold(0, u32::saturating_add)
    }

    pub(crate) fn number(number: u64) -> Self {
        Self { monomials: [(Vec::new(), number.try_into().unwrap_or(u32::MAX))].into() }
    }

    pub(crate) fn of(quantity: Quantity, signed: bool) -> Self {
        let is_signed = signed && matches!(quantity, Quantity::Scalar { .. });
        Self { monomials: [(vec![Factor { quantity, is_signed }], 1)].into() }
    }

    pub(crate) fn is_number(&self) -> bool {
        self.monomials.keys().all(Vec::is_empty)
    }

    pub(crate) fn plus(mut self, other: Self) -> Self {
        self.merge(other.monomials, u32::saturating_add);
        self
    }

    pub(crate) fn times(self, other: Self) -> Option<Self> {
        let mut product = Self::default();
        for (own, &coefficient) in &self.monomials {
            let scaled = other.monomials.iter().map(|(others, by)| {
                let mut factors = [&own[..], others].concat();
                factors.sort();
                (factors, coefficient.saturating_mul(*by))
            });
            product.merge(scaled, u32::saturating_add);
        }
        (product.monomials.len() <= MAX_MONOMIALS).then_some(product)
    }

    pub(crate) fn or(mut self, other: Self) -> Self {
        self.raise(other);
        self
    }

    /// Makes it at least as great as another.
    pub(crate) fn raise(&mut self, other: Self) {
        self.merge(other.monomials, u32::max);
    }

    fn merge(&mut self, others: impl IntoIterator<Item = (Vec<Factor>, u32)>, join: fn(u32, u32) -> u32) {
        for (factors, coefficient) in others {
            let own = self.monomials.entry(factors).or_default();
            *own = join(*own, coefficient);
        }
    }
}
