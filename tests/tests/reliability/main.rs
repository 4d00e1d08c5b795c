//! Bad arguments, failing drivers, absurd input and many threads. See `docs/reliability.md`.

mod cache;
mod exit;
mod faults;
mod idle;
mod interposer;
mod limits;
mod stress;
mod support;
mod sweep;

use std::process::ExitCode;

fn main() -> ExitCode {
    let families =
        [cache::cases, exit::cases, faults::cases, idle::cases, limits::cases, stress::cases, sweep::cases];
    zluda_tests::main(families.into_iter().flat_map(|cases| cases()))
}
