//! Turns shared, local and generic addresses into pointers.

use super::simplify;
use crate::ir::*;

pub fn run(function: &mut Function) {
    function.rewrite(|builder, inst| {
        let InstData { op, args, .. } = builder.function.insts[inst].clone();
        if let Op::ToGeneric(space) = op {
            let window = builder.constant(Type::I32, space.window()?);
            return Some(Values::from_slice(&[builder.concat(&[args[0], window])]));
        }
        builder.function.insts[inst].args[0] = match op.access()?.space {
            Space::Generic => generic(builder, args[0]),
            space @ (Space::Shared | Space::Local) => within(builder, space, args[0]),
            Space::Global | Space::Param => return None,
        };
        None
    });
    simplify::run(function);
}

fn within(builder: &mut Builder, space: Space, offset: Value) -> Value {
    let memory = builder.input(Input::Memory(space));
    // A valid offset is small, so taking a small constant out of it cannot make it wrap around.
    let is_small = |value| {
        builder.function.as_constant(value).is_some_and(|bits| Type::I32.signed(bits).abs() < 1 << 30)
    };
    match builder.function.as_sum(offset) {
        Some([variable, constant]) if is_small(constant) => {
            let start = builder.offset(memory, variable);
            builder.offset(start, constant)
        }
        _ => builder.offset(memory, offset),
    }
}

/// Picks the pointer by the address's window, without a branch.
fn generic(builder: &mut Builder, address: Value) -> Value {
    const GENERIC: Type = Type::Pointer(Space::Generic);
    let words = builder.split(address, Type::I32);
    let global = builder.convert(Conversion::ToPointer, address, Type::Pointer(Space::Global));
    let mut pointer = builder.convert(Conversion::ToGenericPointer, global, GENERIC);
    for (space, window) in
        [Space::Shared, Space::Local].into_iter().filter_map(|space| Some((space, space.window()?)))
    {
        let specific = within(builder, space, words[0]);
        let candidate = builder.convert(Conversion::ToGenericPointer, specific, GENERIC);
        let is_inside = builder.equal(words[1], window);
        pointer = builder.select(is_inside, candidate, pointer);
    }
    pointer
}
