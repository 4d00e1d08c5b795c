//! Finds the 64-bit values whose even steps may break within a row, because a 32-bit index in them wraps around.

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{MAX_SPAN, Strides};
use crate::abi::IndexBound;
use crate::analysis::{Assumptions, Cfg, Magnitudes};
use crate::ir::*;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Wrap {
    #[default]
    Never,
    /// From some thread on, the value may be off by this much.
    Once(i64),
    Unknown,
}

impl Wrap {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, either) | (either, Self::Never) => either,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Never, either) | (either, Self::Never) => either,
            _ => Self::Unknown,
        }
    }

    fn times(self, factor: i64) -> Self {
        if let Self::Once(jump) = self { Self::Once(jump.wrapping_mul(factor)) } else { self }
    }
}

#[derive(Default)]
pub struct Wraps {
    values: SecondaryMap<Value, Wrap>,
    small: EntitySet<Value>,
}

impl Wraps {
    pub fn new(
        function: &Function,
        cfg: &Cfg,
        strides: &Strides,
        magnitudes: &Magnitudes,
        assumptions: &mut Assumptions,
    ) -> Self {
        let mut wraps = Self::default();
        for inst in function.insts_in(cfg.order()) {
            let Op::Convert(conversion @ (Conversion::ZeroExtend | Conversion::SignExtend)) = inst.op else {
                continue;
            };
            let (index, extended) = (inst.args[0], inst.results[0]);
            let Some(step) = strides.step(function, extended) else { continue };
            if cannot_wrap(function, strides, index) {
                continue;
            }
            let magnitude = magnitudes.of(index, conversion == Conversion::SignExtend);
            let span = IndexBound::number((step * strides.last_index).unsigned_abs());
            if magnitude.is_some_and(|magnitude| assumptions.include(magnitude.plus(span))) {
                wraps.small.insert(extended);
            } else {
                wraps.values[extended] = Wrap::Once(-step.signum() << 32);
            }
        }
        while cfg
            .order()
            .iter()
            .fold(false, |changed, &block| wraps.visit(function, cfg, strides, block) | changed)
        {}
        wraps
    }

    pub fn of(&self, value: Value) -> Wrap {
        self.values[value]
    }

    pub fn has_any(&self) -> bool {
        self.values.values().any(|&wrap| wrap != Wrap::Never)
    }

    /// Whether it extends an index that is, within a row's span, less than 2³¹ from zero.
    pub fn is_small(&self, value: Value) -> bool {
        self.small.contains(value)
    }

    fn visit(&mut self, function: &Function, cfg: &Cfg, strides: &Strides, block: Block) -> bool {
        let mut changed = false;
        let mut update = |this: &mut Self, value: Value, wrap| {
            if strides.step(function, value).is_some() && function.ty(value) != Type::I32 {
                let joined = this.values[value].or(wrap);
                changed |= std::mem::replace(&mut this.values[value], joined) != joined;
            }
        };
        for edge in function.edges_to(cfg, block) {
            for (&param, &arg) in function.blocks[block].params.iter().zip(&edge.args) {
                update(self, param, self.of(arg));
            }
        }
        for inst in function.insts_of(block) {
            inst.results.iter().for_each(|&result| update(self, result, self.of_result(function, inst)));
        }
        changed
    }

    /// For the operations that keep a stride even.
    fn of_result(&self, function: &Function, inst: &InstData) -> Wrap {
        let of = |index: usize| self.of(inst.args[index]);
        match (inst.op, inst.args.last().and_then(|&last| function.as_constant(last))) {
            (Op::Binary(Binary::Mul), Some(factor)) => of(0).times(factor.cast_signed()),
            (Op::Binary(Binary::Shl), Some(bits @ 0..64)) => of(0).times(1 << bits),
            (Op::Binary(Binary::Sub), _) => of(0).plus(of(1).times(-1)),
            (Op::Unary(Unary::Not), _) => of(0).times(-1),
            (Op::Select, _) => of(1).or(of(2)),
            _ => (0..inst.args.len()).map(of).fold(Wrap::Never, Wrap::plus),
        }
    }
}

fn cannot_wrap(function: &Function, strides: &Strides, index: Value) -> bool {
    let is_small = |value| function.bounds(value).max < Type::I32.sign_bit() - MAX_SPAN as u64;
    let stays_within = |row, place| {
        strides.is_uniform(function, row) && is_small(place) && function.are_disjoint(row, place)
    };
    is_small(index) || function.as_sum(index).is_some_and(|[a, b]| stays_within(a, b) || stays_within(b, a))
}
