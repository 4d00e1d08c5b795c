//! Writes an address that steps evenly from thread to thread as a uniform pointer plus a multiple of the
//! thread's innermost index.
//!
//! PTX's index arithmetic wraps around, which hides the even steps from the driver's compiler. A CPU then
//! gathers what it could have loaded. A GPU gathers anyway, and takes fewer instructions without this.

mod cuts;
mod firsts;
mod guards;
mod indices;
mod wraps;

use cranelift_entity::SecondaryMap;

use self::firsts::Firsts;
use self::guards::Guards;
use self::indices::Indices;
use self::wraps::Wraps;
use super::{Shape, simplify, twins};
use crate::abi::WARP_SIZE;
use crate::analysis::{Assumptions, Cfg, Magnitudes};
use crate::ir::*;

/// The most by which a value may differ across a row of threads.
const MAX_SPAN: i64 = 1 << 20;
/// The most instructions between a number of iterations and the length of its remainder.
const MAX_DEPTH: u32 = 4;

/// How much a value grows when the innermost index grows by one.
#[derive(Clone, Copy, Default, PartialEq)]
enum Stride {
    /// It comes round a loop, and has not been looked at yet.
    #[default]
    Pending,
    Even(i64),
    Uneven,
}

const UNIFORM: Stride = Stride::Even(0);

impl Stride {
    fn meet(self, other: Self) -> Self {
        match (self, other) {
            (Self::Pending, either) | (either, Self::Pending) => either,
            _ if self == other => self,
            _ => Self::Uneven,
        }
    }
}

pub fn run(function: &mut Function, shape: Shape, assumptions: &mut Assumptions) {
    let cfg = Cfg::new(function);
    let strides = Strides::new(function, &cfg, shape);
    let magnitudes = Magnitudes::new(function, &cfg, cfg.order().iter().copied());
    let wraps = Wraps::new(function, &cfg, &strides, &magnitudes, assumptions);
    let guards = Guards::new(function, &cfg, &magnitudes, assumptions);

    let indices = Indices::new(function);
    guards.rewrite(function, &indices);
    let firsts = Firsts { strides: &strides, wraps: &wraps, indices: &indices };
    let twins = twins::build(function, &cfg, &firsts);
    if wraps.has_any() {
        cuts::guard_accesses(function, &cfg, &firsts, &twins);
    }
    indices.hide_others(function);
    simplify::run(function);
}

/// The stride of each value, as it is where no index [wraps around](wraps).
pub struct Strides {
    index: Value,
    last_index: i64,
    values: SecondaryMap<Value, Stride>,
}

impl Strides {
    pub fn new(kernel: &mut Function, cfg: &Cfg, shape: Shape) -> Self {
        let index = kernel.input(shape.innermost_index());
        let last_index = kernel.bounds(index).max as i64;
        let mut strides = Self { index, last_index, values: SecondaryMap::new() };
        kernel.params().iter().for_each(|&param| strides.values[param] = Stride::Uneven);
        while cfg.order().iter().fold(false, |changed, &block| strides.visit(kernel, cfg, block) | changed) {}
        strides
    }

    /// Whether neighbouring threads that have taken the same path agree on a value.
    pub fn is_uniform(&self, function: &Function, value: Value) -> bool {
        self.of(function, value) == UNIFORM
    }

    /// Whether a value depends on the thread only through its index divided by a warp or more.
    pub fn changes_rarely(&self, function: &Function, value: Value) -> bool {
        self.changes_rarely_within(function, value, MAX_DEPTH)
    }

    fn changes_rarely_within(&self, function: &Function, value: Value, depth: u32) -> bool {
        let counts_threads = |value| self.step(function, value).is_some_and(|step| step.abs() == 1);
        match function.producer(value) {
            _ if self.is_uniform(function, value) => true,
            Some((Op::Binary(Binary::UShr), &[index, bits])) if counts_threads(index) => {
                function.as_constant(bits).is_some_and(|bits| bits >= WARP_SIZE.ilog2().into())
            }
            // A stride that is not a constant is the size of the block or of the grid, or neighbours would collide.
            Some((Op::Binary(Binary::UDiv), &[index, stride])) if counts_threads(index) => {
                self.is_uniform(function, stride) && function.bounds(stride).max >= WARP_SIZE.into()
            }
            Some((op, args)) => {
                op.is_pure()
                    && depth > 0
                    && args.iter().all(|&arg| self.changes_rarely_within(function, arg, depth - 1))
            }
            None => false,
        }
    }

    fn of(&self, function: &Function, value: Value) -> Stride {
        match function.is_ambient(value) {
            true => Stride::Even((value == self.index).into()),
            false => self.values[value],
        }
    }

    /// The stride, unless it is zero or uneven.
    pub fn step(&self, function: &Function, value: Value) -> Option<i64> {
        match self.of(function, value) {
            Stride::Even(step) if step != 0 => Some(step),
            _ => None,
        }
    }

    fn visit(&mut self, function: &Function, cfg: &Cfg, block: Block) -> bool {
        let mut changed = false;
        let mut update = |this: &mut Self, value: Value, stride| {
            let lowered = this.values[value].meet(stride);
            changed |= std::mem::replace(&mut this.values[value], lowered) != lowered;
        };
        for edge in function.edges_to(cfg, block) {
            for (&param, &arg) in function.blocks[block].params.iter().zip(&edge.args) {
                update(self, param, self.of(function, arg));
            }
        }
        for inst in function.insts_of(block) {
            let step = self
                .of_result(function, inst)
                .filter(|step| step.unsigned_abs() <= (MAX_SPAN / (self.last_index + 1)) as u64);
            inst.results
                .iter()
                .for_each(|&result| update(self, result, step.map_or(Stride::Uneven, Stride::Even)));
        }
        changed
    }

    fn of_result(&self, function: &Function, inst: &InstData) -> Option<i64> {
        let (args, result) = (&inst.args[..], *inst.results.first()?);
        let step = |index: usize| {
            if let Stride::Even(step) = self.of(function, args[index]) { Some(step) } else { None }
        };
        let constant = || Some(function.ty(result).signed(function.as_constant(args[1])?));
        let are_uniform = args.iter().all(|&arg| self.of(function, arg) == UNIFORM);
        match inst.op {
            op if op.is_pure() && are_uniform => Some(0),
            Op::Load(access) if are_uniform && matches!(access.space, Space::Global | Space::Shared) => {
                Some(0)
            }
            Op::Subgroup(Collective::Ballot | Collective::Reduce(_)) => Some(0),
            _ if function.ty(result).bits() < 32 => None,
            Op::Offset => Some(step(0)? + step(1)?),
            _ if function.as_sum(result).is_some() => Some(step(0)? + step(1)?),
            Op::Binary(Binary::Sub) => Some(step(0)? - step(1)?),
            Op::Unary(Unary::Not) => Some(-step(0)?),
            Op::Binary(Binary::Mul) => step(0)?.checked_mul(constant()?),
            Op::Binary(Binary::Shl) => step(0)?.checked_mul(2_i64.checked_pow(constant()?.try_into().ok()?)?),
            Op::Select if step(0)? == 0 && step(1)? == step(2)? => step(1),
            Op::Convert(
                Conversion::Truncate
                | Conversion::ZeroExtend
                | Conversion::SignExtend
                | Conversion::ToPointer,
            ) => step(0),
            _ => None,
        }
    }
}
