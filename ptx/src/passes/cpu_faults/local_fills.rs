//! The compiler can lose a fill of local memory.
//!
//! It merges stores of equal bytes into a `memset`, and moves that out of its loop over the threads before each has an
//! array of its own. It cannot move one past a store that may touch the same bytes.

use crate::ir::*;

pub fn run(module: &mut Module) {
    if module.local.size == 0 {
        return;
    }
    module.kernel_mut().prepend(Block::ENTRY, |builder| {
        let (memory, unknown) =
            (builder.input(Input::Memory(Space::Local)), builder.input(Input::OpaqueZero));
        let (anywhere, zero) = (builder.offset(memory, unknown), builder.i32(0));
        builder.store(Access { space: Space::Local, consistency: Consistency::Volatile }, anywhere, zero);
    });
}
