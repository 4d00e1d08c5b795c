//! An instruction beside its reference model.

use std::any::TypeId;

use fastrand::Rng;

use super::expect::Results;
use super::operand::{Kind, Operand};

/// A host function of one to six [`Operand`]s.
pub trait Model<Arguments>: 'static {
    type Output: Results;
    fn sources() -> Vec<Kind>;
    fn evaluate(&self, sources: &[u64]) -> Self::Output;
}

macro_rules! models {
    ($(($($name:ident $index:tt),+))*) => {$(
        impl<M: Fn($($name),+) -> R + 'static, R: Results, $($name: Operand),+> Model<($($name,)+)> for M {
            type Output = R;

            fn sources() -> Vec<Kind> {
                vec![$(Kind::of::<$name>()),+]
            }

            fn evaluate(&self, sources: &[u64]) -> R {
                self($($name::from_word(sources[$index])),+)
            }
        }
    )*};
}

models! {
    (A 0) (A 0, B 1) (A 0, B 1, C 2) (A 0, B 1, C 2, D 3) (A 0, B 1, C 2, D 3, E 4) (A 0, B 1, C 2, D 3, E 4, F 5)
}

/// Takes the sources and the results, and says what it wanted instead, if anything.
type Judge = dyn Fn(&[u64], &[u64]) -> Option<String>;
type Generator = dyn Fn(&mut Rng) -> Vec<u64>;

pub struct Form {
    pub(super) text: String,
    pub(super) results: Vec<Kind>,
    pub(super) sources: Vec<Kind>,
    pub(super) judge: Box<Judge>,
    pub(super) takes_literals: bool,
    chosen: Vec<Vec<u64>>,
    generator: Option<Box<Generator>>,
}

impl Form {
    /// The model's signature gives the operands' types.
    ///
    /// `text` is an opcode with its modifiers, which then gets the results and sources as operands. Or it is
    /// whole statements in a scope of their own, where, as in inline assembly, `%0`, `%1`… are the results and
    /// then the sources. Statements must not write the sources. They may read `scratch`, the global address
    /// of 32 aligned bytes that only this thread uses.
    pub fn new<Arguments, M: Model<Arguments>>(text: impl Into<String>, model: M) -> Self {
        let (mut text, results, sources) = (text.into(), M::Output::kinds(), M::sources());
        let is_bare = !text.contains(';');
        if is_bare {
            let operands: Vec<_> =
                (0..results.len() + sources.len()).map(|index| format!("%{index}")).collect();
            text = format!("{text} {};", operands.join(", "));
        }
        let judge = Box::new(move |sources: &[u64], got: &[u64]| {
            let expected = model.evaluate(sources);
            (!expected.matches(got)).then(|| expected.wanted())
        });
        Self { text, results, sources, judge, takes_literals: is_bare, chosen: Vec::new(), generator: None }
    }

    /// For an instruction that takes no immediate operand. Constants then reach it through `mov`, as they
    /// always do when the form is whole statements.
    pub fn registers_only(self) -> Self {
        Self { takes_literals: false, ..self }
    }

    /// Also tries the sources with these bits.
    pub fn also<const N: usize>(mut self, rows: impl IntoIterator<Item = [u64; N]>) -> Self {
        assert_eq!(N, self.sources.len(), "the sources of `{}`", self.text);
        self.chosen.extend(rows.into_iter().map(Vec::from));
        self
    }

    /// Draws the bits of the random sources from here instead.
    pub fn random<const N: usize>(self, generate: impl Fn(&mut Rng) -> [u64; N] + 'static) -> Self {
        assert_eq!(N, self.sources.len(), "the sources of `{}`", self.text);
        Self { generator: Some(Box::new(move |random| generate(random).into())), ..self }
    }

    /// The values of each source. Forms with the same signature get the same ones, and can share them.
    pub(super) fn columns(&self, rows: usize) -> Vec<Vec<u64>> {
        if let [only] = self.sources[..]
            && 1u128 << only.bits <= rows as u128
        {
            return vec![(0..rows as u64).map(|row| row % (1 << only.bits)).collect()];
        }
        let mut random = Rng::with_seed(0x0070_7478);
        let edges: Vec<_> = self.sources.iter().map(|kind| (kind.edges)()).collect();
        let combinations: usize = edges.iter().map(Vec::len).product();
        let edge_rows = combinations.min(rows / 2);
        let mut columns = vec![Vec::with_capacity(rows); edges.len()];
        for row in 0..rows {
            let values = match (row.checked_sub(self.chosen.len()), &self.generator) {
                (None, _) => self.chosen[row].clone(),
                (Some(index), _) if index < edge_rows => combination(
                    &edges,
                    if edge_rows == combinations { index } else { random.usize(..combinations) },
                ),
                (_, Some(generate)) => generate(&mut random),
                (_, None) => {
                    let draw = |(kind, edges): (&Kind, &Vec<u64>)| match random.u8(0..8) {
                        0 => edges[random.usize(..edges.len())],
                        _ => (kind.random)(&mut random),
                    };
                    self.sources.iter().zip(&edges).map(draw).collect()
                }
            };
            columns.iter_mut().zip(values).for_each(|(column, value)| column.push(value));
        }
        columns
    }

    /// Forms with the same key have the same [`columns`](Self::columns).
    pub(super) fn columns_key(&self) -> Option<Vec<TypeId>> {
        let is_plain = self.chosen.is_empty() && self.generator.is_none();
        is_plain.then(|| self.sources.iter().map(|kind| kind.id).collect())
    }
}

/// The `index`th way to take one value from each list.
fn combination(lists: &[Vec<u64>], mut index: usize) -> Vec<u64> {
    let pick = |list: &Vec<u64>| {
        let value = list[index % list.len()];
        index /= list.len();
        value
    };
    lists.iter().map(pick).collect()
}
