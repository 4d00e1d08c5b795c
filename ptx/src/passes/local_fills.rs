//! Works around a fault in Intel's CPU compiler, which loses a fill of local memory.
//!
//! It merges stores of equal bytes into a `memset`, and moves that out of its loop over the threads before each has an
//! array of its own. It cannot move one past a store that may touch the same bytes.

use crate::ir::*;

pub fn run(module: &mut Module) {
    if module.local.size == 0 {
        return;
    }
    module.kernel_mut().prepend(Block::ENTRY, |builder| {
        let (anywhere, zero) = (builder.input(Input::OpaqueZero), builder.i32(0));
        builder.store(Access { space: Space::Local, consistency: Consistency::Volatile }, anywhere, zero);
    });
}
