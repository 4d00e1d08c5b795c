//! The twin of a value is what it would be in the first thread of the row, whose innermost index is zero.

use super::Strides;
use super::indices::Indices;
use super::wraps::{Wrap, Wraps};
use crate::ir::*;
use crate::passes::twins::{Mirror, Twins};

pub struct Firsts<'a> {
    pub strides: &'a Strides,
    pub wraps: &'a Wraps,
    pub indices: &'a Indices,
}

impl Firsts<'_> {
    /// An address as it is if no index has wrapped around since the first thread.
    pub fn linear(&self, builder: &mut Builder, twins: &Twins, address: Value, step: i64) -> Value {
        // Accesses that differ by a constant should share the rest.
        if let Some((Op::Offset, &[base, displacement])) = builder.function.producer(address)
            && builder.function.as_constant(displacement).is_some()
        {
            let base = self.linear(builder, twins, base, step);
            return builder.offset(base, displacement);
        }
        let first = self.twin(builder, twins, address);
        let index = self.indices.visible(self.strides.index).expect("the innermost index is an input");
        let distance = builder.mul(index, step.cast_unsigned());
        builder.offset(first, distance)
    }
}

impl Mirror for Firsts<'_> {
    fn twin_type(&self, function: &Function, value: Value) -> Option<Type> {
        self.strides.step(function, value).map(|_| function.ty(value))
    }

    fn derive(&self, builder: &mut Builder, twins: &Twins, inst: &InstData) -> Option<Value> {
        let args: Values = inst.args.iter().map(|&arg| self.twin(builder, twins, arg)).collect();
        let op = match inst.op {
            Op::Binary(Binary::Or) => Op::Binary(Binary::Add),
            // The first thread may be one that does not come here, with an index below zero.
            Op::Convert(Conversion::ZeroExtend) if self.wraps.is_small(inst.results[0]) => {
                Op::Convert(Conversion::SignExtend)
            }
            op => op,
        };
        Some(builder.compute(op, &args, builder.ty(inst.results[0])))
    }

    fn stand_in(&self, builder: &mut Builder, value: Value) -> Value {
        if value == self.strides.index { builder.i32(0) } else { value }
    }

    fn address(&self, builder: &mut Builder, twins: &Twins, space: Space, address: Value) -> Value {
        match (self.strides.step(builder.function, address), self.wraps.of(address)) {
            (Some(step), Wrap::Never) if space != Space::Local => self.linear(builder, twins, address, step),
            _ => address,
        }
    }
}
