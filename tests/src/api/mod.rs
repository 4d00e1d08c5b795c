//! Cases that hold the driver API to its manual, on any device. The few that need a toolkit skip without one.

mod array;
mod context;
pub mod cooperative;
mod copy;
mod device;
mod event;
mod explicit_context;
pub mod graph;
mod hints;
mod launch;
mod library;
mod link;
pub mod managed;
mod mem_op;
pub mod memory;
mod module;
mod output;
mod peers;
pub mod pool;
mod process;
mod stream;
pub mod support;
pub mod texture;
pub mod virtual_memory;

pub fn cases() -> Vec<crate::Case> {
    [
        array::cases(),
        context::cases(),
        cooperative::cases(),
        copy::cases(),
        device::cases(),
        event::cases(),
        explicit_context::cases(),
        graph::cases(),
        hints::cases(),
        launch::cases(),
        library::cases(),
        link::cases(),
        managed::cases(),
        mem_op::cases(),
        memory::cases(),
        module::cases(),
        output::cases(),
        peers::cases(),
        pool::cases(),
        process::cases(),
        stream::cases(),
        texture::cases(),
        virtual_memory::cases(),
    ]
    .concat()
}
