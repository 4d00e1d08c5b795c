//! The intermediate representation: typed SSA over scalars.
//!
//! A [`Module`] is one kernel and the functions that it reaches. A [`Function`] is a graph of blocks, and
//! a block takes parameters where other IRs have phi nodes. Blocks that the entry cannot reach are ignored.
//!
//! A [`Value`] is a constant, an [`Input`], a block's parameter or an instruction's result. The first two
//! belong to no block and can be used anywhere, in any function.
//!
//! The IR starts close to PTX and ends close to SPIR-V. These forms exist only at the start:
//!
//! | Form | Removed by |
//! |---|---|
//! | [`Op::Get`] and [`Op::Set`] of a mutable [`Variable`] | `passes::promote_variables` |
//! | [`Input::FlatThreadIndex`] | `passes::block_shape` |
//! | Accesses to [`Space::Param`] | `passes::bind_parameters` |
//! | [`Op::Warp`], and barriers that not all threads reach | `passes::synchronise` |
//! | [`Op::Matrix`] | `passes::matrices` |
//! | Integer addresses and [`Op::ToGeneric`] | `passes::global_pointers`, `passes::window_pointers` |
//!
//! An address is an `i64` in the global and generic spaces. In the others it is an `i32` offset into the
//! one array that holds all of the block's shared memory, the thread's local memory or the parameters.

mod bounds;
mod builder;
mod compact;
mod edit;
mod float;
mod fold;
mod fold_lanes;
mod function;
mod matrix;
mod op;
mod print;
mod types;
mod verify;

use cranelift_entity::{PrimaryMap, entity_impl};

pub use bounds::Bounds;
pub use builder::{Builder, Operand};
pub use fold::evaluate;
pub use function::{BlockData, Definition, Edge, Function, InstData, SlotData, Terminator, Values};
pub use matrix::{Arithmetic, Element, LINES, Matrix, Product, QUAD};
pub use op::*;
pub use types::{Space, Type};
pub use verify::verify;

use crate::abi::IndexBound;

/// CUDA's limit on the threads of a block.
pub const MAX_THREADS: u32 = 1024;

macro_rules! entities {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        entity_impl!($name, $prefix);
    )*};
}

entities! {
    /// A function of a [`Module`].
    Func "fn",
    /// A basic block.
    Block "block",
    /// An instruction.
    Inst "inst",
    /// An SSA value.
    Value "v",
    /// A mutable register. It reads as zero until it is set.
    Variable "var",
    /// An object in local memory.
    Slot "slot",
    /// The activation that owns some slots: the function itself, or a call inlined into it.
    Frame "frame",
}

impl Func {
    pub const KERNEL: Self = Self(0);
}

impl Block {
    /// Where a function starts. Its parameters are the function's, and no edge leads to it.
    pub const ENTRY: Self = Self(0);
}

impl Frame {
    pub const OUTERMOST: Self = Self(0);
}

/// A kernel and all that it calls.
#[derive(Clone, Default)]
pub struct Module {
    pub functions: PrimaryMap<Func, Function>,
    /// The shared memory laid out so far.
    pub shared: Layout,
    /// The local memory that lasts as long as a thread, and once slots have been laid out, all that it needs.
    pub local: Layout,
    /// Whether any function writes to the output buffer.
    pub prints: bool,
    pub form: Form,
    /// The routine behind every texture fetch. Its calls stay until `passes::fetches`.
    pub fetch: Option<Func>,
    /// What the passes have assumed of each launch.
    pub index_bound: IndexBound,
}

/// What `passes::synchronise` has done to the kernel's control flow. Each form costs more than the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Form {
    /// It is as written.
    #[default]
    Direct,
    /// Threads that exit early skip the code between barriers, but not the barriers.
    Guarded,
    /// A dispatcher loop runs the threads from one point of synchronisation to the next.
    Dispatched,
    /// Warp operations are such points too.
    Rendezvous,
}

impl Module {
    pub fn kernel(&self) -> &Function {
        &self.functions[Func::KERNEL]
    }

    pub fn kernel_mut(&mut self) -> &mut Function {
        &mut self.functions[Func::KERNEL]
    }
}

/// A region of memory that is filled from the start.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub size: u64,
    /// The largest alignment of anything in it.
    pub align: u64,
}

impl Layout {
    /// Makes room for an object, and returns its offset.
    pub fn reserve(&mut self, size: u64, align: u64) -> u64 {
        let offset = self.size.checked_next_multiple_of(align).unwrap_or(u64::MAX);
        self.size = offset.saturating_add(size);
        self.align = self.align.max(align);
        offset
    }

    /// A region that can hold either.
    pub fn max(self, other: Self) -> Self {
        Self { size: self.size.max(other.size), align: self.align.max(other.align) }
    }
}
