//! Works out, lane by lane, whose values some rounds of shuffles combine.

use std::array;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::operands;
use crate::abi::WARP_SIZE;
use crate::ir::*;
use crate::passes::collectives::identity;

const SHUFFLE: Op = Op::Subgroup(Collective::Shuffle);
/// The most instructions in a row between two shuffles, or in the computation of a lane's number.
const MAX_DEPTH: u32 = 6;

/// For each lane, the mask of the lanes whose leaves it has combined, if that is all it has done, and once each.
pub type Sources = [Option<u32>; WARP_SIZE as usize];

/// An operation whose result does not depend on the order of its operands.
#[derive(Clone, Copy, PartialEq)]
pub enum Operator {
    Integer(Binary),
    FloatMin,
    FloatMax,
}

impl Operator {
    fn computing(function: &Function, value: Value) -> Option<(Self, [Value; 2])> {
        use Binary::*;
        match function.producer(value)? {
            (Op::Binary(op @ (Add | And | Or | Xor | UMin | SMin | UMax | SMax)), &[a, b]) => {
                Some((Self::Integer(op), [a, b]))
            }
            // PTX's `min` and `max`, which order the two zeros by combining the bits of equal numbers.
            (Op::Select, &[are_equal, tie, distinct]) => {
                let (operator, breaks_tie, a, b) = match function.producer(distinct)? {
                    (Op::Binary(FMin), &[a, b]) => (Self::FloatMin, Or, a, b),
                    (Op::Binary(FMax), &[a, b]) => (Self::FloatMax, And, a, b),
                    _ => return None,
                };
                let plain = |value| without_cast(function, value);
                let &[x, y] = operands(function, Op::Binary(breaks_tie), plain(tie))? else { return None };
                let compared = operands(function, Op::Compare(Compare::FEqual), are_equal)?;
                (compared == [a, b] && [x, y].map(plain) == [a, b].map(plain)).then_some((operator, [a, b]))
            }
            _ => None,
        }
    }
}

fn without_cast(function: &Function, value: Value) -> Value {
    operands(function, Op::Convert(Conversion::Bitcast), value).map_or(value, |args| args[0])
}

pub struct Network {
    /// The `i32` that the first round shuffles.
    pub leaves: Value,
    pub last_shuffle: Value,
    pub operator: Operator,
    pub sources: Sources,
}

impl Network {
    /// `homes` has the block of each value up to the root.
    pub fn ending_in(
        function: &Function,
        homes: &SecondaryMap<Value, Option<Block>>,
        root: Value,
    ) -> Option<Self> {
        let computed_by = |value| Some(Operator::computing(function, value)?.0);
        let operator = computed_by(root).or_else(|| {
            operands(function, Op::Select, root)?[1..].iter().find_map(|&arm| computed_by(arm))
        })?;
        let (last_shuffle, mut leaves) = (nearest_shuffle(function, root, MAX_DEPTH)?, root);
        for _ in 0..WARP_SIZE.ilog2() {
            leaves = operands(function, SHUFFLE, nearest_shuffle(function, leaves, MAX_DEPTH)?)?[0];
        }
        let known = [(without_cast(function, leaves), array::from_fn(|lane| Some(1 << lane)))];
        // In another block, other lanes may have taken part.
        let is_in_step = |shuffle| homes[shuffle] == homes[last_shuffle];
        let mut tracer = Tracer { function, operator, is_in_step, known: FxHashMap::from_iter(known) };
        let sources = tracer.sources(root, MAX_DEPTH * WARP_SIZE.ilog2());
        Some(Self { leaves, last_shuffle, operator, sources })
    }
}

/// The latest of the shuffles from which a value is computed in a few steps.
fn nearest_shuffle(function: &Function, value: Value, depth: u32) -> Option<Value> {
    let args = match (function.producer(value)?, Operator::computing(function, value)) {
        ((SHUFFLE, _), _) => return Some(value),
        _ if depth == 0 || function.ty(value).bits() != 32 => return None,
        (_, Some((_, args))) => Values::from_slice(&args),
        ((Op::Select, args), _) => args[1..].into(),
        ((Op::Convert(Conversion::Bitcast), args), _) => args.into(),
        _ => return None,
    };
    args.into_iter().filter_map(|arg| nearest_shuffle(function, arg, depth - 1)).max()
}

struct Tracer<'f, F> {
    function: &'f Function,
    operator: Operator,
    is_in_step: F,
    known: FxHashMap<Value, Sources>,
}

impl<F: Fn(Value) -> bool> Tracer<'_, F> {
    fn sources(&mut self, value: Value, depth: u32) -> Sources {
        let value = without_cast(self.function, value);
        if let Some(&sources) = self.known.get(&value) {
            return sources;
        }
        let sources = depth.checked_sub(1).and_then(|depth| self.trace(value, depth)).unwrap_or_default();
        self.known.insert(value, sources);
        sources
    }

    fn trace(&mut self, value: Value, depth: u32) -> Option<Sources> {
        let function = self.function;
        if let (Operator::Integer(op), Some(bits)) = (self.operator, function.as_constant(value)) {
            return (bits == identity(op).into()).then(|| array::from_fn(|_| Some(0)));
        }
        if let Some((operator, args)) = Operator::computing(function, value) {
            let [a, b] = (operator == self.operator).then_some(args)?.map(|arg| self.sources(arg, depth));
            return Some(array::from_fn(|lane| {
                a[lane].zip(b[lane]).filter(|(a, b)| a & b == 0).map(|(a, b)| a | b)
            }));
        }
        let in_lane = |value, lane| in_lane(function, value, lane, MAX_DEPTH);
        match function.producer(value)? {
            (Op::Select, &[condition, a, b]) => {
                let arms = [b, a].map(|arm| self.sources(arm, depth));
                Some(array::from_fn(|lane| arms[in_lane(condition, lane)? as usize][lane]))
            }
            (SHUFFLE, &[shuffled, from]) if (self.is_in_step)(value) => {
                let sources = self.sources(shuffled, depth);
                Some(array::from_fn(|lane| *sources.get(in_lane(from, lane)? as usize)?))
            }
            _ => None,
        }
    }
}

/// The bits of an integer or a boolean that depends on nothing but the lane.
fn in_lane(function: &Function, value: Value, lane: usize, depth: u32) -> Option<u64> {
    let (op, args) = match function.definition(value) {
        Definition::Constant(bits) => return Some(bits),
        Definition::Input(Input::Lane) => return Some(lane as u64),
        _ => function.producer(value).filter(|(op, _)| op.is_pure() && depth > 0)?,
    };
    let (arg, ty) = (|index: usize| in_lane(function, args[index], lane, depth - 1), function.ty(args[0]));
    let bits = match op {
        Op::Binary(op) => evaluate(op, arg(0)?, arg(1)?, ty)?,
        Op::Unary(Unary::Not) => !arg(0)?,
        Op::Compare(Compare::Equal) => (arg(0)? == arg(1)?).into(),
        Op::Compare(Compare::ULess) => (arg(0)? < arg(1)?).into(),
        Op::Compare(Compare::SLess) => (ty.signed(arg(0)?) < ty.signed(arg(1)?)).into(),
        Op::Select => arg(if arg(0)? == 1 { 1 } else { 2 })?,
        _ => return None,
    };
    Some(bits & function.ty(value).mask())
}
