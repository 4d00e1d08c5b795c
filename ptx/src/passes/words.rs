//! Accesses memory in whole words, on a CPU.
//!
//! A CPU gathers and scatters nothing narrower than 32 bits. Its compiler makes a branch for each lane instead,
//! which runs slowly, and takes minutes to compile in a kernel that has a few hundred such accesses.

use super::strides::Strides;
use super::{Shape, simplify};
use crate::analysis::Cfg;
use crate::ir::*;

const WORD: u32 = 4;

pub fn run(function: &mut Function, shape: Shape) {
    let cfg = Cfg::new(function);
    if !function.insts_in(cfg.order()).any(|inst| may_be_narrow(function, inst)) {
        return;
    }
    let strides = Strides::new(function, &cfg, shape);
    function.rewrite(|builder, inst| {
        let inst = builder.function.insts[inst].clone();
        let access = inst.op.access().filter(|_| may_be_narrow(builder.function, &inst))?;
        let (address, ty) = (inst.args[0], builder.ty(inst.data()[0]));
        let bytes = ty.bytes() * inst.data().len() as u32;
        let is_contiguous = strides.step(builder.function, address) == Some(bytes.into());
        let place = Place { access, address, bytes, is_contiguous };
        Some(if inst.results.is_empty() {
            place.store(builder, inst.data())
        } else {
            place.load(builder, ty)
        })
    });
    simplify::run(function);
}

/// LLVM makes a vector of integers narrow as well, if its elements are only taken apart.
fn may_be_narrow(function: &Function, inst: &InstData) -> bool {
    let (Op::Load(access) | Op::Store(access)) = inst.op else { return false };
    let ty = function.ty(inst.data()[0]);
    access.is_weak() && (ty.bytes() < WORD || ty == Type::I32 && inst.results.len() > 1)
}

/// The memory that one access covers.
struct Place {
    access: Access,
    address: Value,
    bytes: u32,
    /// Whether the next thread's follows it.
    is_contiguous: bool,
}

impl Place {
    fn unit(&self) -> Type {
        Type::integer(self.bytes.min(WORD))
    }

    fn load(&self, builder: &mut Builder, element: Type) -> Values {
        let (unit, offsets) = (self.unit(), (0..self.bytes).step_by(WORD as usize));
        let units: Values = if self.is_contiguous {
            builder.emit(Op::Load(self.access), &[self.address], &vec![unit; offsets.len()])
        } else if self.bytes < WORD {
            let (address, shift) = self.in_its_word(builder);
            let word = builder.load(self.access, address, Type::I32);
            let lowered = builder.ushr(word, shift);
            Values::from_slice(&[builder.resize(lowered, unit, false)])
        } else {
            let load_word = |offset| {
                let address = builder.add(self.address, u64::from(offset));
                builder.load(self.access, address, unit)
            };
            offsets.map(load_word).collect()
        };
        let parts: Values =
            units.into_iter().flat_map(|unit| builder.split(unit, element.as_integer())).collect();
        parts.into_iter().map(|part| builder.bitcast(part, element)).collect()
    }

    fn store(&self, builder: &mut Builder, elements: &[Value]) -> Values {
        let parts: Values = elements.iter().map(|&element| builder.bits(element)).collect();
        let in_a_unit = (self.unit().bytes() / builder.ty(parts[0]).bytes()) as usize;
        let mut args = vec![self.address];
        args.extend(parts.chunks(in_a_unit).map(|parts| builder.concat(parts)));
        // In any other space, the rest of the word could be another thread's.
        if self.bytes < WORD && self.access.space == Space::Local {
            let (address, shift) = self.in_its_word(builder);
            let (old, new) =
                (builder.load(self.access, address, Type::I32), builder.resize(args[1], Type::I32, false));
            let ones = builder.constant(Type::I32, self.unit().mask());
            let [field, placed] = [ones, new].map(|bits| builder.shl(bits, shift));
            let rest = builder.not(field);
            let kept = builder.and(old, rest);
            args = vec![address, builder.or(kept, placed)];
        }
        builder.emit(Op::Store(self.access), &args, &[])
    }

    /// The address of the word that holds it, and the number of its first bit there.
    fn in_its_word(&self, builder: &mut Builder) -> (Value, Value) {
        let low = builder.resize(self.address, Type::I32, false);
        let skipped = builder.and(low, u64::from(WORD - self.bytes));
        let distance = builder.resize(skipped, builder.ty(self.address), false);
        (builder.sub(self.address, distance), builder.mul(skipped, u64::from(u8::BITS)))
    }
}
