//! Maps CUDA's block onto a work-group.
//!
//! A warp is 32 threads in a row of the flattened block, but devices form sub-groups along x only. The two
//! agree if the block is one row, or its rows are whole warps. Otherwise the work-group must be flat.

use crate::abi::WARP_SIZE;
use crate::analysis::CallGraph;
use crate::ir::*;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Whether sub-groups must be warps.
    pub has_warps: bool,
    pub flattened: bool,
    block: Option<[u32; 3]>,
}

impl Shape {
    /// The work-group's size, if it is known.
    pub fn work_group(self) -> Option<[u32; 3]> {
        self.block.map(|[x, y, z]| if self.flattened { [x * y * z, 1, 1] } else { [x, y, z] })
    }

    fn size(self, builder: &mut Builder, axis: u8) -> Value {
        match self.block {
            Some(block) => builder.i32(block[usize::from(axis)]),
            None => builder.input(Input::BlockSize(axis)),
        }
    }

    fn flat_index(self, builder: &mut Builder) -> Value {
        if self.flattened {
            return builder
                .input(Input::FlatThreadIndex { limit: self.work_group().map_or(MAX_THREADS, |[x, ..]| x) });
        }
        [2, 1, 0].into_iter().fold(builder.i32(0), |rows, axis| {
            let (size, index) = (self.size(builder, axis), self.index(builder, axis));
            let start = builder.mul(rows, size);
            builder.add(start, index)
        })
    }

    fn index(self, builder: &mut Builder, axis: u8) -> Value {
        let limit = self.block.map_or(MAX_THREADS, |block| block[usize::from(axis)]);
        if limit == 1 {
            return builder.i32(0);
        }
        if !self.flattened {
            return builder.input(Input::ThreadIndex { axis, limit });
        }
        let rows = (0..axis).fold(self.flat_index(builder), |index, inner| {
            let size = self.size(builder, inner);
            builder.binary(Binary::UDiv, index, size)
        });
        let size = self.size(builder, axis);
        builder.binary(Binary::URem, rows, size)
    }
}

pub fn run(module: &mut Module, block: Option<[u32; 3]>) -> Shape {
    let has_warps = module.kernel().contains(|op| match op {
        Op::Warp(_) | Op::Subgroup(_) => true,
        // Old code counts on the lanes of a warp to run these in lockstep.
        Op::Load(Access { space: Space::Shared | Space::Generic, consistency: Consistency::Volatile }) => {
            true
        }
        _ => false,
    });
    let rows_are_warps = block.is_some_and(|[x, y, z]| x.is_multiple_of(WARP_SIZE) || y * z == 1);
    let shape = Shape { has_warps, flattened: has_warps && !rows_are_warps, block };

    for &func in CallGraph::new(module).callees_first() {
        module.functions[func].map_inputs(|builder, input| match input {
            Input::ThreadIndex { axis, .. } => Some(shape.index(builder, axis)),
            Input::FlatThreadIndex { .. } => Some(shape.flat_index(builder)),
            Input::BlockSize(axis) => Some(shape.size(builder, axis)),
            _ => None,
        });
    }
    shape
}
