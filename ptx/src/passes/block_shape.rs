//! Maps CUDA's block onto a work-group.
//!
//! A warp is 32 threads in a row of the flattened block, but devices form sub-groups along x only. So a kernel
//! that can tell its warps apart runs as a flat work-group, and works out its indices from its warp and lane.
//!
//! A CPU makes vectors along x only, and runs what is left of a row one thread at a time. So a kernel whose rows
//! would not fill their vectors also runs flat, if it gathers in any case: it fetches from textures, or a row is one thread.

use crate::abi::{Options, Processor, WARP_SIZE};
use crate::analysis::CallGraph;
use crate::ir::*;

/// The threads in the widest vector of a CPU.
const CPU_LANES: u32 = 16;

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// Whether sub-groups must be warps, and so the work-group flat.
    pub has_warps: bool,
    /// Whether the work-group is one row.
    pub is_flat: bool,
    block: Option<[u32; 3]>,
}

impl Shape {
    /// The work-group's size, if it is known.
    pub fn work_group(self) -> Option<[u32; 3]> {
        self.block.map(|[x, y, z]| if self.is_flat { [x * y * z, 1, 1] } else { [x, y, z] })
    }

    pub fn max_warps(self) -> u32 {
        self.block.map_or(MAX_THREADS, |[x, y, z]| x * y * z).div_ceil(WARP_SIZE)
    }

    /// The input that steps by one between the work-items that run in one vector.
    pub fn innermost_index(self) -> Input {
        let limit = self.work_group().map_or(MAX_THREADS, |[x, ..]| x);
        if self.has_warps { Input::Lane } else { Input::ThreadIndex { axis: 0, limit } }
    }

    fn limit(self, axis: u8) -> u32 {
        self.block.map_or(MAX_THREADS, |block| block[usize::from(axis)])
    }

    fn size(self, builder: &mut Builder, axis: u8) -> Value {
        if self.block.is_some() {
            builder.i32(self.limit(axis))
        } else {
            builder.input(Input::BlockSize(axis))
        }
    }

    /// The flat index of the warp's first thread.
    pub fn first_of_warp(self, builder: &mut Builder) -> Value {
        let limit = self.max_warps();
        let warp = if limit == 1 { builder.i32(0) } else { builder.input(Input::Warp { limit }) };
        builder.mul(warp, u64::from(WARP_SIZE))
    }

    fn flat_index(self, builder: &mut Builder) -> Value {
        if self.has_warps {
            let (first, lane) = (self.first_of_warp(builder), builder.input(Input::Lane));
            return builder.add(first, lane);
        }
        if self.is_flat {
            return builder.input(self.innermost_index());
        }
        [2, 1, 0].into_iter().fold(builder.i32(0), |rows, axis| {
            let (size, index) = (self.size(builder, axis), self.index(builder, axis));
            let start = builder.mul(rows, size);
            builder.add(start, index)
        })
    }

    fn index(self, builder: &mut Builder, axis: u8) -> Value {
        let limit = self.limit(axis);
        if limit == 1 {
            return builder.i32(0);
        }
        if !self.is_flat {
            return builder.input(Input::ThreadIndex { axis, limit });
        }
        let flat = self.flat_index(builder);
        let rows = (0..axis).fold(flat, |index, inner| {
            let size = self.size(builder, inner);
            builder.binary(Binary::UDiv, index, size)
        });
        if (axis + 1..3).all(|outer| self.limit(outer) == 1) {
            return rows;
        }
        if axis == 0 && self.has_warps && self.block.is_some() && limit.is_multiple_of(WARP_SIZE) {
            // Keeps the lane as a term of its own.
            let (first, lane) = (self.first_of_warp(builder), builder.input(Input::Lane));
            let warp = builder.binary(Binary::UDiv, first, u64::from(WARP_SIZE));
            let warp_in_row = builder.binary(Binary::URem, warp, u64::from(limit / WARP_SIZE));
            let start = builder.mul(warp_in_row, u64::from(WARP_SIZE));
            return builder.add(start, lane);
        }
        let size = self.size(builder, axis);
        builder.binary(Binary::URem, rows, size)
    }
}

pub fn run(module: &mut Module, &Options { block, processor, .. }: &Options) -> Shape {
    let has_warps = module.kernel().contains(|op| match op {
        Op::Warp(_) | Op::Subgroup(_) | Op::Matrix(_) => true,
        // Old code counts on the lanes of a warp to run these in lockstep.
        Op::Load(Access { space: Space::Shared | Space::Generic, consistency: Consistency::Volatile }) => {
            true
        }
        _ => false,
    });
    // In the largest block, the flat index would be the very input that stands for `%tid.x` until now.
    let is_ragged =
        block.is_some_and(|[x, y, z]| x % CPU_LANES != 0 && (x + 1..MAX_THREADS).contains(&(x * y * z)));
    let gathers = module.fetch.is_some() || matches!(block, Some([1, ..]));
    let is_flat = has_warps || (is_ragged && gathers && processor == Processor::Cpu);
    let shape = Shape { has_warps, is_flat, block };
    for &func in CallGraph::new(module).callees_first() {
        module.functions[func].map_inputs(|builder, input| match input {
            Input::ThreadIndex { axis, .. } => Some(shape.index(builder, axis)),
            Input::FlatThreadIndex => Some(shape.flat_index(builder)),
            Input::BlockSize(axis) => Some(shape.size(builder, axis)),
            _ => None,
        });
    }
    shape
}
