//! Lets an access whose index may wrap around be contiguous in the rows where it does not.
//!
//! The twin of such a value is the last innermost index that comes before the wrap-around.

use super::firsts::Firsts;
use super::wraps::Wrap;
use crate::analysis::Cfg;
use crate::ir::*;
use crate::passes::twins::{self, Mirror, Twins};

pub fn guard_accesses(function: &mut Function, cfg: &Cfg, firsts: &Firsts, first_twins: &Twins) {
    let cuts = twins::build(function, cfg, &Cuts { firsts, first_twins });
    let Firsts { strides, wraps, .. } = *firsts;
    function.rewrite(|builder, inst| {
        let inst = builder.function.insts[inst].clone();
        let (Op::Load(access) | Op::Store(access)) = inst.op else { return None };
        let (address, bytes) =
            (inst.args[0], builder.ty(inst.data()[0]).bytes() as usize * inst.data().len());
        let (Wrap::Once(jump), Some(step)) = (wraps.of(address), strides.step(builder.function, address))
        else {
            return None;
        };
        // Any other access is a gather on either path.
        (access.is_weak() && access.space == Space::Global && step.unsigned_abs() == bytes as u64)
            .then_some(())?;
        let (linear, cut) = (firsts.linear(builder, first_twins, address, step), cuts[address]?);

        let [broken, whole, join] = [(); 3].map(|()| builder.function.add_block());
        let types: Vec<_> = inst.results.iter().map(|&result| builder.ty(result)).collect();
        let is_broken = builder.less(false, cut, strides.last_index.cast_unsigned());
        builder.terminate(Terminator::Branch(is_broken, [broken.into(), whole.into()]));

        builder.block = whole;
        let loaded = builder.emit(inst.op, &[&[linear], &inst.args[1..]].concat(), &types);
        builder.jump(Edge { target: join, args: loaded.into_vec() });

        // The disguises keep LLVM from merging both paths into one gather.
        builder.block = broken;
        let (is_past, jump) =
            (builder.less(false, cut, strides.index), builder.constant(Type::I64, jump.cast_unsigned()));
        let correction = builder.select(is_past, jump, 0);
        let mut args = vec![builder.offset(linear, correction)];
        args.extend(inst.args[1..].iter().map(|&stored| builder.disguise(stored)));
        let loaded = builder.emit(inst.op, &args, &types);
        let args = loaded.into_iter().map(|value| builder.disguise(value)).collect();
        builder.jump(Edge { target: join, args });

        builder.block = join;
        Some(types.into_iter().map(|ty| builder.function.add_param(join, ty)).collect())
    });
}

struct Cuts<'a> {
    firsts: &'a Firsts<'a>,
    first_twins: &'a Twins,
}

impl Mirror for Cuts<'_> {
    fn twin_type(&self, _: &Function, value: Value) -> Option<Type> {
        matches!(self.firsts.wraps.of(value), Wrap::Once(_)).then_some(Type::I32)
    }

    fn derive(&self, builder: &mut Builder, twins: &Twins, inst: &InstData) -> Option<Value> {
        match (inst.op, &inst.args[..]) {
            (Op::Convert(conversion @ (Conversion::ZeroExtend | Conversion::SignExtend)), &[index]) => {
                let step = self.firsts.strides.step(builder.function, index)?;
                let first = self.firsts.twin(builder, self.first_twins, index);
                let least = if conversion == Conversion::SignExtend { Type::I32.sign_bit() } else { 0 };
                let above_least = builder.xor(first, least);
                let room = if step > 0 { builder.not(above_least) } else { above_least };
                Some(builder.binary(Binary::UDiv, room, step.unsigned_abs()))
            }
            (Op::Select, &[condition, a, b]) => {
                let (a, b) = (self.twin(builder, twins, a), self.twin(builder, twins, b));
                Some(builder.select(condition, a, b))
            }
            (_, args) => args.iter().find_map(|&arg| twins[arg]),
        }
    }

    fn stand_in(&self, builder: &mut Builder, _: Value) -> Value {
        builder.i32(u32::MAX)
    }

    fn address(&self, _: &mut Builder, _: &Twins, _: Space, address: Value) -> Value {
        address
    }
}
