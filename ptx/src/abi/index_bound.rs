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
    monomials: BTreeMap<Vec<Quantity>, u32>,
}

impl IndexBound {
    /// Whether every index fits in a launch that has these values.
    pub fn admits(&self, value_of: impl Fn(Quantity) -> u64) -> bool {
        let magnitude = |&quantity: &Quantity| (value_of(quantity) as i32).unsigned_abs();
        let products = self.monomials.iter().map(|(factors, &coefficient)| {
            factors.iter().map(magnitude).fold(coefficient, u32::saturating_mul)
        });
        i32::try_from(products.fold(0, u32::saturating_add)).is_ok()
    }

    pub(crate) fn number(number: u64) -> Self {
        Self { monomials: [(Vec::new(), number.try_into().unwrap_or(u32::MAX))].into() }
    }

    pub(crate) fn of(quantity: Quantity) -> Self {
        Self { monomials: [(vec![quantity], 1)].into() }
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

    /// Makes it at least as great as another.
    pub(crate) fn raise(&mut self, other: Self) {
        self.merge(other.monomials, u32::max);
    }

    fn merge(&mut self, others: impl IntoIterator<Item = (Vec<Quantity>, u32)>, join: fn(u32, u32) -> u32) {
        for (factors, coefficient) in others {
            let own = self.monomials.entry(factors).or_default();
            *own = join(*own, coefficient);
        }
    }
}
