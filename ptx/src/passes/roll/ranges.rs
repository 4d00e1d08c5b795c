//! Shows that a signed 32-bit term has not wrapped around, and so equals its polynomial.
//!
//! nvcc took that for granted when it unrolled the loop, but PTX's integers do wrap. What cannot be shown for every
//! launch may be left to an [`IndexBound`].

use super::terms::{Monomial, Term, Terms};
use crate::abi::IndexBound;
use crate::analysis::{Assumptions, Magnitudes};
use crate::ir::Type;

#[derive(Clone)]
pub struct Ranges<'a> {
    magnitudes: &'a Magnitudes<'a>,
    copies: i64,
    pub assumptions: Assumptions,
    pub progress: Option<Progress>,
    /// The count is at least this, plus the copies in the rounds.
    pub least_count: i64,
}

/// What is known of a loop whose count is `distance / stride + 1` in whole numbers.
#[derive(Clone, Copy)]
pub struct Progress {
    /// The rounds of the main loop before some round.
    pub rounds: Term,
    pub distance: Term,
    pub stride: Term,
    /// If a test has found the whole count to lie between two 32-bit numbers: the lower one, and by how much the
    /// count falls short of the higher one. That is 0 or -1.
    pub span: Option<(Term, i64)>,
}

impl<'a> Ranges<'a> {
    pub fn new(magnitudes: &'a Magnitudes<'a>, copies: i64, assumptions: Assumptions) -> Self {
        Self { magnitudes, copies, assumptions, progress: None, least_count: 0 }
    }

    pub fn fits(&mut self, terms: &mut Terms, term: Term) -> bool {
        terms.is_simple(term)
            || self.is_in_span(terms, term)
            || self.magnitude(terms, term).is_some_and(|magnitude| self.assumptions.include(magnitude))
    }

    fn is_in_span(&self, terms: &mut Terms, term: Term) -> bool {
        let Some(Progress { rounds, span: Some((low, slack)), .. }) = self.progress else { return false };
        let lowest = terms.as_number(low).map_or(0, |low| i64::from(i32::MIN) - low);
        [0, self.copies].into_iter().any(|per_round| {
            let offset = terms.combine(Type::I64, &[(1, term), (-1, low), (-per_round, rounds)]);
            terms
                .as_number(offset)
                .is_some_and(|offset| (lowest..=self.least_count + slack).contains(&offset))
        })
    }

    fn magnitude(&self, terms: &Terms, term: Term) -> Option<IndexBound> {
        let add = |sum: IndexBound, monomial| Some(sum.plus(self.magnitude_of_product(terms, monomial)?));
        terms.monomials(term).into_iter().try_fold(IndexBound::default(), add)
    }

    fn magnitude_of_product(
        &self,
        terms: &Terms,
        (mut factors, coefficient): Monomial,
    ) -> Option<IndexBound> {
        let mut product = IndexBound::number(coefficient.unsigned_abs());
        // The copies in the rounds are no more than the distance, even when multiplied by the stride.
        if let Some(Progress { rounds, distance, stride, .. }) = self.progress
            && let Some(others) = without(&factors, &[rounds])
        {
            let over_stride = match &terms.monomials(stride)[..] {
                [(own, scale)] => without(&others, own).map(|rest| (rest, scale.unsigned_abs())),
                _ => None,
            };
            let (rest, scale) = over_stride.unwrap_or((others, 1));
            let multiple = coefficient.unsigned_abs().div_ceil(scale * self.copies.unsigned_abs());
            (factors, product) =
                (rest.into(), self.magnitude(terms, distance)?.times(IndexBound::number(multiple))?);
        }
        factors.into_iter().try_fold(product, |product, factor| {
            product.times(self.magnitudes.of(terms.source(factor)?, true)?)
        })
    }
}

/// What is left of a product's factors once it has been divided by another, if it can be.
fn without(factors: &[Term], divisors: &[Term]) -> Option<Vec<Term>> {
    divisors.iter().try_fold(factors.to_vec(), |mut left, divisor| {
        left.remove(left.iter().position(|factor| factor == divisor)?);
        Some(left)
    })
}
