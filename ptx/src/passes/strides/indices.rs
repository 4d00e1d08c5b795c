//! Hides the thread's index from Intel's CPU compiler, except in the forms that we build.
//!
//! That compiler takes sums with the index not to overflow, so it extends, converts and compares them wrongly. It also
//! drops a shift of the index that is followed by a truncation. It can do neither to an index that it does not see.

use crate::analysis::Cfg;
use crate::ir::*;

/// Each index that a function uses, with a 64-bit copy that stays visible.
pub struct Indices(Vec<(Value, Value)>);

impl Indices {
    pub fn new(function: &mut Function) -> Self {
        let indices = function.inputs().into_iter().filter(|&(input, _)| is_index(input));
        let widen = Op::Convert(Conversion::ZeroExtend);
        Self(function.prepend(Block::ENTRY, |builder| {
            indices.map(|(_, index)| (index, builder.emit(widen, &[index], &[Type::I64])[0])).collect()
        }))
    }

    pub fn visible(&self, index: Value) -> Option<Value> {
        self.0.iter().find(|&&(own, _)| own == index).map(|&(_, copy)| copy)
    }

    pub fn hide_others(self, function: &mut Function) {
        function.map_uses(Cfg::new(function).order(), |builder, value| match self.visible(value) {
            // Unlike a sum, this leaves the high bits known to be clear.
            Some(_) => {
                let zero = builder.input(Input::OpaqueZero);
                let ones = builder.not(zero);
                builder.and(value, ones)
            }
            None => value,
        });
        for (index, copy) in self.0 {
            if let Definition::Result(inst) = function.definition(copy) {
                function.insts[inst].args[0] = index;
            }
        }
    }
}

pub fn is_index(input: Input) -> bool {
    matches!(input, Input::ThreadIndex { .. } | Input::Lane | Input::Warp { .. })
}
