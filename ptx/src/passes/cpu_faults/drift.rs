//! Conditions that never hold, but seem to differ between threads and between iterations.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;

use crate::analysis::Loop;
use crate::ir::*;
use crate::passes::{Shape, promote_variables};

/// A variable that stays zero, and seems to change at the head of each loop that uses it.
pub struct Drift {
    variable: Variable,
    index: Input,
    innermost_headers: SecondaryMap<Block, Option<Block>>,
    used_headers: BTreeSet<Block>,
    uses: u64,
}

impl Drift {
    pub fn new(function: &mut Function, loops: &[Loop], shape: Shape) -> Self {
        let mut innermost_headers = SecondaryMap::new();
        for the_loop in loops {
            the_loop.blocks.iter().for_each(|&block| innermost_headers[block] = Some(the_loop.header));
        }
        let (variable, index) = (function.variables.push(Type::I32), shape.innermost_index());
        Self { variable, index, innermost_headers, used_headers: BTreeSet::new(), uses: 0 }
    }

    pub fn never(&mut self, builder: &mut Builder) -> Value {
        self.used_headers.extend(self.innermost_headers[builder.block]);
        self.uses += 1;
        let (index, drifted) = (builder.input(self.index), builder.get(self.variable));
        // With a factor of its own, no condition tells anything about another, or cancels it.
        let scaled = builder.mul(drifted, 2 * self.uses + 1);
        builder.less(false, index, scaled)
    }

    pub fn finish(self, function: &mut Function) {
        if self.uses == 0 {
            return;
        }
        let zero = function.input(Input::OpaqueZero);
        for header in self.used_headers {
            function.prepend(header, |builder| {
                let before = builder.get(self.variable);
                let after = builder.add(before, zero);
                builder.set(self.variable, after);
            });
        }
        function.prepend(Block::ENTRY, |builder| builder.set(self.variable, zero));
        promote_variables::run(function);
    }
}
