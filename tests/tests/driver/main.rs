//! The driver API, through the built `libcuda.so.1`: its portable cases in each setup, and what is our own.

mod cache;
mod check;
mod dry_run;
mod log;
mod platform;
mod specialise;
mod spy;
mod validation;
mod variants;

use std::process::ExitCode;

use zluda_tests::{Setup, api};

fn main() -> ExitCode {
    let in_every_setup = [api::cases(), check::cases()].concat();
    let setups = [Setup::Plain, Setup::EmulatedGpu, Setup::Validated];
    let repeated = setups.iter().flat_map(|&setup| in_every_setup.iter().map(move |case| case.under(setup)));
    zluda_tests::main(
        repeated.chain(
            [
                api::cooperative::dry_runs(),
                api::graph::dry_runs(),
                api::texture::dry_runs(),
                cache::cases(),
                check::dry_runs(),
                dry_run::cases(),
                log::cases(),
                platform::cases(),
                specialise::cases(),
                validation::cases(),
                variants::cases(),
            ]
            .concat(),
        ),
    )
}
