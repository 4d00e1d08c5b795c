//! The `zluda` command.

mod compile;
mod exec;
mod linker;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// Runs CUDA programs on Intel GPUs, or on the CPU.
#[derive(Parser)]
#[command(name = "zluda", version)]
enum Command {
    /// Run a program, and all that it starts, on our libraries
    #[command(after_help = run::EXAMPLES)]
    Run(run::Options),
    /// Translate the kernels in a file to SPIR-V
    #[command(after_help = compile::EXAMPLES)]
    Compile(compile::Options),
}

fn main() -> ExitCode {
    let result = match linker::invoked_as() {
        Some(name) => linker::run(&name),
        None => match Command::parse() {
            Command::Run(options) => run::run(&options),
            Command::Compile(options) => compile::run(&options),
        },
    };
    result.unwrap_or_else(|error| {
        eprintln!("zluda: {error:#}");
        ExitCode::FAILURE
    })
}
