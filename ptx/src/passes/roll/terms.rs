//! Symbolic values. Equal terms have equal bits, and integer arithmetic is kept as polynomials so that its
//! order does not matter.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};

use crate::ir::{Binary, Conversion, Op, Type, Value};

/// A product with more monomials than this is not multiplied out.
const MAX_MONOMIALS: usize = 32;
const MAX_DEGREE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Term(u32);

pub type Arguments = SmallVec<[Term; 4]>;
/// Sorted factors, none of them a sum, and a coefficient.
pub type Monomial = (SmallVec<[Term; 2]>, i64);
type Sum = SmallVec<[Monomial; 2]>;

#[derive(PartialEq, Eq, Hash)]
enum Node {
    Given(Value),
    Unknown(usize),
    Sum(Sum),
    /// The types are those of the first argument and of the result.
    Apply(Op, [Type; 2], Arguments),
    Tuple(Arguments),
}

#[derive(Default)]
pub struct Terms {
    /// With whether each depends on an unknown.
    nodes: IndexMap<Node, bool, FxBuildHasher>,
    /// A value that each term has stood for.
    sources: FxHashMap<Term, Value>,
}

impl Terms {
    pub fn given(&mut self, value: Value) -> Term {
        let term = self.intern(Node::Given(value));
        self.note_source(term, value)
    }

    pub fn note_source(&mut self, term: Term, value: Value) -> Term {
        self.sources.entry(term).or_insert(value);
        term
    }

    pub fn source(&self, term: Term) -> Option<Value> {
        self.sources.get(&term).copied()
    }

    /// A term that equals no other.
    pub fn unknown(&mut self) -> Term {
        self.intern(Node::Unknown(self.nodes.len()))
    }

    pub fn number(&mut self, number: i64) -> Term {
        self.normalise(Type::I64, smallvec![(smallvec![], number)])
    }

    /// An operation of which nothing is known but that it is a function of its arguments.
    pub fn apply(&mut self, op: Op, types: [Type; 2], mut args: Arguments) -> Term {
        if matches!(op, Op::Binary(op) if op.is_commutative()) {
            args.sort();
        }
        self.intern(Node::Apply(op, types, args))
    }

    pub fn tuple(&mut self, parts: Arguments) -> Term {
        self.intern(Node::Tuple(parts))
    }

    /// The sum of some terms, each times its coefficient.
    pub fn combine(&mut self, ty: Type, parts: &[(i64, Term)]) -> Term {
        let scaled = parts.iter().flat_map(|&(scale, term)| {
            self.monomials(term).into_iter().map(move |(factors, own)| (factors, own.wrapping_mul(scale)))
        });
        self.normalise(ty, scaled.collect())
    }

    pub fn plus(&mut self, ty: Type, term: Term, number: i64) -> Term {
        let number = self.number(number);
        self.combine(ty, &[(1, term), (1, number)])
    }

    pub fn multiply(&mut self, ty: Type, a: Term, b: Term) -> Term {
        let (left, right) = (self.monomials(a), self.monomials(b));
        let degree = |sum: &Sum| sum.iter().map(|(factors, _)| factors.len()).max().unwrap_or(0);
        if left.len() * right.len() > MAX_MONOMIALS || degree(&left) + degree(&right) > MAX_DEGREE {
            return self.apply(Op::Binary(Binary::Mul), [ty; 2], smallvec![a, b]);
        }
        let pairs = left.iter().flat_map(|left| right.iter().map(move |right| (left, right)));
        let products = pairs.map(|((a, x), (b, y))| {
            let mut factors: SmallVec<_> = a.iter().chain(b).copied().collect();
            factors.sort();
            (factors, x.wrapping_mul(*y))
        });
        self.normalise(ty, products.collect())
    }

    /// Multiplies out those signed 32-bit indices of an address that have not wrapped around.
    pub fn widen_indices(&mut self, address: Term, mut fits: impl FnMut(&mut Self, Term) -> bool) -> Term {
        let mut parts = SmallVec::<[_; 4]>::new();
        for (factors, coefficient) in self.monomials(address) {
            let mut product = self.number(1);
            for factor in factors {
                let index = match self.node(factor) {
                    Node::Apply(Op::Convert(Conversion::SignExtend), [Type::I32, _], index) => Some(index[0]),
                    _ => None,
                };
                let factor = index.filter(|&index| fits(self, index)).unwrap_or(factor);
                product = self.multiply(Type::I64, product, factor);
            }
            parts.push((coefficient, product));
        }
        self.combine(Type::I64, &parts)
    }

    pub fn as_number(&self, term: Term) -> Option<i64> {
        match self.node(term) {
            Node::Sum(sum) if sum.iter().all(|(factors, _)| factors.is_empty()) => {
                Some(sum.first().map_or(0, |&(_, number)| number))
            }
            _ => None,
        }
    }

    /// Whether it involves no arithmetic.
    pub fn is_simple(&self, term: Term) -> bool {
        !matches!(self.node(term), Node::Sum(_)) || self.as_number(term).is_some()
    }

    pub fn operation(&self, term: Term) -> Option<Op> {
        if let Node::Apply(op, ..) = self.node(term) { Some(*op) } else { None }
    }

    /// The operations that are whole summands of a term: each one's coefficient, term, operation and arguments.
    pub fn summands(&self, term: Term) -> Vec<(i64, Term, Op, Arguments)> {
        let summand = |(factors, coefficient): Monomial| match (&factors[..], self.node(*factors.first()?)) {
            (&[only], Node::Apply(op, _, args)) => Some((coefficient, only, *op, args.clone())),
            _ => None,
        };
        self.monomials(term).into_iter().filter_map(summand).collect()
    }

    /// The low bits that are clear whatever values its factors have.
    pub fn trailing_zeros(&self, term: Term) -> u32 {
        self.monomials(term).iter().map(|(_, coefficient)| coefficient.trailing_zeros()).min().unwrap_or(64)
    }

    pub fn has_unknown(&self, term: Term) -> bool {
        self.nodes[term.0 as usize]
    }

    fn node(&self, term: Term) -> &Node {
        self.nodes.get_index(term.0 as usize).expect("a term of this table").0
    }

    pub fn monomials(&self, term: Term) -> Sum {
        match self.node(term) {
            Node::Sum(sum) => sum.clone(),
            _ => smallvec![(smallvec![term], 1)],
        }
    }

    /// Coefficients are read as signed numbers of the type.
    fn normalise(&mut self, ty: Type, mut sum: Sum) -> Term {
        sum.sort();
        sum.dedup_by(|later, earlier| {
            let are_alike = later.0 == earlier.0;
            earlier.1 = earlier.1.wrapping_add(if are_alike { later.1 } else { 0 });
            are_alike
        });
        sum.retain(|(_, coefficient)| {
            *coefficient = ty.signed(coefficient.cast_unsigned());
            *coefficient != 0
        });
        match &sum[..] {
            [(factors, 1)] if factors.len() == 1 => factors[0],
            _ => self.intern(Node::Sum(sum)),
        }
    }

    fn intern(&mut self, node: Node) -> Term {
        let any_unknown = |terms: &[Term]| terms.iter().any(|&term| self.has_unknown(term));
        let has_unknown = match &node {
            Node::Given(_) => false,
            Node::Unknown(_) => true,
            Node::Sum(sum) => sum.iter().any(|(factors, _)| any_unknown(factors)),
            Node::Apply(_, _, parts) | Node::Tuple(parts) => any_unknown(parts),
        };
        Term(self.nodes.insert_full(node, has_unknown).0 as u32)
    }
}
