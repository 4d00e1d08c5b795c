//! Getting a program onto our libraries: the `zluda run` command, and the ways without it.

mod building;
mod compilers;
mod doctor;
mod installing;
mod loading;
mod observing;
mod preparing;
mod unrelated;

use std::path::PathBuf;
use std::process::{Command, ExitCode};

use zluda_tests::product::{nvcc, run};

fn squares() -> PathBuf {
    nvcc("launcher", "-arch=sm_80 -cudart shared squares.cu")
}

/// Runs a build of `squares.cu`, about which neither we nor the loader may have anything to say.
#[track_caller]
fn assert_computes(command: &mut Command) {
    assert_eq!(run(command).assert_success().assert_reports(&[]).stdout, "cudaSuccess 328350\n");
}

fn main() -> ExitCode {
    zluda_tests::main(
        [
            building::cases(),
            compilers::cases(),
            doctor::cases(),
            installing::cases(),
            observing::cases(),
            loading::cases(),
            preparing::cases(),
            unrelated::cases(),
        ]
        .concat(),
    )
}
