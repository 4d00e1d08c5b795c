//! The driver API, through the built `libcuda.so.1`.

mod array;
mod cache;
mod context;
mod cooperative;
mod copy;
mod device;
mod dry_run;
mod event;
mod explicit_context;
mod graph;
mod hints;
mod launch;
mod library;
mod link;
mod log;
mod managed;
mod mem_op;
mod memory;
mod module;
mod output;
mod peers;
mod platform;
mod pool;
mod process;
mod specialise;
mod spy;
mod stream;
mod support;
mod texture;
mod validation;
mod variants;
mod virtual_memory;

use std::process::ExitCode;

use zluda_tests::Setup;

fn main() -> ExitCode {
    let in_every_setup = [
        array::cases(),
        context::cases(),
        cooperative::cases(),
        copy::cases(),
        device::cases(),
        event::cases(),
        explicit_context::cases(),
        graph::cases(),
        launch::cases(),
        library::cases(),
        link::cases(),
        managed::cases(),
        mem_op::cases(),
        memory::cases(),
        peers::cases(),
        pool::cases(),
        virtual_memory::cases(),
        module::cases(),
        output::cases(),
        process::cases(),
        stream::cases(),
        texture::cases(),
    ]
    .concat();
    let setups = [Setup::Plain, Setup::EmulatedGpu, Setup::Validated];
    let repeated = setups.iter().flat_map(|&setup| in_every_setup.iter().map(move |case| case.under(setup)));
    zluda_tests::main(
        repeated.chain(
            [
                cache::cases(),
                cooperative::dry_runs(),
                dry_run::cases(),
                hints::cases(),
                log::cases(),
                graph::dry_runs(),
                platform::cases(),
                specialise::cases(),
                texture::dry_runs(),
                validation::cases(),
                variants::cases(),
            ]
            .concat(),
        ),
    )
}
